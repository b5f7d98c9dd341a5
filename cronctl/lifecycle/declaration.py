"""The decorator. An application imports this at start-up, so the database layer loads only when a pass runs."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from cronctl.errors import CronctlError
from cronctl.jobs import Scope
from cronctl.runtime.declaration import JobOptions, declare

if TYPE_CHECKING:
    from cronctl.config import Config
    from cronctl.runtime.loaded_job import LoadedJob
    from cronctl.runtime.run import Run

Pass = TypeVar("Pass", bound=Callable[..., Awaitable[None] | None])


def daily_pass(schedule: str, **options: Unpack[JobOptions]) -> Callable[[Pass], Pass]:
    """Declares `function(tenant: Tenant, day: date)` as a job, with the keywords of `job`.

    Each tick calls it for every tenant whose local day has moved past its stamp, once for each such day.
    """

    def decorate(function: Pass) -> Pass:
        name = function.__qualname__
        if options.get("scope") == Scope.BOTH:
            raise CronctlError(f"{name}: a daily pass writes under a lease, which the scope `both` does not have.")
        return declare(schedule, options, runner=_tick, check=_check)(function)

    return decorate


def daily_passes_in(jobs: Sequence["LoadedJob"]) -> dict[str, "LoadedJob"]:
    return {job.name: job for job in jobs if job.declaration.runner is _tick}


def _tick(function: Callable[..., Any], run: "Run") -> None:
    from cronctl.lifecycle.tick import tick

    tick(function, run)


def _check(passes: Mapping[str, Callable[..., Any]], config: "Config") -> None:
    from cronctl.lifecycle.stamps import columns_by_pass

    columns_by_pass(config.lifecycle, list(passes))
    for name, function in passes.items():
        try:
            inspect.signature(function).bind("tenant", "day")
        except TypeError:
            raise CronctlError(f"{name}: a daily pass takes two arguments, the tenant and the day.") from None
