"""A repeating timer whose work comes from its callers or subclasses. One that has work of its own is no registry."""

import re
from collections.abc import Collection, Iterator
from functools import partial

from tree_sitter import Node

from cronctl.jobs import PassedOver, Place
from cronctl.schedulers import PYTHON_TIMER
from cronctl.source.python.declarations import PythonJob, interval_schedule
from cronctl.source.python.lang.arguments import arguments_of, parameters
from cronctl.source.python.lang.attributes import attribute
from cronctl.source.python.lang.call_sites import CallSite, as_passed
from cronctl.source.python.lang.names import defined_in
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.references import Search, calls_of
from cronctl.source.python.lang.syntax import (
    FUNCTIONS,
    call_of,
    call_taking,
    children,
    descendants_in_scope,
    enclosing,
    enclosing_function,
    enclosing_scope,
    enclosing_scopes,
    field,
    last_name,
    line,
    name_of,
    qualified_name,
    text,
    whole_reference,
)
from cronctl.source.python.lang.values import CallResult, Definition, Expr, Text, as_bool, file_root
from cronctl.source.python.registries import may_hold_timer
from cronctl.source.python.registries.declared import is_inside
from cronctl.source.python.registries.periods import loop_period
from cronctl.source.python.timers import rearmed_timers, sleep_loops
from cronctl.source.python.wrappers import FUNCTION_FIELDS, deciding_function, declared_by, follow
from cronctl.source.spec import Unknown, unlisted_timer

WORK_NAME = re.compile(rf"_*(?:{'|'.join(FUNCTION_FIELDS)}|coro|job|work|action|target|run|execute|process|tick)\w*")
RUNS_ITS_ARGUMENT = ("run_in_threadpool", "to_thread", "run_in_executor", "submit", "spawn", "run_sync", "LoopingCall")
STARTS_ITS_ARGUMENT = ("Thread", "Process", "partial", "start_soon", "start_background_task")
JOBS_NAME = re.compile(r"(?i)job|task|schedul|cron")
FASTAPI_HELPERS = ("fastapi_utils.", "fastapi_restful.", "fastapi_utilities.")


def timer_jobs(program: PythonProgram, declared: Collection[str]) -> Iterator[PythonJob | PassedOver]:
    paths = [path for path, source in program.files.sources.items() if may_hold_timer(source)]
    timers = [(pause, loop) for loop, pause in sleep_loops(program, paths)]
    timers += [(timer, callback.at) for timer, callback in rearmed_timers(program, paths)]
    timers += _looping_calls(program, paths)
    unlisted = [timer for timer in _calls_later(program, paths) if _rearms_handed_work(timer)]
    for timer, body in timers:
        work = _handed_work(body, timer)
        if not work:
            if _runs_stored_jobs(body):
                unlisted.append(timer)
        elif not is_inside(timer, declared) and not _is_consumer(body, work, timer):
            for site, jobs in follow([timer], "", partial(_read, body.node, work)).items():
                if site != timer:
                    yield from jobs
                elif jobs:
                    unlisted.append(timer)
            holder = deciding_function(body.at(work).value, timer)
            if holder and holder.node.type in FUNCTIONS and _is_started_indirectly(holder):
                unlisted.append(timer)
    for timer in dict.fromkeys(unlisted):
        if not _is_beside(timer, declared):
            place = Place(timer.module.path, line(timer.node))
            yield unlisted_timer(place, qualified_name(enclosing_scope(timer.node)))
    yield from declared_by(program, "repeat_every", _fastapi_helper, paths)


def _is_consumer(loop: Expr, work: Node, timer: Expr) -> bool:
    """`message = queue.get(); handler(message)`, in a loop whose period no caller gives."""
    call = call_of(work)
    if not call or loop.node.type != "while_statement":
        return False
    bindings = descendants_in_scope(loop.node, "assignment", "for_statement")
    fetched = {text(field(binding, "left")) for binding in bindings}
    is_given_data = not fetched.isdisjoint(map(text, children(field(call, "arguments"))))
    return is_given_data and not deciding_function(loop_period(loop, work), timer)


def _is_own_main_loop(loop: Expr, work: Node) -> bool:
    """`while True: self.poll(); sleep(10)` in a class with a working `poll` of its own, which a subclass may refine."""
    cls = enclosing(loop.node, "class_definition")
    if not cls or loop.node.type != "while_statement" or text(field(work, "object")) != "self":
        return False
    methods = [method for method in defined_in(loop.at(cls), last_name(work)) if isinstance(method, Definition)]
    works = any(len(method.at.field("body").children()) > 2 for method in methods)  # more than a docstring and a stub
    return works and not isinstance(loop_period(loop, work), Unknown)


def _is_started_indirectly(function: Expr) -> bool:
    """`Thread(target=every, args=(purge, 60))` or `pool.submit(every, purge, 60)`, which is no call of it."""
    calls = [call_taking(use.node) for use in Search(function.program).references(name_of(function.node))]
    return any(call and last_name(call) in (*RUNS_ITS_ARGUMENT, *STARTS_ITS_ARGUMENT) for call in calls)


def _looping_calls(program: PythonProgram, paths: list[str]) -> Iterator[tuple[Expr, Expr]]:
    """Twisted's `LoopingCall(work).start(seconds)`: the call of `start`, and the one that is given the work."""
    for start in calls_of(program, "start", [path for path in paths if b"LoopingCall(" in program.files.sources[path]]):
        loop = start.field("function").field("object").value
        if isinstance(loop, CallResult) and loop.made_by.endswith(".LoopingCall") and loop.at.module is start.module:
            yield start, loop.at


