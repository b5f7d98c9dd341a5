"""An operator at work: commands run in this process, on an application's own tables or on cronctl's."""

import io
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.cli import Result

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
GO = ("--reason", "an incident", "--yes")
OWNER = "worker:6f1c2d3e-0000-4000-8000-000000000001:run-1"
SETTING = "switches: {setting: {table: setting, key: disabledProcess}}\n"
# As an application's own lease code has them.
CLAIM = """
INSERT INTO cron_lease VALUES (:name, 'worker:p:r', now(), now() + '60 s') ON CONFLICT (name) DO UPDATE
SET owner = excluded.owner, acquired = excluded.acquired, expires = excluded.expires WHERE cron_lease.expires <= now()
RETURNING owner
"""
RELEASE = "DELETE FROM cron_lease WHERE name = :name AND owner = 'worker:p:r' RETURNING name"


class Keyboard(io.StringIO):
    """A terminal on which each answer is typed in turn. A function among them runs while the prompt waits."""

    def __init__(self, answers):
        super().__init__()
        self.answers = list(answers)

    def isatty(self):
        return True

    def readline(self):
        while self.answers and callable(self.answers[0]):
            self.answers.pop(0)()
        return self.answers.pop(0) + "\n" if self.answers else ""


@pytest.fixture
def operate(tmp_path, environment, monkeypatch, capsys):
    """Like `cronctl`, without the cost of importing SQLAlchemy for each call. The first argument is the database."""
    from cronctl import cli

    for name in [name for name in os.environ if name.startswith(("CRONCTL_", "PG", "XDG_", "SUDO_", "COLUMNS"))]:
        if not name.startswith("CRONCTL_TEST"):
            monkeypatch.delenv(name)
    for name in ("HOME", "CRONCTL_DEBUG"):
        monkeypatch.setenv(name, environment[name])
    monkeypatch.setenv("CRONCTL_ACTOR", "ops@bastion")
    monkeypatch.chdir(tmp_path)

    def run(database, *arguments, typed=None):
        with monkeypatch.context() as patch:
            if database is not None:
                patch.setenv("CRONCTL_DATABASE_URL", getattr(database, "url", database))
            if hasattr(database, "frozen_at"):  # on SQLite, only this object has the set clock
                # The class itself stays, since a module that is imported meanwhile would keep a stand-in for good.
                patch.setattr(type(database), "__init__", lambda new, *_, **__: vars(new).update(vars(database)))
            patch.setattr(sys, "argv", ["cronctl", *map(str, arguments)])
            patch.setattr(sys, "stdin", io.StringIO() if typed is None else Keyboard(typed))
            with pytest.raises(SystemExit) as ended:
                cli.main()
        return Result(ended.value.code or 0, *capsys.readouterr())

    return run


def declared(name, flag=None, dialect="npm-cron", **fields):
    job = {"name": name, "runs_as": [name], "file": "src/jobs.ts", "line": 7, "via": "Cron", "cron": "* * * * *"}
    return job | {"dialect": dialect, "flag": flag, "scope": "worker", "registered": True} | fields


def flag(key, value, *checks):
    places = [{"file": "src/guards.ts", "line": line} for line in checks]
    return {"key": key, "value": value, "enum": "Process", "file": "src/flags.ts", "line": 2, "checks": places}


def inventory_json(dialect="npm-cron"):
    jobs = [
        declared("PayIns::check", "PayIn", dialect, timeout_seconds=1800),
        declared("PayIns::confirm", "PayIn", dialect),
        declared("Payouts::send", "PayOut", dialect, timeout_seconds=600),
        declared("Base::poll", None, dialect, runs_as=["Alpha::poll", "Beta::poll"], timeout_seconds=60),
    ]
    flags = [flag("PAY_IN", "PayIn"), flag("PAY_OUT", "PayOut", 11), flag("SAFETY_MODE", "SafetyMode", 40, 52)]
    return json.dumps({"jobs": jobs, "flags": flags})


def create_application_tables(database):
    from tests.support.databases import sql

    serial, zoned = ("integer", "datetime") if database.is_sqlite else ("serial", "timestamptz")
    sql(
        database,
        f"CREATE TABLE cron_lease (name varchar(256) NOT NULL, owner varchar(256) NOT NULL, acquired {zoned} NOT NULL"
        f' DEFAULT current_timestamp, expires {zoned} NOT NULL, CONSTRAINT "PK_a12c181c2b26f33be13d55a15af"'
        " PRIMARY KEY (name))",
    )
    sql(
        database,
        f"CREATE TABLE setting (id {serial} PRIMARY KEY, updated timestamp NOT NULL, created timestamp NOT NULL,"
        " key varchar(256) NOT NULL UNIQUE, value text)",
    )
    store_list(database, "[]")
    return database


@pytest.fixture
def application(empty_database, write):
    """A database that cronctl did not create, on each engine, and a folder that describes its application."""
    write({"cronctl.yaml": SETTING, "jobs.json": inventory_json()})
    return create_application_tables(empty_database)


@pytest.fixture
def application_on_postgres(empty_postgres, write):
    write({"cronctl.yaml": SETTING, "jobs.json": inventory_json()})
    return create_application_tables(empty_postgres)


def hold(database, name, *, held=30, left=56, owner=OWNER):
    """Writes a lease that was acquired `held` seconds ago, and expires in `left`."""
    from cronctl.db.tables import lease
    from cronctl.db.time import read_now

    with database.transaction() as connection:
        present = read_now(connection)
        times = {"acquired": present - timedelta(seconds=held), "expires": present + timedelta(seconds=left)}
        connection.execute(lease.delete().where(lease.c.name == name))
        connection.execute(lease.insert().values(name=name, owner=owner, **times))


def status_findings(database, folder):
    """What `cronctl status` finds, without a source or a cronctl.yaml."""
    from cronctl.backends.registry import open_stores
    from cronctl.config import Config
    from cronctl.operate.status import read_status

    with open_stores(database, Config(folder)) as stores:
        return read_status(stores, None).findings


def store_list(database, value, key="disabledProcess"):
    from tests.support.databases import sql

    sql(database, "DELETE FROM setting WHERE key = :key", key=key)
    row = "('2020-01-01', '2020-01-01', :key, :value)"
    sql(database, f"INSERT INTO setting (created, updated, key, value) VALUES {row}", key=key, value=value)


def stored_list(database):
    from tests.support.databases import sql

    return next(iter(sql(database, "SELECT value FROM setting WHERE key = 'disabledProcess'")), [None])[0]


def run_in_shell(line):
    """Runs a printed command as an operator would who knows the password, and has nothing else set."""
    from tests.support.postgres import PASSWORD

    assert PASSWORD not in line
    subprocess.run(line, shell=True, check=True, env={"PATH": os.environ["PATH"], "PGPASSWORD": PASSWORD})


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


@contextmanager
def committed_once_waited_for(database, statement, **parameters):
    """Runs a statement on PostgreSQL, and commits it only when another session is waiting for its lock."""
    from sqlalchemy import text

    from tests.support.databases import sql

    def compete():
        with database.transaction() as connection:
            connection.execute(text(statement), parameters)
            started.set()
            eventually(lambda: sql(database, "SELECT 1 FROM pg_locks WHERE NOT granted"), 25)

    started, thread = threading.Event(), threading.Thread(target=compete)
    thread.start()
    assert started.wait(60)
    yield
    thread.join()
