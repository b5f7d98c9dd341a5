"""How runs end, and what is left on record."""

import asyncio
import sys
from contextlib import closing, contextmanager, suppress

import pytest

from cronctl.db.database import Database
from cronctl.db.failures import DatabaseError
from cronctl.db.schema import upgrade
from cronctl.runtime.log import log
from cronctl.runtime.observer import Observer
from tests.support.rig import AT_NOON, Probe, Rig


def errors(caplog):
    return [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_failure_is_logged_once_with_its_traceback_and_not_retried(rig, caplog):
    rig.worker(payout := Probe(body=lambda run: 1 / (run.fence // 3)))
    rig.at(0, 1, 59)
    (record,) = errors(caplog)
    assert (record.getMessage(), record.exc_info[0], payout.ticks) == ("payout failed", ZeroDivisionError, [0])
    rig.at(60)
    assert rig.sql("SELECT last_outcome, failures FROM cronctl_job") == [("failed", 2)]
    rig.at(120)
    assert rig.sql("SELECT last_outcome, failures FROM cronctl_job") == [("succeeded", 0)]


def test_the_record_has_tick_process_lag_duration_and_outcome(rig):
    worker = rig.worker(payout := Probe(blocks=True))
    rig.at(2)
    assert rig.outcomes() == ["running"]
    rig.set(9)
    payout.released.set()
    worker.step()
    ((tick, *rest),) = rig.sql("SELECT tick, process, lag, duration, outcome, error FROM cronctl_run")
    assert (str(tick)[:19], *rest) == ("2026-03-02 12:00:00", worker.process.id, 2, 7, "succeeded", None)


class NoErrors(Exception):
    def __len__(self):
        return 0


def throw(error):
    def body(run):
        raise error

    return body


def test_what_a_job_raises_or_says_is_recorded_as_text_that_is_safe_to_keep(rig, monkeypatch):
    monkeypatch.setattr(log, "disabled", True)  # xdist cannot pass on a captured log with a lone surrogate
    cases = {
        "exit": (lambda run: sys.exit(3), "failed", "SystemExit: 3", None),
        "bytes": (throw(ValueError("a\0b \udc80 é'; --")), "failed", "ValueError: a\\0b \\udc80 é'; --", None),
        "long": (throw(OSError("x" * 10**6)), "failed", ("OSError: " + "x" * 2000)[:2000], None),
        "url": (throw(OSError("at pg://me:hunter2@db/x")), "failed", "OSError: at pg://me:***@db/x", None),
        "keyword": (throw(OSError("host=a password='b c'")), "failed", "OSError: host=a password='***'", None),
        "falsy": (throw(NoErrors()), "failed", f"{__name__}.NoErrors", None),
        "count": (lambda run: run.row_failed(count=-1), "failed", "ValueError: -1 is no number of rows.", None),
        "rows": (lambda run: (run.row_failed(KeyError(7)), run.row_failed("later", 2)), "partial", "KeyError: 7", 3),
        "no_rows": (lambda run: run.row_failed(count=0), "succeeded", None, None),
        "held": (lambda run: run.hold_back("the bank is closed"), "held_back", "the bank is closed", None),
    }
    rig.worker(*(Probe(name=name, body=case[0]) for name, case in cases.items()))
    rig.at(0)
    recorded = {
        name: tuple(rest) for name, *rest in rig.sql("SELECT job, outcome, error, failed_rows FROM cronctl_run")
    }
    assert recorded == {name: case[1:] for name, case in cases.items()}


def test_an_error_that_the_databases_encoding_cannot_hold_does_not_keep_the_lease(postgres_server, loop, tmp_path):
    postgres_server.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    upgrade(database := Database(postgres_server.url("latin")))
    with closing(Rig(database, loop, tmp_path)) as rig:
        rig.worker(Probe(body=throw(ValueError("₪5"))))
        with pytest.raises(DatabaseError):
            rig.at(0)
        rig.at(1)
        assert (rig.sql("SELECT error FROM cronctl_run"), rig.leases()) == ([("ValueError: \\u20aa5",)], {})


def test_an_async_job_is_cancelled_at_its_timeout_and_frees_its_lease(rig, caplog):
    rig.worker(Probe(blocks=True, awaits=True, timeout=30))
    rig.at(0, 29)
    assert rig.outcomes() == ["running"]
    rig.at(30)
    assert (rig.outcomes(), rig.leases(), len(errors(caplog))) == (["timed_out"], {}, 1)


def test_an_async_job_that_swallows_its_cancellation_has_still_timed_out(rig):
    async def stubborn(run):
        payout.blocked.add(run)
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        payout.released.set()

    rig.worker(payout := Probe(blocks=True, awaits=True, timeout=30, body=stubborn))
    rig.at(0, 30)
    assert rig.outcomes() == ["timed_out"]


def test_a_sync_job_past_its_timeout_is_marked_overrun_and_keeps_its_lease(rig, caplog):
    rig.worker(payout := Probe(blocks=True, timeout=30))
    rig.at(0, 20, 30, 40, 60, 80)
    assert (payout.runs[0].overrun, payout.runs[0].lost, payout.ticks) == (True, False, [0])
    assert [record.getMessage() for record in errors(caplog)] == [
        "payout is past its timeout of 30 s, and still running"
    ]
    payout.released.set()
    rig.at(81)
    assert rig.outcomes() == ["overrun"]


def test_a_shutdown_claims_nothing_more_releases_what_finished_and_leaves_the_lease_of_what_did_not(rig):
    quick, slow = Probe(name="quick", blocks=True), Probe(name="slow", blocks=True)
    worker = rig.worker(quick, slow, later := Probe("5 * * * * *", "later"))
    rig.at(0)
    worker.engine.stop()
    rig.at(5)
    assert slow.runs[0].stopping and not slow.runs[0].lost
    quick.released.set()
    rig.at(9)
    assert not worker.engine.shutdown.is_over
    rig.at(10)
    worker.engine.record_stop()
    assert (later.ticks, list(rig.leases()), slow.runs[0].lost) == ([], ["slow"], True)
    assert (rig.outcomes("quick"), rig.outcomes("slow")) == (["succeeded"], ["interrupted"])
    assert rig.sql("SELECT max(failures) FROM cronctl_job") == [(1,)]
    assert rig.sql("SELECT count(stopped) FROM cronctl_process") == [(1,)]


def test_a_shutdown_waits_for_a_claim_that_is_under_way_and_runs_what_it_won(rig):
    worker = rig.worker(payout := Probe())
    claim = worker.engine.leases.claim

    def signalled_meanwhile(offers):
        worker.engine.stop()
        worker.engine.watchdog.step()
        assert not worker.engine.shutdown.is_over
        return claim(offers)

    worker.engine.leases.claim = signalled_meanwhile
    rig.at(0)
    assert (payout.ticks, rig.outcomes(), worker.engine.shutdown.is_over) == ([0], ["succeeded"], True)


def test_a_thread_that_a_run_left_behind_learns_that_it_is_over(rig):
    rig.worker(payout := Probe())
    rig.at(0)
    assert payout.runs[0].lost


def test_history_keeps_so_many_runs_of_each_job(rig):
    rig.worker(Probe(), scheduler={"history": {"runs": 3}})
    rig.at(*range(0, 300, 60))
    assert rig.sql("SELECT fence FROM cronctl_run ORDER BY fence") == [(3,), (4,), (5,)]


def test_old_records_are_pruned_but_not_a_jobs_latest_run(rig):
    rig.worker(payout := Probe(), Probe(AT_NOON, "rare"))
    rig.at(0, 60)
    rig.workers[0].kill()
    rig.set(31 * 86_400 + 3600)
    current = rig.worker(payout)
    rig.at(rig.seconds + 120)
    assert rig.sql("SELECT job, fence FROM cronctl_run ORDER BY job, fence") == [
        ("payout", 3),
        ("payout", 4),
        ("rare", 1),
    ]
    assert rig.sql("SELECT id FROM cronctl_process") == [(current.process.id,)]


@pytest.mark.parametrize("awaits", [False, True])
def test_an_observer_wraps_each_run_and_its_own_failure_harms_no_job(rig, caplog, awaits):
    class Tracer(Observer):
        @contextmanager
        def around(self, run):
            seen.append(len(payout.runs))
            yield
            seen.append(len(payout.runs))

    class Broken(Observer):
        def around(self, run):
            raise RuntimeError

        finished = around

    seen = []
    worker = rig.worker(payout := Probe(awaits=awaits), observers=[Broken(), Tracer()])
    rig.at(0)
    assert (seen, worker.events.seen) == ([0, 1], [("finished", "payout", "succeeded")])
    assert [record.getMessage() for record in errors(caplog)] == ["Broken failed"] * 2
