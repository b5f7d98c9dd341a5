import pytest

from tests.support.python_source import only_job, read, schedules, zone

IMPORTS = (
    "import pytz, zoneinfo\nfrom apscheduler.schedulers.background import BackgroundScheduler\n"
    "from apscheduler.triggers.cron import CronTrigger\nfrom apscheduler.triggers.date import DateTrigger\n"
    "from apscheduler.triggers.interval import IntervalTrigger\ndef f(): ...\ndef g(): ...\n"
)
HEAD = IMPORTS + "s = BackgroundScheduler()\n"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("'cron', hour=7", "0 7 * * *"),
        ("trigger='cron', day_of_week=0, minute='*/5', second=15, max_instances=1", "15 */5 * * * mon"),
        ("'interval', hours=1, minutes=30", 5400),
        ("CronTrigger(day=1)", "0 0 1 * *"),
        ("CronTrigger.from_crontab('0 7 * * 0')", "0 7 * * 0"),
        ("IntervalTrigger(0, 1)", 86400),
        ("**{'trigger': 'cron', 'hour': 7}", "0 7 * * *"),
        ("'cron', week=2", None),
        ("'cron', hour=7, **more", None),
        ("'interval', minutes=config.minutes", None),
        ("pick()", None),
        ("'cron' if c else 'date', hour=7", None),
    ],
)
def test_triggers(arguments, expected):
    assert schedules(f"{HEAD}s.add_job(f, {arguments})") == [("f", expected)]


@pytest.mark.parametrize(
    "code",
    ["s.add_job(f)", "s.add_job(f, 'date', run_date=d)", "s.add_job(f, DateTrigger(d))", "queue.add_job(f, priority)"],
)
def test_what_runs_once_is_no_schedule(code):
    assert schedules(HEAD + code) == []


def test_a_copy_of_the_library_declares_nothing():
    assert schedules({"libs/apscheduler/schedulers/base.py": HEAD + "s.add_job(f, 'cron', hour=1)"}) == []


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("s = BackgroundScheduler()\n$", None),
        ("s = BackgroundScheduler(timezone=pytz.timezone('Asia/Tokyo'))\n$", "Asia/Tokyo"),
        ("s = BackgroundScheduler({'apscheduler.timezone': 'Asia/Tokyo'})\n$", "Asia/Tokyo"),
        ("s = BackgroundScheduler()\ns.configure(timezone=pytz.utc)\n$", "UTC"),
        ("s = BackgroundScheduler(timezone=pick())\n$", "unknown"),
        ("t = BackgroundScheduler(timezone='Asia/Tokyo')\ns = BackgroundScheduler(timezone='UTC')\n$", "UTC"),
        ("t = BackgroundScheduler(timezone='Asia/Tokyo')\ndef add(s): $", "Asia/Tokyo"),
        ("t = BackgroundScheduler(timezone='Asia/Tokyo')\nu = BackgroundScheduler()\ndef add(s): $", "unknown"),
        ("s = None\ndef a():\n    global s\n    s = BackgroundScheduler(timezone='UTC')\ndef b(): $", "UTC"),
        ("class Own(BackgroundScheduler): ...\ns = Own(timezone='UTC')\n$", "UTC"),
        ("s = BackgroundScheduler(timezone='UTC')\ns.add_job(f, CronTrigger(hour=7, timezone=s.timezone))", "UTC"),
        ("s = BackgroundScheduler({'x.timezone': 'Asia/Tokyo'}, prefix='x.')\n$", "Asia/Tokyo"),
        ("s = BackgroundScheduler()\n$\ns.configure(timezone='UTC')", "unknown"),
        ("s = BackgroundScheduler()\ndef start(): s.configure(timezone='UTC')\n$", "unknown"),
        ("s = BackgroundScheduler()\ndef add(): $\nadd()\ns.configure(timezone='UTC')", "unknown"),
        ("from plugin import s\n$", "unknown"),
        ("s = BackgroundScheduler(timezone='UTC')\ns.add_job(f, CronTrigger(hour=7))", None),
        ("s.add_job(f, CronTrigger(hour=7, timezone=zoneinfo.ZoneInfo('Asia/Tokyo')))", "Asia/Tokyo"),
        ("from datetime import *\ns.add_job(f, 'cron', hour=7, timezone=timezone(timedelta(hours=8)))", "Etc/GMT-8"),
    ],
)
def test_the_zone(code, expected):
    assert zone(IMPORTS + code.replace("$", "s.add_job(f, 'cron', hour=7)")) == expected


