"""The rows of cron_lease as an operator sees them, and releasing one safely."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, case, select, type_coerce

from cronctl.config.store import LeaseTimes
from cronctl.db.audit import Audit, Change
from cronctl.db.catalogue import Catalogue
from cronctl.db.database import Database, Timeouts, readable_tables
from cronctl.db.outcomes import Kind
from cronctl.db.scheduler_tables import process
from cronctl.db.tables import lease as table
from cronctl.db.time import Timestamp, now, read_now
from cronctl.errors import Refused, did_you_mean
from cronctl.jobs import Inventory, Role
from cronctl.text.words import format_duration

# Someone may pin a lease by hand with 'infinity', which Python has no value for.
EARLIEST, LATEST = datetime(1, 1, 3, tzinfo=UTC), datetime(9999, 12, 29, tzinfo=UTC)
# Under PostgreSQL's default deadlock_timeout, so that a bulk release gives way before a scheduler's claim can fail.
BULK_TIMEOUTS = Timeouts(lock=0.5)
ROLES = frozenset((*Role, Kind.ONCE, Kind.EXEC))


class State(StrEnum):
    LIVE = "live"
    STALE = "stale"  # renewals have stopped
    OVERRUN = "overrun"  # still renewed, past the job's timeout
    EXPIRED = "expired"


@dataclass(frozen=True, slots=True)
class Lease:
    name: str
    owner: str
    state: State
    acquired: datetime
    expires: datetime
    role: str | None
    held_seconds: float  # until it expired, if it has
    expires_in_seconds: float
    renewed_seconds_ago: float | None  # null where the row cannot have come from the configured ttl
    timeout_seconds: float | None
    declared: bool | None  # whether a job has this name; null where that is not known

    @property
    def process(self) -> str | None:
        """An owner is usually `<role>:<process>:<run>`."""
        return self.owner.split(":")[1] if self.role else None

    @property
    def holder(self) -> str:
        """Enough of the owner to tell processes apart."""
        return f"{self.role}:{self.process[:8]}…" if self.process else self.owner

    @property
    def change(self) -> Change:
        expires = self.expires.isoformat(timespec="seconds")
        return Change(self.name, f"{self.state}, owner {self.owner}, expires {expires}", "released")


def list_leases(database: Database, times: LeaseTimes, inventory: Inventory | None = None) -> list[Lease]:
    with database.reading() as connection:
        catalogue = Catalogue.read(connection, inventory)
        return read_leases(connection, read_now(connection), times, catalogue)


def read_leases(connection: Connection, present: datetime, times: LeaseTimes, catalogue: Catalogue) -> list[Lease]:
    rows = connection.execute(select(table.c.name, table.c.owner, _finite(table.c.acquired), _finite(table.c.expires)))
    undeclared = False if catalogue.has_every("name") else None
    heartbeats, leases = _heartbeats(connection, present), []
    for name, owner, acquired, expires in sorted(rows.all()):
        left, held = (expires - present).total_seconds(), (min(present, expires) - acquired).total_seconds()
        role, colon, rest = owner.partition(":")
        role = role if colon and role in ROLES else None
        renew, silence = heartbeats.get(rest.partition(":")[0], (times.renew, times.ttl - left))
        renewed = max(min(silence, (present - acquired).total_seconds()), 0) if silence >= -1 else None
        timeout = catalogue.timeout(name)
        if left <= 0:
            state = State.EXPIRED
        elif renewed is not None and renewed > renew + min(renew, silence + left - renew) / 2:
            state = State.STALE
        else:
            state = State.OVERRUN if timeout and held > timeout else State.LIVE
        known = name in catalogue.by_name or undeclared
        leases.append(Lease(name, owner, state, acquired, expires, role, max(held, 0), left, renewed, timeout, known))
    return leases


def _heartbeats(connection: Connection, present: datetime) -> dict[str, tuple[float, float]]:
    """How often each of cronctl's processes renews, and how long ago it did. The operator's `lease` may not be its."""
    if not readable_tables(connection, process.name):
        return {}
    rows = connection.execute(select(process.c.id, process.c.renew, process.c.seen).where(process.c.stopped.is_(None)))
    return {row.id: (row.renew, (present - row.seen).total_seconds()) for row in rows}


def _finite(moment: ColumnElement[datetime]) -> ColumnElement[datetime]:
    return type_coerce(case((moment > LATEST, LATEST), (moment < EARLIEST, EARLIEST), else_=moment), Timestamp)


def choose_for_release(leases: Sequence[Lease], name: str, *, force: bool, owner: str | None) -> Lease:
    """The named lease, unless releasing it could start a second run that nobody asked for."""
    lease = next((lease for lease in leases if lease.name == name), None)
    if lease is None:
        hint = did_you_mean(name, (lease.name for lease in leases)) or " `cronctl lease list` shows those there are."
        raise Refused(f"There is no lease named {name}, so there is nothing to release.{hint}")
    if owner is not None and owner != lease.owner:
        raise Refused(
            f"{name} is held by {lease.holder}, and --owner names someone else. It may have changed hands.\n"
            "`cronctl lease list` shows the full owner."
        )
    if lease.state is not State.EXPIRED and not (force and owner):
        raise Refused(_why_not(lease))
    return lease


def _why_not(lease: Lease) -> str:
    held, force = (
        f"{lease.name} is held by {lease.holder}",
        "--force --owner <the full owner, from `cronctl lease list`>",
    )
    if lease.renewed_seconds_ago is None:
        return (
            f"{held} for another {format_duration(lease.expires_in_seconds)}, longer than "
            f"lease.ttl. It may still be running.\n"
            f"Releasing the lease would let a second run start beside it. Make sure that it has ended,\n"
            f"then repeat with {force}."
        )
    if lease.state is State.STALE:
        return (
            f"{held}, last renewed {format_duration(lease.renewed_seconds_ago)} ago. That process "
            f"may be dead, or only stalled.\n"
            "Releasing the lease could let a second run start beside it. "
            f"Wait instead: it frees itself in {format_duration(lease.expires_in_seconds)}.\nOr repeat with {force}."
        )
    return (
        f"{held}, renewed {format_duration(lease.renewed_seconds_ago)} ago. It is still running.\n"
        f"Releasing the lease would let a second run start beside it. Restart that process instead,\n"
        f"or repeat with {force}."
    )


def release(audit: Audit, lease: Lease, *, force: bool) -> None:
    """The delete carries every condition itself, since the row can change while the operator reads the preview."""
    delete = table.delete().where(table.c.name == lease.name, table.c.owner == lease.owner)
    with audit.transaction() as transaction:
        connection = transaction.connection
        if connection.execute(delete if force else delete.where(table.c.expires <= now())).rowcount:
            transaction.record([lease.change])
            return
        owner = connection.scalar(select(table.c.owner).where(table.c.name == lease.name))
    if owner == lease.owner and force:
        raise Refused(f"The database ignored the delete of {lease.name}. A trigger or a row policy is in the way.")
    if owner == lease.owner:
        raise Refused(f"{lease.name} was renewed meanwhile, so its holder is still running. The lease was left alone.")
    if owner is not None:
        raise Refused(f"{lease.name} passed to {owner} meanwhile. The lease was left alone.")


def release_expired(audit: Audit, leases: Sequence[Lease]) -> None:
    """Deletes those of these expired leases that nobody has renewed or taken over since."""
    by_holder = {(lease.name, lease.owner): lease for lease in leases}
    last = max(lease.expires for lease in leases)
    delete = table.delete().where(table.c.expires <= last, table.c.expires <= now())
    with audit.transaction(BULK_TIMEOUTS) as transaction:
        deleted = sorted(map(tuple, transaction.connection.execute(delete.returning(table.c.name, table.c.owner))))
        if not by_holder.keys() >= set(deleted):
            raise Refused("Other leases were edited meanwhile, so nothing was changed. Run the command again.")
        transaction.record(by_holder[name, owner].change for name, owner in deleted)
