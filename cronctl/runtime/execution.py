"""Calling a job, telling it to stop, and judging how it ended."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from math import inf
from threading import Lock

from cronctl.db.outcomes import Kind, Outcome
from cronctl.runtime.bound import BoundJob
from cronctl.runtime.log import describe_error, log
from cronctl.runtime.observer import Ending
from cronctl.runtime.run import LeaseLost, Run, Standing

SHUT_DOWN = "its process has shut down"
SUPERSEDED = "its process was not free to start it before the job's next tick"
FIRST_TIME = Lock()


class Event(Enum):
    LEFT_QUEUE = auto()  # to begin, or to be dropped
    LOST = auto()
    OVERRUN = auto()
    ENDED = auto()


class Execution:
    """One run, from its claim to its end. Its body, the renewals and the deadlines each call it from their thread."""

    __slots__ = ("_due", "_events", "_lag", "_on_end", "_started", "_task", "job", "run", "standing")

    def __init__(
        self, job: BoundJob, tick: float, due: float, standing: Standing, on_end: Callable[["Execution", Ending], None]
    ) -> None:
        self.job, self.standing, self.run = job, standing, Run(job, tick, standing)
        self._due, self._on_end = due, on_end
        self._started: float | None = None
        self._lag: float | None = None
        self._task: asyncio.Task[object] | None = None
        self._events: tuple[Event, ...] = ()

    def call(self) -> None:
        try:
            self._begin()
            with self.standing.process.observers.around(self.run):
                if inspect.iscoroutine(result := self.job.call(self.run)):
                    result.close()
                    raise TypeError("The job returned a coroutine, so nothing ran. Declare it with `async def`.")
        except BaseException as error:
            self._end(error)
        else:
            self._end(None)

    async def await_call(self) -> None:
        self._task = asyncio.current_task()
        try:
            self._begin()
            with self.standing.process.observers.around(self.run):
                await self.job.call(self.run)
        except BaseException as error:
            self._end(error)
            if isinstance(error, KeyboardInterrupt | GeneratorExit):
                raise
        else:
            self._end(None)

    def _begin(self) -> None:
        if not self._first(Event.LEFT_QUEUE):
            self.standing.revoked = self.standing.revoked or SUPERSEDED
        self.run.check()  # the process may have been frozen, or its loop blocked, since the claim
        clock = self.standing.process.clock
        self._started = clock.monotonic()
        self._lag = max(self._started - clock.when(self._due), 0)
        self.standing.times_out_at = self._started + (self.job.declaration.timeout or inf)

    def next_deadline(self, now: float) -> float:
        lapses = inf if Event.LOST in self._events else now if self.standing.revoked else self.standing.trusted_until
        if Event.OVERRUN in self._events or not (timeout := self.job.declaration.timeout):
            return lapses
        return min(lapses, now + timeout if self._started is None else self.standing.times_out_at)

    def enforce_deadlines(self) -> None:
        if reason := self.standing.why_lost():
            self.lose(reason)
        if self.run.overrun and self._first(Event.OVERRUN):
            self._cancel()
            if not self.job.is_async:
                timeout = self.job.declaration.timeout
                self._log(logging.ERROR, f"is past its timeout of {timeout:g} s, and still running")

    def lose(self, reason: str) -> None:
        self.standing.revoked = self.standing.revoked or reason
        if self._first(Event.LOST):
            self._cancel()
            self._log(logging.ERROR, f"was told to stop: {self.standing.revoked}")
            self.standing.process.observers.tell(lambda observer: observer.lease_lost(self.run))

    def drop_if_superseded(self) -> None:
        """A run that a hung event loop never begins must not keep its job from the other processes."""
        process, job = self.standing.process, self.job
        if self._started is not None or not job.schedule or process.kind is not Kind.SCHEDULER:
            return
        next_tick = job.schedule.next_tick(self._due - job.spread, job.zone) or inf
        waits_until = max(next_tick + job.spread, self._due + process.config.lease.renew)
        if process.clock.now() >= waits_until and self._first(Event.LEFT_QUEUE):
            self.standing.revoked = self.standing.revoked or SUPERSEDED
            self._end(LeaseLost())

    def abandon(self) -> None:
        """Records it as interrupted. It may still be working, so its lease is left to expire."""
        if self._first(Event.ENDED):
            self.standing.revoked = SHUT_DOWN
            self._cancel()
            self._log(logging.WARNING, "was still running at shutdown; any lease of its is left to expire")
            self._on_end(self, self._ending(Outcome.INTERRUPTED, "It was still running when its process shut down."))

    def _end(self, error: BaseException | None) -> None:
        outcome, summary = self._judge(error)
        if outcome is Outcome.LOST and self.standing.revoked:
            self.lose(self.standing.revoked)
        if not self._first(Event.ENDED):
            return
        self._task = None
        try:
            self._log_end(outcome, summary, error)
        finally:
            self._on_end(self, self._ending(outcome, summary))
            self.standing.revoked = self.standing.revoked or "it has ended"  # for a thread that it left behind

    def _judge(self, error: BaseException | None) -> tuple[Outcome, str | None]:
        standing, timeout = self.standing, self.job.declaration.timeout
        if reason := standing.why_lost():
            stage = "never began" if self._started is None else "was told to stop"
            return Outcome.LOST, f"It {stage}: {reason}." + (" It then returned." if error is None else "")
        if isinstance(error, asyncio.CancelledError) and Event.OVERRUN in self._events:
            return Outcome.TIMED_OUT, f"It was cancelled at its timeout of {timeout:g} s."
        if error is not None:  # an exception can be falsy
            return Outcome.FAILED, describe_error(error)
        if standing.failed_rows:
            return Outcome.PARTIAL, standing.remark
        if standing.held_back:
            return Outcome.HELD_BACK, standing.remark
        if Event.OVERRUN in self._events and self._task and self._task.cancelling():
            return Outcome.TIMED_OUT, f"It was cancelled at its timeout of {timeout:g} s, and then returned."
        return (Outcome.OVERRUN if self.run.overrun else Outcome.SUCCEEDED), None

    def _ending(self, outcome: Outcome, summary: str | None) -> Ending:
        duration = 0.0 if self._started is None else self.standing.process.clock.monotonic() - self._started
        return Ending(outcome, duration, self._lag, summary, self.standing.failed_rows)

    def _log_end(self, outcome: Outcome, summary: str | None, error: BaseException | None) -> None:
        if outcome is Outcome.LOST:
            if error is not None and not isinstance(error, LeaseLost | asyncio.CancelledError):
                self._log(logging.ERROR, "failed after it had lost its lease", error)
        elif outcome is Outcome.FAILED:
            self._log(logging.ERROR, "failed", error)
        elif outcome is Outcome.TIMED_OUT:
            self._log(logging.ERROR, f"was cancelled at its timeout of {self.job.declaration.timeout:g} s", error)
        elif outcome is Outcome.PARTIAL:
            self._log(logging.WARNING, f"failed {self.standing.failed_rows} row(s){f': {summary}' if summary else ''}")
        elif outcome is Outcome.HELD_BACK:
            self._log(logging.WARNING, f"held everything back: {summary}")
        else:
            self._log(logging.DEBUG if outcome is Outcome.SUCCEEDED else logging.WARNING, f"ended: {outcome}")

    def _log(self, level: int, message: str, error: BaseException | None = None) -> None:
        if log.isEnabledFor(level):
            extra = {"job": self.job.name, "fence": self.run.fence, "tick": self.run.tick.isoformat()}
            raised = None if error is None else (type(error), error, error.__traceback__)
            log.log(level, "%s %s", self.job.name, message, exc_info=raised, extra=extra)

    def _first(self, event: Event) -> bool:
        """Each event counts once, and none after the end."""
        with FIRST_TIME:
            if event in self._events or Event.ENDED in self._events:
                return False
            self._events += (event,)
            return True

    def _cancel(self) -> None:
        if task := self._task:
            with suppress(RuntimeError):  # the loop has closed
                task.get_loop().call_soon_threadsafe(task.cancel)
