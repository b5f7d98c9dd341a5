"""Sentences that fit the terminal, broken between words only, so that names can be copied."""

from cronctl.output.terminal import Style, Styled, say, width, wrapped


def say_wrapped(text: str, style: Style | None = None, *, label: Styled | None = None, indent: int = 0) -> None:
    """Lines after the first start below the text, not below the label."""
    label = label or Styled("")
    margin = indent + len(label.text)
    lines = wrapped(text, max(width() - margin, 20))
    for number, line in enumerate(lines):
        say(*((" " * margin,) if number else (" " * indent, label)), Styled(line, style))
