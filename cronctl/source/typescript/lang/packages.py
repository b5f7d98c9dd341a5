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
SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
FIRST_MAJOR_WITH_MONTHS_FROM_ONE = {"@nestjs/schedule": 4, "cron": 3}


def folders_above(path: str) -> Iterator[str]:
    """`a/b/`, `a/` and the top, for `a/b/c.ts`."""
    while path:
        path = path[: path.rfind("/", 0, -1) + 1]
        yield path


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


class Packages:
    def __init__(self, tree: FileTree) -> None:
        self.tree, self.paths = tree, set(tree.paths)
        self.json, self._majors, self._nearest = cache(self._json), cache(self._find_majors), cache(self._find_nearest)
        self.cron_dialect = cache(self._cron_dialect)

    def _json(self, path: str) -> dict[str, Any]:
        """A tsconfig may have comments and trailing commas. A broken file says nothing."""
        if path not in self.paths:
            return {}
        written = self.tree.read(path).decode(errors="replace")
        try:
            return table(json.loads(written if path.endswith("package.json") else JSON_EXTRAS.sub(r"\1", written)))
        except (ValueError, RecursionError):
            return {}

    def nearest(self, path: str, *names: str) -> str:
        """The innermost folder around a file that holds one of these, else the top."""
        return self._nearest(path[: path.rfind("/", 0, -1) + 1], names)

    def _find_nearest(self, folder: str, names: tuple[str, ...]) -> str:
        return (
            folder if not folder or any(folder + name in self.paths for name in names) else self.nearest(folder, *names)
        )

    def unit(self, path: str) -> str:
        """The application or library that a file is part of. Nx and Nest keep several under one package.json."""
        return self.nearest(path, "package.json", "project.json", "tsconfig.app.json", "tsconfig.lib.json")

    def area(self, path: str) -> str:
        """A file's unit, less what is beside its `src`, such as scripts."""
        unit = self.unit(path)
        return unit + "src/" if path.startswith(unit + "src/") else unit

    @cached_property
    def by_name(self) -> dict[str, str]:
        """The folder of each package of the workspace."""
        manifests = [path for path in self.tree.sources(("package.json",)) if f"/{path}".endswith("/package.json")]
        return {str(self.json(path).get("name")): path.removesuffix("package.json") for path in manifests}

    def wanted_range(self, path: str, package: str) -> str | None:
        for folder in folders_above(path):
            for section in SECTIONS if folder + "package.json" in self.paths else ():
                if package in (listed := table(self.json(folder + "package.json").get(section))):
                    return str(listed[package])
        return None

    def _cron_dialect(self, path: str, package: str) -> str | None:
        """The dialect that a file gets from `cron` or `@nestjs/schedule`; None where the version is unknown."""
        manifest = self.nearest(path, "package.json") + "package.json"
        first = FIRST_MAJOR_WITH_MONTHS_FROM_ONE[package]
        dialects = {"npm-cron" if major >= first else "npm-cron-2" for major in self._majors(manifest, package)}
        if len(dialects) != 1 and package == "cron" and self.wanted_range(path, package) is None:
            return self.cron_dialect(path, "@nestjs/schedule")  # which brings `cron` with it
        return dialects.pop() if len(dialects) == 1 else None

    def _find_majors(self, manifest: str, package: str) -> set[int]:
        """The major versions that may be installed. A lock file can hold several, of which the range picks."""
        written = self.wanted_range(manifest, package) or ""
        wanted = {int(major) for major in re.findall(r"(?<![\w.])v?(\d+)", written)} if "/" not in written else set()
        if ">" in written and "<" not in written:
            wanted.add(99)
        folder = self.nearest(manifest, *LOCK_FILES)
        locks = [self.tree.read(folder + name) for name in LOCK_FILES if folder + name in self.paths]
        locked = {major for lock in locks for major in _locked_majors(lock, package.encode())}
        return (locked & wanted) or locked or wanted


def _locked_majors(lock: bytes, package: bytes) -> Iterator[int]:
    end = 0
    while (start := lock.find(package, end)) >= 0:
        end = start + len(package)
        whole = lock.endswith((b'"', b"'", b"\n", b" ", b" /", b"node_modules/"), 0, start)
        if whole and (match := LOCKED.match(lock, end)):
            yield int(match[1])
