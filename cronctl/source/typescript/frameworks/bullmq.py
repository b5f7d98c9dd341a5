"""BullMQ's `upsertJobScheduler`, and `add` with `repeat` in BullMQ and Bull. The queue is the lane."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from tree_sitter import Node

from cronctl import rules, schedulers
from cronctl.source.spec import JobSpec, Unknown, UnknownKind
from cronctl.source.typescript.faults import rejected, with_fault
from cronctl.source.typescript.lang.callers import callers
from cronctl.source.typescript.lang.conditions import condition_of
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.loops import looped_over
from cronctl.source.typescript.lang.operators import as_text
from cronctl.source.typescript.lang.references import uses
from cronctl.source.typescript.lang.syntax import (
    CHOICES,
    FUNCTIONS,
    TRANSPARENT,
    argument_nodes,
    call_of,
    call_taking,
    called_name,
    excerpt,
    field,
    offsets,
    receiver,
    text,
)
from cronctl.source.typescript.lang.values import (
    NO_FRAMES,
    Expression,
    External,
    Frames,
    Instance,
    Record,
    Value,
    derived_from,
    object_if_set,
)
from cronctl.source.typescript.options import JobOptions
from cronctl.source.typescript.sites import Library, Site, Slot, Source

PACKAGES = ("bullmq", "bull", "@nestjs/bullmq", "@nestjs/bull", "@taskforcesh/bullmq-pro")
REPEAT_KEYS = {
    "pattern": "pattern",
    "cron": "cron",
    "every": "every",
    "timezone": "tz",
    "utc": "utc",
    "key": "key",
    "repeat_id": "jobId",
    "end": "endDate",
}
ALL_REPEAT_KEYS = {
    *REPEAT_KEYS.values(),
    *("limit", "count", "immediately", "offset", "prevMillis", "nthDayOfWeek", "startDate", "currentDate"),
}
CONTAINERS = {*TRANSPARENT, *CHOICES, "object", "pair", "array", "spread_element"}
ADDS_NOTHING = re.compile(r"(?i)remove|delete|^get|^find|^(?:log|debug|info|warn|error|verbose|stringify)$")
IMPORTED = re.compile(rb"""['"](?:@nestjs/)?(bull|bullmq)['"]""")
NAMELESS = "__default__"  # what Bull calls a job that is added without a name
FIRST_TO_IGNORE_UTC = (6, 0, 0)
FIRST_TO_USE_KEY = (5, 10, 0)
FIRST_TO_IGNORE_REPEAT = (6, 0, 0)
FIRST_ON_CRON_PARSER_5 = (6, 0, 0)
LOOPS = {"for_statement", "for_in_statement"}
MAX_ALIAS_DEPTH = 3


