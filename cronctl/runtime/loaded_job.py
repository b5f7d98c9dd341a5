"""A declared job that has been checked, and is ready to call."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from inspect import Parameter
from typing import Any

from cronctl.config.runtime import DEFAULT_LANE
from cronctl.errors import CronctlError
from cronctl.jobs import Scope
from cronctl.runtime.declaration import JobDeclaration
from cronctl.schedule import Schedule, load_zone, parse, spread_seconds

MAX_NAME_LENGTH = 256  # cron_lease's limit
LONGEST_RETRY_SECONDS = 3600
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
RUN_TYPE = re.compile(r"(Optional\[)?(\w+\.)*Run\]?( \| None)?")


@dataclass(frozen=True, eq=False, slots=True)
class LoadedJob:
    name: str
    declaration: JobDeclaration
    function: Callable[..., Any]
    call: Callable[[Any], Any]  # is given the Run
    is_async: bool
    is_leased: bool
    lane: str
    schedule: Schedule | None
    zone: tzinfo
    spread: int  # seconds from a tick to when it is due

    @classmethod
    def load(cls, declaration: JobDeclaration, function: Callable[..., Any]) -> "LoadedJob":
        try:
            _check_options(declaration)
            _refuse_generator(function)
            schedule = _parse_schedule(declaration)
            spread = 0
            if schedule and declaration.spread:
                spread = spread_seconds(declaration.name, schedule)
            call: Callable[[Any], Any]
            if declaration.runner:
                call = partial(declaration.runner, function)
                is_async = False
            else:
                call = _caller(function)
                is_async = is_async_function(function)
            return cls(
                name=declaration.name,
                declaration=declaration,
                function=function,
                call=call,
                is_async=is_async,
                is_leased=declaration.scope is not Scope.BOTH,
                lane=declaration.lane or DEFAULT_LANE,
                schedule=schedule,
                zone=load_zone(declaration.timezone),
                spread=spread,
            )
        except CronctlError as error:
            raise CronctlError(f"Job {declaration.name}: {error}") from None

    @property
    def module(self) -> str:
        return getattr(self.function, "__module__", None) or "__main__"

    def retry_delay(self, attempt: int) -> float | None:
        """The wait after this attempt has failed. None after the last."""
        if attempt > self.declaration.retries:
            return None
        first = self.declaration.retry_delay
        return min(first * 2.0 ** min(attempt - 1, 30), max(first, LONGEST_RETRY_SECONDS))


def _check_options(declaration: JobDeclaration) -> None:
    for option in ("name", "schedule", "flag", "lane", "timezone", "monitor"):
        value = getattr(declaration, option)
        if value is not None and not (type(value) is str and value):
            raise CronctlError(f"`{option}` must be a string that is not empty, got {value!r}.")
    for option in ("name", "flag", "lane"):
        value = getattr(declaration, option) or ""
        if len(value) > MAX_NAME_LENGTH or not value.isprintable():
            raise CronctlError(f"`{option}` must be at most {MAX_NAME_LENGTH} printable characters.")
    timeout = declaration.timeout
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 10**9):
        raise CronctlError(f"`timeout` must be a positive number of seconds or a timedelta, got {timeout!r}.")
    _check_recovery(declaration)


def _check_recovery(declaration: JobDeclaration) -> None:
    catch_up, retries, delay = declaration.catch_up, declaration.retries, declaration.retry_delay
    if catch_up is not None and (catch_up is True or not (isinstance(catch_up, int | float) and catch_up >= 0)):
        raise CronctlError(f"`catch_up` must be a number of seconds or a timedelta, or 0 for never, got {catch_up!r}.")
    if type(retries) is not int or not 0 <= retries < 10**6:
        raise CronctlError(f"`retries` must be a whole number, 0 or more, got {retries!r}.")
    if not (isinstance(delay, int | float) and 0 <= delay < 10**9):
        raise CronctlError(f"`retry_delay` must be a number of seconds or a timedelta, got {delay!r}.")
    if declaration.scope is Scope.BOTH and (retries or catch_up):
        raise CronctlError("a job of scope `both` leaves no records, so it has no `retries` and no `catch_up`.")


def _parse_schedule(declaration: JobDeclaration) -> Schedule | None:
    if declaration.schedule is None:
        return None
    schedule = parse(declaration.schedule)
    if schedule.never_fires:
        raise CronctlError(f"`{declaration.schedule}` never fires.")
    return schedule


def is_async_function(function: Callable[..., Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, _layers(function)))


def refuse_coroutine(result: object) -> None:
    """For what a function that is not async has returned."""
    if inspect.iscoroutine(result):
        result.close()
        raise TypeError("The job returned a coroutine, so nothing ran. Declare it with `async def`.")


def _layers(function: Callable[..., Any]) -> list[object]:
    """Looks through decorators, and into callable objects."""
    if inspect.isfunction(function) and not hasattr(function, "__wrapped__"):
        return [function]
    return [function, inspect.unwrap(function), type(function).__call__]


def _refuse_generator(function: Callable[..., Any]) -> None:
    if any(inspect.isgeneratorfunction(layer) or inspect.isasyncgenfunction(layer) for layer in _layers(function)):
        raise CronctlError("it is a generator, so calling it would run nothing.")


def _caller(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """Calls the function with its Run, in the way that its signature asks for."""
    parameters, passed_on = _parameters(function)
    named = [parameter for parameter in parameters if parameter.kind not in VARIADIC]
    wanted = [parameter for parameter in named if parameter.default is parameter.empty or _is_run(parameter)]
    if passed_on:  # the decorator may supply the others
        wanted = [parameter for parameter in wanted if _may_be_run(parameter)]
    if len(wanted) > 1 or not all(map(_may_be_run, wanted)):
        raise CronctlError(f"it needs {' and '.join(each.name for each in wanted)}, and a job is given only its Run.")
    if not wanted:  # def payout()
        return lambda run: function()
    if wanted[0] is named[0] and wanted[0].kind is not Parameter.KEYWORD_ONLY:  # def payout(run)
        return function
    return lambda run: function(**{wanted[0].name: run})  # def payout(limit=10, *, run)


def _parameters(function: Callable[..., Any]) -> tuple[Iterable[Parameter], bool]:
    """Also whether they are those behind a decorator that passes `*args` on."""
    plain = getattr(function, "__func__", function)
    if not (inspect.isfunction(plain) and hasattr(plain, "__wrapped__")):
        return inspect.signature(function).parameters.values(), False
    passed_on = bool(plain.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS))
    return inspect.signature(function, follow_wrapped=passed_on).parameters.values(), passed_on


def _is_run(parameter: Parameter) -> bool:
    """Even with a default: `run=None`, or `context: Run | None = None`."""
    return parameter.name == "run" or bool(RUN_TYPE.fullmatch(_type_of(parameter)))


def _may_be_run(parameter: Parameter) -> bool:
    """`context` and `context: Any` may be, and `session: Session` is not."""
    untyped = parameter.annotation is parameter.empty or _type_of(parameter) in ("Any", "typing.Any", "object")
    return untyped or parameter.name == "run" or "Run" in _type_of(parameter)


def _type_of(parameter: Parameter) -> str:
    """As text, since an annotation may be a string that cannot be evaluated."""
    return inspect.formatannotation(parameter.annotation).strip("'\"")
