"""Markdown in which a project's text stays text."""

import re
from collections.abc import Iterable, Sequence

# `@` is here so that a pull-request comment notifies nobody.
MARKUP = re.compile(r"[\\`*_\[\]<>&~$]|@(?=\w)")


def text(value: str) -> str:
    return MARKUP.sub(lambda match: "@&#8203;" if match[0] == "@" else f"\\{match[0]}", _one_line(value))


def code(value: str | None) -> str:
    if not value:
        return ""
    value = _one_line(value)
    fence = "`" * (max(map(len, re.findall("`+", value)), default=0) + 1)
    return f"{fence} {value} {fence}" if len(fence) > 1 else f"`{value}`"


def table(headers: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    """Less its empty columns, and unpadded so that one changed job is one changed line. Cells are Markdown."""
    body = list(rows)
    used = [index for index in range(len(headers)) if any(row[index] != "" for row in body)]
    rule = ["---:" if any(isinstance(row[index], int) for row in body) else "---" for index in range(len(headers))]
    lines = ([str(row[index]).replace("|", "\\|") for index in used] for row in (headers, rule, *body))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _one_line(value: str) -> str:
    if value.isprintable():
        return value
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in value)
