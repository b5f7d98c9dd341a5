import sys
from types import ModuleType

import pytest
from sqlalchemy import text

from cronctl import Scope, daily_pass
from cronctl.config.lifecycle import Tenants
from cronctl.db.tenants import TenantTable
from tests.support.databases import set_clock, sql
from tests.support.operating import GO
from tests.support.tenants import CONFIG, NOON, make_marks, make_orgs, mark, marks_in, stamps_in


@pytest.fixture
def replay(operate, database, write, monkeypatch):
    write({"cronctl.yaml": CONFIG + "scheduler: {modules: [application]}\n"})
    monkeypatch.setattr(sys, "path", sys.path.copy())
    make_marks(database)
    set_clock(database, NOON)

    def run(*arguments, body=mark, name="daily"):
        def daily(tenant, day):
            body(tenant, day)

        daily.__module__ = "application"
        monkeypatch.setitem(sys.modules, "application", application := ModuleType("application"))
        application.daily = daily_pass("5 * * * *", scope=Scope.WORKER, flag="Billing", name="daily")(daily)
        return operate(database, "lifecycle", "replay", name, *arguments)

    return run


def test_the_stamp_never_moves_back_nor_over_a_day_that_did_not_run(replay, database):
    stamps = {"1": "2027-03-10", "2": "2027-03-06", "3": "2027-03-05", "4": "2027-03-04", "5": None}
    make_orgs(database, *((id, "UTC", stamp) for id, stamp in stamps.items()))
    result = replay("--all", "--from", "2027-03-06", "--to", "-2", *GO)
    assert result.code == 0, result.err
    assert marks_in(database) == [f"{id} 2027-03-0{day} done" for id in stamps for day in (6, 7, 8)]
    assert stamps_in(database) == stamps | dict.fromkeys("235", "2027-03-08")
    assert "the stamp stays where it is for organisation 4. --from 2027-03-05 would include them." in result.out
    assert ["2027-03-07", "5", "done", "5"] in [line.split() for line in result.out.splitlines()]
    assert sql(
        database, "SELECT before, after, reason FROM cronctl_audit WHERE subject = 'orgs 2: daily for 2027-03-07'"
    ) == [("stamp 2027-03-06", "stamp 2027-03-07; done 1", "an incident")]


def test_a_tenant_stops_at_its_first_failed_day_and_the_others_go_on(replay, database):
    make_orgs(database, *((id, zone, "2027-03-07") for id, zone in enumerate(["UTC", "UTC", "Nowhere", "UTC"], 1)))

    def body(tenant, day):
        print("chatter")
        mark(tenant, day)
        with tenant.row(7):
            assert (tenant.id, day.day) != (1, 9), "a bad row"
        assert (tenant.id, day.day) != (2, 9), "a bad day"

    result = replay("--all", "--from", "-2", *GO, "--format", "json", body=body)
    assert result.code == 1
    assert [(one["id"], one["stopped_at"]) for one in result.json["tenants"]] == [
        *(("1", "2027-03-09"), ("2", "2027-03-09"), ("4", None))
    ]
    assert "organisation 1, 2027-03-09: row 7 failed: AssertionError: a bad row" in result.err
    assert result.json["left_out"] == [{"id": "3", "problem": "unknown zone"}]
    assert [one[:12] for one in marks_in(database)[:3]] == ["1 2027-03-08", "1 2027-03-09", "2 2027-03-08"]
    assert stamps_in(database) == {"1": "2027-03-08", "2": "2027-03-08", "3": "2027-03-07", "4": "2027-03-10"}

    assert replay("--org", 1, "--org", 2, "--from", "-2", *GO).code == 0
    assert len(marks_in(database)) == 9


def test_a_dry_run_looks_ahead_sees_its_own_days_and_leaves_nothing(replay, database):
    make_orgs(database, (1, "Pacific/Auckland", "2027-03-10"))
    effects = []

    def body(tenant, day):
        mark(tenant, day)
        tenant.count("so_far", tenant.db.scalar(text("SELECT count(*) FROM marks")))
        tenant.after_commit(lambda: effects.append(day))

    result = replay("--org", 1, "--to", "+2", "--dry-run", "--format", "json", body=body)
    assert [(day["day"], day["transitions"]["so_far"], day["effects"]) for day in result.json["days"]] == [
        *(("2027-03-11", 1, 1), ("2027-03-12", 2, 1), ("2027-03-13", 3, 1))
    ]
    assert "row locks" in result.err
    assert (result.code, effects, marks_in(database), stamps_in(database)) == (0, [], [], {"1": "2027-03-10"})
    assert sql(database, "SELECT * FROM cronctl_audit") == []


