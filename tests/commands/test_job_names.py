"""Every command that takes a job takes the same words for it."""

import sys

import pytest

from tests.support.databases import set_clock, sql
from tests.support.operating import GO, NOON, hold
from tests.support.records import add_job, add_process, add_runs
from tests.support.tenants import CONFIG, make_orgs

BILLING = """
from cronctl import Scope, daily_pass, job

@daily_pass("5 * * * *", scope=Scope.WORKER, name="billing")
def close_day(tenant, day): ...

@job("0 3 * * *", scope=Scope.WORKER, name="invoices")
def send(run): ...
"""
MAIL = """
from cronctl import Scope, job

@job("0 4 * * *", scope=Scope.WORKER, name="letters")
def send(run): ...
"""
# Each with words of its answer that show which job it took.
COMMANDS = {
    "show {}": "billing\n",
    "scope {}": "billing ",
    "history {}": "a bad day",
    "lease release {} --dry-run": "billing",
    "switch disable --job {} --dry-run": "job billing",
    "switch disable {} --dry-run": "job billing",
    "switch enable --job {} --dry-run": "job billing",
    "trigger {} --dry-run": "job billing",
    "cancel {} --dry-run": "billing",
    "dismiss {} --dry-run": "job billing",
    "lifecycle status {}": "billing, stamped",
    "lifecycle replay {} --all --dry-run": "days of billing",
    "audit {}": "job billing",
}


@pytest.fixture
def shop(sqlite, write, monkeypatch):
    write({"cronctl.yaml": CONFIG, "shop/__init__.py": "", "shop/days.py": BILLING, "shop/mail.py": MAIL})
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr("cronctl.runtime.dry_run.guards.install", lambda: None)  # they would outlast the test
    monkeypatch.setattr("cronctl.runtime.telemetry.logs.log_to_stderr", lambda as_json: None)
    make_orgs(sqlite, (1, "UTC", "2030-01-01"))
    yield sqlite
    for module in ("shop", "shop.days", "shop.mail"):
        sys.modules.pop(module, None)


@pytest.fixture
def run(operate, shop, sqlite):
    set_clock(sqlite, NOON)
    add_process(sqlite, 1, jobs=["billing", "invoices", "letters"], declarations={})
    for name in ("invoices", "letters"):
        add_job(sqlite, name, "0 3 * * *")
    add_job(sqlite, "billing", "5 * * * *", fence=1, failures=1, last_outcome="failed", finished=59)
    add_runs(sqlite, "billing", [("failed", 1, "a bad day")])
    hold(sqlite, "billing", left=-5)
    return lambda line: operate(sqlite, *line.split() if isinstance(line, str) else line)


def test_a_job_is_named_by_anything_that_is_printed_for_it(run):
    (job,) = run("show billing --format json").json["jobs"]
    words = [job["symbol"], "close_day", f"days.py:{job['line']}"]
    assert run(f"show backend/shop/days.py:{job['line']}").out.startswith("billing\n")
    for verb in ("disable", "enable"):  # for the audit
        assert run(["switch", verb, "job billing", *GO]).code == 0
    for command, expected in COMMANDS.items():
        for word in words:
            result = run(command.format(word))
            assert expected in result.out + result.err, (command, word, result)
            assert "is named" not in result.err
    for word in words:
        assert [one["name"] for one in run(f"inventory --name {word} --format json").json["jobs"]] == ["billing"]


def test_a_word_for_two_jobs_lists_them_and_changes_nothing(run, sqlite):
    for command in COMMANDS:
        arguments = command.format("send").split()
        if "--dry-run" in arguments:
            arguments = [*arguments[:-1], *GO]
        result = run(arguments)
        assert result.code == 2, (command, result)
        assert "send could mean 2 jobs. Name one of them:\n  invoices\n  letters\n" in result.err
    assert sql(sqlite, "SELECT * FROM cronctl_audit") == []


def test_a_run_by_hand_takes_the_same_words(operate, shop):
    for word in ("close_day", "days.py:3"):
        assert "billing: succeeded" in operate(shop, "run", "--once", word).out
    assert "send could mean 2 jobs" in operate(shop, "run", "--once", "send").err
    assert sql(shop, "SELECT job FROM cronctl_run") == [("billing",), ("billing",)]


def test_the_audit_is_searched_by_a_flags_key(operate, application):
    operate(application, "switch", "disable", "PAY_IN", "--inventory", "jobs.json", *GO)
    found = operate(application, "audit", "PAY_IN", "--inventory", "jobs.json", "--format", "json")
    assert [record["subject"] for record in found.json["records"]] == ["PayIn"]


@pytest.mark.parametrize("word", ["Alpha::poll", "job Alpha::poll"])
def test_one_subclass_never_stands_for_another(operate, application, word):
    hold(application, "Beta::poll", left=-5)
    source = ("--inventory", "jobs.json")
    assert operate(application, "lease", "release", word, *source, *GO).code == 1
    assert sql(application, "SELECT name FROM cron_lease") == [("Beta::poll",)]
    preview = operate(application, "switch", "disable", "--job", word, *source, "--dry-run").out
    assert ("Alpha::poll" in preview, "Beta::poll" in preview) == (True, False)


@pytest.mark.parametrize("command", ["trigger", "switch disable", "switch disable --job"])
def test_without_the_source_a_method_alone_names_no_job(operate, sqlite, command):
    """The source may have another `send`, or a flag of that name."""
    set_clock(sqlite, NOON)
    add_process(sqlite, 1, jobs=["shop.mail.send"], declarations={})
    add_job(sqlite, "shop.mail.send", "0 3 * * *")
    result = operate(sqlite, *command.split(), "send", *GO)
    assert (result.code != 0, "shop.mail.send" in result.err) == (True, True), result
    assert sql(sqlite, "SELECT * FROM cronctl_audit") == []
