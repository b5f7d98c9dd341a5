"""Turning the due ticks of leased jobs into claims, and the claims that were won into runs."""

from collections.abc import Sequence

from cronctl.db.claims.contract import ClaimRequest
from cronctl.db.failures import Busy, Unreachable
from cronctl.db.outcomes import ClaimVerdict
from cronctl.jobs import Scope
from cronctl.runtime.backlog import CATCH_UP_SECONDS, Backlog, PendingTick
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.execution import Execution
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import log
from cronctl.runtime.task_loop import NEVER, NOW, LoopTask

LOCKED_RETRY_SECONDS = 2.0


class LeasedJobDispatcher(LoopTask):
    def __init__(self, engine: RunEngine, jobs: Sequence[LoadedJob]) -> None:
        self._engine, self._process, self._lanes, self._jobs = engine, engine.process, engine.lanes, jobs
        self._in_doubt: dict[str, PendingTick] = {}  # by owner: offered in a claim whose answer never came
        self._suspects: set[str] = set()  # were in a claim that timed out on a lock, and go alone to find the cause
        self._backlog: Backlog | None = None
        self._began = NEVER

    @property
    def backlog(self) -> Backlog:
        """Made on first use, when the clock has been set from the database."""
        if self._backlog is None:
            self._began = self._process.clock.now()
            self._backlog = Backlog(self._jobs, self._process.clock, self._lanes, catch_up_seconds=CATCH_UP_SECONDS)
            self._engine.waiting.append((self._backlog, self._engine.database_loop))
        return self._backlog

    def next_due(self) -> float:
        if self._process.stopping or not self._engine.leases.registered:
            return NEVER
        return NOW if self._in_doubt else self.backlog.next_due()

    def run(self) -> None:
        if self._in_doubt:
            self._resolve_doubts()
            return
        ticks = self._alone_or_together(self._reported(self.backlog.ready()))
        if ticks := [tick for tick in ticks if tick.overlaps or self._reserve(tick)]:
            self._claim(ticks)

    def _reported(self, ticks: list[PendingTick]) -> list[PendingTick]:
        """A job's last run gives its lease back first, or the claim would take that for a run still going."""
        reports = self._engine.reports
        if not reports.unsent().isdisjoint(tick.job.name for tick in ticks):
            reports.run()
        unsent = reports.unsent()
        for tick in ticks:
            if tick.job.name in unsent:
                self.backlog.postpone(tick)
        return [tick for tick in ticks if tick.job.name not in unsent]

    def _alone_or_together(self, ticks: list[PendingTick]) -> list[PendingTick]:
        if ticks and ticks[0].job.name in self._suspects:
            return ticks[:1]
        return [tick for tick in ticks if tick.job.name not in self._suspects]

    def _reserve(self, tick: PendingTick) -> bool:
        if not (tick.job.is_async and self._engine.event_loop_probe.is_blocked) and self._lanes.reserve(tick.job):
            return True
        tick.expires = NEVER  # it is waiting its turn, and was not missed
        self.backlog.postpone(tick)
        return False

    def _claim(self, ticks: list[PendingTick]) -> None:
        offered = {self._process.new_owner(): tick for tick in ticks}
        try:
            answers, trusted_until = self._engine.leases.claim([_offer(*each) for each in offered.items()])
        except Exception as error:
            self._failed(offered, error)
            raise
        won: list[Execution] = []
        refused: list[tuple[PendingTick, ClaimVerdict]] = []
        for owner, tick in offered.items():
            verdict, fence = answers.verdicts[tick.job.name]
            self._suspects.discard(tick.job.name)
            if fence is None:
                refused.append((tick, verdict))
            else:
                won.append(self._execution(tick, owner, fence, trusted_until))
        self._engine.start(won)
        self._unreserve([tick for tick, _ in refused])
        for tick, verdict in refused:
            self._refused(tick, verdict)

    def _execution(self, tick: PendingTick, owner: str, fence: int, trusted_until: float) -> Execution:
        self.backlog.remove(tick)
        return self._engine.new_execution(tick.job, tick.time, tick.due, owner, fence, trusted_until)

    def _refused(self, tick: PendingTick, verdict: ClaimVerdict) -> None:
        if verdict is ClaimVerdict.UNREGISTERED:
            self._engine.leases.registered = False
        if verdict in (ClaimVerdict.EARLY, ClaimVerdict.BUSY, ClaimVerdict.UNREGISTERED):
            self.backlog.postpone(tick)
            return
        self.backlog.remove(tick)
        if verdict in (ClaimVerdict.DISABLED, ClaimVerdict.HELD):
            self._engine.observers.notify(lambda observer: observer.skipped(tick.job, verdict))
        lost_race = verdict in (ClaimVerdict.TAKEN, ClaimVerdict.HELD) and not tick.overlaps and tick.due > self._began
        if lost_race and tick.job.declaration.scope is Scope.API:
            line = "%s did not run here: another process got it. What this api job keeps in memory may be stale here"
            log.error(line, tick.job.name, extra={"job": tick.job.name})

    def _failed(self, offered: dict[str, PendingTick], error: Exception) -> None:
        ticks = list(offered.values())
        self._unreserve(ticks)
        for tick in ticks:
            tick.expires = tick.due + CATCH_UP_SECONDS
        if isinstance(error, Unreachable):
            self._in_doubt = offered
        elif isinstance(error, Busy):
            self._suspects.update(tick.job.name for tick in ticks)
            if len(ticks) == 1:
                self.backlog.postpone(ticks[0], LOCKED_RETRY_SECONDS)

    def _unreserve(self, ticks: list[PendingTick]) -> None:
        for tick in ticks:
            if not tick.overlaps:
                self._lanes.unreserve(tick.job)
        self._engine.notify_room_freed()

    def _resolve_doubts(self) -> None:
        """The claim may have committed. If a renewal finds its leases, their ticks are ours and have not begun."""
        renewal, trusted_until = self._engine.leases.renew(list(self._in_doubt))
        doubts, self._in_doubt = self._in_doubt, {}
        won = [(doubts[owner], owner, fence) for owner, fence in renewal.renewed.items()]
        self._engine.start([self._execution(*each, trusted_until) for each in won if self._lanes.reserve(each[0].job)])


def _offer(owner: str, tick: PendingTick) -> ClaimRequest:
    return ClaimRequest(tick.job.name, owner, tick.job.declaration.flag, tick.time, tick.due, not tick.overlaps)
