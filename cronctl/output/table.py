"""Aligned columns that never cut a cell, since people copy names out of them."""

import sys
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest

from cronctl.output import terminal
from cronctl.output.terminal import Styled

Cell = str | Styled | None
GAP = 2
INDENT = 4
NARROWEST_PROSE = 16


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, prose: Collection[str] = ()) -> list[str]:
    """The lines of a table, less its empty columns.

    Where it is too wide, the `prose` columns wrap, and then the columns that do not fit move to an indented line.
    """
    body = [[_styled(cell) for cell in row] for row in rows]
    used = [index for index in range(len(headers)) if any(row[index].text for row in body)]
    cells = [[Styled(header, "bold") for header in headers], *body]
    full = {index: max(cell_width(row[index].text) for row in cells) for index in used}
    least = full | {index: _narrowest([row[index].text for row in cells]) for index in used if headers[index] in prose}
    tiers = _tiers(full, least, terminal.width())
    colour = terminal.has_colour(sys.stdout)
    lines = []
    for row in cells:
        for depth, tier in enumerate(tiers):
            columns = [_fitted(row[index], size, wraps=size < full[index]) for index, size in tier.items()]
            for parts in zip_longest(*columns, fillvalue=Styled("")):
                text = "".join(
                    terminal.paint(part, colour) + " " * (size - cell_width(part.text) + GAP)
                    for part, size in zip(parts, tier.values(), strict=True)
                ).rstrip()
                if text:
                    lines.append(" " * INDENT + text if depth else text)
    return lines


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, prose: Collection[str] = ()) -> None:
    print("\n".join(table(headers, rows, prose=prose)))


def _narrowest(texts: list[str]) -> int:
    longest_word = max(cell_width(word) for text in set(texts) for word in text.split(" "))
    return max(longest_word, min(NARROWEST_PROSE, max(map(cell_width, texts))))


def _tiers(full: dict[int, int], least: dict[int, int], width: int) -> list[dict[int, int]]:
    """The columns of each line of a record, with their widths."""
    tiers: list[dict[int, int]] = [{}]

    def spare(depth: int) -> int:
        return width - (INDENT if depth else 0) - sum(size + GAP for size in tiers[depth].values()) + GAP

    for index, size in least.items():
        if tiers[-1] and size + GAP > spare(len(tiers) - 1):
            tiers.append({})
        tiers[-1][index] = size
    for depth, tier in enumerate(tiers):
        for index in sorted(tier, key=lambda index: full[index]):
            tier[index] = min(full[index], tier[index] + max(spare(depth), 0))
    return tiers


def _styled(cell: Cell) -> Styled:
    text, style = cell if isinstance(cell, Styled) else (cell or "", None)
    return Styled(terminal.visible(text), style)


def _fitted(cell: Styled, size: int, *, wraps: bool) -> list[Styled]:
    if not wraps:
        return [cell]
    return [Styled(text, cell.style) for text in terminal.wrapped(cell.text, size)]


def cell_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
