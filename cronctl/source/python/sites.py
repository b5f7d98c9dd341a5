"""The calls that declare jobs, followed out through the project's own wrappers and loops."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from cronctl.source.python.arguments import bind, is_method, parameters, receiver
from cronctl.source.python.calling import callee_and_arguments
from cronctl.source.python.drafts import Draft, Found
from cronctl.source.python.flow import each_turn, is_skipped
from cronctl.source.python.modules import Project
from cronctl.source.python.syntax import (
    FUNCTIONS,
    call_given,
    call_of,
    decorated,
    decorators,
    function_around,
    holds,
    last_name,
    name_of,
    part,
    parts,
    scope,
    scopes,
    text,
    within_scope,
)
from cronctl.source.python.uses import Search, calls
from cronctl.source.python.values import Arguments, Definition, Expr, External, Items, Made, Unknown, Value, options

MAX_WRAPPERS = 3
FUNCTION_FIELDS = ("callable", "callback", "fn", "func", "function", "handler", "task")


@dataclass(frozen=True)
class Call:
    at: Expr
    callee: Value
    arguments: Arguments
    site: Expr  # the outermost call that leads to it

    @property
    def library_name(self) -> str:
        """The dotted name of what is called, where that is outside the project."""
        return next((callee.name for callee in options(self.callee) if isinstance(callee, External)), "")

    @property
    def receiver(self) -> Expr | None:
        function = self.at.part("function")
        return function.part("object") if function.node.type == "attribute" else None

    @property
    def target(self) -> Expr | None:
        """The function that its result decorates."""
        return applied_to(self.site) or applied_to(self.at)


Reader = Callable[[Call], Draft | None]


def applied_to(decorator: Expr) -> Expr | None:
    if definition := decorated(decorator.node):
        return decorator.at(definition).holding(Definition(decorator.at(definition)))
    call = call_of(decorator.node)
    given = parts(part(call, "arguments")) if call else []
    return decorator.at(given[0]) if given else None


def declared_by(project: Project, name: str, read: Reader, within: tuple[str, ...] | None = None) -> list[Found]:
    """The jobs that calls of `name` declare. A use of a wrapper counts as the call inside it, with its arguments."""
    found: dict[Expr, list[Found]] = {}
    for call in calls(project, name, within):
        for site, jobs in follow([call], name, read).items():
            if site != call or site not in found:
                found[site] = jobs
    return [job for jobs in found.values() for job in jobs if not job.draft.when.is_guess]


def follow(chain: list[Expr], name: str, read: Reader) -> dict[Expr, list[Found]]:
    """`chain` is the library's call, then each call of the wrapper that holds the one before."""
    site = chain[-1]
    drafts = [draft for call in _instances(chain) if (draft := read(call))]
    if len(chain) > 1:
        via = "@" * bool(applied_to(site)) + last_name(site.node)
        drafts = [draft if draft.when.dialect == "cronctl" else replace(draft, via=via) for draft in drafts]
    if stored := _stored_decorator_uses(site, drafts):
        return {use: [Found(use, replace(draft, task=applied_to(use))) for draft in drafts] for use in stored}
    here = {site: [Found(site, draft) for draft in drafts]}
    is_generic = any(_runs_callers_function(draft.task, site) for draft in drafts)
    wrapper = _wrapper(drafts, site, is_generic)
    if not wrapper or len(chain) > MAX_WRAPPERS:
        return here
    callers = [caller for caller in _callers(wrapper) if caller not in chain]
    outer = {at: jobs for caller in callers for at, jobs in follow([*chain, caller], name, read).items()}
    outer_jobs = [job for jobs in outer.values() for job in jobs]
    if not callers:
        # A wrapper that is named after the call is read where it is used, and an unused decorator declares nothing.
        is_relay = name_of(wrapper.node).lstrip("_") == name or function_around(site.node) != wrapper.node
        return {site: []} if is_generic and (is_relay or all(draft.task is None for draft in drafts)) else here
    if is_generic or not outer_jobs or (len(callers) > 1 and any(not job.draft.when.unknown for job in outer_jobs)):
        return outer | {site: []}
    if len(callers) == 1 and len(outer_jobs) > len(drafts):
        return outer | {site: []}
    if len(callers) == 1 and not _is_passed_around(wrapper):
        return {site: [Found(site, replace(job.draft, via=drafts[0].via)) for job in outer_jobs]}
    return here


def _stored_decorator_uses(site: Expr, drafts: list[Draft]) -> list[Expr]:
    """The uses of `nightly`, after `nightly = periodic_task(crontab(...))`."""
    if not drafts or drafts[0].task:
        return []
    return [use for use in Search(site.module.project).aliases(site) if applied_to(use)]


