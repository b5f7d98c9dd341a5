"""The entries of Celery's beat schedule, wherever the dict lives and however it is put together."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any

from cronctl.jobs import Sign
from cronctl.source.python import settings
from cronctl.source.python.aliases import changes_via
from cronctl.source.python.arguments import as_table
from cronctl.source.python.bindings import change_through
from cronctl.source.python.celery_tasks import why_absent
from cronctl.source.python.celery_zone import in_app_zone
from cronctl.source.python.changes import added, removed
from cronctl.source.python.crontabs import any_schedule, schedule_object
from cronctl.source.python.drafts import Draft, Found, Seen, When
from cronctl.source.python.flow import each_turn
from cronctl.source.python.modules import Project
from cronctl.source.python.names import defined_in
from cronctl.source.python.sites import Call, follow
from cronctl.source.python.syntax import (
    above,
    assigned_to,
    function_around,
    is_conditional,
    is_part,
    line,
    part,
    scope,
    text,
)
from cronctl.source.python.values import Entry, Expr, Scalar, Table, Unknown, as_text, either, options, plain

Key = tuple[object, ...]
SETTINGS = ("beat_schedule", "BEAT_SCHEDULE", "CELERY_BEAT_SCHEDULE", "CELERYBEAT_SCHEDULE")
HANDED_ON = re.compile(r"(?i)beat_?schedule")
ENTRY_KEY = {key: re.compile(rf"""{key}(?:["']\s*:|=)""".encode()) for key in ("task", "schedule")}


def find(project: Project, by_calls: list[Found]) -> list[Found]:
    """`by_calls` are the jobs that calls declare, which may be made from a dict of entries."""
    beat = _Beat()
    mentions = [turn for name in SETTINGS for mention in project.mentions(name) for turn in each_turn(mention)]
    for mention in mentions:
        beat.read_variable(mention)
    for mention in mentions:
        beat.read_statement(mention)
    for mention in mentions:
        beat.read_overrides(mention)
    taken = {(name, job.draft.when) for job in by_calls for name in (job.name, job.symbol)}
    for entry in _lookalikes(project):
        if mentions or project.holding("celery"):
            beat.read_stray(entry, taken)
    return [job for key, found in beat.found.items() for job in _through_wrappers(found, beat.entries.get(key))]


def _through_wrappers(found: Found, entry: Entry | None) -> list[Found]:
    """A function that makes an entry of its parameters declares one for each of its calls."""
    if not entry or not found.draft.when.unknown or not found.draft.when.unknown.parameter_of:
        return [found]

    def read(call: Call) -> Draft:
        body = call.at.at(entry.value.node)
        key = _key_of(body) if entry.key.node == body.node else replace(entry.key, frame=call.at.frame)
        return _entry(Entry(key, body), found.draft.via, certain=False).draft

    if entry.key.module is not entry.value.module or function_around(entry.key.node) != function_around(
        entry.value.node
    ):
        return [found]
    return [job for jobs in follow([found.at], "", read).values() for job in jobs] or [found]


