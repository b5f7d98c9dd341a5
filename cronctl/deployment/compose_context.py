"""A value in a Compose file, with the folder and variables that it is read against."""

import os
from pathlib import Path
from typing import NamedTuple

from cronctl.deployment.interpolation import interpolate
from cronctl.deployment.nodes import Node
from cronctl.deployment.processes import Setting, Variables


class Context(NamedTuple):
    folder: Path
    variables: Variables
    foreign: bool = False  # reached by `extends`, which rewrites its paths

    def setting(self, node: Node) -> Setting:
        return interpolate(node.text, node.place, self.variables)

    def text(self, node: Node) -> str:
        return self.setting(node).value or "" if "$" in (text := node.text) else text

    def path(self, node: Node) -> Path:
        if "\0" in (text := self.text(node)):
            raise node.wrong("is not a path")
        return Path(os.path.normpath(self.folder / os.path.expanduser(text)))


class Written(NamedTuple):
    node: Node
    context: Context
