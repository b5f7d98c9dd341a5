"""The comments that hold `cronctl:`, and the lines that each applies to."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl.findings import Comment
from cronctl.source.python.lang.modules import ParsedModule, SourceFiles
from cronctl.source.python.lang.syntax import ancestors, field, line, parent, text

MARK = "cronctl:"
BLANKS_AND_COMMENTS = re.compile(rb"(?:\s|#[^\n]*)*+")


def find_comments(files: SourceFiles) -> Iterator[Comment]:
    for module in map(files.module, files.containing(MARK)):
        for node in dict.fromkeys(module.matches(MARK.encode())):
            if node.type == "comment":
                directive = MARK + text(node).partition(MARK)[2].rstrip()
                yield Comment(module.path, line(node), directive, _lines_covered(module, node))


def _lines_covered(module: ParsedModule, comment: Node) -> tuple[int, int]:
    """A statement or entry whole, but of a definition or compound statement only its decorators and header."""
    subject = _subject(module, comment)
    if not subject:
        return line(comment), line(comment)
    if parent(subject).type == "decorated_definition":
        subject = parent(subject)
    colons = [child for child in field(subject, "definition").children if child.type == ":"]
    last = colons[0] if colons and subject.type != "pair" else subject
    return line(subject), last.end_point[0] + 1


def _subject(module: ParsedModule, comment: Node) -> Node | None:
    """The code beside the comment, or else below it."""
    line_start = module.source.rfind(b"\n", 0, comment.start_byte) + 1
    skipped = BLANKS_AND_COMMENTS.match(module.source, line_start)
    if not skipped or skipped.end() == len(module.source):
        return None
    token = module.root.descendant_for_byte_range(skipped.end(), skipped.end() + 1) or module.root
    return next(filter(_can_be_subject, (token, *ancestors(token))), None)


def _can_be_subject(node: Node) -> bool:
    if node.type == "pair":  # "nightly": {"task": ...}, but not the "options": {...} inside it
        key = text(field(node, "key"))[1:-1]
        return field(node, "value").type == "dictionary" and key not in ("options", "kwargs")
    if node.type == "dictionary":  # [{"id": "nightly", ...}]
        return parent(node).type == "list"
    return node.type.endswith(("_statement", "_definition"))
