"""cronctl lease"""

from typing import Annotated

import typer

from cronctl.commands.options import Format, FormatOption, WatchOption, new_app
from cronctl.commands.stores import StoreOptions
from cronctl.commands.writes import Write, WriteOptions
from cronctl.errors import CronctlError
from cronctl.output.json import print_json

app = new_app("See which jobs hold a lease, and release one safely.", "cronctl lease list --watch")


@app.command("list", epilog="Example: cronctl lease list --watch")
def list_command(watch: WatchOption = False, format: FormatOption = Format.TABLE, *, named: StoreOptions) -> None:
    """List the leases: live, stale (no longer renewed), overrun (past the job's timeout) or expired."""
    project = named.project

    def show() -> None:
        from cronctl.operate.leases import list_leases, read_leases
        from cronctl.operate.locks import list_locks
        from cronctl.output.leases import print_leases
        from cronctl.output.schedulers import print_locks

        with named.open() as stores:
            locks = list_locks(stores)
            snapshot = read_leases(stores) if stores.lease_table or locks is None else None
        leases = list_leases(snapshot, lambda: project.inventory_at_hand) if snapshot else []
        if format is Format.JSON:
            print_json({"database": stores.name, "leases": leases, "locks": locks})
            return
        if stores.lease_table:
            print_leases(leases, stores.name)
        if locks is not None:
            print_locks(locks)

    with project.reading_ahead():
        if watch:
            named.watch(show, format)
        else:
            show()


@app.command(epilog="Example: cronctl lease release PayoutService::processOrders --reason 'its worker is gone'")
def release(
    name: Annotated[str | None, typer.Argument(help="The lease, or its job.")] = None,
    expired: Annotated[bool, typer.Option("--expired", help="Every expired lease, in place of NAME.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Even if it may be in use. Needs --owner.")] = False,
    owner: Annotated[str | None, typer.Option("--owner", metavar="OWNER", help="The holder's full owner.")] = None,
    *,
    consent: WriteOptions,
    named: StoreOptions,
) -> None:
    """Delete an expired lease, or another scheduler's dead lock. One that may still be in use needs --force."""
    from cronctl.operate.leases import plan_release, plan_release_expired
    from cronctl.operate.locks import plan_unlock

    if expired == (name is not None):
        raise CronctlError("Give either a lease's name or --expired.")
    if expired and (force or owner):
        raise CronctlError("--expired takes neither --force nor --owner. A lease is forced by name, one at a time.")
    project = named.project
    with named.open() as stores:
        location = stores.name
        unlock = (
            plan_unlock(stores, name, lambda: project.inventory_at_hand, force=force, owner=owner) if name else None
        )
        if unlock:
            location, plan = unlock
        elif name is None:
            plan = plan_release_expired(stores)
        else:
            plan = plan_release(stores, name, lambda: project.inventory_at_hand, force=force, owner=owner)
    Write(location, "lease release", consent).run(plan)
