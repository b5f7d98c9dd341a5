"""The comments that are meant for cronctl, and the lines that each covers."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl.findings import Comment
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import field, is_a, last_line, line

DIRECTIVE = re.compile(rb"cronctl:[^\r\n]*")


def comments(program: Program) -> Iterator[Comment]:
    for file in program.holding(b"cronctl:"):
        for match in DIRECTIVE.finditer(file.data):
            node = file.at(match.start())
            if node.type == "comment":
                written = file.data[match.start() : min(match.end(), node.end_byte)].decode(errors="replace")
                written = written.removesuffix("*/").rstrip()
                yield Comment(file.path, file.line_at(match.start()), written, _covered_lines(file, node))


def _covered_lines(file: File, comment: Node) -> tuple[int, int]:
    """The code beside a comment, else below it. Either way a method's decorators count as one."""
    line_start = comment.start_byte - comment.start_point[1]
    is_beside_code = bool(file.data[line_start : comment.start_byte].strip())
    code = comment.prev_named_sibling if is_beside_code else comment.next_named_sibling
    while code and code.type == "comment":
        code = code.next_named_sibling
    if code and is_a(comment.parent, "class_body"):
        return _member_lines(code)
    if is_beside_code or not code:
        for outer in file.ancestors(comment)[:4]:  # among the arguments of a call that began on an earlier line
            if outer.type in ("decorator", "call_expression"):
                return line(outer), line(comment)
        return line(comment), line(comment)
    body = field(code, "body") or field(field(code, "declaration"), "body")
    if body and body.type != "enum_body":  # above a function or class, it covers only the heading
        return line(code), line(body)
    return line(code), last_line(code)


def _member_lines(member: Node) -> tuple[int, int]:
    """From a method's first decorator to the line on which its body opens."""
    first = last = member
    while first.prev_named_sibling and first.prev_named_sibling.type in ("decorator", "comment"):
        first = first.prev_named_sibling
    while last.type in ("decorator", "comment") and last.next_named_sibling:
        last = last.next_named_sibling
    start = line(first)
    if first.type == "comment":
        start = min(start + 1, line(member))
    return start, line(field(last, "body") or last)