@pytest.mark.parametrize("end", ["commit", "rollback"])
def test_a_pass_cannot_make_a_dry_run_real(replay, database, end):
    make_orgs(database, (1, "UTC", None), (2, "UTC", None))

    def body(tenant, day):
        mark(tenant, day)
        with tenant.row(1):
            getattr(tenant.db, end)()
        mark(tenant, day, "later")

    assert replay("--all", "--dry-run", body=body).code == 1
    assert (marks_in(database), stamps_in(database)) == ([], {"1": None, "2": None})


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_dry_run_fails_where_the_commit_would(replay, database):
    make_orgs(database, (1, "UTC", None))
    sql(database, "CREATE TABLE debts (org integer REFERENCES orgs DEFERRABLE INITIALLY DEFERRED)")
    result = replay(
        "--all", "--dry-run", body=lambda tenant, day: tenant.db.execute(text("INSERT INTO debts VALUES (9)"))
    )
    assert (result.code, "violates foreign key" in result.err) == (1, True)


def test_an_interruption_keeps_the_days_that_ran_and_says_so(replay, database):
    make_orgs(database, (1, "UTC", "2027-03-07"))

    def body(tenant, day):
        mark(tenant, day)
        if day.day == 9:
            raise KeyboardInterrupt

    result = replay("--org", 1, "--from", "-2", *GO, body=body)
    assert result.code == 130
    assert "Ran 1 of 3 days" in result.out
    assert (marks_in(database), stamps_in(database)) == (["1 2027-03-08 done"], {"1": "2027-03-08"})


def test_nothing_runs_unless_the_days_have_begun_and_are_confirmed(replay, database):
    make_orgs(database, (1, "Pacific/Auckland", None), (2, "UTC", None))
    for arguments, code, said in [
        (("--to", "2027-03-11", *GO), 1, "has not begun for organisation 2"),
        (("--to", "yesterday", *GO), 2, "is after --to"),
        (("--from", "0227-03-01", *GO), 2, "Check the years"),
        (("--from", "2027-02-30", *GO), 2, "is not a day"),
        (("--reason", "why"), 2, "--yes"),
        (("--yes",), 2, "--reason"),
    ]:
        result = replay("--all", *arguments)
        assert (result.code, said in result.err) == (code, True), result
    assert "Did you mean daily?" in replay("--all", *GO, name="dayly").err
    assert marks_in(database) == []


@pytest.mark.parametrize("switch", [("flag", "Billing"), ("job", "daily")])
def test_a_pass_that_is_switched_off_runs_only_dry_or_by_force(replay, database, switch):
    from cronctl.db.tables import switch as switches

    make_orgs(database, (1, "UTC", None))
    with database.transaction() as connection:
        connection.execute(switches.insert().values((*switch, NOON, "dana", "it double-charges")))
    refused = replay("--all", *GO)
    assert (refused.code, "it double-charges" in refused.err) == (1, True)
    assert (replay("--all", "--dry-run").code, marks_in(database)) == (0, [])
    assert (replay("--all", "--force", *GO).code, marks_in(database)) == (0, ["1 2027-03-10 done"])


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_tenant_whose_lock_stays_taken_is_reported(replay, database, monkeypatch):
    monkeypatch.setattr("cronctl.db.tenants.LOCK_SECONDS", 0.1)
    make_orgs(database, (1, "UTC", None), (2, "UTC", None))
    with database.transaction() as other:
        TenantTable(Tenants("orgs", "stamp"), "stamp", is_sqlite=False).lock(other, 1)
        result = replay("--all", *GO)
    assert (result.code, "kept this organisation's lock" in result.err) == (1, True)
    assert marks_in(database) == ["2 2027-03-10 done"]


def test_a_day_that_cannot_be_recorded_is_undone_and_not_blamed_on_the_pass(replay, database):
    make_orgs(database, (1, "UTC", None))
    sql(database, "ALTER TABLE cronctl_audit RENAME COLUMN reason TO why")
    result = replay("--all", *GO)
    assert (result.code, "its audit record failed" in result.err, marks_in(database)) == (1, True, [])
