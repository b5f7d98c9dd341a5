"""Finding the decorators that declare jobs, among all that a project uses."""

import re
from collections import defaultdict

from cronctl.source.spec import Framework
from cronctl.source.typescript.decorators.job_decorator import DecoratorContext, JobDecorator
from cronctl.source.typescript.frameworks.nest_schedule import is_native
from cronctl.source.typescript.lang.decorator_uses import Use, definition, uses_in
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import callee, offsets
from cronctl.source.typescript.lang.values import Declaration, Expression, External
from cronctl.source.typescript.nest.copies import NEST_SCHEDULE

SCHEDULE_LIKE = re.compile(rb"(?i)cron|schedul|every|\* \*|\d \*")  # the argument of @Task(EVERY_HOUR)
ARGUMENT_BYTES = 300

Suspects = defaultdict[str, list[str]]  # for each file, the names of the decorators to read in it


def find_job_decorators(context: DecoratorContext) -> list[JobDecorator]:
    suspects = _suspects(context)
    candidates = _candidates(context, suspects)
    # One use was enough to tell what a decorator is. Those that declare jobs are now read wherever they are.
    wanted = [each for each in candidates if each.declares_jobs or _wrapped_by(each, candidates)]
    has_grown = False
    for name in {use.name for decorator in wanted for use in decorator.uses}:
        for path in context.survey.decorated[name.encode()]:
            if name not in suspects[path]:
                suspects[path].append(name)
                has_grown = True
    if has_grown:
        candidates = _candidates(context, suspects)
    return [decorator for decorator in _without_shorthands(candidates) if decorator.declares_jobs]


def _suspects(context: DecoratorContext) -> Suspects:
    """Nothing is parsed to rule the other decorators out."""
    found: Suspects = defaultdict(list)
    for name, paths in sorted(context.survey.decorated.items()):
        if name not in context.survey.job_like:
            paths = _worth_a_look(context.evaluator.program, name, paths)
        for path in paths:
            found[path].append(name.decode())
    return found


def _worth_a_look(program: Program, name: bytes, paths: list[str]) -> list[str]:
    """For a decorator with a neutral name: its smallest file, and those where it seems to be given a schedule."""
    smallest = min(paths, key=lambda path: len(program.sources[path]))
    module = next(program.imports_of(smallest, name.partition(b".")[0]), None)
    if isinstance(module, External):
        if module.package == NEST_SCHEDULE:  # import { Cron as At }
            return paths
        return []
    if module is None and b"@" + name + b"(" not in program.sources[smallest]:  # a JSDoc tag, such as @param
        return []
    others = [path for path in paths if path != smallest and _is_given_schedule(program.sources[path], name)]
    return [smallest, *others]


def _is_given_schedule(data: bytes, name: bytes) -> bool:
    starts = offsets(data, b"@" + name)
    return any(SCHEDULE_LIKE.search(data[start : start + ARGUMENT_BYTES].partition(b")")[0]) for start in starts)


def _candidates(context: DecoratorContext, suspects: Suspects) -> list[JobDecorator]:
    """The uses, grouped by the declaration or the package's export that they lead to."""
    evaluator = context.evaluator
    groups: defaultdict[Binding | External | str, list[Use]] = defaultdict(list)
    for file in evaluator.program.files(sorted(suspects)):
        for name in suspects[file.path]:
            found = [_as_made(evaluator, use) for use in uses_in(evaluator, file, name)]
            # On a property, a schedule is a field's default or example, unless it was meant for Nest.
            found = [use for use in found if not use.is_on_property or is_native(use.decorator)]
            if found:
                groups[_origin(evaluator, found[0])] += found
    return [JobDecorator(context, found, key if isinstance(key, Binding) else None) for key, found in groups.items()]


def _origin(evaluator: Evaluator, use: Use) -> Binding | External | str:
    declaration = definition(evaluator, use)
    if declaration:
        return declaration
    if isinstance(use.decorator, External):
        return use.decorator
    return use.name


def _as_made(evaluator: Evaluator, use: Use) -> Use:
    """`@Nightly`, after `const Nightly = Cron(...)`, is a use of what it was made with."""
    if isinstance(use.decorator, Declaration | External) or use.arguments.fields:
        return use
    constant = definition(evaluator, use)
    if constant is None:
        return use
    call = Expression(constant.file, constant.node).field("value")
    if call is None or call.node.type != "call_expression":
        return use
    return use._replace(decorator=evaluator.value(call.at(callee(call.node))), arguments=evaluator.arguments(call))


def _wrapped_by(outer: JobDecorator, candidates: list[JobDecorator]) -> JobDecorator | None:
    """The job decorator of the project's that another one applies."""
    _itself, *applied = outer.context.forwarding.applied(outer.function, outer.uses[0].arguments)
    functions = [function for function, _ in applied]
    for other in candidates:
        if other is not outer and other.function in functions and other.declares_jobs and not other.forwards:
            return other
    return None


def _without_shorthands(candidates: list[JobDecorator]) -> list[JobDecorator]:
    """A use of `Hourly = (scope) => AppCron(EVERY_HOUR, { scope })` becomes one of AppCron."""
    wrapped = {outer: _wrapped_by(outer, candidates) for outer in candidates}
    for outer, inner in wrapped.items():
        if inner is None:
            continue
        for use in outer.uses:
            applied = outer.context.forwarding.applied(use.decorator, use.arguments)
            arguments = next(given for function, given in applied if function == inner.function)
            inner.uses.append(use._replace(decorator=inner.function, arguments=arguments))
    return [outer for outer, inner in wrapped.items() if inner is None]


DECORATORS = Framework(
    title="@Cron, @Interval, @Timeout, the project's own decorators", trigger_words=(b"@",), find=find_job_decorators
)
