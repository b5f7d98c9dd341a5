"""Names that collide, that name nothing, or that name something else."""

import re
from collections.abc import Iterator

from cronctl import rules
from cronctl.findings import Finding
from cronctl.jobs import Job, Sign
from cronctl.lint.application import Application, about

CLASS_AND_METHOD = re.compile(r"([A-Z][\w$]*[a-z][\w$]*)(\.|::)([a-z_$][\w$]*)")


def check(application: Application) -> Iterator[Finding]:
    yield from _duplicates(application)
    for seen in application.observed(Sign.REPEATED_KEY):
        message = f"{seen.subject} is dropped by a later entry with the same key"
        yield about(seen, rules.DUPLICATE_NAME, message, help="give each entry a key of its own")
    for seen in application.observed(Sign.UNKNOWN_TASK):
        message = f"{seen.subject} schedules a task that does not exist"
        yield about(seen, rules.UNKNOWN_TASK, message, help="correct the task's name, or remove the entry")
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
                yield about(
                    job, rules.DUPLICATE_NAME, f"two jobs are named {name}", detail=detail, help="rename one of them"
                )


def _mismatch(job: Job) -> Iterator[Finding]:
    written = CLASS_AND_METHOD.fullmatch(job.name)
    declared = re.split(r"\.|::", job.symbol or "")[-2:]
    if written and len(declared) == 2 and declared != [written[1], written[3]] and "name" not in job.unread:
        help = f"name it {written[2].join(declared)}" + (", which also changes its key" if job.key_space else "")
        yield about(job, rules.NAME_MISMATCH, f"{job.name} is the name of {job.symbol}", help=help)
