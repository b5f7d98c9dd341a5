import json
import shlex
from datetime import UTC, datetime, timedelta

import pytest

from cronctl.rules import STATUS
from tests.support.cli import REPOSITORY
from tests.support.databases import set_clock, sql
from tests.support.incidents import INCIDENTS, Site
from tests.support.operating import GO, NOON, declared, eventually, hold, status_findings, store_list
from tests.support.records import add_job, add_process, add_runs

DAILY = "0 11 * * *"  # an hour before NOON


@pytest.fixture
def store(database):
    set_clock(database, NOON)
    return database


@pytest.fixture
def found(store, tmp_path):
    def read():
        return sorted((one.rule, one.subject) for one in status_findings(store, tmp_path))

    return read


def test_a_healthy_split(store, operate):
    add_job(store, "pay")
    add_job(store, "cache", scope="api")
    add_job(store, "deliver", scope="both", last_tick=None)
    add_process(store, 1, jobs=["pay", "deliver"], others=["cache"])
    add_process(store, 2, "api", jobs=["cache", "deliver"], others=["pay"], seen=45)
    add_process(store, 3, "all", jobs=["pay", "cache", "deliver"], stopped=2)
    add_process(store, 4, "exec", kind="exec", seen=999)
    result = operate(store, "status")
    assert (result.code, result.out.splitlines()[0]) == (0, "OK as far as can be known")
    assert "Not known: whether deliver may be overdue or hung" in result.out
    rows = operate(store, "status", "--format", "json").json["processes"]
    assert [(row["name"], row["role"], row["version"], row["heartbeat_age_seconds"]) for row in rows] == [
        ("box:1", "worker", "1.2", 5),
        ("box:2", "api", "1.2", 45),
    ]


def test_a_killed_worker_is_the_first_line_however_many_jobs_are_overdue(store, operate):
    names = [f"job{number:02}" for number in range(40)]
    for name in names:
        add_job(store, name, last_tick=60)
    add_process(store, 1, jobs=names, seen=46)
    add_process(store, 2, "api")
    result = operate(store, "status")
    assert result.code == 1
    assert "error[process-silent]: worker process box:1 has been silent for 46 s" in result.out.splitlines()[3]
    assert "40 worker jobs would run nowhere" in result.out
    assert len(result.out.splitlines()) < 32


def test_a_killed_process_is_reported_until_it_is_replaced(sqlite, tmp_path):
    set_clock(sqlite, NOON)
    add_job(sqlite, "pay")
    add_job(sqlite, "dropped", last_tick=3000)
    for silent, other_started, other_jobs, reported in [
        (100, 50, ["pay"], False),  # restarted, with code that no longer has `dropped`
        (100, 3000, ["pay"], True),  # one of two
        (400, 3000, ["pay"], False),  # and nothing has suffered from it
        (9999, 99999, ["elsewhere"], True),  # its jobs still run nowhere
    ]:
        sql(sqlite, "DELETE FROM cronctl_process")
        add_process(sqlite, 1, jobs=["pay", "dropped"], started=20_000, seen=silent)
        add_process(sqlite, 2, jobs=other_jobs, started=other_started)
        rules = {one.rule for one in status_findings(sqlite, tmp_path)}
        assert ("process-silent" in rules, bool(rules)) == (reported, reported), silent


def test_the_source_tells_that_a_dead_process_left_nothing_that_is_still_declared(store, operate, write):
    add_job(store, "retired", last_tick=9000)
    add_job(store, "pay")
    add_process(store, 1, jobs=["retired"], seen=9000, started=9999, lanes=["old"])
    add_process(store, 2, jobs=["pay"])
    write({"jobs.json": json.dumps({"jobs": [declared("pay", dialect="cronctl")]})})
    assert (operate(store, "status").code, operate(store, "status", "--inventory", "jobs.json").code) == (1, 0)


def test_stopping_everything_in_good_order_is_not_healthy(store, found):
    add_job(store, "pay")
    add_process(store, 1, jobs=["pay"], stopped=1)
    assert found() == [("scope-uncovered", None)]


