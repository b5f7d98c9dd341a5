"""The project's Python files, and which of them an import means. A file is parsed when it is first needed."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from cronctl.jobs import Place
from cronctl.source.files import MANIFESTS, FileTree
from cronctl.source.python.lang.memo import Memo, memoized
from cronctl.source.search import paths_holding

LANGUAGE = Language(tree_sitter_python.language())
WORD = re.compile(rb"[\w\x80-\xff]+")
TOP_DEFINITION = re.compile(rb"\n(?:async +)?(?:def|class) +([\w\x80-\xff]+)")
SEARCHES_BEFORE_INDEX = 40  # an index of a file's words costs about this many plain searches


class ParsedModule:
    def __init__(self, path: str, name: str, source: bytes) -> None:
        self.path = path
        self.name = name  # dotted, from its outermost package
        self.source = source
        self.root = Parser(LANGUAGE).parse(source).root_node
        self.memo: Memo = {}
        self._searches = 0

    def mentions(self, word: str) -> Iterator[Node]:
        """Each identifier with this name, and each string that is only this word."""
        encoded = word.encode()
        for start in self._offsets(encoded):
            span = (start, start + len(encoded))
            if WORD.match(self.source, span[1]):  # `job` in `job1`
                continue
            node = self.root.descendant_for_byte_range(*span)
            if node is None or node.byte_range != span:
                continue
            if node.type == "identifier":
                yield node
            elif node.type == "string_content" and node.parent:
                yield node.parent

    def identifiers(self, name: str) -> list[Node]:
        return [node for node in self.mentions(name) if node.type == "identifier"]

    def matches(self, pattern: bytes) -> Iterator[Node]:
        """The smallest node around each match of a regular expression."""
        for match in re.finditer(pattern, self.source):
            yield self.root.descendant_for_byte_range(*match.span()) or self.root

    def _offsets(self, word: bytes) -> Iterator[int]:
        self._searches += 1
        if self._searches > SEARCHES_BEFORE_INDEX:
            yield from self._word_index.get(word, ())
            return
        start = self.source.find(word)
        while start >= 0 and word:
            yield start
            start = self.source.find(word, start + len(word))

    @cached_property
    def _word_index(self) -> dict[bytes, list[int]]:
        index = defaultdict(list)
        for match in WORD.finditer(self.source):
            index[match[0]].append(match.start())
        return index


class SourceFiles:
    """A module's `stem` is its path without `.py` or `/__init__.py`."""

    def __init__(self, tree: FileTree, sources: dict[str, bytes], library_files: Iterable[str]) -> None:
        """A package that has one of the `library_files` is a vendored library, and is not searched."""
        self.tree = tree
        self.paths = {path for path in tree.paths if path.endswith(".py")}  # tests too: an import may lead there
        vendored = _vendored_packages(self.paths, tuple(library_files))
        self.sources = {path: source for path, source in sources.items() if not path.startswith(vendored)}
        self.parsed: dict[str, ParsedModule] = {}
        self.memo: Memo = {}

    @memoized
    def containing(self, word: str) -> list[str]:
        """The searched files that contain this text."""
        return paths_holding(self.sources, word.encode())

    def module(self, path: str) -> ParsedModule:
        if path not in self.parsed:
            source = self.sources.get(path) or self.tree.read(path)
            if not self.tree.may_parse(path, source):
                source = b""
            self.parsed[path] = ParsedModule(path, self._dotted_name(path), source)
        return self.parsed[path]

    def module_at(self, stem: str) -> ParsedModule | None:
        """The code of a module or package. A namespace package has none."""
        for path in (posixpath.join(stem, "__init__.py"), f"{stem}.py"):
            if path in self.paths:
                return self.module(path)
        return None

    def exists(self, stem: str) -> bool:
        return f"{stem}.py" in self.paths or stem in self._folders

    def find_import(self, name: str, importer: str) -> str | None:
        """The stem that `import name` means in the importer's file; None where it is outside the project."""
        return self._find_import(name, importer[: importer.rfind("/") + 1])

    @memoized
    def _find_import(self, name: str, importer: str) -> str | None:
        """The answer is the same for every file of the importer's folder."""
        if name.startswith("."):
            return self._find_relative(name, importer)
        tail = name.replace(".", "/")
        roots = self._folders_holding.get(name.partition(".")[0], ())
        ranks = {root: self._rank(root, importer) for root in roots if self.exists(root + tail)}
        best = [root for root, rank in ranks.items() if rank == max(ranks.values())]
        if len(best) != 1:
            return None
        is_no_package, encloses_importer, _ = ranks[best[0]]
        if is_no_package or encloses_importer:
            return best[0] + tail
        return None

    def find_function(self, dotted_path: str, importer: str) -> Place | None:
        """Where "shop.tasks.bill" or "shop.tasks:bill" is defined, at the top of its module. Nothing is parsed."""
        module_name, _, name = dotted_path.replace(":", ".").rpartition(".")
        stem = self.find_import(module_name, importer)
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if stem and path in self.sources:
                lines = _definition_lines(self, path).get(name.encode(), ())
                if len(lines) == 1:
                    return Place(path, lines[0])
        return None

    @memoized
    def application_of(self, path: str) -> str:
        """The nearest folder with a manifest, which tells the applications of one repository apart."""
        folder = posixpath.dirname(path)
        while folder and folder not in self._applications:
            folder = posixpath.dirname(folder)
        return folder

    def _find_relative(self, name: str, importer: str) -> str | None:
        relative = name.lstrip(".")
        parents = [".."] * (len(name) - len(relative) - 1)
        stem = posixpath.normpath(posixpath.join(posixpath.dirname(importer), *parents, *relative.split(".")))
        if stem == ".":
            return ""
        if self.exists(stem):
            return stem
        return None

    def _rank(self, root: str, importer: str) -> tuple[bool, bool, int]:
        """How likely a folder is to be on the importer's `sys.path`. For src/shop/jobs.py, src/ beats tools/."""
        is_no_package = f"{root}__init__.py" not in self.paths
        shared_folders = sum(importer.startswith(root[: slash.end()]) for slash in re.finditer("/", root))
        return is_no_package, importer.startswith(root), shared_folders

    def _dotted_name(self, path: str) -> str:
        root = posixpath.dirname(path)
        while root and f"{root}/__init__.py" in self.paths:
            root = posixpath.dirname(root)
        return stem_of(path[len(root) :].lstrip("/")).replace("/", ".")

    @cached_property
    def _folders(self) -> set[str]:
        folders = set()
        for path in self.paths:
            folder = path.rpartition("/")[0]
            while folder and folder not in folders:
                folders.add(folder)
                folder = folder.rpartition("/")[0]
        return folders

    @cached_property
    def _folders_holding(self) -> dict[str, set[str]]:
        """For each name, the folders that have a module or package of that name."""
        holding = defaultdict(set)
        for stem in (*self._folders, *(path.removesuffix(".py") for path in self.paths)):
            folder, slash, name = stem.rpartition("/")
            holding[name].add(folder + slash)
        return holding

    @cached_property
    def _applications(self) -> set[str]:
        manifests = tuple(f"/{name}" for name in MANIFESTS - {"package.json"})
        return {posixpath.dirname(path) for path in self.tree.paths if path.endswith(manifests)}


def stem_of(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__")


@memoized
def _definition_lines(files: SourceFiles, path: str) -> dict[bytes, list[int]]:
    lines = defaultdict(list)
    source = b"\n" + files.sources[path]
    line = counted_to = 0
    for match in TOP_DEFINITION.finditer(source):
        line += source.count(b"\n", counted_to, match.end())
        counted_to = match.end()
        lines[match[1]].append(line)
    return lines


def _vendored_packages(paths: set[str], library_files: tuple[str, ...]) -> tuple[str, ...]:
    """`libs/tool/`, where `tool/core/base.py` is a library's file and there is a `libs/tool/core/base.py`."""
    packages = []
    for path in (path for path in paths if path.endswith(library_files)):
        for library_file in library_files:
            if f"/{path}".endswith(f"/{library_file}"):
                package = library_file.partition("/")[0]
                packages.append(f"{path.removesuffix(library_file)}{package}/")
    return tuple(packages)
