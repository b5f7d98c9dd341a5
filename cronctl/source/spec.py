"""The contract of the readers: what they offer, what they yield, and how that becomes a Job."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Generic, Protocol, TypeAlias, TypeGuard, TypeVar

from cronctl.config import Config
from cronctl.findings import Comment
from cronctl.jobs import Decorator, Default, Fault, Flag, Job, Observation, PassedOver, Place, Problem, Registration
from cronctl.schedulers import SchedulerKind
from cronctl.source.files import FileTree

Program = TypeVar("Program")
Result = TypeVar("Result")
MAX_WRITTEN_BYTES = 500
KNOWN_FIELDS = re.compile(r"\}(?: [\d*/,-]+){3}")


class UnknownKind(Enum):
    """Why a value could not be read. Code tests this, and never the wording of a reason."""

    ENVIRONMENT = auto()  # process.env.CRON, os.getenv("CRON")
    SETTING = auto()  # config.get("cron"), or a row in the application's database
    PARAMETER = auto()  # a function's callers or a loop's items decide it
    CONDITIONAL = auto()  # one of several values, chosen at run time
    CHANGED = auto()  # other code writes to it
    EXTERNAL = auto()  # it comes from outside the project
    UNDEFINED = auto()  # the source does not give it
    TOO_DEEP = auto()  # its definition is circular, or nested past the limit
    UNSUPPORTED = auto()  # it was read, and is no value that cronctl can use here
    UNLISTED = auto()  # it stands for any number of jobs, which cannot be listed
    DELIBERATE = auto()  # computed by code that names a setting, the clock or a random number
    COMPUTED = auto()  # anything else that only running the code would tell


# The application means to decide these as it runs. The other kinds are what cronctl failed to read.
DYNAMIC_KINDS = (UnknownKind.ENVIRONMENT, UnknownKind.SETTING, UnknownKind.CONDITIONAL, UnknownKind.DELIBERATE)
# settings.sync.hour, this.config.cron, parse(os.environ["EVERY"]), randint(0, 59), new Date().getMinutes()
SETTING_OR_JITTER = re.compile(
    r"(?i)setting|conf(?:ig|\b)|environ|getenv|\benv\b|rand(?:om|int|range)|jitter|\bnew Date\(\)|\.(?:utc)?now\("
)


def computed_kind(code: str, otherwise: UnknownKind = UnknownKind.COMPUTED) -> UnknownKind:
    if SETTING_OR_JITTER.search(code):
        return UnknownKind.DELIBERATE
    return otherwise


@dataclass(frozen=True, slots=True)
class Unknown:
    """A value that the source does not settle. The fields of type Any hold an evaluator's own values."""

    kind: UnknownKind
    reason: str  # for people: "`CRON` is read from the environment"
    variable: str | None = None  # the environment variable or setting that decides it
    default: Any = None  # its value where that is not set
    needs: Any = None  # the function or loop whose arguments would tell
    options: tuple[Any, ...] = ()  # it is one of these
    written: str | None = field(default=None, compare=False)  # the code that computes it


def from_environment(label: str, variable: str | None) -> Unknown:
    return Unknown(UnknownKind.ENVIRONMENT, f"{label} is read from the environment", variable)


def telling_rank(unknown: Unknown) -> tuple[bool, bool]:
    """Of several causes, one that callers can clear up says most, and then one that names a variable."""
    return unknown.needs is not None, unknown.variable is not None


@dataclass(frozen=True, slots=True)
class Every:
    seconds: float


@dataclass(frozen=True, slots=True)
class AfterBoot:
    """It runs once, this long after the process starts."""

    seconds: float


@dataclass(frozen=True, slots=True)
class Invalid:
    """The library rejects the declaration, so there is no schedule."""

    reason: str  # "IntervalTrigger takes no `minute`, and raises TypeError"


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class JobArguments(Registration):
    """What a declaration gives beside its schedule. None means not given, and Unknown means given but not readable."""

    via: str  # the decorator, call or setting that declares it
    scheduler: SchedulerKind
    name: str | Unknown | None = None  # as declared
    runs_as: tuple[str, ...] | None = None  # only where its run-time names are not the name that it is listed under
    key_space: str | None = None

    scope: str | Unknown | None = None
    flag: str | Unknown | None = None
    lane: str | Unknown | None = None
    timeout_seconds: float | Unknown | None = None
    spread: bool | Unknown = False
    takes_scope: bool = False
    takes_flag: bool = False
    is_daily_pass: bool = False
    stands_for_many: bool = False  # the callers or entries that would tell its jobs apart were not found

    registered: bool | None = None  # true only where that has been shown
    why_unregistered: str | None = None


