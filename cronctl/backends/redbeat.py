"""What RedBeat keeps in Redis, read in two round trips.

Under its prefix, the sorted set `:schedule` scores each entry's key by its next run, the hash `NAME` holds the entry's
`definition` and `meta` as JSON, the set `:statics` names the entries of the source, and `:lock` elects one beat.
"""

import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from cronctl.audit import Audit, Change
from cronctl.backends import celery, redis
from cronctl.backends.protocol import Plan, SchedulerStore, StoreProfile
from cronctl.backends.snapshot import Lock, LockState, Part, Pulse, ScheduleState, Snapshot, StoredSchedule, Switch
from cronctl.backends.switching import SwitchRequest, paused_keys, recorded_switches
from cronctl.backends.target import Target
from cronctl.config.store import Queues
from cronctl.errors import CronctlError, Refused
from cronctl.history import PastRun, RunFilter
from cronctl.schedulers import CELERY
from cronctl.text.words import format_duration, join_truncated

if TYPE_CHECKING:
    from redis import Redis

MAX_ATTEMPTS = 20  # beat writes to an entry's hash at each send, which fails a transaction that watches it
LOOP_MARGIN = 1.1  # a loop also takes time to send
POLL_SECONDS = 0.25
TIME_FIELDS = ("year", "month", "day", "hour", "minute", "second", "microsecond")


