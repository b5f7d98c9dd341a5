"""One of each fault, with real processes. benchmarks/scheduler/faults.py is the long run, which also times recovery."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta

import pytest

from cronctl.history import PastRun
from tests.support.fault_checks import Evidence, Line, StatusSample
from tests.support.faults import FAULTS, FaultRun
from tests.support.postgres import PostgresServer
from tests.support.rig import NOON


def test_through_every_fault_each_tick_is_accounted_for_once_and_no_lost_run_commits(private_server, tmp_path_factory):
    """A fault is mostly a wait for a lease or a tick, so three fleets share them out, each with a server of its own."""

    def go_through(fleet, faults):
        fleet.inflict_all(faults)
        return fleet.findings()

    with ExitStack() as stack:
        servers = [private_server, stack.enter_context(PostgresServer()), stack.enter_context(PostgresServer())]
        fleets = []
        for server in servers:
            fleet = FaultRun(server, tmp_path_factory.mktemp("fleet"), seed=7, jobs=20, ttl=2)
            fleets.append(stack.enter_context(closing(fleet)))
        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(go_through, fleets, (FAULTS[:6], FAULTS[6:12], FAULTS[12:])))
    covered = Counter()
    for found in runs:
        assert {check: count for check, count in found.evidence.violations().items() if count} == {}
        assert (found.stale_fenced_writes, found.deadlocks, found.bugs_logged) == (0, 0, 0)
        assert found.fenced_writes
        covered.update(found.evidence.coverage())
    assert any(found.stale_plain_writes for found in runs)
    assert all(covered[each] for each in ("Missed ticks", "Skipped ticks", "Retries")), covered


def sound_evidence():
    """An invoice job works, misses a tick, which `status` reports, and works again. Another job runs twice."""
    noon = NOON.timestamp()
    lines, history = [], []
    for job, fence, second in (("invoice_0", 1, 0), ("invoice_0", 2, 20), ("moved", 1, 0), ("moved", 2, 2)):
        lines += [Line(event, job, noon + second, 1, fence, noon + second) for event in ("began", "worked")]
        tick = NOON + timedelta(seconds=second)
        history.append(PastRun(job, fence, tick, "process", tick, 0, 0, "succeeded", None, None))
    missed = NOON + timedelta(seconds=10)
    history.append(replace(history[0], fence=None, outcome="missed", tick=missed, last_tick=missed))
    return Evidence(lines, history, [StatusSample(noon + 19, {("job-missed", "invoice_0")})], deploys=0)


DAMAGE = {
    "Attempts started twice": lambda seen: seen.lines.append(seen.lines[0]._replace(fence=9)),
    "Attempts after a success": lambda seen: seen.lines.append(seen.lines[0]._replace(attempt=2)),
    "Ticks started early": lambda seen: seen.lines.append(seen.lines[0]._replace(at=0)),
    "Fences used twice": lambda seen: seen.lines.append(seen.lines[2]._replace(fence=1)),
    "Runs without their record": lambda seen: seen.history.pop(0),
    "Successes that no job wrote": lambda seen: seen.lines.pop(0),
    "Due ticks without a record": lambda seen: seen.history.pop(),
    "Ticks with two records": lambda seen: seen.history.append(seen.history[-1]),
    "Changes of schedule that no deploy made": lambda seen: seen.lines.append(seen.lines[4]._replace(tick=1.0)),
    "Lost ticks that `status` did not report": lambda seen: seen.samples[0].errors.clear(),
}


@pytest.mark.parametrize("check", sound_evidence().violations())
def test_each_check_can_fail(check):
    evidence = sound_evidence()
    assert evidence.violations()[check] == 0
    DAMAGE[check](evidence)
    assert evidence.violations()[check] == 1
