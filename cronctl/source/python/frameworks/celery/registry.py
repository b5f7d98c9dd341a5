"""The function behind a task's name."""

import re
from dataclasses import replace
from typing import NamedTuple

from cronctl.source.python.declarations import PythonJob
from cronctl.source.python.lang.arguments import arguments_of
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import decorated_definition, decorators, last_name
from cronctl.source.python.lang.values import Arguments, Definition, Expr, ExternalName, file_root, unwrap_enum
from cronctl.source.search import paths_holding

NAMES_A_TASK = re.compile(rb"task\((?:[^()]|\([^()]*\))*?\bname\s*=")


class Task(NamedTuple):
    function: Expr
    options: Arguments  # those of its decorator


@memoized
def task_of(function: Expr) -> Task | None:
    """Where Celery's own decorator makes a task of it: `@app.task` or `@shared_task(...)`."""
    for decorator in map(function.at, decorators(function.node)):
        callee = decorator.field("function")
        is_method = callee.node.type == "attribute" and last_name(callee.node) == "task"
        is_shared = isinstance(callee.value, ExternalName) and re.fullmatch(r"celery\..*task", callee.value.name)
        if (is_method and not isinstance(callee.value, Definition)) or is_shared:
            return Task(function, arguments_of(decorator) if decorator.node.type == "call" else Arguments())
    return None


def with_handler(job: PythonJob) -> PythonJob:
    name, program = unwrap_enum(job.task_value), job.at.program
    if not isinstance(name, str) or program.files.find_function(name, job.at.module.path):
        return job
    functions = functions_named(name, program)
    if len(functions) != 1:
        return job
    return replace(job, named_function=functions[0])


def functions_named(name: str, program: PythonProgram) -> list[Expr]:
    """Those with `@app.task(name=...)`. Most spell the name out, so the files that hold it are tried first."""
    naming = _files_naming_tasks(program)
    for paths in (paths_holding(naming, name.encode()), naming):
        found = [function for path in paths for function in _named_in(program, path).get(name, ())]
        if found:
            return found
    return []


@memoized
def _files_naming_tasks(program: PythonProgram) -> dict[str, bytes]:
    sources = program.files.sources
    return {path: sources[path] for path in program.files.containing("task(") if NAMES_A_TASK.search(sources[path])}


@memoized
def _named_in(program: PythonProgram, path: str) -> dict[str, list[Expr]]:
    root = file_root(program, path)
    by_name: dict[str, list[Expr]] = {}
    for keyword in map(root.at, root.module.identifiers("name")):
        if keyword.parent.node.type != "keyword_argument":
            continue
        call = keyword.parent.parent.parent
        function = decorated_definition(call.node)
        if function and last_name(call.node).endswith("task") and keyword.parent.field("name") == keyword:
            name = unwrap_enum(keyword.parent.field("value").value)
            if isinstance(name, str):
                by_name.setdefault(name, []).append(root.at(function))
    return by_name
