"""node-cron: `cron.schedule('0 3 * * *', run, { name, timezone })`."""

import re
from collections.abc import Iterator

from cronctl import schedulers
from cronctl.source.typescript.sites import Library, Site, Slot, Source


class NodeCronSite(Site):
    def dialect(self) -> str | None:
        return self.dialect_by_version("node-cron", 4, "node-cron-3", "node-cron")


def _find(source: Source) -> Iterator[Site]:
    for call, function in source.calls_into("node-cron", "schedule"):
        if function.names == ("schedule",) and call.argument(1):
            slots = {
                "schedule": Slot(call.argument(0)),
                "handler": Slot(call.argument(1)),
                "name": Slot(call.argument(2), "name"),
                "timezone": Slot(call.argument(2), "timezone"),
            }
            yield NodeCronSite(source.evaluator, call, "schedule", schedulers.NODE_CRON, slots)


LIBRARY = Library(
    title="node-cron",
    packages=("node-cron",),
    trigger_words=(b"node-cron", b"nodeCron"),  # the second is a vendored copy's folder
    patterns=(re.compile(rb"node(?:-c|C)ron"),),
    find=_find,
)
