"""`cronctl show`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from cronctl.commands.options import DatabaseOption, Format, FormatOption, InventoryOption, SourceOption, new_app
from cronctl.commands.project import Project
from cronctl.errors import CronctlError
from cronctl.jobs import Job, find_jobs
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
    job: Annotated[str, typer.Argument(help="Its name, run-time name, Class::method or method.", show_default=False)],
    count: Annotated[int, typer.Option("--count", min=1, max=1000, help="How many next runs to show.")] = 3,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    db: DatabaseOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show one job: its source, schedule, next runs, roles and flag, and its state where a database is named."""
    from cronctl.output.job import JobDetails, print_fields

    project = Project(source, inventory)
    jobs = find_jobs(project.inventory.jobs, job)
    details = [JobDetails.of(one, project.inventory, datetime.now(UTC), count) for one in jobs]
    states = _stored_states(project, db, jobs)
    if format is Format.JSON:
        print_json({"jobs": [one.json() | state.json for one, state in zip(details, states, strict=True)]})
    else:
        for one, state in zip(details, states, strict=True):
            if one is not details[0]:
                say()
            print_fields(one.job.name, {**one.fields(), **state.fields})
    if not project.inventory.complete:
        raise typer.Exit(2)


def _stored_states(project: Project, db: str | None, jobs: Sequence[Job]) -> list[_StoredState]:
    """The source's part stands without them, so a database that fails is an error only where --db names it."""
    from cronctl.db.connecting import is_configured

    if not is_configured(db, project.config):
        return [_StoredState({}, {"state": None})] * len(jobs)

    from cronctl.backends.registry import open_stores
    from cronctl.db.database import open_database
    from cronctl.operate.state import read_job_states
    from cronctl.output.job_state import state_fields

    try:
        with open_stores(open_database(db, project.config), project.config) as stores:
            states = read_job_states(stores, project.inventory, jobs)
    except CronctlError as error:
        if db is not None:
            raise
        complain("warning", str(error))
        unread = Styled("not read, so the lease, switch and last runs are not known", "yellow")
        return [_StoredState({"Database": [unread]}, {"state": None, "state_error": str(error)})] * len(jobs)
    return [_StoredState(state_fields(state), {"state": state}) for state in states]
