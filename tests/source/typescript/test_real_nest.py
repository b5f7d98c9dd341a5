"""How often each job is registered, against real Nest 10, 11 and 12. CRONCTL_TEST_NEST_APPLICATIONS sets the count."""

import os
from collections import Counter

from cronctl.config import Config
from cronctl.source.read import read_inventory
from tests.support.nest import Application, boot

COUNT = int(os.environ.get("CRONCTL_TEST_NEST_APPLICATIONS", "12"))
FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))


def test_generated_applications_agree_with_nest(tmp_path):
    folders = [Application(seed).write(tmp_path / str(seed)) for seed in range(FIRST_SEED, FIRST_SEED + COUNT)]
    tally = Counter()
    wrong = []
    with_unknowns = 0
    for folder, result in zip(folders, boot(folders), strict=True):
        jobs = read_inventory(folder, Config(folder, written={})).jobs
        fails_boot = [fault for job in jobs for fault in job.faults if fault.rule == "duplicate-name"]
        if "error" in result:
            tally["failed boots"] += 1
            if not fails_boot or "already exists" not in result["error"]:
                wrong.append((folder.name, result["error"]))
            continue
        assert set(result["runs"]) <= {job.name for job in jobs}
        wrong += [(folder.name, fault.detail) for fault in fails_boot]
        with_unknowns += any(job.registrations is None for job in jobs)
        for job in jobs:
            runs = result["runs"].get(job.name, 0)
            tally["unknown" if job.registrations is None else min(runs, 2)] += 1
            is_called_twice = any(fault.rule == "registered-twice" and fault.proved for fault in job.faults)
            if job.registrations not in (runs, None) or (is_called_twice and runs < 2):
                wrong.append((folder.name, job.name, runs, job.registrations, job.why_copies or job.why_unregistered))
    print(f"jobs by their runs a tick (2 is 2 or more): {dict(tally)}; {with_unknowns} applications with an unknown")
    assert not wrong
    assert all(tally[runs] for runs in (0, 1, 2))
    assert with_unknowns * 10 <= COUNT
