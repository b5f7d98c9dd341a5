"""Celery: the beat schedule, the calls that add to it, and rows for beat's database."""

from cronctl.source.python.declarations import PythonFramework, PythonJob
from cronctl.source.python.frameworks.celery.beat import find_entries
from cronctl.source.python.frameworks.celery.calls import find_calls
from cronctl.source.python.frameworks.celery.loading import with_loading
from cronctl.source.python.frameworks.celery.registry import with_handler
from cronctl.source.python.frameworks.celery.routes import with_routes, with_store
from cronctl.source.python.frameworks.celery.rows import DJANGO_CELERY_BEAT
from cronctl.source.python.frameworks.celery.schedules import read_schedule
from cronctl.source.python.frameworks.celery.tasks import with_workers
from cronctl.source.python.frameworks.celery.zone import with_app_zone
from cronctl.source.python.lang.program import KnownPackage, PythonProgram


def find(program: PythonProgram) -> list[PythonJob]:
    by_calls = find_calls(program)
    jobs = with_loading(program, find_entries(program, by_calls) + by_calls)
    return [with_store(with_handler(job)) for job in jobs]


FRAMEWORK = PythonFramework(
    title="Celery beat",
    libraries=(KnownPackage("celery", "app/base.py"), DJANGO_CELERY_BEAT),
    find=find,
    schedule_makers=("crontab", "crontab.from_string"),
    read_schedule=read_schedule,
    with_app_zone=with_app_zone,
    inspect=lambda jobs: with_routes(with_workers(jobs)),
)
