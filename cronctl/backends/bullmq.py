"""What BullMQ and Bull keep in Redis. It reads all the queues in two round trips.

Under `<prefix>:<queue>:` the sorted set `repeat` scores each schedule's key by its next run, `repeat:<key>` holds its
options, and `repeat:<key>:<next run>` is the job that waits for that run. A worker that takes this job adds the next.
"""

import re
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

from cronctl.audit import Audit
from cronctl.backends import redis
from cronctl.backends.bullmq_entries import OPTION_NAMES, RepeatEntry, to_datetime
from cronctl.backends.protocol import Plan, SchedulerStore, StoreProfile
from cronctl.backends.snapshot import (
    FailedJob,
    LatestRun,
    Part,
    Queue,
    Snapshot,
    StoredSchedule,
    Switch,
    SwitchKey,
)
from cronctl.backends.switching import SwitchRequest, recorded_switches
from cronctl.backends.target import RedisTarget, Target
from cronctl.db.outcomes import Outcome
from cronctl.errors import Refused
from cronctl.history import PastRun, RunFilter
from cronctl.schedulers import BULLMQ

LATEST_FAILURES = 5
LATEST_RUNS = 1000  # of a queue's completed jobs, and of its failed ones, among which its schedules' are looked for
FINISHED = {"completed": Outcome.SUCCEEDED, "failed": Outcome.FAILED}
RUN_ID = re.compile(r"repeat:(?P<key>.+):(?P<tick>\d{13})")
KNOWN_VERSION = re.compile(r"bullmq:(?P<major>[56])\.")

# BullMQ 5 keeps a paused queue's waiting jobs in a list of their own, and its resume() loses any that are not there.
SET_PAUSED = """
local meta, wait, paused, marker, events = unpack(KEYS)
local event, major = unpack(ARGV)
local function move(from, to)
    if redis.call('EXISTS', from) == 1 and redis.call('RENAMENX', from, to) == 0 then
        for _ = 1, redis.call('LLEN', from) do redis.call('RPUSH', to, redis.call('LPOP', from)) end
    end
end
if event == 'paused' then
    if major == '5' then move(wait, paused) end
    redis.call('HSET', meta, 'paused', 1)
    redis.call('DEL', marker)
else
    move(paused, wait)
    redis.call('HDEL', meta, 'paused')
    redis.call('ZADD', marker, 0, '0')
end
redis.call('XADD', events, '*', 'event', event)
"""

# A command's label is its queue, what it asks for, and the schedule or job where it asks about one.
Commands = dict[tuple[str, ...], redis.Command]
Replies = dict[tuple[str, ...], Any]


class FinishedRun(NamedTuple):
    queue: str
    key: str  # its schedule's
    outcome: Outcome
    tick: int
    finished: int


