"""Bar charts in block characters."""

from collections.abc import Sequence
from math import ceil

from cronctl.output import terminal
from cronctl.output.terminal import Styled

Row = list[Styled]
HEIGHT = 5
BLOCKS = " ▁▂▃▄▅▆▇█"
GUTTER = 8
GAP = 1
PIPE_WIDTH = 80


def bar_chart(title: str, values: Sequence[float], *, bar_width: int, label_every: int) -> list[Row]:
    """Where a constant load would flatten the differences, the axis starts at that load, and the title says so."""
    top, least = max(values), min(values)
    base = least if top > least > top / 2 else 0
    eighths = [ceil((value - base) / (top - base) * HEIGHT * 8) if top else 0 for value in values]
    has_peak = values.count(top) <= len(values) / 2
    rows = [[Styled(" " * (GUTTER + 1) + title, "bold"), Styled(f" (from {_figure(base)} up)" if base else "", "dim")]]
    for level in reversed(range(HEIGHT)):
        axis = f"{_figure(top):>{GUTTER - 1}} ┤" if level == HEIGHT - 1 else f"{'':{GUTTER}}│"
        bars = [
            Styled(
                BLOCKS[min(max(size - level * 8, 0), 8)] * bar_width, "yellow" if has_peak and value == top else "cyan"
            )
            for size, value in zip(eighths, values, strict=True)
        ]
        rows.append([Styled(axis, "dim"), *bars])
    span, marks = label_every * bar_width, range(0, len(values), label_every)
    rows.append([Styled(f"{_figure(base):>{GUTTER - 1}} └" + "┬".ljust(span, "─") * len(marks), "dim")])
    rows.append([Styled(" " * (GUTTER + 1) + "".join(f"{mark:02}".ljust(span) for mark in marks), "dim")])
    return rows


def print_charts(charts: Sequence[list[Row]]) -> None:
    """Side by side as far as they fit."""
    room = terminal.width() if terminal.width() < 10_000 else PIPE_WIDTH
    shelves: list[list[list[Row]]] = [[]]
    for chart in charts:
        if shelves[-1] and sum(_width(other) + GAP for other in shelves[-1]) + _width(chart) > room:
            shelves.append([])
        shelves[-1].append(chart)
    for shelf in shelves:
        print()
        for rows in zip(*shelf, strict=True):
            padded = [
                (*row, " " * (_width(chart) - _length(row) + GAP)) for chart, row in zip(shelf, rows, strict=True)
            ]
            print("".join(terminal.line(*parts) for parts in padded).rstrip())


def _figure(value: float) -> str:
    if value >= 1_000_000:
        return f"{value / 1_000_000:.4g}M"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _length(row: Row) -> int:
    return sum(len(part.text) for part in row)


def _width(chart: list[Row]) -> int:
    return max(map(_length, chart))
