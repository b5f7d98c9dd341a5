"""Runs the frameworks over a project, and joins what they find."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeGuard

from cronctl.config import Config
from cronctl.jobs import Decorator, Observation, PassedOver, Problem
from cronctl.source.files import FileTree
from cronctl.source.python.comments import find_comments
from cronctl.source.python.conditions import with_condition
from cronctl.source.python.declarations import PythonFramework, PythonJob, ScheduleSpec
from cronctl.source.python.flags import find_flags
from cronctl.source.python.frameworks import load_frameworks
from cronctl.source.python.frameworks.custom import with_custom_decorators
from cronctl.source.python.lang.evaluation import evaluate
from cronctl.source.python.lang.modules import SourceFiles
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import first_error, line
from cronctl.source.python.registries.declared import declared_jobs, is_inside
from cronctl.source.python.registries.timers import timer_jobs
from cronctl.source.python.timers import find_timers
from cronctl.source.spec import Found, JobSpec, Unknown, UnknownKind, build_job, trigger_words

FRAMEWORKS: list[PythonFramework] = load_frameworks()


def load_program(tree: FileTree, sources: dict[str, bytes]) -> PythonProgram:
    libraries = {library.package: library for framework in FRAMEWORKS for library in framework.libraries}
    marker_files = [f"{package}/{library.marker_file}" for package, library in libraries.items()]
    return PythonProgram(SourceFiles(tree, sources, marker_files), libraries, evaluate)


def read_program(program: PythonProgram, config: Config, *, jobs_only: bool) -> Iterator[Found]:
    jobs, decorators, passed_over = _find_jobs(program, config)
    if any(map(_depends_on_environment, jobs)):
        default_jobs, _, _ = _find_jobs(program.with_defaults(), config)
        jobs = _with_defaults(jobs, default_jobs)
    jobs = [with_condition(job) for job in jobs]
    if not jobs_only:
        for framework in FRAMEWORKS:
            jobs = framework.inspect(jobs)
    yield from _specs(jobs)
    yield from decorators
    yield from passed_over
    yield from find_flags(jobs, with_checks=not jobs_only)
    if not jobs_only:
        yield from dict.fromkeys(_observations(jobs))
        if any(job.takes_scope for job in jobs):
            yield from find_timers(program, jobs)
        yield from find_comments(program.files)
    yield from _syntax_problems(program.files)


def _find_jobs(program: PythonProgram, config: Config) -> tuple[list[PythonJob], list[Decorator], list[PassedOver]]:
    jobs: list[PythonJob] = []
    for framework in FRAMEWORKS:
        if program.contains(*(word.decode() for word in framework.trigger_words)):
            jobs += framework.find(program)
    from_timers = list(timer_jobs(program, config.decorators))
    jobs += [found for found in from_timers if isinstance(found, PythonJob)]
    declared = [job for each in config.registries.items() for job in declared_jobs(program, *each, FRAMEWORKS)]
    places = {job.at.location for job in declared}
    jobs = [job for job in jobs if job.at.location not in places and not is_inside(job.at, config.registries)]
    jobs, decorators = with_custom_decorators(jobs + declared, program, config, FRAMEWORKS)
    return jobs, decorators, [found for found in from_timers if isinstance(found, PassedOver)]


def _depends_on_environment(job: PythonJob) -> bool:
    return _is_from_environment(job.schedule.times) or _is_from_environment(job.schedule.timezone)


def _is_from_environment(value: object) -> TypeGuard[Unknown]:
    return isinstance(value, Unknown) and value.kind is UnknownKind.ENVIRONMENT


def _with_defaults(jobs: list[PythonJob], default_jobs: list[PythonJob]) -> list[PythonJob]:
    """Adds what each job that depends on the environment does where nothing is set."""
    defaults = defaultdict(set)
    for job in default_jobs:
        defaults[job.at.place, job.listed_name].add(job.schedule)
    completed = []
    for job in jobs:
        candidates = list(defaults[job.at.place, job.listed_name])
        if len(candidates) == 1:
            job = replace(job, schedule=_with_default(job.schedule, candidates[0]))
        completed.append(job)
    return completed


def _with_default(schedule: ScheduleSpec, default: ScheduleSpec) -> ScheduleSpec:
    if _is_from_environment(schedule.times) and not default.unknown:
        schedule = replace(schedule, times=replace(schedule.times, default=default.times))
    if _is_from_environment(schedule.timezone) and isinstance(default.timezone, str):
        schedule = replace(schedule, timezone=replace(schedule.timezone, default=default.timezone))
    return schedule


def _specs(jobs: list[PythonJob]) -> list[JobSpec]:
    """The iterations of a loop that cannot be told apart are one unresolved job."""
    resolved = [job.spec() for job in jobs if not job.schedule.unknown]
    unresolved = [job.spec() for job in jobs if job.schedule.unknown]
    return [*resolved, *{build_job(spec): spec for spec in unresolved}.values()]


def _observations(jobs: list[PythonJob]) -> Iterator[Observation]:
    for job in jobs:
        if not job.why_invalid:
            yield from map(job.observation, (*job.schedule.evidence, *job.evidence))


def _syntax_problems(files: SourceFiles) -> Iterator[Problem]:
    words = trigger_words(FRAMEWORKS)
    for path, module in sorted(files.parsed.items()):
        if module.root.has_error:
            may_hold_job = path in files.sources and any(word in module.source for word in words)
            reason = f"has a syntax error at line {line(first_error(module.root))}"
            yield Problem(file=path, reason=reason, may_hold_job=may_hold_job)