def _calls_later(program: PythonProgram, paths: list[str]) -> Iterator[Expr]:
    for path in paths:
        if b"call_later(" in program.files.sources[path]:
            root = file_root(program, path)
            names = [node for node in root.module.matches(rb"call_later(?=\()") if node.type == "identifier"]
            yield from (root.at(call) for call in map(call_of, map(whole_reference, names)) if call)


def _rearms_handed_work(timer: Expr) -> bool:
    """`call_later(task.every, self.fire, task)`, where `fire` runs `task.callback()` and sets the timer again."""
    holder = enclosing_function(timer.node)
    callback = arguments_of(timer).get("callback", 1)
    if not holder or not isinstance(callback, Definition) or callback.at.module is not timer.module:
        return False
    code = callback.at.field("body").text
    given = "|".join(re.escape(name) for name in parameters(callback.at.node) if name != "self")
    runs_work = re.search(rf"\b(?:{given})\.\w*(?:{'|'.join(FUNCTION_FIELDS)})\(\)", code)
    return bool(given and runs_work) and f"{name_of(holder)}(" in code


def _runs_stored_jobs(body: Expr) -> bool:
    """`for job in self.jobs: if is_due(job): job.run()`. The timer's period is not theirs, so they are not listed."""
    for loop in descendants_in_scope(body.node, "for_statement"):
        collection, variables = last_name(field(loop, "right")), re.findall(r"\w+", text(field(loop, "left")))
        if JOBS_NAME.search(collection) and f"{collection}.append(".encode() in body.module.source:
            for call in descendants_in_scope(loop, "call"):
                owner, *members = re.findall(r"\w+", text(field(call, "function"))) or [""]  # also job["func"]()
                if owner in variables and all(map(WORK_NAME.fullmatch, members)):
                    return True
    return False


def _is_beside(timer: Expr, declared: Collection[str]) -> bool:
    """Its module defines what cronctl.yaml declares."""
    names = [name.rpartition(".")[2] for name in declared]
    return any(f"{keyword} {name}(".encode() in timer.module.source for name in names for keyword in ("def", "class"))


def _handed_work(body: Expr, timer: Expr) -> Node | None:
    """`work` in `work()` or `to_thread(work)`, or `self.run`, where a caller or a subclass gives it."""
    calls = [body.node] if body.node.type == "call" else descendants_in_scope(body.node, "call")
    for call in calls:
        name, arguments = field(call, "function"), children(field(call, "arguments"))
        if last_name(call) in RUNS_ITS_ARGUMENT:
            candidates = arguments[:2]
        elif WORK_NAME.fullmatch(last_name(name)) or (not arguments and _is_plain(body.at(name))):
            candidates = [name]  # `on_rows(rows)` reports a result
        else:
            continue
        for candidate in candidates:
            if not _names_work(body.at(candidate)) or _is_own_main_loop(body, candidate):
                continue
            if deciding_function(body.at(candidate).value, timer):
                return candidate
    return None


def _is_plain(name: Expr) -> bool:
    return name.node.type == "identifier" or name.field("object").text == "self"


def _names_work(name: Expr) -> bool:
    """`job.func` and `job.run` do. `queue.process` names its own method, whichever queue is passed."""
    return _is_plain(name) or last_name(name.node) in FUNCTION_FIELDS or name.field("object").text in ("job", "task")


def _read(body: Node, work: Node, call: CallSite) -> PythonJob | None:
    if body.type != "while_statement":
        period = call.arguments.first()
        if period is None:
            return None
        schedule = interval_schedule(None, period.value, period)
    elif _is_limited(call.at.at(body)):
        return None
    else:
        schedule = interval_schedule(None, loop_period(call.at.at(body), work), call.at)
    return PythonJob(
        at=call.at,
        via=call.name or "sleep",
        scheduler=PYTHON_TIMER,
        schedule=schedule,
        task=as_passed(call.at.at(work)),
        name=_name(call.at, call.at.at(work)),
    )


def _is_limited(loop: Expr) -> bool:
    """`while limit is None or runs < limit`, for a caller that gives a limit."""
    condition = loop.field("condition")
    return condition.node.type == "boolean_operator" and as_bool(condition.field("left").value) is False


def _name(timer: Expr, work: Expr) -> Text:
    """What a caller passes as `name`, or the `name` of the object that has the work."""
    for scope in enclosing_scopes(timer.node):
        given = timer.frame.bound(scope, "name") if scope.type in FUNCTIONS else None
        if given and isinstance(given.value, str):
            return given.value
    if work.node.type == "attribute" and work.field("object").text != "self":
        name = attribute(work.field("object").value, "name", work)
        if isinstance(name, str):
            return name
    return None


def _fastapi_helper(call: CallSite) -> PythonJob | None:
    """The same timer, as the packages of FastAPI helpers have it."""
    if not call.external_name.startswith(FASTAPI_HELPERS) or call.arguments.get("max_repetitions") is not None:
        return None
    schedule = interval_schedule(None, call.arguments.get("seconds"), call.at)
    return PythonJob(at=call.at, via="@repeat_every", scheduler=PYTHON_TIMER, schedule=schedule, task=call.decorated)
