import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest
from sqlalchemy import inspect

from cronctl.audit import Audit
from cronctl.db.database import Database
from cronctl.db.schema import VERSION_TABLE, find_schema, revisions, upgrade_with_record
from cronctl.db.tables import metadata
from tests.support.databases import sql
from tests.support.operating import hold

HEAD = revisions()[-1].id


def where(index):
    return {option: str(value) for option, value in index.get("dialect_options", {}).items()}


def shapes(database):
    """Everything that the database says of each table."""
    with database.reading() as connection:
        inspector = inspect(connection)
        return {
            table: (
                [column | {"type": repr(column["type"])} for column in inspector.get_columns(table)],
                inspector.get_pk_constraint(table),
                [index | {"dialect_options": where(index)} for index in inspector.get_indexes(table)],
                inspector.get_unique_constraints(table),
                inspector.get_foreign_keys(table),
                inspector.get_check_constraints(table),
            )
            for table in inspector.get_table_names()
        }


def drop_everything(database):
    for table in shapes(database):
        sql(database, f"DROP TABLE {table}")


def test_the_migrations_and_the_declared_tables_are_equal(database):
    migrated = shapes(database)
    drop_everything(database)
    with database.transaction() as connection:
        metadata.create_all(connection)
    sql(database, "CREATE INDEX cronctl_run_retry ON cronctl_run (job) WHERE retry_delay IS NOT NULL")
    del migrated[VERSION_TABLE]
    assert migrated == shapes(database)


def test_the_printed_ddl_makes_the_same_tables(database, operate):
    migrated = shapes(database)
    drop_everything(database)
    script = operate(None, "db", "sql", "--engine", database.engine.dialect.name).out
    if database.is_sqlite:
        with closing(sqlite3.connect(database.file)) as raw:
            raw.executescript(script)
    else:
        sql(database, script)
    assert shapes(database) == migrated
    assert operate(database, "db", "status").code == 0


def test_the_ddl_can_start_from_a_revision(operate):
    later = operate(None, "db", "sql", "--from", "0001").out
    assert ("cronctl_job" in later, "cron_lease" in later) == (True, False)
    assert operate(None, "db", "sql", "--from", HEAD).out == ""
    assert operate(None, "db", "sql", "--from", "9999").code == 2


def test_cron_lease_has_the_shape_that_applications_have(postgres):
    columns = "column_name, data_type, character_maximum_length, is_nullable, column_default"
    query = (
        f"SELECT {columns} FROM information_schema.columns WHERE table_name = 'cron_lease' ORDER BY ordinal_position"
    )
    assert sql(postgres, query) == [
        ("name", "character varying", 256, "NO", None),
        ("owner", "character varying", 256, "NO", None),
        ("acquired", "timestamp with time zone", None, "NO", "now()"),
        ("expires", "timestamp with time zone", None, "NO", None),
    ]
    assert shapes(postgres)["cron_lease"][1]["name"] == "PK_a12c181c2b26f33be13d55a15af"


def test_an_existing_table_is_adopted_and_the_applications_alembic_is_untouched(application, operate):
    hold(application, "running")
    sql(application, "CREATE TABLE alembic_version (version_num varchar(32))")
    sql(application, "INSERT INTO alembic_version VALUES ('abc123')")
    before = operate(application, "db", "status", "--format", "json")
    assert (before.code, before.json["revision"], len(before.json["pending"])) == (1, None, len(revisions()))
    result = operate(application, "db", "upgrade", "--yes")
    assert (result.code, "adopted" in result.out) == (0, True)
    assert sql(application, "SELECT name FROM cron_lease") == [("running",)]
    assert sql(application, "SELECT * FROM alembic_version") == [("abc123",)]
    assert "up to date" in operate(application, "db", "upgrade").out
    assert sql(application, "SELECT action, after FROM cronctl_audit") == [("db upgrade", f"revision {HEAD}")]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("ALTER expires TYPE timestamp", "expires is timestamp without time zone not null"),
        ("ALTER name TYPE varchar(64)", "name is varchar(64)"),
        ("DROP acquired", "acquired is missing"),
        ("ADD fence bigint NOT NULL", "fence is bigint not null, expected no such column"),
        ('DROP CONSTRAINT "PK_a12c181c2b26f33be13d55a15af"', "the primary key is missing"),
    ],
)
def test_a_table_of_another_shape_is_refused(application_on_postgres, operate, change, words):
    sql(application_on_postgres, f"ALTER TABLE cron_lease {change}")
    result = operate(application_on_postgres, "db", "upgrade", "--yes")
    assert (result.code, sorted(shapes(application_on_postgres))) == (1, ["cron_lease", "setting"])
    assert words in result.err


def test_a_newer_database_is_not_touched(sqlite, operate):
    sql(sqlite, f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    result = operate(sqlite, "db", "upgrade", "--yes")
    assert (result.code, "upgrade cronctl" in result.err) == (2, True)


def test_of_several_upgrades_at_once_exactly_one_does_the_work(empty_database):
    def upgrade_alone(_):
        with closing(Database(empty_database.url, create=True)) as database:
            assert find_schema(database).pending
            all_have_looked.wait()
            upgrade_with_record(database, Audit(database.name, "db upgrade", None))

    all_have_looked = Barrier(4, timeout=60)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(upgrade_alone, range(4)))
    assert sql(empty_database, f"SELECT * FROM {VERSION_TABLE}") == [(HEAD,)]
    assert len(sql(empty_database, "SELECT * FROM cronctl_audit")) == 1
