"""The two signals on which applications add their jobs. Each is sent once, and a later handler is never called."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl import rules
from cronctl.jobs import Fault
from cronctl.source.python.frameworks.celery.configuration import apps, in_same_application
from cronctl.source.python.frameworks.celery.entries import unscheduled
from cronctl.source.python.frameworks.celery.startup import runs_before, startup
from cronctl.source.python.lang.arguments import arguments_of
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.references import calls_of
from cronctl.source.python.lang.syntax import decorator_names, decorators, enclosing_function, is_conditional, text
from cronctl.source.python.lang.values import Definition, Expr

CONFIGURED, FINALIZED = "on_after_configure", "on_after_finalize"
# `app.conf.timezone` or `app.conf.beat_schedule["a"] = ...`, but not `app.conf.timezone = ...` or `.update(...)`
READS_SETTINGS = rb"(?<!django)\.conf\.(?!update\b|setdefault\b)\w+\b(?!\s*[=:][^=])"


def signals_of(handler: Node) -> list[str]:
    return re.findall(rf"\.({CONFIGURED}|{FINALIZED})\.connect\b", " ".join(map(text, decorators(handler))))


def connects_in_time(handler: Expr, signal: str) -> bool | None:
    program = handler.program
    if _is_sent_before(handler, signal):
        return False
    if not all(runs_before(handler, at) for at in _senders(handler, signal)):
        return None
    if signal == FINALIZED:
        return True
    if any(app.at.module is handler.module for app in apps(program)):
        return None if _senders(handler, FINALIZED) else True  # it would be called amid finalizing, with tasks missing
    return startup(program).loads_with_app(handler.module.path)


def _senders(handler: Expr, signal: str) -> list[Expr]:
    senders = _finalizers(handler.program)
    if signal == CONFIGURED:
        senders = senders + _settings_reads(handler.program)
    return [at for at in senders if in_same_application(at, handler)]


def _is_sent_before(handler: Expr, signal: str) -> bool:
    return any(runs_before(at, handler) and not is_conditional(at.node) for at in _senders(handler, signal))


def already_sent(handler: Expr, signal: str) -> Fault:
    detail = f"`{CONFIGURED}` is sent when the settings are first read, which is before this handler is connected"
    help = f"connect it to `{FINALIZED}`"
    earlier = [at for at in _finalizers(handler.program) if runs_before(at, handler)]
    if earlier:
        detail = f"{earlier[0].place} finalizes the application, which sends `{signal}` before this is connected"
        help = "move that call into a handler too"
    # Otherwise `celery -A` may be given the handler's own module, which is in time.
    is_proved = _is_sent_before(handler, signal) or startup(handler.program).is_settled
    return unscheduled(handler, rules.SIGNAL_ALREADY_SENT, detail, help, proved=is_proved)


@memoized
def _finalizers(program: PythonProgram) -> list[Expr]:
    """`app.finalize()`, or the signature of a shared task, which has to find its application."""
    calls = calls_of(program, "finalize", [app.at.module.path for app in apps(program)])
    calls = [call for call in calls if not enclosing_function(call.node)]
    return calls + [call for call, task in _signatures(program) if "shared_task" in decorator_names(task.at.node)]


@memoized
def _settings_reads(program: PythonProgram) -> list[Expr]:
    reads = [app.at.root.at(node) for app in apps(program) for node in app.at.module.matches(READS_SETTINGS)]
    reads = [read for read in reads if read.node.type == "attribute" and not enclosing_function(read.node)]
    return reads + [call for call, _ in _signatures(program)]


def _signatures(program: PythonProgram) -> Iterator[tuple[Expr, Definition]]:
    """Each `app.add_periodic_task(60, bill.s())` that runs on import, with its task."""
    for call in calls_of(program, "add_periodic_task"):
        signature = arguments_of(call).find("sig", 1)
        if signature and not enclosing_function(call.node):
            task = signature.field("function").field("object").value
            if isinstance(task, Definition):
                yield call, task
