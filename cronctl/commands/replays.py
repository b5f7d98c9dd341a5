"""The two forms of `lifecycle replay`. Each returns whether it did everything that was asked."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial

from cronctl.backends.registry import open_stores
from cronctl.commands.options import Format
from cronctl.commands.project import Project
from cronctl.commands.writes import Write
from cronctl.db.connecting import Timeouts
from cronctl.db.database import Database
from cronctl.db.effects import keeps_effects
from cronctl.db.tenants import LOCK_SECONDS
from cronctl.lifecycle.replay import Replay, find_pass
from cronctl.lifecycle.rewind import Rewind
from cronctl.lifecycle.selection import DayRange, TenantSelection, select_tenants
from cronctl.lifecycle.stamps import stamp_columns, table_of
from cronctl.operate.switches import refuse_if_switched_off
from cronctl.output import replay as output
from cronctl.output.terminal import complain
from cronctl.runtime.awaiting import background_loop
from cronctl.runtime.dry_run.watch import Watch

INTERRUPTED = "Interrupted. Committed days stay so. The same command runs the rest, but no effect that was cut off."
NO_RECORD = "Until `cronctl db upgrade` has run here, `status` cannot report an effect that fails or is cut off."
PASS_TIMEOUTS = Timeouts(lock=LOCK_SECONDS, statement=0)  # as in a tick


def rerun_today(project: Project, database: Database, write: Write, ids: Sequence[str], day_range: DayRange) -> bool:
    stamp = stamp_columns(project.config.lifecycle, project.inventory_at_hand)[0]  # that of `tenants.day`
    table = table_of(project.config.lifecycle, stamp.column, database)
    selection = select_tenants(database, table, ids)
    rewind = Rewind(table, stamp, selection, day_range)
    output.print_invalid_tenants(selection)
    if write.confirm(rewind.changes(), output.rewind_notes(rewind)):
        rewind.apply(database, write.audit)
    undo = []
    if len(rewind.done) <= output.MAX_NAMED:
        undo = database.client_command(" ".join(rewind.undo()))
    write.finish(
        output.rewound_notes(rewind),
        undo,
        undo_before="that tick",
        extra={"next_tick": stamp.next_tick(selection.now), **_left_out(selection)},
    )
    return not selection.invalid and not rewind.changed_meanwhile


def run_days(
    project: Project,
    database: Database,
    write: Write,
    name: str,
    ids: Sequence[str],
    day_range: DayRange,
    *,
    force: bool,
    allow_network: bool,
) -> bool:
    dry_run = write.dry_run
    watch = Watch(background_loop, allow_network=allow_network)
    if dry_run:
        from cronctl.runtime.dry_run import guards

        guards.install()
    with redirect_stdout(sys.stderr):  # what the application prints is no part of the result
        daily_pass, flag = find_pass(project.config, database, partial(project.job_name, name))
    selection = select_tenants(database, daily_pass.tenants, ids)
    replay = Replay(daily_pass, selection, day_range, dry_run=dry_run)
    if not (dry_run or force):
        with open_stores(database, project.config) as stores:
            refuse_if_switched_off(stores, daily_pass.name, flag)
    output.print_invalid_tenants(selection)
    notes = output.replay_notes(replay, is_sqlite=database.is_sqlite)
    if not (dry_run or keeps_effects(database)):
        notes.append(NO_RECORD)
    confirmed = write.confirm(replay.changes(), notes)
    try:
        with output.progress(replay) as advance, redirect_stdout(sys.stderr):
            if dry_run:
                replay.run_and_roll_back(database, watch, advance)
            elif confirmed:
                replay.run(database, write.audit, project.config, advance)
    except KeyboardInterrupt:
        complain("warning", "Interrupted." if dry_run else INTERRUPTED)
        raise
    finally:
        if write.format is Format.TABLE:
            output.print_days(replay)
        output.print_failures(replay)
        write.finish(
            summary=output.summary(replay, allow_network=allow_network),
            extra=output.replay_json(replay) | _left_out(selection),
        )
    return not selection.invalid and not replay.failures


def _left_out(selection: TenantSelection) -> dict[str, object]:
    return {"left_out": [{"id": str(row.id), "problem": why.reason} for row, why in selection.invalid]}
