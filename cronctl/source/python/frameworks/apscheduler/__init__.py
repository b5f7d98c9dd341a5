"""APScheduler 3, with the spellings of its Flask and Django packages."""

from dataclasses import replace

from cronctl.source.python.declarations import PythonFramework, PythonJob
from cronctl.source.python.frameworks.apscheduler.calls import find_calls
from cronctl.source.python.frameworks.apscheduler.faults import with_faults
from cronctl.source.python.frameworks.apscheduler.options import is_stored, with_anchor
from cronctl.source.python.frameworks.apscheduler.rescheduling import after_rescheduling
from cronctl.source.python.frameworks.apscheduler.starting import with_start
from cronctl.source.python.frameworks.apscheduler.triggers import read_trigger
from cronctl.source.python.lang.program import KnownPackage, PythonProgram


def find(program: PythonProgram) -> list[PythonJob]:
    jobs = find_calls(program)
    if not jobs:
        return []
    jobs = [with_anchor(with_start(job)) for job in after_rescheduling(program, jobs)]
    return [replace(job, outlives_source=is_stored(job)) for job in jobs]


FRAMEWORK = PythonFramework(
    title="APScheduler",
    libraries=(
        KnownPackage("apscheduler", "schedulers/base.py", kept_keywords=("timezone",)),
        KnownPackage("flask_apscheduler", "scheduler.py"),
    ),
    find=find,
    inspect=with_faults,
    schedule_makers=("CronTrigger", "IntervalTrigger", "from_crontab"),
    read_schedule=read_trigger,
    dialects_without_seconds=("apscheduler",),
)
