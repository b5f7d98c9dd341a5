import pytest

from tests.support.databases import set_clock
from tests.support.operating import NOON, hold
from tests.support.records import add_job, add_runs


@pytest.fixture
def history(database, operate):
    set_clock(database, NOON)
    add_job(database, "pay", fence=122, owner="worker:p1:a")
    good = [("succeeded", seconds, None) for seconds in range(1, 119)]
    endings = [*good, ("failed", 119, "Oops\ntrace"), ("interrupted", None, None), ("overrun", 120, None)]
    add_runs(database, "pay", [*endings, ("running", None, None)])
    hold(database, "pay", owner="worker:p1:a")
    add_job(database, "killed", fence=1, owner="worker:p0:a")
    add_runs(database, "killed", [("running", None, None)])
    add_job(database, "idle")
    add_job(database, "deliver", scope="both")
    return lambda *arguments: operate(database, "history", *arguments)


def test_one_jobs_figures_and_latest_runs(history):
    found = history("pay", "--format", "json").json
    (figures,) = found["jobs"]
    assert (figures["runs"], figures["p50_seconds"], figures["p95_seconds"]) == (122, 60, 114)
    assert figures["success_rate"] == 119 / 121
    assert ([run["fence"] for run in found["runs"]], found["more"]) == (list(range(103, 123)), True)
    table = history("pay").out
    assert "98.3%" in table
    assert "▇▇▇▇▇▇▇▇▇███████xx█?" in table
    assert "failed       1 min 59 s  4 ms  Oops\n" in table


def test_a_run_without_its_lease_is_not_called_running(history):
    lost = history("--outcome", "lost", "--format", "json").json
    assert [(run["job"], run["outcome"]) for run in lost["runs"]] == [("killed", "lost")]
    assert [(one["job"], one["success_rate"]) for one in lost["jobs"]] == [("killed", 0)]
    assert [run["job"] for run in history("--outcome", "running", "--format", "json").json["runs"]] == ["pay"]


def test_filters_by_time_apply_to_the_figures_too(history):
    found = history("pay", "--since", "5m", "--until", "2030-01-01T11:57Z", "--format", "json").json
    assert [run["fence"] for run in found["runs"]] == [118, 119]
    assert (found["jobs"][0]["success_rate"], len(found["jobs"][0]["recent"])) == (0.5, 2)


def test_the_figures_of_all_jobs_say_how_many_runs_they_cover(history):
    assert [(one["job"], one["runs"]) for one in history("--format", "json").json["jobs"]] == [
        ("killed", 1),
        ("pay", 100),
    ]
    assert "latest 100 runs" in history().out
    assert history("--since", "1d", "--format", "json").json["jobs"][1]["runs"] == 122


def test_no_runs_is_told_apart_from_no_records(history):
    assert "No runs" in history("idle").out
    for name, words in (("pai", "Did you mean pay?"), ("deliver", "leaves no record")):
        result = history(name)
        assert (result.code, words in result.err) == (2, True)


def test_an_applications_own_database_has_no_history(application, operate):
    result = operate(application, "history")
    assert (result.code, "has no run history" in result.err) == (2, True)
