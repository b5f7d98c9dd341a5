"""What package.json and the lock files say: which package a file is in, and which engine it gets."""

import json
import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

from cronctl.source.files import FileTree

JSON_EXTRAS = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*\n|/\*.*?\*/)*+[}\]])', re.DOTALL)
LOCK_FILES = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock")
# What follows a package's name where npm, yarn, and pnpm or bun give its installed version.
LOCKED = re.compile(
    rb'(?:": ?\{\s*"version": ?"|@[^\n]*:\r?\n\s+version:? "?|[@/](?=\d+\.\d+\.\d+["\':(_]))(\d+)\.(\d+)\.(\d+)'
)
# What follows it where a package asks for it: `": "^4.1.0"`.
ASKED_FOR = rb"""['"]: ['"]?(?:npm:)?[\d^~>*]"""
COMPARATOR = re.compile(r"(?<![\w.])(\^|~|[<>]=?)?\s*v?(\d+)(?:\.(\d+))?(?:\.(\d+))?")
Version = tuple[int, int, int]
ANY_LATER = 999  # stands for the releases that an open range, such as `>=3`, may yet get
SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")


def folders_above(path: str) -> Iterator[str]:
    """`a/b/`, `a/` and the top, for `a/b/c.ts`."""
    while path:
        path = path[: path.rfind("/", 0, -1) + 1]
        yield path


def as_object(value: Any) -> dict[str, Any]:
    """A JSON object, or an empty one for any other value."""
    if isinstance(value, dict):
        return value
    return {}


class Packages:
    def __init__(self, tree: FileTree) -> None:
        self.tree = tree
        self.paths = set(tree.paths)
        self.json = cache(self._json)
        self._versions = cache(self._find_versions)
        self._nearest = cache(self._find_nearest)

    def _json(self, path: str) -> dict[str, Any]:
        """A tsconfig may have comments and trailing commas. A broken file says nothing."""
        if path not in self.paths:
            return {}
        written = self.tree.read(path).decode(errors="replace")
        if not path.endswith("package.json"):
            written = JSON_EXTRAS.sub(r"\1", written)
        try:
            return as_object(json.loads(written))
        except (ValueError, RecursionError):
            return {}

    def nearest(self, path: str, *names: str) -> str:
        """The innermost folder around a file that holds one of these, else the top."""
        return self._nearest(path[: path.rfind("/", 0, -1) + 1], names)

    def _find_nearest(self, folder: str, names: tuple[str, ...]) -> str:
        if not folder or any(folder + name in self.paths for name in names):
            return folder
        return self.nearest(folder, *names)

    def source_root(self, path: str) -> str:
        """A file's unit, less what is beside its `src`, such as scripts."""
        unit = self.unit(path)
        if path.startswith(unit + "src/"):
            return unit + "src/"
        return unit

    def unit(self, path: str) -> str:
        """The application or library that a file is part of. A monorepo may keep several under one package.json."""
        return self.nearest(path, "package.json", "project.json", "tsconfig.app.json", "tsconfig.lib.json")

    @cached_property
    def by_name(self) -> dict[str, str]:
        """The folder of each package of the workspace."""
        manifests = [path for path in self.tree.sources(("package.json",)) if f"/{path}".endswith("/package.json")]
        return {str(self.json(path).get("name")): path.removesuffix("package.json") for path in manifests}

    def wanted_range(self, path: str, package: str) -> str | None:
        """What the nearest package.json that lists a package asks for, such as `^4.1.0`."""
        for folder in folders_above(path):
            manifest = self.json(folder + "package.json")
            for section in SECTIONS:
                dependencies = as_object(manifest.get(section))
                if package in dependencies:
                    return str(dependencies[package])
        return None

    def is_before(self, path: str, package: str, version: Version) -> bool | None:
        """None where the file may get a version on either side, or nothing says."""
        answers = {each < version for each in self.versions(path, package)}
        if len(answers) == 1:
            return answers.pop()
        return None

    def by_major(self, path: str, package: str, major: int, *, before: str, since: str) -> str | None:
        """One of two answers, by the version that a file gets. None where that is not known."""
        return {True: before, False: since, None: None}[self.is_before(path, package, (major, 0, 0))]

    def versions(self, path: str, package: str) -> set[Version]:
        """Those in the lock file, else the ends of the range in package.json."""
        return self._versions(self.nearest(path, "package.json") + "package.json", package)

    def _find_versions(self, manifest: str, package: str) -> set[Version]:
        """A lock file can hold several, of which the range picks."""
        spans = _spans(self.wanted_range(manifest, package) or "")
        locked = {
            version for lock in self._locks(manifest) for version in _locked(self.tree.read(lock), package.encode())
        }
        fitting = {version for version in locked if any(low <= version <= high for low, high in spans)}
        return fitting or locked or {end for span in spans for end in span}

    def _locks(self, path: str) -> list[str]:
        folder = self.nearest(path, *LOCK_FILES)
        return [folder + name for name in LOCK_FILES if folder + name in self.paths]

    def is_only_direct(self, path: str, package: str) -> bool:
        """Whether the lock file shows that no package but the project's own asks for this one."""
        for lock in self._locks(path):
            data = self.tree.read(lock)
            if package.encode() not in data or b"yarn lockfile v1" in data:  # which leaves peers out
                continue
            own = 0
            if not lock.endswith("pnpm-lock.yaml"):  # which spells the project's own wishes in another way
                manifests = {self.nearest(lock, "package.json"), *self.by_name.values()}
                top = lock.rpartition("/")[0]
                own = sum(self._lists(folder, package) for folder in manifests if folder.startswith(top))
            return len(re.findall(re.escape(package.encode()) + ASKED_FOR, data)) <= own
        return False

    def _lists(self, folder: str, package: str) -> bool:
        manifest = self.json(folder + "package.json")
        return any(package in as_object(manifest.get(section)) for section in SECTIONS)


