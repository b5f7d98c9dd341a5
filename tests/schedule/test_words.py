import pytest
from hypothesis import given
from hypothesis import strategies as st

from cronctl.schedule import interval_words, parse
from cronctl.schedule.words import describe
from tests.support.schedules import schedules


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("* * * * * *", "every second"),
        ("5/15 * * * * *", "every 15 seconds from second 5"),
        ("30 * * * * *", "every minute at second 30"),
        ("0 */5 * * * *", "every 5 minutes"),
        ("25 */5 * * * *", "every 5 minutes at second 25"),
        ("2/5 * * * *", "every 5 minutes from :02"),
        ("*/45 * * * *", "every hour at :00 and :45"),
        ("*/7 * * * *", "every 7 minutes from :00 to :56 of each hour"),
        ("1-5,30 * * * *", "every hour at :01 to :05 and :30"),
        ("0 0-23/1 * * *", "every hour"),
        ("15 */2 * * *", "every 2 hours at :15"),
        ("0 1-23/2 * * *", "every 2 hours from 01:00"),
        ("0 */5 * * *", "every 5 hours from 00:00 to 20:00"),
        ("* 21 * * *", "every minute from 21:00 to 21:59"),
        ("*/30 9-17 * * 1-5", "every 30 minutes from 09:00 to 17:30, on Mon-Fri"),
        ("*/15 0-5,22 * * *", "every 15 minutes, in hours 0-5 and 22"),
        ("*/10 */5 * * * *", "every 10 seconds, in minutes 0, 5, 10 ... 55"),
        ("15 30 9 * * *", "daily at 09:30:15"),
        ("0 8,19 * * *", "daily at 08:00 and 19:00"),
        ("0 9 * * 7", "Sundays at 09:00"),
        ("0 9 * * 0,6", "Sat and Sun at 09:00"),
        ("0 9 * * 0-4", "Sun-Thu at 09:00"),
        ("0 0 1 * *", "monthly on the 1st at 00:00"),
        ("0 0 31 * *", "on the 31st at 00:00"),
        ("0 0 L * *", "monthly on the last day at 00:00"),
        ("0 0 * * 5#2", "on the 2nd Friday at 00:00"),
        ("0 0 1 */3 *", "on the 1st of Jan, Apr, Jul and Oct at 00:00"),
        ("0 0 1 1 *", "yearly on 1 Jan at 00:00"),
        ("0 0 29 2 *", "on 29 Feb at 00:00"),
        ("30 2 * 3 *", "daily in Mar at 02:30"),
        ("0 0 13 * 5", "on the 13th and on Fridays, at 00:00"),
    ],
)
def test_words(expression, words):
    assert parse(expression).words == words


@pytest.mark.parametrize(
    ("expression", "dialect", "words"),
    [
        ("0 0 1 0 *", "npm-cron-2", "yearly on 1 Jan at 00:00"),
        ("0 9 * * 0", "apscheduler", "Mondays at 09:00"),
        ("0 9 1-7 * 2", "celery", "on the 1st-7th if it is Tuesday, at 09:00"),
        ("30 9 * * * 15", "procrastinate", "daily at 09:30:15"),
    ],
)
def test_words_follow_the_dialect(expression, dialect, words):
    assert parse(expression, dialect).words == words


@given(schedules(), st.sampled_from(["seconds", "minutes", "hours"]), st.integers(0, 23))
def test_one_value_more_or_less_changes_the_words(schedule, name, value):
    if values := tuple(sorted(set(getattr(schedule.fields, name)) ^ {value})):
        assert describe(schedule.fields._replace(**{name: values})) != schedule.words


def test_intervals_are_exact():
    assert [interval_words(seconds) for seconds in (0.25, 1, 90, 3600, 5400, 172800)] == [
        "every 0.25 seconds",
        "every second",
        "every 90 seconds",
        "every hour",
        "every 90 minutes",
        "every 2 days",
    ]
