"""What every store offers, and what some offer besides. tests/backends/test_contract.py holds each of them to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from cronctl.audit import Audit, AuditRecord, Change
from cronctl.backends.snapshot import Lease, Lock, Part, Snapshot, StoredSchedule, SwitchKind
from cronctl.backends.switching import SwitchRequest
from cronctl.errors import CronctlError, Refused
from cronctl.findings import Rule

if TYPE_CHECKING:
    from cronctl.history import History, PastRun, Recording, RunFilter


class Plan(NamedTuple):
    """A write that has been previewed, and not made. Making a plan changes nothing, and holds no lock.

    `apply` compares and sets: the store may have changed while the operator read the preview. It records in the
    audit what it did commit, and returns notes on that. `undo` takes those changes, and gives the arguments of the
    cronctl command that reverses them, or none.
    """

    changes: Sequence[Change]
    apply: Callable[[Audit], Sequence[str]]
    notes: Sequence[str] = ()  # for the preview: what is particular to this write
    undo: Callable[[Sequence[Change]], Sequence[str]] = lambda committed: ()


def no_change(why: str) -> Plan:
    return Plan([], lambda audit: [], [why])


def combine(plans: Sequence[Plan]) -> Plan:
    """One plan that applies these in order. It has no undo."""
    return Plan(
        changes=[change for plan in plans for change in plan.changes],
        apply=lambda audit: [note for plan in plans for note in plan.apply(audit)],
        notes=[note for plan in plans for note in plan.notes],
    )


class AnyJob(Protocol):
    """As the source declares it, or as a store has it."""

    @property
    def scheduler(self) -> str: ...

    @property
    def scope(self) -> str | None: ...


class Backend(Protocol):
    """One store, for one look at it. It reads only while `open_stores` is open; its plans are applied afterwards."""

    name: str  # `stored_in` in JSON

    def owns(self, job: AnyJob) -> bool:
        """Whether this job keeps state here, or obeys what is kept here."""

    def snapshot(self, parts: Part = Part.ALL) -> Snapshot:
        """It only reads, in a number of round trips that does not grow with the jobs. A failure is raised."""


class SwitchTraits(NamedTuple):
    """What policy has to know of the switches in one store."""

    title: str  # "cronctl's table"
    kinds: tuple[SwitchKind, ...]
    read_inline: bool  # the application's own code reads them, so checks of a flag outside any job notice too
    why_unread: str  # completes "its job X ...", for a job that this store does not own
    if_unread: str  # the next step then
    takes_hold: float  # seconds after a write, within which a run may still start
    can_end: bool = False  # a switch can be given a time at which it ends by itself
    by_lease: bool = False  # it stops only the jobs that take a lease


@runtime_checkable
class Switchable(Backend, Protocol):
    traits: SwitchTraits
    is_set_up: bool  # false for a store that is only the default, and has not been created

    def check_switches(self, flags: Collection[str], *, may_create: bool = False) -> None:
        """Raises unless the switches in its snapshot can be relied on.

        `flags` are the application's. With `may_create`, the operator vouches for a place that is empty so far.
        """

    def plan_switch(self, request: SwitchRequest) -> Plan: ...


class Releasable(Backend, Protocol):
    """A table of leases."""

    def plan_release(self, lease: Lease, *, force: bool) -> Plan:
        """Its `apply` refuses if the lease has changed hands, or, without `force`, if it is not expired by then."""

    def plan_release_expired(self, leases: Sequence[Lease]) -> Plan:
        """Its `apply` leaves alone those that were renewed or taken over meanwhile."""

    @property
    def recording(self) -> "Recording | None":
        """None where `db record-leases` has not been run."""

    def recorded_runs(self, names: Collection[str], wanted: "RunFilter") -> "list[PastRun]":
        """With those that still hold a lease."""

    def plan_recording(self, *, on: bool) -> Plan: ...


class Transaction(Protocol):
    def record(self, changes: Iterable[Change]) -> None: ...


class OwnTables(Backend, Protocol):
    """What only cronctl's tables keep. Each read gives None before `db upgrade`."""

    def history(self, wanted: "RunFilter") -> "History | None": ...

    def last_runs(self, names: Sequence[str], limit: int) -> "list[PastRun] | None":
        """Oldest first, for each of these run-time names."""

    def audit_records(self, *, since: datetime | None, subject: str | None, limit: int) -> list[AuditRecord] | None:
        """The latest `limit`, or all for 0, oldest first."""

    @property
    def switch_records(self) -> list[AuditRecord] | None: ...

    def plan_dismiss(self, job: StoredSchedule) -> Plan:
        """Records that a person has dealt with the job's failed runs, missed ticks and lost effects so far."""

    def writing(self, audit: Audit) -> AbstractContextManager[Transaction]:
        """Within it, the plans of all backends in this database commit together."""


