from datetime import UTC, datetime, timedelta, timezone

import pytest
from sqlalchemy import select
from sqlalchemy.exc import StatementError

from cronctl.db.tables import lease
from cronctl.db.time import now, now_plus, read_now
from tests.support.databases import set_clock

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def test_the_database_tells_the_time(database):
    before = datetime.now(UTC) - timedelta(milliseconds=1)
    with database.reading() as connection:
        assert before <= read_now(connection) <= datetime.now(UTC)


def test_seconds_are_added_in_the_database(database):
    for moment in (NOON, NOON + timedelta(days=1)):
        set_clock(database, moment)
        with database.statement() as connection:
            times = connection.execute(select(now(), now_plus(60), now_plus(-0.25))).one()
        assert times == (moment, moment + timedelta(seconds=60), moment - timedelta(seconds=0.25))


def test_a_time_in_any_zone_compares_with_the_clock_and_comes_back_in_utc(database):
    set_clock(database, NOON)
    local = NOON.astimezone(timezone(timedelta(hours=5, minutes=45)))
    with database.transaction() as connection:
        connection.execute(lease.insert().values(name="a", owner="b", expires=local))
        stored = connection.scalar(select(lease.c.expires).where(lease.c.expires == now()))
    assert stored.isoformat() == "2030-01-01T12:00:00+00:00"


def test_a_time_without_a_zone_is_not_stored(sqlite):
    with pytest.raises(StatementError, match="needs a time zone"), sqlite.transaction() as connection:
        connection.execute(lease.insert().values(name="a", owner="b", expires=NOON.replace(tzinfo=None)))
