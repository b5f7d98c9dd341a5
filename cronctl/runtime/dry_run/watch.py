"""The dry run under way, which every guard asks, and the first thing that it refused."""

import asyncio
import atexit
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from cronctl.errors import CronctlError
from cronctl.runtime.application_code import is_application_code

OWN_COMMIT = "a COMMIT of the dry run's transaction"
THREAD_WAIT_SECONDS = 1  # for those that the pass started, so that what they try is reported


class DryRunStopped(CronctlError):
    """Raised in place of something that a rollback could not take back."""


class Watch:
    """A replay has its process to itself, so this holds for every thread."""

    def __init__(self, loop: Callable[[], asyncio.AbstractEventLoop], *, allow_network: bool) -> None:
        """Make it before the application is imported, to tell that one's threads from earlier ones."""
        self.loop = loop  # gives the one on which an async pass runs
        self.allow_network = allow_network
        self.stopped: DryRunStopped | None = None  # stays, whatever the application does with the exception
        self.module = ""  # the pass's
        self.connection: Any = None  # the driver's, whose transaction will be rolled back
        self._earlier_threads = set(threading.enumerate())

    @contextmanager
    def enforcing(self) -> Iterator[None]:
        """The application's tasks, threads and exit handlers stay held afterwards: they may have work queued."""
        imported_threads = set(threading.enumerate())
        token = _of_task.set(self)
        exemption = _is_exempt.set(True)
        _under_way.append(self)
        try:
            yield
            deadline = monotonic() + THREAD_WAIT_SECONDS
            for thread in _application_threads() - imported_threads:
                thread.join(max(deadline - monotonic(), 0))
        finally:
            _of_thread.update(dict.fromkeys(_application_threads() - self._earlier_threads, self))
            atexit.register(_under_way.append, self)
            _under_way.remove(self)
            _of_task.reset(token)
            _is_exempt.reset(exemption)

    @contextmanager
    def calling_the_pass(self, connection: Any) -> Iterator[None]:
        self.connection = connection
        token = _is_exempt.set(False)
        try:
            yield
        finally:
            _is_exempt.reset(token)
            self.connection = None


_under_way: list[Watch] = []
_of_task: ContextVar[Watch | None] = ContextVar("dry_run", default=None)
_is_exempt = ContextVar("is_exempt", default=False)  # the replay itself, as it begins and ends a transaction
_of_thread: WeakKeyDictionary[threading.Thread, Watch] = WeakKeyDictionary()


def current() -> Watch | None:
    if _is_exempt.get():
        return None
    if _under_way:
        return _under_way[-1]
    return _of_task.get() or _of_thread.get(threading.current_thread())


def pass_on_hold(thread: threading.Thread) -> None:
    """A thread that is still held after the dry run may hand its work to a new one."""
    watch = _of_thread.get(threading.current_thread())
    if watch:
        _of_thread[thread] = watch


def refusal(what: str) -> DryRunStopped:
    """Stops the dry run, and gives the error to raise. `what` is as in "a child process"."""
    watch = current()
    message = f"{what} was prevented, since a dry run could not take it back"
    line = _application_line(_calling_frames(), watch)
    if not line:
        line = _application_line(_waiting_frames(watch), watch)
        message += f". It came from the thread {threading.current_thread().name}"
        message += ", while the pass was at that line" if line else ""
    error = DryRunStopped(f"{line}: {message}" if line else message)
    if watch and not watch.stopped:
        watch.stopped = error
    return error


def commit_refusal(otherwise: str) -> CronctlError:
    """For a commit that is not the application's to make. Outside a dry run, the error has that message."""
    if current():
        return refusal(OWN_COMMIT)
    return CronctlError(otherwise)


def _application_threads() -> set[threading.Thread]:
    """Less the event loop's, whose work carries its task's context."""
    return {thread for thread in threading.enumerate() if thread.is_alive() and thread.name != "cronctl-loop"}


def _application_line(frames: Iterator[FrameType], watch: Watch | None) -> str | None:
    for frame in frames:
        if is_application_code(frame, watch.module if watch else ""):
            return f"{frame.f_code.co_filename.removeprefix(os.getcwd() + os.sep)}:{frame.f_lineno}"
    return None


def _calling_frames() -> Iterator[FrameType]:
    """Innermost first."""
    yield from _callers(sys._getframe())
    greenlet = sys.modules.get("greenlet")  # async SQLAlchemy calls the driver in one
    parent = greenlet and greenlet.getcurrent().parent
    if parent:
        yield from _callers(parent.gr_frame)


def _waiting_frames(watch: Watch | None) -> Iterator[FrameType]:
    """For a thread with only a library's code on it, such as aiosqlite's: where the pass is meanwhile."""
    for task in asyncio.all_tasks(watch.loop()) if watch else ():
        yield from reversed(list(_awaited(task.get_coro())))
    yield from _callers(sys._current_frames().get(threading.main_thread().ident or 0))


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _awaited(coroutine: Any) -> Iterator[FrameType]:
    while getattr(coroutine, "cr_frame", None):
        yield coroutine.cr_frame
        coroutine = coroutine.cr_await
