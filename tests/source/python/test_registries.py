"""A project's own ways to declare jobs, django-celery-beat's rows and rq-scheduler."""

from textwrap import dedent, indent

import pytest

from cronctl.schedule import Timing
from tests.support.python_source import only_job, read, schedules

HEAD = "import asyncio, os, threading, time\nfrom datetime import timedelta\ndef a(): ...\ndef b(): ...\n"
EVERY = """
def every(minutes, work):
    while True:
        work()
        time.sleep(minutes * 60)
"""
BEAT = "from django_celery_beat.models import CrontabSchedule, IntervalSchedule, PeriodicTask\n"
RQ = "from rq_scheduler import Scheduler\nscheduler = Scheduler()\n"


def listed(code, **config):
    inventory = read(HEAD + dedent(code), **config)
    assert inventory.passed_over == ()
    return sorted((job.name, job.cron or job.every_seconds) for job in inventory.jobs)


@pytest.mark.parametrize(
    "code",
    [
        EVERY + "every(0.5, a)\nevery(1, b)",
        """
        def repeat(*, minutes, limit=None):
            def decorator(func):
                async def loop():
                    while limit is None or runs < limit:
                        await asyncio.to_thread(func)
                        await asyncio.sleep(minutes * 60)
                return loop
            return decorator
        @repeat(minutes=0.5)
        def a(): ...
        @repeat(minutes=1)
        def b(): ...
        @repeat(minutes=1, limit=3)
        def c(): ...
        """,
        """
        class Runner:
            pause = 30
            def run(self): raise NotImplementedError
            def start(self):
                while True:
                    self.run()
                    time.sleep(self.pause)
        class a(Runner):
            def run(self): ...
        class Slow(
            Runner,
        ):
            pause = 60
        class b(Slow):
            def run(self): ...
        """,
        """
        class Runner:
            def __init__(self, pause): self.pause = pause
            def start(self):
                while not self.stop.wait(self.pause):
                    self.work()
        class a(Runner):
            def __init__(self): super().__init__(30)
            def work(self): ...
        class b(Runner):
            def work(self): ...
        b(60).start()
        """,
        """
        class Repeater:
            def __init__(self, seconds, function): self.seconds = seconds; self.function = function
            def tick(self):
                self.function()
                threading.Timer(self.seconds, self.tick).start()
        Repeater(30, a).tick()
        Repeater(60, b).tick()
        """,
        """
        from twisted.internet import task
        class Clock:
            def every(self, work, ms):
                loop = task.LoopingCall(work)
                loop.start(ms / 1000)
        server.clock.every(a, 30_000)
        server.clock.every(b, 60_000)
        """,
        """
        from fastapi_utils.tasks import repeat_every
        @repeat_every(seconds=30)
        def a(): ...
        @repeat_every(seconds=60)
        def b(): ...
        """,
    ],
)
def test_a_timer_gives_a_job_for_each_declaration(code):
    assert listed(code) == [("a", 30), ("b", 60)]


@pytest.mark.parametrize(
    "code",
    [
        "def poll(pause):\n    while True:\n        a()\n        time.sleep(pause)\npoll(5)",
        """
        def retry(work, pause):
            while True:
                if work():
                    return
                time.sleep(pause)
        retry(a, 5)
        """,
    ],
)
def test_what_is_no_job_and_no_notice(code):
    assert listed(code) == []


def test_a_timer_whose_callers_are_not_found_is_a_notice_until_they_are_declared():
    code = EVERY + "helpers['clock'].start(5, a)"
    assert [each.line for each in read(HEAD + code).passed_over] == [9]
    registries = {"start": {"every": 0, "handler": 1, "unit": "minutes"}, "every": {"schedule": "none"}}
    assert listed(code, registries=registries) == [("a", 300)]


