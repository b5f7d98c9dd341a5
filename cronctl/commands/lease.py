"""cronctl lease"""

from typing import Annotated

import typer

from cronctl.commands.options import (
    DatabaseOption,
    DryRunOption,
    Format,
    FormatOption,
    InventoryOption,
    ReasonOption,
    SourceOption,
    WatchOption,
    YesOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.commands.writes import Write
from cronctl.errors import CronctlError
from cronctl.output.json import print_json

app = new_app("See which jobs hold a lease, and release one safely.", "cronctl lease list --watch")

FORCED = (
    "This does not stop the run. A second run can start beside it at the next tick, and that cannot be undone.",
    "Where the holder is the only worker, its own in-process lock may keep the job blocked until it restarts.",
)


@app.command("list", epilog="Example: cronctl lease list --watch")
def list_leases(
    watch: WatchOption = False,
    db: DatabaseOption = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List the leases: live, stale (no longer renewed), overrun (past the job's timeout) or expired."""
    from cronctl.db.database import open_database
    from cronctl.db.leases import list_leases
    from cronctl.output.leases import print_leases

    project = Project(source, inventory)
    database = open_database(db, project.config)
    declared = project.inventory_at_hand

    def show() -> None:
        leases = list_leases(database, project.config.lease, declared)
        if format is Format.JSON:
            print_json({"database": database.name, "leases": leases})
        else:
            print_leases(leases, database.name)

    if watch:
        from cronctl.output import watch as watching

        watching.watch(show, as_json=format is Format.JSON)
    else:
        show()


@app.command(epilog="Example: cronctl lease release PayoutService::processOrders --reason 'its worker is gone'")
def release(
    name: Annotated[str | None, typer.Argument(help="The lease, as `lease list` names it.", show_default=False)] = None,
    expired: Annotated[bool, typer.Option("--expired", help="Every expired lease, in place of NAME.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Even if it has not expired. Needs --owner.")] = False,
    owner: Annotated[str | None, typer.Option("--owner", metavar="OWNER", help="The holder's full owner.")] = None,
    reason: ReasonOption = None,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    db: DatabaseOption = None,
    source: SourceOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Delete an expired lease. One that has not expired is refused, unless it is forced."""
    from cronctl.db import leases
    from cronctl.db.database import open_database

    if expired == (name is not None):
        raise CronctlError("Give either a lease's name or --expired.")
    if expired and (force or owner):
        raise CronctlError("--expired takes neither --force nor --owner. A lease is forced by name, one at a time.")
    config = Project(source).config
    database = open_database(db, config)
    found = leases.list_leases(database, config.lease)
    write = Write(database, "lease release", reason=reason, yes=yes, dry_run=dry_run, format=format)
    notes = []
    if name is None:
        chosen = [lease for lease in found if lease.state is leases.State.EXPIRED]
        if write.confirm([lease.change for lease in chosen], [] if chosen else ["No lease has expired."]):
            leases.release_expired(write.audit, chosen)
            if left := len(chosen) - len(write.audit.committed):
                notes.append(f"Left alone, because renewed, taken over or released meanwhile: {left}.")
    else:
        lease = leases.choose_for_release(found, name, force=force, owner=owner)
        forced = lease.state is not leases.State.EXPIRED
        if write.confirm([lease.change], FORCED if forced else ["It has expired, so it blocks nothing."]):
            leases.release(write.audit, lease, force=forced)
            if not write.audit.committed:
                notes.append(f"{name} was released meanwhile.")
    write.finish(notes)
