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
    columns = [
        _Column(header, cells, wraps=header in prose)
        for header, *cells in zip(headers, *rows, strict=True)
        if any(map(_text, cells))
    ]
    if not columns:
        return []
    first, *others = _split_to_fit(columns, terminal.width())
    for column in first[:-1]:
        column.blank = "-"
    drawn = [_draw_rows(first, indent=0), *(_draw_rows(group, INDENT) for group in others)]

    lines = []
    for row in zip(*drawn, strict=True):
        lines += "\n".join(row).split("\n")
    return [line for line in lines if line.strip()]


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, prose: Collection[str] = ()) -> None:
    print("\n".join(table(headers, rows, prose=prose)))


def cell_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def as_styled(cell: Cell) -> Styled:
    if isinstance(cell, Styled):
        return cell
    return Styled(cell or "")


class _Column:
    """Each distinct cell is measured and drawn once, since a long table mostly repeats itself."""

    def __init__(self, header: str, cells: Sequence[Cell], *, wraps: bool) -> None:
        self._cells = [Styled(header, "bold"), *cells]
        self._texts = {cell: terminal.visible(_text(cell)) for cell in set(self._cells)}
        self._colour = terminal.has_colour(sys.stdout)
        self.blank = ""  # what an empty cell shows
        self.full_width = max(map(cell_width, self._texts.values()))
        self.width = self.full_width  # at first the least that will do
        if wraps:
            words = set(" ".join(self._texts.values()).split(" "))
            self.width = max(*map(cell_width, words), min(NARROWEST_PROSE, self.full_width))

    def draw(self) -> list[str]:
        """The header and each cell, painted and padded, with a newline where it wraps."""
        drawn = {cell: self._draw_cell(cell, text or self.blank) for cell, text in self._texts.items()}
        return [drawn[cell] for cell in self._cells]

    def _draw_cell(self, cell: Cell, text: str) -> str:
        if cell_width(text) <= self.width:
            return self._draw_line(cell, text)
        return "\n".join(self._draw_line(cell, line) for line in terminal.wrapped(text, self.width))

    def _draw_line(self, cell: Cell, text: str) -> str:
        padding = " " * (self.width - cell_width(text) + GAP)
        if self._colour and isinstance(cell, Styled):
            text = terminal.paint(Styled(text, cell.style), colour=True)
        return text + padding


def _text(cell: Cell) -> str:
    if isinstance(cell, Styled):
        return cell.text
    return cell or ""


def _split_to_fit(columns: Sequence[_Column], terminal_width: int) -> list[list[_Column]]:
    """The columns of each line of a row. The room that a line has left goes to its prose."""
    groups = [[columns[0]]]
    room = terminal_width - columns[0].width
    for column in columns[1:]:
        if GAP + column.width <= room:
            groups[-1].append(column)
            room -= GAP + column.width
        else:
            _widen(groups[-1], room)
            groups.append([column])
            room = terminal_width - INDENT - column.width
    _widen(groups[-1], room)
    return groups


def _widen(columns: Sequence[_Column], room: int) -> None:
    for column in sorted(columns, key=lambda column: column.full_width):
        extra = min(column.full_width - column.width, max(room, 0))
        column.width += extra
        room -= extra


def _draw_rows(columns: Sequence[_Column], indent: int) -> list[str]:
    rows = zip(*(column.draw() for column in columns), strict=True)
    return [_side_by_side(cells, columns, indent) for cells in rows]


def _side_by_side(cells: Sequence[str], columns: Sequence[_Column], indent: int) -> str:
    joined = "".join(cells)
    if "\n" not in joined:
        return " " * indent + joined.rstrip()
    lines = []
    for parts in zip_longest(*(cell.split("\n") for cell in cells)):
        padded = [part or " " * (column.width + GAP) for part, column in zip(parts, columns, strict=True)]
        lines.append(" " * indent + "".join(padded).rstrip())
    return "\n".join(lines)
