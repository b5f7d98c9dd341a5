"""What needs a person: the source and the database, read together. Absence counts as much as failure."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cronctl import rules
from cronctl.config import Config
from cronctl.db.database import Database
from cronctl.db.leases import Lease, State
from cronctl.db.outcomes import Kind, Outcome
from cronctl.db.setting_list import MalformedList
from cronctl.db.snapshot import JobRow, Snapshot, read_snapshot
from cronctl.db.switch_list import Listed
from cronctl.deployment.live import Fleet
from cronctl.findings import Finding, Rule, Severity
from cronctl.jobs import Inventory, Scope
from cronctl.schedule import load_zone, parse
from cronctl.schedulers import CRONCTL
from cronctl.text.words import format_duration, format_time, join_truncated, plural

ERROR, WARNING = Severity.ERROR, Severity.WARNING

JOB_HUNG = Rule("job-hung", ERROR, "A run still holds its lease, past the job's timeout")
JOB_OVERDUE = Rule("job-overdue", ERROR, "A tick was due, the job is enabled, and no run started")
JOB_FAILING = Rule("job-failing", ERROR, "A job's latest run did not do its work")
JOB_OVERRAN = Rule("job-overran", WARNING, "A job's latest run ended well, but past its timeout")
JOB_UNDEPLOYED = Rule("job-undeployed", WARNING, "A job in the source is in no live process's code")
LEASE_STALE = Rule("lease-stale", ERROR, "A lease is no longer renewed")
LEASE_ABANDONED = Rule("lease-abandoned", WARNING, "A lease expired, and no run has taken it since")
LEASE_PINNED = Rule("lease-pinned", WARNING, "A lease lasts longer than any renewal could make it")
SWITCH_FORGOTTEN = Rule("switch-forgotten", ERROR, "A switch is off past its review time")
SWITCH_INEFFECTIVE = Rule("switch-ineffective", WARNING, "A stored switch does not stop what it seems to")
SWITCH_LIST_MALFORMED = Rule("switch-list-malformed", ERROR, "The application's list of disabled flags is malformed")
SWITCH_LIST_MISNAMED = Rule("switch-list-misnamed", ERROR, "Another row than the configured one looks like the list")

RULES = (*rules.ROLE, *(rule for rule in list(globals().values()) if isinstance(rule, Rule)))

# How late a start may be. `cronctl exec` can claim a tick up to a minute after it.
GRACE, EXEC_GRACE = timedelta(seconds=30), timedelta(seconds=90)
# Nothing says whether a command without a schedule is meant to run again.
UNSCHEDULED_FAILURE_SHOWN = timedelta(days=1)
# A run without a timeout is never called hung. After this long, the screen says that it cannot tell.
LONG_RUN = timedelta(minutes=5)
ENDINGS: dict[str | None, str] = {
    Outcome.FAILED: "failed",
    Outcome.TIMED_OUT: "was cancelled at its timeout",
    Outcome.PARTIAL: "failed some rows",
    Outcome.HELD_BACK: "held all its work back",
    Outcome.LOST: "lost its lease or its process",
    Outcome.INTERRUPTED: "was cut off by a shutdown",
}


@dataclass(frozen=True)
class Status:
    database: str
    at: datetime
    fleet: Fleet | None  # None where no scheduler of cronctl's is in use
    leases: list[Lease] | None
    switches: list[Listed] | None  # those that are off
    off_by_environment: list[str]
    jobs: int  # how many are watched for failed and missing runs
    findings: list[Finding]
    unknown: list[str]  # what this database cannot tell


def read_status(database: Database, config: Config, inventory: Inventory | None) -> Status:
    with database.reading() as connection:
        snapshot = read_snapshot(database, connection, config, inventory)
    fleet = Fleet(snapshot.records, inventory) if snapshot.records else None
    watched = _watched(fleet) if fleet else []
    off = [switch for switch in snapshot.switches or () if switch.state == "off"]
    by_environment = _off_by_environment(fleet, watched) if fleet else []
    findings = list(fleet.findings()) if fleet and fleet.in_use else []
    findings += _lease_findings(snapshot)
    if fleet:
        stopped = {(switch.kind, switch.name) for switch in off if switch.stored_in == "table"}
        stopped |= {("job", name) for name in by_environment}
        leases = {lease.name: lease for lease in snapshot.leases or ()}
        for job in watched:
            if job.scope != Scope.BOTH and stopped.isdisjoint({("job", job.name), ("flag", job.flag)}):
                findings += [*_overdue(job, leases.get(job.name), fleet), *_failing(job, leases.get(job.name), fleet)]
        findings += _undeployed(fleet)
    findings += _switch_findings(snapshot, off)
    return Status(
        database.name,
        snapshot.at,
        fleet if fleet and fleet.in_use else None,
        snapshot.leases,
        None if snapshot.switches is None else off,
        by_environment,
        sum(job.scope != Scope.BOTH for job in watched),
        findings,
        list(_unknown(snapshot, watched, bool(fleet and fleet.in_use), config, inventory)),
    )


def _watched(fleet: Fleet) -> list[JobRow]:
    """A job that a deployment left out is still declared, if the source has it."""
    declared = fleet.declared.union(name for name, job in fleet.in_source.items() if job.registered)
    return [job for job in fleet.records.jobs.values() if job.name in declared or job.kind == Kind.EXEC]


def _undeployed(fleet: Fleet) -> Iterator[Finding]:
    for name, job in fleet.in_source.items():
        if fleet.alive and job.registered and "name" not in job.unread and name not in fleet.declared:
            yield JOB_UNDEPLOYED.finding(
                f"{name} is in the source, and in no live process's code",
                help="unless this checkout differs from what is deployed, see whether its module is imported",
                subject=name,
            )


def _off_by_environment(fleet: Fleet, watched: list[JobRow]) -> list[str]:
    offered = {name for row in fleet.alive for name in set(row.jobs).difference(row.disabled_jobs)}
    return [
        job.name
        for job in watched
        if (job.name not in offered if job.name in fleet.served else job.disabled_by_environment)
    ]


def _lease_findings(snapshot: Snapshot) -> Iterator[Finding]:
    recorded = snapshot.records.jobs if snapshot.records else {}
    processes = snapshot.records.processes if snapshot.records else []
    hosts = {row.id: f"process {row.name} ({row.role})" for row in processes}
    for lease in snapshot.leases or ():
        holder = hosts.get(lease.process or "", lease.holder)
        if lease.state is State.OVERRUN:
            timeout = format_duration(lease.timeout_seconds or 0)
            yield JOB_HUNG.finding(
                f"{lease.name} has been running for {format_duration(lease.held_seconds)}, past its "
                f"timeout of {timeout}",
                help=f"restart {holder}; releasing the lease would let a second run start beside it",
                subject=lease.name,
            )
        elif lease.state is State.STALE:
            yield LEASE_STALE.finding(
                f"{holder} has not renewed the lease of {lease.name} for "
                f"{format_duration(lease.renewed_seconds_ago or 0)}",
                help=f"see whether that process is alive; the lease frees itself in "
                f"{format_duration(lease.expires_in_seconds)}",
                subject=lease.name,
            )
        elif lease.state is State.EXPIRED and lease.name not in recorded and lease.declared is not False:
            yield LEASE_ABANDONED.finding(
                f"the lease of {lease.name} expired {format_duration(-lease.expires_in_seconds)} "
                f"ago, and no run has taken it",
                help="if a run was due meanwhile, see whether its worker is up. The row blocks nothing, "
                "and `cronctl lease release --expired` clears it",
                subject=lease.name,
            )
        elif lease.renewed_seconds_ago is None:
            yield LEASE_PINNED.finding(
                f"the lease of {lease.name} lasts another "
                f"{format_duration(lease.expires_in_seconds)}, longer than lease.ttl",
                help="if it was not set by hand, give the application's own ttl and renew in cronctl.yaml",
                subject=lease.name,
            )


def _overdue(job: JobRow, lease: Lease | None, fleet: Fleet) -> Iterator[Finding]:
    if not job.schedule or (lease and lease.state is not State.EXPIRED):
        return
    # A tick that fell while a run was going is owed to nobody, and a run by hand makes up for one that was missed.
    ends = (job.since, job.last_finished, lease.expires if lease else None)
    excused = max(end.timestamp() for end in ends if end) - job.spread
    after = max(excused, job.last_tick.timestamp()) if job.last_tick else excused
    if (tick := parse(job.schedule).next_tick(after, load_zone(job.timezone))) is None:
        return
    due = datetime.fromtimestamp(tick + job.spread, UTC)
    if (late := fleet.records.at - due) <= (EXEC_GRACE if job.kind == Kind.EXEC else GRACE):
        return
    if job.name in fleet.served:
        since = min(row.started for row in fleet.alive if job.name in row.jobs)
        cause = "its process is alive" if since <= due else "its process started after that"
        step = f"see whether the lane {job.lane} is full or the process is stuck" if since <= due else None
    elif job.kind == Kind.EXEC:
        cause = "`cronctl exec` has not claimed it"
        step = f"check its crontab or timer; if it is retired: cronctl switch disable --job {shlex.quote(job.name)}"
    else:
        cause, step = "no live process registers it", "start a process that has it"
    yield JOB_OVERDUE.finding(
        f"{job.name} was due {format_duration(late)} ago and no run started: {cause}",
        detail=f"due at {format_time(due)}",
        help=step or "missed ticks are not replayed; `cronctl run --once JOB` runs it now",
        subject=job.name,
    )


def _failing(job: JobRow, lease: Lease | None, fleet: Fleet) -> Iterator[Finding]:
    age = fleet.records.at - (job.last_finished or job.since)
    if not job.schedule and age > UNSCHEDULED_FAILURE_SHOWN:
        return
    step = "`cronctl history JOB` shows its runs"
    if job.owner and not (lease and lease.owner == job.owner and lease.state is not State.EXPIRED):
        yield JOB_FAILING.finding(f"the latest run of {job.name} {ENDINGS[Outcome.LOST]}", help=step, subject=job.name)
    elif job.failures:
        streak = f" ({job.failures:,} in a row without success)" if job.failures > 1 else ""
        message = f"the latest run of {job.name} {ENDINGS.get(job.last_outcome, 'failed')}{streak}"
        yield JOB_FAILING.finding(
            message, detail=job.error and job.error.partition("\n")[0], help=step, subject=job.name
        )
    elif job.last_outcome == Outcome.OVERRUN and not (lease and lease.state is State.OVERRUN):
        yield JOB_OVERRAN.finding(f"the latest run of {job.name} ended past its timeout", help=step, subject=job.name)


def _switch_findings(snapshot: Snapshot, off: list[Listed]) -> Iterator[Finding]:
    if failure := snapshot.list_failure:
        message, _, step = str(failure).partition("\n")
        rule = SWITCH_LIST_MALFORMED if isinstance(failure, MalformedList) else SWITCH_LIST_MISNAMED
        yield rule.finding(message, help=step or None)
    for switch in off:
        if switch.review_at and switch.review_due:
            yield SWITCH_FORGOTTEN.finding(
                f"{switch.name} is still off, {format_duration(snapshot.at - switch.review_at)} "
                f"after it was to be reviewed",
                help="enable it, or disable it again with --review-in",
                subject=switch.name,
            )
        if switch.problem:
            yield SWITCH_INEFFECTIVE.finding(f"the stored switch {switch.name}: {switch.problem}", subject=switch.name)


def _unknown(
    snapshot: Snapshot, watched: list[JobRow], has_scheduler: bool, config: Config, inventory: Inventory | None
) -> Iterator[str]:
    if not (has_history := has_scheduler or bool(watched)):
        yield (
            "which processes are alive, and whether jobs fail or are overdue: this database has no run history. "
            "`cronctl role check --logs` reads the heartbeats from logs."
        )
    elif inventory and (others := [job.name for job in inventory.jobs if job.scheduler != CRONCTL.name]):
        yield f"whether {join_truncated(others, 3)} fail or are overdue: they do not run on cronctl's scheduler."
    elif not inventory and config.switches.setting:
        yield "whether the application's own jobs fail or are overdue: they do not run on cronctl's scheduler."
    if both := [job.name for job in watched if job.scope == Scope.BOTH]:
        yield (
            f"how {join_truncated(both, 3)} went: jobs of scope `both` leave no records, so "
            f"failures are only in the logs."
        )
    if snapshot.leases is None:
        yield "which jobs are running: this database has no cron_lease table."
    untimed = [lease for lease in snapshot.leases or () if lease.state is State.LIVE and not lease.timeout_seconds]
    if unsure := [lease for lease in untimed if lease.declared is None]:
        yield f"whether {plural(len(unsure), 'running job')} may be hung: --source or --inventory gives the timeouts."
    if long := [one for one in untimed if one.declared is not None and one.held_seconds > LONG_RUN.total_seconds()]:
        runs = [f"{lease.name} (running for {format_duration(lease.held_seconds)})" for lease in long]
        yield f"whether {join_truncated(runs, 3)} may be hung: no timeout is declared."
    unread = any(switch.state == "unknown" for switch in snapshot.switches or ())
    if unread or not (has_history or config.switches.setting):
        yield "which flags are off: cronctl.yaml's `switches.setting` must say where these jobs read them, if anywhere."
