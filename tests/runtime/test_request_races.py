"""`trigger` and `cancel` on PostgreSQL, against each other and against the workers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest

from cronctl.audit import Audit
from cronctl.backends.registry import open_stores
from cronctl.config import Config
from cronctl.errors import Refused
from cronctl.operate.runs import plan_cancel, plan_trigger
from tests.support.rig import AT_NOON, Probe, until

pytestmark = pytest.mark.parametrize("database", ["postgres"], indirect=True)


def previewed(rig, plan, *arguments):
    """Gives what an operator's yes then does."""
    with open_stores(rig.database, Config(rig.folder)) as stores:
        apply = plan(stores, "payout", lambda: None, *arguments).plan.apply
    return lambda: apply(Audit(rig.database.name, "test", "an incident"))


@contextmanager
def held_up(rig, obstacle, *calls):
    """Each call is under way, and waits for a lock, until the block ends."""
    with ThreadPoolExecutor() as threads, closing(psycopg.connect(rig.database.url)) as other:
        other.execute(obstacle)
        started = []
        for call in calls:
            started.append(threads.submit(call))
            until(lambda: len(rig.sql("SELECT FROM pg_locks WHERE NOT granted")) == len(started))
        yield started


def test_of_two_triggers_at_once_one_is_refused(rig):
    rig.worker(payout := Probe("0 3 * * *"))
    operators = [previewed(rig, plan_trigger, None) for _ in range(2)]
    with held_up(rig, "LOCK cronctl_audit", *operators) as (first, second):
        pass
    rig.at(-20, -10)
    assert (first.exception(), type(second.exception()), len(payout.runs)) == (None, Refused, 1)


def test_a_trigger_waits_for_the_claim_of_its_tick_and_is_then_refused(rig):
    worker = rig.worker(payout := Probe(AT_NOON, body=lambda run: 1 / 0))
    rig.set(10)
    trigger = previewed(rig, plan_trigger, "12:00")
    obstacle = "INSERT INTO cron_lease VALUES ('payout', 'obstacle', now(), now())"
    with held_up(rig, obstacle, worker.step, trigger) as (_, triggered):
        pass
    rig.at(20, 30)
    assert (type(triggered.exception()), payout.ticks) == (Refused, [0])


def test_a_tick_that_comes_while_its_trigger_commits_runs_once(rig):
    rig.worker(payout := Probe(AT_NOON, body=lambda run: 1 / 0))
    rig.set(10)
    with held_up(rig, "LOCK cronctl_audit", previewed(rig, plan_trigger, "12:00")):
        rig.at(11)
    rig.at(12, 20, 30)
    assert payout.ticks == [0]


def test_a_cancel_that_commits_as_its_run_ends_leaves_the_next_run_alone(rig):
    rig.worker(payout := Probe(blocks=True))
    rig.at(0, 20, 40, 59)
    with held_up(rig, "LOCK cronctl_audit", previewed(rig, plan_cancel)) as (cancel,):
        payout.released.set()
        rig.at(59.5)
        payout.released.clear()
    rig.at(60, 61, 65, 70)
    assert (cancel.exception(), payout.ticks, payout.runs[1].lost) == (None, [0, 60], False)


def test_two_cancels_at_once_stop_one_run_and_drop_its_retry(rig):
    rig.worker(payout := Probe(AT_NOON, blocks=True, awaits=True, retries=1, retry_delay=1))
    rig.at(0)
    with held_up(rig, "LOCK cronctl_audit", previewed(rig, plan_cancel), previewed(rig, plan_cancel)):
        pass
    rig.at(5, 10, 20)
    assert (payout.ticks, rig.outcomes()) == ([0], ["cancelled"])
