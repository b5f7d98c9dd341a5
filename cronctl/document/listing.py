"""Jobs as rows, with their schedules in words, and their totals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cronctl.jobs import Job, Scope
from cronctl.schedule import Timing
from cronctl.text.words import plural


def known(job: Job, aspect: str, value: str | None) -> str:
    """A value for a cell. One that could not be read must not look like one that is absent."""
    return value or ("unresolved" if aspect in job.unread else "")


@dataclass(frozen=True)
class Row:
    job: Job
    when: str
    period: float

    @property
    def scope(self) -> str:
        return known(self.job, "scope", self.job.scope)

    @property
    def flag(self) -> str:
        return known(self.job, "flag", self.job.flag)

    @property
    def lane(self) -> str:
        return known(self.job, "lane", self.job.lane)

    @property
    def other_names(self) -> tuple[str, ...]:
        """Its run-time names, unless that is just its name."""
        return () if self.job.runs_as == (self.job.name,) else self.job.runs_as


def _zone_that_matters(timing: Timing) -> str | None:
    return None if timing.schedule and timing.schedule.same_in_every_zone else timing.zone_words


class Listing:
    """Jobs from the most frequent to the rarest. The commonest zone is stated once, and any other beside its job."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        timings = [Timing(job) for job in jobs]
        self._zones = Counter(zone for timing in timings if (zone := _zone_that_matters(timing)))
        self._zone = min(self._zones, key=lambda zone: (-self._zones[zone], zone), default=None)
        rows = [Row(job, self._when(timing), timing.period) for job, timing in zip(jobs, timings, strict=True)]
        self.rows = sorted(rows, key=lambda row: (row.period, row.when, row.job.name, row.job.file))

    def _when(self, timing: Timing) -> str:
        zone = _zone_that_matters(timing)
        return timing.words if zone in (None, self._zone) else f"{timing.words} ({zone})"

    @property
    def zone_note(self) -> str:
        unless = ", unless another is named" if len(self._zones) > 1 else ""
        return f"Times are in {self._zone}{unless}." if self._zone else ""

    @property
    def scopes(self) -> dict[str, int]:
        """Empty for a project without scopes."""
        counts = Counter(row.scope or "without a scope" for row in self.rows)
        order = dict.fromkeys([*map(str, Scope), *sorted(counts)])
        return {name: counts[name] for name in order if counts[name]} if any(row.scope for row in self.rows) else {}

    @property
    def unflagged(self) -> list[Row]:
        """Empty for a project without flags."""
        return [row for row in self.rows if not row.flag] if any(job.flag for job in self.jobs) else []

    @property
    def never_registered(self) -> list[Row]:
        return [row for row in self.rows if row.job.registered is False]

    @property
    def unresolved(self) -> list[Row]:
        return [row for row in self.rows if row.job.unresolved]

    def totals(self, out_of: int | None = None) -> list[str]:
        """A few sentences. `out_of` is the number of jobs before any filter."""
        jobs = f"{len(self.jobs):,} of {plural(out_of, 'job')}" if out_of else plural(len(self.jobs), "job")
        scopes = ", ".join(f"{count:,} {scope}" for scope, count in self.scopes.items())
        counts = {
            "with a flag": sum(job.flag is not None for job in self.jobs),
            "without": len(self.unflagged),
            "never registered": len(self.never_registered),
            "not fully resolved": len(self.unresolved),
        }
        rest = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        first = f"{jobs} in {plural(len({job.file for job in self.jobs}), 'file')}{f': {scopes}' if scopes else ''}."
        return [sentence for sentence in (first, rest and f"{rest}.", self.zone_note) if sentence]
