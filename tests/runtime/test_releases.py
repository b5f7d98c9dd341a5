"""What is deployed is what the live processes declare."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

import pytest

from cronctl import Scope
from cronctl.db.declarations import LiveReleases
from cronctl.db.failures import NameTaken
from tests.support.rig import AT_NOON, NOON, Probe

HOUR = 3600
MONTHLY = "0 12 2 * *"


def stored(rig):
    return rig.sql("SELECT schedule, flag FROM cronctl_job")


@pytest.mark.parametrize("leave", ["stop", "kill"])
def test_a_release_that_boots_and_is_rolled_back_leaves_the_switch_working(rig, ops, leave):
    rig.worker(payout := Probe(flag="PayOut"))
    getattr(rig.worker(Probe("0 3 * * *", flag="Payouts")), leave)()
    assert ops.write("switch", "disable", "Payouts").code == 1
    assert ops.write("switch", "disable", "PayOut").code == 0
    rig.at(0, 60)
    assert (payout.ticks, ops.findings()) == ([], [])


def test_the_flag_that_holds_stops_both_releases(rig, ops):
    new = Probe(flag="Payouts")
    old = rig.worker(Probe(flag="PayOut"))
    rig.worker(new)
    rig.workers.remove(old)
    assert ops.findings() == ["releases-disagree"]
    ops.write("switch", "disable", "PayOut")
    rig.at(0)
    assert new.ticks == []


def test_while_releases_disagree_on_a_schedule_the_older_holds(rig, ops, caplog):
    old, new = Probe("0 0 12 2 * *"), Probe("10 0 12 2 * *")
    rig.worker(old), rig.worker(new)
    assert "it skips its first new tick" in caplog.text
    rig.at(0, 10, 20)
    assert (old.ticks, new.ticks, ops.findings()) == ([0], [], ["releases-disagree"])


@pytest.mark.parametrize(("leave", "ticks"), [("stop", [10, 70]), ("kill", [70])])
def test_the_new_schedule_takes_over_when_the_old_release_has_gone(rig, ops, leave, ticks):
    old = rig.worker(Probe("0 * * * * *"))
    rig.worker(new := Probe("10 * * * * *", flag="New"))
    getattr(old, leave)()
    rig.at(-10, 10, 30, 50, 70)
    assert (new.ticks, stored(rig), ops.findings()) == (ticks, [("10 * * * * *", "New")], [])


def test_a_survivor_takes_its_job_back_from_a_release_that_came_while_it_was_silent(rig):
    survivor = rig.worker(payout := Probe(flag="PayOut"))
    rig.workers.remove(survivor)
    rig.set(50)
    rig.worker(Probe(flag="Payouts")).kill()
    assert stored(rig) == [("* * * * *", "Payouts")]
    rig.workers.append(survivor)
    rig.at(60, 80, 100, 120)
    assert (stored(rig), payout.ticks) == ([("* * * * *", "PayOut")], [60, 120])


@pytest.mark.parametrize("first_deployed", [-2 * HOUR, 2 * HOUR])
def test_a_change_that_skips_a_month_is_an_error_until_it_is_made_up(rig, ops, caplog, first_deployed):
    rig.set(first_deployed)
    rig.worker(Probe("0 18 2 * *")).stop()
    rig.set(3 * HOUR)
    rig.worker(payout := Probe(MONTHLY))
    assert "and so loses a run that month" in caplog.text
    assert (ops.history(), ops.findings()) == ([(0, "missed", 1, "rescheduled")], ["job-missed"])
    ops.write("trigger", "payout")
    rig.at(3 * HOUR + 5)
    assert (payout.ticks, ops.history(), ops.findings()) == ([0], [(0, "succeeded")], [])


@pytest.mark.parametrize("rolled_back", [False, True])
def test_a_change_that_would_double_a_month_skips_its_first_tick(rig, ops, caplog, rolled_back):
    worker = rig.worker(Probe(MONTHLY))
    rig.at(0, 3 * HOUR)
    worker.stop()
    if rolled_back:
        rig.worker(Probe("0 18 2 * *")).stop()
        rig.worker(Probe(MONTHLY)).stop()
    rig.worker(payout := Probe("0 18 2 * *"))
    assert "the new tick 2026-03-02T18:00:00+00:00 is skipped" in caplog.text
    rig.at(6 * HOUR, 6 * HOUR + 30)
    assert "payout skipped a tick" in caplog.text
    assert (ops.history(), ops.findings()) == ([(0, "succeeded"), (6 * HOUR, "skipped", 1, "doubled")], [])
    assert ops.write("trigger", "payout", "--tick", "18:00").code == 0
    rig.at(6 * HOUR + 60, 31 * 24 * HOUR + 6 * HOUR)
    assert payout.ticks == [6 * HOUR, 31 * 24 * HOUR + 6 * HOUR]


@pytest.mark.parametrize(("changed_at", "hour"), [(4, 20), (7, 20), (4, 17), (4, 15)])
def test_a_second_change_neither_doubles_the_month_nor_calls_it_missed(rig, ops, changed_at, hour):
    worker = rig.worker(Probe(MONTHLY))
    rig.at(0, HOUR)
    worker.stop()
    worker = rig.worker(Probe("0 18 2 * *"))
    rig.at(changed_at * HOUR)
    worker.stop()
    rig.worker(payout := Probe(f"0 {hour} 2 * *"))
    rig.at(9 * HOUR)
    assert (payout.ticks, ops.findings()) == ([], [])
    rig.at(next_month := (31 * 24 + hour - 12) * HOUR)
    assert payout.ticks == [next_month]


@pytest.mark.parametrize(
    ("old", "new", "zone", "first_tick"),
    [
        (MONTHLY, "0 12 * * 5", "UTC", "2026-03-06T12:00:00+00:00"),
        ("0 12 * * 1", "0 12 * * 2-5", "UTC", "2026-03-03T12:00:00+00:00"),
        (AT_NOON, AT_NOON, "Pacific/Auckland", "2026-03-03T12:00:00+13:00"),  # still 2 March in UTC
        (MONTHLY, "0 0 1 * *", "Europe/Berlin", "2026-04-01T00:00:00+02:00"),  # still March in UTC
    ],
)
def test_a_first_tick_that_stands_for_another_period_runs(rig, old, new, zone, first_tick):
    worker = rig.worker(Probe(old))
    rig.at(0, HOUR)
    worker.stop()
    rig.worker(payout := Probe(new, timezone=zone))
    rig.at((datetime.fromisoformat(first_tick) - NOON).total_seconds())
    assert [run.tick.isoformat() for run in payout.runs] == [first_tick]


def test_a_failure_stays_a_finding_when_the_new_tick_is_skipped_for_it(rig, ops):
    worker = rig.worker(Probe(MONTHLY, body=lambda run: 1 / 0))
    rig.at(0, HOUR)
    worker.stop()
    rig.worker(payout := Probe("0 18 2 * *"))
    ops.write("switch", "disable", "--job", "payout")
    assert "next run is at 2026-04-02T18:00" in ops.write("switch", "enable", "--job", "payout").out
    rig.at(6 * HOUR, 7 * HOUR)
    assert (payout.ticks, ops.findings()) == ([], ["job-failing"])
    ops.write("trigger", "payout", "--tick", "12:00")  # as `status` advises
    rig.at(7 * HOUR + 5)
    assert (payout.ticks, ops.findings()) == ([0], [])


def test_a_later_tick_runs_where_the_old_one_was_missed(rig):
    rig.worker(Probe(MONTHLY)).stop()
    rig.set(3 * HOUR)
    rig.worker(payout := Probe("0 18 2 * *"))
    rig.at(6 * HOUR)
    assert payout.ticks == [6 * HOUR]


def test_a_harmless_change_is_not(rig, caplog):
    rig.worker(Probe(MONTHLY)).stop()
    rig.worker(Probe("0 18 2 * *"))
    assert "moves from" not in caplog.text


def of_module(module):
    probe = Probe(AT_NOON, "cleanup")
    probe.job.function.__module__ = module
    return probe


@pytest.mark.parametrize(
    ("first", "second", "applications", "refused"),
    [
        ("shop_jobs", "crm_jobs", (None, None), True),
        ("shop.jobs", "crm.jobs", (None, None), True),
        ("shop.jobs", "shop.billing", (None, None), False),
        ("jobs", "jobs", ("shop", "crm"), True),
        ("shop.jobs", "store.jobs", ("shop", "shop"), False),
    ],
)
def test_another_application_with_the_same_job_name_does_not_boot(rig, first, second, applications, refused):
    rig.worker(of_module(first), scheduler={"application": applications[0]})
    if refused:
        with pytest.raises(NameTaken, match="cleanup"):
            rig.worker(of_module(second), scheduler={"application": applications[1]})
    else:
        rig.worker(of_module(second), scheduler={"application": applications[1]})
    assert rig.sql("SELECT count(*) FROM cronctl_process") == [(1 if refused else 2,)]


def test_two_applications_that_boot_at_the_same_instant_do_not_both_start(postgres_rig, monkeypatch):
    rig = postgres_rig
    rig.worker(of_module("shop.jobs")).stop()
    admit, both_admitted = LiveReleases.admit, threading.Barrier(2)

    def admit_and_linger(*arguments):
        warnings = admit(*arguments)
        with suppress(threading.BrokenBarrierError):
            both_admitted.wait(0.5)
        return warnings

    monkeypatch.setattr(LiveReleases, "admit", admit_and_linger)
    with ThreadPoolExecutor() as pool:
        boots = [pool.submit(rig.worker, of_module(module)) for module in ("shop.jobs", "crm.jobs")]
    assert {type(boot.exception()) for boot in boots} == {NameTaken, type(None)}


@pytest.mark.parametrize("failed_release", [False, True])
def test_a_tick_that_ran_under_another_name_is_not_caught_up_when_the_job_returns(rig, ops, caplog, failed_release):
    payout, renamed = Probe(AT_NOON), Probe(AT_NOON, "payouts")
    if failed_release:
        between = rig.worker(renamed)
        rig.worker(payout).kill()
    else:
        rig.worker(payout).stop()
        between = rig.worker(renamed)
    rig.at(0, HOUR)
    between.stop()
    rig.worker(payout)
    assert (renamed.ticks, payout.ticks) == ([0], [])
    assert (ops.history(), ops.findings()) == ([(0, "missed", 1, "undeployed")], ["job-missed"])
    assert "payout missed the tick of 2026-03-02T12:00:00" in caplog.text


def test_another_service_that_stayed_up_does_not_keep_a_tick_from_being_caught_up(rig):
    rig.worker(of_module("crm.jobs"))
    rig.worker(payout := Probe(AT_NOON)).stop()
    rig.at(0, HOUR)
    rig.worker(payout)
    assert payout.ticks == [0]


@pytest.mark.parametrize("rolling", [False, True])
def test_a_both_job_that_gains_a_lease_does_not_repeat_its_last_tick(rig, ops, rolling):
    old = rig.worker(Probe(AT_NOON, scope=Scope.BOTH))
    rig.at(0, HOUR)
    if not rolling:
        old.stop()
    rig.worker(payout := Probe(AT_NOON))
    assert payout.ticks == []
    rig.at(24 * HOUR)
    assert payout.ticks == [24 * HOUR]


@pytest.mark.parametrize(("age", "ticks", "findings"), [(200, [0], []), (HOUR, [], ["job-missed"])])
def test_the_first_upgrade_does_not_catch_up_a_tick_that_0_1_0_had_given_up(rig, ops, age, ticks, findings):
    rig.worker(payout := Probe(MONTHLY)).stop()
    rig.sql("UPDATE cronctl_process SET declarations = NULL, modules = NULL")
    rig.set(age)
    rig.worker(payout)
    assert (payout.ticks, ops.findings()) == (ticks, findings)


def test_a_tick_that_falls_in_the_deploy_of_a_rename_is_missed_by_the_new_name(rig, ops):
    rig.worker(Probe(MONTHLY)).stop()
    rig.set(10)
    new = rig.worker(renamed := Probe(MONTHLY, name="settle"))
    rig.at(15)
    assert (renamed.ticks, ops.findings()) == ([], ["job-missed"])
    ops.write("trigger", "settle", "--tick", NOON.isoformat())
    rig.at(25)
    assert (renamed.ticks, ops.findings()) == ([0], [])
    new.stop()
    rig.worker(rolled_back := Probe(MONTHLY))
    rig.at(30)
    assert rolled_back.ticks == []


@pytest.mark.parametrize(("schedule", "stopped_at"), [(MONTHLY, 5), ("0 12 * * *", -5)])
def test_a_new_job_owes_no_tick_that_has_run_or_was_of_another_schedule(rig, ops, schedule, stopped_at):
    old = rig.worker(Probe(MONTHLY))
    rig.at(stopped_at)
    old.stop()
    rig.set(10)
    rig.worker(new := Probe(schedule, name="settle"))
    rig.at(15)
    assert (new.ticks, ops.findings()) == ([], [])


def test_a_rename_beside_the_old_release_is_logged(rig, caplog):
    rig.worker(Probe(MONTHLY)), rig.worker(Probe(MONTHLY, name="settle"))
    assert 'both run each tick until the old release has stopped. `name="payout"`' in caplog.text


def test_a_retry_that_a_rename_leaves_behind_is_an_error_until_it_is_dropped(rig, ops):
    old = rig.worker(Probe(MONTHLY, body=lambda run: 1 / 0, retries=3))
    rig.at(0)
    old.stop()
    rig.set(10)
    rig.worker(renamed := Probe(MONTHLY, name="settle"))
    rig.at(20, 40)
    assert ops.findings() == ["job-failing"]
    ops.write("trigger", "settle", "--tick", NOON.isoformat())
    rig.at(45)
    assert renamed.ticks == [0]
    assert ops.write("cancel", "payout").code == 0
    assert ops.findings() == []


def test_a_catch_up_is_logged(rig, caplog):
    rig.worker(Probe(MONTHLY)).stop()
    rig.set(10)
    rig.worker(Probe(MONTHLY))
    rig.at(15)
    assert f"payout catches up the tick of {NOON.isoformat()}" in caplog.text
