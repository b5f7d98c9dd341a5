"""Sentences that fit the terminal."""

from cronctl.output.terminal import Style, Styled, say, width, wrapped

NARROWEST = 20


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
