"""The files that the readers look at."""

import re
from codecs import BOM_UTF8
from typing import NamedTuple

from cronctl.jobs import Problem
from cronctl.source.gitignore import Patterns, is_ignored
from cronctl.source.storage import Storage

MANIFESTS = {"package.json", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "manage.py"}
NEVER_SOURCE = {"node_modules/", "bower_components/", "jspm_packages/", "site-packages/", "__pycache__/", "_vendor/"}
ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta/"}
OTHER_PACKAGE_MANAGERS = {"composer.json", "go.mod", "Gemfile"}  # beside these, vendor/ is not a business domain
OUTPUT_FOLDERS = {"dist/", "build/", "out/", "coverage/"}
COMPILED = (".js", ".mjs", ".cjs", ".d.ts", ".d.mts", ".d.cts")
TEST_FOLDERS = {"test/", "tests/", "e2e/", "cypress/", "__tests__/", "__test__/", "__mocks__/", "__fixtures__/"}
TEST_FILE = re.compile(
    r".*\.(?:(?:\w+-)?(?:spec|test)|e2e|cy|stories)\.[cm]?[jt]sx?|(?:test_.*|.*_test|tests|conftest)\.py"
)


class _Folder(NamedTuple):
    path: str
    ignores: tuple[Patterns, ...]
    excludes: tuple[Patterns, ...]
    beside_manifest: bool = False
    is_output: bool = False
    is_tests: bool = False
    is_excluded: bool = False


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
        self.storage, self.wanted = storage, wanted
        self.paths: list[str] = []  # all that is not ignored, vendored or build output: where imports may lead
        self.tests: set[str] = set()
        self.excluded: set[str] = set()
        self.problems: dict[str, Problem] = {}
        pending = [_Folder("", ignores, excludes)]
        while pending:
            pending += self._walk(pending.pop())
        self.paths.sort()

    def sources(self, suffixes: tuple[str, ...]) -> list[str]:
        """The files to search for jobs: no tests, and nothing that cronctl.yaml excludes."""
        return [p for p in self.paths if p.endswith(suffixes) and p not in self.tests and p not in self.excluded]

    def read(self, path: str) -> bytes:
        """The file's bytes, less a BOM. One that cannot be read is empty, and is named in `problems`."""
        try:
            return self.storage.read(path).removeprefix(BOM_UTF8)
        except OSError as error:
            self._note(path, error)
            return b""

    def _note(self, path: str, error: OSError) -> None:
        reason = f"could not be read: {error.strerror or error}"
        self.problems[path] = Problem(file=path, reason=reason, may_hold_job=path not in self.tests)

    def _walk(self, folder: _Folder) -> list[_Folder]:
        try:
            names = self.storage.names(folder.path)
        except OSError as error:
            if not folder.is_tests and not folder.is_excluded:
                self._note(folder.path, error)
            return []
        here = set(names)
        if folder.path and _is_installed(here) and not self._is_wanted(folder.path):
            return []
        if ".gitignore" in here:
            lines = self.read(folder.path + ".gitignore").decode(errors="replace").splitlines()
            folder = folder._replace(ignores=(*folder.ignores, Patterns(lines, strip=len(folder.path))))
        if folder.is_tests and _is_feature(folder, names):
            folder = folder._replace(is_tests=False)
        for name in names:
            if name[-1] != "/":
                self._add_file(folder, name)
        return [child for name in names if name[-1] == "/" and (child := self._child(folder, name, here))]

    def _add_file(self, folder: _Folder, name: str) -> None:
        path = folder.path + name
        if path not in self.wanted:
            if is_ignored(folder.ignores, folder.path, name) or (folder.is_output and name.endswith(COMPILED)):
                return
            if folder.is_tests or TEST_FILE.fullmatch(name):
                self.tests.add(path)
            if folder.is_excluded or (folder.excludes and is_ignored(folder.excludes, folder.path, name)):
                self.excluded.add(path)
        self.paths.append(path)

    def _child(self, parent: _Folder, name: str, siblings: set[str]) -> _Folder | None:
        path = parent.path + name
        ignored = is_ignored(parent.ignores, parent.path, name)
        if self._is_wanted(path):
            return _Folder(path, () if ignored else parent.ignores, parent.excludes)
        hidden = name[0] == "." and name != ".server/"  # where Remix and React Router keep their back end
        vendored = name in NEVER_SOURCE or (name == "vendor/" and not siblings.isdisjoint(OTHER_PACKAGE_MANAGERS))
        python_build = parent.is_output and parent.beside_manifest and name.startswith(("lib/", "lib.", "bdist."))
        if ignored or hidden or vendored or python_build:
            return None
        beside_manifest = not siblings.isdisjoint(MANIFESTS)
        return _Folder(
            path,
            parent.ignores,
            parent.excludes,
            beside_manifest,
            is_output=parent.is_output or (name in OUTPUT_FOLDERS and (beside_manifest or name == "dist/")),
            is_tests=parent.is_tests or name in TEST_FOLDERS,
            is_excluded=parent.is_excluded or is_ignored(parent.excludes, parent.path, name),
        )

    def _is_wanted(self, folder: str) -> bool:
        return any(path.startswith(folder) for path in self.wanted)


def _is_feature(folder: _Folder, names: list[str]) -> bool:
    """Exams and experiments are called tests too. Such a folder is inside the source, and has a Nest module."""
    *parents, name = folder.path.split("/")[:-1]
    is_inner = name in ("test", "tests") and TEST_FOLDERS.isdisjoint(f"{parent}/" for parent in parents)
    return is_inner and not folder.beside_manifest and any(file.endswith(".module.ts") for file in names)


def _is_installed(names: set[str]) -> bool:
    """A virtual environment, or the target of `pip install --target` that is no project of its own."""
    installed = ".dist-info/" in " ".join(names) and names.isdisjoint(MANIFESTS)
    return installed or not names.isdisjoint(ENVIRONMENT_MARKS)
