"""pg-boss: `boss.schedule('payouts', '0 3 * * *', data, { tz })`."""

import re
from collections.abc import Iterator

from cronctl import schedulers
from cronctl.source.typescript.sites import Library, Site, Slot, Source

PACKAGES = ("pg-boss",)


def _find(source: Source) -> Iterator[Site]:
    for call in source.calls_on("schedule", PACKAGES, named="boss"):
        if call.argument(1):
            slots = {
                "name": Slot(call.argument(0)),
                "schedule": Slot(call.argument(1)),
                "timezone": Slot(call.argument(3), "tz"),
            }
            yield Site(source.evaluator, call, "schedule", schedulers.PG_BOSS, slots)


LIBRARY = Library(
    title="pg-boss",
    packages=PACKAGES,
    needs_dependency=True,
    trigger_words=(b".schedule",),
    patterns=(re.compile(rb"\.schedule\s*[(<]"),),
    find=_find,
)
