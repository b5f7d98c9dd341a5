from datetime import UTC, datetime

import pytest

from cronctl.schedule import load_zone, parse
from cronctl.schedule.handover import ZonedSchedule, next_mishap

MARCH = datetime(2027, 3, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("0 6 1 * *", "0 12 1 * *", (True, "06:00 on day 1 and 12:00 on day 1")),
        ("0 0 20 * *", "0 0 5 * *", (False, "00:00 on day 5 and 00:00 on day 20")),
        ("0 9 * * 1", "0 9 * * 5", (True, "09:00 on Monday and 09:00 on Friday")),
        ("0 23 * * *", "0 1 * * *", (False, "01:00 and 23:00")),
        ("0 0 1 6 *", "0 0 1 9 *", (True, "00:00 on 1 June and 00:00 on 1 September")),
        ("0 3 * * *", "0 3 1 * *", None),
        ("0 3 * * *", "0 3 * * 0-6", None),
        ("0 * * * *", "30 * * * *", None),
    ],
)
def test_when_a_change_doubles_or_skips_a_period(old, new, expected):
    mishap = next_mishap(ZonedSchedule(parse(old), UTC), ZonedSchedule(parse(new), UTC), MARCH)
    assert (mishap and (mishap.doubles, mishap.window)) == expected


@pytest.mark.parametrize(
    ("old", "new", "zone", "expected"),
    [
        ("0 0 * * *", "0 0 * * *", "Europe/Berlin", (False, "23:00 and 00:00")),
        ("0 22 * * *", "0 22 * * *", "America/Los_Angeles", (True, "22:00 and 06:00")),
        ("0 2 * * *", "0 22 * * *", "America/Bogota", (True, "02:00 and 03:00")),
        ("0 0 * * *", "0 19 * * *", "America/Bogota", None),
    ],
)
def test_a_change_from_utc_to_another_zone(old, new, zone, expected):
    mishap = next_mishap(ZonedSchedule(parse(old), UTC), ZonedSchedule(parse(new), load_zone(zone)), MARCH)
    assert (mishap and (mishap.doubles, mishap.window)) == expected


@pytest.mark.parametrize("zone", ["UTC", "Europe/Zurich", "Australia/Lord_Howe", "Asia/Kathmandu"])
@pytest.mark.parametrize("expression", ["*/25 */7 * * * *", "30 2 * * *", "10,50 0,30 1-3 * * 0"])
def test_ticks_are_counted_as_they_are_stepped(expression, zone):
    schedule = ZonedSchedule(parse(expression), load_zone(zone))
    after = MARCH + 24 * 86_400 + 1234
    until = after + 12 * 86_400
    assert schedule.schedule.count_ticks(after, until, schedule.zone) == len(schedule.ticks(after + 1, until + 1)) > 0
