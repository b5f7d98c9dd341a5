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

    An empty cell with another column after it is a dash, so that the eye keeps its place.
    Where it is too wide, the `prose` columns wrap, and then the columns that do not fit move to an indented line.
    """
    columns = [(Styled(header, "bold"), *cells) for header, *cells in zip(headers, *rows, strict=True)]
    # Each distinct cell is measured and drawn once, since a long table mostly repeats itself.
    texts = {index: {cell: _text(cell) for cell in set(column)} for index, column in enumerate(columns)}
    used = [index for index, column in enumerate(columns) if any(map(texts[index].get, column[1:]))]
    full = {index: max(map(cell_width, texts[index].values())) for index in used}
    least = full | {index: _narrowest(texts[index].values()) for index in used if headers[index] in prose}
    colour = terminal.has_colour(sys.stdout)
    tiers = []
    for depth, tier in enumerate(_tiers(full, least, terminal.width())):
        blanks = {index: "" if depth or index == max(tier) else "-" for index in tier}
        drawn = {
            index: {cell: _drawn(cell, text or blanks[index], size, colour) for cell, text in texts[index].items()}
            for index, size in tier.items()
        }
        records = zip(*(map(drawn[index].__getitem__, columns[index]) for index in tier), strict=True)
        tiers.append([_joined(record, tier.values(), INDENT if depth else 0) for record in records])
    return [line for record in zip(*tiers, strict=True) for tier in record for line in tier.split("\n") if line.strip()]


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, prose: Collection[str] = ()) -> None:
    print("\n".join(table(headers, rows, prose=prose)))


def _narrowest(texts: Collection[str]) -> int:
    longest_word = max(map(cell_width, set(" ".join(texts).split(" "))))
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


def _text(cell: Cell) -> str:
    return terminal.visible(cell.text if isinstance(cell, Styled) else cell or "")


def _drawn(cell: Cell, text: str, size: int, colour: bool) -> str:
    """Painted and padded, with a newline where it wraps."""
    if (length := cell_width(text)) > size and len(lines := terminal.wrapped(text, size)) > 1:
        return "\n".join(_drawn(cell, line, size, colour) for line in lines)
    if colour and isinstance(cell, Styled):
        text = terminal.paint(Styled(text, cell.style), colour)
    return text + " " * (size - length + GAP)


def _joined(cells: Sequence[str], sizes: Iterable[int], indent: int) -> str:
    if "\n" not in (line := "".join(cells)):
        return " " * indent + line.rstrip()
    return "\n".join(
        _joined([part or " " * (size + GAP) for part, size in zip(parts, sizes, strict=True)], sizes, indent)
        for parts in zip_longest(*(cell.split("\n") for cell in cells))
    )


def cell_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
