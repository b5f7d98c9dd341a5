"""The queue that beat sends each entry to, and the scheduler class that it does so with."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

from cronctl.schedulers import CELERY
from cronctl.source.python.declarations import PythonJob
from cronctl.source.python.frameworks.celery.registry import Task, functions_named, task_of
from cronctl.source.python.frameworks.celery.tasks import function_at
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.settings import settings_named
from cronctl.source.python.lang.syntax import name_of
from cronctl.source.python.lang.values import (
    CallResult,
    Definition,
    DictEntry,
    DictValue,
    Expr,
    ListValue,
    Value,
    as_list,
    unwrap_enum,
)

DEFAULT_QUEUE = "celery"
UNKNOWN_CLASS = "unknown"


def with_routes(jobs: list[PythonJob]) -> list[PythonJob]:
    return [_with_route(job) if job.scheduler is CELERY else job for job in jobs]


def _with_route(job: PythonJob) -> PythonJob:
    queue = _queue(job)
    return replace(with_store(job), queue=queue, queue_is_default=_is_default(queue, job.at.program))


def with_store(job: PythonJob) -> PythonJob:
    """Where beat keeps it, which `status` and `diff` need too."""
    program = job.at.program
    classes = {_text(setting.value) or UNKNOWN_CLASS for setting in _settings(program, "beat_scheduler")}
    scheduler_class = UNKNOWN_CLASS if len(classes) > 1 else next(iter(classes), None)
    return replace(
        job,
        scheduler_class=scheduler_class,
        outlives_source=_outlives_source(scheduler_class, program),
        # These keep the last run in a database or Redis, and are as often chosen on beat's command line.
        anchored=bool(classes) or program.contains("django_celery_beat", "redbeat"),
    )


def _outlives_source(scheduler_class: str | None, program: PythonProgram) -> bool | None:
    """django-celery-beat keeps the row of an entry that is gone. RedBeat and Celery's own scheduler delete it."""
    if scheduler_class and scheduler_class.endswith("DatabaseScheduler"):
        return True
    if program.contains("django_celery_beat") and "RedBeat" not in (scheduler_class or ""):
        return None
    return False


def _queue(job: PythonJob) -> str | None:
    """The entry's, else the task's own, else its route's, else the default. None where that is not known."""
    if job.lane:
        return _text(job.lane)
    program, task = job.at.program, _task(job)
    if not task or job.via in ("PeriodicTask", "RedBeatSchedulerEntry") or ".set(" in job.at.text:
        return None
    if task.options.get("queue") is not None:  # @app.task(queue="mail")
        return _text(task.options.get("queue"))
    has_own_class = task.options.get("base") is not None or program.contains("task_cls", ".Task =")
    if task.options.get("routing_key") is not None or (has_own_class and _a_class_names_a_queue(program)):
        return None
    routes = _settings(program, "task_routes")
    if all(route.value == DictValue() for route in routes):
        return _default_queue(program)
    if len(routes) > 1:
        return None
    path = f"{task.function.module.name}.{name_of(task.function.node)}"
    return _routed(_text(job.task_value) or _text(task.options.get("name")) or path, routes[0].value, program)


def _task(job: PythonJob) -> Task | None:
    given, program = unwrap_enum(job.task_value), job.at.program
    if isinstance(given, Definition):
        return task_of(given.at)
    if not isinstance(given, str):
        return None
    named = functions_named(given, program)
    function = named[0] if named else function_at(job.at.root, given)
    if function and len(named) < 2:
        return task_of(function)
    return None


@memoized
def _a_class_names_a_queue(program: PythonProgram) -> bool:
    files = program.files
    return any(re.search(rb"(?m)^\s+queue\s*=[^,\n]*$", files.sources[path]) for path in files.containing("Task)"))


def _routed(name: str, routes: Value, program: PythonProgram) -> str | None:
    """An exact name wins over a pattern. A function, several routers or a regular expression is not followed."""
    if isinstance(routes, ListValue) and routes.is_fully_known and len(routes.items) == 1:
        routes = _as_dict(routes.items[0].value)
    if not isinstance(routes, DictValue) or not routes.is_exact:
        return None
    patterns = [key for key in routes.by_key if isinstance(key, str)]
    if len(patterns) < len(routes.entries):
        return None
    matching = [name] if name in patterns else [pattern for pattern in patterns if fnmatchcase(name, pattern)]
    if not matching:
        return _default_queue(program)
    route = routes.get(matching[0])
    if isinstance(route, DictValue):
        return _text(route.get("queue"))
    return _text(route)


def _as_dict(router: Value) -> Value:
    """`[("shop.*", {"queue": "mail"})]` is the same as that dict."""
    if not isinstance(router, ListValue) or not router.is_fully_known:
        return router
    pairs = [as_list(pair) for pair in router.items]
    if not all(pair.is_fully_known and len(pair.items) == 2 for pair in pairs):
        return None
    return DictValue(tuple(DictEntry(pair.items[0], pair.items[1]) for pair in pairs))


@memoized
def _default_queue(program: PythonProgram) -> str | None:
    names = {_text(setting.value) for setting in _settings(program, "task_default_queue")} or {DEFAULT_QUEUE}
    if len(names) > 1 or _settings(program, "task_default_routing_key") or program.contains("config_from_envvar"):
        return None
    return names.pop()


def _is_default(queue: str | None, program: PythonProgram) -> bool | None:
    """A worker without -Q takes `task_queues`, and where that is not set, the default queue."""
    declared = _settings(program, "task_queues")
    if not queue or len(declared) > 1 or program.contains("add_consumer", "select_add"):
        return None
    if not declared:
        default = _default_queue(program)
        return queue == default if default else None
    queues = declared[0].value
    names: list[object] = [None]
    if isinstance(queues, DictValue) and queues.is_exact:
        names = list(queues.by_key)
    elif isinstance(queues, ListValue) and queues.is_fully_known:
        names = [_queue_name(item.value) for item in queues.items]
    if queue in names:
        return True
    return None if None in names or queue == _default_queue(program) else False


def _queue_name(queue: Value) -> str | None:
    """Of `Queue("mail")`."""
    if isinstance(queue, CallResult):
        return _text(queue.arguments.get("name", 0))
    return None


@memoized
def _settings(program: PythonProgram, name: str) -> list[Expr]:
    """Each value given to `task_routes`, `CELERY_TASK_ROUTES` or the older `CELERY_ROUTES`."""
    older = f"CELERY_{name.removeprefix('task_').upper()}".replace("CELERY_BEAT", "CELERYBEAT")
    spellings = [word for word in (name, f"CELERY_{name.upper()}", older) if program.contains(word)]
    return [value for spelling in spellings for _, value in settings_named(program, spelling)]


def _text(value: Value) -> str | None:
    value = unwrap_enum(value)
    return value if isinstance(value, str) else None
