"""Reads jobs from TypeScript and JavaScript."""

from collections.abc import Iterator

from cronctl.config import Config
from cronctl.jobs import Flag, Inventory, Problem
from cronctl.source.files import Disk, FileTree
from cronctl.source.forking import meanwhile
from cronctl.source.typescript import observations
from cronctl.source.typescript.call_jobs import call_jobs
from cronctl.source.typescript.decorators.discovery import DecoratorFinder
from cronctl.source.typescript.decorators.flags import flags
from cronctl.source.typescript.decorators.job_decorator import JobDecorator, Setting
from cronctl.source.typescript.decorators.jobs import Decorated, Key, class_verdicts, described, drafts, finished
from cronctl.source.typescript.frameworks import bullmq, cron
from cronctl.source.typescript.frameworks.nest_schedule import Forwarding
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.nest.module_graph import ModuleGraph
from cronctl.source.typescript.nest.registration import Registry, Verdict
from cronctl.source.typescript.problems import syntax_problem
from cronctl.source.typescript.survey import Survey

USES_WORTH_A_FORK = 30


def read(tree: FileTree, config: Config) -> Inventory:
    survey = Survey(list(config.decorators))
    program = Program(tree, survey.note)
    evaluator = Evaluator(program)
    sites = [site for file in program.files(survey.cron_calls) for site in cron.sites(evaluator, file)]
    sites += [site for file in program.files(survey.queue_calls) for site in bullmq.sites(evaluator, file)]
    decorators = DecoratorFinder(Setting(evaluator, Forwarding(evaluator), sites, config.decorators)).find(survey)

    registry = Registry(ModuleGraph(evaluator, survey.wiring))
    found, all_flags, problems = _jobs_and_flags(registry, decorators, survey)
    scanners_own = {site.call.node.id for decorator in decorators for site in decorator.scanner.sites}
    called = call_jobs(registry, [site for site in sites if site.call.node.id not in scanners_own])
    return Inventory(
        jobs=(*(each.job for each in found), *called),
        flags=all_flags,
        decorators=tuple(filter(None, map(described, decorators))),
        observations=(*observations.on_jobs(found), *observations.unmanaged_timers(program, found, survey.intervals)),
        comments=tuple(each for file in program.files(survey.commented) for each in observations.comments(file)),
        problems=tuple({each.file: each for each in (*problems, *_problems(program, decorators, survey))}.values()),
    )


def _jobs_and_flags(
    registry: Registry, decorators: list[JobDecorator], survey: Survey
) -> tuple[list[Decorated], tuple[Flag, ...], list[Problem]]:
    """Registration needs nothing of the arguments or the flags, so a large project gets a second core for it."""

    def judge() -> tuple[dict[Key, Verdict], list[Problem]]:
        return class_verdicts(registry, decorators), list(_problems(registry.program, decorators, survey))

    own_uses = sum(len(decorator.uses) for decorator in decorators if not decorator.is_native)
    is_on_disk = isinstance(registry.program.tree.storage, Disk)  # two processes cannot share one pipe to git
    with meanwhile(judge, is_worth_it=is_on_disk and own_uses >= USES_WORTH_A_FORK) as judged:
        all_flags, written = tuple(flags(registry.evaluator, decorators)), list(drafts(decorators))
        verdicts, problems = judged()
        return [finished(registry.graph, draft, verdicts) for draft in written], all_flags, problems


def _problems(program: Program, decorators: list[JobDecorator], survey: Survey) -> Iterator[Problem]:
    names = {use.name.encode() for decorator in decorators for use in decorator.uses} | survey.job_like
    for path, file in program.parsed.items():
        if file.broken and path in program.sources and (problem := syntax_problem(file, names)):
            yield problem