class BullMQ(SchedulerStore):
    name = "bullmq"
    tables = ()

    def __init__(self, target: RedisTarget, grace: float) -> None:
        self.url = target.url
        self.prefix = target.prefix
        self.queues = target.queues
        self.grace = grace  # seconds that a run may be late
        self.location = redis.without_credentials(self.url)
        self.profile = StoreProfile(
            title="BullMQ",
            scheduler=BULLMQ.name,
            process="a worker",
            grace=grace,
            history=f"is searched for runs among each queue's latest {LATEST_RUNS:,} completed and failed jobs. "
            "It has none that removeOnComplete or removeOnFail took, and none of Bull's",
        )

    @classmethod
    def find(cls, target: Target) -> Self | None:
        if target.redis is None or not target.redis.queues:
            return None
        return cls(target.redis, target.config.queues.grace)

    def snapshot(self, parts: Part = Part.ALL) -> Snapshot:
        snapshot = self._schedules_and_queues
        if Part.SWITCHES in parts:
            paused = [queue.name for queue in snapshot.queues or () if queue.paused]
            snapshot = snapshot._replace(switches=self._switches(paused))
        if Part.RUNS in parts:
            latest = {(run.queue, run.key): run for run in self._finished()}
            runs = [_latest_run(one, latest.get((one.lane or "", one.key or ""))) for one in snapshot.schedules or ()]
            snapshot = snapshot._replace(runs=runs)
        return snapshot.only(parts)

    @cached_property
    def _schedules_and_queues(self) -> Snapshot:
        replies = self._replies
        now = redis.server_time(replies["time",]).replace(microsecond=0)
        late_before = (now.timestamp() - self.grace) * 1000
        return Snapshot(
            now,
            schedules=[stored for queue in self.queues for stored in _schedules(queue, replies, late_before)],
            queues=[self._queue(queue, replies) for queue in self.queues],
        )

    @cached_property
    def _replies(self) -> Replies:
        with redis.connect(self.url) as client:
            overview: Commands = {("time",): ("TIME",)}
            for queue in self.queues:
                overview |= self._overview_commands(queue)
            replies = redis.send(client, overview)
            details: Commands = {}
            for queue in self.queues:
                details |= self._detail_commands(queue, replies)
            return replies | redis.send(client, details)

    def _finished(self) -> list[FinishedRun]:
        """The schedules' runs that Redis still has, in the order of their ticks."""
        runs = []
        for queue in self.queues:
            for kind, outcome in FINISHED.items():
                for job_id, finished in redis.scores(self._replies[queue, "latest", kind]).items():
                    match = RUN_ID.fullmatch(job_id)
                    if match:
                        runs.append(FinishedRun(queue, match["key"], outcome, int(match["tick"]), finished))
        return sorted(runs, key=lambda run: run.tick)

    def past_runs(self, schedules: Sequence[StoredSchedule], wanted: RunFilter) -> list[PastRun]:
        from cronctl.text.secrets import hide_secrets

        names = {(stored.lane, stored.key): stored.name for stored in schedules}
        commands: dict[FinishedRun, redis.Command] = {
            run: ("HMGET", f"{self.prefix}:{run.queue}:repeat:{run.key}:{run.tick}", "processedOn", "failedReason")
            for run in self._finished()
            if (run.queue, run.key) in names
        }
        with redis.connect(self.url) as client:
            replies = redis.send(client, commands)
        return [
            PastRun.elsewhere(
                names[run.queue, run.key],
                run.tick,
                to_datetime(float(started)),
                run.outcome,
                tick=to_datetime(run.tick),
                ended=to_datetime(run.finished),
                error=hide_secrets(error) if error and run.outcome == Outcome.FAILED else None,
            )
            for run, (started, error) in replies.items()
            if started
        ]

    def _switches(self, paused: Sequence[str]) -> list[Switch]:
        return recorded_switches([SwitchKey("queue", queue, self.name) for queue in paused], self.location)

    def plan_switch(self, request: SwitchRequest) -> Plan:
        for key in request.keys:
            self._check_can_switch(key)
        previewed = self.snapshot(Part.SWITCHES).switches or ()
        notes = ["Each schedule that missed a tick runs at once, one time, and so does every job that has waited."]
        if request.off:
            notes = [
                "It holds every job on the queue, scheduled or not. Active jobs finish, and a deploy keeps the pause."
            ]
        return Plan(list(request.changes(previewed).values()), partial(self._switch, request, previewed), notes)

    def _check_can_switch(self, key: SwitchKey) -> None:
        if key.kind != "queue":
            queue = next(one.lane for one in self.snapshot(Part.SCHEDULES).schedules or () if one.name == key.name)
            raise Refused(
                f"BullMQ cannot pause or resume {key.name} alone. "
                f"--queue {queue} switches its whole queue, with every other job on it."
            )
        if not self._replies[key.name, "exists"]:
            raise Refused(f"Nothing is under {self.prefix}:{key.name} at {self.location}. Check the name and --prefix.")
        version = self._replies[key.name, "version"]
        if not KNOWN_VERSION.match(version or ""):
            raise Refused(
                f"{key.name} was made by {version or 'Bull or an early BullMQ 5'}, whose pause cronctl does not know. "
                "A wrong one loses jobs.\nUse bull-board, or the library's Queue.pause() and resume()."
            )

    def _switch(self, request: SwitchRequest, previewed: Sequence[Switch], audit: Audit) -> list[str]:
        audit.check_file()
        metas = {key.name: f"{self.prefix}:{key.name}:meta" for key in request.keys}
        with redis.connect(self.url) as client, redis.watching(client, metas.values()) as watch:
            states = redis.send(client, {queue: ("HMGET", meta, "paused", "version") for queue, meta in metas.items()})
            paused = [queue for queue, (is_paused, _) in states.items() if is_paused]
            changes = request.changes_since(previewed, self._switches(paused))
            event = "paused" if request.off else "resumed"
            commands: list[redis.Command] = []
            for key in changes:
                version = KNOWN_VERSION.match(states[key.name][1] or "")
                if version is None:
                    raise Refused(f"Another version has opened {key.name} meanwhile, so nothing was changed.")
                keys = [f"{self.prefix}:{key.name}:{end}" for end in ("meta", "wait", "paused", "marker", "events")]
                commands.append(("EVAL", SET_PAUSED, len(keys), *keys, event, version["major"]))
            now = redis.server_time(redis.send(client, {"time": ("TIME",)})["time"])
            if not redis.commit(watch, commands):
                raise Refused("The queue's settings changed at that moment, so nothing was changed. Try again.")
        audit.record_in_file(list(changes.values()), now)
        return []

    def _overview_commands(self, queue: str) -> Commands:
        base = f"{self.prefix}:{queue}:"
        return {
            (queue, "exists"): ("EXISTS", f"{base}meta", f"{base}id", f"{base}repeat"),
            (queue, "version"): ("HGET", f"{base}meta", "version"),
            (queue, "paused"): ("HEXISTS", f"{base}meta", "paused"),
            (queue, "paused in Bull"): ("EXISTS", f"{base}meta-paused"),
            (queue, "schedules"): ("ZRANGE", f"{base}repeat", 0, -1, "WITHSCORES"),
            (queue, "failures"): ("ZREVRANGE", f"{base}failed", 0, LATEST_FAILURES - 1, "WITHSCORES"),
            (queue, "latest", "failed"): ("ZREVRANGE", f"{base}failed", 0, LATEST_RUNS - 1, "WITHSCORES"),
            (queue, "latest", "completed"): ("ZREVRANGE", f"{base}completed", 0, LATEST_RUNS - 1, "WITHSCORES"),
            (queue, "failed"): ("ZCARD", f"{base}failed"),
            (queue, "active"): ("LLEN", f"{base}active"),
            (queue, "first delayed"): ("ZRANGE", f"{base}delayed", 0, 0, "WITHSCORES"),
            (queue, "waiting"): ("LLEN", f"{base}wait"),
            (queue, "waiting in a pause"): ("LLEN", f"{base}paused"),
            (queue, "waiting with priority"): ("ZCARD", f"{base}prioritized"),
        }

    def _detail_commands(self, queue: str, replies: Replies) -> Commands:
        base = f"{self.prefix}:{queue}:"
        commands: Commands = {}
        for key, next_run in redis.scores(replies[queue, "schedules"]).items():
            commands[queue, "options", key] = ("HMGET", f"{base}repeat:{key}", *OPTION_NAMES)
            commands[queue, "job", key] = ("HMGET", f"{base}repeat:{key}:{next_run}", "opts", "finishedOn")
            # Asked again, since a worker may have taken that job between the two round trips.
            commands[queue, "next run", key] = ("ZSCORE", f"{base}repeat", key)
        for job_id in redis.scores(replies[queue, "failures"]):
            commands[queue, "failure", job_id] = ("HMGET", f"{base}{job_id}", "name", "failedReason")
        return commands

    def _queue(self, queue: str, replies: Replies) -> Queue:
        from cronctl.text.secrets import hide_secrets  # every database command loads this module

        failures = []
        for job_id, failed_at in redis.scores(replies[queue, "failures"]).items():
            name, error = replies[queue, "failure", job_id]
            failures.append(
                FailedJob(job_id, name, to_datetime(failed_at).replace(microsecond=0), error and hide_secrets(error))
            )
        return Queue(
            name=queue,
            location=f"{self.prefix}:{queue} at {self.location}",
            exists=bool(replies[queue, "exists"]),
            paused=bool(replies[queue, "paused"] or replies[queue, "paused in Bull"]),
            waiting=_waiting(queue, replies),
            active=replies[queue, "active"],
            failed=replies[queue, "failed"],
            failures=failures,
        )


