"""Reads jobs from TypeScript and JavaScript."""

from collections.abc import Iterator

from cronctl.config import Config
from cronctl.jobs import Inventory, Problem
from cronctl.source.files import Tree
from cronctl.source.typescript import bullmq, cron_calls, observations
from cronctl.source.typescript.calls import call_jobs
from cronctl.source.typescript.decorated import decorated_jobs, described
from cronctl.source.typescript.decorators import JobDecorator, Setting
from cronctl.source.typescript.discovery import DecoratorFinder
from cronctl.source.typescript.evaluation import Evaluator
from cronctl.source.typescript.flags import flags
from cronctl.source.typescript.module_graph import ModuleGraph
from cronctl.source.typescript.nest_schedule import Forwarding
from cronctl.source.typescript.problems import syntax_problem
from cronctl.source.typescript.program import Program
from cronctl.source.typescript.registration import Registry
from cronctl.source.typescript.survey import Survey


def read(tree: Tree, config: Config) -> Inventory:
    survey = Survey(list(config.decorators))
    program = Program(tree, survey.note)
    evaluator = Evaluator(program)
    sites = [site for file in program.files(survey.cron_calls) for site in cron_calls.sites(evaluator, file)]
    sites += [site for file in program.files(survey.queue_calls) for site in bullmq.sites(evaluator, file)]
    decorators = DecoratorFinder(Setting(evaluator, Forwarding(evaluator), sites, config.decorators)).find(survey)

    registry = Registry(ModuleGraph(evaluator, survey.wiring))
    found = list(decorated_jobs(registry, decorators))
    scanners_own = {site.call.node.id for decorator in decorators for site in decorator.scanner.sites}
    called = call_jobs(registry, [site for site in sites if site.call.node.id not in scanners_own])
    return Inventory(
        jobs=(*(each.job for each in found), *called),
        flags=tuple(flags(evaluator, found)),
        decorators=tuple(filter(None, map(described, decorators))),
        observations=(*observations.on_jobs(found), *observations.unmanaged_timers(program, found, survey.intervals)),
        comments=tuple(each for file in program.files(survey.commented) for each in observations.comments(file)),
        problems=tuple(_problems(program, decorators, survey)),
    )


def _problems(program: Program, decorators: list[JobDecorator], survey: Survey) -> Iterator[Problem]:
    names = {use.name.encode() for decorator in decorators for use in decorator.uses} | survey.job_like
    for path, file in program.parsed.items():
        if file.broken and path in program.sources and (problem := syntax_problem(file, names)):
            yield problem
