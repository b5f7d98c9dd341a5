import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Barrier, Thread

import pytest
from sqlalchemy import text

from inventory import billing, monitoring, payments, waitlist
from inventory.cache import Cache
from tests.support.databases import sql
from tests.support.operating import eventually

NOON = datetime(2024, 3, 10, 12, tzinfo=UTC)
MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)


@pytest.fixture
def pings(gym, monkeypatch):
    paths = []

    class Monitor(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Monitor) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("BILLING", "SCHEDULER"):
            monkeypatch.setenv(f"HEARTBEAT_URL_{name}", f"http://127.0.0.1:{server.server_port}/{name}")
        yield paths
        server.shutdown()


def together(database, *works):
    """Each in a transaction of its own, all at once."""
    ready = Barrier(len(works))

    def run(work):
        ready.wait()
        with database.transaction() as db:
            work(db)

    with ThreadPoolExecutor(len(works)) as threads:
        list(threads.map(run, works))


def add_session(gym, org, starts_in, statuses, *, published=True):
    session = gym.add("sessions", org_id=org, starts_at=NOON + starts_in, capacity=2, published=published)
    for status in statuses:
        gym.add("bookings", session_id=session, status={"c": "confirmed", "w": "waitlisted"}[status])
    return session


def test_waitlists_close_when_a_class_starts_and_refill_free_seats_in_order(gym):
    org, after = gym.add("organizations"), {"confirmed": "c", "waitlisted": "w", "cancelled": "x"}
    cases = [
        (-MINUTE, "cw", "cx"),
        (10 * MINUTE, "w", "w"),
        (DAY, "wcw", "ccw"),
        (DAY, "cccw", "cccw"),
        (15 * DAY, "w", "w"),
    ]
    for starts_in, statuses, _ in cases:
        add_session(gym, org, starts_in, statuses)
    add_session(gym, org, DAY, "w", published=False)
    assert gym.run("sweep_waitlists").outcome == "succeeded"
    assert "".join(map(after.get, gym.read("bookings", "status"))) == "".join(case[2] for case in cases) + "w"
    assert set(gym.read("bookings", "cancellation_reason")) == {None, "waitlist_expired"}


def test_refills_and_a_request_at_once_never_pass_capacity(gym):
    def book(db):
        db.execute(text("UPDATE sessions SET capacity = capacity"))
        free = "(SELECT count(*) FROM bookings WHERE status = 'confirmed') < 2"
        db.execute(text(f"INSERT INTO bookings (session_id, status) SELECT 1, 'confirmed' WHERE {free}"))

    add_session(gym, gym.add("organizations"), DAY, "wwwwww")
    together(gym.database, book, *[lambda db: waitlist.fill_free_seats(db, 1)] * 4)
    assert gym.read("bookings", "status").count("confirmed") == 2


def test_the_catch_up_is_bounded_rotates_and_pings_only_when_it_did_its_work(gym, monkeypatch, pings):
    def collect():
        nonlocal tick
        ending = gym.run("collect_due", tick := tick + MINUTE)
        return ending.outcome, [id for id, receipt in gym.read("obligations", "id", "receipt") if receipt]

    monkeypatch.setattr(billing, "BATCH", 2)
    monkeypatch.setattr(billing, "PROVIDER_SECONDS", 0)
    tick, big, small = NOON, gym.add("organizations"), gym.add("organizations")
    gym.add("obligations", org_id=big, amount=5, due_at=NOON + DAY)
    assert collect() == ("succeeded", [])
    for org, disputed in ((big, True), (big, True), (big, False), (small, False)):
        gym.add("obligations", org_id=org, amount=5, due_at=NOON, disputed=disputed)
    assert collect() == ("succeeded", [5])
    assert collect() == ("succeeded", [4, 5])
    eventually(lambda: len(pings) == 3)
    assert collect() == ("held_back", [4, 5])
    sql(gym.database, "UPDATE obligations SET disputed = false, amount = id - 2")
    assert collect() == ("partial", [3, 4, 5])
    gym.run("scheduler_heartbeat")
    eventually(lambda: len(pings) > 3)
    assert pings == ["/BILLING"] * 3 + ["/SCHEDULER"]


def test_a_deploy_cuts_the_catch_up_short_and_is_no_failure(gym, monkeypatch):
    monkeypatch.setattr(billing, "PROVIDER_SECONDS", 0)
    monkeypatch.setattr(billing.Run, "stopping", True)
    org = gym.add("organizations")
    for _ in range(2):
        gym.add("obligations", org_id=org, amount=5, due_at=NOON)
    assert gym.run("collect_due").outcome == "succeeded"
    assert gym.read("obligations", "receipt") == ["receipt-for-obligation-1", None]


def test_a_merge_keeps_other_writers_metrics_and_the_newer_value(gym):
    def write(name, at):
        return lambda db: monitoring.merge(db, {name: {"value": at, "at": at}})

    together(gym.database, *(write(name, at) for name in "abc" for at in (2, 1)))
    together(gym.database, write("a", 0))
    assert gym.read("monitoring_state", "metrics") == [{name: {"value": 2, "at": 2} for name in "abc"}]


def test_a_cache_loads_on_demand_and_again_when_it_is_old(sqlite, monkeypatch):
    cache = Cache(lambda db, loads=iter(range(9)): next(loads), seconds=30)  # noqa: B008
    seen = []
    for now in (100, 129, 131):
        monkeypatch.setattr("inventory.cache.monotonic", lambda now=now: now)
        seen.append(cache.get(sqlite))
    assert seen == [0, 0, 1]


def test_a_payment_is_settled_once_and_its_caller_is_released_by_the_other_job(gym):
    async def wait_through(*jobs):
        caller = asyncio.create_task(payments.wait_for(gym.database, 1, seconds=120))
        while not payments.waiting:
            await asyncio.sleep(0.01)
        for name in jobs:
            assert not caller.done()
            await gym.scheduler.run_once(name)
        return await caller

    org, later = gym.add("organizations"), datetime(2999, 1, 1, tzinfo=UTC)
    for expires_at, received in ((later, True), (NOON, False), (later, False)):
        gym.add("payments", org_id=org, amount=9, expires_at=expires_at, funds_received=received)
    jobs = ("deliver_payment_updates", "settle_payments", "settle_payments", "deliver_payment_updates")
    assert asyncio.run(wait_through(*jobs)) == "completed"
    assert sorted(gym.read("outbox", "kind", "about")) == [("payment_completed", 1), ("payment_expired", 2)]
    assert asyncio.run(payments.wait_for(gym.database, 3, seconds=0.01)) == "pending"
    assert payments.waiting == {}
