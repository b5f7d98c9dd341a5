"""Which switches an operator's words mean, and whether their jobs would notice them."""

from dataclasses import dataclass

from cronctl.config.store import Setting
from cronctl.db.catalogue import NO_SOURCE, Catalogue
from cronctl.db.switches import NAME_THE_LIST, Key, Switch
from cronctl.errors import CronctlError, Refused, did_you_mean
from cronctl.text.words import join_truncated


@dataclass(frozen=True)
class Names:
    catalogue: Catalogue
    setting: Setting | None
    off: bool
    stored: dict[Key, Switch]  # these can be named as they are, even if they match nothing, in order to remove them

    def flag_or_job(self, given: str) -> list[Key]:
        value = self.catalogue.find_flag(given)
        namesakes = self.catalogue.by_name.get(given, ())
        if value not in (None, given) and any(job.on_cronctl and job.flag != value for job in namesakes):
            raise Refused(f"{given} could be the flag {value}, or a job without it. Give {value}, or --job {given}.")
        if stored := self._stored("flag", value) or self._stored("flag", given):
            return stored
        if value:
            key = self._flag(value)
            if self.off and not key.listed:
                self._must_stop_a_job(value)
            return [key]
        if given in self.catalogue.by_name or self._stored("job", given):
            return self.job(given)
        raise self.catalogue.unknown_flag(given, [*self.catalogue.by_name, *(key.name for key in self.stored)])

    def flags_on_jobs(self) -> list[Key]:
        if self.catalogue.inventory is None and not self.catalogue.jobs:
            raise CronctlError(f"Cannot tell which flags there are.\n{NO_SOURCE}")
        if not self.catalogue.by_flag:
            raise Refused("No job has a flag, so --all would stop nothing.")
        # The flag of one `cronctl exec` line must not keep --all from stopping the application.
        listed = [value for value in self.catalogue.by_flag if self._list_is_read_for(value)]
        return [self._flag(value) for value in listed or self.catalogue.by_flag]

    def job(self, given: str) -> list[Key]:
        if stored := self._stored("job", given):
            return stored
        if not (jobs := self.catalogue.by_name.get(given)):
            hint = did_you_mean(given, self.catalogue.by_name) + ("" if self.catalogue.inventory else f"\n{NO_SOURCE}")
            raise Refused(f"No job is named {given}.{hint}")
        if foreign := next((job for job in jobs if not job.on_cronctl), None):
            step = (
                f"Use its flag, {foreign.flag}."
                if foreign.flag
                else "It has no flag, so only its process can be stopped."
            )
            raise Refused(f"{given} does not run on cronctl's scheduler, so it has no switch of its own. {step}")
        return [Key("job", name) for job in jobs for name in ([given] if given in job.runs_as else job.runs_as)]

    def _stored(self, kind: str, name: str | None) -> list[Key]:
        return [key for key in self.stored if key[:2] == (kind, name)]

    def _list_is_read_for(self, value: str) -> bool:
        return bool(self.setting) and any(not job.on_cronctl for job in self.catalogue.by_flag.get(value, ()))

    def _flag(self, value: str) -> Key:
        key = Key("flag", value, listed=self.setting is not None)
        if not self._list_is_read_for(value) and (why := self.catalogue.why_unread(value, listed=key.listed)):
            step = (
                "Use a cronctl.yaml without `switches.setting` for those jobs, or name each with --job."
                if key.listed
                else NAME_THE_LIST
            )
            raise Refused(f"{value} cannot be switched here: {why}.\n{step}")
        return key

    def _must_stop_a_job(self, value: str) -> None:
        """Only cronctl's scheduler reads cronctl's table, and it goes by the flags in the code that it runs."""
        if self.catalogue.stopped_by(value):
            return
        if missed := self.catalogue.deployed_without(value):
            raise Refused(
                f"{value} would stop nothing: the source has it on {join_truncated(missed)}, but "
                f"the deployed code does not.\n"
                "Name each job with --job instead."
            )
        if self.catalogue.has_every("flag"):
            raise Refused(
                f"{value} would stop nothing: no job has it, and code that checks it inline does not read "
                "cronctl's table.\nName a job with --job instead."
            )
