"""The application's own SQLAlchemy and psycopg connections: `run.guard`, async passes and async effects."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, date, datetime, timedelta

import psycopg
import pytest
from sqlalchemy import NullPool, create_engine, event, select, text
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from cronctl import LeaseLost, Scheduler, Scope, daily_pass, job, testing
from cronctl.errors import CronctlError
from tests.support.databases import sql
from tests.support.tenants import make_orgs, stamps_in

TODAY = datetime.now(UTC).date()
WRITE = "INSERT INTO payout (id) SELECT coalesce(max(id), 0) + 1 FROM payout"
CONFIG = "lifecycle: {tenants: {table: orgs, id: id, timezone: zone, day: stamp}}"


class Base(DeclarativeBase):
    pass


class Payout(Base):
    __tablename__ = "payout"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)


def ids(database):
    return [id for (id,) in sql(database, "SELECT id FROM payout ORDER BY id")]


def sync_engine(database, **options):
    return create_engine(database.url.replace("postgresql:", "postgresql+psycopg:"), **options)


@asynccontextmanager
async def async_engine(database, **options):
    url = database.url.replace("postgresql:", "postgresql+asyncpg:").replace("sqlite:", "sqlite+aiosqlite:")
    engine = create_async_engine(url, **options)
    try:
        yield engine
    finally:
        await engine.dispose()


@pytest.fixture
def once(write):
    async def run(database, function, declare=job, config=CONFIG):
        Base.metadata.create_all(database.engine)
        declared = declare("0 12 * * *", scope=Scope.WORKER, name="probe")(function)
        scheduler = Scheduler([declared], database=database.url, config=write({"cronctl.yaml": config}))
        return await scheduler.run_once("probe")

    return run


async def settled(result):
    if result is not None and asyncio.iscoroutine(result):
        return await result
    return result


@asynccontextmanager
async def opened(kind, database, autocommit=False):
    """A connection of that kind, and its form of the write."""
    options = {"isolation_level": "AUTOCOMMIT"} if autocommit else {}
    async with AsyncExitStack() as stack:
        engine = sync_engine(database, **options)
        stack.callback(engine.dispose)
        awaited = await stack.enter_async_context(async_engine(database, **options))
        if kind == "psycopg":
            yield stack.enter_context(psycopg.connect(database.url, autocommit=autocommit)), WRITE
        elif kind == "async psycopg":
            connection = await psycopg.AsyncConnection.connect(database.url, autocommit=autocommit)
            yield await stack.enter_async_context(connection), WRITE
        elif kind.startswith("Async"):
            connection = AsyncSession(awaited) if kind == "AsyncSession" else awaited.connect()
            yield await stack.enter_async_context(connection), text(WRITE)
        else:
            yield stack.enter_context(Session(engine) if kind == "Session" else engine.connect()), text(WRITE)


SQLALCHEMY = ["Session", "Connection", "AsyncSession", "AsyncConnection"]
KINDS = [("sqlite", kind) for kind in SQLALCHEMY]
KINDS += [("postgres", kind) for kind in (*SQLALCHEMY, "psycopg", "async psycopg")]


@pytest.mark.parametrize(("engine", "kind"), KINDS)
def test_a_guard_lets_the_holder_commit_and_no_other_even_if_it_swallows_the_error(request, once, engine, kind):
    database = request.getfixturevalue(engine)
    raised = []

    async def body(run):
        async with opened(kind, database, autocommit=True) as (connection, _):
            with pytest.raises(CronctlError, match="needs a transaction"):
                await settled(run.guard(connection))
        async with opened(kind, database) as (connection, write):
            for _ in range(2):
                await settled(connection.execute(write))
                try:
                    await settled(run.guard(connection))
                except LeaseLost as error:
                    raised.append(error)
                await settled(connection.commit())
                sql(database, "DELETE FROM cron_lease")

    result = asyncio.run(once(database, body))
    assert (result.outcome, len(raised), ids(database)) == ("lost", 1, [1])


def test_a_guard_is_one_statement_and_locks_the_lease_until_the_commit(postgres, once):
    statements, free = [], []

    async def body(run):
        async with async_engine(postgres) as engine, AsyncSession(engine) as session:
            await session.connection()
            event.listen(engine.sync_engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
            await run.guard(session)
            free.append(len(sql(postgres, "SELECT FROM cron_lease FOR NO KEY UPDATE SKIP LOCKED")))
            await session.commit()
            free.append(len(sql(postgres, "SELECT FROM cron_lease FOR NO KEY UPDATE SKIP LOCKED")))

    assert (asyncio.run(once(postgres, body)).outcome, len(statements), free) == ("succeeded", 1, [0, 1])


def test_guarded_transactions_without_a_break_leave_room_for_renewals(postgres, once):
    def body(run):
        with psycopg.connect(postgres.url) as connection:
            for _ in range(25):
                run.guard(connection)
                time.sleep(0.1)
                connection.commit()

    assert asyncio.run(once(postgres, body, config="lease: {ttl: 2, renew: 0.5}")).outcome == "succeeded"


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize("kind", ["AsyncSession", "AsyncConnection"])
def test_a_guard_without_await_commits_nothing(sqlite, once, kind):
    async def body(run):
        async with opened(kind, sqlite) as (connection, write):
            await connection.execute(write)
            run.guard(connection).close()
            await connection.commit()

    assert "without `await`" in asyncio.run(once(sqlite, body)).error
    assert ids(sqlite) == []


@pytest.mark.parametrize("ending", ["commit", "transaction block", "connection block"])
def test_a_guard_without_await_commits_nothing_on_psycopg(postgres, once, ending):
    async def body(run):
        async with opened("async psycopg", postgres) as (connection, write), AsyncExitStack() as stack:
            if ending == "transaction block":
                await stack.enter_async_context(connection.transaction())
            await connection.execute(write)
            run.guard(connection).close()
            if ending == "commit":
                await connection.commit()

    assert "without `await`" in asyncio.run(once(postgres, body)).error
    assert ids(postgres) == []


def test_a_guard_refuses_another_database_and_what_is_no_connection(sqlite, empty_postgres, once):
    async def body(run):
        with pytest.raises(TypeError, match="got Engine"):
            run.guard(sqlite.engine)
        async with opened("AsyncSession", empty_postgres) as (session, _):
            await run.guard(session)

    assert "must lead to cronctl's database" in asyncio.run(once(sqlite, body)).error


def test_an_async_session_joins_the_run_s_transaction_and_gives_objects(database, once):
    async def body(run):
        for id in (1, 2):
            async with run.transaction() as db, AsyncSession(bind=db) as session:
                session.add(Payout(id=id))
                assert [payout.id for payout in await session.scalars(select(Payout))][-1] == id
                assert (await session.execute(text("SELECT count(*) FROM payout"))).scalar() == id
            sql(database, "DELETE FROM cron_lease")

    assert (asyncio.run(once(database, body)).outcome, ids(database)) == ("lost", [1])


async def add_three(tenant, day):
    for id in (1, 1, 2):
        async with tenant.row(id), AsyncSession(tenant.db) as session:
            tenant.count("added")
            session.add(Payout(id=id))
            await session.commit()


def test_an_async_pass_runs_on_the_application_s_loop_and_a_failed_row_is_undone_alone(database, once):
    make_orgs(database, (1, "UTC", None))
    loops = []

    async def body(tenant, day):
        loops.append(asyncio.get_running_loop())
        await add_three(tenant, day)

    async def main():
        return await once(database, body, daily_pass), asyncio.get_running_loop()

    result, loop = asyncio.run(main())
    assert (result.outcome, result.failed_rows, ids(database), loops) == ("partial", 1, [1, 2], [loop])
    assert stamps_in(database) == {"1": str(TODAY - timedelta(days=1))}


def test_rows_that_overlap_fail_the_day(sqlite, once):
    make_orgs(sqlite, (1, "UTC", None))

    async def body(tenant, day):
        async def row(id):
            async with tenant.row(id):
                await tenant.db.execute(text(WRITE))

        for error in await asyncio.gather(row(1), row(2), return_exceptions=True):
            if error:
                raise error

    assert "await each in turn" in asyncio.run(once(sqlite, body, daily_pass)).error
    assert ids(sqlite) == []


def test_async_effects_share_the_application_s_pool_in_a_tick(postgres, once):
    make_orgs(postgres, *((id, "UTC", str(TODAY - timedelta(days=2))) for id in (1, 2, 3)))

    async def main():
        async with async_engine(postgres) as engine:

            async def notify():
                async with engine.begin() as connection:
                    await connection.execute(text(WRITE))

            async with engine.connect():  # as a request would have
                pass
            return await once(postgres, lambda tenant, day: tenant.after_commit(notify), daily_pass)

    assert (asyncio.run(main()).outcome, len(ids(postgres))) == ("succeeded", 6)


def test_an_async_pass_is_replayed_with_all_its_effects_and_a_dry_run_has_none(postgres, write, cronctl):
    make_orgs(postgres, *((id, "UTC", None) for id in (1, 2, 3)))
    Base.metadata.create_all(postgres.engine)
    jobs = f"""
        from sqlalchemy import text
        from sqlalchemy.ext.asyncio import create_async_engine
        from cronctl import Scope, daily_pass

        engine = create_async_engine({postgres.url.replace("postgresql:", "postgresql+asyncpg:")!r})

        async def notify():
            async with engine.begin() as connection:
                await connection.execute(text({WRITE!r}))

        @daily_pass("5 * * * *", scope=Scope.WORKER)
        async def bill(tenant, day):
            await tenant.db.execute(text({WRITE!r}))
            tenant.after_commit(notify)
    """
    write({"cronctl.yaml": CONFIG, "jobs.py": jobs})
    replay = ["lifecycle", "replay", "bill", "--all", "--from", "-1", "--db", postgres.url]
    assert (cronctl(*replay, "--dry-run").code, ids(postgres)) == (0, [])
    assert (cronctl(*replay, "--reason", "test", "--yes").code, len(ids(postgres))) == (0, 12)


@job("0 12 * * *", scope=Scope.WORKER, timezone="Asia/Tokyo")
def write_twice(run):
    for _ in range(2):
        with run.transaction() as db:
            db.execute(text(WRITE))
    run.row_failed(run.tick.isoformat())


@job("0 12 * * *", scope=Scope.WORKER)
async def write_twice_async(run):
    for _ in range(2):
        async with run.transaction() as db, AsyncSession(db) as session:
            await session.execute(text(WRITE))


@pytest.mark.parametrize("function", [write_twice, write_twice_async])
def test_a_job_under_test_stays_inside_the_test_s_transaction(empty_database, function):
    Base.metadata.create_all(empty_database.engine)
    with Session(sync_engine(empty_database, poolclass=NullPool)) as session:
        session.add(Payout(id=1))
        testing.run_job(function, db=session)
        with pytest.raises(LeaseLost):
            testing.run_job(function, db=session, lose_lease_after=1)
        assert list(session.scalars(select(Payout.id))) == [1, 2, 3, 4]
    assert ids(empty_database) == []


def test_async_jobs_and_days_under_test_stay_inside_an_async_transaction(empty_database):
    Base.metadata.create_all(empty_database.engine)

    async def main():
        async with async_engine(empty_database) as engine, AsyncSession(engine) as session:
            await session.execute(text(WRITE))
            with pytest.raises(IntegrityError):
                declared = daily_pass("5 * * * *", scope=Scope.WORKER)(add_three)
                await testing.arun_day(declared, 1, date(2026, 3, 2), db=session)
            with pytest.raises(LeaseLost):
                await testing.arun_job(write_twice_async, db=session, lose_lease_after=1)
            return list(await session.scalars(select(Payout.id)))

    assert (asyncio.run(main()), ids(empty_database)) == ([1, 2, 3], [])


def test_a_job_under_test_gets_its_tick_and_says_what_it_lacks():
    with create_engine("sqlite://").connect() as connection:
        Base.metadata.create_all(connection)
        result = testing.run_job(write_twice, tick=datetime(2026, 3, 2, 3, tzinfo=UTC), db=connection)
    assert (result.outcome, result.error) == ("partial", "2026-03-02T12:00:00+09:00")
    with pytest.raises(CronctlError, match="Pass `db=`"):
        testing.run_job(write_twice)
    with pytest.raises(CronctlError, match="no daily pass"):
        testing.run_day(write_twice, 1, TODAY)


def test_a_stub_can_take_the_lease_from_a_job_under_test():
    seen = []

    @job("0 12 * * *", scope=Scope.WORKER)
    async def body(run):
        with Session(create_engine("sqlite://")) as session, suppress(LeaseLost):
            for _ in range(2):
                run.guard(session)
                seen.append(run.lost)
                testing.lose_lease()

    assert (testing.run_job(body).outcome, seen) == ("lost", [False])
