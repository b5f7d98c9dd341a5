"""The rules that judge processes together, wherever they were read: files, logs or the database."""

from collections.abc import Iterator, Sequence

from cronctl.deployment.processes import Lack, Process
from cronctl.findings import Finding
from cronctl.jobs import Inventory, Job, Role, Scope
from cronctl.rules import ALL_BESIDE_SPLIT, MULTIPLE_WORKERS, REPLICATED_API_JOBS, SCOPE_UNCOVERED
from cronctl.schedulers import Processes, scheduler_named
from cronctl.text.words import plural

MOST_LISTED = 8


def check_processes(
    processes: Sequence[Process], inventory: Inventory | None, hints: Sequence[str] = ()
) -> list[Finding]:
    """Every rule for the whole of a deployment. `hints` say why something that might cover a scope does not run."""
    return [
        *uncovered_scopes(processes, inventory, hints),
        *overlaps(processes, inventory),
        *replicated_api_jobs(processes, inventory),
    ]


def uncovered_scopes(
    processes: Sequence[Process], inventory: Inventory | None, hints: Sequence[str]
) -> Iterator[Finding]:
    if any(process.lack is Lack.UNRESOLVED for process in processes):
        return
    roles = {process.role for process in processes if process.role and process.replicas.least}
    for scope in (Scope.WORKER, Scope.API) if roles else (None,):
        jobs = _jobs(inventory, scope) if scope else _jobs(inventory, *Scope, None)
        if any(role.runs(scope) for role in roles) or (inventory and inventory.complete and not jobs):
            continue
        idle = [one for one in processes if one.role and one.role.runs(scope)]
        broken = [one for one in processes if one.lack]
        kind = f"{scope} job" if scope else "job"
        lost = f"{plural(len(jobs), kind)} would run nowhere" if jobs else f"{kind}s would run nowhere"
        gap = f"has the role {scope} or all" if scope else "registers any"
        message = f"{lost}: no {'process that always runs' if idle else 'running process'} {gap}"
        evidence = [*map(_described, idle[:MOST_LISTED]), *hints[:MOST_LISTED]]
        if not inventory:
            evidence.append("without the source, every scope is assumed to have jobs")
        place = next((one.replicas.place or one.place for one in (*idle, *broken, *processes)), None)
        yield SCOPE_UNCOVERED.finding(
            message,
            place.file if place else None,
            place.line if place else None,
            detail="\n".join(evidence) or None,
            help=f"keep one process with the role {scope} running" if scope else "keep one process running the jobs",
            subject=scope,
        )


def overlaps(processes: Sequence[Process], inventory: Inventory | None) -> Iterator[Finding]:
    """What would run twice. Unlike a gap, this can be told from some of a deployment's processes."""
    whole, split = _running(processes, Role.ALL), _running(processes, Role.API, Role.WORKER)
    for process in whole if split else ():
        message = f"{process.name} has the role all beside split roles, so both register the same jobs"
        help = "give every process api or worker, or run one process with all"
        yield process.finding(ALL_BESIDE_SPLIT, message, process.source, _listed([process, *split]), help)

    workers, jobs = _running(processes, Role.WORKER, Role.ALL), _jobs(inventory, Scope.WORKER, None)
    shared = inventory and inventory.complete and all(map(shares_ticks, jobs))
    if (count := _several(workers)) and not shared:
        exposed = sum(not shares_ticks(job) for job in jobs)
        message = f"{count} processes can run the {plural(exposed, 'worker job') if exposed else 'worker jobs'}"
        help = "run exactly one worker"
        help += "" if inventory else ", or pass --source if BullMQ or cronctl hands each tick to one of them"
        last = _largest(workers)
        yield last.finding(MULTIPLE_WORKERS, message, last.replicas.place, _listed(workers), help)


def replicated_api_jobs(processes: Sequence[Process], inventory: Inventory | None) -> Iterator[Finding]:
    servers, jobs = _running(processes, Role.API, Role.ALL), _jobs(inventory, Scope.API)
    may_have_jobs = jobs or (not (inventory and inventory.complete) and _running(processes, Role.API))
    if (count := _several(servers)) and may_have_jobs:
        which = f"the {plural(len(jobs), 'api job')}" if jobs else "any api job"
        message = f"of {count} api processes, only the lease's winner gets the effect of {which}"
        help = "give a job that every replica needs the scope both, or run one api replica"
        last = _largest(servers)
        yield last.finding(REPLICATED_API_JOBS, message, last.replicas.place, _listed(servers), help)


def _jobs(inventory: Inventory | None, *scopes: str | None) -> list[Job]:
    return [job for _, job in inventory.registrations() if job.scope in scopes] if inventory else []


def _running(processes: Sequence[Process], *roles: Role) -> list[Process]:
    return [process for process in processes if process.role in roles and process.replicas.most != 0]


def _several(processes: list[Process]) -> str | None:
    """How many there can be, in words, where that is more than one."""
    if any(process.replicas.most is None for process in processes):
        return "several"
    most = sum(process.replicas.most or 0 for process in processes)
    fixed = most == sum(process.replicas.least for process in processes)
    return None if most < 2 else str(most) if fixed else f"up to {most}"


def _largest(processes: list[Process]) -> Process:
    return max(reversed(processes), key=lambda process: process.replicas.most or float("inf"))


def _described(process: Process) -> str:
    replicas = process.replicas
    text = f"{process.name}: {process.role}, {replicas} replica{'' if str(replicas) == '1' else 's'}"
    return f"{text} ({replicas.why})" if replicas.why else text


def _listed(processes: list[Process]) -> str:
    more = [f"and {len(processes) - MOST_LISTED:,} more"] if len(processes) > MOST_LISTED else []
    return "\n".join([*map(_described, processes[:MOST_LISTED]), *more])


def shares_ticks(job: Job) -> bool:
    return scheduler_named(job.scheduler).processes is Processes.SHARE_TICKS
