"""A value in a Compose file, with the folder and variables that it is read against."""

import os
from pathlib import Path
from typing import NamedTuple

from cronctl.formats.nodes import Node
from cronctl.formats.variables import EnvValue, Variables, interpolate


class ComposeContext(NamedTuple):
    folder: Path
    variables: Variables
    via_extends: bool = False  # another file, whose paths Compose makes absolute

    def interpolate(self, node: Node, gap: str | None = None) -> EnvValue:
        return interpolate(node.text, node.place, self.variables, gap=gap)

    def text(self, node: Node) -> str:
        return self.interpolate(node).value or ""

    def path(self, node: Node) -> Path:
        text = self.text(node)
        if "\0" in text:
            raise node.error("is not a path")
        return Path(os.path.normpath(self.folder / os.path.expanduser(text)))


class ComposeValue(NamedTuple):
    node: Node
    context: ComposeContext

    @property
    def text(self) -> str:
        return self.context.text(self.node)
