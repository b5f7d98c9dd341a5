"""From jobs to placements: builds the call graph, and judges each job by what it reaches."""

import posixpath
import sys
from collections.abc import Callable, Sequence

from cronctl.config.scope import ScopeHints
from cronctl.effects.entries import job_handlers, register_handlers, request_entries
from cronctl.effects.graph import Call, Routine
from cronctl.effects.judge import Judge
from cronctl.effects.memory import SharedMemory
from cronctl.effects.placement import Group, Placement
from cronctl.effects.routines import Routines
from cronctl.effects.values import Function
from cronctl.effects.walker import evaluate, read_function
from cronctl.jobs import Job
from cronctl.source.files import Disk
from cronctl.source.project import ProjectPaths
from cronctl.source.typescript.lang import ENDINGS
from cronctl.source.typescript.lang.program import Program
from cronctl.text.progress import counting

RECURSION_LIMIT = 20_000  # calls nest 40 deep, and each has its own nested expressions
NOT_NEST = "only NestJS jobs are analysed"
NO_HANDLER = "its handler was not found in a class"


def place_jobs(jobs: Sequence[Job], paths: ProjectPaths, hints: ScopeHints, in_full: Sequence[Job]) -> list[Placement]:
    """The jobs that are wanted `in_full` get a chain to every effect, and the others to the nearest."""
    if not any(job.file.endswith(ENDINGS) for job in jobs):
        return [Placement(job, Group.NOT_ANALYSED, NOT_NEST) for job in jobs]
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    program = Program(paths.tree(Disk(paths.top)), _may_be_backend, whole=True)
    routines = Routines(program, hints, read_function, evaluate)
    register_handlers(routines)
    handlers = [_handlers(routines, paths.base, job) for job in jobs]
    analysed = [functions for functions in handlers if functions]
    entries = list(request_entries(routines.declarations)) if analysed else []
    total = len(analysed) + len(entries)
    with counting(lambda done: f"Following calls: {done:,} of {total:,} jobs and routes", total) as advance:
        starts = [_start(routines, functions, advance) for functions in analysed]
        requests = [_start(routines, [function], advance) for function in entries]
    routines.finish()
    judge = Judge(SharedMemory(starts, requests), paths.base)

    placements = []
    position = 0
    for job, functions in zip(jobs, handlers, strict=True):
        if functions:
            placements.append(judge.place(job, position, in_full=job in in_full))
            position += 1
        else:
            placements.append(Placement(job, Group.NOT_ANALYSED, NOT_NEST if functions is None else NO_HANDLER))
    return placements


def _may_be_backend(path: str, data: bytes) -> bool:
    """Worth parsing ahead, on other threads. The rest is parsed if a call leads there."""
    return not path.endswith("x") and b"@angular/" not in data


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


def _start(routines: Routines, functions: list[Function], advance: Callable[[int], None]) -> Routine:
    """One routine for a job, even where several subclasses inherit it."""
    found = [routines.summary(function).routine for function in functions]
    advance(1)
    if len(found) == 1:
        return found[0]
    return Routine(found[0].name, found[0].spot, calls=[Call(routine, *routine.spot, None) for routine in found])
