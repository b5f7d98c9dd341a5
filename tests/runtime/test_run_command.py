"""`cronctl run`, as a real process."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.cli import COMMAND
from tests.support.databases import sql
from tests.support.postgres import PASSWORD, free_port
from tests.support.rig import until

IMPORTS = "import asyncio, pathlib, time\nfrom cronctl import Run, Scheduler, Scope, job\n"


@pytest.fixture
def serving(tmp_path, environment):
    @contextmanager
    def serve(*command, **variables):
        with (tmp_path / "log").open("w") as log:
            process = subprocess.Popen(command, cwd=tmp_path, env=environment | variables, stderr=log)
        process.log = (tmp_path / "log").read_text
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    return serve


def test_it_imports_the_inventorys_modules_and_stops_cleanly(write, serving, postgres):
    write(
        {
            "src/shop/__init__.py": "",
            "src/shop/billing/jobs.py": IMPORTS + '@job("* * * * * *", scope=Scope.WORKER)\nasync def charge(): ...',
            "src/shop/mail.py": IMPORTS + 'class Mail:\n @job("* * * * * *", scope=Scope.WORKER)\n def send(self): ...',
            "src/shop/main.py": "from shop.mail import Mail\nmail = Mail()",
            "src/shop/unrelated.py": "raise SystemExit('never imported')",
            "cronctl.yaml": "database: ${DATABASE_URL}\nscheduler: {modules: [shop.main]}",
        }
    )
    with serving(*COMMAND, "run", CRON_ROLE="worker", DATABASE_URL=postgres.url) as process:
        until(lambda: process.poll() is not None or len(sql(postgres, "SELECT DISTINCT job FROM cronctl_run")) == 2)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0, process.log()
    assert [line.partition("[cronctl] ")[2] for line in process.log().splitlines()][:2] == [
        "CronRole worker: registered 2 of 2 jobs (worker: 2, api: 0, both: 0)",
        "CronRole worker: heartbeat, 2 jobs registered, lease ok",
    ]
    assert sql(postgres, "SELECT DISTINCT outcome FROM cronctl_run") == [("succeeded",)]
    assert sql(postgres, "SELECT (SELECT count(*) FROM cron_lease), stopped IS NULL FROM cronctl_process") == [
        (0, False)
    ]


def test_sigterm_is_heard_through_a_blocked_loop_and_only_the_finished_runs_lease_is_released(write, serving, postgres):
    jobs = """
@job("* * * * * *", scope=Scope.WORKER)
def polite(run):
    while not run.stopping: time.sleep(0.01)
@job("* * * * * *", scope=Scope.WORKER)
async def blocking():
    pathlib.Path("blocked").touch()
    time.sleep(600)
"""
    folder = write({"jobs.py": IMPORTS + jobs, "cronctl.yaml": "scheduler: {grace: 600}"})
    with serving(*COMMAND, "run", "jobs", "--db", postgres.url, CRON_ROLE="all") as process:
        until(lambda: (folder / "blocked").exists() and len(sql(postgres, "SELECT FROM cron_lease")) == 2)
        process.terminate()
        until(lambda: sql(postgres, "SELECT name FROM cron_lease") == [("blocking",)])
        assert process.poll() is None
        until(lambda: process.terminate() or process.poll() is not None)  # a later signal ends the wait
    assert process.returncode == 0
    assert sql(postgres, "SELECT job, outcome FROM cronctl_run ORDER BY job") == [
        ("blocking", "interrupted"),
        ("polite", "succeeded"),
    ]
    assert sql(postgres, "SELECT name FROM cron_lease") == [("blocking",)]


APPLICATION = """
class Billing:
    def __init__(self, greeting): self.greeting = greeting
    @job("* * * * * *", scope=Scope.API, lane="billing", name="bill")
    async def bill(self, run): pathlib.Path("billed").write_text(self.greeting)
scheduler = Scheduler(instances=[Billing("hello")], lanes={"billing": 1})
async def app(scope, receive, send):
    await receive()
    async with scheduler:
        await send({"type": "lifespan.startup.complete"})
        await receive()
    await send({"type": "lifespan.shutdown.complete"})
"""


def test_it_embeds_in_an_asgi_server_that_sets_up_no_logging_for_it(write, serving, sqlite):
    folder = write({"web.py": IMPORTS + APPLICATION})
    server = sys.executable, "-m", "uvicorn", "web:app", "--host", "127.0.0.1", "--port", "0"
    with serving(*server, CRON_ROLE="api", CRONCTL_DATABASE_URL=sqlite.url) as process:
        until(lambda: process.poll() is not None or (folder / "billed").exists())
        process.terminate()
        process.wait()
    assert "CronRole api: heartbeat, 1 jobs registered, lease ok" in process.log()
    assert sql(sqlite, "SELECT count(stopped) FROM cronctl_process") == [(1,)]


def test_once_uses_the_applications_own_scheduler_and_needs_no_role(write, cronctl, sqlite):
    folder = write({"web.py": IMPORTS + APPLICATION})
    result = cronctl("run", "--once", "bill", "--db", sqlite.url, "--format", "json")
    assert (result.code, result.json["job"], result.json["outcome"]) == (0, "bill", "succeeded")
    assert (folder / "billed").read_text() == "hello"


def test_a_job_can_terminate_a_forked_child_and_one_that_no_import_declares_is_reported(write, cronctl, sqlite):
    jobs = """
import multiprocessing
@job("0 0 * * *", scope=Scope.WORKER)
def forks(run):
    context = multiprocessing.get_context("fork")
    ready = context.Event()
    child = context.Process(target=lambda: (ready.set(), time.sleep(60)))
    child.start(), ready.wait(), child.terminate(), child.join()
    assert child.exitcode == -15 and not run.stopping
