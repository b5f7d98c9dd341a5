"""A service's `environment`, kept as the merges that made it and worked out one variable at a time.

Compose merges it as a list of `NAME=value`. Its quirks follow from that, and decide real roles.
"""

from collections.abc import Iterator
from typing import NamedTuple

from cronctl.deployment.compose_context import Context
from cronctl.deployment.nodes import Node
from cronctl.deployment.processes import Setting, Variables, at


class Block(NamedTuple):
    """One `environment:` as it is written."""

    node: Node
    context: Context
    without: frozenset[str] = frozenset()  # what a later file resets
    late: bool = False  # its bare names are looked up by the including project, not by its own


class Merged(NamedTuple):
    earlier: "Environment"
    later: "Environment"


class Settled(NamedTuple):
    """At the end of each file, only a variable's last entry is kept."""

    inner: "Environment"


Environment = Block | Merged | Settled | None


class Entry(NamedTuple):
    node: Node
    block: Block
    setting: Setting | None  # None: a bare name
    outlives: Node | None = None  # a later entry, which was dropped for repeating an earlier one


def merged(earlier: Environment, later: Environment) -> Environment:
    return Merged(earlier, later) if earlier and later else earlier or later


def settled(environment: Environment) -> Environment:
    return environment if environment is None or _keyed(environment) else Settled(environment)


def included(environment: Environment) -> Environment:
    return block._replace(late=True) if (block := _keyed(environment)) else environment


def cleared(environment: Environment, by: Node) -> Environment:
    """A variable is reset by its key, so the reset is lost on a list, which is what any merge leaves."""
    if by.tagged:
        return None
    if not (by.is_mapping and (block := _keyed(environment))):
        return environment
    names = {name for layer in by.layers() for name in layer.value if layer[name].tagged}
    return block._replace(without=block.without | names)


def is_same_mapping(one: Environment, other: Environment) -> bool:
    def values(block: Block) -> dict[str, str | None]:
        return {name: block.context.text(node) if node else None for name, node in block.node.entries().items()}

    first, second = _keyed(one), _keyed(other)
    return bool(first and second and first.without == second.without and values(first) == values(second))


def _keyed(environment: Environment) -> Block | None:
    return environment if isinstance(environment, Block) and environment.node.is_mapping else None


def variable(environment: Environment, name: str, project: Variables, warnings: list[str]) -> Setting | None:
    if not (entries := _entries(environment, name)):
        return None
    node, block, setting, outlives = entries[-1]
    if outlives:
        warnings.append(
            f"{at(outlives.place)}: Compose 5.5 drops this {name} for repeating an earlier value, "
            f"and uses the one at {at(node.place)}. Other versions keep it."
        )
    if setting := setting or (project if block.late else block.context.variables)(name):
        return setting if setting.place else setting._replace(place=node.place)
    return Setting(None, node.place, "it is listed without a value, and neither this shell nor .env has one")


def _entries(environment: Environment, name: str) -> list[Entry]:
    if environment is None:
        return []
    if isinstance(environment, Block):
        return list(_written(environment, name))
    if isinstance(environment, Settled):
        return _entries(environment.inner, name)[-1:]
    entries = _entries(environment.earlier, name)
    for entry in _entries(environment.later, name):
        if _value(entry) not in map(_value, entries):
            entries.append(entry)
        elif _value(entry) == _value(entries[-1]):
            entries[-1] = entry
        else:
            entries[-1] = entries[-1]._replace(outlives=entry.node)
    return entries


def _value(entry: Entry) -> str | None:
    return entry.setting.value if entry.setting else None


def _written(block: Block, name: str) -> Iterator[Entry]:
    environment, context = block.node, block.context
    if environment.is_mapping:
        if name in environment.value and name not in block.without and ((node := environment[name]) or not node.tagged):
            yield Entry(node, block, context.setting(node) if node else None)
        return
    for text, line in zip(environment.value, environment.value.lines, strict=True):
        if isinstance(text, str) and (name in text or ("$" in text and text.find("=", 0, text.find("$")) < 0)):
            node = Node(text, environment.file, line)
            key, equals, value = text.partition("=")
            if key != name and "$" not in key:
                continue
            setting = context.setting(node if "$" in key else Node(value, node.file, line))
            if "$" in key:
                key, equals, value = (setting.value or "").partition("=")
                setting = setting._replace(value=value)
            if key == name:
                yield Entry(node, block, setting if equals else None)
