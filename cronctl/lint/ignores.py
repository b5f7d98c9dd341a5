"""Suppressions that suppress nothing, and so would hide the next real fault."""

from cronctl import rules
from cronctl.config import FILE_NAME
from cronctl.errors import did_you_mean
from cronctl.findings import Finding, Suppression
from cronctl.lint.application import Application

FORM = "write it as `cronctl: ignore[RULE] REASON`"


def check(application: Application, findings: list[Finding]) -> list[Finding]:
    """Another command's rule is never stale here: what it matches depends on the deployment or the queue."""
    used = {one for finding in findings for one in application.suppressions.covering(finding)}
    stale = []
    for index, one in enumerate(application.suppressions.all):
        if not one.rule:
            message, help = "this comment names no rule, so it suppresses nothing", FORM
        elif one.rule not in rules.BY_ID:
            message, help = f"no rule is named {one.rule}", did_you_mean(one.rule, rules.BY_ID).strip() or FORM
        elif not one.reason:
            message, help = f"ignore[{one.rule}] gives no reason, so it suppresses nothing", FORM
        elif rules.BY_ID[one.rule] in rules.LINT and one not in used and application.sees_everything:
            named = f" for {one.name or one.file}" if one.name or one.file else ""
            message, help = f"ignore[{one.rule}]{named} matches nothing", "remove it"
        else:
            continue
        stale.append(rules.STALE_IGNORE.finding(message, *_place(one, index, application), help=help))
    return stale


def _place(one: Suppression, index: int, application: Application) -> tuple[str, int]:
    if one.comment:
        return one.comment.file, one.comment.line
    config = application.config
    return application.relative(config.root / FILE_NAME), config.written["lint"]["ignore"].lines[index]
