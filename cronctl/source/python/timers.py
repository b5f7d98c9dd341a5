"""Work that repeats outside the scheduler: a `threading.Timer` that sets itself again, or an endless sleep loop."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from cronctl.jobs import Observation, Sign
from cronctl.source.python.declarations import PythonJob
from cronctl.source.python.lang.arguments import arguments_of, parameters
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.references import calls_of
from cronctl.source.python.lang.syntax import (
    BRANCHES,
    FUNCTIONS,
    LOOPS,
    ancestors,
    contains,
    descendants_in_scope,
    enclosing,
    enclosing_function,
    field,
    first_child,
    last_name,
    line,
    name_of,
    parent,
    quoted,
    returns_before,
    text,
)
from cronctl.source.python.lang.values import Definition, Expr, ExternalName, as_seconds, file_root

SLEEPS = {f"{library}.sleep" for library in ("anyio", "asyncio", "eventlet", "gevent", "time", "trio")}
# `True`, `not stop.is_set()` or `self._running`
SHUTDOWN = r"[\w.]*(?:stop|shut|exit|quit|clos|terminat|cancel)[\w.]*"
UNTIL_SHUTDOWN = re.compile(rf"(?i)True|1|not {SHUTDOWN}(?:\(.*\))?|(?:self\.)?_*(?:is_|keep_)?running")
WAITS_FOR_SHUTDOWN = re.compile(rf"(?i)wait_for\(\s*{SHUTDOWN}\.wait\(\)")
KEEPS_TIME = re.compile(r"time|monotonic|now|utcnow|timedelta|total_seconds|is_set|min|max|int|range")
# `time.time() >= next_run` or `now - last_run > interval`
IS_DUE = re.compile(r"(?i)^(?=.*[<>])(?=.*(?:\bnow|time\(|monotonic\(|elapsed))")
UNLESS_LIMITED = re.compile(r"\w+ is None or ")  # `limit is None or runs < limit`
SHUTDOWN_ERRORS = re.compile(r"CancelledError|KeyboardInterrupt|SystemExit")
CONNECTION_PARAMETERS = {"conn", "connection", "reader", "request", "sock", "socket", "websocket", "writer", "ws"}
SHORTEST_PERIOD = 1  # seconds; a loop that sleeps less is draining something, not keeping time


def find_timers(program: PythonProgram, jobs: list[PythonJob]) -> Iterator[Observation]:
    handlers = {job.task_value.at.node for job in jobs if isinstance(job.task_value, Definition)}
    found = [
        (timer, "threading.Timer", f"`{name_of(callback.at.node)}` sets this timer again each time that it fires")
        for timer, callback in rearmed_timers(program, program.files.containing("Timer"))
    ]
    waiting = {*program.files.containing("sleep"), *program.files.containing(".wait(")}
    for loop, pause in sleep_loops(program, [path for path in program.files.containing("while ") if path in waiting]):
        evidence = f"it does its work, waits in {quoted(pause.node)} and repeats"
        found.append((loop, f"while {loop.field('condition').text}", evidence))
    for at, subject, evidence in found:
        if handlers.isdisjoint(ancestors(at.node)):
            yield Observation(
                sign=Sign.UNMANAGED_TIMER, file=at.module.path, line=line(at.node), subject=subject, evidence=evidence
            )


def rearmed_timers(program: PythonProgram, paths: Sequence[str]) -> Iterator[tuple[Expr, Definition]]:
    """`def tick(): ...; Timer(60, tick).start()`: the timer, and what it calls."""
    for timer in calls_of(program, "Timer", paths):
        function = enclosing_function(timer.node)
        if not function or timer.field("function").value != ExternalName("threading.Timer") or _is_retry(timer.node):
            continue
        callback = arguments_of(timer).get("function", 1)
        if isinstance(callback, Definition) and (callback.at.node == function or _always_calls(callback, function)):
            yield timer, callback


def _always_calls(callback: Definition, function: Node) -> bool:
    for call in descendants_in_scope(callback.at.node, "call"):
        if last_name(call) == name_of(function) and not _is_retry(call):
            callee = callback.at.at(call).field("function").value
            if isinstance(callee, Definition) and callee.at.node == function:
                return True
    return False


def _is_retry(node: Node) -> bool:
    """Whether it only happens after a failure, or under a condition other than that the process goes on."""
    for outer in ancestors(node):
        if outer.type in FUNCTIONS:
            return not all(map(_is_at_shutdown, returns_before(node, outer)))
        if outer.type == "except_clause":
            return True
        if outer.type in BRANCHES and not UNTIL_SHUTDOWN.fullmatch(text(field(outer, "condition"))):
            return True
    return False


def _is_at_shutdown(jump: Node) -> bool:
    """`except CancelledError: return`, `if stop.is_set(): break`, or `await wait_for(stop.wait(), 60); break`."""
    if WAITS_FOR_SHUTDOWN.search(text(jump.prev_named_sibling)):
        return True
    guard = enclosing(jump, "except_clause", "if_statement")
    if not guard:
        return False
    if guard.type == "except_clause":
        return SHUTDOWN_ERRORS.search(text(first_child(guard))) is not None
    condition = text(field(guard, "condition"))
    opposite = condition.removeprefix("not ") if condition.startswith("not ") else f"not {condition}"
    return UNTIL_SHUTDOWN.fullmatch(opposite) is not None


def sleep_loops(program: PythonProgram, paths: Sequence[str]) -> Iterator[tuple[Expr, Expr]]:
    """`while True: work(); sleep(60)`: the loop, and its wait."""
    for path in paths:
        root = file_root(program, path)
        for keyword in root.module.matches(rb"\bwhile\b"):
            loop = root.at(parent(keyword))
            if keyword.type != "while" or not _is_endless(loop.node):
                continue
            for pause in pauses(loop)[:1]:
                yield loop, loop.at(pause)


def _is_endless(loop: Node) -> bool:
    """A loop that can end by itself retries or waits for something. One that serves a connection ends with it."""
    function = enclosing_function(loop)
    if function and CONNECTION_PARAMETERS & parameters(function).keys():
        return False
    condition = text(field(loop, "condition"))
    if not UNTIL_SHUTDOWN.fullmatch(condition) and not UNLESS_LIMITED.match(condition):
        return False
    jumps = descendants_in_scope(loop, "break_statement", "return_statement", "raise_statement", "yield")
    exits = [jump for jump in jumps if jump.type != "break_statement" or enclosing(jump, *LOOPS) == loop]
    return all(_is_at_shutdown(jump) or _is_optional_reraise(jump) for jump in exits)


def _is_optional_reraise(jump: Node) -> bool:
    """`except Exception: if raise_exceptions: raise`."""
    guard = enclosing(jump, "except_clause", "if_statement")
    if jump.type != "raise_statement" or not guard or not enclosing(guard, "except_clause"):
        return False
    return field(guard, "condition").type == "identifier"


def pauses(loop: Expr) -> list[Node]:
    """What times each turn of a loop that does some work: a wait, a loop of short waits, or a test of the clock."""
    calls = list(descendants_in_scope(field(loop.node, "body"), "call"))
    waits = [call for call in descendants_in_scope(loop.node, "call") if _is_wait(loop.at(call))]
    if not waits or not _does_work(calls, waits):
        return []
    found = [wait for wait in waits if enclosing(wait, *LOOPS) == loop.node and _is_long(loop.at(wait))]
    for inner in descendants_in_scope(loop.node, *LOOPS):  # for _ in range(interval): sleep(1)
        slices = [wait for wait in waits if contains(inner, wait) and not _is_guarded(wait, inner)]
        inner_calls = list(descendants_in_scope(field(inner, "body"), "call"))
        if slices and _counts_time(inner) and not _does_work(inner_calls, slices):
            found.append(inner)
    found = [pause for pause in found if not _is_guarded(pause, loop.node)]
    tests = [field(branch, "condition") for branch in descendants_in_scope(loop.node, "if_statement")]
    return found or [test for test in tests if IS_DUE.search(text(test)) and enclosing(test, *LOOPS) == loop.node][:1]


def _counts_time(inner: Node) -> bool:
    """`while time() < deadline` and `while waited < 60: waited += 1` do. `while queue.full()` waits for something."""
    if inner.type == "for_statement" or IS_DUE.search(text(field(inner, "condition"))):
        return True
    return any(descendants_in_scope(inner, "augmented_assignment"))


def _does_work(calls: list[Node], waits: list[Node]) -> bool:
    others = [call for call in calls if not any(contains(wait, call) for wait in waits)]
    return not all(KEEPS_TIME.fullmatch(last_name(call)) for call in others)


def _is_guarded(wait: Node, loop: Node) -> bool:
    """`if not items: sleep(5)` is. `if stop.wait(5): break` is not, since the wait is in the test."""
    for guard in ancestors(wait):
        if guard == loop:
            break
        condition = guard.child_by_field_name("condition")
        if guard.type in (*BRANCHES, "except_clause") and not (condition and contains(condition, wait)):
            return True
    return False


def wait_length(call: Expr) -> Expr | None:
    """The argument of one of Python's own waits: `time.sleep(60)`, `stop.wait(60)` or `wait_for(stop.wait(), 60)`."""
    name = last_name(call.node)
    if name == "sleep":
        callee = call.field("function").value
        if isinstance(callee, ExternalName) and callee.name in SLEEPS:
            return arguments_of(call).first()
    elif name == "wait" and UNTIL_SHUTDOWN.fullmatch(f"not {call.text}"):
        return arguments_of(call).first()
    elif name == "wait_for" and WAITS_FOR_SHUTDOWN.search(call.text):
        return arguments_of(call).find("timeout", 1)
    return None


def _is_wait(call: Expr) -> bool:
    """The project may have one of its own, such as `self._interruptible_sleep(60)`."""
    if wait_length(call):
        return True
    return "sleep" in last_name(call.node) and isinstance(call.field("function").value, Definition)


def _is_long(wait: Expr) -> bool:
    length = wait_length(wait)
    seconds = length and as_seconds(length.value, length)
    return not isinstance(seconds, int | float) or seconds >= SHORTEST_PERIOD
