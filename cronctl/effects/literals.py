"""Objects, arrays, strings and functions that are written out."""

import re

from tree_sitter import Node

from cronctl.effects import guards
from cronctl.effects.values import (
    MAX_TEXT,
    NOTHING,
    PLAIN,
    UNKNOWN,
    Function,
    Many,
    ObjectLiteral,
    Text,
    Value,
    bare,
    element_of,
    one_of,
)
from cronctl.effects.walker import Visitor, Visitors, Walker
from cronctl.source.typescript.lang.syntax import FUNCTIONS, children, field, is_a, key_of, name_of

QUERY_SHAPES = {"relations", "select", "include", "order"}  # often long, and never more than data
ONLY_LITERALS = re.compile(rb"[^(.]*")
MAX_LISTED_TEXTS = 8


def object_literal(walker: Walker, node: Node) -> Value:
    record = ObjectLiteral(node, {})
    for part in node.named_children:
        kind = part.type
        if kind == "pair":
            name = walker.text(part.child(0)).strip("'\"")
            value = (
                PLAIN
                if name in QUERY_SHAPES and _is_literal(walker, part)
                else walker.visit(part.child_by_field_id(walker.ids.value))
            )
        elif kind == "shorthand_property_identifier":
            name, value = walker.text(part), walker.identifier(part)
        elif kind == "method_definition":
            name, value = name_of(part), walker.closure(part)
            value.this = record
        else:
            spread = bare(walker.visit(part.named_child(0))) if kind == "spread_element" else NOTHING
            if type(spread) is ObjectLiteral:
                record.members.update(spread.members)
            elif spread is not NOTHING:
                record.rest = spread
            continue
        record.members[name] = value
        if type(value) is Function:
            record.has_closures = True
            value.name = name if value.home else value.name
        elif type(value) is ObjectLiteral and value.has_closures:
            record.has_closures = True
    if not guards.ID_OPTIONS.isdisjoint(record.members):
        walker.summary.gives_job_id = True
        ids = [part for part in children(node) if key_of(part) in guards.ID_OPTIONS]
        record.has_fixed_id = any(_is_fixed(walker, part, record.members[key_of(part)]) for part in ids)
    return record


def _is_fixed(walker: Walker, option: Node, value: Value) -> bool:
    """Whether every process gives the same job id."""
    if type(value) is Text and guards.CHANGING.text in value.text:
        return False
    code = walker.text(option)
    for word in guards.WORD.findall(code):
        binding = walker.file.top_level(word)
        if walker.cls and f"this.{word}" in code:  # instanceId = randomUUID();
            code += " " + walker.text(field(walker.cls.members.get(word), "value"))
        elif binding and word not in walker.names and not is_a(field(binding.node, "value"), *FUNCTIONS):
            code += " " + walker.text(field(binding.node, "value"))
    return not guards.changes(code, walker.routine, set())


def _is_literal(walker: Walker, node: Node) -> bool:
    return bool(ONLY_LITERALS.fullmatch(walker.file.data, node.start_byte, node.end_byte))


def array_literal(walker: Walker, node: Node) -> Value:
    parts = children(node)
    items = tuple([walker.visit(part) for part in parts])
    item = one_of([PLAIN if type(one) is Text and len(items) > MAX_LISTED_TEXTS else one for one in items])
    return Many(item, items=() if any(part.type == "spread_element" for part in parts) else items, is_array=True)


def spread(walker: Walker, node: Node) -> Value:
    return element_of(walker.visit(node.named_child(0)))


def string(walker: Walker, node: Node) -> Value:
    return Text(walker.text(node)[1:-1])


def template(walker: Walker, node: Node) -> Value:
    written = walker.text(node)[1:-1]
    for part in node.named_children:
        if part.type == "template_substitution":
            value = walker.visit(part.named_child(0))
            if type(value) is Text:
                written = written.replace(walker.text(part), value.text)[:MAX_TEXT]
    return Text(written)


def _constant(value: Value) -> Visitor:
    return lambda walker, node: value


VISITORS: Visitors = {
    "object": object_literal,
    "array": array_literal,
    "spread_element": spread,
    "string": string,
    "template_string": template,
    **dict.fromkeys(FUNCTIONS, Walker.closure),
    **dict.fromkeys(("true", "number", "regex", "comment"), _constant(PLAIN)),
    **dict.fromkeys(("null", "undefined", "false"), _constant(NOTHING)),
    **dict.fromkeys(
        ("class", "class_declaration", "interface_declaration", "type_alias_declaration"), _constant(UNKNOWN)
    ),
}
