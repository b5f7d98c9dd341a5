"""Agenda: `agenda.every('5 minutes', 'sweep', data, { timezone })`, and `agenda.create('sweep').repeatEvery(...)`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cronctl import schedulers
from cronctl.source.spec import JobSpec, Unknown, UnknownKind
from cronctl.source.typescript.lang.syntax import call_of, callee, receiver, text
from cronctl.source.typescript.lang.values import NO_FRAMES, Expression, Frames, Record, Value
from cronctl.source.typescript.options import JobOptions, looks_like_cron
from cronctl.source.typescript.sites import Library, Site, Slot, Source

PACKAGES = ("agenda", "@hokify/agenda")
# As the package human-interval counts them.
UNIT_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400, "month": 30 * 86400}
NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
TERM = re.compile(rf"\s*(\d{{1,9}}(?:\.\d+)?|{'|'.join(NUMBERS)}|)\s*({'|'.join(UNIT_SECONDS)})s?,?(?: and)?\s*")


class AgendaSite(Site):
    def options(self, frames: Frames = NO_FRAMES) -> JobOptions:
        options = super().options(frames)
        given = options["schedule"]
        written = given.default if isinstance(given, Unknown) else given
        if written is None or looks_like_cron(written) or isinstance(written, Unknown):
            return options
        period = _milliseconds(written)
        del options["schedule"]
        options["every"] = replace(given, default=period) if isinstance(given, Unknown) else period
        return options

    def checked(self, spec: JobSpec, options: JobOptions) -> JobSpec:
        return replace(spec, anchored=True)  # its last run is kept in the database


def _milliseconds(interval: Value) -> Value:
    """Of `1 hour and 30 minutes`. A number is that already."""
    if not isinstance(interval, str):
        return interval
    if not interval or TERM.sub("", interval):
        return Unknown(UnknownKind.UNSUPPORTED, f"cronctl does not read the interval `{interval}`")
    seconds = 0.0
    for number, unit in TERM.findall(interval):
        count = NUMBERS.index(number) + 1 if number in NUMBERS else float(number or 1)
        seconds += count * UNIT_SECONDS[unit]
    return seconds * 1000


def _find(source: Source) -> Iterator[Site]:
    evaluator, file = source
    for call in source.calls_on("every", PACKAGES, named="agenda"):
        given = call.argument(1)
        if given is None:  # agendaItems.every(isDone)
            continue
        names = evaluator.resolve(given)
        keys = list(names.fields) if isinstance(names, Record) and not names.rest else [None]
        for key in keys:
            yield _site(source, call, "every", Slot(given, key), call.argument(3))
    for node in file.occurrences("repeatEvery"):
        found = call_of(node)
        if found:
            call = Expression(file, found)
            yield _site(source, call, "repeatEvery", Slot(_created_name(call)), call.argument(1))


def _site(source: Source, call: Expression, via: str, name: Slot, options: Expression | None) -> Site:
    slots = {"schedule": Slot(call.argument(0)), "name": name, "timezone": Slot(options, "timezone")}
    return AgendaSite(source.evaluator, call, via, schedulers.AGENDA, slots)


def _created_name(call: Expression) -> Expression | None:
    """`'sweep'` in `agenda.create('sweep').unique(key).repeatEvery(...)`."""
    link = call.at(receiver(call.node))
    while link and link.node.type == "call_expression":
        if text(callee(link.node)).endswith(".create"):
            return link.argument(0)
        link = link.at(receiver(link.node))
    return None


LIBRARY = Library(
    title="Agenda",
    packages=PACKAGES,
    needs_dependency=True,
    trigger_words=(b"genda", b"repeatEvery"),
    patterns=(re.compile(rb"\.every\s*[(<]"), re.compile(rb"\.repeatEvery\(")),
    find=_find,
)
