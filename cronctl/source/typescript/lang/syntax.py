"""Parsing, and the few questions that every part asks of a syntax tree."""

import re
from collections.abc import Iterator
from functools import cache
from types import SimpleNamespace

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Range

FUNCTIONS = {
    "arrow_function",
    "function_declaration",
    "function_expression",
    "generator_function",
    "generator_function_declaration",
    "method_definition",
}
CLASSES = {"class", "class_declaration", "abstract_class_declaration"}
CALLS = {"call_expression", "new_expression"}
TRANSPARENT = {
    "as_expression",
    "await_expression",
    "non_null_expression",
    "parenthesized_expression",
    "satisfies_expression",
    "type_assertion",
}
CHOICES = {"ternary_expression", "binary_expression"}
RENAMINGS = {"import_specifier", "export_specifier", "pair_pattern"}  # { a as b }, and { a: b } = ...
PROSE = {"comment", "string_fragment", "regex_pattern", "jsx_text"}
BYTES_THAT_RELEASE_THE_GIL = 16 * 1024  # in py-tree-sitter 0.27
WORD_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$" + bytes(range(128, 256)))


@cache
def _language(with_jsx: bool) -> Language:
    if with_jsx:
        return Language(tree_sitter_typescript.language_tsx())
    return Language(tree_sitter_typescript.language_typescript())


def parse(path: str, data: bytes, ranges: list[Range]) -> Node:
    """The padding is outside the ranges. Without it, small files would be parsed one at a time."""
    parser = Parser(_language(not path.endswith("ts")), included_ranges=ranges)
    return parser.parse(data.ljust(BYTES_THAT_RELEASE_THE_GIL)).root_node


def text(node: Node | None) -> str:
    if node is None:
        return ""
    return (node.text or b"").decode("utf-8", "replace")


def excerpt(node: Node | None) -> str:
    """A node's text, fit for a sentence."""
    words = re.sub(r"\s+", " ", text(unwrap(node))[:200])
    if len(words) > 60:
        words = words[:57] + "..."
    return f"`{words}`"


def line(node: Node) -> int:
    return node.start_point[0] + 1


def last_line(node: Node) -> int:
    return node.end_point[0] + 1


def field(node: Node | None, name: str) -> Node | None:
    if node is None:
        return None
    return node.child_by_field_name(name)


def field_ids(path: str) -> SimpleNamespace:
    """For a walk of whole files, as `child_by_field_id` is three times as quick. TSX numbers its fields differently."""
    return _field_ids(not path.endswith("ts"))


@cache
def _field_ids(with_jsx: bool) -> SimpleNamespace:
    language = _language(with_jsx)
    ids = range(1, language.field_count + 1)
    return SimpleNamespace(**{language.field_name_for_id(id) or "": id for id in ids})


def name_of(node: Node | None) -> str:
    return text(field(node, "name"))


def function_name(function: Node) -> str:
    """Its own, or `add` for `add = () => {}`, `{ add: () => {} }` and `exports.add = () => {}`."""
    holder = function.parent
    if holder and field(holder, "value") == function:
        return key_of(holder)
    if holder and field(holder, "right") == function:
        return text(field(field(holder, "left"), "property"))
    return name_of(function)


def children(node: Node | None) -> list[Node]:
    """The named children, less comments."""
    if node is None:
        return []
    return [child for child in node.named_children if not child.is_extra]


def first_child(node: Node | None) -> Node | None:
    return next(iter(children(node)), None)


def is_a(node: Node | None, *kinds: str) -> bool:
    return node is not None and node.type in kinds


def parent_of(node: Node | None) -> Node | None:
    if node is None:
        return None
    return node.parent


def key_of(member: Node) -> str:
    """`a` for each of `a: 1`, `'a': 1`, `a = 1` and `a`, in an object or an enum."""
    return text(field(member, "key") or field(member, "name") or member).strip("'\"")


def has_keyword(node: Node, keyword: str) -> bool:
    return any(child.type == keyword for child in node.children)


def unwrap(node: Node | None) -> Node | None:
    """An expression without its parentheses, casts and `await`."""
    while node and node.type in TRANSPARENT and children(node):
        position = -1 if node.type == "type_assertion" else 0  # `<string>value` has its type first
        node = children(node)[position]
    return node


def callee(call: Node) -> Node | None:
    return unwrap(field(call, "function") or field(call, "constructor"))


def receiver(call: Node) -> Node | None:
    """`this.queue` for `this.queue.add(...)`."""
    return field(callee(call), "object")


def argument_nodes(call: Node | None) -> list[Node]:
    return children(field(call, "arguments"))


def call_taking(argument: Node) -> Node | None:
    """The call to which this node is a direct argument."""
    if is_a(argument.parent, "arguments"):
        return parent_of(argument.parent)
    return None


def called_name(call: Node) -> str:
    """`add` for `this.queue.add(...)`, and `f` for `f(...)`."""
    function = callee(call)
    return text(field(function, "property") or function)


def call_of(name: Node) -> Node | None:
    """The call that this name makes, as `f` does in `f()` and in `a.f()`."""
    parent = name.parent
    if parent and parent.type == "member_expression" and field(parent, "property") == name:
        name, parent = parent, parent.parent
    while parent and parent.type in TRANSPARENT:
        parent = parent.parent
    if parent and parent.type in CALLS and callee(parent) == name:
        return parent
    return None


def ancestors_within(root: Node, node: Node) -> list[Node]:
    """Innermost first. Each `.parent` would search from the root again."""
    chain = []
    current: Node | None = root
    while current and current != node:
        chain.append(current)
        current = current.child_with_descendant(node)
    return chain[::-1]


def decorators_of(node: Node) -> list[Node]:
    """Topmost first. The grammar puts a method's before it, and an exported class's on the export."""
    found = []
    before = node.prev_sibling
    while before and before.type in ("decorator", "comment", "export", "default"):
        found.append(before)
        before = before.prev_sibling
    return [part for part in found[::-1] + node.children if part.type == "decorator"]


def decorator_callee(decorator: Node) -> Node:
    """`common.Get` for `@common.Get('a')` and for `@common.Get`."""
    expression = children(decorator)[0]
    return callee(expression) or expression


def decorator_name(decorator: Node) -> str:
    """`Get` for `@Get('a')`, `@common.Get()` and `@Get`."""
    return text(decorator_callee(decorator)).rpartition(".")[2]


def exits(node: Node | None) -> bool:
    """Whether a branch ends by leaving its function or its turn of a loop."""
    while node and node.type in ("statement_block", "else_clause", "catch_clause"):
        node = next(reversed(children(node)), None)
    return is_a(node, "return_statement", "throw_statement", "continue_statement", "break_statement")


def offsets(data: bytes, word: bytes, start: int = 0, end: int | None = None) -> Iterator[int]:
    """Where the bytes occur as a whole word."""
    if not word:
        return
    offset = data.find(word, start, end)
    while offset >= 0:
        after = offset + len(word)
        starts_word = offset == 0 or data[offset - 1] not in WORD_BYTES
        ends_word = after == len(data) or data[after] not in WORD_BYTES
        if starts_word and ends_word:
            yield offset
        offset = data.find(word, after, end)
