"""procrastinate's `periodic`."""

from cronctl.schedulers import PROCRASTINATE
from cronctl.source.python.declarations import PythonFramework, PythonJob, cron_schedule
from cronctl.source.python.frameworks.importing import with_import
from cronctl.source.python.lang.arguments import arguments_of
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.program import KnownPackage, PythonProgram
from cronctl.source.python.lang.syntax import decorators, is_conditional, last_name, name_of
from cronctl.source.python.lang.values import Arguments, Definition, as_text
from cronctl.source.python.wrappers import declared_by


def find(program: PythonProgram) -> list[PythonJob]:
    if not program.contains("procrastinate"):
        return []
    return [with_import(job, "procrastinate.contrib.django") for job in declared_by(program, "periodic", _read)]


def _read(call: CallSite) -> PythonJob | None:
    cron, at = call.arguments.get("cron"), call.at
    if cron is None or call.is_project_function:
        return None
    task_arguments, name, runs_as, key_space = Arguments(), None, None, None
    function = call.decorated.value if call.decorated else None
    if isinstance(function, Definition):
        task_arguments = _task_arguments(function)
        name = as_text(task_arguments.get("name"), at)
        key_space = _key_space(call)
        if not name:
            runs_as = (f"{function.at.module.name}.{name_of(function.at.node)}",)
    return PythonJob(
        at=at,
        via="@periodic",
        scheduler=PROCRASTINATE,
        schedule=cron_schedule("procrastinate", cron, at),
        task=call.decorated,
        name=name,
        runs_as=runs_as,
        lane=as_text(call.arguments.get("queue") or task_arguments.get("queue"), at),
        key_space=key_space,
    )


def _task_arguments(function: Definition) -> Arguments:
    """Those of the `@app.task(...)` below `@app.periodic(...)`."""
    for decorator in decorators(function.at.node):
        if decorator.type == "call" and last_name(decorator) == "task":
            return arguments_of(function.at.at(decorator))
    return Arguments()


def _key_space(call: CallSite) -> str | None:
    """A task may have several schedules, if each has a `periodic_id` of its own."""
    periodic_id = call.text("periodic_id") or ""
    if not isinstance(periodic_id, str) or is_conditional(call.site.node):
        return None
    return f"procrastinate {call.site.module.path} {periodic_id}".rstrip()


FRAMEWORK = PythonFramework(
    title="procrastinate",
    libraries=(KnownPackage("procrastinate", "blueprints.py"),),
    find=find,
)
