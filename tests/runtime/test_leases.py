"""Holding a lease, losing it, and sharing the table with others."""

import re
from contextlib import contextmanager

import psycopg
import pytest
from sqlalchemy import event

from cronctl import Database, LeaseLost, Scope
from tests.support.rig import AT_NOON, Probe, until

FOREIGN_CLAIM = """
    INSERT INTO cron_lease (name, owner, acquired, expires) VALUES ('payout', 'theirs', now(), now() + interval '60 s')
    ON CONFLICT (name) DO UPDATE SET owner = excluded.owner, acquired = excluded.acquired, expires = excluded.expires
    WHERE cron_lease.expires <= now() RETURNING owner
"""
OFTEN = "0,10,20 * * * * *"


@contextmanager
def open_transaction(rig, statement):
    with psycopg.connect(rig.database.url) as connection:
        connection.execute(statement)
        yield
        connection.rollback()


def expiry(rig):
    return str(rig.sql("SELECT expires FROM cron_lease")[0][0])[11:19]


def heartbeats(caplog):
    return [(record.levelname, record.getMessage()) for record in caplog.records if "heartbeat," in record.getMessage()]


def test_a_lease_lasts_60_seconds_whatever_the_timeout_and_is_renewed_every_20(rig):
    worker = rig.worker(Probe(blocks=True, timeout=7200))
    rig.at(-10, 0)
    assert re.fullmatch(f"all:{worker.process.id}:[0-9a-f-]{{36}}", rig.leases()["payout"])
    assert expiry(rig) == "12:01:00"
    rig.at(9)
    assert expiry(rig) == "12:01:00"
    rig.at(10)
    assert expiry(rig) == "12:01:10"
    assert str(rig.sql("SELECT seen FROM cronctl_process")[0][0])[11:19] == "12:00:10"
    assert rig.database.engine.pool.checkedout() == 0


def test_a_killed_holder_is_replaced_within_one_lease_and_one_tick_and_its_run_is_recorded_as_lost(rig):
    holder = rig.worker(Probe(OFTEN, blocks=True))
    rig.worker(successor := Probe(OFTEN))
    rig.at(0, 1)
    holder.kill()
    rig.at(*range(10, 61, 10))
    assert successor.ticks == [60]
    assert rig.outcomes() == ["lost", "succeeded"]


def test_the_late_end_of_a_lost_run_leaves_its_successors_lease_and_state_alone(rig):
    frozen = rig.worker(old := Probe(blocks=True))
    rig.worker(Probe(blocks=True))
    rig.at(0)
    frozen.kill()
    rig.at(60)
    successor = rig.leases()
    assert old.runs[0].lost
    old.released.set()
    frozen.step()
    assert rig.leases() == successor
    assert rig.outcomes() == ["lost", "running"]
    assert rig.sql("SELECT owner, fence, failures FROM cronctl_job") == [(successor["payout"], 2, 1)]


@pytest.mark.parametrize("awaits", [False, True])
def test_a_run_is_told_to_stop_before_its_lease_can_pass_on_even_while_the_database_hangs(rig, awaits):
    worker = rig.worker(payout := Probe(blocks=True, awaits=awaits))
    rig.at(0)
    rig.set(49)
    worker.step(database_loop=False)
    assert not payout.runs[0].lost
    rig.set(50)
    worker.step(database_loop=False)
    with pytest.raises(LeaseLost, match="could not be confirmed"):
        payout.runs[0].check()
    assert sorted(worker.events.seen) == [("finished", "payout", "lost")] * awaits + [("lease_lost", "payout")]


def test_a_sync_run_that_was_told_to_stop_keeps_a_lease_that_is_still_its_own_until_it_ends(rig):
    worker = rig.worker(payout := Probe(blocks=True))
    rig.at(0)
    rig.set(55)
    worker.step()
    rig.worker(other := Probe())
    rig.at(60, 80, 100, 120)
    assert (payout.runs[0].lost, other.ticks) == (True, [])


@pytest.mark.parametrize("change", ["DELETE FROM cron_lease", "UPDATE cron_lease SET expires = acquired"])
def test_a_lease_that_an_operator_ended_is_not_revived_and_its_run_is_cancelled(rig, change):
    rig.worker(Probe(blocks=True, awaits=True))
    rig.at(0)
    rig.sql(change)
    rig.at(20)
    assert (rig.outcomes(), rig.leases()) == (["lost"], {})


def test_after_a_forced_release_the_hung_process_neither_starts_the_job_nor_keeps_it_from_another(rig):
    rig.worker(hung := Probe(blocks=True))
    rig.worker(other := Probe())
    rig.at(0)
    rig.sql("DELETE FROM cron_lease")
    rig.at(20, 60)
    assert (hung.ticks, other.ticks) == ([0], [60])


