"""Huey's `periodic_task` and `db_periodic_task`."""

import re
from dataclasses import replace

from cronctl import rules
from cronctl.jobs import Sign
from cronctl.schedule import DIALECTS, dropped_items
from cronctl.schedulers import HUEY
from cronctl.source.python.declarations import LintSign, PythonFramework, PythonJob, ScheduleSpec, fault_at
from cronctl.source.python.frameworks.importing import with_import
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.django import django_setting
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.program import KnownPackage, PythonProgram
from cronctl.source.python.lang.settings import attributes_set_on, value_given
from cronctl.source.python.lang.syntax import call_taking, enclosing_scope, last_name, quoted
from cronctl.source.python.lang.values import (
    CallResult,
    Definition,
    Expr,
    Text,
    as_bool,
    as_seconds,
    as_unknown,
    mentions,
)
from cronctl.source.python.schedule_objects import (
    cron_fields,
    from_fields,
    is_of_other_library,
    minute_evidence,
    schedule_object,
)
from cronctl.source.python.signatures import rejected_keyword
from cronctl.source.python.versions import versions_of
from cronctl.source.python.wrappers import declared_by
from cronctl.source.python.zones import ZoneSetting, agreed_zone, zone_name
from cronctl.source.spec import Unknown, UnknownKind

DECORATORS = ("periodic_task", "db_periodic_task")
PRESET_FIELDS = {"crontab": {}, "hourly": {"minute": "0"}, "daily": {"minute": "0", "hour": "0"}}
RANGE = re.compile(r"(?P<low>\d+)-(?P<high>\d+)(?:/(?P<step>\d+))?")


def find(program: PythonProgram) -> list[PythonJob]:
    if not program.contains("periodic_task") or not program.contains("huey"):
        return []
    jobs = [job for name in DECORATORS for job in declared_by(program, name, _read)]
    return [with_import(job, "huey.contrib.djhuey") for job in jobs]


def read_schedule(made: CallResult) -> ScheduleSpec | None:
    name = made.made_by.rpartition(".")[2]
    if made.package != "huey" or name not in PRESET_FIELDS:
        return None
    fields = {**PRESET_FIELDS[name], **cron_fields("huey", made.arguments, made.at)}
    evidence = [
        LintSign(Sign.DROPPED_ITEM, f"Huey ignores `{item}` in {quoted(made.at.node)}", made.at)
        for item in dropped_items("huey", fields)
    ]
    evidence += minute_evidence({key: value for key, value in fields.items() if key != "strict"}, made.at)
    invalid = rejected_keyword("Huey's crontab", made.arguments.keywords, DIALECTS["huey"].keywords)
    schedule = _by_version(fields, made.at)
    return replace(schedule, evidence=tuple(evidence), invalid=invalid or schedule.invalid)


def _by_version(fields: dict[str, object], at: Expr) -> ScheduleSpec:
    """Before 3.4, Huey ignores the step of `8-18/2`, and `22-2` matches nothing."""
    schedule = from_fields("huey", fields)
    as_of_old = {name: _old_reading(name, value) for name, value in fields.items()}
    changed = [name for name in fields if as_of_old[name] != fields[name]]
    if not changed or schedule.unknown:
        return schedule
    versions = versions_of("huey", at)
    is_old = versions.is_before(3, 4)
    if is_old is False:
        return schedule
    readings = " and ".join(f"{name} {fields[name]} as {as_of_old[name] or 'never'}" for name in changed)
    detail = f"before 3.4, Huey reads {readings}; {versions.evidence}"
    message = "{jobs} does not run as written" if is_old else "{jobs} may not run as written"
    help = "list the values, or upgrade Huey to 3.4"
    fault = fault_at(at, rules.INVALID_SCHEDULE, message, detail, help, proved=bool(is_old))
    if not is_old:
        schedule = replace(schedule, caveat=detail)
    elif "" in as_of_old.values():
        schedule = replace(schedule, invalid=detail)
    else:
        schedule = from_fields("huey", as_of_old)
    return replace(schedule, faults=(fault,))


