"""One entry of a beat schedule: `"nightly": {"task": "shop.tasks.bill", "schedule": crontab(0, 7)}`."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import timedelta

from tree_sitter import Node

from cronctl import rules
from cronctl.findings import Rule
from cronctl.jobs import Fault, State
from cronctl.schedulers import CELERY
from cronctl.source.python.declarations import PythonJob, fault_at
from cronctl.source.python.frameworks.celery.schedules import beat_schedule, read_schedule
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.flow import iterations
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import assignment_target, enclosing_function, is_field
from cronctl.source.python.lang.values import (
    Arguments,
    DictEntry,
    DictValue,
    Expr,
    Scalar,
    Value,
    as_bool,
    as_dict,
    as_text,
    mentions,
    non_null_alternatives,
    one_of,
)
from cronctl.source.python.schedule_objects import is_of_other_library, schedule_object
from cronctl.source.python.signatures import passed_arguments, rejected_keyword
from cronctl.source.python.versions import is_required
from cronctl.source.python.wrappers import follow

AS_KEY = r"""(?:["']\s*:|=)"""  # what follows a dict's key or a keyword
TASK_KEY = re.compile(f"task{AS_KEY}".encode())
ENTRY_KEYS = (
    *("task", "schedule", "args", "kwargs", "options", "relative"),
    *("name", "app", "last_run_at", "total_run_count"),
)
OTHER_SCHEDULERS = ("django_celery_beat", "djcelery", "redbeat", "beat_scheduler", "BEAT_SCHEDULER", "celery.beat")


def read_entry(entry: DictEntry, via: str, *, is_certain: bool) -> PythonJob:
    at, body = entry.key, as_dict(entry.value)
    choices = non_null_alternatives(entry.value.value)
    if len(choices) == 1 and isinstance(choices[0], DictValue):  # {...} if enabled else None
        body = choices[0]
    schedule = body.get("schedule")
    if len(choices) > 1:
        schedule = one_of(map(_schedule_of, choices), entry.value)
    options = body.get("options")
    job = PythonJob(
        at=at,
        via=via,
        scheduler=CELERY,
        schedule=beat_schedule(schedule, body.by_key.get("schedule", entry.value), at),
        task=body.by_key.get("task"),
        name=as_text(at.value, at),
        lane=as_text(options.get("queue"), at) if isinstance(options, DictValue) else None,
        call=CallSite(at, None, Arguments(keywords=body), at),
        passes=None if body.unknown_keys else passed_arguments(body.by_key.get("args"), body.by_key.get("kwargs")),
        registered=is_certain or None,
        why_unregistered=None if enclosing_function(at.node) else "it depends on which settings are in use",
    )
    return with_enabled(job, body)


def with_enabled(job: PythonJob, fields: DictValue) -> PythonJob:
    """django-celery-beat and RedBeat store such an entry paused."""
    if "enabled" in fields.by_key and as_bool(fields.get("enabled")) is False:
        return replace(job, state=State.DISABLED, condition="enabled=False")
    return job


def with_keys_checked(job: PythonJob) -> PythonJob:
    """For an entry that reaches beat as it is written. Other schedulers than Celery's own take more keys."""
    if not job.call or not job.registered:
        return job
    why = rejected_keyword("A beat entry", job.call.arguments.keywords, ENTRY_KEYS)
    if not why or job.at.program.contains(*OTHER_SCHEDULERS):
        return job
    if any(is_required(package, job.at.program) for package in ("celery-beat", "celery_beat", "redbeat")):
        return job
    help = 'put what `apply_async` takes, such as `queue` or `expires`, under "options"'
    fault = fault_at(job.at, rules.INVALID_SCHEDULE, "{jobs} stops beat from starting", why, help)
    return job.with_fault(fault, invalid=why)


def unscheduled(at: Expr, rule: Rule, detail: str, help: str, *, proved: bool) -> Fault:
    message = "{jobs} will never be scheduled" if proved else "{jobs} may never be scheduled"
    return fault_at(at, rule, message, detail, help, proved=proved)


def at_callers(job: PythonJob, entry: DictEntry) -> list[PythonJob]:
    """A function that makes an entry of its parameters declares one for each of its calls."""
    unknown = job.schedule.unknown
    in_one_function = enclosing_function(entry.key.node) == enclosing_function(entry.value.node)
    if not unknown or not unknown.needs or entry.key.module is not entry.value.module or not in_one_function:
        return [job]

    def read(call: CallSite) -> PythonJob:
        body = call.at.at(entry.value.node)
        key = _key_of(body) if entry.key.node == body.node else replace(entry.key, frame=call.at.frame)
        return read_entry(DictEntry(key, body), job.via, is_certain=False)

    return [found for jobs in follow([job.at], "", read).values() for found in jobs] or [job]


def entry_lookalikes(program: PythonProgram, schedules_read: Collection[Node]) -> Iterator[DictEntry]:
    """Each dict, wherever it is, with a task and a schedule that Celery would take, and that is not read yet."""
    files = program.files
    paths = [path for path in files.containing("schedule") if TASK_KEY.search(files.sources[path])]
    for key in mentions(program, "schedule", then=AS_KEY, within=paths):
        if key.parent.field("value").node in schedules_read:
            continue
        if is_field(key.node, "pair", "key"):  # {"schedule": 60}
            bodies = iterations(key.parent.parent)
        elif is_field(key.node, "keyword_argument", "name"):  # dict(schedule=60)
            bodies = iterations(key.parent.parent.parent)
        else:
            continue
        yield from (DictEntry(_key_of(body), body) for body in bodies if _is_entry(body))


def _schedule_of(body: Value) -> Value:
    if isinstance(body, DictValue):
        return body.get("schedule")
    return body


def _is_entry(expr: Expr) -> bool:
    body = expr.value
    if not isinstance(body, DictValue) or not {"task", "schedule"} <= body.by_key.keys():
        return False
    schedule = body.get("schedule")
    if schedule_object(schedule, read_schedule):
        return True
    if not isinstance(body.get("task"), str) or is_of_other_library(schedule, "celery"):
        return False
    if isinstance(schedule, Scalar | DictValue):  # 60 is one, and "daily" is not
        return isinstance(schedule, int | float | timedelta)
    return b"celery" in expr.module.source.lower()


def _key_of(body: Expr) -> Expr:
    if is_field(body.node, "pair", "value"):  # {"nightly": body}
        return body.parent.field("key")
    target = assignment_target(body.node)
    if target and target.type == "subscript":  # entries["nightly"] = body
        return body.at(target).field("subscript")
    fields = as_dict(body)
    return body.with_value(as_text(fields.get("name") or fields.get("task"), body))
