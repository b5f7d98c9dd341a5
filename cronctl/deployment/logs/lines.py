"""Finding the boot and heartbeat lines in a stream of any size, and who wrote each."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from io import BufferedIOBase, BytesIO
from itertools import compress, count, repeat
from typing import IO, NamedTuple

import stringzilla

from cronctl.jobs import Role

MARK = b"CronRole "
CHUNK = 1 << 20
MAX_LINE = 1 << 20
BATCH = 16 << 20
SAMPLE = 1 << 13  # the start of a block, which tells whether it is dense in marks
MAX_MESSAGE = 100  # longer than anything that MESSAGE matches
COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Matched only at a line's first mark, so the free text at the end of an unhealthy heartbeat decides nothing.
MESSAGE = re.compile(
    r"CronRole (?P<role>api|worker|all): (?:registered (?P<registered>\d{1,9}) of (?P<total>\d{1,9}) jobs"
    r"|heartbeat, (?P<jobs>\d{1,9}) jobs registered, lease (?:ok\b|unusable: (?P<failures>\d{1,9}) failure))"
)
KUBECTL_PREFIX = re.compile(r"\[pod/([\w.-]+)/([\w.-]+)\] ")  # [pod/worker-5d9-x2/app]
PREFIX = re.compile(
    r"(?:\d[\d:.T-]++Z )?([\w.-]++)(?:@[\w.-]+)? +\| "  # docker compose logs, docker service logs
    r"|\S++ app\[([\w.-]+)\]: "  # heroku logs
    r"|[\d:]{8} ([\w-]+\.\d+) +\| "  # foreman and honcho
)
# `INFO | ...` and `2027-01-02 | ...` only look like Compose's prefix.
NOT_A_WRITER = re.compile(r"[\d.T-]+|(?i:trace|debug|info|log|warn|warning|error|fatal|critical)")
MESSAGE_KEYS = {"message", "msg", "log", "event", "body", "textpayload", "line", "text", "short_message"}
TIME_KEYS = ("timestamp", "time", "ts", "asctime", "date", "__realtime_timestamp")
POD_KEYS = ("pod_name", "pod")
CONTAINER_KEYS = ("container_name", "container")
HOST_KEYS = ("hostname", "_hostname", "host", "service")


class LogWriter(NamedTuple):
    name: str
    container: str | None = None  # within the pod of that name


class RoleReport(NamedTuple):
    """What a boot line or a heartbeat says."""

    role: Role
    jobs: int
    total_jobs: int | None = None  # only a boot line has it
    lease_failures: int | None = None  # None unless the lease table is unusable

    @property
    def is_boot(self) -> bool:
        return self.total_jobs is not None


class ParsedLine(NamedTuple):
    writer: LogWriter | None  # if the line says
    report: RoleReport
    time_text: str  # the text in which its time is written


def marked_lines(
    stream: IO[bytes] | BufferedIOBase, advance: Callable[[int], None]
) -> Iterator[tuple[list[int], list[bytes]]]:
    """The numbers and the texts of the lines that hold the mark, in batches of a bounded size."""
    numbers: list[int] = []
    lines: list[bytes] = []
    first = 1  # the number of the block's first line
    size = 0
    for block in _blocks(stream, advance):
        is_dense = block.count(MARK, 0, SAMPLE) * 4 > block.count(b"\n", 0, SAMPLE)
        own_numbers, own_lines = _by_splitting(block, first) if is_dense else _by_searching(block, first)
        first += stringzilla.count(block, b"\n")
        numbers += own_numbers
        lines += own_lines
        size += sum(map(len, own_lines))
        if size > BATCH:
            yield numbers, lines
            numbers.clear()
            lines.clear()
            size = 0
    yield numbers, lines


def _by_splitting(block: bytes, first: int) -> tuple[list[int], list[bytes]]:
    lines = BytesIO(block).readlines()  # quicker than split()
    is_marked = list(map(stringzilla.contains, lines, repeat(MARK)))
    return list(compress(count(first), is_marked)), list(compress(lines, is_marked))


def _by_searching(block: bytes, number: int) -> tuple[list[int], list[bytes]]:
    """The lines between the marked ones are never split."""
    numbers, lines = [], []
    counted = 0  # `number` is that of the line at this offset
    mark = stringzilla.find(block, MARK)
    while mark >= 0:
        start = block.rfind(b"\n", 0, mark) + 1
        end = block.index(b"\n", mark) + 1
        number += stringzilla.count(block, b"\n", counted, start)
        counted = start
        numbers.append(number)
        lines.append(block[start:end])
        mark = stringzilla.find(block, MARK, end)
    return numbers, lines


def _blocks(stream: IO[bytes] | BufferedIOBase, advance: Callable[[int], None]) -> Iterator[bytes]:
    """The stream in pieces that end with a newline. Of a very long line, the middle is dropped."""
    unfinished = b""
    for chunk in iter(lambda: stream.read(CHUNK), b""):
        advance(len(chunk))
        block = unfinished + chunk
        end = block.rfind(b"\n") + 1
        yield block[:end]
        unfinished = block[end : end + MAX_LINE]
    yield unfinished + b"\n"


def parse_line(line: bytes) -> ParsedLine | None:
    return _parse(_decode(line), None, "")


def prefix_name(line: bytes) -> str | None:
    """What stands in the place of a writer's name, even where it is none, such as `123` in `123 | ...`."""
    match = PREFIX.match(COLOUR.sub("", _decode(line)))
    return match and (match[1] or match[2] or match[3])


