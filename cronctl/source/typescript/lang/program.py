"""All of a project's files: parsed on demand, searched by their bytes, and linked by their imports."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property

from cronctl.jobs import Problem
from cronctl.source.files import FileTree
from cronctl.source.scanning import on_threads, scan
from cronctl.source.typescript.lang.packages import Packages
from cronctl.source.typescript.lang.scopes import NAMED, Binding, File
from cronctl.source.typescript.lang.specifiers import ENDINGS, Specifiers, package_of
from cronctl.source.typescript.lang.syntax import WORD_BYTES, offsets
from cronctl.source.typescript.lang.values import External, Module

ONLY_WORDS = bytes(byte if byte in WORD_BYTES else 32 for byte in range(256))
SEARCHES_WORTH_AN_INDEX = 40
DECLARATIONS = (".d.ts", ".d.mts", ".d.cts")
BUNDLE = re.compile(r"[.-](?:min|bundle|chunk)\.[cm]?js$")
BUNDLED_LINE_BYTES = 1000
EXTENDS = re.compile(rb"xtends\s+(?:[\w$]+\.)?([\w$]+)")  # a rare first letter halves the search
NAMED_IMPORT = re.compile(rb"""import\s+([^'";]*?)\s+from\s*['"]([^'"]+)""")
EXPORTED_CLASS = re.compile(rb"\nexport (?:abstract )?class ([\w$]+)")
MAX_REEXPORTS = 100
KNOWN_PACKAGES = ("@nestjs/schedule", "cron", "bullmq", "bull")


class WordIndex:
    """Which files hold a word. A few searches read the bytes; many would be quadratic, so they get an index."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files
        self._found: dict[str, list[str]] = {}
        self._index: defaultdict[bytes, list[str]] = defaultdict(list)

    def paths(self, word: str) -> list[str]:
        wanted = word.encode()
        if len(self._found) < SEARCHES_WORTH_AN_INDEX and word not in self._found:
            holders = ((path, data) for path, data in self.files.items() if wanted in data)
            self._found[word] = [path for path, data in holders if next(offsets(data, wanted), None) is not None]
        if word in self._found:
            return self._found[word]
        if not self._index:
            for path, data in self.files.items():
                for each in set(data.translate(ONLY_WORDS).split()):
                    self._index[each].append(path)
        return self._index.get(wanted, [])


