"""The databases that 0.1.0 left, at revision 0002, and what it printed of them. See record.py."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime

import psycopg
import pytest
from sqlalchemy import inspect

from tests.support.databases import set_clock, sql
from tests.support.operating import GO
from tests.support.postgres import PASSWORD
from tests.support.released import RELEASED, differences

# Each command was recorded a moment after the one before it, and on a database with another name.
NOT_STORED = {"database", "now", "next", "held_seconds", "expires_in_seconds", "renewed_seconds_ago"}
WORDING = {"message", "detail", "help", "unknown"}
GRANTS_OF_0_1_0 = """
GRANT SELECT, DELETE ON cron_lease TO old_operator;
GRANT SELECT, INSERT ON cronctl_audit TO old_operator;
GRANT SELECT, INSERT, DELETE ON cronctl_switch TO old_operator;
GRANT SELECT, UPDATE (since) ON cronctl_job TO old_operator;
GRANT SELECT ON cronctl_run, cronctl_process, cronctl_version TO old_operator;
GRANT SELECT (id, timezone, billing_day, reminder_day), UPDATE (billing_day) ON organizations TO old_operator;
GRANT SELECT, INSERT, UPDATE, DELETE ON cron_lease, cronctl_run, cronctl_process TO old_scheduler;
GRANT SELECT, INSERT, UPDATE ON cronctl_job TO old_scheduler;
GRANT SELECT ON cronctl_switch, cronctl_version TO old_scheduler;
GRANT SELECT, INSERT, UPDATE ON organizations, outbox TO old_scheduler;
"""


@pytest.fixture(autouse=True)
def shop(tmp_path):
    shutil.copytree(RELEASED / "shop", tmp_path, dirs_exist_ok=True)


def restore(database):
    """Sets the clock to when 0.1.0 last looked, and returns its answers by command."""
    engine = "sqlite" if database.is_sqlite else "postgres"
    dump = (RELEASED / f"{engine}.sql").read_text()
    if database.is_sqlite:
        with closing(sqlite3.connect(database.url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(dump)
    else:
        with psycopg.connect(database.url) as connection:
            connection.execute(dump)
    answers = json.loads((RELEASED / f"{engine}.json").read_text())
    set_clock(database, datetime.fromisoformat(answers["status"]["at"]))
    return answers


def rows(database, columns):
    return {name: set(map(repr, sql(database, f"SELECT {listed} FROM {name}"))) for name, listed in columns.items()}


@pytest.mark.parametrize("upgraded", [False, True])
def test_each_command_reads_what_0_1_0_read(empty_database, operate, upgraded):
    answers = restore(empty_database)
    if upgraded:
        assert operate(empty_database, "db", "upgrade", "--yes").code == 0
    found = []
    for line, old in answers.items():
        new = operate(empty_database, *line.split(), "--format", "json").json
        if upgraded and "records" in new:
            assert new["records"].pop()["action"] == "db upgrade"
        found += differences(old, new, line, NOT_STORED | WORDING)
    # An interrupted run now counts against the rate.
    assert found == ["history --limit 0.jobs[5].success_rate was None, and is 0.0"]


def test_the_upgrade_keeps_every_row(empty_database, operate):
    restore(empty_database)
    tables = inspect(empty_database.engine)
    names = set(tables.get_table_names()) - {"cronctl_version"}
    columns = {table: ", ".join(column["name"] for column in tables.get_columns(table)) for table in names}
    before = rows(empty_database, columns)
    assert all(before.values())
    assert operate(empty_database, "db", "status").code == 1
    assert operate(empty_database, "db", "upgrade", "--yes").code == 0
    assert operate(empty_database, "db", "status").code == 0
    after = rows(empty_database, columns)
    assert before.pop("cronctl_audit") < after.pop("cronctl_audit")
    assert before == after


@pytest.mark.parametrize("upgraded", [False, True])
def test_the_writes_of_0_1_0_need_no_upgrade_during_an_incident(empty_database, operate, upgraded):
    owner = restore(empty_database)["lease list"]["leases"][0]["owner"]
    if upgraded:
        assert operate(empty_database, "db", "upgrade", "--yes").code == 0
    writes = [
        "switch disable PayOut --review-in 1h",
        "switch disable --job match_payments",
        "switch enable Reports",
        "switch enable --job backup",
        f"lease release pay_out --force --owner {owner}",
        "lifecycle replay --org 2",
        "lifecycle resend 1207 --stage opened",
        "lifecycle replay bill --org 1",
    ]
    for line in writes:
        result = operate(empty_database, *line.split(), *GO)
        assert result.code == 0, result.err
    assert sorted(sql(empty_database, "SELECT name FROM cronctl_switch")) == [("PayOut",), ("match_payments",)]
    assert sql(empty_database, "SELECT * FROM cron_lease") == []
    assert sql(empty_database, "SELECT stage FROM subscriptions") == [(None,)]
    assert len(sql(empty_database, "SELECT id FROM cronctl_audit WHERE reason = 'an incident'")) == len(writes)


def test_a_trigger_says_what_it_waits_for(empty_database, operate):
    restore(empty_database)
    for needs in ("cronctl db upgrade", "takes no triggers"):
        assert needs in " ".join(operate(empty_database, "trigger", "mail", *GO).err.split())
        assert operate(empty_database, "db", "upgrade", "--yes").code == 0


def test_after_the_upgrade_its_switches_hold_and_its_fences_go_on(empty_database, operate, cronctl):
    restore(empty_database)
    assert operate(empty_database, "db", "upgrade", "--yes").code == 0
    assert "switched off" in cronctl("run", "--once", "report", "--db", empty_database.url).err
    assert cronctl("run", "--once", "remind", "--db", empty_database.url).code == 0
    runs = sql(empty_database, "SELECT job, fence FROM cronctl_run WHERE job IN ('report', 'remind')")
    assert sorted(runs) == [("remind", 1), ("remind", 2), ("report", 1)]


def test_the_grants_of_its_manual_still_do_after_the_upgrade(empty_postgres, operate, cronctl):
    restore(empty_postgres)
    urls = []
    for user in ("old_operator", "old_scheduler"):
        sql(empty_postgres, f"CREATE USER {user} PASSWORD '{PASSWORD}'")
        urls.append(empty_postgres.url.replace("//postgres:", f"//{user}:"))
    operator, scheduler = urls
    sql(empty_postgres, GRANTS_OF_0_1_0)
    assert operate(empty_postgres, "db", "upgrade", "--yes").code == 0
    billed = cronctl("run", "--once", "bill", "--db", scheduler)
    assert billed.code == 0, billed.err
    assert operate(operator, "lifecycle", "replay", "--org", "2", *GO).code == 0
    sql(empty_postgres, "UPDATE cronctl_job SET since = now() - interval '1 hour', last_tick = NULL")
    assert [operate(operator, "switch", verb, "PayIn", *GO).code for verb in ("disable", "enable")] == [0, 0]
    assert "missed" in operate(operator, "history", "match_payments").out
    assert "lacks a grant" in operate(operator, "dismiss", "match_payments", *GO).err
