"""What enabling a switch means for the ticks of cronctl's scheduler."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, Select, null, select, update

from cronctl.backends.snapshot import SwitchKey
from cronctl.db.database import Database, existing_tables
from cronctl.db.gaps import JobRow, SwitchTimes, insert_gaps, read_gaps, unclaimed_by
from cronctl.db.outcomes import GapReason, Outcome
from cronctl.db.session import SqlSession
from cronctl.db.tables import gap, job
from cronctl.db.time import read_now
from cronctl.schedule import load_zone, parse
from cronctl.text.words import format_moment, plural

MOST_NOTES = 10


def _stopped_by(keys: Sequence[SwitchKey]) -> Select[JobRow]:
    flags = [key.name for key in keys if key.kind == "flag"]
    names = [key.name for key in keys if key.kind == "job"]
    columns = job.c["name", "scope", "flag", "schedule", "timezone", "spread", "since", "last_tick", "fence"]
    query = select(*columns, job.c.disabled_by_environment)
    return query.where(job.c.flag.in_(flags) | job.c.name.in_(names)).order_by(job.c.name)


def resume(database: Database, connection: Connection, keys: Sequence[SwitchKey]) -> None:
    """Before the switches are deleted. No tick from before now may be caught up, so each that is open is recorded."""
    tables = existing_tables(connection, job.name, gap.name)
    if job.name not in tables:
        return
    rows = connection.execute(_stopped_by(keys).with_for_update(key_share=True)).all()
    moment = read_now(connection)
    if gap.name in tables:
        switches = SwitchTimes(connection)
        insert_gaps(database, connection, [each for row in rows for each in unclaimed_by(row, moment, switches)])
    connection.execute(update(job).where(job.c.name.in_([row.name for row in rows])).values(since=moment))


def resume_notes(session: SqlSession, keys: Sequence[SwitchKey]) -> list[str]:
    """For the preview: what each job has skipped, and when it runs next."""
    if not session.can_read(job.name):
        return []
    has_revision_3 = session.has_table(gap.name)
    doubled_tick = job.c.doubled_tick if has_revision_3 else null().label("doubled_tick")
    rows = [row for row in session.connection.execute(_stopped_by(keys).add_columns(doubled_tick)) if row.schedule]
    switches = SwitchTimes(session.connection, can_end=has_revision_3)
    enabled = {(key.kind, key.name) for key in keys}
    notes = []
    for row in rows[:MOST_NOTES]:
        future = f"Its next run is at {_next_run(row, session.now)}."
        if switches.stopping(row.name, row.flag) - enabled:
            future = "Another switch keeps it off."
        notes.append(f"{_skipped(session, row, switches)}{future}")
    if len(rows) > MOST_NOTES:
        notes.append(f"`cronctl history --outcome skipped` shows the {plural(len(rows) - MOST_NOTES, 'other job')}.")
    return notes


def _skipped(session: SqlSession, row: JobRow, switches: SwitchTimes) -> str:
    if row.scope == "both" or not session.can_read(gap.name):
        return f"{row.name} does not catch up. "
    is_of_this_pause = (gap.c.fence == row.fence) & (gap.c.ends >= row.since) & (gap.c.reason == GapReason.DISABLED)
    gaps = read_gaps(session.connection, gap.c.job == row.name, is_of_this_pause)
    gaps += unclaimed_by(row, session.now, switches)
    stretches = [each.stretch() for each in gaps if each.reason.outcome is Outcome.SKIPPED]
    skipped = [stretch for stretch in stretches if stretch]
    if not skipped:
        return f"{row.name} has skipped no tick. "
    whole = skipped[0]._replace(last=skipped[-1].last, ticks=sum(stretch.ticks for stretch in skipped))
    return f"{row.name} has skipped {whole.words}, which only `cronctl trigger --tick` makes up. "


def _next_run(row: JobRow, now: datetime) -> str:
    after = max(now, row.doubled_tick or now)
    tick = parse(row.schedule).next_tick(after.timestamp() - row.spread, load_zone(row.timezone))
    if tick is None:
        return "no time"
    return format_moment(datetime.fromtimestamp(tick + row.spread, UTC), now)
