"""What the libraries' schedule objects have in common, such as `crontab(minute=0, hour=7)`."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from cronctl.jobs import Sign
from cronctl.schedule import DIALECTS, NotModelled, from_keywords
from cronctl.source.python.declarations import LintSign, ScheduleSpec
from cronctl.source.python.lang.operators import operand_or_tuple
from cronctl.source.python.lang.settings import attributes_set_on
from cronctl.source.python.lang.syntax import quoted
from cronctl.source.python.lang.values import (
    Arguments,
    CallResult,
    Expr,
    ListValue,
    Value,
    alternatives,
    as_scalar,
    first_unknown,
    non_null_alternatives,
)
from cronctl.source.spec import Unknown, UnknownKind


def schedule_object(value: Value, read: Callable[[CallResult], ScheduleSpec | None]) -> ScheduleSpec | None:
    """None for what `read` does not take for a schedule."""
    if isinstance(value, Unknown) and value.options:  # crontab(0) if DEBUG else crontab(5)
        choices = [schedule_object(choice, read) for choice in non_null_alternatives(value)]
        schedule = next(filter(None, choices), None)
        if schedule and any(choice != schedule for choice in choices):
            return ScheduleSpec(schedule.dialect, replace(value, options=()))
        return schedule
    if not isinstance(value, CallResult):
        return None
    schedule = read(value)
    if not schedule:
        return None
    change = next(iter(attributes_set_on(value).values()), None)
    if change:  # nightly = crontab(0, 7), and later nightly.hour = {9}
        return ScheduleSpec(schedule.dialect, Unknown(UnknownKind.CHANGED, f"{change.place} changes it"))
    return schedule


def is_of_other_library(value: Value, package: str) -> bool:
    """Several schedulers have a `crontab` and a `periodic_task`, and the schedule tells whose call it is."""
    made = [choice for choice in alternatives(value) if isinstance(choice, CallResult)]
    return any(choice.package != package and choice.package in choice.at.program.libraries for choice in made)


def cron_fields(dialect: str, arguments: Arguments, at: Expr) -> dict[str, object]:
    """The fields that a call gives, by the dialect's keywords."""
    fields: dict[str, object] = {}
    for position, keyword in enumerate(DIALECTS[dialect].keywords):
        value = arguments.get(keyword, position)
        given = arguments.find(keyword, position) or at
        if isinstance(value, ListValue):
            fields[keyword] = operand_or_tuple(given)
        elif value is not None:
            fields[keyword] = as_scalar(value, given)
    return fields


def from_fields(dialect: str, fields: Mapping[str, object]) -> ScheduleSpec:
    unknown = first_unknown(fields.values())
    if unknown:
        written = ", ".join(f"{keyword}={_written(value)}" for keyword, value in fields.items())
        return ScheduleSpec(dialect, replace(unknown, written=written))
    try:
        return ScheduleSpec(dialect, from_keywords(dialect, fields))
    except NotModelled as error:
        return ScheduleSpec(dialect, Unknown(UnknownKind.UNSUPPORTED, str(error).removesuffix(".")))


def _written(field: object) -> object:
    if isinstance(field, Unknown):
        return field.written or "?"
    return field


def minute_evidence(fields: Mapping[str, object], at: Expr) -> tuple[LintSign, ...]:
    """For a library whose `minute` defaults to `*`, so that `crontab(hour=7)` runs sixty times."""
    if fields.get("minute") == "*":
        return (LintSign(Sign.EXPLICIT_MINUTE, f"{quoted(at.node)} asks for every minute"),)
    if fields and "minute" not in fields:
        return (LintSign(Sign.OMITTED_MINUTE, f"{quoted(at.node)} gives no minute, which means every minute", at),)
    return ()
