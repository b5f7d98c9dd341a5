"""The rules that judge processes together, wherever they were read: files, logs or the database."""

import math
from collections.abc import Iterator, Sequence

from cronctl import rules
from cronctl.deployment.processes import NoRole, Process, finding_at, total
from cronctl.findings import Finding, Rule
from cronctl.jobs import Inventory, Job, Role, Scope
from cronctl.runs import sharing
from cronctl.schedulers import Processes
from cronctl.text.words import plural

MAX_LISTED = 8


def check_overlaps(processes: Sequence[Process], inventory: Inventory | None) -> list[Finding]:
    """What would run twice. Unlike a gap, this can be told from some of a deployment's processes."""
    return [*all_beside_split(processes), *multiple_workers(processes, inventory)]


def scope_uncovered(
    processes: Sequence[Process], inventory: Inventory | None, hints: Sequence[str] = ()
) -> Iterator[Finding]:
    if any(process.no_role is NoRole.UNRESOLVED for process in processes):
        return
    always_running = {process.role for process in processes if process.role and process.replicas.least}
    if not always_running:
        yield from _uncovered(None, _jobs(inventory, *Scope, None), processes, inventory, hints)
        return
    for scope in (Scope.WORKER, Scope.API):
        if not any(role.runs(scope) for role in always_running):
            yield from _uncovered(scope, _jobs(inventory, scope), processes, inventory, hints)


def _uncovered(
    scope: Scope | None,
    jobs: list[Job],
    processes: Sequence[Process],
    inventory: Inventory | None,
    hints: Sequence[str],
) -> Iterator[Finding]:
    """No `scope` stands for all of them."""
    if inventory and inventory.complete and not jobs:
        return
    if scope:
        noun = f"{scope} job"
        missing = f"has the role {scope} or all"
        help = f"keep one process with the role {scope} running"
    else:
        noun = "job"
        missing = "registers any"
        help = "keep one process running the jobs"
    lost = plural(len(jobs), noun) if jobs else f"{noun}s"
    may_be_stopped = [process for process in processes if process.role and process.role.runs(scope)]
    if may_be_stopped:
        message = f"{lost} would run nowhere: no process that always runs {missing}"
    else:
        message = f"{lost} would run nowhere: no running process {missing}"
    evidence = [*(process.description for process in may_be_stopped[:MAX_LISTED]), *hints[:MAX_LISTED]]
    if not inventory:
        evidence.append("without the source, every scope is assumed to have jobs")
    suspects = [*may_be_stopped, *(process for process in processes if process.no_role), *processes]
    place = next((process.replicas.place or process.place for process in suspects), None)
    yield finding_at(
        place, rules.SCOPE_UNCOVERED, message, detail="\n".join(evidence) or None, help=help, subject=scope
    )


def all_beside_split(processes: Sequence[Process]) -> Iterator[Finding]:
    split = _running(processes, Role.API, Role.WORKER)
    if not split:
        return
    for process in _running(processes, Role.ALL):
        yield process.finding(
            rules.ALL_BESIDE_SPLIT,
            f"{process.name} has the role all beside split roles, so both register the same jobs",
            place=process.source,
            detail=_describe_each([process, *split]),
            help="give every process api or worker, or run one process with all",
        )


def multiple_workers(processes: Sequence[Process], inventory: Inventory | None) -> Iterator[Finding]:
    workers = _running(processes, Role.WORKER, Role.ALL)
    count = _count_if_several(workers)
    exposed = [job for job in _jobs(inventory, Scope.WORKER, None) if sharing(job) is not Processes.SHARE_TICKS]
    if not count or (inventory and inventory.complete and not exposed):
        return
    jobs = plural(len(exposed), "worker job") if exposed else "worker jobs"
    help = "run exactly one worker"
    if not inventory:
        help += ", or pass --source if BullMQ or cronctl hands each tick to one of them"
    yield _too_many(workers, rules.MULTIPLE_WORKERS, f"{count} processes can run the {jobs}", help)


def replicated_api_jobs(processes: Sequence[Process], inventory: Inventory | None) -> Iterator[Finding]:
    servers = _running(processes, Role.API, Role.ALL)
    count = _count_if_several(servers)
    if not count:
        return
    jobs = _jobs(inventory, Scope.API)
    knows_every_job = inventory and inventory.complete
    if jobs:
        which = f"the {plural(len(jobs), 'api job')}"
    elif not knows_every_job and _running(processes, Role.API):
        which = "any api job"
    else:
        return
    message = f"of {count} api processes, only the lease's winner gets the effect of {which}"
    help = "give a job that every replica needs the scope both, or run one api replica"
    yield _too_many(servers, rules.REPLICATED_API_JOBS, message, help)


def _jobs(inventory: Inventory | None, *scopes: str | None) -> list[Job]:
    if not inventory:
        return []
    return [job for _, job in inventory.registrations() if job.scope in scopes]


def _running(processes: Sequence[Process], *roles: Role) -> list[Process]:
    return [process for process in processes if process.role in roles and process.replicas.most != 0]


def _count_if_several(processes: list[Process]) -> str | None:
    """`3`, `up to 3` or `several`; None where there can be only one."""
    count = total([process.replicas for process in processes])
    return count.words if count.may_be_several else None


def _too_many(processes: list[Process], rule: Rule, message: str, help: str) -> Finding:
    largest = most_replicated(processes)
    return largest.finding(rule, message, place=largest.replicas.place, detail=_describe_each(processes), help=help)


def most_replicated(processes: list[Process]) -> Process:
    """Of equals, the last: it is likeliest to be the one that was added."""
    return max(reversed(processes), key=lambda process: process.replicas.most or math.inf)


def _describe_each(processes: list[Process]) -> str:
    lines = [process.description for process in processes[:MAX_LISTED]]
    if len(processes) > MAX_LISTED:
        lines.append(f"and {len(processes) - MAX_LISTED:,} more")
    return "\n".join(lines)
