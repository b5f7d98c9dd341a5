"""Reads jobs from Python."""

from cronctl.config import Config
from cronctl.jobs import Inventory
from cronctl.source.files import Tree
from cronctl.source.scanning import with_progress

# Every way to declare a job, and every comment meant for cronctl, holds one of these.
STEMS = ("chedule", "CHEDULE", "eriodic", "cron", "Trigger", "_job")


def read(tree: Tree, config: Config) -> Inventory:
    sources = {path: tree.read(path) for path in with_progress(tree.sources((".py",)))}
    if not config.decorators and not any(stem.encode() in source for stem in STEMS for source in sources.values()):
        return Inventory()

    from cronctl.source.python.frameworks import read_project

    return read_project(tree, sources, config)
