"""Rows as cronctl's scheduler leaves them. Times are seconds before NOON."""

from datetime import timedelta

from cronctl.db.tables import job, process, run
from tests.support.operating import NOON


def ago(seconds):
    return None if seconds is None else NOON - timedelta(seconds=seconds)


def _insert(database, table, *rows):
    with database.transaction() as connection:
        connection.execute(table.insert(), list(rows))


def add_process(database, pid, role="worker", *, jobs=(), others=(), started=3600, seen=5, stopped=None, **fields):
    row = {"id": f"p{pid}", "kind": "scheduler", "role": role, "host": "box", "pid": pid, "version": "1.2", "renew": 20}
    row |= {"lanes": ["default"], "jobs": jobs, "other_jobs": others, "disabled_jobs": []}
    _insert(database, process, row | {"started": ago(started), "seen": ago(seen), "stopped": ago(stopped)} | fields)


def add_job(database, name, schedule="*/10 * * * * *", *, since=3600, last_tick=0, finished=None, **fields):
    row = {"name": name, "kind": "scheduler", "scope": "worker", "lane": "default", "schedule": schedule}
    row |= {"timezone": "UTC", "spread": 0, "disabled_by_environment": False, "fence": 0, "failures": 0}
    _insert(
        database, job, row | {"since": ago(since), "last_tick": ago(last_tick), "last_finished": ago(finished)} | fields
    )


def add_runs(database, name, endings):
    """One a minute, the last a minute ago. Each is (outcome, duration, error)."""
    rows = [
        {"job": name, "fence": fence, "process": "p1", "started": ago(60 * (len(endings) + 1 - fence)), "lag": 0.004}
        | {"outcome": outcome, "duration": duration, "error": error}
        for fence, (outcome, duration, error) in enumerate(endings, 1)
    ]
    _insert(database, run, *rows)
