"""Connecting to Redis, and sending it many commands in one round trip."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import parse_qs, urlsplit

from cronctl.errors import CronctlError, missing_extra

if TYPE_CHECKING:
    from redis import Redis
    from redis.client import Pipeline

TIMEOUT_SECONDS = 5
URL_OPTION = r"db|username|password|ssl_(ca_certs|certfile|keyfile|cert_reqs|check_hostname)"
BAD_URL = (
    "The Redis URL should read redis[s]://[user:password@]host[:port][/db] or unix:///path.\n"
    "Percent-encode the password, and leave out options such as `family` that only other clients know."
)

Command = tuple[str | int, ...]
Label = TypeVar("Label")


@contextmanager
def connect(url: str) -> Iterator["Redis"]:
    """A client whose replies are as Redis gives them. Any error of Redis becomes a CronctlError."""
    try:
        from redis import Redis, RedisError
        from redis.backoff import NoBackoff
        from redis.retry import Retry
    except ImportError:
        raise missing_extra("redis") from None

    try:
        _check_url(url)
        client = Redis.from_url(
            url,
            protocol=2,
            decode_responses=True,
            encoding_errors="replace",
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )
    except ValueError:
        raise CronctlError(BAD_URL) from None
    client.response_callbacks.clear()  # each version of the client reshapes replies in its own way
    try:
        with client:
            yield client
    except RedisError as error:
        raise CronctlError(f"Could not use Redis at {without_credentials(url)}: {error}") from None


def _check_url(url: str) -> None:
    """The client would go to localhost where there is no host, and to database 0 where it cannot read the number."""
    parts = urlsplit(url)
    if parts.scheme == "unix":
        names_server = bool(parts.path)
    else:
        names_server = bool(parts.hostname and re.fullmatch(r"/?\d*", parts.path))
    options = parse_qs(parts.query, strict_parsing=True)
    if not names_server or parts.fragment or not all(re.fullmatch(URL_OPTION, option) for option in options):
        raise ValueError


def without_credentials(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise CronctlError(BAD_URL) from None
    host = parts.netloc.rpartition("@")[2]
    location = f"{parts.scheme}://{host}{parts.path}"
    for number in parse_qs(parts.query).get("db", ()):
        return f"{location}?db={number}"
    return location


def send(client: "Redis", commands: Mapping[Label, Command]) -> dict[Label, Any]:
    """Each command's reply under the command's label, in one round trip."""
    pipeline = client.pipeline(transaction=False)
    for command in commands.values():
        pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
    return dict(zip(commands, pipeline.execute(), strict=True))


def scores(reply: list[str]) -> dict[str, int]:
    """The reply to a range `WITHSCORES`."""
    return {member: int(float(score)) for member, score in zip(reply[::2], reply[1::2], strict=True)}


def server_time(reply: list[str]) -> datetime:
    """The reply to `TIME`."""
    seconds, microseconds = reply
    return datetime.fromtimestamp(int(seconds) + int(microseconds) / 1e6, UTC)


def watching(client: "Redis", keys: Iterable[str]) -> "Pipeline":
    """A context manager. Read the keys within it, and then `commit`."""
    pipeline = client.pipeline()
    pipeline.watch(*keys)  # type: ignore[no-untyped-call]
    return pipeline


def commit(watch: "Pipeline", commands: Iterable[Command]) -> bool:
    """All of them at once. False, with nothing done, if a watched key has changed."""
    from redis import WatchError

    watch.multi()
    for command in commands:
        watch.execute_command(*command)  # type: ignore[no-untyped-call]
    try:
        watch.execute()
    except WatchError:
        return False
    return True
