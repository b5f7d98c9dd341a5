import pytest

from tests.support.databases import set_clock, sql
from tests.support.operating import GO, NOON, OWNER, committed_once_waited_for, hold
from tests.support.records import add_job

PAYOUT = "Payouts::send"
FORCE = ("--force", "--owner", OWNER)


def holders(database):
    return dict(sql(database, "SELECT name, owner FROM cron_lease"))


def listed(operate, database, *options):
    return {
        lease["name"]: lease
        for lease in operate(database, "lease", "list", "--format", "json", *options).json["leases"]
    }


def test_each_state_at_its_boundary(application, operate):
    set_clock(application, NOON)
    for held, left, state in [
        (30, 56, "live"),
        (300, 30, "live"),  # a renewal is due, and not yet late
        (300, 29, "stale"),
        (300, 0.001, "stale"),
        (300, 0, "expired"),
        (600, 50, "live"),
        (601, 50, "overrun"),
        (9000, 10, "stale"),  # no longer renewed, so it is not hung but gone
        (5, 10, "live"),  # an application with a shorter lease than cronctl.yaml says
    ]:
        hold(application, PAYOUT, held=held, left=left)
        assert listed(operate, application, "--inventory", "jobs.json")[PAYOUT]["state"] == state, (held, left)


def test_the_list_joins_on_run_time_names(application, operate):
    set_clock(application, NOON)
    hold(application, "Alpha::poll", held=90)
    hold(application, "Gone::job", left=15, held=100, owner="someone")
    leases = listed(operate, application, "--inventory", "jobs.json")
    assert (
        leases["Alpha::poll"].items()
        >= {
            "owner": OWNER,
            "role": "worker",
            "state": "overrun",
            "acquired": "2030-01-01T11:58:30+00:00",
            "expires": "2030-01-01T12:00:56+00:00",
            "declared": True,
        }.items()
    )
    assert (leases["Gone::job"]["declared"], leases["Gone::job"]["role"]) == (False, None)
    table = operate(application, "lease", "list", "--inventory", "jobs.json").out
    assert "past its timeout of 1 min" in table
    assert "matches no job; not renewed for 45 s, frees itself in 15 s" in table


def test_without_source_no_lease_is_called_unknown_or_hung(application, operate):
    hold(application, PAYOUT, held=9000, left=3000)
    assert listed(operate, application)[PAYOUT].items() >= {"state": "live", "declared": None}.items()
    assert "timeout is not known" in operate(application, "lease", "list").out


def test_a_lease_pinned_for_ever_is_listed_and_protected(application_on_postgres, operate):
    sql(application_on_postgres, "INSERT INTO cron_lease VALUES ('pinned', 'by hand', '-infinity', 'infinity')")
    assert listed(operate, application_on_postgres)["pinned"]["renewed_seconds_ago"] is None
    assert "longer than lease.ttl" in operate(application_on_postgres, "lease", "release", "pinned", *GO).err


def test_names_stay_text(application, operate):
    name = "x'); DROP TABLE setting; --%s :a [red]\x1b[2Jü"
    hold(application, name, left=-1)
    assert "[red]\\x1b[2Jü" in operate(application, "lease", "list").out
    assert operate(application, "lease", "release", name, *GO).code == 0
    assert holders(application) == {}


def test_an_unexpired_lease_is_refused_with_the_consequence_and_the_better_move(application, operate):
    set_clock(application, NOON)
    for left, options, words in [
        (56, (), "held by worker:6f1c2d3e…, renewed 4 s ago. It is still running."),
        (56, (), "a second run start beside it. Restart that process instead"),
        (10, (), "frees itself in 10 s"),
        (56, ("--force",), "--force --owner"),
        (56, ("--owner", OWNER), "--force --owner"),
        (56, ("--force", "--owner", OWNER[:-1]), "--owner names someone else"),
    ]:
        hold(application, PAYOUT, held=100, left=left)
        result = operate(application, "lease", "release", PAYOUT, *options, *GO)
        assert (result.code, holders(application)) == (1, {PAYOUT: OWNER})
        assert words in result.err


