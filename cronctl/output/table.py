"""Aligned columns that never cut a cell, since people copy names out of them."""

import sys
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest

from cronctl.output import terminal
from cronctl.output.terminal import Styled

Cell = str | Styled | None
GAP = 2
INDENT = 4
NARROWEST_PROSE = 20
OWN_LINE = "\n"  # ends a drawn name that is wider than its column
ORDINARY_NAMES = 0.95  # the share of the first column's cells that keep their row on one line


def without_folders(place: str) -> str:
    return place.rpartition("/")[2]


def time_of_day(iso_time: str) -> str:
    return iso_time.partition("T")[2][: len("14:00:00")]


# What these columns give up first, where a table is too wide. A time has a WHEN beside it, which tells the day.
SHORTER = {"FILE": without_folders, "AT": time_of_day}


def table(
    headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, prose: Collection[str] = (), optional: Sequence[str] = ()
) -> list[str]:
    """The lines of a table, less its empty columns.

    An empty cell with another column after it is a dash, so that the eye keeps its place. Where it is too wide,
    files and times get shorter, and the `optional` columns go, in that order. Then an unusually long name gets a line
    to itself, the `prose` columns wrap, and what still does not fit is labelled below its row.
    """
    columns = [
        _Column(header, cells, wraps=header in prose)
        for header, *cells in zip(headers, *rows, strict=True)
        if any(map(_text, cells))
    ]
    if not columns:
        return []
    room = terminal.width()
    if _span(columns) > room:
        columns = [column.shortened() for column in columns]
    for header in optional:
        if _span(columns) > room:
            columns = [column for column in columns if column.header != header]
    names = columns[0]
    if _span(columns) > room or (prose and _span(columns, in_full=True) > room):
        names.leave_out_longest()
    below: list[_Column] = []
    while len(columns) > 1 and _span(columns) > room:
        below.insert(0, columns.pop())
    _widen(columns, room - _span(columns))
    for column in columns[:-1]:
        column.blank = "-"

    drawn = [_side_by_side(cells, columns) for cells in zip(*(column.draw() for column in columns), strict=True)]
    if below:
        drawn[1:] = ["\n".join([row, *_labelled(below, number, room)]) for number, row in enumerate(drawn[1:], 1)]
    return "\n".join(drawn).split("\n")


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, prose: Collection[str] = (), optional: Sequence[str] = ()
) -> None:
    print("\n".join(table(headers, rows, prose=prose, optional=optional)))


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
        self.header = header
        self.cells = [Styled(header, "bold"), *cells]
        self._wraps = wraps
        self._texts = {cell: terminal.visible(_text(cell)) for cell in set(self.cells)}
        self._colour = terminal.has_colour(sys.stdout)
        self.blank = ""  # what an empty cell shows
        self.full_width = max(map(cell_width, self._texts.values()))
        self.width = self.full_width  # at first the least that will do
        if wraps:
            words = set(" ".join(self._texts.values()).split(" "))
            self.width = max(*map(cell_width, words), min(NARROWEST_PROSE, self.full_width))

    def shortened(self) -> "_Column":
        if self.header not in SHORTER:
            return self
        cells = [Styled(SHORTER[self.header](text), style) for text, style in map(as_styled, self.cells[1:])]
        return _Column(self.header, cells, wraps=False)

    def leave_out_longest(self) -> None:
        """One name of 80 characters must not squeeze a hundred other rows."""
        if not self._wraps:
            widths = sorted(cell_width(self._texts[cell]) for cell in self.cells)
            self.width = self.full_width = widths[int(len(widths) * ORDINARY_NAMES)]

    def draw(self) -> list[str]:
        """The header and each cell, painted and padded, with a newline where it wraps."""
        drawn = {cell: self._draw_cell(cell, text or self.blank) for cell, text in self._texts.items()}
        return [drawn[cell] for cell in self.cells]

    def _draw_cell(self, cell: Cell, text: str) -> str:
        if cell_width(text) <= self.width:
            return self._draw_line(cell, text)
        if not self._wraps:
            return self._draw_line(cell, text).rstrip() + OWN_LINE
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


def _span(columns: Sequence[_Column], *, in_full: bool = False) -> int:
    return sum(GAP + (column.full_width if in_full else column.width) for column in columns) - GAP


def _widen(columns: Sequence[_Column], room: int) -> None:
    """The room that is left goes to the prose."""
    for column in sorted(columns, key=lambda column: column.full_width):
        extra = min(column.full_width - column.width, max(room, 0))
        column.width += extra
        room -= extra


def _side_by_side(cells: Sequence[str], columns: Sequence[_Column]) -> str:
    joined = "".join(cells)
    if "\n" not in joined:
        return joined.rstrip()
    lines = []
    if cells[0].endswith(OWN_LINE):
        lines.append(cells[0].rstrip())
        cells = ["", *cells[1:]]
    for parts in zip_longest(*(cell.split("\n") for cell in cells)):
        padded = [part or " " * (column.width + GAP) for part, column in zip(parts, columns, strict=True)]
        lines.append("".join(padded).rstrip())
    return "\n".join(filter(None, lines))


def _labelled(columns: Sequence[_Column], row: int, room: int) -> list[str]:
    margin = GAP + max(len(column.header) for column in columns) + len(": ")
    lines = []
    for column in columns:
        text, style = as_styled(column.cells[row])
        label = f"{' ' * GAP}{column.header.lower()}:"
        for part in terminal.wrapped(text, max(room - margin, NARROWEST_PROSE)):
            lines.append(terminal.line(Styled(label.ljust(margin), "dim"), Styled(part, style)))
            label = ""
    return lines
