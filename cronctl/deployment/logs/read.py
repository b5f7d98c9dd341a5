"""Logs to the latest report of each process in them."""

import gzip
import re
import zlib
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from io import BufferedIOBase
from pathlib import Path
from typing import IO, NamedTuple

from cronctl.deployment.logs.latest import HEARTBEAT_SECONDS, MAX_RECENT, latest_lines
from cronctl.deployment.logs.lines import LogWriter, RoleReport, marked_lines
from cronctl.deployment.logs.times import LogTime
from cronctl.deployment.processes import Process
from cronctl.deployment.stdin import standard_input
from cronctl.errors import CronctlError
from cronctl.jobs import Place, Role

# A process's stdout, stderr and rotated logs are one log: worker.out.log, worker-error.log, worker.log.1.gz.
LOG_SUFFIX = re.compile(r"(?:[._-](?:std)?(?:out|err|error))?(?:\.(?:log|txt|jsonl?|ndjson)(?:[.-][\d-]+)?)?(?:\.gz)?$")
JITTER_SECONDS = 30


class LoggedProcess(NamedTuple):
    """A process, as one boot line or heartbeat shows it."""

    writer: LogWriter
    report: RoleReport
    at: LogTime | None
    file: str
    line: int
    total_jobs: int | None  # from its boot line, where the log reaches back to it

    @property
    def name(self) -> str:
        return self.writer.name

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)

    @property
    def process(self) -> Process:
        return Process(self.name, self.report.role, place=self.place, source=self.place)

    def supersedes(self, other: "LoggedProcess") -> bool:
        """By time, since stdout and stderr arrive out of order. A line with a time outranks one without."""
        if not self.at or not other.at:
            return not other.at
        if self.at.time != other.at.time:
            return self.at.time > other.at.time
        # The first heartbeat comes within the boot line's second.
        return other.report.is_boot or not self.report.is_boot


def is_log(name: str) -> bool:
    """A deployment's files may stand among the logs that are compared with it."""
    path = Path(name)
    return path.suffix not in (".yaml", ".yml", ".env") and not path.name.startswith(("Procfile", "Dockerfile", ".env"))


def read_logs(
    paths: Sequence[str], zone: tzinfo, advance: Callable[[int], None] = lambda size: None
) -> list[LoggedProcess]:
    """`advance` is told the size of each piece that is read."""
    by_writer: dict[LogWriter, _LatestReports] = defaultdict(_LatestReports)
    for path in dict.fromkeys(paths):
        for logged in _read_log(path, zone, advance):
            by_writer[logged.writer].add(logged)
    if not by_writer:
        raise CronctlError(
            "Nothing to check: these logs have no `CronRole <role>:` boot line or heartbeat.\n"
            "A running process writes one every 10 minutes, so fetch at least the last 12, with stderr, as UTF-8."
        )
    running = [logged for reports in by_writer.values() for logged in reports.current()]
    return sorted(running, key=lambda logged: (logged.name, logged.file, logged.line))


def _read_log(path: str, zone: tzinfo, advance: Callable[[int], None]) -> Iterator[LoggedProcess]:
    file = "stdin" if path == "-" else path
    unnamed = named_by_file(file)
    with _open_log(path) as stream:
        try:
            for numbers, lines in marked_lines(stream, advance):
                for index, (writer, report, _), at in latest_lines(lines, zone):
                    yield LoggedProcess(writer or unnamed, report, at, file, numbers[index], report.total_jobs)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise CronctlError(f"{file} is not a whole gzip file.") from None


def named_by_file(file: str) -> LogWriter:
    return LogWriter(LOG_SUFFIX.sub("", file, count=1) or file)


def _open_log(path: str) -> IO[bytes] | BufferedIOBase:
    if path == "-":
        return standard_input()
    if path.endswith(".gz"):
        return gzip.open(path, "rb")
    return open(path, "rb")


class _LatestReports:
    """One writer's latest line in each role, and its latest boot."""

    def __init__(self) -> None:
        self.by_role: dict[Role, LoggedProcess] = {}
        self.boot: LoggedProcess | None = None
        self.recent: list[LoggedProcess] = []  # the latest few heartbeats, oldest first

    def add(self, logged: LoggedProcess) -> None:
        latest = self.by_role.get(logged.report.role)
        if not latest or logged.supersedes(latest):
            self.by_role[logged.report.role] = logged
        if logged.at and not logged.report.is_boot:
            insort(self.recent, logged, key=_seconds)
            del self.recent[:-MAX_RECENT]
        if logged.report.is_boot and (not self.boot or logged.supersedes(self.boot)):
            self.boot = logged

    def current(self) -> list[LoggedProcess]:
        latest = self._latest_by_role()
        return latest + [replica for logged in latest for replica in self._replicas_beside(logged)]

    def _replicas_beside(self, latest: LoggedProcess) -> list[LoggedProcess]:
        """A process beats every 10 minutes, so a second series of beats in between is a second process."""
        beats = [beat for beat in self.recent if beat.report.role is latest.report.role]
        if self.boot:
            beats = [beat for beat in beats if not _is_before(beat, self.boot)]
        replicas: list[LoggedProcess] = []
        for beat in reversed(beats):
            if not 0 < _seconds(latest) - _seconds(beat) < HEARTBEAT_SECONDS - JITTER_SECONDS:
                continue
            is_new = all(abs(_seconds(beat) - _seconds(other)) > JITTER_SECONDS for other in (latest, *replicas))
            if is_new and _has_predecessor(beat, beats) and _has_predecessor(latest, beats):
                writer = beat.writer._replace(name=f"{beat.name} (replica {len(replicas) + 2})")
                replicas.append(beat._replace(writer=writer))
        return replicas

    def _latest_by_role(self) -> list[LoggedProcess]:
        """A role that fell silent before another booted was replaced. One that goes on is a second process."""
        boot = self.boot
        if not boot:
            return list(self.by_role.values())
        current = [self.by_role[boot.report.role]._replace(total_jobs=boot.total_jobs)]
        for role, latest in self.by_role.items():
            if role != boot.report.role and not _is_before(latest, boot):
                current.append(latest)
        return current


def _seconds(logged: LoggedProcess) -> float:
    return logged.at.time.timestamp() if logged.at else 0


def _has_predecessor(beat: LoggedProcess, beats: list[LoggedProcess]) -> bool:
    """One beat out of step is a restart, and not a series."""
    return any(abs(_seconds(beat) - _seconds(other) - HEARTBEAT_SECONDS) <= JITTER_SECONDS for other in beats)


def _is_before(logged: LoggedProcess, boot: LoggedProcess) -> bool:
    if logged.at and boot.at and logged.at.time != boot.at.time:
        return logged.at.time < boot.at.time
    return logged.file == boot.file and logged.line < boot.line
