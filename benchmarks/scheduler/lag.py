"""Three processes share 140 every-second jobs for 20 ticks, beside a plain lease, procrastinate and APScheduler.

Run it on an idle machine. Of 20 ticks, p99 is the worst one; and procrastinate, which queues every tick that it is
behind, falls further and further back once it is short of CPU. By design it queues a tick 0.5 s late.

Needs Linux, PostgreSQL's binaries, and the peers in an environment of their own:

    python -m venv peers && peers/bin/pip install procrastinate 'apscheduler<4' sqlalchemy 'psycopg[binary,pool]'
    python benchmarks/scheduler/lag.py --peers peers/bin/python
"""

from measure import HEADER, PEERS, counting_server, measure, options, row

peers = options(__doc__).parse_args().peers
results = {}
print(HEADER)
with counting_server() as server:
    for name in ["cronctl", "cronctl, sync jobs", *(PEERS if peers else [])]:
        results[name] = measure(server, name, peers, processes=3, jobs=140)
        print(row(name, results[name]), flush=True)
if peers:
    best = min(PEERS, key=lambda name: results[name].p99)
    print(f"cronctl's p99 is {results['cronctl'].p99 / results[best].p99:.2f}x that of the best peer, {best}")