def never_called():
    @job("0 0 * * *", scope=Scope.WORKER, name="forgotten")
    def inner(): ...
"""
    write({"jobs.py": IMPORTS + jobs})
    result = cronctl("run", "--once", "forks", "--db", sqlite.url)
    assert result.code == 0, result.err
    assert "forgotten (jobs.py:13) will not run" in result.err


def test_it_exits_though_a_cancelled_job_left_a_hung_thread_and_its_prints_stay_out_of_the_json(write, cronctl, sqlite):
    jobs = """
@job("0 0 * * *", scope=Scope.WORKER, timeout=0.05)
async def payout():
    print("paying")
    hung = asyncio.get_running_loop().run_in_executor(None, time.sleep, 600)
    time.sleep(0.05)
    await hung
"""
    write({"jobs.py": IMPORTS + jobs})
    result = cronctl("run", "jobs", "--once", "payout", "--db", sqlite.url, "--format", "json")
    assert (result.code, json.loads(result.out)["outcome"]) == (1, "timed_out") and "paying" in result.err
    assert sql(sqlite, "SELECT name FROM cron_lease") == [("payout",)]  # the thread ended only with the process


def test_once_exits_1_for_a_failure_or_a_held_lease_and_2_without_the_database(write, cronctl, sqlite):
    write({"jobs.py": IMPORTS + '@job("0 0 * * *", scope=Scope.WORKER)\ndef payout(): 1 / 0'})
    once = "run", "jobs.py", "--once", "payout", "--db"
    failed = cronctl(*once, sqlite.url)
    assert (failed.code, failed.err.count("Traceback")) == (1, 1)
    assert failed.out.startswith("payout: failed after") and "ZeroDivisionError" in failed.out
    sql(sqlite, "INSERT INTO cron_lease VALUES ('payout', 'theirs', '2020-01-01 00:00:00', '2999-01-01 00:00:00')")
    held = cronctl(*once, sqlite.url)
    assert (held.code, held.out) == (1, "") and "its lease is held" in held.err
    away = cronctl(*once, f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/none")
    assert (away.code, away.out) == (2, "") and "Cannot reach" in away.err and PASSWORD not in away.err


@pytest.mark.parametrize(
    ("source", "arguments", "variables", "message"),
    [
        ("raise SystemExit('imported')", [], {}, "CRON_ROLE is not set"),
        ("", [], {"CRON_ROLE": "all"}, "No database is named"),
        ("import nowhere", [], {"CRON_ROLE": "all"}, "jobs.py:5: ModuleNotFoundError: No module named 'nowhere'"),
        ("", ["--lane", "defalt"], {"CRON_ROLE": "all"}, "Did you mean default?"),
        ("", ["--once", "payot"], {}, "Did you mean payout?"),
    ],
)
def test_a_boot_that_fails_says_why_in_a_line(write, cronctl, source, arguments, variables, message):
    write({"jobs.py": f'{IMPORTS}@job("0 0 * * *", scope=Scope.WORKER)\ndef payout(): ...\n{source}'})
    result = cronctl("run", *arguments, env=variables)
    assert (result.code, result.err.count("\n")) == (2, 1) and message in result.err


LIST_JOBS = """
import json
from cronctl.config import load_config
from cronctl.runtime.scheduler import load_scheduler
from cronctl.schedule import Timing
from cronctl.source.read import read_inventory

config = load_config()
running = [
    [job.name, d.schedule, d.timezone, d.scope, d.flag, d.timeout, d.lane, job.spread]
    for job in load_scheduler(config).jobs() for d in [job.declaration]
]
read = [
    [name, job.cron, job.timezone, job.scope, job.flag, job.timeout_seconds, job.lane, Timing(job).offset]
    for name, job in read_inventory(config.root, config).registrations()
]
print(json.dumps([sorted(running), sorted(read)]))
"""


def both_lists(folder):
    return json.loads(subprocess.check_output([sys.executable, "-B", "-c", LIST_JOBS], cwd=folder))


def test_the_reader_and_the_scheduler_find_the_same_jobs(write):
    folder = write(
        {
            "cronctl.yaml": "scheduler: {lanes: {billing: 2}}",
            "backend/shop/__init__.py": "",
            "backend/shop/settings.py": """
                from enum import Enum
                class Flag(Enum):
                    PAY_IN = "PayIn"
                QUARTERLY, LANE = "*/15 * * * *", "billing"
            """,
            "backend/shop/payments.py": """
                from datetime import timedelta
                import cronctl
                from cronctl import Scope, job as scheduled
                from . import settings
                from .settings import Flag

                @scheduled(settings.QUARTERLY, scope=Scope.WORKER, flag=Flag.PAY_IN, timeout=timedelta(minutes=30))
                async def check_pay_ins(run): ...

                @cronctl.job("0 8 * * mon-fri", scope=cronctl.Scope.API, timezone="Europe/Zurich", flag="Rates")
                @scheduled("*/10 * * * * *", scope=Scope.BOTH, name="räte " + "cache", spread=False)
                def rates(): ...

                class Billing:
                    @scheduled("* * * * *", scope=Scope.WORKER, lane=settings.LANE, timeout=2 * 60)
                    def collect(self): ...

                    @staticmethod
                    @scheduled(schedule="5 * * * *", scope=Scope.WORKER)
                    def sweep(): ...

                billing = Billing()
            """,
            "tools/one off/report.py": IMPORTS + '@job("0 0 1 * *", scope=Scope.WORKER)\ndef report(): ...',
            "tests/test_jobs.py": IMPORTS + '@job("* * * * *", scope=Scope.WORKER)\ndef only_in_tests(): ...',
        }
    )
    running, read = both_lists(folder)
    assert len(running) == 6
    assert running == read
