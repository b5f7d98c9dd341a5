"""`both` jobs, which run in every process with no lease, and without waiting for the database."""

from collections.abc import Sequence

from cronctl.db.failures import DatabaseError
from cronctl.db.outcomes import ClaimVerdict
from cronctl.db.requests import glance
from cronctl.runtime.backlog import Backlog, PendingTick
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import first_line, log
from cronctl.runtime.task_loop import NEVER, NOW, LoopTask

SWITCH_SECONDS = 4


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
                log.warning("The switches cannot be read, so `both` jobs %s: %s", effect, first_line(error))
            raise
        self._off = seen.switches_off
        self._requests.note(seen)
        self._next = began + SWITCH_SECONDS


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
        self._engine.observers.notify(lambda observer: observer.skipped(tick.job, verdict))
