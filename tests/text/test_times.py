from datetime import UTC, datetime, timedelta

import pytest

from cronctl.errors import CronctlError
from cronctl.schedule import load_zone
from cronctl.text.times import parse_duration, parse_past_time, parse_time
from tests.support.applications import invoke
from tests.support.schedules import utc


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("1.5h", 5400), ("1d 2h", 93_600), ("1w", 604_800)]
)
def test_durations(text, seconds):
    assert parse_duration(text, "--option") == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "2", "0s", "-2h", "2 hours", "5ms", "2M", "999999999d"])
def test_what_is_no_duration_names_the_option(text):
    with pytest.raises(CronctlError, match="--option takes"):
        parse_duration(text, "--option")


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2027-07-01", "2027-07-01T00:00:00+02:00"),
        ("2027-07-01 12:00Z", "2027-07-01T14:00:00+02:00"),
        ("23:45", "2027-03-27T23:45:00+01:00"),
        ("9:00", "2027-03-28T09:00:00+02:00"),
        ("+4h", "2027-03-28T04:00:00+02:00"),
        ("4h", "2027-03-28T04:00:00+02:00"),
        ("+1h30m", "2027-03-28T00:30:00+01:00"),
        ("-1d", "2027-03-26T23:00:00+01:00"),
    ],
)
def test_times_as_people_type_them(text, moment):
    assert parse_time(text, "--from", load_zone("Europe/Zurich"), utc("2027-03-27T22:00")).isoformat() == moment


@pytest.mark.parametrize(
    ("text", "moment"), [("2h", "27T21:00"), ("-2h", "27T21:00"), ("9:00", "27T09:00"), ("23:45", "26T23:45")]
)
def test_an_option_about_the_past_looks_back(text, moment):
    read = parse_time(text, "--now", load_zone("Europe/Zurich"), utc("2027-03-27T22:00"), past=True)
    assert read.isoformat() == f"2027-03-{moment}:00+01:00"


def test_an_age_is_left_for_the_database_to_count():
    now = datetime.now(UTC)
    assert parse_past_time("2030-01-31T09:00+01:00", "--since", now) == datetime(2030, 1, 31, 8, tzinfo=UTC)
    assert parse_past_time("2h", "--since", now) == timedelta(hours=2)
    with pytest.raises(CronctlError, match="--since takes"):
        parse_past_time("yesterday", "--since", now)


def test_history_refuses_a_window_that_ends_before_it_starts():
    assert "must come after --since" in invoke("history", "--since", "1h", "--until", "2h").err
