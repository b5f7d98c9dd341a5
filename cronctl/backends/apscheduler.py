"""APScheduler 3's SQL job store. It is only read, and never through APScheduler, which deletes what it cannot load."""

import io
import pickle
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from typing import Any, Self

from sqlalchemy import column, select, table

from cronctl.backends.protocol import Plan, SchedulerStore, StoreProfile
from cronctl.backends.snapshot import Part, ScheduleState, Snapshot, StoredSchedule, Switch
from cronctl.backends.switching import SwitchRequest, paused_keys
from cronctl.backends.target import Target, require_grants
from cronctl.db.session import SqlSession
from cronctl.errors import Refused
from cronctl.history import PastRun, RunFilter
from cronctl.schedulers import APSCHEDULER

JOBS = table("apscheduler_jobs", column("id"), column("next_run_time"), column("job_state"))
GENERATED_ID = re.compile(r"[0-9a-f]{32}")
CRON_FIELDS = ("second", "minute", "hour", "day", "month", "day_of_week")
LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class APSchedulerTable(SchedulerStore):
    name = "apscheduler"
    tables = (JOBS.name,)
    profile = StoreProfile(
        title="APScheduler",
        scheduler=APSCHEDULER.name,
        process="the scheduler",
        grace=30,
        unknown=("whether APScheduler's jobs ran, or how that ended: it keeps only each one's next run.",),
        history="keeps no runs, only each job's next one",
    )

    def __init__(self, session: SqlSession) -> None:
        self.session = session
        self.location = session.database.name

    @classmethod
    def find(cls, target: Target) -> Self | None:
        if target.sql is None or not target.sql.has_table(JOBS.name):
            return None
        require_grants(target.sql, JOBS.name)
        return cls(target.sql)

    def snapshot(self, parts: Part = Part.ALL) -> Snapshot:
        if not parts & (Part.SCHEDULES | Part.SWITCHES):
            return Snapshot(self.session.now)
        switches = [Switch(key) for key in paused_keys(self._schedules, self.name)]
        return Snapshot(self.session.now, schedules=self._schedules, switches=switches).only(parts)

    @cached_property
    def _schedules(self) -> list[StoredSchedule]:
        return [_schedule(*row) for row in self.session.connection.execute(select(JOBS).order_by(JOBS.c.id)).all()]

    def past_runs(self, schedules: Sequence[StoredSchedule], wanted: RunFilter) -> list[PastRun]:
        return []

    def plan_switch(self, request: SwitchRequest) -> Plan:
        method = "pause_job" if request.off else "resume_job"
        raise Refused(
            "cronctl does not write to APScheduler's table. The scheduler overwrites a change while the job fires, "
            "a boot with replace_existing undoes it, and nothing wakes a scheduler for a job that was resumed.\n"
            f"Call scheduler.{method}({request.keys[0].name!r}) in the application's own process."
        )


class Inert:
    """Stands for any class or function that a pickle names. It keeps what it is given, and does nothing."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __call__(self, *arguments: Any) -> "Inert":
        return Inert(*arguments)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        """For a job's argument that is a kind of dict."""

    def append(self, item: Any) -> None:
        """For one that is a kind of list."""


@cache
def _inert_class(name: str) -> type:
    return type(name, (Inert,), {})


class InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return _inert_class(name)


def _schedule(job_id: str, next_run_time: float | None, job_state: bytes) -> StoredSchedule:
    try:
        details = _details(job_id, InertUnpickler(io.BytesIO(job_state)).load())
    except Exception:  # a damaged pickle can raise anything, and the id and the next run stand without it
        details = {"unread": ("schedule",)}
    if next_run_time is None:
        details["state"] = ScheduleState.PAUSED
    else:
        details["next_run"] = datetime.fromtimestamp(min(next_run_time, LATEST), UTC)
    return StoredSchedule(job_id, APSCHEDULER.name, removal=f"scheduler.remove_job({job_id!r})", **details)


def _details(job_id: str, job: dict[str, Any]) -> dict[str, Any]:
    module, _, function = job["func"].partition(":")
    details: dict[str, Any] = {"task": f"{module}.{function}"}
    if GENERATED_ID.fullmatch(job_id):  # the source then knows it by its name or its function
        details["aliases"] = frozenset((str(job["name"]), function, details["task"]))
    trigger = job["trigger"]
    kind = type(trigger).__name__
    if kind == "IntervalTrigger":
        details["every_seconds"] = timedelta(*trigger.state["interval"].arguments).total_seconds()
    elif kind == "CronTrigger":
        details["cron"] = _cron(trigger.state["fields"])
        details["timezone"] = _zone_name(trigger.state["timezone"])
    elif kind == "DateTrigger":
        details["from_source"] = False

    if not details.get("cron") and not details.get("every_seconds"):
        details["unread"] = ("schedule",)
    else:  # where the source gives no zone, this is the scheduler's or the host's
        details["unread"] = ("default zone",)
    return details


def _cron(fields: Sequence[Inert]) -> str | None:
    """None for what five or six fields cannot say: a year, a week, `2nd fri`."""
    texts = {field.state["name"]: ",".join(map(_item, field.state["expressions"])) for field in fields}
    if texts["year"] != "*" or texts["week"] != "*" or "?" in texts["day"]:
        return None
    return " ".join(texts[name] for name in CRON_FIELDS).removeprefix("0 ")


def _item(expression: Inert) -> str:
    state = expression.state
    if "option_num" in state:
        return "?"
    if type(expression).__name__ == "LastDayOfMonthExpression":
        return "last"
    text = str(state.get("first", "*"))
    if state.get("last") not in (None, state.get("first")):
        text += f"-{state['last']}"
    if state["step"]:
        text += f"/{state['step']}"
    return text


def _zone_name(zone: Inert) -> str | None:
    """zoneinfo and pytz are made from a name, pytz's UTC from nothing, and datetime.timezone from an offset."""
    if not zone.arguments:
        return "UTC"
    first = zone.arguments[0]
    if isinstance(first, str):
        return first
    if isinstance(first, Inert) and not any(first.arguments):
        return "UTC"
    return None
