"""The modules that importing some others leads to. Files are searched and not parsed, since there may be thousands."""

import posixpath
import re
from collections import deque
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.program import PythonProgram

IMPORT = re.compile(
    rb"\n([ \t]*(?:try: *)?)(?:from +([.\w]+) +import *(\([^)]*\)|(?:\\\r?\n|[^\n])*)|import +([^\n#;]*))"
)
COMMENT_OR_ALIAS = re.compile(rb"#[^\n]*|\sas\s+\w+")
# include("shop.urls"), import_module(".mail"), or a class in a setting: "shop.middleware.Audit"
MODULE_IN_STRING = re.compile(rb"""["'](\.?[a-z_]\w*(?:\.[a-z_]\w*)+|\.[a-z_]\w*)(?:[.:][A-Z]\w*)?["']""")
DYNAMIC_IMPORT = re.compile(rb"(?:import_module|__import__|import_string|_modules|walk_packages|import_submodules)\(")


class Follow(IntEnum):
    """Each follows more than the one before."""

    TOP_LEVEL = auto()  # the imports that are sure to run
    ALL_IMPORTS = auto()  # those in functions and branches too
    NAMES = auto()  # and a module's name in a string


class Import(NamedTuple):
    path: str
    root: str | None = None  # the folder that must be on `sys.path`, where the import is by an absolute name


def resolve(program: PythonProgram, name: str, importer: str) -> list[Import]:
    """The files that `import name` runs: its packages, then the module. None for a name outside the project."""
    stem = None if program.is_known_package(name) else program.files.find_import(name, importer)
    if stem is None:
        return []
    root = None
    if not name.startswith("."):
        root = stem.removesuffix(name.replace(".", "/"))
    paths = [f"{stem}/__init__.py" if f"{stem}/__init__.py" in program.files.paths else f"{stem}.py"]
    package = posixpath.dirname(stem)
    while len(package) > len(root or ""):
        paths.insert(0, f"{package}/__init__.py")
        package = posixpath.dirname(package)
    return [Import(path, root) for path in paths if path in program.files.paths]


class ImportGraph:
    """It is followed only as far as a question needs."""

    def __init__(self, program: PythonProgram, start: Iterable[Import], follow: Follow) -> None:
        self._program = program
        self._follow = follow
        self._paths: set[str] = set()
        self._roots: set[str] = set()
        self._pending: deque[str] = deque()
        self._add(start)

    def reaches(self, path: str) -> bool:
        while path not in self._paths and self._pending:
            self._step()
        return path in self._paths

    def uses_root(self, root: str) -> bool:
        while root not in self._roots and self._pending:
            self._step()
        return root in self._roots

    def paths(self) -> set[str]:
        self._finish()
        return self._paths

    def roots(self) -> set[str]:
        self._finish()
        return self._roots

    def dynamic_importers(self) -> list[str]:
        """The files that import modules by names that they work out."""
        return [path for path in self.paths() if _imports_dynamically(self._program, path)]

    def _finish(self) -> None:
        while self._pending:
            self._step()

    def _step(self) -> None:
        self._add(_imports_in(self._program, self._pending.popleft(), self._follow))

    def _add(self, imports: Iterable[Import]) -> None:
        for path, root in imports:
            if root is not None:
                self._roots.add(root)
            if path not in self._paths:
                self._paths.add(path)
                self._pending.append(path)


def source_of(program: PythonProgram, path: str) -> bytes:
    if path in program.files.sources:
        return program.files.sources[path]
    return program.files.tree.read(path)


@memoized
def _imports_dynamically(program: PythonProgram, path: str) -> bool:
    return DYNAMIC_IMPORT.search(source_of(program, path)) is not None


def _imports_in(program: PythonProgram, path: str, follow: Follow) -> Iterator[Import]:
    source = source_of(program, path)
    names: set[bytes] = set()
    for indent, package, members, modules in IMPORT.findall(b"\n" + source):
        if indent and follow is Follow.TOP_LEVEL:
            continue
        listed = re.findall(rb"[\w.]+", COMMENT_OR_ALIAS.sub(b"", members or modules))
        if package:  # from shop import tasks, which may be a module or a name in one
            prefix = package if package.endswith(b".") else package + b"."
            names.update((package, *(prefix + member for member in listed)))
        else:
            names.update(listed)
    if follow is Follow.NAMES:
        names.update(MODULE_IN_STRING.findall(source))
    for name in sorted(names):
        yield from resolve(program, name.decode(), path)
