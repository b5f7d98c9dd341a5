"""Writing to a terminal. Whatever comes from source, logs or a database passes through `visible`."""

import os
import re
import shutil
import sys
from textwrap import wrap
from typing import Literal, NamedTuple, TextIO

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]
UNLIMITED_WIDTH = sys.maxsize
NARROWEST = 20
CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
LABEL_STYLES: dict[str, Style] = {"error": "red", "refused": "red", "warning": "yellow", "note": "dim"}
# Control characters, line separators, and the marks that reverse the direction of text.
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
QUOTED = re.compile(r"`[^`]+`\S*")
UNBREAKABLE = "\0"  # `visible` leaves none in a text


class Styled(NamedTuple):
    text: str
    style: Style | None = None


def visible(text: str) -> str:
    """One line, with each character that a terminal would obey spelt out."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(part: str | Styled, colour: bool) -> str:
    if isinstance(part, str):
        return visible(part)
    if colour and part.style:
        return f"\x1b[{CODES[part.style]}m{visible(part.text)}\x1b[0m"
    return visible(part.text)


def width() -> int:
    """The columns to fit. A pipe has no limit, so that each record stays on one line for grep."""
    if sys.stdout.isatty() or "COLUMNS" in os.environ:
        return shutil.get_terminal_size().columns
    return UNLIMITED_WIDTH


def wrapped(text: str, columns: int, hanging: int = 0) -> list[str]:
    """Prose in lines that break only at spaces, so that names stay whole. So does a `command` that fits a line."""
    text = visible(text)
    if len(text) <= columns and text.strip():
        return [text.rstrip()]
    for command in QUOTED.findall(text):
        if len(command) + hanging < columns:
            text = text.replace(command, command.replace(" ", UNBREAKABLE))
    lines = wrap(text, columns, subsequent_indent=" " * hanging, break_long_words=False, break_on_hyphens=False)
    return [line.replace(UNBREAKABLE, " ") for line in lines]


def line(*parts: str | Styled) -> str:
    """One line, ready for stdout."""
    colour = has_colour(sys.stdout)
    return "".join(paint(part, colour) for part in parts)


def say(*parts: str | Styled) -> None:
    print(line(*parts))


def say_wrapped(
    text: str, style: Style | None = None, *, label: Styled | None = None, indent: int = 0, hanging: int | None = None
) -> None:
    """Lines after the first start below the text, or `hanging` columns in."""
    label = label or Styled("")
    filler = "_" * len(label.text)  # wrapped in the label's place, so that the first line leaves room for it
    if hanging is None:
        hanging = len(filler)
    lines = wrapped(filler + text, max(width() - indent, NARROWEST), hanging)
    if not lines:
        return
    say(" " * indent, label, Styled(lines[0].removeprefix(filler), style))
    for line in lines[1:]:
        say(" " * indent, Styled(line, style))


def say_more(left_out: int, where: str = "--format json") -> None:
    """Ends a list that was cut short."""
    if left_out > 0:
        say_wrapped(f"... and {left_out:,} more, which {where} lists.", "dim")


def say_database(name: str) -> None:
    say(Styled("Database: ", "bold"), name)


def discard_output(stream: TextIO) -> None:
    """For a pipe whose reader has gone."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def complain(label: Literal["error", "refused", "warning", "note"], message: str) -> None:
    """A labelled message on stderr."""
    columns = UNLIMITED_WIDTH
    if sys.stderr.isatty():
        columns = shutil.get_terminal_size().columns - 2
    prefix = f"{label}:"
    lines = [part for paragraph in f"{prefix} {message}".split("\n") for part in wrapped(paragraph, columns)]
    text = "\n  ".join(lines).removeprefix(prefix)
    try:
        print(paint(Styled(prefix, LABEL_STYLES[label]), has_colour(sys.stderr)) + text, file=sys.stderr)
    except BrokenPipeError:  # a warning that nobody reads must not end a write
        discard_output(sys.stderr)
