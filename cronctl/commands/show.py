"""`cronctl show`."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from cronctl.backends.snapshot import Part
from cronctl.commands.options import Format, FormatOption, JobArgument, new_app
from cronctl.commands.stores import NamedStores, StoreOptions
from cronctl.errors import CronctlError
from cronctl.job_names import find_jobs
from cronctl.jobs import Job
from cronctl.output.json import print_json
from cronctl.output.terminal import Styled, complain, say

if TYPE_CHECKING:
    from cronctl.output.job import Fields

app = new_app()


class _StoredState(NamedTuple):
    """What a database adds to a job's lines and to its JSON."""

    fields: "Fields"
    json: dict[str, object]


@app.command(epilog="Example: cronctl show PayoutService::processOrders")
def show(
    job: JobArgument,
    count: Annotated[int, typer.Option("--count", metavar="N", min=1, max=1000, help="How many next runs.")] = 3,
    format: FormatOption = Format.TABLE,
    *,
    named: StoreOptions,
) -> None:
    """Show one job: its source, schedule, next runs, roles and flag, and its state where a database is named."""
    from cronctl.output.job import JobDetails, print_fields

    project = named.project
    project.jobs_only = False  # it counts the flag's inline checks
    jobs, states = _jobs_and_states(named, job)
    details = [JobDetails.of(one, project.inventory, datetime.now(UTC), count) for one in jobs]
    if format is Format.JSON:
        print_json({"jobs": [one.json() | state.json for one, state in zip(details, states, strict=True)]})
    else:
        for one, state in zip(details, states, strict=True):
            if one is not details[0]:
                say()
            print_fields(one.job.name, {**one.fields(), **state.fields})
    if not project.inventory.complete:
        raise typer.Exit(2)


def _jobs_and_states(named: NamedStores, given: str) -> tuple[list[Job], list[_StoredState]]:
    """The source's part stands without a store, so one that fails is an error only where the command line names it."""
    if not named.exist:
        jobs = find_jobs(named.project.inventory.jobs, given)
        return jobs, [_StoredState({}, {"state": None})] * len(jobs)

    with named.project.reading_ahead():
        from cronctl.operate.state import read_job_states
        from cronctl.operate.stored_jobs import all_schedules, find_known_jobs
        from cronctl.output.job_state import state_fields

        with suppress(CronctlError):  # `open` raises it again
            named.database  # noqa: B018 - it loads the driver
        inventory = named.project.inventory

    schedules = None
    try:
        with named.open() as stores:
            now = stores.snapshot(Part.NONE).at
            schedules = all_schedules(stores)
            jobs = find_known_jobs(given, inventory.jobs, schedules)
            states = read_job_states(stores, inventory if inventory.jobs else None, jobs)
    except CronctlError as error:
        if named.are_explicit or not inventory.jobs:
            raise
        jobs = find_known_jobs(given, inventory.jobs, schedules or ())
        complain("warning", str(error))
        unread = Styled("not read, so the lease, switch and last runs are not known", "yellow")
        return jobs, [_StoredState({"Database": [unread]}, {"state": None, "state_error": str(error)})] * len(jobs)
    return jobs, [_StoredState(state_fields(state, now), {"state": state}) for state in states]
