"""Suppressions that suppress nothing, and so would hide the next real fault."""

from cronctl import rules
from cronctl.config import FILE_NAME
from cronctl.errors import did_you_mean
from cronctl.findings import Finding, Rule, Suppression
from cronctl.lint.application import Application
from cronctl.lint.flags import excused_jobs

FORM = "write it as `cronctl: ignore[RULE] REASON`"


def stale_ignore(application: Application, findings: list[Finding], checked: list[Rule]) -> list[Finding]:
    suspects = [*findings, *(finding.at(job) for finding in findings for job in finding.jobs)]
    for job in application.inventory.jobs:
        if job.dynamic:  # it needs no suppression, but one that says why does no harm
            suspects.append(rules.UNRESOLVED_SCHEDULE.finding("", job.file, job.line, subject=job.name))
    used = {suppression for finding in suspects for suppression in application.suppressions.covering(finding)}
    used.update(*excused_jobs(application).values())
    stale = []
    for index, suppression in enumerate(application.suppressions.all):
        fault = _malformed(suppression)
        if not fault and suppression not in used and application.sees_everything:
            fault = _unused(suppression, checked)
        if fault:
            message, help = fault
            file, line = _place(suppression, index, application)
            stale.append(rules.STALE_IGNORE.finding(message, file, line, help=help))
    return stale


def _malformed(suppression: Suppression) -> tuple[str, str] | None:
    """A message and its help."""
    rule = suppression.rule
    if not rule:  # cronctl: ignore it is the watchdog
        return "this comment names no rule, so it suppresses nothing", FORM
    if rule not in rules.BY_ID:  # cronctl: ignore[mising-flag] it is the watchdog
        return f"no rule is named {rule}", did_you_mean(rule, rules.BY_ID).strip() or FORM
    if not suppression.reason:  # cronctl: ignore[missing-flag]
        return f"ignore[{rule}] gives no reason, so it suppresses nothing", FORM
    return None


def _unused(suppression: Suppression, checked: list[Rule]) -> tuple[str, str] | None:
    """Another command's rule is never stale here: what it matches depends on the deployment or the queue."""
    if rules.BY_ID[suppression.rule] not in checked:
        return None
    what = f"ignore[{suppression.rule}]"
    if suppression.name or suppression.file:
        what += f" for {suppression.name or suppression.file}"
    return f"{what} matches nothing", "remove it"


def _place(suppression: Suppression, index: int, application: Application) -> tuple[str, int]:
    """cronctl.yaml's entries come first among the suppressions, so `index` is also the entry's."""
    if suppression.comment:
        return suppression.comment.file, suppression.comment.line
    config = application.config
    return application.relative(config.root / FILE_NAME), config.written["lint"]["ignore"].lines[index]
