import pytest

from cronctl.db.database import Database
from cronctl.errors import CronctlError
from tests.support.databases import sql
from tests.support.operating import hold


@pytest.mark.parametrize(
    ("scheme", "query"),
    [
        ("postgresql", "connection_limit=5&pool_timeout=10&schema=public&pgbouncer=true"),
        ("postgresql+asyncpg", "ssl=prefer&prepared_statement_cache_size=0"),
        ("postgres", "ssl=false&statement_timeout=1"),
        ("postgis", "conn_max_age=60"),
        ("jdbc:postgresql", "ApplicationName=the+shop&reWriteBatchedInserts=true"),
    ],
)
def test_an_applications_url_connects(application_on_postgres, operate, scheme, query):
    hold(application_on_postgres, "Payouts::send")
    url = f"{scheme}://{application_on_postgres.url.partition('://')[2]}?{query}"
    assert "Payouts::send" in operate(url, "lease", "list").out


@pytest.mark.parametrize("query", ["schema=My%20Shop", "currentSchema=%22My%20Shop%22,public"])
def test_a_schema_is_searched_and_named_in_the_address(application_on_postgres, operate, query):
    hold(application_on_postgres, "Payouts::send")
    sql(application_on_postgres, 'CREATE SCHEMA "My Shop"')
    sql(application_on_postgres, 'ALTER TABLE cron_lease SET SCHEMA "My Shop"')
    listed = operate(f"{application_on_postgres.url}?{query}", "lease", "list", "--format", "json").json
    assert [lease["name"] for lease in listed["leases"]] == ["Payouts::send"]
    assert "Shop" in listed["database"]


@pytest.mark.parametrize("query", ["ssl=true", "ssl=1", "ssl=require", "sslmode=no-verify", "sslaccept=strict"])
def test_a_url_that_asks_for_encryption_never_connects_without(application_on_postgres, operate, query):
    result = operate(f"{application_on_postgres.url}?{query}", "lease", "list")
    assert result.code == 2
    assert "SSL was required" in result.err


@pytest.mark.parametrize("query", ["ssl=true", "ssl=1", "sslaccept=strict"])
def test_a_certificate_that_the_application_would_check_is_checked(query):
    assert Database(f"postgres://db/app?{query}").url == "postgresql://db/app?sslmode=verify-full"


def test_a_drivers_sqlite_url_is_relative_to_the_configuration(operate, write, monkeypatch):
    folder = write({"cronctl.yaml": "database: sqlite+aiosqlite:///./app.db", "src/empty.txt": ""})
    monkeypatch.chdir(folder / "src")
    assert operate(None, "db", "upgrade", "--yes").code == 0
    assert (folder / "app.db").exists()


def test_a_password_stays_whole_and_hidden_and_an_unknown_option_is_refused():
    assert Database("postgres://me:a?ssl=b@db/app").url == "postgresql://me:a?ssl=b@db/app"
    assert Database("jdbc:postgresql://db/app?user=me&password=secret").name == "postgresql://me@db/app"
    with pytest.raises(CronctlError, match="sslmod="):
        Database("postgresql://db/app?sslmod=require")
