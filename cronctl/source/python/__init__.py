"""Reads jobs from Python. `lang/` evaluates the language, and `frameworks/` knows the schedulers."""

from collections.abc import Iterable, Sequence
from typing import Any

from cronctl.config import Config
from cronctl.source.files import FileTree
from cronctl.source.spec import Found, Framework


class PythonReader:
    title = "Python"

    def wants(self, path: str) -> bool:
        return path.endswith(".py")

    def frameworks(self) -> Sequence[Framework[Any, Any]]:
        from cronctl.source.python.frameworks import FRAMEWORKS

        return FRAMEWORKS

    def read(self, tree: FileTree, config: Config, *, jobs_only: bool) -> Iterable[Found]:
        from cronctl.source.python.read import read_tree

        return read_tree(tree, config, jobs_only=jobs_only)
