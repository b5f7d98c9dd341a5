"""`add_periodic_task`, the older `periodic_task` and task classes, and RedBeat's entries."""

from collections.abc import Iterator

from cronctl.schedulers import CELERY
from cronctl.source.python.declarations import PythonJob, ScheduleSpec, block_of
from cronctl.source.python.frameworks.celery.rows import database_rows
from cronctl.source.python.frameworks.celery.schedules import beat_schedule, read_schedule
from cronctl.source.python.lang.arguments import arguments_of
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.settings import settings_named
from cronctl.source.python.lang.syntax import enclosing_function, enclosing_scope, last_name, one_line, text
from cronctl.source.python.lang.values import Arguments, CallResult, Definition, Expr, Text
from cronctl.source.python.schedule_objects import is_of_other_library, schedule_object
from cronctl.source.python.wrappers import declared_by

SIGNATURE_METHODS = ("s", "si", "signature", "subtask", "set")
MISTAKEN_FOR_SIG = ("signature", "task", "func", "function")


def find_calls(program: PythonProgram) -> list[PythonJob]:
    jobs = declared_by(program, "add_periodic_task", _add_periodic_task)
    jobs += declared_by(program, "periodic_task", _periodic_task)
    if program.contains("PeriodicTask"):
        jobs += [*_task_classes(program), *database_rows(program)]
    return jobs + declared_by(program, "RedBeatSchedulerEntry", _redbeat_entry)


def _schedule(call: CallSite, keyword: str, position: int) -> ScheduleSpec:
    written = call.arguments.find(keyword, position) or call.at
    return beat_schedule(call.arguments.get(keyword, position), written, call.site)


def _add_periodic_task(call: CallSite) -> PythonJob | None:
    arguments, at = call.arguments, call.at
    signature = arguments.find("sig", 1)
    if call.is_project_function:
        return None
    invalid = None
    if not signature and not arguments.get("sig", 1):
        signature = next(filter(None, map(arguments.find, MISTAKEN_FOR_SIG)), None)
        if not signature or not at.program.contains("celery") or at.program.contains("def add_periodic_task"):
            return None
        invalid = "add_periodic_task takes its task as `sig`, and raises TypeError without it"
    name = call.text("name", 4)
    is_direct = at == call.site and at.frame is at.root.frame  # not through a wrapper, nor in a loop
    has_task_arguments = len(arguments.positional.items) > 2 or arguments.find("args") or arguments.find("kwargs")
    runs_as = None
    if signature and not name and is_direct and not has_task_arguments:
        runs_as = (one_line(signature.node),)  # the entry's key is then its signature
    return PythonJob(
        at=at,
        via="add_periodic_task",
        scheduler=CELERY,
        schedule=_schedule(call, "schedule", 0),
        task=_task_of(signature or at.with_value(arguments.get("sig", 1))),
        name=name,
        runs_as=runs_as,
        lane=call.text("queue") or _queue_set_on(signature),
        invalid=invalid,
        passes=None if has_task_arguments else _signature_arguments(signature),
        key_space=block_of(at) if is_direct and (name or runs_as) else None,
    )


def _queue_set_on(signature: Expr | None) -> Text:
    """`bill.s().set(queue="slow")`."""
    if not signature or signature.node.type != "call" or last_name(signature.node) != "set":
        return None
    return CallSite.of(signature).text("queue") or _queue_set_on(signature.field("function").field("object"))


def _signature_arguments(signature: Expr | None) -> Arguments | None:
    """Those of `bill.s("eu")`."""
    if not signature or signature.node.type != "call":
        return None
    if last_name(signature.node) == "set":
        return _signature_arguments(signature.field("function").field("object"))
    if last_name(signature.node) in ("s", "si"):
        return arguments_of(signature)
    return None


def _task_of(signature: Expr) -> Expr:
    function = enclosing_function(signature.node)
    argument = signature.frame.bound(function, signature.text) if function else None
    if argument:  # a wrapper's parameter
        return _task_of(argument)
    made = signature.value
    if isinstance(made, CallResult) and made.made_by.endswith(".signature"):  # signature("shop.tasks.bill")
        return made.arguments.find("task", 0) or signature
    method = signature.field("function")
    if (
        signature.node.type == "call"
        and method.node.type == "attribute"
        and last_name(method.node) in SIGNATURE_METHODS
    ):
        return _task_of(method.field("object"))  # bill.s(1).set(queue="slow")
    return signature


def _periodic_task(call: CallSite) -> PythonJob | None:
    run_every = call.arguments.get("run_every", 0)
    if run_every is None or is_of_other_library(run_every, "celery"):
        return None
    is_celerys = call.external_name.startswith("celery.") or call.arguments.find("run_every")
    if not is_celerys and not schedule_object(run_every, read_schedule):
        return None
    return PythonJob(
        at=call.at,
        via="@periodic_task",
        scheduler=CELERY,
        schedule=_schedule(call, "run_every", 0),
        task=call.decorated,
        name=call.text("name"),
        lane=call.text("queue"),
    )


def _task_classes(program: PythonProgram) -> Iterator[PythonJob]:
    """`class Bill(PeriodicTask): run_every = 60`."""
    for mention, value in settings_named(program, "run_every"):
        cls = mention.at(enclosing_scope(mention.node))
        if "Task" in text(cls.node.child_by_field_name("superclasses")) and value.value is not None:
            schedule = beat_schedule(value.value, value, mention)
            task = cls.with_value(Definition(cls))
            yield PythonJob(at=mention, via="run_every", scheduler=CELERY, schedule=schedule, task=task)


def _redbeat_entry(call: CallSite) -> PythonJob | None:
    if call.arguments.get("schedule", 2) is None:
        return None
    return PythonJob(
        at=call.at,
        via="RedBeatSchedulerEntry",
        scheduler=CELERY,
        schedule=_schedule(call, "schedule", 2),
        name=call.text("name", 0),
        task=call.arguments.find("task", 1),
    )
