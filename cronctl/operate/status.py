"""What needs a person: the source and the stores, read together. Absence counts as much as failure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from cronctl import rules
from cronctl.backends.snapshot import Lease, LeaseState, Part
from cronctl.backends.stores import Stores
from cronctl.findings import Finding
from cronctl.jobs import Inventory, Job, Scope
from cronctl.operate.fleet import Fleet
from cronctl.operate.job_findings import unknown_of_long_runs
from cronctl.operate.lease_findings import lease_findings
from cronctl.operate.own_jobs import OwnJobsReview
from cronctl.operate.recorded_leases import LeaseReview
from cronctl.operate.schedulers import SchedulerReview, SchedulerStatus, jobs_elsewhere
from cronctl.operate.state import StoreState, read_state
from cronctl.operate.switch_findings import switch_findings
from cronctl.operate.switches import SwitchStatus
from cronctl.schedulers import CRONCTL
from cronctl.text.words import join_truncated, plural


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
    own = OwnJobsReview(stores, state, inventory)
    leased = LeaseReview(stores, state, inventory)
    reviews = [SchedulerReview(store, inventory) for store in stores.schedulers]
    fleet = own.fleet if state.snapshot.processes is not None and own.fleet.in_use else None

    findings = list(fleet.findings()) if fleet else []
    findings += lease_findings(stores, state, inventory.jobs if inventory else ())
    findings += own.findings()
    findings += switch_findings(stores, state, inventory)
    findings += leased.findings()
    findings += stores.unread
    findings += [finding for review in reviews for finding in review.findings()]

    has_history = fleet is not None or bool(own.watched)
    has_own_list = any(store.traits.read_inline for store in stores.switchable)
    is_another_schedulers = bool(reviews) and not has_history
    watched_by_lease = len(leased.watched)
    if not (has_history or has_own_list or watched_by_lease or _has_something_to_judge(state, reviews, inventory)):
        findings.append(_nothing_judged(stores))

    elsewhere = jobs_elsewhere(reviews, inventory.jobs) if inventory else None
    unknown = [line for review in reviews for line in review.unknown()]
    if leased.recording.is_on:
        unknown += leased.unknown(elsewhere)
    elif is_another_schedulers:
        unknown += _unknown_of_jobs(elsewhere or ())
    else:
        unknown += _unknown_of_runs(elsewhere, has_history=has_history, has_own_list=has_own_list)
    unknown += own.unknown()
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
        switches=state.switches_off,
        off_by_environment=own.off_by_environment,
        jobs=sum(job.scope != Scope.BOTH for job in own.watched) + watched_by_lease,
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


def _unknown_of_runs(elsewhere: Sequence[Job] | None, *, has_history: bool, has_own_list: bool) -> Iterator[str]:
    if not has_history:
        words = "which processes are alive, and whether jobs fail or are overdue: this database has no run history."
        if elsewhere is None or any(job.takes_scope or job.scope for job in elsewhere):  # only those log heartbeats
            words += " `cronctl db record-leases` starts one, and `cronctl role check --logs` reads heartbeats."
        yield words
    elif elsewhere is not None:
        yield from _unknown_of_jobs([job for job in elsewhere if job.scheduler != CRONCTL.name])
    elif has_own_list:
        yield "whether the application's own jobs fail or are overdue: they do not run on cronctl's scheduler."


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
    unreported = [lease for lease in untimed if lease.declared is not None and lease.name not in reported]
    yield from unknown_of_long_runs({lease.name: lease.held_seconds for lease in unreported})
