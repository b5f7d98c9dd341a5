"""What needs a person: the source and the stores, read together. Absence counts as much as failure."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cronctl import rules
from cronctl.backends.snapshot import LatestRun, Lease, LeaseState, Part, StoredSchedule
from cronctl.backends.stores import Stores
from cronctl.db.outcomes import Outcome
from cronctl.deployment.live import Fleet
from cronctl.findings import Finding
from cronctl.history import EXEC_GRACE, GRACE
from cronctl.jobs import Inventory, Job, Scope
from cronctl.operate.lease_findings import LONG_RUN, lease_findings
from cronctl.operate.schedulers import SchedulerReview, SchedulerStatus, jobs_elsewhere
from cronctl.operate.state import StoreState, read_state
from cronctl.operate.switch_findings import switch_findings
from cronctl.operate.switches import SwitchStatus
from cronctl.operate.tick_findings import (
    both_job_findings,
    clock_findings,
    effect_findings,
    failure_help,
    relapse_finding,
    tick_findings,
)
from cronctl.schedule import load_zone, parse
from cronctl.schedulers import CRONCTL
from cronctl.text.words import format_duration, format_time, join_truncated, plural

# Nothing says whether a command without a schedule is meant to run again.
UNSCHEDULED_FAILURE_SHOWN = timedelta(days=1)
FAILURE_WORDS: dict[str | None, str] = {
    Outcome.FAILED: "failed",
    Outcome.TIMED_OUT: "was cancelled at its timeout",
    Outcome.PARTIAL: "failed some rows",
    Outcome.HELD_BACK: "held all its work back",
    Outcome.LOST: "lost its lease or its process",
    Outcome.INTERRUPTED: "was cut off by a shutdown",
}


@dataclass(frozen=True, kw_only=True)
class Status:
    database: str
    at: datetime
    fleet: Fleet | None  # None where no scheduler of cronctl's is in use
    leases: list[Lease] | None
    switches: list[SwitchStatus] | None  # those that are off
    off_by_environment: list[str]
    jobs: int  # how many are watched for failed and missing runs
    findings: list[Finding]
    unknown: list[str]  # what these stores cannot tell
    schedulers: list[SchedulerStatus]  # those other than cronctl's


def read_status(stores: Stores, inventory: Inventory | None) -> Status:
    state = read_state(stores, inventory, Part.ALL)
    switches_off = None
    if state.switches is not None:
        switches_off = [switch for switch in state.switches if switch.state == "off"]

    declared = inventory.jobs if inventory else ()
    fleet = None
    watched: list[StoredSchedule] = []
    off_by_environment: list[str] = []
    findings: list[Finding] = []
    if state.snapshot.processes is None:
        findings += lease_findings(stores, state, declared)
    else:
        recorded = Fleet(state.snapshot, inventory)
        watched = _watched_jobs(recorded)
        off_by_environment = _off_by_environment(recorded, watched)
        if recorded.in_use:
            fleet = recorded
            findings += fleet.findings()
        findings += lease_findings(stores, state, declared)
        enabled = _enabled_jobs(stores, watched, switches_off or (), off_by_environment)
        findings += _job_findings(state, recorded, enabled)
        findings += _undeployed(recorded)
    findings += switch_findings(stores, state, inventory)
    effects = state.snapshot.effects or ()
    findings += effect_findings(effects)

    leased = None
    if stores.lease_recording:
        from cronctl.operate.recorded_leases import LeaseReview

        leased = LeaseReview(stores, state, stores.lease_recording, inventory)
        findings += leased.findings()

    reviews = [SchedulerReview(store, inventory) for store in stores.schedulers]
    findings += stores.unread
    findings += [finding for review in reviews for finding in review.findings()]
    elsewhere = None
    if inventory:
        elsewhere = jobs_elsewhere(reviews, inventory.jobs)

    has_history = fleet is not None or bool(watched)
    has_own_list = any(store.traits.read_inline for store in stores.switchable)
    is_another_schedulers = bool(reviews) and not has_history
    watched_by_lease = len(leased.watched) if leased else 0
    if not (has_history or has_own_list or watched_by_lease or _has_something_to_judge(state, reviews, inventory)):
        findings.append(_nothing_judged(stores))

    unknown = [line for review in reviews for line in review.unknown()]
    under_way = [f"{owed.job} (organisation {owed.tenant}, {owed.day})" for owed in effects if owed.is_under_way]
    if under_way:
        unknown.append(f"how the after-commit effects of {join_truncated(under_way, 3)} end: they are under way.")
    if leased and leased.recording.is_on:
        unknown += leased.unknown(elsewhere)
        unknown += _unknown_of_both_jobs(watched)
    elif is_another_schedulers:
        unknown += _unknown_of_jobs(elsewhere or ())
    else:
        unknown += _unknown_of_runs(watched, elsewhere, has_history=has_history, has_own_list=has_own_list)
    if state.leases is not None or not is_another_schedulers:
        unknown += _unknown_of_leases(state.leases, findings)
    has_unread_flag = any(switch.state == "unknown" for switch in state.switches or ())
    if is_another_schedulers and not has_own_list:
        has_unread_flag = any(job.flag for job in inventory.jobs) if inventory else False
    if has_unread_flag or not (has_history or has_own_list or reviews):
        unknown.append(
            "which flags are off: cronctl.yaml's `switches.setting` must say where these jobs read them, if anywhere."
        )
    return Status(
        database=stores.name,
        at=state.snapshot.at,
        fleet=fleet,
        leases=state.leases,
        switches=switches_off,
        off_by_environment=off_by_environment,
        jobs=sum(job.scope != Scope.BOTH for job in watched) + watched_by_lease,
        findings=findings,
        unknown=unknown,
        schedulers=[review.status for review in reviews],
    )


def _has_something_to_judge(state: StoreState, reviews: Sequence[SchedulerReview], inventory: Inventory | None) -> bool:
    """Besides cronctl's own jobs. An empty lease table counts only where the application is known to write it."""
    if state.leases or any(review.has_judged for review in reviews):
        return True
    if state.leases is None:
        return False
    made_by_upgrade = state.snapshot.processes is not None
    return not made_by_upgrade or bool(inventory and any(job.takes_scope or job.scope for job in inventory.jobs))


