"""What keeps runs going and ends them, whoever starts them.

Two threads work beside the event loop, so a job that blocks the loop stops neither. The database thread makes every
call to the database. The watchdog makes none, so it can tell runs to stop while the other waits for an answer.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from threading import Thread
from time import sleep

from cronctl.db.claims.contract import RunReport
from cronctl.db.failures import DatabaseError
from cronctl.db.outcomes import Outcome
from cronctl.db.processes import mark_stopped
from cronctl.db.requests import ExtraRun
from cronctl.runtime.backlog import Backlog
from cronctl.runtime.event_loop_probe import EventLoopProbe
from cronctl.runtime.execution import SHUT_DOWN, Execution
from cronctl.runtime.handover import hand_over_at_stop
from cronctl.runtime.health import LeaseHealth
from cronctl.runtime.lanes import Lanes
from cronctl.runtime.leases import LeaseClient, RenewalTask, ReportTask
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import error_line, log
from cronctl.runtime.observer import Observers, RunResult
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.requests import RequestPoller
from cronctl.runtime.run_state import RunState
from cronctl.runtime.stalls import StallTask
from cronctl.runtime.task_loop import NEVER, NOW, LoopTask, TaskLoop, backoff

FINAL_WRITES_SECONDS = 5  # for the database to take the final records
FINAL_WRITE_TRIES = 5
CLEAN_UP_SECONDS = 1  # for cancelled jobs to unwind


class DeadlineTask(LoopTask):
    """Tells a run to stop at its timeout, and when its lease can no longer be trusted."""

    def __init__(self, process: SchedulerProcess, lanes: Lanes) -> None:
        self._clock, self._lanes = process.clock, lanes

    def next_due(self) -> float:
        now = self._clock.monotonic()
        return min((execution.next_deadline(now) for execution in self._lanes.executions()), default=NEVER)

    def run(self) -> None:
        for execution in self._lanes.executions():
            execution.enforce_deadlines()


class ShutdownTask(LoopTask):
    """Waits for the runs, and for a claim under way, until the grace period ends."""

    def __init__(self, process: SchedulerProcess, lanes: Lanes) -> None:
        self._process, self._lanes = process, lanes
        self.grace_ends = NEVER
        self.is_over = self.abandoned = False

    def next_due(self) -> float:
        if self.is_over:
            return NEVER
        if self._process.stopping and self._lanes.idle:
            return NOW
        return self.grace_ends

    def run(self) -> None:
        for execution in self._lanes.executions():
            execution.abandon()
            self.abandoned = True
        self.is_over = True


class UnansweredClaims(LoopTask):
    """A claim whose answer never came may have committed. If a renewal finds its lease, the run is ours to begin."""

    def __init__(self, engine: "RunEngine") -> None:
        self._engine = engine
        self.by_owner: dict[str, Callable[[int, float], Execution]] = {}  # given the fence and the lease's trust

    def next_due(self) -> float:
        if self.by_owner and not self._engine.process.stopping:
            return NOW
        return NEVER

    def run(self) -> None:
        renewal, trusted_until = self._engine.leases.renew(list(self.by_owner))
        won = [self.by_owner[owner](fence, trusted_until) for owner, fence in renewal.renewed.items()]
        self.by_owner = {}
        self._engine.start([execution for execution in won if self._engine.lanes.reserve(execution.job)])


class RunEngine:
    def __init__(self, process: SchedulerProcess, observers: Observers, loop: asyncio.AbstractEventLoop) -> None:
        self.process = process
        self.observers = observers
        self.health = LeaseHealth(process, observers)
        self.lanes = Lanes(process, loop)
        self.leases = LeaseClient(process, self.health, observers)
        self.reports = ReportTask(process, self.leases)
        self.unanswered = UnansweredClaims(self)
        self.shutdown = ShutdownTask(process, self.lanes)
        self.event_loop_probe = EventLoopProbe(process.clock, loop)
        max_sleep = min(process.config.lease.renew / 4, 1)
        self.database_loop = TaskLoop(process.clock, max_sleep)
        self.watchdog = TaskLoop(process.clock, max_sleep)
        self.requests = RequestPoller(process, self.health, self.lanes, self.database_loop)
        self.database_loop.tasks += [RenewalTask(process, self.leases, self.lanes), self.reports, self.requests]
        if not process.database.is_sqlite:
            self.database_loop.tasks.append(StallTask(process))
        self.watchdog.tasks += [DeadlineTask(process, self.lanes), self.event_loop_probe, self.shutdown]
        self.backlogs: list[tuple[Backlog, TaskLoop]] = []  # each with the loop to wake when a lane has room again
        self.on_finish: Callable[[LoadedJob, RunResult], None] | None = None
        self.has_cancelled_a_run = False  # whose work on another thread may still be going
        self.closed: Future[None] = Future()

    @property
    def may_claim(self) -> bool:
        return self.leases.registered and not self.process.stopping and not self.unanswered.by_owner

    def new_execution(
        self,
        job: LoadedJob,
        tick: float,
        due: float,
        owner: str | None = None,
        fence: int = 0,
        trusted_until: float = NEVER,
    ) -> Execution:
        state = RunState(self.process, job, tick, due, owner, fence, trusted_until)
        return Execution(state, self.observers, self._ended)

    def start(self, executions: Sequence[Execution]) -> None:
        if self.shutdown.is_over:  # their claim outlasted the grace period
            for execution in executions:
                execution.state.stop_reason = SHUT_DOWN
        self.lanes.start(executions)
        if any(execution.job.declaration.timeout for execution in executions):
            self.watchdog.wake()

    def reserve(self, job: LoadedJob) -> bool:
        """Before a claim, which must not keep a job from the other processes while this one cannot start it."""
        if job.is_async and self.event_loop_probe.is_blocked:
            return False
        return self.lanes.reserve(job)

    def unreserve(self, jobs: Sequence[LoadedJob]) -> None:
        for job in jobs:
            self.lanes.unreserve(job)
        self._notify_room_freed()

    def start_or_unreserve(self, job: LoadedJob, claim: Callable[[], Execution | None]) -> Execution | None:
        """For a job that has a place reserved."""
        execution = None
        try:
            execution = claim()
        finally:
            if execution:
                self.start([execution])
            else:
                self.unreserve([job])
        return execution

    def extra_execution(
        self, job: LoadedJob, extra: ExtraRun, owner: str, attempt: int, fence: int, trusted_until: float
    ) -> Execution:
        tick = extra.tick or extra.due
        execution = self.new_execution(job, tick.timestamp(), extra.due.timestamp(), owner, fence, trusted_until)
        execution.state.attempt = attempt
        execution.state.makes_up_tick = extra.tick is not None
        return execution

    def _notify_room_freed(self) -> None:
        for backlog, loop in self.backlogs:
            if backlog.waits_for_room:
                loop.wake()
        if self.process.stopping:
            self.watchdog.wake()

    def _ended(self, execution: Execution, result: RunResult) -> None:
        """The report is queued before the place is given up, so that neither a claim nor a shutdown can miss it."""
        if execution.job.is_async and result.outcome in (Outcome.TIMED_OUT, Outcome.LOST, Outcome.CANCELLED):
            self.has_cancelled_a_run = True
        owner = execution.state.owner
        if owner:
            self.reports.add(_report(execution, owner, result))
            self.database_loop.wake()
            if execution.job.declaration.retries and result.outcome.is_failure:
                self.requests.poll_soon()
        self.observers.notify(lambda observer: observer.finished(execution.run, result))
        if self.on_finish:
            self.on_finish(execution.job, result)
        self.lanes.release(execution.job)
        self._notify_room_freed()

    def stop(self, grace: float | None = None) -> None:
        """Claims nothing more. Takes no lock, so a signal handler may call it."""
        if grace is None:
            grace = self.process.config.scheduler.grace
        ends = self.process.clock.monotonic() + grace
        self.shutdown.grace_ends = min(self.shutdown.grace_ends, ends)
        self.process.stopping = True
        self.watchdog.wake()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        database_thread = Thread(target=self._run_database_loop, name="cronctl-database", daemon=True)
        database_thread.start()
        Thread(target=self._run_watchdog, args=(database_thread,), name="cronctl-watchdog", daemon=True).start()
        Thread(target=self.requests.listen, args=(self.closed,), name="cronctl-listener", daemon=True).start()
        try:
            yield
        finally:
            self.stop()
            await self.until_closed()
            if self.lanes.tasks:
                await asyncio.wait(self.lanes.tasks, timeout=CLEAN_UP_SECONDS)

    async def until_closed(self) -> None:
        await asyncio.shield(asyncio.wrap_future(self.closed))

    def _run_database_loop(self) -> None:
        self.database_loop.run_until(lambda: self.shutdown.is_over)
        self.record_stop()

    def _run_watchdog(self, database_thread: Thread) -> None:
        try:
            self.watchdog.run_until(lambda: self.shutdown.is_over)
            self.database_loop.wake()
            database_thread.join(FINAL_WRITES_SECONDS)
            self.lanes.close()
        finally:
            self.closed.set_result(None)

    def record_stop(self) -> None:
        """Sends the last reports, and records a clean stop."""
        if not self.leases.was_registered:
            return
        for tries in range(FINAL_WRITE_TRIES):
            try:
                if self.reports.unsent():
                    self.reports.run()
                if not self.reports.unsent():
                    mark_stopped(self.process.database, self.process.id)
                    hand_over_at_stop(self.process)
                    return
                failure = "another transaction holds a lock."
            except DatabaseError as error:
                failure = error_line(error)
            sleep(backoff(tries))
        log.warning("This process's stop was not recorded, and any leases of its are left to expire: %s", failure)


def _report(execution: Execution, owner: str, result: RunResult) -> RunReport:
    return RunReport(
        name=execution.job.name,
        owner=owner,
        fence=execution.state.fence,
        outcome=result.outcome,
        duration=result.duration,
        lag=result.lag,
        error=result.error,
        failed_rows=result.failed_rows or None,
        release=not execution.state.may_still_work,
    )
