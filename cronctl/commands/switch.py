"""cronctl switch"""

from time import sleep
from typing import TYPE_CHECKING, Annotated

import typer

from cronctl.commands.options import DatabaseOption, Format, FormatOption, InventoryOption, SourceOption, new_app
from cronctl.commands.project import Project
from cronctl.commands.stores import NamedStores, StoreOptions
from cronctl.commands.writes import Consent, Write, WriteOptions
from cronctl.errors import CronctlError
from cronctl.output.json import print_json
from cronctl.output.terminal import complain
from cronctl.text.times import parse_duration
from cronctl.text.words import format_duration, join_truncated

if TYPE_CHECKING:
    from cronctl.operate.stop_wait import Stop
    from cronctl.operate.switch_plan import SwitchOptions
    from cronctl.operate.switches import FlagExplanation

app = new_app(
    "Stop jobs with kill switches, and start them again.", "cronctl switch disable PAY_IN --reason 'bank is down'"
)

FlagsArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="FLAG...", help="By key or value, in any case. Or a group, or a job."),
]
JobsOption = Annotated[
    list[str] | None,
    typer.Option("--job", metavar="JOB", help="A job, and not the rest of its flag. Repeatable."),
]
QueuesOption = Annotated[
    list[str] | None, typer.Option("--queue", metavar="NAME", help="A whole BullMQ queue. Repeatable.")
]


@app.command("list", epilog="Example: cronctl switch list --check")
def list_command(
    every: Annotated[bool, typer.Option("--all", help="The flags that are on, too.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 1 if a switch is past its review time, 2 if that cannot be seen.")
    ] = False,
    format: FormatOption = Format.TABLE,
    *,
    named: StoreOptions,
) -> None:
    """List what is switched off, with who, when and why."""
    project = named.project
    with project.reading_ahead():
        from cronctl.backends.snapshot import Part
        from cronctl.operate.job_index import JobIndex
        from cronctl.operate.switches import list_switches, recorded_elsewhere
        from cronctl.output.switches import print_switches

        declared = project.inventory_at_hand if named.keeps_switches() else None
    with named.open() as stores:
        switches = list_switches(stores, JobIndex.read(stores, declared))
        now = stores.snapshot(Part.NONE).at
        unrecorded = [switch.name for switch in recorded_elsewhere(stores, switches)]
    if format is Format.JSON:
        print_json({"database": stores.name, "switches": [one for one in switches if every or one.state != "on"]})
    else:
        print_switches(switches, stores, project.config, now, every=every)
    due = [switch.name for switch in switches if switch.review_due]
    if check and due:
        complain(
            "error", f"Past the review time: {join_truncated(due)}. Enable each, or disable it again with --review-in."
        )
        raise typer.Exit(1)
    if check and unrecorded:
        raise CronctlError(
            f"The review time of {join_truncated(unrecorded)} cannot be seen from here: it may be in a colleague's "
            "audit file.\n`cronctl db upgrade` creates a shared audit, and `switch disable --review-in` a new time."
        )