class _Beat:
    def __init__(self) -> None:
        self.found: dict[Key, Found] = {}
        self.entries: dict[Key, Entry] = {}
        self.by_name: dict[str, list[Key]] = defaultdict(list)
        self.assigned: dict[object, list[Key]] = {}  # what each `x.beat_schedule` was last given
        self.seen: set[object] = set()  # the variables, and the `schedule` expressions, that have been read

    def read_variable(self, mention: Expr) -> None:
        """A module's or class's setting, as it stands once all its statements have run."""
        home, name = mention.at(scope(mention.node)), text(mention.node)
        is_set = settings.value_given(mention) or change_through(mention.node)
        is_variable = settings.holder(mention) == mention and above(mention.node).type != "keyword_argument"
        if is_set and is_variable and mention.node.type == "identifier" and (home, name) not in self.seen:
            self.seen.add((home, name))
            values = [option for value in defined_in(home, name) for option in options(value)]
            for value in values:
                if isinstance(value, Table):
                    self._add(value, name, certain=len(values) == 1 and not function_around(mention.node), final=True)

    def read_statement(self, mention: Expr) -> None:
        """An assignment to the setting, or the entries that are added to it."""
        name, holder = text(mention.node).strip("\"'"), settings.holder(mention)
        certain = not is_conditional(mention.node) and not function_around(mention.node)
        if value := settings.value_given(mention):
            given = [(value, as_table(value))]
        elif is_part(holder.node, "augmented_assignment", "left"):
            given = [(value := holder.at(part(above(holder.node), "right")), as_table(value))]
        else:
            given = [(change.at, added(change)) for change in changes_via(holder) if not change.is_within_item]
            certain = certain and change_through(holder.node) is not None
        for value, table in given:
            self._add(table, name, certain=certain and not self._is_variable(mention), final=False)
            # A value that only hands another beat setting on is read where that is set.
            if table.gap and not HANDED_ON.search(table.gap.reason) and not _is_lookup(value):
                when = When("celery", unknown=Unknown(f"it may hold entries that cannot be listed: {table.gap.reason}"))
                self.found[mention.module, table.gap.reason] = Found(mention, Draft(via=name, when=when, name=name))

    def read_overrides(self, mention: Expr) -> None:
        """What `conf.beat_schedule` is later given, or loses, overrides entries that are written somewhere else."""
        holder = settings.holder(mention)
        if self._is_variable(mention):
            return
        if holder != mention and (value := settings.value_given(mention)) and not HANDED_ON.search(text(value.node)):
            target, given = (mention.module, text(holder.node)), {entry.key for entry in as_table(value).entries}
            self._drop(self.assigned.get(target, []), holder)
            self.assigned[target] = [key for key, entry in self.entries.items() if entry.key in given]
        for change in changes_via(holder):
            if change.is_within_item:
                if not change.inner.is_within_item and added(change.inner).get("schedule") is not None:
                    when = When("celery", unknown=Unknown(f"{change.at.place} changes it"))
                    self._amend(self._named(change.keys[0]), when=when)
            elif key := removed(change):
                self._drop(self._named(key), change.at)
            else:
                for entry in added(change).entries:
                    namesakes = self._named(entry.key) if isinstance(entry.key.value, str) else []
                    self._drop([key for key in namesakes if self.entries[key].key.node != entry.key.node], change.at)

    def _is_variable(self, mention: Expr) -> bool:
        return (mention.at(scope(mention.node)), text(mention.node)) in self.seen and settings.holder(
            mention
        ) == mention

    def _named(self, name: Expr) -> list[Key]:
        return self.by_name[name.value] if isinstance(name.value, str) else list(self.entries)

    def _drop(self, keys: list[Key], by: Expr) -> None:
        self._amend(keys, registered=None, why_unregistered=f"{by.place} may replace or remove it")

    def _amend(self, keys: list[Key], **changes: Any) -> None:
        for key in keys:
            self.found[key] = self.found[key].amended(**changes)

    def read_stray(self, entry: Entry, taken: set[tuple[str | None, When]]) -> None:
        """What looks like an entry, but was not seen to reach the setting."""
        if isinstance(body := entry.value.value, Table) and body.by_key["schedule"].node not in self.seen:
            found = _entry(entry, "beat entry", certain=False)
            if taken.isdisjoint((name, found.draft.when) for name in (found.name, found.symbol) if name):
                stray = found.amended(why_unregistered="it was not seen to reach a beat schedule")
                self._keep(stray, entry, may_differ=False)

    def _add(self, table: Table, via: str, *, certain: bool, final: bool) -> None:
        if isinstance(table.get("task"), str):
            return  # a variable that is named like the setting, and holds one entry
        latest = {key: entry for entry in table.entries if isinstance(key := plain(entry.key.value), Scalar)}
        for entry in table.entries:
            bodies = [body for body in options(entry.value.value) if isinstance(body, Table)]
            if not bodies and not isinstance(entry.value.value, Unknown):
                continue
            self.seen.update(e.value.node for body in bodies for e in body.entries if e.key.value == "schedule")
            last = latest[key] if isinstance(key := plain(entry.key.value), Scalar) else entry
            found = _entry(entry, via, certain=certain and entry.certain and last is entry)
            if last.key.node != entry.key.node and _literal(last) == _literal(entry):
                evidence = f"line {line(last.key.node)} has the same key, and replaces this entry"
                found = found.amended(signs=(Seen(Sign.REPEATED_KEY, evidence),))
            self._keep(found, entry, may_differ=final)

    def _keep(self, found: Found, entry: Entry, *, may_differ: bool) -> None:
        key = found.at.module, found.at.node, found.name
        earlier = self.found.setdefault(key, found)
        if key not in self.entries:
            self.by_name[found.name].append(key)
        self.entries[key] = entry
        if may_differ and earlier.draft.when != found.draft.when:
            when = When("celery", unknown=Unknown("it is changed by some of the settings and not by others"))
            self._amend([key], when=when)
        elif found.draft.registered:
            self._amend([key], registered=True)


