from datetime import UTC, datetime, timedelta

import pytest

from cronctl.text.words import format_duration, format_relative


def test_spans():
    spans = [format_duration(seconds) for seconds in (-3, 0.25, 59.9, 60, 125, 3601, 302_400)]
    assert spans == ["0 s", "250 ms", "59 s", "1 min", "2 min 5 s", "1 h", "3 d 12 h"]


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0, "0 s ago"),
        (-4, "4 s ago"),
        (-725, "12 min ago"),
        (179, "in 3 min"),
        (7199, "in 2 h"),
        (-90_000, "1 d 1 h ago"),
    ],
)
def test_a_time_is_said_from_now(seconds, words):
    now = datetime(2030, 1, 1, tzinfo=UTC)
    assert format_relative(now + timedelta(seconds=seconds), now) == words
