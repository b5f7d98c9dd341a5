"""What the application's own files tell of a deployment: which variables they read, and what an entry point loads."""

import ast
import posixpath
import re
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import cached_property
from pathlib import Path

from cronctl.config import Config
from cronctl.deployment.launch.command import read_text
from cronctl.jobs import Place
from cronctl.source.files import CODE_FILE, Disk
from cronctl.source.project import ProjectPaths

# Besides code: an entrypoint script, and config/default.yaml or custom-environment-variables.json.
MAY_READ_VARIABLES = re.compile(r".*\.sh|(?:.*/)?(?:config|settings)/.*\.(?:json|ya?ml|toml)")
PYTHON_IMPORT = re.compile(r"(?m)^\s*(?:from\s+([\w.]+)\s+import\s+(\([^)]*\)|.*)|import\s+(.*))")
NODE_IMPORT = re.compile(r"""(?:from|import|require)\s*\(?\s*["']((?:\.|[~@]/|src/)[^"']*)["']""")
PACKAGE_NAME = re.compile(r"""\bname"?\s*[:=]\s*["']([^"']+)""")
LAYOUT_FOLDERS = {"", ".", "..", "src", "dist", "build", "out", "lib"}
DJANGO_ENTRY = re.compile(r"DJANGO_SETTINGS_MODULE|from django|import django")
STARTUP_HOOK = re.compile(r"startup|lifespan|before_serving|before_server_start|before_first_request")
MAX_CALL_DEPTH = 3


class Start(IntEnum):
    """When a process reaches a line. Of several ways there, the first in this order decides."""

    IN_EACH_WORKER = auto()
    AT_IMPORT = auto()  # so a server that preloads runs it once
    UNKNOWN = auto()
    NEVER = auto()


