"""What keeps runs going and ends them, whoever starts them.

Two threads work beside the event loop, so a job that blocks the loop stops neither. The keeper makes every call to
the database. The watch makes none, so it can tell runs to stop while the keeper waits for an answer.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from threading import Thread
from time import sleep

from cronctl.db.claims import Report
from cronctl.db.failures import DatabaseError
from cronctl.db.outcomes import Outcome
from cronctl.db.registry import mark_stopped
from cronctl.runtime.backlog import Backlog
from cronctl.runtime.bound import BoundJob
from cronctl.runtime.chores import NEVER, NOW, Chore, Routine, backoff
from cronctl.runtime.execution import SHUT_DOWN, Execution
from cronctl.runtime.health import Health
from cronctl.runtime.lanes import Lanes
from cronctl.runtime.leases import Leases, Renewals, Reports
from cronctl.runtime.log import first_line, log
from cronctl.runtime.loop_pulse import Pulse
from cronctl.runtime.observer import Ending
from cronctl.runtime.process import Process
from cronctl.runtime.run import Standing

LAST_WORDS_SECONDS = 5  # for the database to take the final records
LAST_TRIES = 5
CLEAN_UP_SECONDS = 1  # for cancelled jobs to unwind


class Deadlines(Chore):
    def __init__(self, process: Process, lanes: Lanes) -> None:
        self._clock, self._lanes = process.clock, lanes

    def due(self) -> float:
        now = self._clock.monotonic()
        return min((execution.next_deadline(now) for execution in self._lanes.executions()), default=NEVER)

    def do(self) -> None:
        for execution in self._lanes.executions():
            execution.enforce_deadlines()


class Shutdown(Chore):
    """Waits for the runs, and for a claim under way, until the grace period ends."""

    def __init__(self, process: Process, lanes: Lanes) -> None:
        self._process, self._lanes = process, lanes
        self.grace_ends = NEVER
        self.is_over = self.abandoned = False

    def due(self) -> float:
        if self.is_over:
            return NEVER
        return NOW if self._process.stopping and self._lanes.idle else self.grace_ends

    def do(self) -> None:
        for execution in self._lanes.executions():
            execution.abandon()
            self.abandoned = True
        self.is_over = True


class Engine:
    def __init__(self, process: Process, loop: asyncio.AbstractEventLoop) -> None:
        self.process = process
        self.health = Health(process)
        self.lanes = Lanes(process, loop)
        self.leases = Leases(process, self.health)
        self.reports = Reports(process, self.leases)
        self.shutdown = Shutdown(process, self.lanes)
        self.pulse = Pulse(process.clock, loop)
        self.keeper, self.watch = (Routine(process.clock, min(process.config.lease.renew / 4, 1)) for _ in range(2))
        self.keeper.chores += [Renewals(process, self.leases, self.lanes), self.reports]
        self.watch.chores += [Deadlines(process, self.lanes), self.pulse, self.shutdown]
        self.waiting: list[tuple[Backlog, Routine]] = []  # whom a free place may concern
        self.on_end: Callable[[Ending], None] | None = None
        self.cancelled_a_run = False  # whose work on another thread may still be going
        self.closed: Future[None] = Future()

    def execution(
        self, job: BoundJob, tick: float, due: float, owner: str | None = None, fence: int = 0, trust: float = NEVER
    ) -> Execution:
        return Execution(job, tick, due, Standing(self.process, owner, fence, trust), self._ended)

    def start(self, executions: Sequence[Execution]) -> None:
        if self.shutdown.is_over:  # their claim outlasted the grace period
            for execution in executions:
                execution.standing.revoked = SHUT_DOWN
        self.lanes.start(executions)
        if any(execution.job.declaration.timeout for execution in executions):
            self.watch.wake()

    def made_room(self) -> None:
        for backlog, routine in self.waiting:
            if backlog.waits_for_room:
                routine.wake()
        if self.process.stopping:
            self.watch.wake()

    def _ended(self, execution: Execution, ending: Ending) -> None:
        """The report is queued before the place is given up, so that neither a claim nor a shutdown can miss it."""
        if execution.job.is_async and ending.outcome in (Outcome.TIMED_OUT, Outcome.LOST):
            self.cancelled_a_run = True
        if owner := execution.standing.owner:
            self.reports.add(_report(execution, owner, ending))
            self.keeper.wake()
        self.process.observers.tell(lambda observer: observer.finished(execution.run, ending))
        if self.on_end:
            self.on_end(ending)
        self.lanes.vacate(execution.job)
        self.made_room()

    def stop(self, grace: float | None = None) -> None:
        """Claims nothing more. Takes no lock, so a signal handler may call it."""
        ends = self.process.clock.monotonic() + (self.process.config.scheduler.grace if grace is None else grace)
        self.shutdown.grace_ends = min(self.shutdown.grace_ends, ends)
        self.process.stopping = True
        self.watch.wake()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        keeper = Thread(target=self._keep, name="cronctl-keeper", daemon=True)
        keeper.start()
        Thread(target=self._watch, args=(keeper,), name="cronctl-watch", daemon=True).start()
        try:
            yield
        finally:
            self.stop()
            await self.until_closed()
            if self.lanes.tasks:
                await asyncio.wait(self.lanes.tasks, timeout=CLEAN_UP_SECONDS)

    async def until_closed(self) -> None:
        await asyncio.shield(asyncio.wrap_future(self.closed))

    def _keep(self) -> None:
        self.keeper.run_until(lambda: self.shutdown.is_over)
        self.sign_off()

    def _watch(self, keeper: Thread) -> None:
        try:
            self.watch.run_until(lambda: self.shutdown.is_over)
            self.keeper.wake()
            keeper.join(LAST_WORDS_SECONDS)
            self.lanes.close()
        finally:
            self.closed.set_result(None)

    def sign_off(self) -> None:
        """Sends the last reports, and records a clean stop."""
        failure = None
        for tries in range(LAST_TRIES if self.leases.was_registered else 0):
            try:
                if self.reports.unsent():
                    self.reports.do()
                if not self.reports.unsent():
                    mark_stopped(self.process.database, self.process.id)
                    return
                failure = "another transaction holds a lock."
            except DatabaseError as error:
                failure = first_line(error)
            sleep(backoff(tries))
        if failure:
            log.warning("This process's stop was not recorded, and any leases of its are left to expire: %s", failure)


def _report(execution: Execution, owner: str, ending: Ending) -> Report:
    return Report(
        name=execution.job.name,
        owner=owner,
        fence=execution.standing.fence,
        outcome=ending.outcome,
        duration=ending.duration,
        lag=ending.lag,
        error=ending.error,
        failed_rows=ending.failed_rows or None,
        release=ending.outcome is not Outcome.INTERRUPTED,
    )
