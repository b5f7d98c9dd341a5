"""The inventory as a table and as CSV. Nothing is ever cut, since people copy names out of it."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from math import ceil
from typing import NamedTuple

from cronctl.document.listing import Listing, Row
from cronctl.jobs import Job
from cronctl.output import terminal
from cronctl.output.csv import print_csv
from cronctl.output.table import GAP, INDENT, cell_width
from cronctl.output.terminal import Style, Styled, line, visible, wrapped
from cronctl.schedule import Timing

HEADERS = ("INTERVAL", "JOB", "SCOPE", "FLAG", "LANE", "FILE")
CSV_FIELDS = (
    *("name", "runs_as", "file", "line", "via", "cron", "every_seconds", "dialect", "timezone"),
    *("scope", "flag", "timeout_seconds", "lane", "registered", "unresolved"),
)
SCOPE_STYLES: dict[str, Style | None] = {"worker": None, "api": "cyan", "both": "green"}

Cells = Sequence[Styled]


class Layout(NamedTuple):
    headings: bool  # each interval is a heading, not a column
    file_below: bool
    # The share of its cells that each inner column holds, and the last. The few longer ones break the alignment.
    shares: Sequence[tuple[float, float]]

    def columns(self, cells: Cells) -> Cells:
        return cells[self.headings : len(cells) - self.file_below]


FLAT = Layout(False, False, [(1, 1)])
FLAT_NARROW = Layout(False, True, [(1, 1)])
GROUPED = Layout(True, False, [(1, 1), (1, 0.95), (0.97, 0.95), (0.9, 0.9)])
GROUPED_NARROW = Layout(True, True, [(0.97, 0.95), (0.9, 0.9), (0.9, 0.75), (0.75, 0.75), (0.5, 0.5)])


def print_inventory(listing: Listing, out_of: int | None) -> None:
    lines = [*_table(listing, terminal.width()), ""] if listing.rows else []
    lines += _remarks(listing)
    lines += [part for sentence in listing.totals(out_of) for part in wrapped(sentence, terminal.width())]
    print("\n".join(lines))


def _table(listing: Listing, width: int) -> Iterator[str]:
    flagged = bool(listing.unflagged)
    every = [_cells(row, flagged=flagged) for row in listing.rows]
    used = [index for index in range(len(HEADERS)) if any(cells[index].text for cells in every)]
    header = [Styled(HEADERS[index], "bold") for index in used]
    rows = [[cells[index] for index in used] for cells in every]
    layout, starts = _choose_layout(header, rows, width)
    if len(starts) > 1:
        yield from _lines(layout.columns(header), starts, width)
    for when, group in groupby(rows, key=lambda cells: cells[0]):
        members = list(group)
        if layout.headings:
            yield ""
            yield line(Styled(when.text, "bold"), Styled(f" ({len(members):,} jobs)", "dim") if members[1:] else "")
        for cells in members:
            yield from _lines(layout.columns(cells), starts, width)
            if layout.file_below:
                yield from _lines(cells[-1:], [INDENT if layout.headings else starts[1] + GAP], width)


def _choose_layout(header: Cells, rows: Sequence[Cells], width: int) -> tuple[Layout, list[int]]:
    """The first that fits, and where its columns start. Headings come sooner where jobs share their intervals."""
    are_shared = len(rows) >= 3 * len({cells[0] for cells in rows})
    for layout in (FLAT, *(() if are_shared else (FLAT_NARROW,)), GROUPED, GROUPED_NARROW):
        table = [layout.columns(cells) for cells in (header, *rows)]
        if starts := _starts(table, GAP if layout.headings else 0, width, layout.shares):
            return layout, starts
    return GROUPED_NARROW, [GAP, *[INDENT] * (len(header) - 3)]


def _cells(row: Row, *, flagged: bool) -> Cells:
    job = row.job
    cells = (
        Styled(row.when, "yellow" if "schedule" in job.unread else None),
        Styled(f"{job.name} (never runs)", "red") if job.registered is False else Styled(job.name),
        Styled(row.scope, SCOPE_STYLES.get(row.scope, "yellow")),
        Styled(row.flag) if row.flag or not flagged else Styled("-", "dim"),
        Styled(row.lane),
        Styled(f"{job.file}:{job.line}", "dim"),
    )
    return [Styled(visible(cell.text), cell.style) for cell in cells]


def _starts(rows: Sequence[Cells], indent: int, width: int, shares: Sequence[tuple[float, float]]) -> list[int] | None:
    """Where each column starts, at the first shares for which they fit."""
    *inner, last = [sorted(cell_width(cell.text) for cell in column) for column in zip(*rows, strict=True)]
    for inner_share, last_share in shares:
        starts = list(accumulate((_holding(sizes, inner_share) + GAP for sizes in inner), initial=indent))
        if starts[-1] + _holding(last, last_share) <= width:
            return starts
    return None


def _holding(sizes: list[int], share: float) -> int:
    return sizes[ceil(share * (len(sizes) - 1))]


def _lines(cells: Cells, starts: list[int], width: int) -> Iterator[str]:
    """The cells that have a column. After an overlong one the rest are pushed along, or go to the next line."""
    placed = [(cell, start, cell_width(cell.text)) for cell, start in zip(cells, starts, strict=False) if cell.text]
    parts: list[str | Styled] = []
    end = -GAP
    for index, (cell, start, size) in enumerate(placed):
        at = max(min(start, width - size), min(start, INDENT))
        needed = sum(GAP + size for _, _, size in placed[index:])
        if parts and at < end + GAP and end + needed > width:
            yield line(*parts)
            parts, end = [], -GAP
        at = max(at, end + GAP)
        parts += [" " * (at - max(end, 0)), cell]
        end = at + size
    yield line(*parts)


def _remarks(listing: Listing) -> Iterator[str]:
    sections: dict[Styled, list[tuple[str, str | None]]] = {
        Styled("Never registered", "red"): [
            (row.job.name, row.job.why_unregistered) for row in listing.never_registered
        ],
        Styled("Not fully resolved", "yellow"): [(row.job.name, row.job.unresolved) for row in listing.unresolved],
        Styled("Run under another name", "bold"): [
            (row.job.name, f"runs as {', '.join(row.other_names)}") for row in listing.rows if row.other_names
        ],
    }
    for title, remarks in sections.items():
        if remarks:
            yield line(title)
            for name, remark in remarks:
                yield line(" " * GAP, name)
                yield from (" " * INDENT + part for part in wrapped(remark or "", max(terminal.width() - INDENT, 1)))
            yield ""


def print_inventory_csv(jobs: Sequence[Job]) -> None:
    rows = ([*(getattr(job, field) for field in CSV_FIELDS), Timing(job).words] for job in jobs)
    print_csv([*CSV_FIELDS, "description"], rows)