class RedBeat(SchedulerStore):
    name = "redbeat"
    tables = ()

    def __init__(self, url: str, settings: Queues) -> None:
        self.url = url
        self.location = redis.without_credentials(url)
        self.prefix = settings.redbeat_prefix
        self.schedule_key = f"{self.prefix}:schedule"
        self.lock_key = f"{self.prefix}:lock"
        self.longest_loop = settings.redbeat_loop * LOOP_MARGIN
        self.profile = StoreProfile(
            title="RedBeat",
            scheduler=CELERY.name,
            process="celery beat",
            chosen_by="RedBeatScheduler",
            grace=settings.grace,
            unknown=(celery.UNKNOWN_OUTCOME.format(title="RedBeat"),),
            before_restart="release any lock that `cronctl lease list` shows, since a new beat waits for it. "
            "That beat then sends each overdue job once, and ends the pauses of the source's jobs",
            history=celery.HISTORY,
        )

    @classmethod
    def find(cls, target: Target) -> Self | None:
        if target.redis is None:
            return None
        backend = cls(target.redis.url, target.config.queues)
        with redis.connect(backend.url) as client:
            replies = redis.send(client, {"keys": ("EXISTS", backend.schedule_key, backend.lock_key)})
        if not replies["keys"]:
            return None
        return backend

    def snapshot(self, parts: Part = Part.ALL) -> Snapshot:
        return self._whole.only(parts)

    @cached_property
    def _whole(self) -> Snapshot:
        overview: dict[str, redis.Command] = {
            "time": ("TIME",),
            "scores": ("ZRANGE", self.schedule_key, 0, -1, "WITHSCORES"),
            "statics": ("SMEMBERS", f"{self.prefix}:statics"),
            "token": ("GET", self.lock_key),
            "lock left": ("PTTL", self.lock_key),
        }
        with redis.connect(self.url) as client:
            replies = redis.send(client, overview)
            scores = redis.scores(replies["scores"])
            entries = redis.send(client, {key: ("HMGET", key, "definition", "meta") for key in sorted(scores)})
        at = redis.server_time(replies["time"])
        statics = set(replies["statics"])
        schedules = []
        for key, (definition, meta) in entries.items():
            if definition is None:  # it was deleted, and beat will drop its score
                continue
            name = key.removeprefix(self.prefix)
            try:
                schedules.append(_schedule(name, definition, meta, scores[key], at, is_static=name in statics))
            except (ValueError, LookupError, TypeError, AttributeError):
                raise CronctlError(f"{key} at {self.location} is not an entry as RedBeat writes them.") from None

        locks = []
        pulse = Pulse(is_alive=False, words="no beat holds its lock")
        if replies["token"] and replies["lock left"] >= 0:
            locks = [self._lock(replies["token"], at, replies["lock left"], schedules)]
            pulse = Pulse(
                is_alive=None, words="its lock is held, which outlasts a killed beat", silent_at=locks[0].expires
            )
        schedules = _owed_from_missed_ticks(schedules, at)  # after the lock, which must not look dead at a resume
        switches = recorded_switches(paused_keys(schedules, self.name), self.location)
        return Snapshot(at, schedules=schedules, switches=switches, locks=locks, pulse=pulse)

    def _lock(self, token: str, at: datetime, milliseconds_left: int, schedules: Sequence[StoredSchedule]) -> Lock:
        """It names no process, and one look at its time to live does not tell when it was last renewed."""
        last_send = max((stored.last_tick for stored in schedules if stored.last_tick), default=None)
        state, evidence = LockState.UNKNOWN, "only watching it tells whether a beat still renews it"
        owed = [stored.due() for stored in schedules if self._shows_each_loop(stored)]
        owed_since_last_send = [due for due in owed if due and last_send and due > last_send]
        if owed_since_last_send:
            silence = (at - min(owed_since_last_send)).total_seconds()
            if silence > self.longest_loop:
                state, evidence = LockState.DEAD, f"nothing that fell due in {format_duration(silence)} was sent"
        expires = at + timedelta(milliseconds=milliseconds_left)
        return Lock(
            name=self.lock_key,
            stored_in=self.name,
            job=None,
            holder=token,
            state=state,
            expires=expires,
            evidence=evidence,
        )

    def _shows_each_loop(self, stored: StoredSchedule) -> bool:
        """A live beat may pass over a rarer tick, by `beat_cron_starting_deadline` or after a change of zone."""
        due = stored.due()
        if stored.state or not stored.last_tick or not due:
            return False
        if stored.every_seconds is not None:
            return True
        following = stored.tick_after(due)
        return following is not None and (following - due).total_seconds() <= self.longest_loop

    def past_runs(self, schedules: Sequence[StoredSchedule], wanted: RunFilter) -> list[PastRun]:
        return celery.last_sends(schedules)

    def plan_switch(self, request: SwitchRequest) -> Plan:
        previewed = self._whole.switches or ()
        changes = request.changes(previewed)
        names = {key.name for key in changes}
        of_source = [one.name for one in self._whole.schedules or () if one.name in names and one.from_source]
        if request.off:
            notes = [f"It holds from beat's next send. {celery.ALREADY_SENT}"]
            if of_source:
                notes.append(
                    f"A restart UNDOES this: any beat that starts, even a standby, enables {join_truncated(of_source)} "
                    'again. To prevent that, deploy the entry with `"enabled": False`.'
                )
        else:
            notes = ["If a tick was missed, the job fires at once, one time."]
        return Plan(list(changes.values()), partial(self._switch, request, previewed), notes)

    def _switch(self, request: SwitchRequest, previewed: Sequence[Switch], audit: Audit) -> list[str]:
        audit.check_file()
        with redis.connect(self.url) as client:
            now = redis.server_time(redis.send(client, {"time": ("TIME",)})["time"])
            for _ in range(MAX_ATTEMPTS):
                with redis.watching(client, [self.prefix + key.name for key in request.keys]) as watch:
                    changes, commands = self._writes(client, request, previewed, now)
                    if redis.commit(watch, commands):
                        audit.record_in_file(changes, now)
                        return []
        raise CronctlError("The entries kept changing, so nothing was changed. Try again, with fewer jobs at a time.")

    def _writes(
        self, client: "Redis", request: SwitchRequest, previewed: Sequence[Switch], now: datetime
    ) -> tuple[list[Change], list[redis.Command]]:
        hashes = {key: self.prefix + key.name for key in request.keys}
        texts = redis.send(client, {key: ("HGET", name, "definition") for key, name in hashes.items()})
        gone = [key.name for key, text in texts.items() if text is None]
        if gone:
            raise Refused(f"{join_truncated(gone)} was deleted meanwhile, so nothing was changed.")
        definitions = {key: json.loads(text) for key, text in texts.items()}
        paused = [key for key, definition in definitions.items() if not definition.get("enabled", True)]
        changes = request.changes_since(previewed, recorded_switches(paused, self.location))

        commands: list[redis.Command] = []
        for key in changes:
            definition = json.dumps(definitions[key] | {"enabled": not request.off})
            commands.append(("HSET", hashes[key], "definition", definition))
            if not request.off:  # it is owed from now on, and not for the time of the pause
                commands.append(("ZADD", self.schedule_key, "XX", int(now.timestamp()), hashes[key]))
        return list(changes.values()), commands

    def plan_unlock(self, lock: Lock, *, force: bool) -> Plan:
        """Watching it always tells, so there is nothing to force."""
        watch_seconds = self.longest_loop
        if lock.state is LockState.DEAD:
            watch_seconds = min(watch_seconds, 2)  # a beat that has only just taken the lock renews it at once
        notes = [
            f"Deleting a live beat's lock crashes it. So the lock is watched for {format_duration(watch_seconds)}, "
            "and left alone if it is renewed. `queues.redbeat_loop` must be no less than beat_max_loop_interval.",
            "Then start beat. One that is already waiting takes over only at its next loop, unless you restart it.",
        ]
        change = Change(lock.name, f"held by {lock.holder}", "released")
        return Plan([change], partial(self._unlock, lock, change, watch_seconds), notes)

    def _unlock(self, lock: Lock, change: Change, watch_seconds: float, audit: Audit) -> list[str]:
        is_alive = Refused(f"{lock.name} was renewed or taken over, so a beat is alive. It was left alone.")
        look: dict[str, redis.Command] = {"time": ("TIME",), "left": ("PTTL", lock.name), "token": ("GET", lock.name)}
        audit.check_file()
        deadline = time.monotonic() + watch_seconds
        with redis.connect(self.url) as client, redis.watching(client, [lock.name]) as watch:
            while True:
                replies = redis.send(client, look)
                if replies["token"] is None:
                    return [f"{lock.name} expired or was released meanwhile."]
                now = redis.server_time(replies["time"])
                expires = now + timedelta(milliseconds=replies["left"])
                was_renewed = lock.expires is not None and (expires - lock.expires).total_seconds() > POLL_SECONDS
                if replies["token"] != lock.holder or was_renewed:
                    raise is_alive
                if time.monotonic() > deadline:
                    break
                time.sleep(POLL_SECONDS)
            if not redis.commit(watch, [("DEL", lock.name)]):
                raise is_alive
        audit.record_in_file([change], now)
        return []


