"""The fields of a Compose service that decide its role and replicas, and how two definitions of it merge."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from cronctl.deployment.compose.context import ComposeContext, ComposeValue
from cronctl.deployment.compose.environment import (
    Environment,
    EnvironmentBlock,
    apply_resets,
    deduplicate,
    is_same_mapping,
    mark_included,
    merge,
)
from cronctl.formats.nodes import Node

NESTED = {"build": ("context", "dockerfile", "target"), "deploy": ("replicas", "mode")}
# ("image",), ("deploy", "replicas"), ("profiles", "jobs"). A list is keyed by its items, so merging is a dict update.
FieldKey = tuple[str, ...]


class Service(NamedTuple):
    node: Node
    fields: dict[FieldKey, ComposeValue]
    environment: Environment

    @classmethod
    def parse(cls, node: Node, context: ComposeContext) -> "Service":
        environment = node["environment"]
        if environment and not (environment.is_mapping or environment.is_list):
            raise environment.error("must be a mapping or a list")
        fields = {key: ComposeValue(value, context) for key, value in _fields(node, context)}
        if not environment:
            return cls(node, fields, None)
        return cls(node, fields, EnvironmentBlock(environment, context))

    def overridden_by(self, later: "Service") -> "Service":
        return Service(self.node, self.fields | later.fields, merge(self.environment, later.environment))

    def deduplicated(self) -> "Service":
        return self._replace(environment=deduplicate(self.environment))

    def reset_by(self, later: Node) -> "Service":
        """This service, less what is marked !reset or !override within the `later` definition."""
        if not later.is_mapping:
            return self
        fields = self.fields
        environment = self.environment
        for layer in later.layers():
            fields = {key: value for key, value in fields.items() if not _resets(layer, key)}
            environment = apply_resets(environment, layer["environment"])
        return Service(self.node, fields, environment)

    def as_included(self) -> "Service":
        """The service as an including project receives it, with its paths resolved."""
        fields = {}
        for key, value in self.fields.items():
            if key[0] == "env_file":
                key = _absolute_env_file_key(value.node, value.context)
            fields[key] = value
        return Service(self.node, fields, mark_included(self.environment))

    def included_after(self, earlier: "Service") -> "Service":
        """Of two includes the earlier wins. Compose does not merge a service that arrives twice alike."""
        is_alike = self.node.value == earlier.node.value and self.fields.keys() == earlier.fields.keys()
        if is_alike and is_same_mapping(self.environment, earlier.environment):
            return self._replace(environment=None).overridden_by(earlier)
        return self.overridden_by(earlier)

    def values(self, name: str) -> list[ComposeValue]:
        """Everything under one of the service's keys: a scalar, a list's items or a mapping's values."""
        return [value for key, value in self.fields.items() if key[0] == name]

    def text(self, *key: str) -> str | None:
        value = self.fields.get(key)
        return value and value.text


def _fields(service: Node, context: ComposeContext) -> Iterator[tuple[FieldKey, Node]]:
    for name in service.value or ():
        node = service[name]
        if name in ("command", "entrypoint"):  # a null one still replaces an earlier one
            yield (name,), node
        elif not node:
            continue
        elif name in ("image", "scale"):
            yield (name,), node
        elif name == "build" and not node.is_mapping:  # build: ./backend
            yield ("build", "context"), node
        elif name in NESTED:
            for key in NESTED[name]:
                if node[key]:
                    yield (name, key), node[key]
        elif name == "profiles":
            for item in node.items():
                yield (name, context.text(item)), item
        elif name == "volumes":
            for item in node.items():
                yield (name, str(item.value)), item
        elif name == "env_file":
            for item in node.items():
                if context.via_extends:
                    yield _absolute_env_file_key(item, context), item
                else:
                    yield (name, context.text(item.long_form("path"))), item


def _absolute_env_file_key(item: Node, context: ComposeContext) -> FieldKey:
    return "env_file", os.path.abspath(context.path(item.long_form("path")))


def _resets(service: Node, key: FieldKey) -> bool:
    node = service[key[0]]
    if node.tagged:  # deploy: !reset null
        return True
    return key[0] in NESTED and node.is_mapping and node[key[1]].tagged  # deploy: {replicas: !reset null}
