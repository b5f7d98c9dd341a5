"""How often an endless loop does its work."""

import re

from tree_sitter import Node

from cronctl.source.python.lang.operators import compute, operand
from cronctl.source.python.lang.syntax import (
    contains,
    descendants_in_scope,
    field,
    last_name,
    precedes,
    text,
)
from cronctl.source.python.lang.values import Expr, Value
from cronctl.source.python.timers import pauses, wait_length
from cronctl.source.spec import Unknown, UnknownKind

CLOCK = re.compile(r"[\w.]*\b(?:time|monotonic|now|utcnow)\([\w.]*\)")  # these count in seconds, or take a timedelta
# `now >= next_run`, `turns % 60 == 0` or `job.is_due()`, but not `len(rows) > 0`
MAY_SKIP_TURNS = re.compile(r"(?i)^(?!len\().*[<>%]|due|should_run|\.(?:hour|minute)\b")


def loop_period(loop: Expr, work: Node) -> Value:
    """Seconds, a timedelta, or why it is not known."""
    tests = _tests_before(work, loop.node)
    if tests:  # the wait then only says how often it looks
        return _until_deadline(loop.at(tests[0]), loop)
    pause, *others = map(loop.at, pauses(loop.root.at(loop.node)))  # as they were found, whatever a caller passes
    if others:
        return Unknown(UnknownKind.UNSUPPORTED, "its loop waits more than once in each turn")
    if pause.node.type == "for_statement":
        return _sum_of_slices(pause)
    if pause.node.type == "while_statement":
        return _until_deadline(pause.field("condition"), loop)
    length = wait_length(pause)
    if length:
        return length.value
    return _unknown_period(pause)


def _tests_before(work: Node, loop: Node) -> list[Node]:
    """`if now >= due: work()`, or `if now < due: continue` above it."""
    tests = []
    for branch in descendants_in_scope(loop, "if_statement"):
        skips = precedes(branch, work) and any(descendants_in_scope(branch, "continue_statement"))
        if (skips or contains(branch, work)) and MAY_SKIP_TURNS.search(text(field(branch, "condition"))):
            tests.append(field(branch, "condition"))
    return tests


def _sum_of_slices(inner: Expr) -> Value:
    """`for _ in range(interval): sleep(1)`."""
    turns = inner.field("right")
    counts = turns.field("arguments").children()
    lengths = [length for length in map(wait_length, map(inner.at, descendants_in_scope(inner.node, "call"))) if length]
    if last_name(turns.node) != "range" or len(counts) != 1 or len(lengths) != 1:
        return _unknown_period(turns)
    return compute(lambda count, length: count * length, inner, operand(counts[0]), operand(lengths[0]))


def _until_deadline(test: Expr, loop: Expr) -> Value:
    """`time() < deadline`, where the loop has `deadline = time() + interval`, or `time() - last >= interval`."""
    for comparison in (test, *map(test.at, descendants_in_scope(test.node, "comparison_operator"))):
        sides = comparison.children()
        if comparison.node.type != "comparison_operator" or len(sides) != 2:
            continue
        if _is_from_clock(sides[0], "-") and _is_set_to_clock(sides[0].field("right"), loop):
            return sides[1].value
        deadlines = [value for side in sides for value in _assigned_in(loop, side) if not _is_clock(value)]
        if len(deadlines) == 1 and _is_from_clock(deadlines[0], "+"):
            return deadlines[0].field("right").value
    return _unknown_period(test)


def _assigned_in(loop: Expr, name: Expr) -> list[Expr]:
    statements = map(loop.at, descendants_in_scope(loop.node, "assignment", "augmented_assignment"))
    return [statement.field("right") for statement in statements if statement.field("left").text == name.text]


def _is_from_clock(value: Expr, sign: str) -> bool:
    return value.field("operator").text == sign and _is_clock(value.field("left"))


def _is_set_to_clock(name: Expr, loop: Expr) -> bool:
    values = _assigned_in(loop, name)
    return len(values) == 1 and _is_clock(values[0])


def _is_clock(value: Expr) -> bool:
    """`time.time()`, or a variable such as `now` that is given it."""
    if value.node.type == "identifier":
        given = rf"(?m)\b{re.escape(value.text)} = {CLOCK.pattern}\s*$"
        return value.text in ("now", "current_time") and re.search(given.encode(), value.module.source) is not None
    return CLOCK.fullmatch(value.text) is not None


def _unknown_period(at: Expr) -> Value:
    return at.unknown("decides how long its loop waits", UnknownKind.UNSUPPORTED)
