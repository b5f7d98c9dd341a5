"""Celery: the beat schedule, `add_periodic_task`, the older `periodic_task`, and rows for beat's database."""

import re
from collections.abc import Iterator

from cronctl.source.python import celery_beat, settings
from cronctl.source.python.attributes import library_of
from cronctl.source.python.celery_zone import in_app_zone
from cronctl.source.python.crontabs import any_schedule, schedule_object
from cronctl.source.python.drafts import Draft, Found, When
from cronctl.source.python.modules import Project
from cronctl.source.python.sites import Call, declared_by
from cronctl.source.python.syntax import function_around, last_name, line, part, scope, statement_list, text
from cronctl.source.python.values import Definition, Expr, Made, Table, Unknown, as_text

SIGNATURES = ("s", "si", "signature", "subtask")
MODEL = re.compile(rb"(\w*PeriodicTask)\(")
ROW_MAKERS = ("create", "get_or_create", "update_or_create")


def find(project: Project) -> list[Found]:
    found = declared_by(project, "add_periodic_task", _added) + declared_by(project, "periodic_task", _decorated)
    if project.holding("PeriodicTask"):
        found += [*_task_classes(project), *_rows(project)]
    if project.holding("RedBeatSchedulerEntry"):
        found += declared_by(project, "RedBeatSchedulerEntry", _redbeat_entry)
    return celery_beat.find(project, found) + found


def _when(call: Call, keyword: str, position: int) -> When:
    given = call.arguments.find(keyword, position) or call.at
    return in_app_zone(any_schedule("celery", call.arguments.get(keyword, position), given), call.site)


def _added(call: Call) -> Draft | None:
    arguments, at = call.arguments, call.at
    if isinstance(call.callee, Definition) or not (arguments.find("sig", 1) or arguments.get("sig", 1)):
        return None
    signature = arguments.find("sig", 1)
    name = as_text(arguments.get("name", 4), at)
    # Without a name, the entry's key is its signature, and a second one with the same signature replaces it.
    is_plain = call.at == call.site and at.frame is at.module.frame
    is_bare = len(arguments.positional.known) <= 2 and not {"args", "kwargs"} & arguments.keywords.by_key.keys()
    unnamed_key = " ".join(text(signature.node).split()) if signature and not name and is_plain and is_bare else None
    return Draft(
        via="add_periodic_task",
        when=_when(call, "schedule", 0),
        task=_task_of(signature) if signature else at.holding(arguments.get("sig", 1)),
        name=name,
        runs_as=unnamed_key,
        lane=as_text(arguments.get("queue"), at),
        key_space=f"{at.module.path}:{line(statement_list(at.node))}" if is_plain and (name or unnamed_key) else None,
    )


def _task_of(signature: Expr) -> Expr:
    """`task`, for `task.s(...).set(...)`, and the name in `signature("name")`."""
    if (function := function_around(signature.node)) and (
        given := signature.frame.given(function, text(signature.node))
    ):
        return _task_of(given)
    if isinstance(made := signature.value, Made) and made.maker.endswith(".signature"):
        return made.arguments.find("task", 0) or signature
    method = part(signature.node, "function")
    if signature.node.type == "call" and method.type == "attribute" and last_name(method) in (*SIGNATURES, "set"):
        return _task_of(signature.at(part(method, "object")))
    return signature


def _decorated(call: Call) -> Draft | None:
    made = schedule_object(call.arguments.get("run_every", 0))
    is_celerys = call.library_name.startswith("celery.") or call.arguments.find("run_every") is not None
    if not (made.dialect == "celery" if made else is_celerys and call.arguments.get("run_every", 0) is not None):
        return None
    return Draft(
        via="@periodic_task",
        when=_when(call, "run_every", 0),
        task=call.target,
        name=as_text(call.arguments.get("name"), call.at),
        lane=as_text(call.arguments.get("queue"), call.at),
    )


def _task_classes(project: Project) -> Iterator[Found]:
    for mention, value in settings.given(project, "run_every"):
        kind = mention.at(scope(mention.node))
        if "Task" in text(kind.node.child_by_field_name("superclasses")) and value.value is not None:
            when = in_app_zone(any_schedule("celery", value.value, value), mention)
            yield Found(mention, Draft(via="run_every", when=when, task=kind.holding(Definition(kind))))


def _redbeat_entry(call: Call) -> Draft | None:
    if call.arguments.get("schedule", 2) is None:
        return None
    name, task = as_text(call.arguments.get("name", 0), call.at), call.arguments.find("task", 1)
    return Draft(via="RedBeatSchedulerEntry", when=_when(call, "schedule", 2), name=name, task=task)


def _rows(project: Project) -> list[Found]:
    if not project.holding("django_celery_beat"):
        return []
    within = tuple(project.holding("PeriodicTask.objects"))
    models = {
        model.decode() for path in project.holding("PeriodicTask(") for model in MODEL.findall(project.sources[path])
    }
    created = [found for name in ROW_MAKERS for found in declared_by(project, name, _row, within)]
    return created + [found for name in sorted(models) for found in declared_by(project, name, _row)]


def _row(call: Call) -> Draft | None:
    """django-celery-beat's rows can be edited at any time, so the source cannot tell when they run."""
    is_created = call.receiver and text(call.receiver.node).endswith("PeriodicTask.objects")
    is_model = last_name(call.at.node) not in ROW_MAKERS and library_of(call.at.value).startswith("django_celery_beat.")
    if not is_created and not is_model:
        return None
    defaults = call.arguments.get("defaults")
    given = (defaults.by_key if isinstance(defaults, Table) else {}) | call.arguments.keywords.by_key
    if "clocked" in given or ("one_off" in given and given["one_off"].value is True):
        return None
    when = When("celery", unknown=Unknown("django-celery-beat keeps it in the database"))
    name = as_text(given["name"].value, given["name"]) if "name" in given else None
    task = given["task"].value if "task" in given else None
    return Draft(
        via="PeriodicTask", when=when, name=name, task=call.at.holding(task if isinstance(task, str) else None)
    )
