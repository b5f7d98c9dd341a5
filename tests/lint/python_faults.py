"""Python applications with one fault each, and their sound twins, for test_rules.py."""

APP = "from celery import Celery\nfrom celery.schedules import crontab\napp = Celery('shop'{})\n"
TASK = "from celery import shared_task\n@shared_task{}\ndef bill({}): ...\n"
PATIENT = "BackgroundScheduler(job_defaults={'misfire_grace_time': 60})"
ON_DJANGO = """
import os
os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')
app.config_from_object('django.conf:settings'{})
app.autodiscover_tasks()
"""


def shop(task="shop.tasks.bill", more="", include="shop.tasks", options="", parameters="", **files):
    schedule = f"app.conf.beat_schedule = {{'a': {{'task': {task!r}, 'schedule': 60, {more}}}}}\n"
    return {
        "shop/__init__.py": "",
        "shop/celery.py": APP.format(f", include={include.split()}") + schedule,
        "shop/tasks.py": TASK.format(options, parameters),
    } | {f"shop/{name}.py": code for name, code in files.items()}


def django(setting, namespace=", namespace='CELERY'", requirements="celery", app="", tasks=""):
    schedule = f"{setting} = {{'a': {{'task': 'shop.tasks.bill', 'schedule': 60}}}}\n" * bool(setting)
    return {
        "requirements.txt": requirements,
        "shop/__init__.py": "",
        "shop/settings.py": f"INSTALLED_APPS = ['shop']\n{schedule}",
        "shop/celery.py": APP.format("") + ON_DJANGO.format(namespace) + app,
        "shop/tasks.py": TASK.format("", "") + tasks,
    }


def on_signal(signal, keyword=""):
    handler = f"def setup(sender, **_):\n    sender.add_periodic_task(60, {keyword}bill.s(), name='a')\n"
    return django("", tasks=f"from shop.celery import app\n@app.{signal}.connect\n{handler}")


def aps(arguments, scheduler=PATIENT, define="def bill()", more=""):
    """The job is added in another file than the one that makes its scheduler."""
    head = "from apscheduler.schedulers.background import BackgroundScheduler\n"
    head += "from apscheduler.schedulers.asyncio import AsyncIOScheduler\n"
    return {
        "clock.py": f"{head}scheduler = {scheduler}\n{more}",
        "jobs.py": "from apscheduler.triggers.cron import CronTrigger\nfrom clock import scheduler\n"
        f"{define}: ...\nscheduler.add_job(bill, {arguments})\nscheduler.start()\n",
    }


def huey(hour, requirements):
    code = f"from huey import crontab\n@huey.periodic_task(crontab(minute='0', hour={hour!r}))\ndef bill(): ...\n"
    return {"tasks.py": code, "requirements.txt": requirements}


def own(decorator, define="def bill(tenant, day)"):
    return {"jobs.py": f"from cronctl import Scope, daily_pass, job\n@{decorator}\n{define}: ...\n"}


HOURLY = "'cron', minute=0"
STORED = "scheduler.add_jobstore('sqlalchemy', url='sqlite:///jobs.db')\n"
TOKYO = "BackgroundScheduler(timezone='Asia/Tokyo', job_defaults={'misfire_grace_time': None})"
TENANTS = {"cronctl.yaml": "lifecycle: {tenants: {table: shops, id: id, timezone: zone, day: billed}}"}
REPLACE = "app.conf.beat_schedule = {}\n"
NO_TASK = "error[unknown-task]: a schedules a task that does not exist"
INVALID = "error[invalid-schedule]: bill has a schedule that cannot run"
NEVER_SCHEDULED = "a will never be scheduled"
MAYBE_SCHEDULED = "a may never be scheduled"
OTHER_ENTRY = "{'b': {'task': 'shop.tasks.bill', 'schedule': 90}}"
PROCFILE = {"Procfile": "worker: celery -A shop worker --beat"}

