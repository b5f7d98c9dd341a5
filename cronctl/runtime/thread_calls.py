"""The work that a run hands to other threads. A cancel does not stop it, so the lease must outlast it.

Of a pool it is calls that are followed, and of bare threads those that the application's own code starts:
an idle worker, or a library's own thread, may live for ever.
"""

import sys
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import Context, ContextVar
from functools import cache, partial, wraps
from importlib import import_module
from threading import Thread
from types import FrameType
from typing import Any

from cronctl.runtime.application_code import is_application_code


class ThreadWork:
    """What one run has left to other threads."""

    __slots__ = ("calls", "module", "threads")

    def __init__(self, module: str) -> None:
        self.module = module  # the job's
        self.calls: set[Future[Any]] = set()  # those that have not ended
        self.threads: list[Thread] = []

    def __bool__(self) -> bool:
        return bool(self.calls) or any(map(Thread.is_alive, self.threads))

    @property
    def running(self) -> int:
        return sum(call.running() for call in self.calls.copy()) + sum(map(Thread.is_alive, self.threads))

    def add_call(self, call: Future[Any]) -> None:
        self.calls.add(call)
        call.add_done_callback(self.calls.discard)


thread_work: ContextVar[ThreadWork | None] = ContextVar("thread_work", default=None)


def track_thread_work() -> None:
    """Neither threads nor pools have a hook for this. Outside a run, all behave as before."""
    _track_executors()
    _track_threads()
    if "anyio" in sys.modules:
        _track_anyio()


def submit_untracked(executor: Executor, function: Callable[[], object]) -> None:
    """For cronctl's own tidying up, which is none of the job's work."""
    Context().run(executor.submit, function)


@cache
def _track_executors() -> None:
    """`to_thread`, `run_in_executor` and asgiref's `sync_to_async` all end here."""
    original: Callable[..., Any] = ThreadPoolExecutor.submit

    @wraps(original)
    def submit(*args: Any, **kwargs: Any) -> Future[Any]:
        call: Future[Any] = original(*args, **kwargs)
        work = thread_work.get()
        if work is not None:
            work.add_call(call)
        return call

    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign]


@cache
def _track_threads() -> None:
    original = Thread.start

    @wraps(original)
    def start(thread: Thread) -> None:
        original(thread)
        work = thread_work.get()
        if work is not None and is_application_code(_caller_of_start(sys._getframe()), work.module):
            work.threads = [*filter(Thread.is_alive, work.threads), thread]

    Thread.start = start  # type: ignore[method-assign, assignment]


def _caller_of_start(frame: FrameType) -> FrameType:
    """Past all that wraps `Thread.start`, as Sentry does."""
    wrappers = set()
    function: object = Thread.start
    while function:
        wrappers.add(getattr(function, "__code__", None))
        function = getattr(function, "__wrapped__", None)
    while frame.f_code in wrappers and frame.f_back:
        frame = frame.f_back
    return frame


@cache
def _track_anyio() -> None:
    """It has a pool of its own, which Starlette's `run_in_threadpool` uses."""
    to_thread: Any = import_module("anyio.to_thread")
    original = to_thread.run_sync

    @wraps(original)
    async def run_sync(func: Callable[..., Any], *args: Any, **options: Any) -> Any:
        work = thread_work.get()
        if work is None:
            return await original(func, *args, **options)
        call: Future[None] = Future()
        work.add_call(call)
        try:
            return await original(partial(_tracked, call, func), *args, **options)
        finally:
            call.cancel()  # does nothing once it has begun

    to_thread.run_sync = run_sync


def _tracked(call: Future[None], function: Callable[..., Any], *args: Any) -> Any:
    if not call.set_running_or_notify_cancel():
        return None
    try:
        return function(*args)
    finally:
        call.set_result(None)
