from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest
from sqlalchemy import event

from cronctl.db.tables import switch
from tests.support.databases import set_clock, sql
from tests.support.operating import declared
from tests.support.tenants import CONFIG, NOON, make_orgs

HOURLY = CONFIG + "  schedule: 5 * * * *\n"


@pytest.fixture
def status(operate, empty_database, write):
    def run(*arguments, at=NOON, config=HOURLY):
        write({"cronctl.yaml": config})
        set_clock(empty_database, at)
        return operate(empty_database, "lifecycle", "status", *arguments)

    return run


def tenants(result):
    return {tenant.pop("id"): tenant for tenant in result.json["passes"][0]["tenants"]}


def test_each_organisation_is_judged_by_its_own_day(status, empty_database):
    make_orgs(
        empty_database,
        (1, "Pacific/Kiritimati", "2027-03-11"),
        (2, "Pacific/Pago_Pago", "2027-03-10"),
        (3, "Pacific/Auckland", "2027-03-10"),
        (10, "Pacific/Honolulu", "2027-03-11"),
    )
    result = status("--format", "json")
    assert result.code == 0
    assert [(id, row["local_day"], row["days_behind"], row["state"]) for id, row in tenants(result).items()] == [
        ("1", "2027-03-11", 0, "current"),
        ("2", "2027-03-10", 0, "current"),
        ("3", "2027-03-11", 1, "due"),
        ("10", "2027-03-10", -1, "ahead"),
    ]
    assert result.json["passes"][0]["next_tick"] == "2027-03-10T12:05:00+00:00"


def test_it_fails_from_the_second_tick_after_local_midnight(status, empty_database):
    make_orgs(empty_database, (1, "Asia/Kolkata", "2027-03-10"))
    midnight = datetime(2027, 3, 10, 18, 30, tzinfo=UTC)
    assert status(at=midnight + timedelta(minutes=94)).code == 0
    late = status(at=midnight + timedelta(minutes=96))
    assert late.code == 1
    assert "1 organisation: 1 late." in late.out
    assert "assumed" not in late.out


def test_an_older_missed_day_is_late_even_just_after_midnight(status, empty_database):
    make_orgs(empty_database, (1, "UTC", "2027-03-08"))
    result = status(at=datetime(2027, 3, 10, 0, 1, tzinfo=UTC))
    assert result.code == 1
    assert result.out.splitlines()[4].split() == ["1", "UTC", "2027-03-10", "2027-03-08", "2", "days", "late"]


def test_without_a_schedule_it_says_what_it_assumes(status, empty_database):
    make_orgs(empty_database, (1, "UTC", None))
    early = status(at=datetime(2027, 3, 10, 1, 59, tzinfo=UTC), config=CONFIG)
    assert (early.code, "hourly ticks are assumed" in early.out) == (0, True)
    assert status(at=datetime(2027, 3, 10, 2, 1, tzinfo=UTC), config=CONFIG).code == 1


def test_a_bad_row_is_reported_and_the_rest_go_on(status, empty_database):
    rows = [("Mars/Olympus", None), (None, None), ("", None), ("../etc", None), ("Europe", None)]
    rows += [("UTC", "10/03/2027"), ("UTC", "20270310"), ("UTC", "2072-03-10"), ("UTC", "0001-01-01")]
    rows += [("asia/jerusalem", "2027-03-10")]
    make_orgs(empty_database, *((id, *row) for id, row in enumerate(rows)), stamp_type="text")
    result = status("--format", "json")
    assert result.code == 1
    assert [row["problem"] or row["state"] for row in tenants(result).values()] == [
        *("unknown zone", "no zone", "no zone", "unknown zone", "unknown zone"),
        *("unreadable stamp", "unreadable stamp", "future stamp", "late", "current"),
    ]


def test_filters_keep_the_totals_and_an_unknown_id_is_an_error(status, empty_database):
    current, behind = str(UUID(int=0xA)), str(UUID(int=0xB))
    id_type = "text" if empty_database.is_sqlite else "uuid"
    make_orgs(empty_database, (current, "UTC", "2027-03-10"), (behind, "UTC", "2027-03-09"), id_type=id_type)
    result = status("--behind")
    assert (behind in result.out, current in result.out) == (True, False)
    assert "2 organisations: 1 current, 1 late." in result.out
    assert status("--org", current).code == 0
    missing = status("--org", "nobody")
    assert (missing.code, "no row with the id nobody" in missing.err) == (2, True)