class QueueSite(Site):
    def options(self, frames: Frames = NO_FRAMES) -> JobOptions:
        options = super().options(frames)
        pattern = options["schedule"] = options["pattern"]
        if pattern is None or (isinstance(pattern, Unknown) and isinstance(options["cron"], str)):
            options["schedule"] = options["cron"]
        options["timezone"] = self._zone(options["timezone"], options.pop("utc"))
        options["lane"] = self._queue_name(options["lane"])
        return options

    def key_space(self, spec: JobSpec, options: JobOptions) -> str | None:
        """A repeatable job without a `key` is known by its name, id, end, zone and schedule, and not by its data."""
        if not isinstance(spec.lane, str) or self.via not in ("upsertJobScheduler", "add"):
            return None
        if self.via == "upsertJobScheduler" or self.slots["name"].key == "key":
            return f"queue {spec.lane}"
        job_id = options["job_id"] or options["repeat_id"]
        parts = [options["schedule"] or options["every"], options["timezone"], job_id, options["end"]]
        if not all(isinstance(part, str | float | None) for part in parts) or (options["key"] and self._may_use_key()):
            return None
        return f"queue {spec.lane} at {', '.join(str(as_text(part)) for part in parts if part)}"

    def checked(self, spec: JobSpec, options: JobOptions) -> JobSpec:
        rejection = self._rejection(options)
        if rejection:
            return rejected(spec, "throw", *rejection, is_proved=True)
        is_old = self._is_bull() or self.packages.is_before(self.path, "bullmq", FIRST_ON_CRON_PARSER_5)
        if is_old and isinstance(spec.schedule, str):
            spec = replace(spec, dialect=schedulers.older_bullmq_dialect(spec.schedule) or spec.dialect)
        if self.via != "add":
            return spec
        if self._is_added_in_loop(spec):
            message = "each turn of a loop adds {jobs} under the same key"
            why = "jobs that differ only in their data are one schedule, so only one of them runs"
            spec = with_fault(spec, rules.DUPLICATE_NAME, message, why, "give each its own `jobId`", is_proved=False)
        return self._with_version_checked(spec)

    def _rejection(self, options: JobOptions) -> tuple[str, str] | None:
        """Why the library throws, and what to do."""
        given = {key for key in ("pattern", "cron", "every") if isinstance(options[key], str | float) and options[key]}
        if self._is_bull() and "pattern" in given and options["cron"] is None and options["every"] is None:
            return "Bull has no `repeat.pattern`, which is BullMQ's", "write `cron` for `pattern`"
        own = "cron" if self._is_bull() else "pattern"
        if self.via in ("add", "upsertJobScheduler") and given >= {own, "every"}:
            return f"a job takes `{own}` or `every`, and not both", "remove one of them"
        return None

    def _with_version_checked(self, spec: JobSpec) -> JobSpec:
        repeats = self.packages.is_before(self.path, "bullmq", FIRST_TO_IGNORE_REPEAT)
        if repeats or self._is_bull() or not self.packages.wanted_range(self.path, "bullmq"):
            return spec
        why = "from version 6 on, BullMQ ignores `repeat` on `add`"
        is_bullmq = not self.packages.wanted_range(self.path, "bull") or b"bullmq" in self.call.file.data
        is_proved = repeats is False and is_bullmq
        return rejected(spec, "run only once", why, "use upsertJobScheduler()", is_proved=is_proved)

    def _is_bull(self) -> bool:
        """Its file imports Bull and not BullMQ, or the project depends on Bull alone."""
        imported = _imported(self.call.file.data)
        if len(imported) == 1:
            return imported == {b"bull"}
        return _has_only_bull(self.evaluator, self.call)

    def _may_use_key(self) -> bool:
        return not self._is_bull() and not _ignores_key(self.evaluator, self.call)

    def _is_added_in_loop(self, spec: JobSpec) -> bool:
        """`for (const region of regions) queue.add('digest', { region }, { repeat })`, with a key that is constant."""
        options = self.options()
        is_constant = isinstance(options["name"], str) and isinstance(options["lane"], str)
        if not is_constant or not self.key_space(spec, options):
            return False
        for outer in self.call.file.ancestors(self.call.node):
            if outer.type in LOOPS or looped_over(self.call._replace(node=outer)):
                return not condition_of(self.call)
            if outer.type in FUNCTIONS:
                break
        return False

    def runs_as(self, spec: JobSpec) -> tuple[str, ...] | None:
        if spec.name is not None:
            return None
        if self.via == "add" and isinstance(spec.lane, str):
            return (NAMELESS,)
        return ()

    def _zone(self, zone: Value, utc: Value) -> Value:
        """`utc: true` wins over `tz` in Bull and up to BullMQ 5. BullMQ 6 ignores it."""
        if not utc or zone == "UTC":
            return zone
        takes_utc = self.packages.is_before(self.path, "bullmq", FIRST_TO_IGNORE_UTC)
        if takes_utc is False:
            return zone
        if isinstance(utc, Unknown):
            return zone or derived_from(utc)
        is_bull = not self.packages.versions(self.path, "bullmq") and self.packages.versions(self.path, "bull")
        if is_bull or takes_utc:
            return "UTC"
        return Unknown(UnknownKind.EXTERNAL, "`utc: true` is ignored from BullMQ 6 on, and the version is not known")

    def _queue_name(self, queue: Value) -> Value:
        made = object_if_set(queue)
        if isinstance(made, Instance) and isinstance(made.of, External):  # new Queue('mail')
            name = self.evaluator.resolve(made.arguments, "0")
            return "default" if name is None else name
        reason = f"the queue behind {excerpt(receiver(self.call.node))} was not found"
        if isinstance(queue, Unknown):
            return Unknown(queue.kind, reason, needs=queue.needs)
        return Unknown(UnknownKind.COMPUTED, reason)


