"""croner: `new Cron('0 3 * * *', { name, timezone }, run)`. The options and the function come in either order."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import inf

from cronctl import schedulers
from cronctl.jobs import State
from cronctl.source.spec import JobSpec, Unknown, UnknownKind
from cronctl.source.typescript.frameworks.cron import with_offset_as_zone
from cronctl.source.typescript.lang.values import NO_FRAMES, Declaration, Frames, Record
from cronctl.source.typescript.options import JobOptions
from cronctl.source.typescript.sites import Library, Site, Slot, Source, via_of

# Each with its default. Any other value changes what the pattern means.
READING_OPTIONS = {
    "legacyMode": True,
    "domAndDow": False,
    "alternativeWeekdays": False,
    "dayOffset": 0,
    "interval": 0,
    "maxRuns": inf,
}


class CronerSite(Site):
    def options(self, frames: Frames = NO_FRAMES) -> JobOptions:
        options = with_offset_as_zone(super().options(frames))
        for name, default in READING_OPTIONS.items():
            value = options.pop(name)
            if isinstance(value, bool | float) and value != default and isinstance(options["schedule"], str):
                reason = f"cronctl does not model `{options['schedule']}` with croner's `{name}`"
                options["schedule"] = Unknown(UnknownKind.UNSUPPORTED, reason)
        return options

    def checked(self, spec: JobSpec, options: JobOptions) -> JobSpec:
        if options["paused"] is True:
            return replace(spec, state=State.PAUSED, condition="paused: true")
        return spec

    def dialect(self) -> str | None:
        return self.packages.by_major(self.path, "croner", 11, before="croner-10", since="croner")


def _find(source: Source) -> Iterator[Site]:
    for call, function in source.calls_into("croner", "Cron"):
        options, handler = call.argument(1), call.argument(2)
        if options is None or function.names not in (("Cron",), ()):
            continue
        second = source.evaluator.value(options)
        if isinstance(second, Record) and handler is None and b".schedule(" not in call.file.data:
            continue  # new Cron(pattern, { timezone }).nextRun(); `.schedule(run)` would give it work
        if isinstance(second, Declaration):
            options, handler = handler, options
        slots = {
            "schedule": Slot(call.argument(0)),
            "handler": Slot(handler),
            "name": Slot(options, "name"),
            "timezone": Slot(options, "timezone"),
            "paused": Slot(options, "paused"),
            "offset": Slot(options, "utcOffset"),
        }
        slots |= {name: Slot(options, name) for name in READING_OPTIONS}
        yield CronerSite(source.evaluator, call, via_of(call, "Cron"), schedulers.CRONER, slots)


LIBRARY = Library(
    title="croner",
    packages=("croner",),
    trigger_words=(b"croner",),
    patterns=(re.compile(rb"croner"),),
    find=_find,
)