def _decode(line: bytes) -> str:
    return line.decode(errors="replace").removeprefix("\ufeff")


def _parse(text: str, writer: LogWriter | None, time_text: str) -> ParsedLine | None:
    """`writer` and `time_text` come from the JSON records that the text was wrapped in."""
    if "\x1b" in text:
        text = COLOUR.sub("", text)
    start = text.find("CronRole ")
    if start < 0:
        return None
    writer = writer or _writer_from_prefix(text)
    brace = text.find("{", 0, start)
    fields = brace >= 0 and _json_fields(text[brace:])
    if fields:  # {"time": "...", "msg": "CronRole worker: ..."}
        message = next((value for key, value in fields.items() if key in MESSAGE_KEYS and "CronRole " in value), "")
        time_text += f"{text[:brace]} {_time_from_fields(fields)} "
        return _parse(message, writer or _writer_from_fields(fields), time_text)
    report = _parse_message(text[start : start + MAX_MESSAGE])
    if not report:
        return None
    return ParsedLine(writer, report, time_text + text[:start])


@lru_cache(maxsize=256)  # a process repeats one heartbeat for as long as it is healthy
def _parse_message(message: str) -> RoleReport | None:
    match = MESSAGE.match(message)
    if not match:
        return None
    role = Role(match["role"])
    if match["total"]:
        return RoleReport(role, int(match["registered"]), total_jobs=int(match["total"]))
    if match["failures"]:
        return RoleReport(role, int(match["jobs"]), lease_failures=int(match["failures"]))
    return RoleReport(role, int(match["jobs"]))


def _writer_from_prefix(text: str) -> LogWriter | None:
    match = KUBECTL_PREFIX.match(text)
    if match:
        return LogWriter(match[1], match[2])
    match = PREFIX.match(text)
    return match and _writer_named(match[1] or match[2] or match[3])


@lru_cache(maxsize=256)
def _writer_named(name: str) -> LogWriter | None:
    if NOT_A_WRITER.fullmatch(name):
        return None
    return LogWriter(name)


def _json_fields(text: str) -> dict[str, str]:
    """The values of a JSON object at any depth, outermost first, since each collector nests them its own way."""
    try:
        records = [json.loads(text)]
    except (ValueError, RecursionError):
        return {}
    fields: dict[str, str] = {}
    for record in records:
        for key, value in record.items():
            if type(value) is dict:
                records.append(value)
            elif type(value) in (str, int, float):
                fields.setdefault(key.lower().lstrip("@"), str(value))
    return fields


def _first(fields: dict[str, str], keys: tuple[str, ...]) -> str:
    for key in keys:
        if key in fields:
            return fields[key]
    return ""


def _writer_from_fields(fields: dict[str, str]) -> LogWriter | None:
    container = _first(fields, CONTAINER_KEYS).lstrip("/")
    pod = _first(fields, POD_KEYS)
    if pod:
        return LogWriter(pod, container)
    name = container or _first(fields, HOST_KEYS)
    if name:
        return LogWriter(name)
    return None


def _time_from_fields(fields: dict[str, str]) -> str:
    """A count from 1970 is marked with @, so that no other number is taken for one."""
    value = _first(fields, TIME_KEYS)
    if value.replace(".", "", 1).isdecimal():
        return f"@{value}"
    return value
