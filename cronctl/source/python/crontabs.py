"""Schedule objects: Celery's and Huey's `crontab`, and APScheduler's triggers."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from cronctl.jobs import Sign
from cronctl.schedule import DIALECTS, NotModelled, dropped_items, from_keywords
from cronctl.source.python.drafts import Seen, When, cron_string, interval
from cronctl.source.python.operators import compute, literal
from cronctl.source.python.settings import set_afterwards
from cronctl.source.python.syntax import quoted
from cronctl.source.python.values import (
    Arguments,
    Expr,
    Items,
    Made,
    Unknown,
    Value,
    as_scalar,
    as_unknown,
    first_unknown,
    options,
)
from cronctl.source.python.zones import zone_name

# The last name of each call that makes a schedule.
MAKERS = ("crontab", "CronTrigger", "IntervalTrigger", "from_crontab", "from_string")
UNITS = ("weeks", "days", "hours", "minutes", "seconds")
LIMITS = ("start_date", "end_date", "timezone", "jitter")
HUEY_SHORTHANDS = {"hourly": {"minute": "0"}, "daily": {"minute": "0", "hour": "0"}}


def schedule_object(value: Value) -> When | None:
    """None for what is no schedule object, and for one that fires once."""
    if isinstance(value, Unknown):
        choices = [schedule_object(choice) for choice in value.options if choice is not None]
        known = next(filter(None, choices), None)
        if known and any(choice != known for choice in choices):
            return When(known.dialect, unknown=replace(value, options=()))
        return known
    if not isinstance(value, Made):
        return None
    library, name = value.maker.partition(".")[0], value.maker.rpartition(".")[2]
    arguments, at = value.arguments, value.at
    if name in MAKERS and (later := next(iter(set_afterwards(value).values()), None)):
        return When(library, unknown=Unknown(f"{later.place} changes it")) if library in DIALECTS else None
    match library, name:
        case "celery" | "huey", "crontab":
            return _crontab(library, arguments, at)
        case "huey", "hourly" | "daily":
            return _crontab(library, arguments, at, HUEY_SHORTHANDS[name])
        case "celery", "from_string":
            return cron_string(library, arguments.get("crontab", 0), at)
        case "celery", "schedule":
            return interval(library, arguments.get("run_every", 0), at)
        case "celery", "solar":
            return When(library, unknown=at.unknown("follows the sun"))
        case "apscheduler", "CronTrigger":
            return cron_trigger(arguments, at)
        case "apscheduler", "IntervalTrigger":
            return interval_trigger(arguments, at)
        case "apscheduler", "from_crontab":
            when = cron_string(library, arguments.get("expr", 0), at)
            dialect = "apscheduler-crontab" if when.cron and len(when.cron.split()) != 5 else library
            return replace(when, dialect=dialect, timezone=zone_name(arguments.get("timezone", 1), at))
        case "apscheduler", "OrTrigger" | "AndTrigger" | "CalendarIntervalTrigger":
            return When(library, unknown=at.unknown("is equal to no cron string or interval"))
    return None


def is_one_shot(trigger: Value) -> bool:
    def is_once(choice: Value) -> bool:
        return choice in (None, "date") or (isinstance(choice, Made) and choice.maker.endswith(".DateTrigger"))

    return all(map(is_once, options(trigger)))


def any_schedule(dialect: str, value: Value, at: Expr) -> When:
    """For where a schedule must be: what is no schedule object is an interval, or unknown."""
    return schedule_object(value) or interval(dialect, value, at)


def _fields(dialect: str, arguments: Arguments, at: Expr) -> dict[str, object]:
    fields: dict[str, object] = {}
    for position, keyword in enumerate(DIALECTS[dialect].keywords):
        value = arguments.get(keyword, position)
        given = arguments.find(keyword, position) or at
        if value is not None:
            fields[keyword] = literal(given) if isinstance(value, Items) else as_scalar(value, given)
    return fields


def _from_fields(dialect: str, fields: Mapping[str, object]) -> When:
    if unknown := first_unknown(fields.values()):
        return When(dialect, unknown=unknown)
    try:
        return When(dialect, cron=from_keywords(dialect, fields))
    except NotModelled as error:
        return When(dialect, unknown=Unknown(str(error).removesuffix(".")))


def _crontab(dialect: str, arguments: Arguments, at: Expr, preset: Mapping[str, str] | None = None) -> When:
    fields = {**(preset or {}), **_fields(dialect, arguments, at)}
    code = quoted(at.node)
    signs = [Seen(Sign.DROPPED_ITEM, f"Huey ignores `{item}` in {code}", at) for item in dropped_items(dialect, fields)]
    if fields.get("minute") == "*":
        signs.append(Seen(Sign.EXPLICIT_MINUTE, f"{code} asks for every minute"))
    elif "minute" not in fields and fields.keys() - {"strict"}:
        signs.append(Seen(Sign.OMITTED_MINUTE, f"{code} gives no minute, which means every minute", at))
    when = replace(_from_fields(dialect, fields), signs=tuple(signs))
    if clock := arguments.keywords.by_key.get("nowfun") or arguments.keywords.by_key.get("app"):
        return replace(when, timezone=clock.unknown("gives it a clock of its own"))
    return when


def cron_trigger(arguments: Arguments, at: Expr) -> When:
    return _limited(_from_fields("apscheduler", _fields("apscheduler", arguments, at)), arguments, 8, at)


def interval_trigger(arguments: Arguments, at: Expr) -> When:
    given = {unit: as_scalar(arguments.get(unit, position), at) or 0 for position, unit in enumerate(UNITS)}
    # APScheduler takes an interval of nothing for one second.
    return _limited(interval("apscheduler", compute(timedelta, at, **given) or 1, at), arguments, len(UNITS), at)


def _limited(when: When, arguments: Arguments, position: int, at: Expr) -> When:
    start, end, zone, jitter = (arguments.get(name, index) for index, name in enumerate(LIMITS, position))
    if when.unknown:
        return replace(when, timezone=None if zone == when.unknown else zone_name(zone, at))
    timezone = zone_name(zone, at)
    dates = [date for date in (start, end) if date is not None]
    if when.cron and not timezone and not all(isinstance(date, str) for date in dates):
        timezone = replace(as_unknown(dates[0], at), reason="it may come from its start_date or end_date")
    bounds = ["not before its start_date"] * bool(start and when.cron) + ["not after its end_date"] * bool(end)
    caveat = f"it runs {' and '.join(bounds)}" if bounds else None
    return replace(when, timezone=timezone, own_delay=bool(jitter), caveat=caveat)
