"""What someone who is woken at night relies on: a stop that holds, and a green that is green."""

import json
import os
import subprocess
from datetime import timedelta

import pytest
import redis

from cronctl.db.claims import open_claims
from cronctl.db.claims.contract import ClaimRequest
from cronctl.db.requests import glance
from tests.support import bullmq
from tests.support import other_schedulers as real
from tests.support.cli import COMMAND
from tests.support.databases import set_clock, sql
from tests.support.operating import CLAIM, GO, NOON, OWNER, declared, hold, store_list, stored_list
from tests.support.records import add_job

JOBS = ("--inventory", "jobs.json")
PAYOUT = "Payouts::send"


def findings(operate, database, *options):
    found = operate(database, "status", *JOBS, "--format", "json", *options).json["findings"]
    return [(finding["rule"], finding["subject"]) for finding in found]


@pytest.mark.parametrize("format", ["table", "json"])
def test_a_closed_pipe_loses_no_write_with_yes(application_on_postgres, environment, tmp_path, format):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = ["switch", "disable", "PayOut", *JOBS, *GO, "--db", application_on_postgres.url, "--format", format]
    subprocess.run([*COMMAND, *arguments], stdout=writing, stderr=writing, cwd=tmp_path, env=environment)
    os.close(writing)
    assert stored_list(application_on_postgres) == '["PayOut"]'


def test_a_run_that_blocks_many_ticks_is_named_before_its_timeout(application, operate):
    set_clock(application, NOON)
    for held, rules in [(299, []), (300, ["job-blocking"]), (1800, ["job-blocking"]), (1801, ["job-hung"])]:
        hold(application, "PayIns::check", held=held)
        assert findings(operate, application) == [(rule, "PayIns::check") for rule in rules]


def test_a_blocking_run_is_an_error_once_it_seems_stuck(database, operate):
    def severities(held):
        hold(database, "poll", held=held, owner="worker:p1:a")
        found = operate(database, "status", "--format", "json").json["findings"]
        return [finding["severity"] for finding in found if finding["rule"] == "job-blocking"]

    set_clock(database, NOON)
    add_job(database, "poll", "* * * * *", fence=1)
    assert (severities(29 * 60), severities(30 * 60)) == (["warning"], ["error"])
    columns = "job, fence, process, started, duration, outcome"
    sql(
        database,
        f"INSERT INTO cronctl_run ({columns}) VALUES ('poll', 1, 'p', '2030-01-01 00:00:00', 400, 'succeeded')",
    )
    assert [severities(held) for held in (400, 4000, 4001)] == [[], ["warning"], ["error"]]


QUICK = "switches: {setting: {refresh: 0.2}, groups: {money: [PAY_IN, PayOut, Alpha::poll], PayIn: [PayOut]}}"


def switches_off(operate, database):
    listed = operate(database, "switch", "list", *JOBS, "--format", "json").json["switches"]
    return {switch["name"]: switch for switch in listed}


def test_a_held_job_cannot_be_claimed_and_shows_to_a_colleague_as_a_switch(
    application_on_postgres, operate, monkeypatch, tmp_path
):
    database = application_on_postgres
    (tmp_path / "cronctl.yaml").write_text("")
    done = operate(
        database, "switch", "disable", "--job", "poll", "--review-in", "2h", *JOBS, "--yes", "--reason", "ü" * 300
    )
    assert (done.code, sql(database, CLAIM, name="Beta::poll")) == (0, [])

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "colleague"))
    held = switches_off(operate, database)["Beta::poll"]
    assert (held["disabled_by"], held["reason"][:3], held["review_at"] is None) == ("ops@bastion", "üüü", False)
    assert (findings(operate, database), operate(database, "switch", "list", "--check").code) == ([], 0)
    assert operate(database, "lease", "list", "--format", "json").json["leases"] == []
    assert "switch enable" in operate(database, "lease", "release", "Beta::poll", *GO).err
    assert operate(database, "switch", "enable", "--job", "Beta::poll", *GO).code == 0
    assert sql(database, CLAIM, name="Beta::poll")


def test_a_job_that_takes_no_lease_is_not_held(application, operate, write):
    write({"jobs.json": json.dumps({"jobs": [declared("each", scope="both"), declared("plain", scope=None)]})})
    for name in ("each", "plain"):
        assert operate(application, "switch", "disable", "--job", name, *JOBS, *GO).code == 1
    hold(application, "plain", left=-1)
    assert operate(application, "switch", "disable", "--job", "plain", *JOBS, *GO).code == 0


