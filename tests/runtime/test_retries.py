import pytest

from cronctl import Scope
from cronctl.errors import CronctlError
from tests.support.rig import AT_NOON, Probe, until


def failing_until(attempt):
    def body(run):
        if run.attempt < attempt:
            raise RuntimeError("the bank is down")

    return body


def attempts(probe):
    return list(zip(probe.ticks, (run.attempt for run in probe.runs), strict=True))


def test_a_failed_tick_runs_again_after_a_growing_delay_and_holds_no_lease_meanwhile(rig, ops):
    payout = Probe(AT_NOON, body=failing_until(3), retries=5, retry_delay=100)
    rig.worker(payout), rig.worker(payout)
    rig.at(0, 1, 99)
    assert (attempts(payout), rig.leases(), ops.findings()) == ([(0, 1)], {}, ["job-failing"])
    rig.at(100, 101, 299)
    assert attempts(payout) == [(0, 1), (0, 2)]
    rig.at(300, 301, 5000)
    assert (ops.history(), ops.findings()) == ([(0, "failed"), (0, "failed", 2), (0, "succeeded", 3)], [])


@pytest.mark.parametrize("retries", [0, 2])
def test_retries_end_and_the_failure_stands(rig, ops, retries):
    rig.worker(payout := Probe(AT_NOON, body=failing_until(9), retries=retries))
    rig.at(*range(0, 1000, 100))
    assert (len(payout.runs), ops.findings()) == (retries + 1, ["job-failing"])


@pytest.mark.parametrize("end", ["lost", "interrupted"])
def test_another_process_retries_a_tick_whose_process_has_gone_once_its_lease_has_expired(rig, ops, end):
    old = rig.worker(Probe(AT_NOON, blocks=True, retries=1, retry_delay=1))
    rig.at(0)
    if end == "lost":
        old.kill()
    else:
        old.engine.stop(grace=0)
        old.stop()
    rig.worker(payout := Probe(AT_NOON, retries=1, retry_delay=1))
    rig.at(30, 59)
    assert payout.runs == []
    rig.at(65, 200)
    assert (ops.history(), ops.findings()) == ([(0, end), (0, "succeeded", 2)], [])


def test_later_ticks_run_while_a_retry_waits_and_its_success_does_not_hide_their_failure(rig, ops):
    def body(run):
        if run.attempt == 1:
            raise RuntimeError(f"failed at minute {run.tick.minute}")

    rig.worker(payout := Probe(body=body, retries=1, retry_delay=70))
    rig.at(0, 1, 60, 61, 70)
    assert attempts(payout) == [(0, 1), (60, 1), (0, 2)]
    assert "failed at minute 1" in ops("status").out


@pytest.mark.parametrize("stop", [("cancel", "payout"), ("switch", "disable", "--job", "payout")])
def test_a_waiting_retry_is_dropped_by_a_cancel_or_a_switch(rig, ops, stop):
    rig.worker(payout := Probe(AT_NOON, body=failing_until(2), retries=1))
    rig.at(0, 1)
    assert ops.write(*stop).code == 0
    rig.at(30, 40)
    ops.write("switch", "enable", "--job", "payout")
    rig.at(50, 100)
    assert (attempts(payout), ops.findings()) == ([(0, 1)], ["job-failing"])


def test_a_retry_whose_claim_lost_its_answer_still_starts_once(postgres_rig, line):
    rig = postgres_rig
    rig.worker(payout := Probe(AT_NOON, body=failing_until(2), retries=3), database=line.database)
    rig.at(0, 1, 29)
    line.drop_answer_to = b"COMMIT"
    rig.at(30, 31, 32, 200)
    assert (line.drop_answer_to, attempts(payout)) == (None, [(0, 1), (0, 2)])


@pytest.mark.parametrize(
    "options",
    [{"retries": -1}, {"retries": True}, {"retry_delay": "1m"}, {"catch_up": -1}, {"retries": 1, "scope": Scope.BOTH}],
)
def test_a_bad_option_fails_the_boot(options):
    with pytest.raises(CronctlError, match=next(iter(options))):
        Probe(**options)


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_tick_that_meets_the_retry_of_an_older_one_waits_for_it(rig, ops, elsewhere):
    def body(run):
        if (run.tick.minute, run.attempt) == (0, 1):
            raise RuntimeError("the bank is down")

    first = rig.worker(payout := Probe(body=body, blocks=True, retries=1, retry_delay=55))
    rig.at(0, 1, 55)
    if elsewhere:
        first.engine.stop(grace=100)
        rig.worker(payout)
    rig.at(60, 65)
    payout.released.set()
    until(lambda: not first.engine.lanes.running)
    rig.at(70, 72)
    assert ops.history() == [(0, "failed"), (0, "succeeded", 2), (60, "succeeded")]


def test_the_lease_that_a_shutdown_left_is_not_taken_for_a_run(rig, ops):
    old = rig.worker(Probe(AT_NOON, blocks=True, retries=1))
    rig.at(0)
    old.engine.stop(grace=0)
    old.stop()
    rig.worker(payout := Probe(AT_NOON, retries=1))
    rig.at(25, 50)
    assert ops.findings() == ["job-failing"]
    assert "has yet to expire" in " ".join(ops.write("trigger", "payout").err.split())
    assert ops.write("cancel", "payout").code == 0
    rig.at(65, 200)
    assert payout.runs == []
