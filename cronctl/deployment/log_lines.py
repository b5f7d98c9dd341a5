"""Finding the boot and heartbeat lines in a stream of any size, and who wrote each."""

import json
import re
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from typing import IO, Any, NamedTuple

from cronctl.jobs import Role

MARK = b"CronRole "
CHUNK = 1 << 20
MAX_LINE = 1 << 20
COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Matched only at a line's first mark, so the free text at the end of an unhealthy heartbeat decides nothing.
MESSAGE = re.compile(
    r"CronRole (api|worker|all): (?:registered (\d{1,9}) of (\d{1,9}) jobs"
    r"|heartbeat, (\d{1,9}) jobs registered, lease (?:ok\b|unusable: (\d{1,9}) failure))"
)
WRITERS = re.compile(
    r"(?:\d[\d:.T-]++Z )?([\w.-]++)(?:@[\w.-]+)? +\| "  # docker compose logs, docker service logs
    r"|\[pod/([\w.-]+)/[\w.-]+\] "  # kubectl logs --prefix
    r"|\S++ app\[([\w.-]+)\]: "  # heroku logs
    r"|[\d:]{8} ([\w-]+\.\d+) +\| "  # foreman and honcho
)
NOT_A_WRITER = re.compile(r"[\d.T-]+|(?i:trace|debug|info|log|warn|warning|error|fatal|critical)")
MESSAGE_KEYS = ("message", "msg", "log", "event", "body", "textPayload", "MESSAGE", "line", "text", "short_message")
TIME_KEYS = ("timestamp", "time", "@timestamp", "ts", "asctime", "date", "__REALTIME_TIMESTAMP")
WRITER_KEYS = ("pod_name", "pod", "container_name", "container", "CONTAINER_NAME", "hostname", "host", "service")


class Beat(NamedTuple):
    """A boot line or a heartbeat."""

    writer: str | None
    role: Role
    jobs: int
    total: int | None  # only a boot line has it
    failures: int | None  # None unless the lease table is unusable
    stamps: str  # the text in which its time is written

    @property
    def is_from_kubectl(self) -> bool:
        return self.stamps.startswith("[pod/")


def marked_lines(stream: IO[bytes] | BufferedIOBase, advance: Callable[[int], None]) -> Iterator[tuple[int, bytes]]:
    """Each line that holds the mark, with its number. The lines between are never split or decoded."""
    number, rest = 1, b""
    while block := (rest + (chunk := stream.read(CHUNK))):
        end = block.rfind(b"\n") + 1 if chunk else len(block)
        advance(len(chunk))
        counted = 0
        found = block.find(MARK, 0, end)
        while found >= 0:
            start, stop = block.rfind(b"\n", 0, found) + 1, block.find(b"\n", found)
            stop = end if stop < 0 else stop
            number, counted = number + block.count(b"\n", counted, start), start
            yield number, block[start:stop]
            found = block.find(MARK, stop, end)
        number, rest = number + block.count(b"\n", counted, end), block[end : end + MAX_LINE]


def parse_line(line: bytes) -> Beat | None:
    return _parse(line.decode(errors="replace").removeprefix("\ufeff"), None, "")


def _parse(text: str, writer: str | None, stamps: str) -> Beat | None:
    text = COLOUR.sub("", text)
    if (prefix := WRITERS.match(text)) and not NOT_A_WRITER.fullmatch(name := prefix[prefix.lastindex or 0]):
        writer = writer or name
    if (start := text.find("CronRole ")) < 0:
        return None
    if (brace := text.find("{", 0, start)) >= 0 and (record := _record(text[brace:])):
        message = _first(record, MESSAGE_KEYS) or _first(record.get("jsonPayload"), MESSAGE_KEYS)
        named = writer or _first(record.get("kubernetes"), WRITER_KEYS) or _first(record, WRITER_KEYS)
        return _parse(message, named and named.lstrip("/"), f"{stamps}{text[:brace]} {_time(record)} ")
    if not (match := MESSAGE.match(text, start)):
        return None
    role, registered, total, beating, failures = match.groups()
    jobs = int(registered or beating)
    return Beat(writer, Role(role), jobs, _number(total), _number(failures), stamps + text[:start])


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None


def _record(text: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads(text))
    except (ValueError, RecursionError):
        return None


def _first(record: object, keys: tuple[str, ...]) -> str:
    if not isinstance(record, dict):
        return ""
    return next((value for key in keys if isinstance(value := record.get(key), str)), "")


def _time(record: dict[str, Any]) -> str:
    """A count from 1970 is marked with @, so that no other number is taken for one."""
    value = next((str(record[key]) for key in TIME_KEYS if key in record), "")
    return f"@{value}" if value.replace(".", "", 1).isdecimal() else value