def test_a_run_that_starts_during_the_preview_keeps_its_lease_and_nothing_is_switched(application, operate):
    arguments = ("switch", "disable", "PayIn", "--job", PAYOUT, *JOBS, "--reason", "why")
    assert operate(application, *arguments, typed=[lambda: hold(application, PAYOUT), "y"]).code == 1
    assert (sql(application, "SELECT owner FROM cron_lease"), stored_list(application)) == ([(OWNER,)], "[]")


def test_a_timed_hold_ends_by_itself_and_leaves_no_finding(application, operate):
    set_clock(application, NOON)
    assert operate(application, "switch", "disable", "--job", PAYOUT, "--for", "30m", *JOBS, *GO).code == 0
    assert switches_off(operate, application)[PAYOUT]["ends_at"] == "2030-01-01T12:30:00+00:00"
    set_clock(application, NOON + timedelta(minutes=30))
    assert (switches_off(operate, application), findings(operate, application)) == ({}, [])
    hold(application, "old", left=0)
    assert operate(application, "lease", "release", "--expired", *GO).code == 0


def test_for_is_refused_on_a_list_and_never_ends_someone_elses_stop(application, operate):
    assert operate(application, "switch", "disable", "PayOut", "--for", "30m", *JOBS, *GO).code == 1
    assert stored_list(application) == "[]"
    for options, code in [(("--for", "1h"), 0), ((), 0), (("--for", "1h"), 1)]:
        assert operate(application, "switch", "disable", "--job", PAYOUT, *options, *JOBS, *GO).code == code
    assert switches_off(operate, application)[PAYOUT]["ends_at"] is None


def test_cronctls_scheduler_starts_again_after_for_and_catches_up_nothing(database, operate):
    set_clock(database, NOON)
    add_job(database, "pay", flag="PayOut")
    assert operate(database, "switch", "disable", "PayOut", "--for", "150s", *GO).code == 0
    assert glance(database).switches_off == {("flag", "PayOut")}
    set_clock(database, NOON + timedelta(seconds=181))
    claims = open_claims(database, "p", 60, 10)
    ticks = [NOON.timestamp() + seconds for seconds in (120, 180)]
    verdicts = [claims.claim([ClaimRequest("pay", "o", "PayOut", tick, tick)]).verdicts["pay"][0] for tick in ticks]
    assert (verdicts, glance(database).switches_off) == (["disabled", "started"], set())
    assert operate(database, "switch", "list", "--format", "json").json["switches"] == []
    assert operate(database, "switch", "disable", "PayOut", *GO).code == 0
    assert glance(database).switches_off == {("flag", "PayOut")}


@pytest.fixture
def while_waiting(monkeypatch):
    """Each function runs in place of one pause."""
    steps = []
    for module in ("commands.switch", "commands.runs", "backends.lease_holds"):
        monkeypatch.setattr(f"cronctl.{module}.sleep", lambda seconds: steps.pop(0)(seconds))
    return steps


def test_wait_outlasts_a_run_that_starts_before_the_list_is_read(application, operate, while_waiting):
    def starts_late(seconds):
        assert (seconds > 30, stored_list(application)) == (True, '["PayOut"]')
        hold(application, PAYOUT)
        hold(application, "PayIns::check")

    while_waiting += [starts_late, lambda _: None, lambda _: hold(application, PAYOUT, left=-1)]
    result = operate(application, "switch", "disable", "PayOut", "--wait", *JOBS, *GO)
    assert (result.code, while_waiting, result.err.count(PAYOUT)) == (0, [], 1)


def test_wait_takes_a_lease_when_its_run_ends_and_sets_the_flags_first(application, operate, while_waiting):
    def run_ends(seconds):
        assert stored_list(application) == '["PayIn"]'
        sql(application, "DELETE FROM cron_lease")

    hold(application, PAYOUT)
    while_waiting += [run_ends, lambda _: None]
    assert operate(application, "switch", "disable", "PayIn", "--job", PAYOUT, "--wait", *JOBS, *GO).code == 0
    assert list(switches_off(operate, application)) == ["PayIn", PAYOUT]


def test_wait_fails_if_the_flag_comes_back_on_or_its_runs_cannot_be_seen(application, operate, while_waiting, write):
    while_waiting += [lambda _: store_list(application, "[]"), lambda _: None]
    assert operate(application, "switch", "disable", "PayOut", "--wait", *JOBS, *GO).code == 1
    write({"jobs.json": json.dumps({"jobs": [declared("each", "Rates", scope="both")]})})
    assert operate(application, "switch", "disable", "Rates", "--wait", *JOBS, *GO).code == 2
    assert stored_list(application) == '["Rates"]'