def test_a_daily_pass_brings_its_schedule_and_each_has_its_own_column(status, empty_database, write):
    import json

    make_orgs(empty_database, (1, "UTC", "2027-03-10"))
    sql(empty_database, "ALTER TABLE orgs ADD COLUMN second date")
    passes = [declared(name, dialect="cronctl", via="@daily_pass", cron="0 13 * * *") for name in ("bill", "remind")]
    write({"jobs.json": json.dumps({"jobs": passes, "flags": []})})
    config, saved = CONFIG + "  passes: {remind: second}\n", ("--inventory", "jobs.json", "--format", "json")
    found = status(*saved, config=config).json["passes"]
    assert [(one["name"], one["column"], one["tenants"][0]["state"]) for one in found] == [
        ("bill", "stamp", "current"),
        ("remind", "second", "due"),
    ]
    assert len(status("remind", *saved, config=config).json["passes"]) == 1
    assert "Did you mean remind?" in status("remnid", *saved, config=config).err
    assert "bill and remind would both stamp stamp" in status(*saved, config=CONFIG).err


def test_names_are_quoted_identifiers_and_text_stays_text(status, empty_database):
    schema = "main" if empty_database.is_sqlite else "Billing"
    if not empty_database.is_sqlite:
        sql(empty_database, 'CREATE SCHEMA "Billing"')
    table = f'"{schema}"."Org.s"'
    sql(empty_database, f'CREATE TABLE {table} ("order" text, "time zone" text, "a""%day" date)')
    sql(empty_database, f"INSERT INTO {table} VALUES (:id, 'UTC', '2027-03-10')", id="it's \x1b[31m")
    config = f"""lifecycle: {{tenants: {{table: '{schema}."Org.s"', id: order, timezone: time zone, day: 'a"%day'}}}}"""
    result = status(config=config)
    assert result.code == 0, result.err
    assert "it's \\x1b[31m  UTC" in result.out


def test_a_table_too_wide_for_the_terminal_loses_nothing(status, empty_database, monkeypatch):
    make_orgs(empty_database, (1, "UTC", "2027-03-01"), (1000, "Asia/Tokyo", "2027-03-10"))
    wide = status().out.splitlines()[3:6]
    assert [line.index(word) for line, word in zip(wide, ("STATE", "current", "late"), strict=True)] == [50] * 3
    monkeypatch.setenv("COLUMNS", "45")
    narrow = status().out.splitlines()[3:10]
    assert max(map(len, narrow)) <= 45
    assert {word.strip(":").lower() for word in " ".join(narrow).split()} >= set(" ".join(wide).lower().split())


def test_a_wrong_name_is_an_error_and_never_an_empty_list(status, empty_database):
    make_orgs(empty_database, (1, "UTC", None))
    for config, said in {
        CONFIG.replace("table: orgs", "table: org"): "has no table org",
        CONFIG.replace("day: stamp", "day: stmp"): "stmp",
        CONFIG.replace("table: orgs", "table: a.b.c"): "name or schema.name",
        CONFIG.replace("day: stamp", "day: id"): "a name of its own",
        CONFIG + "  schedule: /5 * * *\n": "`lifecycle.schedule`",
        "sources: []\n": "does not say where the organisations are",
    }.items():
        result = status(config=config)
        assert (result.code, result.out) == (2, "")
        assert said in result.err


def test_it_takes_the_same_statements_for_any_number_of_organisations(empty_database):
    from cronctl.config.lifecycle import Lifecycle, Tenants
    from cronctl.lifecycle.stamps import stamp_columns
    from cronctl.lifecycle.status import read_status

    make_orgs(empty_database, *((id, "UTC", None) for id in range(50)))
    lifecycle, seen = Lifecycle(Tenants("orgs", "stamp", timezone="zone")), []
    event.listen(empty_database.engine, "before_cursor_execute", lambda *call: seen.append(call[2]))
    assert len(read_status(empty_database, lifecycle, stamp_columns(lifecycle, None)[0]).tenants) == 50
    assert len([statement for statement in seen if not statement.startswith(("BEGIN", "SET"))]) == 2


def test_enabling_a_switch_shows_a_backlog_also_without_the_source(operate, sqlite, write):
    write({"cronctl.yaml": CONFIG})
    make_orgs(sqlite, (1, "UTC", "2027-03-01"), (2, "UTC", "2027-03-10"))
    set_clock(sqlite, NOON)
    with sqlite.transaction() as connection:
        connection.execute(switch.insert().values(kind="job", name="daily", disabled_at=NOON, disabled_by="dana"))
    result = operate(sqlite, "switch", "enable", "--job", "daily", "--dry-run")
    assert "1 organisation behind, by up to 9 days, from 2027-03-02" in " ".join(result.out.split()), result
