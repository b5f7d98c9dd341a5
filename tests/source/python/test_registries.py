"""A project's own ways to declare jobs, django-celery-beat's rows and rq-scheduler."""

from textwrap import dedent, indent

import pytest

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
        class Slow(Runner):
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
