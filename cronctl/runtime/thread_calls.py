"""The calls that an async run hands to threads. A cancel does not stop them, so its lease must outlast them."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from typing import Any

# Those of the current run that have not ended.
thread_calls: ContextVar[set[Future[None]] | None] = ContextVar("thread_calls", default=None)


def track_thread_calls(loop: asyncio.AbstractEventLoop) -> None:
    """asyncio has no hook for this. `to_thread` and most libraries go through `run_in_executor`."""
    original = loop.run_in_executor
    if getattr(original, "func", None) is not _run_in_executor:
        loop.run_in_executor = partial(_run_in_executor, original)  # type: ignore[method-assign,assignment]


def _run_in_executor(
    original: Callable[..., Any], executor: Executor | None, func: Callable[..., Any], *args: Any
) -> Any:
    calls = thread_calls.get()
    if calls is None or not isinstance(executor, ThreadPoolExecutor | None):  # a process pool pickles the function
        return original(executor, func, *args)
    call: Future[None] = Future()
    result = asyncio.ensure_future(original(executor, _tracked, call, func, args))
    calls.add(call)
    call.add_done_callback(calls.discard)
    result.add_done_callback(lambda _: call.cancel())  # does nothing once it has begun
    return result


def _tracked(call: Future[None], function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    if not call.set_running_or_notify_cancel():
        return None
    try:
        return function(*args)
    finally:
        call.set_result(None)
