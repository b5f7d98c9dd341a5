"""The comments that hold `cronctl:`, and the lines that each speaks for."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl.findings import Comment
from cronctl.source.python.modules import Module, Project
from cronctl.source.python.syntax import above, ancestors, line, part, text

MARK = "cronctl:"
NEXT_CODE = re.compile(rb"(?:\s|#[^\n]*)*+")


def find(project: Project) -> Iterator[Comment]:
    for module in map(project.module, project.holding(MARK)):
        for comment in dict.fromkeys(node for node in module.matches(MARK.encode()) if node.type == "comment"):
            written = text(comment)
            yield Comment(module.path, line(comment), written[written.index(MARK) :].rstrip(), _covers(module, comment))


def _covers(module: Module, comment: Node) -> tuple[int, int]:
    """The first code from the start of its line is the code beside it, or else below it."""
    skipped = NEXT_CODE.match(module.source, module.source.rfind(b"\n", 0, comment.start_byte) + 1)
    start = skipped.end() if skipped else 0
    token = module.root.descendant_for_byte_range(start, start + 1)
    unit = next(filter(_is_unit, (token, *ancestors(token))), None) if token and start < len(module.source) else None
    if not unit:
        return line(comment), line(comment)
    if above(unit).type == "decorated_definition":
        unit = above(unit)
    header = part(unit, "definition")
    colon = next((child for child in header.children if child.type == ":" and unit.type != "pair"), None)
    return line(unit), (colon or unit).end_point[0] + 1


def _is_unit(node: Node) -> bool:
    """A statement, or a dict's entry that is itself a dict, as in a beat schedule."""
    if node.type == "pair":
        return part(node, "value").type == "dictionary" and text(part(node, "key"))[1:-1] not in ("options", "kwargs")
    return node.type.endswith(("_statement", "_definition")) or (
        node.type == "dictionary" and above(node).type == "list"
    )
