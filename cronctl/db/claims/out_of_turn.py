"""Claiming a run that no due tick asks for: a retry, a trigger, or a run by hand.

These are rare, so they take a transaction. It holds the job's row, as every claim does, which is what makes each
attempt at a tick start once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from cronctl.db.claims.contract import ClaimRequest, ClaimResult, Claims
from cronctl.db.database import Database
from cronctl.db.gaps import INSTANT, JobRow, gaps_with, insert_gaps, take_out, unclaimed
from cronctl.db.outcomes import SUCCESSES, ClaimVerdict, RequestAction
from cronctl.db.tables import job, request, run
from cronctl.db.time import now_plus, read_now

REFUSALS = {
    ClaimVerdict.DISABLED: "it is switched off. `cronctl switch list` shows by whom, and why",
    ClaimVerdict.HELD: "its lease is held, so another run may still be going. `cronctl lease list` shows by whom",
    ClaimVerdict.DOUBLED: "its schedule was changed, and this period has had its run under the old one",
    ClaimVerdict.TAKEN: "this tick has been started or skipped already",
    ClaimVerdict.FORGOTTEN: "the records from the time of this tick have been deleted, so it may have run already",
    ClaimVerdict.PAST: "the job has been switched off or rescheduled since it was asked for",
}
TRY_AGAIN = (ClaimVerdict.HELD, ClaimVerdict.BUSY, ClaimVerdict.EARLY, ClaimVerdict.UNREGISTERED)

TRIGGER_LAPSES = timedelta(minutes=5)  # one that fired long after it was asked for would surprise everybody
IS_UNANSWERED_TRIGGER = (
    (request.c.action == RequestAction.TRIGGER) & request.c.fence.is_(None) & request.c.refusal.is_(None)
)
IS_WAITING_TRIGGER = IS_UNANSWERED_TRIGGER & (request.c.requested > now_plus(-TRIGGER_LAPSES.total_seconds()))


@dataclass(frozen=True, kw_only=True)
class ExtraRun:
    job: str
    tick: datetime | None
    due: datetime  # when it was asked for, or when the retry's delay ends
    requested_by: str | None = None
    trigger: int | None = None  # the request's id
    retry_of: int | None = None  # the fence of the run that failed


class ExtraClaim(NamedTuple):
    result: ClaimResult
    attempt: int = 1


def claim_extra(
    claims: Claims,
    connection: Connection,
    extra: ExtraRun,
    *,
    owner: str,
    flag: str | None,
    retry_delay: Callable[[int], float | None] = lambda attempt: None,
) -> ExtraClaim:
    """`retry_delay` gives the wait after each attempt, and None after the last."""
    locked = select(job).where(job.c.name == extra.job).with_for_update(key_share=True, skip_locked=True)
    row = connection.execute(locked).first()
    if row is None:
        return _refused(connection, extra, ClaimVerdict.BUSY)
    attempts = attempts_at(connection, extra.job, extra.tick)
    attempt = 1 + max((each.attempt for each in attempts), default=0)
    verdict = _why_not(connection, extra, row, attempts)
    if not verdict and extra.retry_of and retry_delay(attempt - 1) is None:  # the job no longer asks for so many
        verdict = ClaimVerdict.TAKEN
    if verdict:
        return _refused(connection, extra, verdict)

    due = extra.due
    if not extra.retry_of and not extra.trigger:  # its process may not know the database's time to the millisecond
        due = read_now(connection)
    result = claims.claim_on(connection, [ClaimRequest(extra.job, owner, flag, None, due.timestamp())])
    verdict, fence = result.verdicts[extra.job]
    if fence is None:
        return _refused(connection, extra, verdict)
    details: dict[str, object] = {"tick": extra.tick, "attempt": attempt, "requested_by": extra.requested_by}
    if extra.tick:
        _use_tick(claims, connection, row, extra.tick)
        _drop_retries(connection, extra.job, [each.fence for each in attempts])
        details["retry_delay"] = retry_delay(attempt)
    connection.execute(update(run).filter_by(job=extra.job, fence=fence).values(details))
    if extra.trigger:
        connection.execute(update(request).filter_by(id=extra.trigger).values(fence=fence))
    return ExtraClaim(result, attempt)


def attempts_at(connection: Connection, name: str, tick: datetime | None) -> Sequence[JobRow]:
    if tick is None:
        return []
    return connection.execute(select(run).filter_by(job=name, tick=tick).order_by(run.c.fence)).all()


def read_attempt(database: Database, name: str, fence: int) -> int:
    with database.glance() as connection:
        attempt: int = connection.execute(select(run.c.attempt).filter_by(job=name, fence=fence)).scalar_one()
    return attempt


def why_tick_cannot_run(
    connection: Connection, row: JobRow, tick: datetime, attempts: Sequence[JobRow]
) -> ClaimVerdict | None:
    if any(each.outcome in SUCCESSES for each in attempts):
        return ClaimVerdict.TAKEN
    if attempts or row.last_tick is None or tick > row.last_tick or gaps_with(connection, row, tick):
        return None
    oldest = connection.execute(select(run).filter_by(job=row.name).order_by(run.c.fence).limit(1)).first()
    if oldest and oldest.fence > 1 and oldest.started > tick:
        return ClaimVerdict.FORGOTTEN
    return None


def _why_not(connection: Connection, extra: ExtraRun, row: JobRow, attempts: Sequence[JobRow]) -> ClaimVerdict | None:
    if extra.trigger:
        waiting = select(request.c.id).where(request.c.id == extra.trigger, IS_WAITING_TRIGGER)
        if connection.scalar(waiting) is None:
            return ClaimVerdict.TAKEN
    if extra.retry_of:
        if not any(each.fence == extra.retry_of and each.retry_delay is not None for each in attempts):
            return ClaimVerdict.TAKEN
    elif any(each.started > extra.due for each in attempts):  # whoever asked did not know of that attempt
        return ClaimVerdict.TAKEN
    if extra.tick:
        return why_tick_cannot_run(connection, row, extra.tick, attempts)
    return None


def _refused(connection: Connection, extra: ExtraRun, verdict: ClaimVerdict) -> ExtraClaim:
    """A retry or a trigger that cannot start now or later is closed, so that it never fires unexpectedly."""
    if verdict not in TRY_AGAIN:
        if extra.retry_of:
            _drop_retries(connection, extra.job, [extra.retry_of])
        if extra.trigger:
            waiting = update(request).where(request.c.id == extra.trigger, IS_WAITING_TRIGGER)
            connection.execute(waiting.values(refusal=REFUSALS[verdict]))
    return ExtraClaim(ClaimResult(read_now(connection).timestamp(), {extra.job: (verdict, None)}))


def _drop_retries(connection: Connection, name: str, fences: Sequence[int]) -> None:
    if fences:
        connection.execute(update(run).where(run.c.job == name, run.c.fence.in_(fences)).values(retry_delay=None))


def _use_tick(claims: Claims, connection: Connection, row: JobRow, tick: datetime) -> None:
    """So that no catch-up runs it again, and no gap still counts it."""
    for gap in gaps_with(connection, row, tick):
        take_out(claims.database, connection, gap, tick)
    if row.last_tick is None or tick > row.last_tick:
        passed_over = unclaimed(row, tick - INSTANT)
        insert_gaps(claims.database, connection, [gap for gap in passed_over if gap.stretch()])
        connection.execute(update(job).filter_by(name=row.name).values(last_tick=tick))
