"""What the leases show to be wrong, whichever scheduler wrote them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cronctl import rules
from cronctl.backends.snapshot import Lease, LeaseState, StoredSchedule
from cronctl.backends.stores import Stores
from cronctl.db.outcomes import FAILURES, Outcome
from cronctl.findings import Finding, Severity
from cronctl.history import PastRun, RunFilter
from cronctl.jobs import Job
from cronctl.operate.drift import parse_schedule
from cronctl.operate.job_findings import (
    LONG_RUN,
)
from cronctl.operate.state import StoreState
from cronctl.schedule import load_zone
from cronctl.text.words import format_duration

MANY_TICKS = 3
# A run is taken for stuck past this multiple of its longest, or with no such record and no timeout, after these ticks.
STUCK_FACTOR, STUCK_TICKS = 10, 30
RUNS_COMPARED = 100


def lease_findings(stores: Stores, state: StoreState, declared: Sequence[Job]) -> Iterator[Finding]:
    recorded_jobs = {job.name for job in state.snapshot.schedules or ()}
    holders = {process.id: f"process {process.name} ({process.role})" for process in state.snapshot.processes or ()}
    schedules: dict[str, Job | StoredSchedule] = {name: job for job in declared for name in job.run_time_names}
    schedules |= {stored.name: stored for stored in state.snapshot.schedules or ()}
    stopped = {process.id for process in state.snapshot.processes or () if process.stopped}
    cut_off = {run.job for run in state.snapshot.runs or () if run.outcome == Outcome.INTERRUPTED}
    for lease in state.leases or ():
        if lease.state is LeaseState.STALE and lease.name in cut_off and lease.process in stopped:
            continue  # the shutdown left it to expire, and job-failing reports the run
        holder = holders.get(lease.process or "", lease.holder)
        if lease.state is LeaseState.OVERRUN:
            held, timeout = format_duration(lease.held_seconds), format_duration(lease.timeout_seconds or 0)
            yield rules.JOB_HUNG.finding(
                f"{lease.name} has been running for {held}, past its timeout of {timeout}",
                help=f"restart {holder}; releasing the lease would let a second run start beside it",
                subject=lease.name,
            )
        elif lease.state is LeaseState.STALE:
            silence, left = format_duration(lease.renewed_seconds_ago or 0), format_duration(lease.expires_in_seconds)
            yield rules.LEASE_STALE.finding(
                f"{holder} has not renewed the lease of {lease.name} for {silence}",
                help=f"see whether that process is alive; the lease frees itself in {left}",
                subject=lease.name,
            )
        elif lease.state is LeaseState.EXPIRED and lease.name not in recorded_jobs and lease.declared is not False:
            age = format_duration(-lease.expires_in_seconds)
            yield rules.LEASE_ABANDONED.finding(
                f"the lease of {lease.name} expired {age} ago, and no run has taken it",
                help="if a run was due meanwhile, see whether its worker is up. The row blocks nothing, "
                "and `cronctl lease release --expired` clears it",
                subject=lease.name,
            )
        elif lease.renewed_seconds_ago is None:
            left = format_duration(lease.expires_in_seconds)
            yield rules.LEASE_PINNED.finding(
                f"the lease of {lease.name} lasts another {left}, longer than lease.ttl",
                help="if it was not set by hand, give the application's own ttl and renew in cronctl.yaml",
                subject=lease.name,
            )
        elif lease.state is LeaseState.LIVE and lease.name in schedules:
            yield from _blocking(stores, lease, schedules[lease.name], holder)


def _blocking(stores: Stores, lease: Lease, job: Job | StoredSchedule, holder: str) -> Iterator[Finding]:
    if lease.held_seconds < LONG_RUN.total_seconds():
        return
    ticks = _ticks_during(lease, job)
    if ticks < MANY_TICKS:
        return
    longest = _longest_run(stores, lease.name, job)
    if longest and lease.held_seconds <= longest:
        return
    detail = "it has no timeout"
    if lease.timeout_seconds:
        detail = f"its timeout is {format_duration(lease.timeout_seconds)}"
    if longest is None:
        is_stuck = not lease.timeout_seconds and ticks >= STUCK_TICKS
    else:
        is_stuck = lease.held_seconds > longest * STUCK_FACTOR
        detail += f", and its longest recent run took {format_duration(longest)}"
    finding = rules.JOB_BLOCKING.finding(
        f"{lease.name} has been running for {format_duration(lease.held_seconds)}, and has blocked {ticks:,} ticks",
        detail=detail,
        help=f"see whether it is making progress. If not, restart {holder}",
        subject=lease.name,
    )
    yield replace(finding, severity=Severity.ERROR) if is_stuck else finding


def _longest_run(stores: Stores, name: str, job: Job | StoredSchedule) -> float | None:
    runs: list[PastRun] = []
    if stores.tables and stores.tables.owns(job):
        runs += stores.tables.last_runs([name], RUNS_COMPARED) or ()
    if stores.lease_table and stores.lease_recording:
        runs += stores.lease_table.recorded_runs([name], RunFilter(limit=RUNS_COMPARED))
    ended = [run for run in runs if run.outcome not in FAILURES]  # one that hung before is no measure
    return max((run.duration_seconds for run in ended if run.duration_seconds is not None), default=None)


def _ticks_during(lease: Lease, job: Job | StoredSchedule) -> int:
    if job.every_seconds:
        return int(lease.held_seconds // job.every_seconds)
    schedule = parse_schedule(job)
    if schedule is None:
        return 0
    started = lease.acquired.timestamp()
    return schedule.count_ticks(started, started + lease.held_seconds, load_zone(job.timezone or "UTC"))
