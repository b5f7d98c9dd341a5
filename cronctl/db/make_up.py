"""Which tick a run by hand stands for, and why one may be refused."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, select

from cronctl.db.gaps import CLAIM_SECONDS, JobRow, gaps_with
from cronctl.db.outcomes import FAILURES, ClaimVerdict, Outcome
from cronctl.db.processes import read_live_processes
from cronctl.db.runs import any_succeeded, attempts_at
from cronctl.db.tables import job, run
from cronctl.db.time import read_now
from cronctl.errors import CronctlError
from cronctl.schedule import load_zone, parse

REFUSALS = {
    ClaimVerdict.DISABLED: "it is switched off. `cronctl switch list` shows by whom, and why",
    ClaimVerdict.HELD: "its lease is held, so another run may still be going. `cronctl lease list` shows by whom",
    ClaimVerdict.DOUBLED: "its schedule was changed, and this period has had its run under the old one",
    ClaimVerdict.TAKEN: "this tick has been started or skipped already",
    ClaimVerdict.FORGOTTEN: "the records from the time of this tick have been deleted, so it may have run already",
    ClaimVerdict.PAST: "the job has been switched off or rescheduled since it was asked for",
}


def owed_tick(connection: Connection, name: str) -> datetime | None:
    """The job's latest tick, if that was missed or has failed. Left open, it would run again after the run by hand."""
    row = connection.execute(select(job).filter_by(name=name)).first()
    if row is None or not row.schedule or row.scope == "both":
        return None
    now = read_now(connection).timestamp()
    latest = parse(row.schedule).previous_tick(now - row.spread, load_zone(row.timezone))
    if latest is None:
        return None
    tick, due = datetime.fromtimestamp(latest, UTC), latest + row.spread
    attempts = attempts_at(connection, name, tick)
    gaps = gaps_with(connection, row, tick)
    if attempts:
        is_owed = attempts[-1].outcome in (*FAILURES, Outcome.RUNNING)  # one that really runs holds its lease
    elif gaps:
        is_owed = gaps[0].reason.outcome is Outcome.MISSED
    else:
        is_open = due >= row.since.timestamp() and (row.last_tick is None or row.last_tick < tick)
        is_served = any(name in process.enabled for process in read_live_processes(connection))
        is_owed = is_open and not (is_served and now - due < CLAIM_SECONDS)
    return tick if is_owed else None


def check_tick(name: str, expression: str | None, timezone: str, tick: datetime, now: datetime) -> None:
    """A time that is no tick would leave the real one open."""
    if not expression:
        raise CronctlError(f"{name} has no schedule, and so no ticks. Leave --tick out.")
    zone = load_zone(timezone)
    written = tick.astimezone(zone).isoformat()
    if tick > now:
        raise CronctlError(f"The tick {written} has not come yet.")
    latest = parse(expression).previous_tick(tick.timestamp(), zone)
    if latest != tick.timestamp():
        hint = ""
        if latest is not None:
            hint = f" The one before that is {datetime.fromtimestamp(latest, zone).isoformat()}."
        raise CronctlError(f"{written} is no tick of {name}, which runs at `{expression}` in {timezone}.{hint}")


def why_tick_cannot_run(
    connection: Connection, row: JobRow, tick: datetime, attempts: Sequence[JobRow]
) -> ClaimVerdict | None:
    if any_succeeded(attempts):
        return ClaimVerdict.TAKEN
    if attempts or row.last_tick is None or tick > row.last_tick or gaps_with(connection, row, tick):
        return None
    oldest = connection.execute(select(run).filter_by(job=row.name).order_by(run.c.fence).limit(1)).first()
    if oldest and oldest.fence > 1 and oldest.started > tick:
        return ClaimVerdict.FORGOTTEN
    return None
