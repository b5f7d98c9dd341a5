"""An undo acts on the database that was changed, or refuses, however that was chosen and wherever it is run."""

import shlex

import pytest

from cronctl.db.database import Database
from tests.support.databases import sql
from tests.support.operating import GO, inventory_json
from tests.support.postgres import PASSWORD

DISABLE = ("switch", "disable", "PayOut", "--inventory", "jobs.json", *GO, "--format", "json")


def off(database):
    return [name for (name,) in sql(database, "SELECT name FROM cronctl_switch")]


def arguments(result):
    assert PASSWORD not in result.out + result.err
    return [*shlex.split(result.json["undo"])[1:], "--yes"]


@pytest.fixture(autouse=True)
def jobs(write):
    write({"jobs.json": inventory_json("cronctl")})


@pytest.mark.parametrize("chosen_by", ["--db", "CRONCTL_DATABASE_URL", "DATABASE_URL", "cronctl.yaml"])
def test_undoing_on_staging_leaves_production_alone(sqlite, postgres, operate, write, monkeypatch, chosen_by):
    staging, production = sqlite, postgres
    operate(production, *DISABLE)
    with monkeypatch.context() as shell:
        write({"cronctl.yaml": f"database: {staging.url if chosen_by == 'cronctl.yaml' else '${DATABASE_URL}'}"})
        if chosen_by.endswith("_URL"):
            shell.setenv(chosen_by, staging.url)
        undo = arguments(operate(None, *DISABLE, *(["--db", staging.url] if chosen_by == "--db" else [])))
    monkeypatch.chdir(write({"elsewhere/cronctl.yaml": f"database: {production.url}"}) / "elsewhere")
    assert operate(production, *undo).code == 0
    assert (off(staging), off(production)) == ([], ["PayOut"])


def test_the_password_comes_only_from_the_url_of_the_same_database(postgres, empty_postgres, operate):
    undo = arguments(operate(postgres, *DISABLE))
    refused = operate(empty_postgres, *undo)
    assert (refused.code, "needs a password" in refused.err, off(postgres)) == (2, True, ["PayOut"])
    assert (operate(postgres, *undo).code, off(postgres)) == (0, [])


def test_libpq_variables_of_the_first_shell_count_and_those_of_the_second_do_not(
    postgres, postgres_server, operate, monkeypatch
):
    server, _, name = postgres.url.rpartition("/")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    monkeypatch.setenv("PGDATABASE", name)
    undo = arguments(operate(server, *DISABLE))
    monkeypatch.setenv("PGDATABASE", "postgres")
    assert (operate(server, *undo).code, off(postgres)) == (0, [])

    monkeypatch.delenv("PGDATABASE")
    default = Database(server)
    monkeypatch.setenv("PGDATABASE", name)
    again = Database(default.address)
    assert (again.name, sql(again, "SELECT current_database()")) == (default.name, [("postgres",)])
    again.close()
