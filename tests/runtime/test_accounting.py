"""Every tick leaves a record, and lost work is not OK."""

from datetime import timedelta

import pytest

from cronctl.db.registry import prune
from tests.support.rig import AT_NOON, MINUTELY, NOON, Probe

DAY = 86_400


@pytest.mark.parametrize(
    ("schedule", "options", "settings", "last_chance"),
    [
        (AT_NOON, {}, {}, DAY / 2),
        ("0 12 2 * *", {}, {}, 14 * DAY),  # February is the shorter neighbour
        ("0,6 12 * * *", {}, {}, 300),
        ("*/10 0-11 * * *", {}, {}, -300),  # 11:50, the last of the day
        (AT_NOON, {"catch_up": timedelta(hours=20)}, {"catch_up": 300}, 72_000),
        (AT_NOON, {}, {"catch_up": 300}, 300),
    ],
)
def test_how_long_the_latest_missed_tick_is_caught_up(rig, schedule, options, settings, last_chance):
    rig.set(-700)
    early, late = Probe(schedule, "early", **options), Probe(schedule, "late", **options)
    rig.worker(early, late).stop()
    rig.set(last_chance - 1)
    rig.worker(early, scheduler=settings), rig.worker(early, scheduler=settings)
    rig.set(last_chance + 1)
    rig.worker(late, scheduler=settings)
    assert (len(early.ticks), late.ticks) == (1, [])
    assert rig.sql("SELECT job, reason FROM cronctl_gap") == [("late", "missed")]


def test_without_catch_up_only_a_process_that_was_up_runs_the_tick(rig, ops):
    rig.worker(payout := Probe(catch_up=0)).stop()
    rig.set(1)
    rig.worker(payout)
    rig.at(6, 61)
    assert ops.history() == [(0, "missed", 1, "missed"), (60, "succeeded")]


def test_a_nightly_tick_lost_in_an_outage_is_logged_recorded_and_an_error_until_a_run_succeeds(rig, ops, caplog):
    worker = rig.worker(payout := Probe(AT_NOON, flag="Reports"))
    rig.at(0)
    worker.stop()
    rig.set(DAY + 50_000)
    assert ops.history() == [(0, "succeeded"), (DAY, "missed", 1, "missed")]  # before any process is back
    rig.worker(payout)
    assert "payout missed the tick of 2026-03-03T12:00:00" in caplog.text
    assert ops.findings() == ["job-missed"]
    ops.write("switch", "disable", "Reports"), ops.write("switch", "enable", "Reports")
    assert ops.findings() == ["job-missed"]
    rig.at(2 * DAY)
    assert ops.findings() == []
    assert ops.history() == [(0, "succeeded"), (DAY, "missed", 1, "missed"), (2 * DAY, "succeeded")]
    assert "66.6%" in ops("history").out


def test_switching_off_and_on_does_not_erase_a_tick_that_no_process_has_recorded(rig, ops):
    rig.worker(payout := Probe(AT_NOON, flag="Reports")).stop()
    rig.set(320)
    ops.write("switch", "disable", "Reports")
    rig.set(DAY + 60)
    ops.write("switch", "enable", "Reports")
    rig.worker(payout)
    assert (payout.ticks, ops.findings()) == ([], ["job-missed"])
    assert ops.history() == [(0, "missed", 1, "missed"), (DAY, "skipped", 1, "disabled")]
    assert ops.write("dismiss", "payout").code == 0
    assert (ops.findings(), len(ops.history())) == ([], 2)


def test_an_outage_is_one_row_and_a_switch_during_it_begins_another(rig, ops):
    rig.worker(payout := Probe(flag="Payout")).stop()
    rig.set(590)
    ops.write("switch", "disable", "Payout")
    rig.set(1190)
    rig.worker(payout)
    rig.at(1200, 1260)
    assert ops.history() == [(0, "missed", 10, "missed"), (600, "skipped", 12, "disabled")]
    assert rig.sql("SELECT count(*) FROM cronctl_gap") == [(2,)]
    (figures,) = ops("history", "--since", "5m", "--format", "json").json["jobs"]
    assert (figures["missed"], figures["skipped"], figures["success_rate"]) == (0, 6, 0)


