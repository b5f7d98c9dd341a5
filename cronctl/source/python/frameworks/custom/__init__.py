"""The jobs of a project's own decorators: those that are inferred, and those that cronctl.yaml describes."""

from dataclasses import replace

from cronctl.config import Config
from cronctl.config.source import NONE
from cronctl.jobs import Decorator
from cronctl.source.python.declarations import Frameworks, PythonJob
from cronctl.source.python.frameworks.custom.inference import infer_decorators
from cronctl.source.python.frameworks.custom.uses import jobs_of
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import line
from cronctl.source.python.lang.values import Definition
from cronctl.source.spec import Unknown


def with_custom_decorators(
    library_jobs: list[PythonJob], program: PythonProgram, config: Config, frameworks: Frameworks
) -> tuple[list[PythonJob], list[Decorator]]:
    """All the jobs, given those that the frameworks found, and the decorators that declare the rest."""
    already_read = {job.at.location for job in library_jobs}
    inferred = infer_decorators(program, frameworks, already_read)
    own_jobs, decorators = [], []
    for name in dict.fromkeys((*inferred, *config.decorators)):
        decorator, *variants = inferred.get(name) or [Decorator(name=name, file="", line=0, arguments={})]
        declared = config.decorators.get(name)
        if declared:
            decorator = replace(
                decorator,
                arguments=declared.over(decorator.arguments),
                dialect=declared.dialect or decorator.dialect,
                timezone=declared.default_timezone,
            )
        if "schedule" not in decorator.arguments:
            variants = []
        jobs = jobs_of([decorator, *variants], program, frameworks, declared)
        if not declared:  # cronctl.yaml has the last word, and inference does not
            jobs = [job for job in jobs if job.at.location not in already_read]
        if jobs:
            own_jobs += jobs
            decorators.append(_with_place(decorator, jobs[0]))
    return _not_replaced(library_jobs, own_jobs, config) + own_jobs, decorators


def _not_replaced(library_jobs: list[PythonJob], own_jobs: list[PythonJob], config: Config) -> list[PythonJob]:
    places = {job.at.location for job in own_jobs}
    dialects = {job.schedule.dialect for job in own_jobs}
    not_jobs = {f"@{name}" for name, declared in config.decorators.items() if declared.schedule == NONE}
    kept = []
    for job in library_jobs:
        # `for function, trigger in registry: scheduler.add_job(function, trigger)` only registers the decorator's jobs.
        runs_any_function = not job.task or isinstance(job.task_value, Unknown)
        is_registry_loop = job.schedule.dialect in dialects and job.schedule.unknown and runs_any_function
        if job.at.location not in places and job.via not in not_jobs and not is_registry_loop:
            kept.append(job)
    return kept


def _with_place(decorator: Decorator, first_job: PythonJob) -> Decorator:
    """One that only cronctl.yaml names is placed where it is defined, or else at its first use."""
    if decorator.file:
        return decorator
    callee = CallSite.of(first_job.at).callee
    at = callee.at if isinstance(callee, Definition) else first_job.at
    return replace(decorator, file=at.module.path, line=line(at.node))
