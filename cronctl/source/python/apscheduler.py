"""APScheduler 3's `add_job` and `scheduled_job`, with the spellings of its Flask and Django packages."""

from collections.abc import Iterator
from dataclasses import replace

from cronctl.source.python import settings
from cronctl.source.python.apscheduler_changes import rescheduled
from cronctl.source.python.apscheduler_zone import LIBRARIES, made_at, scheduler_zone, schedulers
from cronctl.source.python.crontabs import cron_trigger, interval_trigger, is_one_shot, schedule_object
from cronctl.source.python.drafts import Draft, Found, When
from cronctl.source.python.flow import iterated
from cronctl.source.python.modules import Project
from cronctl.source.python.sites import Call, declared_by
from cronctl.source.python.syntax import last_name, line, statement_list, text
from cronctl.source.python.values import Arguments, Definition, Expr, Table, Unknown, Value, as_text, as_unknown, plain

OTHER_VERSIONS = ("add_schedule", "cron_schedule", "interval_schedule", "add_cron_job", "add_interval_job")
TRIGGERS = {"cron": cron_trigger, "interval": interval_trigger}


def find(project: Project) -> list[Found]:
    found = declared_by(project, "add_job", _added) + declared_by(project, "scheduled_job", _decorated)
    if project.holding("apscheduler"):
        found += [job for name in OTHER_VERSIONS for job in declared_by(project, name, _of_another_version)]
    if project.holding("django_apscheduler"):
        found += declared_by(project, "register_job", _registered)
    if project.holding("flask_apscheduler"):
        found += [*declared_by(project, "task", _flask_task), *_flask_listed(project)]
    return rescheduled(project, found) if found else []


def _added(call: Call) -> Draft | None:
    arguments = call.arguments
    by_keyword = arguments.find("trigger") and len(arguments.positional.known) == 2
    if by_keyword or (arguments.find("func") and arguments.positional.known):
        # Flask-APScheduler's is add_job(id, func, trigger=...).
        return _draft(call, "add_job", arguments.get("trigger"), arguments.find("func", 1), arguments.get("id", 0))
    task = arguments.find("func", 0) or call.at.holding(arguments.get("func", 0))
    name = arguments.get("id", 4) or arguments.get("name", 5)
    return _draft(call, "add_job", arguments.get("trigger", 1), task, name)


def _decorated(call: Call) -> Draft | None:
    name = call.arguments.get("id", 3) or call.arguments.get("name", 4)
    return _draft(call, f"@{last_name(call.at.node)}", call.arguments.get("trigger", 0), call.target, name)


def _of_another_version(call: Call) -> Draft | None:
    if not schedulers(call.receiver) and (
        isinstance(call.callee, Definition) or b"apscheduler" not in call.at.module.source
    ):
        return None
    via = last_name(call.at.node)
    when = When("apscheduler", unknown=Unknown(f"`{via}` is not from APScheduler 3, the version that cronctl reads"))
    task = call.target or next(iter(call.arguments.positional.known), call.at.holding(None))
    return Draft(via=via, when=when, task=task, name=as_text(call.arguments.get("id"), call.at))


def _registered(call: Call) -> Draft | None:
    """django-apscheduler's `@register_job(scheduler, trigger, ...)`."""
    if not call.library_name.startswith("django_apscheduler."):
        return None
    return _draft(call, "@register_job", call.arguments.get("trigger", 1), call.target, call.arguments.get("id"))


def _flask_task(call: Call) -> Draft | None:
    is_flasks = schedulers(call.receiver) or plain(call.arguments.get("trigger", 0)) in ("cron", "interval")
    return _decorated(call) if call.target and is_flasks else None


def _flask_listed(project: Project) -> Iterator[Found]:
    for setting in ("JOBS", "SCHEDULER_JOBS"):
        for _, value in settings.given(project, setting):
            for item in iterated(value).known:
                if isinstance(job := item.value, Table) and "func" in job.by_key:
                    call = Call(item, None, Arguments(keywords=job), item)
                    if draft := _draft(call, setting, job.get("trigger"), job.by_key["func"], job.get("id")):
                        yield Found(item, draft)


def _draft(call: Call, via: str, trigger: Value, task: Expr | None, name: Value) -> Draft | None:
    if not (when := _when(call, plain(trigger))):
        return None
    written = call.arguments.find("next_run_time")
    is_paused = written is not None and written.value is None
    has_id = isinstance(plain(call.arguments.get("id")), str) and call.at == call.site and call.receiver
    block = f"{call.at.module.path}:{line(statement_list(call.at.node))}"
    return Draft(
        via=via,
        when=when,
        task=task,
        name=as_text(name, call.at),
        scheduler=made_at(call),
        key_space=f"{text(call.receiver.node)} in {block}" if has_id and call.receiver else None,
        why_unregistered="it is added paused, with `next_run_time=None`" if is_paused else None,
    )


def _when(call: Call, trigger: Value) -> When | None:
    """None for a job that runs once, and for another library's `add_job`."""
    keywords = call.arguments.keywords
    if isinstance(trigger, Table):
        keywords = keywords.updated(trigger)
        trigger = trigger.get("type")
    if isinstance(trigger, str) and trigger in TRIGGERS:
        when = TRIGGERS[trigger](Arguments(keywords=keywords), call.at)
        has_zone = when.timezone or keywords.by_key.get("timezone")
        return when if has_zone else replace(when, timezone=scheduler_zone(call))
    if (made := schedule_object(trigger)) and made.dialect != "celery":
        return made
    written = call.arguments.find("trigger", 1)
    if trigger is None and written and written.node.type == "attribute":
        trigger = written.unknown()  # an attribute that starts as None is set later
    if is_one_shot(trigger):
        return None
    return When("apscheduler", unknown=as_unknown(trigger, call.at), is_guess=not _is_scheduler(call))


def _is_scheduler(call: Call) -> bool:
    """Whether a call whose trigger says nothing is APScheduler's."""
    if schedulers(call.receiver) or call.library_name.startswith(LIBRARIES):
        return True
    if isinstance(call.callee, Definition) or not call.at.module.project.holding("apscheduler"):
        return False
    receiver = text(call.receiver.node) if call.receiver else ""
    return call.arguments.find("trigger") is not None or "sched" in receiver.lower() or receiver == "super()"