def test_a_group_stands_for_its_flags_and_jobs(application, operate, write):
    write({"cronctl.yaml": QUICK})
    assert operate(application, "switch", "disable", "PayIn", *JOBS, *GO).code == 1
    assert operate(application, "switch", "disable", "money", *JOBS, *GO).code == 0
    assert list(switches_off(operate, application)) == ["PayIn", "PayOut", "Alpha::poll"]
    assert operate(application, "switch", "enable", "money", *JOBS, *GO).code == 0
    assert switches_off(operate, application) == {}


def test_a_stop_that_is_recorded_on_another_machine_is_not_fine(application, operate, monkeypatch, tmp_path):
    operate(application, "switch", "disable", "PayOut", "--review-in", "1h", *JOBS, *GO)
    assert (operate(application, "switch", "list", "--check").code, findings(operate, application)) == (0, [])
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "colleague"))
    assert operate(application, "switch", "list", "--check").code == 2
    assert findings(operate, application) == [("switch-unrecorded", "PayOut")]


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_switch_turned_on_by_other_means_is_a_finding_until_it_is_accepted(application, operate, is_shared):
    if is_shared:
        operate(application, "db", "upgrade", "--yes")
    operate(application, "switch", "disable", "PayOut", "--job", PAYOUT, *JOBS, *GO)
    store_list(application, "[]")
    sql(application, "DELETE FROM cron_lease")
    assert sorted(findings(operate, application)) == [("switch-undone", "PayOut"), ("switch-undone", PAYOUT)]
    assert "switch-undone" in operate(application, "status").out
    assert operate(application, "switch", "enable", "PayOut", *GO).code == 0
    assert operate(application, "switch", "enable", "--job", PAYOUT, *JOBS, *GO).code == 0
    assert findings(operate, application) == []


def test_exec_obeys_the_applications_list(application_on_postgres, operate, cronctl):
    operate(application_on_postgres, "db", "upgrade", "--yes")
    for value, code, out in [('["PayOut"]', 0, ""), ("[PayIn", 2, ""), ('["PayIn"]', 0, "paid\n")]:
        store_list(application_on_postgres, value)
        result = cronctl("exec", "pay", "--flag", "PayOut", "--db", application_on_postgres.url, "--", "echo", "paid")
        assert (result.code, result.out) == (code, out)


def test_a_lease_is_released_by_any_name_of_its_job(application, operate):
    for name in (PAYOUT, "Alpha::poll", "Beta::poll"):
        hold(application, name, left=-1)
    assert "Alpha::poll\n  Beta::poll" in operate(application, "lease", "release", "poll", *GO).err
    assert operate(application, "lease", "release", "send", *GO).code == 0
    assert len(sql(application, "SELECT 1 FROM cron_lease")) == 2


def test_a_pause_that_a_deploy_has_undone_is_a_finding(operate):
    def rules():
        return [finding["rule"] for finding in operate(None, "status", *where, "--format", "json").json["findings"]]

    with bullmq.redis_server() as socket:
        where = ("--redis", f"unix://{socket}")
        real.save_redbeat_entry(f"unix://{socket}", "pay")
        for refused in (("--for", "1h"), ("--wait",)):
            assert operate(None, "switch", "disable", "--job", "pay", *refused, *where, *GO).code == 1
        assert operate(None, "switch", "disable", "--job", "pay", *where, *GO).code == 0
        assert "switch-undone" not in rules()
        real.save_redbeat_entry(f"unix://{socket}", "pay")
        assert (rules().count("switch-undone"), "error[switch-undone]" in operate(None, "status", *where).out) == (
            1,
            True,
        )
        assert operate(None, "switch", "enable", "--job", "pay", *where, *GO).code == 0
        assert "switch-undone" not in rules()
        assert "RedBeat" in operate(None, "doctor", *where).out


def test_wait_outlasts_the_active_jobs_of_a_queue(operate, while_waiting):
    with bullmq.redis_server() as socket, redis.Redis(unix_socket_path=str(socket)) as client:
        client.hset("bull:main:meta", "version", "bullmq:5.81.6")
        client.lpush("bull:main:active", "1")
        while_waiting += [lambda _: None, lambda _: client.delete("bull:main:active")]
        result = operate(None, "switch", "disable", "--queue", "main", "--wait", "--redis", f"unix://{socket}", *GO)
        assert (result.code, while_waiting) == (0, [])
