"""Tests that need Django set up. ../test_django.py runs them in a process of their own, once for each engine."""

import asyncio
import os
import time
from contextlib import closing, suppress
from datetime import UTC, date, datetime, timedelta

import pytest
import sqlalchemy as sa
from asgiref.sync import async_to_sync, sync_to_async
from django.db import IntegrityError, connection, connections, transaction
from shop import jobs
from shop.models import Invoice, Org, Payout

from cronctl import Database, LeaseLost, Scheduler, Scope, daily_pass, job, testing
from cronctl.config import Config
from tests.support.applications import invoke
from tests.support.databases import sql
from tests.support.proxy import Proxy
from tests.support.rig import until

URL = os.environ["SHOP_DATABASE"]
TODAY = datetime.now(UTC).date()
DAY = timedelta(days=1)
ON_POSTGRESQL = URL.startswith("postgresql")


@pytest.fixture
def store(transactional_db):
    with closing(Database(URL)) as database:
        yield database


@pytest.fixture(autouse=True)
def nothing_sent():
    jobs.sent.clear()


def once(function, declare=job, url=URL):
    declared = declare("0 12 * * *", scope=Scope.WORKER, name="probe")(function)
    return asyncio.run(Scheduler([declared], database=url).run_once("probe"))


def release(store):
    sql(store, "DELETE FROM cron_lease")


def states():
    return list(Payout.objects.order_by("pk").values_list("state", flat=True))


def days():
    return list(Invoice.objects.order_by("day").values_list("day", flat=True))


def stamp():
    return Org.objects.get().billing_day


def test_the_orm_and_the_connection_share_one_commit_and_a_lost_lease_has_none(store):
    called = []

    def body(run):
        for state in ("first", "second"):
            with run.transaction() as db:
                Payout.objects.create(state=state)
                assert db.execute(sa.text("UPDATE shop_payout SET state = upper(state)")).rowcount
                transaction.on_commit(lambda: called.append(sql(store, "SELECT state FROM shop_payout")))
            release(store)

    assert once(body).outcome == "lost"
    assert (states(), called) == (["FIRST"], [[("FIRST",)]])


def test_the_fence_holds_inside_an_atomic_block_and_round_another_fence(store):
    def inside(run):
        release(store)
        with transaction.atomic(), run.transaction():
            Payout.objects.create()

    def nested(run):
        release(store)
        with run.transaction(), suppress(LeaseLost), run.transaction():
            Payout.objects.create()

    assert [once(inside).outcome, once(nested).outcome, states()] == ["lost", "lost", []]


def test_an_async_job_s_orm_calls_are_fenced_each_in_its_own_transaction(store):
    async def write(run, state):
        with suppress(ZeroDivisionError):
            async with run.transaction():
                await Payout.objects.acreate(state=state)
                await asyncio.sleep(0.01)
                if state == "undone":
                    raise ZeroDivisionError

    async def body(run):
        await asyncio.gather(write(run, "kept"), write(run, "undone"))
        assert await Payout.objects.acount() == 1
        release(store)
        await write(run, "stale")

    def through_asgiref(run):
        async_to_sync(write)(run, "undone")

    assert (once(body).outcome, once(through_asgiref).outcome, states()) == ("lost", "succeeded", ["kept"])


def test_a_release_whose_undocumented_parts_have_changed_is_refused(store, monkeypatch, request):
    from cronctl.runtime.django_connections import can_redirect_calls

    async def body(run):
        async with run.transaction():
            await Payout.objects.acreate()

    def on_own_thread(call, *arguments):
        return asyncio.to_thread(call.func, *arguments)

    can_redirect_calls.cache_clear()
    request.addfinalizer(can_redirect_calls.cache_clear)
    monkeypatch.setattr("asgiref.sync.SyncToAsync.__call__", on_own_thread)
    assert "With asgiref" in once(body).error
    monkeypatch.undo()

    Payout.objects.create()
    monkeypatch.setattr("cronctl.runtime.django_transaction.VERSION", (4, 1))
    with pytest.raises(Exception, match="cannot share a transaction"):
        testing.run_job(jobs.pay_out)
    assert states() == ["due"]


def test_a_swallowed_database_error_fails_the_transaction_that_django_would_undo_in_silence(store):
    def body(run):
        with run.transaction():
            payout = Payout.objects.create()
            with suppress(IntegrityError):
                Payout.objects.create(pk=payout.pk)

    assert (once(body).outcome, states()) == ("failed", [])


