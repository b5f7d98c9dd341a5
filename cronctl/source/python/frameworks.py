"""Joins what the frameworks' readers find. Each is a module with `find(project) -> list[Found]`."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from cronctl.config import Config
from cronctl.jobs import Decorator, Inventory, Job, Problem
from cronctl.source.files import FileTree
from cronctl.source.python import apscheduler, celery, comments, decorators, flags, huey, native, procrastinate, timers
from cronctl.source.python.drafts import Found
from cronctl.source.python.environment import REASON
from cronctl.source.python.evaluation import evaluate
from cronctl.source.python.modules import Project
from cronctl.source.python.syntax import line
from cronctl.source.python.values import Unknown

FRAMEWORKS = (native, celery, apscheduler, huey, procrastinate)
DECLARING = re.compile(rb"(?i)\b(?:job|daily_pass|add_job|scheduled_job|\w*periodic\w*|crontab)\s*\(|beat_?schedule")


def read_project(tree: FileTree, sources: dict[str, bytes], config: Config) -> Inventory:
    project = Project(tree, sources, evaluate)
    found, described = _find(project, config)
    if any(map(_waits_on_environment, found)):
        found = _with_defaults(found, _find(project.with_defaults(), config)[0])
    is_managed = any(job.draft.takes_scope for job in found)
    seen = [observation for job in found for observation in job.observations()]
    return Inventory(
        jobs=_without_repeats([job.job() for job in found]),
        flags=tuple(flags.find(project, found)),
        decorators=tuple(described),
        observations=(*dict.fromkeys(seen), *(timers.find(project, found) if is_managed else ())),
        comments=tuple(comments.find(project)),
        problems=tuple(_syntax_problems(project)),
    )


def _find(project: Project, config: Config) -> tuple[list[Found], list[Decorator]]:
    found = [job for framework in FRAMEWORKS for job in framework.find(project)]
    own, described = decorators.find(project, config, found)
    return _joined(found, own, config), described


def _waits_on_environment(job: Found) -> bool:
    when = job.draft.when
    unknown = when.unknown or (when.cron and when.timezone)
    return isinstance(unknown, Unknown) and REASON in unknown.reason


def _with_defaults(found: list[Found], unset: list[Found]) -> list[Found]:
    """Says what each job that waits on the environment does where nothing is set."""
    defaults = defaultdict(set)
    for job in unset:
        defaults[job.at.place, job.name].add(job.draft.when)

    def noted(job: Found) -> Found:
        choices = defaults[job.at.place, job.name] if _waits_on_environment(job) else ()
        if len(choices) != 1 or (default := next(iter(choices))).unknown:
            return job
        words = ["at"] * bool(default.cron) + [default.words] if job.draft.when.unknown else []
        words += ["in", default.timezone] if default.cron and isinstance(default.timezone, str) else []
        return job.noting(f"by default it runs {' '.join(words)}") if words else job

    return list(map(noted, found))


def _joined(found: list[Found], own: list[Found], config: Config) -> list[Found]:
    """cronctl.yaml has the last word on a decorator, and the code that registers a decorator's jobs is not one more."""
    taken = {(job.at.module, job.at.node) for job in own}
    disowned = {f"@{name}" for name, declared in config.decorators.items() if declared.schedule == "none"}
    dialects = {job.draft.when.dialect for job in own}

    def is_scanner(job: Found) -> bool:
        task, when = job.draft.task, job.draft.when
        return when.dialect in dialects and bool(when.unknown) and (not task or isinstance(task.value, Unknown))

    kept = [job for job in found if (job.at.module, job.at.node) not in taken and job.draft.via not in disowned]
    return [job for job in kept if not is_scanner(job)] + own


def _without_repeats(jobs: list[Job]) -> tuple[Job, ...]:
    """The turns of a loop that cannot be told apart are one unresolved job."""
    return (
        *(job for job in jobs if "schedule" not in job.unread),
        *dict.fromkeys(j for j in jobs if "schedule" in j.unread),
    )


def _syntax_problems(project: Project) -> Iterator[Problem]:
    for path, module in sorted(project.parsed.items()):
        if module.root.has_error:
            may_hold_job = path in project.sources and DECLARING.search(module.source) is not None
            reason = f"has a syntax error at line {line(_first_error(module.root))}"
            yield Problem(file=path, reason=reason, may_hold_job=may_hold_job)


def _first_error(node: Node) -> Node:
    while not node.is_error and (inner := next((child for child in node.children if child.has_error), None)):
        node = inner
    return node
