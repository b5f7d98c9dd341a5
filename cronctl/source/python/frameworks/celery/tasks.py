"""Whether a worker can run the task that a job names. Any doubt counts for the task."""

import re
from dataclasses import replace

from cronctl import rules
from cronctl.jobs import Fault
from cronctl.schedulers import CELERY
from cronctl.source.python.declarations import PythonJob, fault_at
from cronctl.source.python.frameworks.celery.configuration import apps, in_same_application
from cronctl.source.python.frameworks.celery.registry import Task, functions_named, task_of
from cronctl.source.python.frameworks.celery.startup import startup
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.modules import stem_of
from cronctl.source.python.lang.names import defined_in, import_module, module_code
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.settings import value_given
from cronctl.source.python.lang.syntax import (
    call_taking,
    decorators,
    enclosing_function,
    enclosing_scope,
    is_conditional,
    last_name,
    name_of,
    text,
    whole_reference,
)
from cronctl.source.python.lang.values import Definition, Expr, ModuleValue, Value, file_root, mentions, unwrap_enum
from cronctl.source.python.signatures import wrong_arguments

DOTTED_NAME = re.compile(r"\w+(?:\.\w+)+")
DEFINE_NO_TASK = ("add_periodic_task", "create_task", "send_task")
RENAME_TASKS = ("gen_task_name", "__module__ =", "tasks.register(", "register_task(")
PASSES_OPTIONS_ON = re.compile(r"task\(.*\*\*", re.DOTALL)  # app.task(function, **options)


def with_workers(jobs: list[PythonJob]) -> list[PythonJob]:
    """Says whether a worker has each job's task, and whether the task takes the job's arguments."""
    unimported: dict[PythonJob, str] = {}
    judged = [_with_worker(job, unimported) for job in jobs]
    if not unimported:
        return judged
    # One wrong `include` or autodiscovery is the usual cause of them all.
    modules = sorted(set(unimported.values()))
    detail = f"no `include`, autodiscovery or import leads a worker to {', '.join(modules)}"
    first = next(iter(unimported)).at
    app = max(apps(first.program), key=lambda app: in_same_application(app.at, first))
    help = "list each such module in the application's `include`"
    is_proved = startup(first.program).is_settled
    message = "a worker will discard {jobs}" if is_proved else "a worker may discard {jobs}"
    fault = fault_at(app.at, rules.MODULE_NOT_IMPORTED, message, detail, help, proved=is_proved)
    return [_unconsumed(job, fault) if job in unimported else job for job in judged]


def _with_worker(job: PythonJob, unimported: dict[PythonJob, str]) -> PythonJob:
    """A job whose task's module is never imported is put in `unimported`, with that module."""
    if job.scheduler is not CELERY or not job.task or job.registered is False or job.why_invalid:
        return job
    given = unwrap_enum(job.task.value)
    if isinstance(given, Definition):  # a signature, whose module the worker imports along with the job
        return _with_arguments_checked(replace(job, consumed=job.registered), task_of(given.at))
    if not isinstance(given, str):
        return job

    program = job.at.program
    functions = functions_named(given, program)
    if not functions:
        function = function_at(job.task.root, given)
        why = _why_misnamed(given, function) if function else _why_undefined(given, job.task)
        if why and not (function and _is_handed_on(function)) and not _may_be_given(given, program):
            return _unconsumed(job, _unknown_task(job, why, is_proved=DOTTED_NAME.fullmatch(given) is not None))
        task = task_of(function) if function else None
        if why or not task or task.options.get("name") is not None or program.contains("gen_task_name"):
            return job
        functions = [task.function]

    verdicts = [startup(program).loads(function.module.path) for function in functions]
    if all(verdict is False for verdict in verdicts):
        unimported[job] = functions[0].module.name
        return job
    if len(functions) > 1:
        return job
    function = functions[0]
    if verdicts[0] and not enclosing_function(function.node) and not is_conditional(function.node):
        job = replace(job, consumed=True)
    return _with_arguments_checked(job, task_of(function))


def _unconsumed(job: PythonJob, fault: Fault) -> PythonJob:
    consumed = False if fault.proved else None
    return job.with_fault(fault, consumed=consumed, why_unconsumed=fault.detail)


def _unknown_task(job: PythonJob, why: str, *, is_proved: bool) -> Fault:
    message, help = "{jobs} schedules a task that does not exist", "correct the task's name, or remove the entry"
    detail = f"{why}, and no task is named {unwrap_enum(job.task_value)}"
    return fault_at(job.at, rules.UNKNOWN_TASK, message, detail, help, proved=is_proved)


