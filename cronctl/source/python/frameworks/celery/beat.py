"""The beat schedule, wherever the dict lives and however it is put together."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tree_sitter import Node

from cronctl.jobs import Sign
from cronctl.schedulers import CELERY
from cronctl.source.python.declarations import LintSign, PythonJob, ScheduleSpec
from cronctl.source.python.frameworks.celery.entries import at_callers, entry_lookalikes, read_entry
from cronctl.source.python.lang.aliases import mutations_from
from cronctl.source.python.lang.flow import iterations
from cronctl.source.python.lang.mutations import added_entries, removed_key
from cronctl.source.python.lang.names import defined_in
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.scopes import direct_mutation
from cronctl.source.python.lang.settings import setting_name, setting_reference, value_given
from cronctl.source.python.lang.syntax import (
    enclosing_function,
    enclosing_scope,
    is_conditional,
    is_field,
    last_name,
    line,
    parent,
)
from cronctl.source.python.lang.values import (
    CallResult,
    DictEntry,
    DictValue,
    Expr,
    ExternalName,
    Scalar,
    UnreadPart,
    alternatives,
    as_dict,
    mentions,
    unwrap_enum,
)
from cronctl.source.spec import Unknown, UnknownKind

SETTINGS = ("beat_schedule", "BEAT_SCHEDULE", "CELERY_BEAT_SCHEDULE", "CELERYBEAT_SCHEDULE")
JobKey = tuple[object, ...]  # where an entry is written, and its name


def find_entries(program: PythonProgram, by_calls: list[PythonJob]) -> list[PythonJob]:
    """`by_calls` are the jobs that calls declare, which may be made from a dict of entries."""
    uses = [use for name in SETTINGS for mention in mentions(program, name) for use in iterations(mention)]
    beat = BeatSchedule(uses)
    for read in (beat.read_variable, beat.read_statement, beat.read_overrides):
        for use in uses:
            read(use)
    declared = {(name, job.schedule) for job in by_calls for name in (job.listed_name, job.symbol)}
    if uses or program.contains("celery"):
        for entry in entry_lookalikes(program, beat.schedules_read):
            beat.read_lookalike(entry, declared)
    jobs = [found for key, job in beat.jobs.items() for found in at_callers(job, beat.entries[key])]
    return [*jobs, *beat.unlisted.values()]


class BeatSchedule:
    """The jobs that the uses of the setting add up to. Which use runs first is not known across files."""

    def __init__(self, uses: list[Expr]) -> None:
        self.uses = uses
        self.jobs: dict[JobKey, PythonJob] = {}
        self.entries: dict[JobKey, DictEntry] = {}
        self.unlisted: dict[object, PythonJob] = {}  # a row for each part of the dict that cannot be read
        self.keys_by_name: dict[str, list[JobKey]] = defaultdict(list)
        self.last_assigned: dict[object, list[JobKey]] = {}  # what each `x.beat_schedule` was last given
        self.variables_read: set[tuple[Expr, str]] = set()
        self.schedules_read: set[Node] = set()

    def read_variable(self, use: Expr) -> None:
        """`BEAT_SCHEDULE = {...}`, as it stands once all the statements of its scope have run."""
        is_variable = use.node.type == "identifier" and setting_reference(use) == use
        is_written = value_given(use) or direct_mutation(use.node)
        if not is_variable or not is_written or use.parent.node.type == "keyword_argument" or self._is_variable(use):
            return
        scope = use.at(enclosing_scope(use.node))
        self.variables_read.add((scope, use.text))
        choices = [choice for value in defined_in(scope, use.text) for choice in alternatives(value)]
        is_certain = len(choices) == 1 and not enclosing_function(use.node)
        for choice in choices:
            if isinstance(choice, DictValue):
                self._add(choice, use.text, is_certain=is_certain, is_final=True)

    def read_statement(self, use: Expr) -> None:
        """An assignment to the setting, or the entries that are added to it."""
        reference, value = setting_reference(use), value_given(use)
        is_certain = not (is_conditional(use.node) or enclosing_function(use.node) or self._is_variable(use))
        if value:
            given = [as_dict(value)]
        elif is_field(reference.node, "augmented_assignment", "left"):
            given = [as_dict(reference.parent.field("right"))]
        else:
            given = [added_entries(mutation) for mutation in mutations_from(reference) if not mutation.is_within_item]
            is_certain = is_certain and direct_mutation(reference.node) is not None
        for entries in given:
            self._add(entries, setting_name(use), is_certain=is_certain, is_final=False)
            for part in entries.unread:
                if not self._is_read_elsewhere(part.at, use):
                    self.unlisted[use.module, part.at.location] = _unlisted(use, part)

    def read_overrides(self, use: Expr) -> None:
        """What `conf.beat_schedule` is later given, or loses, overrides entries that are written somewhere else."""
        if self._is_variable(use):
            return
        reference, value = setting_reference(use), value_given(use)
        if value and reference != use:
            self._read_replacement(reference, as_dict(value))
        for mutation in mutations_from(reference):
            if mutation.is_within_item:  # conf.beat_schedule["nightly"]["schedule"] = 60
                inner = mutation.of_item()
                if not inner.is_within_item and added_entries(inner).get("schedule") is not None:
                    why = Unknown(UnknownKind.CHANGED, f"{mutation.at.place} changes it")
                    self._amend(self._named(mutation.keys[0]), schedule=ScheduleSpec("celery", why))
                continue
            removed = removed_key(mutation)
            if removed:  # del conf.beat_schedule["nightly"]
                self._may_be_dropped(self._named(removed), by=mutation.at)
            for entry in added_entries(mutation).entries:  # conf.beat_schedule["nightly"] = {...}
                if isinstance(entry.key.value, str):
                    others = [key for key in self._named(entry.key) if self.entries[key].key.node != entry.key.node]
                    self._may_be_dropped(others, by=mutation.at)

    def read_lookalike(self, entry: DictEntry, declared: set[tuple[str | None, ScheduleSpec]]) -> None:
        """What looks like an entry, but was not seen to reach the setting."""
        job = read_entry(entry, "beat entry", is_certain=False)
        if declared.isdisjoint((name, job.schedule) for name in (job.listed_name, job.symbol) if name):
            self._keep(replace(job, why_unregistered="it was not seen to reach a beat schedule"), entry, is_final=False)

    def _read_replacement(self, reference: Expr, value: DictValue) -> None:
        if any(_setting_read_by(part.at) for part in value.unread):  # {**conf.beat_schedule, "more": {...}}
            return
        target = reference.module, reference.text
        new_keys = {entry.key for entry in value.entries}
        kept = [key for key, entry in self.entries.items() if entry.key in new_keys]
        self._may_be_dropped(set(self.last_assigned.get(target, ())) - set(kept), by=reference)
        self.last_assigned[target] = kept

    def _is_read_elsewhere(self, source: Expr, use: Expr) -> bool:
        """Whether this source of entries is only a beat setting whose own entries are listed where it is set."""
        name = _setting_read_by(source)
        if name is None:
            return False
        if name == "beat_schedule" and _is_app_configuration(source):
            return True
        if isinstance(source.value, ExternalName):  # from shared_library import beat_schedule
            return False
        for other in self.uses:
            value = value_given(other)
            if value and other.location != use.location and setting_name(other) == name:
                is_set_here = isinstance(value.value, DictValue) or not _setting_read_by(value)
                if is_set_here:
                    return True
        return False

    def _is_variable(self, use: Expr) -> bool:
        scope = use.at(enclosing_scope(use.node))
        return (scope, use.text) in self.variables_read and setting_reference(use) == use

    def _named(self, name: Expr) -> list[JobKey]:
        """A name that is not known may be any entry's."""
        if isinstance(name.value, str):
            return self.keys_by_name[name.value]
        return list(self.entries)

    def _may_be_dropped(self, keys: Iterable[JobKey], by: Expr) -> None:
        self._amend(keys, registered=None, why_unregistered=f"{by.place} may replace or remove it")

    def _amend(self, keys: Iterable[JobKey], **changes: Any) -> None:
        for key in keys:
            self.jobs[key] = replace(self.jobs[key], **changes)

    def _add(self, schedule: DictValue, via: str, *, is_certain: bool, is_final: bool) -> None:
        if isinstance(schedule.get("task"), str):
            return  # a variable that is named like the setting, and holds one entry
        winners = {_slot(entry): entry for entry in schedule.entries}
        for entry in schedule.entries:
            bodies = [body for body in alternatives(entry.value.value) if isinstance(body, DictValue)]
            if not bodies and not isinstance(entry.value.value, Unknown):
                continue
            for body in bodies:
                self.schedules_read.update(item.value.node for item in body.entries if item.key.value == "schedule")
            winner = winners[_slot(entry)]
            job = read_entry(entry, via, is_certain=is_certain and entry.is_certain and winner is entry)
            if entry.overridden_by:  # {"nightly": {...}, **load()}
                job = replace(job, registered=None, why_unregistered="entries that cannot be listed may replace it")
            if winner.key.node != entry.key.node and _written_in(winner) == _written_in(entry):
                message = f"line {line(winner.key.node)} has the same key, and replaces this entry"
                job = replace(job, evidence=(LintSign(Sign.REPEATED_KEY, message),))
            self._keep(job, entry, is_final=is_final)

    def _keep(self, job: PythonJob, entry: DictEntry, *, is_final: bool) -> None:
        """One entry may be reached many times. The final values of two settings modules must agree on it."""
        key = (job.at.location, job.listed_name)
        if key not in self.jobs:
            self.jobs[key] = job
            self.keys_by_name[job.listed_name].append(key)
        self.entries[key] = entry
        if is_final and self.jobs[key].schedule != job.schedule:
            why = Unknown(UnknownKind.CONDITIONAL, "it is changed by some of the settings and not by others")
            self._amend([key], schedule=ScheduleSpec("celery", why))
        elif job.registered and not self.jobs[key].registered:
            self._amend([key], registered=True)


