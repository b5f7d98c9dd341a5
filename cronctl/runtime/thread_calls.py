"""The calls that a run hands to thread pools. A cancel does not stop them, so its lease must outlast them.

It is calls that are followed, and not threads: an idle worker, or a library's own thread, may live for ever.
"""

import sys
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import Context, ContextVar
from functools import cache, partial, wraps
from importlib import import_module
from typing import Any

Calls = set[Future[Any]]

# Those of the current run that have not ended.
thread_calls: ContextVar[Calls | None] = ContextVar("thread_calls", default=None)


def track_thread_calls() -> None:
    """Neither kind of pool has a hook for this. Outside a run, both behave as before."""
    _track_executors()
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
        calls = thread_calls.get()
        if calls is not None:
            _add(calls, call)
        return call

    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign]


@cache
def _track_anyio() -> None:
    """It has a pool of its own, which Starlette's `run_in_threadpool` uses."""
    to_thread: Any = import_module("anyio.to_thread")
    original = to_thread.run_sync

    @wraps(original)
    async def run_sync(func: Callable[..., Any], *args: Any, **options: Any) -> Any:
        calls = thread_calls.get()
        if calls is None:
            return await original(func, *args, **options)
        call: Future[None] = Future()
        _add(calls, call)
        try:
            return await original(partial(_tracked, call, func), *args, **options)
        finally:
            call.cancel()  # does nothing once it has begun

    to_thread.run_sync = run_sync


def _add(calls: Calls, call: Future[Any]) -> None:
    calls.add(call)
    call.add_done_callback(calls.discard)


def _tracked(call: Future[None], function: Callable[..., Any], *args: Any) -> Any:
    if not call.set_running_or_notify_cancel():
        return None
    try:
        return function(*args)
    finally:
        call.set_result(None)
