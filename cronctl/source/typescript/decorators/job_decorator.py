"""What a decorator means: @nestjs/schedule's, or a project's own, by inference or from cronctl.yaml."""

import re
from functools import cached_property
from typing import Any, NamedTuple

from cronctl.config.source import DeclaredDecorator
from cronctl.source.typescript.decorators.inference import (
    Arguments,
    Inference,
    argument,
    arguments_of,
    as_scope,
    role_of,
)
from cronctl.source.typescript.decorators.scanner import Scanner
from cronctl.source.typescript.engines import dialect_fields, with_zone
from cronctl.source.typescript.fields import Values, looks_like_cron, schedule_of
from cronctl.source.typescript.frameworks.nest_schedule import Forwarding, is_native
from cronctl.source.typescript.lang.calls import Site
from cronctl.source.typescript.lang.decorator_uses import Use
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.members import NEST_SCHEDULE
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.values import EnumMember, External, Unknown, Value
from cronctl.source.typescript.nest.registration import Discovery

NAMED_FOR_JOBS = re.compile(r"(?i)cron|schedul")
MONITORS = re.compile(r"(?i)sentry|monitor|check-?in")
SCHEDULE_ROLES = ("schedule", "every")


class Setting(NamedTuple):
    evaluator: Evaluator
    forwarding: Forwarding
    sites: list[Site]
    declared: dict[str, DeclaredDecorator]


