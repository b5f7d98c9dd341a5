import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from uuid import UUID

import pytest
from sqlalchemy import Engine, event, text
from sqlalchemy.orm import Session

from cronctl import Scheduler, Scope, daily_pass
from cronctl.config.lifecycle import Tenants
from cronctl.db.database import Database
from cronctl.db.tenants import TenantTable
from cronctl.errors import CronctlError
from tests.support import tenants
from tests.support.databases import sql
from tests.support.operating import eventually
from tests.support.tenants import CONFIG, make_marks, make_orgs, mark, marks_in, stamps_in

NOON = datetime(2024, 3, 10, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)
YESTERDAY = "2024-03-09"


def declared(function, name="daily", scope=Scope.WORKER):
    return daily_pass("5 * * * *", scope=scope, name=name)(function)


@pytest.fixture
def tick(write):
    folder = write({"cronctl.yaml": CONFIG})
    return lambda database, body, at=NOON: tenants.tick(database, declared(lambda t, day: body(t, day)), at, folder)


@pytest.fixture
def marked(database):
    make_marks(database)
    return database


def test_each_tenant_runs_its_own_day_once(tick, marked):
    make_orgs(marked, (1, "Pacific/Kiritimati", None), (2, "Pacific/Pago_Pago", None), (3, "UTC", "2024-03-11"))
    calls = []
    for at in (NOON - 1.5 * HOUR, NOON - 1.25 * HOUR, NOON):
        assert tick(marked, lambda tenant, day: calls.append((tenant.id, str(day))), at).outcome == "succeeded"
    assert sorted(calls) == [(1, "2024-03-11"), (2, "2024-03-09"), (2, "2024-03-10")]
    assert stamps_in(marked) == {"1": "2024-03-11", "2": "2024-03-10", "3": "2024-03-11"}


@pytest.mark.parametrize(
    ("zone", "day", "begins", "hours"),
    [
        ("America/New_York", date(2024, 3, 10), "2024-03-10T05:00Z", 23),
        ("America/New_York", date(2024, 11, 3), "2024-11-03T04:00Z", 25),
        ("America/Havana", date(2024, 3, 10), "2024-03-10T05:00Z", 23),  # no 00:00
        ("America/Havana", date(2024, 11, 3), "2024-11-03T04:00Z", 25),  # 00:00 twice
    ],
)
def test_days_of_23_and_25_hours(tick, sqlite, zone, day, begins, hours):
    one_day, second, begins = timedelta(days=1), timedelta(seconds=1), datetime.fromisoformat(begins)
    make_orgs(sqlite, (1, zone, str(day - one_day)))
    ends, ran = begins + hours * HOUR, []
    for at in (begins - second, begins, begins + HOUR, ends - second, ends):
        tick(sqlite, lambda tenant, today, at=at: ran.append((at, today, tenant.midnight(today))), at)
    assert ran == [(begins, day, begins), (ends, day + one_day, ends)]


def test_missed_days_run_in_order_and_a_long_backlog_goes_last(tick, marked):
    make_orgs(marked, (1, "UTC", "2024-03-07"), (2, "UTC", "2024-03-09"), stamp_type="text")
    calls = []
    tick(marked, lambda tenant, day: calls.append((tenant.id, day.day)))
    assert calls == [(2, 10), (1, 8), (1, 9), (1, 10)]
    assert stamps_in(marked) == {"1": "2024-03-10", "2": "2024-03-10"}


def test_a_failed_row_is_undone_alone_and_holds_up_nothing_but_the_stamp(tick, marked):
    make_orgs(marked, (1, "UTC", "2024-03-08"))
    broken, effects = {("b", 9)}, []

    def body(tenant, day):
        for item in "abc":
            with tenant.row(item):
                mark(tenant, day, item)
                tenant.after_commit(lambda item=item: effects.append(f"{item}{day.day}"))
                if (item, day.day) in broken:
                    tenant.db.execute(text("SELECT * FROM nowhere"))

    ending = tick(marked, body)
    assert (ending.outcome, ending.failed_rows) == ("partial", 1)
    assert ending.error.startswith("tenant 1, 2024-03-09, row b: ")
    assert effects == ["a9", "c9", "a10", "b10", "c10"]
    assert len(marks_in(marked)) == 5
    assert stamps_in(marked) == {"1": "2024-03-08"}

    broken.clear()
    assert tick(marked, body, NOON + HOUR).outcome == "succeeded"
    assert (len(marks_in(marked)), stamps_in(marked)) == (6, {"1": "2024-03-10"})


