"""Where to look next, when a store has nothing of an application's. It goes by the schedulers in the source."""

from cronctl.backends.protocol import NoStore
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory, Job
from cronctl.operate.job_index import KnownJob
from cronctl.schedulers import APSCHEDULER, BULLMQ, CELERY, CRONCTL, KUBERNETES, PROCRASTINATE, scheduler_named

CHECK_THE_DATABASE = "Check the database and its search_path, which must lead to cron_lease."
WHERE_IT_IS_KEPT = {
    CELERY.name: "With django-celery-beat, name its database with --db; with RedBeat, its Redis with --redis. "
    "Plain `celery beat` keeps nothing that cronctl reads: `cronctl schedule list --from -2h --to now` lists what "
    "was due.",
    APSCHEDULER.name: "APScheduler is read from its SQLAlchemy job store, which --db names, and not from memory.",
    PROCRASTINATE.name: "procrastinate is read from its database, which --db names.",
    BULLMQ.name: "BullMQ is read from its Redis, which --redis names. A whole queue is paused with --queue.",
    KUBERNETES.name: "--kubernetes takes what `kubectl get cronjobs,jobs -o json` prints.",
    CRONCTL.name: "If this is the right database, `cronctl db upgrade` creates the scheduler's tables.",
}
CELERY_STORES = {  # by the end of `beat_scheduler`
    "DatabaseScheduler": "django-celery-beat is read from Django's database, which --db names.",
    "RedBeatScheduler": "RedBeat is read from its Redis, which --redis or `queues.redis` names.",
}


def where_it_is_kept(job: Job | KnownJob) -> str:
    """For a job whose scheduler is in WHERE_IT_IS_KEPT."""
    for ending, advice in CELERY_STORES.items():
        if (job.scheduler_class or "").endswith(ending):
            return advice
    return WHERE_IT_IS_KEPT[job.scheduler]


def fitted(error: CronctlError, inventory: Inventory | None) -> CronctlError:
    """The same error, with only the advice that applies to this application."""
    if not isinstance(error, NoStore) or inventory is None or not inventory.jobs:
        return error
    advice = dict.fromkeys(_advice_for(job, error) for job in inventory.jobs)
    return CronctlError("\n".join([error.problem, *advice]))


def with_other_stores(error: CronctlError, inventory: Inventory | None) -> CronctlError:
    """Where no store is named, a database may not be the one to ask for."""
    jobs = inventory.jobs if inventory else ()
    others = [job for job in jobs if job.scheduler in WHERE_IT_IS_KEPT and job.scheduler != CRONCTL.name]
    return CronctlError("\n".join([str(error), *dict.fromkeys(map(where_it_is_kept, others))]))


def _advice_for(job: Job, error: NoStore) -> str:
    if error.if_flagged and (job.flag or job.takes_flag) and job.scheduler != CRONCTL.name:
        return error.if_flagged
    if job.scheduler in WHERE_IT_IS_KEPT:
        return where_it_is_kept(job)
    if job.scope or job.takes_scope:  # such an application has a cron_lease of its own
        return CHECK_THE_DATABASE
    scheduler = scheduler_named(job.scheduler)
    whose = f"jobs on `{scheduler.name}`" if scheduler.is_known else "these jobs"
    return f"cronctl reads no store for {whose}. `cronctl lint` and `cronctl role check` need none."
