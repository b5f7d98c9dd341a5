"""Follows a call that declares a job out through the project's own wrappers and classes, to where each is declared."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from cronctl.source.python.declarations import PythonJob
from cronctl.source.python.lang.arguments import parameters
from cronctl.source.python.lang.call_sites import CallSite, callers_of, calls_through, decorated_by, instances_of
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.references import Search, calls_of
from cronctl.source.python.lang.syntax import (
    call_taking,
    children,
    contains,
    decorators,
    descendants_in_scope,
    enclosing,
    enclosing_function,
    enclosing_scope,
    field,
    first_child,
    last_name,
    name_of,
    text,
)
from cronctl.source.python.lang.values import CallResult, Definition, DictValue, Expr, Value
from cronctl.source.spec import Unknown, UnknownKind

MAX_WRAPPER_DEPTH = 3
FUNCTION_FIELDS = ("callable", "callback", "fn", "func", "function", "handler", "task")

ReadCall = Callable[[CallSite], PythonJob | None]
JobsBySite = dict[Expr, list[PythonJob]]


def declared_by(
    program: PythonProgram, name: str, read: ReadCall, within: Sequence[str] | None = None
) -> list[PythonJob]:
    """The jobs that calls of `name` declare. A use of a wrapper counts as the call inside it, with its arguments."""
    by_site: JobsBySite = {}
    for call in calls_of(program, name, within):
        for site, jobs in follow([call], name, read).items():
            # A wrapper that is itself called `name` has its uses found twice. The reading through it is the right one.
            if site != call or site not in by_site:
                by_site[site] = jobs
    return [job for jobs in by_site.values() for job in jobs if not job.is_guess]


def follow(chain: list[Expr], name: str, read: ReadCall) -> JobsBySite:
    """`chain` is the library's call, then each call of the wrapper that holds the one before."""
    site = chain[-1]
    jobs = _jobs_at(chain, read)
    if jobs and not jobs[0].task:  # nightly = periodic(hour=3), and later @nightly
        uses = [use for use in Search(site.program).variable_uses(site) if decorated_by(use)]
        if uses:
            return {use: [replace(job, at=use, task=decorated_by(use)) for job in jobs] for use in uses}

    is_generic = any(_runs_callers_function(job.task, site) for job in jobs)
    wrapper = _wrapper(jobs, site, is_generic=is_generic)
    if not wrapper or len(chain) > MAX_WRAPPER_DEPTH:
        return {site: jobs}
    if wrapper.node.type == "class_definition":
        return _follow_instances(chain, name, read, wrapper, is_generic=is_generic) or {site: jobs}
    callers = [caller for caller in callers_of(wrapper) if caller not in chain]
    if not callers:
        is_namesake = name_of(wrapper.node).lstrip("_") == name  # its uses are read as the library's own calls
        is_unused_decorator = enclosing_function(site.node) != wrapper.node or all(job.task is None for job in jobs)
        if is_generic and (is_namesake or is_unused_decorator):
            return {site: []}
        return {site: jobs}

    at_callers: JobsBySite = {}
    for caller in callers:
        at_callers |= follow([*chain, caller], name, read)
    outer_jobs = [job for found in at_callers.values() for job in found]
    if len(callers) == 1:
        callers_add_jobs = len(outer_jobs) > len(jobs)  # for hour in hours: daily(hour)
    else:
        callers_add_jobs = any(map(_is_settled, outer_jobs))  # daily(7), and daily(19)
    if is_generic or callers_add_jobs or not outer_jobs:
        return at_callers | {site: []}
    if len(callers) == 1 and not _is_passed_around(wrapper):  # setup(hour=7) only fills in the job that is here
        return {site: [replace(job, at=site, via=jobs[0].via) for job in outer_jobs]}
    return {site: jobs}


def _follow_instances(chain: list[Expr], name: str, read: ReadCall, cls: Expr, *, is_generic: bool) -> JobsBySite:
    site = chain[-1]
    is_subclass = site.node == cls.node
    instances = [each for each in instances_of(cls, with_subclasses=not is_subclass) if each not in chain]
    found: JobsBySite = {}
    for instance in instances:
        found |= follow([*chain, instance], name, read)
    jobs = [job for each in found.values() for job in each]
    if len(jobs) == 1 and (is_subclass or not is_generic):  # its one instance only fills in the job that is here
        return {site: [replace(jobs[0], at=site, via=_via(chain, jobs[0].via))]}
    if jobs and (is_generic or any(map(_is_settled, jobs))):
        return found | {site: []}
    return {}


def _is_settled(job: PythonJob) -> bool:
    """Its schedule is known, or is one variable's."""
    unknown = job.schedule.unknown
    return not unknown or unknown.kind is UnknownKind.ENVIRONMENT


