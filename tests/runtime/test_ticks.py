"""Which ticks run, and which never do."""

import time

import pytest

from cronctl import Scope
from cronctl.backends.cronctl_resume import resume
from cronctl.backends.snapshot import SwitchKey
from tests.support.rig import AT_NOON, Probe


def enable(rig, flag):
    with rig.database.transaction() as connection:
        resume(rig.database, connection, [SwitchKey("flag", flag, "table")])
    rig.sql("DELETE FROM cronctl_switch")


def test_a_quick_job_runs_once_a_tick_though_its_lease_is_free_when_the_second_process_asks(rig):
    payout = Probe()
    rig.worker(payout), rig.worker(payout)
    rig.at(-1, 0, 1, 59, 60)
    assert payout.ticks == [0, 60]
    assert [run.fence for run in payout.runs] == [1, 2]
    assert rig.outcomes() == ["succeeded", "succeeded"]
    assert rig.leases() == {}


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_the_machines_clock_does_not_count(rig, monkeypatch, skew):
    payout, wrong = Probe(), time.time() + skew
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: wrong)
        rig.worker(payout)
    rig.at(-1, 0, 1)
    assert payout.ticks == [0]


def test_a_process_whose_clock_runs_fast_neither_fires_early_nor_blocks_the_others(rig):
    payout = Probe()
    fast, _ = rig.worker(payout), rig.worker(payout)
    fast.drift = 5
    rig.at(-22)
    fast.drift = 3600
    rig.at(-1)
    assert payout.ticks == []
    rig.at(0, 60)
    assert payout.ticks == [0, 60]


def test_a_claim_that_comes_early_is_repeated_when_it_is_due(rig):
    payout = Probe()
    worker = rig.worker(payout)
    rig.at(-2)
    worker.drift = 2
    worker.step()
    assert payout.ticks == []
    rig.at(0)
    assert payout.ticks == [0]


def test_a_database_clock_that_is_set_back_repeats_no_tick(rig):
    payout = Probe()
    worker = rig.worker(payout)
    rig.at(0, 60)
    worker.drift = 100
    rig.at(-10, 0, 60, 120)
    assert payout.ticks == [0, 60, 120]


def test_a_new_job_does_not_fire_for_the_past(rig):
    rig.set(10)
    rig.worker(payout := Probe(AT_NOON))
    rig.at(11, 200)
    assert payout.ticks == []


def test_of_several_missed_ticks_only_the_latest_runs(rig):
    rig.worker(payout := Probe()).stop()
    rig.set(200)
    rig.worker(payout)
    rig.at(201, 240)
    assert payout.ticks == [180, 240]


def test_a_process_that_slept_for_half_a_day_does_not_run_the_old_tick(rig):
    rig.worker(payout := Probe(AT_NOON))
    rig.at(43_201)
    assert payout.ticks == []


def test_moving_a_schedule_to_a_time_that_has_just_passed_does_not_fire_it(rig):
    rig.worker(Probe("0 13 * * *")).stop()
    rig.set(120)
    rig.worker(payout := Probe(AT_NOON))
    assert payout.ticks == []


def test_a_switch_holds_from_the_very_next_tick_and_claims_nothing(rig):
    worker = rig.worker(payout := Probe(flag="Payout"), other := Probe(name="other", flag="Other"))
    rig.at(0, 59)
    rig.disable("Payout")
    rig.at(60)
    assert (payout.ticks, other.ticks, rig.outcomes()) == ([0], [0, 60], ["succeeded"])
    assert rig.sql("SELECT job, reason, fence FROM cronctl_gap") == [("payout", "disabled", 1)]
    assert ("skipped", "payout", "disabled") in worker.events.seen
    enable(rig, "Payout")
    rig.at(61, 120)
    assert payout.ticks == [0, 120]


def test_a_job_without_a_flag_can_be_switched_off_by_name_and_not_by_a_flag_of_that_name(rig):
    rig.worker(payout := Probe(), other := Probe(name="other"))
    rig.disable("payout", "job")
    rig.disable("other", "flag")
    rig.at(0)
    assert (payout.ticks, other.ticks) == ([], [0])


@pytest.mark.parametrize("up_at_noon", [True, False])
def test_enabling_a_flag_at_12_03_does_not_fire_the_noon_payout(rig, up_at_noon):
    rig.disable("Payout")
    worker = rig.worker(payout := Probe(AT_NOON, flag="Payout"))
    if up_at_noon:
        rig.at(0)
    worker.stop()
    rig.set(180)
    enable(rig, "Payout") if not up_at_noon else rig.sql("DELETE FROM cronctl_switch")
    rig.worker(payout)
    rig.at(86_400)
    assert payout.ticks == [86_400]


def test_a_restart_without_disabled_processes_does_not_fire_the_noon_payout(rig, monkeypatch):
    monkeypatch.setenv("DISABLED_PROCESSES", "Payout")
    worker = rig.worker(payout := Probe(AT_NOON, flag="Payout"))
    rig.at(0)
    worker.stop()
    monkeypatch.delenv("DISABLED_PROCESSES")
    rig.set(180)
    rig.worker(payout)
    assert payout.ticks == []