class JobDecorator:
    """One decorator, with every use of it that was found."""

    def __init__(self, setting: Setting, uses: list[Use], declaration: Binding | None) -> None:
        self.setting, self.evaluator = setting, setting.evaluator
        self.uses, self.declaration = uses, declaration
        outside = uses[0].decorator if isinstance(uses[0].decorator, External) else None
        self.name = declaration.name if declaration and declaration.name != "default" else uses[0].name
        self.name = outside.names[-1] if outside and outside.names and not declaration else self.name
        self.declared = setting.declared.get(self.name) or setting.declared.get(f"@{self.name}")
        self.is_native = is_native(outside)
        self.forwards = setting.forwarding.values(uses[0].decorator, uses[0].arguments) is not None
        self._arguments: dict[int, Arguments] = {}

    def arguments(self, use: Use) -> Arguments:
        if use.node.id not in self._arguments:
            self._arguments[use.node.id] = {} if self.is_native else arguments_of(self.evaluator, use)
        return self._arguments[use.node.id]

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.evaluator, None if self.is_native else self.declaration, self.setting.sites)

    @cached_property
    def inference(self) -> Inference:
        return Inference(self.uses[0].decorator, [self.arguments(use) for use in self.uses])

    @cached_property
    def roles(self) -> dict[str, str]:
        """Empty for a decorator that declares no jobs, unless it forwards to @nestjs/schedule."""
        inferred: dict[str, str] = {}
        if self.forwards or self.declared or self._may_declare_jobs():
            has_timer = bool(self.scanner.sites or (self.lookup.looks_in and b"setInterval(" in self.scanner.data))
            has_queues = self.engine in ("bullmq", None)
            trusted = self.forwards or has_timer or bool(NAMED_FOR_JOBS.search(self.name))
            inferred = self.inference.infer(trusts_labels=trusted, has_queues=has_queues)
        elif role := self._outside_role():
            inferred = {role: "0"}
        roles = self.declared.over(inferred) if self.declared else inferred
        return roles if self.forwards or any(role in roles for role in SCHEDULE_ROLES) else {}

    def _may_declare_jobs(self) -> bool:
        if not self.declaration:  # another package's
            return bool(self.inference.schedules()) and self._is_named_for_jobs()
        return bool(self.inference.schedules()) or self.inference.names_a_schedule()

    def _is_named_for_jobs(self) -> bool:
        made_by = self.uses[0].decorator
        label = f"{made_by.package} {self.name}" if isinstance(made_by, External) else self.name
        return bool(NAMED_FOR_JOBS.search(label) and not MONITORS.search(label))

    def _outside_role(self) -> str | None:
        """Another package's `@LockedCron(process.env.AT)` is listed as unresolved, rather than missed."""
        if self.declaration or not self._is_named_for_jobs():
            return None
        return "schedule" if self.name.endswith("Cron") else "every" if self.name.endswith("Interval") else None

    @property
    def declares_jobs(self) -> bool:
        is_refused = self.declared is not None and self.declared.schedule == "none" and not self.declared.every
        return not is_refused and (self.forwards or self._starts_with_a_schedule or bool(self.roles))

    @cached_property
    def _starts_with_a_schedule(self) -> bool:
        """The first use usually settles it, before the others are evaluated."""
        if self.declared or not self.declaration:
            return False
        return bool(Inference(self.uses[0].decorator, [self.arguments(self.uses[0])]).schedules())

    @cached_property
    def engine(self) -> str | None:
        engines = {site.engine for site in self.scanner.sites if site.engine}
        return NEST_SCHEDULE if self.forwards else engines.pop() if len(engines) == 1 else None

    def dialect(self, use: Use) -> dict[str, Any]:
        if self.declared and self.declared.dialect:
            return {"dialect": self.declared.dialect, "candidate_dialects": ()}
        file = self.declaration.file if self.declaration else use.file
        file = self.scanner.sites[0].call.file if self.scanner.sites and not self.forwards else file
        return dialect_fields(self.evaluator.program.packages, file.path, self.engine)

    @cached_property
    def lookup(self) -> Discovery:
        return Discovery(f"@{self.name}") if self.forwards else self.scanner.finder(f"@{self.name}")

    def given(self, use: Use, role: str) -> Value:
        """As written, so a EnumMember where it is an enum's."""
        return argument(self.evaluator, use, self.arguments(use), self.roles[role]) if role in self.roles else None

    def values(self, use: Use) -> Values | None:
        """None for a use that passes no schedule, which is no job."""
        given = {role: self.given(use, role) for role in self.roles}
        own = self._overloaded(use, {role: self._read(role, value) for role, value in given.items()})
        forwarded = self.setting.forwarding.values(use.decorator, use.arguments) if self.forwards else None
        if forwarded is None:
            return None if schedule_of(own) is None else self._with_defaults(own)
        if "schedule" not in forwarded and own.get("timeout") == schedule_of(forwarded):
            own.pop("timeout")  # @Interval's and @Timeout's own word for their period
        corrected = self.declared.over({}) if self.declared else {}
        kept = {role: own[role] for role in own if role in corrected or role not in SCHEDULE_ROLES}
        passed = {role: value for role, value in forwarded.items() if value is not None and role not in corrected}
        return self._with_defaults(kept | passed)

    def _read(self, role: str, value: Value) -> Value:
        return self.evaluator.resolve(as_scope(value) if role == "scope" else value)

    def _overloaded(self, use: Use, values: Values) -> Values:
        """`@Job(pattern)` beside `@Job(name, pattern)`, or beside `@Job({ cron })`."""
        if not looks_like_cron(values.get("schedule")):
            for path in self.inference.schedules()[1:] if not self.declared else ():
                if looks_like_cron(other := self.evaluator.resolve(self.arguments(use).get(path))):
                    return {role: value for role, value in values.items() if value != other} | {"schedule": other}
        return values

    def _with_defaults(self, values: Values) -> Values:
        return with_zone(self.defaults | {role: value for role, value in values.items() if value is not None})

    @cached_property
    def defaults(self) -> Values:
        """What a job gets that does not say. Where the scanner passes on a job's own value, that is its fallback."""
        defaults = {} if self.forwards else with_zone(self.scanner.given)
        for role, value in defaults.items():
            if isinstance(value, Unknown) and value.needs and (value.fallback or role in self.roles):
                defaults[role] = value.fallback
        if isinstance(defaults.get("lane"), Unknown):
            del defaults["lane"]  # the default lane, whatever its queue is called
        if not self.forwards:
            defaults |= self._stored_defaults()
        if self.declared and self.declared.default_timezone:
            defaults["timezone"] = self.declared.default_timezone
        return defaults

    def _stored_defaults(self) -> Values:
        stored = {role_of(key): value for key, value in self.scanner.stored()}
        roles = [role for role in self.roles if role in stored and role not in (*SCHEDULE_ROLES, "name")]
        values = {role: v.fallback if isinstance(v := stored[role], Unknown) else v for role in roles}
        return {role: self._read(role, value) for role, value in values.items() if value is not None}

    def flag(self, use: Use) -> EnumMember | None:
        flag = self.given(use, "flag")
        return flag if isinstance(flag, EnumMember) else None
