"""What this user may do in the database. It is apart from checks.py, which `operate` imports, for its SQL."""

import os
from collections.abc import Iterator

from sqlalchemy import Connection

from cronctl.backends.checks import Check, CheckVerdict, check_audit_file
from cronctl.config import Config
from cronctl.db import grants
from cronctl.db.database import Database, find_tables
from cronctl.db.schema import VERSION_TABLE, read_schema
from cronctl.db.tables import audit as audit_table


def check_database(database: Database, config: Config, *, holds_leases: bool) -> Iterator[Check]:
    with database.reading() as connection:
        readable = find_tables(connection, [VERSION_TABLE, audit_table.name])
        login = None if database.is_sqlite else grants.read_login(connection)
        if (login and login.is_read_only) or (database.file and not os.access(database.file, os.W_OK)):
            yield Check("database", CheckVerdict.PROBLEM, f"{database.name} is read-only for this user.")
        else:
            yield Check("database", CheckVerdict.OK, database.name)
        if login:
            yield _check_grants(connection, login.role, config, holds_leases or VERSION_TABLE not in readable)
        if readable.get(VERSION_TABLE) and read_schema(connection).pending:
            yield Check(
                "tables", CheckVerdict.WARNING, "`cronctl db upgrade` is pending. Leases and switches work without it."
            )
    if audit_table.name in readable:
        yield Check("audit", CheckVerdict.OK, f"Shared, in {audit_table.name}.")
    else:
        yield check_audit_file(database.name, "`cronctl db upgrade` creates a shared one.")


def _check_grants(connection: Connection, role: str, config: Config, holds_leases: bool) -> Check:
    wanted = [*grants.ON_OWN_TABLES, *grants.ON_OTHER_TABLES, *grants.on_lifecycle_tables(connection, config.lifecycle)]
    if config.switches.setting:
        wanted.append(grants.on_setting_table(connection, config.switches.setting.table))
    if holds_leases:
        wanted.append(grants.TO_HOLD_LEASES)

    missing = grants.missing_grants(connection, wanted)
    if not find_tables(connection, [grant.table for grant in wanted]):  # else other schemas are another application's
        missing += grants.missing_schema_grants(connection)
    if not missing:
        return Check("grants", CheckVerdict.OK, f"{role} has all that the tables found here need.")
    purposes = "; ".join(dict.fromkeys(grant.purpose for grant in missing))
    return Check(
        "grants", CheckVerdict.PROBLEM, f"{role} cannot {purposes}.", [grant.statement(role) for grant in missing]
    )
