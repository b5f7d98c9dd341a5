"""Where a job's scheduler is started, under what condition, and whether the job is paused."""

import re
from dataclasses import replace

from cronctl.jobs import Place, State
from cronctl.source.python.conditions import all_of, conditions_of
from cronctl.source.python.declarations import PythonJob
from cronctl.source.python.frameworks.apscheduler.instances import instance_of, schedulers
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.references import calls_of
from cronctl.source.python.lang.syntax import ancestors, enclosing_function, is_conditional, line, one_line
from cronctl.source.python.lang.values import Expr

NAMES_SCHEDULER = re.compile(rb"(?i)apscheduler|sched\w*(?:\(\))?\.start\(")

# fcntl.flock(file, ...), lock.acquire(), socket.bind(...), redis.set(key, 1, nx=True): only one process gets past.
TAKES_LOCK = re.compile(rb"(?:flock|lockf|[._]lock|lock\.acquire|FileLock|setnx)(?=\()|bind(?=\(\()|\bnx=True")


def with_start(job: PythonJob) -> PythonJob:
    starts = calls_on_scheduler(job, "start")
    job = replace(job, started_at=tuple(Place(start.at.module.path, line(start.at.node)) for start in starts))
    conditions = [conditions_of(start.at) or _locks_before(start.at) for start in starts]
    if conditions and all(conditions):
        job = replace(job, state=State.CONDITIONAL, condition=" or ".join(dict.fromkeys(map(all_of, conditions))))

    next_run_time = job.call.arguments.find("next_run_time") if job.call else None
    if next_run_time and next_run_time.value is None:
        return _paused(job, "next_run_time=None")
    if starts and all(start.arguments.get("paused", 0) is True for start in starts):
        return _paused(job, "start(paused=True)")

    # Whichever process runs this module both adds the job and starts the scheduler.
    is_plain = not enclosing_function(job.at.node) and not is_conditional(job.at.node) and not job.schedule.unknown
    beside = [start for start in starts if start.at.module is job.at.module and not enclosing_function(start.at.node)]
    if is_plain and beside and job.instance and not job.state:
        return replace(job, registered=True)
    return job


def _locks_before(start: Expr) -> list[str]:
    """The calls before it, in its function or module, that take a lock."""
    scope = enclosing_function(start.node) or start.module.root
    before = start.module.source[scope.start_byte : start.node.start_byte]
    found = []
    for match in TAKES_LOCK.finditer(before):
        node = scope.descendant_for_byte_range(scope.start_byte + match.start(), scope.start_byte + match.end())
        call = node and next((outer for outer in (node, *ancestors(node)) if outer.type == "call"), None)
        if call and enclosing_function(call) == enclosing_function(start.node):
            found.append(one_line(call))
    return found


def calls_on_scheduler(job: PythonJob, method: str) -> list[CallSite]:
    """The calls of a method that may be made on this job's scheduler."""
    calls = _calls_on_schedulers(job.at.program, method)
    if not job.instance:
        return calls
    return [call for call in calls if instance_of(call) in (job.instance, None)]


@memoized
def _calls_on_schedulers(program: PythonProgram, method: str) -> list[CallSite]:
    files = program.files
    paths = files.containing(f".{method}(")
    if method == "start":  # threads, timers and servers have one too
        paths = [path for path in paths if NAMES_SCHEDULER.search(files.sources[path])]
    calls = [CallSite.of(call) for call in calls_of(program, method, paths)]
    return [call for call in calls if _is_on_scheduler(call)]


def _is_on_scheduler(call: CallSite) -> bool:
    if not call.receiver:
        return False
    if schedulers(call.receiver):
        return True
    return not call.is_project_function and "sched" in call.receiver.text.rpartition(".")[2].lower()


def _paused(job: PythonJob, code: str) -> PythonJob:
    return replace(job, state=State.PAUSED, condition=code, why_unregistered=f"it is added paused, with `{code}`")
