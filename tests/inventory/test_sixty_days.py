"""Whichever way sixty days are run, they leave the same rows."""

import logging
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from random import Random

import pytest
from sqlalchemy import inspect

from cronctl import Database
from cronctl.db.schema import upgrade
from inventory import tables
from tests.support.cli import COMMAND, REPOSITORY
from tests.support.databases import set_clock, sql
from tests.support.operating import GO, eventually

PASSES = ("subscription_lifecycle", "card_expiry_reminders")
DAY = timedelta(days=1)
START = datetime(2024, 3, 1, 10, 5, tzinfo=UTC)  # Kiritimati is a day ahead, and New York's clocks will change
FIRST_DAYS = {
    "Pacific/Kiritimati": date(2024, 3, 2),
    "America/New_York": date(2024, 3, 1),
}
LAST_TICK = START + 59 * DAY
DAYS = ("--from", "2024-03-01", "--to", "2024-04-29")  # New York's

KILLED_MID_DAY = """
import os, signal
from cronctl import Tenant, cli

def count(tenant, transition, rows=1):
    if transition == "notice_cancelled":  # with a cancellation, its claim and its notice written, and not committed
        os.kill(os.getpid(), signal.SIGKILL)

Tenant.count = count
cli.main()
"""


def populate(gym, zones=tuple(FIRST_DAYS)):
    random = Random(8)
    for zone in zones:
        first = FIRST_DAYS[zone]
        org = gym.add("organizations", timezone=zone, billing_lifecycle_day=first - DAY, card_reminder_day=first - DAY)
        for plan in ("pack", "drop_in", "gift", "term", "card", "cash") * 2:
            gym.add("subscriptions", org_id=org, plan=plan, period_end=first + random.randrange(-3, 50) * DAY)
        gym.add("subscriptions", org_id=org, plan="term", payment_due_on=first + random.randrange(50) * DAY)
        for days_left in (3, 30):
            debt = {"status": "debt", "debt_notice_stage": "opened", "pay_by": first + days_left * DAY}
            gym.add("subscriptions", org_id=org, plan="card", **debt)
        card = gym.add("cards", expiry_year=2024, expiry_month=3)
        gym.add("subscriptions", org_id=org, plan="card", card_id=card, next_charge_on=first, period_end=first)
    return gym


def rows_of(gym):
    """Less the outbox's ids, which only say in what order organisations were visited."""
    rows = {name: gym.read(name) for name in tables.metadata.tables}
    return rows | {"outbox": sorted(row[1:] for row in rows["outbox"])}


def every_table(database):
    names = inspect(database.engine).get_table_names()
    return {name: Counter(map(repr, sql(database, f"SELECT * FROM {name}"))) for name in names}


@pytest.fixture
def twin(database, new_gym, request, tmp_path):
    """A second database on the same engine."""
    url = f"sqlite:///{tmp_path}/twin.db"
    if not database.is_sqlite:
        url = request.getfixturevalue("postgres_server").create_database()
    with closing(Database(url, create=True)) as second:
        upgrade(second)
        yield new_gym(second)


@pytest.fixture
def replay(operate):
    def run(gym, name, *arguments):
        result = operate(
            gym.database, "lifecycle", "replay", name, *arguments, "--source", REPOSITORY, "--format", "json"
        )
        assert result.code == 0, result
        return sum((Counter(day["transitions"]) for day in result.json["days"]), Counter())

    return run


@pytest.fixture
def start_replay(environment):
    def start(gym, program=COMMAND):
        command = [*program, "lifecycle", "replay", PASSES[0], "--all", *DAYS, *GO, "--db", gym.database.url]
        return subprocess.Popen(command, cwd=REPOSITORY, env=environment, stdout=subprocess.DEVNULL)

    return start


def test_a_late_tick_and_a_replay_leave_the_same_rows_and_a_second_replay_changes_nothing(gym, twin, replay, caplog):
    def replay_everything():
        transitions = Counter()
        for org, first in enumerate(FIRST_DAYS.values(), 1):
            for name in PASSES:
                transitions += replay(twin, name, "--org", org, "--from", first, "--to", first + 59 * DAY, *GO)
        return transitions

    def effects():
        events = sorted(record.message for record in caplog.records if record.name == "inventory.subscriptions")
        caplog.clear()
        return events

    caplog.set_level(logging.INFO, "inventory.subscriptions")
    populate(gym), populate(twin)
    set_clock(twin.database, LAST_TICK)  # a notice and its deadline are dated by when they really go out
    for name in PASSES:
        assert gym.run(name, LAST_TICK).outcome == "succeeded"
    ticked = effects()

    assert set(replay_everything()) == {
        *("expired", "gift_ended", "term_ended", "rolled", "cash_lapsed", "payment_due", "non_payment"),
        *("notice_opened", "notice_last_day", "notice_cancelled"),
        *("card_expires_in_14", "card_expires_in_7", "card_expires_in_1"),
    }
    assert rows_of(twin) == rows_of(gym)
    assert effects() == ticked != []

    assert replay_everything() == Counter()
    assert rows_of(twin) == rows_of(gym)
    assert effects() == []


