"""`cron_lease`: a row for each running job, written by cronctl's scheduler or by an application's own code."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, Self

from sqlalchemy import select

from cronctl.audit import Audit, Change
from cronctl.backends.protocol import AnyJob, Plan, no_change
from cronctl.backends.snapshot import Lease, LeaseState, Part, Snapshot
from cronctl.backends.target import Target
from cronctl.db.connecting import Timeouts
from cronctl.db.outcomes import Outcome, ProcessKind
from cronctl.db.session import SqlSession
from cronctl.db.tables import IS_HOLD, LEASE_RECORD
from cronctl.db.tables import lease as table
from cronctl.db.tables import process as process_table
from cronctl.db.time import finite, now
from cronctl.errors import Refused
from cronctl.jobs import Role, Scope

if TYPE_CHECKING:
    from cronctl.history import PastRun, Recording, RunFilter

# Under PostgreSQL's default deadlock_timeout, so that cronctl gives way before a scheduler's claim can fail.
BULK_TIMEOUTS = Timeouts(lock=0.5)
OWNER_PREFIXES = frozenset((*Role, ProcessKind.ONCE, ProcessKind.EXEC))


class Heartbeat(NamedTuple):
    """In seconds."""

    interval: float
    age: float


class LeaseTable:
    name = "leases"
    tables = (table.name, process_table.name, LEASE_RECORD)

    def __init__(self, session: SqlSession, *, ttl: float, renew: float) -> None:
        self.session = session
        self.ttl = ttl
        self.renew = renew

    @classmethod
    def find(cls, target: Target) -> Self | None:
        if target.sql is None or not target.sql.has_table(table.name):
            return None
        return cls(target.sql, ttl=target.config.lease.ttl, renew=target.config.lease.renew)

    def owns(self, job: AnyJob) -> bool:
        """Any scheduler's job may take a lease, unless it is meant to run in every process."""
        return job.scope != Scope.BOTH

    def snapshot(self, parts: Part = Part.ALL) -> Snapshot:
        if Part.LEASES not in parts:
            return Snapshot(self.session.now)
        at = self.session.now
        query = select(table.c.name, table.c.owner, finite(table.c.acquired), finite(table.c.expires))
        rows = sorted(self.session.connection.execute(query.where(~IS_HOLD)).all())
        heartbeats = self._heartbeats()
        leases = [self._lease(name, owner, acquired, expires, heartbeats) for name, owner, acquired, expires in rows]
        return Snapshot(at, leases=leases)

    def _heartbeats(self) -> dict[str, Heartbeat]:
        """Those of cronctl's own processes, by id. Their `lease` settings may differ from the operator's."""
        if not self.session.can_read(process_table.name):
            return {}
        process = process_table.c
        query = select(process.id, process.renew, process.seen).where(process.stopped.is_(None))
        rows = self.session.connection.execute(query)
        return {row.id: Heartbeat(row.renew, (self.session.now - row.seen).total_seconds()) for row in rows}

    def _lease(
        self, name: str, owner: str, acquired: datetime, expires: datetime, heartbeats: dict[str, Heartbeat]
    ) -> Lease:
        at = self.session.now
        expires_in = (expires - at).total_seconds()
        role, process_id = _parse_owner(owner)
        # Without a recorded heartbeat, the last renewal was one ttl before the expiry.
        heartbeat = heartbeats.get(process_id) or Heartbeat(self.renew, self.ttl - expires_in)

        renewed_ago = None
        if heartbeat.age >= -1:  # a renewal in the future means that the row was written with another ttl
            renewed_ago = max(min(heartbeat.age, (at - acquired).total_seconds()), 0)

        ttl = heartbeat.age + expires_in
        tolerance = min(heartbeat.interval, ttl - heartbeat.interval) / 2  # 10 s for a ttl of 60 s renewed every 20 s
        if expires_in <= 0:
            state = LeaseState.EXPIRED
        elif renewed_ago is not None and renewed_ago > heartbeat.interval + tolerance:
            state = LeaseState.STALE
        else:
            state = LeaseState.LIVE

        held = max((min(at, expires) - acquired).total_seconds(), 0)
        return Lease(name, owner, state, acquired, expires, role, held, expires_in, renewed_ago)

    def plan_release(self, lease: Lease, *, force: bool) -> Plan:
        return Plan([_released(lease)], partial(self._release, lease, force))

    def _release(self, lease: Lease, force: bool, audit: Audit) -> list[str]:
        """The delete carries every condition itself, since the row can change while the operator reads the preview."""
        delete = table.delete().where(table.c.name == lease.name, table.c.owner == lease.owner)
        if not force:
            delete = delete.where(table.c.expires <= now())
        with self.session.writing(audit) as transaction:
            if transaction.connection.execute(delete).rowcount:
                transaction.record([_released(lease)])
                return []
            owner = transaction.connection.scalar(select(table.c.owner).where(table.c.name == lease.name))

        if owner is None:
            return [f"{lease.name} was released meanwhile."]
        if owner != lease.owner:
            raise Refused(f"{lease.name} passed to {owner} meanwhile. The lease was left alone.")
        if force:
            raise Refused(f"The database ignored the delete of {lease.name}. A trigger or a row policy is in the way.")
        raise Refused(f"{lease.name} was renewed meanwhile, so its holder is still running. The lease was left alone.")

    def plan_release_expired(self, leases: Sequence[Lease]) -> Plan:
        return Plan([_released(lease) for lease in leases], partial(self._release_expired, leases))

    def _release_expired(self, leases: Sequence[Lease], audit: Audit) -> list[str]:
        """One statement for any number: a renewal or a takeover moves the expiry past the latest that was previewed."""
        previewed = {(lease.name, lease.owner): lease for lease in leases}
        latest_expiry = max(lease.expires for lease in leases)
        delete = table.delete().where(table.c.expires <= latest_expiry, table.c.expires <= now(), ~IS_HOLD)
        with self.session.writing(audit, BULK_TIMEOUTS) as transaction:
            rows = transaction.connection.execute(delete.returning(table.c.name, table.c.owner))
            deleted = sorted((row.name, row.owner) for row in rows)
            if any(key not in previewed for key in deleted):
                raise Refused("Other leases were edited meanwhile, so nothing was changed. Run the command again.")
            transaction.record(_released(previewed[key]) for key in deleted)
        if len(deleted) == len(leases):
            return []
        return [f"Left alone, because renewed, taken over or released meanwhile: {len(leases) - len(deleted)}."]

    @cached_property
    def recording(self) -> "Recording | None":
        if not self.session.can_read(LEASE_RECORD):
            return None
        from cronctl.db.lease_record import read_recording

        return read_recording(self.session.connection)

    def recorded_runs(self, names: Collection[str], wanted: "RunFilter") -> "list[PastRun]":
        from cronctl.db.lease_record import lease_run, read_runs

        runs = read_runs(self.session.connection, names, wanted)
        for lease in self.snapshot(Part.LEASES).leases or ():
            if lease.name in names:
                is_expired = lease.state is LeaseState.EXPIRED
                outcome = Outcome.ENDED if is_expired else Outcome.RUNNING
                runs.append(lease_run(lease.name, lease.owner, lease.acquired, outcome, is_expired=is_expired))
        return runs

    def plan_recording(self, *, on: bool) -> Plan:
        from cronctl.db import lease_record

        if self.session.database.is_sqlite:
            raise Refused(
                "Leases are recorded only on PostgreSQL: a trigger in SQLite could fail the application's statement."
            )
        has_trigger = lease_record.is_recording(self.session.connection)
        has_table = self.session.has_table(LEASE_RECORD)
        before = "broken"
        if has_trigger == has_table:
            before = "on" if has_trigger else "off"
        change = Change(f"the record of {table.name}", before, "on" if on else "off")

        def apply(audit: Audit) -> list[str]:
            with self.session.writing(audit, BULK_TIMEOUTS) as transaction:
                (lease_record.install if on else lease_record.remove)(transaction.connection)
                transaction.record([change])
            return []

        if change.before == change.after:
            return no_change(f"It is {before} already.")
        if not on:
            return Plan([change], apply, [f"The trigger is dropped, and {LEASE_RECORD} with all its records."])
        notes = [
            f"A trigger on {table.name} writes each lease that ends to {LEASE_RECORD}. It keeps about "
            f"{lease_record.RUNS_KEPT:,} of each job, for at most {lease_record.DAYS_KEPT} days.",
            "If it cannot write, it drops the record and lets the application's statement through. "
            "It records nothing in a SERIALIZABLE transaction.",
        ]
        return Plan([change], apply, notes, undo=lambda committed: ["db", "record-leases", "--remove"])


def _parse_owner(owner: str) -> tuple[str | None, str]:
    """The role and the process id in `worker:<process>:<run>`. An application may write any other text."""
    prefix, colon, rest = owner.partition(":")
    process_id = rest.partition(":")[0]
    if colon and prefix in OWNER_PREFIXES:
        return prefix, process_id
    return None, process_id


def _released(lease: Lease) -> Change:
    expires = lease.expires.isoformat(timespec="seconds")
    return Change(lease.name, f"{lease.state}, owner {lease.owner}, expires {expires}", "released")
