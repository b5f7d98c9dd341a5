import os
import re
from contextlib import closing

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from cronctl.db.database import Database, Timeouts
from cronctl.db.failures import Busy, DatabaseError, MissingTable, Unreachable
from tests.support.cli import REPOSITORY
from tests.support.databases import sql
from tests.support.operating import GO, OWNER, hold, store_list, stored_list
from tests.support.postgres import PASSWORD, free_port
from tests.support.records import add_process

LIMITS = "SELECT current_setting('lock_timeout'), current_setting('statement_timeout')"


def documented_grants():
    return re.findall(r"```sql\n(.*?)```", (REPOSITORY / "docs/database.md").read_text("utf-8"), re.DOTALL)


def test_no_database_is_chosen_silently(operate, write, tmp_path):
    for config, options, words in [
        ("", (), "No database is named"),
        ("database: ${UNSET_DATABASE_URL}", (), "UNSET_DATABASE_URL"),
        ("database: ${UNSET_DATABASE_URL}", (), "pass --db URL"),
        ("database: sqlite:///a.db", ("--db", ""), "--db is empty"),
        ("database: 'sqlite:///:memory:'", (), "names a file"),
        ("database: mysql://user:hunter2@host/db", (), "starts with postgresql://"),
    ]:
        write({"cronctl.yaml": config})
        result = operate(None, "lease", "list", *options)
        assert (result.code, result.out) == (2, "")
        assert words in result.err
        assert "hunter2" not in result.err
    assert os.listdir(tmp_path) == ["cronctl.yaml"]


def test_the_option_wins_over_the_variable_and_that_over_the_file(operate, write):
    write({"cronctl.yaml": "database: sqlite:///file.db"})
    assert "/option.db" in operate("sqlite:///variable.db", "lease", "list", "--db", "sqlite:///option.db").err
    assert "/variable.db" in operate("sqlite:///variable.db", "lease", "list").err


def test_a_relative_path_in_the_file_is_relative_to_the_file(operate, write, tmp_path, monkeypatch):
    write({"cronctl.yaml": "database: 'sqlite:///stäte #1/100% jobs.db'", "src/deep/.keep": ""})
    monkeypatch.chdir(tmp_path / "src/deep")
    assert operate(None, "db", "upgrade", "--yes").code == 0
    assert (tmp_path / "stäte #1/100% jobs.db").is_file()


def test_only_an_upgrade_creates_a_sqlite_file(operate, tmp_path):
    reads = [("lease", "list"), ("switch", "list"), ("audit",), ("db", "status"), ("status",), ("history",)]
    for command in [*reads, ("lease", "release", "--expired", *GO)]:
        result = operate("sqlite:///absent.db", *command)
        assert (result.code, "does not exist" in result.err) == (2, True), command
    assert operate("sqlite:///absent.db", "db", "upgrade", "--dry-run").code == 0
    assert operate("sqlite:///absent.db", "db", "upgrade").code == 2
    assert os.listdir(tmp_path) == []


def test_a_file_that_is_no_database_is_left_as_it_is(operate, write, tmp_path):
    write({"notes.txt": "not a database, but long enough to have a header " * 9})
    result = operate("sqlite:///notes.txt", "db", "upgrade", "--yes")
    assert (result.code, "not a database" in result.err) == (2, True)
    assert (tmp_path / "notes.txt").read_text().startswith("not a database")