@app.command(epilog="Example: cronctl switch explain PAY_IN")
def explain(
    flag: Annotated[str, typer.Argument(help="By key or value, in any case.")],
    db: DatabaseOption = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show the jobs that a flag stops, and where other code checks it."""
    from cronctl.output.switches import explanation_json, print_explanation

    project = Project(source, inventory)
    explanation, is_store_unread = _explain(flag, project, db)
    if format is Format.JSON:
        print_json(explanation_json(explanation))
    else:
        print_explanation(explanation, None if inventory else project.root, is_store_unread=is_store_unread)


def _explain(flag: str, project: Project, db: str | None) -> tuple["FlagExplanation", bool]:
    """The explanation, and whether a database was named and could not be read. The source's part stands without it."""
    from cronctl.db.connecting import is_configured
    from cronctl.operate.advice import fitted
    from cronctl.operate.job_index import JobIndex
    from cronctl.operate.switches import explain_flag, list_switches

    if not is_configured(db, project.config):
        return explain_flag(flag, JobIndex(project.inventory_at_hand), switches=()), False

    named = NamedStores(project, db)
    index = None
    try:
        with project.reading_ahead():
            named.connect()
            declared = project.inventory_at_hand
        with named.open_database() as stores:
            index = JobIndex.read(stores, declared)
            switches = list_switches(stores, index)
    except CronctlError as error:
        if project.inventory_at_hand is None:
            raise
        index = index or JobIndex(project.inventory_at_hand)
        complain("warning", str(fitted(error, project.inventory_at_hand)))
        return explain_flag(flag, index, switches=()), True
    return explain_flag(flag, index, switches), False


@app.command(epilog="Example: cronctl switch disable PAY_IN --reason 'bank is down' --review-in 2h")
def disable(
    flags: FlagsArgument = None,
    job: JobsOption = None,
    queues: QueuesOption = None,
    every: Annotated[bool, typer.Option("--all", help="Every flag that is on a job.")] = False,
    review_in: Annotated[
        str | None,
        typer.Option("--review-in", metavar="LENGTH", help="Fail `switch list --check` after this long, as in 2h."),
    ] = None,
    lasts: Annotated[
        str | None, typer.Option("--for", metavar="LENGTH", help="End by itself after this long, where the store can.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Until it has taken hold and none of its jobs runs.")] = False,
    create_row: Annotated[
        bool, typer.Option("--create-row", help="Create the row of the application's list, if it is absent.")
    ] = False,
    *,
    consent: WriteOptions,
    named: StoreOptions,
) -> None:
    """Stop jobs from starting, by flag or by name. Running jobs finish."""
    from cronctl.operate.switch_plan import SwitchOptions

    if not (flags or job or queues or every):
        raise CronctlError("Name a flag, or give --job JOB or --all.")
    if review_in is not None and lasts is not None:
        raise CronctlError("Give --for or --review-in: a switch that ends by itself needs no review.")
    review = length = None
    if lasts is not None:
        length = parse_duration(lasts, "--for")
    if review_in is not None:
        review = parse_duration(review_in, "--review-in")
    options = SwitchOptions(
        off=True,
        names=flags or (),
        jobs=job or (),
        all_flags=every,
        review_in=review,
        create_row=create_row,
        lasts=length,
        wait=wait,
    )
    _switch(options, named, consent)


@app.command(epilog="Example: cronctl switch enable PAY_IN --reason 'bank is back'")
def enable(
    flags: FlagsArgument = None,
    job: JobsOption = None,
    queues: QueuesOption = None,
    *,
    consent: WriteOptions,
    named: StoreOptions,
) -> None:
    """Let them start again. The preview says if one will run at once."""
    from cronctl.operate.switch_plan import SwitchOptions

    if not (flags or job or queues):
        raise CronctlError("Name a flag, or give --job JOB. `cronctl switch list` shows what is off.")
    options = SwitchOptions(off=False, names=flags or (), jobs=job or ())
    _switch(options, named, consent)


def _switch(options: "SwitchOptions", named: NamedStores, consent: Consent) -> None:
    named.project.jobs_only = False  # the preview names the flags that are checked inline
    with named.project.reading_ahead():
        from cronctl.backends.switching import DISABLE_ACTION, ENABLE_ACTION
        from cronctl.operate.job_index import JobIndex
        from cronctl.operate.pauses import plan_pause
        from cronctl.operate.switch_names import expand_groups
        from cronctl.operate.switch_plan import SwitchWrite

        named.connect()
        declared = named.project.inventory_at_hand
    with named.open() as stores:
        groups = named.project.config.switches.groups
        if groups:
            options = options._replace(names=expand_groups(options.names, groups, JobIndex.read(stores, declared)))
        pause = plan_pause(stores, declared, options, named.queues)
        if pause:
            location, plan, stop = pause
        else:
            switches = SwitchWrite(stores, named.project.config, declared, options)
            location, plan, stop = stores.name, switches.plan(), switches.stop()

    if not options.off and named.database and named.project.config.lifecycle.tenants:
        from cronctl.lifecycle.backlog import backlog_notes

        enabled, lifecycle = [change.subject for change in plan.changes], named.project.config.lifecycle
        backlog = backlog_notes(named.database, lifecycle, declared, enabled, named.undo_options(location))
        plan = plan._replace(notes=[*plan.notes, *backlog])

    action = DISABLE_ACTION if options.off else ENABLE_ACTION
    write = Write(location, action, consent)
    write.run(plan, named.undo_options(location))
    if options.wait and not consent.dry_run:
        _wait(named, stop)


def _wait(named: NamedStores, stop: "Stop") -> None:
    """It speaks on stderr, since the write's own result has been printed."""
    from cronctl.commands.runs import wait_for
    from cronctl.operate.stop_wait import still_running

    if stop.takes_hold > 1:
        complain("note", f"Waiting {format_duration(stop.takes_hold)}, for each process to read the list.")
    sleep(stop.takes_hold)
    reported: list[str] = []

    def has_stopped() -> bool:
        with named.open(warn=False) as stores:
            running = still_running(stores, stop)
        if running and running != reported:
            complain("note", f"Waiting for {join_truncated(running)}. Ctrl-C ends the wait, and leaves the switch off.")
        reported[:] = running
        return not running

    wait_for(has_stopped)
    if stop.unseen:
        raise CronctlError(
            f"The switch IS off, but nothing here shows whether {join_truncated(stop.unseen)} still runs."
        )
    complain("note", "The switch has taken hold, and none of its jobs is running.")
