"""node-schedule: `scheduleJob('0 3 * * *', run)`, with or without a name first, or with an object."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cronctl import schedulers
from cronctl.source.spec import JobSpec, Unknown, UnknownKind
from cronctl.source.typescript.lang.values import NO_FRAMES, Frames, Record, Value, is_absent
from cronctl.source.typescript.options import JobOptions, looks_like_cron
from cronctl.source.typescript.sites import Library, Site, Slot, Source

RULE_FIELDS = {
    "second": range(60),
    "minute": range(60),
    "hour": range(24),
    "date": range(1, 32),
    "month": range(12),
    "dayOfWeek": range(7),
}


class NodeScheduleSite(Site):
    def options(self, frames: Frames = NO_FRAMES) -> JobOptions:
        options = super().options(frames)
        given = options["schedule"]
        if not isinstance(given, Record):
            return options
        options["timezone"] = self._get(given, "tz")
        if "rule" in given.fields:
            given = options["schedule"] = self._get(given, "rule")
        if isinstance(given, Record):
            options |= {"schedule": self._as_cron(given), "is_rule": True}
        return options

    def checked(self, spec: JobSpec, options: JobOptions) -> JobSpec:
        if options.get("is_rule"):
            return replace(spec, dialect="node-schedule-rule")
        return spec

    def _get(self, record: Record, key: str) -> Value:
        return self.evaluator.resolve(self.evaluator.get(record, key))

    def _as_cron(self, rule: Record) -> str | Unknown:
        """`{ hour: 3, minute: [0, 30] }` is `0,30 3 * * *`."""
        unread = Unknown(UnknownKind.UNSUPPORTED, "cronctl reads a rule only of plain numbers, and with no year")
        if rule.rest or rule.is_array or "year" in rule.fields:
            return unread
        fields = []
        for key, allowed in RULE_FIELDS.items():
            value = self._get(rule, key)
            if is_absent(value):
                fields.append("0" if key == "second" else "*")
                continue
            values: list[Value] = [value]
            if isinstance(value, Record) and value.is_array:
                values = [self.evaluator.resolve(item) for item in value.items]
            numbers = [int(each) for each in values if isinstance(each, float) and each in allowed]
            if not numbers or len(numbers) < len(values):
                return unread
            if key == "month":  # its January is 0
                numbers = [number + 1 for number in numbers]
            fields.append(",".join(map(str, numbers)))
        return " ".join(fields).removeprefix("0 ")


def _find(source: Source) -> Iterator[Site]:
    evaluator = source.evaluator
    for call, function in source.calls_into("node-schedule", "scheduleJob"):
        if function.names != ("scheduleJob",):
            continue
        name, rule, handler = None, call.argument(0), call.argument(1)
        if call.argument(2) and not looks_like_cron(evaluator.resolve(rule)):
            name, rule, handler = call.argument(0), call.argument(1), call.argument(2)
        slots = {"schedule": Slot(rule), "name": Slot(name), "handler": Slot(handler)}
        yield NodeScheduleSite(evaluator, call, "scheduleJob", schedulers.NODE_SCHEDULE, slots)


LIBRARY = Library(
    title="node-schedule",
    packages=("node-schedule",),
    trigger_words=(b"scheduleJob",),
    patterns=(re.compile(rb"scheduleJob"),),
    find=_find,
)
