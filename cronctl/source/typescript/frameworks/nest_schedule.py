"""@nestjs/schedule: what its three decorators take, its ScheduleModule, and `SchedulerRegistry.addInterval`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from cronctl import schedulers
from cronctl.source.spec import JobSpec, Unknown, UnknownKind
from cronctl.source.typescript.faults import rejected
from cronctl.source.typescript.frameworks.cron import cron_dialect, with_offset_as_zone, with_zone_checked
from cronctl.source.typescript.frameworks.nest_cron_expression import cron_expression
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.packages import Packages
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import (
    argument_nodes,
    call_of,
    called_name,
    field,
    unwrap,
)
from cronctl.source.typescript.lang.values import Expression, External, Record, Value
from cronctl.source.typescript.nest.copies import NEST_SCHEDULE
from cronctl.source.typescript.options import JobOptions
from cronctl.source.typescript.sites import Library, Site, Slot, Source
from cronctl.text.words import format_duration

CRON_DECORATOR = External(NEST_SCHEDULE, ("Cron",))
TIMER_DECORATORS = {External(NEST_SCHEDULE, ("Interval",)): "every", External(NEST_SCHEDULE, ("Timeout",)): "after"}
CRON_KEYS = {
    "name": "name",
    "timezone": "timeZone",
    "offset": "utcOffset",
    "disabled": "disabled",
    "initial_delay": "initialDelay",
}
FIRST_WITH_EVERY_YEAR_MENDED = (4, 1, 0)
FIRST_WITH_DELAY = (6, 1, 3)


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


def with_native_options(spec: JobSpec, options: JobOptions, packages: Packages, written: str) -> JobSpec:
    """What the options of @Cron do besides giving the schedule. `written` is the decorator's text."""
    spec = with_zone_checked(spec, options)
    if "EVERY_YEAR" in written and spec.dialect == "npm-cron":
        spec = _with_every_year_checked(spec, packages)
    delay = options.get("initial_delay")
    if isinstance(delay, float) and delay > 0 and not packages.is_before(spec.file, NEST_SCHEDULE, FIRST_WITH_DELAY):
        caveat = f"`initialDelay` skips its ticks for {format_duration(delay / 1000)} after each boot"
        spec = replace(spec, caveat=caveat)
    return spec


def _with_every_year_checked(spec: JobSpec, packages: Packages) -> JobSpec:
    is_broken = packages.is_before(spec.file, NEST_SCHEDULE, FIRST_WITH_EVERY_YEAR_MENDED)
    if is_broken is False or spec.schedule != cron_expression("EVERY_YEAR", spec.dialect):
        return spec
    why = f"in {NEST_SCHEDULE} 4.0.0 to 4.0.2, EVERY_YEAR is `0 0 1 0 *`, and their cron has no month 0"
    help = "upgrade to 4.1.0 or later, or write '0 0 1 1 *'"
    return rejected(spec, "fail the boot", why, help, is_proved=bool(is_broken))


class IntervalSite(Site):
    def key_space(self, spec: JobSpec, options: JobOptions) -> str | None:
        return "intervals"


def _find(source: Source) -> Iterator[Site]:
    evaluator, file = source
    if b"SchedulerRegistry" not in file.data:
        return
    for node in file.occurrences("addInterval"):
        call = call_of(node)
        if call and len(argument_nodes(call)) == 2:
            at = Expression(file, call)
            slots = {"name": Slot(at.argument(0)), "every": Slot(at.argument(1))}  # an unknown timer has no period
            timer = _set_interval(file, argument_nodes(call)[1])
            if timer:
                slots |= {"handler": Slot(timer.argument(0)), "every": Slot(timer.argument(1))}
            yield IntervalSite(evaluator, at, "addInterval", schedulers.NODE_TIMER, slots)


def _set_interval(file: File, timer: Node) -> Expression | None:
    """`setInterval(run, 1000)`, written there or held by a variable."""
    made_by = unwrap(timer)
    if made_by and made_by.type == "identifier":
        variable = file.lookup(made_by)
        if variable:
            made_by = unwrap(field(variable.node, "value"))
    if made_by and called_name(made_by) == "setInterval" and len(argument_nodes(made_by)) > 1:
        return Expression(file, made_by)
    return None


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
