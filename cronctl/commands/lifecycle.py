"""cronctl lifecycle"""

from typing import Annotated

import typer

from cronctl.commands.options import DatabaseOption, Format, FormatOption, InventoryOption, SourceOption, new_app
from cronctl.commands.project import Project
from cronctl.commands.writes import Write, WriteOptions
from cronctl.errors import CronctlError
from cronctl.output.json import print_json

app = new_app("Inspect and replay each organisation's daily pass.", "cronctl lifecycle status --behind")

DAY_HELP = "YYYY-MM-DD, today, yesterday, or days from the organisation's today, as in -7 or +30. By default today."
PassArgument = Annotated[
    str | None,
    typer.Argument(metavar="[PASS]", help="A daily pass on cronctl's scheduler, named as any job."),
]
OrgOption = Annotated[list[str] | None, typer.Option("--org", metavar="ID", help="An organisation. Repeatable.")]


@app.command(epilog="Example: cronctl lifecycle status --behind")
def status(
    name: PassArgument = None,
    org: OrgOption = None,
    behind: Annotated[bool, typer.Option("--behind", help="Leave out the organisations that are current.")] = False,
    db: DatabaseOption = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show each organisation's local day and stamp. Exit 1 if one is late or unreadable, or has lost effects."""
    project = Project(source, inventory, jobs_only=True)
    lifecycle = project.config.lifecycle
    with project.reading_ahead():
        from cronctl.db.database import open_database
        from cronctl.lifecycle.stamps import require_tenants, stamp_columns, stamp_named
        from cronctl.lifecycle.status import read_lost_effects, read_status
        from cronctl.output.lifecycle import print_lost_effects, print_statuses, status_json

        require_tenants(lifecycle)
        database = open_database(db, project.config)
        stamps = stamp_columns(lifecycle, project.inventory_at_hand)
    if name:
        name = project.job_name(name, [stamp.pass_name for stamp in stamps if stamp.pass_name])
        stamps = [stamp_named(stamps, name)]
    statuses = [read_status(database, lifecycle, stamp, org or (), behind_only=behind) for stamp in stamps]
    lost = read_lost_effects(database, name, org or ())
    if format is Format.JSON:
        print_json({"database": database.name, **status_json(statuses, lost)})
    else:
        print_statuses(statuses, database.name)
        print_lost_effects(lost)
    if lost or any(status.has_errors for status in statuses):
        raise typer.Exit(1)


@app.command(epilog="Example: cronctl lifecycle replay subscription_lifecycle --org 42 --to +30 --dry-run")
def replay(
    name: PassArgument = None,
    org: OrgOption = None,
    every: Annotated[bool, typer.Option("--all", help="Every organisation, in place of --org.")] = False,
    first: Annotated[str | None, typer.Option("--from", metavar="DAY", help=f"The first day: due, {DAY_HELP}")] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="DAY", help="The last day. By default today.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Run PASS even if it is switched off.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Run PASS's days and roll them back. Without PASS, only preview.")
    ] = False,
    allow_network: Annotated[
        bool, typer.Option("--allow-network", help="Let a dry run's requests and mail really go out.")
    ] = False,
    db: DatabaseOption = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    *,
    consent: WriteOptions,
) -> None:
    """Run days of PASS here and now. Without PASS, set stamps back so that the application reruns today."""
    from cronctl.commands.replays import PASS_TIMEOUTS, rerun_today, run_days
    from cronctl.db.database import DEFAULT_TIMEOUTS, open_database
    from cronctl.lifecycle.selection import DayRange
    from cronctl.lifecycle.stamps import require_tenants

    if every == bool(org):
        raise CronctlError("Give either --org ID, which can be repeated, or --all.")
    day_range = DayRange.parse(first, last)
    project = Project(source, inventory)
    require_tenants(project.config.lifecycle)
    database = open_database(db, project.config, timeouts=PASS_TIMEOUTS if name else DEFAULT_TIMEOUTS)
    write = Write(database.name, "lifecycle replay", consent)
    ids = org or ()
    if name:
        is_complete = run_days(project, database, write, name, ids, day_range, force=force, allow_network=allow_network)
    else:
        is_complete = rerun_today(project, database, write, ids, day_range)
    if not is_complete:
        raise typer.Exit(1)


@app.command(epilog="Example: cronctl lifecycle resend 1207 --stage last_day --reason 'the email bounced'")
def resend(
    id: Annotated[str, typer.Argument(help="The row, in the table of `lifecycle.notices`.")],
    stage: Annotated[
        str | None,
        typer.Option("--stage", metavar="STAGE", help="Only from this stage. Needed to go back a second time."),
    ] = None,
    db: DatabaseOption = None,
    source: SourceOption = None,
    *,
    consent: WriteOptions,
) -> None:
    """Set one row's notice stage back by one, so that the application sends that notice again."""
    from cronctl.db.database import open_database
    from cronctl.lifecycle.resend import WHAT_FOLLOWS, plan_resend

    config = Project(source).config
    database = open_database(db, config)
    plan = plan_resend(database, config.lifecycle, id, stage)
    write = Write(database.name, "lifecycle resend", consent)
    if write.confirm([plan.change], [WHAT_FOLLOWS]):
        plan.apply(database, write.audit)
    write.finish(undo=database.client_command(plan.undo), undo_before="it is sent")
