"""Markdown in which a project's text stays text."""

import re
from collections.abc import Iterable, Sequence

MARKUP = re.compile(r"[\\`*_\[\]<>&~$]")
MENTION = re.compile(r"@(?=\w)")


def text(value: str) -> str:
    """A zero-width space follows the `@` of a mention, so that a pull-request comment notifies nobody."""
    pieces = MENTION.split(_one_line(value))
    return "@&#8203;".join(MARKUP.sub(r"\\\g<0>", piece) for piece in pieces)


def code(value: str | None) -> str:
    if not value:
        return ""
    value = _one_line(value)
    if "`" not in value:
        return f"`{value}`"
    fence = max(re.findall("`+", value), key=len) + "`"
    return f"{fence} {value} {fence}"


def table(headers: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    """Less its empty columns, and unpadded so that one changed job is one changed line. Cells are Markdown.

    Without rows there is no table.
    """
    columns = []
    for header, *cells in zip(headers, *rows, strict=True):
        if any(cell != "" for cell in cells):
            rule = "---:" if any(isinstance(cell, int) for cell in cells) else "---"
            columns.append([str(cell).replace("|", "\\|") for cell in (header, rule, *cells)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))


def _one_line(value: str) -> str:
    if value.isprintable():
        return value
    return "".join(map(_printable, value))


def _printable(character: str) -> str:
    if character.isprintable():
        return character
    return character.encode("unicode_escape").decode()