@lru_cache(maxsize=1)  # each job of a file asks
def _imported(data: bytes) -> set[bytes]:
    return set(IMPORTED.findall(data))


def _find(source: Source) -> Iterator[Site]:
    yield from _job_schedulers(source)
    evaluator, file = source
    for offset in offsets(file.data, b"repeat"):
        key = file.at(offset)
        if key.type == "string_fragment" and text(key) == "repeat":  # { 'repeat': ... }
            key = key.parent or key
        yield from _repeatable_jobs(evaluator, Expression(file, key))


def _site(
    evaluator: Evaluator, call: Expression, via: str, repeat: Expression, name: Slot, options: Expression | None = None
) -> Site:
    slots = {option: Slot(repeat, key) for option, key in REPEAT_KEYS.items()}
    slots |= {"name": name, "job_id": Slot(options, "jobId"), "lane": Slot(call.at(receiver(call.node)))}
    return QueueSite(evaluator, call, via, schedulers.BULLMQ, slots)


def _job_schedulers(source: Source) -> Iterator[Site]:
    evaluator, file = source
    for node in file.occurrences("upsertJobScheduler"):
        call = call_of(node)
        if call is None:
            continue
        at = Expression(file, call)
        name, repeat = at.argument(0), at.argument(1)
        if name and not repeat and name.node.type == "spread_element":  # upsertJobScheduler(...given)
            repeat = name
        if repeat:
            yield _site(evaluator, at, "upsertJobScheduler", repeat, Slot(name))


def _repeatable_jobs(evaluator: Evaluator, key: Expression) -> Iterator[Site]:
    """`repeat` is also an option of animations and calendars, so it must hold a schedule or go to a queue."""
    holder, repeat = map(key.at, _holder_and_value(key.node))
    if not holder or not repeat:
        return
    value = evaluator.resolve(repeat)
    is_sure = False
    if isinstance(value, Record) and not value.fields.keys().isdisjoint(("pattern", "cron", "every")):
        has_library = any(evaluator.program.packages.wanted_range(key.file.path, name) for name in PACKAGES)
        is_sure = has_library and value.fields.keys() <= ALL_REPEAT_KEYS
    elif not (isinstance(value, Unknown) or (isinstance(value, Record) and value.rest)):  # { repeat: 3 }
        return
    calls = list(_calls_taking(evaluator, holder))
    if is_sure and not calls:  # the options go where they cannot be followed, so the job is listed at its key
        calls = [key]
    for call in calls:
        method = called_name(call.node)
        if ADDS_NOTHING.search(method) or _is_job_data(evaluator, call, holder.node):
            continue
        if is_sure or (method.startswith("add") and _may_be_queue(evaluator, call)):
            name = _name_slot(evaluator, call, repeat, key)
            yield _site(evaluator, call, method or "repeat", repeat, name, call.argument(2) or call.argument(1))


def _holder_and_value(key: Node) -> tuple[Node | None, Node | None]:
    """The object that gets a `repeat`, and its value."""
    parent = key.parent
    if key.type == "shorthand_property_identifier":  # { repeat }
        return parent, key
    if parent and parent.type == "pair" and field(parent, "key") == key:  # { repeat: x }
        return parent.parent, field(parent, "value")
    if parent and parent.type == "member_expression" and field(parent.parent, "left") == parent:  # options.repeat = x
        return field(parent, "object"), field(parent.parent, "right")
    return None, None


