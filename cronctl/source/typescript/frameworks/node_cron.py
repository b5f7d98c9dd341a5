"""node-cron: `cron.schedule('0 3 * * *', run, { name, timezone })`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cronctl import schedulers
from cronctl.source.spec import JobSpec, Unknown, UnknownKind
from cronctl.source.typescript.options import JobOptions
from cronctl.source.typescript.sites import Library, Site, Slot, Source

OPTIONS = {"name": "name", "timezone": "timezone", "limit": "maxExecutions", "delay": "maxRandomDelay"}


class NodeCronSite(Site):
    def dialect(self) -> str | None:
        return self.packages.by_major(self.path, "node-cron", 4, before="node-cron-3", since="node-cron")

    def checked(self, spec: JobSpec, options: JobOptions) -> JobSpec:
        if isinstance(options["limit"], float):
            reason = f"it ends after `maxExecutions: {options['limit']:g}`"
            return replace(spec, schedule=Unknown(UnknownKind.UNSUPPORTED, reason))
        return replace(spec, own_delay=isinstance(options["delay"], float) and options["delay"] > 0)

    def why_not_started(self) -> str | None:
        if self.via == "createTask":
            return "`createTask` does not start it"
        return None


def _find(source: Source) -> Iterator[Site]:
    for name in ("schedule", "createTask"):
        for call, function in source.calls_into("node-cron", name):
            if function.names == (name,) and call.argument(1):
                slots = {"schedule": Slot(call.argument(0)), "handler": Slot(call.argument(1))}
                slots |= {option: Slot(call.argument(2), key) for option, key in OPTIONS.items()}
                yield NodeCronSite(source.evaluator, call, name, schedulers.NODE_CRON, slots)


LIBRARY = Library(
    title="node-cron",
    packages=("node-cron",),
    trigger_words=(b"node-cron", b"nodeCron"),  # the second is a vendored copy's folder
    patterns=(re.compile(rb"node(?:-c|C)ron"),),
    find=_find,
)
