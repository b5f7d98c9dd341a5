import subprocess
import sys
from textwrap import dedent

import pytest

from cronctl.jobs import FlagCheck
from tests.support.python_source import only_job, read, schedules, signs

HEAD = "from cronctl import Scope, job\n"
FLAGS = """
    from enum import StrEnum

    class Flag(StrEnum):
        PAY_IN = "PayIn"
        TFA = "2fa"
        SPARE = "Spare"
"""


def test_every_keyword():
    job = only_job(
        {
            "flags.py": FLAGS,
            "jobs.py": """
                from datetime import timedelta
                import cronctl
                from flags import Flag

                @cronctl.job("*/5 * * * *", scope=cronctl.Scope.API, flag=Flag.PAY_IN, name="pay",
                             timeout=timedelta(minutes=30), timezone="Europe/Zurich", lane="slow", spread=False)
                async def check(run): ...
            """,
        }
    )
    assert (job.name, job.runs_as, job.symbol, job.line, job.via) == ("pay", ("pay",), "check", 5, "@job")
    assert (job.cron, job.dialect, job.timezone, job.spread) == ("*/5 * * * *", "cronctl", "Europe/Zurich", False)
    assert (job.scope, job.flag, job.timeout_seconds, job.lane) == ("api", "PayIn", 1800, "slow")
    assert (job.registered, job.unresolved, job.key_space) == (True, None, "cronctl")


def test_a_method_has_its_qualified_name_and_needs_an_instance():
    job = only_job(HEAD + "class Payouts:\n    @job(schedule='0 * * * *', scope='worker')\n    def send(self): ...")
    assert (job.name, job.scope, job.timezone, job.spread, job.registered) == (
        "Payouts.send",
        "worker",
        "UTC",
        True,
        None,
    )
    assert "instance" in job.why_unregistered


def test_an_unreadable_spread_is_not_taken_for_true():
    job = only_job(HEAD + "@job('0 * * * *', scope='worker', spread=pick())\ndef f(): ...")
    assert (job.spread, job.unread) == (False, ("spread",))


def test_what_cannot_be_read_is_named():
    job = only_job(HEAD + "import os\n@job(os.environ['WHEN'], scope=pick(), spread=True)\ndef f(): ...")
    assert (job.cron, job.scope, job.unread) == (None, None, ("schedule", "scope"))
    assert "`os.environ['WHEN']` is read from the environment" in job.unresolved


@pytest.mark.parametrize(
    "own",
    [
        "from cronctl import job as every",
        HEAD + "every = job",
        HEAD + "from functools import partial\nevery = partial(job, lane='x')",
        HEAD + "def every(when, **options):\n    return job(when, **options)",
        HEAD + "def every(when, scope):\n    def apply(f):\n        return job(when, scope=scope)(f)\n    return apply",
    ],
)
def test_other_names_for_the_decorator(own):
    job = only_job({"own.py": own, "jobs.py": "from own import every\n@every('0 1 * * *', scope='api')\ndef f(): ..."})
    assert (job.file, job.line, job.name, job.cron, job.scope) == ("jobs.py", 2, "f", "0 1 * * *", "api")
    assert job.via == ("@every" if "def every" in str(own) else "@job")


def test_a_daily_pass_is_known_through_a_wrapper():
    job = only_job("""
        from cronctl import daily_pass
        def nightly(hour):
            return daily_pass(f"0 {hour} * * *", scope="worker")
        @nightly(3)
        def bill(): ...
    """)
    assert (job.via, job.cron, job.is_daily_pass) == ("@nightly", "0 3 * * *", True)


def test_a_daily_pass_keeps_its_name_under_an_alias():
    job = only_job(
        "from cronctl import daily_pass as daily\n@daily('5 * * * *', scope='worker')\ndef f(tenant, day): ..."
    )
    assert job.via == "@daily_pass"


def test_namesakes_comments_and_tests_are_not_jobs():
    files = {
        "a.py": "import cronctl\nfrom django_rq import job\n@job('default')\ndef f(): ...",
        "b.py": HEAD + "# @job('* * * * *', scope='api')\n'''\n@job('* * * * *', scope='api')\n'''",
        "tests/test_c.py": HEAD + "@job('* * * * *', scope='api')\ndef f(): ...",
    }
    assert schedules(files) == []


def test_exclusive_branches_share_no_keys():
    declared = "    @job('* * * * *', scope='api')\n    def f(): ...\n"
    assert [job.key_space for job in read(f"{HEAD}if c:\n{declared}else:\n{declared}").jobs] == [None, None]


def test_flags_come_with_their_checks():
    jobs = HEAD + "from flags import Flag\n@job('* * * * *', scope='api', flag=Flag.PAY_IN)\ndef f(): ..."
    checks = "from flags import Flag as F\nif is_off(F.TFA): ...\nis_off(F('2fa'))\nother.TFA"
    flags = read({"flags.py": FLAGS, "jobs.py": jobs, "login.py": checks}).flags
    assert [(flag.key, flag.value, flag.enum, flag.line, flag.checks) for flag in flags] == [
        ("PAY_IN", "PayIn", "Flag", 4, ()),
        ("TFA", "2fa", "Flag", 5, (FlagCheck("login.py", 2), FlagCheck("login.py", 3))),
        ("SPARE", "Spare", "Flag", 6, ()),
    ]


