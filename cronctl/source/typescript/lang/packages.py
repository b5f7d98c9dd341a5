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
LOCKED = re.compile(rb'(?:": \{\s*"version": "|@[^\n]*:\r?\n\s+version:? "?|[@/](?=\d+\.\d+\.\d+["\':(_]))(\d+)\.')
ANY_LATER_MAJOR = 99  # stands for the releases that an open range, such as `>=3`, may yet get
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
        self._majors = cache(self._find_majors)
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

    def majors(self, path: str, package: str) -> set[int]:
        """The major versions of a package that a file may get. Empty where nothing says."""
        return self._majors(self.nearest(path, "package.json") + "package.json", package)

    def _find_majors(self, manifest: str, package: str) -> set[int]:
        """A lock file can hold several, of which the range picks."""
        wanted = _majors_in_range(self.wanted_range(manifest, package) or "")
        folder = self.nearest(manifest, *LOCK_FILES)
        locked: set[int] = set()
        for name in LOCK_FILES:
            if folder + name in self.paths:
                locked.update(_locked_majors(self.tree.read(folder + name), package.encode()))
        return (locked & wanted) or locked or wanted


def _majors_in_range(written: str) -> set[int]:
    if "/" in written:  # github:owner/repo#v2
        return set()
    majors = {int(major) for major in re.findall(r"(?<![\w.])v?(\d+)", written)}  # ^3.1.0 || ^4
    if ">" in written and "<" not in written:  # >=3
        majors.add(ANY_LATER_MAJOR)
    return majors


def _locked_majors(lock: bytes, package: bytes) -> Iterator[int]:
    start = lock.find(package)
    while start >= 0:
        end = start + len(package)
        is_whole_name = lock.endswith((b'"', b"'", b"\n", b" ", b" /", b"node_modules/"), 0, start)
        version = LOCKED.match(lock, end)
        if is_whole_name and version:
            yield int(version[1])
        start = lock.find(package, end)
