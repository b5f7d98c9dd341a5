"""Logs to the last word of each process in them."""

import gzip
import re
import sys
import zlib
from collections.abc import Callable, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import IO, NamedTuple

from cronctl.deployment.log_lines import Beat, marked_lines, parse_line
from cronctl.deployment.log_times import Logged, time_in
from cronctl.errors import CronctlError
from cronctl.jobs import Place, Role

# A process's stdout, stderr and rotated logs are one log.
LOG_SUFFIX = re.compile(r"(?:[._-](?:std)?(?:out|err|error))?(?:\.(?:log|txt|jsonl?|ndjson)(?:[.-][\d-]+)?)?(?:\.gz)?$")


class Running(NamedTuple):
    """A process, as its latest boot line or heartbeat shows it."""

    name: str
    beat: Beat
    logged: Logged | None
    place: Place
    total: int | None  # from its boot line, where the log reaches back to it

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
    latest: dict[str, dict[Role, Running]] = {}
    boots: dict[str, Running] = {}
    for path in paths:
        file = "stdin" if path == "-" else path
        unnamed = LOG_SUFFIX.sub("", file, count=1) or file
        with _open(path) as stream:
            try:
                for number, line in marked_lines(stream, advance):
                    if beat := parse_line(line):
                        name, logged = beat.writer or unnamed, time_in(beat.stamps, zone)
                        _note(Running(name, beat, logged, Place(file, number), beat.total), latest, boots)
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise CronctlError(f"{file} is not a whole gzip file.") from None
    if not latest:
        raise CronctlError(
            "Nothing to check: these logs have no `CronRole <role>:` boot line or heartbeat.\n"
            "A running process writes one every 10 minutes, so fetch at least the last 12, with stderr, as UTF-8."
        )
    return [one for name, roles in sorted(latest.items()) for one in _current(roles, boots.get(name))]


def _open(path: str) -> IO[bytes] | gzip.GzipFile:
    if path == "-":
        return sys.stdin.buffer
    return gzip.open(path) if path.endswith(".gz") else Path(path).open("rb")


def _note(seen: Running, latest: dict[str, dict[Role, Running]], boots: dict[str, Running]) -> None:
    roles = latest.setdefault(seen.name, {})
    if seen.beat.role not in roles or seen.follows(roles[seen.beat.role]):
        roles[seen.beat.role] = seen
    if seen.total is not None and (seen.name not in boots or seen.follows(boots[seen.name])):
        boots[seen.name] = seen


def _current(roles: dict[Role, Running], boot: Running | None) -> list[Running]:
    """A role that fell silent before another booted was replaced. One that goes on is a second process in one log."""
    if not boot:
        return list(roles.values())
    booted = roles.pop(boot.beat.role)._replace(total=boot.total)
    return [booted, *(one for one in roles.values() if not _ended_before(one, boot))]


def _ended_before(one: Running, boot: Running) -> bool:
    if one.logged and boot.logged and one.logged.time != boot.logged.time:
        return one.logged.time < boot.logged.time
    return one.place.file == boot.place.file and one.place.line < boot.place.line
