"""Sentences that fit the terminal."""

from cronctl.output.terminal import Style, Styled, say, width, wrapped


def say_wrapped(
    text: str, style: Style | None = None, *, label: Styled | None = None, indent: int = 0, hanging: int | None = None
) -> None:
    """Lines after the first start below the text, or `hanging` columns in."""
    label = label or Styled("")
    filler = "_" * len(label.text)  # wrapped in the label's place, so that the first line leaves room for it
    lines = wrapped(filler + text, max(width() - indent, 20), len(filler) if hanging is None else hanging)
    for number, line in enumerate(lines):
        say(" " * indent, *((Styled(line, style),) if number else (label, Styled(line[len(filler) :], style))))