def test_jitter_and_an_end_are_not_passed_over():
    job = only_job(HEAD + "@s.scheduled_job('cron', id='a', hour=7, jitter=60, end_date='2030-01-01')\ndef h(): ...")
    assert (job.name, job.symbol, job.via, job.own_delay) == ("a", "h", "@scheduled_job", True)
    assert "end_date" in job.unresolved


def test_six_fields_are_not_a_crontab():
    assert only_job(HEAD + "s.add_job(f, CronTrigger.from_crontab('0 0 7 * * *'))").dialect == "apscheduler-crontab"


def test_ids_are_keys_only_where_both_calls_run():
    add = "s.add_job(f, 'interval', hours=1, id='a')"
    first, second, third = read(f"{HEAD}if c:\n    {add}\n    {add}\nelse:\n    {add}").jobs
    assert first.key_space == second.key_space != third.key_space


@pytest.mark.parametrize(
    "code",
    [
        "for task, hour in [(f, 1), (g, 2)]:\n    s.add_job(task, 'cron', hour=hour)",
        "for name, spec in {'f': {'hour': 1}, 'g': {'hour': 2}}.items():\n    s.add_job(run, 'cron', id=name, **spec)",
        "for task, hour in {f: 1, g: 2}.items():\n    s.add_job(task, 'cron', hour=hour)",
        "ON = False\ndef daily(task, hour):\n    if ON:\n        s.add_job(task, 'cron', hour=hour)\n"
        "daily(f, 1)\ndaily(g, 2)",
        "for hour in (1, 2, 3):\n    if hour == 3:\n        continue\n    if hour == 1:\n"
        "        s.add_job(f, 'cron', hour=hour)\n    else:\n        s.add_job(g, 'cron', hour=hour)",
        "from django_apscheduler.jobstores import register_job\n@register_job(s, 'cron', hour=1)\ndef f(): ...\n"
        "register_job(s, CronTrigger(hour=2))(g)",
        "JOBS = [(f, 1)]\nif c:\n    JOBS.append((g, 2))\nfor job in JOBS:\n    s.add_job(job[0], 'cron', hour=job[1])",
        "for task, hour in zip((f, g), (1, 2)):\n    s.add_job(task, 'cron', hour=hour)",
        "for hour, task in enumerate((f, g), start=1):\n    s.add_job(task, 'cron', hour=hour)",
        "for hour, task in enumerate((f, g, f), 1):\n    if hour == 3: break\n    s.add_job(task, 'cron', hour=hour)",
        "def add():\n    for hour, task in enumerate((f, g, f), 1):\n        s.add_job(task, 'cron', hour=hour)\n"
        "        if hour == 2: return",
        "[s.add_job(task, 'cron', hour=hour) for task, hour in [(f, 1), (g, 2), (g, 3)] if hour < 3]",
        "def put(name, hour):\n    if s.get_job(name): s.reschedule_job(name, trigger='cron', hour=hour)\n"
        "    else: s.add_job(f, 'cron', hour=hour, id=name)\nput('f', 1)\nput('g', 2)",
        "def daily(task, hour):\n    s.add_job(task, 'cron', hour=hour)\ndaily(f, 1)\ndaily(hour=2, task=g)",
        "def add(*a, **k):\n    if c:\n        s.add_job(*a, **k)\ndef daily(task, hour):"
        " add(task, 'cron', hour=hour)\ndaily(f, 1)\ndaily(g, 2)\nadd(f)",
        "def daily(task, hour):\n    if not hour:\n        return\n    s.add_job(task, 'cron', hour=hour)\n"
        "daily(f, 1)\ndaily(g, 2)\ndaily(g, 0)",
        "def daily(hour):\n    def apply(task):\n        s.add_job(task, 'cron', hour=hour)\n        return task\n"
        "    return apply\n@daily(1)\ndef f(): ...\n@daily(2)\ndef g(): ...",
        "class Own:\n    def add_job(self, task, hour): s.add_job(task, 'cron', hour=hour)\n"
        "Own().add_job(f, 1)\nsomething.add_job(g, 2)",
        "def early(task):\n    return s.scheduled_job('cron', hour=1)(task)\n@early\ndef f(): ...\n"
        "late = s.scheduled_job('cron', hour=2)\n@late\ndef g(): ...",
        "def create_app(app):\n    @s.scheduled_job('cron', hour=1, id='f')\n    def h(): app.work()\n"
        "    s.add_job(app.g, 'cron', hour=2, id='g')\ncreate_app(a)\ncreate_app(b)",
    ],
)
def test_loops_and_wrappers(code):
    assert schedules(HEAD + code) == [("f", "0 1 * * *"), ("g", "0 2 * * *")]


