"""The flags and jobs that an operator can name: those in the source, and those that schedulers have registered."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import Connection, select

from cronctl.db.database import readable_tables
from cronctl.db.scheduler_tables import job as job_table
from cronctl.errors import CronctlError, Refused, did_you_mean
from cronctl.jobs import Flag, Inventory, Place

NO_SOURCE = (
    "The source is not at hand. Run this in the application's folder, or pass --source PATH or --inventory FILE."
)


@dataclass(frozen=True)
class KnownJob:
    name: str
    runs_as: tuple[str, ...]
    flag: str | None
    timeout_seconds: float | None
    on_cronctl: bool  # so it reads cronctl's table, and no list of the application's
    place: Place | None = None
    registered: bool | None = True


class Catalogue:
    def __init__(self, inventory: Inventory | None, registered: Iterable[KnownJob] = ()) -> None:
        self.inventory = inventory
        self.jobs = [
            KnownJob(
                job.name,
                job.runs_as or (job.name,),
                job.flag,
                job.timeout_seconds,
                job.dialect == "cronctl",
                Place(job.file, job.line),
                job.registered,
            )
            for job in (inventory.jobs if inventory else ())
        ]
        self.by_name: dict[str, list[KnownJob]] = defaultdict(list)
        self.by_flag: dict[str, list[KnownJob]] = defaultdict(list)
        for job in self.jobs:
            self._index(job)
        # A scheduler's rows outlive its code, so they never make the application's own flag look like cronctl's.
        foreign = {job.flag for job in self.jobs if job.flag and not job.on_cronctl}
        self.deployed: dict[str, KnownJob] = {}
        for job in registered:
            if all(known.on_cronctl for known in self.by_name.get(job.name, ())):
                self.deployed[job.name] = job
            job = replace(job, flag=None) if job.flag in foreign else job
            if not any(job.flag in (None, known.flag) for known in self.by_name.get(job.name, ())):
                self.jobs.append(job)
                self._index(job)
        self.declarations: dict[str, list[Flag]] = {value: [] for value in self.by_flag}
        for flag in inventory.flags if inventory else ():
            self.declarations.setdefault(flag.value, []).append(flag)

    @classmethod
    def read(cls, connection: Connection, inventory: Inventory | None) -> "Catalogue":
        if not readable_tables(connection, job_table.name):
            return cls(inventory)
        rows = connection.execute(select(job_table.c.name, job_table.c.flag, job_table.c.timeout))
        return cls(inventory, (KnownJob(name, (name,), flag, timeout, True) for name, flag, timeout in rows))

    def _index(self, job: KnownJob) -> None:
        for name in {job.name, *job.runs_as}:
            self.by_name[name].append(job)
        if job.flag:
            self.by_flag[job.flag].append(job)

    def has_every(self, what: Literal["name", "flag"]) -> bool:
        """Whether one that is not found here is known not to exist."""
        inventory = self.inventory
        return inventory is not None and inventory.complete and not any(what in job.unread for job in inventory.jobs)

    def timeout(self, name: str) -> float | None:
        """What a scheduler registered. Else the longest in the source, and none if a job of this name has none."""
        if name in self.deployed:
            return self.deployed[name].timeout_seconds
        timeouts = [job.timeout_seconds or 0 for job in self.by_name.get(name, ())]
        return max(timeouts) if timeouts and all(timeouts) else None

    def key(self, value: str) -> str | None:
        return next((flag.key for flag in self.declarations.get(value, ())), None)

    def checks(self, value: str) -> list[Place]:
        return list(dict.fromkeys(place for flag in self.declarations.get(value, ()) for place in flag.checks))

    def deployed_without(self, value: str) -> list[str]:
        """The jobs that have this flag in the source, and not in the code that registered them last."""
        names = (name for job in self.by_flag.get(value, ()) for name in job.runs_as)
        return [name for name in dict.fromkeys(names) if name in self.deployed and self.deployed[name].flag != value]

    def stopped_by(self, value: str, *, listed: bool | None = None) -> list[KnownJob]:
        """When the flag is off in the application's list, in cronctl's table, or (None) wherever each job reads it."""
        missed = set(self.deployed_without(value))
        jobs = self.by_flag.get(value, ())
        return [job for job in jobs if job.on_cronctl != listed and not missed.issuperset(job.runs_as)]

    def why_unread(self, value: str, *, listed: bool) -> str | None:
        """Why this flag, off in the application's list or in cronctl's table, would go unnoticed."""
        own = self.by_flag.get(value)
        # A flag that is on no job is read wherever the source's other flags are.
        readers = own or [job for job in self.jobs if job.place and job.flag] or [job for job in self.jobs if job.place]
        missed = [job for job in readers if job.on_cronctl == listed]
        if not missed or (listed and not own and len(missed) < len(readers)):
            return None
        who = f"its job {missed[0].name}" if own else "the application"
        if listed:
            return f"{who} runs on cronctl's scheduler, which does not read the list that `switches.setting` names"
        return f"{who} does not run on cronctl's scheduler, and does not read cronctl's table"

    def find_flag(self, given: str) -> str | None:
        """The value of the flag with this value or key. An exact spelling wins over one in another case."""
        keys = [(flag.key, value) for value, flags in self.declarations.items() for flag in flags]
        spellings = [*keys, *((value, value) for value in self.declarations)]
        values = (
            ({given} if given in self.declarations else None)
            or {value for key, value in keys if key == given}
            or {value for spelling, value in spellings if spelling.casefold() == given.casefold()}
        )
        if len(values) > 1:
            raise Refused(f"{given} could be the flag {' or '.join(sorted(values))}. Give its value exactly.")
        return next(iter(values), None)

    def unknown_flag(self, given: str, others: Sequence[str] = ()) -> CronctlError:
        if self.inventory is None and not self.jobs:
            return CronctlError(
                f"Cannot tell whether {given} is a flag, and a misspelt one stops nothing.\n{NO_SOURCE}"
            )
        keys = [flag.key for flags in self.declarations.values() for flag in flags]
        hint = did_you_mean(given, [*self.declarations, *keys, *others]) or " `cronctl switch list --all` lists them."
        return Refused(f"No flag is named {given}.{hint}" + ("" if self.inventory else f"\n{NO_SOURCE}"))
