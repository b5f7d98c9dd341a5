"""The `cron` package: `new CronJob(...)`, `CronJob.from({...})` and `job(...)`."""

import re
from collections.abc import Iterator

from cronctl import rules, schedulers
from cronctl.source.spec import JobSpec, Unknown, UnknownKind
from cronctl.source.typescript.faults import rejected, with_fault
from cronctl.source.typescript.frameworks.rejections import may_reject
from cronctl.source.typescript.lang import operators
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.packages import Packages
from cronctl.source.typescript.lang.syntax import FUNCTIONS, argument_nodes, call_of, field, text, unwrap
from cronctl.source.typescript.lang.values import NO_FRAMES, Expression, Frames, Record
from cronctl.source.typescript.options import JobOptions
from cronctl.source.typescript.sites import Library, Site, Slot, Source, via_of

MAKERS = {("CronJob",), ("CronJob", "from"), ("job",)}
KEYS = {
    "schedule": "cronTime",
    "handler": "onTick",
    "timezone": "timeZone",
    "name": "name",
    "offset": "utcOffset",
    "waits": "waitForCompletion",
}
POSITIONS = {"schedule": 0, "handler": 1, "timezone": 4, "offset": 7, "waits": 9}
START_POSITION = 3
FIRST_MAJOR_WITH_MONTHS_FROM_ONE = {"@nestjs/schedule": 4, "cron": 3}
FIRST_TO_CATCH_REJECTIONS = {"cron": (4, 3, 4), "@nestjs/schedule": (6, 1, 0)}  # the second brings the first


class CronJobSite(Site):
    def options(self, frames: Frames = NO_FRAMES) -> JobOptions:
        return with_offset_as_zone(super().options(frames))

    def dialect(self) -> str | None:
        return cron_dialect(self.packages, self.path, "cron")

    def key_space(self, spec: JobSpec, options: JobOptions) -> str | None:
        if _registry_name(self.call):
            return "cron jobs"
        return None

    def checked(self, spec: JobSpec, options: JobOptions) -> JobSpec:
        spec = with_zone_checked(spec, options)
        if options.get("waits") or not self._leaves_rejections() or not may_reject(self.evaluator, options["handler"]):
            return spec
        message = "a failed run of {jobs} may end the process"
        why = "before 4.3.4, cron does not catch a rejected promise, and Node exits on one that nothing handles"
        help = "catch the error in the function, or upgrade cron"
        return with_fault(spec, rules.UNHANDLED_REJECTION, message, why, help, is_proved=False, at=self.call.place)

    def _leaves_rejections(self) -> bool:
        package = "cron" if self.packages.versions(self.path, "cron") else "@nestjs/schedule"
        if self.packages.is_before(self.path, package, FIRST_TO_CATCH_REJECTIONS[package]) is False:
            return False
        words = self.evaluator.program.words
        return not words.paths("unhandledRejection") and not words.paths("uncaughtException")

    def why_not_started(self) -> str | None:
        start = self.call.argument(START_POSITION)
        if start and text(start.node) != "false":  # new CronJob(at, run, null, true)
            return None
        if any(self.call.file.occurrences("start")):  # { start: true }, or job.start()
            return None
        return "nothing in its file starts it, and `addCronJob` does not"


def cron_dialect(packages: Packages, path: str, package: str) -> str | None:
    """The dialect that a file gets from `cron` or `@nestjs/schedule`; None where the version is unknown."""
    if package == "cron" and not packages.versions(path, package) and packages.wanted_range(path, package) is None:
        package = "@nestjs/schedule"  # which brings `cron` with it
    first = FIRST_MAJOR_WITH_MONTHS_FROM_ONE[package]
    return packages.by_major(path, package, first, before="npm-cron-2", since="npm-cron")


def with_zone_checked(spec: JobSpec, options: JobOptions) -> JobSpec:
    if not isinstance(options.get("offset"), float) or not isinstance(options.get("timezone"), str):
        return spec
    why = "cron takes `timeZone` or `utcOffset`, and from version 3 on throws on both"
    if spec.dialect == "npm-cron-2":
        return spec
    return rejected(spec, "fail to start", why, "remove `utcOffset`", is_proved=spec.dialect is not None)


def with_offset_as_zone(options: JobOptions) -> JobOptions:
    """`offset` stays only beside a zone. It is in minutes, but cron 2 takes one below 60 as hours."""
    if options.get("offset") is None or options.get("timezone") is not None:
        return options
    options = dict(options)
    offset = options.pop("offset")
    if offset == 0:
        options["timezone"] = "UTC"
    elif isinstance(offset, float) and 60 <= abs(offset) <= 14 * 60:
        hours, minutes = divmod(int(abs(offset)), 60)
        options["timezone"] = f"UTC{'+' if offset > 0 else '-'}{hours:02}:{minutes:02}"
    elif isinstance(offset, Unknown):
        options["timezone"] = offset
    else:
        reason = f"it is given as `utcOffset: {operators.as_text(offset)}`, which names no zone"
        options["timezone"] = Unknown(UnknownKind.UNSUPPORTED, reason)
    return options


def _find(source: Source) -> Iterator[Site]:
    for call, function in source.calls_into("cron", "CronJob", "from", "job"):
        if function.names not in MAKERS:
            continue
        if function.names[-1] == "from" or _is_given_object(source.evaluator, call):
            slots = {option: Slot(call.argument(0), key) for option, key in KEYS.items()}
        else:
            slots = {option: Slot(call.argument(position)) for option, position in POSITIONS.items()}
        name = _registry_name(call)
        if name:
            slots["name"] = Slot(name)
        via = via_of(call, ".".join(function.names))
        yield CronJobSite(source.evaluator, call, via, schedulers.NPM_CRON, slots)


def _is_given_object(evaluator: Evaluator, call: Expression) -> bool:
    """`new CronJob({ cronTime })`, or `new CronJob(options)` with no other argument."""
    first = evaluator.resolve(call.argument(0))
    return isinstance(first, Record) or (isinstance(first, Unknown) and not call.argument(1))


def _registry_name(call: Expression) -> Expression | None:
    """`'a'` in `const job = new CronJob(...); registry.addCronJob('a', job)`, within one function."""
    holder = call.node.parent
    variable = text(field(holder, "name") or field(holder, "left"))
    for node in call.file.occurrences("addCronJob", call.file.enclosing(call.node, FUNCTIONS)):
        arguments = argument_nodes(call_of(node))
        if len(arguments) != 2 or arguments[1].start_byte < call.node.start_byte:
            continue
        job = unwrap(arguments[1])
        if job == call.node or text(job) == variable:
            return call.at(arguments[0])
    return None


LIBRARY = Library(
    title="CronJob",
    packages=("cron",),
    trigger_words=(b"CronJob", b"'cron", b'"cron'),
    patterns=(re.compile(rb"CronJob"), re.compile(rb"""cron(?<=['"]cron)['"/]""")),  # from 'cron'
    declaration=re.compile(rb"(?:new CronJob|CronJob\.from)\s*[(<]"),
    find=_find,
)