def test_a_first_day_that_fails_until_midnight_is_not_passed_over(tick, marked):
    make_orgs(marked, (1, "UTC", None))
    assert tick(marked, lambda tenant, day: 1 / 0).outcome == "partial"
    assert tick(marked, mark, NOON + 24 * HOUR).outcome == "succeeded"
    assert marks_in(marked) == ["1 2024-03-10 done", "1 2024-03-11 done"]


def test_a_row_that_keeps_failing_holds_the_stamp_before_its_day(tick, sqlite):
    make_orgs(sqlite, (1, "UTC", YESTERDAY))
    ran = []

    def body(tenant, day):
        ran.append(day.day)
        with tenant.row(1):
            assert day.day != 11

    for days_later in (0, 1, 2, 3):
        tick(sqlite, body, NOON + days_later * 24 * HOUR)
    assert (ran, stamps_in(sqlite)) == ([10, 11, 11, 12, 11, 12, 13], {"1": "2024-03-10"})


def test_a_failed_tenant_is_undone_alone(tick, marked, caplog):
    rows = [(1, "UTC", None), (2, "Nowhere", None), (3, "UTC", "1970-01-01"), (4, "UTC", None), (5, "UTC", None)]
    make_orgs(marked, *rows)
    effects = []

    def body(tenant, day):
        mark(tenant, day)
        tenant.after_commit(lambda: effects.append(tenant.id))
        if tenant.id == 1:
            raise ValueError("postgresql://app:hunter2@db is down")
        if tenant.id == 4:
            tenant.db.commit()

    assert tick(marked, body).failed_rows == 4
    assert (marks_in(marked), effects) == (["5 2024-03-10 done"], [5])
    assert stamps_in(marked) == {"1": YESTERDAY, "2": None, "3": "1970-01-01", "4": YESTERDAY, "5": "2024-03-10"}
    said = "\n".join(caplog.messages)
    assert all(cause in said for cause in ("is down", "unknown zone", "a year at most", "must not commit"))
    assert "hunter2" not in said


def test_effects_follow_the_commit_and_one_that_fails_is_not_retried(tick, marked):
    make_orgs(marked, (1, "UTC", None))
    seen = []

    async def look():
        seen.append(stamps_in(marked))

    def body(tenant, day):
        tenant.after_commit(lambda: 1 / 0)
        tenant.after_commit(look)

    assert tick(marked, body).outcome == "partial"
    assert tick(marked, body, NOON + HOUR).outcome == "succeeded"
    assert seen == [{"1": "2024-03-10"}]


def test_an_effect_that_is_added_after_its_day_has_ended_is_not_lost_in_silence(tick, marked):
    make_orgs(marked, (1, "UTC", None))
    ending = tick(marked, lambda tenant, day: tenant.after_commit(lambda: tenant.after_commit(print)))
    assert (ending.outcome, "day has ended" in ending.error) == ("partial", True)


def test_a_stamp_that_changed_under_the_pass_is_kept_and_reported(tick, database):
    make_orgs(database, (1, "UTC", None))
    ending = tick(database, lambda tenant, day: tenant.db.execute(text("UPDATE orgs SET stamp = '2024-03-01'")))
    assert (ending.outcome, stamps_in(database)) == ("partial", {"1": "2024-03-01"})


def test_an_orm_session_stays_inside_the_day(tick, marked):
    make_orgs(marked, (1, "UTC", None))

    def body(tenant, day):
        for item, end in (("kept", Session.commit), ("dropped", Session.rollback)):
            with Session(tenant.db) as session:
                session.execute(text("INSERT INTO marks VALUES ('1', 'today', :item)"), {"item": item})
                end(session)

    assert tick(marked, body).outcome == "succeeded"
    assert marks_in(marked) == ["1 today kept"]


def test_a_swallowed_database_error_does_not_pass_for_success(tick, postgres):
    make_orgs(postgres, (1, "UTC", None))
    effects = []

    def body(tenant, day):
        tenant.after_commit(lambda: effects.append(day))
        with tenant.row(1), pytest.raises(Exception, match="nowhere"):
            tenant.db.execute(text("SELECT * FROM nowhere"))

    assert tick(postgres, body).outcome == "partial"
    assert (effects, stamps_in(postgres)) == ([], {"1": YESTERDAY})


def test_a_lost_lease_rolls_the_day_back_and_ends_the_tick(tick, postgres):
    make_marks(postgres)
    make_orgs(postgres, (1, "UTC", None), (2, "UTC", None))
    calls = []

    def body(tenant, day):
        calls.append("called")
        mark(tenant, day)
        tenant.after_commit(lambda: calls.append("effect"))
        sql(postgres, "DELETE FROM cron_lease")

    assert tick(postgres, body).outcome == "lost"
    assert (calls, marks_in(postgres), stamps_in(postgres)) == (["called"], [], {"1": YESTERDAY, "2": None})


