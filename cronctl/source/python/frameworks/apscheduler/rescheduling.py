"""The calls that give a job another trigger."""

from dataclasses import replace

from cronctl.schedulers import APSCHEDULER
from cronctl.source.python.declarations import PythonJob, ScheduleSpec
from cronctl.source.python.frameworks.apscheduler.instances import instance_of
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import last_name
from cronctl.source.python.lang.values import CallResult, Value, as_text, non_null_alternatives
from cronctl.source.python.wrappers import declared_by
from cronctl.source.spec import Unknown, UnknownKind


def after_rescheduling(program: PythonProgram, jobs: list[PythonJob]) -> list[PythonJob]:
    """A job that a change names has no known schedule. A change that may mean any job is noted on them all."""
    changes = []
    for name in ("reschedule_job", "modify_job"):
        changes += declared_by(program, name, _on_scheduler)
    for name in ("reschedule", "modify"):
        changes += declared_by(program, name, _on_job, program.files.containing("apscheduler"))
    # A wrapper that adds a job or else updates it gives one trigger to both.
    sites = {job.at.place for job in jobs}
    by_target = {_target(change): change for change in changes if change.at.place not in sites}
    of_any_job = [change for target, change in by_target.items() if isinstance(target, Unknown)]
    return [_after(job, by_target, of_any_job) for job in jobs]


def _target(change: PythonJob) -> object:
    """Where the job that it changes is added, or else that job's id."""
    if isinstance(change.task_value, CallResult):
        return change.task_value.at.location
    return change.name


def _after(job: PythonJob, by_target: dict[object, PythonJob], of_any_job: list[PythonJob]) -> PythonJob:
    if job.schedule.unknown:
        return job
    change = by_target.get(job.at.location) or by_target.get(job.listed_name)
    if change:
        reason = f"it starts as {job.schedule.describe()}, and {change.at.place} reschedules it"
        return replace(job, schedule=ScheduleSpec(job.schedule.dialect, Unknown(UnknownKind.CHANGED, reason)))
    for change in of_any_job:
        if not change.instance or not job.instance or change.instance == job.instance:
            return job.with_caveat(f"{change.at.place} may reschedule it")
    return job


def _on_scheduler(call: CallSite) -> PythonJob | None:
    """`scheduler.reschedule_job("bill", ...)`. Flask's calls the argument `id`."""
    return _change(call, job_id=call.arguments.get("job_id", 0) or call.arguments.get("id"))


def _on_job(call: CallSite) -> PythonJob | None:
    """`job.reschedule(...)`, where the job is what `add_job` or `get_job` returned."""
    if not call.receiver:
        return None
    match non_null_alternatives(call.receiver.value):
        case [CallResult() as job] if job.made_by.endswith(".add_job"):
            return _change(call, added=job)
        case [CallResult() as job] if job.made_by.endswith(".get_job"):
            return _change(call, job_id=job.arguments.get("job_id", 0))
    if "job" in last_name(call.receiver.node).lower():
        return _change(call, job_id=call.receiver.unknown())
    return None


def _change(call: CallSite, job_id: Value = None, added: CallResult | None = None) -> PythonJob | None:
    """A change has the form of a job so that it is followed through wrappers, with its id in the schedule's place."""
    if call.name.startswith("modify") and not call.arguments.find("trigger"):
        return None
    name = as_text(job_id, call.at)
    return PythonJob(
        at=call.at,
        via=call.name,
        scheduler=APSCHEDULER,
        schedule=ScheduleSpec(None, name or ""),
        name=name,
        task=call.at.with_value(added),
        instance=instance_of(call),
    )
