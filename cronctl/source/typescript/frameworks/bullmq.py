"""BullMQ's `upsertJobScheduler`, and `add` with `repeat` in BullMQ and Bull. The queue is the lane."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl.source.typescript.lang.calls import Site, Slot, callers
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.references import uses
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import (
    FUNCTIONS,
    TRANSPARENT,
    call_of,
    called_name,
    callee,
    children,
    field,
    offsets,
    text,
)
from cronctl.source.typescript.lang.values import Expression, External, Instance, Record, Unknown

KEYS = {"schedule": "pattern", "schedule:bull": "cron", "every": "every", "timezone": "tz", "utc": "utc"}
REPEAT_OPTIONS = {
    *KEYS.values(),
    *("key", "jobId", "limit", "count", "immediately", "offset", "prevMillis", "nthDayOfWeek"),
    *("startDate", "endDate", "currentDate"),
}
PACKAGES = ("bullmq", "bull", "@nestjs/bullmq", "@nestjs/bull", "@taskforcesh/bullmq-pro")
OPTIONS = {*TRANSPARENT, "object", "pair", "array", "spread_element", "ternary_expression", "binary_expression"}
ADDS_NOTHING = re.compile(r"(?i)remove|delete|^get|^find|^(?:log|debug|info|warn|error|verbose|stringify)$")
MAX_HOPS = 3


def sites(evaluator: Evaluator, file: File) -> Iterator[Site]:
    for node in file.occurrences("upsertJobScheduler"):
        call = call_of(node)
        given = children(field(call, "arguments"))
        given += [spread for spread in given if spread.type == "spread_element"]  # it stands for the rest too
        if call and len(given) > 1:
            at = Expression(file, call)
            slots = _slots(at, Expression(file, given[1])) | {"name": Slot(at.at(given[0]))}
            yield Site(at, "upsertJobScheduler", "bullmq", slots, name_is_key=True)
    for node in map(file.at, offsets(file.data, b"repeat")):
        key = node.parent if node.type == "string_fragment" and text(node) == "repeat" else node
        yield from _repeated(evaluator, Expression(file, key or node))


def _slots(call: Expression, repeat: Expression) -> dict[str, Slot]:
    slots = {role: Slot(repeat, (key,)) for role, key in KEYS.items()}
    return slots | {"lane": Slot(call.at(field(callee(call.node), "object")))}


def _repeated(evaluator: Evaluator, key: Expression) -> Iterator[Site]:
    """`repeat` is also an option of animations and calendars, so it must hold a schedule or go to a queue."""
    holder, value = _option(key.node)
    if not holder or not value:
        return
    repeat = Expression(key.file, value)
    known = evaluator.resolve(repeat)
    has_schedule = isinstance(known, Record) and not known.fields.keys().isdisjoint(("pattern", "cron", "every"))
    if not (has_schedule or isinstance(known, Unknown) or (isinstance(known, Record) and known.rest)):
        return
    has_bull = any(evaluator.program.packages.wanted_range(key.file.path, name) for name in PACKAGES)
    is_sure = has_schedule and has_bull and isinstance(known, Record) and known.fields.keys() <= REPEAT_OPTIONS
    calls = list(_receivers(evaluator, key._replace(node=holder)))
    for call in calls or [key] * is_sure:
        name = called_name(call.node)
        if ADDS_NOTHING.search(name) or _is_data(evaluator, call, holder):
            continue
        if is_sure or (name.startswith("add") and _is_queue(evaluator, call)):
            yield Site(call, name or "repeat", "bullmq", _slots(call, repeat) | _names(evaluator, call, repeat, key))


def _option(key: Node) -> tuple[Node | None, Node | None]:
    """The object that gets a `repeat`, and its value: `{ repeat }`, `{ repeat: x }` or `options.repeat = x`."""
    parent = key.parent
    if key.type == "shorthand_property_identifier":
        return parent, key
    if parent and parent.type == "pair" and field(parent, "key") == key:
        return parent.parent, field(parent, "value")
    if parent and parent.type == "member_expression" and field(parent.parent, "left") == parent:
        return field(parent, "object"), field(parent.parent, "right")
    return None, None


def _receivers(evaluator: Evaluator, options: Expression, hops: int = 0) -> Iterator[Expression]:
    """The calls that an object ends up in, through variables and return values."""
    file = options.file
    outer = next(outer for outer in file.ancestors(options.node) if outer.type not in OPTIONS)
    onward: list[Expression] = []
    if outer.type == "arguments" and outer.parent:
        yield Expression(file, outer.parent)
    elif outer.type in ("return_statement", "arrow_function"):
        function = outer if outer.type == "arrow_function" else file.enclosing(outer, FUNCTIONS) or outer
        is_mapped = function.parent and function.parent.type == "arguments" and function.parent.parent
        onward = [Expression(file, is_mapped)] if is_mapped else list(callers(evaluator, Expression(file, function)))
    elif outer.type == "variable_declarator" or (hops == 0 and options.node.type == "identifier"):
        binding = file.binding_of(outer) or file.lookup(options.node)
        onward = uses(evaluator, binding) if binding else []
    for use in onward if hops < MAX_HOPS else ():
        yield from _receivers(evaluator, use, hops + 1)


def _is_data(evaluator: Evaluator, call: Expression, holder: Node) -> bool:
    """`add(name, data)`. Only Bull's nameless `add(data, options)` has its options second."""
    given = children(field(call.node, "arguments"))
    is_second = called_name(call.node) == "add" and given[1:2] == [holder]
    return is_second and isinstance(evaluator.resolve(call.at(given[0])), str) and _is_made_queue(evaluator, call)


def _is_made_queue(evaluator: Evaluator, call: Expression) -> bool:
    queue = evaluator.value(call.at(field(callee(call.node), "object")))
    return isinstance(queue, Instance) and isinstance(queue.of, External) and queue.of.package in PACKAGES


def _is_queue(evaluator: Evaluator, call: Expression) -> bool:
    is_named = "queue" in text(field(callee(call.node), "object")).lower()
    return is_named or b"bull" in call.file.data or _is_made_queue(evaluator, call)


def _names(evaluator: Evaluator, call: Expression, repeat: Expression, key: Expression) -> dict[str, Slot]:
    """`repeat.key` is the scheduler's id. Without one, Redis knows it by the job's name, which Bull may omit."""
    if isinstance(known := evaluator.resolve(repeat), Record) and "key" in known.fields:
        return {"name": Slot(repeat, ("key",))}
    given = children(field(call.node, "arguments"))
    if given and (len(given) > 2 or isinstance(evaluator.resolve(call.at(given[0])), str)):
        return {"name": Slot(call.at(given[0]))}
    entries = [outer for outer in key.file.ancestors(key.node) if outer.type == "object"]  # as in addBulk
    return {"name": Slot(key.at(entries[1]), ("name",))} if len(entries) > 1 else {}