@pytest.mark.parametrize(
    ("code", "registries"),
    [
        ("self.jobs.add('a', hours=2)\ncart.add('b', hours=1)", {"jobs.add": {"name": 0, "every": "hours"}}),
        ("Task(a, 7200)", {"Task": {"handler": 0, "every": 1}}),
        ("from far import Task\nclass a(Task):\n    period = 120", {"Task": {"every": "period", "unit": "minutes"}}),
        ("@each(minutes=120)\ndef a(): ...", {"each": {"every": "minutes"}}),
    ],
)
def test_a_declared_registry(code, registries):
    assert listed(code, registries=registries) == [("a", 7200)]


@pytest.mark.parametrize(
    "method",
    [
        """
            def run(self):
                while True:
                    for job in self.jobs:
                        if job.is_due():
                            job.run()
                    time.sleep(self.tick)
        """,
        """
            def arm(self, job): loop.call_later(job.every, self.fire, job)
            def fire(self, job):
                job.callback()
                self.arm(job)
        """,
    ],
)
def test_a_scheduler_that_keeps_each_jobs_time_is_a_notice_until_it_is_declared(method):
    own = "class Own:\n    def add(self, work, every): self.jobs.append(Job(work, every))"
    code = own + indent(dedent(method), "    ") + "Own().add(a, 30)"
    assert len(read(HEAD + code).passed_over) == 1
    assert listed(code, registries={"add": {"handler": 0, "every": 1}}) == [("a", 30)]


def test_rows_are_listed_where_each_is_defined():
    code = """
        from dataclasses import dataclass
        @dataclass
        class Row:
            task: str
            hour: str = "*"
            period: str = None
            def store(self):
                if self.period:
                    when, _ = IntervalSchedule.objects.get_or_create(every=5, period=self.period)
                    columns = {"interval": when}
                else:
                    when, _ = CrontabSchedule.objects.get_or_create(minute="0", hour=self.hour)
                    columns = {"crontab": when}
                PeriodicTask.objects.update_or_create(name=self.task, defaults=columns)
        ROWS = [
            Row("invoice", hour="6"),
            Row("poll", period=IntervalSchedule.MINUTES),
        ]
    """
    jobs = read(BEAT + dedent(code)).jobs
    assert [(job.name, job.cron or job.every_seconds, job.timezone, job.line) for job in jobs] == [
        ("invoice", "0 6 * * *", "UTC", 18),
        ("poll", 300, None, 19),
    ]
    assert all("edited in the database" in job.unresolved for job in jobs)


LOOP = "def every(seconds, work, stop=None):\n    due = last = 0\n    while True:\n{}\nevery(30, a)\nevery(60, b)"


@pytest.mark.parametrize(
    "body",
    [
        "work()\nfor _ in range(seconds):\n    if stop.is_set(): return\n    time.sleep(1)",
        "work()\nfor _ in range(seconds * 2):\n    time.sleep(0.5)",
        "work()\nif time.time() - last > 5:\n    log('slow')\ntime.sleep(seconds)",
        "work()\ntry:\n    await asyncio.wait_for(stop.wait(), timeout=seconds)\n    break\nexcept TimeoutError: pass",
    ],
)
def test_a_period_that_is_waited_out_in_slices(body):
    assert listed(LOOP.format(indent(body, " " * 8))) == [("a", 30), ("b", 60)]


@pytest.mark.parametrize(
    "body",
    [
        "last += 1\nif last % seconds == 0:\n    work()\ntime.sleep(1)",
        "work()\nlast = 0\nwhile last < seconds:\n    time.sleep(1)\n    last += 1",
        "work()\ndue = time.monotonic() + seconds\nwhile running and time.monotonic() < due:\n    time.sleep(1)",
        "if time.time() >= due:\n    work()\n    due = time.time() + seconds\ntime.sleep(1)",
        "now = time.time()\nif now - last >= seconds:\n    work()\n    last = now\ntime.sleep(0.2)",
        "if time.time() < due:\n    time.sleep(1)\n    continue\nwork()\ndue = time.time() + seconds",
        "if time.time() - last < seconds:\n    work()\n    last = time.time()\ntime.sleep(5)",
        "work()\nsleep_gently(seconds)",
    ],
)
def test_a_slice_is_never_given_as_the_period(body):
    code = "def sleep_gently(minutes): ...\n" + LOOP.format(indent(body, " " * 8))
    assert listed(code) == [("a", None), ("b", None)]


