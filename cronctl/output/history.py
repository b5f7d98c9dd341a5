"""Runs, and each job's figures with a sparkline."""

import sys
from collections.abc import Sequence
from datetime import datetime
from math import floor

from cronctl.db.outcomes import FAILURES, Outcome
from cronctl.history import RECENT_RUNS, History, JobFigures, PastRun, RecentRun, RunFilter
from cronctl.output.table import print_table
from cronctl.output.terminal import Style, Styled, say, say_wrapped
from cronctl.text.words import first_line, format_duration, format_relative, format_time, plural

BARS, ASCII_BARS = "▁▂▃▄▅▆▇█", "_.-=+*#"


def print_history(history: History, wanted: RunFilter, database: str, now: datetime) -> None:
    if history.jobs:
        headings = ("JOB", "RUNS", "MISSED", "SKIPPED", "SUCCESS", "P50", "P95", "RECENT")
        print_table(headings, map(_figures_row, history.jobs))
        covered = "every run in that time"
        if wanted.figures_cover_latest:
            covered = f"each job's latest {wanted.figures_cover_latest:,} runs at most"
        legend = f"RECENT: the last {RECENT_RUNS} durations; x did not succeed, ? has not ended."
        say_wrapped(f"Over {covered}. {legend}", "dim")
        say()
    if not history.runs:
        if wanted.since or wanted.until or wanted.outcomes:
            say_wrapped(f"No such runs are recorded in {database}.")
        else:
            say_wrapped(f"No runs are recorded in {database}.")
        return
    rows = [
        (
            format_relative(run.started, now),
            format_time(run.started),
            _tick_cell(run),
            None if wanted.job else run.job,
            outcome_cell(run),
            format_seconds(run.duration_seconds),
            format_seconds(run.lag_seconds),
            _details(run),
        )
        for run in history.runs
    ]
    print_table(
        ("WHEN", "AT", "TICK", "JOB", "OUTCOME", "DURATION", "LAG", "DETAILS"),
        rows,
        prose=("DETAILS",),
        optional=("LAG",),
    )
    if history.more:
        say(Styled(f"These are the latest {wanted.limit:,}. --limit 0 lists all.", "dim"))


def _tick_cell(run: PastRun) -> str | None:
    """Only the time of day, where it has the date of the start."""
    if run.tick is None:
        return None
    tick = run.tick.astimezone()
    if tick.date() == run.started.astimezone().date():
        return f"{tick:%H:%M:%S}"
    return format_time(tick)


def _details(run: PastRun) -> str:
    parts = []
    if run.attempt and run.attempt > 1:
        parts.append(f"attempt {run.attempt}")
    if run.requested_by:
        parts.append(f"by {run.requested_by}")
    return ": ".join(filter(None, (" ".join(parts), error_words(run))))


def outcome_cell(run: PastRun) -> Styled:
    if run.outcome in FAILURES:
        return Styled(run.outcome, "red")
    if run.outcome == Outcome.SUCCEEDED:
        return Styled(run.outcome, "green")
    return Styled(run.outcome, "yellow")


def run_words(run: PastRun) -> str:
    """`failed after 1.5 s: the error`."""
    words = run.outcome.replace("_", " ")
    if run.duration_seconds is not None:
        words += f" after {format_seconds(run.duration_seconds)}"
    return ": ".join(filter(None, (words, error_words(run))))


def error_words(run: PastRun) -> str:
    parts = []
    if run.last_tick and run.ticks > 1:
        parts.append(f"{run.ticks:,} ticks, to {format_time(run.last_tick)}")
    if run.failed_rows:
        parts.append(plural(run.failed_rows, "failed row"))
    error = first_line(run.error)
    if error:
        parts.append(error)
    return ": ".join(parts)


def format_seconds(value: float | None) -> str:
    if value is None:
        return "-"
    if value < 1:
        return f"{value * 1000:.0f} ms"
    if value < 60:
        return f"{value:.1f} s"
    return format_duration(value)


def _figures_row(figures: JobFigures) -> tuple[str | Styled | None, ...]:
    return (
        figures.job,
        f"{figures.runs:,}",
        _count_cell(figures.missed, "red"),
        _count_cell(figures.skipped, "yellow"),
        _success_cell(figures.success_rate),
        format_seconds(figures.p50_seconds),
        format_seconds(figures.p95_seconds),
        sparkline(figures.recent),
    )


def _count_cell(ticks: int, style: Style) -> Styled | None:
    if not ticks:
        return None
    return Styled(f"{ticks:,}", style)


def _success_cell(rate: float | None) -> Styled:
    if rate is None:
        return Styled("-")
    if rate == 1:
        return Styled("100%")
    # Rounded down, so that one failure never reads as 100%.
    return Styled(f"{floor(rate * 1000 + 1e-9) / 10:g}%", "red")


def sparkline(recent: Sequence[RecentRun]) -> str:
    bars = ASCII_BARS
    if (sys.stdout.encoding or "").lower().startswith("utf"):
        bars = BARS
    longest = max((run.duration_seconds or 0 for run in recent if run.outcome not in FAILURES), default=0) or 1
    marks = []
    for run in recent:
        if run.outcome in FAILURES or run.outcome == Outcome.CANCELLED:
            marks.append("x")
        elif run.duration_seconds is None:
            marks.append("?")
        else:
            marks.append(bars[round(run.duration_seconds / longest * (len(bars) - 1))])
    return "".join(marks)