@pytest.mark.parametrize(("end", "words"), [("commit", "only the end of the block"), ("rollback", "Transaction")])
def test_ending_the_transaction_by_hand_loses_no_write_in_silence(store, end, words):
    def body(run):
        with run.transaction() as db:
            Payout.objects.create()
            getattr(db, end)()
            Payout.objects.create()

    result = once(body)
    assert (result.outcome, words in result.error, states()) == ("failed", True, [])


def test_an_error_at_the_commit_is_django_s_own(store):
    def body(run):
        with pytest.raises(IntegrityError), run.transaction():
            Invoice.objects.create(org_id=404, day=TODAY)

    assert (once(body).outcome, days()) == ("succeeded", [])


def test_the_connection_reads_values_as_sqlalchemy_expects(store):
    Invoice.objects.create(org=Org.objects.create(), day=TODAY, details={"total": 5})
    invoice = sa.table("shop_invoice", sa.column("day", sa.Date), sa.column("details", sa.JSON))

    def body(run):
        with run.transaction() as db:
            assert db.execute(sa.select(invoice).where(invoice.c.day == TODAY)).all() == [(TODAY, {"total": 5})]

    assert once(body).error is None


def test_a_failed_row_loses_its_writes_and_callbacks_and_the_others_commit(store):
    Org.objects.create(billing_day=TODAY - DAY)
    called = []

    def body(tenant, day):
        for number, offset in enumerate((0, 0, 1)):
            with tenant.row(number):
                Payout.objects.create(state=str(number))
                transaction.on_commit(lambda number=number: called.append(f"on {number}"))
                tenant.after_commit(lambda number=number: called.append(f"after {number}"))
                Invoice.objects.create(org_id=tenant.id, day=day + offset * DAY)
        with suppress(ZeroDivisionError), transaction.atomic():
            tenant.after_commit(lambda: called.append("undone"))
            raise ZeroDivisionError

    result = once(body, daily_pass)
    assert (result.outcome, result.failed_rows, stamp(), states()) == ("partial", 1, TODAY - DAY, ["0", "2"])
    assert called == ["on 0", "after 0", "on 2", "after 2"]


def test_a_failing_on_commit_callback_is_reported_and_stops_no_other(store):
    Org.objects.create()

    def body(tenant, day):
        transaction.on_commit(lambda: 1 / 0)
        jobs.bill(tenant, day)

    assert (once(body, daily_pass).outcome, stamp(), jobs.sent) == ("partial", TODAY, [TODAY])


def test_an_async_pass_s_orm_calls_are_in_its_day_and_its_rows(store):
    Org.objects.create()

    async def body(tenant, day):
        for offset in (0, 0, 1):
            async with tenant.row(offset):
                await Payout.objects.acreate()
                await Invoice.objects.acreate(org_id=tenant.id, day=day + offset * DAY)

    assert (once(body, daily_pass).failed_rows, days(), len(states())) == (1, [TODAY, TODAY + DAY], 2)


def test_a_day_of_orm_work_that_outlasts_the_lease_and_the_idle_limit_is_stamped(store):
    Org.objects.create(billing_day=TODAY - DAY)

    def body(tenant, day):
        for _ in range(17):
            Payout.objects.create()
            time.sleep(0.2)

    assert (once(body, daily_pass).outcome, stamp()) == ("succeeded", TODAY)


def test_a_dry_run_rolls_the_orm_back_and_a_replay_commits_it(store):
    org = Org.objects.create()
    replay = ["lifecycle", "replay", "bill", "--org", org.pk, "--db", URL]
    dry = invoke(*replay, "--to", "+30", "--dry-run")
    assert (dry.code, dry.out.count("invoiced 1"), days(), stamp(), jobs.sent) == (0, 31, [], None, [])
    real = invoke(*replay, "--from", "-1", "--reason", "test", "--yes")
    assert (real.code, days(), stamp(), jobs.sent) == (0, [TODAY - DAY, TODAY], TODAY, [TODAY - DAY, TODAY])
    assert len(sql(store, "SELECT * FROM cronctl_audit WHERE reason = 'test'")) == 2


def test_a_failed_on_commit_callback_is_kept_for_a_person(store):
    Org.objects.create()
    assert once(lambda tenant, day: transaction.on_commit(lambda: 1 / 0), daily_pass).outcome == "partial"
    assert "1 of 1 after-commit effect failed" in invoke("status", "--db", URL).out
    assert invoke("dismiss", "probe", "--db", URL, "--reason", "test", "--yes").code == 0
    assert sql(store, "SELECT * FROM cronctl_effect") == []


