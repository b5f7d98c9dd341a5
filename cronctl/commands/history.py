"""cronctl history"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from cronctl.backends.snapshot import Part
from cronctl.commands.options import Format, FormatOption, LimitOption, OptionalJobArgument, SinceOption, new_app
from cronctl.commands.stores import StoreOptions
from cronctl.db.outcomes import Outcome
from cronctl.errors import CronctlError
from cronctl.output.json import print_json
from cronctl.output.terminal import say_wrapped
from cronctl.text.times import parse_past_time
from cronctl.text.words import format_time

app = new_app()
OUTCOME_HELP = f"Repeatable: {', '.join(Outcome)}."


@app.command(epilog="Example: cronctl history check_pay_ins --since 2h --outcome failed")
def history(
    job: OptionalJobArgument = None,
    since: SinceOption = None,
    until: Annotated[str | None, typer.Option("--until", metavar="TIME", help="As --since.")] = None,
    outcome: Annotated[
        list[Outcome] | None,
        typer.Option("--outcome", metavar="OUTCOME", help=OUTCOME_HELP),
    ] = None,
    limit: LimitOption = 20,
    format: FormatOption = Format.TABLE,
    *,
    named: StoreOptions,
) -> None:
    """List past runs, with each job's success rate and durations."""
    from cronctl.history import RunFilter
    from cronctl.operate.records import history_name, read_history
    from cronctl.output.history import print_history

    wanted = RunFilter(job, *_window(since, until), outcome or (), limit)
    with named.open() as stores:
        if job:
            wanted = replace(wanted, job=history_name(stores, job, lambda: named.project.inventory_at_hand))
        found, notes = read_history(stores, wanted)
        now = stores.snapshot(Part.NONE).at
    if format is Format.JSON:
        coverage = {"figures_cover_latest": wanted.figures_cover_latest, "notes": notes}
        print_json({"database": stores.name, **vars(found), **coverage})
    else:
        print_history(found, wanted, stores.name, now)
        for note in notes:
            say_wrapped(note, "yellow")


def _window(since: str | None, until: str | None) -> tuple[datetime | timedelta | None, datetime | timedelta | None]:
    """One that ends before it starts would read as "no such runs"."""
    now = datetime.now(UTC)
    ends = parse_past_time(since, "--since", now), parse_past_time(until, "--until", now)
    first, last = (now - end if isinstance(end, timedelta) else end for end in ends)
    if first and last and last <= first:
        raise CronctlError(f"--until ({format_time(last)}) must come after --since ({format_time(first)}).")
    return ends
