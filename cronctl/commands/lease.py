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
    RedisOption,
    SourceOption,
    WatchOption,
    YesOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.commands.stores import NamedStores
from cronctl.commands.writes import Write
from cronctl.errors import CronctlError
from cronctl.output.json import print_json

app = new_app("See which jobs hold a lease, and release one safely.", "cronctl lease list --watch")


@app.command("list", epilog="Example: cronctl lease list --watch")
def list_command(
    watch: WatchOption = False,
    db: DatabaseOption = None,
    redis: RedisOption = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List the leases: live, stale (no longer renewed), overrun (past the job's timeout) or expired."""
    project = Project(source, inventory, jobs_only=True)
    named = NamedStores(project, db, redis)

    def show() -> None:
        from cronctl.operate.leases import list_leases, read_leases
        from cronctl.operate.locks import list_locks
        from cronctl.output.leases import print_leases
        from cronctl.output.schedulers import print_locks

        with named.open() as stores:
            locks = list_locks(stores)
            snapshot = read_leases(stores) if stores.releasable or locks is None else None
        leases = list_leases(snapshot, lambda: project.inventory_at_hand) if snapshot else []
        if format is Format.JSON:
            print_json({"database": stores.name, "leases": leases, "locks": locks})
            return
        if stores.releasable:
            print_leases(leases, stores.name)
        if locks is not None:
            print_locks(locks)

    with project.reading_ahead():
        if watch:
            from cronctl.output import watch as watching

            watching.watch(show, as_json=format is Format.JSON)
        else:
            show()


@app.command(epilog="Example: cronctl lease release PayoutService::processOrders --reason 'its worker is gone'")
def release(
    name: Annotated[str | None, typer.Argument(help="The lease, or its job.", show_default=False)] = None,
    expired: Annotated[bool, typer.Option("--expired", help="Every expired lease, in place of NAME.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Even if it has not expired. Needs --owner.")] = False,
    owner: Annotated[str | None, typer.Option("--owner", metavar="OWNER", help="The holder's full owner.")] = None,
    reason: ReasonOption = None,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    db: DatabaseOption = None,
    redis: RedisOption = None,
    source: SourceOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Delete an expired lease, or another scheduler's dead lock. A lease that has not expired needs --force."""
    from cronctl.operate.leases import plan_release, plan_release_expired
    from cronctl.operate.locks import plan_unlock

    if expired == (name is not None):
        raise CronctlError("Give either a lease's name or --expired.")
    if expired and (force or owner):
        raise CronctlError("--expired takes neither --force nor --owner. A lease is forced by name, one at a time.")
    project = Project(source, jobs_only=True)
    with NamedStores(project, db, redis).open() as stores:
        location = stores.name
        unlock = plan_unlock(stores, name, lambda: project.inventory_at_hand) if name else None
        if unlock:
            location, plan = unlock
        elif name is None:
            plan = plan_release_expired(stores)
        else:
            plan = plan_release(stores, name, lambda: project.inventory_at_hand, force=force, owner=owner)
    Write(location, "lease release", reason=reason, yes=yes, dry_run=dry_run, format=format).run(plan)
