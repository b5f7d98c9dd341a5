"""cronctl switch"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cronctl.commands.options import (
    DatabaseOption,
    DryRunOption,
    Format,
    FormatOption,
    InventoryOption,
    ReasonOption,
    SourceOption,
    YesOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.commands.writes import Write
from cronctl.errors import CronctlError
from cronctl.output.json import print_json
from cronctl.output.terminal import complain
from cronctl.text.times import parse_duration
from cronctl.text.words import join_truncated

if TYPE_CHECKING:
    from cronctl.db.switching import Request

app = new_app(
    "Stop jobs with kill switches, and start them again.", "cronctl switch disable PAY_IN --reason 'bank is down'"
)

FlagsArgument = Annotated[
    list[str] | None, typer.Argument(metavar="FLAG...", help="Each by key or value, in any case.", show_default=False)
]
JobsOption = Annotated[
    list[str] | None, typer.Option("--job", metavar="NAME", help="A single job on cronctl's scheduler. Repeatable.")
]


@app.command("list", epilog="Example: cronctl switch list --check")
def list_switches(
    every: Annotated[bool, typer.Option("--all", help="The flags that are on, too.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if a switch is past its review time.")] = False,
    db: DatabaseOption = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List what is switched off, with who, when and why."""
    from cronctl.db.database import open_database
    from cronctl.db.switch_list import list_switches
    from cronctl.output.switches import print_switches

    project = Project(source, inventory)
    database = open_database(db, project.config)
    switches = list_switches(database, project.config.switches.setting, project.inventory_at_hand)
    if format is Format.JSON:
        print_json({"database": database.name, "switches": [one for one in switches if every or one.state != "on"]})
    else:
        print_switches(switches, database.name, project.config, every=every)
    if check and (due := [switch.name for switch in switches if switch.review_due]):
        complain(
            "error", f"Past the review time: {join_truncated(due)}. Enable each, or disable it again with --review-in."
        )
        raise typer.Exit(1)


@app.command(epilog="Example: cronctl switch explain PAY_IN")
def explain(
    flag: Annotated[str, typer.Argument(help="By key or value, in any case.")],
    db: DatabaseOption = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show the jobs that a flag stops, and every place where other code checks it."""
    from cronctl.db.switch_list import explain_flag
    from cronctl.output.switches import print_explanation, state_words

    project = Project(source, inventory)
    value, catalogue, switch, failure = explain_flag(flag, db, project.config, project.inventory_at_hand)
    if failure:
        complain("warning", failure)
    if format is Format.JSON:
        print_json(
            {
                "flag": value,
                "key": catalogue.key(value),
                "jobs": [
                    {"name": job.name, "file": job.place and job.place.file, "line": job.place and job.place.line}
                    for job in catalogue.stopped_by(value)
                ],
                "checks": catalogue.checks(value) if catalogue.inventory else None,
                "switch": switch,
            }
        )
    else:
        print_explanation(value, catalogue, state_words(switch) if switch else failure and "not known")


@app.command(epilog="Example: cronctl switch disable PAY_IN --reason 'bank is down' --review-in 2h")
def disable(
    flags: FlagsArgument = None,
    job: JobsOption = None,
    every: Annotated[bool, typer.Option("--all", help="Every flag that is on a job.")] = False,
    review_in: Annotated[
        str | None,
        typer.Option("--review-in", metavar="LENGTH", help="Fail `switch list --check` after this long, as in 2h."),
    ] = None,
    create_row: Annotated[
        bool, typer.Option("--create-row", help="Create the list's row, though another row looks like the list.")
    ] = False,
    reason: ReasonOption = None,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    db: DatabaseOption = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Stop the jobs of these flags from starting. Running jobs finish."""
    from cronctl.db.switching import Request

    if not (flags or job or every):
        raise CronctlError("Name a flag, or give --job NAME or --all.")
    review = None if review_in is None else parse_duration(review_in, "--review-in")
    request = Request(True, flags or (), job or (), every, review, create_row)
    _switch(request, db, source, inventory, reason, yes, dry_run, format)


@app.command(epilog="Example: cronctl switch enable PAY_IN --reason 'bank is back'")
def enable(
    flags: FlagsArgument = None,
    job: JobsOption = None,
    reason: ReasonOption = None,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    db: DatabaseOption = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Let the jobs of these flags start again. Skipped ticks are not caught up."""
    from cronctl.db.switching import Request

    if not (flags or job):
        raise CronctlError("Name a flag, or give --job NAME. `cronctl switch list` shows what is off.")
    _switch(Request(False, flags or (), job or ()), db, source, inventory, reason, yes, dry_run, format)


def _switch(
    request: "Request",
    db: str | None,
    source: Path | None,
    inventory: Path | None,
    reason: str | None,
    yes: bool,
    dry_run: bool,
    format: Format,
) -> None:
    from cronctl.db import switching
    from cronctl.db.database import open_database
    from cronctl.db.switches import DISABLE, ENABLE
    from cronctl.output.switches import preview_notes, result_notes

    project = Project(source, inventory)
    database = open_database(db, project.config)
    plan = switching.plan(database, project.config.switches.setting, project.inventory_at_hand, request)
    write = Write(database, DISABLE if request.off else ENABLE, reason=reason, yes=yes, dry_run=dry_run, format=format)
    undo: list[str] = []
    if write.confirm(list(plan.changes(plan.before).values()), preview_notes(plan)):
        undo = plan.undo(switching.apply(write.audit, plan))
    if undo:
        undo = ["cronctl", *undo, "--reason", f"undo: {write.audit.reason}", "--db", database.address]
        undo += [
            part
            for option, path in (("--source", source), ("--inventory", inventory))
            if path
            for part in (option, str(path.absolute()))
        ]
    changed, in_file = bool(write.audit.committed), bool(write.audit.file)
    write.finish(result_notes(plan, project.config, changed=changed, in_file=in_file), undo)
