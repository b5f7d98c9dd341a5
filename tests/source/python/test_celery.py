import pytest

from tests.support.python_source import only_job, read, schedules, signs, zone

HEAD = "from datetime import timedelta\nfrom celery import Celery, schedules\nfrom celery.schedules import crontab\n"
ENTRY = "{'task': 't', 'schedule': crontab(0, 7)}"
BEAT = f"{{'a': {ENTRY}}}"


def beat(schedule):
    return f"{HEAD}beat_schedule = {{'a': {{'task': 't', 'schedule': {schedule}}}}}"


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("crontab()", "* * * * *"),
        ("crontab(0, 7, 1)", "0 7 * * mon"),
        ("schedules.crontab(minute=[30, 0], hour=range(8, 11), day_of_month='1-7')", "0,30 8,9,10 1-7 * *"),
        ("crontab(minute={5, 35})", "5,35 * * * *"),
        ("crontab(**{'minute': 5})", "5 * * * *"),
        ("crontab(*'5 4 1'.split())", "5 4 * * mon"),
        ("crontab.from_string('5 4 1 * *')", "5 4 1 * *"),
        ("timedelta(minutes=63)", 3780),
        ("schedules.schedule(run_every=0.5)", 0.5),
        ("30", 30),
        ("schedules.solar('sunset', 0, 0)", None),
        ("crontab(minute=0, **more)", None),
        ("crontab(0) if DEBUG else crontab(5)", None),
        ("Custom()", None),
    ],
)
def test_schedules(schedule, expected):
    assert schedules(beat(schedule)) == [("a", expected)]


@pytest.mark.parametrize(
    "code",
    [
        f"CELERYBEAT_SCHEDULE = {BEAT}",
        f"app.conf.beat_schedule = {BEAT}",
        f"app.conf['beat_schedule'] = {BEAT}",
        f"app.conf.update(beat_schedule={BEAT})",
        f"class Config:\n    CELERY = {{'beat_schedule': {BEAT}}}",
        f"CELERY_BEAT_SCHEDULE = {BEAT} if c else {{}}",
        f"CELERY_BEAT_SCHEDULE = {{}}\nif c:\n    CELERY_BEAT_SCHEDULE['a'] = {ENTRY}",
        f"CELERY_BEAT_SCHEDULE = {{}}\nCELERY_BEAT_SCHEDULE |= {BEAT}",
        f"app.conf.beat_schedule['a'] = {ENTRY}",
        f"app.conf.beat_schedule.update({BEAT})",
        f"app.conf.beat_schedule.setdefault('a', {ENTRY})",
        f"A = {BEAT}\napp.conf.beat_schedule = {{**A}}",
        f"CELERY_BEAT_SCHEDULE = {BEAT}\napp.conf.beat_schedule = CELERY_BEAT_SCHEDULE",
        f"def f():\n    s = {{}}\n    if c:\n        s['a'] = {ENTRY}\n    return s\napp.conf.beat_schedule = f()",
        f"def init(app):\n    beat_schedule = {BEAT}\n    app.conf.update(beat_schedule=beat_schedule)",
        "beat_schedule = dict(a=dict(task='t', schedule=crontab(0, 7)))",
        "beat_schedule = {n: {'task': n, 'schedule': crontab(0, h)} for n, h in [('a', 7)]}",
        "def daily(hour): return {'task': 't', 'schedule': crontab(0, hour)}\nbeat_schedule = {'a': daily(7)}",
        "def add(n, s): app.conf.beat_schedule[n] = {'task': n, 'schedule': s}\nadd('a', crontab(0, 7))",
        f"PLUGIN_TASKS = {BEAT}",
        f"CELERY_BEAT_SCHEDULE = {BEAT.replace('7', '9')}\nCELERY_BEAT_SCHEDULE['a']['schedule'] = crontab(0, 7)",
        "def f(sender): sender.add_periodic_task(crontab(0, 7), a.s(1).set(queue='q'))",
        "app.add_periodic_task(schedule=crontab(0, 7), sig=t.s(), name='a')",
        "from celery.task import periodic_task\n@periodic_task(run_every=crontab(0, 7))\ndef a(): ...",
        f"for name, entry in {BEAT}.items():\n    app.add_periodic_task(entry['schedule'], t.s(), name=name)",
        "def add(when, sig): app.add_periodic_task(when, sig)\nadd(crontab(0, 7), a.s())",
        "class a(PeriodicTask):\n    run_every = crontab(0, 7)",
    ],
)
def test_ways_to_declare_an_entry(code):
    assert schedules(HEAD + code) == [("a", "0 7 * * *")]