def _with_arguments_checked(job: PythonJob, task: Task | None) -> PythonJob:
    """Another decorator may supply arguments, and so may a task class that turns Celery's own check off."""
    if not task or not job.passes or len(decorators(task.function.node)) > 1:
        return job
    is_bound = task.options.get("bind")
    if is_bound not in (True, False, None) or task.options.get("typing") is not None:
        return job
    if job.at.program.contains("strict_typing", "typing = False"):
        return job
    fault = wrong_arguments(job, Definition(task.function, Definition(task.function) if is_bound else None))
    if not fault:
        return job
    if task.options.get("base") is not None:  # its `apply_async` may add some
        fault = replace(fault, proved=False)
    return _unconsumed(job, fault)


@memoized
def function_at(at: Expr, name: str) -> Expr | None:
    """The function that a path leads to, also where the path leaves out the outermost packages."""
    files = at.program.files
    module_name, _, function = name.rpartition(".")
    if not DOTTED_NAME.fullmatch(name):
        return None
    place = files.find_function(name, at.module.path)
    if place:
        paths = [place.file]
    else:
        tail = "/" + module_name.replace(".", "/")
        paths = [path for path in files.containing(f"def {function}(") if stem_of(path).endswith(tail)]
    if len(paths) != 1:
        return None
    values = defined_in(file_root(at.program, paths[0]), function)
    if len(values) == 1 and isinstance(values[0], Definition) and not values[0].is_class:
        return values[0].at
    return None


def _why_misnamed(name: str, function: Expr) -> str | None:
    """Why the function that the name leads to is not registered under that name."""
    short_name, path = name_of(function.node), function.module.path
    task = task_of(function)
    if not task and not decorators(function.node):
        return f"`{short_name}` in {path} is a plain function, without a task decorator"
    if not task:
        return None
    own_name = unwrap_enum(task.options.get("name"))
    if isinstance(own_name, str):
        return f"`{short_name}` in {path} is registered as {own_name}"
    if own_name is None:  # "tasks.bill", where the worker imports shop/tasks.py as shop.tasks
        root = stem_of(path).removesuffix(name.rpartition(".")[0].replace(".", "/"))
        real_root = startup(function.program).other_root(path, root)
        if real_root is not None:
            module = stem_of(path).removeprefix(real_root).replace("/", ".")
            return f"`{short_name}` in {path} is registered as {module}.{short_name}"
    return None


def _is_handed_on(function: Expr) -> bool:
    """`app.task(bill)`, or `for function in (bill, mail): ...`, may make a task of it elsewhere."""
    for mention in mentions(function.program, name_of(function.node), then=r"\s*[,)\]}]"):
        use = whole_reference(mention.node)
        is_listed = use.parent is not None and use.parent.type in ("list", "tuple", "set", "pair")
        if mention.node.type == "identifier" and (call_taking(use) or is_listed):
            return True
    return False


def _why_undefined(name: str, at: Expr) -> str | None:
    """Only a name that points into the project's own code can be judged: any other may be another service's."""
    if name.isidentifier():
        return _why_not_bare(name, at.program)
    if not DOTTED_NAME.fullmatch(name) or at.program.files.find_function(name, at.module.path):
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


def _why_not_bare(name: str, program: PythonProgram) -> str | None:
    """For "bill", where the project has a task `bill`, whose name starts with its module's."""
    for path in program.files.containing(f"def {name}("):
        for value in defined_in(file_root(program, path), name):
            task = task_of(value.at) if isinstance(value, Definition) else None
            if task and task.options.get("name") is None:
                return f"`{name}` in {path} is registered as {task.function.module.name}.{name}"
    return None


def _may_be_given(name: str, program: PythonProgram) -> bool:
    files = program.files
    is_partly_unread = files.tree.problems or any(path.endswith(".py") for path in files.tree.excluded)
    if is_partly_unread or program.contains(*RENAME_TASKS):
        return True
    module_name, _, function = name.rpartition(".")
    # A task in the module that is run as a script is named after the application: "shop.bill" for Celery("shop").
    if module_name and "." not in module_name:
        sources = [files.sources[path] for path in files.containing(f"def {function}(")]
        if any(b"Celery(" in source or b"__main__" in source for source in sources):
            return True
    # The name as a string that is neither an entry's task nor a key: @register("shop.tasks.bill").
    other_use = re.compile(rb"(?<!task=)(?<!task['\"]: )(?<!task['\"]:)['\"]%s['\"](?!\s*:)" % re.escape(name.encode()))
    if any(other_use.search(files.sources[path]) for path in files.containing(name)):
        return True
    return any(given == name or not isinstance(given, str) for given in _given_names(program))


@memoized
def _given_names(program: PythonProgram) -> list[Value]:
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
