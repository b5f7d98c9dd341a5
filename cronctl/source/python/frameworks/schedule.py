"""The `schedule` package: `schedule.every(10).minutes.do(job)`, and `@repeat(every().day.at("10:30"))`."""

import re
from dataclasses import replace

from cronctl.jobs import State
from cronctl.schedulers import SCHEDULE
from cronctl.source.python.declarations import PythonFramework, PythonJob, ScheduleSpec, interval_schedule
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.classes import library_class
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import last_name
from cronctl.source.python.lang.values import Expr, Value, as_unknown
from cronctl.source.python.wrappers import declared_by
from cronctl.source.python.zones import zone_name
from cronctl.source.spec import Unknown, UnknownKind
from cronctl.text.units import SECONDS

UNIT_SECONDS = {unit.removesuffix("s"): seconds for unit, seconds in SECONDS.items()}
WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
AT = {
    "day": re.compile(r"(?P<hour>\d\d):(?P<minute>\d\d)(?::(?P<second>\d\d))?"),
    "hour": re.compile(r":?(?P<minute>\d\d)(?::(?P<second>\d\d))?"),
    "minute": re.compile(r":(?P<second>\d\d)"),
}
IMPORTS_IT = re.compile(rb"import schedule\b|from schedule ")
Chain = dict[str, Expr]  # each name in `every(2).days.at("10:30")`, with its call or attribute


def find(program: PythonProgram) -> list[PythonJob]:
    sources = (program.files.sources[path] for path in program.files.containing(" schedule"))
    if not any(map(IMPORTS_IT.search, sources)):  # `import schedule_meeting` has a trigger word too
        return []
    return declared_by(program, "do", _do) + declared_by(program, "repeat", _repeat)


def _do(call: CallSite) -> PythonJob | None:
    return _job(call, "do", call.receiver, call.arguments.find("job_func", 0))


def _repeat(call: CallSite) -> PythonJob | None:
    if call.external_name != "schedule.repeat":
        return None
    return _job(call, "@repeat", call.arguments.first(), call.decorated)


def _job(call: CallSite, via: str, described: Expr | None, task: Expr | None) -> PythonJob | None:
    chain = _chain(described)
    if "every" not in chain or not _is_the_librarys(CallSite.of(chain["every"])):
        return None
    job = PythonJob(at=call.at, via=via, scheduler=SCHEDULE, schedule=_schedule(chain, call.at), task=task)
    end = "until" in chain and CallSite.of(chain["until"]).arguments.find("until_time", 0)
    if end:  # every().hour.until("18:30")
        return replace(job, state=State.CONDITIONAL, condition=f"now < {end.text}")
    return job


def _chain(link: Expr | None) -> Chain:
    chain: Chain = {}
    while link and link.node.type in ("call", "attribute"):
        name = last_name(link.node)
        chain[name] = link
        if link.node.type == "call":
            link = link.field("function")
        if name == "every" or link.node.type != "attribute":
            break
        link = link.field("object")
    return chain


def _is_the_librarys(every: CallSite) -> bool:
    if every.external_name.startswith("schedule."):
        return True
    if not every.receiver:
        return False
    scheduler = every.receiver.value
    return isinstance(scheduler, Unknown) or library_class(scheduler).startswith("schedule.")


def _schedule(chain: Chain, at: Expr) -> ScheduleSpec:
    count = CallSite.of(chain["every"]).arguments.get("interval", 0) or 1
    weekday = next((str(number) for number, name in enumerate(WEEKDAYS) if name in chain), None)
    unit = next((name for name in UNIT_SECONDS if name in chain or f"{name}s" in chain), "week" if weekday else None)
    if unit is None or "to" in chain:  # every(5).to(10).minutes is random
        return ScheduleSpec("schedule", at.unknown("has no fixed interval", UnknownKind.COMPUTED))
    if not isinstance(count, int | float):
        return ScheduleSpec("schedule", as_unknown(count, at))
    if "at" not in chain or count != 1:
        return interval_schedule("schedule", count * UNIT_SECONDS[unit], at)

    arguments = CallSite.of(chain["at"]).arguments
    schedule = _at(arguments.get("time_str", 0), "day" if weekday else unit, weekday, chain["at"])
    return replace(schedule, timezone=zone_name(arguments.get("tz", 1), at))


def _at(time: Value, unit: str, weekday: str | None, at: Expr) -> ScheduleSpec:
    if not isinstance(time, str):
        return ScheduleSpec("schedule", as_unknown(time, at))
    parts = AT[unit].fullmatch(time) if unit in AT else None
    if not parts:
        return ScheduleSpec("schedule", "", invalid=f"`at({time!r})` is no time for this unit, and raises an error")
    given = {name: int(digits or 0) for name, digits in parts.groupdict().items()}
    cron = f"{given['second']} {given.get('minute', '*')} {given.get('hour', '*')} * * {weekday or '*'}"
    return ScheduleSpec("schedule", cron.removeprefix("0 "))


FRAMEWORK = PythonFramework(title="schedule", libraries=(), find=find)
