import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy import event
from sqlalchemy.engine import Engine

from cronctl.audit import Audit, Change, audit_file
from cronctl.db.audit import audited
from tests.support.databases import set_clock, sql
from tests.support.operating import GO, hold, stored_list
from tests.support.postgres import PASSWORD

DISABLE = ("switch", "disable", "PayIn", "--inventory", "jobs.json")


def records(operate, database, *options):
    return operate(database, "audit", *options, "--format", "json").json["records"]


def test_a_record_says_who_when_what_and_why(database, operate):
    before, reason = datetime.now(UTC) - timedelta(seconds=1), 'it\'s 100% "über"\n\x1b[31m'
    with audited(database, Audit(database.name, "test", reason)) as transaction:
        transaction.record([Change("7", None, "ü\"'\\"), Change("b", "true", "[1]")])
    first, second = records(operate, database)
    assert before < datetime.fromisoformat(first.pop("at")) <= datetime.now(UTC)
    assert first == {
        "actor": "ops@bastion",
        "action": "test",
        "subject": "7",
        "before": None,
        "after": "ü\"'\\",
        "reason": reason,
        "kept_in": "database",
    }
    assert (second["before"], second["after"]) == ("true", "[1]")
    assert "\x1b" not in operate(database, "audit").out
    assert not audit_file().exists()


def test_a_write_whose_record_fails_is_rolled_back(database, operate):
    hold(database, "a", left=-1)
    sql(database, "ALTER TABLE cronctl_audit DROP COLUMN reason")
    assert operate(database, "lease", "release", "a", *GO).code == 2
    assert sql(database, "SELECT name FROM cron_lease") == [("a",)]


def test_without_the_table_the_record_goes_to_a_file_and_stays_listed_after_an_upgrade(application, operate):
    result = operate(None, *DISABLE, *GO, "--db", application.url)
    assert str(audit_file()) in result.err
    assert PASSWORD not in result.out + result.err + audit_file().read_text()
    assert f"--db {application.name}" in result.out
    assert "other machines" in operate(application, "audit").err
    operate(application, "db", "upgrade", "--yes")
    assert [(one["action"], one["kept_in"]) for one in records(operate, application)] == [
        ("switch disable", "file"),
        ("db upgrade", "database"),
    ]


def test_a_file_that_cannot_be_written_stops_the_write(application, operate, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("jobs.json").resolve()))
    result = operate(application, *DISABLE, *GO)
    assert (result.code, stored_list(application)) == (2, "[]")
    assert "nothing was changed" in result.err


def test_damaged_lines_and_other_databases_in_the_file_are_told_apart(application, operate):
    operate(application, *DISABLE, *GO)
    elsewhere = json.loads(audit_file().read_text()) | {"database": "postgresql://staging/app"}
    audit_file().write_text(f'{{"cut\n[]\n{json.dumps(elsewhere)}\n{audit_file().read_text()}')
    result = operate(application, "audit", "--format", "json")
    assert len(result.json["records"]) == 1
    assert "2 lines" in result.err
    assert "postgresql://staging/app" in result.err


def test_filters(database, operate):
    for hours, subject in ((30, "PayIn"), (3, "Pay_ut"), (1, "PayOut")):
        set_clock(database, datetime.now(UTC) - timedelta(hours=hours))
        with audited(database, Audit(database.name, "test", None)) as transaction:
            transaction.record([Change(subject, None, None)])
    set_clock(database, datetime.now(UTC))
    for options, subjects in [
        (("--since", "1d"), ["Pay_ut", "PayOut"]),
        (("--since", (datetime.now(UTC) - timedelta(hours=2)).isoformat()), ["PayOut"]),
        (("pay_",), ["Pay_ut"]),
        (("--limit", "1"), ["PayOut"]),
        (("--limit", "0"), ["PayIn", "Pay_ut", "PayOut"]),
    ]:
        assert [one["subject"] for one in records(operate, database, *options)] == subjects


@pytest.mark.parametrize("command", [("lease", "list"), ("lease", "release", "--expired", *GO), ("status",)])
def test_the_number_of_statements_does_not_grow_with_the_rows(postgres, operate, command):
    def count(connection, cursor, statement, parameters, context, many):
        counts[-1] += len(parameters) if many else 1

    counts = []
    for rows in (2, 200):
        sql(
            postgres,
            "INSERT INTO cron_lease SELECT -:n + i * 1000, 'o', now(), now() FROM generate_series(1, :n) i",
            n=rows,
        )
        counts.append(0)
        event.listen(Engine, "before_cursor_execute", count)
        operate(postgres, *command)
        event.remove(Engine, "before_cursor_execute", count)
    assert 0 < counts[0] == counts[1] < 20
