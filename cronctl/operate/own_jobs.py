"""What needs a person among the jobs of cronctl's own scheduler."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from cronctl import rules
from cronctl.backends.snapshot import LatestRun, Lease, LeaseState, StoredProcess, StoredSchedule
from cronctl.backends.stores import Stores
from cronctl.db.outcomes import Outcome
from cronctl.findings import Finding
from cronctl.history import EXEC_GRACE, GRACE, RECOVERED_AFTER, OwedEffects, Relapses
from cronctl.jobs import Inventory, Scope
from cronctl.operate.fleet import Fleet
from cronctl.operate.job_findings import clock_findings, failing_finding, overdue_finding, see_history
from cronctl.operate.state import StoreState
from cronctl.schedule import load_zone, parse
from cronctl.text.words import first_line, format_relative, format_time, join_truncated

# Nothing says whether a command without a schedule is meant to run again.
UNSCHEDULED_FAILURE_SHOWN = timedelta(days=1)


class OwnJobsReview:
    def __init__(self, stores: Stores, state: StoreState, inventory: Inventory | None) -> None:
        self.stores = stores
        self.state = state
        self.fleet = fleet = Fleet(state.snapshot, inventory)
        # A job that a deployment left out is still declared, if the source has it.
        declared = fleet.declared.union(name for name, job in fleet.in_source.items() if job.registered)
        self.watched = [job for job in fleet.jobs.values() if job.name in declared or job.by_exec]
        self.off_by_environment = self._off_by_environment()

    def _off_by_environment(self) -> list[str]:
        """Off in every live process that has the job. Where none has it, off in the one that registered it last."""
        enabled = {name for process in self.fleet.alive for name in set(process.jobs) - set(process.disabled_jobs)}
        off = []
        for job in self.watched:
            is_off = job.name not in enabled if job.name in self.fleet.served else job.disabled_by_environment
            if is_off:
                off.append(job.name)
        return off

    def _enabled(self) -> list[StoredSchedule]:
        """A switch counts only in a store that the job's scheduler reads."""
        off_in = {(switch.kind, switch.name, switch.stored_in) for switch in self.state.switches_off or ()}
        stopped = set(self.off_by_environment)
        for store in self.stores.switchable:
            for job in self.watched:
                is_off = ("job", job.name, store.name) in off_in or ("flag", job.flag, store.name) in off_in
                if is_off and (store.owns(job) or (job.by_exec and store.traits.read_inline)):
                    stopped.add(job.name)
        return [job for job in self.watched if job.name not in stopped]

    def findings(self) -> Iterator[Finding]:
        leases = {lease.name: lease for lease in self.state.leases or ()}
        runs = {run.job: run for run in self.state.snapshot.runs or ()}
        for job in self._enabled():
            if job.scope == Scope.BOTH:
                yield from _failing_in_processes(job, self.fleet.alive)
            else:
                run = runs.get(job.name) or LatestRun(job.name)
                yield from _overdue(job, run, leases.get(job.name), self.fleet)
                yield from _failing(job, run, leases.get(job.name), self.fleet.at)
                yield from _tick_findings(job, run, self.fleet.at)
                yield from clock_findings(job, self.fleet.at)
        watched = {job.name for job in self.watched}
        for name, run in runs.items():
            if name in self.fleet.jobs and name not in watched:
                yield from _stranded_retry(run)
        yield from _undeployed(self.fleet)
        yield from _lost_effects(self.state.snapshot.effects or ())

    def unknown(self) -> Iterator[str]:
        effects = self.state.snapshot.effects or ()
        under_way = [f"{owed.job} (organisation {owed.tenant}, {owed.day})" for owed in effects if owed.is_under_way]
        if under_way:
            yield f"how the after-commit effects of {join_truncated(under_way, 3)} end: they are under way."
        unrecorded = [job.name for job in self.watched if job.scope == Scope.BOTH]
        if unrecorded:
            names = join_truncated(unrecorded, 3)
            yield f"whether {names} may be overdue or hung: jobs of scope `both` record only their failures."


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
    yield overdue_finding(job.name, due, fleet.at, *_why_overdue(job, due, fleet))


def _why_overdue(job: StoredSchedule, due: datetime, fleet: Fleet) -> tuple[str, str]:
    """The cause, and the next step."""
    if job.name in fleet.served:
        served_since = min(process.started for process in fleet.alive if job.name in process.jobs)
        if served_since <= due:
            return "its process is alive", f"see whether the lane {job.lane} is full or the process is stuck"
        return "its process started after that", f"`cronctl trigger {shlex.quote(job.name)}` runs it now"
    if job.by_exec:
        disable = f"cronctl switch disable --job {shlex.quote(job.name)}"
        return "`cronctl exec` has not claimed it", f"check its crontab or timer; if it is retired: {disable}"
    return "no live process registers it", "start a process that has it"


