"""When a job runs, as far as its declaration tells."""

from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from math import inf

from cronctl.errors import CronctlError
from cronctl.jobs import Job
from cronctl.schedule.dialects import DIALECTS, InvalidSchedule, NotModelled
from cronctl.schedule.surprises import Surprise, surprises
from cronctl.schedule.ticks import Schedule, parse, spread_seconds
from cronctl.schedule.words import duration_words, interval_words, listed
from cronctl.schedule.zones import load_zone, zone_mistake
from cronctl.schedulers import UNKNOWN, Scheduler, scheduler_named

LONGEST_NODE_TIMER = (2**31 - 1) / 1000


class Timing:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.scheduler = scheduler_named(job.scheduler)
        self.dialects = _possible_dialects(job, self.scheduler)
        self.readings: list[Schedule] = []  # one for each dialect, or none unless they all agree
        self.invalid: str | None = None
        self.why_no_times: str | None = None
        self.period = inf
        self.words = self._read_cron(job.cron) if job.cron is not None else self._read_timer()

    def _read_timer(self) -> str:
        job = self.job
        delay = job.every_seconds or job.after_seconds or 0
        if self.scheduler.uses_node_timers and delay > LONGEST_NODE_TIMER:
            written = duration_words(delay)
            self.invalid = self.why_no_times = f"Node's timers end at 24.8 days, and it takes {written} for 1 ms."
            return f"invalid: {written}"
        if job.every_seconds is not None:
            self.period = job.every_seconds
            self.why_no_times = "An interval counts from a start that the source does not show."
            return interval_words(job.every_seconds)
        if job.after_seconds is not None:
            self.why_no_times = "It runs once, after each boot."
            return f"once, {duration_words(job.after_seconds)} after boot"
        self.why_no_times = "Its schedule could not be read from the source."
        return "unresolved"

    def _read_cron(self, cron: str) -> str:
        outcomes = [_attempt(cron, dialect) for dialect in self.dialects]
        readings = [outcome for outcome in outcomes if isinstance(outcome, Schedule)]
        if all(type(outcome) is InvalidSchedule for outcome in outcomes):
            self.invalid = self.why_no_times = str(outcomes[0])
            return f"invalid: {cron}"
        if len(readings) < len(outcomes) or len({reading.fields for reading in readings}) > 1:
            differ = f"Its engine is not known, and {listed(self.dialects)} read `{cron}` differently."
            self.why_no_times = differ if len(outcomes) > 1 else str(outcomes[0])
            return cron
        self.readings, self.period = readings, readings[0].period
        if readings[0].never_fires:
            self.invalid = self.why_no_times = f"`{cron}` never fires: no date matches it."
        if mistake := zone_mistake(self.job.timezone):
            self.invalid = self.why_no_times = mistake
        return readings[0].words

    @property
    def schedule(self) -> Schedule | None:
        return self.readings[0] if self.readings else None

    @cached_property
    def zone(self) -> tzinfo | None:
        """None where it is the host's, or could not be read."""
        if "timezone" in self.job.unread:
            return None
        name = self.job.timezone or ("UTC" if self._default_zones == {"UTC"} else None)
        with suppress(CronctlError):
            return load_zone(name) if name else None
        return None

    @property
    def zone_words(self) -> str | None:
        if self.job.cron is None:
            return None
        if self.zone:
            return str(self.zone)
        return "the host's zone" if self.in_host_zone else "an unknown zone"

    @property
    def in_host_zone(self) -> bool:
        return not self.job.timezone and "timezone" not in self.job.unread and self._default_zones == {None}

    @property
    def _default_zones(self) -> set[str | None]:
        if self.scheduler.is_known:
            return {self.scheduler.default_zone}
        return {DIALECTS[name].default_zone if name in DIALECTS else "" for name in self.dialects}

    @property
    def known_zone(self) -> tzinfo:
        return self.zone or UTC

    @property
    def ticks(self) -> Schedule | None:
        """The schedule, only where its ticks in `known_zone` are the real ones."""
        return self.schedule if self.schedule and (self.zone or self.schedule.same_in_every_zone) else None

    @property
    def offset(self) -> int:
        return self.offset_of(self.job.runs_as[0] if self.job.runs_as else self.job.name)

    def offset_of(self, name: str) -> int:
        """cronctl's spread, for one of the job's run-time names."""
        return spread_seconds(name, self.schedule) if self.job.spread and self.schedule else 0

    @property
    def caveat(self) -> str | None:
        """What to know about the times of `upcoming`."""
        notes = []
        if self.schedule and not self.ticks:
            notes.append(f"It runs in {self.zone_words}; these times hold if that is UTC.")
        if self.offset:
            notes.append(f"They include cronctl's spread of {self.offset} s.")
        if "spread" in self.job.unread:
            notes.append("cronctl's spread may delay them by up to 60 s.")
        if self.job.own_delay:
            notes.append("The application adds a delay of its own.")
        return " ".join(notes) or None

    def upcoming(self, after: datetime, count: int) -> list[datetime]:
        """The next starts, up to any clock change that is not modelled or on which the engines differ."""
        starts: list[datetime] = []
        offset = self.offset
        tick: float | None = after.timestamp() - offset
        with suppress(NotModelled):
            while not self.why_no_times and tick is not None and len(starts) < count:
                ticks = {reading.next_tick(tick, self.known_zone) for reading in self.readings}
                tick = ticks.pop() if len(ticks) == 1 else None
                if tick is not None:
                    starts.append(datetime.fromtimestamp(tick + offset, self.known_zone))
        return starts

    def surprises(self, now: datetime | None = None) -> list[Surprise]:
        """Those that hold on every engine that the job may run on."""
        first, *others = [surprises(reading, self.zone, now or datetime.now(UTC)) for reading in self.readings] or [[]]
        return [surprise for surprise in first if all(surprise in other for other in others)]


def _possible_dialects(job: Job, scheduler: Scheduler) -> tuple[str, ...]:
    if job.dialect:
        return (job.dialect,)
    if scheduler.dialect:
        return (scheduler.dialect,)
    return job.candidate_dialects or scheduler.candidate_dialects or UNKNOWN.candidate_dialects


def _attempt(cron: str, dialect: str) -> Schedule | CronctlError:
    try:
        return parse(cron, dialect)
    except CronctlError as error:
        return error
