"""Celery's schedule objects: `crontab`, `schedule` and `solar`."""

from dataclasses import replace

from cronctl.schedule import DIALECTS
from cronctl.source.python.declarations import ScheduleSpec, cron_schedule, interval_schedule
from cronctl.source.python.frameworks.celery.zone import with_app_zone
from cronctl.source.python.lang.values import CallResult, Expr, Value
from cronctl.source.python.schedule_objects import cron_fields, from_fields, minute_evidence, schedule_object
from cronctl.source.python.signatures import rejected_keyword
from cronctl.source.spec import UnknownKind

CRONTAB_KEYWORDS = (*DIALECTS["celery"].keywords, "nowfun", "app")


def read_schedule(made: CallResult) -> ScheduleSpec | None:
    if made.package != "celery":
        return None
    match made.made_by.rpartition(".")[2]:
        case "crontab":
            return _crontab(made)
        case "from_string":
            return cron_schedule("celery", made.arguments.get("crontab", 0), made.at)
        case "schedule":
            return interval_schedule("celery", made.arguments.get("run_every", 0), made.at)
        case "solar":
            return ScheduleSpec("celery", made.at.unknown("follows the sun", UnknownKind.UNSUPPORTED))
    return None


def beat_schedule(value: Value, written: Expr, declared_at: Expr) -> ScheduleSpec:
    """An entry's schedule, in its application's zone. What is no schedule object is seconds or a timedelta."""
    schedule = schedule_object(value, read_schedule) or interval_schedule("celery", value, written)
    if isinstance(value, str):
        return replace(schedule, invalid="Celery takes a crontab(), a timedelta or seconds, and a string stops beat")
    return with_app_zone(schedule, declared_at)


def _crontab(made: CallResult) -> ScheduleSpec:
    fields = cron_fields("celery", made.arguments, made.at)
    invalid = rejected_keyword("Celery's crontab", made.arguments.keywords, CRONTAB_KEYWORDS)
    schedule = replace(from_fields("celery", fields), evidence=minute_evidence(fields, made.at), invalid=invalid)
    clock = made.arguments.find("nowfun") or made.arguments.find("app")
    if clock:
        return replace(schedule, timezone=clock.unknown("gives it a clock of its own"))
    return schedule
