"""What a decorator means: @nestjs/schedule's, or a project's own, by inference or from cronctl.yaml."""

import re
from functools import cached_property
from typing import NamedTuple

from cronctl import schedulers
from cronctl.config.source import NONE, DeclaredDecorator
from cronctl.schedulers import SchedulerKind, scheduler_for_dialect
from cronctl.source.spec import Unknown
from cronctl.source.typescript.decorators.forwarding import Forwarding
from cronctl.source.typescript.decorators.inference import Arguments, Inference, arguments_of, as_scope, option_labelled
from cronctl.source.typescript.decorators.scanner import Scanner
from cronctl.source.typescript.frameworks.cron import cron_dialect
from cronctl.source.typescript.frameworks.nest_schedule import is_native
from cronctl.source.typescript.lang.decorator_uses import Use
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.values import UNSET, External, Value, by_default
from cronctl.source.typescript.nest.copies import NEST_SCHEDULE
from cronctl.source.typescript.nest.registration import Explorer
from cronctl.source.typescript.options import JobOptions, given_only, looks_like_cron, schedule_of, with_period_in
from cronctl.source.typescript.sites import Site
from cronctl.source.typescript.survey import Survey

NAMED_FOR_JOBS = re.compile(r"(?i)cron|schedul")
MONITORS = re.compile(r"(?i)sentry|monitor|check-?in")  # @SentryCron
TIMING_OPTIONS = ("schedule", "every")


class DecoratorContext(NamedTuple):
    """What is known before any decorator is read."""

    evaluator: Evaluator
    survey: Survey
    forwarding: Forwarding
    sites: list[Site]
    declared: dict[str, DeclaredDecorator]