FAULTS = [
    (shop("tasks.bill"), NO_TASK, "shop/celery.py:4"),
    (shop(options="(name='billing')"), NO_TASK, "shop/celery.py:4"),
    (shop(tasks="def bill(): ..."), NO_TASK, "shop/celery.py:4"),
    (shop("bill"), NO_TASK.replace("error", "warning"), "shop/celery.py:4"),
    (shop(include=""), "warning[module-not-imported]: a worker may discard a", "shop/celery.py:3"),
    (shop(include="") | PROCFILE, "error[module-not-imported]: a worker will discard a", "shop/celery.py:3"),
    (
        shop(include="") | {"run.sh": "celery -A shop worker -I $MODULES"},
        "warning[module-not-imported]: a worker may discard a",
        "shop/celery.py:3",
    ),
    (
        shop(more="'args': ('eu')", parameters="region"),
        "error[wrong-arguments]: a passes arguments that its function does not take",
        "shop/celery.py:4",
    ),
    (shop(more="'enabled': False"), "error[invalid-schedule]: a stops beat from starting", "shop/celery.py:4"),
    (shop(more="'queue': 'slow'"), "error[invalid-schedule]: a stops beat from starting", "shop/celery.py:4"),
    (django("CELERY_BEAT_SCHEDULE", ""), f"error[never-registered]: {NEVER_SCHEDULED}", "shop/settings.py:2"),
    (
        django("CELERYBEAT_SCHEDULE", requirements="celery~=5.4.0"),
        f"error[never-registered]: {NEVER_SCHEDULED}",
        "shop/settings.py:2",
    ),
    (django("CELERYBEAT_SCHEDULE"), "warning[never-registered]: a may never be scheduled", "shop/settings.py:2"),
    (
        django("CELERY_BEAT_SCHEDULE", requirements="celery==5.7.0", app=REPLACE),
        f"warning[schedule-replaced]: {MAYBE_SCHEDULED}",
        "shop/celery.py:7",
    ),
    (
        django("CELERY_BEAT_SCHEDULE", requirements="celery==5.7.0", app=REPLACE.replace("{}", OTHER_ENTRY)),
        f"error[schedule-replaced]: {NEVER_SCHEDULED}",
        "shop/celery.py:7",
    ),
    (
        django(
            "CELERY_BEAT_SCHEDULE",
            requirements="celery==5.7.0",
            app="old = app.conf.beat_schedule\n" + REPLACE.replace("{}", OTHER_ENTRY),
        ),
        f"warning[schedule-replaced]: {MAYBE_SCHEDULED}",
        "shop/celery.py:7",
    ),
    (on_signal("on_after_configure"), f"warning[signal-already-sent]: {MAYBE_SCHEDULED}", "shop/tasks.py:6"),
    (on_signal("on_after_configure") | PROCFILE, f"error[signal-already-sent]: {NEVER_SCHEDULED}", "shop/tasks.py:6"),
    (
        {path: code.replace("scheduler.start()", "") for path, code in aps(HOURLY).items()},
        "warning[never-registered]: bill may never run",
        "clock.py:3",
    ),
    (on_signal("on_after_finalize", "signature="), INVALID.replace("bill", "a"), "shop/tasks.py:7"),
    (aps("'interval', minute=5"), INVALID, "jobs.py:4"),
    (aps("CronTrigger(hours=5)"), INVALID, "jobs.py:4"),
    (aps(HOURLY, define="async def bill()"), "error[never-awaited]: the body of bill will never run", "clock.py:3"),
    (
        aps(HOURLY, "AsyncIOScheduler(executors={'default': {'type': 'threadpool'}})", "async def bill()"),
        "error[never-awaited]: the body of bill will never run",
        "clock.py:3",
    ),
    (
        aps(HOURLY, define="def bill(region)"),
        "error[wrong-arguments]: bill passes arguments that its function does not take",
        "jobs.py:4",
    ),
    (aps(f"{HOURLY}, next_run_time=None"), "warning[never-resumed]: bill stays paused", "jobs.py:4"),
    (
        aps("'cron', hour=7", "BackgroundScheduler(misfire_grace_time=60)"),
        "warning[short-misfire-grace]: bill will be skipped when the scheduler is a second late",
        "clock.py:3",
    ),
    (aps(HOURLY, more=STORED), "warning[stored-job-readded]: bill gains a copy at each boot", "jobs.py:4"),
    (aps(f"{HOURLY}, id='a'", more=STORED), "warning[stored-job-readded]: a will fail the second boot", "jobs.py:4"),
    (
        aps("CronTrigger(hour=7)", TOKYO),
        "warning[surprising-schedule]: bill will run in the host's zone, and not in Asia/Tokyo",
        "clock.py:3",
    ),
    (
        aps("CronTrigger(hour=7)", TOKYO.replace("'Asia/Tokyo'", "config.zone")),
        "warning[surprising-schedule]: bill will run in the host's zone, and not in `config.zone`",
        "clock.py:3",
    ),
    (
        aps("CronTrigger.from_crontab('0 9 * * 1-5')"),
        "warning[surprising-schedule]: bill runs a day later than it would in cron",
        "jobs.py:4",
    ),
    (huey("8-18/2", "huey==3.3.4"), "error[invalid-schedule]: bill does not run as written", "tasks.py:2"),
    (huey("22-2", "huey"), "warning[invalid-schedule]: bill may not run as written", "tasks.py:2"),
    (own("job('0 * * * *', scope=Scope.WORKER, timout=5)"), INVALID, "jobs.py:2"),
    (own("daily_pass('0 * * * *', scope=Scope.BOTH)") | TENANTS, INVALID, "jobs.py:2"),
    (
        own("daily_pass('0 * * * *', scope=Scope.WORKER)"),
        "error[missing-tenants]: bill stops `cronctl run` from starting",
        "jobs.py:2",
    ),
]