def test_each_failure_has_its_own_message_and_no_password(empty_postgres, postgres_server, operate):
    url, port = empty_postgres.url, f":{postgres_server.port}"
    for broken, words in [
        (url.replace(port, f":{free_port()}"), "Cannot reach postgresql://postgres@127.0.0.1"),
        (url.replace(PASSWORD, f"{PASSWORD}x"), "rejected the user or password"),
        (url.replace(f":{PASSWORD}", ""), "needs a password"),
        (url + "_absent", "does not exist"),
        (url, "has no table"),
        (url.replace("postgresql:", "postgres:"), "has no table"),
        (url.replace("postgresql:", "postgresql+asyncpg:"), "has no table"),
        (url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}", "has no table"),
        (url + "?scheme=public", "`scheme=`"),
        *((url.replace(PASSWORD, f"x{odd}{PASSWORD}"), "write @ as %40") for odd in "@/%"),
    ]:
        result = operate(broken, "lease", "list")
        assert (result.code, result.out) == (2, "")
        assert words in result.err
        assert PASSWORD not in result.err
        assert len(result.err.splitlines()) <= 2


def test_the_search_path_is_respected(application_on_postgres, operate):
    hold(application_on_postgres, "elsewhere")
    sql(application_on_postgres, "CREATE SCHEMA app")
    sql(application_on_postgres, "ALTER TABLE cron_lease SET SCHEMA app")
    url = application_on_postgres.url + "?options=-csearch_path%3Dpublic,app"
    assert operate(url, "db", "upgrade", "--yes").code == 0
    assert "elsewhere" in operate(url, "lease", "list").out


