"""Small applications on the real schedulers. Each has a frequent `payout` and a `nightly` job, and logs its runs."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from textwrap import dedent

from tests.support import bullmq
from tests.support.databases import _fresh_database, sql
from tests.support.operating import eventually

LOG = """
import os, pathlib, time
PERIOD = float(os.environ["PERIOD"])
def log(name):
    with open("runs.log", "a") as file:
        print(name, file=file)
"""

CELERY = """
from celery import Celery, signals
from celery.schedules import crontab
from log import *

app = Celery("tasks", broker="memory://")
app.conf.timezone = "Europe/Zurich"
app.conf.beat_schedule = {
    "payout": {"task": "tasks.payout", "schedule": PERIOD_HERE},
    "nightly": {"task": "tasks.nightly", "schedule": crontab(hour=2, minute=0), "args": ["eu"]},
}
if os.environ.get("QUICK"):
    app.conf.beat_max_loop_interval = 0.2
    app.conf.beat_sync_every = 1

@app.task
def payout(): pass
@app.task
def nightly(region): pass

@signals.before_task_publish.connect
def sent(sender, body, **_):
    log(" ".join([sender.removeprefix("tasks."), *body[0]]))
"""

# While the file `hold` exists, beat waits between reading a row and writing it back.
DJANGO = """
from django.db.models.signals import pre_save
app.conf.beat_scheduler = "django_celery_beat.schedulers:DatabaseScheduler"

def hold(sender, **_):
    while sender.__name__ == "PeriodicTask" and os.path.exists("hold"):
        pathlib.Path("holding").touch()
        time.sleep(0.01)
pre_save.connect(hold)
"""
SETTINGS = """
import os
from urllib.parse import urlsplit
url = urlsplit(os.environ["DATABASE"])
INSTALLED_APPS = ["django_celery_beat"]
TIME_ZONE = "Europe/Zurich"
engine = url.scheme.replace("sqlite", "sqlite3")
DATABASES = {"default": {"ENGINE": f"django.db.backends.{engine}", "NAME": url.path[1:],
    "USER": url.username, "PASSWORD": url.password, "HOST": url.hostname, "PORT": url.port}}
"""
REDBEAT = """
app.conf.beat_scheduler = "redbeat.RedBeatScheduler"
app.conf.redbeat_redis_url = os.environ["DATABASE"]
app.conf.redbeat_lock_timeout = 1500
"""

APSCHEDULER = """
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.blocking import BlockingScheduler
from log import *

def payout(): log("payout")
def nightly(): log("nightly")

if __name__ == "__main__":
    url = os.environ["DATABASE"].replace("postgresql:", "postgresql+psycopg:")
    scheduler = BlockingScheduler(jobstores={"default": SQLAlchemyJobStore(url)}, timezone="Europe/Zurich")
    scheduler.add_job(payout, "interval", seconds=PERIOD_HERE, id="payout", replace_existing=True)
    scheduler.add_job(nightly, "cron", hour=2, day_of_week="mon-fri", id="nightly", replace_existing=True)
    scheduler.start()
"""

# While the file `hang` exists, a payout does not end.
PROCRASTINATE = """
import asyncio
import procrastinate
from log import *

app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=os.environ["DATABASE"]))

@app.periodic(cron="* * * * * */PERIOD_HERE")
@app.task(lock="money", queueing_lock="payout")
async def payout(timestamp):
    log("payout")
    while os.path.exists("hang"):
        await asyncio.sleep(0.05)

@app.periodic(cron="* * * * *")
@app.task
async def report(timestamp):
    log(f"report {timestamp}")
    if os.path.exists("fail"):
        raise RuntimeError

