"""Repeating timers whose work comes from their callers or subclasses, and Temporal workflows that loop."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl import schedulers
from cronctl.source.files import MAX_PARSED_BYTES
from cronctl.source.search import holds, paths_holding
from cronctl.source.spec import Framework, JobSpec
from cronctl.source.typescript.lang.classes import constructor_of
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    FUNCTIONS,
    argument_nodes,
    call_of,
    call_taking,
    called_name,
    callee,
    field,
    name_of,
    text,
)
from cronctl.source.typescript.lang.values import NO_FRAMES, Expression, Frames
from cronctl.source.typescript.lang.writes import assignments
from cronctl.source.typescript.options import JobOptions
from cronctl.source.typescript.registries.naming import NAME_PARAMETER, name_in_scope
from cronctl.source.typescript.registries.sleep_loops import (
    LOOP_PATTERNS,
    UNTIL_SHUTDOWN,
    SleepLoop,
    in_milliseconds,
    is_temporal,
    length_given,
    sleep_loops,
    turns_by_the_clock,
)
from cronctl.source.typescript.registries.work import handed_work, local_function, reached, runs_stored_jobs
from cronctl.source.typescript.server import is_server_code
from cronctl.source.typescript.sites import Site, Slot

# A file is parsed only if it has one of these words, and its pattern.
PATTERNS = {
    b"setInterval": re.compile(rb"setInterval\("),
    b"setTimeout": re.compile(rb"setTimeout\((?<!\.setTimeout\()(?!(?:resolve|res|r|done)\b)"),
    **LOOP_PATTERNS,
}
NO_JOB = re.compile(r"(?i)^set(?:Interval|Timeout)$|keep_?alive")  # the first is a sandbox's stand-in
AFTER_AN_EVENT = {"catch", "on", "once", "addEventListener", "Promise"}


class TimerSite(Site):
    is_registry = True

    def options(self, frames: Frames = NO_FRAMES) -> JobOptions:
        options = super().options(frames)
        if "every" in options:
            options["every"] = in_milliseconds(self.evaluator, self.call._replace(frames=frames), options["every"])
        return options

    def runs_as(self, spec: JobSpec) -> tuple[str, ...] | None:
        return None if isinstance(spec.name, str) else ()

    def why_not_started(self) -> str | None:
        if self.scheduler == schedulers.TEMPORAL:
            return "a workflow runs only if something starts it"
        return None


class WorkflowSite(TimerSite):
    is_registry = False


def _find(evaluator: Evaluator) -> Iterator[Site]:
    program = evaluator.program
    for path in paths_holding(program.sources, *PATTERNS):
        data = program.sources[path]
        may_repeat = any(holds(data, word) and pattern.search(data) for word, pattern in PATTERNS.items())
        if may_repeat and len(data) <= MAX_PARSED_BYTES and is_server_code(program, path):
            yield from _sites(evaluator, program.file(path))


def _sites(evaluator: Evaluator, file: File) -> Iterator[Site]:
    found = [_registry(evaluator, *timer) for timer in (*_intervals(file), *_rearmed_timeouts(file))]
    for loop in sleep_loops(file):
        pause = loop.pauses[-1]
        period = length_given(pause)
        if len(loop.pauses) > 1:  # no one of them is the period, and the loop has no value
            period = loop.loop
        found.append(_registry(evaluator, pause, loop.body, period) or _workflow(evaluator, loop))
    for site in filter(None, found):
        holder = file.enclosing(site.call.node, FUNCTIONS) or file.root
        if not NO_JOB.search(name_of(holder) or text(field(holder.parent, "key"))):
            yield site


def _registry(evaluator: Evaluator, timer: Expression, callback: Expression, period: Expression) -> Site | None:
    work = handed_work(evaluator, callback)
    if work:
        slots = {"every": Slot(_usual(period)), "handler": Slot(callback), "name": _name(timer, work)}
    elif runs_stored_jobs(evaluator, callback):  # its period is not theirs, so it is only a notice
        slots = {}
    else:
        return None
    return TimerSite(evaluator, timer, called_name(timer.node), _scheduler(evaluator, timer), slots)


def _workflow(evaluator: Evaluator, loop: SleepLoop) -> Site | None:
    """Elsewhere a loop with work of its own may as well retry, reconnect or idle, as a bare `setInterval` may."""
    pause = loop.pauses[0]
    if not is_temporal(evaluator, pause, "sleep") or not turns_by_the_clock(evaluator, loop):
        return None
    return WorkflowSite(evaluator, pause, "sleep", schedulers.TEMPORAL, {"every": Slot(length_given(pause))})


def _scheduler(evaluator: Evaluator, timer: Expression) -> schedulers.SchedulerKind:
    if is_temporal(evaluator, timer, "sleep"):
        return schedulers.TEMPORAL
    return schedulers.NODE_TIMER


Timer = tuple[Expression, Expression, Expression]  # the call, what it runs, and how long it waits


def timer_calls(file: File, function: str) -> Iterator[Expression]:
    """Of the platform's `setInterval` or `setTimeout`."""
    for name in file.occurrences(function):
        call = call_of(name)
        is_global = call and text(callee(call)) in (function, f"global.{function}", f"globalThis.{function}")
        if call and is_global:
            yield Expression(file, call)


