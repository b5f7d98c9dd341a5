"""Every command and the Python API, on a small input, a large one and ten times that. Prints Markdown.

    python benchmarks/commands.py [--cpu] [--cases] [--sizes 10,300] [NAME...]

Needs git, redis-server and PostgreSQL's binaries, from which it starts throwaway servers. It generates every input.
A command is timed in each format and on each kind of input, and its row is the case that is slowest at the largest
size. Each figure is one run, with its output discarded. A NAME, such as `lint`, `switch` or `API`, keeps those rows.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))

from redis import Redis

from benchmarks import roles, store
from benchmarks.timing import CRONCTL
from cronctl.db.declarations import DECLARED
from tests.support.applications import nest
from tests.support.bullmq import redis_server
from tests.support.commands import command_tree
from tests.support.postgres import PostgresServer

SIZES = "10,300,3000"  # jobs
INPUT = (
    "For each job there is a lease, a BullMQ schedule, a Compose service, a Kubernetes workload, an audit record, "
    "10 organisations, 20 runs and 200 log lines. A source file holds 5 jobs, and has one without jobs beside it."
)
WRITE = "--reason benchmark --yes"


def formats(command: str, *others: str) -> list[str]:
    return [command, *(f"{command} --format {name}" for name in ("json", *others))]


# In this order, since some write. Each group runs in the folder of its name.
COMMANDS = {
    "NestJS": [
        "--help",
        *formats("inventory", "markdown", "csv"),
        "inventory --write",
        "inventory --check",
        *formats("show Service0::job1"),
        *formats("lint", "github", "sarif"),
        *formats("diff HEAD", "markdown"),
        *formats("schedule explain '0 9 * * 1'"),
        *formats("schedule list --to 1d"),
        *formats("schedule load --to 1y"),
        *formats("role show"),
        *formats("scope", "github", "sarif"),
        "scope Service0::job1",
        "lint --deep",
        "init",
    ],
    "BullMQ": [*formats("queue list"), *formats("queue check", "github", "sarif"), "status"],
    "Celery": ["inventory", "lint"],
    "Compose": [*formats("role check compose.yaml", "github", "sarif"), "role check --env"],
    "Kubernetes": ["role check workloads.yaml"],
    "Logs": formats("role check --logs worker.log"),
    "Python": [
        "inventory",
        "show job1",
        *formats("status"),
        *formats("doctor"),
        *formats("role check --live"),
        *formats("lease list"),
        "lease list --inventory jobs.json",
        *formats("history"),
        "history job1",
        *formats("audit --limit 0"),
        *formats("lifecycle status"),
        f"lifecycle replay close_day --org 1 --from -6 {WRITE}",
        f"lifecycle replay --all {WRITE}",
        f"lifecycle resend 1 {WRITE}",
        "run --once job1",
        "exec backup -- true",
        f"trigger job2 {WRITE}",
        f"cancel job2 {WRITE}",
        f"dismiss job3 {WRITE}",
        f"lease release --expired {WRITE}",
        f"switch disable --all {WRITE}",
        *formats("switch list"),
        *formats("switch explain Flag1"),
        f"switch enable Flag1 {WRITE}",
        "db status",
        "db upgrade --yes",
        "db sql",
        f"db record-leases {WRITE}",
    ],
}
# A row that has work to do only after another has run.
NEEDS = {"cancel": "trigger", "switch list": "switch disable", "switch enable": "switch disable"}
API = {
    "import": "import cronctl",
    "@job": "import everything",
    "testing.run_job": "import cronctl.testing, everything; cronctl.testing.run_job(everything.part0.job1)",
    "run_once": dedent("""
        import asyncio, cronctl, everything
        asyncio.run(cronctl.Scheduler(everything.MODULES).run_once("job4"))
    """),
    "Scheduler": dedent("""
        import asyncio, cronctl, everything
        async def main():
            async with cronctl.Scheduler(everything.MODULES):
                pass
        asyncio.run(main())
    """),
}
# A child's peak memory starts at its parent's, so a small process starts each command.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""

CONFIG = """
database: {url}
lifecycle:
  tenants: {{table: orgs, id: id, timezone: zone, day: stamp}}
  notices: {{table: orgs, column: stage, stages: [null, opened]}}
