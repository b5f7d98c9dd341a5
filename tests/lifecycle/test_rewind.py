from datetime import UTC, datetime
from uuid import UUID

import pytest

from tests.support.databases import set_clock, sql
from tests.support.operating import GO, run_in_shell
from tests.support.tenants import CONFIG, NOON, make_orgs, stamps_in


@pytest.fixture
def replay(operate, database, write):
    write({"cronctl.yaml": CONFIG + "  schedule: 5 * * * *\n"})
    set_clock(database, NOON)
    return lambda *arguments, **options: operate(database, "lifecycle", "replay", *arguments, **options)


@pytest.mark.parametrize(
    ("id_type", "id", "stamp_type"),
    [("bigint", 2**40, "date"), ("uuid", str(UUID(int=0xAB)), "text"), ("text", "o'k", "date")],
)
def test_the_stamp_goes_back_to_the_local_yesterday_and_the_undo_works(replay, database, id_type, id, stamp_type):
    make_orgs(database, (id, "Pacific/Auckland", "2027-03-11"), id_type=id_type, stamp_type=stamp_type)
    result = replay("--org", id, *GO)
    assert result.code == 0, result.err
    assert stamps_in(database) == {str(id): "2027-03-10"}
    assert "at its next tick, at 2027-03-10T12:05:00+00:00" in result.out
    assert sql(database, "SELECT action, subject, before, after, reason FROM cronctl_audit") == [
        ("lifecycle replay", f"orgs {id}: stamp", "2027-03-11", "2027-03-10", "an incident")
    ]
    run_in_shell(result.out.partition("Undo, before that tick: ")[2])
    assert stamps_in(database) == {str(id): "2027-03-11"}


def test_all_leaves_alone_what_is_behind_and_reports_a_bad_zone(replay, database, monkeypatch):
    monkeypatch.setattr("cronctl.db.tenants.IDS_PER_STATEMENT", 2)
    make_orgs(
        database,
        *((id, "Pacific/Pago_Pago", "2027-03-10") for id in (1, 2, 3)),
        *((4, "UTC", "2027-03-01"), (5, "UTC", None), (6, "Nowhere", "2027-03-10")),
    )
    result = replay("--all", *GO, "--format", "json")
    assert result.code == 1
    assert list(map(stamps_in(database).get, "123456")) == [*["2027-03-09"] * 3, "2027-03-01", None, "2027-03-10"]
    assert "Already behind, and so left alone: organisations 4, 5." in result.json["notes"]
    assert result.json["left_out"] == [{"id": "6", "problem": "unknown zone"}]


def test_a_stamp_that_changes_during_the_prompt_is_left_alone(replay, database):
    make_orgs(database, (1, "UTC", "2027-03-10"), (2, "UTC", "2027-03-10"))
    meanwhile = lambda: sql(database, "UPDATE orgs SET stamp = '2027-03-11' WHERE id = 2")  # noqa: E731
    result = replay("--org", 1, "--org", 2, "--reason", "why", typed=[meanwhile, "y"])
    assert result.code == 1
    assert "the stamp changed after the preview: organisation 2" in result.out
    assert stamps_in(database) == {"1": "2027-03-09", "2": "2027-03-11"}
    assert sql(database, "SELECT subject FROM cronctl_audit") == [("orgs 1: stamp",)]


def test_nothing_changes_unless_today_is_asked_for_and_confirmed(replay, database):
    make_orgs(database, (1, "UTC", "2027-03-10"))
    for arguments, code, said in [
        (("--org", 1, "--from", "2027-03-09", *GO), 1, "can only rerun today, which is 2027-03-10"),
        (("--org", 1, "--to", "+3", "--dry-run"), 1, "cannot be made to run 2027-03-13"),
        (("--org", 1, "--from", "9 March", *GO), 2, "is not a day"),
        (("--org", 1, "--org", 7, *GO), 2, "no row with the id 7"),
        (("--org", 1, "--all", *GO), 2, "Give either"),
        (GO, 2, "Give either"),
        (("--org", 1, "--reason", "why"), 2, "--yes"),
        (("--org", 1, "--from", "2027-03-10", "--dry-run"), 0, "Dry run: nothing was changed."),
    ]:
        result = replay(*arguments)
        assert (result.code, said in result.out + result.err) == (code, True), result
    assert stamps_in(database) == {"1": "2027-03-10"}


def test_it_warns_where_the_day_ends_before_the_next_tick(replay, database):
    make_orgs(database, (1, "UTC", "2027-03-10"), (2, "America/Lima", "2027-03-10"))
    set_clock(database, datetime(2027, 3, 10, 23, 30, tzinfo=UTC))
    assert "past midnight for organisation 1, where" in replay("--all", "--dry-run").out


def test_a_uuid_may_be_typed_in_upper_case(replay, database):
    make_orgs(database, (id := str(UUID(int=0xAB)), "UTC", "2027-03-10"), id_type="uuid")
    assert replay("--org", id.upper(), *GO).code == 0
    assert stamps_in(database) == {id: "2027-03-09"}
