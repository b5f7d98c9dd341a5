"""The claims on SQLite. A writing transaction has the whole file to itself, so plain reads and writes are atomic."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Executable, Row, bindparam, case, delete, insert, select, update

from cronctl.db.claims.contract import LOST_RUN_ERROR, ClaimRequest, ClaimResult, Claims, RenewalResult, RunReport
from cronctl.db.outcomes import ClaimVerdict, Outcome
from cronctl.db.scheduler_tables import job, process, run
from cronctl.db.tables import lease, switch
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
    def claim(self, offers: Sequence[ClaimRequest]) -> ClaimResult:
        with self.database.transaction() as connection:
            moment = read_now(connection)
            rows = {row.name: row for row in connection.execute(STATE, {"names": [offer.name for offer in offers]})}
            off = {(kind, name) for kind, name in connection.execute(select(switch.c.kind, switch.c.name))}
            judged = [(offer, _judge(offer, rows.get(offer.name), off, moment)) for offer in offers]
            started = [(offer, rows[offer.name]) for offer, verdict in judged if verdict is ClaimVerdict.STARTED]
            _use_ticks(connection, judged)
            _close_vanished(connection, [row for _, row in started if row.owner])
            self._start(connection, started, moment)
        fences = {offer.name: row.fence + 1 for offer, row in started}
        return ClaimResult(
            moment.timestamp(), {offer.name: (verdict, fences.get(offer.name)) for offer, verdict in judged}
        )

    def _start(self, connection: Connection, started: list[tuple[ClaimRequest, JobState]], moment: datetime) -> None:
        take = insert(lease).prefix_with("OR REPLACE").values(acquired=moment, expires=self._expiry(moment))
        record = insert(run).values(process=self.process, started=moment, outcome=Outcome.RUNNING)
        fences = [{"key": offer.name, "fence": row.fence + 1, "owner": offer.owner} for offer, row in started]
        runs = [{"job": offer.name, "fence": row.fence + 1, "tick": _time(offer.tick)} for offer, row in started]
        _each(connection, take, [{"name": offer.name, "owner": offer.owner} for offer, _ in started])
        _each(connection, update(job).where(THIS_JOB), fences)
        _each(connection, record, runs)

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
            _each(connection, RELEASE, [_holder(report) for report in reports if report.release])
            _each(connection, update(run).where(THIS_RUN), [_record(report) for report in reports])
            _each(connection, SUM_UP, [_summary(report) for report in reports])
            _each(connection, delete(run).where(THIS_RUN), trimmed)
        return set()

    def _expiry(self, moment: datetime) -> datetime:
        return moment + timedelta(seconds=self.ttl)


def _judge(offer: ClaimRequest, row: JobState | None, off: set[tuple[str, str]], moment: datetime) -> ClaimVerdict:
    if row is None:
        return ClaimVerdict.UNREGISTERED
    if offer.tick is not None and row.last_tick and row.last_tick.timestamp() >= offer.tick:
        return ClaimVerdict.TAKEN
    if offer.due > moment.timestamp():
        return ClaimVerdict.EARLY
    if offer.due < row.since.timestamp():
        return ClaimVerdict.PAST
    if ("job", offer.name) in off or ("flag", offer.flag) in off:
        return ClaimVerdict.DISABLED
    return ClaimVerdict.STARTED if offer.can_start and not row.held else ClaimVerdict.HELD


def _use_ticks(connection: Connection, judged: list[tuple[ClaimRequest, ClaimVerdict]]) -> None:
    used = [
        {"key": offer.name, "last_tick": _time(offer.tick), "last_verdict": verdict}
        for offer, verdict in judged
        if offer.tick is not None and verdict in (ClaimVerdict.STARTED, ClaimVerdict.DISABLED, ClaimVerdict.HELD)
    ]
    _each(connection, update(job).where(THIS_JOB), used)


def _close_vanished(connection: Connection, rows: list[JobState]) -> None:
    close = update(run).where(THIS_RUN).values(outcome=Outcome.LOST, error=LOST_RUN_ERROR)
    _each(connection, close, [{"key": row.name, "number": row.fence} for row in rows])
    _each(connection, MARK_LOST, [{"key": row.name} for row in rows])


def _holder(report: RunReport) -> dict[str, Any]:
    return {"key": report.name, "holder": report.owner}


def _record(report: RunReport) -> dict[str, Any]:
    columns = ("outcome", "duration", "lag", "error", "failed_rows")
    return {"key": report.name, "number": report.fence} | {name: getattr(report, name) for name in columns}


def _summary(report: RunReport) -> dict[str, Any]:
    outcome = report.outcome
    return _holder(report) | {"last_outcome": outcome, "worked": outcome.did_its_work, "failed": +outcome.is_failure}


def _time(tick: float | None) -> datetime | None:
    return None if tick is None else datetime.fromtimestamp(tick, UTC)


def _each(connection: Connection, statement: Executable, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        connection.execute(statement, rows)
