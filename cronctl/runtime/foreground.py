"""Running as the process's main program, where the signals and the exit are ours."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from threading import Timer
from time import monotonic
from typing import Any, TypeVar

from cronctl.runtime.engine import RunEngine
from cronctl.runtime.leases import AuditedRun
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.observer import RunResult
from cronctl.runtime.once import run_once, start_by_hand
from cronctl.runtime.scheduler import Scheduler

T = TypeVar("T")
DUPLICATE_SIGNAL_SECONDS = 1
EXIT_SECONDS = 3


def serve(scheduler: Scheduler) -> None:
    """Until SIGTERM or SIGINT. With the gate off it idles, since a process that exits is restarted in a loop."""

    async def main(signals: SignalHandler) -> None:
        async with scheduler.serving() as engine:
            if engine:
                signals.attach(engine)
            await signals.received.wait()

    _run(main, forced_exit_code=0)


def run_one(scheduler: Scheduler, name: str, tick: datetime | None, record: AuditedRun) -> RunResult:
    async def main(signals: SignalHandler) -> RunResult:
        async def start(engine: RunEngine, job: LoadedJob) -> int:
            engine.process.exits_after_run = True
            signals.attach(engine)
            return await start_by_hand(engine, job, tick, record)

        with closing(scheduler.database) as database:
            return await run_once(scheduler.job_named(name), scheduler.config, database, start)

    return _run(main, forced_exit_code=1)


class SignalHandler:
    """A plain handler, since the event loop's own would wait for a job that blocks the loop."""

    def __init__(self, forced_exit_code: int) -> None:
        self.received = asyncio.Event()
        self._loop, self._forced_exit_code = asyncio.get_running_loop(), forced_exit_code
        self._engine: RunEngine | None = None
        self._first_at: float | None = None
        for number in (signal.SIGTERM, signal.SIGINT):
            self._loop.add_signal_handler(number, self.received.set)  # wakes the loop, whichever thread is signalled
            signal.signal(number, self._handle)
        os.register_at_fork(after_in_child=_restore_signals)

    def attach(self, engine: RunEngine) -> None:
        self._engine = engine
        engine.closed.add_done_callback(lambda _: self._exit_if_stuck())
        if self._first_at:
            engine.stop()

    def _handle(self, *signal_and_frame: object) -> None:
        """A later signal ends the grace period. Wrappers such as `timeout` deliver one signal twice at once."""
        self._first_at = self._first_at or monotonic()
        if not self._engine:
            return
        if monotonic() > self._first_at + DUPLICATE_SIGNAL_SECONDS:
            self._engine.stop(grace=0)
        else:
            self._engine.stop()

    def _exit_if_stuck(self) -> None:
        """An abandoned job can block the loop, or ignore its cancellation, and must not outlive its lease."""
        if self._engine and self._engine.shutdown.abandoned:
            self._exit_soon()

    def leave_threads_behind(self) -> None:
        """asyncio, and then Python, would wait for ever for a hung call that a cancelled job gave to `to_thread`."""
        if self._engine and self._engine.has_cancelled_a_run:
            self._loop.set_default_executor(ThreadPoolExecutor())
            self._exit_soon()

    def _exit_soon(self) -> None:
        timer = Timer(EXIT_SECONDS, _exit_now, [self._forced_exit_code])
        timer.daemon = True
        timer.start()


def _run(main: Callable[[SignalHandler], Coroutine[Any, Any, T]], forced_exit_code: int) -> T:
    async def with_signals() -> T:
        signals = SignalHandler(forced_exit_code)
        try:
            return await main(signals)
        finally:
            signals.leave_threads_behind()

    return asyncio.run(with_signals())


def _restore_signals() -> None:
    """A job's forked child must die of its own SIGTERM, and not pass it to this loop through the inherited pipe."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _exit_now(code: int) -> None:
    with suppress(Exception):
        logging.shutdown()
        sys.stdout.flush()
    os._exit(code)
