"""The files that the readers look at: which of them count as source."""

import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from cronctl.formats.text import decode, is_utf16
from cronctl.jobs import Problem
from cronctl.source.gitignore import Patterns, is_ignored
from cronctl.source.storage import SMALL_FILE_BYTES, Storage

MAX_PARSED_BYTES = 4 * 2**20  # a syntax tree can take 180 times its file's size

MANIFESTS = {"package.json", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "manage.py"}
NEVER_SOURCE = {"node_modules/", "bower_components/", "jspm_packages/", "site-packages/", "__pycache__/", "_vendor/"}
HIDDEN_SOURCE = {".server/", ".k8s/", ".helm/", ".deploy/", ".docker/"}  # Remix keeps its back end in the first
ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta/"}
OTHER_PACKAGE_MANAGERS = {"composer.json", "go.mod", "Gemfile"}
OUTPUT_FOLDERS = {"dist/", "build/", "out/", "coverage/"}
COMPILED = (".js", ".mjs", ".cjs", ".d.ts", ".d.mts", ".d.cts")
CODE_FILE = re.compile(r".*\.(?:py|[cm]?[jt]sx?)")
TEST_FOLDERS = {"test/", "tests/", "e2e/", "cypress/", "__tests__/", "__test__/", "__mocks__/", "__fixtures__/"}
TEST_FILE = re.compile(
    r".*\.(?:(?:\w+-)?(?:spec|test)|e2e|cy|stories)\.[cm]?[jt]sx?"  # a.spec.ts, a.e2e-spec.ts, a.stories.tsx
    r"|(?:test_.*|.*_test|tests|conftest)\.py"
)
TEST_FOLDER = re.compile(r"(?<![^/])(?:tests?|e2e)/")
DECLARES_JOB = r"(?m)^@(?:[\w.]+\.)?(?:job|daily_pass|periodic|(?:db_)?periodic_task|scheduled_job|shared_task|task)\b"
JOB_HEADER = rf"{DECLARES_JOB}(?s:.{{0,2000}}?)^(?:async )?def "  # its function may be called test_drives
WRITTEN_AS_TEST = (
    r"(?m)^\s*(?:from|import) .*(?:pytest|unittest|\.test(?:s|ing)?\b)|^class Test|^\s*(?:async )?def test"
)
NEVER_READ = (".pyc", ".log", ".env", ".DS_Store")  # commonly ignored, and not worth asking git about
DEPENDENCY_LISTS = ("package.json", "pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "environment.yml")


class _Folder(NamedTuple):
    """A folder still to be walked, with what it inherits from those above it."""

    path: str
    ignores: tuple[Patterns, ...]
    beside_manifest: bool = False
    is_output: bool = False
    is_tests: bool = False
    is_excluded: bool = False
    is_ignored: bool = False  # so only what git tracks in it counts


class FileTree:
    """A project's files, on disk or at a git ref. Paths are relative to its top, with forward slashes, and sorted."""

    def __init__(
        self,
        storage: Storage,
        *,
        wanted: tuple[str, ...] = (),
        ignores: tuple[Patterns, ...] = (),
        excludes: tuple[Patterns, ...] = (),
    ) -> None:
        """`wanted` are the files and folders that the user named, which are read whatever they are called."""
        self.storage = storage
        self.paths: list[str] = []  # all that is not ignored, vendored or build output: where imports may lead
        self.tests: set[str] = set()
        self.excluded: set[str] = set()  # by cronctl.yaml
        self.problems: dict[str, Problem] = {}
        self._kept: dict[str, bytes] = {}
        self._wanted = wanted
        self._excludes = excludes
        pending = [_Folder("", ignores)]
        while pending:
            pending += self._walk(pending.pop())
        self.paths.sort()

    def sources(self, suffixes: str | tuple[str, ...] = "") -> list[str]:
        """The files to search for jobs: no tests, and nothing that cronctl.yaml excludes."""
        skipped = self.tests | self.excluded
        return [path for path in self.paths if path.endswith(suffixes) and path not in skipped]

    def read(self, path: str) -> bytes:
        """The file's bytes, less a BOM. One that cannot be read is empty, and is named in `problems`."""
        try:
            data = self._bytes(path)
        except OSError as error:
            self._add_problem(path, _describe(error))
            return b""
        if is_utf16(data) and CODE_FILE.fullmatch(path):  # no search would find a job
            self._add_problem(path, "is UTF-16; save it as UTF-8")
            return b""
        return data.removeprefix(BOM_UTF8)

    def may_parse(self, path: str, data: bytes) -> bool:
        """A file that is needed and too large is named in `problems`."""
        if len(data) > MAX_PARSED_BYTES:
            self._add_problem(path, f"was not parsed: it is over the limit of {MAX_PARSED_BYTES >> 20} MB")
        return len(data) <= MAX_PARSED_BYTES

    def text(self, path: str) -> str:
        """With plain line ends. For a file that need not hold a job: it raises OSError, and is no problem."""
        return decode(self._bytes(path))

    def _bytes(self, path: str) -> bytes:
        """Several readers may search one file. A large one is often a bundle that none of them keeps."""
        data = self._kept.get(path) or self.storage.read(path)
        if len(data) <= SMALL_FILE_BYTES:
            self._kept[path] = data
        return data

    def may_depend_on(self, package: str, *, is_node: bool) -> bool:
        """Whether a manifest of Node's, or else of Python's, names it or its scope, or there is no such manifest."""
        texts = self._manifests[is_node]
        name = rf'"{package}["/]' if is_node else rf"(?<![a-z]){package}(?![a-z])"
        return not texts or any(package in text and re.search(name, text) for text in texts)

    @cached_property
    def _manifests(self) -> dict[bool, list[str]]:
        """Their texts, by whether they are Node's."""
        texts: dict[bool, list[str]] = {True: [], False: []}
        for path in self.paths:
            if path.endswith(DEPENDENCY_LISTS) or ("requirements" in path and path.endswith((".txt", ".in"))):
                with suppress(OSError):
                    texts[path.endswith(".json")].append(self.text(path).lower().replace("_", "-"))
        return texts

    def doubtful_tests(self) -> list[str]:
        """The skipped code that may be no test: in a folder such as e2e/ where no file is named like one."""
        by_folder = defaultdict(list)
        for path in self.tests - self.excluded:
            folder = TEST_FOLDER.search(path)
            if folder and folder.start() and path.endswith((".py", ".ts")):  # a top-level tests/ is beyond doubt
                by_folder[path[: folder.end()]].append(path)
        groups = [paths for paths in by_folder.values() if not any(map(_is_named_like_a_test, paths))]
        return sorted(path for paths in groups for path in paths)

    def has(self, path: str) -> bool:
        index = bisect_left(self.paths, path)
        return self.paths[index : index + 1] == [path]

    def under(self, folder: str) -> list[str]:
        return self.paths[bisect_left(self.paths, folder) : bisect_left(self.paths, folder + "\U0010ffff")]

    def _add_problem(self, path: str, reason: str) -> None:
        self.problems[path] = Problem(file=path, reason=reason, may_hold_job=path not in self.tests)

    def _walk(self, folder: _Folder) -> list[_Folder]:
        """Adds the folder's files, and returns the subfolders to walk."""
        try:
            names = self.storage.names(folder.path)
        except OSError as error:
            if not folder.is_tests and not folder.is_excluded:
                self._add_problem(folder.path, _describe(error))
            return []
        siblings = set(names)
        if folder.path and _holds_installed_packages(siblings) and not self._holds_wanted(folder.path):
            return []
        if ".gitignore" in siblings:
            lines = self.read(folder.path + ".gitignore").decode(errors="replace").splitlines()
            folder = folder._replace(ignores=(*folder.ignores, Patterns(lines, strip=len(folder.path))))
        if folder.is_tests and _is_feature_named_test(folder, names):
            folder = folder._replace(is_tests=False)

        subfolders = []
        for name in names:
            if name.endswith("/"):
                subfolders.append(self._subfolder(folder, name, siblings))
            else:
                self._add_file(folder, name)
        return [subfolder for subfolder in subfolders if subfolder]

    def _add_file(self, folder: _Folder, name: str) -> None:
        path = folder.path + name
        if path not in self._wanted:
            if folder.is_output and name.endswith(COMPILED):
                return
            ignored = folder.is_ignored or is_ignored(folder.ignores, folder.path, name)
            if ignored and (name.endswith(NEVER_READ) or not self.storage.tracks(path)):
                return
            if folder.is_tests or (TEST_FILE.fullmatch(name) and not self._is_only_named_like_a_test(path)):
                self.tests.add(path)
            if folder.is_excluded or (self._excludes and is_ignored(self._excludes, folder.path, name)):
                self.excluded.add(path)
        self.paths.append(path)

    def _subfolder(self, parent: _Folder, name: str, siblings: set[str]) -> _Folder | None:
        """None for one that is skipped."""
        path = parent.path + name
        ignored = parent.is_ignored or is_ignored(parent.ignores, parent.path, name)
        if self._holds_wanted(path):
            if ignored:  # the user named it, so the patterns that hide it no longer apply
                return _Folder(path, ignores=())
            return _Folder(path, parent.ignores)
        if _is_never_source(parent, name, siblings):
            return None
        if ignored:
            tracked = self.storage.tracks(path)
            if tracked is None and name == "lib/" and "__init__.py" in siblings:
                ignored = False  # Python's usual .gitignore names it, and an image has that file but no .git
            elif not tracked:
                return None
        beside_manifest = not siblings.isdisjoint(MANIFESTS)
        is_output = name == "dist/" or (name in OUTPUT_FOLDERS and beside_manifest)  # src/build/ is source
        return _Folder(
            path,
            parent.ignores,
            beside_manifest,
            is_output=parent.is_output or is_output,
            is_tests=parent.is_tests or name in TEST_FOLDERS,
            is_excluded=parent.is_excluded or is_ignored(self._excludes, parent.path, name),
            is_ignored=ignored,
        )

    def _is_only_named_like_a_test(self, path: str) -> bool:
        """`ab_test.py` and `test_drives.py`, where they declare a job and hold no test."""
        if not path.endswith(".py") or path.endswith("conftest.py"):
            return False
        with suppress(OSError):
            rest, jobs = re.subn(JOB_HEADER, "", self.text(path))
            return jobs > 0 and not re.search(WRITTEN_AS_TEST, rest)
        return False

    def _holds_wanted(self, folder: str) -> bool:
        return any(path.startswith(folder) for path in self._wanted)


def _is_named_like_a_test(path: str) -> bool:
    return bool(TEST_FILE.fullmatch(path.rpartition("/")[2]))


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _describe(error: OSError) -> str:
    return f"could not be read: {error.strerror or error}"


def _is_never_source(parent: _Folder, name: str, siblings: set[str]) -> bool:
    if name.startswith("."):  # .cache/, .github/
        return name not in HIDDEN_SOURCE
    if name == "vendor/":  # beside composer.json it holds packages; elsewhere it is a business domain
        return not siblings.isdisjoint(OTHER_PACKAGE_MANAGERS)
    if name.startswith(("lib/", "lib.", "bdist.")):  # build/lib/, where setuptools copies the project
        return parent.is_output and parent.beside_manifest
    return name in NEVER_SOURCE


def _is_feature_named_test(folder: _Folder, names: list[str]) -> bool:
    """Exams and experiments are called tests too: src/exams/test/test.module.ts."""
    *parents, name = folder.path.removesuffix("/").split("/")
    if name not in ("test", "tests") or folder.beside_manifest:
        return False
    if any(f"{parent}/" in TEST_FOLDERS for parent in parents):
        return False
    return any(file.endswith(".module.ts") for file in names)


def _holds_installed_packages(names: set[str]) -> bool:
    if not names.isdisjoint(ENVIRONMENT_MARKS):  # env/pyvenv.cfg
        return True
    return ".dist-info/" in " ".join(names) and names.isdisjoint(MANIFESTS)  # libs/, after `pip install --target libs`
