"""The scheduler's targets, in under three minutes. It exits 1 if one is not met.

Three processes share 140 every-second jobs for 20 ticks, beside a plain lease, procrastinate and APScheduler. Then one
process holds 6,000. All the while another is idle, and its statements are counted.

Run it on an idle machine. Of 20 ticks, p99 is the worst one; and procrastinate, which queues every tick that it is
behind, falls further and further back once it is short of CPU. By design it queues a tick 0.5 s late.

Needs Linux, PostgreSQL's binaries, and the peers in an environment of their own:

    python -m venv peers && peers/bin/pip install procrastinate 'apscheduler<4' sqlalchemy 'psycopg[binary,pool]'
    python benchmarks/scheduler/speed.py --peers peers/bin/python
"""

import sys
import time

from measure import HEADER, PEERS, counting_server, measure, options, row, statements, worker

IDLE = """
from cronctl import Scope, job
for number in range(140):
    job("0 0 29 2 *", scope=Scope.WORKER, name=f"rare_{number}")(lambda: None)
job("* * * * * *", scope=Scope.BOTH, flag="Cache", name="refresh")(lambda: None)
"""

peers = options(__doc__).parse_args().peers
results = {}
print(HEADER)
with counting_server() as server, worker(server, IDLE) as (idle_url, _):
    time.sleep(1)
    idle_since, idle_before = time.monotonic(), statements(server, idle_url)
    for name in ["cronctl", *(PEERS if peers else [])]:
        results[name] = measure(server, name, peers, processes=3, jobs=140)
        print(row(name, results[name]), flush=True)
    crowded = measure(server, "cronctl", peers, processes=1, jobs=6000, warm_up=8, wait=2)
    print(row("cronctl, 6,000 jobs", crowded))
    idle = (statements(server, idle_url) - idle_before) / (time.monotonic() - idle_since) * 60

targets = [
    ("Ticks missed of 6,000 jobs", crowded.missed, 0),
    ("Statements a run", results["cronctl"].statements, 0.06),
    ("Statements a minute when idle", idle, 30),
]
if peers:
    best = min(PEERS, key=lambda name: results[name].p99)
    targets.append((f"p99 lag, to that of the best peer ({best})", results["cronctl"].p99 / results[best].p99, 0.25))
for label, figure, most in targets:
    print(f"{label:<52}{figure:>9.5g}   at most {most}")
sys.exit(any(figure > most for _, figure, most in targets))