def test_a_worker_that_never_started(store, found):
    add_process(store, 1, "api", others=["pay"])
    assert found() == [("scope-uncovered", "worker")]


def test_a_lane_that_nobody_serves(store, found):
    add_job(store, "pay")
    add_job(store, "bill", lane="billing")
    add_process(store, 1, jobs=["pay"], others=["bill"])
    assert found() == [("job-unserved", "bill")]


def test_all_beside_split_but_not_several_workers(store, found):
    add_job(store, "pay")
    add_process(store, 1, jobs=["pay"])
    add_process(store, 2, jobs=["pay"])
    assert found() == []
    add_process(store, 3, "all", jobs=["pay"])
    assert found() == [("all-beside-split", "box:3")]


def test_what_is_overdue_and_what_is_not(store, found, operate):
    jobs = {
        "stopped": {"last_tick": 50},
        "never started": {"last_tick": None, "since": 45},
        "missed daily": {"schedule": DAILY, "last_tick": 90_000, "since": 999_999},
        "only late": {"last_tick": 40},
        "spread": {"last_tick": 50, "spread": 10},
        "new": {"schedule": DAILY, "last_tick": None, "since": 3599},
        "made up by hand": {"schedule": DAILY, "last_tick": 90_000, "since": 999_999, "finished": 60},
        "due later there": {"schedule": DAILY, "timezone": "America/Lima", "last_tick": 72_000, "since": 999_999},
        "running": {"last_tick": 500},
        "flag off": {"last_tick": 500, "flag": "PayIn", "failures": 3},
        "job off": {"last_tick": 500},
        "off in the environment": {"last_tick": 500},
    }
    for name, fields in jobs.items():
        add_job(store, name, **fields)
    add_job(store, "no longer declared", last_tick=500, failures=3)
    add_job(store, "crontab", "* * * * *", kind="exec", last_tick=180)
    add_job(store, "slow crontab", "* * * * *", kind="exec", last_tick=120)
    add_process(store, 1, jobs=list(jobs), disabled_jobs=["off in the environment"])
    hold(store, "running", held=500)
    assert operate(store, "switch", "disable", "payin", "--job", "job off", *GO).code == 0
    overdue = [("job-overdue", name) for name in ("crontab", "missed daily", "never started", "stopped")]
    assert found() == [("job-blocking", "running"), *overdue]

    assert operate(store, "switch", "enable", "PayIn", "--job", "job off", *GO).code == 0
    assert ("job-overdue", "job off") not in found()


def test_a_job_that_a_deployment_left_out_is_missed_while_the_source_declares_it(store, operate, write):
    add_job(store, "pay")
    add_job(store, "sweep", last_tick=50)
    add_process(store, 1, jobs=["pay"])
    write({"jobs.json": json.dumps({"jobs": [declared(name, dialect="cronctl") for name in ("pay", "sweep", "new")]})})
    result = operate(store, "status", "--inventory", "jobs.json", "--format", "json")
    assert sorted((one["rule"], one["subject"]) for one in result.json["findings"]) == [
        ("job-overdue", "sweep"),
        ("job-undeployed", "new"),
        ("job-undeployed", "sweep"),
    ]
    assert operate(store, "status").out.startswith("OK\n")


def test_a_retired_exec_job_is_cleared_by_the_printed_command(store, operate):
    add_job(store, "old backup", "* * * * *", kind="exec", last_tick=180)
    command = operate(store, "status").out.partition("retired: cronctl ")[2].splitlines()[0]
    assert operate(store, *shlex.split(command), *GO).code == 0
    assert operate(store, "status").code == 0


def test_a_process_is_judged_by_its_own_lease_times_not_the_operators(store, found):
    for pid, (name, renew, seen, left) in enumerate([("quick", 5, 3, 12), ("slow", 100, 90, 210), ("dead", 5, 9, 6)]):
        add_job(store, name, owner=f"worker:p{pid}:a")
        add_process(store, pid, jobs=[name], renew=renew, seen=seen)
        hold(store, name, held=200, left=left, owner=f"worker:p{pid}:a")
    assert found() == [("lease-stale", "dead")]


