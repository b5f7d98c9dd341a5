"""Jobs as rows, with their schedules in words, and their totals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cronctl.jobs import Job, PassedOver, Scope
from cronctl.schedule import Timing, duration_words
from cronctl.text.words import plural


def or_unresolved(job: Job, field: str, value: str | None) -> str:
    """A value for a cell. One that could not be read must not look like one that is absent."""
    if not value and field in job.unread:
        return "unresolved"
    return value or ""


def timeout_words(job: Job) -> str:
    if job.timeout_seconds:
        return duration_words(job.timeout_seconds)
    return or_unresolved(job, "timeout", None)


def other_names(job: Job) -> tuple[str, ...]:
    """Its run-time names, unless that is just its name."""
    if job.runs_as == (job.name,):
        return ()
    return job.runs_as


@dataclass(frozen=True)
class ListingRow:
    job: Job
    when: str
    period: float

    @property
    def notes(self) -> tuple[str, ...]:
        """What could not be read. The schedule's reason comes first, and `when` already names a default's variable."""
        job = self.job
        if job.default and job.default.variable and "schedule" in job.unread:
            return job.reasons[1:]
        if job.unresolved and not job.reasons:  # 0.1.0 saved them joined
            return (job.unresolved,)
        return job.reasons

    @property
    def scope(self) -> str:
        return or_unresolved(self.job, "scope", self.job.scope)

    @property
    def flag(self) -> str:
        return or_unresolved(self.job, "flag", self.job.flag)

    @property
    def lane(self) -> str:
        return or_unresolved(self.job, "lane", self.job.lane)


class Listing:
    """Jobs from the most frequent to the rarest. The commonest zone is stated once, and any other beside its job."""

    def __init__(self, jobs: Sequence[Job], notices: Sequence[PassedOver] = ()) -> None:
        self.jobs = jobs
        self.notices = notices
        timings = [Timing(job) for job in jobs]
        self._zones = Counter(zone for zone in map(_zone_that_matters, timings) if zone)
        self._common_zone = min(self._zones, key=lambda zone: (-self._zones[zone], zone), default=None)
        rows = [ListingRow(job, self._when(timing), timing.period) for job, timing in zip(jobs, timings, strict=True)]
        self.rows = sorted(rows, key=lambda row: (row.period, row.when, row.job.name, row.job.file))

    def _when(self, timing: Timing) -> str:
        if timing.job.stands_for_many:
            return "unresolved, any number of jobs"
        zone = _zone_that_matters(timing)
        if zone in (None, self._common_zone):
            return timing.words
        return f"{timing.words} ({zone})"

    @property
    def scopes(self) -> dict[str, int]:
        """Empty for a project without scopes."""
        if not any(row.scope for row in self.rows):
            return {}
        counts = Counter(row.scope or "without a scope" for row in self.rows)
        order = [*map(str, Scope), *sorted(counts)]
        return {name: counts[name] for name in order if counts[name]}

    @property
    def unflagged(self) -> list[ListingRow]:
        """Empty for a project without flags."""
        if not any(job.flag for job in self.jobs):
            return []
        return [row for row in self.rows if not row.flag]

    @property
    def never_registered(self) -> list[ListingRow]:
        return [row for row in self.rows if row.job.registered is False]

    @property
    def may_not_start(self) -> list[ListingRow]:
        """Disabled, paused or conditional."""
        return [row for row in self.rows if row.job.state and row.job.registered is not False]

    @property
    def unresolved(self) -> list[ListingRow]:
        return [row for row in self.rows if row.notes]

    def totals(self, out_of: int | None = None) -> list[str]:
        """A few sentences. `out_of` is the number of jobs before any filter."""
        sentences = [self._size(out_of), self._counts(), self._zone_note()]
        return [f"{sentence}." for sentence in sentences if sentence]

    def _size(self, out_of: int | None) -> str:
        """Such as "8 jobs in 5 files: 6 worker, 2 both"."""
        jobs = plural(len(self.jobs), "job")
        if self.notices or any(job.stands_for_many for job in self.jobs):
            jobs = f"At least {jobs}"
        if out_of:
            jobs = f"{len(self.jobs):,} of {plural(out_of, 'job')}"
        files = plural(len({job.file for job in self.jobs}), "file")
        if not self.scopes:
            return f"{jobs} in {files}"
        return f"{jobs} in {files}: {_join_counts(self.scopes)}"

    def _counts(self) -> str:
        counts = {
            "with a flag": sum(job.flag is not None for job in self.jobs),
            "without": len(self.unflagged),
            "never registered": len(self.never_registered),
            **Counter(str(row.job.state) for row in self.may_not_start),
            "not fully resolved": len(self.unresolved),
        }
        return _join_counts(counts)

    def _zone_note(self) -> str:
        if not self._common_zone:
            return ""
        if len(self._zones) > 1:
            return f"Times are in {self._common_zone}, unless another is named"
        return f"Times are in {self._common_zone}"


def _zone_that_matters(timing: Timing) -> str | None:
    if timing.schedule and timing.schedule.same_in_every_zone:  # every 5 minutes
        return None
    return timing.zone_words


def _join_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