class RunPlan(NamedTuple):
    """A plan that starts or stops a run.

    `ended` is polled after `apply`, and opens its own connection. It gives the run once that has ended, and raises
    Refused if it never will. It is None for a store that keeps no outcome.
    """

    plan: Plan
    ended: "Callable[[], PastRun | None] | None" = None


@runtime_checkable
class Triggerable(Backend, Protocol):
    def plan_trigger(self, job: StoredSchedule, tick: datetime | None) -> RunPlan:
        """Has a worker run one of this store's schedules. Refuses where none would, or if it cannot honour `tick`."""


@runtime_checkable
class Cancellable(Backend, Protocol):
    def plan_cancel(self, job: StoredSchedule) -> RunPlan:
        """Stops the run that is going now, and no later one. Refuses if there is none."""


class StoreProfile(NamedTuple):
    """What policy has to know of another scheduler's store, and the words for what it cannot know or do."""

    title: str  # "django-celery-beat"
    scheduler: str  # as in Job.scheduler
    process: str  # what starts its ticks: "celery beat"
    grace: float  # seconds after a tick by which the store shows it
    unknown: tuple[str, ...] = ()  # each completes "Not known: "
    history: str = ""  # what it keeps of past runs
    records_late: str | None = None  # how long after a run its store may show it
    before_restart: str | None = None  # what to do before a dead scheduler is started again
    chosen_by: str | None = None  # how the name of a `scheduler_class` that uses this store ends
    template_suffixes: tuple[str, ...] = ()  # such a file that was passed over may declare any of its schedules
    lists_every_job: bool = True  # false where it has a job only from its first tick, and keeps it after its last


class SchedulerStore(ABC):
    """The backend of a scheduler other than cronctl's. `operate/schedulers.py` judges all of them by the same rules."""

    name: str
    profile: StoreProfile
    location: str  # its URL or file, less any secret

    def owns(self, job: AnyJob) -> bool:
        return job.scheduler == self.profile.scheduler

    @abstractmethod
    def snapshot(self, parts: Part = Part.ALL) -> Snapshot: ...

    @abstractmethod
    def past_runs(self, schedules: Sequence[StoredSchedule], wanted: "RunFilter") -> "list[PastRun]":
        """Those that it still has, in any order. It may use `wanted` to read fewer."""

    @abstractmethod
    def plan_switch(self, request: SwitchRequest) -> Plan:
        """Pauses or resumes. Where the store cannot, it raises Refused, with the reason and what to do instead."""


@runtime_checkable
class Unlockable(Protocol):
    def plan_unlock(self, lock: Lock, *, force: bool) -> Plan:
        """Refuses unless the holder is shown to be dead. `force` is a person's word for that, where nothing can."""


class NoStore(CronctlError):
    """The database keeps nothing that a command needs. `advice` is for an application of which nothing is known."""

    def __init__(self, problem: str, advice: str, *, if_flagged: str | None = None) -> None:
        super().__init__("\n".join(filter(None, (problem, if_flagged, advice))))
        self.problem = problem
        self.if_flagged = if_flagged  # the advice for one whose own jobs have flags


class UnreadableStore(CronctlError):
    """A scheduler's store is there, and cannot be read. Commands go on with the others, and say so."""


class UnusableSwitches(Refused):
    """A store's switches cannot be trusted. `status` reports it as a finding, and other commands refuse."""

    def __init__(self, rule: Rule, problem: str, help: str | None = None) -> None:
        super().__init__("\n".join(filter(None, (problem, help))))
        self.finding = rule.finding(problem, help=help)
