"""Whether a callback runs work that it is handed, as a registry's does, or work of its own."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl.source.spec import Unknown, UnknownKind
from cronctl.source.typescript.lang.calls import class_behind
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.loops import entries_of, looped_over
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    FUNCTIONS,
    argument_nodes,
    call_taking,
    called_name,
    callee,
    field,
    name_of,
    receiver,
    text,
    unwrap,
)
from cronctl.source.typescript.lang.values import Expression, Record

WORK_NAME = re.compile(
    r"(?i)[_#]?(?:run|exec(?:ute)?|handler?|fn|func(?:tion)?|task|job|work|action|process|(?:on)?tick)\w*"
)
JOBS_NAME = re.compile(r"(?i)job|task|schedul|cron")
PASSES_CONTROL = {"then", "finally", "setTimeout", "setImmediate"}
MAX_FUNCTIONS = 30


def handed_work(evaluator: Evaluator, callback: Expression) -> Expression | None:
    """`work` in `() => work()`, `job.run`, or `this.execute`, where a caller, a loop or a subclass gives it."""
    around = callback.file.ancestors(callback.node)
    for name, binder in _unknown_work(evaluator, callback):
        if (class_behind(binder) or binder).node in around:
            return name
    return None


def runs_stored_jobs(evaluator: Evaluator, callback: Expression) -> bool:
    """`for (const job of this.jobs) if (isDue(job)) job.run()`, where other code adds to `jobs`."""
    for _, binder in _unknown_work(evaluator, callback):
        iterable = looped_over(binder)
        entries = entries_of(evaluator, iterable) if iterable else None
        is_added_to = isinstance(entries, Record) and entries.possible
        is_changed = isinstance(entries, Unknown) and entries.kind is UnknownKind.CHANGED  # job.lastRun = now
        if iterable and (is_added_to or is_changed) and JOBS_NAME.search(text(iterable.node)):
            return True
    return False


def _unknown_work(evaluator: Evaluator, callback: Expression) -> Iterator[tuple[Expression, Expression]]:
    """Each name of work that the callback runs, with the function, loop or class that gives it."""
    for name, call in reached(callback):
        is_plain = name.node.type == "identifier" or text(field(name.node, "object")) == "this"
        is_only_run = is_plain and not argument_nodes(call)  # `onData(rows)` reports a result
        if not is_only_run and not WORK_NAME.fullmatch(text(field(name.node, "property") or name.node)):
            continue
        value = evaluator.value(name)
        if not isinstance(value, Unknown) or not value.needs:
            continue
        binder: Expression = value.needs
        if call_taking(binder.node) and not looped_over(binder):  # the `resolve` of `new Promise((resolve) => ...)`
            continue
        yield name, binder


def reached(callback: Expression) -> Iterator[tuple[Expression, Node | None]]:
    """What a callback calls, also through the functions of its file: each name, with its call if it has one."""
    file = callback.file
    pending: list[tuple[Node, Node | None]] = [(callback.node, None)]
    seen: set[Node] = set()
    for node, call in pending:  # it grows as functions are entered
        name = without_bind(node)
        function = local_function(callback._replace(node=name))
        if name.type == "statement_block":  # a loop's body
            function = name
        elif name.type not in FUNCTIONS:
            yield callback._replace(node=name), call
        if function is None or function in seen or len(seen) >= MAX_FUNCTIONS:
            continue
        seen.add(function)
        for inner in file.descendants(function, {"call_expression"}):
            pending.append((callee(inner) or inner, inner))
            if called_name(inner) in PASSES_CONTROL:  # work().finally(tick)
                pending += [(argument, None) for argument in argument_nodes(inner)[:1]]


def local_function(name: Expression) -> Node | None:
    """The function that is written here, or that `tick` or `this.tick` names in this file."""
    file, node, _ = name
    declaration: Node | None = node
    if node.type == "identifier":
        variable = file.lookup(node)
        declaration = variable.node if variable and variable.kind == "declared" else None
        if variable is None:  # (function tick() { ... })()
            declaration = next((outer for outer in file.ancestors(node) if name_of(outer) == text(node)), None)
    elif text(field(node, "object")) == "this":
        declaration = file.members(file.enclosing(node, CLASSES) or node).get(text(field(node, "property")))
    declaration = unwrap(field(declaration, "value")) or declaration
    if declaration and declaration.type in FUNCTIONS:
        return declaration
    return None


def without_bind(node: Node) -> Node:
    node = unwrap(node) or node
    if node.type == "call_expression" and called_name(node) == "bind":
        return receiver(node) or node
    return node
