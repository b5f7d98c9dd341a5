"""APScheduler 3's `add_job` and `scheduled_job`, with the spellings of its Flask and Django packages."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cronctl.source.python import settings
from cronctl.source.python.arguments import arguments_of
from cronctl.source.python.attributes import library_of
from cronctl.source.python.crontabs import cron_trigger, interval_trigger, is_one_shot, schedule_object
from cronctl.source.python.drafts import Draft, Found, Text, When
from cronctl.source.python.flow import iterated
from cronctl.source.python.modules import Module, Project
from cronctl.source.python.sites import Call, declared_by
from cronctl.source.python.syntax import call_of, last_name, line, part, reference, statement_list, text
from cronctl.source.python.uses import calls
from cronctl.source.python.values import (
    Arguments,
    Definition,
    Expr,
    Made,
    Table,
    Unknown,
    Value,
    as_text,
    as_unknown,
    options,
    plain,
)
from cronctl.source.python.zones import agreed, zone_name

LIBRARIES = ("apscheduler.", "flask_apscheduler.")
CONFIGURES = re.compile(rb"\.configure\(|\.timezone *=")
OTHER_VERSIONS = ("add_schedule", "cron_schedule", "interval_schedule", "add_cron_job", "add_interval_job")
TRIGGERS = {"cron": cron_trigger, "interval": interval_trigger}
SCHEDULERS = [
    f"{kind}Scheduler" for kind in ("AsyncIO", "Background", "Blocking", "Gevent", "Qt", "Tornado", "Twisted")
]


def find(project: Project) -> list[Found]:
    found = declared_by(project, "add_job", _added) + declared_by(project, "scheduled_job", _decorated)
    if project.holding("apscheduler"):
        found += [job for name in OTHER_VERSIONS for job in declared_by(project, name, _of_another_version)]
    if project.holding("django_apscheduler"):
        found += declared_by(project, "register_job", _registered)
    if project.holding("flask_apscheduler"):
        found += [*declared_by(project, "task", _flask_task), *_flask_listed(project)]
    return found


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
    if not _instances(call.receiver) and (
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
    is_flasks = _instances(call.receiver) or plain(call.arguments.get("trigger", 0)) in ("cron", "interval")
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
        return when if has_zone else replace(when, timezone=_scheduler_zone(call))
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
    if _instances(call.receiver) or call.library_name.startswith(LIBRARIES):
        return True
    if isinstance(call.callee, Definition) or not call.at.module.project.holding("apscheduler"):
        return False
    receiver = text(call.receiver.node) if call.receiver else ""
    return call.arguments.find("trigger") is not None or "sched" in receiver.lower() or receiver == "super()"


def _instances(receiver: Expr | None) -> list[Made]:
    choices = [choice for choice in options(receiver.value) if choice is not None] if receiver else []
    made = [choice for choice in choices if isinstance(choice, Made) and library_of(choice).startswith(LIBRARIES)]
    return made if len(made) == len(choices) else []


def _scheduler_zone(call: Call) -> Text:
    """The zone of the scheduler that is called or, where that cannot be told, of all the project's schedulers."""
    project = call.at.module.project
    instances = _instances(call.receiver)
    later = [
        (path, zone)
        for path, zone, receivers in project.once(_configured_zones, project)
        if not receivers or not instances or any(made.at == other.at for made in receivers for other in instances)
    ]
    if later:
        return agreed(later, call.at)
    if instances and all(made.maker.startswith("apscheduler.") for made in instances):
        return agreed(((call.at.module.path, _zone_given(made.arguments, made.at)) for made in instances), call.at)
    if instances and not instances[0].maker:
        return _subclass_zone(instances[0])
    if made_anywhere := project.once(_constructed_zones, project):
        return agreed(made_anywhere, call.at)
    return None if instances or call.callee is None else Unknown("its scheduler is made outside the project")


def _subclass_zone(instance: Made) -> Text:
    kind = instance.callee
    if isinstance(kind, Definition) and "timezone" in text(kind.at.node):
        return instance.at.unknown("may set a zone of its own")
    return _zone_given(instance.arguments, instance.at)


def _zone_given(arguments: Arguments, at: Expr) -> Text:
    config = arguments.get("gconfig", 0)
    in_config = config.get("apscheduler.timezone") if isinstance(config, Table) else config
    return zone_name(arguments.get("timezone") or in_config, at)


def _constructed_zones(project: Project) -> list[tuple[str, Text]]:
    made = [instance for name in SCHEDULERS for call in calls(project, name) for instance in _instances(call)]
    return [(instance.at.module.path, _zone_given(instance.arguments, instance.at)) for instance in made]


def _configured_zones(project: Project) -> list[tuple[str, Text, list[Made]]]:
    """The zones that are set after construction, each with the schedulers that it is known to be for."""
    found: list[tuple[str, Text, list[Made]]] = []
    for path in project.holding("chedule"):
        for receiver, zone in _configurations(project.module(path)) if CONFIGURES.search(project.sources[path]) else ():
            if (instances := _instances(receiver)) or "sched" in text(receiver.node).lower():
                found.append((path, zone, instances))
    for _, value in settings.given(project, "SCHEDULER_TIMEZONE") if project.holding("flask_apscheduler") else ():
        found.append((value.module.path, zone_name(value.value, value), []))
    return found


def _configurations(module: Module) -> Iterator[tuple[Expr, Text]]:
    for name in (*module.mentions("configure"), *module.mentions("timezone")):
        target = module.frame.at(reference(name))
        if target.node.type != "attribute":
            continue
        if text(name) == "configure" and (call := call_of(target.node)):
            # `configure` starts afresh: without a zone, the constructor's is lost.
            yield target.part("object"), _zone_given(arguments_of(target.at(call)), target.at(call))
        elif (value := settings.value_given(target.at(name))) and text(part(target.node, "object")) != "self":
            yield target.part("object"), zone_name(value.value, value)
