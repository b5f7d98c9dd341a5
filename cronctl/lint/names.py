"""Names that collide, that name nothing, or that name something else."""

import re
from collections.abc import Iterator

from cronctl.findings import Finding, Rule, Severity
from cronctl.jobs import Job, Sign
from cronctl.lint.application import Application, about

DUPLICATE = Rule("duplicate-name", Severity.ERROR, "Two jobs have one name, and that name is a key.")
UNKNOWN_TASK = Rule("unknown-task", Severity.ERROR, "A beat entry names a task that does not exist.")
MISMATCH = Rule("name-mismatch", Severity.WARNING, "A job named Class.method is not that class's method.")
RULES = (DUPLICATE, UNKNOWN_TASK, MISMATCH)

CLASS_AND_METHOD = re.compile(r"([A-Z][\w$]*[a-z][\w$]*)(\.|::)([a-z_$][\w$]*)")


def check(application: Application) -> Iterator[Finding]:
    yield from _duplicates(application)
    for seen in application.observed(Sign.REPEATED_KEY):
        message = f"{seen.subject} is dropped by a later entry with the same key"
        yield about(seen, DUPLICATE, message, help="give each entry a key of its own")
    for seen in application.observed(Sign.UNKNOWN_TASK):
        message = f"{seen.subject} schedules a task that does not exist"
        yield about(seen, UNKNOWN_TASK, message, help="correct the task's name, or remove the entry")
    for job in application.inventory.jobs:
        yield from _mismatch(job)


def _duplicates(application: Application) -> Iterator[Finding]:
    holders: dict[tuple[str, str], Job] = {}
    for job in application.inventory.jobs:
        if job.key_space is None or job.registered is False or "name" in job.unread:
            continue
        for name in job.runs_as or (job.name,):
            if (first := holders.setdefault((job.key_space, name), job)) is not job:
                detail = f"{first.symbol or first.name} at {first.file}:{first.line} has it too, and it is their key"
                yield about(job, DUPLICATE, f"two jobs are named {name}", detail=detail, help="rename one of them")


def _mismatch(job: Job) -> Iterator[Finding]:
    written = CLASS_AND_METHOD.fullmatch(job.name)
    declared = re.split(r"\.|::", job.symbol or "")[-2:]
    if written and len(declared) == 2 and declared != [written[1], written[3]] and "name" not in job.unread:
        help = f"name it {written[2].join(declared)}" + (", which also changes its key" if job.key_space else "")
        yield about(job, MISMATCH, f"{job.name} is the name of {job.symbol}", help=help)
