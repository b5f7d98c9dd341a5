"""What must hold for a statement to run, as the source spells it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from cronctl.jobs import State
from cronctl.source.python.declarations import PythonJob
from cronctl.source.python.lang.flow import branch_tests
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.modules import ParsedModule
from cronctl.source.python.lang.references import calls_of
from cronctl.source.python.lang.syntax import (
    FUNCTIONS,
    always_exits,
    ancestors,
    children,
    decorators,
    enclosing_function,
    enclosing_scope,
    field,
    name_of,
    one_line,
    precedes,
)
from cronctl.source.python.lang.values import Definition, Expr, as_bool

MAX_CALLER_DEPTH = 2
# These say how the process is started, or keep a job from being added twice. They switch nothing off.
NO_SWITCH = re.compile(r"""__name__ == ["']__main__["']|(?:not )?[\w.]+\.(?:running|get_job\([^()]*\))(?: is None)?""")


def with_condition(job: PythonJob) -> PythonJob:
    """Adds the job's own condition to the one under which its scheduler starts."""
    if job.registered is False or job.state in (State.DISABLED, State.PAUSED):
        return job
    parts = conditions_of(job.at)
    if job.condition:
        parts = [job.condition, *(part for part in parts if part not in job.condition)]
    if not parts:
        return job
    return replace(job, state=State.CONDITIONAL, condition=all_of(parts))


def all_of(conditions: list[str]) -> str:
    if len(conditions) == 1:
        return conditions[0]
    return " and ".join(f"({condition})" if " or " in condition else condition for condition in conditions)


def conditions_of(at: Expr, depth: int = 0) -> list[str]:
    """Outermost first, through a function's only call. Those that the source shows to hold are left out."""
    found = []
    for test, must_be in _tests_around(at.module, at.node):
        code = one_line(test)
        if NO_SWITCH.fullmatch(code) or as_bool(at.at(test).value) is must_be:
            continue
        if must_be:
            found.append(code)
        elif test.type == "not_operator":
            found.append(one_line(field(test, "argument")))
        else:
            found.append(f"not ({code})")
    function = enclosing_function(at.node)
    if function and depth < MAX_CALLER_DEPTH:
        calls = _calls_of_function(at.root.at(function))
        if len(calls) == 1:
            found += reversed(conditions_of(calls[0], depth + 1))
    return list(dict.fromkeys(reversed(found)))


def _tests_around(module: ParsedModule, node: Node) -> Iterator[tuple[Node, bool]]:
    """Innermost first, each with the value that it must have."""
    for outer in ancestors(node):
        if outer.type in FUNCTIONS and node == field(outer, "body"):
            return
        if outer.type == "if_statement" and node != field(outer, "condition"):
            yield from reversed(branch_tests(outer, node))
        elif outer.type == "conditional_expression":  # {...} if enabled else {}
            chosen, test, _ = children(outer)
            if node != test:
                yield test, node == chosen
        elif outer.type == "block":  # if not enabled: return
            for earlier in reversed(_early_returns(module, outer)):
                if precedes(earlier, node):
                    yield field(earlier, "condition"), False
        node = outer


@memoized
def _early_returns(module: ParsedModule, block: Node) -> list[Node]:
    return [statement for statement in children(block) if _is_early_return(statement)]


def _is_early_return(statement: Node) -> bool:
    if statement.type != "if_statement" or statement.child_by_field_name("alternative"):
        return False
    body = field(statement, "consequence")
    return always_exits(body) and children(body)[-1].type == "return_statement"


@memoized
def _calls_of_function(function: Expr) -> list[Expr]:
    """For a plain function of a module. A decorator or an instance may call any other."""
    if function.node.type == "lambda" or decorators(function.node) or enclosing_scope(function.node).type != "module":
        return []
    files, name = function.program.files, name_of(function.node)
    module_name = function.module.name.rpartition(".")[2].encode()
    paths = [path for path in files.containing(f"{name}(") if module_name in files.sources[path]]
    calls = calls_of(function.program, name, list(dict.fromkeys((function.module.path, *paths))))
    return [call for call in calls if call.field("function").value == Definition(function)]
