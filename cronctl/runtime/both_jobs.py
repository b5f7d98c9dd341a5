"""`both` jobs, which run in every process with no lease, and without waiting for the database."""

from collections.abc import Sequence

from cronctl.db.failures import DatabaseError
from cronctl.db.outcomes import ClaimVerdict
from cronctl.db.processes import record_failing
from cronctl.db.requests import glance
from cronctl.history import RELAPSE_WINDOW, keeps_relapsing
from cronctl.runtime.backlog import Backlog, PendingTick
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import error_line, log
from cronctl.runtime.observer import RunResult
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.task_loop import NEVER, NOW, LoopTask

SWITCH_SECONDS = 4
REWRITE_SECONDS = 60


class SwitchPoller(LoopTask):
    """The last reading stands while the database cannot be read."""

    def __init__(self, engine: RunEngine) -> None:
        self._process = engine.process
        self._requests = engine.requests
        self._off: set[tuple[str, str]] | None = None
        self._next = NOW

    def is_off(self, job: LoadedJob) -> bool:
        if self._off is None:
            return job.declaration.flag is not None
        return ("job", job.name) in self._off or ("flag", job.declaration.flag) in self._off

    def next_due(self) -> float:
        return self._next

    def run(self) -> None:
        began = self._process.clock.monotonic()
        try:
            seen = glance(self._process.database)
        except DatabaseError as error:
            if not self.failures:
                effect = "with a flag stay off" if self._off is None else "keep to the last reading"
                log.warning("The switches cannot be read, so `both` jobs %s: %s", effect, error_line(error))
            raise
        self._off = seen.switches_off
        self._requests.note(seen)
        self._next = began + SWITCH_SECONDS


class FailureReporter(LoopTask):
    """These runs leave no records, so the process's own row names the jobs that are failing."""

    def __init__(self, process: SchedulerProcess) -> None:
        self._process = process
        self._recent: dict[str, list[bool]] = {}  # which runs failed, for the jobs with a recent failure
        self._failing: dict[str, str | None] = {}
        self._written: set[str] = set()
        self._rewrite_at = NEVER  # for the latest errors, and for a row that was made again

    def note(self, job: LoadedJob, result: RunResult) -> None:
        if job.is_leased or not (result.outcome.is_failure or job.name in self._recent):
            return
        recent = [*self._recent.pop(job.name, ()), result.outcome.is_failure][-RELAPSE_WINDOW:]
        if any(recent):
            self._recent[job.name] = recent
        if not result.outcome.is_failure and not keeps_relapsing(recent):
            self._failing.pop(job.name, None)
        elif result.outcome.is_failure:
            self._failing[job.name] = result.error

    def next_due(self) -> float:
        if self._failing.copy().keys() != self._written:
            return NOW
        return self._rewrite_at

    def run(self) -> None:
        failing = self._failing.copy()
        record_failing(self._process.database, self._process.id, failing)
        self._written = set(failing)
        self._rewrite_at = NEVER
        if failing:
            self._rewrite_at = self._process.clock.monotonic() + REWRITE_SECONDS


class BothJobDispatcher(LoopTask):
    def __init__(self, engine: RunEngine, jobs: Sequence[LoadedJob], switches: SwitchPoller) -> None:
        self._engine, self._switches = engine, switches
        self._backlog = Backlog(jobs, engine.process, engine.lanes, leased=False)
        engine.backlogs.append((self._backlog, engine.watchdog))

    def next_due(self) -> float:
        if self._engine.process.stopping:
            return NEVER
        return self._backlog.next_due()

    def run(self) -> None:
        for tick in self._backlog.ready():
            if tick.overlaps:
                self._skip(tick, ClaimVerdict.HELD)
            elif self._switches.is_off(tick.job):
                self._skip(tick, ClaimVerdict.DISABLED)
            elif self._engine.lanes.reserve(tick.job):
                self._backlog.remove(tick)
                self._engine.start([self._engine.new_execution(tick.job, tick.time, tick.due)])
            else:
                self._backlog.postpone(tick)

    def _skip(self, tick: PendingTick, verdict: ClaimVerdict) -> None:
        self._backlog.remove(tick)
        self._engine.observers.refused(tick.job, verdict)
