"""Keeping the leases of a process's runs, and giving them back."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from cronctl.audit import Audit, Change
from cronctl.db.audit import audited
from cronctl.db.claims import open_claims
from cronctl.db.claims.contract import ClaimRequest, ClaimResult, RenewalResult, RunReport
from cronctl.db.claims.out_of_turn import ExtraClaim, claim_extra
from cronctl.db.failures import Busy, DatabaseError, Unreachable
from cronctl.db.gaps import Gap
from cronctl.db.outcomes import ClaimVerdict, ProcessKind
from cronctl.db.requests import ExtraRun
from cronctl.runtime.execution import Execution
from cronctl.runtime.health import LeaseHealth
from cronctl.runtime.lanes import Lanes
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import log
from cronctl.runtime.observer import Observers
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.run_state import LEASE_GONE
from cronctl.runtime.task_loop import NEVER, NOW, LoopTask, backoff

BATCH_SECONDS = 0.025  # runs that end this close together share a statement


class AuditedRun(NamedTuple):
    audit: Audit
    change: Change


class LeaseClient:
    """The store's claims. Every call also sets the clock, and counts towards the heartbeat."""

    def __init__(self, process: SchedulerProcess, health: LeaseHealth, observers: Observers) -> None:
        self._process = process
        self._observers = observers
        self._health = health
        config = process.config
        self._claims = open_claims(process.database, process.id, config.lease.ttl, config.scheduler.history.runs)
        self.registered = self.was_registered = False

    def register(self) -> None:
        with self._health.tracking(uses_lease_table=False):
            self._process.register()
        self.was_registered = True
        self.renew([])
        self._observers.notify(lambda observer: observer.registered(self._process.database))

    def claim(self, requests: Sequence[ClaimRequest]) -> tuple[ClaimResult, float]:
        """Also returns until when the leases can be trusted, counted from before the database began them."""
        asked_at = self._process.clock.monotonic()
        with self._health.tracking():
            result = self._claims.claim(requests)
        self._process.clock.sync(result.now, asked_at)
        _log_missed(result.missed)
        return result, asked_at + self._process.trust_seconds

    def claim_extra(
        self, job: LoadedJob, extra: ExtraRun, owner: str, record: AuditedRun | None = None
    ) -> tuple[ExtraClaim, float]:
        """A run that starts commits together with its audit record, if it has one."""
        process = self._process
        asked_at = process.clock.monotonic()
        retry_delay = job.retry_delay if process.kind is ProcessKind.SCHEDULER else lambda attempt: None
        audit = record.audit if record else Audit(process.database.name, "run", None)
        with self._health.tracking(), audited(process.database, audit) as transaction:
            flag = job.declaration.flag
            claim = claim_extra(
                self._claims, transaction.connection, extra, owner=owner, flag=flag, retry_delay=retry_delay
            )
            verdict, _ = claim.result.verdicts[job.name]
            if record and verdict is ClaimVerdict.STARTED:
                transaction.record([record.change])
        process.clock.sync(claim.result.now, asked_at)
        return claim, asked_at + process.trust_seconds

    def renew(self, owners: Sequence[str]) -> tuple[RenewalResult, float]:
        asked_at = self._process.clock.monotonic()
        with self._health.tracking():
            renewal = self._claims.renew(owners)
        self._process.clock.sync(renewal.now, asked_at)
        self.registered = renewal.registered
        return renewal, asked_at + self._process.trust_seconds

    def finish(self, reports: Sequence[RunReport]) -> set[str]:
        with self._health.tracking():
            return self._claims.finish(reports)


def _log_missed(gaps: Sequence[Gap]) -> None:
    for gap in gaps:
        warning = gap.warning()
        if warning:
            log.warning(warning, extra={"job": gap.job})


class RegistrationTask(LoopTask):
    """At boot, and again if the process or one of its jobs turns out to have lost its row."""

    def __init__(self, leases: LeaseClient) -> None:
        self._leases = leases

    def next_due(self) -> float:
        if self._leases.registered:
            return NEVER
        return NOW

    def run(self) -> None:
        self._leases.register()


class RenewalTask(LoopTask):
    """A round covers every run. A run that was told to stop is renewed too, since it may not have stopped."""

    def __init__(self, process: SchedulerProcess, leases: LeaseClient, lanes: Lanes) -> None:
        self._clock = process.clock
        self._interval = process.config.lease.renew
        if process.kind is ProcessKind.EXEC:  # a command is killed with its lease, so it must outlast longer outages
            self._interval /= 4
        self._leases = leases
        self._lanes = lanes
        self._next_round = self._clock.monotonic() + self._interval
        self._busy: set[str] = set()  # owners whose lease was locked, and is tried again before the next round
        self._retry_at = NEVER

    def next_due(self) -> float:
        return min(self._next_round, self._retry_at)

    def run(self) -> None:
        began = self._clock.monotonic()
        if began >= self._next_round:
            for execution in self._lanes.executions():
                execution.drop_if_superseded()
            self._renew(self._held())
            self._next_round = began + self._interval
        else:
            held = self._held()
            self._renew({owner: held[owner] for owner in self._busy if owner in held})
        self._retry_at = NEVER
        if self._busy:
            self._retry_at = self._clock.monotonic() + self._interval / 100

    def _held(self) -> dict[str, Execution]:
        return {execution.state.owner: execution for execution in self._lanes.executions() if execution.state.owner}

    def _renew(self, held: dict[str, Execution]) -> None:
        renewal, trusted_until = self._leases.renew(list(held))
        self._busy = renewal.busy
        for owner, execution in held.items():
            execution.state.renewal_is_blocked = owner in renewal.busy
            if owner in renewal.renewed:
                execution.state.trusted_until = max(execution.state.trusted_until, trusted_until)
            elif owner not in renewal.busy:
                execution.lose(LEASE_GONE)


class ReportTask(LoopTask):
    """Ended runs, until the database has them. A job is not claimed again before then, so they cannot pile up."""

    def __init__(self, process: SchedulerProcess, leases: LeaseClient) -> None:
        self._clock, self._leases = process.clock, leases
        self._arriving: deque[tuple[float, RunReport]] = deque()  # the only part that other threads touch
        self._unsent: dict[str, RunReport] = {}
        self._tries = 0
        self._retry_at = NEVER

    def add(self, report: RunReport) -> None:
        self._arriving.append((self._clock.monotonic(), report))

    def unsent(self) -> set[str]:
        return self._unsent.keys() | {report.name for _, report in self._arriving.copy()}

    def next_due(self) -> float:
        if not self._arriving:
            return self._retry_at
        first_ended_at, _ = self._arriving[0]
        return min(first_ended_at + BATCH_SECONDS, self._retry_at)

    def run(self) -> None:
        while self._arriving:
            _, report = self._arriving.popleft()
            self._unsent[report.name] = report
        self._retry_at = NOW  # stays so if the database fails
        busy = self._finish(list(self._unsent.values()))
        self._unsent = {name: report for name, report in self._unsent.items() if report.owner in busy}
        if busy:
            self._tries += 1
            self._retry_at = self._clock.monotonic() + backoff(self._tries)
        else:
            self._tries = 0
            self._retry_at = NEVER

    def _finish(self, reports: list[RunReport]) -> set[str]:
        """A database that is not in UTF-8 may refuse an error's text, so the next try is in ASCII."""
        try:
            return self._leases.finish(reports)
        except (Unreachable, Busy):
            raise
        except DatabaseError:
            for report in reports:
                if report.error:
                    report.error = report.error.encode("ascii", "backslashreplace").decode()
            raise
