"""Endless loops that sleep, as in `while (this.running) { await work(); await sleep(ms); }`, and for how long."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.spec import Unknown, UnknownKind
from cronctl.source.typescript.lang import durations
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import (
    FUNCTIONS,
    argument_nodes,
    called_name,
    callee,
    children,
    excerpt,
    field,
    text,
    unwrap,
)
from cronctl.source.typescript.lang.values import Declaration, Expression, External, Value, array

UNTIL_SHUTDOWN = re.compile(r"\((?i:true|![\w.#]*(?:stop|shut|abort|clos|cancel)\w*|[\w.#]*(?:running|active))\)")
SLEEP = re.compile(r"(?i:sleep|delay|wait|pause|timer|setTimeout(?:Promise)?)")
THEN_SLEEPS = rf"(?s:.{{0,2000}}?)await (?:[\w.]*{SLEEP.pattern}\(|new Promise)"
# A file is parsed only if it has one of these words, and its pattern.
LOOP_PATTERNS = {
    b"while (": re.compile(rf"while {UNTIL_SHUTDOWN.pattern}{THEN_SLEEPS}".encode()),
    b"for (;;)": re.compile(rf"for \(;;\){THEN_SLEEPS}".encode()),
}
LOOPS = {"while_statement", "for_statement", "for_in_statement", "do_statement"}
EXITS = {"return_statement", "throw_statement", "yield_expression"}
TEMPORAL = "@temporalio/workflow"
MAX_SLEEP_DEPTH = 3


class SleepLoop(NamedTuple):
    loop: Expression
    body: Expression
    pauses: list[Expression]  # the calls that sleep in each turn


def sleep_loops(file: File) -> Iterator[SleepLoop]:
    for word, pattern in LOOP_PATTERNS.items():
        if not pattern.search(file.data):
            continue
        for keyword in file.occurrences(word.split()[0].decode()):
            loop = Expression(file, keyword.parent or keyword)
            body = loop.field("body")
            if not body or not _is_endless(loop):
                continue
            pauses = [_pause(file, statement) for statement in _steps(body.node)]
            if any(pauses):
                yield SleepLoop(loop, body, [Expression(file, pause) for pause in pauses if pause])


def _is_endless(loop: Expression) -> bool:
    condition = text(field(loop.node, "condition"))
    if not UNTIL_SHUTDOWN.fullmatch(condition) and not text(loop.node).startswith("for (;;)"):
        return False
    return not any(loop.file.descendants(loop.node, EXITS, into_functions=False)) and not _jumps(loop, "break")


def _jumps(loop: Expression, keyword: str) -> bool:
    """Whether it has a `break` or `continue` that is its own, and not an inner loop's."""
    return any(
        field(jump, "label") or loop.file.enclosing(jump, LOOPS) == loop.node
        for jump in loop.file.descendants(loop.node, {f"{keyword}_statement"}, into_functions=False)
    )


def _steps(block: Node | None) -> Iterator[Node]:
    """The statements of each turn in which nothing fails."""
    for statement in children(block):
        if statement.type == "try_statement":
            yield from _steps(field(statement, "body"))
            yield from _steps(field(field(statement, "finalizer"), "body"))
        else:
            yield statement


def _pause(file: File, statement: Node) -> Node | None:
    """`await sleep(ms)`, or the timer of `await new Promise((done) => setTimeout(done, ms))`."""
    if not text(statement).startswith("await "):
        return None
    call = unwrap(statement.named_children[0]) or statement
    if called_name(call) == "Promise":
        return next(filter(_is_timeout, file.descendants(call, {"call_expression"})), None)
    if _is_sleep(call):
        return call
    return None


def _is_timeout(call: Node) -> bool:
    return called_name(call) == "setTimeout" and len(argument_nodes(call)) == 2


def _is_sleep(call: Node) -> bool:
    return bool(SLEEP.fullmatch(called_name(call))) and len(argument_nodes(call)) == 1


def length_given(pause: Expression) -> Expression:
    return pause._replace(node=argument_nodes(pause.node)[-1])


def is_temporal(evaluator: Evaluator, call: Expression, name: str) -> bool:
    return evaluator.value(call.at(callee(call.node))) == External(TEMPORAL, (name,))


def in_milliseconds(evaluator: Evaluator, pause: Expression, length: Value, depth: int = 0) -> Value:
    """The project's own `sleep` may take seconds, and Temporal's takes the text of `ms` too."""
    if is_temporal(evaluator, pause, "sleep"):
        return _from_text(length)
    function = evaluator.value(pause.at(callee(pause.node)))
    if not isinstance(function, Declaration) or not _is_sleep(pause.node):
        return length
    calls = function.file.descendants(function.node, {"call_expression"})
    inner = [call for call in calls if _is_timeout(call) or _is_sleep(call)]
    if len(inner) != 1 or depth >= MAX_SLEEP_DEPTH:
        return Unknown(UnknownKind.UNSUPPORTED, f"the unit of {excerpt(callee(pause.node))} is not known")
    timer = Expression(function.file, inner[0], {**function.frames, function.node.id: array([length])})
    return in_milliseconds(evaluator, timer, evaluator.resolve(length_given(timer)), depth + 1)


def _from_text(length: Value) -> Value:
    if isinstance(length, Unknown) and isinstance(length.default, str):
        return replace(length, default=durations.from_text(length.default))
    if isinstance(length, str):
        return durations.from_text(length) or Unknown(UnknownKind.UNSUPPORTED, f"cronctl does not read `{length}`")
    return length


def turns_by_the_clock(evaluator: Evaluator, found: SleepLoop) -> bool:
    """Whether a workflow's loop is one job, which only its sleep paces."""
    loop = found.loop
    for function in loop.file.ancestors(loop.node):
        if function.type in FUNCTIONS and loop.file.scope(function):  # follow(id): a workflow for each call
            return False
    if _jumps(loop, "continue"):  # if (await next()) continue: it drains a queue, and sleeps when that is empty
        return False
    calls = [loop._replace(node=call) for call in loop.file.descendants(loop.node, {"call_expression"})]
    waits = [call for call in calls if any(is_temporal(evaluator, call, name) for name in ("sleep", "condition"))]
    has_work = len(list(_steps(found.body.node))) > 1  # else it only stays open for signals
    return has_work and len(waits) == len(found.pauses) == 1
