"""What every reader yields, and which role runs which scope. The fields are the inventory's JSON."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from cronctl.findings import AffectedJob, Comment, Finding
from cronctl.schedulers import UNKNOWN, scheduler_named
from cronctl.text.words import plural

EXEC = "cronctl exec"  # the `via` of a schedule file's entry that calls it


class Scope(StrEnum):
    WORKER = "worker"
    API = "api"
    BOTH = "both"


class Role(StrEnum):
    API = "api"
    WORKER = "worker"
    ALL = "all"

    def runs(self, scope: str | None) -> bool:
        """Whether this role registers a job. Nothing keeps a job without a scope out of any process."""
        return self is Role.ALL or scope in (None, Scope.BOTH, self.value)


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class ConditionalStart:
    """An application that starts a job only on a condition of its own."""

    file: str
    line: int
    condition: str


class State(StrEnum):
    """Why a job that is declared may not start. A job without one starts with its scheduler."""

    DISABLED = "disabled"  # @Cron(..., { disabled: true })
    PAUSED = "paused"  # add_job(..., next_run_time=None)
    CONDITIONAL = "conditional"  # if (process.env.CRON_ENABLED) ...


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A cause that a reader found. `lint` reports equal faults as one finding, with the jobs that carry them."""

    rule: str  # an id in rules.py
    file: str  # where the cause is, which need not be where a job is
    line: int
    message: str  # "{jobs}" stands for the job's name, or for "3 jobs": "{jobs} will never run"
    detail: str | None = None  # the evidence
    help: str | None = None
    proved: bool = True  # false makes it a warning, whatever its rule's level


