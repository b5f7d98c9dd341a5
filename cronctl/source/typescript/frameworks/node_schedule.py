"""node-schedule: `scheduleJob('0 3 * * *', run)`, with or without a name first, or with `{ rule, tz }`."""

import re
from collections.abc import Iterator

from cronctl import schedulers
from cronctl.source.typescript.lang.values import Record
from cronctl.source.typescript.options import looks_like_cron
from cronctl.source.typescript.sites import Library, Site, Slot, Source


def _find(source: Source) -> Iterator[Site]:
    evaluator = source.evaluator
    for call, function in source.calls_into("node-schedule", "scheduleJob"):
        if function.names != ("scheduleJob",):
            continue
        name, rule, handler = None, call.argument(0), call.argument(1)
        if call.argument(2) and not looks_like_cron(evaluator.resolve(rule)):
            name, rule, handler = call.argument(0), call.argument(1), call.argument(2)
        slots = {"schedule": Slot(rule), "name": Slot(name), "handler": Slot(handler)}
        if isinstance(evaluator.resolve(rule), Record) and evaluator.get(rule, "rule"):
            slots |= {"schedule": Slot(rule, "rule"), "timezone": Slot(rule, "tz")}
        yield Site(evaluator, call, "scheduleJob", schedulers.NODE_SCHEDULE, slots)


LIBRARY = Library(
    title="node-schedule",
    packages=("node-schedule",),
    trigger_words=(b"scheduleJob",),
    patterns=(re.compile(rb"scheduleJob"),),
    find=_find,
)
