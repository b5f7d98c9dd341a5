"""A command's processes that have left its group, as those under `timeout` or `setsid` do. Only Linux shows them."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

MARK = "CRONCTL_EXEC_ID"


class ProcessEntry(NamedTuple):
    pid: int
    parent: int
    group: int


class Strays:
    """Made before the command is forked. cronctl adopts orphans, so while it lives, all descend from it."""

    def __init__(self) -> None:
        self.mark = uuid4().hex  # in the command's environment
        self._root = os.getpid()
        self.spared: set[int] = set()  # with their descendants
        with suppress(OSError):  # as after `proxy & exec cronctl exec ...`
            self.spared.update(map(int, Path(f"/proc/self/task/{self._root}/children").read_text().split()))
        self._adopts_others = bool(self.spared) or self._root == 1  # their orphans, or a whole container's

    def signal(self, number: int, *, outside: int, by_mark: bool = False) -> bool:
        """Whether there are any outside that group. Once cronctl has died, only the mark still shows them."""
        processes = list(_live_processes())
        children = defaultdict(list)
        for process in processes:
            children[process.parent].append(process)
        waiting = children.pop(self._root, [])
        if self._adopts_others:
            waiting = [process for process in waiting if process.group == outside or self._is_marked(process.pid)]
        if by_mark:
            waiting += [process for process in processes if self._is_marked(process.pid)]
        strays = set()
        while waiting:
            process = waiting.pop()
            if process.pid not in self.spared:
                waiting += children.pop(process.pid, [])
                if process.group != outside:
                    strays.add(process.pid)
        for pid in strays:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)
        return bool(strays)

    def _is_marked(self, pid: int) -> bool:
        try:
            return f"{MARK}={self.mark}".encode() in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        except OSError:
            return False


def _live_processes() -> Iterator[ProcessEntry]:
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):  # it has just ended
            # 4711 (my job) S 4700 4700 ...
            state, parent, group, *_ = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            if state != b"Z":
                yield ProcessEntry(int(folder.name), int(parent), int(group))
