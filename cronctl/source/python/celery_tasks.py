"""Whether the task that a beat entry names can be shown not to exist. Any doubt counts for the task."""

import re

from cronctl.source.python import settings
from cronctl.source.python.modules import Project
from cronctl.source.python.names import defined_in
from cronctl.source.python.syntax import above, function_around, last_name, scope, text
from cronctl.source.python.values import Definition, Expr, External, Package, plain

DOTTED = re.compile(r"\w+(?:\.\w+)+")
NOT_DECLARING = ("add_periodic_task", "create_task", "send_task")
RENAMERS = ("gen_task_name", "__module__ =", "tasks.register(", "register_task(")


def why_absent(task: Expr) -> str | None:
    """Only a name that is a path into the project's own code can be judged: any other may be another service's."""
    name, project = plain(task.value), task.module.project
    if not isinstance(name, str) or not DOTTED.fullmatch(name):
        return None
    module_name, _, function = name.rpartition(".")
    source = project.imported(module_name, task.module)
    if isinstance(source, Package):
        evidence = _why_not_in(source, function, project)
    elif isinstance(project.imported(name.partition(".")[0], task.module), External):
        return None
    else:
        evidence = f"the project has no module {module_name}"
    return f"{evidence}, and no task is given that name" if evidence and not _may_be_given(name, project) else None


def _why_not_in(source: Package, function: str, project: Project) -> str | None:
    texts = (project.sources.get(source.path + ending, b"") for ending in (".py", "/__init__.py"))
    if any(re.search(rb"(?:def|class) +%s\b" % function.encode(), code) for code in texts):
        return None
    module = project.body(source)
    if not module or module.root.has_error or b"globals()" in module.source or b"setattr(" in module.source:
        return None
    values = defined_in(module.frame.at(module.root), function)
    if not values:
        return None if any(module.mentions(function)) else f"{module.path} defines no `{function}`"
    if len(values) == 1 and isinstance(moved := values[0], Definition) and moved.at.module is not module:
        return f"{module.path} only imports `{function}`, whose own name comes from {moved.at.module.name}"
    return None


def _may_be_given(name: str, project: Project) -> bool:
    unsearched = any(path.endswith(".py") for path in project.tree.excluded)
    if unsearched or project.tree.problems or any(map(project.holding, RENAMERS)):
        return True
    module_name, _, function = name.rpartition(".")
    # A task in the module that is run as a script is named after the application.
    if "." not in module_name and project.holding(f"def {function}("):
        return True
    elsewhere = re.compile(rb"(?<!task=)(?<!task['\"]: )(?<!task['\"]:)['\"]%s['\"](?!\s*:)" % re.escape(name.encode()))
    if any(elsewhere.search(project.sources[path]) for path in project.holding(name)):
        return True
    return any(given == name or not isinstance(given, str) for given in project.once(_given_names, project))


def _given_names(project: Project) -> list[object]:
    """Every `name` that a decorator, a call such as `app.task(...)` or a task class sets."""
    names: list[object] = []
    for path in project.holding("name"):
        if re.search(rb"(?i)task", project.sources[path]):
            module = project.module(path)
            for mention in map(module.frame.at, module.mentions("name")):
                if (value := settings.value_given(mention)) and _names_a_task(mention):
                    names.append(plain(value.value))
    return names


def _names_a_task(mention: Expr) -> bool:
    node = mention.node
    if above(node).type == "keyword_argument":
        call = above(above(above(node)))
        is_decorator = above(call).type == "decorator" and isinstance(
            mention.at(call).part("function").value, Definition
        )
        return is_decorator or (last_name(call).endswith("task") and last_name(call) not in NOT_DECLARING)
    if node.type == "string":
        # A wrapper around the task decorator, with `options["name"] = ...` or `options.setdefault("name", ...)`.
        function = function_around(node)
        return above(node).type != "pair" and re.search(r"task\(.*\*\*", text(function), re.DOTALL) is not None
    home = scope(node)
    bases = text(home.child_by_field_name("superclasses"))
    return above(node).type == "assignment" and home.type == "class_definition" and "Task" in bases