def test_an_old_rq_scheduler_is_named_for_what_it_rejects():
    files = {"app.py": HEAD + RQ + "scheduler.cron('0 99 * * *', func=a)", "requirements.txt": "rq-scheduler==0.11.0"}
    assert only_job(files).dialect == "rq-scheduler-0.11"


def test_a_caller_may_ask_for_less_than_a_second():
    assert listed(EVERY.replace("minutes * 60", "minutes") + "every(0.5, a)\nevery(2, b)") == [("a", 0.5), ("b", 2)]


@pytest.mark.parametrize(("target", "call"), [("job", "job.run"), ("job", "job['func']"), ("due, func", "func")])
def test_a_loop_that_looks_at_stored_jobs_each_second_gets_a_notice(target, call):
    code = f"""
        jobs = []
        def add(job): jobs.append(job)
        while True:
            for {target} in jobs:
                if is_due({target}): {call}()
            time.sleep(1)
    """
    assert [sign.line for sign in read(HEAD + dedent(code)).passed_over] == [11]


def test_a_services_own_main_loop_is_no_registry():
    code = """
        class Importer:
            def poll(self):
                rows = fetch()
                save(rows)
                log(rows)
            def main(self):
                while True:
                    self.poll()
                    time.sleep(10)
        class Careful(Importer):
            def poll(self): ...
    """
    assert listed(code) == []


@pytest.mark.parametrize(
    "body",
    [
        "for message in queue.poll():\n    work(message)\ntime.sleep(1)",
        "message = queue.get()\nif time.time() > message.expiry: continue\nwork(message)\ntime.sleep(0.01)",
        "work()\nwhile queue.full():\n    time.sleep(0.1)",
        "work()\nfor _ in range(seconds):\n    if is_busy: time.sleep(1)",
    ],
)
def test_a_loop_that_its_input_paces_is_no_job(body):
    assert listed(LOOP.format(indent(body, " " * 8))) == []


def test_a_loop_with_a_fixed_period_lists_its_callers():
    assert listed(EVERY.replace("minutes * 60", "45") + "every(0, a)\nevery(0, b)") == [("a", 45), ("b", 45)]


@pytest.mark.parametrize(
    ("requirement", "words"), [("==0.14.0", "invalid: 0 22-2 * * *"), ("", "0 22-2 * * *"), ("==0.11.0", "daily at")]
)
def test_rq_scheduler_rejects_a_wrapping_range_from_0_13_on(requirement, words):
    code = HEAD + RQ + "scheduler.cron('0 22-2 * * *', func=a)"
    assert Timing(only_job({"app.py": code, "requirements.txt": f"rq-scheduler{requirement}"})).words.startswith(words)


def test_rq_scheduler():
    code = """
        ENTRIES = [
            {"func": a, "interval": 600},
            {"func": b, "interval": 30},
        ]
        for entry in ENTRIES:
            scheduler.schedule(scheduled_time=now(), **entry)
        scheduler.schedule(now(), a)
        scheduler.cron("0 3 * * *", func=a, id="nightly")
        calendar.schedule(now(), a, interval=5)
    """
    files = HEAD + RQ + dedent(code)
    assert schedules(files) == [("a", 600), ("b", 30), ("nightly", "0 3 * * *")]
    assert [job.line for job in read(files).jobs] == [9, 10, 15]


def test_a_row_for_a_list_that_cannot_be_read_stands_for_many():
    assert only_job(HEAD + RQ + "for row in load():\n    scheduler.cron(row.at, func=a)").stands_for_many
    assert not only_job(HEAD + RQ + "scheduler.cron(load().at, func=a)").stands_for_many


