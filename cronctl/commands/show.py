"""`cronctl show`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from cronctl.commands.options import DatabaseOption, Format, FormatOption, InventoryOption, SourceOption, new_app
from cronctl.commands.project import Project
from cronctl.jobs import find_jobs
from cronctl.output.json import print_json
from cronctl.output.terminal import say

app = new_app()


@app.command(epilog="Example: cronctl show PayoutService::processOrders")
def show(
    job: Annotated[str, typer.Argument(help="Its name, run-time name, Class::method or method.", show_default=False)],
    count: Annotated[int, typer.Option("--count", min=1, max=1000, help="How many next runs to show.")] = 3,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    db: DatabaseOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show one job: its source, schedule, next runs, roles and flag, and its state where a database is named."""
    from cronctl.commands.show_state import database_parts
    from cronctl.output.job import Profile, print_fields

    project = Project(source, inventory)
    found = project.inventory
    jobs = find_jobs(found.jobs, job)
    profiles = [Profile.of(one, found, datetime.now(UTC), count) for one in jobs]
    shown = zip(profiles, database_parts(project, db, jobs), strict=True)
    if format is Format.JSON:
        print_json({"jobs": [profile.json() | state for profile, (_, state) in shown]})
    else:
        for index, (profile, (state_fields, _)) in enumerate(shown):
            if index:
                say()
            print_fields(profile.job.name, {**profile.fields(), **state_fields})
    if not found.complete:
        raise typer.Exit(2)