def test_another_database_than_cronctl_s_is_refused(store):
    other = os.environ["OTHER_DATABASE"]
    Org.objects.create()

    def body(run):
        with run.transaction():
            Payout.objects.create()

    result = once(body, url=other)
    assert result.outcome == "failed" and "is not cronctl's" in result.error
    replayed = invoke("lifecycle", "replay", "bill", "--all", "--dry-run", "--db", other)
    assert replayed.code == 2 and "is not cronctl's" in replayed.err
    assert (states(), days()) == ([], [])


@pytest.mark.django_db(databases=["default", "archive"])
def test_a_second_database_may_be_read_inside_the_fence_and_written_only_after_it():
    archive = Payout.objects.using("archive")

    @job("0 12 * * *", scope=Scope.WORKER)
    def body(run):
        with run.transaction():
            assert archive.count() == 0
            transaction.on_commit(archive.create)
        with run.transaction(), transaction.atomic("archive"):
            archive.create()

    with pytest.raises(Exception, match="`archive` database is refused"):
        testing.run_job(body)
    assert archive.count() == 1


if ON_POSTGRESQL:

    def test_a_stalled_connection_fails_its_transaction_and_a_slow_callback_does_not(store, monkeypatch, tmp_path):
        def slow_callback():
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_sleep(1)")

        @job("0 12 * * *", scope=Scope.WORKER, name="probe")
        def probe(run):
            with run.transaction():
                Payout.objects.create(state="first")
                transaction.on_commit(slow_callback)
            with run.transaction():
                line.stall()
                Payout.objects.create(state="second")

        config = Config(tmp_path, tmp_path / "cronctl.yaml", {"lease": {"ttl": 31, "renew": 30}})
        with closing(Proxy(connection.settings_dict["PORT"])) as line, monkeypatch.context() as patch:
            patch.setitem(connection.settings_dict, "PORT", line.port)
            result = asyncio.run(Scheduler([probe], database=URL, config=config).run_once("probe"))
        assert (result.outcome, states(), sql(store, "SELECT name FROM cron_lease")) == ("failed", ["first"], [])

    def test_a_dropped_connection_fails_no_later_run_and_an_async_run_leaves_none_open(store, monkeypatch):
        others = "FROM pg_stat_activity WHERE application_name = 'django' AND datname = current_database()"
        outcomes = []

        @job("* * * * * *", scope=Scope.WORKER, name="count")
        def count():
            """It ends the connection of every thread, for whichever takes the next run."""
            try:
                outcomes.append(Payout.objects.count())
            except Exception as error:
                outcomes.append(error)
            sql(store, f"SELECT pg_terminate_backend(pid, 5000) {others}")

        async def serve():
            async with Scheduler([count], database=URL):
                await asyncio.to_thread(until, lambda: len(outcomes) >= 4)

        @job("0 12 * * *", scope=Scope.WORKER, name="acount")
        async def acount(run):
            await Payout.objects.acount()
            async with run.transaction():
                await Payout.objects.acount()

        monkeypatch.setenv("CRON_ROLE", "worker")
        asyncio.run(serve())
        assert set(outcomes) == {0}
        connections.close_all()
        assert asyncio.run(Scheduler([acount], database=URL).run_once("acount")).outcome == "succeeded"
        until(lambda: not sql(store, f"SELECT pid {others}"))


def test_a_job_under_test_sees_the_test_s_rows_and_runs_its_callbacks(db):
    payout = Payout.objects.create()
    assert testing.run_job(jobs.pay_out).outcome == "succeeded"
    assert (states(), jobs.sent, connection.in_atomic_block) == (["paying"], [payout.pk], True)


def test_a_job_under_test_loses_its_lease_on_demand(db):
    first, _ = Payout.objects.create(), Payout.objects.create()
    with pytest.raises(LeaseLost):
        testing.run_job(jobs.pay_out, lose_lease_after=1)
    assert (states(), jobs.sent) == (["paying", "due"], [first.pk])


def test_a_day_under_test_raises_its_row_s_real_error(db):
    org, day = Org.objects.create(), date(2026, 3, 2)
    assert testing.run_day(jobs.bill, org.pk, day).transitions == {"invoiced": 1}
    with pytest.raises(IntegrityError):
        testing.run_day(jobs.bill, org.pk, day)
    assert (days(), jobs.sent) == ([day], [day])


def test_an_async_job_under_test_uses_the_test_s_connection(db):
    Payout.objects.create()

    @job("0 12 * * *", scope=Scope.WORKER)
    async def body(run):
        seen = await Payout.objects.acount()
        async with run.transaction():
            await sync_to_async(Payout.objects.create)(state=str(seen))

    testing.run_job(body)
    async_to_sync(testing.arun_job)(body)
    assert states() == ["due", "1", "2"]
