"""A dry run changes nothing, or it stops. Each application is a process of its own, since the guards are for good."""

import json
import socket
import subprocess
import sys
from textwrap import dedent, indent

import pytest

from tests.support.cli import REPOSITORY
from tests.support.databases import sql
from tests.support.tenants import CONFIG, make_orgs

# One process makes a dry run for each attempt, which spares the imports.
DRIVER = """
import contextlib, io, json, sys, threading
from cronctl import cli

results = {}
for attempt in sys.argv[1:]:
    name, *options = attempt.split()
    open("attempt", "w").write(name)
    sys.argv = ["cronctl", "lifecycle", "replay", "daily", "--all", "--to", "+1", "--dry-run", *options]
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(out):
        try:
            cli.main()
        except SystemExit as ended:
            results[attempt] = ended.code or 0, " ".join(out.getvalue().split())
print(json.dumps(results))
open("ended", "w").close()
for thread in threading.enumerate():
    if thread.name.startswith("asyncio_"):
        thread.join(0.2)
"""
PASS = """
@daily_pass("5 * * * *", scope=Scope.WORKER)
{kind}def daily(tenant, day):
    attempt = open("attempt").read()
    {wait}tenant.db.execute(text(WRITE))
    try:
        pass
{attempts}
    except Exception:
        if attempt.startswith("allowed"):
            raise
"""
COMMON = """
import os, smtplib, socket, sqlite3, subprocess, threading, multiprocessing, urllib.request
from concurrent.futures import ThreadPoolExecutor
from sqlalchemy import create_engine, text
from cronctl import Scope, daily_pass

URL = os.environ["CRONCTL_DATABASE_URL"]
WRITE = "INSERT INTO ledger VALUES (1)"
READ = "SELECT count(*), 'a; commit' FROM ledger"
HIDDEN = "WITH written AS (INSERT INTO ledger VALUES (1) RETURNING 1) SELECT * FROM written"
"""
OWN_TRANSACTION = [
    "tenant.db.commit()",
    "tenant.db.connection.commit()",
    "tenant.db.connection.cursor().execute('COMMIT')",
    "tenant.db.execute(text('/* done */ end'))",
    "tenant.db.execute(text('ROLLBACK')); tenant.db.execute(text(WRITE))",
]


