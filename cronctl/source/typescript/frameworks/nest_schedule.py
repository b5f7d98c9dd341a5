"""@nestjs/schedule: what its three decorators take, its ScheduleModule, and `SchedulerRegistry.addInterval`."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl import schedulers
from cronctl.source.spec import JobSpec, Unknown, UnknownKind
from cronctl.source.typescript.frameworks.cron import cron_dialect, with_offset_as_zone
from cronctl.source.typescript.frameworks.nest_cron_expression import cron_expression
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.packages import Packages
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import (
    argument_nodes,
    call_of,
    called_name,
    excerpt,
    field,
    first_child,
    unwrap,
)
from cronctl.source.typescript.lang.values import Expression, External, Record, Value
from cronctl.source.typescript.nest.module_graph import wiring_condition
from cronctl.source.typescript.options import JobOptions
from cronctl.source.typescript.sites import Library, Site, Slot, Source

NEST_SCHEDULE = "@nestjs/schedule"
CRON_DECORATOR = External(NEST_SCHEDULE, ("Cron",))
TIMER_DECORATORS = {External(NEST_SCHEDULE, ("Interval",)): "every", External(NEST_SCHEDULE, ("Timeout",)): "after"}
CRON_KEYS = {"name": "name", "timezone": "timeZone", "offset": "utcOffset", "disabled": "disabled"}


def is_native(decorator: Value) -> bool:
    return isinstance(decorator, External) and (decorator == CRON_DECORATOR or decorator in TIMER_DECORATORS)


def native_options(evaluator: Evaluator, decorator: External, arguments: Record) -> JobOptions:
    first = evaluator.resolve(arguments, "0")
    if decorator == CRON_DECORATOR:  # @Cron('0 3 * * *', { name })
        options = {option: evaluator.resolve(arguments, "1", key) for option, key in CRON_KEYS.items()}
        return with_offset_as_zone({"schedule": first} | options)
    period = TIMER_DECORATORS[decorator]
    second = evaluator.resolve(arguments, "1")
    if second is None:  # @Interval(1000)
        return {period: first}
    return {"name": first, period: second}  # @Interval('name', 1000)


def native_key_space(options: JobOptions) -> str | None:
    """SchedulerRegistry has a map for each kind, and gives a job without a name a random one."""
    if not isinstance(options.get("name"), str):
        return None
    if "every" in options:
        return "intervals"
    if "after" in options:
        return "timeouts"
    return "cron jobs"


def why_schedule_module_may_be_off(program: Program) -> str | None:
    """Without `ScheduleModule.forRoot()` nothing looks for the decorators."""
    reason = "no module imports ScheduleModule.forRoot(), unless a package does"
    for path in program.words.paths("ScheduleModule"):
        file = program.file(path)
        for name in file.occurrences("ScheduleModule"):
            if field(name.parent, "alias"):  # import { ScheduleModule as Other }
                return None
            call = call_of(field(name.parent, "property") or name)
            if call:
                options = first_child(field(call, "arguments"))  # forRoot({ cronJobs: false })
                condition = wiring_condition(Expression(file, call)) or options
                if condition is None:
                    return None
                reason = f"ScheduleModule is set up depending on {excerpt(condition)}"
    return reason


class IntervalSite(Site):
    def key_space(self, spec: JobSpec) -> str | None:
        return "intervals"


def _find(source: Source) -> Iterator[Site]:
    evaluator, file = source
    if b"SchedulerRegistry" not in file.data:
        return
    for node in file.occurrences("addInterval"):
        call = call_of(node)
        if call and len(argument_nodes(call)) == 2:
            at = Expression(file, call)
            period = _period(file, argument_nodes(call)[1])
            slots = {"name": Slot(at.argument(0)), "every": Slot(at.at(period))}
            yield IntervalSite(evaluator, at, "addInterval", schedulers.NODE_TIMER, slots)


def _period(file: File, timer: Node) -> Node:
    """`1000` for `setInterval(run, 1000)`, or for a variable that holds it. Any other timer stands for its period."""
    made_by = unwrap(timer)
    if made_by and made_by.type == "identifier":
        variable = file.lookup(made_by)
        if variable:
            made_by = unwrap(field(variable.node, "value"))
    if made_by and called_name(made_by) == "setInterval" and len(argument_nodes(made_by)) > 1:
        return argument_nodes(made_by)[1]
    return timer


def _cron_expression(packages: Packages, path: str, key: str) -> Value:
    expression = cron_expression(key, cron_dialect(packages, path, NEST_SCHEDULE))
    if expression:
        return expression
    why = "is no member that cronctl knows"
    if key == "EVERY_YEAR":
        why = f"depends on the version of {NEST_SCHEDULE}, which is not known"
    return Unknown(UnknownKind.EXTERNAL, f"`CronExpression.{key}` {why}")


LIBRARY = Library(
    title="addInterval",
    packages=(NEST_SCHEDULE,),
    trigger_words=(b"addInterval",),
    patterns=(re.compile(rb"addInterval"),),
    constants={External(NEST_SCHEDULE, ("CronExpression",)): _cron_expression},
    find=_find,
)
