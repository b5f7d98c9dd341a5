"""Claiming a run that no due tick asks for: a retry, a trigger, or a run by hand.

These are rare, so they take a transaction. It holds the job's row, as every claim does, which is what makes each
attempt at a tick start once.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from cronctl.db.claims.contract import ClaimRequest, ClaimResult, Claims
from cronctl.db.gaps import INSTANT, JobRow, gaps_with, insert_gaps, take_out, unclaimed
from cronctl.db.make_up import REFUSALS, why_tick_cannot_run
from cronctl.db.outcomes import ClaimVerdict
from cronctl.db.requests import IS_WAITING_TRIGGER, ExtraRun
from cronctl.db.runs import attempts_at, drop_retries
from cronctl.db.tables import job, request, run
from cronctl.db.time import read_now

TRY_AGAIN = (ClaimVerdict.HELD, ClaimVerdict.BUSY, ClaimVerdict.EARLY, ClaimVerdict.UNREGISTERED)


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
        drop_retries(connection, extra.job, [each.fence for each in attempts])
        details["retry_delay"] = retry_delay(attempt)
    connection.execute(update(run).filter_by(job=extra.job, fence=fence).values(details))
    if extra.trigger:
        connection.execute(update(request).filter_by(id=extra.trigger).values(fence=fence))
    return ExtraClaim(result, attempt)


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
            drop_retries(connection, extra.job, [extra.retry_of])
        if extra.trigger:
            waiting = update(request).where(request.c.id == extra.trigger, IS_WAITING_TRIGGER)
            connection.execute(waiting.values(refusal=REFUSALS[verdict]))
    return ExtraClaim(ClaimResult(read_now(connection).timestamp(), {extra.job: (verdict, None)}))


def _use_tick(claims: Claims, connection: Connection, row: JobRow, tick: datetime) -> None:
    """So that no catch-up runs it again, and no gap still counts it."""
    for gap in gaps_with(connection, row, tick):
        take_out(claims.database, connection, gap, tick)
    if row.last_tick is None or tick > row.last_tick:
        passed_over = unclaimed(row, tick - INSTANT)
        insert_gaps(claims.database, connection, [gap for gap in passed_over if gap.stretch()])
        connection.execute(update(job).filter_by(name=row.name).values(last_tick=tick))
