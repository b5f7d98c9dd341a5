"""Some of an inventory's jobs, chosen by scope, role, flag or name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from cronctl.errors import CronctlError, did_you_mean
from cronctl.job_names import is_at, method_name
from cronctl.jobs import Inventory, Job, Role, Scope, matching_flags


@dataclass(frozen=True)
class Filters:
    """A job must pass each filter that is given, by any one of its values."""

    scope: Sequence[Scope] = ()
    role: Sequence[Role] = ()
    flag: Sequence[str] = ()
    name: Sequence[str] = ()

    @property
    def given(self) -> dict[str, Sequence[str]]:
        return {option: values for option, values in vars(self).items() if values}

    def apply(self, inventory: Inventory) -> Inventory:
        jobs = list(inventory.jobs)
        if self.scope:
            jobs = [job for job in jobs if job.scope in self.scope]
        if self.role:
            jobs = [job for job in jobs if any(role in job.roles for role in self.role)]
        if self.flag:
            flags = {value for flag in self.flag for value in _flag_values(flag, inventory)}
            jobs = [job for job in jobs if job.flag in flags]
        if self.name:
            jobs = [job for job in jobs if any(_is_named(job, pattern) for pattern in self.name)]
        return replace(inventory, jobs=tuple(jobs))


def _flag_values(given: str, inventory: Inventory) -> list[str]:
    """By key or value, in any case. A misspelt flag must not look like one that stops nothing."""
    on_jobs = [job.flag for job in inventory.jobs if job.flag]
    values = matching_flags(given, inventory.flags, on_jobs)
    if not values:
        known = [*on_jobs, *(flag.value for flag in inventory.flags)]
        raise CronctlError(f"No flag is named {given}.{did_you_mean(given, known)}")
    return values


def _is_named(job: Job, pattern: str) -> bool:
    if pattern == job.symbol or pattern == method_name(job) or is_at(job, pattern):
        return True
    pattern = pattern.casefold()
    names = [name.casefold() for name in (job.name, *job.runs_as)]
    return any(pattern in name or fnmatchcase(name, pattern) for name in names)
