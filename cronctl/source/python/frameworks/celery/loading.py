"""Whether beat loads a job: the setting's name, the assignment that wins, and the signal that adds it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

from cronctl import rules
from cronctl.jobs import Fault
from cronctl.source.python.declarations import PythonJob
from cronctl.source.python.frameworks.celery.beat import SETTINGS
from cronctl.source.python.frameworks.celery.configuration import (
    Configuration,
    apps,
    configurations,
    in_same_application,
    is_conf,
    keyword_settings,
    updates,
)
from cronctl.source.python.frameworks.celery.entries import unscheduled, with_keys_checked
from cronctl.source.python.frameworks.celery.signals import already_sent, connects_in_time, signals_of
from cronctl.source.python.frameworks.celery.startup import runs_before, startup
from cronctl.source.python.lang.aliases import mutations_from
from cronctl.source.python.lang.mutations import added_entries
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.scopes import direct_mutation
from cronctl.source.python.lang.settings import setting_name, setting_reference, value_given
from cronctl.source.python.lang.syntax import (
    enclosing_function,
    is_conditional,
    is_field,
    precedes,
    returns_before,
)
from cronctl.source.python.lang.values import DictValue, Expr, Text, alternatives, as_dict, mentions
from cronctl.source.python.versions import versions_of
from cronctl.source.spec import Unknown


@dataclass(frozen=True)
class EntrySource:
    """One way in which entries are offered to beat."""

    at: Expr
    name: str
    entries: DictValue
    configuration: Configuration | None = None  # where they are in a configuration object, and not assigned
    is_added: bool = False  # conf.beat_schedule.update(...), which replaces no other

    @cached_property
    def locations(self) -> set[object]:
        return {entry.key.location for entry in self.entries.entries}

    @cached_property
    def modules(self) -> set[object]:
        return {entry.key.module for entry in self.entries.entries}


def with_loading(program: PythonProgram, jobs: list[PythonJob]) -> list[PythonJob]:
    """`registered` stays true only where the way into beat has been followed."""
    if not jobs:
        return []
    beat = Beat(program)
    judged = [beat.judge_entry(job) if job.via in SETTINGS else beat.judge_call(job) for job in jobs]
    return _after_failures(judged)


class Beat:
    def __init__(self, program: PythonProgram) -> None:
        self.program = program
        self.apps = apps(program)
        self.uses = [use for name in SETTINGS for use in mentions(program, name)]
        self.sources = [*self._configured(), *self._assigned()]

    def judge_entry(self, job: PythonJob) -> PythonJob:
        sources = [source for source in self.sources if job.at.location in source.locations]
        if not sources:
            return self._judge_stray(job)
        faults = [self._why_ignored(source) or self._why_replaced(source, job) for source in sources]
        accepted = [source for source, fault in zip(sources, faults, strict=True) if not fault]
        if any(map(self._is_certain, accepted)):
            return with_keys_checked(job)
        if accepted or self._is_read(job.via):
            return _in_doubt(job, "it was not shown that beat loads it")
        return _lost(job, next(filter(None, faults)))

    def judge_call(self, job: PythonJob) -> PythonJob:
        """`add_periodic_task`, in a module or in a signal's handler."""
        if job.via != "add_periodic_task" or not self.apps:
            return job
        function = enclosing_function(job.at.node)
        signals = signals_of(function) if function else []
        if function and not signals:
            return job
        is_loaded = self._loads(job.at)
        if is_loaded is False:
            return _lost(job, _not_imported(job.at))
        if function:
            is_in_time = connects_in_time(job.at.at(function), signals[0])
            if is_in_time is False and len(signals) == 1:
                return _lost(job, already_sent(job.at.at(function), signals[0]))
            is_loaded = is_loaded and is_in_time
        may_be_skipped = is_conditional(job.at.node) or (function and returns_before(job.at.node, function))
        # An assignment further down drops what was added, if the settings had been read by then.
        assigned = [source for source in self._replacing(job.at) if not source.configuration]
        later = [source for source in assigned if not function and not runs_before(source.at, job.at)]
        if is_loaded and not may_be_skipped and not later and not job.schedule.unknown:
            return replace(job, registered=True)
        return job

    def _configured(self) -> Iterator[EntrySource]:
        for configuration in configurations(self.program):
            for name in SETTINGS:
                if configuration.is_django and name.islower():  # Django's settings keep only capitals
                    continue
                for choice in chain.from_iterable(map(alternatives, configuration.held(name))):
                    if isinstance(choice, DictValue):
                        yield EntrySource(configuration.at, name, choice, configuration)

    def _assigned(self) -> Iterator[EntrySource]:
        for at, settings in keyword_settings(self.program):  # app.conf.update(beat_schedule={...})
            for name in SETTINGS:
                if name in settings.by_key:
                    yield EntrySource(at, name, as_dict(settings.by_key[name]))
        for use in self.uses:
            reference, value, name = setting_reference(use), value_given(use), setting_name(use)
            if reference == use or not is_conf(reference):
                continue
            if value:  # app.conf.beat_schedule = {...}
                yield EntrySource(use, name, as_dict(value))
            elif is_field(reference.node, "augmented_assignment", "left"):
                yield EntrySource(use, name, as_dict(reference.parent.field("right")), is_added=True)
            else:
                for mutation in mutations_from(reference):
                    yield EntrySource(use, name, added_entries(mutation), is_added=True)

    def _judge_stray(self, job: PythonJob) -> PythonJob:
        """An entry that was not seen to be offered to beat. The environment may choose its settings."""
        own = [found for found in configurations(self.program) if in_same_application(found.at, job.at)]
        has_app = any(in_same_application(app.at, job.at) for app in self.apps)
        if has_app and job.call and not self._is_read(job.via):
            namespaces = [found.namespace for found in own] or [None]
            named = (use for use in self.uses if use.module is job.at.module and setting_name(use) == job.via)
            at = next(named, job.at)
            faults = [_ignored_name(job.via, namespace, at, may_be_renamed=True) for namespace in namespaces]
            if all(faults) and faults[0]:
                return _lost(job, faults[0])
        return _in_doubt(job, "it depends on which settings are in use")

    def _why_ignored(self, source: EntrySource) -> Fault | None:
        may_be_renamed = any(settings.unknown_keys for _, settings in updates(self.program))
        why_ignored = partial(_ignored_name, source.name, may_be_renamed=may_be_renamed)
        if source.configuration:
            written = (use for use in self.uses if use.text == source.name and value_given(use))
            at = next((use for use in written if use.module in source.modules), source.at)
            return why_ignored(source.configuration.namespace, at)
        if self._loads(source.at) is False:
            return _not_imported(source.at)
        if source.name == "CELERYBEAT_SCHEDULE":  # an update translates the old name in every version
            return None
        own = [found for found in configurations(self.program) if in_same_application(found.at, source.at)]
        if all(why_ignored(found.namespace, source.at) for found in own):
            return why_ignored(None, source.at)
        return None

    def _why_replaced(self, source: EntrySource, job: PythonJob) -> Fault | None:
        """Two schedules are never merged: one of them is the setting, and the other is lost."""
        for other in self._rivals(source):
            if job.at.location in other.locations or other.entries.unread:
                continue
            is_replaced, why = _wins(other, source)
            help = "keep one schedule, or add to it with `app.conf.beat_schedule.update(...)`"
            if is_replaced:
                detail = f"the schedule from {other.at.place} takes its place: {why}"
                is_in_function = enclosing_function(source.at.node) is not None  # which may be called later
                is_switch = not other.entries.entries and not other.configuration  # beat_schedule = {}
                is_proved = not (is_in_function or is_switch or self._is_kept)
                return unscheduled(source.at, rules.SCHEDULE_REPLACED, detail, help, proved=is_proved)
            if is_replaced is None:
                first, second = sorted((source.at, other.at), key=lambda at: at.place)
                detail = f"beat loads either this schedule or the one from {first.place}: {why}"
                return unscheduled(second, rules.SCHEDULE_REPLACED, detail, help, proved=False)
        return None

    @cached_property
    def _is_kept(self) -> bool:
        """After `old = app.conf.beat_schedule`, a schedule that is replaced may be added again."""
        references = [setting_reference(use) for use in self.uses if not value_given(use)]
        return any(is_conf(found) and not direct_mutation(found.node) for found in references if found not in self.uses)

    def _rivals(self, source: EntrySource) -> list[EntrySource]:
        if len([app for app in self.apps if in_same_application(app.at, source.at)]) != 1:
            return []
        others = [other for other in self._replacing(source.at) if other is not source]
        if source.configuration:  # each of two configuration objects may be for a deployment of its own
            others = [other for other in others if not other.configuration]
        return [other for other in others if self._is_certain(other) and not self._why_ignored(other)]

    def _replacing(self, at: Expr) -> list[EntrySource]:
        return [source for source in self.sources if not source.is_added and in_same_application(source.at, at)]

    def _is_certain(self, source: EntrySource) -> bool:
        if is_conditional(source.at.node) or enclosing_function(source.at.node):
            return False
        if source.configuration and isinstance(source.configuration.namespace, Unknown):
            return False
        return self._loads(source.at) is True

    def _loads(self, at: Expr) -> bool | None:
        if any(app.at.module is at.module for app in self.apps):
            return True
        return startup(self.program).loads(at.module.path)

    def _is_read(self, name: str) -> bool:
        """Whether the project's own code takes the setting, and may hand it on."""
        for use in self.uses:
            reference = setting_reference(use)
            is_written = value_given(use) or direct_mutation(reference.node)
            if setting_name(use) == name and not is_written and not (reference != use and is_conf(reference)):
                return True
        return False