def test_a_locked_tenant_is_left_to_the_next_tick_also_behind_a_pooler(tick, postgres, pgbouncer, monkeypatch):
    monkeypatch.setattr("cronctl.db.tenants.LOCK_SECONDS", 0.1)
    ids, ran = [UUID(int=0xA), UUID(int=0xB)], []
    make_orgs(postgres, *((id, "UTC", None) for id in ids), id_type="uuid")
    pooled, body = Database(pgbouncer(postgres.url)), lambda tenant, day: ran.append(tenant.id)
    with postgres.transaction() as replay:
        assert TenantTable(Tenants("orgs", "stamp"), "stamp", is_sqlite=False).lock(replay, ids[0])
        assert tick(pooled, body).outcome == "succeeded"
        assert tick(pooled, body, NOON + HOUR).outcome == "held_back"
    assert tick(pooled, body, NOON + 2 * HOUR).outcome == "succeeded"
    assert ran == ids[::-1]


def test_a_tick_that_waited_for_the_lock_sees_the_day_that_its_holder_ran(tick, postgres):
    make_orgs(postgres, (1, "UTC", None))
    calls = []
    with ThreadPoolExecutor(1) as thread, postgres.transaction() as replay:
        TenantTable(Tenants("orgs", "stamp"), "stamp", is_sqlite=False).lock(replay, 1)
        ticking = thread.submit(tick, postgres, lambda tenant, day: calls.append(day))
        eventually(lambda: sql(postgres, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        replay.execute(text("UPDATE orgs SET stamp = '2024-03-10'"))
    assert (ticking.result().outcome, calls) == ("succeeded", [])


def test_a_row_that_somebody_keeps_locked_fails_alone(tick, postgres, monkeypatch):
    monkeypatch.setattr("cronctl.db.tenants.LOCK_SECONDS", 0.1)
    make_orgs(postgres, (1, "UTC", None), (2, "UTC", None))
    with postgres.transaction() as forgotten:
        forgotten.execute(text("UPDATE orgs SET zone = 'UTC' WHERE id = 1"))
        assert "lock timeout" in tick(postgres, mark_nothing).error
    assert stamps_in(postgres) == {"1": None, "2": "2024-03-10"}


def mark_nothing(tenant, day):
    pass


def test_an_idle_tick_reads_the_tenants_in_one_statement(tick, database):
    make_orgs(database, *((id, "UTC", "2024-03-10") for id in range(100)))
    seen = []
    event.listen(Engine, "before_cursor_execute", note := lambda *call: seen.append(call[2]))
    try:
        assert tick(database, mark_nothing).outcome == "succeeded"
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert len([statement for statement in seen if "orgs" in statement]) == 1
    assert len(seen) < 100


def test_a_method_is_a_pass_too_and_each_pass_has_its_own_stamp(sqlite, write):
    class Reminders:
        @daily_pass("5 * * * *", scope=Scope.WORKER, name="remind")
        def remind(self, tenant, day):
            self.day = day

    make_orgs(sqlite, (1, "UTC", None))
    sql(sqlite, "ALTER TABLE orgs ADD COLUMN second date")
    folder, reminders = write({"cronctl.yaml": CONFIG + "  passes: {remind: second}\n"}), Reminders()
    asyncio.run(Scheduler([], instances=[reminders], database=sqlite.url, config=folder).run_once("remind", NOON))
    assert reminders.day == date(2024, 3, 10)
    assert sql(sqlite, "SELECT stamp, second FROM orgs") == [(None, "2024-03-10")]


def test_a_pass_that_could_not_work_fails_the_boot(write):
    async def async_generator(tenant, day):
        yield

    def generator(tenant, day):
        yield

    for declare, config, said in [
        (lambda: [declared(async_generator)], CONFIG, "generator"),
        (lambda: [declared(generator)], CONFIG, "generator"),
        (lambda: [declared(lambda tenant, day: None, scope=Scope.BOTH)], CONFIG, "scope `both`"),
        (lambda: [declared(lambda run: None)], CONFIG, "two arguments"),
        (lambda: [declared(lambda tenant, day: None)], "sources: []", "where the organisations are"),
        (lambda: [declared(lambda tenant, day: None, name) for name in "ab"], CONFIG, "a and b would both stamp"),
    ]:
        with pytest.raises(CronctlError, match=said):
            Scheduler(declare(), config=write({"cronctl.yaml": config})).jobs()
