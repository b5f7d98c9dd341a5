"""Whether this user, on this machine, could step in right now. It writes nothing to any store."""

import os
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from cronctl.audit import Audit, audit_file
from cronctl.backends.protocol import Stores
from cronctl.backends.snapshot import Part
from cronctl.config import Config
from cronctl.db import grants
from cronctl.db.database import Database, find_tables
from cronctl.db.schema import VERSION_TABLE, read_schema
from cronctl.db.tables import audit as audit_table
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory
from cronctl.operate.job_index import NO_SOURCE, JobIndex, obeys
from cronctl.schedulers import CRONCTL
from cronctl.text.words import join_truncated, plural

if TYPE_CHECKING:
    from sqlalchemy import Connection


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"  # some command would fail, or stop nothing


class Check(NamedTuple):
    """The fields are `doctor`'s JSON."""

    name: str
    verdict: Verdict
    message: str
    sql: Sequence[str] = ()  # for the database's owner to run


def check_source(inventory: Inventory | None) -> Check:
    if inventory is None:
        return Check("source", Verdict.WARNING, f"{NO_SOURCE} Without it, only what a store has can be named.")
    found = f"{plural(len(inventory.jobs), 'job')} and {plural(len(JobIndex(inventory).declarations), 'flag')}"
    if not inventory.complete:
        return Check("source", Verdict.WARNING, f"{found}, and some of it could not be read.")
    return Check("source", Verdict.OK, f"{found}.")


def check_database(database: Database, config: Config, inventory: Inventory | None) -> Iterator[Check]:
    with database.reading() as connection:
        readable = find_tables(connection, [VERSION_TABLE, audit_table.name])
        login = None if database.is_sqlite else grants.read_login(connection)
        if (login and login.is_read_only) or (database.file and not os.access(database.file, os.W_OK)):
            yield Check("database", Verdict.PROBLEM, f"{database.name} is read-only for this user.")
        else:
            yield Check("database", Verdict.OK, database.name)
        if login:
            yield _check_grants(connection, login.role, config, inventory, is_upgraded=VERSION_TABLE in readable)
        if readable.get(VERSION_TABLE) and read_schema(connection).pending:
            yield Check(
                "tables", Verdict.WARNING, "`cronctl db upgrade` is pending. Leases and switches work without it."
            )
    if audit_table.name in readable:
        yield Check("audit", Verdict.OK, f"Shared, in {audit_table.name}.")
    else:
        yield check_audit_file(database.name, "`cronctl db upgrade` creates a shared one.")


def _check_grants(
    connection: "Connection", role: str, config: Config, inventory: Inventory | None, *, is_upgraded: bool
) -> Check:
    wanted = [*grants.ON_OWN_TABLES, *grants.ON_OTHER_TABLES]
    if config.switches.setting:
        wanted.append(grants.on_setting_table(connection, config.switches.setting.table))
    has_leased_jobs = any(job.takes_lease and job.scheduler != CRONCTL.name for job in JobIndex(inventory).jobs)
    if has_leased_jobs or config.switches.setting or not is_upgraded:
        wanted.append(grants.TO_HOLD_LEASES)

    missing = grants.missing_grants(connection, wanted)
    if not find_tables(connection, [grant.table for grant in wanted]):  # else other schemas are another application's
        missing += grants.missing_schema_grants(connection)
    if not missing:
        return Check("grants", Verdict.OK, f"{role} has all that the tables found here need.")
    purposes = "; ".join(dict.fromkeys(grant.purpose for grant in missing))
    return Check("grants", Verdict.PROBLEM, f"{role} cannot {purposes}.", [grant.statement(role) for grant in missing])


def check_audit_file(store: str, advice: str) -> Check:
    try:
        Audit(store, "doctor", None).check_file()
    except CronctlError as error:
        return Check("audit", Verdict.PROBLEM, str(error))
    return Check("audit", Verdict.WARNING, f"Not shared: writes to {store} are recorded in {audit_file()}. {advice}")


def check_stores(stores: Stores, inventory: Inventory | None) -> Iterator[Check]:
    for finding in stores.unread:
        yield Check("store", Verdict.PROBLEM, finding.message)
    snapshot = stores.snapshot(Part.SCHEDULES | Part.LEASES)
    has_switches = any(store.is_set_up for store in stores.switchable)
    if snapshot.leases is None and not (has_switches or stores.schedulers or stores.unread):
        yield Check("store", Verdict.PROBLEM, str(stores.not_found))
    if snapshot.schedules:
        yield Check("store", Verdict.OK, f"cronctl's scheduler, with {plural(len(snapshot.schedules), 'job')}.")
    if snapshot.leases is not None:
        yield _check_leases(stores, has_own_history=bool(snapshot.schedules))
    for store in stores.schedulers:
        count = plural(len(store.snapshot(Part.SCHEDULES).schedules or ()), "schedule")
        yield Check("store", Verdict.OK, f"{store.profile.title} in {store.location}, with {count}.")
    for location in dict.fromkeys(store.location for store in stores.schedulers):
        if location.startswith(("redis", "unix")):
            yield check_audit_file(location, "Whether this user may write to that Redis was not tried.")
    if stores.backends:
        yield from _check_flags(stores, JobIndex(inventory, snapshot.schedules))


def _check_leases(stores: Stores, *, has_own_history: bool) -> Check:
    recording = stores.lease_recording
    if recording and not recording.is_on:
        return Check(
            "store", Verdict.WARNING, "cron_lease, whose trigger is gone. `cronctl db record-leases` puts it back."
        )
    if recording:
        return Check("store", Verdict.OK, "cron_lease, which is being recorded.")
    if has_own_history:
        return Check("store", Verdict.OK, "cron_lease.")
    return Check(
        "store", Verdict.OK, "cron_lease. For an application's own, `cronctl db record-leases` adds a history."
    )


def _check_flags(stores: Stores, index: JobIndex) -> Iterator[Check]:
    store = stores.flag_store
    if not index.by_flag and not store.traits.read_inline:
        return
    try:
        store.check_switches(index.declarations)
    except CronctlError as error:
        yield Check("flags", Verdict.PROBLEM, str(error))
        return
    ignored = [value for value in index.by_flag if not any(obeys(job, store) for job in index.by_flag[value])]
    if ignored:
        why = index.why_unread(ignored[0], store)
        message = f"{join_truncated(ignored)} cannot be switched. For {ignored[0]}, {why}.\n{store.traits.if_unread}"
        yield Check("flags", Verdict.PROBLEM, message)
    elif index.is_empty:
        yield Check("flags", Verdict.PROBLEM, f"In {store.traits.title}, but none can be named without the source.")
    else:
        yield Check("flags", Verdict.OK, f"In {store.traits.title}.")
