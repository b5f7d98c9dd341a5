"""The claims on SQLite. A writing transaction has the whole file to itself, so plain reads and writes are atomic."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Executable, bindparam, case, delete, insert, select, update

from cronctl.db.claims.contract import (
    LOST_RUN_ERROR,
    ClaimRequest,
    ClaimResult,
    Claims,
    RenewalResult,
    RunReport,
)
from cronctl.db.gaps import CLAIM_SECONDS, Gap, JobRow, SwitchTimes, record_gaps, split_unclaimed, unclaimed
from cronctl.db.outcomes import ClaimVerdict, GapReason, Outcome
from cronctl.db.tables import job, lease, process, run
from cronctl.db.time import now, read_now

USES_TICK = (ClaimVerdict.STARTED, ClaimVerdict.DISABLED, ClaimVerdict.HELD, ClaimVerdict.DOUBLED, ClaimVerdict.MISSED)
THIS_JOB = job.c.name == bindparam("key")
THIS_RUN = (run.c.job == bindparam("key")) & (run.c.fence == bindparam("number"))
STATE = select(
    *job.c["name", "since", "last_tick", "fence", "owner", "flag", "schedule", "timezone", "spread", "doubled_tick"],
    select(lease.c.expires > now()).where(lease.c.name == job.c.name).scalar_subquery().label("held"),
    select(run.c.started)
    .filter_by(job=job.c.name, fence=job.c.fence, tick=None)
    .scalar_subquery()
    .label("run_by_hand"),
    select(run.c.tick.is_not(None) & ((run.c.attempt > 1) | run.c.requested_by.is_not(None)))
    .where(run.c.job == job.c.name, run.c.fence == job.c.fence, job.c.owner.is_not(None))
    .scalar_subquery()
    .label("is_making_up"),
).where(job.c.name.in_(bindparam("names", expanding=True)))
MARK_LOST = update(job).where(THIS_JOB).values(last_outcome=Outcome.LOST, failures=job.c.failures + 1)
RELEASE = delete(lease).where(lease.c.name == bindparam("key"), lease.c.owner == bindparam("holder"))
RECORD_END = update(run).where(THIS_RUN).values(retry_delay=case((bindparam("failed"), run.c.retry_delay)))
SUM_UP = (
    update(job)
    .where(THIS_JOB, job.c.owner == bindparam("holder"))
    .values(
        owner=None,
        last_finished=now(),
        failures=case((bindparam("worked"), 0), else_=job.c.failures + bindparam("failed")),
    )
)


class SQLiteClaims(Claims):
    def claim_on(self, connection: Connection, requests: Sequence[ClaimRequest]) -> ClaimResult:
        moment = read_now(connection)
        rows = {row.name: row for row in connection.execute(STATE, {"names": [request.name for request in requests]})}
        switches = SwitchTimes(connection)
        judged = [(request, _judge(request, rows.get(request.name), switches, moment)) for request in requests]
        started = [(request, rows[request.name]) for request, verdict in judged if verdict is ClaimVerdict.STARTED]
        used = [(request, verdict) for request, verdict in judged if request.tick is not None and verdict in USES_TICK]
        gaps = [gap for request, verdict in used for gap in _gaps(request, verdict, rows[request.name], switches)]
        ticks = [{"key": request.name, "last_tick": _time(request.tick)} for request, _ in used]
        _execute_many(connection, update(job).where(THIS_JOB), ticks)
        record_gaps(self.database, connection, gaps)
        _close_vanished(connection, [row for _, row in started if row.owner])
        self._start(connection, started, moment)
        fences = {request.name: row.fence + 1 for request, row in started}
        verdicts = {request.name: (verdict, fences.get(request.name)) for request, verdict in judged}
        return ClaimResult(moment.timestamp(), verdicts, [gap for gap in gaps if gap.reason is GapReason.MISSED])

    def _start(self, connection: Connection, started: list[tuple[ClaimRequest, JobRow]], moment: datetime) -> None:
        take = insert(lease).prefix_with("OR REPLACE").values(acquired=moment, expires=self._expiry(moment))
        record = insert(run).values(process=self.process, started=moment, outcome=Outcome.RUNNING)
        fences = [{"key": request.name, "fence": row.fence + 1, "owner": request.owner} for request, row in started]
        runs = [
            {
                "job": request.name,
                "fence": row.fence + 1,
                "tick": _time(request.tick),
                "retry_delay": request.retry_delay,
            }
            for request, row in started
        ]
        _execute_many(connection, take, [{"name": request.name, "owner": request.owner} for request, _ in started])
        _execute_many(connection, update(job).where(THIS_JOB), fences)
        _execute_many(connection, record, runs)

    def renew(self, owners: Sequence[str]) -> RenewalResult:
        with self.database.transaction() as connection:
            moment = read_now(connection)
            live = lease.c.owner.in_(owners) & (lease.c.expires > moment)
            fences = select(lease.c.owner, job.c.fence).outerjoin_from(lease, job, job.c.name == lease.c.name)
            renewed = {row.owner: row.fence for row in connection.execute(fences.where(live))}
            connection.execute(update(lease).where(live).values(expires=self._expiry(moment)))
            alive = connection.execute(update(process).where(process.c.id == self.process).values(seen=moment))
        return RenewalResult(moment.timestamp(), renewed, set(), alive.rowcount > 0)

    def finish(self, reports: Sequence[RunReport]) -> set[str]:
        trimmed = [{"key": report.name, "number": report.fence - self.runs_kept} for report in reports]
        with self.database.transaction() as connection:
            _execute_many(connection, RELEASE, [_holder(report) for report in reports if report.release])
            _execute_many(connection, RECORD_END, [_record(report) for report in reports])
            _execute_many(connection, SUM_UP, [_summary(report) for report in reports])
            _execute_many(connection, delete(run).where(THIS_RUN), trimmed)
        return set()

    def _expiry(self, moment: datetime) -> datetime:
        return moment + timedelta(seconds=self.ttl)


def _judge(request: ClaimRequest, row: JobRow | None, switches: SwitchTimes, moment: datetime) -> ClaimVerdict:
    if row is None:
        return ClaimVerdict.UNREGISTERED
    if request.tick is not None and row.last_tick and row.last_tick.timestamp() >= request.tick:
        return ClaimVerdict.TAKEN
    if request.schedule and (request.schedule, request.timezone) != (row.schedule, row.timezone):
        return ClaimVerdict.OTHER_SCHEDULE
    if request.due > moment.timestamp():
        return ClaimVerdict.EARLY
    if request.due < row.since.timestamp():
        return ClaimVerdict.PAST
    if request.is_off or _off_since(request, row, switches):
        return ClaimVerdict.DISABLED
    if row.doubled_tick and row.doubled_tick.timestamp() == request.tick:
        return ClaimVerdict.DOUBLED
    if request.is_late or _was_run_by_hand(request, row, moment):
        return ClaimVerdict.MISSED
    if row.held and row.is_making_up and request.can_start and request.schedule:
        return ClaimVerdict.BUSY
    if row.held or not request.can_start:
        return ClaimVerdict.HELD
    return ClaimVerdict.STARTED


def _was_run_by_hand(request: ClaimRequest, row: JobRow, moment: datetime) -> bool:
    is_catch_up = request.tick is not None and request.due < moment.timestamp() - CLAIM_SECONDS
    return is_catch_up and row.run_by_hand is not None and row.run_by_hand.timestamp() > request.due


def _off_since(request: ClaimRequest, row: JobRow, switches: SwitchTimes) -> datetime | None:
    """A tick that was due before a switch ended is never caught up."""
    return switches.off_since(row.name, row.flag, request.flag, at=datetime.fromtimestamp(request.due, UTC))


def _gaps(request: ClaimRequest, verdict: ClaimVerdict, row: JobRow, switches: SwitchTimes) -> list[Gap]:
    tick, previous = _time(request.tick), _time(request.previous)
    assert tick
    if verdict is ClaimVerdict.STARTED:
        return unclaimed(row, previous) if previous else []
    off_since = _off_since(request, row, switches)
    if verdict is ClaimVerdict.MISSED or off_since:
        return unclaimed(row, tick, off_since)
    return split_unclaimed(row, tick, missed_until=previous, then=GapReason(verdict))


def _close_vanished(connection: Connection, rows: list[JobRow]) -> None:
    """Records as lost the runs whose process never said how they ended."""
    close = update(run).where(THIS_RUN).values(outcome=Outcome.LOST, error=LOST_RUN_ERROR)
    _execute_many(connection, close, [{"key": row.name, "number": row.fence} for row in rows])
    _execute_many(connection, MARK_LOST, [{"key": row.name} for row in rows])


def _holder(report: RunReport) -> dict[str, Any]:
    return {"key": report.name, "holder": report.owner}


def _record(report: RunReport) -> dict[str, Any]:
    columns = ("outcome", "duration", "lag", "error", "failed_rows")
    return {"key": report.name, "number": report.fence, "failed": report.outcome.is_failure} | {
        name: getattr(report, name) for name in columns
    }


def _summary(report: RunReport) -> dict[str, Any]:
    outcome = report.outcome
    return _holder(report) | {
        "last_outcome": outcome,
        "worked": outcome.did_its_work,
        "failed": int(outcome.is_failure),
    }


def _time(tick: float | None) -> datetime | None:
    if tick is None:
        return None
    return datetime.fromtimestamp(tick, UTC)


def _execute_many(connection: Connection, statement: Executable, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        connection.execute(statement, rows)
