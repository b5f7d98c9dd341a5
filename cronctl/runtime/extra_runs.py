"""Starting retries and triggered runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cronctl.db.claims.out_of_turn import TRY_AGAIN, ExtraRun, read_attempt
from cronctl.db.failures import Unreachable
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.execution import Execution
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import log
from cronctl.runtime.task_loop import NEVER, NOW, LoopTask, backoff


@dataclass(slots=True)
class PendingRun:
    not_before: float
    tries: int = 0


class Unanswered(NamedTuple):
    extra: ExtraRun
    owner: str


class ExtraRunDispatcher(LoopTask):
    """One claim a step, so that many retries at once hold up neither renewals nor ticks."""

    def __init__(self, engine: RunEngine, jobs: Sequence[LoadedJob]) -> None:
        self._engine = engine
        self._process = engine.process
        self._jobs = {job.name: job for job in jobs}
        self._polled: list[ExtraRun] = []
        self._pending: dict[ExtraRun, PendingRun] = {}
        self._unanswered: Unanswered | None = None

    def next_due(self) -> float:
        if self._process.stopping or not self._engine.leases.registered:
            return NEVER
        if self._unanswered:
            return NOW
        self._take_poll()
        return min((pending.not_before for pending in self._pending.values()), default=NEVER)

    def _take_poll(self) -> None:
        if self._polled is self._engine.requests.waiting:
            return
        self._polled = self._engine.requests.waiting
        self._pending = {
            extra: self._pending.get(extra) or PendingRun(self._process.clock.to_monotonic(extra.due.timestamp()))
            for extra in self._polled
            if extra.job in self._jobs
        }

    def run(self) -> None:
        if self._unanswered:
            self._recover(self._unanswered)
            return
        extra, pending = min(self._pending.items(), key=lambda item: item[1].not_before)
        pending.not_before = self._process.clock.monotonic() + backoff(pending.tries, longest=0.9)
        pending.tries += 1
        job = self._jobs[extra.job]
        cannot_start = job.is_async and self._engine.event_loop_probe.is_blocked
        if cannot_start or not self._engine.lanes.reserve(job):
            return
        execution = None
        try:
            execution = self._claim(job, extra)
        finally:
            self._start_or_unreserve(job, execution)

    def _claim(self, job: LoadedJob, extra: ExtraRun) -> Execution | None:
        owner = self._process.new_owner()
        try:
            claim, trusted_until = self._engine.leases.claim_extra(job, extra, owner)
        except Unreachable:
            self._unanswered = Unanswered(extra, owner)
            raise
        verdict, fence = claim.result.verdicts[job.name]
        if verdict not in TRY_AGAIN:
            del self._pending[extra]
        if fence is None:
            return None
        return self._execution(extra, owner, fence, claim.attempt, trusted_until)

    def _recover(self, unanswered: Unanswered) -> None:
        """The claim may have committed. If a renewal finds its lease, the run is ours and has not begun."""
        extra, owner = unanswered
        renewal, trusted_until = self._engine.leases.renew([owner])
        if owner in renewal.renewed:
            fence = renewal.renewed[owner]
            attempt = read_attempt(self._process.database, extra.job, fence)
            if self._engine.lanes.reserve(self._jobs[extra.job]):
                self._engine.start([self._execution(extra, owner, fence, attempt, trusted_until)])
        self._unanswered = None

    def _execution(self, extra: ExtraRun, owner: str, fence: int, attempt: int, trusted_until: float) -> Execution:
        due = extra.due.timestamp()
        tick = (extra.tick or extra.due).timestamp()
        execution = self._engine.new_execution(self._jobs[extra.job], tick, due, owner, fence, trusted_until)
        execution.state.attempt = attempt
        execution.state.makes_up_tick = extra.tick is not None
        if extra.requested_by:
            log.info("%s was triggered by %s", extra.job, extra.requested_by, extra={"job": extra.job})
        else:
            log.info("%s is retried: attempt %d", extra.job, attempt, extra={"job": extra.job})
        return execution

    def _start_or_unreserve(self, job: LoadedJob, execution: Execution | None) -> None:
        if execution:
            self._engine.start([execution])
        else:
            self._engine.lanes.unreserve(job)
            self._engine.notify_room_freed()
