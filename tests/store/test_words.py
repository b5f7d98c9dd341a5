from datetime import UTC, datetime, timedelta

import pytest

from cronctl.errors import CronctlError
from cronctl.store.words import parse_duration, parse_moment, span


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("1.5h", 5400), ("1d 2h", 93_600)])
def test_durations(text, seconds):
    assert parse_duration(text, "--option") == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "2", "0s", "-2h", "2 hours", "5ms", "2M", "999999999d"])
def test_what_is_no_duration_names_the_option(text):
    with pytest.raises(CronctlError, match="--option takes"):
        parse_duration(text, "--option")


def test_a_moment_is_a_time_or_an_age():
    assert parse_moment("2030-01-31T09:00+01:00", "--since") == datetime(2030, 1, 31, 8, tzinfo=UTC)
    assert parse_moment("2h", "--since") == timedelta(hours=2)
    with pytest.raises(CronctlError, match="--since takes"):
        parse_moment("yesterday", "--since")


def test_spans():
    spans = [span(seconds) for seconds in (-3, 0.25, 59.9, 60, 125, 3601, 302_400)]
    assert spans == ["0 s", "250 ms", "59 s", "1 min", "2 min 5 s", "1 h", "3 d 12 h"]