def _schedules(queue: str, replies: Replies, late_before: float) -> list[StoredSchedule]:
    has_backlog = _has_backlog(queue, replies, late_before)
    schedules = []
    for key in redis.scores(replies[queue, "schedules"]):
        next_run = replies[queue, "next run", key]
        if next_run is not None:  # else it was removed between the two round trips
            options = replies[queue, "options", key]
            entry = RepeatEntry.decode(key, next_run, replies[queue, "version"], options, *replies[queue, "job", key])
            state = entry.state(late_before, has_backlog=has_backlog)
            schedules.append(entry.schedule._replace(lane=queue, state=state, removal=entry.removal()))
    return schedules


def _latest_run(stored: StoredSchedule, run: FinishedRun | None) -> LatestRun:
    """Later runs may have been removed, so the last one that is kept counts only if the next run follows on it."""
    following = run and stored.tick_after(to_datetime(run.tick))
    if not run or not following or not stored.next_run or following < stored.next_run:
        return LatestRun(stored.name)
    return LatestRun(stored.name, run.outcome, to_datetime(run.finished), failures=int(run.outcome.is_failure))


def _waiting(queue: str, replies: Replies) -> int:
    return sum(replies[queue, kind] for kind in ("waiting", "waiting in a pause", "waiting with priority"))


def _has_backlog(queue: str, replies: Replies, late_before: float) -> bool:
    # A delayed job's score is its time, shifted left by 12 bits.
    delayed_until = [score >> 12 for score in redis.scores(replies[queue, "first delayed"]).values()]
    return _waiting(queue, replies) > 0 or any(time < late_before for time in delayed_until)
