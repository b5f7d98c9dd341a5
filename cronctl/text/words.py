"""Counts, lists and times, as people read them."""

from collections.abc import Sequence
from datetime import datetime, timedelta


def plural(count: int, noun: str, many: str | None = None) -> str:
    """`1 job`, `2 jobs`. `many` is a plural that takes more than an s."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {many or noun + 's'}"


def format_duration(length: timedelta | float) -> str:
    """In its two largest units: `250 ms`, `4 s`, `2 min 5 s`, `3 d 12 h`."""
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    whole = max(int(seconds), 0)
    for size, unit, smaller, smaller_unit in ((86_400, "d", 3_600, "h"), (3_600, "h", 60, "min"), (60, "min", 1, "s")):
        if whole >= size:
            rest = whole % size // smaller
            return f"{whole // size} {unit}" + (f" {rest} {smaller_unit}" if rest else "")
    return f"{whole} s"


def format_time(moment: datetime) -> str:
    """ISO 8601 to the second, in the reader's own zone."""
    return moment.astimezone().isoformat(timespec="seconds")


def join_truncated(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
