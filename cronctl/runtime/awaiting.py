"""Async code that a thread must wait for: an async daily pass, or an after-commit effect."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from contextvars import ContextVar
from functools import cache, partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, ParamSpec, TypeVar

from cronctl.runtime.orm import async_orm_on

P = ParamSpec("P")
T = TypeVar("T")

# Pooled async clients belong to the loop on which they first ran, so a process must use only one.
application_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("application_loop", default=None)


@cache
def background_loop() -> asyncio.AbstractEventLoop:
    """For a process that has none of its own, such as a replay."""
    loop = asyncio.SelectorEventLoop()  # never uvloop, whose sockets a dry run cannot watch
    Thread(target=loop.run_forever, name="cronctl-loop", daemon=True).start()
    return loop


class WaitingThread(Executor):
    """The thread that waits for a coroutine. Meanwhile it makes that coroutine's calls, on its own connection."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._is_over = False

    def wait_for(self, awaitable: Awaitable[T]) -> T:
        """Runs it on the application's loop."""
        result: Future[T] = Future()

        async def run() -> None:
            try:
                with async_orm_on(self):
                    result.set_result(await awaitable)
            except BaseException as error:  # a SystemExit would otherwise stop the loop
                result.set_exception(error)
            self._is_over = True
            self._calls.put(None)

        task = asyncio.run_coroutine_threadsafe(run(), application_loop.get() or background_loop())
        try:
            for call in iter(self._calls.get, None):
                call()
        except KeyboardInterrupt:
            self._is_over = True
            task.cancel()
            raise
        return result.result()

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        if self._is_over:
            raise RuntimeError("This task has outlived the daily pass or effect that started it. Await it there.")
        result: Future[T] = Future()
        self._calls.put(partial(_settle, result, partial(function, *args, **kwargs)))
        return result


def _settle(result: Future[Any], call: Callable[[], object]) -> None:
    if not result.set_running_or_notify_cancel():
        return
    try:
        result.set_result(call())
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        result.set_exception(error)
