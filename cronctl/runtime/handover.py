"""Taking a job's row over when the release that held it has gone."""

from cronctl.db.declarations import disputed_jobs, hand_over
from cronctl.db.outcomes import ProcessKind
from cronctl.runtime.health import LeaseHealth
from cronctl.runtime.log import log
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.task_loop import NEVER, NOW, LoopTask

AGREED_SECONDS = 60
DISPUTED_SECONDS = 2


class HandoverTask(LoopTask):
    """For a holder that was killed. One that stops in good order hands over itself."""

    def __init__(self, process: SchedulerProcess, health: LeaseHealth) -> None:
        self._process, self._health = process, health
        self._checked = NOW
        self._interval = DISPUTED_SECONDS

    def check_soon(self) -> None:
        self._interval = DISPUTED_SECONDS

    def next_due(self) -> float:
        if self._health.error or self._process.stopping:
            return NEVER
        return self._checked + self._interval

    def run(self) -> None:
        self._checked = self._process.clock.monotonic()
        disputed = disputed_jobs(self._process.database, self._process.records)
        self._interval = AGREED_SECONDS
        if disputed:
            self._interval = DISPUTED_SECONDS
            _hand_over(self._process, disputed)


def hand_over_at_stop(process: SchedulerProcess) -> None:
    if process.kind is ProcessKind.SCHEDULER:
        _hand_over(process, list(process.records))


def _hand_over(process: SchedulerProcess, names: list[str]) -> None:
    for warning in hand_over(process.database, names):
        log.warning(warning)
