"""The files that the readers look at."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol


class Tree(Protocol):
    """A project's files, on disk or at a git ref. Paths are relative to its top, with forward slashes."""

    @property
    def paths(self) -> Sequence[str]:
        """Every file that is not ignored, vendored or build output: source, tests and manifests."""

    def read(self, path: str) -> bytes:
        """Raises OSError where the file cannot be read."""


class Folder:
    def __init__(self, top: Path) -> None:
        self.top = top
        self.paths: list[str] = []
        for folder, folders, names in os.walk(top):
            folders[:] = [name for name in folders if name != "node_modules" and not name.startswith(".")]
            self.paths += [os.path.relpath(os.path.join(folder, name), top) for name in names]

    def read(self, path: str) -> bytes:
        return (self.top / path).read_bytes()
