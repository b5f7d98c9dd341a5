"""Every command and format, and the Python API, on a small input, a large one and ten times that. Prints Markdown.

    python benchmarks/commands.py [--cpu] [WORD...]

Needs git, redis-server and PostgreSQL's binaries, from which it starts throwaway servers. It generates every input.
Each figure is one run, with its output discarded. A WORD keeps the rows that hold it.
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
from pathlib import Path
from textwrap import dedent

sys.path.insert(0, str(Path(__file__).parents[1]))

from redis import Redis

from benchmarks import roles, store
from benchmarks.timing import CRONCTL
from tests.support.applications import nest
from tests.support.bullmq import redis_server
from tests.support.postgres import PostgresServer

SIZES = (10, 300, 3000)  # jobs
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
        "init",
    ],
    "BullMQ": [*formats("queue list"), *formats("queue check", "github", "sarif")],
    "Celery": ["inventory", "lint"],
    "Compose": [*formats("role check compose.yaml", "github", "sarif"), "role check --env"],
    "Kubernetes": ["role check workloads.yaml"],
    "Logs": formats("role check --logs worker.log"),
    "Python": [
        "inventory",
        *formats("status"),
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
        f"lease release --expired {WRITE}",
        f"switch disable --all {WRITE}",
        *formats("switch list"),
        *formats("switch explain Flag1"),
        f"switch enable Flag1 {WRITE}",
        "db status",
        "db upgrade --yes",
        "db sql",
    ],
}
API = {
    "import cronctl": "import cronctl",
    "declare the jobs": "import everything",
    "boot and stop a Scheduler": dedent("""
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
        "cronctl.yaml": CONFIG.format(url=store.filled(server, *rows)),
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
    line = roles.LOG_FORMS["docker compose logs -t"]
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


def measure(command: list[str], folder: Path, *, cpu: bool) -> tuple[float, float]:
    launch = [sys.executable, "-S", "-c", LAUNCHER, *command]
    done = subprocess.run(launch, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    # Exit 1 is fine for findings, which go to stdout.
    if done.returncode not in (0, 1) or (done.returncode and done.stderr):
        sys.exit(f"{shlex.join(command)} exited with {done.returncode}:\n{done.stderr}")
    wall, processor, megabytes = map(float, done.stdout.split())
    return processor if cpu else wall, megabytes


def rows() -> Iterator[tuple[str, str, list[str]]]:
    for tree, commands in COMMANDS.items():
        for command in commands:
            yield tree, f"`{command.removesuffix(WRITE).strip()}`", [CRONCTL, *shlex.split(command)]
    for name, code in API.items():
        yield "Python", f"API: {name}", [sys.executable, "-c", code]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--cpu", action="store_true", help="the command's processor time, for a busy machine")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith(("CRONCTL_", "OTEL_"))]:
        del os.environ[name]  # they would point the commands at real servers
    with tempfile.TemporaryDirectory() as scratch, PostgresServer() as server, redis_server() as socket:
        os.environ.update(CRON_ROLE="worker", XDG_STATE_HOME=scratch)
        subprocess.run([sys.executable, "-m", "compileall", "-q", Path(__file__).parents[1] / "cronctl"], check=True)
        for size in SIZES:
            generate(Path(scratch, str(size)), size, server, socket)
        print(f"{INPUT}\n\n| Input | Command | {' | '.join(f'{size:,} jobs' for size in SIZES)} | Last step |")
        print("| --- | --- |" + " ---: |" * (len(SIZES) + 1))
        for tree, name, command in rows():
            if not options.words or any(word in f"{tree} {name}" for word in options.words):
                figures = [measure(command, Path(scratch, str(size), tree), cpu=options.cpu) for size in SIZES]
                cells = " | ".join(f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in figures)
                print(f"| {tree} | {name} | {cells} | {figures[-1][0] / figures[-2][0]:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