def test_a_wrapper_adds_its_defaults():
    own = (
        "import bot\nclass Service:\n    def scheduled_job(self, *args, **kwargs):\n"
        "        kwargs.setdefault('timezone', 'Asia/Tokyo')\n        def apply(task):\n"
        "            async def logged(): await task()\n"
        "            return bot.scheduler.scheduled_job(*args, **kwargs)(logged)\n        return apply"
    )
    use = "from own import Service\nsv = Service()\n@sv.scheduled_job('cron', hour=5)\ndef f(): ..."
    job = only_job({"own.py": own, "use.py": use})
    assert (job.file, job.name, job.cron, job.timezone) == ("use.py", "f", "0 5 * * *", "Asia/Tokyo")


def test_a_list_that_another_module_fills():
    files = {
        "run.py": HEAD + "JOBS = []\nfor name, hour in JOBS:\n    s.add_job(f, 'cron', hour=hour, id=name)",
        "more.py": "from run import JOBS\nJOBS.append(('a', 3))",
    }
    assert schedules(files) == [("a", "0 3 * * *")]


@pytest.mark.parametrize(
    "code",
    [
        "for row in rows():\n    s.add_job(row.task, CronTrigger.from_crontab(row.cron))",
        "t = CronTrigger(hour=1)\nt.timezone = zone\ns.add_job(f, t)",
        "class A:\n    n = 1\n    @classmethod\n    def add(cls): s.add_job(f, 'cron', hour=cls.n)\nclass B(A): n = 2",
        "s.add_schedule(f, CronTrigger(hour=1))",
        "def add(hour=3): s.add_job(f, 'cron', hour=hour)\nadd()\non_change(add)",
        "class Job:\n    trigger = None\n    def add(self): s.add_job(f, self.trigger)",
        "JOBS = []\nfill(JOBS)\nfor task, trigger in JOBS:\n    s.add_job(task, trigger)",
        "def add(task, trigger): s.add_job(task, trigger)\nsignal.connect(add)",
    ],
)
def test_what_cannot_be_known_is_still_listed(code):
    assert [when for _, when in schedules(HEAD + code)] == [None]


@pytest.mark.parametrize(
    "code",
    [
        "class Base:\n    def add(self): s.add_job(f, self.when())\n    def when(self): return CronTrigger(hour=1)\n"
        "class Late(Base):\n    def when(self): return CronTrigger(hour=2)",
        "class Base:\n    hour = 1\n    def start(self): s.add_job(self.run, 'cron', hour=self.hour)\n"
        "class Late(Base):\n    hour = 2",
    ],
)
def test_each_class_of_a_family_has_its_own_schedule(code):
    assert schedules(HEAD + code) == [("Base", "0 1 * * *"), ("Late", "0 2 * * *")]


def test_the_turns_after_a_possible_break_are_unresolved():
    code = "for hour in (1, 2, 3):\n    s.add_job(f, 'cron', hour=hour)\n    if c: break"
    assert schedules(HEAD + code) == [("f", "0 1 * * *"), ("f", None)]


TWO_JOBS = HEAD + "job = s.add_job(f, 'cron', hour=1, id='a')\ns.add_job(g, 'cron', hour=2, id='b')\n"


