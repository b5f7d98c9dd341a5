"""cronctl db"""

from enum import StrEnum
from typing import Annotated

import typer

from cronctl.commands.options import DatabaseOption, Format, FormatOption, SourceOption, new_app
from cronctl.commands.project import Project
from cronctl.commands.writes import Write, WriteOptions
from cronctl.errors import CronctlError
from cronctl.output.json import print_json
from cronctl.output.terminal import Styled, say, say_database, say_wrapped

app = new_app("Create and upgrade cronctl's tables.", "cronctl db upgrade --dry-run")


class Engine(StrEnum):
    POSTGRESQL = "postgresql"
    SQLITE = "sqlite"


@app.command(epilog="Example: cronctl db upgrade --yes")
def upgrade(db: DatabaseOption = None, source: SourceOption = None, *, consent: WriteOptions) -> None:
    """Create cronctl's tables, or bring them up to date. An existing cron_lease is kept as it is."""
    from cronctl.db import schema
    from cronctl.db.database import open_database
    from cronctl.db.grants import ON_OWN_TABLES

    config = Project(source).config
    database = open_database(db, config, create=True)
    found = schema.find_schema(database)
    write = Write(database.name, "db upgrade", consent, needs_reason=False)
    notes = [f"Revision {revision.id}: {revision.summary}" for revision in found.pending]
    if found.adopts_leases:
        notes.append("The existing cron_lease is adopted, with its rows.")
    next_steps, grants = [], []
    if write.confirm(found.changes, notes or [f"The tables are up to date, at revision {found.revision}."]):
        schema.upgrade_with_record(database, write.audit)
        if not database.is_sqlite:
            grants = [grant.statement("operator") for grant in ON_OWN_TABLES]
        if config.switches.setting:
            next_steps.append(f"Flags stay in the application's own list, in {config.switches.setting.table}.")
    if grants:
        next_steps.append(
            "Give each operator's database user these now, since a write that cannot be recorded is not made. "
            "`cronctl doctor` shows what a user lacks, and docs/database.md has the scheduler's."
        )
    if consent.format is Format.TABLE:
        next_steps += [f"  {statement}" for statement in grants]
    write.finish(next_steps, extra={"grants": grants})


@app.command(epilog="Example: cronctl db status --format json")
def status(db: DatabaseOption = None, source: SourceOption = None, format: FormatOption = Format.TABLE) -> None:
    """Show the revision of cronctl's tables. Exits 1 when an upgrade is pending."""
    from cronctl.db.database import open_database
    from cronctl.db.schema import read_schema

    database = open_database(db, Project(source).config)
    with database.reading() as connection:
        found = read_schema(connection)
    if format is Format.JSON:
        print_json({"database": database.name, **vars(found)})
    else:
        say_database(database.name)
        for revision in found.pending:
            say_wrapped(f"{revision.id} {revision.summary}", label=Styled("Pending:  ", "yellow"))
        if found.adopts_leases:
            say_wrapped("It has the application's own cron_lease, on which `cronctl lease` works without an upgrade.")
        if found.revision is None:
            say_wrapped("Only `cronctl run`, `cronctl exec` and a shared audit need these tables.")
        state = f"{found.revision}, up to date"
        if found.pending:
            state = f"{found.revision or 'none'}. `cronctl db upgrade` applies what is pending."
        say(Styled("Revision: ", "bold"), state)
    if found.pending:
        raise typer.Exit(1)


@app.command("record-leases", epilog="Example: cronctl db record-leases --reason 'to see missed nights'")
def record_leases(
    remove: Annotated[bool, typer.Option("--remove", help="Drop the trigger and its records.")] = False,
    db: DatabaseOption = None,
    source: SourceOption = None,
    *,
    consent: WriteOptions,
) -> None:
    """Record an application's own leases with a trigger, for `history` and overdue jobs."""
    from cronctl.backends.registry import open_stores
    from cronctl.db.database import open_database

    config = Project(source).config
    database = open_database(db, config)
    with open_stores(database, config) as stores:
        if stores.lease_table is None:
            raise CronctlError(f"{database.name} has no table cron_lease, so there are no leases to record.")
        plan = stores.lease_table.plan_recording(on=not remove)
    write = Write(database.name, "db record-leases", consent)
    write.run(plan, ["--db", database.address])


@app.command(epilog="Example: cronctl db sql > cronctl.sql")
def sql(
    after: Annotated[
        str | None, typer.Option("--from", metavar="REVISION", help="The revision that the database is at.")
    ] = None,
    engine: Annotated[Engine, typer.Option(help="The SQL dialect.")] = Engine.POSTGRESQL,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print the DDL, for teams that migrate with another tool. Needs no database."""
    from cronctl.db.schema import ddl

    statements = ddl(engine, after)
    if format is Format.JSON:
        print_json({"engine": engine, "sql": statements})
    else:
        print(statements, end="")
