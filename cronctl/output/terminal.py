"""Writing to a terminal. Whatever comes from source, logs or a database passes through `visible`."""

import os
import re
import shutil
import sys
from textwrap import wrap
from typing import Literal, NamedTuple, TextIO

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]
CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Styled(NamedTuple):
    text: str
    style: Style | None = None


def visible(text: str) -> str:
    """One line, with each character that a terminal would obey spelt out."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(part: str | Styled, colour: bool) -> str:
    text, style = (part, None) if isinstance(part, str) else part
    return f"\x1b[{CODES[style]}m{visible(text)}\x1b[0m" if colour and style else visible(text)


def width() -> int:
    """The columns to fit. A pipe has no limit, so that each record stays on one line for grep."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() or "COLUMNS" in os.environ else sys.maxsize


def wrapped(text: str, columns: int, hanging: int = 0) -> list[str]:
    """Prose in lines that break only at spaces, so that names stay whole."""
    if len(text := visible(text)) <= columns and text.strip():
        return [text.rstrip()]
    return wrap(text, columns, subsequent_indent=" " * hanging, break_long_words=False, break_on_hyphens=False)


def line(*parts: str | Styled) -> str:
    """One line, ready for stdout."""
    colour = has_colour(sys.stdout)
    return "".join(paint(part, colour) for part in parts)


def say(*parts: str | Styled) -> None:
    print(line(*parts))


def complain(label: Literal["error", "refused", "warning", "note"], message: str) -> None:
    """A labelled message on stderr."""
    style: Style = "dim" if label == "note" else "yellow" if label == "warning" else "red"
    columns = shutil.get_terminal_size().columns - 2 if sys.stderr.isatty() else sys.maxsize
    text = "\n  ".join(part for whole in f"{label}: {message}".split("\n") for part in wrapped(whole, columns))
    print(paint(Styled(f"{label}:", style), has_colour(sys.stderr)) + text.removeprefix(f"{label}:"), file=sys.stderr)
