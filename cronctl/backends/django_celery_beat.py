"""django-celery-beat's tables. Beat holds the rows in memory, and reloads them when `last_update` has risen."""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any, Self

from sqlalchemy import Boolean, Connection, column, literal, select, table, text

from cronctl.audit import Audit, Change
from cronctl.backends import celery
from cronctl.backends.cronctl_tables import shared_records
from cronctl.backends.protocol import Plan, RunPlan, SchedulerStore, StoreProfile
from cronctl.backends.snapshot import Part, Pulse, ScheduleState, Snapshot, StoredSchedule, Switch, SwitchKey
from cronctl.backends.switching import SwitchRequest, paused_keys, recorded_switches
from cronctl.backends.target import Target, require_grants
from cronctl.db.session import SqlSession
from cronctl.db.tables import audit as audit_table
from cronctl.db.time import Timestamp, read_now
from cronctl.errors import Refused
from cronctl.history import PastRun, RunFilter
from cronctl.schedulers import CELERY
from cronctl.text.words import format_duration, join_truncated

READ_BACK_SECONDS = 11.0  # two of beat's polls
MAX_REWRITES = 5
TRIGGER_LASTS = timedelta(hours=1)  # so that a beat which comes back next week does not send it
TRIGGER_MARK = "cronctl trigger"  # its row is named `nightly (cronctl trigger 7)`
MESSAGE_COLUMNS = ("task", "args", "kwargs", "headers", "queue", "exchange", "routing_key", "priority")

TASKS = table(
    "django_celery_beat_periodictask",
    *map(column, ("id", "name", "description", "total_run_count", "interval_id", "crontab_id", "clocked_id")),
    *map(column, MESSAGE_COLUMNS),
    *(column(name, Boolean) for name in ("enabled", "one_off")),
    *(column(name, Timestamp) for name in ("last_run_at", "date_changed", "start_time", "expires")),
)
INTERVALS = table("django_celery_beat_intervalschedule", *map(column, ("id", "every", "period")))
CRONTABS = table("django_celery_beat_crontabschedule", *map(column, ("id", "timezone", *celery.CRON_FIELDS)))
CLOCKED = table("django_celery_beat_clockedschedule", column("id"), column("clocked_time", Timestamp))
CHANGES = table("django_celery_beat_periodictasks", column("ident"), column("last_update", Timestamp))
ADMIN_LOG = table("django_admin_log", *map(column, ("object_id", "content_type_id", "action_flag")))
CONTENT_TYPES = table("django_content_type", *map(column, ("id", "app_label", "model")))
ADDITION = 1  # an `action_flag`

# Beat reads CHANGES in each loop, and little else does. From 16 on, PostgreSQL shows every user a table's last scan.
# Before that, a poll shows only as the last statement of a session that this user may see, so none proves nothing.
LAST_POLL = f"""
    SELECT greatest(last_scan, last_statement) AS at,
        last_scan IS NOT NULL AND current_setting('track_counts')::boolean AND NOT pg_is_in_recovery() AS sees_all
    FROM (
        SELECT greatest((to_jsonb(counts) ->> 'last_seq_scan')::timestamptz,
            (to_jsonb(counts) ->> 'last_idx_scan')::timestamptz) AS last_scan
        FROM pg_stat_all_tables AS counts WHERE relid = to_regclass('{CHANGES.name}')
    ) AS scans, (
        SELECT max(query_start) AS last_statement FROM pg_stat_activity
        WHERE datname = current_database() AND starts_with(query, 'SELECT "{CHANGES.name}".')
    ) AS sessions
"""
ALIVE_WITHIN = timedelta(seconds=30)  # it polls every 5 s by default, and the counts can be 10 s late
SILENT_AFTER = timedelta(minutes=6)  # teams raise beat_max_loop_interval as far as 5 min, Celery's own default


