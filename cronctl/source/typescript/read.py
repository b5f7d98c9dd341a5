"""The steps of reading a project: survey the bytes, find calls and decorators, and turn them into jobs."""

from collections.abc import Iterator
from typing import Any

from cronctl.config import Config
from cronctl.jobs import Problem
from cronctl.schedulers import BULLMQ
from cronctl.source.files import FileTree
from cronctl.source.forking import in_background
from cronctl.source.spec import Found, Framework, JobSpec
from cronctl.source.storage import Disk
from cronctl.source.typescript.call_jobs import call_jobs
from cronctl.source.typescript.comments import comments
from cronctl.source.typescript.decorators.discovery import DECORATORS
from cronctl.source.typescript.decorators.flags import flags
from cronctl.source.typescript.decorators.forwarding import Forwarding
from cronctl.source.typescript.decorators.job_decorator import DecoratorContext, JobDecorator
from cronctl.source.typescript.decorators.jobs import Verdicts, class_verdicts, decorated_jobs, describe, stacks_of
from cronctl.source.typescript.frameworks import FRAMEWORKS
from cronctl.source.typescript.frameworks.bullmq_workers import Workers
from cronctl.source.typescript.frameworks.nest_schedule import IntervalSite
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.forms import FORMS
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.nest.module_graph import ModuleGraph
from cronctl.source.typescript.nest.registration import Registry
from cronctl.source.typescript.observations import job_observations, unmanaged_timers
from cronctl.source.typescript.problems import syntax_problems
from cronctl.source.typescript.registries.declared import declared_sites
from cronctl.source.typescript.registries.timers import TIMERS
from cronctl.source.typescript.sites import Site, Slot, Source
from cronctl.source.typescript.survey import Survey

ALL_FRAMEWORKS: tuple[Framework[Any, Any], ...] = (DECORATORS, *FRAMEWORKS, TIMERS)
USES_WORTH_A_FORK = 50


def read_tree(tree: FileTree, config: Config, *, jobs_only: bool) -> Iterator[Found]:
    in_use = [
        library
        for library in FRAMEWORKS
        if not library.needs_dependency or any(tree.may_depend_on(name, is_node=True) for name in library.packages)
    ]
    survey = Survey(in_use, config.decorators)
    libraries = tuple(package for framework in FRAMEWORKS for package in framework.packages)
    program = Program(tree, survey.note, libraries)
    evaluator = Evaluator(
        program,
        FORMS,
        constants={name: read for framework in FRAMEWORKS for name, read in framework.constants.items()},
        injectors={name: cls for framework in FRAMEWORKS for name, cls in framework.injectors.items()},
    )
    sites: list[Site] = []
    for framework in FRAMEWORKS:
        for file in program.files(survey.may_call[framework.title]):
            sites += framework.find(Source(evaluator, file))
    decorators = list(
        DECORATORS.find(DecoratorContext(evaluator, survey, Forwarding(evaluator), sites, config.decorators))
    )

    registry = Registry(ModuleGraph(evaluator, survey.wiring))
    job_decorators = survey.job_like | {use.name.encode() for decorator in decorators for use in decorator.uses}

    def judge() -> tuple[Verdicts, list[Problem]]:
        verdicts = class_verdicts(registry, decorators)
        return verdicts, [*syntax_problems(program, job_decorators), *tree.problems.values()]

    is_large = sum(len(decorator.uses) for decorator in decorators) >= USES_WORTH_A_FORK
    is_on_disk = isinstance(tree.storage, Disk)  # two processes cannot share one pipe to git
    with in_background(judge, is_worth_a_fork=is_large and is_on_disk) as judged:
        stacks = stacks_of(decorators)
        called = list(call_jobs(registry, _job_sites(evaluator, config, sites, decorators), config.registries))
        described = [describe(decorator) for decorator in decorators if not decorator.is_native]
        verdicts, problems = judged()
        decorated = list(decorated_jobs(registry, stacks, verdicts))
    workers = Workers(registry)
    for found in (*(job.spec for job in decorated), *called):
        if isinstance(found, JobSpec) and found.scheduler == BULLMQ:
            found = workers.with_consumer(found)
        yield found
    yield from described

    # This comes before what only lint needs parses more files, so that every command reports the same problems.
    problems += syntax_problems(program, job_decorators)
    yield from {problem.file: problem for problem in problems}.values()
    yield from flags(evaluator, decorators, with_checks=not jobs_only)
    if not jobs_only:
        yield from job_observations(decorated)
        yield from unmanaged_timers(program, decorated)
        yield from comments(program)


def _job_sites(evaluator: Evaluator, config: Config, sites: list[Site], decorators: list[JobDecorator]) -> list[Site]:
    """The calls that declare jobs, less those by which a decorator's scanner starts its own."""
    scanner_sites = {site for decorator in decorators for site in decorator.scanner.sites}
    scanner_files = {file for decorator in decorators for file in decorator.scanner.files}
    registered = [site.slots.get("handler") for site in sites if isinstance(site, IntervalSite)]
    timers = [site for site in TIMERS.find(evaluator) if site.call.file not in scanner_files]
    return [
        *declared_sites(evaluator, config.registries),
        *(site for site in sites if site not in scanner_sites),
        *(site for site in timers if Slot(site.call.argument(0)) not in registered),  # addInterval(name, timer) has it
    ]