def _spans(written: str) -> list[tuple[Version, Version]]:
    """The lowest and the highest version of each part of a range, such as `^3.1.0 || ~4.0.1`."""
    if "/" in written:  # github:owner/repo#v2
        return []
    spans = []
    for part in written.split("||"):
        bounds = [_bounds(*comparator) for comparator in COMPARATOR.findall(part)]
        if " - " in part and bounds:  # 3.0.0 - 4.1.0
            spans.append((bounds[0][0], bounds[-1][1]))
        elif bounds:  # >=3 <5
            spans.append((max(low for low, _ in bounds), min(high for _, high in bounds)))
    return spans


def _bounds(sign: str, major: str, minor: str, patch: str) -> tuple[Version, Version]:
    low = (int(major), int(minor or 0), int(patch or 0))
    high = (int(major), int(minor or ANY_LATER), int(patch or ANY_LATER))
    if sign.startswith(">"):
        return low, (ANY_LATER, 0, 0)
    if sign == "<" and low[1:] == (0, 0):
        return (0, 0, 0), (low[0] - 1, ANY_LATER, ANY_LATER)
    if sign.startswith("<"):
        return (0, 0, 0), high
    if sign == "^":
        return low, (low[0], ANY_LATER, ANY_LATER)
    if sign == "~":
        return low, (high[0], high[1], ANY_LATER)
    return low, high


def _locked(lock: bytes, package: bytes) -> Iterator[Version]:
    start = lock.find(package)
    while start >= 0:
        end = start + len(package)
        is_whole_name = lock.endswith((b'"', b"'", b"\n", b" ", b" /", b"node_modules/"), 0, start)
        version = LOCKED.match(lock, end)
        if is_whole_name and version:
            yield int(version[1]), int(version[2]), int(version[3])
        start = lock.find(package, end)
