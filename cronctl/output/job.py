"""Everything that the source says of one job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from cronctl.document.listing import or_unresolved, other_names, timeout_words
from cronctl.jobs import FlagCheck, Inventory, Job
from cronctl.output.table import GAP, Cell, as_styled
from cronctl.output.terminal import Styled, say, say_wrapped
from cronctl.runs import runs_in_one_process
from cronctl.schedule import Timing
from cronctl.schedulers import scheduler_named
from cronctl.text.words import format_relative, plural

Fields = Mapping[str, Sequence[Cell]]  # each label with its lines
REGISTERED = {True: Styled("yes"), False: Styled("never", "red"), None: Styled("unknown")}


@dataclass(frozen=True)
class JobDetails:
    job: Job
    timing: Timing
    now: datetime
    upcoming: list[datetime]
    shares_flag: list[str]
    flag_checks: list[FlagCheck]

    @classmethod
    def of(cls, job: Job, inventory: Inventory, now: datetime, count: int) -> "JobDetails":
        timing = Timing(job)
        upcoming = []
        if job.registered is not False:
            upcoming = timing.upcoming(now, count)
        shares_flag = [
            other.name for other in inventory.jobs if job.flag and other.flag == job.flag and other is not job
        ]
        flag_checks = [place for flag in inventory.flags if flag.value == job.flag for place in flag.checks]
        return cls(job, timing, now, upcoming, shares_flag, flag_checks)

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
            "registrations": self.job.registrations,
            "declared_state": self.job.state,  # `state` is the database's
            "roles": self.job.roles,
            "shares_flag": self.shares_flag,
            "flag_checks": self.flag_checks,
        }

    def fields(self) -> Fields:
        job = self.job
        return {
            "Source": [Styled(str(job.place), "cyan") if job.file else "not at hand, or without this job"],
            "Declared by": [self._declared_by()],
            "Scheduler": [job.scheduler if scheduler_named(job.scheduler).is_known else None],
            "Schedule": self._schedule(),
            "Next runs": self._next_runs(),
            "Unresolved": [job.unresolved and Styled(job.unresolved, "yellow")],
            "Registered": [REGISTERED[job.registered], job.why_unregistered],
            "State": [job.state_words and Styled(job.state_words, "yellow")],
            "Per tick": [self._runs_per_tick()],
            "Runs as": other_names(job),
            "Scope": [self._scope()],
            "Roles": [self._roles()],
            "Lane": [or_unresolved(job, "lane", job.lane)],
            "Timeout": [timeout_words(job)],
            "Flag": [self._flag()],
            "Same flag": [", ".join(self.shares_flag)],
        }

    def _runs_per_tick(self) -> str:
        runs = runs_in_one_process(self.job)
        if runs.count is None:
            return f"unknown: {runs.why}"
        if self.job.registered is False:  # the reason is printed above
            return "no run"
        return f"{plural(runs.count, 'run')}, {runs.why}"

    def _declared_by(self) -> str:
        if self.job.symbol in (None, self.job.name):
            return self.job.via
        return f"{self.job.via} on {self.job.symbol}"

    def _schedule(self) -> list[str]:
        words = self.timing.words
        if self.timing.zone_words:
            words += f", in {self.timing.zone_words}"
        if not self.job.cron:
            return [words]
        dialect = self.job.dialect or " or ".join(self.job.candidate_dialects) or "unknown dialect"
        return [words, f"{self.job.cron}  ({dialect})"]

    def _next_runs(self) -> list[Cell]:
        if not self.upcoming:
            return [self.note]
        times = [f"{time.isoformat()} ({format_relative(time, self.now)})" for time in self.upcoming]
        return [*times, self.note and Styled(self.note, "dim")]

    def _scope(self) -> str:
        scope = or_unresolved(self.job, "scope", self.job.scope)
        if not scope and self.job.takes_scope:
            return "none"
        return scope

    def _roles(self) -> str:
        if "scope" in self.job.unread:
            return "unknown"
        if self.job.registered is False:
            return "none"
        if not self.job.scope:
            return "any, since it has no scope" if self.job.takes_scope else ""
        return ", ".join(self.job.roles)

    def _flag(self) -> str:
        flag = or_unresolved(self.job, "flag", self.job.flag)
        if not flag and self.job.takes_flag:
            return "none"
        if self.flag_checks:
            return f"{flag}, also checked in {plural(len(self.flag_checks), 'place')}"
        return flag


def print_fields(title: str, fields: Fields) -> None:
    """Each label with its lines, less the empty ones. Long lines wrap between words."""
    say(Styled(title, "bold"))
    filled = {label: [line for line in lines if line] for label, lines in fields.items() if any(lines)}
    label_width = max(map(len, filled)) + GAP
    for label, lines in filled.items():
        for line in lines:
            text, style = as_styled(line)
            say_wrapped(text, style, label=Styled(label.ljust(label_width), "dim"), indent=GAP)
            label = ""
