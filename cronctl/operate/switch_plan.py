"""Turning switches off and on: what the preview says, the write in each store, and its undo."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from cronctl.audit import Audit, Change
from cronctl.backends.protocol import Plan, combine
from cronctl.backends.snapshot import Part, SwitchKey
from cronctl.backends.stores import Stores
from cronctl.backends.switching import SwitchRequest
from cronctl.config import Config
from cronctl.errors import Refused
from cronctl.jobs import Inventory, Scope
from cronctl.operate.job_index import JobIndex, KnownJob
from cronctl.operate.stop_wait import Stop
from cronctl.operate.switch_names import SwitchResolver
from cronctl.operate.switches import describe_environment_override, jobs_stopped
from cronctl.operate.undone import flags_among, standing_stops, with_acceptance
from cronctl.schedulers import CRONCTL
from cronctl.text.words import format_relative, join_truncated, plural

MAX_JOBS_NAMED = 3
MAX_FLAGS_COUNTED = 6


class SwitchOptions(NamedTuple):
    """What the operator typed."""

    off: bool
    names: Sequence[str] = ()  # flags, or jobs where no flag has the name
    jobs: Sequence[str] = ()
    all_flags: bool = False
    review_in: timedelta | None = None
    create_row: bool = False  # of the application's list
    lasts: timedelta | None = None
    wait: bool = False

    def request(self, keys: Sequence[SwitchKey], now: datetime) -> SwitchRequest:
        def after(length: timedelta | None) -> datetime | None:
            return (now + length).replace(microsecond=0) if length else None

        return SwitchRequest(keys, self.off, after(self.review_in), after(self.lasts), self.wait, self.create_row)


def cannot_end(store: str) -> Refused:
    return Refused(
        f"Nothing in {store} could end a switch by itself, so --for is refused and nothing was changed.\n"
        "With --review-in, `status` fails once that time has passed."
    )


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
        self.at = snapshot.at
        self.stored = stored
        self.leased = self._leased_names()
        self.keys = self._resolve_names()
        self.request = options.request(self.keys, snapshot.at)
        self.plans = self._plan_in_stores()
        self.in_stores = combine(list(self.plans.values()))
        self.changing = list(self.request.changes(stored))

    def plan(self) -> Plan:
        plan = Plan(self.in_stores.changes, self._apply, self._preview_notes(), self._undo)
        if self.options.off:
            return plan
        return with_acceptance(plan, self.stores, self.stores.name, self.keys, self.at)

    def stop(self) -> Stop:
        off_for = {one.key: (self.at - one.disabled_at).total_seconds() for one in self.stored if one.disabled_at}
        takes_hold = max(self.stores_by_name[key.store].traits.takes_hold - off_for.get(key, 0) for key in self.keys)
        leased = {key.name for key in self.keys if key.kind == "job"}
        unseen = self._left_running()
        has_leases = self.stores.lease_table is not None
        for key in self.keys:
            jobs = self.index.by_flag if key.kind == "flag" else self.index.by_name
            for job in jobs.get(key.name, ()):
                if key.kind == "flag":
                    leased.update(job.runs_as)
                shows_runs = has_leases and (job.takes_lease or self.leased.issuperset(job.runs_as))
                if not shows_runs and job.registered is not False:
                    unseen.add(job.name)
        return Stop(self.keys, max(takes_hold, 0), leased, sorted(unseen))

    def _leased_names(self) -> set[str]:
        """An operator who only switches flags may have no grant on the leases."""
        holds = [store for store in self.stores.switchable if store.traits.by_lease]
        if all(store.snapshot(Part.SWITCHES).switches is None for store in holds):
            return set()
        names = {lease.name for lease in self.stores.snapshot(Part.LEASES).leases or ()}
        if self.stores.lease_recording:
            names |= self.stores.lease_recording.has_run
        return names | {switch.key.name for switch in self.stored if switch.key.store == holds[0].name}

    def _resolve_names(self) -> list[SwitchKey]:
        removable = []
        if not self.options.off:
            off = {key.subject for key in self.off_before}
            undone = flags_among(standing_stops(self.stores, self.stores.name, self.at)) - off
            removable = self.off_before + [
                SwitchKey("flag", name, self.stores.flag_store.name) for name in undone if self.index.inventory is None
            ]
        resolver = SwitchResolver(self.index, self.stores, self.options.off, removable, self.leased)
        keys = []
        for name in self.options.names:
            keys += resolver.flag_or_job(name)
        for name in self.options.jobs:
            keys += resolver.job(name)
        if self.options.all_flags:
            keys += resolver.flags_on_jobs()
        return list(dict.fromkeys(keys))

    def _plan_in_stores(self) -> dict[str, Plan]:
        plans = {}
        for store in self.stores.switchable:  # always in this order, so that two writers cannot deadlock
            keys = [key for key in self.keys if key.store == store.name]
            if keys:
                store.check_switches(self.index.declarations, may_create=self.options.create_row)
                if self.request.ends_at and not store.traits.can_end:
                    raise cannot_end(store.traits.title)
                plans[store.name] = store.plan_switch(self.request._replace(keys=keys))
        return plans

    def _preview_notes(self) -> list[str]:
        notes = self._effects() + self._inline_checks()
        notes += self.request.already_notes(self.in_stores.changes)
        notes += self.in_stores.notes
        if self.options.off:
            notes += self._not_stopped()
        else:
            notes += self._what_may_stay_off()
        if self.options.all_flags:
            notes += self._beyond_all_flags()
        return notes

    def _effects(self) -> list[str]:
        """One line for the jobs that the flags switch, and one for each switch that may do nothing."""
        by_flag = {key.name: self._jobs_stopped(key) for key in self.changing if key.kind == "flag"}
        by_flag = {flag: jobs for flag, jobs in by_flag.items() if jobs}
        notes = []
        if len(by_flag) == 1:
            ((flag, jobs),) = by_flag.items()
            notes.append(f"{flag} switches {plural(len(jobs), 'job')}: {join_truncated(jobs, MAX_JOBS_NAMED)}.")
        elif by_flag:
            total = plural(sum(map(len, by_flag.values())), "job")
            if len(by_flag) <= MAX_FLAGS_COUNTED:
                total += f" ({', '.join(f'{flag} {len(jobs):,}' for flag, jobs in by_flag.items())})"
            notes.append(f"These switch {total}, which `switch explain` names.")
        doubts = [self._doubt(key) for key in self.changing if key.kind == "job" or key.name not in by_flag]
        return notes + [doubt for doubt in doubts if doubt]

    def _doubt(self, key: SwitchKey) -> str | None:
        if self.options.off and self.stores_by_name[key.store].traits.by_lease and key.name not in self.leased:
            return f"{key.name} should take a lease, going by its scope, but none of its own is seen here."
        if key.kind == "job":
            return None
        if key.name not in self.index.declarations:
            return f"{key.name} is stored, but matches no flag that is known here."
        if key.name in self.index.by_flag or self.index.inline_checks(key.name):
            return f"{key.name} switches no job."
        return f"{key.name} is on no job, and no inline check of it was found, so it may change nothing."

    def _jobs(self) -> list[KnownJob]:
        """Those that the switches name, or that have their flags."""
        by_kind = {"flag": self.index.by_flag, "job": self.index.by_name}
        return [job for key in self.keys for job in by_kind.get(key.kind, {}).get(key.name, ())]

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
        return [f"Other code checks {names} inline, and {effect}. `switch explain` shows where."]

    def _reading_elsewhere(self) -> list[KnownJob]:
        """The jobs that have one of these flags, and whose scheduler does not read the store that flags go to."""
        jobs = [*self.index.jobs, *self.index.deployed.values()]
        meant = {key.name for key in self.keys if key.kind == "flag"}
        if self.options.all_flags:
            meant |= {job.flag for job in jobs if job.flag}
        flagged = [job for job in jobs if job.flag in meant]
        if not flagged:  # then there need be no store for flags
            return []
        store = self.stores.flag_store
        return [job for job in flagged if not store.owns(job)]

    def _left_running(self) -> set[str]:
        """The jobs that these switches seem to stop, and that may go on running."""
        lacking_flag = {
            name for key in self.keys if key.kind == "flag" for name in self.index.deployed_without(key.name)
        }
        off_by_name = {key.name for key in (*self.keys, *self.off_before) if key.kind == "job"}
        return ({job.name for job in self._reading_elsewhere()} | lacking_flag) - off_by_name

    def _not_stopped(self) -> list[str]:
        index = self.index
        flags = {key.name for key in self.keys if key.kind == "flag"}
        running = self._left_running()
        elsewhere = self._reading_elsewhere()
        commands = running & {job.name for job in elsewhere if job.by_exec and job.flag in flags}

        notes = []
        if running - commands:
            why = "the deployed code lacks the flag"
            if elsewhere:
                why = "cronctl's scheduler does not read the list"
            notes.append(f"NOT stopped, since {why}: {', '.join(sorted(running - commands))}. Name each with --job.")
        if commands:
            notes.append(
                "Stopped only where `cronctl exec` finds a cronctl.yaml that names this list: "
                f"{', '.join(sorted(commands))}. Name each with --job to be sure."
            )

        named = {
            key.name for key in self.keys if key.kind == "job" and not self.stores_by_name[key.store].traits.by_lease
        }
        flagged = [job for job in index.jobs if job.flag in flags and job.scheduler == CRONCTL.name]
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
        # A hold may have to wait for a run to end, and the other switches must not wait with it.
        waiting = [name for name in self.plans if self.options.wait and self.stores_by_name[name].traits.by_lease]
        assert self.stores.tables
        with self.stores.tables.writing(audit):  # the plans join this transaction
            notes = [note for name, plan in self.plans.items() if name not in waiting for note in plan.apply(audit)]
        notes += [note for name in waiting for note in self.plans[name].apply(audit)]
        if audit.committed and any(job.scope == Scope.BOTH and job.scheduler == CRONCTL.name for job in self._jobs()):
            notes.append("Jobs of scope `both` notice within 5 s.")
        if not self.options.off or not audit.committed:
            return notes
        if not self.options.wait and not all(self.stores_by_name[name].traits.by_lease for name in self.plans):
            notes.append("Running jobs finish: `lease list` shows them, and --wait waits for them.")
        if self.request.ends_at:
            notes.append(f"It ends by itself {format_relative(self.request.ends_at, self.at)}.")
        if self.request.review_at:
            is_in_file = audit.file and any(key.kind == "flag" for key in self.keys)
            who = " for this user on this machine" if is_in_file else ""
            when = format_relative(self.request.review_at, self.at)
            notes.append(f"It stays off until it is enabled, and {when} `switch list --check` fails{who}.")
        return notes

    def _what_may_stay_off(self) -> list[str]:
        """A job can have both a switch of its own and a flag, and only one may have been named."""
        enabled = set(self.keys)
        still_off = set(self.off_before) - enabled
        switchable = self.stores_by_name.values()
        stopped = []
        for job in self.index.jobs:
            its_switches = set()
            for store in switchable:
                if store.owns(job):
                    its_switches.add(SwitchKey("job", job.name, store.name))
                    its_switches.add(SwitchKey("flag", job.flag or "", store.name))
            if its_switches & enabled and its_switches & still_off:
                stopped.append(job.name)
        notes = []
        if stopped:
            notes.append(f"Still stopped by another switch: {join_truncated(list(dict.fromkeys(stopped)))}.")
        if any(key.kind == "flag" for key in self.keys) or any(job.flag for job in self._jobs()):
            notes.append(describe_environment_override(self.config.roles.disabled))
        return notes

    def _undo(self, committed: Sequence[Change]) -> list[str]:
        """An entry that matches nothing is not put back: `disable` would refuse it."""
        keys = [key for key in self.keys if self.index.inventory is None or self.index.has(key)]
        return self.request._replace(keys=keys).undo(committed)
