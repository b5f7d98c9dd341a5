"""The processes that logs show running."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime

from cronctl.deployment.logs import Running
from cronctl.deployment.processes import at
from cronctl.output.prose import say_wrapped
from cronctl.output.table import Cell, print_table
from cronctl.output.terminal import Styled, say
from cronctl.text.progress import counting


def log_progress() -> AbstractContextManager[Callable[[int], None]]:
    return counting(lambda size: f"Reading logs: {size // 10**6:,} MB")


def running_json(running: Sequence[Running]) -> list[dict[str, object]]:
    return [
        {
            "name": one.name,
            "role": one.beat.role,
            "replicas": 1,
            "source": at(one.place),
            "jobs": one.beat.jobs,
            "seen": one.logged and one.logged.time,
            "assumed": one.logged and one.logged.assumed,
            "lease": _lease(one),
        }
        for one in running
    ]


def print_running(running: Sequence[Running], now: datetime, compared: Sequence[str]) -> None:
    say_wrapped(f"Checked logs as of {now.isoformat(timespec='seconds')}", "bold")
    print_table(["PROCESS", "ROLE", "JOBS", "LEASE", "LAST SEEN", "FROM"], [_row(one) for one in running])
    say_wrapped(
        f"Compared with {' and '.join(compared)}." if compared else "Compared with no deployment and no inventory.",
        "dim",
    )
    say()


def _row(one: Running) -> list[Cell]:
    lease = Styled("unusable", "red") if _lease(one) == "unusable" else _lease(one)
    seen = one.logged.time.isoformat(timespec="seconds") if one.logged else "unknown"
    return [one.name, one.beat.role, str(one.beat.jobs), lease, seen, at(one.place)]


def _lease(one: Running) -> str | None:
    """A boot line says nothing of it."""
    return None if one.beat.total is not None else "ok" if one.beat.failures is None else "unusable"
