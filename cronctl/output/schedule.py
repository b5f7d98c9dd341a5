"""`schedule explain`, `list` and `load` on a terminal."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from cronctl.output.chart import bar_chart, print_charts
from cronctl.output.table import print_table
from cronctl.output.terminal import Styled, say, say_wrapped
from cronctl.schedule.agenda import Agenda, AgendaEntry
from cronctl.schedule.explanation import Explanation, reading_sentences
from cronctl.schedule.fields import DAY, HOUR, MINUTE
from cronctl.schedule.load import Peak, RoleLoad, ScheduleLoad
from cronctl.schedule.placement import PlacementCaveats
from cronctl.text.words import join_truncated, plural

MAX_NAMES = 3


def print_explanation(explanation: Explanation) -> None:
    say_wrapped(explanation.description[0].upper() + explanation.description[1:], "bold")
    zone = explanation.timezone or "the host's zone"
    say_wrapped(f"As {explanation.dialect} reads it, in {zone}.")
    if explanation.next:
        print()
    for time in explanation.next:
        say(Styled(f"  {time:%a}  ", "dim"), time.isoformat())
    notes = list(explanation.warnings)
    if not explanation.timezone and explanation.next:
        notes.append("These times hold if the host runs in UTC. --tz names its zone.")
    notes += reading_sentences(explanation.other_readings)
    _print_notes(notes)


def print_agenda(agenda: Agenda, *, every_name: bool) -> None:
    verb = "starts" if len(agenda.jobs) == 1 else "start"
    if any(job.state for job in agenda.jobs):
        verb = "may start"
    say_wrapped(f"{plural(len(agenda.jobs), 'job')} {verb} {_window(agenda.start, agenda.end)}", "bold")
    named = [job for job in agenda.jobs if every_name or job.state or not job.frequent]
    if named:
        print()
    for (starts, words), jobs in groupby(named, key=lambda job: (_starts(job), job.schedule)):
        say_wrapped(f"{starts}  {words}", "cyan")
        for job in jobs:
            scope = f"  {job.scope}" if job.scope else ""
            state = f"  {job.state}" if job.state else ""
            say(f"  {job.name}", Styled(scope, "dim"), Styled(state, "yellow"))
    frequent = [job for job in agenda.jobs if job.frequent and not job.state]
    if frequent and not every_name:
        print()
        _print_frequent(frequent)
    _print_limits(agenda.limits)


def _starts(job: AgendaEntry) -> str:
    if job.frequent and job.starts > 1:
        return f"{job.times[0].isoformat()} and {job.starts - 1:,} more"
    return ", ".join(time.isoformat() for time in job.times)


def _print_frequent(jobs: list[AgendaEntry]) -> None:
    groups: dict[str, list[AgendaEntry]] = {}
    for job in jobs:
        groups.setdefault(job.schedule, []).append(job)
    rows = [
        (words, f"{sum(job.starts for job in group):,}", join_truncated([job.name for job in group], most=1))
        for words, group in groups.items()
    ]
    print_table(("FREQUENT", "STARTS", "JOBS"), rows, prose=("FREQUENT", "JOBS"))
    if len(groups) < len(jobs):
        say(Styled("--all names every job.", "dim"))


def print_load(load: ScheduleLoad, *, every_name: bool) -> None:
    say_wrapped(f"Scheduled starts {_window(load.start, load.end)}", "bold")
    for role in load.roles:
        print()
        say(Styled(f"Role {role.role}", "bold"), f": {plural(role.jobs, 'job')}, {role.starts:,} starts")
        if role.peak:
            _print_charts(role, load.end.timestamp() - load.start.timestamp())
            _print_peak(role.peak, every_name=every_name)
    _print_limits(load.limits)


def _print_charts(role: RoleLoad, seconds: float) -> None:
    charts = []
    for title, totals, cycle, bar_width, label_every in (
        ("By second of an average minute", role.by_second, MINUTE, 1, 10),
        ("By minute of an average hour", role.by_minute, HOUR, 1, 10),
        ("By hour of an average day", role.by_hour, DAY, 2, 3),
    ):
        means = [total / max(seconds / cycle, 1) for total in totals]
        charts.append(bar_chart(title, means, bar_width=bar_width, label_every=label_every))
    print_charts(charts)


def _print_peak(peak: Peak, *, every_name: bool) -> None:
    print()
    if len(peak.jobs) == 1:
        say("No two jobs start in the same second.")
        return
    headline = f"Worst peak: {len(peak.jobs)} jobs start at {peak.at.isoformat()}"
    if peak.occurrences > 1:
        headline += f", and as many in {plural(peak.occurrences - 1, 'other second')}"
    say_wrapped(headline, "yellow")
    for words, group in groupby(peak.jobs, key=lambda job: job.schedule):
        names = [job.name for job in group]
        say(f"{len(names):>5}  ", Styled(words, "cyan"))
        say_wrapped(join_truncated(names, most=len(names) if every_name else MAX_NAMES), indent=7)
    if not every_name and max(Counter(job.schedule for job in peak.jobs).values()) > MAX_NAMES:
        say(Styled("--all names every job.", "dim"))


def _print_limits(limits: PlacementCaveats) -> None:
    if limits.unplaced:
        print()
        say_wrapped(f"{plural(len(limits.unplaced), 'job')} could not be placed, and may start at any time", "bold")
        for reason, jobs in groupby(sorted(limits.unplaced, key=lambda job: job.reason), key=lambda job: job.reason):
            say_wrapped(reason, "dim")
            for job in jobs:
                say(f"  {job.name}", Styled(f"  {job.schedule}", "dim"))
    notes = (
        (limits.assumed_utc, "The host's zone was taken to be UTC for {}. --host-tz names the real one."),
        (limits.own_delay, "These are scheduled times: the application adds a delay of its own to {}."),
        (limits.spread, "The times include cronctl's spread of {}."),
    )
    _print_notes([note.format(plural(len(names), "job")) for names, note in notes if names])


def _print_notes(notes: Sequence[str]) -> None:
    if notes:
        print()
    for note in notes:
        say_wrapped(note, "yellow")


def _window(start: datetime, end: datetime) -> str:
    return f"from {start.isoformat()} to {end.isoformat()}"
