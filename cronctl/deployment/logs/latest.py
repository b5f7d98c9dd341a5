"""Picks the few lines of a log that can decide a verdict, without parsing the others.

Only each writer's last boot and last heartbeats count. Lines that differ only in their digits have one shape, with the
writer and the time in the same columns. So one line of a shape is parsed, and the rest are sorted by those columns.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, tzinfo
from functools import lru_cache
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

from cronctl.deployment.logs.lines import ParsedLine, parse_line, prefix_name
from cronctl.deployment.logs.times import ISO, LOCAL, LogTime, find_stamp, find_time

HEARTBEAT_SECONDS = 600
MAX_RECENT = 32
RECENT_SECONDS = 2 * HEARTBEAT_SECONDS  # two beats of each replica
FEW_LINES = 4  # parsing these is quicker than finding their columns
SHAPE = bytes.maketrans(b"123456789abcdef", b"0" * 15)  # hexadecimal too, for trace ids


class Columns(NamedTuple):
    writer: Callable[[bytes], object]  # with the zone, since times sort as text only within one
    time: Callable[[bytes], Any]  # a sort key


def latest_lines(lines: Sequence[bytes], zone: tzinfo) -> list[tuple[int, ParsedLine, LogTime | None]]:
    """Each with its index, in the order of the log."""
    latest = []
    for series in _series(lines):
        newest = None
        for index in reversed(series[-MAX_RECENT:]):
            parsed = parse_line(lines[index])
            if not parsed:
                continue
            at = find_time(parsed.time_text, zone)
            newest = newest or at
            if newest and at and newest.time.timestamp() - at.time.timestamp() > RECENT_SECONDS:
                break
            latest.append((index, parsed, at))
    return sorted(latest, key=itemgetter(0))


def _series(lines: Sequence[bytes]) -> Iterator[list[int]]:
    """The indexes of one writer's lines of one shape, oldest first."""
    by_shape = defaultdict(list)
    for index, shape in enumerate(map(bytes.translate, lines, repeat(SHAPE))):
        by_shape[shape].append(index)
    for indexes in by_shape.values():
        columns = len(indexes) > FEW_LINES and _columns(lines[indexes[0]])
        if not columns:
            yield from ([index] for index in indexes)
            continue
        alike = list(map(lines.__getitem__, indexes))
        times = dict(zip(indexes, map(columns.time, alike), strict=True))
        by_writer = defaultdict(list)
        for index, writer in zip(indexes, map(columns.writer, alike), strict=True):
            by_writer[writer].append(index)
        for series in by_writer.values():
            yield sorted(series, key=times.__getitem__)


def _columns(line: bytes) -> Columns | None:
    """None where the writer or the time does not stand in the line as it is read, as with a JSON escape."""
    parsed = parse_line(line)
    if not parsed:
        return None
    writer = []
    for name in filter(None, {*(parsed.writer or ()), prefix_name(line)}):
        found = _find_all(name, line)
        if not found:
            return None
        writer += found
    writer = writer or [slice(0, 0)]
    stamp = find_stamp(parsed.time_text)
    if not stamp:
        return Columns(itemgetter(*writer), len)  # all alike, so the log's order holds
    for column in _find_all(stamp[0].removeprefix("@"), line):
        # Of two fields with the same time, the one that is read is the one whose change shows.
        changed = parse_line(line[: column.start] + b"9" + line[column.start + 1 :])
        changed_stamp = changed and find_stamp(changed.time_text)
        if not changed_stamp or changed_stamp[0] == stamp[0]:
            continue
        if stamp.re is LOCAL:
            return Columns(itemgetter(*writer), _local_order(stamp, column.start))
        if stamp.re is ISO and stamp[2] not in (None, "Z"):
            writer.append(slice(column.start + len(stamp[1]), column.stop))
        return Columns(itemgetter(*writer), itemgetter(column))
    return None


def _find_all(text: str, line: bytes) -> list[slice]:
    word = text.encode(errors="replace")
    found = []
    start = line.find(word)
    while start >= 0:
        found.append(slice(start, start + len(word)))
        start = line.find(word, start + 1)
    return found


def _local_order(stamp: re.Match[str], start: int) -> Callable[[bytes], Any]:
    """For `01/02/2027, 12:05:00 AM`, which does not sort as text. AM and PM are different shapes."""
    offset = start - stamp.start()
    date = slice(start, offset + stamp.end(4))
    clock = slice(offset + stamp.start(5), offset + stamp.end(7))
    half = stamp.string[stamp.end(7) : stamp.end()]
    if half and len(stamp[5]) == 2:  # 12 o'clock comes before 10 and 11
        return lambda line: (_day(line[date], half), line[clock] < b"12", line[clock])
    return lambda line: (_day(line[date], half), line[clock])


@lru_cache(maxsize=4096)
def _day(date: bytes, half: str) -> int:
    at = find_time(f"{date.decode()} 1:00:00{half}", UTC)
    return at.time.toordinal() if at else 0
