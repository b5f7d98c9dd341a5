"""Where a project's files are kept: on disk, or in a list such as a git ref's."""

import errno
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Protocol

MAX_FILE_BYTES = 16 * 2**20
SMALL_FILE_BYTES = 2**16


class Storage(Protocol):
    """Paths are relative to its top, with forward slashes. A folder's path ends in one, and the top is ''."""

    def names(self, folder: str) -> list[str]:
        """A folder's files and folders, the latter ending in a slash. Raises OSError."""

    def read(self, path: str) -> bytes:
        """Raises OSError."""

    def tracks(self, path: str) -> bool | None:
        """Whether git has this file, or one in this folder. None outside a repository."""


class Links:
    """A link into or around what is already walked would repeat files, or loop."""

    def __init__(self, top: str) -> None:
        self._walked = [os.path.join(top, "")]  # and the target of each link that was followed

    def follows(self, real_target: str) -> bool:
        target = os.path.join(real_target, "")
        if any(target.startswith(walked) or walked.startswith(target) for walked in self._walked):
            return False
        self._walked.append(target)
        return True


def too_large() -> OSError:
    return OSError(errno.EFBIG, f"it is over the limit of {MAX_FILE_BYTES >> 20} MB")


class Disk:
    def __init__(self, top: Path) -> None:
        self._top = os.path.join(top.resolve(), "")
        self._links = Links(self._top)

    def names(self, folder: str) -> list[str]:
        with os.scandir(self._top + folder) as found:
            entries = sorted(found, key=attrgetter("name"))
        names = []
        for entry in entries:
            if entry.is_symlink() and not self._follows(entry.path):
                continue
            if entry.is_file():
                names.append(entry.name)
            elif entry.is_dir():
                names.append(entry.name + "/")
        return names

    def _follows(self, link: str) -> bool:
        return os.path.exists(link) and self._links.follows(os.path.realpath(link))

    def tracks(self, path: str) -> bool | None:
        if self._tracked is None:
            return None
        return os.fsencode(f"\0{path}" if path.endswith("/") else f"\0{path}\0") in self._tracked

    @cached_property
    def _tracked(self) -> bytes | None:
        """The tracked files that are also ignored, each between two NULs. They are few."""
        import subprocess

        command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]
        try:
            listed = subprocess.run(command, cwd=self._top, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            return None
        return b"\0" + listed.stdout

    def read(self, path: str) -> bytes:
        descriptor = os.open(self._top + path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            start = os.read(descriptor, SMALL_FILE_BYTES)
            if len(start) < SMALL_FILE_BYTES:  # nearly every file, and asking its size first would take a fifth longer
                return start
            size = os.fstat(descriptor).st_size
            if size > MAX_FILE_BYTES:
                raise too_large()
            return start + os.read(descriptor, max(size - len(start), 0))
        finally:
            os.close(descriptor)


class ListedFiles:
    """Files known by a flat list of their paths, such as a git ref's."""

    def __init__(self, paths: Iterable[str], read: Callable[[str], bytes]) -> None:
        self._read = read
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        for path in paths:
            self.add(path)

    def add(self, path: str) -> None:
        """A file, or an empty folder."""
        folder = ""
        *folders, file = path.split("/")
        for name in folders:
            self._names[folder].add(name + "/")
            folder += name + "/"
        if file:
            self._names[folder].add(file)

    def tracks(self, path: str) -> bool | None:
        return True

    def names(self, folder: str) -> list[str]:
        return sorted(self._names[folder])

    def read(self, path: str) -> bytes:
        return self._read(path)
