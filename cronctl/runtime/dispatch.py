"""Turning the due ticks of leased jobs into claims, and the claims that were won into runs."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from cronctl.db.claims.contract import ClaimRequest
from cronctl.db.failures import Busy, Unreachable
from cronctl.db.make_up import REFUSALS
from cronctl.db.outcomes import ClaimVerdict
from cronctl.jobs import Scope
from cronctl.runtime.backlog import Backlog, PendingTick
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.execution import Execution
from cronctl.runtime.handover import HandoverTask
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import log
from cronctl.runtime.task_loop import NEVER, LoopTask

LOCKED_RETRY_SECONDS = 2.0


class LeasedJobDispatcher(LoopTask):
    def __init__(self, engine: RunEngine, jobs: Sequence[LoadedJob], handover: HandoverTask) -> None:
        self._handover = handover
        self._engine = engine
        self._process = engine.process
        self._jobs = jobs
        self._maybe_locked: set[str] = set()  # jobs that were in a claim that timed out on a lock
        self._backlog: Backlog | None = None

    @property
    def backlog(self) -> Backlog:
        """Made on first use, when the clock has been set from the database."""
        if self._backlog is None:
            self._backlog = Backlog(self._jobs, self._process, self._engine.lanes, leased=True)
            self._engine.backlogs.append((self._backlog, self._engine.database_loop))
        return self._backlog

    def next_due(self) -> float:
        if not self._engine.may_claim:
            return NEVER
        return self.backlog.next_due()

    def run(self) -> None:
        ticks = self._send_last_reports(self.backlog.ready())
        ticks = self._isolate_locked(ticks)
        ticks = [tick for tick in ticks if not tick.can_start or self._reserve(tick)]
        if ticks:
            self._claim(ticks)

    def _send_last_reports(self, ticks: list[PendingTick]) -> list[PendingTick]:
        """Returns the ticks whose job has given its last lease back. A claim would take that for a run still going."""
        reports = self._engine.reports
        if not reports.unsent().isdisjoint(tick.job.name for tick in ticks):
            reports.run()
        unsent = reports.unsent()
        for tick in ticks:
            if tick.job.name in unsent:
                self.backlog.postpone(tick)
        return [tick for tick in ticks if tick.job.name not in unsent]

    def _isolate_locked(self, ticks: list[PendingTick]) -> list[PendingTick]:
        """A job whose row may be locked is claimed alone, so that it holds up no other."""
        if ticks and ticks[0].job.name in self._maybe_locked:
            return ticks[:1]
        return [tick for tick in ticks if tick.job.name not in self._maybe_locked]

    def _reserve(self, tick: PendingTick) -> bool:
        if self._engine.reserve(tick.job):
            return True
        tick.expires = NEVER  # it is waiting its turn, and was not missed
        self.backlog.postpone(tick)
        return False

    def _claim(self, ticks: list[PendingTick]) -> None:
        requested = {self._process.new_owner(): tick for tick in ticks}
        requests = [_request(owner, tick) for owner, tick in requested.items()]
        try:
            result, trusted_until = self._engine.leases.claim(requests)
        except Exception as error:
            self._on_claim_failed(requested, error)
            raise
        won: list[Execution] = []
        refused: list[tuple[PendingTick, ClaimVerdict]] = []
        for owner, tick in requested.items():
            verdict, fence = result.verdicts[tick.job.name]
            self._maybe_locked.discard(tick.job.name)
            if fence is None:
                refused.append((tick, verdict))
            else:
                won.append(self._execution(tick, owner, fence, trusted_until))
        self._engine.start(won)
        self._unreserve([tick for tick, _ in refused])
        for tick, verdict in refused:
            self._on_refused(tick, verdict)

    def _execution(self, tick: PendingTick, owner: str, fence: int, trusted_until: float) -> Execution:
        self.backlog.remove(tick)
        if tick.due < self.backlog.started_at - 1:  # and not one that fell during the boot
            missed = datetime.fromtimestamp(tick.time, UTC).isoformat()
            log.info("%s catches up the tick of %s", tick.job.name, missed, extra={"job": tick.job.name})
        return self._engine.new_execution(tick.job, tick.time, tick.due, owner, fence, trusted_until)

    def _on_refused(self, tick: PendingTick, verdict: ClaimVerdict) -> None:
        if verdict is ClaimVerdict.UNREGISTERED:
            self._engine.leases.registered = False
        if verdict in (ClaimVerdict.EARLY, ClaimVerdict.BUSY, ClaimVerdict.UNREGISTERED):
            self.backlog.postpone(tick)
            return
        self.backlog.remove(tick)
        if verdict is ClaimVerdict.OTHER_SCHEDULE:
            self._handover.check_soon()
        if verdict is ClaimVerdict.DOUBLED:  # the process that announced it may have been the one that stopped
            log.warning("%s skipped a tick: %s", tick.job.name, REFUSALS[verdict], extra={"job": tick.job.name})
        self._engine.observers.refused(tick.job, verdict)
        lost_race = (
            verdict in (ClaimVerdict.TAKEN, ClaimVerdict.HELD) and tick.can_start and tick.due > self.backlog.started_at
        )
        if lost_race and tick.job.declaration.scope is Scope.API:
            line = "%s did not run here: another process got it. What this api job keeps in memory may be stale here"
            log.error(line, tick.job.name, extra={"job": tick.job.name})

    def _on_claim_failed(self, requested: dict[str, PendingTick], error: Exception) -> None:
        ticks = list(requested.values())
        self._unreserve(ticks)
        for tick in ticks:
            tick.expires = tick.catch_up_ends
        if isinstance(error, Unreachable):
            for owner, tick in requested.items():
                self._engine.unanswered.by_owner[owner] = partial(self._execution, tick, owner)
        elif isinstance(error, Busy):
            self._maybe_locked.update(tick.job.name for tick in ticks)
            if len(ticks) == 1:
                self.backlog.postpone(ticks[0], LOCKED_RETRY_SECONDS)

    def _unreserve(self, ticks: list[PendingTick]) -> None:
        self._engine.unreserve([tick.job for tick in ticks if tick.can_start])


def _request(owner: str, tick: PendingTick) -> ClaimRequest:
    declared = tick.job.declaration
    return ClaimRequest(
        name=declared.name,
        owner=owner,
        flag=declared.flag,
        tick=tick.time,
        due=tick.due,
        can_start=tick.can_start,
        previous=tick.previous,
        is_late=tick.is_late,
        schedule=declared.schedule,
        timezone=declared.timezone,
        retry_delay=tick.job.retry_delay(1),
    )