def _unlisted(use: Expr, part: UnreadPart) -> PythonJob:
    name = setting_name(use)
    why = Unknown(UnknownKind.UNLISTED, f"it may hold entries that cannot be listed: {part.why.reason}")
    return PythonJob(at=use, via=name, scheduler=CELERY, schedule=ScheduleSpec("celery", why), name=name, runs_as=())


def _setting_read_by(expr: Expr) -> str | None:
    """The beat setting that an expression only looks up. `load("beat_schedule")` is no such thing."""
    name: object = None
    match expr.node.type:
        case "parenthesized_expression":
            return _setting_read_by(expr.children()[0])
        case "boolean_operator" if isinstance(expr.field("right").value, DictValue):  # conf.beat_schedule or {}
            return _setting_read_by(expr.field("left"))
        case "identifier" | "attribute":  # conf.beat_schedule, or a variable that was given it
            value = expr.value
            if isinstance(value, CallResult):
                return _setting_read_by(value.at)
            name = value.name.rpartition(".")[2] if isinstance(value, ExternalName) else last_name(expr.node)
        case "subscript":  # config["BEAT_SCHEDULE"]
            name = expr.field("subscript").value
        case "call" if last_name(expr.node) == "copy":  # conf.beat_schedule.copy()
            return _setting_read_by(expr.field("function").field("object"))
        case "call" if last_name(expr.node) in ("get", "getattr"):  # config.get("BEAT_SCHEDULE", {})
            given = [argument.value for argument in expr.field("arguments").children()]
            name = next((value for value in given if isinstance(value, str)), None)
    if name in SETTINGS:
        return str(name)
    return None


def _is_app_configuration(source: Expr) -> bool:
    """`app.conf.beat_schedule` starts empty, and holds only what is given to it."""
    if isinstance(source.value, ExternalName):
        return source.value.name.startswith("celery.")
    return "conf.beat_schedule" in source.text


def _slot(entry: DictEntry) -> object:
    """Equal for the entries of which the last replaces the others."""
    key = unwrap_enum(entry.key.value)
    if isinstance(key, Scalar):
        return key
    return entry


def _written_in(entry: DictEntry) -> Node:
    """The dict or call in which its key is written."""
    outer = parent(entry.key.node)
    if outer.type == "pair":
        return parent(outer)
    return outer
