"""Reads jobs from TypeScript and JavaScript. The parser is imported only for a tree that has such files."""

from collections.abc import Iterable, Sequence
from typing import Any

from cronctl.config import Config
from cronctl.source.files import FileTree
from cronctl.source.spec import Found, Framework
from cronctl.source.typescript.lang import ENDINGS


class TypeScriptReader:
    title = "TypeScript and JavaScript"

    def wants(self, path: str) -> bool:
        return path.endswith(ENDINGS)

    def frameworks(self) -> Sequence[Framework[Any, Any]]:
        from cronctl.source.typescript.read import ALL_FRAMEWORKS

        return ALL_FRAMEWORKS

    def read(self, tree: FileTree, config: Config, *, jobs_only: bool) -> Iterable[Found]:
        from cronctl.source.typescript.read import read_tree

        return read_tree(tree, config, jobs_only=jobs_only)
