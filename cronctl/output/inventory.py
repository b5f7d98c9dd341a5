"""The inventory as a table and as CSV. No name is ever cut, since people copy them out of it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from cronctl.document.listing import Listing, ListingRow, other_names
from cronctl.jobs import Job
from cronctl.output import terminal
from cronctl.output.csv import print_csv
from cronctl.output.table import GAP, INDENT, cell_width, without_folders
from cronctl.output.terminal import Style, Styled, say, say_wrapped, visible
from cronctl.schedule import Timing

CSV_FIELDS = (
    *("name", "runs_as", "file", "line", "via", "cron", "every_seconds", "dialect", "timezone"),
    *("scope", "flag", "timeout_seconds", "lane", "registered", "unresolved"),
)
SCOPE_STYLES: dict[str, Style | None] = {"worker": None, "api": "cyan", "both": "green"}

# What the table gives up as the terminal narrows: the file's folders, the file, and then the intervals' column.
LAYOUTS = (
    ("interval", "job", "scope", "flag", "lane", "path"),
    ("interval", "job", "scope", "flag", "lane", "file"),
    ("interval", "job", "scope", "flag", "lane"),
    ("job", "scope", "flag", "lane", "path"),
    ("job", "scope", "flag", "lane", "file"),
    ("job", "scope", "flag", "lane"),
)
HEADERS = {
    "interval": Styled("INTERVAL", "bold"),
    "job": Styled("JOB", "bold"),
    "scope": Styled("SCOPE", "bold"),
    "flag": Styled("FLAG", "bold"),
    "lane": Styled("LANE", "bold"),
    "path": Styled("FILE", "bold"),
    "file": Styled("FILE", "bold"),
}

Cells = dict[str, Styled]  # by column


class _Layout(NamedTuple):
    widths: dict[str, int]  # of the columns that are shown, in order

    @property
    def has_headings(self) -> bool:
        """Each interval is a heading over its jobs."""
        return "interval" not in self.widths

    @property
    def indent(self) -> int:
        return GAP if self.has_headings else 0

    def parts(self, cells: Cells) -> list[Styled]:
        """A line's cells with the padding between them, and none at its end."""
        parts = []
        for column, width in self.widths.items():
            cell = cells[column]
            parts += [cell, Styled(" " * (width - cell_width(cell.text) + GAP))]
        while parts and not parts[-1].text.strip():
            parts.pop()
        return parts

    def fits(self, cells: Cells, terminal_width: int) -> bool:
        is_aligned = cell_width(cells["job"].text) <= self.widths["job"]
        return is_aligned and self.indent + _length(self.parts(cells)) <= terminal_width


def print_inventory(listing: Listing, out_of: int | None) -> None:
    """`out_of` is the number of jobs before any filter."""
    if listing.rows:
        _print_table(listing)
        say()
    _print_remarks(listing)
    _print_notices(listing)
    for sentence in listing.totals(out_of):
        say_wrapped(sentence)


def print_inventory_csv(jobs: Sequence[Job]) -> None:
    rows = ([*(getattr(job, field) for field in CSV_FIELDS), Timing(job).words] for job in jobs)
    print_csv([*CSV_FIELDS, "description"], rows)


def _print_table(listing: Listing) -> None:
    width = terminal.width()
    no_flag = Styled("-" if listing.unflagged else "", "dim")
    rows = [_cells(row, no_flag) for row in listing.rows]
    layout = _choose_layout(rows, width)
    if len(layout.widths) > 1:
        _print_row(HEADERS, layout, width)
    for interval, group in groupby(rows, key=lambda cells: cells["interval"].text):
        members = list(group)
        if layout.has_headings:
            count = f" ({len(members):,} jobs)" if len(members) > 1 else ""
            say()
            say(Styled(interval, "bold"), Styled(count, "dim"))
        for cells in members:
            _print_row(cells, layout, width)


