"""A service's `environment`, kept as the merges that made it and worked out one variable at a time.

Compose merges it as a list of `NAME=value`. Its quirks follow from that, and decide real roles.
"""

from collections.abc import Iterator
from typing import NamedTuple

from cronctl.deployment.compose.context import ComposeContext
from cronctl.formats.nodes import Node
from cronctl.formats.variables import EnvValue, Variables


class EnvironmentBlock(NamedTuple):
    """One `environment:` as it is written."""

    node: Node
    context: ComposeContext
    reset_names: frozenset[str] = frozenset()  # by a later file
    is_included: bool = False  # its bare names are looked up by the including project, not by its own


class Merged(NamedTuple):
    earlier: "Environment"
    later: "Environment"


class Deduplicated(NamedTuple):
    """At the end of each file, only a variable's last entry is kept."""

    inner: "Environment"


Environment = EnvironmentBlock | Merged | Deduplicated | None


class EnvironmentEntry(NamedTuple):
    node: Node
    block: EnvironmentBlock
    value: EnvValue | None  # None: a bare name
    dropped: Node | None = None  # a later entry, which lost because it repeated an earlier one

    @property
    def text(self) -> str | None:
        return self.value and self.value.value


def merge(earlier: Environment, later: Environment) -> Environment:
    if earlier and later:
        return Merged(earlier, later)
    return earlier or later


def deduplicate(environment: Environment) -> Environment:
    if environment is None or _as_mapping(environment):
        return environment
    return Deduplicated(environment)


def mark_included(environment: Environment) -> Environment:
    block = _as_mapping(environment)
    if block:
        return block._replace(is_included=True)
    return environment


def apply_resets(environment: Environment, later: Node) -> Environment:
    """A variable is reset by its key, so the reset is lost on a list, which is what any merge leaves."""
    if later.tagged:  # environment: !reset {}
        return None
    block = _as_mapping(environment)
    if not block or not later.is_mapping:
        return environment
    names = {name for layer in later.layers() for name in layer.value if layer[name].tagged}  # NAME: !reset null
    return block._replace(reset_names=block.reset_names | names)


def is_same_mapping(one: Environment, other: Environment) -> bool:
    first = _as_mapping(one)
    second = _as_mapping(other)
    if not first or not second or first.reset_names != second.reset_names:
        return False
    return first.node.value.keys() == second.node.value.keys() and _texts(first) == _texts(second)


def _texts(block: EnvironmentBlock) -> dict[str, str]:
    return {name: block.context.text(node) for name, node in block.node.entries().items() if node}


def _as_mapping(environment: Environment) -> EnvironmentBlock | None:
    """The block, if the environment is still one mapping that nothing was merged into."""
    if isinstance(environment, EnvironmentBlock) and environment.node.is_mapping:
        return environment
    return None


def find_variable(environment: Environment, name: str, project: Variables, warnings: list[str]) -> EnvValue | None:
    entries = _entries(environment, name)
    if not entries:
        return None
    entry = entries[-1]
    place = entry.node.place
    if entry.dropped:
        warnings.append(
            f"{entry.dropped.place}: Compose 5.5 drops this {name} for repeating an earlier value, "
            f"and uses the one at {place}. Other versions keep it."
        )
    outside = project if entry.block.is_included else entry.block.context.variables
    value = entry.value or outside(name)
    if not value:
        return EnvValue(None, place, "it is listed without a value, and neither this shell nor .env has one")
    return value._replace(place=value.place or place)


def _entries(environment: Environment, name: str) -> list[EnvironmentEntry]:
    """What Compose's list holds for this variable. The last entry wins."""
    if environment is None:
        return []
    if isinstance(environment, EnvironmentBlock):
        if environment.node.is_mapping:
            return _mapping_entries(environment, name)
        return list(_list_entries(environment, name))
    if isinstance(environment, Deduplicated):
        return _entries(environment.inner, name)[-1:]
    entries = _entries(environment.earlier, name)
    for entry in _entries(environment.later, name):
        if all(entry.text != earlier.text for earlier in entries):  # api, then worker
            entries.append(entry)
        elif entry.text == entries[-1].text:  # api, then api
            entries[-1] = entry
        else:  # api, worker, then api: the list has it already, so worker stays last
            entries[-1] = entries[-1]._replace(dropped=entry.node)
    return entries


def _mapping_entries(block: EnvironmentBlock, name: str) -> list[EnvironmentEntry]:
    if name not in block.node or name in block.reset_names:
        return []
    node = block.node[name]
    if node:  # NAME: worker
        return [EnvironmentEntry(node, block, block.context.interpolate(node))]
    if node.tagged:  # NAME: !reset null
        return []
    return [EnvironmentEntry(node, block, None)]  # NAME:


def _list_entries(block: EnvironmentBlock, name: str) -> Iterator[EnvironmentEntry]:
    items = block.node.value
    for text, line in zip(items, items.lines, strict=True):
        if not isinstance(text, str):
            continue
        key, equals, written = text.partition("=")
        if "$" in key:  # - ${PREFIX}_ROLE=worker
            whole = block.context.interpolate(Node(text, block.node.file, line))
            key, equals, written = (whole.value or "").partition("=")
            value = whole._replace(value=written)
        elif key == name:  # - NAME=worker
            value = block.context.interpolate(Node(written, block.node.file, line))
        else:
            continue
        if key == name:
            yield EnvironmentEntry(Node(text, block.node.file, line), block, value if equals else None)
