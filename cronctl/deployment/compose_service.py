"""The parts of a Compose service that decide its role and replicas, and how two definitions of it merge."""

import os
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from cronctl.deployment.compose_context import Context, Written
from cronctl.deployment.compose_environment import (
    Block,
    Environment,
    cleared,
    included,
    is_same_mapping,
    merged,
    settled,
)
from cronctl.deployment.nodes import Node

SCALARS = ("image", "scale", "command", "entrypoint")
NESTED = {"build": ("context", "dockerfile", "target"), "deploy": ("replicas", "mode")}
Key = tuple[str, ...]


class Service(NamedTuple):
    node: Node
    parts: dict[Key, Written]  # lists are keyed by their items, so that merging is one dict update
    environment: Environment

    @classmethod
    def written(cls, node: Node, context: Context) -> "Service":
        environment = node["environment"]
        if environment and not (environment.is_mapping or environment.is_list):
            raise environment.wrong("must be a mapping or a list")
        parts = {key: Written(part, context) for key, part in _parts(node, context)}
        return cls(node, parts, Block(environment, context) if environment else None)

    def under(self, later: "Service") -> "Service":
        return Service(self.node, self.parts | later.parts, merged(self.environment, later.environment))

    def settled(self) -> "Service":
        return Service(self.node, self.parts, settled(self.environment))

    def cleared_by(self, node: Node) -> "Service":
        """This service, less what is marked !reset or !override within the definition in `node`."""
        return reduce(Service._without_tagged, node.layers(), self) if node.is_mapping else self

    def _without_tagged(self, node: Node) -> "Service":
        parts = {key: part for key, part in self.parts.items() if not _clears(node, key)}
        return Service(self.node, parts, cleared(self.environment, node["environment"]))

    def included(self) -> "Service":
        """The service as an including project receives it, with its paths resolved."""
        parts = {_env_file_key(part) if key[0] == "env_file" else key: part for key, part in self.parts.items()}
        return Service(self.node, parts, included(self.environment))

    def under_included(self, earlier: "Service") -> "Service":
        """Of two includes the earlier wins. Compose does not merge a service that arrives twice alike."""
        alike = self.node.value == earlier.node.value and self.parts.keys() == earlier.parts.keys()
        repeated = alike and is_same_mapping(self.environment, earlier.environment)
        return (self._replace(environment=None) if repeated else self).under(earlier)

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
                as_written = name, context.text(env_file_path(node))
                yield _env_file_key(Written(node, context)) if context.foreign else as_written, node


def _env_file_key(part: Written) -> Key:
    return "env_file", os.path.abspath(part.context.path(env_file_path(part.node)))


def env_file_path(entry: Node) -> Node:
    return entry["path"] if entry.is_mapping else entry


def _clears(service: Node, key: Key) -> bool:
    node = service[key[0]]
    return node.tagged or (key[0] in NESTED and node.is_mapping and node[key[1]].tagged)
