"""APScheduler's triggers, as objects or as the keywords of `add_job`."""

from dataclasses import replace
from datetime import timedelta

from cronctl.schedule import DIALECTS
from cronctl.source.python.declarations import ScheduleSpec, cron_schedule, interval_schedule
from cronctl.source.python.lang.operators import compute
from cronctl.source.python.lang.values import Arguments, CallResult, Expr, Value, alternatives, as_scalar
from cronctl.source.python.schedule_objects import cron_fields, from_fields
from cronctl.source.python.signatures import rejected_keyword
from cronctl.source.python.zones import zone_name
from cronctl.source.spec import Unknown, UnknownKind

INTERVAL_UNITS = ("weeks", "days", "hours", "minutes", "seconds")
CRON_FIELD_COUNT = 8  # from year to second
COMMON_OPTIONS = ("start_date", "end_date", "timezone", "jitter")  # they follow the units or the fields
TRIGGER_KEYWORDS = {
    "cron": (*DIALECTS["apscheduler"].keywords, *COMMON_OPTIONS),
    "interval": (*INTERVAL_UNITS, *COMMON_OPTIONS),
}


def read_trigger(made: CallResult) -> ScheduleSpec | None:
    if made.package != "apscheduler":
        return None
    arguments, at = made.arguments, made.at
    match made.made_by.rpartition(".")[2]:
        case "CronTrigger":
            invalid = rejected_keyword("CronTrigger", arguments.keywords, TRIGGER_KEYWORDS["cron"])
            return replace(cron_trigger(arguments, at), invalid=invalid)
        case "IntervalTrigger":
            invalid = rejected_keyword("IntervalTrigger", arguments.keywords, TRIGGER_KEYWORDS["interval"])
            return replace(interval_trigger(arguments, at), invalid=invalid)
        case "from_crontab":
            schedule = cron_schedule("apscheduler", arguments.get("expr", 0), at)
            if isinstance(schedule.times, str) and len(schedule.times.split()) != 5:  # which that dialect refuses
                schedule = replace(schedule, dialect="apscheduler-crontab")
            return replace(schedule, timezone=zone_name(arguments.get("timezone", 1), at))
        case "OrTrigger" | "AndTrigger" | "CalendarIntervalTrigger":
            return ScheduleSpec(
                "apscheduler", at.unknown("is equal to no cron string or interval", UnknownKind.UNSUPPORTED)
            )
    return None


def cron_trigger(arguments: Arguments, at: Expr) -> ScheduleSpec:
    schedule = from_fields("apscheduler", cron_fields("apscheduler", arguments, at))
    return _with_options(schedule, arguments, CRON_FIELD_COUNT, at)


def interval_trigger(arguments: Arguments, at: Expr) -> ScheduleSpec:
    units = {unit: as_scalar(arguments.get(unit, position), at) or 0 for position, unit in enumerate(INTERVAL_UNITS)}
    length = compute(timedelta, at, **units) or 1  # APScheduler takes an interval of nothing for one second
    return _with_options(interval_schedule("apscheduler", length, at), arguments, len(INTERVAL_UNITS), at)


def fires_once(trigger: Value) -> bool:
    for choice in alternatives(trigger):
        is_date_trigger = isinstance(choice, CallResult) and choice.made_by.endswith(".DateTrigger")
        if not is_date_trigger and choice not in (None, "date"):
            return False
    return True


def _with_options(schedule: ScheduleSpec, arguments: Arguments, first_position: int, at: Expr) -> ScheduleSpec:
    start, end, zone, jitter = (arguments.get(name, index) for index, name in enumerate(COMMON_OPTIONS, first_position))
    if schedule.unknown and zone == schedule.unknown:  # one `**options` hides both, which is said once
        return schedule
    timezone = zone_name(zone, at)
    if schedule.unknown:
        return replace(schedule, timezone=timezone)
    if schedule.is_cron and not timezone and not all(isinstance(date, str | None) for date in (start, end)):
        timezone = Unknown(UnknownKind.COMPUTED, "it may come from its start_date or end_date")
    bounds = []
    if start and schedule.is_cron:
        bounds.append("not before its start_date")
    if end:
        bounds.append("not after its end_date")
    caveat = f"it runs {' and '.join(bounds)}" if bounds else None
    return replace(schedule, timezone=timezone, own_delay=bool(jitter), caveat=caveat)
