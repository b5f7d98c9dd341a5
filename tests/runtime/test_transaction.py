"""`run.transaction()` commits only while the run holds its lease."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta

import psycopg
import pytest
from sqlalchemy import event, text
from sqlalchemy.exc import DBAPIError, IntegrityError

from cronctl import LeaseLost, Scope
from tests.support.rig import AT_NOON, NOON, Probe, Rig, until

PAY = text("INSERT INTO paid VALUES (1)")


def running(rig, settings=None, **options):
    rig.sql("CREATE TABLE paid (id int PRIMARY KEY)")
    rig.worker(payout := Probe(blocks=True, **options), **settings or {})
    rig.at(0)
    return payout.runs[0]


def paid(rig):
    return rig.sql("SELECT count(*) FROM paid")[0][0]


def pay(run):
    with run.transaction() as connection:
        connection.execute(PAY)


def pay_async(run):
    async def body():
        async with run.transaction() as connection:
            assert (await connection.execute(PAY)).rowcount == 1
            assert await connection.scalar(text("SELECT count(*) FROM paid WHERE id = :id"), {"id": 1}) == 1

    asyncio.run(body())


def pay_and_commit(run):
    with run.transaction() as connection:
        connection.execute(PAY)
        connection.commit()


@pytest.mark.parametrize("write", [pay, pay_async, pay_and_commit])
def test_it_commits_while_the_lease_is_held_and_passes_the_jobs_own_errors_on(rig, write):
    run = running(rig)
    write(run)
    with pytest.raises(IntegrityError):
        write(run)
    assert (paid(rig), rig.database.engine.pool.checkedout()) == (1, 0)


@pytest.mark.parametrize("write", [pay, pay_async, pay_and_commit])
@pytest.mark.parametrize(
    "change",
    ["DELETE FROM cron_lease", "UPDATE cron_lease SET owner = 'next'", "UPDATE cron_lease SET expires = acquired"],
)
def test_the_database_refuses_a_run_that_does_not_know_yet_that_it_has_lost(rig, write, change):
    run = running(rig)
    rig.sql(change)
    assert not run.lost
    with pytest.raises(LeaseLost):
        write(run)
    assert (run.lost, paid(rig)) == (True, 0)


def test_an_exception_rolls_it_back(rig):
    with pytest.raises(KeyError), running(rig).transaction() as connection:
        connection.execute(PAY)
        raise KeyError
    assert paid(rig) == 0


def test_a_both_job_gets_a_plain_transaction(rig):
    pay(running(rig, scope=Scope.BOTH))
    assert paid(rig) == 1


def test_a_takeover_in_the_middle_of_a_transaction_is_not_blocked_and_undoes_it(postgres_rig):
    rig, run = postgres_rig, running(postgres_rig)
    frozen = rig.workers[0]
    frozen.kill()
    rig.worker(successor := Probe(blocks=True))
    with pytest.raises(LeaseLost, match="taken over"), run.transaction() as connection:
        connection.execute(PAY)
        frozen.drift = -60  # as on a machine that was suspended: only the database can know
        rig.at(60)
    assert (successor.ticks, paid(rig)) == ([60], 0)


def test_a_long_transaction_does_not_hold_up_the_renewals(postgres_rig):
    with running(postgres_rig).transaction() as connection:
        connection.execute(PAY)
        postgres_rig.at(20, 40, 60, 80, 100)
    assert paid(postgres_rig) == 1


def test_new_transactions_give_way_to_a_renewal_that_met_a_commit(postgres_rig, monkeypatch):
    rig, run = postgres_rig, running(postgres_rig)
    with run.transaction() as connection:
        event.listen(connection, "commit", lambda _: rig.at(20))
    monkeypatch.setattr("cronctl.runtime.transaction.sleep", lambda _: rig.at(21))
    with run.transaction() as connection:
        assert connection.scalar(text("SELECT expires FROM cron_lease")) == NOON + timedelta(seconds=81)


@pytest.mark.parametrize("held", [0.2, 30])
def test_on_sqlite_the_file_is_left_free_for_other_writers_between_transactions(
    sqlite, loop, tmp_path, monkeypatch, held
):
    rests = []
    with closing(Rig(sqlite, loop, tmp_path)) as rig:
        run = running(rig)
        monkeypatch.setattr("cronctl.runtime.transaction.monotonic", iter([0, held]).__next__)
        monkeypatch.setattr("cronctl.runtime.transaction.sleep", lambda seconds: rests.append((seconds, paid(rig))))
        pay(run)
    assert rests == [(min(held / 4, 0.15), 1)]


def test_between_the_check_and_the_commit_nobody_can_take_or_delete_the_lease(postgres_rig):
    def intrude(_):
        for statement in ("UPDATE cron_lease SET owner = 'next'", "DELETE FROM cron_lease"):
            with psycopg.connect(postgres_rig.database.url, options="-c lock_timeout=20") as other:
                with pytest.raises(psycopg.errors.LockNotAvailable):
                    other.execute(statement)
                refused.append(statement)

    refused = []
    with running(postgres_rig).transaction() as connection:
        connection.execute(PAY)
        event.listen(connection, "commit", intrude)
    assert (len(refused), paid(postgres_rig)) == (2, 1)


def test_the_server_ends_a_frozen_runs_transaction_before_its_lease_ends(postgres_rig):
    with running(postgres_rig).transaction() as connection:
        assert connection.scalar(text("SHOW idle_in_transaction_session_timeout")) == "20s"
        assert connection.scalar(text("SHOW statement_timeout")) == "0"


def test_a_transaction_whose_error_was_swallowed_does_not_pass_for_committed(postgres_rig):
    with pytest.raises(Exception, match="aborted"), running(postgres_rig).transaction() as connection:
        connection.execute(PAY)
        with pytest.raises(DBAPIError):
            connection.execute(PAY)
    assert paid(postgres_rig) == 0


def test_a_cancelled_statement_is_cut_off_without_blocking_the_loop(rig):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    statement, sent = text(endless if rig.database.is_sqlite else "SELECT pg_sleep(600)"), threading.Event()

    async def write(run):
        async with run.transaction() as connection:
            await connection.execute(PAY)
            await connection.run_sync(lambda sync: (sent.set(), sync.execute(statement)))

    async def cancel(run):
        task = asyncio.create_task(write(run))
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        await asyncio.to_thread(sent.wait)
        busy = loop.run_in_executor(None, until, task.done)  # the application has every thread of the loop
        task.cancel()
        await busy
        assert task.cancelled()

    asyncio.run(cancel(running(rig)))
    assert (paid(rig), rig.database.engine.pool.checkedout()) == (0, 0)


def test_a_lanes_runs_share_its_connections_and_one_run_may_nest(postgres_rig):
    rig, probes = postgres_rig, [Probe(name=name, blocks=True) for name in "ab"]
    rig.sql("CREATE TABLE paid (id int)")
    rig.worker(*probes, other := Probe(blocks=True, lane="other"), scheduler={"connections": 1, "lanes": {"other": 1}})
    rig.at(0)
    first, second = (probe.runs[0] for probe in probes)
    waiting = threading.Thread(target=pay, args=[second])
    with first.transaction():
        waiting.start()
        until(second.state.transactions_lock.locked)
        pay(first)
        pay(other.runs[0])
        assert paid(rig) == 2
    waiting.join()
    assert paid(rig) == 3


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.parametrize("commits", [True, False])
def test_on_sqlite_a_long_transaction_costs_no_run_of_its_process_its_lease_unless_it_fails(rig, commits):
    rig.sql("CREATE TABLE paid (id int PRIMARY KEY)")
    worker = rig.worker(payout := Probe(AT_NOON, blocks=True), other := Probe(AT_NOON, "other", blocks=True))
    rig.at(0)
    runs = [*payout.runs, *other.runs]
    for ends in (100, 200):  # with no renewal between them
        with suppress(ZeroDivisionError, LeaseLost), runs[0].transaction():
            rig.set(ends)
            worker.step(database_loop=False)
            assert not any(run.lost for run in runs)
            assert 1 / commits
    rig.at(201, 230, 260)
    assert [run.lost for run in runs] == [not commits] * 2
