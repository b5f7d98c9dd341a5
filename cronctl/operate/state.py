"""What the stores say of the present, held against the source: for `status`, and for one job in `show`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cronctl.backends.protocol import Stores, UnusableSwitches
from cronctl.backends.snapshot import Lease, Part, Snapshot
from cronctl.findings import Finding
from cronctl.history import PastRun
from cronctl.jobs import Inventory, Job
from cronctl.operate.job_index import JobIndex
from cronctl.operate.leases import with_job_details
from cronctl.operate.switches import SwitchStatus, list_switches

LAST_RUNS = 5


class StoreState(NamedTuple):
    """What is None is kept by none of the stores."""

    snapshot: Snapshot
    leases: list[Lease] | None
    switches: list[SwitchStatus] | None
    switch_problem: Finding | None  # why the switches are None, where a store has some that cannot be trusted


@dataclass(frozen=True)
class JobState:
    """The fields are `show`'s JSON. What is None is kept by none of the stores."""

    database: str
    leases: list[Lease] | None
    switches: list[SwitchStatus] | None  # its flag's, and its own where that is off
    last_runs: list[PastRun] | None


def read_state(stores: Stores, inventory: Inventory | None, parts: Part) -> StoreState:
    # Switches are read apart, so that a malformed list does not hide the rest.
    snapshot = stores.snapshot(parts & ~Part.SWITCHES)
    has_switches = any(store.is_set_up for store in stores.switchable)
    if snapshot.schedules is None and snapshot.leases is None and not has_switches:
        raise stores.not_found

    index = JobIndex(inventory, snapshot.schedules)
    leases = switches = switch_problem = None
    if snapshot.leases is not None:
        leases = with_job_details(snapshot.leases, index)
    if has_switches:
        try:
            switches = list_switches(stores, index)
        except UnusableSwitches as error:
            switch_problem = error.finding
    return StoreState(snapshot, leases, switches, switch_problem)


def read_job_states(stores: Stores, inventory: Inventory, jobs: Sequence[Job]) -> list[JobState]:
    state = read_state(stores, inventory, Part.SCHEDULES | Part.LEASES | Part.SWITCHES)
    return [_job_state(stores, state, job) for job in jobs]


def _job_state(stores: Stores, state: StoreState, job: Job) -> JobState:
    names = job.run_time_names
    leases = switches = last_runs = None
    if state.leases is not None:
        leases = [lease for lease in state.leases if lease.name in names]
    if state.switches is not None:
        its_switches = {("flag", job.flag), *(("job", name) for name in names)}
        switches = [switch for switch in state.switches if (switch.kind, switch.name) in its_switches]
    for store in stores.with_history:
        last_runs = store.last_runs(job, LAST_RUNS)
        if last_runs is not None:
            break
    return JobState(stores.name, leases, switches, last_runs)