def _instances(chain: list[Expr]) -> Iterator[Call]:
    for site in each_turn(chain[-1]):
        turns = [site]
        for inner in reversed(chain[:-1]):
            turns = [turn for outer in turns if (entered := _enter(outer, inner)) for turn in each_turn(entered)]
            # Only the arguments may rule a job out. A constant that switches them all off is often overridden.
            turns = [turn for turn in turns if not is_skipped(turn) or is_skipped(inner)]
        yield from (Call(turn, *callee_and_arguments(turn), site) for turn in turns)


def _enter(call: Expr, inner: Expr) -> Expr | None:
    """The code inside a wrapper, as one call of the wrapper runs it."""
    callee, arguments = callee_and_arguments(call)
    target = applied_to(call)
    if call.node.type != "call" and target:
        arguments = arguments.then(Arguments(Items((target,))))
    around = [inner.at(node) for node in scopes(inner.node) if node.type in FUNCTIONS]
    wrapper = next((function for function in around if _definition(function, call, callee)), None)
    definition = _definition(wrapper, call, callee) if wrapper else None
    frame = bind(definition, arguments, call) if definition else None
    if frame and wrapper and target and call.node.type == "call" and (depth := around.index(wrapper)):
        frame = bind(Definition(frame.at(around[depth - 1].node)), Arguments(Items((target,))), call) or frame
    return frame.at(inner.node) if frame else None


def _definition(function: Expr, call: Expr, callee: Value) -> Definition | None:
    """The function, if this may be a call of it. A method is matched by name where its receiver is unknown."""
    for choice in options(callee):
        if isinstance(choice, Definition) and choice.at.node == function.node:
            return choice
        is_constructor = name_of(function.node) == "__init__"
        if is_constructor and isinstance(choice, Definition) and choice.at.node == scope(function.node):
            return Definition(function, Made(choice, callee_and_arguments(call)[1], call))
    written = part(call.node, "function")
    if isinstance(callee, Unknown) and written.type == "attribute" and last_name(written) == name_of(function.node):
        if is_method(function.node):
            return Definition(function, receiver(function))
        return Definition(function) if scope(function.node).type == "class_definition" else None
    return None


def _callers(function: Expr) -> list[Expr]:
    name = name_of(scope(function.node) if name_of(function.node) == "__init__" else function.node)
    uses = list(Search(function.module.project).references(name))
    sites = [use.at(call_of(use.node) or use.node) for use in uses if call_of(use.node) or decorated(use.node)]
    return [
        site
        for site in dict.fromkeys(sites)
        if not (site.module is function.module and holds(function.node, site.node))
        if _enter(site, function.part("body"))
    ]


def _is_passed_around(function: Expr) -> bool:
    uses = Search(function.module.project).references(name_of(function.node))
    return any(call_given(use.node) for use in uses)


def _runs_callers_function(task: Expr | None, site: Expr) -> bool:
    """Whether the job is whatever function the code around it is given, or a closure around that."""
    if task is None:
        return function_around(site.node) is not None
    value = task.value
    if isinstance(value, Definition) and value.at.module is site.module and function_around(value.at.node):
        inside = [value.at.at(part(call, "function")) for call in within_scope(value.at.node, "call")]
        given = [argument for node in decorators(value.at.node) for argument in parts(part(node, "arguments"))]
        named = [expr for expr in (*inside, *map(value.at.at, given)) if expr.node.type == "identifier"]
        return any(_deciding_function(expr.value, site) for expr in named)
    if isinstance(value, Made):
        return any(_deciding_function(argument.value, site) for argument in value.arguments.positional.known[:1])
    # `service.refresh` names its function, whichever service is passed. `job.func` does not.
    is_named = task.node.type == "attribute" and last_name(task.node) not in FUNCTION_FIELDS
    return not is_named and _deciding_function(value, site) is not None


def _deciding_function(value: Value, site: Expr) -> Expr | None:
    function = value.parameter_of if isinstance(value, Unknown) else None
    return function if function and function.module is site.module and holds(function.node, site.node) else None


def _wrapper(drafts: list[Draft], site: Expr, is_generic: bool) -> Expr | None:
    """The function whose callers decide what this call declares. For a decorator, the outer of its two functions."""
    deciding = next(filter(None, (_deciding_function(draft.when.unknown, site) for draft in drafts)), None)
    function = deciding.node if deciding else function_around(site.node) if is_generic else None
    if function and (outer := function_around(function)):
        returned = [text(node) for exit in within_scope(outer, "return_statement") for node in parts(exit)]
        if name_of(function) in returned or not any(parameters(function)):
            function = outer
    return site.module.frame.at(function) if function else None