def test_a_run_whose_lease_lapsed_between_its_claim_and_its_start_never_begins(rig):
    worker = rig.worker(payout := Probe(awaits=True))
    with rig.blocked_loop():
        rig.set(0)
        worker.engine.database_loop.step()
        rig.set(55)
    until(lambda: not worker.engine.lanes.running)
    worker.step()
    assert (payout.ticks, rig.outcomes()) == ([], ["lost"])


def test_a_run_that_a_hung_loop_never_begins_gives_way_to_the_next_tick(rig, caplog):
    hung = rig.worker(stuck := Probe(awaits=True), daily := Probe(AT_NOON, "daily", awaits=True))
    with rig.blocked_loop():
        for seconds in range(0, 130, 10):
            rig.set(seconds)
            while hung.engine.database_loop.step() | hung.engine.watchdog.step():
                pass
        assert list(rig.leases()) == ["daily"]
        rig.worker(other := Probe())
    until(lambda: not hung.engine.lanes.running)
    assert (stuck.ticks, other.ticks, daily.ticks) == ([], [120], [0])
    assert rig.outcomes() == ["lost", "succeeded"]
    assert sum("The event loop has been blocked for 60 s" in line for line in caplog.messages) == 1


def test_a_process_whose_loop_is_blocked_claims_no_async_job_until_it_is_free(rig):
    worker = rig.worker(payout := Probe(AT_NOON, awaits=True), threaded := Probe(AT_NOON, "threaded"))
    with rig.blocked_loop():
        rig.at(-5, 0, 400)
        assert (rig.outcomes(), threaded.ticks) == ([], [0])
    worker.step()
    rig.at(402)
    assert payout.ticks == [0]


def test_an_application_with_its_own_lease_sql_and_cronctl_exclude_each_other(postgres_rig):
    rig = postgres_rig
    rig.worker(payout := Probe(blocks=True))
    assert rig.sql(FOREIGN_CLAIM)
    rig.at(0)
    assert (payout.ticks, rig.leases()) == ([], {"payout": "theirs"})
    rig.at(60)
    assert payout.ticks == [60]
    assert not rig.sql(FOREIGN_CLAIM)


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT FROM cronctl_job WHERE name = 'payout' FOR UPDATE",
        "DELETE FROM cron_lease WHERE name = 'payout'",
    ],
)
def test_a_row_locked_by_another_transaction_delays_only_its_own_job(postgres_rig, statement):
    rig = postgres_rig
    rig.sql("INSERT INTO cron_lease VALUES ('payout', 'gone', now(), now())")
    worker = rig.worker(payout := Probe(), other := Probe(name="other"))
    with open_transaction(rig, statement):
        rig.at(0, 1)
        rig.worker(payout, other).kill()
        assert (payout.ticks, other.ticks, worker.engine.health.error) == ([], [0], None)
    rig.at(2)
    assert payout.ticks == [0]


def test_an_uncommitted_insert_of_one_lease_does_not_keep_the_rest_of_the_batch_from_running(postgres_rig, line):
    rig = postgres_rig
    rig.worker(payout := Probe(), other := Probe(name="other"), database=line.database)
    with open_transaction(rig, FOREIGN_CLAIM):
        rig.at(0, 0.25, 0.5)
        assert (payout.ticks, other.ticks) == ([], [0])
    rig.at(3)
    assert payout.ticks == [0]


def test_a_renewal_that_meets_a_locked_row_does_not_take_the_lease_for_lost_and_tries_again(postgres_rig):
    rig = postgres_rig
    rig.worker(payout := Probe(blocks=True))
    rig.at(0)
    with open_transaction(rig, "SELECT FROM cron_lease FOR SHARE"):
        rig.at(20)
    assert (payout.runs[0].lost, expiry(rig)) == (False, "12:01:00")
    rig.at(21)
    assert expiry(rig) == "12:01:21"


@pytest.mark.parametrize("table", ["cron_lease", "cronctl_job"])
def test_a_finish_that_meets_a_locked_row_is_repeated_before_the_job_is_claimed_again(postgres_rig, table):
    rig = postgres_rig
    rig.worker(payout := Probe(OFTEN, blocks=True))
    rig.at(0)
    with open_transaction(rig, f"SELECT FROM {table} FOR SHARE"):
        payout.released.set()
        rig.at(1, 10)
        assert (payout.ticks, rig.outcomes()) == ([0], ["running"])
    rig.at(12)
    assert (payout.ticks, rig.outcomes()) == ([0, 10], ["succeeded", "succeeded"])


