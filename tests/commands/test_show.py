import json
from dataclasses import asdict
from datetime import UTC, datetime

import pytest

from tests.support.applications import invoke, job, nest

SETTLE = "@AppCron('30 3 * * *', { scope: CronScope.BOTH, flag: Flag.PAY_IN, timeout: 1800 })\nsettle() {}"


def test_a_job(write, cronctl):
    write(nest(SETTLE))
    lines = cronctl("show", "Shop::settle", "--count", "1").out.splitlines()
    assert lines.pop(6).partition(" (in ")[0].endswith("T03:30:00+00:00")
    assert lines == [
        "Shop::settle",
        "  Source       src/shop.ts:8",
        "  Declared by  @AppCron",
        "  Scheduler    cron",
        "  Schedule     daily at 03:30, in UTC",
        "               30 3 * * *  (npm-cron)",
        "  Registered   yes",
        "  Per tick     1 run, in each process that runs it",
        "  Scope        both",
        "  Roles        api, worker, all",
        "  Timeout      30 minutes",
        "  Flag         PayIn",
        "  Same flag    Shop::pay",
    ]


def test_json(write):
    before = datetime.now(UTC)
    [job] = invoke("show", "Shop::pay", "--source", write(nest(SETTLE)), "--format", "json").json["jobs"]
    assert (job["roles"], job["shares_flag"]) == (["worker", "all"], ["Shop::settle"])
    first, second, _ = map(datetime.fromisoformat, job["next"])
    assert first > before
    assert (second - first).seconds == 300


def test_a_job_that_never_registers_has_no_next_run_and_no_role(write):
    folder = write(nest(module="providers: [Runner], controllers: [Shop]"))
    [job] = invoke("show", "Shop::pay", "--source", folder, "--format", "json").json["jobs"]
    assert (job["next"], job["roles"], job["next_note"]) == ([], [], "None, since it is never registered.")


@pytest.mark.parametrize("name", ["Shop::pays", "shop.pay"])
def test_an_unknown_name_gets_the_nearest(write, name):
    result = invoke("show", name, "--source", write(nest()))
    assert result.code == 2
    assert "Did you mean Shop::pay?" in result.err


@pytest.fixture
def show(write):
    jobs = [
        job("payouts", symbol="Bank::send", runs_as=("Card::send", "Wire::send")),
        job("Mail::send"),
        job("Mail::digest"),
        job("nightly", symbol="shop.tasks.sweep"),
        job("digest", symbol="News::publish"),
    ]
    saved = write({"jobs.json": json.dumps({"jobs": list(map(asdict, jobs))})}) / "jobs.json"
    return lambda name: invoke("show", name, "--inventory", saved, "--format", "json")


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("payouts", "payouts"),
        ("Wire::send", "payouts"),
        ("Bank::send", "payouts"),
        ("shop.tasks.sweep", "nightly"),
        ("sweep", "nightly"),
        ("publish", "digest"),
        ("digest", "digest"),  # a job's name wins over another's method
    ],
)
def test_a_job_is_found_by_anything_that_is_printed_for_it(show, given, name):
    assert [found["name"] for found in show(given).json["jobs"]] == [name]


def test_a_method_of_two_jobs_is_not_guessed(show):
    result = show("send")
    assert (result.code, result.err) == (2, "send could mean 2 jobs. Name one of them:\nMail::send\npayouts")
