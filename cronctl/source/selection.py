"""Some of an inventory's jobs, and what to say where it has none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from cronctl.errors import CronctlError, did_you_mean
from cronctl.jobs import Inventory, Job, Role, Scope

LOOKED_FOR = (
    "cronctl looked in TypeScript and JavaScript for @Cron, @Interval, @Timeout, CronJob and BullMQ's schedulers;\n"
    "in Python for cronctl's @job, Celery beat, APScheduler, Huey and procrastinate;\n"
    "and in both for a project's own decorators. It skips tests, build output and what .gitignore names."
)


def no_jobs(path: Path) -> str:
    return f"No scheduled jobs were found in {path}.\n{LOOKED_FOR}"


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
        flags = {value for flag in self.flag for value in _flag_values(flag, inventory)}
        jobs = (
            job
            for job in inventory.jobs
            if (not self.scope or job.scope in self.scope)
            and (not self.role or any(role in roles_of(job) for role in self.role))
            and (not self.flag or job.flag in flags)
            and (not self.name or any(_is_named(job, pattern) for pattern in self.name))
        )
        return replace(inventory, jobs=tuple(jobs))


def _flag_values(given: str, inventory: Inventory) -> set[str]:
    """By key or value, in any case. A misspelt flag must not look like one that stops nothing."""
    names = [(job.flag, job.flag) for job in inventory.jobs if job.flag]
    names += [(name, flag.value) for flag in inventory.flags for name in (flag.key, flag.value)]
    if values := {value for name, value in names if name.casefold() == given.casefold()}:
        return values
    raise CronctlError(f"No flag is named {given}.{did_you_mean(given, [value for _, value in names])}")


def _is_named(job: Job, pattern: str) -> bool:
    pattern = pattern.casefold()
    names = [name.casefold() for name in (job.name, *job.runs_as)]
    return any(pattern in name or fnmatchcase(name, pattern) for name in names)


def roles_of(job: Job) -> list[Role]:
    return [role for role in Role if job.registered is not False and role.runs(job.scope)]