def _calls_taking(evaluator: Evaluator, options: Expression, depth: int = 0) -> Iterator[Expression]:
    """The calls that an object ends up in, through variables and return values."""
    file = options.file
    outer = next(outer for outer in file.ancestors(options.node) if outer.type not in CONTAINERS)
    if outer.type == "arguments" and outer.parent:  # queue.add(name, data, { repeat })
        yield Expression(file, outer.parent)
        return
    if depth >= MAX_ALIAS_DEPTH:
        return
    onward: list[Expression] = []
    if outer.type == "arrow_function":  # () => ({ repeat })
        onward = _results_of(evaluator, Expression(file, outer))
    elif outer.type == "return_statement":  # return { repeat }
        onward = _results_of(evaluator, Expression(file, file.enclosing(outer, FUNCTIONS) or outer))
    elif outer.type == "variable_declarator" or (depth == 0 and options.node.type == "identifier"):
        variable = file.binding_of(outer) or file.lookup(options.node)  # const o = { repeat }, or o.repeat = x
        if variable:
            onward = uses(evaluator, variable)
    for use in onward:
        yield from _calls_taking(evaluator, use, depth + 1)


def _results_of(evaluator: Evaluator, function: Expression) -> list[Expression]:
    """The expressions that get what a function returns."""
    mapping = call_taking(function.node)  # jobs.map((job) => ({ repeat }))
    if mapping:
        return [Expression(function.file, mapping)]
    return list(callers(evaluator, function))


def _is_job_data(evaluator: Evaluator, call: Expression, holder: Node) -> bool:
    """`add('name', { repeat })`. Only Bull's nameless `add(data, options)` has its options second."""
    is_second = called_name(call.node) == "add" and argument_nodes(call.node)[1:2] == [holder]
    return is_second and isinstance(evaluator.resolve(call.argument(0)), str) and _is_queue(evaluator, call)


def _is_queue(evaluator: Evaluator, call: Expression) -> bool:
    queue = evaluator.value(call.at(receiver(call.node)))
    return isinstance(queue, Instance) and isinstance(queue.of, External) and queue.of.package in PACKAGES


def _ignores_key(evaluator: Evaluator, call: Expression) -> bool:
    is_early = evaluator.program.packages.is_before(call.file.path, "bullmq", FIRST_TO_USE_KEY)
    return bool(is_early) or _has_only_bull(evaluator, call)


def _has_only_bull(evaluator: Evaluator, call: Expression) -> bool:
    packages = evaluator.program.packages
    path = call.file.path
    return bool(packages.wanted_range(path, "bull") and not packages.wanted_range(path, "bullmq"))


def _may_be_queue(evaluator: Evaluator, call: Expression) -> bool:
    is_named_queue = "queue" in text(receiver(call.node)).lower()  # this.mailQueue.add(...)
    return is_named_queue or b"bull" in call.file.data or _is_queue(evaluator, call)


def _name_slot(evaluator: Evaluator, call: Expression, repeat: Expression, key: Expression) -> Slot:
    """From BullMQ 5.10 on, `repeat.key` is the id. Otherwise Redis knows the job by its name, which Bull may omit."""
    value = evaluator.resolve(repeat)
    has_key = isinstance(value, Record) and "key" in value.fields and "cron" not in value.fields  # `cron` is Bull's
    if has_key and not _ignores_key(evaluator, call):
        return Slot(repeat, "key")
    if call.argument(2) or isinstance(evaluator.resolve(call.argument(0)), str):  # add('name', data, { repeat })
        return Slot(call.argument(0))
    objects = [outer for outer in key.file.ancestors(key.node) if outer.type == "object"]
    if len(objects) > 1:  # addBulk([{ name, opts: { repeat } }])
        return Slot(key.at(objects[1]), "name")
    return Slot(None)


LIBRARY = Library(
    title="BullMQ",
    packages=PACKAGES,
    trigger_words=(b"upsertJobScheduler", b"repeat"),
    patterns=(re.compile(rb"upsertJobScheduler"), re.compile(rb"""repeat['"]?\s*(?:[:,}]|=[^=])""")),
    declaration=re.compile(rb"upsertJobScheduler\s*[(<]|repeat\s*:\s*\{"),
    injectors={"InjectQueue": External("bullmq", ("Queue",))},
    find=_find,
)
