import json
from datetime import timedelta

import pytest

from cronctl.db.database import Database
from tests.support.databases import set_clock, sql
from tests.support.operating import CLAIM, GO, NOON, RELEASE, declared, hold, store_list
from tests.support.postgres import PASSWORD

JOBS = ("--inventory", "jobs.json")
PAYOUT = "Payouts::send"
RECORDS = "SELECT count(*) FROM cronctl_lease_record WHERE name = :name"


@pytest.fixture
def recorded(application_on_postgres, operate):
    assert operate(application_on_postgres, "db", "record-leases", *GO).code == 0
    return application_on_postgres


def run(database, name=PAYOUT):
    assert sql(database, CLAIM, name=name)
    sql(database, "UPDATE cron_lease SET expires = now() + '60 s' WHERE name = :name", name=name)
    assert sql(database, RELEASE, name=name)


def test_history_has_each_lease_once_and_claims_no_success(recorded, operate):
    run(recorded)
    hold(recorded, PAYOUT, left=-1)
    sql(recorded, "UPDATE cron_lease SET acquired = now(), expires = now()")  # a takeover by the same owner
    sql(recorded, CLAIM, name=PAYOUT)
    operate(recorded, "switch", "disable", "--job", "PayIns::check", *JOBS, *GO)
    operate(recorded, "switch", "enable", "--job", "PayIns::check", *JOBS, *GO)
    for name in ((), ("send",)):
        history = operate(recorded, "history", *name, "--format", "json").json
        runs = [(one["outcome"], one["duration_seconds"] is not None, bool(one["error"])) for one in history["runs"]]
        assert runs == [
            ("ended", False, True),
            ("ended", True, False),
            ("ended", False, True),
            ("running", False, False),
        ]
        assert [(job["job"], job["success_rate"]) for job in history["jobs"]] == [(PAYOUT, None)]
    assert "ended" in operate(recorded, "show", PAYOUT, *JOBS).out
    assert "Did you mean Payouts::send" in operate(recorded, "history", "Payout::send").err


def test_the_application_needs_no_grant_and_readers_keep_reading(application_on_postgres, operate):
    database = application_on_postgres
    sql(database, f"CREATE USER leaser PASSWORD '{PASSWORD}'; GRANT ALL ON cron_lease, setting TO leaser")
    operate(database, "db", "record-leases", *GO)
    own = Database(database.url.replace("//postgres:", "//leaser:"))
    run(own)
    own.close()
    assert PAYOUT in operate(own.url, "history").out
    assert operate(own.url, "db", "record-leases", "--remove", *GO).code == 2


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE cronctl_lease_record",
        "ALTER TABLE cronctl_lease_record ADD CHECK (false) NOT VALID",
        "ALTER TABLE cron_lease ALTER owner TYPE text",
    ],
)
def test_nothing_fails_the_applications_statement(recorded, damage):
    sql(recorded, damage)
    run(recorded)


def test_a_locked_record_does_not_block_the_application(recorded):
    with recorded.transaction() as connection:
        connection.exec_driver_sql("LOCK TABLE cronctl_lease_record")
        run(recorded)
    assert sql(recorded, RECORDS, name=PAYOUT) == [(0,)]


def test_it_stays_out_of_a_serializable_transaction(recorded):
    hold(recorded, PAYOUT)
    sql(recorded, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; DELETE FROM cron_lease")
    assert (sql(recorded, "SELECT name FROM cron_lease"), sql(recorded, RECORDS, name=PAYOUT)) == ([], [(0,)])


def test_it_stays_bounded_by_itself_and_a_busy_job_evicts_no_other(recorded):
    run(recorded, "nightly")
    sql(recorded, "INSERT INTO cronctl_lease_record VALUES ('gone', 'o', '2000-01-01', '2000-01-01', false)")
    turn = "INSERT INTO cron_lease VALUES ('busy', 'o', now(), 'infinity'); DELETE FROM cron_lease;"
    sql(recorded, f"DO $$ BEGIN PERFORM setseed(0); FOR i IN 1..3000 LOOP {turn} END LOOP; END $$")
    counts = {name: sql(recorded, RECORDS, name=name)[0][0] for name in ("nightly", "gone", "busy")}
    assert (counts["nightly"], counts["gone"], 1000 <= counts["busy"] < 1600) == (1, 0, True)


def test_it_is_removed_whole_and_a_lost_trigger_is_noticed(recorded, operate):
    assert operate(recorded, "db", "record-leases", *GO, "--format", "json").json["changes"] == []
    sql(recorded, "ALTER TABLE cron_lease DISABLE TRIGGER ALL")
    assert "no longer recorded" in operate(recorded, "status").out
    operate(recorded, "db", "record-leases", *GO)
    run(recorded)
    assert sql(recorded, RECORDS, name=PAYOUT) == [(1,)]
    assert operate(recorded, "db", "record-leases", "--remove", *GO).code == 0
    left = "SELECT FROM pg_class WHERE relname ~ 'cronctl' UNION SELECT FROM pg_proc WHERE proname ~ 'cronctl'"
    assert sql(recorded, f"SELECT count(*) FROM ({left}) AS found") == [(0,)]
    run(recorded)


def test_which_jobs_are_overdue(recorded, operate, write):
    nightly = {"cron": "0 2 * * *", "timezone": "UTC"}
    jobs = [
        declared("ran", **nightly),
        declared("missed", **nightly),
        declared("never seen", **nightly),
        declared("off", "PayOut", **nightly),
        declared("running", **nightly),
        declared("in each process", **nightly, scope="both"),
        declared("of another decorator", **nightly, via="Other"),
        declared("host's zone, in time", cron="0 2 * * *"),
        declared("host's zone, late", cron="0 2 * * *"),
    ]
    write({"jobs.json": json.dumps({"jobs": jobs})})
    store_list(recorded, '["PayOut"]')
    sql(recorded, "UPDATE cronctl_lease_record SET ended = '2029-12-01'")
    hours_ago = {
        "ran": 9.9,
        "missed": 33.9,
        "off": 99,
        "running": 99,
        "host's zone, in time": 24.5,
        "host's zone, late": 26,
    }
    for name, hours in hours_ago.items():
        at = NOON - timedelta(hours=hours)
        sql(recorded, "INSERT INTO cronctl_lease_record VALUES (:name, 'o', :at, :at, false)", name=name, at=at)
    set_clock(recorded, NOON)
    hold(recorded, "running")
    status = operate(recorded, "status", *JOBS, "--format", "json")
    overdue = {finding["subject"] for finding in status.json["findings"] if finding["rule"] == "job-overdue"}
    assert (status.code, overdue) == (1, {"missed", "never seen", "host's zone, late"})
    assert "in each process, of another decorator" in " ".join(status.json["unknown"])