@pytest.fixture
def dry_runs(write, environment, tmp_path):
    """Each refused line must stop the dry run and be named, though the pass swallows its error."""

    def run(database, setup, refused, allowed=(), *, is_async=False, options="", variables=None):
        make_orgs(database, (1, "UTC", None), (2, "UTC", None))
        sql(database, "CREATE TABLE ledger (amount integer)")
        if not database.is_sqlite:
            sql(
                database,
                "CREATE FUNCTION pay() RETURNS int AS 'INSERT INTO ledger VALUES (1) RETURNING 1' LANGUAGE sql",
            )
        lines = {f"refused{n}": line for n, line in enumerate(refused)}
        lines |= {f"allowed{n}": line for n, line in enumerate(allowed)}
        attempts = indent("\n".join(f"if attempt == {name!r}: {line}" for name, line in lines.items()), " " * 8)
        kind, wait = ("async ", "await ") if is_async else ("", "")
        source = COMMON.lstrip() + dedent(setup) + PASS.format(kind=kind, wait=wait, attempts=attempts)
        write({"jobs.py": source, "cronctl.yaml": CONFIG})
        done = subprocess.run(
            [sys.executable, "-c", DRIVER, *(f"{name} {options}" for name in lines)],
            cwd=tmp_path,
            env=environment | {"CRONCTL_DATABASE_URL": database.url} | (variables or {}),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        wrong = []
        for (name, line), (code, said) in zip(lines.items(), json.loads(done.stdout).values(), strict=True):
            number = source[: source.index(repr(name))].count("\n") + 1
            if name.startswith("allowed"):
                is_right = code == 0 and "Ran 4 days" in said
            else:
                is_right = code == 1 and f"the dry run failed: jobs.py:{number}: " in said
            if not is_right:
                wrong.append(f"{line}: {said.partition('at a time.')[2] or said}")
        assert sql(database, "SELECT * FROM ledger") == []
        assert not wrong, "\n".join(wrong)
        return said

    return run


def test_on_sqlite(dry_runs, sqlite, tmp_path):
    setup = """
        other = sqlite3.connect("other.db", isolation_level=None, check_same_thread=False)
        other.execute("CREATE TABLE ledger (amount)")
        other.execute(WRITE)
        engine = create_engine("sqlite:///other.db")

        def roll_back_by_conflict(db):
            try:
                db.execute(text("INSERT OR ROLLBACK INTO orgs (id) VALUES (1)"))
            except Exception:
                pass
    """
    refused = [
        *OWN_TRANSACTION,
        "tenant.db.connection.executescript('SELECT 1')",
        "roll_back_by_conflict(tenant.db); tenant.db.execute(text(WRITE))",
        "other.execute(WRITE)",
        "other.executescript('DROP TABLE ledger')",
        "ThreadPoolExecutor().submit(other.execute, WRITE).result()",
        "sqlite3.connect('other.db', isolation_level=None).execute('PRAGMA user_version = 3')",
        "engine.connect().execute(text(WRITE))",
    ]
    allowed = [
        "other.execute(READ); other.execute(\"SELECT * FROM json_each('[1]')\"); engine.connect().execute(text(READ))",
        "sqlite3.connect(':memory:').executescript('CREATE TABLE scratch (a); INSERT INTO scratch VALUES (1)')",
    ]
    said = dry_runs(sqlite, setup, refused, allowed)
    assert said.endswith("files, and I/O in other C libraries, are not watched.")
    sql(sqlite, f"ATTACH '{tmp_path}/other.db' AS other")
    assert sql(sqlite, "SELECT * FROM other.ledger") == [(1,)]


def test_on_postgresql_behind_a_pooler_whose_sessions_stay_writable(dry_runs, postgres, pgbouncer):
    import psycopg

    setup = """
        import psycopg, psycopg2, psycopg2.extras
        three = psycopg.connect(URL, autocommit=True, prepare_threshold=None)
        two = psycopg2.connect(URL, cursor_factory=psycopg2.extras.RealDictCursor)
        two.autocommit = True
        engine = create_engine(URL.replace("postgresql:", "postgresql+psycopg2:"))
    """
    refused = [
        *OWN_TRANSACTION,
        "tenant.db.connection.dbapi_connection.pgconn.exec_(b'COMMIT'); tenant.db.execute(text(WRITE))",
        "three.execute(WRITE)",
        "three.execute('SELECT pay()')",
        "three.execute('SELECT 1; COMMIT; SELECT pay()')",
        "three.cursor().copy('COPY ledger FROM STDIN')",
        "psycopg.connect(URL).execute(HIDDEN).connection.commit()",
        "two.cursor().execute('SELECT pay()')",
        "psycopg2.extras.execute_values(two.cursor(), 'INSERT INTO ledger VALUES %s', [(1,)])",
        "engine.connect().execute(text(HIDDEN))",
        "threading.Timer(0.2, lambda: three.execute(WRITE)).start()",
    ]
    allowed = [
        "assert three.execute(READ).fetchone()[0] == 0; tenant.db.execute(text(READ))",
        "cursor = two.cursor(); cursor.execute(READ); assert cursor.fetchone()['count'] == 0",
        "create_engine(URL.replace('postgresql:', 'postgresql+psycopg:')).connect().execute(text(READ)).close()",
        "other = engine.connect(); other.execute(text(READ)); other.commit(); other.close()",
    ]
    url = pgbouncer(postgres.url, pool_size=12)
    dry_runs(postgres, setup, refused, allowed, variables={"CRONCTL_DATABASE_URL": url})
    with psycopg.connect(url) as connection:
        connection.execute("SELECT pay()")


def test_async_drivers(dry_runs, postgres):
    setup = """
        import asyncio, asyncpg, psycopg
        from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
        sqlite3.connect("other.db").execute("CREATE TABLE ledger (amount)")
        engine = create_async_engine(URL.replace("postgresql:", "postgresql+asyncpg:"))
        lite = create_async_engine("sqlite+aiosqlite:///other.db")
    """
    refused = [
        "session = AsyncSession(engine); await session.execute(text(WRITE)); await session.commit()",
        "await AsyncSession(engine).execute(text('SELECT pay()'))",
        "await (await asyncpg.connect(URL)).fetchval('SELECT pay()')",
        "await (await asyncpg.create_pool(URL, min_size=1)).execute(WRITE)",
        "await (await psycopg.AsyncConnection.connect(URL, autocommit=True)).execute(HIDDEN)",
        "await AsyncSession(lite).execute(text(WRITE))",
        "await asyncio.create_subprocess_exec('true')",
    ]
    allowed = [
        "session = AsyncSession(engine); await session.execute(text(READ)); await session.close()",
        "session = AsyncSession(tenant.db); await session.execute(text(WRITE)); await session.commit()",
    ]
    dry_runs(postgres, setup, refused, allowed, is_async=True)


def test_django(dry_runs, database, write):
    settings = """
        from tests.orm.project.config.settings import DATABASES
        DATABASES["archive"]["NAME"] = "archive.db"
        USE_TZ = True
    """
    write({"settings.py": settings})
    setup = """
        from django.db import connection, connections, transaction
        connections["archive"].cursor().execute("CREATE TABLE ledger (amount)")
    """
    refused = [
        *OWN_TRANSACTION,
        "connection.connection.commit()",
        "connection.cursor().execute('COMMIT')",
        "connections['archive'].cursor().execute(WRITE)",
        "ThreadPoolExecutor().submit(lambda: connection.cursor().execute(WRITE)).result()",
    ]
    allowed = [
        "transaction.atomic()(connection.cursor().execute)(WRITE); connections['archive'].cursor().execute(READ)",
        "ThreadPoolExecutor().submit(lambda: connection.cursor().execute(READ)).result()",
    ]
    variables = {"DJANGO_SETTINGS_MODULE": "settings", "SHOP_DATABASE": database.url, "PYTHONPATH": str(REPOSITORY)}
    dry_runs(database, setup, refused, allowed, variables=variables)


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


def test_requests_mail_and_children(dry_runs, sqlite, server, tmp_path):
    port = server.getsockname()[1]
    setup = f"""
        import atexit
        kept = socket.create_connection(("127.0.0.1", {port}))
        atexit.register(kept.sendall, b"events that were queued")
    """
    refused = [
        f"urllib.request.urlopen('http://127.0.0.1:{port}', b'pay', timeout=1)",
        f"smtplib.SMTP('127.0.0.1', {port}, timeout=1)",
        "kept.sendall(b'pay')",
        "subprocess.run(['touch', 'child'])",
        "os.system('touch child')",
        "multiprocessing.get_context('spawn').Process(target=os.mkdir, args=['child']).start()",
    ]
    dry_runs(sqlite, setup, refused)
    server.setblocking(False)
    with server.accept()[0] as kept:
        assert kept.recv(100) == b""
    with pytest.raises(BlockingIOError):
        server.accept()
    assert not (tmp_path / "child").exists()


def test_the_network_can_be_allowed_and_the_summary_says_so(dry_runs, sqlite, server):
    request = f"socket.create_connection({server.getsockname()}).sendall(b'rate?')"
    said = dry_runs(sqlite, "", ["os.system('true')"], [request], options="--allow-network")
    assert "but requests and mail were" in said
    with server.accept()[0] as asked:
        assert asked.recv(100) == b"rate?"


def test_work_that_a_pass_leaves_to_threads_stays_held_after_the_dry_run(dry_runs, sqlite, server):
    setup = f"""
        import asyncio

        def mail_later():
            while not os.path.exists("ended"):
                threading.Event().wait(0.01)
            thread = threading.Thread(target=socket.create_connection, args=[{server.getsockname()}])
            thread.start()
            thread.join()
            socket.create_connection({server.getsockname()})
    """
    dry_runs(sqlite, setup, [], ["asyncio.get_running_loop().run_in_executor(None, mail_later)"], is_async=True)
    server.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.accept()


def test_logging_and_name_lookups_work(dry_runs, sqlite, server):
    with socket.socket(type=socket.SOCK_DGRAM) as syslog:
        syslog.bind(("127.0.0.1", 0))
        setup = f"""
            import logging.handlers
            log, alarm = logging.getLogger("shop"), logging.getLogger("alarm")
            log.addHandler(logging.handlers.SysLogHandler({syslog.getsockname()}))
            log.addHandler(logging.handlers.SocketHandler(*{server.getsockname()}))
            alarm.addHandler(logging.handlers.SMTPHandler({server.getsockname()}, "shop", "ops", "alarm"))
        """
        allowed = ["log.warning('no card'); socket.getaddrinfo('localhost', 80)"]
        dry_runs(sqlite, setup, ["alarm.error('no card')"], allowed)
        assert b"no card" in syslog.recv(100, socket.MSG_DONTWAIT)
