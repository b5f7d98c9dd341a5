"""Claims on PostgreSQL that overlap: what another transaction commits after a statement has taken its snapshot."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from cronctl.db.claims import open_claims
from cronctl.db.claims.contract import ClaimRequest, RunReport
from cronctl.db.outcomes import ClaimVerdict, Outcome
from tests.support.databases import sql
from tests.support.rig import until

NAMES = ["a", "payout", *(f"job{number}" for number in range(30))]


@pytest.fixture
def claims(postgres):
    columns = "name, kind, scope, lane, timezone, spread, disabled_by_environment, since, fence, failures"
    values = "unnest(CAST(:names AS text[])), 'scheduler', 'worker', 'default', 'UTC', 0, false, 'epoch', 0, 0"
    sql(postgres, f"INSERT INTO cronctl_job ({columns}) SELECT {values}", names=NAMES)
    return open_claims(postgres, "process", 600, 1000)


def request(name, owner, tick=60):
    return ClaimRequest(name, f"{owner}:{name}:{tick}", None, tick, tick)


def report(request, fence):
    return RunReport(request.name, request.owner, fence, Outcome.SUCCEEDED, 0, 0, None, None, release=True)


@contextmanager
def paused_claim(claims):
    """A claim of `a` and `payout`, held up at the first. It has its snapshot, and has not reached the second."""
    verdicts = {}
    with psycopg.connect(claims.database.url) as other, ThreadPoolExecutor() as thread:
        other.execute("INSERT INTO cron_lease VALUES ('a', 'obstacle', now(), now())")
        claim = thread.submit(claims.claim, [request("a", "slow"), request("payout", "slow")])
        until(lambda: sql(claims.database, "SELECT FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'"))
        yield verdicts
        other.rollback()
    verdicts.update({name: verdict for name, (verdict, _) in claim.result().verdicts.items()})


def test_a_tick_that_another_process_claimed_and_finished_meanwhile_is_not_started_again(claims):
    with paused_claim(claims) as verdicts:
        quick = request("payout", "quick")
        assert claims.claim([quick]).verdicts == {"payout": (ClaimVerdict.STARTED, 1)}
        assert claims.finish([report(quick, 1)]) == set()
    assert verdicts == {"a": "started", "payout": "taken"}


def test_a_lease_that_foreign_sql_took_meanwhile_is_not_taken_over(claims):
    with paused_claim(claims) as verdicts:
        sql(claims.database, "INSERT INTO cron_lease VALUES ('payout', 'theirs', now(), 'infinity')")
    assert verdicts == {"a": "started", "payout": "held"}
    assert sql(claims.database, "SELECT owner FROM cron_lease WHERE name = 'payout'") == [("theirs",)]
    assert sql(claims.database, "SELECT job FROM cronctl_run") == [("a",)]


def test_an_expired_lease_that_its_foreign_holder_revived_meanwhile_is_not_taken_over(claims):
    sql(claims.database, "INSERT INTO cron_lease VALUES ('payout', 'theirs', 'epoch', 'epoch')")
    with paused_claim(claims) as verdicts:
        sql(claims.database, "UPDATE cron_lease SET expires = 'infinity' WHERE name = 'payout'")
    assert verdicts["payout"] == "held"


def test_batches_in_any_order_start_each_tick_once_and_never_deadlock(claims):
    def process(seed):
        shuffle, started = random.Random(seed).sample, []
        for tick in range(1, 16):
            together.wait(60)
            waiting = {name: request(name, seed, tick) for name in shuffle(NAMES, len(NAMES))}
            while waiting:
                answers = claims.claim(list(waiting.values())[:12]).verdicts
                settled = [
                    (waiting.pop(name), fence) for name, (verdict, fence) in answers.items() if verdict != "busy"
                ]
                reports = [report(each, fence) for each, fence in settled if fence]
                started += [(each.name, tick) for each in reports]
                renewal = claims.renew([each.owner for each in reports])
                assert renewal.renewed.keys() | renewal.busy == {each.owner for each in reports}
                while busy := claims.finish(reports):
                    reports = [each for each in reports if each.owner in busy]
        return started

    together = threading.Barrier(4)
    with ThreadPoolExecutor(4) as threads:
        started = [start for starts in threads.map(process, range(4)) for start in starts]
    assert sorted(started) == sorted((name, tick) for name in NAMES for tick in range(1, 16))
    assert sql(claims.database, "SELECT * FROM cron_lease") == []
