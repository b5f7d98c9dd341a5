"""Runs, and each job's figures with a sparkline."""

import sys
from collections.abc import Sequence
from math import floor

from cronctl.db.history import SPARKLINE, Figures, Filter, History, Recent, Run
from cronctl.db.outcomes import Outcome
from cronctl.output.prose import say_wrapped
from cronctl.output.records import print_records
from cronctl.output.table import print_table
from cronctl.output.terminal import Styled, say
from cronctl.text.words import format_duration, format_time, plural

FAILURES = frozenset(outcome.value for outcome in Outcome if outcome.is_failure)
BARS, ASCII_BARS = "▁▂▃▄▅▆▇█", "_.-=+*#"


def print_history(history: History, wanted: Filter, database: str) -> None:
    if history.jobs:
        print_table(("JOB", "RUNS", "SUCCESS", "P50", "P95", "RECENT"), map(_figures_row, history.jobs))
        covered = f"each job's latest {wanted.latest:,} runs at most" if wanted.latest else "every run in that time"
        legend = f"RECENT is the durations of the last {SPARKLINE}; x did not succeed, ? has not ended."
        say_wrapped(f"The figures cover {covered}. {legend}", "dim")
        say()
    if not history.runs:
        filtered = wanted.since or wanted.until or wanted.outcomes
        say_wrapped(f"No {'such ' if filtered else ''}runs are recorded in {database}.")
        return
    rows = [
        (
            format_time(run.started),
            None if wanted.job else run.job,
            outcome_cell(run),
            seconds(run.duration_seconds),
            seconds(run.lag_seconds),
            error_words(run),
        )
        for run in history.runs
    ]
    print_records(("STARTED", "JOB", "OUTCOME", "DURATION", "LAG", "ERROR"), rows, columns=5)
    if history.more:
        say(Styled(f"These are the latest {wanted.limit:,}. --limit 0 lists all.", "dim"))


def outcome_cell(run: Run) -> Styled:
    good = run.outcome == Outcome.SUCCEEDED
    return Styled(run.outcome, "red" if run.outcome in FAILURES else "green" if good else "yellow")


def error_words(run: Run) -> str:
    rows = plural(run.failed_rows, "failed row") if run.failed_rows else None
    return ": ".join(filter(None, (rows, (run.error or "").partition("\n")[0])))


def seconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.1f} s" if value < 60 else format_duration(value)


def _figures_row(figures: Figures) -> tuple[str | Styled, ...]:
    rate = figures.success_rate
    # Rounded down, so that one failure never reads as 100%.
    percent = "-" if rate is None else f"{floor(rate * 1000 + 1e-9) / 10:g}%"
    return (
        figures.job,
        f"{figures.runs:,}",
        Styled(percent, None if rate in (None, 1) else "red"),
        seconds(figures.p50_seconds),
        seconds(figures.p95_seconds),
        sparkline(figures.recent),
    )


def sparkline(recent: Sequence[Recent]) -> str:
    bars = BARS if (sys.stdout.encoding or "").lower().startswith("utf") else ASCII_BARS
    longest = max((run.duration_seconds or 0 for run in recent if run.outcome not in FAILURES), default=0) or 1

    def mark(run: Recent) -> str:
        if run.outcome in FAILURES or run.outcome == Outcome.INTERRUPTED:
            return "x"
        return "?" if run.duration_seconds is None else bars[round(run.duration_seconds / longest * (len(bars) - 1))]

    return "".join(map(mark, recent))