def _nothing_judged(stores: Stores) -> Finding:
    return rules.NOTHING_JUDGED.finding(
        f"nothing in {stores.name} shows whether any job runs",
        detail="it has no active schedule, no process and no lease",
        help="name the store that the scheduler uses, with --db, --redis or --kubernetes. "
        "A scheduler that keeps none shows only in its logs",
    )


def _watched_jobs(fleet: Fleet) -> list[StoredSchedule]:
    """A job that a deployment left out is still declared, if the source has it."""
    declared = fleet.declared.union(name for name, job in fleet.in_source.items() if job.registered)
    return [job for job in fleet.jobs.values() if job.name in declared or job.by_exec]


def _off_by_environment(fleet: Fleet, watched: Sequence[StoredSchedule]) -> list[str]:
    """Off in every live process that has the job. Where none has it, off in the one that registered it last."""
    enabled_somewhere = {name for process in fleet.alive for name in set(process.jobs) - set(process.disabled_jobs)}
    off = []
    for job in watched:
        if job.name in fleet.served:
            is_off = job.name not in enabled_somewhere
        else:
            is_off = job.disabled_by_environment
        if is_off:
            off.append(job.name)
    return off


def _enabled_jobs(
    stores: Stores,
    watched: Sequence[StoredSchedule],
    switches_off: Sequence[SwitchStatus],
    off_by_environment: list[str],
) -> list[StoredSchedule]:
    """A switch counts only in a store that the job's scheduler reads."""
    by_name = {store.name: store for store in stores.switchable}
    off_in = {(switch.kind, switch.name, switch.stored_in) for switch in switches_off}
    stopped = set(off_by_environment)
    for name, store in by_name.items():
        for job in watched:
            is_off = ("job", job.name, name) in off_in or ("flag", job.flag, name) in off_in
            if is_off and (store.owns(job) or (job.by_exec and store.traits.read_inline)):
                stopped.add(job.name)
    return [job for job in watched if job.name not in stopped]


def _job_findings(state: StoreState, fleet: Fleet, jobs: Sequence[StoredSchedule]) -> Iterator[Finding]:
    leases = {lease.name: lease for lease in state.leases or ()}
    runs = {run.job: run for run in state.snapshot.runs or ()}
    for job in jobs:
        if job.scope == Scope.BOTH:
            yield from both_job_findings(job, fleet.alive)
        else:
            run = runs.get(job.name) or LatestRun(job.name, outcome=None, finished=None)
            yield from _overdue(job, run, leases.get(job.name), fleet)
            yield from _failing(job, run, leases.get(job.name), fleet.at)
            yield from tick_findings(job, run)
            yield from clock_findings(job, fleet.at)


def _first_tick_owed(job: StoredSchedule, run: LatestRun, lease: Lease | None) -> datetime | None:
    """When it was due, or will be."""
    if not job.cron:
        return None
    # A tick that fell while a run was going is owed to nobody, and a run by hand makes up for one that was missed.
    excused_until = [job.since, run.finished, run.dismissed]
    if lease:
        excused_until.append(lease.expires)
    settled = [moment.timestamp() - job.spread_seconds for moment in excused_until if moment]
    if job.last_tick:
        settled.append(job.last_tick.timestamp())
    if not settled:
        return None
    tick = parse(job.cron).next_tick(max(settled), load_zone(job.timezone or "UTC"))
    if tick is None:
        return None
    return datetime.fromtimestamp(tick + job.spread_seconds, UTC)


def _overdue(job: StoredSchedule, run: LatestRun, lease: Lease | None, fleet: Fleet) -> Iterator[Finding]:
    if lease and lease.state is not LeaseState.EXPIRED:
        return
    due = _first_tick_owed(job, run, lease)
    grace = EXEC_GRACE if job.by_exec else GRACE
    if due is None or fleet.at - due <= grace:
        return
    cause, help = _why_overdue(job, due, fleet)
    yield rules.JOB_OVERDUE.finding(
        f"{job.name} was due {format_duration(fleet.at - due)} ago and no run started: {cause}",
        detail=f"due at {format_time(due)}",
        help=help,
        subject=job.name,
    )


