"""Jobs that run in the wrong process, or need two. Only `scope` and `lint --deep` pay for these rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from cronctl import rules
from cronctl.effects.analysis import place_jobs
from cronctl.effects.placement import Evidence, JobGroup, Memory, Placement
from cronctl.findings import JOBS, Finding, Rule
from cronctl.jobs import Job, Scope, hitting
from cronctl.lint.application import Application
from cronctl.source.project import ProjectPaths


def place(application: Application, in_full: Sequence[Job] = ()) -> list[Placement]:
    """Every job of the project, since one outside the part that was asked about may keep up the same state."""
    config = application.config
    paths = ProjectPaths.of(config.root if application.whole else application.path, config)
    return place_jobs(application.inventory.jobs, paths.relative_to(application.root), config.scope, in_full)


def placement_findings(placements: Sequence[Placement]) -> list[Finding]:
    running = [placement for placement in placements if placement.job.registered is not False]
    return [finding for find in CHECKS for finding in find(running)]


def worker_feeds_requests(placements: Sequence[Placement]) -> Iterator[Finding]:
    workers = [one for one in placements if one.job.scope == Scope.WORKER and not one.writes_shared]
    unfollowed = {id(one.job): one.unfollowed[0].end for one in workers if one.unfollowed}
    for memory, jobs in _by_state(workers, lambda placement: placement.feeds):
        if memory.fills_itself:
            continue
        message = f"{memory.name} is kept up by {JOBS} in the worker, where no request sees it"
        help = "run the job in every process that serves requests"
        calls = [unfollowed[id(job)] for job in jobs if id(job) in unfollowed]
        if calls:
            help = (
                f"{calls[0].name} at {calls[0].place} was not followed, and `cronctl scope JOB` lists any others. "
                f"If one writes, split the job; if not, {help}"
            )
        yield _about(memory, jobs, rules.WORKER_FEEDS_REQUESTS, message, help)


def job_needs_split(placements: Sequence[Placement]) -> Iterator[Finding]:
    split = [placement for placement in placements if placement.group is JobGroup.SPLIT]
    for memory, jobs in _by_state(split, lambda placement: placement.feeds):
        message = f"requests rely on {memory.name}, which is changed beside shared writes by {JOBS}"
        help = "no scope suits both: store it where all processes see it, and load it in a request-side job"
        yield _about(memory, jobs, rules.JOB_NEEDS_SPLIT, message, help)


def request_state_in_worker(placements: Sequence[Placement]) -> Iterator[Finding]:
    workers = [
        one for one in placements if one.job.scope == Scope.WORKER or (one.job.scope is None and one.side == "worker")
    ]
    reported = {memory.place for one in workers for memory in one.feeds}  # by one of the two rules above
    for memory, jobs in _by_state(workers, lambda placement: placement.needs):
        if memory.place not in reported:
            message = f"requests update {memory.name}, and in a worker {JOBS} would not see that"
            help = "read it from the database in the job, or store it where all processes see it"
            yield _about(memory, jobs, rules.REQUEST_STATE_IN_WORKER, message, help)


def shared_write_everywhere(placements: Sequence[Placement]) -> Iterator[Finding]:
    exposed = [one for one in placements if one.writes_shared and not one.guard and one.job.scope in (None, Scope.BOTH)]
    jobs = [placement.job for placement in exposed if "scope" not in placement.job.unread]
    jobs = [job for job in jobs if "process.env" not in (job.condition or "")]  # `role check` says where those start
    if jobs:
        finding = rules.SHARED_WRITE_EVERYWHERE.finding(
            f"each process would repeat the shared writes of {JOBS}: no guard was found",
            detail="`cronctl scope JOB` shows each write",
            help="run the jobs in one process only, which `cronctl role check` confirms",
        )
        yield hitting(finding, jobs)


CHECKS = (worker_feeds_requests, job_needs_split, request_state_in_worker, shared_write_everywhere)


def _by_state(
    placements: Iterable[Placement], ties: Callable[[Placement], Iterable[Memory]]
) -> Iterator[tuple[Memory, list[Job]]]:
    """Each piece of state, with the shortest chain to it and all of its jobs. An inherited field counts once."""
    found = defaultdict(list)
    for placement in placements:
        for memory in ties(placement):
            found[memory.place].append((memory, placement.job))
    for pairs in found.values():
        pairs.sort(key=lambda pair: len(pair[0].by_job.chain))
        yield pairs[0][0], list(dict.fromkeys(job for _, job in pairs))


def _about(memory: Memory, jobs: Sequence[Job], rule: Rule, message: str, help: str) -> Finding:
    lines = [f"{jobs[0].name} {_at(memory.by_job)}"]
    if memory.by_request:
        lines.append(f"{memory.by_request.chain[0].name} {_at(memory.by_request)}")
    place = memory.place
    detail = "\n".join(lines)
    return hitting(rule.finding(message, place.file, place.line, detail=detail, help=help, subject=memory.name), jobs)


def _at(evidence: Evidence) -> str:
    return f"{evidence.what} at {evidence.end.place}"