class DjangoCeleryBeat(SchedulerStore):
    name = "django-celery-beat"
    tables = (
        TASKS.name,
        INTERVALS.name,
        CRONTABS.name,
        CLOCKED.name,
        ADMIN_LOG.name,
        CONTENT_TYPES.name,
        audit_table.name,
    )
    profile = StoreProfile(
        title=name,
        scheduler=CELERY.name,
        process="celery beat",
        chosen_by="DatabaseScheduler",
        grace=210,  # beat writes what it has sent every 180 s
        unknown=(celery.UNKNOWN_OUTCOME.format(title=name),),
        records_late="3 min",
        before_restart="pause what must not run now. A beat that starts can send each overdue job once, "
        "even one that the last beat sent in its final 3 min",
        history=f"{celery.HISTORY}. Beat writes that down up to 3 min later",
    )

    def __init__(self, session: SqlSession) -> None:
        self.session = session
        self.location = session.database.name

    @classmethod
    def find(cls, target: Target) -> Self | None:
        if target.sql is None or not target.sql.has_table(TASKS.name):
            return None
        require_grants(target.sql, TASKS.name, INTERVALS.name, CRONTABS.name, CLOCKED.name)
        return cls(target.sql)

    def snapshot(self, parts: Part = Part.ALL) -> Snapshot:
        return Snapshot(
            self.session.now,
            schedules=self._schedules if Part.SCHEDULES in parts else None,
            switches=self._switches if Part.SWITCHES in parts else None,
            pulse=self._pulse() if Part.PROCESSES in parts else None,
        )

    def _pulse(self) -> Pulse | None:
        is_in_use = any(stored.state is None for stored in self._schedules)
        if self.session.database.is_sqlite or not is_in_use:
            return None
        poll = self.session.connection.execute(text(LAST_POLL)).first()
        if poll is None or poll.at is None:
            return None
        age = max(self.session.now - poll.at, timedelta())
        words = f"its table was last seen to be polled {format_duration(age)} ago"
        if age <= ALIVE_WITHIN:
            return Pulse(is_alive=True, words=words)
        if not poll.sees_all:
            return Pulse(is_alive=None, words=words)
        if age <= SILENT_AFTER:
            return Pulse(is_alive=None, words=words, silent_at=poll.at + SILENT_AFTER)
        return Pulse(is_alive=False, words=words)

    @cached_property
    def _made_in_admin(self) -> set[str]:
        """The ids of the rows that a person added there, which the source is not meant to have."""
        if not (self.session.can_read(ADMIN_LOG.name) and self.session.can_read(CONTENT_TYPES.name)):
            return set()
        kind = select(CONTENT_TYPES.c.id).filter_by(app_label="django_celery_beat", model="periodictask")
        added = select(ADMIN_LOG.c.object_id).where(ADMIN_LOG.c.content_type_id.in_(kind))
        return set(self.session.connection.scalars(added.where(ADMIN_LOG.c.action_flag == ADDITION)))

    @cached_property
    def _schedules(self) -> list[StoredSchedule]:
        joined = (
            TASKS.outerjoin(INTERVALS, INTERVALS.c.id == TASKS.c.interval_id)
            .outerjoin(CRONTABS, CRONTABS.c.id == TASKS.c.crontab_id)
            .outerjoin(CLOCKED, CLOCKED.c.id == TASKS.c.clocked_id)
        )
        schedule_columns = [one for part in (INTERVALS, CRONTABS, CLOCKED) for one in part.c if one.name != "id"]
        task_columns = [one for one in TASKS.c if one.name not in ("description", "args", "kwargs", "headers")]
        query = select(*task_columns, *schedule_columns).select_from(joined).order_by(TASKS.c.name)
        result = self.session.connection.execute(query)
        names = list(result.keys())
        schedules = [self._schedule(dict(zip(names, row, strict=True))) for row in result.all()]
        return [stored for stored in schedules if not _is_spent_trigger(stored)]

    def _schedule(self, row: dict[str, Any]) -> StoredSchedule:
        cron = every_seconds = None
        if row["crontab_id"]:
            cron = " ".join(row[field].replace(" ", "") for field in celery.CRON_FIELDS)
        elif row["interval_id"]:
            every_seconds = timedelta(**{row["period"]: row["every"]}).total_seconds()

        runs_once = row["one_off"] or row["clocked_id"] is not None
        has_expired = row["expires"] is not None and row["expires"] <= self.session.now
        # Beat disables a one-off row that it has sent, and resets its count, so only its time tells that from a pause.
        starts = row["clocked_time"] or row["start_time"]
        is_to_come = starts is not None and starts > self.session.now
        state = None
        if has_expired or (runs_once and (row["total_run_count"] or not (row["enabled"] or is_to_come))):
            state = ScheduleState.ENDED
        elif not row["enabled"]:
            state = ScheduleState.PAUSED

        since = row["last_run_at"] or row["date_changed"]
        if row["start_time"] and every_seconds:  # it is sent at its start time, and not an interval later
            first = max(row["start_time"], since) - timedelta(seconds=every_seconds)
            since = max(first, row["last_run_at"] or first)
        elif row["start_time"]:
            since = max(since, row["start_time"])
        is_made_otherwise = str(row["id"]) in self._made_in_admin or row["name"] == celery.BUILT_IN
        return StoredSchedule(
            name=row["name"],
            scheduler=CELERY.name,
            cron=cron,
            every_seconds=every_seconds,
            timezone=row["timezone"],
            lane=row["queue"],
            next_run=row["clocked_time"],
            last_tick=row["last_run_at"],
            since=since,
            task=row["task"],
            aliases=celery.entry_aliases(row["name"], row["task"]),
            state=state,
            removal="`cronctl switch disable --job` stops it, and Django's admin deletes it. "
            "If code makes it at run time, list it under lint.ignore",
            from_source=not (runs_once or is_made_otherwise),
            run_count=row["total_run_count"],
        )

    @cached_property
    def _switches(self) -> list[Switch]:
        return self._with_records(self.session.connection, paused_keys(self._schedules, self.name))

    def _with_records(self, connection: Connection, keys: Sequence[SwitchKey]) -> list[Switch]:
        return recorded_switches(keys, self.location, shared_records(self.session, connection))

    def past_runs(self, schedules: Sequence[StoredSchedule], wanted: RunFilter) -> list[PastRun]:
        return celery.last_sends(schedules)

    def plan_switch(self, request: SwitchRequest) -> Plan:
        if request.off:
            notes = [f"Beat notices within 5 s, and a deploy keeps the pause. {celery.ALREADY_SENT}"]
        else:
            notes = [
                "Beat notices within 5 s. Ticks that were missed are not made up, since the row's last run is cleared; "
                "only a row with a start time fires at once."
            ]
        notes.append(f"Beat can overwrite this, so the row is read back for {format_duration(READ_BACK_SECONDS)}.")
        changes = request.changes(self._switches)
        return Plan(list(changes.values()), partial(self._switch, request, self._switches), notes)

    def _switch(self, request: SwitchRequest, previewed: list[Switch], audit: Audit) -> list[str]:
        with self.session.writing(audit) as transaction:
            connection = transaction.connection
            enabled = _read_enabled(connection, [key.name for key in request.keys], lock=True)
            gone = [key.name for key in request.keys if key.name not in enabled]
            if gone:
                raise Refused(f"{join_truncated(gone)} was deleted meanwhile, so nothing was changed.")
            paused = self._with_records(connection, [key for key in request.keys if not enabled[key.name]])
            changes = request.changes_since(previewed, paused)
            if not changes:
                return []
            names = [key.name for key in changes]
            self._write(connection, names, off=request.off)
            transaction.record(changes.values())
        return self._read_back(names, off=request.off)

    def _write(self, connection: Connection, names: Sequence[str], *, off: bool) -> None:
        values: dict[str, object] = {"enabled": not off}
        if not off:  # beat then counts from `date_changed`
            values |= {"last_run_at": None, "date_changed": read_now(connection)}
        connection.execute(TASKS.update().where(TASKS.c.name.in_(names)).values(values))
        self._signal_change(connection)

    def _signal_change(self, connection: Connection) -> None:
        """Beat ignores a time that is not later than the last, which a host with a fast clock may have written."""
        moment = read_now(connection)
        last = connection.scalar(select(CHANGES.c.last_update).where(CHANGES.c.ident == 1).with_for_update())
        if last:
            moment = max(moment, last + timedelta(milliseconds=1))
        insert = self.session.database.insert(CHANGES).values(ident=1, last_update=moment)
        connection.execute(insert.on_conflict_do_update(index_elements=["ident"], set_={"last_update": moment}))

    def _read_back(self, names: Sequence[str], *, off: bool) -> list[str]:
        """To save a run count, beat reads a row and writes all its columns back, with no lock."""
        database = self.session.database
        rewrites = 0
        deadline = time.monotonic() + READ_BACK_SECONDS
        while time.monotonic() < deadline:
            time.sleep(READ_BACK_SECONDS / 20)
            with database.statement() as connection:
                undone = [name for name, enabled in _read_enabled(connection, names).items() if enabled == off]
            if undone and not off:  # it may be a person's pause, which is never overruled
                raise Refused(f"{join_truncated(undone)} is paused again, by beat or by someone. It was left so.")
            if undone and rewrites == MAX_REWRITES:
                raise Refused(f"{join_truncated(undone)} is NOT paused: something keeps enabling it again.")
            if undone:
                with database.transaction() as connection:
                    self._write(connection, undone, off=off)
                rewrites += 1
                deadline = time.monotonic() + READ_BACK_SECONDS
        if rewrites:
            return ["The pause was overwritten, and was written again. It now holds."]
        return ["It was read back, and holds."]

    def plan_trigger(self, job: StoredSchedule, tick: datetime | None) -> RunPlan:
        if tick:
            raise Refused("Celery gives a task no tick, so --tick has no meaning here.")
        if job.state is ScheduleState.PAUSED:
            raise Refused(f"{job.name} is paused. `cronctl switch list` says why, and `switch enable` resumes it.")
        self._refuse_if_owed(job)
        notes = [
            "It adds a one-off row, which beat sends within 5 s and then disables. "
            f"Unless beat and a worker take it within {format_duration(TRIGGER_LASTS)}, it is dropped.",
            "Nothing keeps it from running beside a scheduled run.",
        ]
        change = Change(f"job {job.name}", None, "sent once more")
        return RunPlan(Plan([change], partial(self._trigger, job.name, change), notes))

    def _refuse_if_owed(self, job: StoredSchedule) -> None:
        """A job that is sent more often than beat records it nearly always looks owed, so that one is let through."""
        due = job.due()
        if job.state or due is None or due > self.session.now:
            return
        following = job.tick_after(due)
        if following and (following - due).total_seconds() <= self.profile.grace:
            return
        raise Refused(
            f"{job.name} was due {format_duration(self.session.now - due)} ago, and a trigger could run it twice.\n"
            "Beat makes up one missed tick when it starts, and records a send up to 3 min late.\n"
            f"If its log shows that it passed over this tick, use {celery.call_command(job)}."
        )

    def _trigger(self, name: str, change: Change, audit: Audit) -> list[str]:
        with self.session.writing(audit) as transaction:
            connection = transaction.connection
            now = read_now(connection)
            clocked = connection.scalar(CLOCKED.insert().values(clocked_time=now).returning(CLOCKED.c.id))
            own = {
                "name": f"{name[:150]} ({TRIGGER_MARK} {clocked})",
                "description": f"Triggered by {audit.actor}: {audit.reason}",
                "clocked_id": clocked,
                "one_off": True,
                "enabled": True,
                "total_run_count": 0,
                "date_changed": now,
                "expires": now + TRIGGER_LASTS,
            }
            values = [literal(value, Timestamp if isinstance(value, datetime) else None) for value in own.values()]
            copy = select(*values, *(TASKS.c[copied] for copied in MESSAGE_COLUMNS))
            copy = copy.where(TASKS.c.name == name, TASKS.c.enabled)
            insert = TASKS.insert().from_select([*own, *MESSAGE_COLUMNS], copy).returning(TASKS.c.name)
            if connection.scalar(insert) is None:
                raise Refused(f"{name} was paused or deleted meanwhile, so nothing was changed.")
            self._signal_change(connection)
            transaction.record([change])
        return []


def _is_spent_trigger(stored: StoredSchedule) -> bool:
    return stored.state is ScheduleState.ENDED and f" ({TRIGGER_MARK} " in stored.name


def _read_enabled(connection: Connection, names: Sequence[str], *, lock: bool = False) -> dict[str, bool]:
    query = select(TASKS.c.name, TASKS.c.enabled).where(TASKS.c.name.in_(names)).order_by(TASKS.c.name)
    if lock:
        query = query.with_for_update()
    return {row.name: row.enabled for row in connection.execute(query)}
