"""A file's syntax, with each long method body parsed only when something in it is asked for.

Bodies are most of a service's bytes, and few matter. They are guessed from the indentation, and left out only if the
parser then finds a method's braces at each guess; otherwise the file is parsed whole.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache

from tree_sitter import Node, Range

from cronctl.source.typescript.lang.syntax import FUNCTIONS, PROSE, ancestors_within, field, is_a, parse

# `class Orders extends Base {`, and the indentation of its first member
CLASS_START = re.compile(rb"class [\w$][^\n]{0,300}\{[\r\n]++([ \t]{1,4})\S")

# `async run(): Promise<void> {`, and not `if (x) {` or `run = () => {`
SIGNATURE = rb"(?!(?:if|for|while|switch|try|do)\b)[\w#)][^\n]*(?<![(=:,])(?<!=>) (\{)"
MIN_BODY_BYTES = 200


class Outline:
    """A skipped body is an empty block in the tree, so go down by `descendants` or `body`, and up by `ancestors`."""

    def __init__(self, path: str, data: bytes, *, whole: bool = False) -> None:
        self.path = path
        self.data = data
        self._skipped = [] if whole else _long_bodies(data)
        self.root = parse(path, data, _ranges_between(data, self._skipped))
        self._stubs = [self.root.descendant_for_byte_range(*span) or self.root for span in self._skipped]
        guessed_right = not self.root.has_error and all(map(_is_method_body, self._stubs, self._skipped))
        if self._skipped and not guessed_right:
            self._skipped = []
            self.root = parse(path, data, _ranges_between(data, []))
        self._starts = [start for start, _ in self._skipped]
        self._bodies: dict[int, Node] = {}
        self._ancestors: dict[int, list[Node]] = {}
        self.broken: Node | None = None  # the first part that was parsed and has an error
        self._note_error(self.root)

    def at(self, offset: int) -> Node:
        index = self._skipped_at(offset)
        top = self.root if index is None else self._parse_body(index)
        return top.descendant_for_byte_range(offset, offset + 1) or top

    def line_at(self, offset: int) -> int:
        return self.data.count(b"\n", 0, offset) + 1

    def body(self, function: Node) -> Node | None:
        body = field(function, "body")
        if body is None:
            return None
        return self._expand(body)

    def descendants(self, node: Node, kinds: set[str], *, into_functions: bool = True) -> Iterator[Node]:
        """Every node of these kinds below a node, in source order. It parses the skipped bodies that it meets."""
        pending = self._expand(node).named_children[::-1]
        while pending:
            current = self._expand(pending.pop())
            if current.type in kinds:
                yield current
            if into_functions or current.type not in FUNCTIONS:
                pending += current.named_children[::-1]

    def ancestors(self, node: Node) -> list[Node]:
        """Innermost first."""
        if node.id not in self._ancestors:
            index = self._skipped_at(node.start_byte)
            if index is None or node == self._stubs[index]:
                found = ancestors_within(self.root, node)
            else:
                found = ancestors_within(self._parse_body(index), node) + self.ancestors(self._stubs[index])
            self._ancestors[node.id] = found
        return self._ancestors[node.id]

    def enclosing(self, node: Node, kinds: set[str]) -> Node | None:
        return next((outer for outer in self.ancestors(node) if outer.type in kinds), None)

    def is_broken_at(self, node: Node) -> bool:
        return bool(self.broken) and any(outer.is_error for outer in (node, *self.ancestors(node)))

    def is_code(self, node: Node) -> bool:
        """Where the syntax is broken, what looks like a string may be code."""
        return node.type not in PROSE or (node.type != "comment" and self.is_broken_at(node))

    def _expand(self, node: Node) -> Node:
        """The real body for the empty block that stands for it, and any other node as it is."""
        if node.type == "statement_block":
            index = self._skipped_at(node.start_byte)
            if index is not None and node == self._stubs[index]:
                return self._parse_body(index)
        return node

    def _skipped_at(self, offset: int) -> int | None:
        index = bisect_right(self._starts, offset) - 1
        if index >= 0 and offset < self._skipped[index][1]:
            return index
        return None

    def _parse_body(self, index: int) -> Node:
        if index not in self._bodies:
            top = parse(self.path, self.data, [self._stubs[index].range])
            self._bodies[index] = top.children[0] if top.child_count == 1 else top
            self._note_error(top)
        return self._bodies[index]

    def _note_error(self, top: Node) -> None:
        if top.has_error and not self.broken:
            self.broken = top


@cache
def _method(indent: bytes) -> re.Pattern[bytes]:
    """A line at a member's indentation that opens a block, deeper lines that are no decorators, and its end."""
    return re.compile(rb"\n%b%b\r?\n(?:%b[ \t]++(?!@)[^\n]*+\n|\r?\n)++%b\}" % (indent, SIGNATURE, indent, indent))


def _long_bodies(data: bytes) -> list[tuple[int, int]]:
    """The byte ranges that look like the long method bodies of the file's first class."""
    class_start = CLASS_START.search(data)
    if not class_start:
        return []
    class_end = data.find(b"\n}", class_start.end())
    methods = _method(class_start[1]).finditer(data, class_start.start(), class_end)
    return [(method.start(1), method.end()) for method in methods if method.end() - method.start(1) > MIN_BODY_BYTES]


def _ranges_between(data: bytes, bodies: list[tuple[int, int]]) -> list[Range]:
    """The whole file, less what is between each body's braces."""
    edges = [0]
    for start, end in bodies:
        edges += (start + 1, end - 1)
    edges.append(len(data))
    points = []
    row = previous = 0
    for edge in edges:
        row += data.count(b"\n", previous, edge)
        column = edge - data.rfind(b"\n", 0, edge) - 1
        points.append((row, column))
        previous = edge
    return [Range(points[i], points[i + 1], edges[i], edges[i + 1]) for i in range(0, len(edges), 2)]


def _is_method_body(node: Node, span: tuple[int, int]) -> bool:
    return node.type == "statement_block" and node.byte_range == span and is_a(node.parent, "method_definition")
