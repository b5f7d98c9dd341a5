"""The store, executor and grace time that a job gets from its scheduler."""

import re
from dataclasses import replace

from cronctl.source.python.declarations import PythonJob
from cronctl.source.python.frameworks.apscheduler.instances import schedulers
from cronctl.source.python.frameworks.apscheduler.starting import calls_on_scheduler
from cronctl.source.python.lang.values import CallResult, DictValue, Value, as_unknown
from cronctl.source.spec import Every

PERSISTENT_STORE = re.compile(r"sqlalchemy|redis|mongodb|django|rethinkdb|zookeeper|etcd")


def scheduler_of(job: PythonJob) -> CallResult | None:
    """The call that makes it, where its keywords are all that configures it."""
    made = schedulers(job.call.receiver) if job.call else []
    if len(made) != 1 or made[0].package != "apscheduler" or made[0].arguments.get("gconfig", 0) is not None:
        return None
    if calls_on_scheduler(job, "configure") or made[0].arguments.keywords.unknown_keys:
        return None
    return made[0]


def component(job: PythonJob, kind: str) -> str | None:
    """The type of the job's "jobstore" or "executor", in lower case. Empty for the default one, None if unknown."""
    scheduler = scheduler_of(job)
    if not scheduler or not job.call:
        return None
    alias = job.call.arguments.get(kind) or "default"
    if not isinstance(alias, str):
        return None
    for call in calls_on_scheduler(job, f"add_{kind}"):  # scheduler.add_jobstore(DjangoJobStore(), "default")
        added_as = call.arguments.get("alias", 1) or "default"
        if not isinstance(added_as, str):
            return None
        if added_as == alias:
            return _type_name(call.arguments.get(kind, 0))
    return _type_name(_item(scheduler, f"{kind}s", alias))


def default_grace(scheduler: CallResult) -> Value:
    """1 where `job_defaults` gives no `misfire_grace_time`. None means no limit."""
    defaults = scheduler.arguments.get("job_defaults")
    if defaults is None or (isinstance(defaults, DictValue) and not defaults.may_have("misfire_grace_time")):
        return 1
    return _item(scheduler, "job_defaults", "misfire_grace_time")


def is_stored(job: PythonJob) -> bool:
    return PERSISTENT_STORE.search(component(job, "jobstore") or "") is not None


def replaces_existing(job: PythonJob) -> Value:
    if not job.call or job.call.name == "scheduled_job":
        return True
    return job.call.arguments.get("replace_existing")


def with_anchor(job: PythonJob) -> PythonJob:
    """An interval counts from each boot, unless it is given a first time or its store keeps the next one."""
    if not isinstance(job.schedule.times, Every) or not job.call:
        return job
    arguments = [job.call.arguments]
    for trigger in (job.call.arguments.get("trigger", 0), job.call.arguments.get("trigger", 1)):
        if isinstance(trigger, CallResult):
            arguments.append(trigger.arguments)
    is_given = any(each.get("start_date") or each.get("next_run_time") for each in arguments)
    return replace(job, anchored=is_given or (is_stored(job) and not replaces_existing(job)))


def _item(scheduler: CallResult, option: str, key: str) -> Value:
    items = scheduler.arguments.get(option)
    if isinstance(items, DictValue):
        return items.get(key)
    if items is None:
        return None
    return as_unknown(items, scheduler.at)


def _type_name(value: Value) -> str | None:
    """From an instance, a plugin's name, or {"type": "threadpool"}."""
    if value is None:
        return ""
    if isinstance(value, DictValue):
        value = value.get("type") or value.get("class")
    if isinstance(value, CallResult) and value.made_by:
        value = value.made_by
    if isinstance(value, str):
        return value.lower()
    return None
