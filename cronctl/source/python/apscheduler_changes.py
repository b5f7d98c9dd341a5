"""The calls that give one of APScheduler's jobs another trigger."""

from cronctl.source.python.apscheduler_zone import made_at
from cronctl.source.python.drafts import Draft, Found, When
from cronctl.source.python.modules import Project
from cronctl.source.python.sites import Call, declared_by
from cronctl.source.python.syntax import last_name
from cronctl.source.python.values import Made, Unknown, Value, as_text, options


def rescheduled(project: Project, jobs: list[Found]) -> list[Found]:
    """A job that is named has no known schedule. A call that may mean any job is noted on them all."""
    changes = [found for name in ("reschedule_job", "modify_job") for found in declared_by(project, name, _by_id)]
    near = tuple(project.holding("apscheduler"))
    changes += [found for name in ("reschedule", "modify") for found in declared_by(project, name, _of_job, near)]
    named: dict[object, Found] = {}
    sites = {job.at.place for job in jobs}  # a wrapper that adds a job or else updates it gives one trigger to both
    for change in (change for change in changes if change.at.place not in sites):
        added = change.draft.task.value if change.draft.task else None
        named[(added.at.module, added.at.node) if isinstance(added, Made) else change.draft.name] = change
    open_ended = {change.draft.scheduler: change for target, change in named.items() if isinstance(target, Unknown)}

    def amended(job: Found) -> Found:
        when = job.draft.when
        if when.unknown:
            return job
        if change := named.get((job.at.module, job.at.node)) or named.get(job.name):
            reason = f"it starts as {when.words}, and {change.at.place} reschedules it"
            return job.amended(when=When(when.dialect, unknown=Unknown(reason)))
        own = job.draft.scheduler
        change = next((change for made, change in open_ended.items() if not made or not own or made == own), None)
        return job.noting(f"{change.at.place} may reschedule it") if change else job

    return list(map(amended, jobs))


def _by_id(call: Call) -> Draft | None:
    job_id = call.arguments.get("job_id", 0) or call.arguments.get("id")  # the second is Flask's
    return _change(call, job_id, None)


def _of_job(call: Call) -> Draft | None:
    """`job.reschedule(...)`, where the job is what `add_job` or `get_job` returned."""
    jobs = [job for job in options(call.receiver.value) if job is not None] if call.receiver else []
    if len(jobs) == 1 and isinstance(job := jobs[0], Made) and job.maker.endswith((".add_job", ".get_job")):
        is_added = job.maker.endswith(".add_job")
        return _change(call, None, job) if is_added else _change(call, job.arguments.get("job_id", 0), None)
    return (
        _change(call, Unknown(""), None) if call.receiver and "job" in last_name(call.receiver.node).lower() else None
    )


def _change(call: Call, job_id: Value, added: Made | None) -> Draft | None:
    if last_name(call.at.node).startswith("modify") and not call.arguments.find("trigger"):
        return None
    name = as_text(job_id, call.at)
    # An id that is a parameter is followed to the function's callers, as an unknown schedule is.
    when = When(None, unknown=name if isinstance(name, Unknown) else None)
    return Draft(via="", when=when, name=name, task=call.at.holding(added), scheduler=made_at(call))