def test_a_dry_run_that_looks_ahead_foretells_ticks_that_come_on_time(sqlite, new_gym, replay, caplog):
    caplog.set_level(logging.INFO, "inventory.subscriptions")
    gym = populate(new_gym(sqlite), ["America/New_York"])
    set_clock(sqlite, START)
    foretold = replay(gym, PASSES[0], "--all", *DAYS, "--dry-run")
    for day in range(60):
        assert gym.run(PASSES[0], START + day * DAY).outcome == "succeeded"
    notices = Counter(kind.replace("debt_", "notice_") for kind in gym.read("outbox", "kind"))
    moves = Counter(record.args[0] for record in caplog.records if record.name == "inventory.subscriptions")
    assert foretold.pop("rolled") and notices + moves == foretold  # a roll leaves no notice or event
    assert notices["notice_cancelled"] == notices["notice_opened"] + 2 == 5


def test_a_dry_run_foretells_the_replay_and_leaves_every_table_as_it_was(gym, replay, caplog):
    caplog.set_level(logging.INFO, "inventory.subscriptions")
    before = every_table(populate(gym, ["America/New_York"]).database)
    foretold = replay(gym, PASSES[0], "--all", *DAYS, "--dry-run")
    assert every_table(gym.database) == before
    assert not [record for record in caplog.records if record.name == "inventory.subscriptions"]
    assert replay(gym, PASSES[0], "--all", *DAYS, *GO) == foretold != Counter()


def count_updates(gym):
    """The database's own count of each write, which no guard in the application can hide."""
    sql(gym.database, "CREATE TABLE updates (id integer)")
    note = "INSERT INTO updates VALUES (NEW.id);"
    if gym.database.is_sqlite:
        action = f"BEGIN {note} END"
    else:
        sql(gym.database, f"CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {note} RETURN NEW; END'")
        action = "EXECUTE FUNCTION note()"
    sql(gym.database, f"CREATE TRIGGER noted AFTER UPDATE ON subscriptions FOR EACH ROW {action}")
    return lambda: sorted(sql(gym.database, "SELECT id FROM updates"))


@pytest.fixture(scope="module")
def plain_replay():
    """What one undisturbed replay leaves. It is the same on both engines, so the first test to need it works it out."""
    return {}


@pytest.fixture
def as_if_undisturbed(gym, plain_replay, replay, request):
    """Fills `gym`, and gives the check that it ends as one plain replay leaves its twin."""
    zones = ["America/New_York"]

    def undated_rows(gym):
        """A tick and a replay differ in their today, by which notices and new deadlines are dated."""
        sql(gym.database, "UPDATE outbox SET day = :day", day=str(START.date()))
        sql(gym.database, "UPDATE subscriptions SET pay_by = NULL WHERE status = 'debt'")
        return rows_of(gym)

    if not plain_replay:
        twin = request.getfixturevalue("twin")
        expected = count_updates(populate(twin, zones))
        replay(twin, PASSES[0], "--all", *DAYS, *GO)
        plain_replay.update(updates=expected(), rows=undated_rows(twin))
    updates = count_updates(populate(gym, zones))

    def check():
        assert updates() == plain_replay["updates"] != []
        assert undated_rows(gym) == plain_replay["rows"]

    return check


def days_replayed(gym):
    return sql(gym.database, "SELECT count(*) FROM cronctl_audit")[0][0]


def test_a_replay_racing_ticks_does_no_transition_twice(gym, as_if_undisturbed, start_replay):
    with start_replay(gym) as replaying:
        eventually(lambda: days_replayed(gym))
        for second in range(3):
            assert gym.run(PASSES[0], LAST_TICK + timedelta(seconds=second)).outcome in ("succeeded", "held_back")
    assert replaying.returncode == 0
    as_if_undisturbed()


def test_a_replay_killed_midway_and_repeated_does_no_transition_twice(gym, as_if_undisturbed, start_replay, replay):
    assert start_replay(gym, [sys.executable, "-c", KILLED_MID_DAY]).wait() == -signal.SIGKILL
    assert 0 < days_replayed(gym) < 60
    replay(gym, PASSES[0], "--all", *DAYS, *GO)
    as_if_undisturbed()
