"""Whether a job is registered, under what condition, and by which version of its library."""

import pytest

from cronctl.jobs import Place, State
from cronctl.runtime.declaration import JobOptions
from tests.lint.python_faults import PROCFILE, aps, django, huey, on_signal, shop
from tests.support.python_source import only_job

SCHEDULER = "import os\nfrom apscheduler.schedulers.background import BackgroundScheduler\ns = BackgroundScheduler()\n"
ADD = "s.add_job(print, 'cron', minute=0)"
DJHUEY = {
    "shop/__init__.py": "",
    "shop/settings.py": "INSTALLED_APPS = ['huey.contrib.djhuey', 'shop.apps.ShopConfig']",
    "shop/tasks.py": "from huey import crontab\nfrom huey.contrib.djhuey import periodic_task\n"
    "@periodic_task(crontab(minute='0'))\ndef bill(): ...",
}


@pytest.mark.parametrize(
    ("files", "registered"),
    [
        (shop(), True),
        (django("CELERY_BEAT_SCHEDULE"), True),
        (django("CELERY_BEAT_SCHEDULE", namespace=""), False),
        (django("CELERYBEAT_SCHEDULE"), None),
        (django("") | {"shop/live_settings.py": django("CELERY_BEAT_SCHEDULE")["shop/settings.py"]}, None),
        (on_signal("on_after_finalize"), True),
        (on_signal("on_after_configure"), None),
        (on_signal("on_after_configure") | PROCFILE, False),
        (DJHUEY, True),
        (DJHUEY | {"shop/settings.py": "INSTALLED_APPS = ['huey.contrib.djhuey']"}, None),
        (aps("'cron', minute=0"), True),
        (SCHEDULER + ADD, None),
    ],
)
def test_registered_is_true_only_where_it_is_shown(files, registered):
    assert only_job(files, jobs_only=True).registered is registered


@pytest.mark.parametrize(
    ("code", "condition"),
    [
        (f"if os.getenv('JOBS') == 'on':\n    {ADD}", "os.getenv('JOBS') == 'on'"),
        (f"if a:\n    pass\nelif b or c:\n    {ADD}", "not (a) and (b or c)"),
        (f"def add():\n    if not enabled:\n        return\n    {ADD}", "enabled"),
        (f"def add():\n    {ADD}\nif enabled:\n    add()", "enabled"),
        (f"{ADD}\nif os.getenv('JOBS'):\n    s.start()", "os.getenv('JOBS')"),
        (f"if enabled:\n    {ADD}\n    s.start()", "enabled"),
        (f"{ADD}\nif __name__ == '__main__':\n    s.start()", None),
        (f"{ADD}\nif not s.running:\n    s.start()", None),
    ],
)
def test_a_condition_is_given_as_it_is_written(code, condition):
    job = only_job(SCHEDULER + code)
    assert (job.state, job.condition) == (condition and State.CONDITIONAL, condition)


def test_a_paused_job():
    assert only_job(aps("'cron', minute=0, next_run_time=None")).state is State.PAUSED


def test_a_job_is_started_by_its_own_scheduler_only():
    main = "import threading, app\nthreading.Thread().start()\napp.other.start()\napp.s.start()  # apscheduler"
    job = only_job({"app.py": f"{SCHEDULER}other = BackgroundScheduler()\n{ADD}", "main.py": main})
    assert job.started_at == (Place("main.py", 4),)


@pytest.mark.parametrize("name", ["'billing'", "NAME"])
def test_the_handler_of_a_task_with_a_name_of_its_own(name):
    tasks = f"from shop.names import NAME\n@app.task(name={name})\ndef bill(): ..."
    job = only_job(shop("billing", tasks=tasks, names="NAME = 'billing'"), jobs_only=True)
    assert job.handler == Place("shop/tasks.py", 3)


@pytest.mark.parametrize("schedule", ["'0 7 * * *'", "crontab(day=1)"])
def test_what_celery_rejects_has_no_schedule(schedule):
    files = shop()
    job = only_job(files | {"shop/celery.py": files["shop/celery.py"].replace("60", schedule)})
    assert job.invalid
    assert (job.cron, job.every_seconds, job.unread) == (None, None, ())


def test_a_queue_that_is_set_on_the_signature():
    assert only_job("import celery\napp.add_periodic_task(60, bill.s().set(queue='slow'))").lane == "slow"


@pytest.mark.parametrize("keyword", JobOptions.__annotations__)
def test_every_option_of_the_job_decorator_is_accepted(keyword):
    assert not only_job(f"from cronctl import job\n@job('0 * * * *', {keyword}=x)\ndef bill(): ...").invalid


OLD, NEW, EITHER = ("0 8-18 * * *", [True]), ("0 8-18/2 * * *", []), ("0 8-18/2 * * *", [False])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"poetry.lock": '[[package]]\r\nname = "huey"\r\nversion = "2.5.3"\r\n', "requirements.txt": "huey>=2"}, OLD),
        ({"uv.lock": '[[package]]\nname = "django-huey"\nversion = "1.0"\n\nname = "huey"\nversion = "3.4.0"'}, NEW),
        ({"Pipfile.lock": '{"default": {"huey": {"hashes": ["a"],\n"version": "==2.6.0"}}}'}, OLD),
        ({"requirements/base.txt": "# huey==3.5\nHuey[redis]==2.6.0 \\\n  --hash=sha256:0"}, OLD),
        ({"pyproject.toml": '[tool.poetry.dependencies]\nhuey = {version = "^2.5", extras = []}'}, OLD),
        ({"pyproject.toml": '[project]\ndependencies = ["huey>=2,<3.4.0"]'}, OLD),
        ({"pyproject.toml": '[project]\ndependencies = ["huey (>=3.4)"]'}, NEW),
        ({"requirements.txt": "huey~=3.1"}, EITHER),
        ({"requirements.txt": "huey==3.*"}, EITHER),
        ({"requirements.txt": "huey==2.6.0", "requirements-next.txt": "huey==3.5.0"}, EITHER),
        ({"other/requirements.txt": "huey==2.6.0"}, EITHER),
    ],
)
def test_the_version_decides(files, expected):
    job = only_job(huey("8-18/2", "") | files)
    assert (job.cron, [fault.proved for fault in job.faults]) == expected
