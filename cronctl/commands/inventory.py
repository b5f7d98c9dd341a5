"""`cronctl inventory`."""

import os
from enum import StrEnum
from typing import Annotated

import typer

from cronctl.commands.options import FORMAT_HELP, InventoryOption, PathArgument, new_app
from cronctl.commands.project import Project
from cronctl.errors import CronctlError
from cronctl.jobs import Role, Scope
from cronctl.output.json import print_json
from cronctl.output.terminal import Style, Styled, complain, say
from cronctl.source.filters import Filters

app = new_app()
FILTERS = "Filters, each repeatable"
DOCUMENT = "The generated document"
DIFF_STYLES: dict[str, Style] = {"+": "green", "-": "red"}


class InventoryFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"
    CSV = "csv"


@app.command(epilog="Example: cronctl inventory --role worker --name payout")
def inventory(
    path: PathArgument = None,
    format: Annotated[InventoryFormat, typer.Option("--format", help=FORMAT_HELP)] = InventoryFormat.TABLE,
    saved: InventoryOption = None,
    scope: Annotated[list[Scope] | None, typer.Option(help="Jobs of this scope.", rich_help_panel=FILTERS)] = None,
    role: Annotated[list[Role] | None, typer.Option(help="Jobs that this role runs.", rich_help_panel=FILTERS)] = None,
    flag: Annotated[
        list[str] | None, typer.Option(help="Jobs with this flag, by key or value.", rich_help_panel=FILTERS)
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(help="A job, part of a name, or a glob.", rich_help_panel=FILTERS),
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Update docs/cron-jobs.md.", rich_help_panel=DOCUMENT)] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if it is stale.", rich_help_panel=DOCUMENT)] = False,
) -> None:
    """List every scheduled job that the source declares."""
    from cronctl.source.read import no_jobs

    filters = Filters(scope or (), role or (), flag or (), name or ())
    if write or check:
        if filters.given or saved or format is not InventoryFormat.TABLE or (write and check):
            raise CronctlError("--write and --check take no other option: the document covers every job in the source.")
        _write_or_check_document(Project(path), write=write)
        return
    project = Project(path, saved, jobs_only=format in (InventoryFormat.TABLE, InventoryFormat.CSV))
    if not project.inventory.jobs:
        complain("warning", no_jobs(saved or path or project.root, project.inventory.notices))
    _print(project, filters, format)
    if not project.inventory.complete:
        raise CronctlError("A file that may hold a job was not read, so this list may be short.")


def _print(project: Project, filters: Filters, format: InventoryFormat) -> None:
    shown = filters.apply(project.inventory)
    if format is InventoryFormat.JSON:
        printed = vars(shown) | {"passed_over": shown.notices}
        if filters.given:
            printed["filters"] = filters.given
        print_json(printed)
        return

    from cronctl.document.listing import Listing
    from cronctl.output.inventory import print_inventory, print_inventory_csv

    if format is InventoryFormat.CSV:
        print_inventory_csv(shown.jobs)
        for sign in shown.notices if project.inventory.jobs else ():
            complain("warning", f"{sign.file}:{sign.line}: {sign.what}")
        return
    if not project.inventory.jobs:
        return
    out_of = len(project.inventory.jobs) if filters.given else None
    if format is InventoryFormat.TABLE:
        print_inventory(Listing(shown.jobs, shown.notices), out_of)
        return

    from cronctl.document.content import render
    from cronctl.lint import Application
    from cronctl.lint.flags import reasons_for_no_flag

    application = Application(project.inventory, project.config, project.root)
    print(render(Listing(shown.jobs, shown.notices), reasons_for_no_flag(application), out_of))


def _write_or_check_document(project: Project, *, write: bool) -> None:
    from cronctl.document.hand_table import hand_table_differences
    from cronctl.lint import Application
    from cronctl.lint.stale_document import expected_region, read_document, require_whole

    application = Application.read(project.source or project.root, project.config)
    for problem in application.inventory.problems:
        complain("warning", f"{problem.file}: {problem.reason}")
    require_whole(application)
    document, content = read_document(application), expected_region(application)
    name = os.path.relpath(document.file)
    differences = hand_table_differences(document, application.inventory.jobs)
    if differences is not None:
        advice = f"{name} also has a job table that is kept by hand. Remove it, and keep its notes outside the markers."
        complain("warning", "\n  ".join([advice, *(differences or ["it agrees with the source"])]))
    if document.holds(content):
        say(f"{name} is up to date.")
    elif write:
        document.holding(content).save()
        say(f"Wrote {name}.")
    elif document.region is None:
        say(f"{name} has not been generated. Run `cronctl inventory --write`.")
        raise typer.Exit(1)
    else:
        for line in document.difference(content):
            say(Styled(line, DIFF_STYLES.get(line[0])))
        say(f"{name} is out of date. Run `cronctl inventory --write`.")
        raise typer.Exit(1)
