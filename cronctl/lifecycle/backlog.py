"""The days that a daily pass will make up at once when its switch is enabled."""

import shlex
from collections.abc import Collection, Sequence

from cronctl.config.lifecycle import Lifecycle
from cronctl.db.database import Database
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory
from cronctl.lifecycle.position import TenantPosition
from cronctl.lifecycle.selection import select_tenants
from cronctl.lifecycle.stamps import column_of, daily_passes, stamp_columns, table_of
from cronctl.runtime.log import error_line
from cronctl.text.words import plural

ALL_AT_ONCE = "runs all those days at once, with their notices and deadlines."


def backlog_notes(
    database: Database,
    lifecycle: Lifecycle,
    inventory: Inventory | None,
    enabled: Collection[str],
    options: Sequence[str],
) -> list[str]:
    """`enabled` are the switches' subjects, and `options` make a command act on this database from any shell."""
    if not enabled:
        return []
    if inventory is None:  # nothing then says which jobs are daily passes
        passes = {stamp.column: stamp.pass_name for stamp in stamp_columns(lifecycle, None)}
    else:
        jobs = [job for job in daily_passes(inventory) if job.flag in enabled or f"job {job.name}" in enabled]
        passes = {column_of(lifecycle, job.name): job.name for job in jobs}
    notes = []
    for column, name in passes.items():
        title = name or f"The daily pass that stamps {column}"
        try:
            selection = select_tenants(database, table_of(lifecycle, column, database))
        except CronctlError as error:  # a missing grant must not keep a switch off
            notes.append(f"{title} may have a backlog, which could not be read: {error_line(error)}")
            continue
        behind = [position for _, position in selection.valid if position.days_due > 0]
        if not behind:
            continue
        backlog = f"{title} has a backlog: {_describe(behind)}."
        if inventory is None:
            notes.append(f"{backlog} If this enables a @daily_pass, it {ALL_AT_ONCE} Beside its source, see them with:")
        else:
            notes.append(f"{backlog} Whatever ticks it skipped, its next {ALL_AT_ONCE} To see what they would do:")
        dry_run = ["cronctl", "lifecycle", "replay", name or "PASS", "--all", "--from", "due", "--dry-run", *options]
        notes.append(f"  {shlex.join(dry_run)}")
    return notes


def _describe(behind: Sequence[TenantPosition]) -> str:
    furthest = max(behind, key=lambda position: position.days_due)
    days = plural(furthest.days_due, "day")
    return f"{plural(len(behind), 'organisation')} behind, by up to {days}, from {furthest.first_due}"
