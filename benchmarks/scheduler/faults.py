"""The long fault run: three real workers with wrong clocks, 700 every-second jobs, and 50,000 ticks or more.

In a seeded order it kills, freezes and stops workers, restarts and crashes PostgreSQL, cuts connections, loses the
answers to claims, steps clocks and deletes leases. It exits 1 if a guarantee broke. Needs PostgreSQL's binaries.

    python benchmarks/scheduler/faults.py [--seed N] [--ticks N] [--orm]
"""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.faults import FAULTS, FaultRun
from tests.support.postgres import PostgresServer

TTL, TICK = 4, 1

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--ticks", type=int, default=50_000)
parser.add_argument("--orm", action="store_true", help="pay through Django's ORM, and through run.guard on asyncpg")
arguments = parser.parse_args()

with (
    PostgresServer(fsync="on") as server,
    tempfile.TemporaryDirectory() as folder,
    closing(FaultRun(server, Path(folder), seed=arguments.seed, jobs=700, ttl=TTL, orm=arguments.orm)) as run,
):
    while len(run.starts) < arguments.ticks:
        run.inflict_all()
        print(f"{len(run.recoveries)} faults, {len(run.starts):,} ticks", file=sys.stderr)
    found = run.findings()

slowest = {fault: max(seconds for name, seconds in found.recoveries if name == fault) for fault in FAULTS}
broken = {
    "Ticks started twice": found.started_twice,
    "Ticks started early": found.started_early,
    "Fences used twice": found.fences_reused,
    "Runs without a record": found.unrecorded,
    f"Fenced writes from a lost lease, of {found.fenced_writes:,}": found.stale_fenced_writes,
    "Deadlocks": found.deadlocks,
    "Bugs logged": found.bugs_logged,
    f"Recoveries over one lease and one tick ({TTL + TICK} s)": sum(took > TTL + TICK for _, took in found.recoveries),
}
print(f"Seed {arguments.seed}: {found.ticks:,} ticks started, through {len(found.recoveries)} faults")
for label, count in (broken | {"Unfenced writes from a lost lease (the control)": found.stale_plain_writes}).items():
    print(f"{label:<52}{count}")
print("Slowest recovery:", ", ".join(f"{fault} {seconds:.1f} s" for fault, seconds in slowest.items()))
sys.exit(any(broken.values()))
