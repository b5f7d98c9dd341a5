"""A job that seems to have been renamed: it is new, and has the schedule of one that the last release had.

That is only a likeness, so the new name never runs a tick of the old one by itself.
"""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, update

from cronctl.db.database import Database
from cronctl.db.declarations import JobRecord, read_job_rows
from cronctl.db.gaps import INSTANT, Gap, JobRow, SwitchTimes, insert_gaps, unclaimed_by
from cronctl.db.outcomes import GapReason
from cronctl.db.processes import read_recent_processes
from cronctl.db.tables import job


def notice_renames(
    database: Database, connection: Connection, process_id: str, added: Sequence[JobRecord], moment: datetime
) -> list[str]:
    """Records a tick that fell between the two releases as missed by the new name. Returns warnings for the log."""
    added = [new for new in added if new.scope != "both"]
    if not added:
        return []
    processes = read_recent_processes(connection)
    booting = next((each for each in processes if each.id == process_id), None)
    if booting is None:
        return []
    earlier = [each for each in processes if each is not booting and each.is_release_of(booting)]
    if not earlier:
        return []
    dropped = [old for old in read_job_rows(connection, earlier[-1].code - booting.code) if old.scope != "both"]
    warnings = []
    for new in added:
        alike = [old for old in dropped if (old.schedule, old.timezone) == (new.schedule, new.timezone)]
        if len(alike) != 1:
            continue
        old = alike[0]
        if any(each.is_live and old.name in each.enabled for each in earlier):
            risk = "both run each tick until the old release has stopped"
        else:
            risk = "its retries and any switch by name stay behind"
            warnings += _pass_on_missed_tick(database, connection, old, new.name, moment)
        warnings.append(
            f'{new.name} is new, and has the schedule of {old.name}. If that was renamed, {risk}. `name="{old.name}"`'
            " keeps it one job"
        )
    return warnings


def _pass_on_missed_tick(
    database: Database, connection: Connection, old: JobRow, name: str, moment: datetime
) -> list[str]:
    """The latest only, as in a catch-up. The old name gives it up, or a rollback would run it a second time."""
    gaps = unclaimed_by(old, moment, SwitchTimes(connection))
    if not gaps or gaps[-1].reason is not GapReason.MISSED:
        return []
    stretch = gaps[-1].stretch()
    assert stretch  # a gap without a tick is left out
    missed = Gap(name, stretch.last, stretch.last - INSTANT, GapReason.UNDEPLOYED, old.schedule, old.timezone, 0)
    unchanged = update(job).filter_by(name=old.name, last_tick=old.last_tick, since=old.since)
    if not connection.execute(unchanged.values(since=moment)).rowcount:
        return []
    insert_gaps(database, connection, [*gaps, missed])
    return [f"{name} missed {stretch.words}"]