@pytest.mark.parametrize(
    ("requirement", "option", "zone"),
    [("==0.14.0", "", None), ("==0.11.0", "", "UTC"), ("==0.11.0", ", use_local_timezone=True", None)],
)
def test_rq_scheduler_reads_the_hosts_zone_from_0_13_on(requirement, option, zone):
    code = HEAD + RQ + f"scheduler.cron('0 3 * * 1', func=a{option})"
    job = only_job({"app.py": code, "requirements.txt": f"rq-scheduler{requirement}"})
    assert (Timing(job).in_host_zone, job.timezone) == (zone is None, zone)
    assert "Monday" in Timing(job).words


def test_an_rq_job_that_ends_is_no_job():
    code = "scheduler.schedule(now(), a, interval=60, repeat=3)\nscheduler.cron('0 3 * * *', b, repeat=None)"
    assert schedules(HEAD + RQ + code) == [("b", "0 3 * * *")]


@pytest.mark.parametrize(
    ("namespace", "setting", "zone"),
    [
        (", namespace='CELERY'", "", "Europe/Berlin"),
        ("", "", None),
        (", namespace='CELERY'", "DJANGO_CELERY_BEAT_TZ_AWARE = False", None),
    ],
)
def test_a_rows_default_zone_needs_celerys_namespace(namespace, setting, zone):
    row = "PeriodicTask.objects.create(name='a', crontab=CrontabSchedule.objects.create(minute='0', hour='3'))"
    files = {
        "manage.py": "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'settings')",
        "settings.py": f"CELERY_TIMEZONE = 'Europe/Berlin'\n{setting}",
        "app.py": f"{BEAT}app.config_from_object('django.conf:settings'{namespace})\n{row}",
    }
    job = only_job(files)
    assert (job.timezone, "timezone" in job.unread) == (zone, zone is None)


def test_a_loop_that_waits_twice_has_no_known_period():
    code = EVERY.replace("        work()", "        time.sleep(1)\n        work()") + "every(5, a)"
    job = only_job(HEAD + code)
    assert (job.name, job.every_seconds, job.unread) == ("a", None, ("schedule",))


def test_a_loop_that_is_also_a_threads_target_gets_a_notice():
    inventory = read(HEAD + EVERY + "every(1, a)\nthreading.Thread(target=every, args=(5, b)).start()")
    assert ([job.name for job in inventory.jobs], len(inventory.passed_over)) == (["a"], 1)


def test_a_runner_may_extend_thread():
    code = """
        class Poller(threading.Thread):
            interval = 60
            def run(self):
                while not self.stopped.wait(self.interval):
                    self.poll()
            def poll(self): ...
        class Rates(Poller):
            def poll(self): ...
        class Mail(Poller):
            interval = 5 * 60
            def poll(self): ...
        Rates().start()
        Mail().start()
    """
    assert listed(code) == [("Mail", 300), ("Rates", 60)]


def test_task_objects_are_listed_by_their_names():
    code = """
        from dataclasses import dataclass
        @dataclass
        class Task:
            name: str
            run: object
            minutes: int = 15
        async def keep_running(task):
            while True:
                await task.run()
                await asyncio.sleep(task.minutes * 60)
        async def start():
            await asyncio.gather(*(keep_running(task) for task in [Task("purge", a), Task("bill", b, minutes=2)]))
    """
    assert listed(code) == [("bill", 120), ("purge", 900)]


def test_a_list_that_a_decorator_fills_stands_for_many():
    code = """
        JOBS = []
        def every(minutes):
            def add(work):
                JOBS.append((work, minutes * 60))
            return add
        async def loop(work, seconds):
            while True:
                await work()
                await asyncio.sleep(seconds)
        def start():
            for work, seconds in JOBS:
                asyncio.create_task(loop(work, seconds))
    """
    assert only_job(HEAD + dedent(code)).stands_for_many


def test_jobs_that_a_wrapper_puts_in_a_lambda_are_told_apart():
    code = """
        from apscheduler.schedulers.background import BackgroundScheduler
        scheduler = BackgroundScheduler()
        def add(work, minutes):
            scheduler.add_job(lambda: guarded(minutes, work), "interval", minutes=minutes)
        def setup():
            add(a, 1)
            add(lambda: b(30), 2)
    """
    assert listed(code) == [("a", 60), ("b", 120)]