def test_hung_means_past_a_declared_timeout(store, found, operate):
    add_job(store, "hung", timeout=60, owner="worker:p1:a")
    add_job(store, "slow", owner="worker:p1:b")
    add_process(store, 1, jobs=["hung", "slow"])
    hold(store, "hung", held=61, owner="worker:p1:a")
    hold(store, "slow", held=99_999, owner="worker:p1:b")
    assert found() == [("job-blocking", "slow"), ("job-hung", "hung")]
    sql(store, "UPDATE cronctl_job SET schedule = '0 0 1 6 *' WHERE name = 'slow'")  # it then blocks no tick
    assert "Not known: whether slow (running for 1 d 3 h) may be hung" in operate(store, "status").out


def test_failing_jobs_with_their_errors(store, operate):
    add_job(store, "pay", fence=3, failures=2, last_outcome="failed", owner="worker:p1:a")
    add_runs(
        store, "pay", [("failed", 1, "old"), ("failed", 1, "BankError: \x1b[2Jdown\ntrace"), ("running", None, None)]
    )
    hold(store, "pay", owner="worker:p1:a")
    add_job(store, "killed", DAILY, last_tick=3600, fence=1, owner="worker:p0:a")
    add_job(store, "one-off", None, kind="exec", failures=1, finished=90_000)
    add_process(store, 1, jobs=["pay", "killed"])
    result = operate(store, "status")
    assert result.code == 1
    assert "pay failed (2 in a row without success)\n  BankError: \\x1b[2Jdown\n" in result.out
    assert "killed lost its lease or its process" in result.out
    assert "one-off" not in result.out


def test_a_finding_can_be_accepted_in_the_configuration(store, operate, write):
    add_job(store, "flaky", failures=1)
    add_process(store, 1, jobs=["flaky"])
    write({"cronctl.yaml": "lint: {ignore: [{rule: job-failing, name: flaky, reason: known}]}"})
    assert operate(store, "status").out.startswith("OK; 1 suppressed")


def test_on_an_applications_own_database_it_says_what_it_cannot_know(application, operate):
    def status():
        return operate(application, "status", "--inventory", "jobs.json", "--format", "json")

    set_clock(application, NOON)
    hold(application, "Payouts::send")
    store_list(application, '["PayIn"]')
    result = status()
    assert (result.code, result.json["processes"], result.json["switches"][0]["name"]) == (0, None, "PayIn")
    assert "no run history" in result.json["unknown"][0]
    assert operate(application, "status").out.startswith("OK as far as can be known")

    hold(application, "Payouts::send", held=601)
    hold(application, "PayIns::check", held=100, left=5)
    hold(application, "PayIns::confirm", left=-500)
    hold(application, "Alpha::poll", left=5000)
    store_list(application, '["PAY_IN"]')
    rules = ["job-hung", "lease-abandoned", "lease-pinned", "lease-stale", "switch-ineffective", "switch-unrecorded"]
    assert (status().code, {one["rule"] for one in status().json["findings"]}) == (1, {*rules, "job-overdue"})
    store_list(application, "[")
    assert "switch-list-malformed" in [one["rule"] for one in status().json["findings"]]


@pytest.mark.parametrize(("expired", "off", "code"), [(100, "[]", 0), (500, "[]", 1), (500, '["PayIn"]', 0)])
def test_a_dead_workers_lease_that_no_later_tick_took_over_is_an_error(expired, off, code, application, operate):
    set_clock(application, NOON)
    hold(application, "PayIns::confirm", held=600, left=-expired)
    store_list(application, off)
    result = operate(application, "status", "--inventory", "jobs.json")
    assert (result.code, "job-overdue" in result.out) == (code, bool(code))


