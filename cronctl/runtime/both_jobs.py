"""`both` jobs, which run in every process with no lease, and without waiting for the database."""

from collections.abc import Sequence

from cronctl.db.claims import switches_off
from cronctl.db.failures import DatabaseError
from cronctl.db.outcomes import Verdict
from cronctl.runtime.backlog import Backlog, Tick
from cronctl.runtime.bound import BoundJob
from cronctl.runtime.chores import NEVER, NOW, Chore
from cronctl.runtime.engine import Engine
from cronctl.runtime.log import first_line, log
from cronctl.runtime.process import Process

SWITCH_SECONDS = 4


class Switches(Chore):
    """The last reading stands while the database cannot be read."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._off: set[tuple[str, str]] | None = None
        self._next = NOW

    def stop(self, job: BoundJob) -> bool:
        if self._off is None:
            return job.declaration.flag is not None
        return ("job", job.name) in self._off or ("flag", job.declaration.flag) in self._off

    def due(self) -> float:
        return self._next

    def do(self) -> None:
        began = self._process.clock.monotonic()
        try:
            self._off = switches_off(self._process.database)
        except DatabaseError as error:
            if not self.failures:
                effect = "with a flag stay off" if self._off is None else "keep to the last reading"
                log.warning("The switches cannot be read, so `both` jobs %s: %s", effect, first_line(error))
            raise
        self._next = began + SWITCH_SECONDS


class BothJobs(Chore):
    def __init__(self, engine: Engine, jobs: Sequence[BoundJob], switches: Switches) -> None:
        self._engine, self._switches = engine, switches
        self._backlog = Backlog(jobs, engine.process.clock, engine.lanes)
        engine.waiting.append((self._backlog, engine.watch))

    def due(self) -> float:
        return NEVER if self._engine.process.stopping else self._backlog.due()

    def do(self) -> None:
        for tick in self._backlog.ready():
            if tick.overlaps or self._switches.stop(tick.job):
                self._skip(tick, Verdict.HELD if tick.overlaps else Verdict.DISABLED)
            elif self._engine.lanes.reserve(tick.job):
                self._backlog.settle(tick)
                self._engine.start([self._engine.execution(tick.job, tick.time, tick.due)])
            else:
                self._backlog.postpone(tick)

    def _skip(self, tick: Tick, verdict: Verdict) -> None:
        self._backlog.settle(tick)
        self._engine.process.observers.tell(lambda observer: observer.skipped(tick.job, verdict))