@app.periodic(cron="0 2 29 2 *")
@app.task
async def nightly(timestamp): pass
"""


class Application:
    """A folder with source, and its scheduler's processes, which end with the `with` block."""

    def __init__(self, folder, url, source, arguments, *, period):
        self.folder = Path(folder)
        self.arguments = arguments
        self.processes = []
        self.variables = {"DATABASE": url, "PERIOD": str(period), "PYTHONPATH": ".", "TZ": "UTC", "QUICK": "1"}
        if source:
            (self.folder / "log.py").write_text(LOG)
            (self.folder / "tasks.py").write_text(dedent(source).replace("PERIOD_HERE", str(period)))
        (self.folder / "runs.log").touch()

    def start(self):
        environment = {"PATH": os.environ["PATH"]} | self.variables
        with (self.folder / "scheduler.log").open("a") as log:
            process = subprocess.Popen(self.arguments, cwd=self.folder, env=environment, stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def kill(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def runs(self, name="payout"):
        return (self.folder / "runs.log").read_text().splitlines().count(name)

    def wait_for_runs(self, more=1, name="payout"):
        wanted = self.runs(name) + more

        def has_run():
            assert self.processes[-1].poll() is None, (self.folder / "scheduler.log").read_text()
            return self.runs(name) >= wanted

        eventually(has_run)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()


BEAT = [sys.executable, "-m", "celery", "-A", "tasks", "beat"]


def django_celery_beat(folder, url, period=1):
    (Path(folder) / "settings.py").write_text(SETTINGS)
    application = Application(folder, url, CELERY + DJANGO, BEAT, period=period)
    application.variables["DJANGO_SETTINGS_MODULE"] = "settings"
    return application


def redbeat(folder, socket, period=0.1):
    return Application(folder, f"unix://{socket}", CELERY + REDBEAT, BEAT, period=period)


def apscheduler(folder, url, period=1):
    return Application(folder, url, APSCHEDULER, [sys.executable, "tasks.py"], period=period)


def procrastinate(folder, url, period=1):
    command = [sys.executable, "-m", "procrastinate", "--app", "tasks.app", "worker", "--concurrency", "3"]
    return Application(folder, url, PROCRASTINATE, command, period=period)


def bullmq_worker(folder, socket, package, period=0.1):
    command = ["node", bullmq.SCRIPT, package, socket, "serve", "runs.log"]
    application = Application(folder, "", None, command, period=period)
    application.variables |= bullmq.node_variables()
    return application


def migrate_django(url):
    with tempfile.TemporaryDirectory() as folder:
        variables = django_celery_beat(folder, url).variables
        with Path(folder, "settings.py").open("a") as settings:
            settings.write("INSTALLED_APPS += [f'django.contrib.{app}' for app in ('admin', 'auth', 'contenttypes')]")
        subprocess.run(
            [sys.executable, "-m", "django", "migrate", "-v0", "--skip-checks"], cwd=folder, env=variables, check=True
        )


@cache
def _beat_template(server):
    url = server.create_database()
    migrate_django(url)
    return url.rpartition("/")[2]


@cache
def _beat_file(folder):
    migrate_django(f"sqlite:///{folder}/beat.db")
    return folder / "beat.db"


@contextmanager
def beat_database(request, engine):
    """With the tables of django-celery-beat's own migrations, which run once for each engine."""
    if engine == "sqlite":
        database = request.getfixturevalue("empty_sqlite")
        shutil.copy(_beat_file(request.getfixturevalue("tmp_path_factory").getbasetemp()), database.file)
        yield database
        return
    server = request.getfixturevalue("postgres_server")
    with _fresh_database(server, _beat_template(server)) as database:
        yield database


def create_procrastinate_tables(database):
    import psycopg
    from procrastinate.schema import SchemaManager

    with psycopg.connect(database.url) as connection:
        connection.execute(SchemaManager.get_schema())
    return database


def defer_tick(database, task, timestamp, *, lock=None):
    """As a procrastinate worker does. Returns the job's id."""
    call = "SELECT procrastinate_defer_periodic_job_v2('default', :lock, NULL, :task, 0, '', :timestamp, '{}')"
    return sql(database, call, task=task, timestamp=timestamp, lock=lock)[0][0]


def add_beat_row(database, name, **columns):
    row = {"name": name, "task": f"tasks.{name}", "args": "[]", "kwargs": "{}", "headers": "{}", "description": ""}
    row |= {"enabled": True, "one_off": False, "total_run_count": 0, "date_changed": datetime.now(UTC)} | columns
    if database.is_sqlite:  # as Django writes a time there
        row = {key: f"{value:%F %T.%f}" if isinstance(value, datetime) else value for key, value in row.items()}
    values = ", ".join(f":{column}" for column in row)
    sql(database, f"INSERT INTO django_celery_beat_periodictask ({', '.join(row)}) VALUES ({values})", **row)


@contextmanager
def apscheduler_on(database, timezone="UTC"):
    """A scheduler that stores its jobs, and runs none."""
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
    from apscheduler.schedulers.background import BackgroundScheduler

    store = SQLAlchemyJobStore(database.url.replace("postgresql:", "postgresql+psycopg:"))
    scheduler = BackgroundScheduler(jobstores={"default": store}, timezone=timezone)
    scheduler.start(paused=True)
    yield scheduler
    scheduler.shutdown()


@cache
def _redbeat_app(url):
    from celery import Celery

    app = Celery(set_as_current=False)
    app.conf.redbeat_redis_url = url
    return app


def save_redbeat_entry(url, name, schedule=3600, **options):
    from redbeat import RedBeatSchedulerEntry

    RedBeatSchedulerEntry(name, f"tasks.{name}", schedule, app=_redbeat_app(url), **options).save()


def kubernetes_objects():
    """By name, as benchmarks/kubernetes.py recorded them from Kubernetes 1.34, less the pod templates."""
    items = json.loads(Path(__file__).with_name("kubernetes.json").read_text())["items"]
    return {item["metadata"]["name"]: item for item in items}
