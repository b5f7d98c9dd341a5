"""Jobs that the application registers never, more than once, or on the wrong object."""

from collections.abc import Iterator
from dataclasses import replace

from cronctl import rules
from cronctl.findings import Finding, Severity
from cronctl.jobs import Fault, Job, Sign, hitting
from cronctl.lint.application import Application, at_job, at_observation


def never_registered(application: Application) -> Iterator[Finding]:
    dropped = application.observed_at(Sign.REPEATED_KEY)  # reported once, as duplicate-name
    on_controller = application.observed_at(Sign.ON_CONTROLLER)
    by_cause: dict[tuple[str | None, str], list[Job]] = {}
    for job in application.inventory.jobs:
        if job.registered is not False or job.faults or job.invalid or (job.file, job.line) in dropped:
            continue
        help = "register the job, or remove it"
        if (job.file, job.line) in on_controller:
            help = "move the job to a provider"
        by_cause.setdefault((job.why_unregistered, help), []).append(job)
    for (why, help), jobs in by_cause.items():
        message = "{jobs} never runs" if len(jobs) == 1 else "{jobs} will never run"
        yield hitting(rules.NEVER_REGISTERED.finding(message, detail=why, help=help), jobs)


def two_instances(application: Application) -> Iterator[Finding]:
    for seen in application.observed(Sign.TWO_INSTANCES):
        message = f"{seen.subject} runs on another object than its class's routes"
        yield at_observation(seen, rules.TWO_INSTANCES, message, help="move the job and its state to a provider")


def multiple_registrations(application: Application) -> Iterator[Finding]:
    for job in application.inventory.jobs:
        if len(job.runs_as) > 1 and not job.faults:
            message = f"{job.name} is registered {len(job.runs_as)} times"
            detail = f"it runs once for each provided subclass: {', '.join(job.runs_as)}"
            help = "if it should run once, move it to one provider"
            yield at_job(job, rules.MULTIPLE_REGISTRATIONS, message, detail=detail, help=help)


def missing_tenants(application: Application) -> Iterator[Finding]:
    passes = [job for job in application.inventory.jobs if job.is_daily_pass]
    if passes and application.config.lifecycle.tenants is None:
        message = f"{passes[0].name} stops `cronctl run` from starting"
        detail = "it is a daily pass, and cronctl.yaml does not say where the tenants are"
        yield at_job(passes[0], rules.MISSING_TENANTS, message, detail=detail, help="add `lifecycle.tenants`")


def reader_faults(application: Application) -> Iterator[Finding]:
    """Those that the readers found: one finding for each cause, however many jobs it hits."""
    hit: dict[Fault, list[Job]] = {fault: [] for fault in application.inventory.faults}
    for job in application.inventory.jobs:
        for fault in job.faults:
            hit.setdefault(fault, []).append(job)
    for fault, jobs in hit.items():
        rule = rules.BY_ID[fault.rule]
        finding = rule.finding(fault.message, fault.file, fault.line, detail=fault.detail, help=fault.help)
        if not fault.proved:
            finding = replace(finding, severity=Severity.WARNING)
        yield hitting(finding, jobs)
