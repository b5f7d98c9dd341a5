"""The part of `cronctl show` that comes from a database, where one is named."""

from collections.abc import Sequence

from cronctl.commands.project import Project
from cronctl.db.url import is_configured
from cronctl.errors import CronctlError
from cronctl.jobs import Job
from cronctl.output.job import Fields
from cronctl.output.terminal import Styled, complain


def database_parts(project: Project, db: str | None, jobs: Sequence[Job]) -> list[tuple[Fields, dict[str, object]]]:
    """For each job, its further lines and its further JSON. The source's part stands without them."""
    if not is_configured(db, project.config):
        return [({}, {"state": None}) for _ in jobs]

    from cronctl.db.database import open_database
    from cronctl.db.job_state import read_job_states
    from cronctl.output.job_state import state_fields

    try:
        states = read_job_states(open_database(db, project.config), project.config, project.inventory, jobs)
    except CronctlError as error:
        if db is not None:
            raise
        complain("warning", str(error))
        unread = Styled("not read, so the lease, switch and last runs are not known", "yellow")
        return [({"Database": [unread]}, {"state": None, "state_error": str(error)}) for _ in jobs]
    return [(state_fields(state), {"state": state}) for state in states]
