import json
from dataclasses import asdict

import pytest

from tests.support.schedules import job

NEST = {"dialect": "npm-cron", "scope": "worker"}
JOBS = [
    job("*/10 * * * * *", name="Rates::refresh", **NEST | {"scope": "both"}),
    job("* * * * *", name="Payout::send", own_delay=True, **NEST),
    job("* * * * *", name="Payout::check", **NEST),
    job("0 * * * *", name="Stats::roll", timezone="UTC", **NEST),
    job("0 0 1 * *", name="Invoice::close", **NEST),
    job("0 9 * * *", name="Digest::mail", **NEST | {"scope": "api"}),
    job("0 0 * * *", name="Dead::never", registered=False, **NEST),
    job("0 0 * * *", name="Tenant::sweep", unread=("timezone",), **NEST),
    job(every_seconds=90, name="Cache::warm", **NEST),
]
DEPLOY = ("--from", "2027-01-31T23:45", "--to", "00:15")


@pytest.fixture
def schedule(cronctl, write):
    write({"jobs.json": json.dumps({"jobs": [asdict(one) for one in JOBS]})})
    return lambda *arguments, **options: cronctl("schedule", *arguments, "--inventory", "jobs.json", **options)


def test_explain_as_json(cronctl):
    options = ("--dialect", "bullmq", "--tz", "Europe/Zurich", "--after", "2027-03-27T12:00:00Z", "--count", 2)
    result = cronctl("schedule", "explain", "30 2 * * *", *options, "--format", "json").json
    assert result["description"] == "daily at 02:30"
    assert result["next"] == ["2027-03-28T03:30:00+02:00", "2027-03-29T02:30:00+02:00"]
    assert "02:30 does not exist on 2027-03-28" in result["warnings"][0]


def test_explain_says_where_other_engines_differ(cronctl):
    assert cronctl("schedule", "explain", "0 9 * * 1", "--after", "2027-01-15", "--count", 1).out == (
        "Mondays at 09:00\nAs cronctl reads it, in UTC.\n\n  Mon  2027-01-18T09:00:00+00:00\n\n"
        "In apscheduler it means: Tuesdays at 09:00.\n"
    )


def test_explain_does_not_take_this_machine_for_the_host(cronctl):
    out = cronctl("schedule", "explain", "0 9 * * *", "--dialect", "npm-cron", env={"TZ": "Asia/Tokyo"}).out
    assert "in the host's zone" in out
    assert "T09:00:00+00:00" in out
    assert "These times hold if the host runs in UTC" in out


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("0 9 * * 7", "--dialect", "celery"), 1, "celery rejects `0 9 * * 7`: the weekday 7 is outside 0-6."),
        (("@daily",), 1, "In npm-cron, npm-cron-2, bullmq, procrastinate and kubernetes it means: daily at 00:00."),
        (("H 0 * * *", "--dialect", "bullmq"), 2, "does not model"),
        (("0 0 * * *", "--dialect", "procrastinate", "--tz", "Asia/Tokyo"), 2, "always runs in UTC"),
    ],
)
def test_explain_tells_a_rejection_from_not_knowing(cronctl, arguments, code, message):
    result = cronctl("schedule", "explain", *arguments)
    assert (result.code, result.out) == (code, "")
    assert message in result.err


def test_list_puts_rare_jobs_first_and_names_what_it_cannot_place(schedule):
    assert schedule("list", *DEPLOY).out.splitlines() == [
        "5 jobs start from 2027-01-31T23:45:00+00:00 to 2027-02-01T00:15:00+00:00",
        "",
        "2027-02-01T00:00:00+00:00  monthly on the 1st at 00:00",
        "  Invoice::close  worker",
        "2027-02-01T00:00:00+00:00  every hour",
        "  Stats::roll  worker",
        "",
        "FREQUENT          STARTS  JOBS",
        "every minute      60      Payout::check and 1 more",
        "every 10 seconds  180     Rates::refresh",
        "--all names every job.",
        "",
        "2 jobs could not be placed, and may start at any time",
        "An interval counts from a start that the source does not show.",
        "  Cache::warm  every 90 seconds",
        "Its time zone is not known.",
        "  Tenant::sweep  daily at 00:00",
        "",
        "The host's zone was taken to be UTC for 2 jobs. --host-tz names the real one.",
        "These are scheduled times: the application adds a delay of its own to 1 job.",
    ]


def test_list_in_a_known_host_zone_for_one_role(schedule):
    result = schedule("list", *DEPLOY, "--host-tz", "Asia/Tokyo", "--role", "api", "--format", "json").json
    assert [(one["name"], one["starts"]) for one in result["jobs"]] == [("Digest::mail", 1), ("Rates::refresh", 180)]
    assert result["limits"]["assumed_utc"] == []


def test_load_counts_each_role(schedule):
    worker, api = schedule("load", "--from", "2027-01-01", "--to", "+1y", "--format", "json").json["roles"]
    assert (worker["role"], worker["starts"]) == ("worker", 365 * (8640 + 2 * 1440 + 24) + 12)
    assert (worker["peak"]["at"], worker["peak"]["occurrences"]) == ("2027-01-01T00:00:00+00:00", 12)
    assert [one["name"] for one in api["peak"]["jobs"]] == ["Digest::mail", "Rates::refresh"]


@pytest.mark.parametrize(("columns", "axes"), [(80, 3), (200, 1)])
def test_the_charts_fit_the_terminal(schedule, columns, axes):
    out = schedule("load", *DEPLOY, "--role", "worker", env={"COLUMNS": str(columns)}).out
    assert max(map(len, out.splitlines())) <= columns
    assert sum("└" in line for line in out.splitlines()) == axes
    assert "│█" + "         █" * 5 in out
    assert "Worst peak: 5 jobs start at 2027-02-01T00:00:00+00:00" in out
    assert "    2  every minute\n       Payout::send, Payout::check\n" in out


@pytest.mark.parametrize(
    ("every_second", "title", "base"),
    [(100, "(the load is flat)", "0"), (1, "(from 3,600 up)", "3,600")],
)
def test_a_small_difference_is_not_drawn_as_a_peak(cronctl, write, every_second, title, base):
    jobs = [job("* * * * * *", name=f"poll{number}") for number in range(every_second)] + [job("*/30 * 7 * * *")]
    write({"jobs.json": json.dumps({"jobs": [asdict(one) for one in jobs]})})
    out = cronctl("schedule", "load", "--inventory", "jobs.json", "--from", "2027-01-01").out
    assert f"By hour of an average day {title}" in out
    assert [line.split()[0] for line in out.splitlines() if "└" in line][-1] == base


def test_no_jobs_is_not_a_quiet_window(cronctl):
    result = cronctl("schedule", "list")
    assert (result.code, result.out) == (2, "")
    assert "No scheduled jobs were found" in result.err
