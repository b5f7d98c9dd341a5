"""The days that a daily pass will make up at once when its switch is enabled."""

import shlex
from collections.abc import Collection, Sequence

from cronctl.config.lifecycle import Lifecycle
from cronctl.db.database import Database
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory
from cronctl.lifecycle.position import TenantPosition
from cronctl.lifecycle.selection import select_tenants
from cronctl.lifecycle.stamps import column_of, daily_passes, table_of
from cronctl.runtime.log import first_line
from cronctl.text.words import plural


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
    if inventory is None:
        return ["If this enables a daily pass, it makes up its days at once. `cronctl lifecycle status` shows them."]
    notes = []
    for job in daily_passes(inventory):
        if job.flag in enabled or f"job {job.name}" in enabled:
            try:
                selection = select_tenants(database, table_of(lifecycle, column_of(lifecycle, job.name), database))
            except CronctlError as error:  # a missing grant must not keep a switch off
                notes.append(f"{job.name} is a daily pass, whose backlog is not known: {first_line(error)}")
            else:
                notes += _describe(job.name, [position for _, position in selection.valid], options)
    return notes


def _describe(name: str, positions: Sequence[TenantPosition], options: Sequence[str]) -> list[str]:
    behind = [position for position in positions if position.days_due > 0]
    if not behind:
        return []
    furthest = max(behind, key=lambda position: position.days_due)
    dry_run = ["cronctl", "lifecycle", "replay", name, "--all", "--from", "due", "--dry-run", *options]
    return [
        f"{name} has a backlog: {plural(len(behind), 'organisation')} behind, by up to "
        f"{plural(furthest.days_due, 'day')}, from {furthest.first_due}. Its next tick runs all those days at once, "
        "with their notices and deadlines. To see first what they would do:",
        f"  {shlex.join(dry_run)}",
    ]
