"""`status` on other schedulers' stores. Needs the `dev` extra, PostgreSQL's binaries, redis-server and Node.

python benchmarks/backends.py speed   # 1,000 schedules, beside an empty `lease list` and each library's own listing
python benchmarks/backends.py kill    # how soon it turns red, at default settings; about 6 minutes
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from timing import CRONCTL, compare

from cronctl.db.database import Database
from tests.support import bullmq
from tests.support import other_schedulers as real
from tests.support.databases import sql
from tests.support.operating import create_application_tables
from tests.support.postgres import PostgresServer

SCHEDULES = [(f"job{number}", number % 60, number // 60) for number in range(1000)]  # a name, a minute and an hour
PERIOD = 10
LIST_ROWS = (
    "from django_celery_beat.models import PeriodicTask\n"
    "for task in PeriodicTask.objects.select_related('crontab'): print(task, task.enabled, task.last_run_at)"
)


def fill_beat(database: Database) -> None:
    real.migrate_django(database.url)
    insert = (
        "INSERT INTO django_celery_beat_crontabschedule (minute, hour, day_of_week, day_of_month, month_of_year, "
        "timezone) VALUES (:minute, :hour, '*', '*', '*', 'Europe/Zurich') RETURNING id"
    )
    for name, minute, hour in SCHEDULES:
        [(crontab,)] = sql(database, insert, minute=str(minute), hour=str(hour))
        real.add_beat_row(database, name, crontab_id=crontab, last_run_at=datetime.now(UTC))


def fill_apscheduler(database: Database) -> None:
    with real.apscheduler_on(database, "Europe/Zurich") as scheduler:
        for name, minute, hour in SCHEDULES:
            scheduler.add_job("time:time", "cron", minute=minute, hour=hour, id=name)


def fill_procrastinate(database: Database) -> None:
    real.create_procrastinate_tables(database)
    for name, _, _ in SCHEDULES:
        real.defer_tick(database, name, int(time.time()))
    sql(database, "UPDATE procrastinate_jobs SET status = 'doing'")
    sql(database, "UPDATE procrastinate_jobs SET status = 'succeeded'")
    sql(database, "INSERT INTO procrastinate_workers (last_heartbeat) VALUES (now() + interval '1 day')")
    sql(database, "ANALYZE")


def cronjobs() -> str:
    items = []
    for name, minute, hour in SCHEDULES:
        cronjob = real.kubernetes_objects()["payout"]
        cronjob["metadata"] |= {"name": name, "uid": name, "creationTimestamp": datetime.now(UTC).isoformat()}
        cronjob["spec"]["schedule"] = f"{minute} {hour} * * *"
        items.append(cronjob | {"status": {}})
    return json.dumps({"kind": "List", "items": items})


def speed(server: PostgresServer, folder: Path, running: ExitStack) -> None:
    from celery.schedules import crontab

    urls = []
    for fill in (create_application_tables, fill_beat, fill_apscheduler, fill_procrastinate):
        with closing(Database(server.create_database())) as database:
            fill(database)
        urls.append(database.url)
    empty, beat, apscheduler, procrastinate = urls
    redbeat, queue = (running.enter_context(bullmq.redis_server()) for _ in range(2))
    for name, minute, hour in SCHEDULES:
        real.save_redbeat_entry(f"unix://{redbeat}", name, crontab(minute, hour))
    upsert = "([id, minute, hour]) => queue.upsertJobScheduler(id, {pattern: `${minute} ${hour} * * *`})"
    bullmq.fill(queue, "bullmq6", "evaluate", "main", f"Promise.all({json.dumps(SCHEDULES)}.map({upsert}))")
    (folder / "cronjobs.json").write_text(cronjobs())

    def peer(make, url: str, *arguments: str) -> list[str]:
        home = tempfile.mkdtemp(dir=folder)
        variables = [f"{name}={value}" for name, value in make(home, url).variables.items()]
        return ["env", "-C", home, *variables, sys.executable, "-m", *arguments]

    status = [CRONCTL, "status"]
    queue_options = ["--queue", "main", "--prefix", "bullmq6"]
    listing = ["procrastinate", "--app", "tasks.app", "shell", "list_tasks"]
    commands = {
        "lease list, empty": [CRONCTL, "lease", "list", "--db", empty],
        "status, django-celery-beat": [*status, "--db", beat],
        "  manage.py shell": peer(real.django_celery_beat, beat, "django", "shell", "-c", f"import tasks\n{LIST_ROWS}"),
        "status, procrastinate": [*status, "--db", procrastinate],
        "  procrastinate shell list_tasks": peer(real.procrastinate, procrastinate, *listing),
        "status, APScheduler": [*status, "--db", apscheduler],
        "status, RedBeat": [*status, "--redis", f"unix://{redbeat}"],
        "status, BullMQ": [*status, "--redis", f"unix://{queue}", *queue_options],
        "status, Kubernetes": [*status, "--kubernetes", "cronjobs.json"],
    }
    for name, command in list(commands.items())[1:]:
        listed = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if "990 more" not in listed.stdout and "job999" not in listed.stdout:
            sys.exit(f"{name} did not list the schedules:\n{listed.stdout}{listed.stderr}")
    compare(commands, cwd=folder, runs=int(os.environ.get("RUNS", "11")))


def time_to_red(name: str, application: real.Application, options: list[str]) -> str:
    def errors() -> set[str]:
        command = [CRONCTL, "status", "--format", "json", *options]
        findings = json.loads(subprocess.run(command, cwd=application.folder, capture_output=True).stdout)["findings"]
        return {one["rule"] for one in findings if one["severity"] == "error" and one["subject"] != "broken"}

    with application:
        application.wait_for_runs(2)
        if errors():
            return f"{name}: red while it ran: {errors()}"
    killed = time.monotonic()
    while not errors() and time.monotonic() - killed < 400:
        time.sleep(5)
    return f"{name:<20}{time.monotonic() - killed:5.0f} s  {', '.join(sorted(errors())) or 'NEVER RED'}"


def kill(server: PostgresServer, folder: Path, running: ExitStack) -> None:
    beat, apscheduler, procrastinate = (server.create_database() for _ in range(3))
    redbeat, queue = (running.enter_context(bullmq.redis_server()) for _ in range(2))
    real.migrate_django(beat)
    with closing(Database(procrastinate)) as database:
        real.create_procrastinate_tables(database)

    def application(make, *arguments) -> real.Application:
        made = make(tempfile.mkdtemp(dir=folder), *arguments, period=PERIOD)
        made.variables.pop("QUICK")
        return made

    queue_options = ["--redis", f"unix://{queue}", "--queue", "served", "--prefix", "bullmq6"]
    cases = [
        ("django-celery-beat", application(real.django_celery_beat, beat), ["--db", beat]),
        ("RedBeat", application(real.redbeat, redbeat), ["--redis", f"unix://{redbeat}"]),
        ("APScheduler", application(real.apscheduler, apscheduler), ["--db", apscheduler]),
        ("procrastinate", application(real.procrastinate, procrastinate), ["--db", procrastinate]),
        ("BullMQ", application(real.bullmq_worker, queue, "bullmq6"), queue_options),
    ]
    print(f"From kill -9 to red, with a job every {PERIOD} s, looking every 5 s")
    with ThreadPoolExecutor(len(cases)) as pool:
        print(*pool.map(lambda case: time_to_red(*case), cases), sep="\n")


if __name__ == "__main__":
    measure = {"speed": speed, "kill": kill}.get(sys.argv[-1]) or sys.exit(__doc__)
    with PostgresServer() as server, tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        measure(server, Path(folder), running)
