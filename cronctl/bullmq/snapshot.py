"""What BullMQ keeps in Redis about a queue's schedules. It only reads, in two round trips for all the queues.

Under `<prefix>:<queue>:` the sorted set `repeat` scores each schedule's key by its next run, `repeat:<key>` holds its
options, and `repeat:<key>:<next run>` is the job that waits for that run. A worker that takes this job adds the next.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from cronctl.errors import CronctlError, missing_extra
from cronctl.text.secrets import hide_secrets

if TYPE_CHECKING:
    from redis import Redis

TIMEOUT_SECONDS = 5
LATEST_FAILURES = 5
LONGEST_SUMMARY = 300
OPTIONS = ("name", "pattern", "every", "tz", "ic", "limit", "endDate")
# Bull, and BullMQ before it had hashes for them, keep a repeatable job's options in its key.
OPTIONS_IN_KEY = r"(?P<name>.*?):[^:]*:(?P<endDate>\d*):(?:(?P<tz>[^:]*):)?(?:(?P<every>\d+)|(?P<pattern>[^:]+))"
URL_OPTION = r"db|username|password|ssl_(ca_certs|certfile|keyfile|cert_reqs|check_hostname)"
Command = tuple[str | int, ...]


class State(StrEnum):
    SCHEDULED = "scheduled"
    OVERDUE = "overdue"  # its job is waiting, and no worker has taken it
    STALLED = "stalled"  # its time has passed, and no job is waiting
    ENDED = "ended"  # by its limit or its end date


@dataclass(frozen=True, kw_only=True)
class Scheduler:
    key: str
    name: str  # of the jobs that it adds
    legacy: bool  # a repeatable job, from `add` with `repeat`
    cron: str | None
    every_seconds: float | None
    timezone: str | None
    next: datetime
    state: State

    @property
    def label(self) -> str:
        return self.name if self.legacy else self.key


@dataclass(frozen=True)
class Failure:
    id: str
    name: str | None
    at: datetime
    error: str | None

    @property
    def summary(self) -> str:
        line = " ".join((self.error or "no error was recorded").split())
        return line if len(line) <= LONGEST_SUMMARY else f"{line[:LONGEST_SUMMARY]} ..."


@dataclass(frozen=True, kw_only=True)
class Queue:
    name: str
    exists: bool
    paused: bool
    waiting: int
    active: int
    failed: int
    schedulers: list[Scheduler]
    failures: list[Failure]  # the latest first


@dataclass(frozen=True)
class Snapshot:
    redis: str  # without credentials
    prefix: str
    now: datetime  # by Redis's clock
    queues: list[Queue]


def read_queues(url: str, prefix: str, names: Sequence[str], grace: float) -> Snapshot:
    try:
        from redis import RedisError
    except ImportError:
        raise missing_extra("redis") from None
    client, place = _connect(url)
    bases = [f"{prefix}:{name}:" for name in names]
    try:
        with client:
            [(seconds, _)], *overviews = _ask(client, [[("TIME",)], *map(_overview_commands, bases)])
            details = _ask(client, map(_detail_commands, bases, overviews))
    except RedisError as error:
        raise CronctlError(f"Could not read Redis at {place}: {error}") from None
    now = _moment(int(seconds) * 1000)
    due = (int(seconds) - grace) * 1000
    return Snapshot(
        place, prefix, now, [_queue(*replies, due) for replies in zip(names, overviews, details, strict=True)]
    )


def _connect(url: str) -> tuple["Redis", str]:
    from redis import Redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    refusal = CronctlError(
        "The Redis URL should read redis[s]://[user:password@]host[:port][/db] or unix:///path.\n"
        "Percent-encode the password, and leave out options such as `family` that only other clients know."
    )
    try:
        parts = urlsplit(url)
        # The client would go to localhost where there is no host, and to database 0 where it cannot read the number.
        if not (parts.path if parts.scheme == "unix" else parts.hostname and re.fullmatch(r"/?\d*", parts.path)):
            raise refusal
        if parts.fragment or not all(
            re.fullmatch(URL_OPTION, key) for key in parse_qs(parts.query, strict_parsing=True)
        ):
            raise refusal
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
        raise refusal from None
    client.response_callbacks.clear()  # the replies stay as Redis gives them, in every version of the client
    return client, f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _ask(client: "Redis", batches: Iterable[list[Command]]) -> list[list[Any]]:
    """The replies to each batch, in one round trip."""
    pipeline, sizes = client.pipeline(transaction=False), []
    for batch in batches:
        sizes.append(len(batch))
        for command in batch:
            pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
    replies = iter(pipeline.execute())
    return [list(islice(replies, size)) for size in sizes]


def _overview_commands(base: str) -> list[Command]:
    return [
        ("ZRANGE", f"{base}repeat", 0, -1, "WITHSCORES"),
        ("ZREVRANGE", f"{base}failed", 0, LATEST_FAILURES - 1, "WITHSCORES"),
        ("EXISTS", f"{base}meta", f"{base}id", f"{base}repeat"),
        ("ZCARD", f"{base}failed"),
        ("LLEN", f"{base}active"),
        ("HEXISTS", f"{base}meta", "paused"),
        ("EXISTS", f"{base}meta-paused"),  # Bull's
        ("ZRANGE", f"{base}delayed", 0, 0, "WITHSCORES"),
        ("LLEN", f"{base}wait"),
        ("LLEN", f"{base}paused"),
        ("ZCARD", f"{base}prioritized"),
    ]


def _detail_commands(base: str, overview: list[Any]) -> list[Command]:
    repeat, failed, *_ = overview
    commands: list[Command] = []
    for key, score in _scored(repeat):
        commands += [
            ("HMGET", f"{base}repeat:{key}", *OPTIONS),
            ("HMGET", f"{base}repeat:{key}:{score}", "timestamp", "finishedOn"),
            ("ZSCORE", f"{base}repeat", key),
        ]
    return commands + [("HMGET", f"{base}{id}", "name", "failedReason") for id, _ in _scored(failed)]


def _queue(name: str, overview: list[Any], details: list[Any], due: float) -> Queue:
    repeat, failed, exists, failed_count, active, paused, bull_paused, delayed, *waiting = overview
    # A delayed job's score is its time in milliseconds, shifted left by 12 bits.
    backlog = any(waiting) or any(score >> 12 < due for _, score in _scored(delayed))
    replies, schedulers = iter(details), []
    for key, _ in _scored(repeat):
        values, (created, finished), score = islice(replies, 3)
        if score is not None:  # else it was removed between the two round trips
            options = {option: value for option, value in zip(OPTIONS, values, strict=True) if value}
            # The job of a key that holds the options has a hashed id, so there the queue's backlog has to do.
            waits = backlog if re.fullmatch(OPTIONS_IN_KEY, key) and "ic" not in options else created and not finished
            schedulers.append(_scheduler(key, options, float(score), due, waits=bool(waits)))
    return Queue(
        name=name,
        exists=bool(exists),
        paused=bool(paused or bull_paused),
        waiting=sum(waiting),
        active=active,
        failed=failed_count,
        schedulers=schedulers,
        failures=[
            Failure(id, job, _moment(score), error and hide_secrets(error))
            for (id, score), (job, error) in zip(_scored(failed), replies, strict=True)
        ],
    )


def _scheduler(key: str, options: dict[str, str], next_run: float, due: float, *, waits: bool) -> Scheduler:
    if not options and (written := re.fullmatch(OPTIONS_IN_KEY, key)):
        options = {option: value for option, value in written.groupdict().items() if value}
    legacy = "ic" not in options  # only a job scheduler counts its iterations
    if next_run >= due:
        state = State.SCHEDULED
    elif waits:
        state = State.OVERDUE
    else:
        # Redis does not keep a repeatable job's limit, so it may have reached one.
        spent = legacy or int(options["ic"]) >= float(options.get("limit", "inf"))
        state = State.ENDED if spent or float(options.get("endDate", "inf")) < due else State.STALLED
    return Scheduler(
        key=key,
        name=options.get("name", key),
        legacy=legacy,
        cron=options.get("pattern"),
        every_seconds=float(options["every"]) / 1000 if "every" in options else None,
        timezone=options.get("tz"),
        next=_moment(next_run),
        state=state,
    )


def _scored(reply: list[str]) -> list[tuple[str, int]]:
    return [(member, int(float(score))) for member, score in zip(reply[::2], reply[1::2], strict=True)]


def _moment(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds // 1000, UTC)
