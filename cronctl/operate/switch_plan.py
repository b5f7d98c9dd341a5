"""Turning switches off and on: what the preview says, the write in each store, and its undo."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from cronctl.audit import Audit, Change
from cronctl.backends.protocol import Plan, Stores, combine
from cronctl.backends.snapshot import Part, SwitchKey
from cronctl.backends.switching import ON, SwitchRequest
from cronctl.config import Config
from cronctl.jobs import Inventory
from cronctl.operate.job_index import JobIndex, obeys
from cronctl.operate.switch_names import SwitchResolver, job_switch_store
from cronctl.operate.switches import describe_environment_override, jobs_stopped
from cronctl.text.words import format_time, join_truncated, plural

MAX_SWITCHES_DESCRIBED = 8


class SwitchOptions(NamedTuple):
    """What the operator typed."""

    off: bool
    names: Sequence[str] = ()  # flags, or jobs where no flag has the name
    jobs: Sequence[str] = ()
    all_flags: bool = False
    review_in: timedelta | None = None
    create_row: bool = False  # even though another row looks like the application's list


class SwitchWrite:
    """One `switch disable` or `enable`. Making it reads the stores, and refuses what would not work."""

    def __init__(self, stores: Stores, config: Config, inventory: Inventory | None, options: SwitchOptions) -> None:
        self.stores = stores
        self.config = config
        self.options = options
        self.stores_by_name = {store.name: store for store in stores.switchable}

        snapshot = stores.snapshot(Part.SCHEDULES | Part.SWITCHES)
        stored = snapshot.switches or ()
        self.index = JobIndex(inventory, snapshot.schedules)
        self.off_before = [switch.key for switch in stored]
        self.keys = self._resolve_names()
        self.review_at = None
        if options.review_in:
            self.review_at = (snapshot.at + options.review_in).replace(microsecond=0)
        self.changing = list(SwitchRequest(self.keys, options.off, self.review_at).changes(stored))
        self.in_stores = self._plan_in_stores()

    def plan(self) -> Plan:
        return Plan(self.in_stores.changes, self._apply, self._preview_notes(), self._undo)

    def _resolve_names(self) -> list[SwitchKey]:
        removable = [] if self.options.off else self.off_before
        resolver = SwitchResolver(self.index, self.stores, self.options.off, removable)
        keys = []
        for name in self.options.names:
            keys += resolver.flag_or_job(name)
        for name in self.options.jobs:
            keys += resolver.job(name)
        if self.options.all_flags:
            keys += resolver.flags_on_jobs()
        return list(dict.fromkeys(keys))

    def _plan_in_stores(self) -> Plan:
        plans = []
        for store in self.stores.switchable:  # always in this order, so that two writers cannot deadlock
            keys = [key for key in self.keys if key.store == store.name]
            if keys:
                store.check_switches(self.index.declarations, may_create=self.options.create_row)
                plans.append(store.plan_switch(SwitchRequest(keys, self.options.off, self.review_at)))
        return combine(plans)

    def _preview_notes(self) -> list[str]:
        notes = self._effects() + self._inline_checks()
        unchanged = [key.subject for key in self.keys if key not in self.changing]
        if unchanged:
            notes.append(f"Already {'off' if self.options.off else 'on'}: {join_truncated(unchanged)}.")
        notes += self.in_stores.notes
        if self.options.off:
            notes += self._not_stopped()
        else:
            notes += self._what_may_stay_off()
        if self.options.all_flags:
            notes += self._beyond_all_flags()
        return notes

    def _effects(self) -> list[str]:
        if len(self.changing) <= MAX_SWITCHES_DESCRIBED:
            return [self._effect(key) for key in self.changing]
        by_flag = sum(len(self._jobs_stopped(key)) for key in self.changing if key.kind == "flag")
        by_name = sum(key.kind == "job" for key in self.changing)
        return [f"These switch {plural(by_flag + by_name, 'job')}."]

    def _effect(self, key: SwitchKey) -> str:
        if key.kind == "job":
            return f"The switch of {key.name} concerns that job alone."
        if key.name not in self.index.declarations:
            return f"{key.name} is stored, but matches no flag that is known here."
        jobs = self._jobs_stopped(key)
        if jobs:
            return f"{key.name} switches {plural(len(jobs), 'job')}: {join_truncated(jobs)}."
        if key.name in self.index.by_flag or self.index.inline_checks(key.name):
            return f"{key.name} switches no job."
        return f"{key.name} is on no job, and no inline check of it was found, so it may change nothing."

    def _jobs_stopped(self, key: SwitchKey) -> list[str]:
        return jobs_stopped(self.index, key, self.stores_by_name[key.store])

    def _inline_checks(self) -> list[str]:
        checked = [key for key in self.changing if key.kind == "flag" and self.index.inline_checks(key.name)]
        if not checked:
            return []
        traits = self.stores_by_name[checked[0].store].traits
        effect = f"goes on as it is, since it does not read {traits.title}"
        if traits.read_inline:
            effect = "will notice too"
        names = ", ".join(key.name for key in checked)
        return [f"Other code checks {names} inline, and {effect}. `cronctl switch explain` shows where."]

    def _not_stopped(self) -> list[str]:
        """The jobs that these switches seem to stop, and that may go on running."""
        index = self.index
        flags = {key.name for key in self.keys if key.kind == "flag"}
        named = {key.name for key in self.keys if key.kind == "job"}
        off_by_name = named | {key.name for key in self.off_before if key.kind == "job"}
        meant = flags
        if self.options.all_flags:
            meant = flags | {job.flag for job in (*index.jobs, *index.deployed.values()) if job.flag}

        reading_elsewhere = {
            job.name
            for job in (*index.jobs, *index.deployed.values())
            if job.flag in meant and not obeys(job, self.stores.flag_store)
        }
        lacking_flag = {name for value in flags for name in index.deployed_without(value)}
        running = (reading_elsewhere | lacking_flag) - off_by_name

        notes = []
        if running:
            why = "the deployed code lacks the flag"
            if reading_elsewhere:
                why = "cronctl's scheduler does not read the list"
            notes.append(f"NOT stopped, since {why}: {', '.join(sorted(running))}. Name each with --job.")

        # A job that can be switched by name is one that its scheduler registers.
        flagged = [job for job in index.jobs if job.flag in flags and job_switch_store(self.stores, job)]
        expected = named | {name for job in flagged for name in job.runs_as}
        absent = sorted(expected - index.deployed.keys() - running)
        if absent:
            notes.append(
                f"No process has registered {join_truncated(absent)} here. If it is running, it uses another database."
            )
        return notes

    def _beyond_all_flags(self) -> list[str]:
        notes = []
        flags = ", ".join(value for value in self.index.declarations if value not in self.index.by_flag)
        if flags:
            notes.append(f"Left as they are, since no job has them and they may guard a safety check: {flags}.")
        jobs = ", ".join(job.name for job in self.index.jobs if not job.flag and job.registered is not False)
        if jobs:
            notes.append(f"Not stopped, since no flag of theirs is known: {jobs}.")
        return notes

    def _apply(self, audit: Audit) -> list[str]:
        with self.stores.atomically(audit):
            notes = list(self.in_stores.apply(audit))
        if not self.options.off or not audit.committed:
            return notes
        notes.append("Running jobs finish. `cronctl lease list` shows them.")
        if self.review_at:
            who = " for this user on this machine" if audit.file else ""
            notes.append(
                f"From {format_time(self.review_at)}, `switch list --check` fails{who}. Nothing enables it by itself."
            )
        return [*notes, describe_environment_override(self.config.roles.disabled)]

    def _what_may_stay_off(self) -> list[str]:
        """A job can have both a switch of its own and a flag, and only one may have been named."""
        enabled = set(self.keys)
        still_off = set(self.off_before) - enabled
        switchable = self.stores_by_name.values()
        stopped = []
        for job in self.index.jobs:
            its_switches = set()
            for store in switchable:
                if obeys(job, store):
                    its_switches.add(SwitchKey("job", job.name, store.name))
                    its_switches.add(SwitchKey("flag", job.flag or "", store.name))
            if its_switches & enabled and its_switches & still_off:
                stopped.append(job.name)
        notes = []
        if stopped:
            notes.append(f"Still stopped by another switch: {join_truncated(list(dict.fromkeys(stopped)))}.")
        return [*notes, describe_environment_override(self.config.roles.disabled)]

    def _undo(self, committed: Sequence[Change]) -> list[str]:
        """A new review time is not undone. Nor is an entry that matches nothing put back: `disable` would refuse it."""
        flipped = {change.subject for change in committed if ON in (change.before, change.after)}
        keys = [key for key in self.keys if key.subject in flipped]
        if self.index.inventory is not None:
            keys = [key for key in keys if self.index.has(key)]
        if not keys:
            return []
        arguments = ["switch", "enable" if self.options.off else "disable"]
        arguments += [key.name for key in keys if key.kind == "flag"]
        for key in keys:
            if key.kind == "job":
                arguments += ["--job", key.name]
        return arguments
