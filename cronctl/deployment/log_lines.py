"""Finding the boot and heartbeat lines in a stream of any size, and who wrote each."""

import json
import re
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from typing import IO, NamedTuple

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
KUBECTL_PREFIX = re.compile(r"\[pod/([\w.-]+)/([\w.-]+)\] ")
PREFIX = re.compile(
    r"(?:\d[\d:.T-]++Z )?([\w.-]++)(?:@[\w.-]+)? +\| "  # docker compose logs, docker service logs
    r"|\S++ app\[([\w.-]+)\]: "  # heroku logs
    r"|[\d:]{8} ([\w-]+\.\d+) +\| "  # foreman and honcho
)
NOT_A_WRITER = re.compile(r"[\d.T-]+|(?i:trace|debug|info|log|warn|warning|error|fatal|critical)")
MESSAGE_KEYS = {"message", "msg", "log", "event", "body", "textpayload", "line", "text", "short_message"}
TIME_KEYS = ("timestamp", "time", "ts", "asctime", "date", "__realtime_timestamp")
POD_KEYS = ("pod_name", "pod")
CONTAINER_KEYS = ("container_name", "container")
HOST_KEYS = ("hostname", "_hostname", "host", "service")
ROLES = {role.value: role for role in Role}


class Writer(NamedTuple):
    name: str
    container: str | None = None  # within the pod of that name


class Beat(NamedTuple):
    """A boot line or a heartbeat."""

    writer: Writer | None
    role: Role
    jobs: int
    total: int | None  # only a boot line has it
    failures: int | None  # None unless the lease table is unusable
    stamps: str  # the text in which its time is written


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


def _parse(text: str, writer: Writer | None, stamps: str) -> Beat | None:
    text = COLOUR.sub("", text) if "\x1b" in text else text
    writer = writer or _prefixed(text)
    if (start := text.find("CronRole ")) < 0:
        return None
    if (brace := text.find("{", 0, start)) >= 0 and (fields := _fields(text[brace:])):
        message = next((one for key, one in fields.items() if key in MESSAGE_KEYS and "CronRole " in one), "")
        return _parse(message, writer or _recorded(fields), f"{stamps}{text[:brace]} {_time(fields)} ")
    if not (match := MESSAGE.match(text, start)):
        return None
    role, registered, total, beating, failures = match.groups()
    total, failures = (int(total) if total else None), (int(failures) if failures else None)
    return Beat(writer, ROLES[role], int(registered or beating), total, failures, stamps + text[:start])


def _prefixed(text: str) -> Writer | None:
    if match := KUBECTL_PREFIX.match(text):
        return Writer(match[1], match[2])
    if (match := PREFIX.match(text)) and not NOT_A_WRITER.fullmatch(name := match[match.lastindex or 0]):
        return Writer(name)
    return None


def _fields(text: str) -> dict[str, str]:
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


def _recorded(fields: dict[str, str]) -> Writer | None:
    container = _first(fields, CONTAINER_KEYS).lstrip("/")
    if pod := _first(fields, POD_KEYS):
        return Writer(pod, container)
    return Writer(name) if (name := container or _first(fields, HOST_KEYS)) else None


def _time(fields: dict[str, str]) -> str:
    """A count from 1970 is marked with @, so that no other number is taken for one."""
    value = _first(fields, TIME_KEYS)
    return f"@{value}" if value.replace(".", "", 1).isdecimal() else value
