"""What a declaration gives a job, by the option's name, and how that becomes the fields of a JobSpec."""

import re
from dataclasses import replace

from cronctl.config.source import DeclaredDecorator
from cronctl.jobs import Place
from cronctl.schedulers import SchedulerKind
from cronctl.source.spec import AfterBoot, Every, JobSpec, Unknown, UnknownKind
from cronctl.source.typescript.lang import operators
from cronctl.source.typescript.lang.syntax import line
from cronctl.source.typescript.lang.values import Declaration, External, Instance, Value, by_default, is_absent

# The keys are those of jobs.Decorator.arguments, with `after` for a delay after boot, `disabled` and `handler`.
JobOptions = dict[str, Value]
SCHEDULE_OPTIONS = ("schedule", "every", "after")
CRON_FIELD = r"(?:[\d*?/,#LW-]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat)++"
CRON = re.compile(
    rf"\s*(?:[\d*][\d*/,-]*(?:\s+{CRON_FIELD}){{4,5}}|@(?:yearly|annually|monthly|weekly|daily|hourly))\s*", re.I
)


def looks_like_cron(value: Value) -> bool:
    return isinstance(value, str) and bool(CRON.fullmatch(value))


def is_date(value: Value) -> bool:
    return isinstance(value, Instance) and value.of == External("", ("Date",))


def given_only(options: JobOptions) -> JobOptions:
    return {option: value for option, value in options.items() if value is not None}


def with_period_in(declared: DeclaredDecorator, options: JobOptions) -> JobOptions:
    """`every` in milliseconds, from the unit that cronctl.yaml gives."""
    factor = declared.unit_seconds("milliseconds") * 1000
    period = options.get("every")
    if isinstance(period, float):
        return options | {"every": period * factor}
    if isinstance(period, Unknown) and isinstance(period.default, float):
        return options | {"every": replace(period, default=period.default * factor)}
    return options


def schedule_of(options: JobOptions) -> Value:
    return options.get(_schedule_option(options))


def _schedule_option(options: JobOptions) -> str:
    """A pattern that is known, else an interval that is, else the first that is given."""
    given = [option for option in SCHEDULE_OPTIONS if options.get(option) is not None]
    known = [option for option in given if not isinstance(options[option], Unknown)]
    return (known or given or SCHEDULE_OPTIONS)[0]


def job_spec(options: JobOptions, place: Place, via: str, scheduler: SchedulerKind) -> JobSpec:
    schedule = _schedule(options)
    timezone = _text(options.get("timezone"))
    if isinstance(schedule, Every | AfterBoot):
        timezone = None
    handler = options.get("handler")
    return JobSpec(
        file=place.file,
        line=place.line,
        via=via,
        scheduler=scheduler,
        schedule=schedule,
        timezone=timezone,
        name=_text(options.get("name")),
        scope=_text(options.get("scope")),
        flag=_text(options.get("flag")),
        lane=_text(options.get("lane")),
        timeout_seconds=_timeout(options),
        handler=Place(handler.file.path, line(handler.node)) if isinstance(handler, Declaration) else None,
    )


def _schedule(options: JobOptions) -> str | Every | AfterBoot | Unknown:
    option = _schedule_option(options)
    value = options.get(option)
    if value is None:
        return Unknown(UnknownKind.UNDEFINED, "none is given")
    if isinstance(value, Unknown):
        default = by_default(value)
        if isinstance(default, Unknown):
            return value
        times = _schedule({option: default})
        return replace(value, default=times if isinstance(times, str | Every) else None)
    if option == "every" and isinstance(value, float):
        return Every(value / 1000)
    if option == "after" and isinstance(value, float):
        return AfterBoot(value / 1000)
    expression = operators.as_text(value)
    if option == "schedule" and expression is not None:
        return expression
    return _unreadable(value)


def _timeout(options: JobOptions) -> float | Unknown | None:
    for option, per_second in (("timeout_ms", 1000), ("timeout", 1)):
        value = options.get(option)
        if isinstance(value, float):
            return value / per_second
        if not is_absent(value):
            return _unreadable(value)
    return None


def _text(value: Value) -> str | Unknown | None:
    if is_absent(value):
        return None
    return operators.as_text(value) or _unreadable(value)


def _unreadable(value: Value) -> Unknown:
    if isinstance(value, Unknown):
        return value
    if is_date(value):
        return Unknown(UnknownKind.UNSUPPORTED, "it runs once, at a date")
    return Unknown(UnknownKind.UNSUPPORTED, "it is not a plain value")