"""
DAILY_PASS = """
from cronctl import Scope, daily_pass
@daily_pass("5 * * * *", scope=Scope.WORKER, flag="Days")
def close_day(tenant, day):
    tenant.count("closed", 1)
"""
ROWS = """
UPDATE cron_lease SET expires = now() - interval '1 hour' WHERE name NOT LIKE '%0::run';
CREATE TABLE orgs (id integer PRIMARY KEY, zone text, stamp date, stage text);
INSERT INTO orgs SELECT i, 'UTC', (now() AT TIME ZONE 'UTC')::date, 'opened' FROM generate_series(1, 10 * {jobs}) i;
INSERT INTO cronctl_audit (at, actor, action, subject, before, after, reason)
SELECT now(), 'operator', 'switch disable', 'Flag' || i, 'on', 'off', 'a reason' FROM generate_series(1, {jobs}) i
"""
# For trigger and dismiss: workers that take requests, and a job whose latest run failed.
WORKERS = f"""
UPDATE cronctl_process SET modules = '["part0"]', declarations = (
    SELECT json_object_agg(name, declared)
    FROM cronctl_job, LATERAL (SELECT {", ".join(DECLARED)}) declared
);
UPDATE cronctl_job SET last_outcome = 'failed', failures = 1 WHERE name = 'job3';
UPDATE cronctl_run SET outcome = 'failed' WHERE job = 'job3'
"""


def cron(number: int) -> str:
    return f"{number % 60} */{1 + number % 12} * * *"


def files_of(jobs: int) -> Iterator[tuple[int, range]]:
    return ((file, range(file * 5 + 1, file * 5 + 6)) for file in range(jobs // 5))


def nest_files(jobs: int) -> dict[str, str]:
    files = {}
    for file, numbers in files_of(jobs):
        methods = "".join(
            f"  @AppCron('{cron(number)}', {{ scope: CronScope.WORKER, flag: Flag.PAY_IN }})\n  job{number}() {{}}\n"
            for number in numbers
        )
        files[f"src/part{file}/service.ts"] = (
            "import { Injectable, Module } from '@nestjs/common';\n"
            "import { AppCron, CronScope, Flag } from '../scheduling';\n"
            f"@Injectable() export class Service{file} {{\n{methods}}}\n"
            f"@Module({{ providers: [Service{file}] }}) export class Part{file} {{}}\n"
        )
        files[f"src/part{file}/sums.ts"] = "".join(f"export const sum{n} = (a) => a + {n};\n" for n in range(100))
    parts = [f"Part{file}" for file, _ in files_of(jobs)]
    imports = "".join(f"import {{ {part} }} from './{part.lower()}/service';\n" for part in parts)
    return files | nest(after=imports, module=f"imports: [{', '.join(parts)}], providers: [Runner, Shop]")


def python_files(jobs: int, header: str, declaration: str) -> dict[str, str]:
    files = {}
    for file, numbers in files_of(jobs):
        declared = (declaration.format(n=n, cron=cron(n), flag=n % 100) + f"\ndef job{n}(): pass\n" for n in numbers)
        files[f"part{file}.py"] = header + "".join(declared)
        files[f"sums{file}.py"] = "".join(f"def sum{n}(a):\n    return a + {n}\n" for n in range(50))
    return files


def celery_files(jobs: int) -> dict[str, str]:
    entries = "".join(
        f"    'job{n}': {{'task': 'part{file}.job{n}', 'schedule': crontab(minute={n % 60})}},\n"
        for file, numbers in files_of(jobs)
        for n in numbers
    )
    app = "from celery import Celery\nfrom celery.schedules import crontab\napp = Celery()\n"
    tasks = python_files(jobs, "from celery import shared_task\n", "@shared_task")
    return tasks | {"app.py": f"{app}app.conf.beat_schedule = {{\n{entries}}}\n"}


def scheduler_files(jobs: int, server: PostgresServer) -> dict[str, str]:
    rows = store.LEASES.format(count=jobs), ROWS.format(jobs=jobs), store.SCHEDULER.format(jobs=jobs, runs=20)
    modules = ", ".join(f"part{file}" for file, _ in files_of(jobs))
    declaration = "@job('{cron}', scope=Scope.WORKER, flag='Flag{flag}', timeout=600, timezone='Europe/Zurich')"
    return python_files(jobs, "from cronctl import Scope, job\n", declaration) | {
        "days.py": DAILY_PASS,
        "everything.py": f"import {modules}\nMODULES = [{modules}]\n",
        "cronctl.yaml": CONFIG.format(url=store.filled(server, *rows, WORKERS)),
    }


def bullmq_files(jobs: int, socket: Path) -> dict[str, str]:
    """One schedule in ten is in Redis alone."""
    repeat, due = f"bull:jobs{jobs}:repeat", int(time.time() + 3600) * 1000
    with Redis(unix_socket_path=str(socket)) as client, client.pipeline() as pipeline:
        for number in range(1, jobs + 1):
            pipeline.zadd(repeat, {f"job{number}": due})
            pipeline.hset(f"{repeat}:job{number}", mapping={"name": f"job{number}", "pattern": cron(number), "ic": 1})
        pipeline.execute()
    header = f"import {{ Queue }} from 'bullmq';\nconst queue = new Queue('jobs{jobs}');\n"
    files = {"cronctl.yaml": json.dumps({"queues": {"redis": f"unix://{socket}"}})}
    for file, numbers in files_of(jobs):
        calls = (f"queue.upsertJobScheduler('job{n}', {{ pattern: '{cron(n)}' }});\n" for n in numbers if n % 10)
        files[f"part{file}.ts"] = header + "".join(calls)
    return files


def generate(root: Path, jobs: int, server: PostgresServer, socket: Path) -> None:
    line = partial(roles.LOG_FORMS["docker compose logs -t"], datetime.now(UTC), 1)
    beat = line(f"CronRole worker: heartbeat, {jobs} jobs registered, lease ok")
    trees = {
        "NestJS": nest_files(jobs),
        "BullMQ": bullmq_files(jobs, socket),
        "Celery": celery_files(jobs),
        "Python": scheduler_files(jobs, server),
        "Compose": {"app.env": "PORT=3000\n"},
        "Kubernetes": {"README": ""},
        "Logs": {"worker.log": (f"{line('GET /v1/assets 200 12 ms')}\n" * 999 + f"{beat}\n") * (jobs // 5)},
    }
    for tree, files in trees.items():
        for name, text in files.items():
            (path := root / tree / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    for folder, name, header, entry in (
        (root / "Compose", "compose.yaml", roles.HEADER, roles.SERVICE),
        (root / "Kubernetes", "workloads.yaml", "", roles.WORKLOAD),
    ):
        (folder / roles.deployment(folder, header, entry, jobs)).rename(folder / name)
    for git in ("init -q", "add .", "-c user.name=benchmark -c user.email= commit -q -m Jobs"):
        subprocess.run(["git", *git.split()], cwd=root / "NestJS", check=True)
    for path in list(root.glob("NestJS/src/*/service.ts"))[::2]:
        path.write_text(path.read_text().replace("* * *", "* * 1", 1))
    subprocess.run([sys.executable, "-m", "compileall", "-q", root / "Python"], check=True)
    saved = subprocess.check_output([CRONCTL, "inventory", "--format", "json"], cwd=root / "Python")
    (root / "Python/jobs.json").write_bytes(saved)


class Case(NamedTuple):
    row: str  # "lease list"
    folder: str
    label: str  # what tells it from the row's other cases
    command: list[str]


class Figure(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: list[str], folder: Path, *, cpu: bool) -> Figure:
    launch = [sys.executable, "-S", "-c", LAUNCHER, *command]
    done = subprocess.run(launch, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    # Exit 1 is fine for findings, which go to stdout.
    if done.returncode not in (0, 1) or (done.returncode and done.stderr):
        sys.exit(f"{shlex.join(command)} exited with {done.returncode}:\n{done.stderr}")
    wall, processor, megabytes = map(float, done.stdout.split())
    return Figure(processor if cpu else wall, megabytes)


def all_cases(names: list[str]) -> list[Case]:
    """In the order in which they must run. `names` are those of the commands."""
    cases = [Case(f"API {name}", "Python", "Python", [sys.executable, "-c", code]) for name, code in API.items()]
    for folder, lines in COMMANDS.items():
        for line in lines:
            row = next(name for name in names if f"{line} ".startswith(f"{name} "))
            arguments = line.removeprefix(row).removesuffix(WRITE).replace("--format ", "").strip()
            label = f"{folder} `{arguments}`" if arguments else folder
            cases.append(Case(row, folder, label, [CRONCTL, *shlex.split(line)]))
    missing = set(names) - {case.row for case in cases}
    if missing:
        sys.exit(f"COMMANDS has no case for: {', '.join(sorted(missing))}")
    return cases


def table_row(case: Case, figures: list[Figure]) -> str:
    times = " | ".join(f"{figure.seconds:.2f}" for figure in figures)
    return f"| `{case.row}` | {case.label} | {times} | {figures[-1].megabytes:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--cpu", action="store_true", help="the command's processor time, for a busy machine")
    parser.add_argument("--cases", action="store_true", help="also print every case to stderr, as it is timed")
    parser.add_argument("--sizes", default=SIZES, help="numbers of jobs, each a multiple of 5")
    options = parser.parse_args()
    sizes = [int(size) for size in options.sizes.split(",")]
    commands = ["--help", *command_tree()]
    cases = all_cases(commands)
    rows = [*commands, *(f"API {name}" for name in API)]
    if options.names:
        rows = [row for row in rows if row in options.names or row.split()[0] in options.names]
    if not rows:
        parser.error("no row has such a name")
    to_run = {*rows, *(NEEDS[row] for row in rows if row in NEEDS)}

    for name in [name for name in os.environ if name.startswith(("CRONCTL_", "OTEL_"))]:
        del os.environ[name]  # they would point the commands at real servers
    timed: dict[str, list[tuple[Case, list[Figure]]]] = {row: [] for row in to_run}
    with tempfile.TemporaryDirectory() as scratch, PostgresServer() as server, redis_server() as socket:
        os.environ.update(CRON_ROLE="worker", XDG_STATE_HOME=scratch)
        subprocess.run([sys.executable, "-m", "compileall", "-q", Path(__file__).parents[1] / "cronctl"], check=True)
        for size in sizes:
            generate(Path(scratch, str(size)), size, server, socket)
        for case in cases:
            if case.row not in to_run:
                continue
            figures = [measure(case.command, Path(scratch, str(size), case.folder), cpu=options.cpu) for size in sizes]
            timed[case.row].append((case, figures))
            if options.cases:
                print(table_row(case, figures), file=sys.stderr)

    headings = " | ".join(f"{size:,} jobs, s" for size in sizes)
    print(f"{INPUT}\n\n| Command | Slowest case | {headings} | Peak MB |")
    print("| --- | --- |" + " ---: |" * (len(sizes) + 1))
    for row in rows:
        case, figures = max(timed[row], key=lambda result: result[1][-1].seconds)
        print(table_row(case, figures))


if __name__ == "__main__":
    main()
