"""Which switches an operator's words mean. One that its jobs would not notice is refused."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from cronctl.backends.protocol import Switchable
from cronctl.backends.snapshot import SwitchKey, SwitchKind
from cronctl.backends.stores import Stores
from cronctl.errors import CronctlError, Refused
from cronctl.job_names import UnknownJob
from cronctl.operate.advice import WHERE_IT_IS_KEPT, where_it_is_kept
from cronctl.operate.job_index import NO_SOURCE, JobIndex, KnownJob
from cronctl.operate.stored_jobs import find_targets
from cronctl.schedulers import UNKNOWN
from cronctl.text.words import join_truncated


@dataclass(frozen=True)
class SwitchResolver:
    index: JobIndex
    stores: Stores
    off: bool  # whether the command disables
    removable: Sequence[SwitchKey]  # stored switches, which can be named as they are even if they match nothing
    leased: Collection[str] = ()  # the names that have been seen to take a lease

    def flag_or_job(self, given: str) -> list[SwitchKey]:
        value = self.index.find_flag(given)
        if value and value != given:  # `payout` is a loose spelling of PayOut, and may also be a job's name
            namesakes = self.index.by_name.get(given, ())
            if any(job.flag != value and job_switch_store(self.stores, job) for job in namesakes):
                raise Refused(
                    f"{given} could be the flag {value}, or a job without it. Give {value}, or --job {given}."
                )
        stored = self._stored("flag", value) or self._stored("flag", given)
        if stored:
            return stored
        if value:
            key = self._flag(value)
            if self.off and not self.stores.flag_store.traits.read_inline:
                self._check_stops_a_job(value)
            return [key]
        try:
            return self._job(given)
        except UnknownJob:
            others = [*self.index.by_name, *(key.name for key in self.removable)]
            raise self.index.unknown_flag(given, others) from None

    def flags_on_jobs(self) -> list[SwitchKey]:
        if self.index.is_empty:
            raise CronctlError(f"Cannot tell which flags there are.\n{NO_SOURCE}")
        if not self.index.by_flag:
            raise Refused("No job has a flag, so --all would stop nothing.")
        # The flag of one `cronctl exec` line must not keep --all from stopping the application.
        applications_own = [value for value in self.index.by_flag if self._application_reads(value)]
        return [self._flag(value) for value in applications_own or self.index.by_flag]

    def job(self, given: str) -> list[SwitchKey]:
        try:
            return self._job(given)
        except UnknownJob as error:
            raise self.index.refusal(str(error)) from None

    def _job(self, given: str) -> list[SwitchKey]:
        stored = self._stored("job", given)
        if stored:
            return stored
        if given not in self.index.by_name and given not in self.leased:
            names = [*self.index.by_name, *self.leased, *(key.name for key in self.removable if key.kind == "job")]
            return self._job(find_targets(given, self.index.inventory, names=names)[0].name)
        keys = []
        for job in self.index.by_name.get(given) or [KnownJob(given, (given,), UNKNOWN.name, None, None)]:
            store = job_switch_store(self.stores, job, self.leased)
            if store is None:
                raise _has_no_switch(given, job)
            if given in job.runs_as:
                keys.append(SwitchKey("job", given, store.name))
            else:  # a base class's job, which runs under the name of each subclass
                keys += [SwitchKey("job", name, store.name) for name in job.runs_as]
        return keys

    def _stored(self, kind: SwitchKind, name: str | None) -> list[SwitchKey]:
        return [key for key in self.removable if key.kind == kind and key.name == name]

    def _application_reads(self, value: str) -> bool:
        """Whether flags are in the application's own store, and one of its jobs has this one."""
        store = self.stores.flag_store
        return store.traits.read_inline and any(store.owns(job) for job in self.index.by_flag.get(value, ()))

    def _flag(self, value: str) -> SwitchKey:
        store = self.stores.flag_store
        why_unread = self.index.why_unread(value, store)
        if why_unread and not self._application_reads(value):
            raise Refused(f"{value} cannot be switched here: {why_unread}.\n{store.traits.if_unread}")
        return SwitchKey("flag", value, store.name)

    def _check_stops_a_job(self, value: str) -> None:
        """For a store that only a scheduler reads, which goes by the flags in the code that it runs."""
        if self.index.stopped_by(value):
            return
        lacking = self.index.deployed_without(value)
        if lacking:
            raise Refused(
                f"{value} would stop nothing: the source has it on {join_truncated(lacking)}, but "
                "the deployed code does not.\nName each job with --job instead."
            )
        if self.index.knows_every("flag"):
            raise Refused(
                f"{value} would stop nothing: no job has it, and code that checks it inline does not read "
                f"{self.stores.flag_store.traits.title}.\nName a job with --job instead."
            )


def expand_groups(names: Sequence[str], groups: Mapping[str, Sequence[str]], index: JobIndex) -> list[str]:
    expanded: list[str] = []
    for name in names:
        if name in groups and (name in index.declarations or name in index.by_name):
            raise Refused(f"{name} is a group in cronctl.yaml, and also a flag or a job. Rename the group.")
        expanded += groups.get(name, [name])
    return expanded


def job_switch_store(stores: Stores, job: KnownJob, leased: Collection[str] = ()) -> Switchable | None:
    """Where this job can be switched by its own name."""
    takes_lease = job.takes_lease or any(name in leased for name in job.runs_as)
    for store in stores.switchable:
        if "job" in store.traits.kinds and store.owns(job) and (takes_lease or not store.traits.by_lease):
            return store
    return None


def _has_no_switch(given: str, job: KnownJob) -> Refused:
    problem = f"{given} has no switch of its own: it is not known to take a lease in cron_lease."
    if job.flag:
        return Refused(f"{problem} Use its flag, {job.flag}.")
    if job.scheduler in WHERE_IT_IS_KEPT:
        return Refused(f"No store that was read has {given}.\n{where_it_is_kept(job)}")
    return Refused(f"{problem} It has no flag, so only its process can be stopped.")
