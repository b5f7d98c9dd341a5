"""`cronctl inventory`."""

import os
from enum import StrEnum
from typing import Annotated

import typer

from cronctl.commands.options import InventoryOption, PathArgument, new_app
from cronctl.commands.project import Project
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory, Role, Scope
from cronctl.output.json import print_json
from cronctl.output.terminal import Styled, complain, say

app = new_app()
FILTERS, DOCUMENT = "Filters (each may be repeated)", "The generated document"


class InventoryFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"
    CSV = "csv"


@app.command(epilog="Example: cronctl inventory --role worker --name payout")
def inventory(
    path: PathArgument = None,
    format: Annotated[InventoryFormat, typer.Option("--format", help="How to print the jobs.")] = InventoryFormat.TABLE,
    saved: InventoryOption = None,
    scope: Annotated[list[Scope] | None, typer.Option(help="Jobs of this scope.", rich_help_panel=FILTERS)] = None,
    role: Annotated[list[Role] | None, typer.Option(help="Jobs that this role runs.", rich_help_panel=FILTERS)] = None,
    flag: Annotated[
        list[str] | None, typer.Option(help="Jobs with this flag, by key or value.", rich_help_panel=FILTERS)
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(help="Jobs whose name holds this text or matches this glob.", rich_help_panel=FILTERS),
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Update docs/cron-jobs.md.", rich_help_panel=DOCUMENT)] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if it is stale.", rich_help_panel=DOCUMENT)] = False,
) -> None:
    """List every scheduled job that the source declares."""
    from cronctl.source.filters import Filters
    from cronctl.source.read import no_jobs

    project, filters = Project(path, saved), Filters(scope or (), role or (), flag or (), name or ())
    if write or check:
        if filters.given or saved or format is not InventoryFormat.TABLE or (write and check):
            raise CronctlError("--write and --check take no other option: the document covers every job in the source.")
        return _keep_document(project, write=write)
    whole = project.inventory
    if not whole.jobs:
        complain("warning", no_jobs(saved or path or project.root))
    shown = filters.apply(whole)
    if format is InventoryFormat.JSON:
        print_json(vars(shown) | ({"filters": filters.given} if filters.given else {}))
    elif whole.jobs or format is InventoryFormat.CSV:
        _print(project, shown, format, len(whole.jobs) if filters.given else None)
    if not whole.complete:
        raise CronctlError("A file that may hold a job was not read, so this list may be short.")
    return None


def _print(project: Project, shown: Inventory, format: InventoryFormat, out_of: int | None) -> None:
    from cronctl.document.listing import Listing
    from cronctl.output.inventory import print_inventory, print_inventory_csv

    if format is InventoryFormat.CSV:
        print_inventory_csv(shown.jobs)
    elif format is InventoryFormat.MARKDOWN:
        from cronctl.document.content import render
        from cronctl.lint import Application
        from cronctl.lint.flags import excuses

        application = Application(project.inventory, project.config, project.root)
        print(render(Listing(shown.jobs), excuses(application), out_of))
    else:
        print_inventory(Listing(shown.jobs), out_of)


def _keep_document(project: Project, *, write: bool) -> None:
    from cronctl.lint import Application
    from cronctl.lint.stale_document import expected_region, read_document, require_whole

    application = Application.read(project.source or project.root, project.config)
    for problem in application.inventory.problems:
        complain("warning", f"{problem.file}: {problem.reason}")
    require_whole(application)
    document, content = read_document(application), expected_region(application)
    name = os.path.relpath(document.file)
    if document.holds(content):
        say(f"{name} is up to date.")
    elif write:
        document.holding(content).save()
        say(f"Wrote {name}.")
    else:
        stale = document.region is not None
        for line in document.difference(content) if stale else ():
            say(Styled(line, "green" if line[0] == "+" else "red" if line[0] == "-" else None))
        say(f"{name} {'is out of date' if stale else 'has not been generated'}. Run `cronctl inventory --write`.")
        raise typer.Exit(1)
