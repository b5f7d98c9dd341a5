"""Counts, lists and times, as people read them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from math import ceil
from typing import TypeVar

Kind = TypeVar("Kind")


def plural(count: int, noun: str, many: str | None = None) -> str:
    """`1 job`, `2 jobs`. `many` is a plural that takes more than an s."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {many or noun + 's'}"


def format_duration(length: timedelta | float) -> str:
    """In its two largest units: `250 ms`, `4 s`, `2 min 5 s`, `3 d 12 h`."""
    if isinstance(length, timedelta):
        length = length.total_seconds()
    if 0 < length < 1:
        return f"{length * 1000:.0f} ms"
    minutes, seconds = divmod(max(int(length), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return _two_units(days, "d", hours, "h")
    if hours:
        return _two_units(hours, "h", minutes, "min")
    if minutes:
        return _two_units(minutes, "min", seconds, "s")
    return f"{seconds} s"


def _two_units(large: int, large_unit: str, small: int, small_unit: str) -> str:
    if small:
        return f"{large} {large_unit} {small} {small_unit}"
    return f"{large} {large_unit}"


def format_time(moment: datetime) -> str:
    """ISO 8601 to the second, in the reader's own zone."""
    return moment.astimezone().isoformat(timespec="seconds")


def format_relative(moment: datetime, now: datetime) -> str:
    """`4 s ago`, `12 min ago`, `in 3 h 5 min`."""
    seconds = ceil((moment - now).total_seconds())
    length = abs(seconds)
    if length >= 60:
        length = round(length / 60) * 60
    if seconds > 0:
        return f"in {format_duration(length)}"
    return f"{format_duration(length)} ago"


def format_moment(moment: datetime, now: datetime) -> str:
    """For a time that may have to be found in a log: `2030-01-15T14:00:00+00:00 (12 min ago)`."""
    return f"{format_time(moment)} ({format_relative(moment, now)})"


def count_each(counts: Mapping[Kind, int], order: Iterable[Kind]) -> str:
    """`2 live, 1 expired`."""
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in order if counts.get(kind))


def join_truncated(names: Sequence[str], most: int = 8) -> str:
    """`a, b and 3 more`."""
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def first_line(text: str | None) -> str | None:
    return text and text.partition("\n")[0]
