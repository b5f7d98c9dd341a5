"""Jobs that a deployment starts never, or several times a tick. Jobs with one cause are one finding."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from cronctl import rules
from cronctl.deployment.firings import CLOCKS, JobRuns, count_of
from cronctl.deployment.needs import Needs, is_plain_nest
from cronctl.deployment.processes import finding_at
from cronctl.deployment.rules.coverage import MAX_LISTED, most_replicated
from cronctl.findings import Finding, Severity
from cronctl.jobs import Job, Place, Scope, State, hitting
from cronctl.schedulers import CELERY, NODE_TIMER

ACCEPT = "accept one that is safe to repeat by name, in lint.ignore"
ONE_CLOCK = {
    "celery": "run one `celery beat` and no worker with -B, or use RedBeat, which holds a lock",
    "huey": "start every consumer but one with --no-periodic",
}


def gaps(
    jobs: Sequence[JobRuns], place: Place, hints: Sequence[str], *, has_roles: bool, is_development: bool
) -> Iterator[Finding]:
    """`place` is where a missing process would go. `hints` say what is declared and not started."""
    if jobs and all(runs.is_switched_off for runs in jobs):  # that some are is what a condition is for
        detail = "\n".join(list(dict.fromkeys(f"it starts {runs.job.state_words}" for runs in jobs))[:MAX_LISTED])
        message, help = "{jobs} would run nowhere: no process meets the condition", "meet it in exactly one process"
        finding = finding_at(place, rules.NO_SCHEDULER, message, detail=detail, help=help)
        yield hitting(replace(finding, severity=Severity.WARNING), [runs.job for runs in jobs])
    for finding in _by_cause(jobs, lambda runs: _gap(runs, place, hints, has_roles=has_roles)):
        if is_development:
            detail = "\n".join(filter(None, (finding.detail, "this looks like a development setup, and may be meant")))
            finding = replace(finding, severity=Severity.WARNING, detail=detail)
        yield finding


def overlaps(jobs: Sequence[JobRuns], needs: Needs) -> Iterator[Finding]:
    def unwanted(runs: JobRuns) -> Finding | None:
        finding = _overlap(runs)
        if finding and needs.belongs_in_each_server(runs.job):
            return None
        return finding

    return _by_cause(jobs, unwanted)


def stale_memory(jobs: Sequence[JobRuns], needs: Needs) -> Iterator[Finding]:
    return _by_cause(jobs, lambda runs: _stale(runs, needs))


def _stale(runs: JobRuns, needs: Needs) -> Finding | None:
    stale = needs.left_stale(runs) if runs.sure else None
    if not stale:
        return None
    memory, servers = stale
    process = most_replicated([unit.process for unit in servers])
    return process.finding(
        rules.STALE_IN_SERVER,
        f"{process.name} does not run {{jobs}}, so its requests read a stale {memory.name}",
        detail=f"`cronctl scope {runs.job.name}` shows who reads it",
        help="run this job in every server, and switch off only the jobs that must run once",
    )


def _by_cause(jobs: Sequence[JobRuns], rule: Callable[[JobRuns], Finding | None]) -> Iterator[Finding]:
    hit: dict[Finding, list[Job]] = {}
    for runs in jobs:
        job = runs.job
        if runs.unjudged or job.registrations == 0 or job.state in (State.DISABLED, State.PAUSED):
            continue
        finding = rule(runs)
        if finding:
            hit.setdefault(finding, []).append(job)
    return (hitting(finding, affected) for finding, affected in hit.items())


def _gap(runs: JobRuns, place: Place, hints: Sequence[str], *, has_roles: bool) -> Finding | None:
    job = runs.job
    clock = CLOCKS.get(job.scheduler)
    if runs.is_switched_off:
        return None
    detail = "\n".join(hints[:MAX_LISTED]) or None
    if not runs.firings and (clock or not has_roles):  # with roles it is scope-uncovered
        message = "{jobs} would run nowhere: no process runs " + (clock or "the scheduler")
        help = "start exactly one" if clock else "start it in exactly one process"
        finding = finding_at(place, rules.NO_SCHEDULER, message, detail=detail, help=help)
        return finding if clock else replace(finding, severity=Severity.WARNING)
    if runs.is_consumed is False and runs.sure:
        help = "start a worker"
        if job.workers_at:
            help = f"start the application at {job.workers_at[0]}, which has its worker"
        if job.scheduler == CELERY.name and job.queue:
            help = f"start a worker with -Q {job.queue}, or add it to a worker's -Q"
        message = "{jobs} would be sent and never run: no worker takes " + runs.queue_words
        return finding_at(place, rules.QUEUE_UNSERVED, message, detail=detail, help=help, subject=job.queue)
    return None


def _overlap(runs: JobRuns) -> Finding | None:
    """A job of scope `api` or `both` is meant for several processes."""
    job = runs.job
    if runs.shares_ticks or job.scope in (Scope.API, Scope.BOTH):
        return None
    firings = runs.sure
    is_proved = runs.shares_ticks is False
    if runs.may_be_dead and job.scheduler not in CLOCKS and not any(one.unit.process.role for one in firings):
        is_proved = False
    if not count_of(firings).may_be_several:
        # If a program with several processes runs the job at all, each of them does.
        firings = [one for one in runs.firings if one.count.may_be_several and not one.is_guarded]
        is_proved = False
        if job.scheduler in CLOCKS:
            firings = [firing for firing in firings if firing.unit.program.schedules]
    if not firings:
        return None
    count = count_of(firings).words
    if job.scheduler in CLOCKS:
        rule, help = rules.MULTIPLE_SCHEDULERS, ONE_CLOCK[job.scheduler]
        message = f"{count} processes {'each' if is_proved else 'may each'} send every tick of {{jobs}}"
    else:
        how = ""
        if is_plain_nest(job) and not job.condition:
            how = ", as by @Cron's `disabled` option"
        rule, help = rules.MULTIPLE_WORKERS, f"run the jobs in exactly one process{how}, or {ACCEPT}"
        if job.via.startswith("@") and job.file.endswith(".ts"):
            help += ". `cronctl scope` shows what each writes"
        message = f"{count} processes {'can' if is_proved else 'may'} run {{jobs}}"
    if job.scheduler == NODE_TIMER.name and not job.scope:  # most flush a buffer or refresh a cache
        is_proved = False
        help = "a timer that keeps its own process's memory belongs in each; run any other in exactly one"
    several = [firing for firing in firings if firing.count.may_be_several]
    process = most_replicated([firing.unit.process for firing in several or firings])
    detail = "\n".join(map(str, firings[:MAX_LISTED]))
    finding = process.finding(rule, message, place=process.replicas.place, detail=detail, help=help)
    return finding if is_proved else replace(finding, severity=Severity.WARNING)