def test_the_servers_date_style_and_zone_do_not_matter(application_on_postgres, operate):
    hold(application_on_postgres, "a", left=-1)
    url = application_on_postgres.url + "?options=-cDateStyle%3DGerman%20-cTimeZone%3DPacific/Kiritimati"
    assert operate(url, "lease", "list", "--format", "json").json["leases"][0]["state"] == "expired"


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "through PgBouncer"])
def test_an_incident_with_a_least_privilege_user(application_on_postgres, postgres_server, operate, request, pooled):
    database, user = application_on_postgres, f"operator_{pooled}".lower()
    sql(database, f"CREATE USER {user} PASSWORD '{PASSWORD}'")
    url = database.url.replace("//postgres:", f"//{user}:")
    url = request.getfixturevalue("pgbouncer")(url) if pooled else url
    hold(database, "Payouts::send", left=3000)
    denied = operate(url, "lease", "list")
    assert (denied.code, "lacks a grant: permission denied for table cron_lease" in denied.err) == (2, True)

    sql(database, documented_grants()[0].replace("operator", user))
    assert OWNER in operate(url, "lease", "list").out
    assert operate(url, "lease", "release", "Payouts::send", *GO).code == 1
    assert operate(url, "lease", "release", "Payouts::send", "--force", "--owner", OWNER, *GO).code == 0
    hold(database, "old", left=-1)
    assert operate(url, "lease", "release", "--expired", *GO).code == 0
    assert operate(url, "switch", "disable", "PAY_IN", "--inventory", "jobs.json", *GO).code == 0
    assert operate(url, "status", "--inventory", "jobs.json").code == 0
    assert (sql(database, "SELECT * FROM cron_lease"), stored_list(database)) == ([], '["PayIn"]')
    assert len(operate(url, "audit", "--format", "json").json["records"]) == 3
    assert len(sql(database, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'")) == 2


def test_the_documented_grants_on_cronctls_tables_are_enough(postgres, operate, cronctl, write):
    urls = []
    for user, grants in zip(("operator", "scheduler"), documented_grants()[1:], strict=True):
        sql(postgres, f"CREATE USER {user} PASSWORD '{PASSWORD}'")
        sql(postgres, grants)
        urls.append(postgres.url.replace("//postgres:", f"//{user}:"))
    operator, scheduler = urls
    write({"jobs.py": "from cronctl import job\n@job('* * * * *', scope='worker', flag='PayIn')\ndef pay(): ..."})
    assert cronctl("run", "jobs", "--once", "pay", "--db", scheduler).code == 0
    hold(postgres, "old", left=-1)
    add_process(postgres, 1, jobs=["pay"], declarations={})
    sql(postgres, "UPDATE cronctl_run SET outcome = 'failed'; UPDATE cronctl_job SET failures = 1")
    for command in [
        *((verb, "pay", *GO) for verb in ("trigger", "cancel", "dismiss")),
        ("switch", "disable", "PayIn", "--review-in", "1h", *GO),
        ("switch", "list"),
        ("switch", "enable", "PayIn", *GO),
        ("lease", "release", "old", *GO),
        *(("status",), ("history", "pay"), ("audit",), ("db", "status")),
    ]:
        result = operate(operator, *command)
        assert result.code == 0, result.err


def test_a_pooler_gets_the_timeouts_and_its_other_clients_do_not(empty_postgres, pgbouncer, operate):
    import psycopg

    url = pgbouncer(empty_postgres.url, pool_size=1)
    assert operate(url, "db", "upgrade", "--yes").code == 0
    with closing(Database(url)) as pooled:
        for scope in (pooled.reading, pooled.transaction, pooled.statement) * 3:
            with scope() as connection:
                assert connection.execute(text(LIMITS)).one() == ("5s", "15s")
    with psycopg.connect(url) as other:
        assert other.execute(LIMITS).fetchone() == ("0", "0")
        assert other.execute("SELECT * FROM pg_prepared_statements").fetchall() == []


def test_a_transactions_own_timeouts_end_with_it(empty_postgres):
    with empty_postgres.transaction(Timeouts(lock=1, statement=0)) as connection:
        assert connection.execute(text(LIMITS)).one() == ("1s", "0")
    with empty_postgres.statement() as connection:
        assert connection.execute(text(LIMITS)).one() == ("5s", "15s")


def test_a_locked_row_gives_a_message_and_no_hang(application, operate, monkeypatch):
    monkeypatch.setitem(vars(Database.__init__.__kwdefaults__["timeouts"]), "lock", 0.1)
    hold(application, "a", left=-1)
    store_list(application, "[]")
    with application.transaction() as foreign:
        foreign.execute(text("UPDATE cron_lease SET owner = owner"))
        foreign.execute(text("UPDATE setting SET value = value"))
        assert operate(application, "lease", "list").code == 0
        for command in (("lease", "release", "a"), ("switch", "disable", "PayIn", "--inventory", "jobs.json")):
            result = operate(application, *command, *GO)
            assert (result.code, "another open transaction holds a lock" in result.err) == (2, True)


def test_a_slow_statement_is_ended(empty_postgres):
    with pytest.raises(Busy, match="in time"), empty_postgres.transaction(Timeouts(statement=0.05)) as connection:
        connection.execute(text("SELECT pg_sleep(60)"))


def test_a_silent_server_is_given_up_on_and_the_next_call_recovers(empty_postgres):
    with pytest.raises(Unreachable, match="no answer"), empty_postgres.transaction() as connection:
        connection.connection.dbapi_connection.answer_timeout = 0.2
        connection.execute(text("SELECT pg_sleep(60)"))
    assert sql(empty_postgres, "SELECT 1") == [(1,)]


def test_keepalives_are_on_and_the_url_can_change_them(empty_postgres):
    for query, idle in (("", "30"), ("?keepalives_idle=7", "7")):
        with closing(Database(empty_postgres.url + query)) as database, database.reading() as connection:
            assert connection.connection.dbapi_connection.info.get_parameters()["keepalives_idle"] == idle


def test_a_read_cannot_write(empty_postgres):
    with pytest.raises(DatabaseError, match="read-only"), empty_postgres.reading() as connection:
        connection.execute(text("CREATE TABLE t (a int)"))


def test_a_failure_rolls_back_ddl_too_and_an_applications_errors_can_pass_untranslated(empty_database):
    for translate, error in ((True, MissingTable), (False, DBAPIError)):
        with pytest.raises(error), empty_database.transaction(translate=translate) as connection:
            connection.execute(text("CREATE TABLE made (a int)"))
            connection.execute(text("SELECT * FROM absent"))