def test_a_forced_release_deletes_that_lease_alone(application, operate):
    hold(application, PAYOUT)
    hold(application, "other")
    result = operate(application, "lease", "release", PAYOUT, *FORCE, *GO)
    assert (result.code, list(holders(application))) == (0, ["other"])
    assert "does not stop the run" in result.out


def test_a_misspelt_name_is_refused_with_the_nearest(application, operate):
    hold(application, PAYOUT, left=-1)
    result = operate(application, "lease", "release", "Payout::send", *GO)
    assert result.code == 1
    assert f"Did you mean {PAYOUT}?" in result.err


@pytest.mark.parametrize("arguments", [(), ("a", "--expired"), ("--expired", "--force"), ("--expired", *FORCE)])
def test_there_is_no_bulk_force(sqlite, operate, arguments):
    hold(sqlite, "a")
    assert operate(sqlite, "lease", "release", *arguments, *GO).code == 2
    assert holders(sqlite)


def test_expired_leases_are_cleared_unless_revived_or_taken_over_during_the_prompt(database, operate):
    for name in ("gone", "revived", "taken"):
        hold(database, name, left=-5)
    hold(database, "live")
    meanwhile = [lambda: hold(database, "revived"), lambda: hold(database, "taken", owner="new")]
    result = operate(database, "lease", "release", "--expired", "--reason", "tidy", typed=[*meanwhile, "y"])
    assert (result.code, sorted(holders(database))) == (0, ["live", "revived", "taken"])
    assert "meanwhile: 2" in result.out
    assert sql(database, "SELECT subject FROM cronctl_audit") == [("gone",)]


@pytest.mark.parametrize(
    ("left", "options", "new_owner", "words"),
    [(56, FORCE, "new", "passed to new"), (-1, FORCE, OWNER, "was renewed"), (-1, (), OWNER, "was renewed")],
)
def test_a_lease_that_changes_during_the_prompt_is_left_alone(database, operate, left, options, new_owner, words):
    hold(database, PAYOUT, left=left)
    typed = [lambda: hold(database, PAYOUT, owner=new_owner), "y"]
    result = operate(database, "lease", "release", PAYOUT, *options, "--reason", "r", typed=typed)
    assert (result.code, holders(database)) == (1, {PAYOUT: new_owner})
    assert words in result.err
    assert sql(database, "SELECT * FROM cronctl_audit") == []


@pytest.mark.parametrize(
    ("left", "options", "owner"),
    [(56, FORCE, "new"), (-1, (), "new"), (-1, (), OWNER)],
    ids=["forced", "takeover", "renewal"],
)
def test_a_release_that_races_another_statement_deletes_nothing(application_on_postgres, operate, left, options, owner):
    database = application_on_postgres
    hold(database, PAYOUT, left=left)
    with committed_once_waited_for(database, "UPDATE cron_lease SET owner = :o, expires = now() + '1 min'", o=owner):
        result = operate(database, "lease", "release", PAYOUT, *options, *GO)
    assert (result.code, holders(database)) == (1, {PAYOUT: owner})
    assert "meanwhile" in result.err


def test_the_source_is_consulted_only_for_a_lease_that_cronctl_did_not_record(sqlite, operate, write):
    write({"jobs.py": "from cronctl import job\n@job(\n"})
    add_job(sqlite, "pay", owner=OWNER, timeout=10)
    hold(sqlite, "pay")
    own = operate(sqlite, "lease", "list")
    assert ("overrun" in own.out, own.err) == (True, "")
    assert operate(sqlite, "lease", "list", "--inventory", "jobs.py").code == 2
    hold(sqlite, "pay", owner="the application")
    assert "jobs.py" in operate(sqlite, "lease", "list").err
