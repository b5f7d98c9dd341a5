"""One process holds thousands of every-second jobs for 20 ticks, beside the peers. It needs what speed.py needs.

python benchmarks/scheduler/capacity.py --peers peers/bin/python
"""

from measure import HEADER, PEERS, counting_server, measure, options, row

parser = options(__doc__)
parser.add_argument("--jobs", type=int, default=3000)
arguments = parser.parse_args()
trials = [("cronctl", arguments.jobs), ("cronctl", arguments.jobs * 2)]
trials += [(name, arguments.jobs) for name in PEERS if arguments.peers]
started = {}
print(HEADER)
with counting_server() as server:
    for name, jobs in trials:
        result = measure(server, name, arguments.peers, processes=1, jobs=jobs, warm_up=8, wait=2)
        started[name] = max(started.get(name, 0), (result.due - result.missed) / result.due * jobs)
        print(row(f"{name}, {jobs} jobs", result), flush=True)
print("Runs started a second:", ", ".join(f"{name} {rate:.0f}" for name, rate in started.items()))
if arguments.peers:
    print(f"cronctl starts {started['cronctl'] / max(started[name] for name in PEERS):.1f}x as many as the best peer")