def _is_lookup(value: Expr) -> bool:
    """`config["CELERY_BEAT_SCHEDULE"]` or `config.get("CELERY_BEAT_SCHEDULE")`."""
    return re.match(r"""(?i)[\w.]+[(\[]["']\w*beat_?schedule""", text(value.node)) is not None


def _literal(entry: Entry) -> object:
    """The dict or call in which its key is written."""
    parent = above(entry.key.node)
    return above(parent) if parent.type == "pair" else parent


def _entry(entry: Entry, via: str, *, certain: bool) -> Found:
    body, at = as_table(entry.value), entry.key
    if len(choices := [choice for choice in options(entry.value.value) if choice is not None]) > 1:
        schedules = [choice.get("schedule") if isinstance(choice, Table) else choice for choice in choices]
        schedule = either(schedules, entry.value)
    else:
        schedule = (body := choices[0] if choices and isinstance(choices[0], Table) else body).get("schedule")
    task, routing = body.by_key.get("task"), body.get("options")
    absent = why_absent(task) if task else None
    draft = Draft(
        via=via,
        when=in_app_zone(any_schedule("celery", schedule, body.by_key.get("schedule", entry.value)), at),
        task=task,
        name=as_text(entry.key.value, at),
        lane=as_text(routing.get("queue"), at) if isinstance(routing, Table) else None,
        registered=certain or None,
        why_unregistered="it depends on which settings are in use" if not function_around(at.node) else None,
        signs=(Seen(Sign.UNKNOWN_TASK, absent),) if absent else (),
    )
    return Found(at, draft)


def _lookalikes(project: Project) -> Iterator[Entry]:
    """Each dict with a task and a schedule that Celery would take."""
    for path in project.holding("schedule"):
        if all(pattern.search(project.sources[path]) for pattern in ENTRY_KEY.values()):
            module = project.module(path)
            for key in module.mentions("schedule"):
                if is_part(key, "pair", "key") or is_part(key, "keyword_argument", "name"):
                    group = above(above(key))
                    for body in each_turn(module.frame.at(group if group.type == "dictionary" else above(group))):
                        if _is_entry(body):
                            yield Entry(_key_of(body), body)


def _is_entry(expr: Expr) -> bool:
    body = expr.value
    if not isinstance(body, Table) or not {"task", "schedule"} <= body.by_key.keys():
        return False
    schedule = body.get("schedule")
    if made := schedule_object(schedule):
        return made.dialect == "celery"
    may_be_one = not isinstance(schedule, Scalar | Table) and b"celery" in expr.module.source.lower()
    return isinstance(body.get("task"), str) and (may_be_one or isinstance(schedule, int | float | timedelta))


def _key_of(body: Expr) -> Expr:
    if is_part(body.node, "pair", "value"):
        return body.at(part(above(body.node), "key"))
    if (target := assigned_to(body.node)) and target.type == "subscript":
        return body.at(part(target, "subscript"))
    table = as_table(body)
    return body.holding(as_text(table.get("name") or table.get("task"), body))