def _cells(row: ListingRow, no_flag: Styled) -> Cells:
    job = row.job
    cells = {
        "interval": Styled(row.when),
        "job": Styled(job.name),
        "scope": Styled(row.scope, SCOPE_STYLES.get(row.scope, "yellow")),
        "flag": Styled(row.flag),
        "lane": Styled(row.lane),
        "path": Styled(str(job.place), "dim"),
        "file": Styled(_short_place(job), "dim"),
    }
    if "schedule" in job.unread:
        cells["interval"] = Styled(row.when, "yellow")
    if job.registered is False:
        cells["job"] = Styled(f"{job.name} (never runs)", "red")
    elif job.state:
        cells["job"] = Styled(f"{job.name} ({job.state})", "yellow")
    if not row.flag:
        cells["flag"] = no_flag
    return {column: Styled(visible(cell.text), cell.style) for column, cell in cells.items()}


def _short_place(job: Job) -> str:
    return without_folders(str(job.place))


def _choose_layout(rows: Sequence[Cells], terminal_width: int) -> _Layout:
    """The first that gives each job one aligned line, or else the one that gives it to most."""
    every = [HEADERS, *rows]
    widths = {
        column: max(cell_width(cells[column].text) for cells in every)
        for column in HEADERS
        if any(cells[column].text for cells in rows)
    }
    for columns in LAYOUTS:
        layout = _Layout({column: widths[column] for column in columns if column in widths})
        if all(layout.fits(cells, terminal_width) for cells in every):
            return layout
    name_widths = sorted({cell_width(cells["job"].text) for cells in every})
    narrowed = [_Layout(layout.widths | {"job": name_width}) for name_width in name_widths]
    return max(narrowed, key=lambda layout: sum(layout.fits(cells, terminal_width) for cells in every))


def _print_row(cells: Cells, layout: _Layout, terminal_width: int) -> None:
    """A job that does not fit has its name on one line and the rest below, as near to their columns as will fit."""
    parts = layout.parts(cells)
    if layout.fits(cells, terminal_width):
        say(" " * layout.indent, *parts)
        return
    say(" " * layout.indent, cells["job"])
    rest = parts[2:]  # after the name and its padding
    if rest:
        start = min(layout.indent + layout.widths["job"] + GAP, terminal_width - _length(rest))
        say(" " * max(start, INDENT), *rest)


def _length(parts: Iterable[Styled]) -> int:
    return sum(cell_width(part.text) for part in parts)


def _print_remarks(listing: Listing) -> None:
    never_registered = [(row.job, row.job.why_unregistered or "") for row in listing.never_registered]
    renamed = [(row.job, f"runs as {', '.join(row.job.runs_as)}") for row in listing.rows if other_names(row.job)]
    _print_section(Styled("Never registered", "red"), never_registered, listing.jobs)
    states = [(row.job, row.job.state_words or "") for row in listing.may_not_start]
    _print_section(Styled("Disabled, paused or conditional", "yellow"), states, listing.jobs)
    _print_section(Styled("Not fully resolved", "yellow"), list(_unresolved(listing)), listing.jobs)
    _print_section(Styled("Run under another name", "bold"), renamed, listing.jobs)


def _print_notices(listing: Listing) -> None:
    if not listing.notices:
        return
    say(Styled("Passed over", "yellow"))
    for sign in listing.notices:
        say(" " * GAP, f"{sign.file}:{sign.line}")
        say_wrapped(sign.what, indent=INDENT)
        if sign.help:
            say_wrapped(f"help: {sign.help}", indent=INDENT)
    say()


def _unresolved(listing: Listing) -> Iterator[tuple[Job, str]]:
    for row in listing.unresolved:
        for reason in row.notes:
            yield row.job, reason


def _print_section(title: Styled, remarks: Sequence[tuple[Job, str]], listed: Sequence[Job]) -> None:
    """Each remark once, under all the jobs that it concerns."""
    if not remarks:
        return
    namesakes = Counter(job.name for job in listed)
    names_by_remark = defaultdict(list)
    for job, remark in remarks:
        name = job.name
        if namesakes[name] > 1:
            name += f" ({_short_place(job)})"
        names_by_remark[remark].append(name)
    remarks_by_names = defaultdict(list)
    for remark, names in names_by_remark.items():
        remarks_by_names[tuple(names)].append(remark)

    say(title)
    for concerned, own_remarks in remarks_by_names.items():
        if len(concerned) == len(listed) > 1:
            say(" " * GAP, f"All {len(listed):,} jobs")
        else:
            say_wrapped(", ".join(concerned), indent=GAP)
        for remark in own_remarks:
            say_wrapped(remark, indent=INDENT)
    say()