@dataclass(frozen=True, kw_only=True)
class Default:
    """When a job runs where nothing overrides the source."""

    cron: str | None = None
    every_seconds: float | None = None
    timezone: str | None = None
    variable: str | None = None  # the environment variable or setting that overrides it


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)  # only Job needs those methods
class JobListing:
    """What a job is called, where it is, and when it runs."""

    name: str
    runs_as: tuple[str, ...] = ()  # its run-time names, which are its lease names; none if it never registers
    file: str
    line: int
    via: str  # the decorator, call or setting that declares it
    scheduler: str = UNKNOWN.name  # what runs it: a row of `schedulers.py`
    cron: str | None = None
    every_seconds: float | None = None
    dialect: str | None = None  # how `cron` is read, and nothing more
    timezone: str | None = None  # null: the dialect's default, or unknown where `unread` says so
    scope: str | None = None  # as written, so it may be no Scope
    flag: str | None = None  # the enum's value
    timeout_seconds: float | None = None
    lane: str | None = None
    registered: bool | None = None
    unresolved: str | None = None  # in words: what could not be read, and why

    unread: tuple[str, ...] = ()  # which of schedule, timezone, name, scope, flag, timeout, lane, spread
    reasons: tuple[str, ...] = ()  # `unresolved`, one reason at a time
    default: Default | None = None  # where a variable or setting may override its schedule or zone
    written: str | None = None  # the source of a schedule that could not be read, with its known parts filled in
    stands_for_many: bool = False  # this row is any number of jobs, which could not be listed
    is_daily_pass: bool = False
    symbol: str | None = None  # Class::method, or the function, that declares it
    handler: Place | None = None  # where the function that it runs is defined
    after_seconds: float | None = None  # runs once, this long after boot
    candidate_dialects: tuple[str, ...] = ()  # the engines that it may run on, where `dialect` is null
    why_unregistered: str | None = None  # the evidence, where `registered` is false or null
    key_space: str | None = None  # within which its run-time names are keys; null where they are only labels
    takes_scope: bool = False  # its decorator has scopes
    takes_flag: bool = False  # its decorator has kill switches
    spread: bool = False  # cronctl's scheduler delays it by a hash of its name
    own_delay: bool = False  # the application adds a delay of its own to the scheduled time
    dynamic: bool = False  # the application works its schedule out at run time, as from a setting
    invalid: str | None = None  # why its library rejects the declaration; it then has no schedule


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class Registration:
    """How a job reaches its scheduler and its worker. A reader fills this in, and the Job has it unchanged."""

    registers_on_import: bool = False  # any process that imports its file registers it
    copies: int | None = 1  # how many times a process that registers it does so
    why_copies: str | None = None  # the cause and its places, where that is not 1
    started_at: tuple[Place, ...] = ()  # the calls that start its scheduler: NestFactory.create(), scheduler.start()
    conditional_starts: tuple[ConditionalStart, ...] = ()  # of those, where several differ in their conditions
    state: State | None = None
    condition: str | None = None  # the source text behind `state`: what must hold, or what disables or pauses it
    queue: str | None = None  # where its scheduler sends each tick, for a worker to take; null if none or unknown
    queue_is_default: bool | None = None  # a worker that is given no queues takes it
    scheduler_class: str | None = None  # as the settings choose it, such as Celery's `beat_scheduler`
    consumed: bool | None = None  # whether the source has a worker that can run what is sent
    why_unconsumed: str | None = None  # the evidence, where `consumed` is false or in doubt
    workers_at: tuple[Place, ...] = ()  # the calls that start its queue's workers, where the source has them all
    outlives_source: bool | None = False  # a store keeps its schedule firing once the code drops it; null: it may
    anchored: bool = False  # its interval counts from a stored or given time, and not from each boot
    faults: tuple[Fault, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Job(Registration, JobListing):
    """The last base's fields come first in the JSON."""

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)

    @property
    def registrations(self) -> int | None:
        """In one process. None where it is not known."""
        if self.registered is False or self.invalid:
            return 0
        if self.registered:
            return self.copies
        return None

    @property
    def is_outside(self) -> bool:
        """A schedule file declares it, so no process of the application registers it."""
        return self.via == EXEC or scheduler_named(self.scheduler).is_outside

    def as_kept_by(self, scheduler: str) -> "Job":
        """To Kubernetes, a CronJob that calls `cronctl exec` is its own job, under the CronJob's name."""
        if self.via == EXEC and self.symbol and self.dialect == scheduler:
            return replace(self, name=self.symbol, runs_as=(self.symbol,), scheduler=scheduler)
        return self

    @property
    def has_known_names(self) -> bool:
        return "name" not in self.unread and not self.stands_for_many

    @property
    def run_time_names(self) -> tuple[str, ...]:
        """`runs_as`, or its declared name where none is known."""
        return self.runs_as or (self.name,)

    @property
    def state_words(self) -> str | None:
        """Such as "only if `process.env.CRON === 'on'`"."""
        if not self.condition:
            return self.state
        if self.state is State.CONDITIONAL:
            return f"only if `{self.condition}`"
        return f"{self.state} by `{self.condition}`"

    @property
    def roles(self) -> list[Role]:
        """The roles that may register it."""
        if self.registered is False:
            return []
        return [role for role in Role if role.runs(self.scope)]


@dataclass(frozen=True)
class FlagCheck(Place):
    method: str | None = None  # Class::method, or the function, that it is in


@dataclass(frozen=True, kw_only=True)
class Flag:
    key: str  # PAY_IN
    value: str  # PayIn, which is what gets stored
    enum: str | None = None
    file: str
    line: int
    checks: tuple[FlagCheck, ...] = ()  # every use outside a job's declaration


@dataclass(frozen=True, kw_only=True)
class Decorator:
    """A project's own job decorator. An argument is a position (`0`), an option (`1.scope`) or a keyword."""

    name: str
    file: str
    line: int
    arguments: dict[str, str]  # from schedule, every, name, scope, flag, timeout, timeout_ms, lane, timezone
    dialect: str | None = None
    timezone: str | None = None


class Sign(StrEnum):
    """What only a reader can see in the syntax, and a lint rule judges."""

    UNMANAGED_TIMER = "unmanaged-timer"  # a timer beside a decorator that carries scopes or lanes
    TWO_INSTANCES = "two-instances"  # the job's class is both controller and provider
    ON_CONTROLLER = "on-controller"  # the job's class is a controller, and only providers are searched for jobs
    REDUNDANT_GUARD = "redundant-guard"  # the job begins by testing whether crons are enabled
    REPEATED_KEY = "repeated-key"  # a later key of the same dict drops this entry
    OMITTED_MINUTE = "omitted-minute"  # a crontab call gives a larger field and no minute
    EXPLICIT_MINUTE = "explicit-minute"  # a crontab call says minute="*", so it is meant
    DROPPED_ITEM = "dropped-item"  # Huey drops a list item after a space