def _why_overdue(job: StoredSchedule, due: datetime, fleet: Fleet) -> tuple[str, str]:
    """The cause, and the next step."""
    if job.name in fleet.served:
        served_since = min(process.started for process in fleet.alive if job.name in process.jobs)
        if served_since <= due:
            return "its process is alive", f"see whether the lane {job.lane} is full or the process is stuck"
        return "its process started after that", "`cronctl trigger JOB` runs it now"
    if job.by_exec:
        disable = f"cronctl switch disable --job {shlex.quote(job.name)}"
        return "`cronctl exec` has not claimed it", f"check its crontab or timer; if it is retired: {disable}"
    return "no live process registers it", "start a process that has it"


def _failing(job: StoredSchedule, run: LatestRun, lease: Lease | None, at: datetime) -> Iterator[Finding]:
    last_activity = run.finished or job.since or at
    if not job.cron and at - last_activity > UNSCHEDULED_FAILURE_SHOWN:
        return
    latest = f"the latest run of {job.name}"
    help = failure_help(job, run)
    holds_lease = lease is not None and lease.owner == job.lease_owner and lease.state is not LeaseState.EXPIRED
    is_hung_now = lease is not None and lease.state is LeaseState.OVERRUN
    if job.lease_owner and not holds_lease:
        yield rules.JOB_FAILING.finding(f"{latest} {FAILURE_WORDS[Outcome.LOST]}", help=help, subject=job.name)
    elif run.failures:
        message = f"{latest} {FAILURE_WORDS.get(run.outcome, 'failed')}"
        if run.failures > 1:
            message += f" ({run.failures:,} in a row without success)"
        first_line = run.error and run.error.partition("\n")[0]
        yield rules.JOB_FAILING.finding(message, detail=first_line, help=help, subject=job.name)
    elif run.relapses:
        yield relapse_finding(job, run.relapses)
    elif run.outcome == Outcome.OVERRUN and not is_hung_now:
        yield rules.JOB_OVERRAN.finding(f"{latest} ended past its timeout", help=help, subject=job.name)


def _undeployed(fleet: Fleet) -> Iterator[Finding]:
    if not fleet.alive:
        return
    for name, job in fleet.in_source.items():
        if job.registered and "name" not in job.unread and name not in fleet.declared:
            yield rules.JOB_UNDEPLOYED.finding(
                f"{name} is in the source, and in no live process's code",
                help="unless this checkout differs from what is deployed, see whether its module is imported",
                subject=name,
            )


def _unknown_of_runs(
    watched: Sequence[StoredSchedule], elsewhere: Sequence[Job] | None, *, has_history: bool, has_own_list: bool
) -> Iterator[str]:
    if not has_history:
        words = "which processes are alive, and whether jobs fail or are overdue: this database has no run history."
        if elsewhere is None or any(job.takes_scope or job.scope for job in elsewhere):  # only those log heartbeats
            words += " `cronctl db record-leases` starts one, and `cronctl role check --logs` reads heartbeats."
        yield words
    elif elsewhere is not None:
        yield from _unknown_of_jobs([job for job in elsewhere if job.scheduler != CRONCTL.name])
    elif has_own_list:
        yield "whether the application's own jobs fail or are overdue: they do not run on cronctl's scheduler."
    yield from _unknown_of_both_jobs(watched)


def _unknown_of_both_jobs(watched: Sequence[StoredSchedule]) -> Iterator[str]:
    unrecorded = [job.name for job in watched if job.scope == Scope.BOTH]
    if unrecorded:
        names = join_truncated(unrecorded, 3)
        yield f"whether {names} may be overdue or hung: jobs of scope `both` record only their failures."


def _unknown_of_jobs(jobs: Sequence[Job]) -> Iterator[str]:
    names = [job.name for job in jobs if job.registered is not False]
    if names:
        yield f"whether {join_truncated(names, 3)} fail or are overdue: no store that was read keeps their runs."


def _unknown_of_leases(leases: Sequence[Lease] | None, findings: Sequence[Finding]) -> Iterator[str]:
    if leases is None:
        yield "which jobs are running: this database has no cron_lease table."
        return
    untimed = [lease for lease in leases if lease.state is LeaseState.LIVE and not lease.timeout_seconds]
    of_unknown_jobs = [lease for lease in untimed if lease.declared is None]
    if of_unknown_jobs:
        count = plural(len(of_unknown_jobs), "running job")
        yield f"whether {count} may be hung: --source or --inventory gives the timeouts."
    reported = {finding.subject for finding in findings if finding.rule == rules.JOB_BLOCKING.id}
    long_runs = [
        f"{lease.name} (running for {format_duration(lease.held_seconds)})"
        for lease in untimed
        if lease.declared is not None and lease.name not in reported and lease.held_seconds > LONG_RUN.total_seconds()
    ]
    if long_runs:
        yield f"whether {join_truncated(long_runs, 3)} may be hung: no timeout is declared."
