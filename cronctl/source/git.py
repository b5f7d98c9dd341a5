"""A project as it was at a git ref. Only git's objects are read, so the checkout and its index stay as they are."""

import errno
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory
from cronctl.source.files import FileTree
from cronctl.source.project import ProjectPaths
from cronctl.source.read import read_project
from cronctl.source.storage import MAX_FILE_BYTES, Disk, Links, ListedFiles, too_large

SYMLINK, SUBMODULE = b"120000", b"160000"  # modes in a git tree
RANGE = re.compile(r"(?P<start>.*?)(?P<dots>\.\.\.?)(?P<end>.*)")


def read_ref(ref: str, path: Path, config: Config) -> Inventory:
    """The ref's jobs. Today's cronctl.yaml applies to the ref too, so that a difference is one of the source."""
    paths = ProjectPaths.of(path, config)
    with ExitStack() as processes:
        return read_project(paths, config, _RefFiles(paths.top, ref, processes), jobs_only=True)


def split_range(refs: str, folder: Path) -> tuple[str, str | None]:
    """The two ends of `A..B` or `A...B`, as `git diff` reads them. A lone ref has no end."""
    match = RANGE.fullmatch(refs)
    if not match:
        return refs, None
    start, end = match["start"] or "HEAD", match["end"] or "HEAD"
    if match["dots"] == "..":
        return start, end
    base = _git(folder, "merge-base", _commit(folder, start), _commit(folder, end), may_find_none=True)
    if not base:
        raise CronctlError(f"{start} and {end} have no commit in common. If this is a shallow clone, deepen it first.")
    return base.decode()[:12], end


class _Blobs:
    """One git process that hands over files' contents as they are asked for."""

    def __init__(self, folder: Path, processes: ExitStack) -> None:
        pipe = subprocess.PIPE
        process = processes.enter_context(
            subprocess.Popen(["git", "cat-file", "--batch"], cwd=folder, stdin=pipe, stdout=pipe)
        )
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout

    def read(self, object_id: bytes) -> bytes:
        self._requests.write(object_id + b"\n")
        self._requests.flush()
        header = self._replies.readline().split()  # `ID blob SIZE`, or `ID missing`
        if len(header) != 3:
            raise OSError(errno.ENOENT, "this clone does not have its content")
        size = int(header[2])
        if size > MAX_FILE_BYTES:
            self._discard(size + 1)
            raise too_large()
        return self._replies.read(size + 1).removesuffix(b"\n")

    def _discard(self, size: int) -> None:
        for done in range(0, size, MAX_FILE_BYTES):
            self._replies.read(min(MAX_FILE_BYTES, size - done))


class _Entry(NamedTuple):
    read: Callable[[], bytes]
    is_link: bool = False


class _RefFiles(ListedFiles):
    """It follows the links that Disk follows, each when the walk comes to its folder."""

    def __init__(self, top: Path, ref: str, processes: ExitStack) -> None:
        self._top, self._ref, self._processes = top, ref, processes
        self._entries: dict[str, _Entry] = {}
        self._links_in: defaultdict[str, list[tuple[str, Path]]] = defaultdict(list)  # each with where it really is
        self._links = Links(str(top))
        super().__init__((), lambda path: self._entries[path].read())
        self._mount("", top, _files_at(top, ref, processes))

    def names(self, folder: str) -> list[str]:
        for path, real in sorted(self._links_in.pop(folder, ())):
            target = Path(os.path.realpath(real.parent / os.fsdecode(self.read(path))))
            entries = self._entries_under(target)
            if entries and self._links.follows(str(target)):
                self._mount(path, target, entries)
        return super().names(folder)

    def _mount(self, at: str, real: Path, entries: dict[str, _Entry]) -> None:
        for inner, entry in entries.items():
            path = f"{at}/{inner}".strip("/")
            self._entries[path] = entry
            if entry.is_link:
                folder = path[: path.rfind("/") + 1]
                self._links_in[folder].append((path, real / inner))
                self.add(folder)  # so that the walk comes to a folder that holds only links
            else:
                self.add(path)

    def _entries_under(self, target: Path) -> dict[str, _Entry]:
        """By their paths from it; a file's own is empty. What lies outside the repository is as it is today."""
        if target.is_relative_to(self._top):
            return {}
        if target.is_relative_to(self._repository):
            prefix = f"{target.relative_to(self._repository).as_posix()}/"
            found = ((f"{path}/", entry) for path, entry in self._whole_repository.items())
            return {path.removeprefix(prefix).rstrip("/"): entry for path, entry in found if path.startswith(prefix)}
        if target.is_file():
            return {"": _Entry(target.read_bytes)}
        if not target.is_dir() or self._top.is_relative_to(target):
            return {}
        disk = Disk(target)
        return {path: _Entry(partial(disk.read, path)) for path in FileTree(disk).paths}

    @cached_property
    def _repository(self) -> Path:
        return Path(os.fsdecode(_git(self._top, "rev-parse", "--show-toplevel").rstrip(b"\n")))

    @cached_property
    def _whole_repository(self) -> dict[str, _Entry]:
        return _files_at(self._repository, self._ref, self._processes)


def _files_at(folder: Path, ref: str, processes: ExitStack) -> dict[str, _Entry]:
    """Each file and link under `folder` and its checked-out submodules."""
    listing = _git(folder, "ls-tree", "-r", "-z", _commit(folder, ref))
    blobs = _Blobs(folder, processes)
    files: dict[str, _Entry] = {}
    for entry in listing.split(b"\0")[:-1]:  # 100644 blob ID<tab>src/app.ts
        header, _, raw_path = entry.partition(b"\t")
        mode, _, object_id = header.split()
        path = os.fsdecode(raw_path)
        if mode != SUBMODULE:
            files[path] = _Entry(partial(blobs.read, object_id), is_link=mode == SYMLINK)
        elif (folder / path / ".git").exists():
            for inner_path, inner in _files_at(folder / path, object_id.decode(), processes).items():
                files[f"{path}/{inner_path}"] = inner
    return files


def _commit(folder: Path, ref: str) -> str:
    arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    commit = _git(folder, *arguments, may_find_none=True).decode().strip()
    if not commit.isalnum():
        raise CronctlError(f"{folder} has no commit named {ref}. If this is a shallow clone, fetch it first.")
    return commit


def _git(folder: Path, *arguments: str, may_find_none: bool = False) -> bytes:
    """`may_find_none` is for the commands that exit 1 when they have no answer."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise CronctlError("Reading a ref needs git, which is not on PATH.") from None
    if done.returncode == 0 or (done.returncode == 1 and may_find_none):
        return done.stdout
    reason = done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
    raise CronctlError(f"git could not read {folder}: {reason}")
