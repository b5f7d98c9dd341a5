"""The claims on SQLite. A writing transaction has the whole file to itself, so plain reads and writes are atomic."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Executable, Row, bindparam, case, delete, insert, select, update

from cronctl.db.claims.contract import (
    LOST_RUN_ERROR,
    ClaimRequest,
    ClaimResult,
    Claims,
    RenewalResult,
    RunReport,
    read_switches_off,
)
from cronctl.db.outcomes import ClaimVerdict, Outcome
from cronctl.db.tables import job, lease, process, run
from cronctl.db.time import now, read_now

if TYPE_CHECKING:
    JobState = Row[*tuple[Any, ...]]
else:  # SQLAlchemy 2.0 takes one type argument
    JobState = Row

THIS_JOB = job.c.name == bindparam("key")
THIS_RUN = (run.c.job == bindparam("key")) & (run.c.fence == bindparam("number"))
STATE = select(
    *job.c["name", "since", "last_tick", "fence", "owner"],
    select(lease.c.expires > now()).where(lease.c.name == job.c.name).scalar_subquery().label("held"),
).where(job.c.name.in_(bindparam("names", expanding=True)))
MARK_LOST = update(job).where(THIS_JOB).values(last_outcome=Outcome.LOST, failures=job.c.failures + 1)
RELEASE = delete(lease).where(lease.c.name == bindparam("key"), lease.c.owner == bindparam("holder"))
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
    def claim(self, requests: Sequence[ClaimRequest]) -> ClaimResult:
        with self.database.transaction() as connection:
            moment = read_now(connection)
            rows = {
                row.name: row for row in connection.execute(STATE, {"names": [request.name for request in requests]})
            }
            off = read_switches_off(connection)
            judged = [(request, _judge(request, rows.get(request.name), off, moment)) for request in requests]
            started = [(request, rows[request.name]) for request, verdict in judged if verdict is ClaimVerdict.STARTED]
            _use_ticks(connection, judged)
            _close_vanished(connection, [row for _, row in started if row.owner])
            self._start(connection, started, moment)
        fences = {request.name: row.fence + 1 for request, row in started}
        return ClaimResult(
            moment.timestamp(), {request.name: (verdict, fences.get(request.name)) for request, verdict in judged}
        )

    def _start(self, connection: Connection, started: list[tuple[ClaimRequest, JobState]], moment: datetime) -> None:
        take = insert(lease).prefix_with("OR REPLACE").values(acquired=moment, expires=self._expiry(moment))
        record = insert(run).values(process=self.process, started=moment, outcome=Outcome.RUNNING)
        fences = [{"key": request.name, "fence": row.fence + 1, "owner": request.owner} for request, row in started]
        runs = [{"job": request.name, "fence": row.fence + 1, "tick": _time(request.tick)} for request, row in started]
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
            _execute_many(connection, update(run).where(THIS_RUN), [_record(report) for report in reports])
            _execute_many(connection, SUM_UP, [_summary(report) for report in reports])
            _execute_many(connection, delete(run).where(THIS_RUN), trimmed)
        return set()

    def _expiry(self, moment: datetime) -> datetime:
        return moment + timedelta(seconds=self.ttl)


def _judge(request: ClaimRequest, row: JobState | None, off: set[tuple[str, str]], moment: datetime) -> ClaimVerdict:
    if row is None:
        return ClaimVerdict.UNREGISTERED
    if request.tick is not None and row.last_tick and row.last_tick.timestamp() >= request.tick:
        return ClaimVerdict.TAKEN
    if request.due > moment.timestamp():
        return ClaimVerdict.EARLY
    if request.due < row.since.timestamp():
        return ClaimVerdict.PAST
    if ("job", request.name) in off or ("flag", request.flag) in off:
        return ClaimVerdict.DISABLED
    if row.held or not request.can_start:
        return ClaimVerdict.HELD
    return ClaimVerdict.STARTED


def _use_ticks(connection: Connection, judged: list[tuple[ClaimRequest, ClaimVerdict]]) -> None:
    used = [
        {"key": request.name, "last_tick": _time(request.tick), "last_verdict": verdict}
        for request, verdict in judged
        if request.tick is not None and verdict in (ClaimVerdict.STARTED, ClaimVerdict.DISABLED, ClaimVerdict.HELD)
    ]
    _execute_many(connection, update(job).where(THIS_JOB), used)


def _close_vanished(connection: Connection, rows: list[JobState]) -> None:
    """Records as lost the runs whose process never said how they ended."""
    close = update(run).where(THIS_RUN).values(outcome=Outcome.LOST, error=LOST_RUN_ERROR)
    _execute_many(connection, close, [{"key": row.name, "number": row.fence} for row in rows])
    _execute_many(connection, MARK_LOST, [{"key": row.name} for row in rows])


def _holder(report: RunReport) -> dict[str, Any]:
    return {"key": report.name, "holder": report.owner}


def _record(report: RunReport) -> dict[str, Any]:
    columns = ("outcome", "duration", "lag", "error", "failed_rows")
    return {"key": report.name, "number": report.fence} | {name: getattr(report, name) for name in columns}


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
