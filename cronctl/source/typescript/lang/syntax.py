"""Parsing, and the few questions that every part asks of a syntax tree."""

import re
from collections.abc import Iterator
from functools import cache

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
BRANCHES = {*CHOICES, "if_statement", "switch_statement", "catch_clause"}
PROSE = {"comment", "string_fragment", "regex_pattern", "jsx_text"}
BYTES_THAT_RELEASE_THE_GIL = 16 * 1024  # in py-tree-sitter 0.27
WORD_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$" + bytes(range(128, 256)))


@cache
def _language(with_jsx: bool) -> Language:
    return Language(tree_sitter_typescript.language_tsx() if with_jsx else tree_sitter_typescript.language_typescript())


def parse(path: str, data: bytes, ranges: list[Range]) -> Node:
    """The padding is outside the ranges. Without it, small files would be parsed one at a time."""
    parser = Parser(_language(not path.endswith("ts")), included_ranges=ranges)
    return parser.parse(data.ljust(BYTES_THAT_RELEASE_THE_GIL)).root_node


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def excerpt(node: Node | None) -> str:
    """A node's text, fit for a sentence."""
    words = re.sub(r"\s+", " ", text(unwrap(node))[:200])
    return f"`{words if len(words) <= 60 else words[:57] + '...'}`"


def line(node: Node) -> int:
    return node.start_point[0] + 1


def field(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None


def name_of(node: Node | None) -> str:
    return text(field(node, "name"))


def children(node: Node | None) -> list[Node]:
    """The named children, less comments."""
    return [child for child in node.named_children if not child.is_extra] if node else []


def has_keyword(node: Node, keyword: str) -> bool:
    return any(child.type == keyword for child in node.children)


def unwrap(node: Node | None) -> Node | None:
    """An expression without its parentheses, casts and `await`."""
    while node and node.type in TRANSPARENT and (inner := children(node)):
        node = inner[-1 if node.type == "type_assertion" else 0]
    return node


def callee(call: Node) -> Node | None:
    return unwrap(field(call, "function") or field(call, "constructor"))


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
    return parent if parent and parent.type in CALLS and callee(parent) == name else None


def ancestors_within(root: Node, node: Node) -> list[Node]:
    """Innermost first. Each `.parent` would search from the root again."""
    chain = []
    current: Node | None = root
    while current and current != node:
        chain.append(current)
        current = current.child_with_descendant(node)
    return chain[::-1]


def descendants(node: Node, kinds: set[str], *, into_functions: bool = True) -> Iterator[Node]:
    pending = node.named_children[::-1]
    while pending:
        current = pending.pop()
        if current.type in kinds:
            yield current
        if into_functions or current.type not in FUNCTIONS:
            pending += current.named_children[::-1]


def decorators_of(node: Node) -> list[Node]:
    """Topmost first. The grammar puts a method's before it, and an exported class's on the export."""
    found = []
    before = node.prev_sibling
    while before and before.type in ("decorator", "comment", "export", "default"):
        found.append(before)
        before = before.prev_sibling
    return [part for part in found[::-1] + node.children if part.type == "decorator"]


def offsets(data: bytes, word: bytes, start: int = 0, end: int | None = None) -> Iterator[int]:
    """Where the bytes occur as a whole word."""
    while word and (at := data.find(word, start, end)) >= 0:
        start = at + len(word)
        if (at == 0 or data[at - 1] not in WORD_BYTES) and (start == len(data) or data[start] not in WORD_BYTES):
            yield at
