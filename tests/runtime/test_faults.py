"""One of each fault, with real processes. benchmarks/scheduler/faults.py is the long run, which also times recovery."""

from contextlib import closing

from tests.support.faults import FaultRun


def test_no_fault_starts_a_tick_twice_or_lets_a_lost_run_commit_and_every_job_comes_back(private_server, tmp_path):
    with closing(FaultRun(private_server, tmp_path, seed=7, jobs=20, ttl=2)) as run:
        run.inflict_all()
        found = run.findings()
    assert found.ticks >= 20 * len(found.recoveries)
    assert (found.started_twice, found.started_early, found.fences_reused, found.unrecorded) == (0, 0, 0, 0)
    assert (found.stale_fenced_writes, found.deadlocks, found.bugs_logged) == (0, 0, 0)
    assert found.fenced_writes and found.stale_plain_writes