def test_comments_cover_the_code_beside_or_below_them():
    code = """
        # cronctl: ignore[a] above
        # more words
        @first
        @job("* * * * *")
        def f():
            text = "# cronctl: not a comment"
        @job(
            "* * * * *",  # noqa  cronctl: ignore[b] beside
        )
        def g(): ...
        BEAT = {
            # cronctl: ignore[c] an entry
            "a": {
                "schedule": 1,
            },
            "b": {},
        }
        # cronctl: ignore[d] last
    """
    assert [(comment.line, comment.text, comment.covers) for comment in read(code).comments] == [
        (1, "cronctl: ignore[a] above", (3, 5)),
        (8, "cronctl: ignore[b] beside", (7, 10)),
        (12, "cronctl: ignore[c] an entry", (13, 15)),
        (18, "cronctl: ignore[d] last", (18, 18)),
    ]


def test_a_file_as_windows_saves_it(cronctl, write):
    code = HEAD + "# größe\n@job('''0 1 * * *''', scope=Scope.WORKER)\ndef aufräumen(): ...\n"
    write({"clean/jobs.py": code, "saved as/jobs.py": b"\xef\xbb\xbf" + code.replace("\n", "\r\n").encode()})
    clean, saved = (cronctl("inventory", folder, "--format", "json").json["jobs"] for folder in ("clean", "saved as"))
    assert [job["name"] for job in clean] == ["aufräumen"]
    assert saved == clean


def test_syntax_newer_than_the_interpreter_is_read():
    assert schedules(HEAD + "type A = int\n@job('0 1 * * *', scope='api')\ndef f[T](): ...") == [("f", "0 1 * * *")]


def test_a_syntax_error_near_a_job_is_reported():
    (problem,) = read(HEAD + "@job('0 1 * * *', scope='api'\ndef f(): ...").problems
    assert problem.may_hold_job
    assert "syntax error" in problem.reason


def timers(code, jobs=HEAD + "@job('* * * * *', scope='api')\ndef f(): ..."):
    return signs({"jobs.py": jobs, "other.py": "import asyncio, threading, time\n" + dedent(code)})


@pytest.mark.parametrize(
    "code",
    [
        "def tick():\n    work()\n    threading.Timer(60, tick).start()",
        "class A:\n    def arm(self): threading.Timer(5, self.fire).start()\n    def fire(self): work(); self.arm()",
        "while True:\n    work()\n    time.sleep(60)",
        "async def f():\n    while True:\n        try:\n            await work()\n"
        "        except asyncio.CancelledError:\n            raise\n        await asyncio.sleep(PERIOD)",
        "def f(stop):\n    while not stop.wait(30):\n        work()",
        "def f(self):\n    while self.running:\n        for a in b:\n            break\n"
        "        work()\n        time.sleep(5)",
    ],
)
def test_work_that_repeats_beside_the_scheduler(code):
    assert [sign for sign, _, _ in timers(code)] == ["unmanaged-timer"]
    assert timers(code, jobs="") == []


@pytest.mark.parametrize(
    "code",
    [
        "def f():\n    threading.Timer(60, give_up).start()",
        "def f():\n    try:\n        work()\n    except OSError:\n        threading.Timer(5, f).start()",
        "def f(n):\n    if n < 3:\n        threading.Timer(5, f, [n + 1]).start()",
        "def f():\n    if done():\n        return\n    threading.Timer(5, f).start()",
        "def f():\n    while True:\n        try:\n            return work()\n"
        "        except OSError:\n            time.sleep(5)",
        "while True:\n    try:\n        listen()\n    except OSError:\n        time.sleep(5)",
        "while not ready():\n    report()\n    time.sleep(5)",
        "while True:\n    if ready():\n        break\n    time.sleep(5)",
        "for attempt in range(5):\n    work()\n    time.sleep(5)",
        "while True:\n    time.sleep(3600)",
        "while True:\n    drain()\n    time.sleep(0.05)",
        "async def events():\n    while True:\n        yield state()\n        await asyncio.sleep(5)",
        "async def feed(websocket):\n    while True:\n        await websocket.send(1)\n        await asyncio.sleep(5)",
        HEAD + "@job('* * * * *', scope='api')\ndef g():\n    while True:\n        work()\n        time.sleep(5)",
    ],
)
def test_waiting_and_retrying_are_not_timers(code):
    assert timers(code) == []


def test_scripts_without_a_sign_of_jobs_do_not_load_the_evaluator(tmp_path):
    (tmp_path / "report.py").write_text("print('the schedule')")
    program = f"""
import sys
from pathlib import Path
from cronctl.config import Config
from cronctl.source.read import read_inventory
path = Path({str(tmp_path)!r})
read_inventory(path, Config(path))
print("tree_sitter_python" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