@pytest.mark.parametrize(
    "change",
    [
        "s.reschedule_job('a', trigger='cron', hour=3)",
        "s.modify_job('a', trigger=CronTrigger(hour=3))\ns.modify_job('b', max_instances=2)",
        "job.reschedule('cron', hour=3)",
        "s.get_job('a').reschedule('cron', hour=3)",
        "def slow(name): s.reschedule_job(name, trigger='cron', hour=3)\nslow('a')",
    ],
)
def test_a_rescheduled_job_is_unresolved(change):
    assert schedules(TWO_JOBS + change) == [("a", None), ("b", "0 2 * * *")]
    assert any("it starts as `0 1 * * *`" in (job.unresolved or "") for job in read(TWO_JOBS + change).jobs)


def test_a_call_that_may_reschedule_any_job_is_noted_on_all():
    jobs = read(TWO_JOBS + "def edit(request): s.reschedule_job(request.id, trigger=request.trigger)").jobs
    assert [job.unresolved for job in jobs] == ["app.py:11 may reschedule it"] * 2


def test_another_scheduler_reschedules_none_of_them():
    jobs = read(TWO_JOBS + "t = BackgroundScheduler()\nt.reschedule_job(pick(), trigger='cron')").jobs
    assert [job.unresolved for job in jobs] == [None, None]


@pytest.mark.parametrize(
    "code",
    [
        "import os\nn = int(os.getenv('N', '7'))",
        "import os\nn = os.environ.get('N') or 7",
        "import os\ndef number(name, usual):\n    given = os.getenv(name)\n"
        "    if given is None: return usual\n    return int(given)\nn = number('N', 7)",
        "import environ\nenv = environ.Env()\nn = env.int('N', 7)",
        "from decouple import config\nn = config('N', default='3', cast=int) + 4",
        "from pydantic_settings import BaseSettings\nclass S(BaseSettings):\n    N: int = 7\nn = S().N",
    ],
)
def test_the_default_of_an_environment_variable_is_told(code):
    job = only_job(f"{HEAD}{code}\ns.add_job(f, 'cron', hour=n)")
    assert (job.cron, job.unread) == (None, ("schedule",))
    assert (job.default.cron, job.default.variable) == ("0 7 * * *", "N")


def test_the_default_zone_is_told():
    job = only_job(f"{HEAD}import os\ns.add_job(f, 'cron', hour=7, timezone=os.getenv('TZ', 'Asia/Tokyo'))")
    assert (job.timezone, job.unread) == (None, ("timezone",))
    assert (job.default.cron, job.default.timezone) == ("0 7 * * *", "Asia/Tokyo")


def test_flask():
    code = """
        from flask_apscheduler import APScheduler
        s = APScheduler()
        class Config:
            SCHEDULER_TIMEZONE = "Asia/Tokyo"
            JOBS = [{"id": "a", "func": "jobs:a", "trigger": {"type": "cron", "hour": 1}}]
        s.add_job("b", work, trigger="interval", seconds=5)
        @s.task("cron", id="c", hour=2)
        def c(): ...
        @celery.task(bind=True)
        def d(): ...
    """
    assert schedules(code) == [("a", "0 1 * * *"), ("b", 5), ("c", "0 2 * * *")]
    assert {job.timezone for job in read(code).jobs} == {"Asia/Tokyo"}


@pytest.mark.parametrize(
    ("arguments", "runs_as"),
    [
        ("sweep, 'cron', hour=4", ("sweep",)),
        ("sweep, 'cron', hour=4, id='nightly'", ("nightly",)),
        ("sweep, 'cron', hour=4, id=os.environ['JOB_ID']", ()),
        ("sweep, 'cron', hour=4, **load()", ()),
        ("load().function, 'cron', hour=4", ()),
        ("lambda: sweep(), 'cron', hour=4", ()),
    ],
)
def test_a_run_time_name_is_never_invented(arguments, runs_as):
    head = "import os\nfrom apscheduler.schedulers.background import BackgroundScheduler\ndef sweep(): ...\n"
    assert only_job(f"{head}BackgroundScheduler().add_job({arguments})").runs_as == runs_as
