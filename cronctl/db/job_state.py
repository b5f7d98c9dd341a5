"""What the database says of one declared job."""

from collections.abc import Sequence
from dataclasses import dataclass

from cronctl.config import Config
from cronctl.db.database import Database
from cronctl.db.history import Filter, Run, read_runs
from cronctl.db.leases import Lease
from cronctl.db.snapshot import read_snapshot
from cronctl.db.switch_list import Listed
from cronctl.jobs import Inventory, Job

LAST_RUNS = 5


@dataclass(frozen=True)
class JobState:
    """What is None is not kept in this database."""

    database: str
    leases: list[Lease] | None
    switches: list[Listed] | None  # its flag's, and its own where that is off
    last_runs: list[Run] | None


def read_job_states(database: Database, config: Config, inventory: Inventory, jobs: Sequence[Job]) -> list[JobState]:
    states = []
    with database.reading() as connection:
        found = read_snapshot(database, connection, config, inventory)
        for job in jobs:
            names = job.runs_as or (job.name,)
            keys = {("flag", job.flag), *(("job", name) for name in names)}
            runs = None
            if found.records and job.dialect == "cronctl" and job.scope != "both":
                runs = [run for name in names for run in read_runs(connection, Filter(name), LAST_RUNS)]
            leases = found.leases and [lease for lease in found.leases if lease.name in names]
            switches = found.switches and [switch for switch in found.switches if (switch.kind, switch.name) in keys]
            states.append(JobState(database.name, leases, switches, runs))
    return states
