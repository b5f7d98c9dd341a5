"""The long fault run: three real workers with wrong clocks, 1,500 every-second jobs, and 250,000 ticks or more.

In a seeded order it kills, freezes and stops workers, restarts and crashes PostgreSQL, cuts and stalls connections,
loses the answers to claims, steps clocks, deletes leases, deploys, rolls back, stays down past the catch-up, triggers,
cancels and switches. It exits 1 if a guarantee broke. Needs PostgreSQL's binaries, and takes about four minutes.

    python benchmarks/scheduler/faults.py [--seed N] [--ticks N] [--jobs N] [--orm]
"""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.faults import TIMED_FAULTS, FaultRun
from tests.support.postgres import PostgresServer

TTL, TICK = 4, 1

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--ticks", type=int, default=250_000)
parser.add_argument("--jobs", type=int, default=1500)
parser.add_argument("--orm", action="store_true", help="pay through Django's ORM, and through run.guard on asyncpg")
arguments = parser.parse_args()

with (
    PostgresServer(fsync="on") as server,
    tempfile.TemporaryDirectory() as folder,
    closing(
        FaultRun(server, Path(folder), seed=arguments.seed, jobs=arguments.jobs, ttl=TTL, orm=arguments.orm)
    ) as run,
):
    while len(run.lines) < arguments.ticks:
        run.inflict_all()
        print(f"{len(run.recoveries)} faults, {len(run.lines):,} lines in the journal", file=sys.stderr)
    found = run.findings()

slowest = {fault: max(seconds for name, seconds in found.recoveries if name == fault) for fault in TIMED_FAULTS}
broken = found.evidence.violations() | {
    f"Fenced writes from a lost lease, of {found.fenced_writes:,}": found.stale_fenced_writes,
    "Deadlocks": found.deadlocks,
    "Bugs logged": found.bugs_logged,
}
print(f"Seed {arguments.seed}, {len(found.recoveries)} faults")
controls = found.evidence.coverage() | {"Unfenced writes from a lost lease": found.stale_plain_writes}
for heading, counts in (("What it went through", controls), ("What must be 0", broken)):
    print(heading)
    for label, count in counts.items():
        print(f"  {label:<58}{count:>9,}")
print(f"Slowest recovery, where an idle machine needs one lease and one tick ({TTL + TICK} s) at most")
print("  " + ", ".join(f"{fault} {seconds:.1f} s" for fault, seconds in slowest.items()))
sys.exit(any(broken.values()))
