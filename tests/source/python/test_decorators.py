from tests.support.python_source import only_job, read, schedules

WORKER = """
    from apscheduler.schedulers.blocking import BlockingScheduler
    from apscheduler.triggers.cron import CronTrigger
    HOURLY = CronTrigger(minute=0)
    def actor(actor_name=None, **options): ...
    def start():
        for task, trigger in registry.triggers:
            BlockingScheduler().add_job(task, trigger)
"""


def test_only_a_use_that_passes_a_schedule_is_a_job():
    tasks = """
        from worker import HOURLY, CronTrigger, actor
        @actor(actor_name="a", cron_trigger=CronTrigger(hour=1))
        def f(): ...
        @actor(actor_name="b")
        def g(): ...
        @actor(cron_trigger=HOURLY)
        def c(): ...
        @actor(cron_trigger=pick())
        def d(): ...
        @actor(cron_trigger=None)
        def e(): ...
    """
    files = {"worker.py": WORKER, "tasks.py": tasks}
    assert schedules(files) == [("a", "0 1 * * *"), ("c", "0 * * * *"), ("d", None)]
    (decorator,) = read(files).decorators
    assert (decorator.name, decorator.file, decorator.line, decorator.dialect) == (
        "actor",
        "worker.py",
        4,
        "apscheduler",
    )
    assert decorator.arguments == {"schedule": "cron_trigger", "name": "actor_name"}


def test_a_schedule_from_another_module_is_enough_to_infer_it():
    tasks = "from worker import HOURLY, actor\n@actor('a', when=HOURLY)\ndef f(): ..."
    assert schedules({"worker.py": WORKER, "tasks.py": tasks}) == [("a", "0 * * * *")]


def test_an_alias_is_the_same_decorator():
    use = "from worker import CronTrigger, actor{}\n@{}(when={})\ndef f(): ..."
    files = {"a.py": use.format("", "actor", "CronTrigger(hour=1)"), "b.py": use.format(" as act", "act", "pick()")}
    assert schedules({"worker.py": WORKER} | files) == [("f", "0 1 * * *"), ("f", None)]


def test_a_cron_string_does_not_tell_the_engine():
    code = "@register(crontab='0 2 * * *')\ndef f(): ...\n@register(interval=600)\ndef g(): ..."
    cron, interval = read(code).jobs
    assert (cron.cron, cron.dialect, cron.unread) == ("0 2 * * *", None, ("timezone",))
    assert cron.candidate_dialects
    assert "schedule" in interval.unread


def test_a_monitor_is_no_job():
    assert schedules("@monitor(schedule='0 2 * * *')\ndef f(): ...\n@option(default='0 2 * * *')\ndef g(): ...") == []


def test_a_declared_decorator():
    own = "def nightly(when, scope=None, options=None, wait=5000): ...\n"
    declared = {"schedule": 0, "scope": "scope", "flag": "2.flag", "timeout_ms": "wait", "dialect": "cronctl"}
    job = only_job(
        own + "@nightly(when='0 2 * * *', scope='api', options={'flag': 'Pay'})\ndef f(): ...",
        decorators={"nightly": declared | {"default_timezone": "Asia/Tokyo"}},
    )
    assert (job.via, job.cron, job.dialect, job.timezone) == ("@nightly", "0 2 * * *", "cronctl", "Asia/Tokyo")
    assert (job.scope, job.flag, job.timeout_seconds, job.takes_scope) == ("api", "Pay", 5, True)


def test_a_declared_interval():
    code = "@repeat_every(seconds=60 * 5)\ndef f(): ..."
    assert schedules(code) == []
    assert schedules(code, decorators={"repeat_every": {"every": "seconds"}}) == [("f", 300)]


def test_an_inference_can_be_undone():
    code = "from celery.schedules import crontab\n@expect(crontab(0))\ndef f(): ..."
    assert schedules(code) == [("f", "0 * * * *")]
    assert schedules(code, decorators={"expect": {"schedule": "none"}}) == []


def test_a_crontab_from_another_package_is_an_unresolved_job():
    assert schedules("from shared import crontab, queue\n@queue.periodic_task(crontab(5))\ndef f(): ...") == [
        ("f", None)
    ]


def test_another_use_may_pass_something_else_in_that_place():
    code = "from huey import crontab\n@q.task(crontab(6))\ndef f(): ...\n@q.task(3)\ndef g(): ..."
    assert schedules(code) == [("f", "6 * * * *")]


def test_a_timedelta_is_a_schedule_where_its_keyword_says_so():
    code = (
        "from datetime import *\n@recurring(run_every=timedelta(1))\ndef f(): ...\n@cache(timedelta(1))\ndef g(): ..."
    )
    assert schedules(code) == [("f", 86400)]


def test_a_decorator_may_take_its_schedule_in_several_ways():
    code = """
        from apscheduler.triggers import cron, interval
        @task(at=cron.CronTrigger(hour=1))
        def f(): ...
        @task(period=interval.IntervalTrigger(hours=1))
        def g(): ...
    """
    assert schedules(code) == [("f", "0 1 * * *"), ("g", 3600)]
