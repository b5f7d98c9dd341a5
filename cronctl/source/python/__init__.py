"""Reads jobs from Python. `lang/` evaluates the language, and `frameworks/` knows the schedulers."""

from collections.abc import Iterable, Sequence
from typing import Any

from cronctl.config import Config
from cronctl.source.files import FileTree
from cronctl.source.python.frameworks import SCHEDULING_DECORATOR, TRIGGER_WORDS, load_frameworks
from cronctl.source.python.registries import may_hold_timer
from cronctl.source.scanning import with_progress
from cronctl.source.search import holds
from cronctl.source.spec import Found, Framework


class PythonReader:
    title = "Python"

    def wants(self, path: str) -> bool:
        return path.endswith(".py")

    def frameworks(self) -> Sequence[Framework[Any, Any]]:
        return load_frameworks()

    def read(self, tree: FileTree, config: Config, *, jobs_only: bool) -> Iterable[Found]:
        sources = {path: tree.read(path) for path in with_progress(tree.sources((".py",)))}
        if not config.decorators and not any(map(_may_declare_job, sources.values())):
            return ()

        from cronctl.source.python.read import load_program, read_program

        return read_program(load_program(tree, sources), config, jobs_only=jobs_only)


def _may_declare_job(source: bytes) -> bool:
    if any(holds(source, word) for words in TRIGGER_WORDS.values() for word in words):
        return True
    return SCHEDULING_DECORATOR.search(source) is not None or may_hold_timer(source)
