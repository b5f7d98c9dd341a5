"""procrastinate's `periodic`."""

from cronctl.source.python.arguments import arguments_of
from cronctl.source.python.drafts import Draft, Found, cron_string
from cronctl.source.python.modules import Project
from cronctl.source.python.sites import Call, declared_by
from cronctl.source.python.syntax import decorators, is_conditional, last_name, name_of
from cronctl.source.python.values import Arguments, Definition, as_text


def find(project: Project) -> list[Found]:
    return declared_by(project, "periodic", _read)


def _read(call: Call) -> Draft | None:
    cron, at = call.arguments.get("cron"), call.at
    if cron is None or isinstance(call.callee, Definition) or not at.module.project.holding("procrastinate"):
        return None
    function = call.target.value if call.target else None
    task = _task_arguments(function) if isinstance(function, Definition) else Arguments()
    name = as_text(task.get("name"), at)
    path = f"{function.at.module.name}.{name_of(function.at.node)}" if isinstance(function, Definition) else None
    periodic_id = as_text(call.arguments.get("periodic_id"), at) or ""
    is_keyed = path and isinstance(periodic_id, str) and not is_conditional(call.site.node)
    return Draft(
        via="@periodic",
        when=cron_string("procrastinate", cron, at),
        task=call.target,
        name=name,
        runs_as=name if isinstance(name, str) else path,
        lane=as_text(call.arguments.get("queue") or task.get("queue"), at),
        key_space=f"procrastinate {call.site.module.path} {periodic_id}".rstrip() if is_keyed else None,
    )


def _task_arguments(function: Definition) -> Arguments:
    tasks = [node for node in decorators(function.at.node) if node.type == "call" and last_name(node) == "task"]
    return arguments_of(function.at.at(tasks[0])) if tasks else Arguments()
