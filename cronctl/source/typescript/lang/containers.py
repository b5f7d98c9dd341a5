"""Array and object literals, and what a spread that cannot be read leaves known of them."""

from typing import TYPE_CHECKING

from tree_sitter import Node

from cronctl.source.typescript.lang.operators import as_text
from cronctl.source.typescript.lang.syntax import children, field, text, unwrap
from cronctl.source.typescript.lang.values import Expression, Lazy, Record, Unknown, Value, array, computed

if TYPE_CHECKING:
    from cronctl.source.typescript.lang.evaluation import Evaluator

MAX_ITEMS = 10_000


def array_literal(evaluator: "Evaluator", at: Expression) -> Value:
    return items(evaluator, at, children(at.node))


def items(evaluator: "Evaluator", at: Expression, nodes: list[Node]) -> Record:
    certain: list[Lazy] = []
    possible: list[Lazy] = []
    rest = None
    for node in nodes:
        if node.type != "spread_element":
            (possible if rest else certain).append(at.at(node))
            continue
        choices, unknown = _spread(evaluator, at, node)
        if len(certain) + len(possible) > MAX_ITEMS:
            return array([], computed(at.node))
        if not rest and not unknown:
            certain += (item for choice in choices for item in choice.fields.values())
            possible += (item for choice in choices for item in choice.items[len(choice.fields) :])
        else:
            possible += [item for choice in choices for item in choice.items] if choices else [unknown] * bool(unknown)
        rest = rest or unknown or next((choice.rest for choice in choices), None)
    return array(certain, rest, possible)


def object_literal(evaluator: "Evaluator", at: Expression) -> Value:
    fields: dict[str, Lazy] = {}
    rest = None
    for item in children(at.node):
        if item.type == "spread_element":
            choices, unknown = _spread(evaluator, at, item)
            if is_open := next((choice.rest for choice in choices if choice.rest), None if choices else unknown):
                fields = {key: is_open._replace(fallback=evaluator.value(value)) for key, value in fields.items()}
            fields |= {key: unknown or value for choice in choices for key, value in choice.fields.items()}
            rest = is_open or rest
        elif (key := _key(evaluator, at, field(item, "key") or field(item, "name") or item)) is not None:
            fields[key] = at.at(field(item, "value") or item)
        else:
            rest = computed(item)
    return Record(fields, rest)


def _spread(evaluator: "Evaluator", at: Expression, element: Node) -> tuple[list[Record], Unknown | None]:
    """What is spread; or why that is unknown, with each thing that it may be, as in `...(test && { a })`."""
    node = unwrap(children(element)[0])
    value = evaluator.resolve(at.at(node))
    if isinstance(value, Record):
        return [value], None
    if not isinstance(value, Unknown):
        return [], computed(element) if value else None
    names = ("right",) if text(field(node, "operator")) == "&&" else ("consequence", "alternative")
    sides = [evaluator.resolve(at.at(field(node, name))) for name in names if field(node, name)]
    choices = [side for side in sides if isinstance(side, Record)]
    return choices if len(choices) == len(sides) else [], value


def _key(evaluator: "Evaluator", at: Expression, node: Node) -> str | None:
    if node.type == "computed_property_name":
        return as_text(evaluator.resolve(at.at(children(node)[0])))
    return text(node).strip("'\"")
