"""Logs to the last word of each process in them."""

import gzip
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from cronctl.deployment.log_lines import Beat, Writer, marked_lines, parse_line
from cronctl.deployment.log_times import Logged, time_in
from cronctl.deployment.stdin import standard_input
from cronctl.errors import CronctlError
from cronctl.jobs import Place, Role

# A process's stdout, stderr and rotated logs are one log.
LOG_SUFFIX = re.compile(r"(?:[._-](?:std)?(?:out|err|error))?(?:\.(?:log|txt|jsonl?|ndjson)(?:[.-][\d-]+)?)?(?:\.gz)?$")


class Running(NamedTuple):
    """A process, as its latest boot line or heartbeat shows it."""

    writer: Writer
    beat: Beat
    logged: Logged | None
    file: str
    line: int
    total: int | None  # from its boot line, where the log reaches back to it

    @property
    def name(self) -> str:
        return self.writer.name

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)

    def follows(self, other: "Running") -> bool:
        """By time, since stdout and stderr arrive out of order. A line with a time outranks one without."""
        if self.logged and other.logged:
            # The first heartbeat comes within the boot line's second.
            return (self.logged.time, self.total is None) >= (other.logged.time, other.total is None)
        return not other.logged


def is_log(name: str) -> bool:
    """A deployment's files may stand among the logs that are compared with it."""
    path = Path(name)
    return path.suffix not in (".yaml", ".yml", ".env") and not path.name.startswith(("Procfile", ".env"))


def read_logs(paths: Sequence[str], zone: tzinfo, advance: Callable[[int], None] = lambda size: None) -> list[Running]:
    """`advance` is told the size of each piece that is read."""
    histories: dict[Writer, _History] = defaultdict(_History)
    for path in dict.fromkeys(paths):
        for seen in _sightings(path, zone, advance):
            histories[seen.writer].add(seen)
    if not histories:
        raise CronctlError(
            "Nothing to check: these logs have no `CronRole <role>:` boot line or heartbeat.\n"
            "A running process writes one every 10 minutes, so fetch at least the last 12, with stderr, as UTF-8."
        )
    return sorted((one for history in histories.values() for one in history.current()), key=lambda one: one.name)


def _sightings(path: str, zone: tzinfo, advance: Callable[[int], None]) -> Iterator[Running]:
    file = "stdin" if path == "-" else path
    unnamed = Writer(LOG_SUFFIX.sub("", file, count=1) or file)
    opener = gzip.open if path.endswith(".gz") else open
    with standard_input() if path == "-" else opener(path, "rb") as stream:
        try:
            for number, line in marked_lines(stream, advance):
                if beat := parse_line(line):
                    yield Running(beat.writer or unnamed, beat, time_in(beat.stamps, zone), file, number, beat.total)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise CronctlError(f"{file} is not a whole gzip file.") from None


class _History:
    """One writer's latest line in each role, and its latest boot."""

    def __init__(self) -> None:
        self.latest: dict[Role, Running] = {}
        self.boot: Running | None = None

    def add(self, seen: Running) -> None:
        if not (before := self.latest.get(seen.beat.role)) or seen.follows(before):
            self.latest[seen.beat.role] = seen
        if seen.total is not None and (not self.boot or seen.follows(self.boot)):
            self.boot = seen

    def current(self) -> list[Running]:
        """A role that fell silent before another booted was replaced. One that goes on is a second process."""
        if not (boot := self.boot):
            return list(self.latest.values())
        others = [one for role, one in self.latest.items() if role != boot.beat.role and not _ended_before(one, boot)]
        return [self.latest[boot.beat.role]._replace(total=boot.total), *others]


def _ended_before(one: Running, boot: Running) -> bool:
    if one.logged and boot.logged and one.logged.time != boot.logged.time:
        return one.logged.time < boot.logged.time
    return one.file == boot.file and one.line < boot.line
