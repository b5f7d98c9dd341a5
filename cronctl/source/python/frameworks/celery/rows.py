"""The `PeriodicTask` rows that code makes for django-celery-beat."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from cronctl.schedulers import CELERY
from cronctl.source.python.declarations import PythonJob, ScheduleSpec, interval_schedule
from cronctl.source.python.frameworks.celery.entries import with_enabled
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.classes import library_class
from cronctl.source.python.lang.django import django_setting
from cronctl.source.python.lang.operators import compute
from cronctl.source.python.lang.program import KnownPackage, PythonProgram
from cronctl.source.python.lang.values import (
    Arguments,
    CallResult,
    DictValue,
    Expr,
    Text,
    Value,
    as_bool,
    as_dict,
    as_scalar,
    as_text,
    first_unknown,
    non_null_alternatives,
)
from cronctl.source.python.schedule_objects import cron_fields, from_fields
from cronctl.source.python.wrappers import declared_by
from cronctl.source.python.zones import zone_name
from cronctl.source.spec import Unknown, UnknownKind

MODEL_CALL = re.compile(rb"(\w*PeriodicTask)\(")  # the model, or a subclass that is named after it
CREATING_METHODS = ("create", "get_or_create", "update_or_create")
SCHEDULE_ROW = re.compile(r"django_celery_beat\..*\b(Crontab|Interval)Schedule(?:\.objects\.\w+)?")
PERIODS = ("days", "hours", "minutes", "seconds", "microseconds")
TZ_AWARE = "DJANGO_CELERY_BEAT_TZ_AWARE"
IN_DATABASE = Unknown(UnknownKind.SETTING, "django-celery-beat keeps it in the database")
EDITABLE = "the code makes its row with this schedule, which can then be edited in the database"

DJANGO_CELERY_BEAT = KnownPackage(
    "django_celery_beat",
    "schedulers.py",
    pair_makers=(".get_or_create", ".update_or_create"),
    constants={
        f"django_celery_beat.models.{owner}{period.upper()}": period
        for owner in ("", "IntervalSchedule.")
        for period in PERIODS
    },
)


def database_rows(program: PythonProgram) -> Iterator[PythonJob]:
    files = program.files
    if not program.contains("django_celery_beat"):
        return
    for method in CREATING_METHODS:
        yield from declared_by(program, method, _row, files.containing("PeriodicTask.objects"))
    models = {model for path in files.containing("PeriodicTask(") for model in MODEL_CALL.findall(files.sources[path])}
    for model in sorted(models):
        yield from declared_by(program, model.decode(), _row)


def _row(call: CallSite) -> PythonJob | None:
    if not _makes_row(call):
        return None
    columns = _columns(call.arguments)
    if "clocked" in columns.by_key or columns.get("one_off") is True:
        return None
    task = columns.by_key.get("task")
    if not task or not isinstance(task.value, str):
        task = call.at.with_value(None)
    job = PythonJob(
        at=call.at,
        via="PeriodicTask",
        scheduler=CELERY,
        schedule=_schedule(columns),
        name=as_text(columns.get("name"), call.at),
        task=task,
        anchored=True,  # the row keeps the time of its last run
    )
    return with_enabled(job, columns)


def _makes_row(call: CallSite) -> bool:
    if call.name in CREATING_METHODS:
        return call.receiver is not None and call.receiver.text.endswith("PeriodicTask.objects")
    return library_class(call.at.value).startswith("django_celery_beat.")


def _columns(arguments: Arguments) -> DictValue:
    """The keywords, and what is under `defaults`."""
    defaults = arguments.find("defaults")
    if not defaults:
        return arguments.keywords
    return arguments.keywords.updated(as_dict(defaults))


def _schedule(columns: DictValue) -> ScheduleSpec:
    rows = [row for column in ("crontab", "interval") for row in non_null_alternatives(columns.get(column))]
    schedules = [_schedule_row(row) for row in rows]
    if len(schedules) == 1 and not schedules[0].unknown:
        return replace(schedules[0], caveat=EDITABLE)
    why = first_unknown(schedule.unknown for schedule in schedules)
    if len(schedules) == 1 and why and why.kind is UnknownKind.ENVIRONMENT:
        return replace(schedules[0], caveat=EDITABLE)
    return ScheduleSpec("celery", replace(IN_DATABASE, needs=why.needs if why else None))


def _schedule_row(row: Value) -> ScheduleSpec:
    """`CrontabSchedule.objects.create(hour=7)`, or the same for an `IntervalSchedule`."""
    model = SCHEDULE_ROW.fullmatch(row.made_by) if isinstance(row, CallResult) else None
    if not model or not isinstance(row, CallResult) or row.made_by.endswith((".get", ".filter", ".first")):
        return ScheduleSpec("celery", first_unknown([row]) or IN_DATABASE)
    given = Arguments(keywords=_columns(row.arguments))
    if model[1] == "Interval":
        every, period = (as_scalar(given.get(column), row.at) for column in ("every", "period"))
        length = compute(lambda count, unit: timedelta(**{unit: count}), row.at, every, period)
        return interval_schedule("celery", length, row.at)
    return replace(from_fields("celery", cron_fields("celery", given, row.at)), timezone=_zone(given, row.at))


def _zone(given: Arguments, at: Expr) -> Text:
    """The column's default is CELERY_TIMEZONE, else UTC. It never looks at Django's TIME_ZONE."""
    if at.program.contains(TZ_AWARE) and as_bool(django_setting(TZ_AWARE, at)) is not True:
        return Unknown(UnknownKind.SETTING, f"with `{TZ_AWARE}` off, the row's zone is not used")
    if given.get("timezone") is not None:
        return zone_name(given.get("timezone"), at)
    if not at.program.contains("CELERY_TIMEZONE"):
        return "UTC"
    if not at.program.contains('namespace="CELERY"', "namespace='CELERY'"):
        return Unknown(UnknownKind.SETTING, "`CELERY_TIMEZONE` counts only for an app with `namespace='CELERY'`")
    return zone_name(django_setting("CELERY_TIMEZONE", at), at)