def test_a_claim_whose_answer_was_lost_is_found_and_run_once(postgres_rig, line):
    rig = postgres_rig
    worker = rig.worker(payout := Probe(AT_NOON), database=line.database)
    line.drop_answer_to = b"INSERT INTO cron_lease"
    rig.at(0, 1, 2)
    assert worker.events.seen == [("lease_failed",), ("finished", "payout", "succeeded")]
    assert (payout.ticks, rig.outcomes(), rig.leases()) == ([0], ["succeeded"], {})


def test_a_finish_whose_answer_was_lost_counts_once(postgres_rig, line):
    def fail(run):
        raise RuntimeError

    rig = postgres_rig
    worker = rig.worker(Probe(body=fail), database=line.database)
    line.drop_answer_to = b"WITH reported"
    with pytest.raises(Exception, match="was lost"):
        rig.at(0)
    rig.at(1)
    assert not worker.engine.reports.unsent()
    assert rig.sql("SELECT failures FROM cronctl_job") == [(1,)]


@pytest.mark.parametrize(("back_at", "ticks"), [(400, [0]), (43_300, [])])
def test_without_the_database_leased_jobs_wait_and_both_jobs_go_on(postgres_rig, line, back_at, ticks):
    rig = postgres_rig
    payout, cache = Probe(AT_NOON, scope=Scope.API), Probe(AT_NOON, "cache", scope=Scope.BOTH, flag="Cache")
    rig.worker(payout, cache, database=line.database)
    line.cut()
    rig.at(0, 1, 2)
    assert (payout.ticks, cache.ticks) == ([], [0])
    line.down = False
    rig.at(back_at, 86_400)
    assert payout.ticks == [*ticks, 86_400]


def test_flagged_jobs_stay_off_until_the_switches_have_been_read_once(postgres_rig, line):
    rig = postgres_rig
    flagged, plain = Probe(name="flagged", scope=Scope.BOTH, flag="Cache"), Probe(name="plain", scope=Scope.BOTH)
    line.cut()
    rig.worker(flagged, plain, payout := Probe(), database=line.database)
    rig.at(30)
    assert (len(flagged.ticks), len(plain.ticks), payout.ticks) == (0, 1, [])
    line.down = False
    rig.at(40, 60)
    assert (flagged.ticks, payout.ticks) == ([60], [60])


def test_the_heartbeat_is_an_error_from_the_first_failure_until_an_operation_gets_through(rig, caplog):
    rig.sql("ALTER TABLE cron_lease RENAME TO away")
    rig.worker(payout := Probe())
    rig.set(570)
    rig.workers[0].step(database_loop=False)
    rig.set(1170)
    rig.workers[0].step(database_loop=False)
    rig.sql("ALTER TABLE away RENAME TO cron_lease")
    rig.at(1171, 1769, 1770)
    start = "CronRole all: heartbeat, 1 jobs registered, lease "
    unusable = start + "unusable: {} failure(s) since the last heartbeat, last error: {} has no table cron_lease."
    assert heartbeats(caplog) == [
        *[("ERROR", unusable.format(failures, rig.database.name)) for failures in (1, 1, 0)],
        ("INFO", start + "ok"),
    ]
    assert payout.ticks


def test_rows_that_somebody_deleted_come_back_and_the_fence_goes_on(rig):
    rig.worker(payout := Probe())
    rig.at(0, 50)
    rig.sql("DELETE FROM cronctl_job")
    rig.at(60, 61, 120)
    rig.sql("DELETE FROM cronctl_process")
    rig.at(150)
    assert [run.fence for run in payout.runs] == list(range(1, len(payout.runs) + 1))
    assert payout.ticks[-1] == 120
    assert rig.sql("SELECT count(*) FROM cronctl_process") == [(1,)]


def test_it_works_through_pgbouncer(postgres_rig, pgbouncer):
    rig = postgres_rig
    rig.worker(payout := Probe(blocks=True), database=Database(pgbouncer(rig.database.url)))
    rig.at(0, 20, 40, 59)
    payout.released.set()
    rig.at(59.5)
    assert (rig.outcomes(), rig.leases()) == (["succeeded"], {})


def test_an_idle_minute_takes_at_most_25_statements(postgres_rig, line):
    statements = []
    postgres_rig.worker(Probe("0 0 * * *"), Probe(name="cache", scope=Scope.BOTH), database=line.database)
    event.listen(line.database.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    postgres_rig.at(*range(2, 62, 2))
    assert 3 <= len(statements) <= 25


def test_a_burst_takes_one_statement_to_claim_and_one_to_finish(postgres_rig, line):
    statements = []
    postgres_rig.worker(*(Probe(name=f"job{number}", awaits=True) for number in range(140)), database=line.database)
    postgres_rig.at(-1)
    event.listen(line.database.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    postgres_rig.at(0)
    assert len(statements) == 2
    assert postgres_rig.sql("SELECT count(*) FROM cronctl_run WHERE outcome = 'succeeded'") == [(140,)]
