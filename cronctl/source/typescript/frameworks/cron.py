"""Timers that are made by a call: `new CronJob`, `CronJob.from`, `addInterval`, and their like in other packages."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl.source.typescript.fields import looks_like_cron
from cronctl.source.typescript.lang.calls import Site, Slot
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import FUNCTIONS, call_of, called_name, callee, children, field, text, unwrap
from cronctl.source.typescript.lang.values import Expression, External, Record, Unknown

NAMES = ("CronJob", "from", "job", "schedule", "scheduleJob", "Cron")
RENAMED = re.compile(rb"(?:CronJob|Cron|schedule|scheduleJob)(?: as|:) ([\w$]+)")
IMPORTED_WHOLE = re.compile(rb"""(?:import|const|let|var) ([\w$]++) (?:= require\(|from )['"]cron""")
CRON_JOB = {External("cron", names) for names in [("CronJob",), ("CronJob", "from"), ("job",)]}
# The others are listed, so that none is missed, and have no dialect here. Each gives the position of its options.
OTHERS = {External("node-cron", ("schedule",)): 2, External("croner", ("Cron",)): 1, External("croner"): 1}
NODE_SCHEDULE = External("node-schedule", ("scheduleJob",))


def sites(evaluator: Evaluator, file: File) -> Iterator[Site]:
    aliases = [alias.decode() for pattern in (RENAMED, IMPORTED_WHOLE) for alias in pattern.findall(file.data)]
    for name in dict.fromkeys([*NAMES, *aliases]):
        for node in file.occurrences(name):
            if (call := call_of(node)) and (site := _site(evaluator, Expression(file, call))):
                yield site
    yield from _intervals(file)


def _site(evaluator: Evaluator, call: Expression) -> Site | None:
    engine = evaluator.value(call.at(callee(call.node)))
    if not isinstance(engine, External):
        return None
    given = dict(enumerate(map(call.at, children(field(call.node, "arguments")))))
    via = ("new " if call.node.type == "new_expression" else "") + (".".join(engine.names) or "Cron")
    if engine in CRON_JOB:
        slots = _cron_job_slots(evaluator, given, engine)
        key = _registry_name(call)
        return Site(call, via, "cron", slots | ({"name": Slot(key)} if key else {}), name_is_key=bool(key))
    if engine in OTHERS:
        options = given.get(OTHERS[engine])
        options = None if options and options.node.type in FUNCTIONS else options
        slots = {"schedule": Slot(given.get(0))} | {role: Slot(options, (role,)) for role in ("name", "timezone")}
        return Site(call, via, engine.package, slots) if len(given) > 1 else None
    if engine == NODE_SCHEDULE:
        named = len(given) > 2 and not looks_like_cron(evaluator.resolve(given[0]))
        rule = given.get(int(named))
        slots = {"schedule": Slot(rule), "name": Slot(given[0] if named else None)}
        if isinstance(evaluator.resolve(rule), Record) and evaluator.get(rule, "rule"):
            slots |= {"schedule": Slot(rule, ("rule",)), "timezone": Slot(rule, ("tz",))}
        return Site(call, via, engine.package, slots)
    return None


def _cron_job_slots(evaluator: Evaluator, given: dict[int, Expression | None], engine: External) -> dict[str, Slot]:
    first = evaluator.resolve(given.get(0))
    if isinstance(first, Record) or engine.names[-1] == "from" or (isinstance(first, Unknown) and len(given) == 1):
        keys = {"schedule": "cronTime", "timezone": "timeZone", "name": "name", "offset": "utcOffset"}
        return {role: Slot(given.get(0), (key,)) for role, key in keys.items()}
    return {"schedule": Slot(given.get(0)), "timezone": Slot(given.get(4)), "offset": Slot(given.get(7))}


def _registry_name(call: Expression) -> Expression | None:
    """The name under which the same function gives the job to SchedulerRegistry."""
    holder = call.node.parent
    variable = text(field(holder, "name") or field(holder, "left"))
    for node in call.file.occurrences("addCronJob", call.file.enclosing(call.node, FUNCTIONS)):
        adding = call_of(node)
        given = children(field(adding, "arguments"))
        job = unwrap(given[1]) if len(given) == 2 and given[1].start_byte >= call.node.start_byte else None
        if job and (job == call.node or text(job) == variable):
            return call.at(given[0])
    return None


def _intervals(file: File) -> Iterator[Site]:
    for node in file.occurrences("addInterval") if b"SchedulerRegistry" in file.data else ():
        call = call_of(node)
        if call and len(given := children(field(call, "arguments"))) == 2:
            at, timer = Expression(file, call), _made_by(file, given[1])
            period = children(field(timer, "arguments"))[1:] if timer and called_name(timer) == "setInterval" else []
            slots = {"name": Slot(at.at(given[0])), "every": Slot(at.at(period[0] if period else given[1]))}
            yield Site(at, "addInterval", "", slots, name_is_key=True)


def _made_by(file: File, argument: Node) -> Node | None:
    timer = unwrap(argument)
    if timer and timer.type == "identifier" and (binding := file.lookup(timer)):
        return unwrap(field(binding.node, "value"))
    return timer
