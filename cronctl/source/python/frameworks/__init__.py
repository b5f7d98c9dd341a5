"""One module or folder for each scheduler. `custom/` reads a project's own decorators on top of any of them."""

import re
from dataclasses import replace
from importlib import import_module
from typing import Any

# Each module that defines a FRAMEWORK, with its trigger words. They stand here so that a tree without any of them,
# such as a Node project with a few scripts, never imports the evaluator.
TRIGGER_WORDS = {
    "cronctl": (b"cronctl", b"@job", b"@daily_pass"),
    "celery": (b"celery", b"beat_schedule", b"BEAT_SCHEDULE", b"periodic_task", b"PeriodicTask", b"RedBeat"),
    "apscheduler": (b"apscheduler", b"add_job", b"scheduled_job", b"CronTrigger"),
    "huey": (b"periodic_task", b"crontab"),
    "procrastinate": (b"periodic",),
    "schedule": (b"import schedule", b"from schedule "),
    "rq_scheduler": (b"rq_scheduler", b"django_rq"),
}
# The sign of a project's own decorator: `@nightly_cron(` or `@task(name="bill", schedule=`.
SCHEDULING_DECORATOR = re.compile(
    rb"@[\w.]*(?:(?:cron|schedule|periodic)\w*\(|\((?:[^()]|\([^()]*\)){0,300}?\b(?:cron\w*|schedule|run_every)=)"
)


def load_frameworks() -> list[Any]:
    """Each is a PythonFramework."""
    return [
        replace(import_module(f"{__name__}.{module}").FRAMEWORK, trigger_words=words)
        for module, words in TRIGGER_WORDS.items()
    ]
