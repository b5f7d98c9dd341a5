"""Reads jobs from Python."""

import re

from cronctl.config import Config
from cronctl.jobs import Inventory
from cronctl.source.files import FileTree
from cronctl.source.scanning import with_progress

# Every way to declare a job, and every comment meant for cronctl, holds one of these.
STEMS = ("chedule", "CHEDULE", "eriodic", "cron", "Trigger", "_job", "run_every")
# And, more slowly told, one of these: a word that only a scheduler has, a call of one, or a decorator with arguments.
DECLARES = re.compile(
    rb"cronctl|celery|apscheduler|huey|procrastinate|beat_schedule|BEAT_SCHEDULE|RedBeat|run_every"
    rb"|(?:_job|periodic\w*|crontab|Trigger)\b|@[\w.]+\("
)


def read(tree: FileTree, config: Config) -> Inventory:
    sources = {path: tree.read(path) for path in with_progress(tree.sources((".py",)))}
    suspects = (source for stem in map(str.encode, STEMS) for source in sources.values() if stem in source)
    if not config.decorators and not any(map(DECLARES.search, suspects)):
        return Inventory()

    from cronctl.source.python.frameworks import read_project

    return read_project(tree, sources, config)
