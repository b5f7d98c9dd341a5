"""The flags and jobs that an operator can name: those in the source, and those that schedulers have registered."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from cronctl.backends.protocol import Switchable
from cronctl.backends.snapshot import Part, StoredSchedule, SwitchKey
from cronctl.backends.stores import Stores
from cronctl.errors import CronctlError, Refused, did_you_mean
from cronctl.jobs import Flag, FlagCheck, Inventory, Place, Scope, matching_flags

NO_SOURCE = (
    "The source is not at hand. Run this in the application's folder, or pass --source PATH or --inventory FILE."
)


class KnownJob(NamedTuple):
    name: str
    runs_as: tuple[str, ...]
    scheduler: str
    flag: str | None
    timeout_seconds: float | None
    place: Place | None = None  # None for one that only a store knows
    registered: bool | None = True
    scope: str | None = None
    by_exec: bool = False
    scheduler_class: str | None = None

    @property
    def takes_lease(self) -> bool:
        """As far as its declaration shows: a job of these scopes is meant to run in one process at a time."""
        return self.scope in (Scope.WORKER, Scope.API)


class JobIndex:
    """A job that a scheduler registered is listed beside the source's only if its name or flag is new."""

    def __init__(self, inventory: Inventory | None, schedules: Iterable[StoredSchedule] | None = None) -> None:
        self.inventory = inventory
        self.jobs: list[KnownJob] = []
        self.by_name: dict[str, list[KnownJob]] = defaultdict(list)
        self.by_flag: dict[str, list[KnownJob]] = defaultdict(list)
        self.deployed: dict[str, KnownJob] = {}  # as the code that registered each one last has it
        self.declarations: dict[str, list[Flag]] = {}  # by the flag's value

        source = inventory or Inventory()
        for job in source.jobs:
            names = job.run_time_names
            place = Place(job.file, job.line)
            known = KnownJob(job.name, names, job.scheduler, job.flag, job.timeout_seconds, place, job.registered)
            self._add(known._replace(scope=job.scope, scheduler_class=job.scheduler_class))
        for stored in schedules or ():
            known = KnownJob(stored.name, (stored.name,), stored.scheduler, stored.flag, stored.timeout_seconds)
            self._add_deployed(known._replace(scope=stored.scope, by_exec=stored.by_exec))
        for value in self.by_flag:
            self.declarations[value] = []
        for flag in source.flags:
            self.declarations.setdefault(flag.value, []).append(flag)

    @classmethod
    def read(cls, stores: Stores, inventory: Inventory | None) -> "JobIndex":
        return cls(inventory, stores.snapshot(Part.SCHEDULES).schedules)

    def _add(self, job: KnownJob) -> None:
        self.jobs.append(job)
        for name in {job.name, *job.runs_as}:
            self.by_name[name].append(job)
        if job.flag:
            self.by_flag[job.flag].append(job)

    def _add_deployed(self, job: KnownJob) -> None:
        namesakes = self.by_name.get(job.name, ())
        if all(known.scheduler == job.scheduler for known in namesakes):
            self.deployed[job.name] = job
        # A scheduler's rows outlive its code, so they never lay claim to a flag that the source gives to another's job.
        if job.flag and self._is_flag_of_another_scheduler(job.flag, job.scheduler):
            job = job._replace(flag=None)
        adds_nothing = any(job.flag in (None, known.flag) for known in namesakes)
        if not adds_nothing:
            self._add(job)

    def _is_flag_of_another_scheduler(self, value: str, scheduler: str) -> bool:
        for known in self.by_flag.get(value, ()):
            if known.place is None:  # the source's jobs come first
                break
            if known.scheduler != scheduler:
                return True
        return False

    @property
    def is_empty(self) -> bool:
        """Neither the source nor a scheduler has said which jobs there are."""
        return self.inventory is None and not self.jobs

    def has(self, key: SwitchKey) -> bool:
        """Whether a flag or job has the name that this switch has."""
        if key.kind == "flag":
            return key.name in self.declarations
        return key.name in self.by_name

    def knows_every(self, what: Literal["name", "flag"]) -> bool:
        """Whether one that is not found here is known not to exist."""
        if self.inventory is None or not self.inventory.complete:
            return False
        if what == "name" and self.inventory.notices:
            return False
        return not any(what in job.unread or job.stands_for_many for job in self.inventory.jobs)

    def timeout(self, name: str) -> float | None:
        """What a scheduler registered. Else the longest in the source, and none if a job of this name has none."""
        if name in self.deployed:
            return self.deployed[name].timeout_seconds
        timeouts = [job.timeout_seconds or 0 for job in self.by_name.get(name, ())]
        if not timeouts or not all(timeouts):
            return None
        return max(timeouts)

    def flag_key(self, value: str) -> str | None:
        """PAY_IN, for PayIn."""
        return next((flag.key for flag in self.declarations.get(value, ())), None)

    def inline_checks(self, value: str) -> list[FlagCheck]:
        return list(dict.fromkeys(place for flag in self.declarations.get(value, ()) for place in flag.checks))

    def deployed_without(self, value: str) -> list[str]:
        """The jobs that have this flag in the source, and not in the code that registered them last."""
        names = dict.fromkeys(name for job in self.by_flag.get(value, ()) for name in job.runs_as)
        return [name for name in names if name in self.deployed and self.deployed[name].flag != value]

    def stopped_by(self, value: str) -> list[KnownJob]:
        """The jobs that this flag stops, once it is off in the store that each of them reads."""
        lacking = set(self.deployed_without(value))
        return [job for job in self.by_flag.get(value, ()) if not lacking.issuperset(job.runs_as)]

    def flag_readers(self, value: str) -> list[KnownJob]:
        """The jobs that show where this flag is read. One that is on no job is read where the source's others are."""
        if value in self.by_flag:
            return self.by_flag[value]
        in_source = [job for job in self.jobs if job.place]
        return [job for job in in_source if job.flag] or in_source

    def why_unread(self, value: str, store: Switchable) -> str | None:
        """Why this flag would go unnoticed, if it were off in this store."""
        readers = self.flag_readers(value)
        ignoring = [job for job in readers if not store.owns(job)]
        if not ignoring:
            return None
        if value in self.by_flag:
            return f"its job {ignoring[0].name} {store.traits.why_unread}"
        if store.traits.read_inline and len(ignoring) < len(readers):
            return None
        return f"the application {store.traits.why_unread}"

    def matching_flags(self, given: str) -> list[str]:
        return matching_flags(given, self.inventory.flags if self.inventory else (), self.by_flag)

    def find_flag(self, given: str) -> str | None:
        values = self.matching_flags(given)
        if len(values) > 1:
            raise Refused(f"{given} could be the flag {' or '.join(values)}. Give its value exactly.")
        return next(iter(values), None)

    def unknown_flag(self, given: str, other_names: Sequence[str] = ()) -> CronctlError:
        if self.is_empty:
            return CronctlError(
                f"Cannot tell whether {given} is a flag, and a misspelt one stops nothing.\n{NO_SOURCE}"
            )
        keys = [flag.key for flags in self.declarations.values() for flag in flags]
        hint = did_you_mean(given, [*self.declarations, *keys, *other_names])
        return self.refusal(f"No flag is named {given}.{hint or ' `cronctl switch list --all` lists them.'}")

    def refusal(self, message: str) -> Refused:
        """For a name that was not found, which the source might have."""
        if self.inventory is None:
            return Refused(f"{message}\n{NO_SOURCE}")
        return Refused(message)
