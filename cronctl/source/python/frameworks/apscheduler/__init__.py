"""APScheduler 3, with the spellings of its Flask and Django packages."""

from cronctl.source.python.declarations import Declaration, PythonFramework
from cronctl.source.python.frameworks.apscheduler.calls import find_calls
from cronctl.source.python.frameworks.apscheduler.rescheduling import after_rescheduling
from cronctl.source.python.frameworks.apscheduler.triggers import read_trigger
from cronctl.source.python.lang.program import Library, Program


def find(program: Program) -> list[Declaration]:
    jobs = find_calls(program)
    if not jobs:
        return []
    return after_rescheduling(program, jobs)


FRAMEWORK = PythonFramework(
    title="APScheduler",
    packages=("apscheduler", "django-apscheduler", "flask-apscheduler"),
    libraries=(
        Library("apscheduler", "schedulers/base.py", kept_keywords=("timezone",)),
        Library("flask_apscheduler", "scheduler.py"),
    ),
    find=find,
    schedule_makers=("CronTrigger", "IntervalTrigger", "from_crontab"),
    read_schedule=read_trigger,
    dialects_without_seconds=("apscheduler",),
)
