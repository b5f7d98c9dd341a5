"""A file's syntax, with each long method body parsed only when something in it is asked for.

Bodies are most of a service's bytes, and few matter. They are guessed from the indentation, and left out only if the
parser then finds a method's braces at each guess; otherwise the file is parsed whole.
"""

import re
from bisect import bisect_right
from functools import cache

from tree_sitter import Node, Range

from cronctl.source.typescript.lang.syntax import PROSE, ancestors_within, field, parse

CLASS_START = re.compile(rb"class [\w$][^\n]{0,300}\{[\r\n]++([ \t]{1,4})\S")

SIGNATURE = rb"(?!(?:if|for|while|switch|try|do)\b)[\w#)][^\n]*(?<![(=:,])(?<!=>) (\{)"
MIN_BODY_BYTES = 200


class Outline:
    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.data = path, data
        self._holes = _long_bodies(data)
        self.root = parse(path, data, _ranges_between(data, self._holes))
        self._braces = [self.root.descendant_for_byte_range(*hole) or self.root for hole in self._holes]
        if self._holes and (self.root.has_error or not all(map(_is_body, self._braces, self._holes))):
            self._holes, self.root = [], parse(path, data, _ranges_between(data, []))
        self._starts = [start for start, _ in self._holes]
        self._bodies: dict[int, Node] = {}
        self._around: dict[int, list[Node]] = {}
        self.broken = self.root if self.root.has_error else None  # the first part that was parsed and has an error

    def at(self, offset: int) -> Node:
        hole = self._hole_at(offset)
        top = self.root if hole is None else self._body(hole)
        return top.descendant_for_byte_range(offset, offset + 1) or top

    def body(self, function: Node) -> Node | None:
        body = field(function, "body")
        hole = self._hole_at(body.start_byte) if body and function.type == "method_definition" else None
        return self._body(hole) if hole is not None and body == self._braces[hole] else body

    def ancestors(self, node: Node) -> list[Node]:
        """A node's ancestors_within, innermost first."""
        if node.id not in self._around:
            hole = self._hole_at(node.start_byte)
            if hole is None or node == self._braces[hole]:
                self._around[node.id] = ancestors_within(self.root, node)
            else:
                self._around[node.id] = ancestors_within(self._body(hole), node) + self.ancestors(self._braces[hole])
        return self._around[node.id]

    def enclosing(self, node: Node, kinds: set[str]) -> Node | None:
        return next((outer for outer in self.ancestors(node) if outer.type in kinds), None)

    def is_broken_at(self, node: Node) -> bool:
        return bool(self.broken) and any(outer.is_error for outer in (node, *self.ancestors(node)))

    def is_code(self, node: Node) -> bool:
        """Where the syntax is broken, what looks like a string may be code."""
        return node.type not in PROSE or (node.type != "comment" and self.is_broken_at(node))

    def _hole_at(self, offset: int) -> int | None:
        hole = bisect_right(self._starts, offset) - 1
        return hole if hole >= 0 and offset < self._holes[hole][1] else None

    def _body(self, hole: int) -> Node:
        if hole not in self._bodies:
            top = parse(self.path, self.data, [self._braces[hole].range])
            self._bodies[hole] = top.children[0] if top.child_count == 1 else top
            self.broken = self.broken or (top if top.has_error else None)
        return self._bodies[hole]


@cache
def _method(indent: bytes) -> re.Pattern[bytes]:
    """A line at a member's indentation that opens a block, deeper lines that are no decorators, and its end."""
    return re.compile(rb"\n%b%b\r?\n(?:%b[ \t]++(?!@)[^\n]*+\n|\r?\n)++%b\}" % (indent, SIGNATURE, indent, indent))


def _long_bodies(data: bytes) -> list[tuple[int, int]]:
    if not (cls := CLASS_START.search(data)):
        return []
    blocks = _method(cls[1]).finditer(data, cls.start(), data.find(b"\n}", cls.end()))
    return [(block.start(1), block.end()) for block in blocks if block.end() - block.start(1) > MIN_BODY_BYTES]


def _ranges_between(data: bytes, holes: list[tuple[int, int]]) -> list[Range]:
    """All but the inside of each hole's braces."""
    edges = [0, *(edge for start, end in holes for edge in (start + 1, end - 1)), len(data)]
    points, row, last = [], 0, 0
    for edge in edges:
        row, last = row + data.count(b"\n", last, edge), edge
        points.append((row, edge - data.rfind(b"\n", 0, edge) - 1))
    return [Range(points[i], points[i + 1], edges[i], edges[i + 1]) for i in range(0, len(edges), 2)]


def _is_body(node: Node, hole: tuple[int, int]) -> bool:
    is_block = node.type == "statement_block" and node.byte_range == hole
    return is_block and bool(node.parent and node.parent.type == "method_definition")
