"""When a Python process that loads an entry module reaches a line, such as the one that starts a scheduler."""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import cache

from cronctl.deployment.processes import Entry, Start
from cronctl.source.files import FileTree
from cronctl.source.python.lang.imports import Follow, Import, ImportGraph, resolve
from cronctl.source.python.read import load_program

DJANGO_ENTRY = re.compile(r"DJANGO_SETTINGS_MODULE|from django|import django")
DJANGO_LOADS = re.compile(r"(?:.*/)?(?:apps|urls)\.py")
STARTUP_HOOK = re.compile(r"startup|lifespan|before_serving|before_server_start|before_first_request")
MAX_DEPTH = 4
Function = ast.FunctionDef | ast.AsyncFunctionDef


class PythonStarts:
    def __init__(self, tree: FileTree, texts: Mapping[str, str]) -> None:
        self._texts = {path: text for path, text in texts.items() if path.endswith(".py")}
        self._program = load_program(tree, {path: text.encode() for path, text in self._texts.items()})
        self._graph = cache(self._follow)
        self._nodes = cache(self._parse)
        self.start = cache(self._start)

    def loaded_by(self, entry: str, *, surely: bool = False) -> set[str]:
        return self._graph(entry, Follow.TOP_LEVEL if surely else Follow.ALL_IMPORTS).paths()

    def _follow(self, entry: str, follow: Follow) -> ImportGraph:
        paths = [entry]
        if "/management/commands/" in entry or DJANGO_ENTRY.search(self._texts[entry]):
            paths += filter(DJANGO_LOADS.fullmatch, self._texts)
        packages = [found for path in paths for found in resolve(self._program, ".", path)]
        return ImportGraph(self._program, [*map(Import, paths), *packages], follow)

    def _start(self, path: str, line: int, entry: Entry, depth: int = 0) -> Start:
        if path not in self.loaded_by(entry.path):
            return self._unloaded(path, entry)
        if depth == MAX_DEPTH or not self._nodes(path):
            return Start.UNKNOWN
        around = [node for node in self._nodes(path) if _holds(node, line)]
        branches = [node for node in around if isinstance(node, ast.If)]
        main_guards = [node for node in branches if "__main__" in ast.unparse(node.test)]
        if main_guards and not (entry.is_script and path == entry.path):
            return Start.NEVER
        functions = [node for node in around if isinstance(node, Function)]
        start = self._called(path, functions[-1], entry, depth) if functions else self._imported(path, entry, depth)
        if depth and branches != main_guards and not entry.has_condition:
            return max(start, Start.UNKNOWN)
        return start

    def _unloaded(self, path: str, entry: Entry) -> Start:
        """Only a management command or a script is sure not to be imported by a name that is built at run time."""
        if "/management/commands/" in path or "__main__" in self._texts.get(path, ""):
            return Start.NEVER
        possible = self._graph(entry.path, Follow.NAMES)
        is_django_module = path.endswith(("/models.py", "/admin.py", "/tasks.py"))
        if is_django_module or possible.reaches(path) or possible.dynamic_importers():
            return Start.UNKNOWN
        return Start.UNSEEN

    def _imported(self, path: str, entry: Entry, depth: int) -> Start:
        if path in self.loaded_by(entry.path, surely=True):
            return Start.IN_EACH_WORKER if path.endswith("urls.py") else Start.AT_IMPORT  # Django loads those late
        name = _module_name(path)
        entry = entry._replace(has_condition=False)  # the readers do not look for one round an import
        starts = [
            self.start(importer, node.lineno, entry, depth + 1)
            for importer in self._naming(name, entry)
            for node in self._nodes(importer)
            if isinstance(node, ast.Import | ast.ImportFrom) and name in re.findall(r"\w+", ast.unparse(node))
        ]
        return min(starts, default=Start.UNKNOWN)

    def _called(self, path: str, function: Function, entry: Entry, depth: int) -> Start:
        name = function.name
        if STARTUP_HOOK.search(" ".join(map(ast.unparse, function.decorator_list))) or name == "lifespan":
            return Start.IN_EACH_WORKER
        is_factory = path == entry.path and name == "create_app" and not entry.is_script
        if is_factory or name == "ready" or (name == "handle" and path == entry.path):
            return Start.AT_IMPORT
        callers = self._naming(name, entry)
        is_plain = not function.decorator_list and function.col_offset == 0
        if is_plain and callers == [path] and len(re.findall(rf"(?<![.\w]){name}\b", self._texts[path])) == 1:
            return Start.UNSEEN
        starts = []
        for caller in callers:
            if caller == path or _module_name(path) in self._texts[caller]:
                for line, is_hook in self._uses(caller, name):
                    if is_hook:
                        starts.append(Start.IN_EACH_WORKER)
                    elif caller != path or not _holds(function, line):
                        starts.append(self.start(caller, line, entry, depth + 1))
        return min(starts, default=Start.UNKNOWN)

    def _naming(self, word: str, entry: Entry) -> list[str]:
        return [path for path in self.loaded_by(entry.path) if word in self._texts.get(path, "")]

    def _uses(self, path: str, function: str) -> Iterator[tuple[int, bool]]:
        """The line of each call, and whether it only hands the function over, as FastAPI(lifespan=function) does."""
        for node in self._nodes(path):
            if not isinstance(node, ast.Call):
                continue
            if function in (getattr(node.func, "id", None), getattr(node.func, "attr", None)):
                yield node.lineno, False
            elif re.search(rf"(?:{STARTUP_HOOK.pattern})\W+{function}\b", ast.unparse(node)):
                yield node.lineno, True

    def _parse(self, path: str) -> list[ast.AST]:
        """Outer ones first."""
        try:
            return list(ast.walk(ast.parse(self._texts.get(path, "").removeprefix("\ufeff"))))
        except (SyntaxError, ValueError, RecursionError):
            return []


def _module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]


def _holds(node: ast.AST, line: int) -> bool:
    """In its body, and so not in a decorator or an `else`."""
    if not isinstance(node, ast.If | Function):
        return False
    return node.body[0].lineno <= line <= (node.body[-1].end_lineno or 0)
