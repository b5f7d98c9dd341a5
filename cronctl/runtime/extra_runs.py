"""Starting retries and triggered runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from cronctl.db.claims.out_of_turn import TRY_AGAIN
from cronctl.db.failures import Unreachable
from cronctl.db.requests import ExtraRun
from cronctl.db.runs import read_attempt
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.execution import Execution
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import log
from cronctl.runtime.task_loop import NEVER, LoopTask, backoff


@dataclass(slots=True)
class PendingRun:
    not_before: float
    tries: int = 0


class ExtraRunDispatcher(LoopTask):
    """One claim a step, so that many retries at once hold up neither renewals nor ticks."""

    def __init__(self, engine: RunEngine, jobs: Sequence[LoadedJob]) -> None:
        self._engine = engine
        self._process = engine.process
        self._jobs = {job.name: job for job in jobs}
        self._polled: list[ExtraRun] = []
        self._pending: dict[ExtraRun, PendingRun] = {}

    def next_due(self) -> float:
        if not self._engine.may_claim:
            return NEVER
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
        extra, pending = min(self._pending.items(), key=lambda item: item[1].not_before)
        pending.not_before = self._process.clock.monotonic() + backoff(pending.tries, longest=0.9)
        pending.tries += 1
        job = self._jobs[extra.job]
        if self._engine.reserve(job):
            self._engine.start_or_unreserve(job, partial(self._claim, job, extra))

    def _claim(self, job: LoadedJob, extra: ExtraRun) -> Execution | None:
        owner = self._process.new_owner()
        try:
            claim, trusted_until = self._engine.leases.claim_extra(job, extra, owner)
        except Unreachable:
            self._engine.unanswered.by_owner[owner] = partial(self._recover, job, extra, owner)
            raise
        verdict, fence = claim.result.verdicts[job.name]
        if verdict not in TRY_AGAIN:
            del self._pending[extra]
        if fence is None:
            return None
        _log_start(extra, claim.attempt)
        return self._engine.extra_execution(job, extra, owner, claim.attempt, fence, trusted_until)

    def _recover(self, job: LoadedJob, extra: ExtraRun, owner: str, fence: int, trusted_until: float) -> Execution:
        attempt = read_attempt(self._process.database, job.name, fence)
        _log_start(extra, attempt)
        return self._engine.extra_execution(job, extra, owner, attempt, fence, trusted_until)


def _log_start(extra: ExtraRun, attempt: int) -> None:
    if extra.requested_by:
        log.info("%s was triggered by %s", extra.job, extra.requested_by, extra={"job": extra.job})
    else:
        log.info("%s is retried: attempt %d", extra.job, attempt, extra={"job": extra.job})