def _failing(job: StoredSchedule, run: LatestRun, lease: Lease | None, at: datetime) -> Iterator[Finding]:
    last_activity = run.finished or job.since or at
    if not job.cron and at - last_activity > UNSCHEDULED_FAILURE_SHOWN:
        return
    help = _failure_help(job, run)
    holds_lease = lease is not None and lease.owner == job.lease_owner and lease.state is not LeaseState.EXPIRED
    is_hung_now = lease is not None and lease.state is LeaseState.OVERRUN
    if job.lease_owner and not holds_lease:
        yield failing_finding(LatestRun(job.name, Outcome.LOST), help)
    elif run.failures:
        yield failing_finding(run, help)
    elif run.relapses:
        yield _relapse_finding(job, run.relapses)
    elif run.outcome == Outcome.OVERRUN and not is_hung_now:
        yield rules.JOB_OVERRAN.finding(
            f"the latest run of {job.name} ended past its timeout", help=help, subject=job.name
        )


def _stranded_retry(run: LatestRun) -> Iterator[Finding]:
    """Of a job that is no longer deployed, as when the deploy that cut its run off also renamed it."""
    if not run.failed or not run.failed.will_retry:
        return
    trigger = "cronctl trigger NEW_NAME"
    if run.failed.tick:
        trigger += f" --tick {format_time(run.failed.tick)}"
    yield failing_finding(
        LatestRun(run.job, Outcome(run.failed.outcome)),
        f"its retry cannot start, since the job was removed or renamed. `{trigger}` finishes the work, "
        f"and `cronctl cancel {shlex.quote(run.job)}` drops the retry",
    )


def _undeployed(fleet: Fleet) -> Iterator[Finding]:
    if not fleet.alive:
        return
    for name, job in fleet.in_source.items():
        if job.registered and job.has_known_names and name not in fleet.declared:
            yield rules.JOB_UNDEPLOYED.finding(
                f"{name} is in the source, and in no live process's code",
                help="unless this checkout differs from what is deployed, see whether its module is imported",
                subject=name,
            )


def _tick_findings(job: StoredSchedule, run: LatestRun, now: datetime) -> Iterator[Finding]:
    if run.missed:
        when = format_relative(run.missed.last, now)
        yield rules.JOB_MISSED.finding(
            f"{job.name} missed {run.missed.words} ({when}), and no run has succeeded since",
            help=_remedies(job, run.missed.last),
            subject=job.name,
        )
    if run.lapsed_trigger:
        yield rules.JOB_NOT_TRIGGERED.finding(
            f"{job.name} was triggered {format_relative(run.lapsed_trigger, now)}, and no worker started it in time",
            help=_remedies(job, None),
            subject=job.name,
        )
    if job.disagreements:
        yield rules.RELEASES_DISAGREE.finding(
            f"live processes declare {job.name} differently, and `{job.cron}` with the flag {job.flag or 'none'} holds",
            detail=join_truncated(job.disagreements, 3),
            help="finish the deploy or the rollback. If these are two applications, give each job its own name",
            subject=job.name,
        )


def _lost_effects(effects: Sequence[OwedEffects]) -> Iterator[Finding]:
    """Also of a pass that is switched off or retired: its members are still waiting."""
    for owed in effects:
        if not owed.is_under_way:
            yield rules.EFFECTS_LOST.finding(
                owed.words,
                detail=owed.details(),
                help=f"nothing runs them again. `cronctl dismiss {shlex.quote(owed.job)}` lists them all, "
                "and says that they have been dealt with",
                subject=owed.job,
            )


def _failing_in_processes(job: StoredSchedule, alive: Sequence[StoredProcess]) -> Iterator[Finding]:
    errors = {each.name: each.failing[job.name] for each in alive if each.failing and job.name in each.failing}
    if errors:
        yield rules.JOB_FAILING.finding(
            f"{job.name} is failing in {join_truncated(list(errors), 3)}",
            detail=first_line(next(iter(errors.values()))),
            help="a job of scope `both` has no history, so see the logs there",
            subject=job.name,
        )


def _relapse_finding(job: StoredSchedule, relapses: Relapses) -> Finding:
    return rules.JOB_FAILING.finding(
        f"{job.name} keeps failing: {relapses.failures} of its last {relapses.runs} runs did not do their work",
        detail=first_line(relapses.error),
        help=f"{see_history(job.name)}. This ends after {RECOVERED_AFTER} successes in a row, "
        f"or with `cronctl dismiss {shlex.quote(job.name)}`",
        subject=job.name,
    )


def _failure_help(job: StoredSchedule, run: LatestRun) -> str:
    if run.failed is None:
        return see_history(job.name)
    if run.failed.will_retry:
        return f"it will be retried; `cronctl cancel {shlex.quote(job.name)}` drops the retry"
    return f"{see_history(job.name)}. {_remedies(job, run.failed.tick)}"


def _remedies(job: StoredSchedule, tick: datetime | None) -> str:
    name = shlex.quote(job.name)
    dismiss = f"`cronctl dismiss {name}` says that it has been dealt with"
    if job.by_exec:
        return f"`cronctl exec` without --schedule runs it now, and {dismiss}"
    trigger = f"cronctl trigger {name}"
    if tick:
        trigger += f" --tick {format_time(tick)}"
    return f"`{trigger}` runs it, and {dismiss}"