def _jobs_at(chain: list[Expr], read: ReadCall) -> list[PythonJob]:
    calls, jobs = [], []
    for call in calls_through(chain):
        job = read(call)
        if job:
            calls.append(call)
            is_many = job.schedule.unknown is not None and (call.is_repeated or _was_stored(job, chain))
            if is_many or job.at != chain[-1]:
                job = replace(job, at=chain[-1], via=_via(chain, job.via), stands_for_many=is_many)
            jobs.append(job)
    return _at_entries(jobs, calls)


def _was_stored(job: PythonJob, chain: list[Expr]) -> bool:
    """Its function and its schedule are parameters of code elsewhere, such as a decorator that appends to a list."""
    return all(
        isinstance(value, Unknown) and value.needs and not any(deciding_function(value, site) for site in chain)
        for value in (job.task_value, job.schedule.unknown)
    )


def _via(chain: list[Expr], library_via: str) -> str:
    site = chain[-1]
    if len(chain) == 1 or site.node.type == "class_definition":
        return library_via
    if decorated_by(site):
        return f"@{last_name(site.node)}"
    return last_name(site.node)


def _at_entries(jobs: list[PythonJob], calls: list[CallSite]) -> list[PythonJob]:
    """The jobs that one call makes from a list of dicts or objects are each listed at their own entry."""
    if len(jobs) < 2:
        return jobs
    entries = [_entry_of(call) for call in calls]
    known = [entry.location for entry in entries if entry]
    if len(known) < 2 or len(set(known)) < len(known):
        return jobs
    listed, unlisted = [], []
    for job, entry in zip(jobs, entries, strict=True):
        if entry or not job.schedule.unknown:
            listed.append(replace(job, entry=entry))
        else:
            unlisted.append(replace(job, entry=calls[0].at, stands_for_many=True))
    return listed + unlisted[-1:]  # one row, at the library's call, stands for all that the list may also hold


def _entry_of(call: CallSite) -> Expr | None:
    """Where the dict or object is written that the innermost loop or function around the call is given."""
    for given in call.at.frame.names.values():
        value = given.value
        if isinstance(value, CallResult) and isinstance(value.callee, Definition) and value.at != value.callee.at:
            return value.at
        if isinstance(value, DictValue) and value.entries:
            key = value.entries[0].key
            return key.at(enclosing(key.node, "dictionary", "call") or key.node)
    return None


def _is_passed_around(function: Expr) -> bool:
    uses = Search(function.program).references(name_of(function.node))
    return any(call_taking(use.node) for use in uses)


def _runs_callers_function(task: Expr | None, site: Expr) -> bool:
    """Whether the job is whatever function the code around it is given."""
    if task is None:  # def nightly(): return periodic(hour=3)
        return enclosing_function(site.node) is not None
    value = task.value
    if isinstance(value, Definition) and value.at.module is site.module and enclosing_function(value.at.node):
        # A closure that calls the given function, or that is decorated with `@wraps(function)`.
        closure = value.at
        nodes = [field(call, "function") for call in descendants_in_scope(closure.node, "call")]
        nodes += [argument for node in decorators(closure.node) for argument in children(field(node, "arguments"))]
        return any(deciding_function(closure.at(node).value, site) for node in nodes if node.type == "identifier")
    if isinstance(value, CallResult):  # partial(function, 1)
        return any(deciding_function(argument.value, site) for argument in value.arguments.positional.items[:1])
    # `service.refresh` names its function, whichever service is passed. `job.func` does not.
    is_own_member = task.field("object").text == "self"
    if task.node.type == "attribute" and last_name(task.node) not in FUNCTION_FIELDS and not is_own_member:
        return False
    return deciding_function(value, site) is not None


def deciding_function(value: Value, site: Expr) -> Expr | None:
    """The function around the site whose parameters decide this value, or the class whose instances do."""
    if not isinstance(value, Unknown) or not value.needs:
        return None
    function: Expr = value.needs
    if name_of(function.node) == "__init__" and not contains(function.node, site.node):  # self.every = every
        function = function.at(enclosing_scope(function.node))
    if function.module is site.module and contains(function.node, site.node):
        return function
    return None


def _wrapper(jobs: list[PythonJob], site: Expr, *, is_generic: bool) -> Expr | None:
    """The function whose callers decide what this call declares. For a decorator, the outer of its two functions."""
    deciding = next(filter(None, (deciding_function(job.schedule.unknown, site) for job in jobs)), None)
    of_task = next(filter(None, (deciding_function(job.task_value, site) for job in jobs)), None)
    if is_generic and of_task and _is_class(deciding or of_task):  # a method's call may tell its instance too
        deciding = of_task
    if deciding and _is_class(deciding):
        return site.root.at(deciding.node)
    function = None
    if deciding:
        function = deciding.node
    elif is_generic:
        function = enclosing_function(site.node)
    if not function:
        return None
    outer = enclosing_function(function)
    if outer:
        returned = [text(first_child(statement)) for statement in descendants_in_scope(outer, "return_statement")]
        if name_of(function) in returned or not parameters(function):
            function = outer
    return site.root.at(function)


def _is_class(at: Expr) -> bool:
    return at.node.type == "class_definition"
