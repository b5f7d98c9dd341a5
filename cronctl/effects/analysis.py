"""From jobs to placements: builds the call graph, and judges each job by what it reaches."""

import gc
import posixpath
import re
from collections.abc import Sequence
from itertools import compress

from cronctl.config.source import ScopeHints
from cronctl.effects.entries import is_front_end, job_handlers, register_handlers, request_entries
from cronctl.effects.functions import evaluate, read_function
from cronctl.effects.graph import Call, Effect, Kind, Routine, Spot, reached_by
from cronctl.effects.judge import Judge
from cronctl.effects.memory import SharedMemory
from cronctl.effects.placement import JobGroup, Placement
from cronctl.effects.recursion import call_deeply
from cronctl.effects.routines import Routines
from cronctl.effects.values import Function
from cronctl.jobs import Job
from cronctl.source.project import ProjectPaths
from cronctl.source.storage import Disk
from cronctl.source.typescript.lang import ENDINGS
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.syntax import decorator_name, decorators_of, text
from cronctl.text.progress import counting

JOBS_WORTH_PARSING_AHEAD = 20
OBJECTS_BETWEEN_COLLECTIONS = 2_000_000  # the graph only grows, so a collection finds nothing
QUEUE_OPTION = re.compile(r"\bqueue\w*\s*[:,]")
NOT_NEST = "only NestJS jobs are analysed"
QUEUED = "its queue hands each tick to one worker, whose code is not followed"
NO_HANDLER = "the source does not show which method it runs"


def place_jobs(jobs: Sequence[Job], paths: ProjectPaths, hints: ScopeHints, in_full: Sequence[Job]) -> list[Placement]:
    """The jobs that are wanted `in_full` get a chain to every effect, and the others to the nearest."""
    if not any(job.file.endswith(ENDINGS) for job in jobs):
        return [Placement(job, JobGroup.NOT_ANALYSED, NOT_NEST) for job in jobs]
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    return call_deeply(lambda: _place_jobs(jobs, paths, hints, in_full))


def _place_jobs(jobs: Sequence[Job], paths: ProjectPaths, hints: ScopeHints, in_full: Sequence[Job]) -> list[Placement]:
    reach_most_files = sum(job.handler is not None for job in jobs) >= JOBS_WORTH_PARSING_AHEAD

    def is_parsed_ahead(path: str, data: bytes) -> bool:
        return reach_most_files and _may_be_backend(path, data)

    program = Program(paths.tree(Disk(paths.top)), is_parsed_ahead, whole=True)
    routines = Routines(program, hints, read_function, evaluate)
    handlers = [_handlers(routines, paths.base, job) for job in jobs]
    if any(handlers):
        register_handlers(routines)
    starts = _follow(routines, [functions for functions in handlers if functions], "jobs")
    for job, start in zip(compress(jobs, handlers), starts, strict=True):
        _note_scheduler(job, start)
    requests = []
    if any(routine.touches for routine in reached_by(starts)):  # else no request can share memory with a job
        requests = _follow(routines, [[entry] for entry in request_entries(routines.declarations)], "routes")
    judge = Judge(SharedMemory(starts, requests), paths.base)

    placements = []
    position = 0
    for job, functions in zip(jobs, handlers, strict=True):
        if functions:
            placements.append(judge.place(job, position, in_full=job in in_full))
            position += 1
        else:
            placements.append(Placement(job, JobGroup.NOT_ANALYSED, _why_not_analysed(job, functions)))
    return placements


def _why_not_analysed(job: Job, handlers: list[Function] | None) -> str:
    if handlers is None:
        return NOT_NEST
    if job.queue:
        return QUEUED
    return NO_HANDLER


def _may_be_backend(path: str, data: bytes) -> bool:
    """Worth parsing ahead, on other threads. The rest is parsed if a call leads there."""
    return path.endswith(".ts") and b"MigrationInterface" not in data and not is_front_end(data)


def _handlers(routines: Routines, base: str, job: Job) -> list[Function] | None:
    """None for a job that is not NestJS's."""
    program = routines.program
    declared_in = program.sources.get(posixpath.normpath(base + job.file), b"")
    if b"@nestjs/" not in declared_in and not (declared_in and job.via.startswith("@")):
        return None
    if job.handler is None:
        return []
    file = program.file(posixpath.normpath(base + job.handler.file))
    return job_handlers(routines.declarations, file, job.handler)


def _follow(routines: Routines, roots: list[list[Function]], noun: str) -> list[Routine]:
    """One routine for each root, even for a job that several subclasses inherit."""
    starts = []
    with counting(lambda done: f"Following calls: {done:,} of {len(roots):,} {noun}", len(roots)) as advance:
        for functions in roots:
            start, *others = [routines.summary(function).routine for function in functions]
            if others:
                start = Routine(start.name, start.spot, calls=[Call(one, *one.spot, None) for one in (start, *others)])
            starts.append(start)
            advance(1)
    routines.finish()
    return starts


def _note_scheduler(job: Job, start: Routine) -> None:
    """`@Scheduled({ cron, queueName })` enqueues what the method returns, in code that no call leads to."""
    for decorator in decorators_of(start.spot.node):
        if f"@{decorator_name(decorator)}" == job.via and QUEUE_OPTION.search(text(decorator)):
            spot = Spot(start.spot.path, decorator.named_children[0])
            start.effects.append(Effect(Kind.UNFOLLOWED, "it names a queue, which its scheduler may write to", spot))
