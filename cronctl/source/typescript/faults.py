"""What a reader has found wrong with a job, and how sure that is."""

from dataclasses import replace

from cronctl import rules
from cronctl.findings import Rule
from cronctl.jobs import Fault, Place
from cronctl.source.spec import Invalid, JobSpec


def with_fault(
    spec: JobSpec, rule: Rule, message: str, why: str | None, help: str, *, is_proved: bool, at: Place | None = None
) -> JobSpec:
    """`{will}` in the message becomes `will` or `may`. `at` is the cause, where that is not the job."""
    at = at or Place(spec.file, spec.line)
    message = message.replace("{will}", "will" if is_proved else "may")
    fault = Fault(rule=rule.id, file=at.file, line=at.line, message=message, detail=why, help=help, proved=is_proved)
    return replace(spec, faults=tuple(dict.fromkeys((*spec.faults, fault))))


def rejected(spec: JobSpec, outcome: str, why: str, help: str, *, is_proved: bool) -> JobSpec:
    """Its library does not take the schedule. `outcome` follows `will`, as in `fail the boot`."""
    if is_proved:
        spec = replace(spec, schedule=Invalid(why))
    return with_fault(spec, rules.INVALID_SCHEDULE, "{jobs} {will} " + outcome, why, help, is_proved=is_proved)


def never_registered(spec: JobSpec, why: str, cause: Place, help: str, *, is_proved: bool) -> JobSpec:
    spec = replace(spec, registered=False if is_proved else None, why_unregistered=why)
    return with_fault(spec, rules.NEVER_REGISTERED, "{jobs} {will} never run", why, help, is_proved=is_proved, at=cause)