def test_an_entry():
    job = only_job(f"{HEAD}beat_schedule = {{\n'a': {{\n'task': 'p.t', 'schedule': 5, 'options': {{'queue': 'q'}}}}}}")
    assert (job.line, job.symbol, job.lane, job.dialect, job.registered) == (5, "p.t", "q", "celery", None)


@pytest.mark.parametrize(
    "files",
    [
        HEAD + "app.conf.beat_schedule = load()",
        HEAD + "beat_schedule = {**plugins}",
        "from django_celery_beat import models\nclass OwnPeriodicTask(models.PeriodicTask): ...\n"
        "OwnPeriodicTask(name='a')",
        HEAD + "def setup(sender):\n    for entry in load():\n        sender.add_periodic_task(**entry)",
        beat(5) + "\nfor entry in beat_schedule.values():\n    entry['schedule'] = 9",
        HEAD + "for row in rows():\n    app.conf.beat_schedule[row.name] = {'task': row.task, 'schedule': row.when}",
        f"{HEAD}app.conf.beat_schedule = {BEAT}\napp.conf.beat_schedule['a']['schedule'] = 5",
        f"{HEAD}app.conf.beat_schedule = {BEAT}\nentry = app.conf.beat_schedule['a']\nentry['schedule'] = 5",
        f"{HEAD}A = {BEAT}\napp.conf.beat_schedule = A\nA['a']['schedule'] = 5",
        beat(5) + "\ndef slow(entries): entries['a']['schedule'] = 9\nslow(beat_schedule)",
        {"base.py": beat(5), "live.py": "from base import *\nbeat_schedule['a']['schedule'] = 9"},
        "from django_celery_beat.models import CrontabSchedule, PeriodicTask\n"
        "PeriodicTask.objects.create(name='a', crontab=CrontabSchedule.objects.get(hour=1))",
    ],
)
def test_what_cannot_be_known_is_still_listed(files):
    assert [when for _, when in schedules(files)] == [None]


@pytest.mark.parametrize(
    "change", ["del conf.beat_schedule['a']", "conf.beat_schedule = {}", f"conf.beat_schedule['a'] = {ENTRY}"]
)
def test_an_entry_that_is_removed_or_replaced_is_not_called_registered(change):
    job = read(f"{HEAD}conf.beat_schedule = {BEAT}\n{change}").jobs[0]
    assert (job.line, job.registered, job.why_unregistered) == (4, None, "app.py:5 may replace or remove it")


def test_a_variable_that_holds_one_entry_is_no_schedule():
    code = "\nCELERY_BEAT_SCHEDULE['a']['options'] = {}\ndef f(): beat_schedule = CELERY_BEAT_SCHEDULE.get('a')"
    assert schedules(f"{HEAD}CELERY_BEAT_SCHEDULE = {BEAT}{code}") == [("a", "0 7 * * *")]


def test_the_zone_of_another_app_does_not_count():
    assert (
        zone(f"{HEAD}a = Celery()\na.conf.timezone = 'Asia/Tokyo'\nb = Celery()\nb.conf.beat_schedule = {BEAT}") is None
    )


def test_other_dicts_are_not_entries():
    code = "def show(row): return {'task': row.task, 'schedule': row.schedule}\nA = {'task': 'a', 'schedule': 'daily'}"
    assert schedules(HEAD + code) == []


