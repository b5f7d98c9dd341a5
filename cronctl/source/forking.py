"""A second core for pure Python, which threads cannot give."""

import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def meanwhile(work: Callable[[], T], *, is_worth_it: bool) -> Iterator[Callable[[], T]]:
    """Starts the work in a copy of this process, and yields a way to get its result. Its side effects may be lost.

    Where a fork is unsafe or fails, or the work raises, it is done here instead.
    """
    is_safe = sys.platform == "linux" and threading.active_count() == 1
    if not (is_worth_it and is_safe and os.cpu_count() != 1):
        yield work
        return
    source, sink = os.pipe()
    with open(source, "rb") as results:
        with open(sink, "wb") as output:
            child = _fork()
            if child == 0:
                try:
                    results.close()
                    output.write(pickle.dumps(work()))
                    output.flush()
                finally:
                    os._exit(0)
        yield lambda: pickle.loads(sent) if (sent := results.read()).endswith(pickle.STOP) else work()
    if child:
        with suppress(ChildProcessError):  # where SIGCHLD is ignored, the system has reaped it
            os.waitpid(child, 0)


def _fork() -> int | None:
    try:
        return os.fork()
    except OSError:
        return None
