"""Bar charts in block characters."""

from collections.abc import Sequence
from math import ceil

from cronctl.output import terminal
from cronctl.output.terminal import Style, Styled

Row = list[Styled]
Chart = list[Row]
HEIGHT = 5
BLOCKS = " ▁▂▃▄▅▆▇█"  # by eighths of a row
GUTTER = 8  # for the figures on the axis
GAP = 1
PIPE_WIDTH = 80
FLAT_WITHIN = 0.01  # of the highest value


def bar_chart(title: str, values: Sequence[float], *, bar_width: int, label_every: int) -> Chart:
    top = max(values)
    least = min(values)
    is_flat = top - least <= top * FLAT_WITHIN
    base = 0.0
    note = ""
    if is_flat:  # 23,749 to 23,752: an axis from the least would draw a peak that is none
        note = " (the load is flat)"
    elif least > top / 2:  # 900 to 1,000: an axis from zero would hide the differences
        base = least
        note = f" (from {_figure(base)} up)"

    has_peak = not is_flat and values.count(top) <= len(values) / 2
    columns = []
    for value in values:
        share = (value - base) / ((top - base) or 1)
        style: Style = "yellow" if has_peak and value == top else "cyan"
        columns.append([Styled(block * bar_width, style) for block in _blocks(share)])

    margin = " " * GUTTER
    axis = [f"{_figure(top):>{GUTTER - 1}} ┤"] + [f"{margin}│"] * (HEIGHT - 1)
    marks = range(0, len(values), label_every)
    mark_width = label_every * bar_width
    return [
        [Styled(f"{margin} {title}", "bold"), Styled(note, "dim")],
        *([Styled(axis[row], "dim"), *(column[row] for column in columns)] for row in range(HEIGHT)),
        [Styled(f"{_figure(base):>{GUTTER - 1}} └" + "┬".ljust(mark_width, "─") * len(marks), "dim")],
        [Styled(f"{margin} " + "".join(f"{mark:02}".ljust(mark_width) for mark in marks), "dim")],
    ]


def print_charts(charts: Sequence[Chart]) -> None:
    """Side by side as far as they fit."""
    room = terminal.width()
    if room == terminal.UNLIMITED_WIDTH:
        room = PIPE_WIDTH
    side_by_side: list[Chart] = []
    for chart in charts:
        used = sum(_width(other) + GAP for other in side_by_side)
        if side_by_side and used + _width(chart) > room:
            _print_side_by_side(side_by_side)
            side_by_side = []
        side_by_side.append(chart)
    _print_side_by_side(side_by_side)


def _print_side_by_side(charts: Sequence[Chart]) -> None:
    print()
    for rows in zip(*charts, strict=True):
        line = ""
        for chart, row in zip(charts, rows, strict=True):
            padding = " " * (_width(chart) - _length(row) + GAP)
            line += terminal.line(*row, padding)
        print(line.rstrip())


def _blocks(share: float) -> list[str]:
    """One bar from the top down, for a share of the full height."""
    eighths = ceil(share * HEIGHT * 8)
    return [BLOCKS[min(max(eighths - row * 8, 0), 8)] for row in reversed(range(HEIGHT))]


def _figure(value: float) -> str:
    if value >= 1_000_000:
        return f"{value / 1_000_000:.4g}M"
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def _length(row: Row) -> int:
    return sum(len(part.text) for part in row)


def _width(chart: Chart) -> int:
    return max(map(_length, chart))