DJANGO = "app.config_from_object('django.conf:settings', namespace='CELERY')"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, None),
        ({"c.py": "app.conf.timezone = 'Asia/Tokyo'"}, "Asia/Tokyo"),
        ({"c.py": "celery.conf.update(timezone='Asia/Tokyo')"}, "Asia/Tokyo"),
        ({"c.py": "app = Celery('a', timezone='Asia/Tokyo')"}, "Asia/Tokyo"),
        ({"c.py": "app.config_from_object('cfg')", "cfg.py": "timezone = 'Asia/Tokyo'"}, "Asia/Tokyo"),
        ({"c.py": "class C: timezone = 'Asia/Tokyo'\napp.config_from_object(C)"}, "Asia/Tokyo"),
        ({"c.py": "app.config_from_object({'J_TIMEZONE': 'Asia/Tokyo'}, namespace='J')"}, "Asia/Tokyo"),
        ({"c.py": "given = dict(timezone='Asia/Tokyo')\napp.conf.update(**given)"}, "Asia/Tokyo"),
        ({"c.py": "import celery\nc = celery.Celery().conf\nc.timezone = 'Asia/Tokyo'"}, "Asia/Tokyo"),
        ({"c.py": "Celery(config_source='cfg:C')", "cfg.py": "class C: timezone = 'Asia/Tokyo'"}, "Asia/Tokyo"),
        ({"celeryconfig.py": "timezone = 'Asia/Tokyo'"}, "Asia/Tokyo"),
        ({"c.py": "OPTIONS = {'broker_url': url, 'timezone': 'Asia/Tokyo'}"}, "Asia/Tokyo"),
        ({"settings.py": "TIME_ZONE = 'Asia/Tokyo'\nCELERY_TIMEZONE = TIME_ZONE"}, "Asia/Tokyo"),
        ({"settings.py": "TIME_ZONE = 'Asia/Tokyo'", "c.py": DJANGO}, "Asia/Tokyo"),
        ({"settings.py": "TIME_ZONE = 'Asia/Tokyo'"}, None),
        ({"user.py": "import celery\nuser.timezone = 'Asia/Tokyo'\nsend(timezone='Asia/Tokyo')"}, None),
        ({"a.py": "CELERY_TIMEZONE = 'UTC'", "b.py": "CELERY_TIMEZONE = 'Asia/Tokyo'"}, "unknown"),
        ({"a.py": "CELERY_TIMEZONE = 'UTC'", "b/setup.py": "", "b/c.py": "CELERY_TIMEZONE = 'Asia/Tokyo'"}, "UTC"),
        ({"c.py": "import os\napp.conf.timezone = os.getenv('TZ', 'UTC')"}, "unknown"),
        ({"c.py": "app.conf.enable_utc = False"}, "unknown"),
    ],
)
def test_the_zone(files, expected):
    assert zone({"beat.py": beat("crontab(0, 7)")} | files) == expected


def test_an_omitted_minute_is_reported_where_it_can_be_corrected():
    assert signs(beat("\ncrontab(hour=21)")) == [("omitted-minute", "a", 5)]
    assert signs(beat("crontab('*', 21)")) == [("explicit-minute", "a", 4)]
    assert signs(beat("crontab()")) == signs(beat("crontab(hour=21, **more)")) == []


def test_a_repeated_key_drops_the_first_entry():
    assert signs(f"{HEAD}beat_schedule = {{\n'a': {ENTRY},\n'a': {ENTRY}}}") == [("repeated-key", "a", 5)]


@pytest.mark.parametrize(
    "code",
    [
        f"A = {BEAT}\nbeat_schedule = {{**A, 'a': {ENTRY}}}",
        f"beat_schedule = {BEAT} if c else {BEAT}",
        f"beat_schedule = {BEAT}\nbeat_schedule['a'] = {ENTRY}",
    ],
)
def test_a_deliberate_override_is_no_repeated_key(code):
    assert signs(HEAD + code) == []


def test_one_signature_twice_without_a_name_is_one_key():
    first, second, other = read(HEAD + "".join(f"app.add_periodic_task(5, t.s({n}))\n" for n in "112")).jobs
    assert (first.key_space, first.runs_as) == (second.key_space, second.runs_as)
    assert first.key_space
    assert other.runs_as != first.runs_as


def is_unknown_task(task, files):
    code = f"beat_schedule = {{'a': {{'task': '{task}', 'schedule': 5}}}}"
    tasks = {"shop/__init__.py": "", "shop/tasks.py": "@shared_task\ndef bill(): ..."}
    faults = only_job({"celeryconfig.py": code} | tasks | files).faults
    return [(fault.rule, fault.line, fault.proved) for fault in faults] == [("unknown-task", 1, True)]


@pytest.mark.parametrize(
    ("task", "files"),
    [("shop.tasks.bil", {}), ("shop.jobs.bill", {}), ("shop.old.bill", {"shop/old.py": "from .tasks import bill"})],
)
def test_a_task_that_provably_does_not_exist(task, files):
    assert is_unknown_task(task, files)


