"""A project as it was at a git ref. Only git's objects are read, so the checkout and its index stay as they are."""

import errno
import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory
from cronctl.source.extent import Extent
from cronctl.source.read import read_storage
from cronctl.source.storage import MAX_FILE_BYTES, Listed

SYMLINK, SUBMODULE = b"120000", b"160000"


def read_ref(ref: str, path: Path, config: Config) -> Inventory:
    """Today's cronctl.yaml applies to the ref too, so that a difference is one of the source."""
    extent = Extent.of(path, config)
    with ExitStack() as processes:
        files = _files(extent.top, _commit(extent.top, ref), processes)

        def read(path: str) -> bytes:
            objects, name = files[path]
            return objects.read(name)

        return read_storage(Listed(files, read), extent, config)


def ends_of(refs: str, folder: Path) -> tuple[str, str | None]:
    """`A..B` and `A...B` as `git diff` reads them. A lone ref has no end."""
    if not (found := re.fullmatch(r"(.*?)(\.\.\.?)(.*)", refs)):
        return refs, None
    start, end = found[1] or "HEAD", found[3] or "HEAD"
    if found[2] == "..":
        return start, end
    if base := _git(folder, "merge-base", _commit(folder, start), _commit(folder, end)).decode():
        return base[:12], end
    raise CronctlError(f"{start} and {end} have no commit in common. If this is a shallow clone, deepen it first.")


class _Objects:
    """One git process that hands over blobs as they are asked for."""

    def __init__(self, folder: Path, processes: ExitStack) -> None:
        pipe = subprocess.PIPE
        process = processes.enter_context(
            subprocess.Popen(["git", "cat-file", "--batch"], cwd=folder, stdin=pipe, stdout=pipe)
        )
        assert process.stdin and process.stdout
        self.requests, self.replies = process.stdin, process.stdout

    def read(self, name: bytes) -> bytes:
        self.requests.write(name + b"\n")
        self.requests.flush()
        header = self.replies.readline().split()
        if len(header) != 3:
            raise OSError(errno.ENOENT, "this clone does not have its content")
        size = int(header[2])
        if size > MAX_FILE_BYTES:
            for start in range(0, size + 1, MAX_FILE_BYTES):
                self.replies.read(min(MAX_FILE_BYTES, size + 1 - start))
            raise OSError(errno.EFBIG, f"it is over the limit of {MAX_FILE_BYTES >> 20} MB")
        return self.replies.read(size + 1)[:-1]


def _files(folder: Path, commit: str, processes: ExitStack) -> dict[str, tuple[_Objects, bytes]]:
    """The blobs under `folder`, with those of the submodules that are checked out."""
    objects = _Objects(folder, processes)
    files: dict[str, tuple[_Objects, bytes]] = {}
    for entry in _git(folder, "ls-tree", "-r", "-z", commit).split(b"\0")[:-1]:
        about, _, raw_path = entry.partition(b"\t")
        (mode, _, name), path = about.split(), os.fsdecode(raw_path)
        if mode == SUBMODULE and (folder / path / ".git").exists():
            inner = _files(folder / path, _commit(folder / path, name.decode()), processes)
            files |= {f"{path}/{inner_path}": blob for inner_path, blob in inner.items()}
        elif mode not in (SYMLINK, SUBMODULE):
            files[path] = objects, name
    return files


def _commit(folder: Path, ref: str) -> str:
    found = _git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    if not found.isalnum():
        raise CronctlError(f"{folder} has no commit named {ref}. If this is a shallow clone, fetch it first.")
    return found


def _git(folder: Path, *arguments: str) -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise CronctlError("Reading a ref needs git, which is not on PATH.") from None
    found_none = done.returncode == 1 and arguments[0] in ("rev-parse", "merge-base")
    if done.returncode and not found_none:
        reason = done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
        raise CronctlError(f"git could not read {folder}: {reason}")
    return done.stdout