@dataclass(frozen=True, kw_only=True)
class JobSpec(JobArguments):
    """A job as a reader yields it."""

    file: str
    line: int
    schedule: str | Every | AfterBoot | Invalid | Unknown  # a string is a cron expression
    dialect: str | None = None  # only where the scheduler's row does not settle it
    timezone: str | Unknown | None = None
    own_delay: bool = False
    caveat: str | None = None  # anything more to say under `unresolved`

    symbol: str | None = None  # Class::method, or the function; the job is listed under this if it has no name
    label: str | None = None  # and under this if it has no symbol either
    handler: Place | None = None


def inherited_fields(record: Registration, base: type[Registration]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in base.__dataclass_fields__}


Found: TypeAlias = JobSpec | Flag | Decorator | Observation | Comment | Problem | PassedOver | Fault


@dataclass(frozen=True, kw_only=True)
class Framework(Generic[Program, Result]):
    """One way to declare jobs in a language: a module that defines one of these, and a line in that language's list."""

    title: str  # completes "cronctl looked for ..."
    trigger_words: tuple[bytes, ...]  # every file that declares such a job holds at least one
    packages: tuple[str, ...] = ()  # as a manifest names them
    find: Callable[[Program], Iterable[Result]]  # JobSpecs, or what the language's reader turns into them


class Reader(Protocol):
    """A language, or a kind of file. Its module is always imported, so `frameworks` and `read` import the rest."""

    title: str  # completes "cronctl looked in ..."

    def wants(self, path: str) -> bool:
        """`read` is called only for a tree that has such a file."""

    def frameworks(self) -> Sequence[Framework[Any, Any]]: ...

    def read(self, tree: FileTree, config: Config, *, jobs_only: bool) -> Iterable[Found]:
        """With `jobs_only` it may leave out what no list of jobs shows: a flag's checks, observations and comments."""


def unlisted_timer(place: Place, holder: str) -> PassedOver:
    return PassedOver(
        file=place.file,
        line=place.line,
        what=f"a repeating timer in {holder}, whose work comes from callers or subclasses that were not found",
        help="declare the call or class that makes each job under `registries` in cronctl.yaml",
    )


def trigger_words(frameworks: Iterable[Framework[Any, Any]]) -> tuple[bytes, ...]:
    """The fewest words to search for: a file that holds `add_periodic_task` also holds `periodic`."""
    words = {word for framework in frameworks for word in framework.trigger_words}
    return tuple(word for word in sorted(words) if not any(other in word for other in words - {word}))


def _is_dynamic(schedule: Unknown) -> bool:
    return schedule.kind in DYNAMIC_KINDS or SETTING_OR_JITTER.search(schedule.written or "") is not None


def build_job(spec: JobSpec) -> Job:
    """The only place where a reader's findings become a Job, so that every language keeps the same promises."""
    schedule = spec.schedule
    is_timer = isinstance(schedule, Every | AfterBoot)
    timezone = spec.timezone
    if is_timer:  # its times do not depend on its zone, so an unknown one is no loss
        timezone = _known(timezone)
    dialect, candidate_dialects = _dialects(spec, is_timer)
    name = _known(spec.name) or spec.symbol or spec.label or spec.via
    runs_as = _run_time_names(spec, name)
    given = {
        "schedule": schedule,
        "timezone": timezone,
        "name": spec.name,
        "scope": spec.scope,
        "flag": spec.flag,
        "timeout": spec.timeout_seconds,
        "lane": spec.lane,
        "spread": spec.spread,
    }
    unread = {field: value for field, value in given.items() if isinstance(value, Unknown)}
    reasons = _reasons(unread, spec.caveat, _known_fields(schedule))
    is_unlisted = isinstance(schedule, Unknown) and schedule.kind is UnknownKind.UNLISTED
    return Job(
        name=name,
        runs_as=runs_as,
        file=spec.file,
        line=spec.line,
        via=spec.via,
        scheduler=spec.scheduler.name,
        cron=schedule if isinstance(schedule, str) else None,
        every_seconds=_whole(schedule.seconds) if isinstance(schedule, Every) else None,
        after_seconds=_whole(schedule.seconds) if isinstance(schedule, AfterBoot) else None,
        invalid=schedule.reason if isinstance(schedule, Invalid) else None,
        written=schedule.written if isinstance(schedule, Unknown) else None,
        dialect=dialect,
        candidate_dialects=candidate_dialects,
        timezone=_known(timezone),
        scope=_known(spec.scope),
        flag=_known(spec.flag),
        lane=_known(spec.lane),
        timeout_seconds=_known_seconds(spec.timeout_seconds),
        registered=spec.registered,
        why_unregistered=None if spec.registered else spec.why_unregistered,
        unresolved="; ".join(reasons) or None,
        reasons=reasons,
        unread=tuple(unread),
        default=_default(schedule, timezone),
        is_daily_pass=spec.is_daily_pass,
        stands_for_many=spec.stands_for_many or is_unlisted,
        symbol=spec.symbol,
        handler=spec.handler,
        key_space=spec.key_space if runs_as else None,
        takes_scope=spec.takes_scope,
        takes_flag=spec.takes_flag,
        spread=spec.spread is True,
        own_delay=spec.own_delay,
        dynamic=isinstance(schedule, Unknown) and _is_dynamic(schedule),
        **inherited_fields(spec, Registration),
    )


