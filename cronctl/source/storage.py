"""Where a project's files are kept: a folder on disk, or a list such as a git ref's."""

import errno
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path
from typing import Protocol

MAX_FILE_BYTES = 16 * 2**20


class Storage(Protocol):
    """Paths are relative to its top, with forward slashes. A folder's path ends in one, and the top is ''."""

    def names(self, folder: str) -> list[str]:
        """A folder's files and folders, the latter ending in a slash. Raises OSError."""

    def read(self, path: str) -> bytes:
        """Raises OSError."""


class Disk:
    def __init__(self, top: Path) -> None:
        self.top = os.path.join(top.resolve(), "")
        self.entered = [self.top]

    def names(self, folder: str) -> list[str]:
        with os.scandir(self.top + folder) as found:
            entries = sorted(found, key=attrgetter("name"))
        kept = [entry for entry in entries if not entry.is_symlink() or self._follows(entry.path)]
        return [entry.name + "/" * entry.is_dir() for entry in kept if entry.is_file() or entry.is_dir()]

    def _follows(self, link: str) -> bool:
        """A link into or around what is already walked would repeat files, or loop."""
        target = os.path.join(os.path.realpath(link), "")
        if not os.path.exists(link) or any(target.startswith(old) or old.startswith(target) for old in self.entered):
            return False
        self.entered.append(target)
        return True

    def read(self, path: str) -> bytes:
        descriptor = os.open(self.top + path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            size = os.fstat(descriptor).st_size
            if size > MAX_FILE_BYTES:
                raise OSError(errno.EFBIG, f"it is over the limit of {MAX_FILE_BYTES >> 20} MB")
            return os.read(descriptor, size)
        finally:
            os.close(descriptor)


class Listed:
    """Files known by a flat list of their paths."""

    def __init__(self, paths: Iterable[str], read: Callable[[str], bytes]) -> None:
        self._read = read
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        for path in paths:
            folder = ""
            *folders, file = path.split("/")
            for name in folders:
                self._names[folder].add(name + "/")
                folder += name + "/"
            self._names[folder].add(file)

    def names(self, folder: str) -> list[str]:
        return sorted(self._names[folder])

    def read(self, path: str) -> bytes:
        return self._read(path)
