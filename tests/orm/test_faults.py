"""The faults that take a lease from a living run. `benchmarks/scheduler/faults.py --orm` has them all."""

from contextlib import closing

from tests.support.faults import FaultRun


def test_no_orm_write_comes_from_a_lost_lease_and_an_unfenced_one_does(private_server, tmp_path):
    with closing(FaultRun(private_server, tmp_path, seed=7, jobs=6, ttl=2, orm=True)) as run:
        run.wait_for(lambda: len(run.sql("SELECT DISTINCT job FROM ledger WHERE fenced")) == 6)
        run.inflict_all(["freeze", "release"])
        run.wait_for(lambda: run.sql("SELECT 1 FROM stale WHERE NOT fenced"))
        found = run.findings()
    assert (found.stale_fenced_writes, found.deadlocks, found.bugs_logged) == (0, 0, 0)
