"""Names that collide, that name nothing, or that name something else."""

import re
from collections.abc import Iterator

from cronctl import rules
from cronctl.findings import Finding
from cronctl.jobs import Job, Sign
from cronctl.lint.application import Application, at_job, at_observation

# PayoutService.send or PayoutService::send, but not API.sync or billing.close
CLASS_AND_METHOD = re.compile(r"(?P<cls>[A-Z][\w$]*[a-z][\w$]*)(?P<separator>\.|::)(?P<method>[a-z_$][\w$]*)")


def duplicate_name(application: Application) -> Iterator[Finding]:
    first_with_key: dict[tuple[str, str], Job] = {}
    for job in application.inventory.jobs:
        if job.key_space is None or job.registered is False or "name" in job.unread:
            continue
        for name in job.run_time_names:
            first = first_with_key.setdefault((job.key_space, name), job)
            if first is not job:
                message = f"two jobs are named {name}"
                detail = f"{first.symbol or first.name} at {first.file}:{first.line} has it too, and it is their key"
                yield at_job(job, rules.DUPLICATE_NAME, message, detail=detail, help="rename one of them")
    for seen in application.observed(Sign.REPEATED_KEY):
        message = f"{seen.subject} is dropped by a later entry with the same key"
        yield at_observation(seen, rules.DUPLICATE_NAME, message, help="give each entry a key of its own")


def name_mismatch(application: Application) -> Iterator[Finding]:
    for job in application.inventory.jobs:
        written = CLASS_AND_METHOD.fullmatch(job.name)
        symbol_parts = re.split(r"\.|::", job.symbol or "")
        if not written or len(symbol_parts) < 2 or "name" in job.unread:
            continue
        *_, cls, method = symbol_parts
        if (cls, method) != (written["cls"], written["method"]):
            help = f"name it {cls}{written['separator']}{method}"
            if job.key_space:
                help += ", which also changes its key"
            yield at_job(job, rules.NAME_MISMATCH, f"{job.name} is the name of {job.symbol}", help=help)