def _timers(file: File, function: str) -> Iterator[Timer]:
    for timer in timer_calls(file, function):
        callback, period = timer.argument(0), timer.argument(1)
        if callback and period:
            yield timer, callback, period


def _intervals(file: File) -> Iterator[Timer]:
    return (found for found in _timers(file, "setInterval") if not _ends_by_itself(found[0]))


def _ends_by_itself(timer: Expression) -> bool:
    """A poll clears itself, and a heartbeat is cleared when its work ends. A returned `stop` leaves it running."""
    file = timer.file
    function = file.enclosing(timer.node, FUNCTIONS)
    for clear in file.occurrences("clearInterval", function):
        around = file.ancestors(clear)
        is_later = clear.start_byte > timer.node.start_byte
        if is_later and (
            timer.node in around or file.enclosing(clear, FUNCTIONS) == function or _is_on_event(file, clear)
        ):
            return True
    return _is_on_event(file, timer.node)


def _is_on_event(file: File, node: Node) -> bool:
    """After a failure, as a retry is, or for one connection or promise."""
    for outer in file.ancestors(node):
        call = call_taking(outer)
        is_at_shutdown = call is not None and "SIG" in text(field(call, "arguments"))[:10]
        if outer.type == "catch_clause" or (call and called_name(call) in AFTER_AN_EVENT and not is_at_shutdown):
            return True
    return False


def _rearmed_timeouts(file: File) -> Iterator[Timer]:
    """`tick() { work(); setTimeout(() => this.tick(), ms) }`."""
    for timer, callback, period in _timers(file, "setTimeout"):
        if _is_on_event(file, timer.node) or _is_conditional(timer):
            continue
        around = file.ancestors(timer.node)
        for name, call in reached(callback):
            holder = local_function(name)
            if holder and holder in around and not _is_on_event(file, name.node) and not _counts_down(call):
                yield timer, callback, _passed(period, holder, call)
                break


def _is_conditional(timer: Expression) -> bool:
    """`if (!done) setTimeout(...)` waits for something. `if (this.running)` does not."""
    for outer in timer.file.ancestors(timer.node):
        if outer.type == "if_statement" and not UNTIL_SHUTDOWN.fullmatch(text(field(outer, "condition"))):
            return True
        if outer.type in FUNCTIONS and not call_taking(outer):
            break
    return False


def _counts_down(call: Node | None) -> bool:
    """`retry(work, attempts - 1)`."""
    return any(argument.type in ("binary_expression", "update_expression") for argument in argument_nodes(call))


def _passed(period: Expression, holder: Node, rearming: Node | None) -> Expression:
    """In `next(delay) { setTimeout(..., delay) }`, the period is what the call after each run passes."""
    parameter = period.file.lookup(period.node) if period.node.type == "identifier" else None
    if not rearming or not parameter or parameter.node != holder or holder in period.file.ancestors(rearming):
        return period
    position = parameter.keys[0]
    if len(parameter.keys) > 1 or not position.isdecimal():
        return period
    return period._replace(node=rearming).argument(int(position)) or period


def _usual(period: Expression) -> Expression:
    """After `let delay = this.every; if (isBehind) delay = 0`, a run only sometimes asks for another delay."""
    file = period.file
    variable = file.lookup(period.node) if period.node.type == "identifier" else None
    initial = field(variable.node, "value") if variable and not variable.steps else None
    if not variable or not initial or initial.type == "number" or variable.is_top_level:
        return period
    for _, assignment in assignments(file, variable.name, variable.scope):
        branch = file.enclosing(assignment, {"if_statement", "catch_clause"})
        if not branch or branch.start_byte < variable.node.start_byte or field(branch, "alternative"):
            return period
    return period._replace(node=initial)


def _name(timer: Expression, work: Expression) -> Slot:
    """The `name` of the object that has the work, or else a parameter such as `id`."""
    owner = work.field("object")
    if owner and text(owner.node) != "this":
        return Slot(owner, "name")
    file = timer.file
    given_name = name_in_scope(timer)
    if given_name:
        return Slot(given_name)
    constructor = constructor_of(file.enclosing(timer.node, CLASSES) or file.root)
    if owner and constructor and not local_function(work):  # new Task('sync', 1000, run)
        given = file.scope(constructor)
        if text(field(work.node, "property")).strip("_#") in given:
            return next((Slot(owner, name) for name in given if NAME_PARAMETER.fullmatch(name)), Slot(None))
    return Slot(None)


TIMERS = Framework(title="the project's own timer registries", trigger_words=tuple(PATTERNS), find=_find)
