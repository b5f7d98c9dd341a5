"""A job that has stopped, or keeps failing, is not OK."""

import pytest

from cronctl import Scope
from tests.support.rig import Probe

DAY = 86_400


def failing_as(pattern):
    outcomes = iter(pattern)
    return lambda run: 1 / (next(outcomes) == ".")


def errors_in(rig, ops, runs, looks):
    """After each of those runs: the findings of `status`."""
    seen = []
    for run in range(runs):
        rig.at(run * 60, run * 60 + 1)
        if run in looks:
            seen.append(ops.findings())
    return seen


@pytest.mark.parametrize("scope", [Scope.WORKER, Scope.BOTH])
def test_a_job_that_fails_two_runs_in_three_does_not_flap(rig, ops, scope):
    pattern = "xx.xx.xx....."
    rig.worker(Probe(scope=scope, body=failing_as(pattern)))
    assert errors_in(rig, ops, len(pattern), looks=(1, 5, 8, 11, 12)) == [["job-failing"]] * 4 + [[]]


@pytest.mark.parametrize("scope", [Scope.WORKER, Scope.BOTH])
def test_one_outage_ends_with_the_first_success(rig, ops, scope):
    rig.worker(Probe(scope=scope, body=failing_as("xxxx.")))
    assert errors_in(rig, ops, 4, looks=(0, 3)) == [["job-failing"]] * 2
    assert "ZeroDivisionError" in ops("status").out
    rig.at(240, 241)
    assert ops.findings() == []


def test_failures_that_came_back_can_be_dismissed(rig, ops):
    rig.worker(Probe(body=failing_as("x.x.x.")))
    assert errors_in(rig, ops, 6, looks=(3, 5)) == [[], ["job-failing"]]
    assert (ops.write("dismiss", "payout").code, ops.findings()) == (0, [])


def test_failures_that_retries_made_up_for_do_not_count(rig, ops):
    rig.worker(Probe(retries=1, retry_delay=5, body=lambda run: 1 / (run.attempt - 1)))
    rig.at(*(minute * 60 + second for minute in range(3) for second in (0, 1, 10, 11)))
    assert (rig.outcomes(), ops.findings()) == (["failed", "succeeded"] * 3, [])


@pytest.mark.parametrize("ran_before", [False, True])
def test_a_last_tick_in_the_future_is_an_error_until_it_is_dismissed(rig, ops, caplog, ran_before):
    payout = Probe()
    if ran_before:
        rig.worker(payout).stop()
    rig.set(30 * DAY - 30)
    ahead = rig.worker(payout)
    rig.at(30 * DAY)
    ahead.stop()
    rig.set(30)
    rig.worker(payout)
    rig.at(60)
    assert (payout.ticks[-1], "job-overdue" in ops.findings()) == (30 * DAY, True)
    assert ("lies in the future" in ops("show", "payout").out, "clock was set back" in caplog.text) == (True, True)
    assert ops.write("dismiss", "payout").code == 0
    rig.at(90, 120)
    assert (payout.ticks[-1], ops.findings()) == (120, [])


def test_a_first_run_that_hangs_with_no_timeout_is_not_ok(rig, ops):
    rig.worker(Probe("* * * * * *", blocks=True))
    rig.at(*range(-29, 300, 20))
    assert ("job-blocking" in ops.findings(), ops("status").code) == (True, 1)
    assert "error[job-blocking]" in ops("status").out


def test_a_forced_release_says_what_cronctls_scheduler_then_does(rig, ops):
    rig.worker(payout := Probe(blocks=True))
    rig.at(0)
    result = ops.write("lease", "release", "payout", "--force", "--owner", rig.leases()["payout"])
    assert "told to stop at its next renewal" in result.out
    rig.at(20)
    assert payout.runs[0].lost
