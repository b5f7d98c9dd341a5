"""How often an endless loop does its work."""

import re

from tree_sitter import Node

from cronctl.source.python.lang.operators import compute, operand
from cronctl.source.python.lang.syntax import contains, descendants_in_scope, field, last_name, precedes, text
from cronctl.source.python.lang.values import Expr, Value
from cronctl.source.python.timers import pauses, wait_length
from cronctl.source.spec import Unknown, UnknownKind

# `now >= next_run`, `turns % 60 == 0` or `job.is_due()`, but not `len(rows) > 0`
MAY_SKIP_TURNS = re.compile(r"(?i)^(?!len\().*[<>%]|due|should_run|\.(?:hour|minute)\b")


def loop_period(loop: Expr, work: Node) -> Value:
    """Seconds, a timedelta, or why it is not known."""
    tests = _tests_before(work, loop.node)
    if tests:  # the wait then only says how often it looks
        return _unknown_period(loop.at(tests[0]))
    pause, *others = map(loop.at, pauses(loop.root.at(loop.node)))  # as they were found, whatever a caller passes
    if others:
        return Unknown(UnknownKind.UNSUPPORTED, "its loop waits more than once in each turn")
    if pause.node.type == "for_statement":
        return _sum_of_slices(pause)
    if pause.node.type == "while_statement":
        return _unknown_period(pause.field("condition"))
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


def _unknown_period(at: Expr) -> Value:
    return at.unknown("decides how long its loop waits", UnknownKind.UNSUPPORTED)
