"""What a framework offers and finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from cronctl.findings import Rule
from cronctl.jobs import Fault, Observation, Place, Sign
from cronctl.source.python.lang.call_sites import CallSite, as_passed
from cronctl.source.python.lang.program import KnownPackage, PythonProgram
from cronctl.source.python.lang.syntax import (
    contains,
    descendants_in_scope,
    enclosing,
    enclosing_block,
    enclosing_function,
    is_conditional,
    line,
    name_of,
    one_line,
    qualified_name,
)
from cronctl.source.python.lang.values import (
    Arguments,
    CallResult,
    Definition,
    Expr,
    ExternalName,
    Text,
    Value,
    as_seconds,
    as_unknown,
    unwrap_enum,
)
from cronctl.source.spec import Every, Framework, Invalid, JobArguments, JobSpec, Unknown, UnknownKind, inherited_fields


class LintSign(NamedTuple):
    """What lint should be told about a job."""

    sign: Sign
    message: str
    at: Expr | None = None  # the code to correct, which is reported if it is part of the job's declaration


@dataclass(frozen=True)
class ScheduleSpec:
    dialect: str | None
    times: str | Every | Unknown  # a string is a cron expression
    timezone: Text = None
    own_delay: bool = False
    caveat: str | None = None
    evidence: tuple[LintSign, ...] = field(default=(), compare=False)
    invalid: str | None = None  # why its library rejects it
    faults: tuple[Fault, ...] = field(default=(), compare=False)

    @property
    def unknown(self) -> Unknown | None:
        if isinstance(self.times, Unknown):
            return self.times
        return None

    @property
    def is_cron(self) -> bool:
        return isinstance(self.times, str)

    def describe(self) -> str:
        if isinstance(self.times, Every):
            return f"every {self.times.seconds} s"
        return f"`{self.times}`"


def cron_schedule(dialect: str | None, value: Value, at: Expr) -> ScheduleSpec:
    value = unwrap_enum(value)
    if isinstance(value, str):
        return ScheduleSpec(dialect, value)
    return ScheduleSpec(dialect, as_unknown(value, at))


def interval_schedule(dialect: str | None, value: Value, at: Expr) -> ScheduleSpec:
    seconds = as_seconds(value, at)
    if isinstance(seconds, Unknown):
        return ScheduleSpec(dialect, seconds)
    if seconds is None or seconds <= 0:
        return ScheduleSpec(dialect, at.unknown("is not a positive interval", UnknownKind.UNSUPPORTED))
    return ScheduleSpec(dialect, Every(seconds))


def _passed_into_lambda(task: Expr) -> str | None:
    """`purge`, for `lambda: guarded(work)` in a wrapper that is given `purge` or `lambda: purge(30)` as `work`."""
    if task.node.type != "lambda":
        return None
    for name in descendants_in_scope(task.field("body").node, "identifier"):
        passed = as_passed(task.at(name))
        if passed.node == name:
            continue
        if passed.node.type == "lambda" and passed.field("body").node.type == "call":
            return passed.field("body").field("function").text
        if passed.node.type in ("identifier", "attribute") and not isinstance(passed.value, str | int | float):
            return passed.text
    return None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PythonJob(JobArguments):
    """A job that still points into the syntax, from which `spec` works out its place, its symbol and its handler."""

    at: Expr  # where the decorator, call or entry starts
    entry: Expr | None = None  # the list's entry that it is made from, where it is listed in place of `at`
    schedule: ScheduleSpec
    task: Expr | None = None  # the function that it runs, or a string that names it
    invalid: str | None = None  # why the library rejects it
    is_guess: bool = False  # it may be another library's call, which only a wrapper's uses can show
    flag_value: Value = None  # the flag as written, which may lead to its enum
    instance: Expr | None = None  # where the scheduler that it is added to is made
    call: CallSite | None = None  # the library's call, or an entry's keys as one
    passes: Arguments | None = None  # what its function is called with
    named_function: Expr | None = None  # the one registered under the task's name
    evidence: tuple[LintSign, ...] = ()

    @property
    def why_invalid(self) -> str | None:
        return self.invalid or self.schedule.invalid

    @property
    def task_value(self) -> Value:
        if self.task:
            return self.task.value
        return None

    @cached_property
    def symbol(self) -> str | None:
        if self.at.node.type == "class_definition":  # its method may be inherited, and so name several subclasses
            return qualified_name(self.at.node)
        if self.task is None or self.task.node.type == "lambda":
            return None
        match self.task.value:
            case None:
                return None
            case Definition(at):
                return qualified_name(at.node)
            case str(name) | ExternalName(name):
                return name
        if self.task.node.type in ("identifier", "attribute"):
            return one_line(self.task.node)
        return None

    @cached_property
    def listed_name(self) -> str:
        if isinstance(self.name, str) and self.name:
            return self.name
        return self.symbol or self._label()

    def with_caveat(self, caveat: str) -> "PythonJob":
        if self.schedule.caveat:
            caveat = f"{self.schedule.caveat}; {caveat}"
        return replace(self, schedule=replace(self.schedule, caveat=caveat))

    def with_fault(self, fault: Fault, **consequences: Any) -> "PythonJob":
        return replace(self, faults=(*self.faults, fault), **consequences)

    def spec(self) -> JobSpec:
        listed_at = self.entry or self.at
        arguments = inherited_fields(self, JobArguments)
        arguments.update(
            runs_as=self._run_time_names(),
            stands_for_many=self.stands_for_many or self._lacks_callers(),
            faults=self.faults + self.schedule.faults,
        )
        if not self.registered and not self.why_unregistered:
            arguments["why_unregistered"] = self._when_registered()
        return JobSpec(
            file=listed_at.module.path,
            line=line(listed_at.node),
            schedule=Invalid(self.why_invalid) if self.why_invalid else self.schedule.times,
            dialect=self.schedule.dialect,
            timezone=self.schedule.timezone,
            own_delay=self.schedule.own_delay,
            caveat=self.schedule.caveat,
            symbol=self.symbol,
            label=None if self.symbol else self._label(),
            handler=self._handler(),
            **arguments,
        )

    def observation(self, evidence: LintSign) -> Observation:
        whole = enclosing(self.at.node, "pair", "decorator", "expression_statement") or self.at.node
        at = evidence.at
        if not (at and at.module is self.at.module and contains(whole, at.node)):
            at = self.at
        return Observation(
            sign=evidence.sign,
            file=at.module.path,
            line=line(at.node),
            subject=self.listed_name,
            evidence=evidence.message,
        )

    def _lacks_callers(self) -> bool:
        """Its schedule is a parameter of a function whose calls were not found."""
        needs = self.schedule.unknown.needs if self.schedule.unknown else None
        return needs is not None and needs.node == enclosing_function(self.at.node)

    def _label(self) -> str:
        passed = self.task and _passed_into_lambda(self.task)
        if passed:
            return passed
        function = enclosing_function(self.at.node)
        if function:
            return qualified_name(function)
        return self.at.module.name

    def _run_time_names(self) -> tuple[str, ...] | None:
        """An unnamed job runs under its function's name, so a function that is not known leaves it none."""
        if self.runs_as is not None or self.name:
            return self.runs_as
        is_subclass = self.at.node.type == "class_definition"
        if self.symbol and not is_subclass and isinstance(self.task_value, Definition | ExternalName | str):
            return None
        return ()

    def _handler(self) -> Place | None:
        task = Definition(self.named_function) if self.named_function else self.task_value
        if isinstance(task, Definition):
            return Place(task.at.module.path, line(task.at.node))
        if isinstance(task, str):
            return self.at.program.files.find_function(task, self.at.module.path)
        return None

    def _when_registered(self) -> str:
        if is_conditional(self.at.node):
            return "it is registered under a condition"
        function = enclosing_function(self.at.node)
        if function:
            return f"it is registered when `{name_of(function)}` is called"
        return f"it is registered when {self.at.module.name} is imported"