class JobDecorator:
    """One decorator, with every use of it that was found."""

    def __init__(self, context: DecoratorContext, uses: list[Use], declaration: Binding | None) -> None:
        self.context = context
        self.evaluator = context.evaluator
        self.uses = uses
        self.declaration = declaration  # None for another package's
        self.function = uses[0].decorator
        self.name = _decorator_name(uses[0], declaration)
        self.declared = context.declared.get(self.name) or context.declared.get(f"@{self.name}")
        self.is_native = is_native(self.function)
        self._forwarded: dict[int, JobOptions | None] = {}
        self.forwards = self.forwarded(uses[0]) is not None  # it is, or applies, one of @nestjs/schedule's
        self._arguments: dict[int, Arguments] = {}

    def forwarded(self, use: Use) -> JobOptions | None:
        if use.node.id not in self._forwarded:
            self._forwarded[use.node.id] = self.context.forwarding.options(use.decorator, use.arguments)
        return self._forwarded[use.node.id]

    def arguments(self, use: Use) -> Arguments:
        if self.is_native:
            return {}
        if use.node.id not in self._arguments:
            self._arguments[use.node.id] = arguments_of(self.evaluator, use)
        return self._arguments[use.node.id]

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.evaluator, None if self.is_native else self.declaration, self.context.sites)

    @cached_property
    def inference(self) -> Inference:
        return Inference(self.function, [self.arguments(use) for use in self.uses])

    @property
    def declares_jobs(self) -> bool:
        if self.declared and self.declared.schedule == NONE and not self.declared.every:
            return False
        return self.forwards or self._first_use_has_schedule or bool(self.argument_paths)

    @cached_property
    def _first_use_has_schedule(self) -> bool:
        """That usually settles it, before the others are evaluated."""
        if self.declared or not self.declaration:
            return False
        return bool(Inference(self.function, [self.arguments(self.uses[0])]).schedules())

    @cached_property
    def argument_paths(self) -> dict[str, str]:
        """Which argument holds each option, as in `{"scope": "1.scope"}`. Empty if it declares no jobs."""
        paths = self._inferred_paths()
        if self.declared:
            paths = self.declared.over(paths)
        if self.forwards or any(option in paths for option in TIMING_OPTIONS):
            return paths
        return {}

    def _inferred_paths(self) -> dict[str, str]:
        if self.forwards or self.declared or self._may_declare_jobs():
            has_timer = bool(self.scanner.sites or (self.explorer.looks_in and b"setInterval(" in self.scanner.data))
            return self.inference.infer(
                trusts_labels=self.forwards or has_timer or bool(NAMED_FOR_JOBS.search(self.name)),
                has_queues=self.engine in (schedulers.BULLMQ, None),
            )
        # Another package's `@LockedCron(process.env.AT)` is listed as unresolved, rather than missed.
        if not self.declaration and self._is_named_for_jobs():
            if self.name.endswith("Cron"):
                return {"schedule": "0"}
            if self.name.endswith("Interval"):
                return {"every": "0"}
        return {}

    def _may_declare_jobs(self) -> bool:
        if not self.declaration:
            return bool(self.inference.schedules()) and self._is_named_for_jobs()
        return bool(self.inference.schedules()) or self.inference.names_a_schedule()

    def _is_named_for_jobs(self) -> bool:
        label = self.name
        if isinstance(self.function, External):
            label += f" {self.function.package}"
        return bool(NAMED_FOR_JOBS.search(label) and not MONITORS.search(label))

    @cached_property
    def engine(self) -> SchedulerKind | None:
        """What the source shows to run its jobs."""
        if self.forwards:
            return schedulers.NEST_SCHEDULE
        found = {site.scheduler for site in self.scanner.cron_sites}
        if len(found) == 1:
            return found.pop()
        return None

    @cached_property
    def scheduler(self) -> SchedulerKind:
        if self.engine:
            return self.engine
        if self.declared:
            return scheduler_for_dialect(self.declared.dialect, schedulers.UNKNOWN_JAVASCRIPT)
        return schedulers.UNKNOWN_JAVASCRIPT

    def dialect(self, use: Use) -> str | None:
        if self.declared and self.declared.dialect:
            return self.declared.dialect
        if self.forwards:
            file = (self.declaration or use).file
            return cron_dialect(self.evaluator.program.packages, file.path, NEST_SCHEDULE)
        if self.engine:
            return self.scanner.cron_sites[0].dialect() or self.engine.dialect
        return None

    @cached_property
    def explorer(self) -> Explorer:
        if self.forwards:
            return Explorer(f"@{self.name}")
        return self.scanner.explorer(f"@{self.name}")

    def given(self, use: Use, option: str) -> Value:
        """As written, so an EnumMember where it is an enum's."""
        if option not in self.argument_paths:
            return None
        path = self.argument_paths[option]
        value = self.arguments(use).get(path)
        if value is None:  # it may still be unknown, as in `{ ...options }`
            return self.evaluator.get(use.arguments, *path.split("."))
        return value

    def options(self, use: Use) -> JobOptions | None:
        """None for a use that passes no schedule, which is no job."""
        own = {option: self._resolve(option, self.given(use, option)) for option in self.argument_paths}
        own = self._with_overload(use, own)
        if self.declared and self.declared.every is not None:
            own = with_period_in(self.declared, own)
        forwarded = self.forwarded(use) if self.forwards else None
        if forwarded is not None:
            return self.defaults | given_only(self._merge(own, forwarded))
        if schedule_of(own) is None:
            return None
        return self.defaults | given_only(own)

    def _merge(self, own: JobOptions, forwarded: JobOptions) -> JobOptions:
        """What @nestjs/schedule gets wins over the wrapper's own arguments, except where cronctl.yaml names them."""
        if "schedule" not in forwarded and "timeout" in own and own["timeout"] == schedule_of(forwarded):
            del own["timeout"]  # @Interval's and @Timeout's own word for their period
        corrected = self.declared.over({}) if self.declared else {}
        kept = {option: value for option, value in own.items() if option in corrected or option not in TIMING_OPTIONS}
        return kept | {option: value for option, value in given_only(forwarded).items() if option not in corrected}

    def _resolve(self, option: str, value: Value) -> Value:
        if option == "scope":
            value = as_scope(value)
        return self.evaluator.resolve(value)

    def _with_overload(self, use: Use, options: JobOptions) -> JobOptions:
        """`@Job(pattern)` beside `@Job(name, pattern)`, or beside `@Job({ cron })`."""
        if self.declared or looks_like_cron(options.get("schedule")):
            return options
        for path in self.inference.schedules()[1:]:
            schedule = self.evaluator.resolve(self.arguments(use).get(path))
            if looks_like_cron(schedule):
                others = {option: value for option, value in options.items() if value != schedule}
                return others | {"schedule": schedule}
        return options

    @cached_property
    def defaults(self) -> JobOptions:
        """What a job gets that does not say."""
        defaults: JobOptions = {}
        if not self.forwards:
            defaults = self._engine_defaults() | self._metadata_defaults()
        if self.declared and self.declared.default_timezone:
            defaults["timezone"] = self.declared.default_timezone
        return defaults

    def _engine_defaults(self) -> JobOptions:
        defaults = self.scanner.common_options()
        for option, value in defaults.items():
            # The scanner passes on each job's own value, as in `{ tz: job.tz ?? 'UTC' }`.
            if (
                isinstance(value, Unknown)
                and value.needs
                and value.default is not UNSET
                and (value.default or option in self.argument_paths)
            ):
                defaults[option] = value.default
        if isinstance(defaults.get("lane"), Unknown):
            del defaults["lane"]  # the default lane, whatever its queue is called
        return defaults

    def _metadata_defaults(self) -> JobOptions:
        """As in `SetMetadata(KEY, { lane: lane ?? SHARED })`."""
        defaults: JobOptions = {}
        for key, value in self.scanner.metadata():
            option = option_labelled(key)
            if option and option in self.argument_paths and option not in (*TIMING_OPTIONS, "name"):
                if isinstance(value, Unknown):
                    value = by_default(value) if value.default else None
                defaults[option] = self._resolve(option, value)
        return given_only(defaults)


def _decorator_name(use: Use, declaration: Binding | None) -> str:
    """As it is declared, whatever a file imports it as."""
    if declaration and declaration.name != "default":
        return declaration.name
    if not declaration and isinstance(use.decorator, External) and use.decorator.names:
        return use.decorator.names[-1]
    return use.name