@dataclass(frozen=True, kw_only=True)
class Observation:
    sign: Sign
    file: str
    line: int  # the job's own line, where it concerns a job
    subject: str  # the job's name, or the timer's call
    evidence: str


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A file that could not be read or parsed in full."""

    file: str
    reason: str
    may_hold_job: bool


@dataclass(frozen=True, kw_only=True)
class PassedOver:
    """A sign of scheduled work that is not listed."""

    file: str
    line: int
    what: str  # "a repeating timer in Ticker::every, whose callers were not found"
    help: str | None = None  # the next step
    subject: str | None = None  # the library or platform, by which cronctl.yaml can dismiss it
    dismissed: bool = False  # a team has given a reason


@dataclass(frozen=True, kw_only=True)
class Inventory:
    version: int = 1
    jobs: tuple[Job, ...] = ()
    flags: tuple[Flag, ...] = ()
    decorators: tuple[Decorator, ...] = ()
    observations: tuple[Observation, ...] = ()
    comments: tuple[Comment, ...] = ()
    problems: tuple[Problem, ...] = ()
    passed_over: tuple[PassedOver, ...] = ()
    faults: tuple[Fault, ...] = ()  # those that no listed job carries

    @property
    def complete(self) -> bool:
        return not any(problem.may_hold_job for problem in self.problems)

    def registrations(self, role: Role = Role.ALL) -> list[tuple[str, Job]]:
        """Each run-time name that a process of this role registers, counting the jobs that may be registered."""
        return [(name, job) for job in self.in_code if role in job.roles for name in job.run_time_names]

    def scheduled(self, role: Role = Role.ALL) -> list[tuple[str, Job]]:
        """The same and, where no one role is meant, the jobs of schedule files."""
        outside = [(job.name, job) for job in self.jobs if job.is_outside and role is Role.ALL]
        return self.registrations(role) + outside

    @property
    def notices(self) -> list[PassedOver]:
        return [sign for sign in self.passed_over if not sign.dismissed]

    @property
    def why_short(self) -> str | None:
        """For a result that reads as if it covered every job."""
        causes = []
        if self.notices:
            causes.append(f"{plural(len(self.notices), 'sign')} of scheduled work could not be read")
        many = sum(job.stands_for_many for job in self.jobs)
        if many:
            causes.append(f"{plural(many, 'row stands', 'rows stand')} for any number of jobs")
        if not causes:
            return None
        return f"There may be more jobs: {', and '.join(causes)}. `cronctl inventory` shows where."

    @property
    def in_code(self) -> list[Job]:
        return [job for job in self.jobs if not job.is_outside]


def matching_flags(given: str, flags: Iterable[Flag], other_values: Iterable[str] = ()) -> list[str]:
    """The values of the flags with this value or key. An exact spelling wins over one in another case."""
    by_key = [(flag.key, flag.value) for flag in flags]
    by_value = [(value, value) for value in (*other_values, *(value for _, value in by_key))]
    for spellings in (by_value, by_key):
        exact = {value for spelling, value in spellings if spelling == given}
        if exact:
            return sorted(exact)
    return sorted({value for spelling, value in by_value + by_key if spelling.casefold() == given.casefold()})


def hitting(finding: Finding, jobs: Iterable[Job]) -> Finding:
    """One finding for a cause and all the jobs that it hits."""
    return replace(finding, jobs=tuple(AffectedJob(job.name, job.file, job.line) for job in jobs))


def boot_line(role: Role, scopes: Sequence[str | None], own: Sequence[str | None] | None = None) -> str:
    """The line that a process logs at boot, from the scopes of the application's jobs and of those it registers."""
    if own is None:
        own = [scope for scope in scopes if role.runs(scope)]
    counts = ", ".join(f"{scope}: {own.count(scope)}" for scope in Scope)
    return f"CronRole {role}: registered {len(own)} of {len(scopes)} jobs ({counts})"