class Code:
    """Its paths are relative to the project's top."""

    def __init__(self, root: Path, config: Config) -> None:
        self.root = root  # what the jobs' files are relative to
        self._project = ProjectPaths.of(root, config)
        self.top = self._project.top
        self._closures: dict[tuple[str, ...], set[str]] = {}
        self._starts: dict[tuple[object, ...], Start] = {}
        self._imported: dict[str, set[str]] = {}

    @cached_property
    def texts(self) -> dict[str, str]:
        tree = self._project.tree(Disk(self.top))
        paths = [path for path in tree.sources() if CODE_FILE.fullmatch(path) or MAY_READ_VARIABLES.fullmatch(path)]
        return {path: tree.read(path).decode(errors="replace") for path in paths}

    @cached_property
    def project_name(self) -> str:
        """Its folder's, and its manifests'."""
        manifests = [read_text(self.top / name) for name in ("package.json", "pyproject.toml")]
        names = [PACKAGE_NAME.search(text) for text in manifests]
        return " ".join([self.top.name, *(name[1] for name in names if name)])

    def path_of(self, file: str) -> str:
        """For a job's file."""
        return posixpath.normpath(self._project.base + file)

    def reads(self, variable: str) -> bool:
        """Settings libraries also take it in lower case."""
        spellings = (variable, variable.lower())
        return any(spelling in text for text in self.texts.values() for spelling in spellings)

    def python_entry(self, written: str) -> list[str]:
        """The files that `shop.main:app`, `shop` or `bin/clock.py` may be."""
        stem = written.partition(":")[0].removesuffix(".py").removeprefix("./")
        if "/" not in stem:
            stem = stem.replace(".", "/")
        found = self._python_files(stem) + self._python_files(f"{stem}/__main__")
        return found or self._python_files(posixpath.dirname(stem))  # shop.celery.app

    def node_entry(self, written: str) -> list[str]:
        """The sources that `dist/apps/api/main.js` may be built from, such as apps/api/src/main.ts."""
        *folders, name = re.sub(r"\.[cm]?[jt]s$", "", written).split("/")
        wanted = set(folders) - LAYOUT_FOLDERS
        shared = {}
        for path in self._by_stem.get(name, ()):
            if not path.endswith((".py", ".sh")):
                own = set(path.split("/")[:-1]) - LAYOUT_FOLDERS
                shared[path] = (len(own & wanted), own <= wanted)
        best = [path for path, score in shared.items() if score == max(shared.values())]
        return [path for path in best if path in self.nest_entries] or best  # a front end has a main.ts too

    @cached_property
    def nest_entries(self) -> list[str]:
        return [path for path, text in self.texts.items() if "NestFactory.create" in text]

    def loaded_by(self, *entries: str) -> set[str]:
        """By import statements alone, so a file that is not here may still be loaded."""
        if entries not in self._closures:
            found = self._closures[entries] = set()
            waiting = list(entries)
            while waiting:
                path = waiting.pop()
                if path not in found:
                    found.add(path)
                    waiting += self._imports(path)
        return self._closures[entries]

    def python_start(self, place: Place, entry: str, *, is_script: bool) -> Start:
        """When a process that loads `entry` reaches the place."""
        key = place, entry, is_script
        if key not in self._starts:
            loaded = self.loaded_by(entry)
            if "/management/commands/" in entry or DJANGO_ENTRY.search(self.texts[entry]):
                loaded = self.loaded_by(entry, *self._by_stem.get("apps", ()), *self._by_stem.get("urls", ()))
            self._starts[key] = self._reached(self.path_of(place.file), place.line, loaded, entry, is_script, 0)
        return self._starts[key]

    def _reached(self, path: str, line: int, loaded: set[str], entry: str, is_script: bool, depth: int) -> Start:
        if path not in loaded:
            # Only a management command or a script is sure not to be imported by a name that is built at run time.
            is_own_program = "/management/commands/" in path or "__main__" in self.texts.get(path, "")
            return Start.NEVER if is_own_program else Start.UNKNOWN
        around = [node for node in self._nodes(path) if _holds(node, line)]
        if any(isinstance(node, ast.If) and "__main__" in ast.unparse(node.test) for node in around):
            return Start.AT_IMPORT if is_script and path == entry else Start.NEVER
        functions = [node for node in around if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
        if not functions:
            return Start.IN_EACH_WORKER if path.endswith("urls.py") else Start.AT_IMPORT  # Django loads those late
        function = functions[-1]
        if STARTUP_HOOK.search(" ".join(map(ast.unparse, function.decorator_list))) or function.name == "lifespan":
            return Start.IN_EACH_WORKER
        is_factory = path == entry and function.name == "create_app" and not is_script
        if is_factory or function.name == "ready" or (function.name == "handle" and path == entry):
            return Start.AT_IMPORT
        if depth == MAX_CALL_DEPTH:
            return Start.UNKNOWN
        starts = set()
        for caller in loaded:
            if function.name in self.texts[caller] and (caller == path or path in self._imports(caller)):
                for call_line, is_hook in self._uses(caller, function.name):
                    if is_hook:
                        starts.add(Start.IN_EACH_WORKER)
                    elif (caller, call_line) != (path, line):
                        starts.add(self._reached(caller, call_line, loaded, entry, is_script, depth + 1))
        return min(starts, default=Start.UNKNOWN)

    def _uses(self, path: str, function: str) -> Iterator[tuple[int, bool]]:
        """The line of each call, and whether it only hands the function over, as FastAPI(lifespan=function) does."""
        for node in self._nodes(path):
            if not isinstance(node, ast.Call):
                continue
            if function in (getattr(node.func, "id", None), getattr(node.func, "attr", None)):
                yield node.lineno, False
            elif re.search(rf"(?:{STARTUP_HOOK.pattern})\W+{function}\b", ast.unparse(node)):
                yield node.lineno, True

    def _nodes(self, path: str) -> list[ast.AST]:
        """Outer ones first."""
        try:
            return list(ast.walk(ast.parse(self.texts[path])))
        except (SyntaxError, ValueError, RecursionError):
            return []

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        """A package counts under its folder's name."""
        by_stem: dict[str, list[str]] = {}
        for path in self.texts:
            by_stem.setdefault(posixpath.basename(_stem(path)), []).append(path)
        return by_stem

    def _python_files(self, stem: str) -> list[str]:
        named = [path for path in self._by_stem.get(posixpath.basename(stem), ()) if path.endswith(".py")]
        exact = [path for path in named if _stem(path) == stem]
        return exact or [path for path in named if _stem(path).endswith(f"/{stem}") or stem.endswith(f"/{_stem(path)}")]

    def _imports(self, path: str) -> set[str]:
        if path not in self._imported:
            find = self._python_imports if path.endswith(".py") else self._node_imports
            self._imported[path] = set(find(path))
        return self._imported[path]

    def _node_imports(self, path: str) -> Iterator[str]:
        for specifier in NODE_IMPORT.findall(self.texts[path]):
            folder = posixpath.dirname(path)
            if not specifier.startswith("."):  # ~/mail, @/mail and src/mail all start at src/ by custom
                folder, specifier = f"{path.rpartition('src/')[0]}src", specifier.partition("/")[2]
            stem = posixpath.normpath(posixpath.join(folder, specifier.removesuffix(".js")))
            yield from (file for file in (f"{stem}.ts", f"{stem}.js", f"{stem}/index.ts") if file in self.texts)

    def _python_imports(self, path: str) -> Iterator[str]:
        folders = path.split("/")[:-1]
        # An absolute import starts at a folder above that is no package.
        above = ["/".join([*folders[:length], ""]) for length in range(len(folders) + 1)]
        yield from (f"{folder}__init__.py" for folder in above if f"{folder}__init__.py" in self.texts)
        roots = [folder for folder in above if not folder or f"{folder}__init__.py" not in self.texts] or above
        for package, members, modules in PYTHON_IMPORT.findall(self.texts[path]):
            names = re.findall(r"[\w.]+", modules) or [package]
            names += [f"{package}.{member}" for member in re.findall(r"\w+", members)]
            for name in names:
                level = len(package) - len(package.lstrip("."))
                for root in above[-level:][:1] if level else (*roots, "src/"):
                    stem = root + name.strip(".").replace(".", "/")
                    yield from (file for file in (f"{stem}.py", f"{stem}/__init__.py") if file in self.texts)


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0].removesuffix("/__init__")


def _holds(node: ast.AST, line: int) -> bool:
    """In its body, and so not in a decorator or an `else`."""
    if not isinstance(node, ast.If | ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    return node.body[0].lineno <= line <= (node.body[-1].end_lineno or 0)