def test_enable_says_what_was_skipped_and_when_the_next_run_is(rig, ops):
    worker = rig.worker(payout := Probe(flag="Payout"))
    rig.at(0, 30)
    ops.write("switch", "disable", "Payout")
    rig.at(60, 120)
    worker.stop()
    rig.set(200)
    said = " ".join(ops.write("switch", "enable", "Payout").out.split())
    assert "payout has skipped 3 ticks, from 2026-03-02T12:01:00+00:00 to 2026-03-02T12:03:00+00:00" in said
    assert "next run is at 2026-03-02T12:04:00+00:00" in said
    rig.worker(payout)
    rig.at(240)
    assert ops.history() == [(0, "succeeded"), (60, "skipped", 3, "disabled"), (240, "succeeded")]
    assert ops.findings() == []


def test_ticks_that_meet_a_run_are_one_skipped_row(rig, ops):
    payout = Probe(blocks=True)
    rig.worker(payout), rig.worker(payout)
    rig.at(*range(0, 200, 20))
    payout.released.set()
    rig.at(200, 240)
    assert ops.history() == [(0, "succeeded"), (60, "skipped", 3, "held"), (240, "succeeded")]


def test_ticks_that_the_environment_stopped_are_skipped(rig, ops, monkeypatch):
    monkeypatch.setenv("DISABLED_PROCESSES", "Payout")
    worker = rig.worker(payout := Probe(flag="Payout"))
    rig.at(0, 70)
    worker.stop()
    monkeypatch.delenv("DISABLED_PROCESSES")
    rig.worker(payout)
    assert (ops.history(), ops.findings()) == ([(0, "skipped", 2, "environment")], [])


def test_a_run_that_a_deploy_cut_off_is_not_repeated_and_is_an_error_until_it_is_dismissed(rig, ops):
    old = rig.worker(payout := Probe(AT_NOON, blocks=True, flag="Payout"))
    rig.at(0)
    old.engine.stop(grace=0)
    old.stop()
    rig.worker(payout)
    rig.at(100, 200)
    ops.write("switch", "disable", "Payout"), ops.write("switch", "enable", "Payout")
    assert (ops.history(), ops.findings()) == ([(0, "interrupted")], ["job-failing"])
    assert "cronctl trigger payout --tick 2026-03-02T12:00:00+00:00" in " ".join(ops("status").out.split())
    assert ops("dismiss", "payout").code == 2
    ops.write("dismiss", "payout")
    assert ops("status", "--strict").code == 0
    assert rig.sql("SELECT subject, before FROM cronctl_audit WHERE action = 'dismiss'") == [
        ("job payout, run 1", "interrupted")
    ]


def test_dismissing_a_lost_run_hides_no_later_failure(rig, ops):
    worker = rig.worker(Probe(AT_NOON, blocks=True))
    rig.at(0)
    worker.kill()
    rig.set(100)
    rig.worker(Probe(AT_NOON, body=lambda run: 1 / 0))
    assert ops.findings() == ["job-failing"]
    ops.write("dismiss", "payout")
    assert (ops.findings(), ops.history()) == ([], [(0, "lost")])
    rig.at(DAY)
    assert ops.findings() == ["job-failing"]


def test_old_gaps_are_pruned_and_one_that_no_run_has_followed_stays(rig):
    probes = Probe(MINUTELY, "ran"), Probe("0 12 2 3 *", "yearly", catch_up=0)
    rig.worker(*probes).stop()
    rig.set(600)
    rig.worker(*probes).stop()
    rig.set(40 * DAY)
    prune(rig.database, 30, 10_000)
    assert rig.sql("SELECT job FROM cronctl_gap") == [("yearly",)]


def test_history_shows_a_stretch_in_one_line(rig, ops):
    rig.worker(payout := Probe()).stop()
    rig.set(600)
    rig.worker(payout)
    lines = [" ".join(line.split()) for line in ops("history", "payout").out.splitlines()]
    assert lines[-2].startswith(
        f"10 min ago {NOON.isoformat()} 12:00:00 missed - - 10 ticks, to 2026-03-02T12:09:00+00:00"
    )


def test_a_tick_that_a_person_has_dealt_with_is_not_caught_up(rig, ops):
    rig.worker(payout := Probe(AT_NOON)).stop()
    rig.set(3600)
    assert ops.write("dismiss", "payout").code == 0
    rig.worker(payout)
    assert (payout.ticks, ops.history(), ops.findings()) == ([], [(0, "missed", 1, "missed")], [])
    rig.at(DAY)
    assert ops.history() == [(0, "missed", 1, "missed"), (DAY, "succeeded")]
