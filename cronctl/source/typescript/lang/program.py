"""All of a project's files: parsed on demand, searched by their bytes, and linked by their imports."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial

from cronctl.source.files import FileTree
from cronctl.source.scanning import scan
from cronctl.source.search import holds, paths_holding
from cronctl.source.typescript.lang import ENDINGS
from cronctl.source.typescript.lang.packages import Packages
from cronctl.source.typescript.lang.scopes import NAMED, Binding, File
from cronctl.source.typescript.lang.specifiers import Specifiers, package_of
from cronctl.source.typescript.lang.syntax import WORD_BYTES, offsets
from cronctl.source.typescript.lang.values import Expression, External, Module, Span

ONLY_WORDS = bytes(byte if byte in WORD_BYTES else 32 for byte in range(256))
SEARCHES_WORTH_AN_INDEX = 50
TYPE_FILES = (".d.ts", ".d.mts", ".d.cts")
BUNDLE = re.compile(r"[.-](?:min|bundle|chunk)\.[cm]?js$")  # app.min.js
BUNDLED_LINE_BYTES = 1000
EXTENDS = re.compile(rb"xtends\s+(?:[\w$]+\.)?([\w$]+)")  # a rare first letter halves the search
# `import a, { b } from './c'`
NAMED_IMPORT = re.compile(rb"""import\s+([^'";]*?)\s+from\s*['"]([^'"]+)""")
EXPORTED_CLASS = re.compile(rb"\nexport (?:abstract )?class ([\w$]+)")
MAX_REEXPORTS = 100
LICENCES = ("LICENSE", "LICENSE.md", "LICENSE.txt")


class WordIndex:
    """Which files hold a word. A few searches read the bytes; many would be quadratic, so they get an index."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files
        self._found: dict[str, list[str]] = {}
        self._index: defaultdict[bytes, list[str]] = defaultdict(list)

    def paths(self, word: str) -> list[str]:
        if word in self._found:
            return self._found[word]
        wanted = word.encode()
        if len(self._found) < SEARCHES_WORTH_AN_INDEX:
            self._found[word] = [
                path for path, data in self.files.items() if holds(data, wanted) and _holds_word(data, wanted)
            ]
            return self._found[word]
        if not self._index:
            for path, data in self.files.items():
                for each in set(data.translate(ONLY_WORDS).split()):
                    self._index[each].append(path)
        return self._index.get(wanted, [])


def _holds_word(data: bytes, word: bytes) -> bool:
    return next(offsets(data, word), None) is not None


