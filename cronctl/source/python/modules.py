"""The project's Python files: which hold a word, and where an import leads. A file is parsed when it is needed."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, TypeVar, cast

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from cronctl.source.files import MANIFESTS, FileTree
from cronctl.source.python import STEMS
from cronctl.source.python.values import Expr, External, Frame, Package, Value
from cronctl.source.scanning import on_threads

T = TypeVar("T")
LANGUAGE = Language(tree_sitter_python.language())
WORD = re.compile(rb"[\w\x80-\xff]+")
SEARCHES_BEFORE_INDEX = 40
# A file that only the library itself has. A copy of the library declares none of the project's jobs.
LIBRARY_FILES = (
    "apscheduler/schedulers/base.py",
    "celery/app/base.py",
    "cronctl/jobs.py",
    "django_celery_beat/schedulers.py",
    "flask_apscheduler/scheduler.py",
    "huey/consumer_options.py",
    "procrastinate/blueprints.py",
)
# What these do is known, so an import of one is never followed into a copy.
LIBRARIES = {path.partition("/")[0] for path in LIBRARY_FILES}
LIBRARIES |= {"dataclasses", "datetime", "dateutil", "django", "enum", "functools", "os", "pytz", "tzlocal", "zoneinfo"}


class OutOfSteps(Exception):
    """Gives up on the call that is being followed."""


class Module:
    def __init__(self, project: Project, path: str, source: bytes) -> None:
        self.project, self.path, self.source = project, path, source
        self.root = project.trees[path] = project.trees.get(path) or Parser(LANGUAGE).parse(source).root_node
        self.frame = Frame(self)
        self._searches = 0

    @cached_property
    def name(self) -> str:
        """The dotted name, from its outermost package."""
        folder = posixpath.dirname(self.path)
        while folder and f"{folder}/__init__.py" in self.project.files:
            folder = posixpath.dirname(folder)
        return dotted(self.path[len(folder) :].lstrip("/"))

    def mentions(self, word: str) -> Iterator[Node]:
        """Each identifier with this name, and each string that is only this word."""
        encoded = word.encode()
        for start in self._offsets(encoded):
            node = self.root.descendant_for_byte_range(start, start + len(encoded))
            if node and node.byte_range == (start, start + len(encoded)):
                if node.type == "identifier":
                    yield node
                elif node.type == "string_content" and node.parent:
                    yield node.parent

    def matches(self, pattern: bytes) -> Iterator[Node]:
        """The smallest node around each match of a regular expression."""
        for match in re.finditer(pattern, self.source):
            yield self.root.descendant_for_byte_range(*match.span()) or self.root

    def _offsets(self, word: bytes) -> Iterator[int]:
        self._searches += 1
        if self._searches > SEARCHES_BEFORE_INDEX:
            yield from self._words.get(word, ())
            return
        start = self.source.find(word)
        while start >= 0 and word:
            yield start
            start = self.source.find(word, start + len(word))

    @cached_property
    def _words(self) -> dict[bytes, list[int]]:
        words = defaultdict(list)
        for match in WORD.finditer(self.source):
            words[match[0]].append(match.start())
        return words


class Project:
    def __init__(self, tree: FileTree, sources: dict[str, bytes], evaluate: Callable[[Expr], Value]) -> None:
        self.tree, self.evaluate = tree, evaluate
        self.files = {path for path in tree.paths if path.endswith(".py")}
        copies = tuple(
            path[: -len(mark)] + mark.partition("/")[0] + "/"
            for path in self.files
            if path.endswith(LIBRARY_FILES)
            for mark in LIBRARY_FILES
            if f"/{path}".endswith(f"/{mark}")
        )
        self.sources = {path: source for path, source in sources.items() if not path.startswith(copies)}
        self.parsed: dict[str, Module] = {}
        self.trees: dict[str, Node] = {}
        self.assumes_defaults = False
        self.steps_left: int | None = None  # while a call of the project's own is being followed
        self._holders: dict[str, list[str]] = {}
        self._remembered: dict[tuple[Any, ...], Any] = {}

    def with_defaults(self) -> Project:
        """The same files, to be read as if no environment variable were set."""
        twin = copy(self)
        twin.assumes_defaults, twin.parsed, twin._remembered = True, {}, {}
        return twin

    def take_step(self) -> None:
        if self.steps_left is not None:
            self.steps_left -= 1
            if self.steps_left < 0:
                raise OutOfSteps

    def once(self, work: Callable[..., T], *arguments: Any) -> T:
        """`work(*arguments)`, remembered for as long as the project is."""
        if (key := (work, *arguments)) not in self._remembered:
            self._remembered[key] = work(*arguments)
        return cast(T, self._remembered[key])

    def once_acyclic(self, work: Callable[..., list[T]], *arguments: Any) -> list[T]:
        """As `once`. Work that needs its own result gets nothing, as a module does that is imported in a circle."""
        if (key := (work, *arguments)) not in self._remembered:
            self._remembered[key] = []
            try:
                self._remembered[key] = work(*arguments)
            except OutOfSteps:
                del self._remembered[key]
                raise
        return cast(list[T], self._remembered[key])

    def module(self, path: str) -> Module:
        if path not in self.parsed:
            self.parsed[path] = Module(self, path, self.sources.get(path) or self.tree.read(path))
        return self.parsed[path]

    def holding(self, word: str) -> list[str]:
        """The searched files that hold this text. Words that share a stem share one pass over all the files."""
        if word not in self._holders:
            stem = next((stem for stem in STEMS if stem in word and stem != word), None)
            encoded, sources = word.encode(), self.sources
            paths = self.holding(stem) if stem else sources
            self._holders[word] = [path for path in paths if encoded in sources[path]]
        return self._holders[word]

    def mentions(self, word: str, then: str = r"\b", within: Sequence[str] | None = None) -> Iterator[Expr]:
        """A word's mentions, in the files where one of them is followed by the regular expression `then`."""
        paths = self.holding(word) if within is None else within
        if paths:
            escaped = re.escape(word.encode())
            pattern = re.compile(rb"%s(?<!\w%s)%s" % (escaped, escaped, then.encode()))
            paths = [path for path in paths if pattern.search(self.sources[path])]
        if len(fresh := [(path, self.sources[path]) for path in paths if path not in self.parsed]) > 2:
            self.parsed |= on_threads(fresh, lambda path, source: Module(self, path, source))
        for module in map(self.module, paths):
            yield from map(module.frame.at, module.mentions(word))

    def body(self, package: Package) -> Module | None:
        """The code of a module or package. A namespace package has none."""
        paths = (posixpath.join(package.path, "__init__.py"), f"{package.path}.py")
        return next((self.module(path) for path in paths if path in self.files), None)

    def exists(self, path: str) -> bool:
        return f"{path}.py" in self.files or path in self._folders

    def imported(self, name: str, importer: Module) -> Package | External:
        """Where `import name` leads. The name may start with dots."""
        folder = posixpath.dirname(importer.path)
        relative = name.lstrip(".")
        if dots := len(name) - len(relative):
            path = posixpath.normpath(posixpath.join(folder, *[".."] * (dots - 1), *relative.split(".")))
            return Package("") if path == "." else Package(path) if self.exists(path) else External(name)
        top, tail = name.partition(".")[0], name.replace(".", "/")
        roots = () if top in LIBRARIES else self._roots.get(top, ())
        ranks = {root: self._rank(root, importer.path) for root in roots if self.exists(root + tail)}
        best = [root for root, rank in ranks.items() if rank == max(ranks.values()) and any(rank[:2])]
        return Package(best[0] + tail) if len(best) == 1 else External(name)

    def _rank(self, root: str, importer: str) -> tuple[bool, bool, int]:
        """How likely a folder is to be on the importer's path: no package, around the importer, and near it."""
        shared = posixpath.commonprefix([root, importer]).count("/")
        return f"{root}__init__.py" not in self.files, importer.startswith(root), shared

    @cached_property
    def _folders(self) -> set[str]:
        folders = set()
        for path in self.files:
            while (path := path.rpartition("/")[0]) and path not in folders:
                folders.add(path)
        return folders

    @cached_property
    def _roots(self) -> dict[str, set[str]]:
        roots = defaultdict(set)
        for path in (*self._folders, *(file[:-3] for file in self.files)):
            folder, slash, name = path.rpartition("/")
            roots[name].add(folder + slash)
        return roots

    def home(self, path: str) -> str:
        """The nearest folder with a manifest: in a repository of several applications, the file's own."""
        while (path := path.rpartition("/")[0]) and path not in self._homes:
            pass
        return path

    @cached_property
    def _homes(self) -> set[str]:
        ends = tuple(f"/{name}" for name in MANIFESTS - {"package.json"})
        return {path.rpartition("/")[0] for path in self.tree.paths if path.endswith(ends)}


def dotted(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