def test_disabled_processes_stops_flagged_jobs_in_its_own_process_only(rig, monkeypatch):
    monkeypatch.setenv("DISABLED_PROCESSES", "*")
    rig.worker(here := Probe(flag="Payout"), unflagged := Probe(name="unflagged"))
    monkeypatch.setenv("DISABLED_PROCESSES", "Other,PAYOUT")
    rig.worker(there := Probe(flag="Payout"))
    rig.at(0)
    assert (here.ticks, unflagged.ticks, there.ticks) == ([], [0], [0])


def test_a_tick_that_meets_a_run_is_skipped_and_never_caught_up(rig):
    payout = Probe(blocks=True)
    first = rig.worker(payout)
    rig.at(0, 20, 40, 60)
    payout.released.set()
    rig.at(70)
    first.stop()
    rig.worker(payout)
    assert payout.ticks == [0]
    assert rig.sql("SELECT reason FROM cronctl_gap") == [("held",)]
    rig.at(120)
    assert payout.ticks == [0, 120]


def test_old_and_new_processes_leave_each_others_jobs_alone(rig):
    kept, removed, added = Probe(name="kept"), Probe(name="removed"), Probe(name="added")
    old = rig.worker(kept, removed)
    rig.worker(kept, added)
    rig.at(0)
    old.stop()
    rig.at(60)
    assert (kept.ticks, removed.ticks, added.ticks) == ([0, 60], [0], [0, 60])


def test_a_spread_job_starts_at_its_offset_in_every_process_and_keeps_its_tick(rig):
    payout = Probe("*/5 * * * *", spread=True)
    rig.set(-200)
    rig.worker(payout), rig.worker(payout)
    assert 0 < payout.job.spread < 60
    rig.at(0, payout.job.spread - 1)
    assert payout.ticks == []
    rig.at(payout.job.spread)
    assert payout.ticks == [0]
    assert rig.sql("SELECT lag FROM cronctl_run") == [(0,)]


def test_the_tick_is_in_the_jobs_zone(rig):
    rig.worker(payout := Probe("0 13 * * *", timezone="Europe/Zurich"))
    rig.at(0)
    assert [run.tick.isoformat() for run in payout.runs] == ["2026-03-02T13:00:00+01:00"]


def test_an_api_job_that_loses_the_race_logs_an_error_and_a_worker_job_does_not(rig, caplog):
    jobs = Probe(name="cache", scope=Scope.API), Probe()
    rig.worker(*jobs), rig.worker(*jobs)
    rig.at(0, 10)
    rig.worker(*jobs)  # at boot it asks for the tick that has just passed, which is no race
    assert [record.getMessage()[:22] for record in caplog.records if record.levelname == "ERROR"] == [
        "cache did not run here"
    ]


def test_a_both_job_runs_in_every_process_without_a_lease_or_a_record(rig):
    cache = Probe(scope=Scope.BOTH, blocks=True)
    rig.worker(cache), rig.worker(cache)
    rig.at(0, 60)
    assert (cache.ticks, rig.leases(), rig.outcomes()) == ([0, 0], {}, [])


def test_a_both_job_sees_a_switch_within_five_seconds(rig):
    rig.worker(cache := Probe("* * * * * *", scope=Scope.BOTH, flag="Cache"))
    rig.disable("Cache")
    rig.at(*range(-29, -20))
    assert cache.ticks and max(cache.ticks) <= -25
    rig.sql("DELETE FROM cronctl_switch")
    rig.at(*range(-20, -15))
    assert cache.ticks[-1] == -16


def test_a_full_lane_starves_no_other_and_claims_only_what_it_can_start(rig):
    slow, queued = Probe(name="slow", lane="billing", blocks=True), Probe(AT_NOON, "queued", lane="billing")
    rig.worker(slow, queued, payout := Probe(), scheduler={"lanes": {"billing": 1}})
    rig.at(*range(0, 400, 20))
    assert (len(payout.ticks), queued.ticks, list(rig.leases())) == (7, [], ["slow"])
    slow.released.set()
    rig.at(401)
    assert queued.ticks == [0]


def test_a_tick_that_finds_no_room_here_is_left_to_a_process_that_has_some(rig):
    slow, payout = Probe(name="slow", blocks=True), Probe()
    rig.worker(slow, payout, scheduler={"lanes": {"default": 1}})
    rig.worker(elsewhere := Probe())
    rig.at(0)
    slow.released.set()
    rig.at(1)
    assert (payout.ticks, elsewhere.ticks) == ([], [0])


def test_an_overloaded_lane_takes_turns(rig):
    probes = [Probe(name=name, blocks=True) for name in "abc"]
    rig.worker(*probes, scheduler={"lanes": {"default": 1}})
    rig.at(0)
    for minute, probe in enumerate(probes[:2], 1):
        rig.at(*range(minute * 60 - 40, minute * 60 + 1, 20))
        probe.released.set()
        rig.at(minute * 60 + 1)
    assert [probe.ticks for probe in probes] == [[0], [60], [120]]


def test_a_burst_larger_than_the_lane_is_claimed_batch_after_batch(rig):
    probes = [Probe(name=f"job{number}", awaits=True) for number in range(25)]
    rig.worker(*probes, scheduler={"lanes": {"default": 4}})
    rig.at(0)
    assert [probe.ticks for probe in probes] == [[0]] * 25