def _ignored_name(name: str, namespace: Text, at: Expr, *, may_be_renamed: bool) -> Fault | None:
    if name == "beat_schedule" or isinstance(namespace, Unknown):
        return None
    is_proved = not may_be_renamed
    if namespace:
        expected = f"{namespace.rstrip('_')}_BEAT_SCHEDULE".upper()
        if name == expected:
            return None
        detail = f'with namespace="{namespace}", Celery does not read {name}'
        help = f"name it {expected}"
        if name == "CELERYBEAT_SCHEDULE":
            versions = versions_of("celery", at)
            if versions.is_before(5, 7) is False:
                return None
            detail += f" before 5.7; {versions.evidence}"
            is_proved = is_proved and versions.is_before(5, 7) is True
    elif name == "CELERYBEAT_SCHEDULE":
        return None
    else:
        detail = f"without a namespace, Celery reads `beat_schedule` or CELERYBEAT_SCHEDULE, and not {name}"
        help = 'rename it, or give config_from_object namespace="CELERY" and every Celery setting that prefix'
    return unscheduled(at, rules.NEVER_REGISTERED, detail, help, proved=is_proved)


def _wins(other: EntrySource, source: EntrySource) -> tuple[bool | None, str]:
    """Whether `other` takes the place of `source`, and why."""
    configured = next((each for each in (other, source) if each.configuration), None)
    if not configured:
        if runs_before(other.at, source.at):
            return False, ""
        return runs_before(source.at, other.at) or None, "each assignment replaces the whole schedule"
    if source.is_added:
        return False, ""
    if configured.name in ("beat_schedule", "CELERYBEAT_SCHEDULE") or other.name == source.name:
        return source is configured, "an assignment hides the setting"
    versions = versions_of("celery", source.at)
    why = f"{configured.name} hides an assignment before Celery 5.7, and is hidden by it from 5.7; {versions.evidence}"
    setting_wins = versions.is_before(5, 7)
    if setting_wins is None:
        return None, why
    return setting_wins == (other is configured), why


def _not_imported(at: Expr) -> Fault:
    detail = f"nothing that beat loads imports {at.module.name}"
    help = f"add {at.module.name} to the application's `include`"
    return unscheduled(at.root, rules.MODULE_NOT_IMPORTED, detail, help, proved=startup(at.program).is_settled)


def _lost(job: PythonJob, fault: Fault) -> PythonJob:
    registered = False if fault.proved else None
    return job.with_fault(fault, registered=registered, why_unregistered=fault.detail)


def _in_doubt(job: PythonJob, why: str) -> PythonJob:
    if not job.registered:
        return job
    return replace(job, registered=None, why_unregistered=why)


def _after_failures(jobs: list[PythonJob]) -> list[PythonJob]:
    """An error in a module or in the schedule stops beat. One in a signal's handler ends only that handler."""
    for failed in [job for job in jobs if job.why_invalid and job.registered]:
        function = enclosing_function(failed.at.node)
        why = f"the error at {failed.at.place} comes first"
        for index, job in enumerate(jobs):
            is_later = enclosing_function(job.at.node) == function and precedes(failed.at.node, job.at.node)
            if job is not failed and (is_later or not function) and in_same_application(job.at, failed.at):
                jobs[index] = _in_doubt(job, why)
    return jobs
