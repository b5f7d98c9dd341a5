"""`@job`. It only leaves a note on the function, so that importing an application's jobs stays cheap."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from functools import partial, update_wrapper
from inspect import getattr_static
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Required, TypedDict, TypeVar, cast

from cronctl.jobs import Scope

if TYPE_CHECKING:
    from cronctl.config import Config

Function = TypeVar("Function", bound=Callable[..., Any])
Runner = Callable[[Callable[..., Any], Any], object]  # is given the function and its Run
BootCheck = Callable[[Mapping[str, Callable[..., Any]], "Config"], None]

# On a function, its declarations. On a module, each that its code has made, so that none can go unnoticed.
JOBS_ATTRIBUTE = "__cronctl_jobs__"
RETRY_SECONDS = 30
SCOPES = tuple(Scope)


class JobOptions(TypedDict, total=False):
    scope: Required[Scope]
    flag: Enum | str | None
    name: str | None
    timeout: float | timedelta | None
    timezone: str
    lane: str | None
    spread: bool
    monitor: str | None
    catch_up: float | timedelta | None
    retries: int
    retry_delay: float | timedelta


@dataclass(frozen=True, kw_only=True, eq=False)
class JobDeclaration:
    name: str
    schedule: str | None
    scope: Scope
    flag: str | None = None
    timeout: float | None = None
    timezone: str = "UTC"
    lane: str | None = None
    spread: bool = True
    monitor: str | None = None
    catch_up: float | None = None
    retries: int = 0
    retry_delay: float = RETRY_SECONDS
    runner: Runner | None = None  # called in the function's place
    check: BootCheck | None = None  # called once at boot, with the functions of the jobs that share it, by name


def job(
    schedule: str,
    *,
    scope: Scope,
    flag: Enum | str | None = None,
    name: str | None = None,
    timeout: float | timedelta | None = None,
    timezone: str = "UTC",
    lane: str | None = None,
    spread: bool = True,
    monitor: str | None = None,
    catch_up: float | timedelta | None = None,
    retries: int = 0,
    retry_delay: float | timedelta = RETRY_SECONDS,
) -> Callable[[Function], Function]:
    """Declares a function or method, sync or async, as a scheduled job. It may take a `Run`.

    Args:
        schedule: A cron expression. A sixth field, in front, gives the seconds.
        scope: Which roles run it. `worker` and `api` jobs run once a tick, and `both` jobs in every process.
        flag: The kill switch that stops it. Of an enum member, the value counts.
        name: Its name in leases and history. By default the function's qualified name.
        timeout: Seconds after which an async job is cancelled, and a sync one is marked overrun.
        timezone: The IANA zone of the schedule.
        lane: A declared lane, whose capacity it uses in place of the default lane's.
        spread: Whether a frequent job is delayed by a hash of its name, so that not all start together.
        monitor: An environment variable that holds a URL to ping after each run that did its work.
        catch_up: Seconds for which the latest missed tick still runs, or 0 for never. By default half its period,
            and at least five minutes.
        retries: How many more attempts a tick gets after a run that failed, was cut off or lost its process.
        retry_delay: Seconds before the first retry. Each later one waits twice as long, up to an hour.
    """
    options = JobOptions(scope=scope, flag=flag, name=name, timeout=timeout, timezone=timezone)
    options |= {"lane": lane, "spread": spread, "monitor": monitor}
    return declare(schedule, options | {"catch_up": catch_up, "retries": retries, "retry_delay": retry_delay})


def declare(
    schedule: str, options: JobOptions, *, runner: Runner | None = None, check: BootCheck | None = None
) -> Callable[[Function], Function]:
    """The decorator behind `job`, for decorators that build on it."""

    def decorate(decorated: Function) -> Function:
        if isinstance(decorated, MethodType):  # a note on its function would count for every instance
            decorated = cast(Function, update_wrapper(partial(decorated), decorated, updated=()))
        function = getattr(decorated, "__func__", decorated)  # a static or class method
        if options.get("scope") not in SCOPES:
            raise TypeError(f"A job needs scope=Scope.WORKER, Scope.API or Scope.BOTH, got {options.get('scope')!r}.")
        given: dict[str, Any] = {key: _plain(option) for key, option in options.items()}
        given["scope"] = Scope(given["scope"])
        if given.get("name") is None:
            given["name"] = function.__qualname__
        declaration = JobDeclaration(schedule=schedule, runner=runner, check=check, **given)
        setattr(function, JOBS_ATTRIBUTE, (*declarations_on(function), declaration))
        caller = sys._getframe(1)
        if caller.f_code.co_name == "<module>":  # which may be declaring another module's function
            caller.f_globals.setdefault(JOBS_ATTRIBUTE, {})[declaration] = function
        elif function.__module__ in sys.modules:
            vars(sys.modules[function.__module__]).setdefault(JOBS_ATTRIBUTE, {})[declaration] = function
        return decorated

    return decorate


def _plain(option: object) -> object:
    if isinstance(option, Enum):
        return option.value
    if isinstance(option, timedelta):
        return option.total_seconds()
    return option


def declarations_on(value: object) -> tuple[JobDeclaration, ...]:
    """Reads the note without `getattr`, which would wake an application's lazy proxies."""
    if issubclass(type(value), (staticmethod, classmethod, MethodType)):
        value = value.__func__  # type: ignore[attr-defined]
    if type(value) is FunctionType:  # nearly every job, and ten times as quick
        found = vars(value).get(JOBS_ATTRIBUTE, ())
    else:
        found = getattr_static(value, JOBS_ATTRIBUTE, ())
    if not isinstance(found, tuple):  # a module's note is a dict
        return ()
    return found
