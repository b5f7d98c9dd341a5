"""A job as a framework's reader sees it, unknowns and all, and the Job that it becomes."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, NamedTuple

from cronctl.jobs import Job, Observation, Sign
from cronctl.source.python.syntax import (
    ancestors,
    function_around,
    holds,
    is_conditional,
    line,
    name_of,
    qualified_name,
    text,
)
from cronctl.source.python.values import Definition, Expr, External, Unknown, Value, as_unknown, plain

Text = str | Unknown | None
LIKELY_DIALECTS = ("apscheduler", "celery", "procrastinate")  # the last is croniter, which home-made schedulers use
DECLARATIONS = ("pair", "decorator", "expression_statement")


class Seen(NamedTuple):
    sign: Sign
    evidence: str
    at: Expr | None = None  # the code to correct, which is reported if it is part of the job's declaration


@dataclass(frozen=True)
class When:
    dialect: str | None
    cron: str | None = None
    every: float | None = None
    unknown: Unknown | None = None  # why it has neither
    timezone: Text = None
    own_delay: bool = False
    caveat: str | None = None
    is_guess: bool = False  # it may be another library's call, which only a wrapper's uses can show
    signs: tuple[Seen, ...] = field(default=(), compare=False)

    @property
    def words(self) -> str:
        return f"`{self.cron}`" if self.cron else f"every {self.every} s"


@dataclass(frozen=True, kw_only=True)
class Draft:
    via: str
    when: When
    task: Expr | None = None  # the function that it runs
    name: Text = None
    runs_as: str | None = None  # where that is not its name
    scope: Text = None
    flag: Text = None
    timeout: float | Unknown | None = None
    lane: Text = None
    key_space: str | None = None
    registered: bool | None = None
    why_unregistered: str | None = None
    takes_scope: bool = False
    takes_flag: bool = False
    spread: bool | Unknown = False
    flag_value: Value = field(default=None, compare=False)  # the flag as written, which may lead to its enum
    scheduler: Expr | None = field(default=None, compare=False)  # where the one that it is added to is made
    signs: tuple[Seen, ...] = ()


@dataclass(frozen=True)
class Found:
    at: Expr  # where the decorator, call or entry starts
    draft: Draft

    @property
    def symbol(self) -> str | None:
        task = self.draft.task
        if task is None or task.node.type == "lambda":
            return None
        if isinstance(value := task.value, Definition):
            return qualified_name(value.at.node)
        if value is None:
            return None
        if isinstance(value, str | External):
            return value if isinstance(value, str) else value.name
        return " ".join(text(task.node).split()) if task.node.type in ("identifier", "attribute") else None

    @property
    def name(self) -> str:
        around = function_around(self.at.node)
        return _known(self.draft.name) or self.symbol or (qualified_name(around) if around else self.at.module.name)

    def amended(self, **changes: Any) -> "Found":
        return Found(self.at, replace(self.draft, **changes))

    def noting(self, caveat: str) -> "Found":
        when = self.draft.when
        return self.amended(when=replace(when, caveat=f"{when.caveat}; {caveat}" if when.caveat else caveat))

    def job(self) -> Job:
        draft, when = self.draft, self.draft.when
        aspects = {"schedule": when.unknown, "timezone": None if when.every else when.timezone}
        aspects |= {name: getattr(draft, name) for name in ("name", "scope", "flag", "timeout", "lane", "spread")}
        unread = {aspect: value.reason for aspect, value in aspects.items() if isinstance(value, Unknown)}
        reasons = {reason: [aspect for aspect in unread if unread[aspect] == reason] for reason in unread.values()}
        notes = [f"{', '.join(aspects)}: {reason}" for reason, aspects in reasons.items()]
        return Job(
            name=self.name,
            runs_as=() if draft.registered is False else (draft.runs_as or self.name,),
            file=self.at.module.path,
            line=line(self.at.node),
            via=draft.via,
            cron=when.cron,
            every_seconds=when.every,
            dialect=when.dialect,
            timezone=_known(when.timezone),
            scope=_known(draft.scope),
            flag=_known(draft.flag),
            timeout_seconds=None if isinstance(draft.timeout, Unknown) else draft.timeout,
            lane=_known(draft.lane),
            registered=draft.registered,
            unresolved="; ".join(filter(None, (*notes, when.caveat))) or None,
            unread=tuple(unread),
            symbol=self.symbol,
            why_unregistered=None if draft.registered else draft.why_unregistered or why_in_doubt(self.at),
            key_space=draft.key_space,
            takes_scope=draft.takes_scope,
            takes_flag=draft.takes_flag,
            spread=draft.spread is True,
            own_delay=when.own_delay,
            candidate_dialects=() if when.dialect or when.every else LIKELY_DIALECTS,
        )

    def observations(self) -> list[Observation]:
        return [
            Observation(sign=sign, file=self.at.module.path, line=self._line(at), subject=self.name, evidence=evidence)
            for sign, evidence, at in (*self.draft.when.signs, *self.draft.signs)
        ]

    def _line(self, at: Expr | None) -> int:
        whole = next((outer for outer in ancestors(self.at.node) if outer.type in DECLARATIONS), self.at.node)
        return line(at.node if at and at.module is self.at.module and holds(whole, at.node) else self.at.node)


def _known(value: Text) -> str | None:
    return value if isinstance(value, str) else None


def why_in_doubt(at: Expr) -> str:
    if is_conditional(at.node):
        return "it is registered under a condition"
    if function := function_around(at.node):
        return f"it is registered when `{name_of(function)}` is called"
    return f"it is registered when {at.module.name} is imported"


def seconds(value: Value, at: Expr) -> float | Unknown | None:
    """A number of seconds or a timedelta."""
    value = plain(value)
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(number, int | float):
        return int(number) if number == int(number) else number
    return None if value is None else as_unknown(value, at)


def cron_string(dialect: str | None, value: Value, at: Expr) -> When:
    value = plain(value)
    return When(dialect, cron=value) if isinstance(value, str) else When(dialect, unknown=as_unknown(value, at))


def interval(dialect: str | None, value: Value, at: Expr) -> When:
    every = seconds(value, at)
    if isinstance(every, int | float) and every > 0:
        return When(dialect, every=every)
    return When(dialect, unknown=every if isinstance(every, Unknown) else at.unknown("is not a positive interval"))
