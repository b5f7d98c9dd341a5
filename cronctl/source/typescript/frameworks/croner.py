"""croner: `new Cron('0 3 * * *', { name, timezone }, run)`. The options and the function come in either order."""

import re
from collections.abc import Iterator

from cronctl import schedulers
from cronctl.source.typescript.lang.values import Declaration
from cronctl.source.typescript.sites import Library, Site, Slot, Source, via_of


def _find(source: Source) -> Iterator[Site]:
    for call, function in source.calls_into("croner", "Cron"):
        options, handler = call.argument(1), call.argument(2)
        if options is None or function.names not in (("Cron",), ()):
            continue
        if isinstance(source.evaluator.value(options), Declaration):
            options, handler = handler, options
        slots = {
            "schedule": Slot(call.argument(0)),
            "handler": Slot(handler),
            "name": Slot(options, "name"),
            "timezone": Slot(options, "timezone"),
        }
        yield Site(source.evaluator, call, via_of(call, "Cron"), schedulers.CRONER, slots)


LIBRARY = Library(
    title="croner",
    packages=("croner",),
    trigger_words=(b"cron",),
    patterns=(re.compile(rb"croner"),),
    find=_find,
)
