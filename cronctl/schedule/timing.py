"""When a job runs, as far as its declaration tells."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from itertools import islice
from math import inf

from cronctl.errors import CronctlError
from cronctl.jobs import EXEC, Default, Job
from cronctl.schedule.dialects import DIALECTS, InvalidSchedule, NotModelled
from cronctl.schedule.parser import parse
from cronctl.schedule.surprises import Surprise, surprises
from cronctl.schedule.ticks import Schedule, spread_seconds
from cronctl.schedule.words import duration_words, interval_words, join_words
from cronctl.schedule.zones import load_zone, zone_mistake
from cronctl.schedulers import UNKNOWN, SchedulerKind, scheduler_named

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
        if job.invalid:
            self.invalid = self.why_no_times = job.invalid
            self.words = "invalid"
        elif job.cron is None:
            self.words = self._read_timer()
        else:
            self.words = self._read_cron(job.cron)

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
        if job.default:
            return self._read_default(job.default)
        self.why_no_times = "Its schedule could not be read from the source."
        return "unresolved"

    def _read_default(self, default: Default) -> str:
        """Such as "every hour by default (SYNC_CRON)". It has no times, as any deployment may override it."""
        as_default = Timing(replace(self.job, cron=default.cron, every_seconds=default.every_seconds, default=None))
        self.period = as_default.period
        self.why_no_times = f"The source gives only its default, which {default.variable or 'a setting'} may override."
        if default.variable:
            return f"{as_default.words} by default ({default.variable})"
        return f"{as_default.words} by default"

    def _read_cron(self, cron: str) -> str:
        outcomes = [_parse_or_error(cron, dialect) for dialect in self.dialects]
        readings = [outcome for outcome in outcomes if isinstance(outcome, Schedule)]
        if all(type(outcome) is InvalidSchedule for outcome in outcomes):  # and not merely RejectedByLatest
            self.invalid = self.why_no_times = str(outcomes[0])
            return f"invalid: {cron}"
        if len(readings) < len(outcomes) or len({reading.fields for reading in readings}) > 1:
            if len(outcomes) == 1:
                self.why_no_times = str(outcomes[0])
            else:
                engines = join_words(self.dialects)
                self.why_no_times = f"Its engine is not known, and {engines} read `{cron}` differently."
            return cron
        self.readings = readings
        self.period = readings[0].period
        if readings[0].never_fires:
            self.invalid = self.why_no_times = f"`{cron}` never fires: no date matches it."
        mistake = zone_mistake(self.job.timezone)
        if mistake:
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
        if self.job.timezone:
            with suppress(CronctlError):
                return load_zone(self.job.timezone)
        elif self._default_zones == {"UTC"}:
            return UTC
        return None

    @property
    def zone_words(self) -> str | None:
        if self.job.cron is None:
            return None
        if self.zone:
            return str(self.zone)
        if self.in_host_zone:
            return "the host's zone"
        return "an unknown zone"

    @property
    def in_host_zone(self) -> bool:
        return not self.job.timezone and "timezone" not in self.job.unread and self._default_zones == {None}

    @property
    def _default_zones(self) -> set[str | None]:
        if self.scheduler.is_known and self.job.via != EXEC:  # what calls `exec` keeps the time
            return {self.scheduler.default_zone}
        if not all(name in DIALECTS for name in self.dialects):  # a later cronctl saved this job
            return set()
        return {DIALECTS[name].default_zone for name in self.dialects}

    @property
    def known_zone(self) -> tzinfo:
        return self.zone or UTC

    @property
    def ticks(self) -> Schedule | None:
        """The schedule, only where its ticks in `known_zone` are the real ones."""
        if self.schedule and (self.zone or self.schedule.same_in_every_zone):
            return self.schedule
        return None

    @property
    def offset(self) -> int:
        return self.offset_of(self.job.run_time_names[0])

    def offset_of(self, name: str) -> int:
        """cronctl's spread, for one of the job's run-time names."""
        if self.job.spread and self.schedule:
            return spread_seconds(name, self.schedule)
        return 0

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
        if self.why_no_times:
            return []
        offset = self.offset
        ticks = islice(self._agreed_ticks(after.timestamp() - offset), count)
        return [datetime.fromtimestamp(tick + offset, self.known_zone) for tick in ticks]

    def _agreed_ticks(self, after: float) -> Iterator[int]:
        while True:
            try:
                tick, *others = {reading.next_tick(after, self.known_zone) for reading in self.readings}
            except NotModelled:
                return
            if tick is None or others:
                return
            yield tick
            after = tick

    def surprises(self, now: datetime | None = None) -> list[Surprise]:
        """Those that hold on every engine that the job may run on."""
        if not self.readings:
            return []
        first, *others = [surprises(reading, self.zone, now or datetime.now(UTC)) for reading in self.readings]
        return [surprise for surprise in first if all(surprise in other for other in others)]


def _possible_dialects(job: Job, scheduler: SchedulerKind) -> tuple[str, ...]:
    if job.dialect:
        return (job.dialect,)
    if scheduler.dialect:
        return (scheduler.dialect,)
    return job.candidate_dialects or scheduler.candidate_dialects or UNKNOWN.candidate_dialects


def _parse_or_error(cron: str, dialect: str) -> Schedule | CronctlError:
    try:
        return parse(cron, dialect)
    except CronctlError as error:
        return error
