"""What the stores say of the present, held against the source: for `status`, and for one job in `show`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cronctl.backends.protocol import UnusableSwitches
from cronctl.backends.snapshot import Lease, Lock, Part, Snapshot
from cronctl.backends.stores import Stores
from cronctl.findings import Finding
from cronctl.history import PastRun, RunFilter
from cronctl.jobs import Inventory, Job, Scope
from cronctl.operate.job_findings import clock_findings
from cronctl.operate.job_index import JobIndex
from cronctl.operate.leases import with_job_details
from cronctl.operate.past_runs import history_in, history_of
from cronctl.operate.schedulers import ScheduledJob, SchedulerReview
from cronctl.operate.stored_jobs import KeptSchedule, names_of, schedules_of
from cronctl.operate.switches import SwitchStatus, list_switches
from cronctl.schedulers import CRONCTL

LAST_RUNS = 5


class StoreState(NamedTuple):
    """What is None is kept by none of the stores."""

    snapshot: Snapshot
    leases: list[Lease] | None
    switches: list[SwitchStatus] | None
    switch_problem: Finding | None  # why the switches are None, where a store has some that cannot be trusted

    @property
    def switches_off(self) -> list[SwitchStatus] | None:
        if self.switches is None:
            return None
        return [switch for switch in self.switches if switch.state == "off"]


@dataclass(frozen=True)
class JobState:
    """The fields are `show`'s JSON. What is None is kept by none of the stores."""

    database: str
    leases: list[Lease] | None
    switches: list[SwitchStatus] | None  # its flag's, and its own where that is off
    last_runs: list[PastRun] | None
    stored: Sequence[ScheduledJob] = ()  # in another scheduler's store
    locks: Sequence[Lock] = ()
    findings: Sequence[Finding] = ()  # those of `status` that concern it there
    unknown: Sequence[str] = ()


def read_state(stores: Stores, inventory: Inventory | None, parts: Part) -> StoreState:
    # Switches are read apart, so that a malformed list does not hide the rest.
    snapshot = stores.snapshot(parts & ~Part.SWITCHES)
    has_switches = any(store.is_set_up for store in stores.switchable)
    if snapshot.schedules is None and snapshot.leases is None and not has_switches and not stores.schedulers:
        raise stores.not_found

    index = JobIndex(inventory, snapshot.schedules)
    leases = switches = switch_problem = None
    if snapshot.leases is not None:
        leases = with_job_details(snapshot.leases, index)
    if has_switches or stores.schedulers:
        try:
            switches = list_switches(stores, index)
        except UnusableSwitches as error:
            switch_problem = error.finding
    return StoreState(snapshot, leases, switches, switch_problem)


def read_job_states(stores: Stores, inventory: Inventory | None, jobs: Sequence[Job]) -> list[JobState]:
    state = read_state(stores, inventory, Part.SCHEDULES | Part.LEASES | Part.SWITCHES)
    states = []
    for job in jobs:
        job_state = _job_state(stores, state, job)
        for store in stores.schedulers:
            if store.owns(job):
                job_state = _with_scheduler(job_state, SchedulerReview(store, inventory), job, state.switches or ())
        states.append(job_state)
    return states


def _with_scheduler(state: JobState, review: SchedulerReview, job: Job, switches: Sequence[SwitchStatus]) -> JobState:
    store, title = review.store, review.profile.title
    kept = schedules_of(job, [KeptSchedule(store, schedule) for schedule in review.schedules])
    schedules = [one.schedule for one in kept]
    names = {schedule.name for schedule in schedules}
    concerning = {*names, *names_of(job), *([title] if schedules else [])}
    findings = [finding for finding in review.findings() if finding.subject in concerning]
    if not schedules:
        unknown = [*state.unknown, f"its state in {title}, which has no job of this name."]
        return replace(state, findings=[*state.findings, *findings], unknown=unknown)

    its_switches = {("job", name) for name in names} | {("queue", schedule.lane) for schedule in schedules}
    paused = [one for one in switches if one.stored_in == store.name and (one.kind, one.name) in its_switches]
    return replace(
        state,
        database=store.location,
        switches=[*(one for one in state.switches or () if one not in paused), *paused],
        last_runs=history_in(store, schedules, RunFilter(limit=LAST_RUNS)).runs or state.last_runs,
        stored=[*state.stored, *(one for one in review.status.jobs if one.name in names)],
        locks=[*state.locks, *(lock for lock in review.status.locks if lock.job in names)],
        findings=[*state.findings, *findings],
        unknown=[*state.unknown, *review.profile.unknown],
    )


def _job_state(stores: Stores, state: StoreState, job: Job) -> JobState:
    names = job.run_time_names
    leases = switches = last_runs = None
    if state.leases is not None:
        leases = [lease for lease in state.leases if lease.name in names]
    if state.switches is not None:
        its_switches = {("flag", job.flag), *(("job", name) for name in names)}
        switches = [switch for switch in state.switches if (switch.kind, switch.name) in its_switches]
    if stores.tables and stores.tables.owns(job) and job.scope != Scope.BOTH:
        last_runs = stores.tables.last_runs(names, LAST_RUNS)
    recorder, recording = stores.lease_table, stores.lease_recording
    if last_runs is None and recorder and recording and recording.has_run.intersection(names):
        wanted = RunFilter(limit=LAST_RUNS)
        last_runs = history_of(recorder.recorded_runs(names, wanted), wanted, state.snapshot.at).runs
    stored = [each for each in state.snapshot.schedules or () if each.name in names and each.scheduler == CRONCTL.name]
    findings = [finding for each in stored for finding in clock_findings(each, state.snapshot.at)]
    return JobState(stores.name, leases, switches, last_runs, findings=findings)