def _old_reading(name: str, value: object) -> object:
    if not isinstance(value, str):
        return value
    items = []
    for item in value.split(","):
        bounds = RANGE.fullmatch(item)
        if not bounds:
            items.append(item)
            continue
        low, high = int(bounds["low"]), int(bounds["high"])
        if name == "day_of_week":  # 7 becomes 0 first, so `1-7` is empty too
            low, high = low % 7, high % 7
        if low > high:
            continue
        is_unchanged = bounds["step"] in (None, "1") and high - low == int(bounds["high"]) - int(bounds["low"])
        items.append(item if is_unchanged else f"{low}-{high}")
    return ",".join(items)


def _read(call: CallSite) -> PythonJob | None:
    if call.is_project_function:
        return None
    value = call.arguments.get("validate_datetime", 0)
    schedule = schedule_object(value, read_schedule)
    if not schedule:
        if is_of_other_library(value, "huey") or not _is_hueys(call):
            return None
        why = as_unknown(value, call.arguments.find("validate_datetime", 0) or call.at)
        if isinstance(value, Definition):
            why = Unknown(UnknownKind.COMPUTED, "a function of the project decides when it runs")
        schedule = ScheduleSpec("huey", why)
    return PythonJob(
        at=call.at,
        via=f"@{call.name}",
        scheduler=HUEY,
        schedule=replace(schedule, timezone=_zone(call)),
        task=call.decorated,
        name=call.text("name"),
        timeout_seconds=as_seconds(call.arguments.get("timeout"), call.at),
        lane=call.text("queue"),
    )


def _is_hueys(call: CallSite) -> bool:
    """For a call whose schedule does not tell."""
    if call.external_name:
        return call.external_name.startswith(("huey.", "django_huey."))
    if not call.receiver:
        return False
    is_decorator = call.decorated and not call.arguments.find("run_every")  # @queue.periodic_task(when)
    return bool(is_decorator) or "huey" in call.receiver.text.lower()


def _zone(call: CallSite) -> Text:
    """UTC, unless the instance has `utc=False`. Then it is the process's zone, which Django sets to TIME_ZONE."""
    instance = call.receiver.value if call.receiver else None
    if isinstance(instance, CallResult) and instance.package == "huey" and not instance.arguments.keywords.unknown_keys:
        utc = attributes_set_on(instance).get("utc") or instance.arguments.find("utc", 3)
        if utc:
            return _zone_for(utc)
        return None
    return agreed_zone(_utc_settings(call.at.program), call.at)


@memoized
def _utc_settings(program: PythonProgram) -> list[ZoneSetting]:
    paths = list(dict.fromkeys(program.files.containing("huey") + program.files.containing("HUEY")))
    settings = []
    for mention in mentions(program, "utc", within=paths):
        value = value_given(mention)
        if value and _is_setting(mention, value):
            settings.append((mention.module.path, _zone_for(value)))
    return settings


def _is_setting(utc: Expr, value: Expr) -> bool:
    if utc.node.type == "string":  # HUEY = {"utc": False}
        return True
    call = call_taking(value.node)
    if call:  # RedisHuey(utc=False)
        return "huey" in last_name(call).lower()
    return enclosing_scope(utc.node).type == "module"  # huey.utc = False


def _zone_for(utc: Expr) -> Text:
    is_utc = as_bool(utc.value)
    if is_utc is None:
        return as_unknown(utc.value, utc)
    if is_utc:
        return None
    zone = zone_name(django_setting("TIME_ZONE", utc), utc)
    if isinstance(zone, str):
        return zone
    return Unknown(UnknownKind.EXTERNAL, "Huey has `utc=False`, so it runs in the host's zone")


FRAMEWORK = PythonFramework(
    title="Huey",
    libraries=(KnownPackage("huey", "consumer_options.py"),),
    find=find,
    schedule_makers=("crontab",),
    read_schedule=read_schedule,
    dialects_without_seconds=("huey",),
)
