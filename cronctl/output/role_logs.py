"""The processes that logs show running."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime

from cronctl.deployment.logs.read import LoggedProcess
from cronctl.output.table import Cell, print_table
from cronctl.output.terminal import Styled, say, say_wrapped
from cronctl.text.progress import counting
from cronctl.text.words import format_relative


def log_progress() -> AbstractContextManager[Callable[[int], None]]:
    return counting(lambda size: f"Reading logs: {size // 10**6:,} MB")


def running_json(running: Sequence[LoggedProcess]) -> list[dict[str, object]]:
    return [
        {
            "name": logged.name,
            "role": logged.report.role,
            "replicas": 1,
            "source": str(logged.place),
            "jobs": logged.report.jobs,
            "seen": logged.at and logged.at.time,
            "assumed": logged.at and logged.at.assumed,
            "lease": _lease_state(logged),
        }
        for logged in running
    ]


def print_running(running: Sequence[LoggedProcess], now: datetime, compared: Sequence[str]) -> None:
    say_wrapped(f"Checked logs as of {now.isoformat(timespec='seconds')}", "bold")
    print_table(["PROCESS", "ROLE", "JOBS", "LEASE", "LAST SEEN", "FROM"], [_row(logged, now) for logged in running])
    say_wrapped(f"Compared with {' and '.join(compared) or 'no deployment and no inventory'}.", "dim")
    say()


def _row(logged: LoggedProcess, now: datetime) -> list[Cell]:
    lease: Cell = _lease_state(logged)
    if logged.report.lease_failures is not None:
        lease = Styled("unusable", "red")
    seen = "unknown"
    if logged.at:
        seen = format_relative(logged.at.time, now)
    return [logged.name, logged.report.role, str(logged.report.jobs), lease, seen, str(logged.place)]


def _lease_state(logged: LoggedProcess) -> str | None:
    """A boot line says nothing of it."""
    if logged.report.is_boot:
        return None
    if logged.report.lease_failures is None:
        return "ok"
    return "unusable"