class Program:
    def __init__(self, tree: FileTree, worth_parsing: Callable[[str, bytes], bool]) -> None:
        """Reads every source file, and meanwhile parses those that will surely be needed."""
        self.tree = tree
        self.packages = Packages(tree)
        self.specifiers = Specifiers(self.packages)
        self.sources: dict[str, bytes] = {}
        self.exported, self._by_meaning = cache(self._exported), cache(self._sort_by_meaning)
        self._first_asked: dict[str, Binding] = {}

        def keep(path: str, data: bytes) -> bool:
            if path.endswith("js") and len(data) > BUNDLED_LINE_BYTES * (data.count(b"\n") + 5):
                return False
            if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):  # no search would find anything in it
                tree.problems[path] = Problem(file=path, reason="is UTF-16; save it as UTF-8", may_hold_job=True)
            self.sources[path] = data
            return worth_parsing(path, data)

        self.parsed = scan(tree, [path for path in tree.sources(ENDINGS) if self._is_written(path)], keep, File)
        excluded = {path: tree.read(path) for path in sorted(tree.excluded - tree.tests) if path.endswith(ENDINGS)}
        self.words = WordIndex(self.sources | excluded)

    def _is_written(self, path: str) -> bool:
        if path.endswith("js"):
            return not BUNDLE.search(path) and path[:-2] + "ts" not in self.packages.paths
        return not path.endswith(DECLARATIONS)

    def data(self, path: str) -> bytes:
        return self.sources[path] if path in self.sources else self.tree.read(path)

    def file(self, path: str) -> File:
        if path not in self.parsed:
            data = self.data(path)
            self.parsed[path] = File(path, b"export default " + data if path.endswith(".json") else data)
        return self.parsed[path]

    def files(self, paths: Iterable[str]) -> list[File]:
        paths = list(paths)
        if len(missing := [path for path in paths if path not in self.parsed]) > 2:
            self.parsed |= on_threads(((path, self.data(path)) for path in missing), File)
        return [self.file(path) for path in paths]

    @cached_property
    def _extenders(self) -> dict[bytes, list[str]]:
        """The files that extend each name, and the name that it was imported from."""
        found = defaultdict(list)
        for path, data in self.sources.items():
            for name in set(EXTENDS.findall(data)):
                found[name].append(path)
                if (end := data.find(b" as " + name)) > 0:
                    found[re.split(rb"[^\w$]", data[max(end - 200, 0) : end])[-1]].append(path)
        return found

    def holding(self, *needles: bytes) -> list[File]:
        return self.files(path for path, data in self.sources.items() if any(map(data.__contains__, needles)))

    def module(self, importer: str, specifier: str) -> Module | External:
        path = None if specifier in KNOWN_PACKAGES else self.specifiers.resolve(importer, specifier)
        return Module(path) if path else External(specifier if specifier[:1] == "." else package_of(specifier))

    def imports_of(self, path: str, word: bytes) -> Iterator[Module | External]:
        """Where a file imports a name from, going by its bytes, to decide whether it is worth parsing."""
        data = self.data(path)
        for offset in offsets(data, word):
            statement = NAMED_IMPORT.match(data, data.rfind(b"import", 0, offset))
            if statement and offset < statement.end(1):
                yield self.module(path, statement[2].decode(errors="replace"))

    def may_extend(self, home: str, name: str) -> list[File]:
        """The files that extend a class of this name, less those that import only a namesake."""
        word, paths = name.encode(), []
        for path in self._extenders.get(word, ()):
            sources = [module.path for module in self.imports_of(path, word) if isinstance(module, Module)]
            if (
                path == home
                or not sources
                or any(source == home or word not in EXPORTED_CLASS.findall(self.data(source)) for source in sources)
            ):
                paths.append(path)
        return self.files(paths)

    def origin(self, start: Binding | None, keys: list[str]) -> Binding | None:
        """The declaration that a name leads to through imports. `keys` follow the name, as after `import * as`."""
        found: Binding | External | None = start
        for _ in range(MAX_REEXPORTS):
            if not isinstance(found, Binding) or found.kind != "imported":
                break
            keys = [key for key, _ in found.steps] + keys
            module = self.module(found.file.path, found.specifier)
            found = self.exported(module.path, keys.pop(0)) if isinstance(module, Module) and keys else None
        return found if isinstance(found, Binding) and found.kind == "declared" else None

    def naming(self, declaration: Binding, name: str, words: WordIndex) -> list[File]:
        """The files that hold the name, less those where it surely means a namesake.

        Sorting them by meaning only pays once a namesake is asked for, and keeps many namesakes from being quadratic.
        """
        if self._first_asked.setdefault(name, declaration) == declaration:
            return self.files(words.paths(name))
        by_meaning = self._by_meaning(name, words)
        return by_meaning[declaration] + by_meaning[None]

    def _sort_by_meaning(self, name: str, words: WordIndex) -> defaultdict[Binding | None, list[File]]:
        found = defaultdict(list)
        for file in self.files(words.paths(name)):
            origin = self.origin(file.top_level(name), [])
            is_plain = origin and origin.node.type in NAMED and f"{name} as ".encode() not in file.data
            found[origin if is_plain and f".{name}".encode() not in file.data else None].append(file)
        return found

    def _exported(self, path: str, name: str) -> Binding | External | None:
        """What a module exports under a name, through any `export *`."""
        pending, seen, outside = [path], {path}, []
        while pending:
            file = self.file(pending.pop())
            if name in file.exports:
                return file.exports[name]
            for module in (self.module(file.path, star) for star in file.stars if name != "default"):
                if isinstance(module, External):
                    outside.append(module.package)
                elif module.path not in seen:
                    seen.add(module.path)
                    data = self.data(module.path)
                    if name.encode() in data or b"export *" in data:
                        pending.append(module.path)
        outside.sort(key=lambda package: package not in KNOWN_PACKAGES)
        return External(outside[0], (name,)) if outside else None