def _owed_from_missed_ticks(schedules: Sequence[StoredSchedule], now: datetime) -> list[StoredSchedule]:
    """A beat that starts moves each missed tick's score to the present, even if it then only waits for the lock.

    So a score that has passed counts only if something was sent since the entry's own tick.
    """
    last_send = max((stored.last_tick for stored in schedules if stored.last_tick), default=None)
    owed = []
    for stored in schedules:
        unscored = stored._replace(next_run=None)
        tick = unscored.due()
        is_moved = tick and stored.next_run and tick < stored.next_run <= now
        is_sent_since = tick and last_send and last_send > tick
        owed.append(unscored if is_moved and not is_sent_since else stored)
    return owed


def _schedule(
    name: str, definition_json: str, meta_json: str | None, score: int, now: datetime, *, is_static: bool
) -> StoredSchedule:
    """A score is only the earliest that a run can be: a beat that starts sets it too low."""
    definition, meta = json.loads(definition_json), json.loads(meta_json or "{}")
    schedule, last_run = definition["schedule"], meta.get("last_run_at")
    cron = every_seconds = zone = since = None
    if last_run:
        since = _to_datetime(last_run)
        zone = _zone_name(last_run.get("timezone", "UTC"))  # a crontab is in the application's zone, as this time is
    if schedule["__type__"] == "crontab":
        cron = " ".join(_field_text(schedule[field]) for field in celery.CRON_FIELDS)
    elif schedule["__type__"] == "interval":
        every_seconds = float(schedule["every"])

    state = next_run = None
    if score < 0:
        state = ScheduleState.ENDED
    else:
        next_run = datetime.fromtimestamp(score, UTC)
        if next_run < now and cron is None and every_seconds is None:  # an rrule, which may not be due yet
            next_run = None
        if not definition.get("enabled", True):
            state = ScheduleState.PAUSED
    has_run = "total_run_count" in meta  # until then, its `last_run_at` is when it was made
    return StoredSchedule(
        name=name,
        scheduler=CELERY.name,
        cron=cron,
        every_seconds=every_seconds,
        timezone=zone,
        next_run=next_run,
        last_tick=since if has_run else None,
        since=since,
        task=definition["task"],
        aliases=celery.entry_aliases(name, definition["task"]),
        state=state,
        removal="the next beat to start from this source does",
        unread=("timezone",),  # it is the last run's, which a deploy may have changed
        from_source=is_static and name != celery.BUILT_IN,
        run_count=meta.get("total_run_count"),
    )


def _field_text(value: object) -> str:
    """`5`, `"*/15"` or `[0, 30]`, as it was given to crontab()."""
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).replace(" ", "")


def _zone_name(zone: str | float) -> str:
    """It is a name, or an offset in seconds."""
    if isinstance(zone, str):
        return zone
    return str(timezone(timedelta(seconds=zone)))


def _to_datetime(written: dict[str, Any]) -> datetime:
    from cronctl.schedule import load_zone

    zone = load_zone(_zone_name(written.get("timezone", "UTC")))
    local = datetime(**{field: written[field] for field in TIME_FIELDS}, tzinfo=zone)
    return local.astimezone(UTC)