@pytest.mark.parametrize(
    ("task", "files"),
    [
        ("shop.tasks.bill", {}),
        ("send-bills", {}),
        ("library.tasks.clean", {}),
        ("shop.tasks.old", {"shop/new.py": "@shared_task(name='shop.tasks.old')\ndef new(): ..."}),
        ("shop.tasks.old", {"shop/new.py": "@app.task(name=prefix + '.old')\ndef new(): ..."}),
        ("shop.tasks.old", {"shop/new.py": "class New(Task):\n    name = 'shop.tasks.old'"}),
        ("shop.tasks.old", {"shop/new.py": "@register('shop.tasks.old')\ndef new(): ..."}),
        ("shop.tasks.old", {"shop/tasks.py": "old = app.task(make())"}),
        ("shop.bill", {"shop/app.py": "class App(Celery):\n    def gen_task_name(self, name, module): ..."}),
        ("shop.bill", {"shop/main.py": "app = Celery('shop')\n@app.task\ndef bill(): ..."}),
    ],
)
def test_a_task_that_may_exist(task, files):
    assert not is_unknown_task(task, files)


def test_settings_that_are_handed_on_are_read_where_they_are_set():
    config = f"{HEAD}class Config:\n    CELERY_TIMEZONE = 'Asia/Tokyo'\n    CELERYBEAT_SCHEDULE = {BEAT}"
    init = """
        def init(celery, app):
            celery.conf.update(beat_schedule=app.config["CELERYBEAT_SCHEDULE"], timezone=app.config["CELERY_TIMEZONE"])
    """
    assert zone({"config.py": config, "init.py": init}) == "Asia/Tokyo"


@pytest.mark.parametrize(
    "value",
    [
        "json.load(open('beat_schedule.json'))",
        "load('beat_schedule')",
        "shared_beat_schedule()",
        "beat_schedule",
        "library.CELERY_BEAT_SCHEDULE",
        "settings.CELERY_BEAT_SCHEDULE",
        "config['CELERY_BEAT_SCHEDULE']",
        "{**app.conf.beat_schedule, **load()}",
    ],
)
def test_unreadable_entries_are_listed_whatever_their_source_is_called(value):
    imports = "import json, library\nfrom library import beat_schedule\nfrom django.conf import settings\n"
    job = only_job(f"{HEAD}{imports}app = Celery()\napp.conf.beat_schedule = {value}")
    assert (job.name, job.unread, job.runs_as) == ("beat_schedule", ("schedule",), ())


def test_an_entry_that_unreadable_ones_may_replace_is_not_called_registered():
    entry, rest = read(f"{HEAD}app.conf.beat_schedule = {{'a': {ENTRY}, **shared_beat_schedule()}}").jobs
    assert (entry.name, entry.registered, rest.unread) == ("a", None, ("schedule",))


@pytest.mark.parametrize(
    "value",
    [
        "config.get('CELERYBEAT_SCHEDULE', {})",
        "getattr(config, 'CELERYBEAT_SCHEDULE')",
        "dict(config.CELERYBEAT_SCHEDULE)",
        "{**(app.conf.beat_schedule or {})}",
        "app.conf.beat_schedule.copy()",
    ],
)
def test_a_setting_that_is_only_passed_on_adds_no_row(value):
    files = {"a.py": f"{HEAD}CELERYBEAT_SCHEDULE = {BEAT}", "b.py": f"app.conf.beat_schedule = {value}"}
    assert schedules(files) == [("a", "0 7 * * *")]


def test_the_handler_is_the_task_that_an_entry_names():
    beat = "beat_schedule = {'a': {'task': 'shop.tasks.bill', 'schedule': 5}}"
    job = only_job({"celeryconfig.py": beat, "shop/tasks.py": "import os\n@shared_task\ndef bill(): ..."})
    assert (job.scheduler, job.handler.file, job.handler.line) == ("celery", "shop/tasks.py", 3)


def test_a_list_of_jobs_leaves_out_what_only_lint_needs():
    code = beat("crontab(hour=21)") + "  # cronctl: ignore[surprising-schedule] on purpose"
    whole, listed = read(code), read(code, jobs_only=True)
    assert (len(whole.observations), len(whole.comments)) == (1, 1)
    assert (listed.jobs, listed.observations, listed.comments) == (whole.jobs, (), ())


@pytest.mark.parametrize(("enabled", "state"), [("False", "disabled"), ("True", None)])
def test_an_entry_may_be_declared_disabled(enabled, state):
    assert only_job(beat(f"crontab(), 'enabled': {enabled}")).state == state
