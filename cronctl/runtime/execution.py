"""Calling a job, telling it to stop, and judging how it ended."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from math import inf
from threading import Lock
from time import sleep

from cronctl.db.outcomes import Outcome, ProcessKind
from cronctl.runtime.loaded_job import refuse_coroutine
from cronctl.runtime.log import describe_error, log
from cronctl.runtime.observer import Observers, RunResult
from cronctl.runtime.orm import recycled_connections
from cronctl.runtime.run import Run
from cronctl.runtime.run_state import LeaseLost, RunState
from cronctl.runtime.thread_calls import ThreadWork, thread_work

SHUT_DOWN = "its process has shut down"
SUPERSEDED = "its process was not free to start it before the job's next tick"
HAS_ENDED = "it has ended"
THREAD_POLL_SECONDS = 0.05
EVENTS_LOCK = Lock()


class RunEvent(Enum):
    LEFT_QUEUE = auto()  # to begin, or to be dropped
    LOST = auto()
    OVERRUN = auto()
    ENDED = auto()


class Execution:
    """One run, from its claim to its end. Its body, the renewals and the deadlines each call it from their thread."""

    __slots__ = ("_events", "_lag", "_observers", "_on_finish", "_started", "_task", "job", "run", "state")

    def __init__(
        self, state: RunState, observers: Observers, on_finish: Callable[["Execution", RunResult], None]
    ) -> None:
        self.state = state
        self.job = state.job
        self.run = Run(state)
        self._observers = observers
        self._on_finish = on_finish
        self._started: float | None = None
        self._lag: float | None = None
        self._task: asyncio.Task[object] | None = None
        self._events: tuple[RunEvent, ...] = ()

    def call(self) -> None:
        work = ThreadWork(self.job.module)
        thread_work.set(work)
        try:
            self._begin()
            with self._observers.around(self.run), recycled_connections(is_async=False):
                refuse_coroutine(self.job.call(self.run))
        except BaseException as error:
            self._end_sync(work, error)
        else:
            self._end_sync(work, None)

    def _end_sync(self, work: ThreadWork, error: BaseException | None) -> None:
        judgement = None
        if work and self.run.overrun:
            judgement = self._judge(error)
            self._stop_threads(work)
            while work and RunEvent.ENDED not in self._events:  # a shutdown may abandon it
                sleep(THREAD_POLL_SECONDS)
        self._end(error, judgement)

    async def await_call(self) -> None:
        self._task = asyncio.current_task()
        work = ThreadWork(self.job.module)
        thread_work.set(work)
        error = None
        try:
            self._begin()
            with self._observers.around(self.run), recycled_connections(is_async=True):
                await self.job.call(self.run)
        except (KeyboardInterrupt, GeneratorExit) as fatal:
            self._end(fatal)
            raise
        except BaseException as failure:
            error = failure
        if work and (error is not None or self.run.overrun or self.run.lost):
            await self._end_after_threads(work, error)
        else:
            self._end(error)

    async def _end_after_threads(self, work: ThreadWork, error: BaseException | None) -> None:
        judgement = self._judge(error)
        if not (self.run.overrun or self.run.lost):
            work.threads = []  # it was not cut off, so they may be meant to stay
        is_exiting = self.state.process.exits_after_run and isinstance(error, asyncio.CancelledError)
        if is_exiting and work.running:
            self.state.may_still_work = True
            work = ThreadWork(self.job.module)
        self._stop_threads(work)
        while work and RunEvent.ENDED not in self._events:  # a shutdown may abandon it
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(THREAD_POLL_SECONDS)
        self._end(error, judgement)

    def _stop_threads(self, work: ThreadWork) -> None:
        """They are told to stop, and the lease is renewed until they have."""
        self._stop_and_keep_lease(HAS_ENDED)
        running = work.running
        if running:
            self._log(logging.WARNING, f"left {running} call(s) running on threads, and does not end before they do")

    def _begin(self) -> None:
        if not self._record_once(RunEvent.LEFT_QUEUE):
            self.state.stop(SUPERSEDED)
        self.state.check()  # the process may have been frozen, or its loop blocked, since the claim
        clock = self.state.process.clock
        self._started = clock.monotonic()
        self._lag = max(self._started - clock.to_monotonic(self.state.due), 0)
        self.state.times_out_at = self._started + (self.job.declaration.timeout or inf)

    def next_deadline(self, now: float) -> float:
        """When `enforce_deadlines` may next have something to do."""
        if RunEvent.LOST in self._events:
            lease_deadline = inf
        elif self.state.stop_reason:
            lease_deadline = now
        else:
            lease_deadline = self.state.trust_ends
        timeout = self.job.declaration.timeout
        if not timeout or RunEvent.OVERRUN in self._events:
            return lease_deadline
        if self._started is None:
            return min(lease_deadline, now + timeout)
        return min(lease_deadline, self.state.times_out_at)

    def enforce_deadlines(self) -> None:
        reason = self.state.lost_reason()
        if reason:
            self.lose(reason)
        if self.run.overrun and self._record_once(RunEvent.OVERRUN):
            self._cancel()
            if not self.job.is_async:
                timeout = self.job.declaration.timeout
                self._log(logging.ERROR, f"is past its timeout of {timeout:g} s, and still running")

    def lose(self, reason: str) -> None:
        self.state.stop(reason)
        if self._record_once(RunEvent.LOST):
            self._cancel()
            self._log(logging.ERROR, f"was told to stop: {self.state.stop_reason}")
            self._observers.notify(lambda observer: observer.lease_lost(self.run))

    def cancel(self, actor: str) -> None:
        """At a person's request. Its lease is renewed until it has ended."""
        if self._stop_and_keep_lease(f"it was cancelled by {actor}", actor):
            self._cancel()
            self._log(logging.WARNING, f"was cancelled by {actor}")

    def _stop_and_keep_lease(self, reason: str, cancelled_by: str | None = None) -> bool:
        """False if it had been told to stop already."""
        if self.state.stop_reason or not self._record_once(RunEvent.LOST):
            return False
        self.state.cancelled_by = cancelled_by
        self.state.keeps_lease = True
        self.state.stop(reason)
        return True

    def drop_if_superseded(self) -> None:
        """A run that a hung event loop never begins must not keep its job from the other processes."""
        process, job = self.state.process, self.job
        if self._started is not None or not job.schedule or process.kind is not ProcessKind.SCHEDULER:
            return
        next_tick = job.schedule.next_tick(self.state.due - job.spread, job.zone) or inf
        waits_until = max(next_tick + job.spread, self.state.due + process.config.lease.renew)
        if process.clock.now() >= waits_until and self._record_once(RunEvent.LEFT_QUEUE):
            self.state.stop(SUPERSEDED)
            self._end(LeaseLost())

    def abandon(self) -> None:
        """Records it as interrupted. It may still be working, so its lease is left to expire."""
        if self._record_once(RunEvent.ENDED):
            self.state.stop_reason = SHUT_DOWN
            self.state.may_still_work = True
            self._cancel()
            self._log(logging.WARNING, "was cut off by the shutdown. Its lease, if any, is left to expire")
            self._on_finish(self, self._result(Outcome.INTERRUPTED, "It outlasted the shutdown's grace period."))

    def _end(self, error: BaseException | None, judgement: tuple[Outcome, str | None] | None = None) -> None:
        outcome, summary = judgement or self._judge(error)
        if outcome is Outcome.LOST and self.state.stop_reason:
            self.lose(self.state.stop_reason)
        if not self._record_once(RunEvent.ENDED):
            return
        self._task = None
        try:
            self._log_end(outcome, summary, error)
        finally:
            self._on_finish(self, self._result(outcome, summary))
            self.state.stop(HAS_ENDED)  # for a thread that it left behind

    def _judge(self, error: BaseException | None) -> tuple[Outcome, str | None]:
        state, timeout = self.state, self.job.declaration.timeout
        reason = state.lost_reason()
        if reason and state.cancelled_by:
            return Outcome.CANCELLED, self._describe_loss(reason, has_returned=error is None)
        if reason:
            return Outcome.LOST, self._describe_loss(reason, has_returned=error is None)
        if isinstance(error, asyncio.CancelledError) and RunEvent.OVERRUN in self._events:
            return Outcome.TIMED_OUT, f"It was cancelled at its timeout of {timeout:g} s."
        if error is not None:  # an exception can be falsy
            return Outcome.FAILED, describe_error(error)
        if state.failed_rows:
            return Outcome.PARTIAL, state.error_text
        if state.held_back:
            return Outcome.HELD_BACK, state.error_text
        if RunEvent.OVERRUN in self._events and self._task and self._task.cancelling():
            return Outcome.TIMED_OUT, f"It was cancelled at its timeout of {timeout:g} s, and then returned."
        if self.run.overrun:
            return Outcome.OVERRUN, None
        return Outcome.SUCCEEDED, None

    def _describe_loss(self, reason: str, *, has_returned: bool) -> str:
        if self._started is None:
            return f"It never began: {reason}."
        if has_returned:
            return f"It was told to stop: {reason}. It then returned."
        return f"It was told to stop: {reason}."

    def _result(self, outcome: Outcome, summary: str | None) -> RunResult:
        duration = 0.0
        if self._started is not None:
            duration = self.state.process.clock.monotonic() - self._started
        return RunResult(outcome, duration, self._lag, summary, self.state.failed_rows)

    def _log_end(self, outcome: Outcome, summary: str | None, error: BaseException | None) -> None:
        if outcome is Outcome.SUCCEEDED:
            self._log(logging.DEBUG, "ended: succeeded")
        elif outcome in (Outcome.LOST, Outcome.CANCELLED):
            if error is not None and not isinstance(error, LeaseLost | asyncio.CancelledError):
                self._log(logging.ERROR, "failed after it had been told to stop", error)
        elif outcome is Outcome.FAILED:
            self._log(logging.ERROR, "failed", error)
        elif outcome is Outcome.TIMED_OUT:
            self._log(logging.ERROR, f"was cancelled at its timeout of {self.job.declaration.timeout:g} s", error)
        elif outcome is Outcome.PARTIAL:
            message = f"failed {self.state.failed_rows} row(s)"
            if summary:
                message += f": {summary}"
            self._log(logging.WARNING, message)
        elif outcome is Outcome.HELD_BACK:
            self._log(logging.WARNING, f"held everything back: {summary}")
        else:
            self._log(logging.WARNING, f"ended: {outcome}")

    def _log(self, level: int, message: str, error: BaseException | None = None) -> None:
        if log.isEnabledFor(level):
            extra = {"job": self.job.name, "fence": self.run.fence, "tick": self.run.tick.isoformat()}
            exc_info = None
            if error is not None:  # logging would pass over an exception that is falsy
                exc_info = (type(error), error, error.__traceback__)
            log.log(level, "%s %s", self.job.name, message, exc_info=exc_info, extra=extra)

    def _record_once(self, event: RunEvent) -> bool:
        """Whether the event is new. Each counts once, and none after the end."""
        with EVENTS_LOCK:
            if event in self._events or RunEvent.ENDED in self._events:
                return False
            self._events += (event,)
            return True

    def _cancel(self) -> None:
        task = self._task  # another thread may clear it
        if task:
            with suppress(RuntimeError):  # the loop has closed
                task.get_loop().call_soon_threadsafe(task.cancel)