def test_an_upgrade_alone_does_not_make_an_applications_switches_known(application, operate, write):
    write({"cronctl.yaml": ""})
    store_list(application, '["PayIn"]')
    operate(application, "db", "upgrade", "--yes")
    assert "Not known: which flags are off" in operate(application, "status").out
    assert "switches.setting" in operate(application, "switch", "list").out


def test_a_forgotten_switch(store, operate, found):
    add_job(store, "pay", flag="PayIn")
    add_process(store, 1, jobs=["pay"])
    operate(store, "switch", "disable", "PayIn", "--review-in", "1s", *GO)
    assert found() == []
    set_clock(store, NOON.replace(second=1))
    assert found() == [("switch-forgotten", "PayIn")]


def test_a_database_without_any_of_the_tables_is_not_healthy(empty_database, operate):
    sql(empty_database, "CREATE TABLE unrelated (a int)")
    assert operate(empty_database, "status").code == 2


def test_role_check_live_gives_the_role_part_alone(store, operate):
    assert operate(store, "role", "check", "--live").code == 2
    add_job(store, "pay", failures=1)
    add_process(store, 1, jobs=["pay"])
    assert operate(store, "role", "check", "--live").code == 0
    add_process(store, 2, "all", jobs=["pay"])
    result = operate(store, "role", "check", "--live", "--format", "json")
    assert (result.code, [one["rule"] for one in result.json["findings"]]) == (1, ["all-beside-split"])
    assert [one["role"] for one in result.json["processes"]] == ["worker", "all"]


def test_show_gains_the_lease_the_switch_and_the_last_runs(store, operate, write):
    write({"jobs.json": json.dumps({"jobs": [declared("pay", "PayIn", "cronctl")]})})
    show = ("show", "pay", "--inventory", "jobs.json")
    add_job(store, "pay", flag="PayIn", fence=2, owner="worker:p1:a")
    add_runs(store, "pay", [("failed", 2, "BankError"), ("running", None, None)])
    hold(store, "pay", owner="worker:p1:a")
    operate(store, "switch", "disable", "PayIn", *GO)
    shown = operate(store, *show).out
    for words in ("live, held for 30 s by worker:p1:a", "PayIn is off since", "failed after 2.0 s: BankError"):
        assert words in shown
    state = operate(store, *show, "--format", "json").json["jobs"][0]["state"]
    assert [run["outcome"] for run in state["last_runs"]] == ["failed", "running"]
    assert "Lease" not in operate(None, *show).out
    unreached = operate("sqlite:///absent.db", *show)
    assert (unreached.code, "not known" in unreached.out) == (0, True)


def test_real_processes_turn_it_red_for_each_incident(postgres, tmp_path, monkeypatch, operate):
    """benchmarks/status.py waits for the same incidents in real time."""
    with Site(postgres, tmp_path, period=1) as site:
        site.start("worker")
        eventually(lambda: sql(postgres, "SELECT 1 FROM cronctl_run WHERE outcome = 'succeeded'"))
        eventually(lambda: operate(postgres, "status").code == 0)
        monkeypatch.setattr("cronctl.operate.own_jobs.GRACE", timedelta(seconds=1))
        for name in ("a job past its timeout", "a job that silently stopped", "a second process on all"):
            cause, rule = INCIDENTS[name]
            cause(site)
            eventually(lambda rule=rule: rule in site.errors())
        assert "process-silent" not in site.errors()
    set_clock(postgres, datetime.now(UTC) + timedelta(seconds=46))
    result = operate(postgres, "status")
    assert result.code == 1
    assert f":{site.processes[0].pid} has been silent" in result.out


def test_every_rule_of_its_own_is_documented():
    page = (REPOSITORY / "docs/status.md").read_text("utf-8")
    errors, _, warnings = page.partition("\n### What clears")[0].partition("These are warnings:")
    listed = {"error": errors, "warning": warnings}
    assert [rule.id for rule in STATUS if f"- `{rule.id}`: " not in listed[rule.severity]] == []