def fault_at(at: Expr, rule: Rule, message: str, detail: str, help: str, *, proved: bool = True) -> Fault:
    file = at.module.path
    return Fault(rule=rule.id, file=file, line=line(at.node), message=message, detail=detail, help=help, proved=proved)


def block_of(at: Expr) -> str:
    """Names the statements that always run together with this one, so that one key used twice among them clashes."""
    return f"{at.module.path}:{line(enclosing_block(at.node))}"


@dataclass(frozen=True, kw_only=True)
class PythonFramework(Framework[PythonProgram, PythonJob]):
    """`find` is called only for a project that has one of the trigger words."""

    trigger_words: tuple[bytes, ...] = ()  # filled in from the list of frameworks
    libraries: tuple[KnownPackage, ...]
    # The library's schedule objects, which also make a job of a project's own decorator that is given one.
    schedule_makers: tuple[str, ...] = ()  # the last name of each call that makes one
    read_schedule: Callable[[CallResult], ScheduleSpec | None] = lambda made: None
    dialects_without_seconds: tuple[str, ...] = ()  # where a bare number cannot stand in for such an object
    with_app_zone: Callable[[ScheduleSpec, Expr], ScheduleSpec] = lambda schedule, at: schedule
    # Checks that only lint needs. It is given every job, whichever framework found it.
    inspect: Callable[[list[PythonJob]], list[PythonJob]] = lambda jobs: jobs


Frameworks = Sequence[PythonFramework]
