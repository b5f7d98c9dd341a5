"""Everything that the source says of one job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from cronctl.document.listing import known
from cronctl.jobs import Inventory, Job, Place
from cronctl.output.prose import say_wrapped
from cronctl.output.terminal import Styled, say
from cronctl.schedule import Timing, duration_words
from cronctl.text.words import plural

Fields = Mapping[str, Sequence[str | Styled | None]]


@dataclass(frozen=True)
class Profile:
    job: Job
    timing: Timing
    upcoming: list[datetime]
    shares_flag: list[str]
    flag_checks: list[Place]

    @classmethod
    def of(cls, job: Job, inventory: Inventory, now: datetime, count: int) -> "Profile":
        timing = Timing(job)
        return cls(
            job,
            timing,
            timing.upcoming(now, count) if job.registered is not False else [],
            [other.name for other in inventory.jobs if job.flag and other.flag == job.flag and other is not job],
            [place for flag in inventory.flags if flag.value == job.flag for place in flag.checks],
        )

    @property
    def note(self) -> str | None:
        """Why there are no next runs, or what those given leave out."""
        if self.job.registered is False:
            return "None, since it is never registered."
        return self.timing.why_no_times or self.timing.caveat

    def json(self) -> dict[str, object]:
        return vars(self.job) | {
            "description": self.timing.words,
            "next": self.upcoming,
            "next_note": self.note,
            "roles": self.job.roles,
            "shares_flag": self.shares_flag,
            "flag_checks": self.flag_checks,
        }

    def fields(self) -> Fields:
        job, zone = self.job, self.timing.zone_words
        dialect = job.dialect or " or ".join(job.candidate_dialects) or "unknown dialect"
        timeout = duration_words(job.timeout_seconds) if job.timeout_seconds else None
        note = self.note and Styled(self.note, "dim" if self.upcoming else None)
        return {
            "Source": [Styled(f"{job.file}:{job.line}", "cyan")],
            "Declared by": [f"{job.via} on {job.symbol}" if job.symbol not in (None, job.name) else job.via],
            "Schedule": [self.timing.words + (f", in {zone}" if zone else ""), job.cron and f"{job.cron}  ({dialect})"],
            "Next runs": [*(time.isoformat() for time in self.upcoming), note],
            "Unresolved": [job.unresolved and Styled(job.unresolved, "yellow")],
            "Registered": list(self._registration()),
            "Runs as": job.runs_as if job.runs_as != (job.name,) else (),
            "Scope": [known(job, "scope", job.scope) or ("none" if job.takes_scope else None)],
            "Roles": [self._roles()],
            "Lane": [known(job, "lane", job.lane)],
            "Timeout": [known(job, "timeout", timeout)],
            "Flag": [self._flag()],
            "Same flag": self.shares_flag,
        }

    def _registration(self) -> Iterator[str | Styled | None]:
        yield {True: Styled("yes"), False: Styled("never", "red"), None: Styled("unknown")}[self.job.registered]
        yield self.job.why_unregistered

    def _roles(self) -> str:
        if "scope" in self.job.unread:
            return "unknown"
        roles = ", ".join(self.job.roles) or "none"
        return roles if self.job.scope or self.job.registered is False else "any, since it has no scope"

    def _flag(self) -> str | None:
        flag = known(self.job, "flag", self.job.flag) or ("none" if self.job.takes_flag else None)
        return f"{flag}, also checked in {plural(len(self.flag_checks), 'place')}" if self.flag_checks else flag


def print_fields(title: str, fields: Fields) -> None:
    """Each label with its lines, less the empty ones. Long lines wrap between words."""
    say(Styled(title, "bold"))
    filled = {label: [line for line in lines if line] for label, lines in fields.items() if any(lines)}
    size = max(map(len, filled)) + 2
    for label, lines in filled.items():
        for line in lines:
            text, style = line if isinstance(line, Styled) else (line, None)
            say_wrapped(text, style, label=Styled(label.ljust(size), "dim"), indent=2)
            label = ""
