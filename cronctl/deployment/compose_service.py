"""The parts of a Compose service that decide its role and replicas, and how two definitions of it merge."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cronctl.deployment.interpolation import interpolate
from cronctl.deployment.nodes import Node
from cronctl.deployment.processes import Setting, Variables

SCALARS = ("image", "scale", "command", "entrypoint")
NESTED = {"build": ("context", "dockerfile", "target"), "deploy": ("replicas", "mode")}
Key = tuple[str, ...]


class Context(NamedTuple):
    """What the text of one file is read against."""

    folder: Path
    variables: Variables
    foreign: bool = False  # reached by `extends`, which rewrites its paths

    def setting(self, node: Node) -> Setting:
        return interpolate(node.text, node.place, self.variables)

    def text(self, node: Node) -> str:
        return self.setting(node).value or "" if "$" in node.text else node.text

    def path(self, node: Node) -> Path:
        return Path(os.path.normpath(self.folder / os.path.expanduser(self.text(node))))


class Written(NamedTuple):
    node: Node
    context: Context
    without: frozenset[str] = frozenset()  # the variables that a later file resets in this `environment`


class Service(NamedTuple):
    node: Node
    parts: dict[Key, Written]  # lists are keyed by their items, so that merging is one dict update
    environments: tuple[Written, ...]  # a later one wins

    @classmethod
    def written(cls, node: Node, context: Context) -> "Service":
        environment = node["environment"]
        if environment and not (environment.is_mapping or environment.is_list):
            raise environment.wrong("must be a mapping or a list")
        parts = {key: Written(part, context) for key, part in _parts(node, context)}
        return cls(node, parts, (Written(environment, context),) if environment else ())

    def under(self, later: "Service") -> "Service":
        return Service(self.node, self.parts | later.parts, self.environments + later.environments)

    def cleared_by(self, node: Node) -> "Service":
        """This service, less what the definition in `node` marks with !reset or !override."""
        if node.tagged:
            return Service(node, {}, ())
        parts = {key: part for key, part in self.parts.items() if not _clears(node, key)}
        environment, environments = node["environment"], self.environments
        if environment.tagged:
            environments = ()
        elif environment.is_mapping and len(environments) == 1 and environments[0].node.is_mapping:
            # Compose resets a variable by its key, and a list, which is what any merge leaves, has no keys.
            names = {name for name, value in environment.entries().items() if value.tagged}
            environments = (environments[0]._replace(without=environments[0].without | names),)
        return Service(self.node, parts, environments)

    def listed(self, name: str) -> list[Written]:
        return [part for key, part in self.parts.items() if key[0] == name]

    def text(self, *key: str) -> str | None:
        part = self.parts.get(key)
        return part and part.context.text(part.node)


def _parts(service: Node, context: Context) -> Iterator[tuple[Key, Node]]:
    for name in service.value or ():
        if name in SCALARS:
            # A null command still replaces an earlier one.
            if (node := service[name]) or name in ("command", "entrypoint"):
                yield (name,), node
        elif name == "build" and service[name] and not service[name].is_mapping:
            yield ("build", "context"), service[name]
        elif name in NESTED:
            yield from (((name, key), node) for key in NESTED[name] if (node := service[name][key]))
        elif name == "profiles":
            yield from (((name, context.text(node)), node) for node in service[name].items())
        elif name == "env_file":
            for node in service[name].items():
                path = env_file_path(node)
                yield (name, str(context.path(path)) if context.foreign else context.text(path)), node


def env_file_path(entry: Node) -> Node:
    return entry["path"] if entry.is_mapping else entry


def _clears(service: Node, key: Key) -> bool:
    node = service[key[0]]
    return node.tagged or (key[0] in NESTED and node.is_mapping and node[key[1]].tagged)