def _letters(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


class Program:
    def __init__(
        self,
        tree: FileTree,
        worth_parsing: Callable[[str, bytes], bool],
        libraries: tuple[str, ...] = (),
        *,
        whole: bool = False,
    ) -> None:
        """Reads every source file, and meanwhile parses those that will surely be needed.

        An import of one of the `libraries` means that package, even if the project has a folder of the same name.
        To parse files `whole` is quicker where most of their method bodies will be read.
        """
        self.tree = tree
        self._parse = partial(File, whole=whole)
        self.libraries = libraries
        self.packages = Packages(tree)
        self.specifiers = Specifiers(self.packages)
        self.sources: dict[str, bytes] = {}
        self.exported = cache(self._exported)
        self._vendored = cache(self._find_vendored)
        self._by_origin = cache(self._group_by_origin)
        self._first_asked: dict[str, Binding] = {}

        def keep(path: str, data: bytes) -> bool:
            is_minified = path.endswith("js") and len(data) > BUNDLED_LINE_BYTES * (data.count(b"\n") + 5)
            if is_minified:
                return False
            self.sources[path] = data
            return worth_parsing(path, data) and tree.may_parse(path, data)

        handwritten = [path for path in tree.sources(ENDINGS) if not self._is_generated(path)]
        self.parsed = scan(tree, handwritten, keep, self._parse)
        excluded = {path: tree.read(path) for path in sorted(tree.excluded - tree.tests) if path.endswith(ENDINGS)}
        self.words = WordIndex(self.sources | excluded)

    def _is_generated(self, path: str) -> bool:
        if path.endswith("js"):  # app.min.js, or app.js beside app.ts
            return bool(BUNDLE.search(path)) or path.removesuffix("js") + "ts" in self.packages.paths
        return path.endswith(TYPE_FILES)

    def data(self, path: str) -> bytes:
        if path in self.sources:
            return self.sources[path]
        return self.tree.read(path)

    def file(self, path: str) -> File:
        if path not in self.parsed:
            data = self.data(path)
            if not self.tree.may_parse(path, data):
                data = b""
            elif path.endswith(".json"):
                data = b"export default " + data
            self.parsed[path] = self._parse(path, data)
        return self.parsed[path]

    def expression(self, span: Span) -> Expression:
        file = self.file(span.path)
        first = file.at(span.start)
        return Expression(file, next(node for node in (first, *file.ancestors(first)) if node.end_byte >= span.end))

    def files(self, paths: Iterable[str]) -> list[File]:
        return [self.file(path) for path in paths]

    @cached_property
    def _extenders(self) -> dict[bytes, list[str]]:
        """For each name, the files that extend it."""
        found = defaultdict(list)
        for path in paths_holding(self.sources, b"extends"):
            data = self.sources[path]
            for name in set(EXTENDS.findall(data)):
                found[name].append(path)
                if holds(data, b" as " + name):  # import { Original as Name }
                    end = data.find(b" as " + name)
                    original = re.split(rb"[^\w$]", data[max(end - 200, 0) : end])[-1]
                    found[original].append(path)
        return found

    def holding(self, needle: bytes) -> list[File]:
        return self.files(paths_holding(self.sources, needle))

    def module(self, importer: str, specifier: str) -> Module | External:
        if specifier in self.libraries:
            return External(specifier)
        path = self.specifiers.resolve(importer, specifier)
        if path:
            return self._vendored(path.removesuffix(posixpath.basename(path))) or Module(path)
        if specifier.startswith("."):
            return External(specifier)
        return External(package_of(specifier))

    def _find_vendored(self, folder: str) -> External | None:
        """The library of which this folder is a copy, by its name and its licence: `libs/nodeCron/LICENSE`."""
        name = _letters(posixpath.basename(folder.rstrip("/")))
        library = next((library for library in self.libraries if _letters(library) == name), None)
        if library and any(folder + licence in self.packages.paths for licence in LICENCES):
            return External(library)
        return None

    def imports_of(self, path: str, word: bytes) -> Iterator[Module | External]:
        """Where a file imports a name from, going by its bytes, to decide whether it is worth parsing."""
        data = self.data(path)
        statement = None
        searched = 0  # so that no byte is searched twice
        for offset in offsets(data, word):
            start = data.rfind(b"import", searched, offset)
            searched = offset
            if start >= 0:
                statement = NAMED_IMPORT.match(data, start)
            if statement and offset < statement.end(1):
                yield self.module(path, statement[2].decode(errors="replace"))

    def may_extend(self, home: str, name: str) -> list[File]:
        """The files that extend a class of this name, less those that import only a namesake."""
        word = name.encode()

        def exports_namesake(source: str) -> bool:
            return source != home and word in EXPORTED_CLASS.findall(self.data(source))

        paths = []
        for path in self._extenders.get(word, ()):
            sources = [module.path for module in self.imports_of(path, word) if isinstance(module, Module)]
            if path == home or not sources or not all(map(exports_namesake, sources)):
                paths.append(path)
        return self.files(paths)

    def origin(self, start: Binding | None, keys: list[str]) -> Binding | None:
        """The declaration that a name leads to through imports. `keys` follow the name, as after `import * as`."""
        found: Binding | External | None = start
        for _ in range(MAX_REEXPORTS):
            if not isinstance(found, Binding) or found.kind == "parameter":
                return None
            if found.kind == "declared":
                return found
            keys = found.keys + keys
            module = self.module(found.file.path, found.specifier)
            if not isinstance(module, Module) or not keys:
                return None
            found = self.exported(module.path, keys.pop(0))
        return None

    def may_name(self, declaration: Binding, name: str, words: WordIndex) -> list[File]:
        """The files that hold the name, less those where it surely means a namesake.

        Grouping them by origin only pays once a namesake is asked for, and keeps many namesakes from being quadratic.
        """
        if self._first_asked.setdefault(name, declaration) == declaration:
            return self.files(words.paths(name))
        by_origin = self._by_origin(name, words)
        return by_origin[declaration] + by_origin[None]

    def _group_by_origin(self, name: str, words: WordIndex) -> defaultdict[Binding | None, list[File]]:
        """Under None are the files in which the name may mean several things."""
        found: defaultdict[Binding | None, list[File]] = defaultdict(list)
        for file in self.files(words.paths(name)):
            origin = self.origin(file.top_level(name), [])
            has_other_uses = f"{name} as ".encode() in file.data or f".{name}".encode() in file.data
            if origin and origin.node.type in NAMED and not has_other_uses:
                found[origin].append(file)
            else:
                found[None].append(file)
        return found

    def exporters(self, path: str, name: str) -> Iterator[File | External]:
        """A module, and then what it may get the name from by `export *`."""
        pending = [path]
        seen = {path}
        while pending:
            file = self.file(pending.pop())
            yield file
            if name == "default":  # `export *` leaves it out
                return
            for specifier in file.star_exports:
                module = self.module(file.path, specifier)
                if isinstance(module, External):
                    yield module
                elif module.path not in seen:
                    seen.add(module.path)
                    data = self.data(module.path)
                    if name.encode() in data or b"export *" in data:
                        pending.append(module.path)

    def _exported(self, path: str, name: str) -> Binding | External | None:
        packages = []
        for exporter in self.exporters(path, name):
            if isinstance(exporter, External):
                packages.append(exporter.package)
            elif name in exporter.exports:
                return exporter.exports[name]
        if not packages:
            return None
        libraries = [package for package in packages if package in self.libraries]
        return External((libraries or packages)[0], (name,))
