"""Whether the task that a job names can be shown not to exist. Any doubt counts for the task."""

import re
from collections.abc import Iterator

from cronctl.jobs import Sign
from cronctl.schedulers import CELERY
from cronctl.source.python.declarations import Declaration, Evidence
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.names import defined_in, import_module, module_code
from cronctl.source.python.lang.program import Program
from cronctl.source.python.lang.settings import value_given
from cronctl.source.python.lang.syntax import enclosing_function, enclosing_scope, last_name, text
from cronctl.source.python.lang.values import Definition, Expr, ModuleValue, Value, mentions, unwrap_enum

DOTTED_NAME = re.compile(r"\w+(?:\.\w+)+")
DEFINE_NO_TASK = ("add_periodic_task", "create_task", "send_task")
RENAME_TASKS = ("gen_task_name", "__module__ =", "tasks.register(", "register_task(")
PASSES_OPTIONS_ON = re.compile(r"task\(.*\*\*", re.DOTALL)  # app.task(function, **options)


def missing_task(job: Declaration) -> Iterator[Evidence]:
    """Only a name that is a path into the project's own code can be judged: any other may be another service's."""
    if job.scheduler is not CELERY or not job.task:
        return
    name = unwrap_enum(job.task.value)
    if isinstance(name, str) and DOTTED_NAME.fullmatch(name):
        why = _why_undefined(name, job.task)
        if why and not _may_be_given(name, job.task.program):
            yield Evidence(Sign.UNKNOWN_TASK, f"{why}, and no task is given that name")


def _why_undefined(name: str, at: Expr) -> str | None:
    if at.program.files.find_function(name, at.module.path):
        return None
    module_name, _, function = name.rpartition(".")
    module = import_module(module_name, at)
    if not isinstance(module, ModuleValue):
        is_own_package = isinstance(import_module(name.partition(".")[0], at), ModuleValue)
        if is_own_package:
            return f"the project has no module {module_name}"
        return None
    root = module_code(module, at)
    if not root or root.node.has_error or b"globals()" in root.module.source or b"setattr(" in root.module.source:
        return None
    values = defined_in(root, function)
    if not values and not any(root.module.mentions(function)):
        return f"{root.module.path} defines no `{function}`"
    if len(values) == 1 and isinstance(values[0], Definition) and values[0].at.module is not root.module:
        return f"{root.module.path} only imports `{function}`, whose own name comes from {values[0].at.module.name}"
    return None


def _may_be_given(name: str, program: Program) -> bool:
    files = program.files
    is_partly_unread = files.tree.problems or any(path.endswith(".py") for path in files.tree.excluded)
    if is_partly_unread or program.contains(*RENAME_TASKS):
        return True
    module_name, _, function = name.rpartition(".")
    # A task in the module that is run as a script is named after the application: "shop.bill" for Celery("shop").
    if "." not in module_name and program.contains(f"def {function}("):
        return True
    # The name as a string that is neither an entry's task nor a key: @register("shop.tasks.bill").
    other_use = re.compile(rb"(?<!task=)(?<!task['\"]: )(?<!task['\"]:)['\"]%s['\"](?!\s*:)" % re.escape(name.encode()))
    if any(other_use.search(files.sources[path]) for path in files.containing(name)):
        return True
    return any(given == name or not isinstance(given, str) for given in _given_names(program))


@memoized
def _given_names(program: Program) -> list[Value]:
    files = program.files
    paths = [path for path in files.containing("name") if b"task" in files.sources[path].lower()]
    names = []
    for mention in mentions(program, "name", within=paths):
        value = value_given(mention)
        if value and _names_a_task(mention):
            names.append(unwrap_enum(value.value))
    return names


def _names_a_task(name: Expr) -> bool:
    outer = name.parent
    if outer.node.type == "keyword_argument":  # @own_decorator(name=...), or app.task(name=...)
        call = outer.parent.parent
        if call.parent.node.type == "decorator" and isinstance(call.field("function").value, Definition):
            return True
        return last_name(call.node).endswith("task") and last_name(call.node) not in DEFINE_NO_TASK
    if name.node.type == "string":  # options["name"] = ..., in a wrapper around the task decorator
        return outer.node.type != "pair" and PASSES_OPTIONS_ON.search(text(enclosing_function(name.node))) is not None
    bases = text(enclosing_scope(name.node).child_by_field_name("superclasses"))
    return outer.node.type == "assignment" and "Task" in bases  # class Bill(Task): name = ...
