"""The backends that one command has found."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from cronctl.audit import AuditRecord
from cronctl.backends.protocol import Backend, OwnTables, Releasable, SchedulerStore, Switchable
from cronctl.backends.snapshot import Part, Snapshot, merge
from cronctl.errors import CronctlError
from cronctl.findings import Finding

if TYPE_CHECKING:
    from cronctl.history import Recording


class Stores(NamedTuple):
    name: str  # the URL that they were found at, less any secret
    not_found: CronctlError  # to raise where none of them keeps what a command needs
    schedulers: Sequence[SchedulerStore]  # apart from `backends`, since their jobs' names may clash
    backends: Sequence[Backend] = ()  # in the registry's order
    tables: OwnTables | None = None  # with any database, also before `db upgrade`
    lease_table: Releasable | None = None
    unread: Sequence[Finding] = ()  # for each store that is named or there, and could not be opened

    def snapshot(self, parts: Part) -> Snapshot:
        """Of `backends`."""
        if not self.backends:
            return Snapshot(self.schedulers[0].snapshot(Part.NONE).at)
        return merge([backend.snapshot(parts) for backend in self.backends])

    @property
    def switchable(self) -> list[Switchable]:
        return [backend for backend in self.backends if isinstance(backend, Switchable)]

    @property
    def flag_store(self) -> Switchable:
        """Where flags are switched."""
        for backend in self.switchable:
            if "flag" in backend.traits.kinds:
                return backend
        raise self.not_found

    @property
    def lease_recording(self) -> "Recording | None":
        return self.lease_table.recording if self.lease_table else None

    def shared_records(self) -> Sequence[AuditRecord] | None:
        """The latest record of each switch. None where the database keeps no audit, or this user may not read it."""
        return self.tables.switch_records if self.tables else None
