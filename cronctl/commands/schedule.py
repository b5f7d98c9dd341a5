from collections.abc import Callable
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

import typer

from cronctl.commands.options import Format, FormatOption, InventoryOption, PathArgument, new_app
from cronctl.commands.project import Project
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory, Role
from cronctl.output.json import print_json
from cronctl.output.schedule import print_agenda, print_explanation, print_load
from cronctl.output.terminal import say_wrapped
from cronctl.schedule import DIALECTS, load_zone
from cronctl.schedule.agenda import Agenda, agenda
from cronctl.schedule.explanation import explain
from cronctl.schedule.load import ScheduleLoad, load
from cronctl.schedule.window import Window
from cronctl.source.read import no_jobs

app = new_app("Explain a schedule, and see when the jobs fire.", 'cronctl schedule explain "30 2 * * *"')

TIME_HELP = "ISO 8601, now, the next HH:MM, or an offset such as +30m, +7d or +1y"
FromOption = Annotated[str, typer.Option("--from", metavar="TIME", help=f"The window's start: {TIME_HELP}.")]
ToOption = Annotated[
    str, typer.Option("--to", metavar="TIME", help="Its end, which is not included. An offset counts from the start.")
]
ZoneOption = Annotated[str, typer.Option("--tz", metavar="ZONE", help="The zone in which to read and show times.")]
HostZoneOption = Annotated[
    str | None,
    typer.Option("--host-tz", metavar="ZONE", help="The zone of the machines that run jobs which name none."),
]
RoleOption = Annotated[Role | None, typer.Option("--role", help="Only the jobs that this role runs.")]
AllOption = Annotated[bool, typer.Option("--all", help="Name every job, where some are summarised.")]


@app.command("explain", epilog='Example: cronctl schedule explain "0 9 * * 1" --dialect apscheduler --tz Europe/Zurich')
def explain_command(
    expression: Annotated[str, typer.Argument(help="The cron expression, in quotes.")],
    dialect: Annotated[
        str | None,
        typer.Option(
            "--dialect",
            metavar="NAME",
            help=f"The engine that reads it: {', '.join(DIALECTS)}. By default cronctl.",
            autocompletion=lambda: list(DIALECTS),
        ),
    ] = None,
    tz: Annotated[
        str | None, typer.Option("--tz", metavar="ZONE", help="The zone that it runs in. By default the engine's.")
    ] = None,
    after: Annotated[str, typer.Option("--after", metavar="TIME", help=f"Where to start: {TIME_HELP}.")] = "now",
    count: Annotated[int, typer.Option("--count", metavar="N", min=0, max=100_000, help="How many next runs.")] = 5,
    format: FormatOption = Format.TABLE,
) -> None:
    """Say what an expression means, and when it next fires."""
    explanation = explain(expression, dialect, tz, after, count)
    if format is Format.JSON:
        print_json(explanation)
    else:
        print_explanation(explanation)


@app.command("list", epilog="Example: cronctl schedule list --from 14:00 --to +30m --tz Europe/Zurich")
def list_command(
    path: PathArgument = None,
    start: FromOption = "now",
    end: ToOption = "+1h",
    tz: ZoneOption = "UTC",
    host_tz: HostZoneOption = None,
    role: RoleOption = None,
    every_name: AllOption = False,
    saved: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List what fires in a window, the rare jobs first."""
    window, host_zone = Window.read(start, end, load_zone(tz)), _host_zone(host_tz)
    inventory = _inventory(path, saved)
    _report(agenda(inventory, role or Role.ALL, window, host_zone), print_agenda, inventory, format, every_name)


@app.command("load", epilog="Example: cronctl schedule load --role worker --to +1y")
def load_command(
    path: PathArgument = None,
    start: FromOption = "now",
    end: ToOption = "+7d",
    tz: ZoneOption = "UTC",
    host_tz: HostZoneOption = None,
    role: RoleOption = None,
    every_name: AllOption = False,
    saved: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Chart job starts by second, minute and hour, and name the worst peak."""
    window, host_zone = Window.read(start, end, load_zone(tz)), _host_zone(host_tz)
    inventory = _inventory(path, saved)
    _report(load(inventory, role, window, host_zone), print_load, inventory, format, every_name)


def _report(
    result: Agenda | ScheduleLoad,
    print_text: Callable[..., None],
    inventory: Inventory,
    format: Format,
    every_name: bool,
) -> None:
    if format is Format.JSON:
        print_json({**vars(result), "passed_over": inventory.notices})
    else:
        print_text(result, every_name=every_name)
        say_wrapped(inventory.why_short or "", "yellow")
    if not inventory.complete:
        raise typer.Exit(2)


def _host_zone(name: str | None) -> tzinfo | None:
    return load_zone(name) if name else None


def _inventory(path: Path | None, saved: Path | None) -> Inventory:
    project = Project(path, saved, jobs_only=True)
    if not project.inventory.jobs:
        raise CronctlError(no_jobs(saved or path or project.root, project.inventory.notices))
    return project.inventory