def _default(schedule: object, timezone: str | Unknown | None) -> Default | None:
    """An unknown schedule's default is a cron string or an `Every`, and an unknown zone's is its name."""
    overridable = [value for value in (schedule, timezone) if _has_default(value)]
    if not overridable:
        return None
    variable = overridable[0].variable
    times = schedule.default if isinstance(schedule, Unknown) else schedule
    zone = timezone.default if isinstance(timezone, Unknown) else timezone
    if isinstance(times, Every):
        return Default(every_seconds=_whole(times.seconds), variable=variable)
    if isinstance(times, str):
        return Default(cron=times, timezone=zone if isinstance(zone, str) else None, variable=variable)
    return None


def _has_default(value: object) -> TypeGuard[Unknown]:
    return isinstance(value, Unknown) and isinstance(value.default, str | Every)


def _dialects(spec: JobSpec, is_timer: bool) -> tuple[str | None, tuple[str, ...]]:
    """The job's dialect, or else those that it may be."""
    if is_timer:
        return spec.scheduler.dialect, ()
    dialect = spec.dialect or spec.scheduler.dialect
    if dialect:
        return dialect, ()
    return None, spec.scheduler.candidate_dialects


def _run_time_names(spec: JobSpec, listed_as: str) -> tuple[str, ...]:
    """Leases and history are looked up by these, so a name that could not be read is never guessed."""
    if spec.registered is False or isinstance(spec.name, Unknown):
        return ()
    if spec.runs_as is None:
        return (listed_as,)
    return spec.runs_as


def _reasons(unread: dict[str, Unknown], *remarks: str | None) -> tuple[str, ...]:
    """Each like "schedule, timezone: `options` is computed at run time"."""
    fields_by_reason: dict[str, list[str]] = {}
    for name, unknown in unread.items():
        # A schedule's default is shown as its schedule, so that jobs with one cause share one note.
        reason = unknown.reason if name == "schedule" else _reason_with_default(unknown)
        fields_by_reason.setdefault(reason, []).append(name)
    notes = [f"{', '.join(fields)}: {reason}" for reason, fields in fields_by_reason.items()]
    return (*notes, *filter(None, remarks))


def _known_fields(schedule: object) -> str | None:
    """`${Math.random()} 0 3 * * *` still says that it runs at 03:00."""
    if isinstance(schedule, Unknown) and not schedule.default and KNOWN_FIELDS.search(schedule.written or ""):
        return f"it is written as `{schedule.written}`"
    return None


def _reason_with_default(unknown: Unknown) -> str:
    default = unknown.default
    if type(default) in (int, float):
        default = str(_whole(default))
    if isinstance(default, str):
        return f"{unknown.reason} (by default `{default}`)"
    return unknown.reason


def _known(value: str | Unknown | None) -> str | None:
    if isinstance(value, Unknown):
        return None
    return value


def _known_seconds(value: float | Unknown | None) -> float | None:
    if isinstance(value, int | float):
        return _whole(value)
    return None


def _whole(number: float) -> float:
    """60, and not 60.0, in the JSON."""
    if number % 1 == 0:
        return int(number)
    return number
