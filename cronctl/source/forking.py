"""A second core for pure Python, which threads cannot give."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NoReturn, TypeVar

T = TypeVar("T")


@contextmanager
def in_background(work: Callable[[], T], *, is_worth_a_fork: bool) -> Iterator[Callable[[], T]]:
    """Starts the work in a copy of this process, and gives a function that waits for its result.

    Its side effects may be lost. Where there is no copy, or the copy fails, that function does the work itself.
    """
    if not is_worth_a_fork or not _can_fork():
        yield work
        return
    read_end, write_end = os.pipe()
    with open(read_end, "rb") as from_child:
        with open(write_end, "wb") as to_parent:
            child = _fork()
            if child == 0:
                from_child.close()
                _send_and_exit(work, to_parent)
        try:
            yield lambda: _receive(from_child, work)
        finally:
            if child:
                _end(child)


def _can_fork() -> bool:
    """A copy of a process with threads may inherit a held lock, and macOS's own libraries start threads."""
    return sys.platform == "linux" and threading.active_count() == 1 and len(os.sched_getaffinity(0)) > 1


def _fork() -> int | None:
    try:
        return os.fork()
    except OSError:  # at a limit on processes or memory
        return None


def _end(child: int) -> None:
    """One that is still working has a result that nobody wants."""
    with suppress(ChildProcessError, ProcessLookupError):  # where SIGCHLD is ignored, the system has reaped it
        has_ended, _ = os.waitpid(child, os.WNOHANG)
        if not has_ended:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _send_and_exit(work: Callable[[], object], output: BinaryIO) -> NoReturn:
    """It never returns into the parent's code, and runs none of its exit handlers."""
    try:
        pickle.dump(work(), output)
        output.flush()
    finally:
        os._exit(0)


def _receive(from_child: BinaryIO, work: Callable[[], T]) -> T:
    try:
        result: T = pickle.load(from_child)
    except (EOFError, pickle.UnpicklingError):
        return work()
    return result
