"""One schedule in a BullMQ or Bull queue, decoded from its key and its options.

| Declared as                                    | Its key                                               |
| `upsertJobScheduler(id)`, `repeat: {key: id}`  | the id                                                |
| `add(name, data, {repeat})`                    | a hash, such as `b96ba41a91e219a74202c27fbfb24511`    |
| the same, in Bull and the first releases of 5  | its options: `digest:<job id>:<end>:<zone>:0 7 * * *` |

Only the key tells them apart: a worker gives a repeatable job a job scheduler's fields at its first run.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf
from typing import Self

from cronctl.backends.snapshot import ScheduleState, StoredSchedule
from cronctl.schedulers import BULLMQ, older_bullmq_dialect

NAMELESS = "__default__"  # what Bull calls a job that was added without a name
OPTION_NAMES = ("name", "pattern", "every", "tz", "ic", "limit", "endDate")  # `ic` counts the runs
HASHED_KEY = re.compile(r"[0-9a-f]{32,}")
# `digest:job-1:1893456000000:Europe/Zurich:0 7 * * *`, or `poll:::60000`, where Bull leaves out an interval's zone.
KEY_WITH_OPTIONS = re.compile(
    r"(?P<name>.*?):[^:]*:(?P<endDate>\d*):(?:(?P<tz>[^:\d][^:]*)?:)?(?:(?P<every>\d+)|(?P<pattern>[^:]+))"
)


@dataclass(frozen=True)
class RepeatEntry:
    """A member of the sorted set `repeat`, with what Redis has about it."""

    key: str
    next_run: float  # in milliseconds, as all of BullMQ's times
    options: dict[str, str]
    job_options: str | None  # JSON, while the job for `next_run` is kept
    job_waits: bool
    version: str | None  # its queue's, such as `bullmq:5.58.0`. Bull and the first releases of 5 record none

    @classmethod
    def decode(
        cls,
        key: str,
        score: str,
        version: str | None,
        values: Sequence[str | None],
        job_options: str | None,
        finished_on: str | None,
    ) -> Self:
        """`values` are those of OPTION_NAMES."""
        options = dict(zip(OPTION_NAMES, values, strict=True))
        in_key = KEY_WITH_OPTIONS.fullmatch(key)
        if in_key and not options["name"]:
            options = in_key.groupdict()
        given = {name: value for name, value in options.items() if value}
        return cls(
            key,
            float(score),
            given,
            job_options,
            job_waits=job_options is not None and not finished_on,
            version=version,
        )

    @property
    def schedule(self) -> StoredSchedule:
        every = self.options.get("every")
        return StoredSchedule(
            name=self.task if self.has_generated_key else self.key,  # what the source calls it
            scheduler=BULLMQ.name,
            cron=self.options.get("pattern"),
            dialect=self.dialect,
            every_seconds=float(every) / 1000 if every else None,
            timezone=self.options.get("tz"),
            next_run=to_datetime(self.next_run).replace(microsecond=0),
            key=self.key,
            task=self.task,
            aliases=self.aliases,
        )

    @property
    def dialect(self) -> str | None:
        if self.version is None or self.version.startswith("bullmq:5."):
            return older_bullmq_dialect(self.options.get("pattern", ""))
        return None

    @property
    def task(self) -> str:
        if self.key.startswith(f"{NAMELESS}:"):  # in `__default__:a:b::500`, all of `a:b` is the job's id
            return NAMELESS
        return self.options.get("name", self.key)

    @property
    def key_holds_options(self) -> bool:
        """`digest::::0 7 * * *` does. A job scheduler whose id is `report:eu:1:daily:0` only looks as if it did."""
        schedule = self.options.get("pattern") or self.options.get("every")
        return self.key.startswith(f"{self.task}:") and self.key.endswith(f":{schedule}") and self.key.count(":") > 2

    @property
    def has_generated_key(self) -> bool:
        return self.key_holds_options or (self.key != self.task and bool(HASHED_KEY.fullmatch(self.key)))

    @property
    def aliases(self) -> frozenset[str]:
        """`mail:eu:1:::60000` is the job `mail` with the id `eu:1`, or `mail:eu` with the id `1`."""
        if not self.key_holds_options:
            return frozenset()
        return frozenset(self.key[: colon.start()] for colon in re.finditer(":", self.key))

    def state(self, late_before: float, *, has_backlog: bool) -> ScheduleState:
        if self.next_run >= late_before:
            return ScheduleState.SCHEDULED
        job_waits = self.job_waits
        if self.key_holds_options:  # its job's id is a hash, so the queue's backlog stands in for that job
            job_waits = has_backlog
        if job_waits:
            return ScheduleState.OVERDUE
        if self._has_ended():
            return ScheduleState.ENDED
        return ScheduleState.STALLED

    def _has_ended(self) -> bool:
        """By its end date or its limit. A repeatable job's limit is kept only in its last job, which may be gone."""
        if "endDate" in self.options:
            following = self.schedule.tick_after(to_datetime(self.next_run))
            if following is None or following > to_datetime(float(self.options["endDate"])):
                return True
        if "limit" in self.options:
            return int(self.options.get("ic", 0)) >= int(self.options["limit"])
        repeat = json.loads(self.job_options or "{}").get("repeat", {})
        return bool(repeat.get("count", 0) >= repeat.get("limit", inf))

    def removal(self) -> str:
        """Bull and the first releases of 5 have only the older method, and 6 has only the newer."""
        has_job_schedulers = self.version is not None or "ic" in self.options
        if has_job_schedulers and not self.key_holds_options:
            return f"queue.removeJobScheduler({json.dumps(self.key)})"
        return f"queue.removeRepeatableByKey({json.dumps(self.key)})"


def to_datetime(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)
