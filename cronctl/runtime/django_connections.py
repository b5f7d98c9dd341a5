"""Django keeps a connection for each thread, and looks after it only round a request. This does so round a run."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from threading import get_ident

import asgiref
from asgiref.sync import AsyncToSync, SyncToAsync, ThreadSensitiveContext, async_to_sync, sync_to_async
from django.db import Error, connections

from cronctl.errors import CronctlError
from cronctl.runtime.thread_calls import submit_untracked


@contextmanager
def recycled() -> Iterator[None]:
    _recycle()
    try:
        yield
    finally:
        _recycle()


def _recycle() -> None:
    for connection in connections.all(initialized_only=True):
        connection.queries_log.clear()
        connection.health_check_enabled = True  # a kept connection may have waited a day for this run
        with suppress(Error):  # it has been dropped all the same, and the run's own outcome stands
            connection.close_if_unusable_or_obsolete()


@contextmanager
def on_own_thread() -> Iterator[None]:
    """As under ASGI, so that an async run's slow query holds up no other run."""
    started: list[bool] = []  # stays empty in a run that makes no ORM call, which then costs no thread
    thread = ThreadPoolExecutor(1, "cronctl-orm", initializer=started.append, initargs=(True,))
    try:
        with calls_sent_to(thread):
            yield
    finally:
        if started:
            submit_untracked(thread, connections.close_all)
        thread.shutdown(wait=False)


def calls_sent_to(thread: Executor) -> AbstractContextManager[None]:
    if not can_redirect_calls():
        raise CronctlError(
            f"With asgiref {asgiref.__version__}, cronctl cannot keep async ORM calls inside a transaction, so it runs"
            " no async code beside Django.\nUpgrade cronctl, or go back to an earlier asgiref."
        )
    return _redirected(thread)


@cache
def can_redirect_calls() -> bool:
    """It takes undocumented parts of asgiref. If those changed, writes could go round the fence with no error."""

    async def arrives_on(thread: Executor) -> bool:
        with _redirected(thread):
            return await sync_to_async(get_ident)() == thread.submit(get_ident).result()

    with ThreadPoolExecutor(1) as caller, ThreadPoolExecutor(1) as target:
        try:
            return caller.submit(lambda: async_to_sync(arrives_on)(target)).result()
        except (AttributeError, TypeError):
            return False


@contextmanager
def _redirected(thread: Executor) -> Iterator[None]:
    """Entering a ThreadSensitiveContext would not do: it picks the thread itself, and does nothing inside another."""
    context = ThreadSensitiveContext()
    SyncToAsync.context_to_thread_executor[context] = thread
    token = SyncToAsync.thread_sensitive_context.set(context)
    waiting_caller = getattr(AsyncToSync.executors, "current", None)  # under async_to_sync, it would get the calls
    if waiting_caller:
        del AsyncToSync.executors.current
    try:
        yield
    finally:
        if waiting_caller:
            AsyncToSync.executors.current = waiting_caller
        SyncToAsync.thread_sensitive_context.reset(token)
        del SyncToAsync.context_to_thread_executor[context]