HANDS_ON = "from shop import settings\napp.conf.beat_schedule = settings.CELERY_BEAT_SCHEDULE"
DISCOVER = "import importlib, pkgutil\nfor m in pkgutil.iter_modules(__path__): importlib.import_module(m.name)"
SOUND = {
    "an async daily pass": own("daily_pass('0 * * * *', scope=Scope.WORKER, flag='F')", "async def bill(tenant, day)")
    | TENANTS,
    "a task under its own name": shop("billing", options="(name='billing')"),
    "a task that is made by a call": shop(tasks="def bill(): ...\nbill_task = app.task(bill)"),
    "a task of a project's own decorator": shop(tasks="@own_task\ndef bill(session): ..."),
    "an argument that a decorator supplies": shop(options="\n@with_session", parameters="session"),
    "a task's module that the worker's command names": shop(include="")
    | {"Procfile": "worker: celery -A shop worker -I shop.tasks"},
    "a task's module that the module of -A imports": shop(include="", main="from . import celery, tasks")
    | {"compose.yaml": "services: {worker: {command: [celery, -A, shop.main, worker]}}"},
    "a task's module that a template's command names": shop(include="")
    | PROCFILE
    | {"deploy/worker.service.j2": "ExecStart=celery -A shop worker -I shop.tasks"},
    "an import on the line of its try": shop(include="", __init__="try: from . import tasks\nexcept OSError: pass")
    | PROCFILE,
    "a package that imports all its modules": shop(include="", __init__=DISCOVER),
    "a worker that runs inside the package": shop("tasks.bill", include="tasks"),
    "a key that django-celery-beat takes": shop(more="'queue': 'slow'") | {"requirements.txt": "django-celery-beat"},
    "the old name without a namespace": django("CELERYBEAT_SCHEDULE", ""),
    "the old name on Celery 5.7": django("CELERYBEAT_SCHEDULE", requirements="celery>=5.7"),
    "a setting that is handed on": django(
        "CELERY_BEAT_SCHEDULE",
        "",
        app=HANDS_ON,
    ),
    "Django apps that cannot be listed": django("CELERY_BEAT_SCHEDULE")
    | {
        "shop/celery.py": APP.format("") + ON_DJANGO.format(", namespace='CELERY'").replace("tasks()", "tasks(None)"),
        "shop/settings.py": django("CELERY_BEAT_SCHEDULE")["shop/settings.py"].replace("['shop']", "find_apps()"),
    },
    "includes in settings that cannot be read": shop(include="")
    | {"shop/celery.py": shop(include="")["shop/celery.py"] + "app.conf.update(load_yaml())"},
    "weekdays that are counted from Monday": aps("CronTrigger.from_crontab('0 9 * * 0-4')"),
    "the signal that is still to come": on_signal("on_after_finalize"),
    "a coroutine on the event loop": aps(HOURLY, "AsyncIOScheduler()", "async def bill()"),
    "a paused job that is resumed": aps(f"{HOURLY}, next_run_time=None", more="def go(): scheduler.resume_job('a')"),
    "a grace time of the job's own": aps("'cron', hour=7, misfire_grace_time=60", "BackgroundScheduler()"),
    "a stored job that is replaced": aps(f"{HOURLY}, id='a', replace_existing=True", more=STORED),
    "a daily interval with a first time": aps("'interval', days=1, start_date='2030-01-01'"),
    "keywords, which take the scheduler's zone": aps("'cron', hour=7", TOKYO),
    "a stepped range on Huey 3.4": huey("8-18/2", "huey==3.4.0"),
    "a daily pass with its tenants": own("daily_pass('0 * * * *', scope=Scope.WORKER)") | TENANTS,
}
