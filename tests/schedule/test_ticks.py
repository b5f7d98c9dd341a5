from collections import Counter
from datetime import UTC, datetime
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cronctl.errors import CronctlError
from cronctl.schedule import DIALECTS, InvalidSchedule, NotModelled, load_zone, parse, spread_seconds
from tests.support.schedules import moments, schedules, utc

ZURICH = load_zone("Europe/Zurich")


def times(expression, after, zone=UTC, dialect="cronctl", count=3):
    return [time.isoformat() for time in islice(parse(expression, dialect).times(utc(after), zone), count)]


@given(schedules(), moments())
def test_next_and_previous_agree(schedule, moment):
    zone, now = moment
    previous, following = schedule.previous_tick(now, zone), schedule.next_tick(now, zone)
    assert previous <= now < following
    assert schedule.next_tick(previous, zone) == following
    assert schedule.next_tick(previous - 1, zone) == previous
    assert schedule.previous_tick(following - 0.5, zone) == previous
    assert abs(schedule.nearest_tick(now, zone) - now) == min(now - previous, following - now)


@given(schedules(seconds=st.just("0")), moments())
def test_ticks_are_those_of_a_daemon_that_wakes_each_minute(schedule, moment):
    """Debian's rule: a starred job follows the clock; any other runs once for each wall time that the clock passes."""
    zone, now = moment
    start = now // 60 * 60 - 3 * 3600
    _, minutes, hours, dates = schedule.fields

    def wall(tick):
        return int(datetime.fromtimestamp(tick, zone).replace(tzinfo=UTC).timestamp())

    def matches(seconds):
        time = datetime.fromtimestamp(seconds, UTC)
        return time.minute in minutes and time.hour in hours and time.day in dates.in_month(time.year, time.month)

    starred = any(text.startswith("*") for text in schedule.expression.split()[1:3])
    expected, reached = [], wall(start)
    for tick in range(start + 60, start + 6 * 3600, 60):
        if any(map(matches, [wall(tick)] if starred else range(reached + 60, wall(tick) + 1, 60))):
            expected.append(tick)
        reached = max(reached, wall(tick))
    found = [time.timestamp() for time in islice(schedule.times(datetime.fromtimestamp(start, UTC), zone), 361)]
    assert [tick for tick in found if tick < start + 6 * 3600] == expected


@given(st.text("0123456789*/,-#?LWH@ sunjalt\t²", max_size=30) | st.text(), st.sampled_from(list(DIALECTS)))
def test_any_text_is_read_or_refused(text, dialect):
    for expression in (text, f"0 0 {text} * *", f"0 0 * * {text}"):
        try:
            assert parse(expression, dialect).words
        except (InvalidSchedule, NotModelled) as error:
            assert str(error).endswith(".")


def test_six_fields_keep_the_rule_for_clock_changes():
    assert times("0 30 2 * * *", "2027-03-28T00:00", ZURICH, count=1) == ["2027-03-28T03:00:00+02:00"]
    assert times("0 30 2 * * *", "2027-10-31T00:30", ZURICH, count=1) == ["2027-11-01T02:30:00+01:00"]


def test_a_restart_in_the_repeated_hour_does_not_run_a_fixed_time_again():
    assert times("30 2 * * *", "2027-10-31T01:10", ZURICH, count=1) == ["2027-11-01T02:30:00+01:00"]


def test_a_running_engine_differs_from_one_that_is_started_after_the_change():
    schedule, now = parse("30 2 * * *", "bullmq"), utc("2027-03-28T01:10").timestamp()
    assert schedule.next_tick(now, ZURICH) == utc("2027-03-28T01:30").timestamp()
    assert schedule.next_tick(now, ZURICH, just_started=True) == utc("2027-03-29T00:30").timestamp()


def test_half_an_hour_is_not_modelled_for_other_engines_but_only_where_it_matters():
    zone = load_zone("Australia/Lord_Howe")
    with pytest.raises(NotModelled, match="clock change of 2027-10-03"):
        times("15 2 * * *", "2027-10-02T00:00", zone, "celery")
    assert times("0 9 * * *", "2027-10-02T00:00", zone, "celery", 1) == ["2027-10-03T09:00:00+11:00"]


def test_the_rarest_date_is_found_across_a_century_that_is_no_leap_year():
    schedule = parse("0 0 29 feb sun", "celery")
    assert schedule.next_tick(utc("2088-03-01").timestamp(), UTC) == utc("2128-02-29").timestamp()
    assert schedule.previous_tick(utc("2128-02-28").timestamp(), UTC) == utc("2088-02-29").timestamp()


def test_a_schedule_that_never_fires_has_no_ticks():
    schedule = parse("0 0 */30 feb 5#5")
    assert schedule.never_fires
    assert (schedule.words, schedule.period) == ("never", float("inf"))
    assert schedule.nearest_tick(1.8e9, UTC) is None


@pytest.mark.parametrize(
    ("expression", "dialect", "message"),
    [
        ("/5 * * *", "npm-cron", "npm-cron rejects `/5 * * *`: it takes 5 or 6 fields, not 4."),
        ("/5 * * *", "bullmq", "it cannot read the hour `/5`"),
        ("0 0 1 12 *", "npm-cron-2", "the month 12 is outside 0-11"),
        ("0 22-2 * * *", "cronctl", "the hour range `22-2` runs backwards"),
        ("0 0 30 2 *", "cronctl", "none of its months has a day 30"),
        ("@daily", "cronctl", "write the fields out"),
    ],
)
def test_a_rejection_names_its_cause(expression, dialect, message):
    with pytest.raises(InvalidSchedule) as error:
        parse(expression, dialect)
    assert message in str(error.value)


def test_unknown_names_get_a_suggestion():
    with pytest.raises(CronctlError, match="Did you mean celery"):
        parse("* * * * *", "celry")
    with pytest.raises(CronctlError, match="Did you mean Europe/Zurich"):
        load_zone("Europe/Zuerich")
    for name in ("", "../etc/passwd", "Europe", "UTC+25", "a\0b"):
        with pytest.raises(CronctlError, match="is not a time zone"):
            load_zone(name)


def test_zones_are_read_as_javascript_reads_them():
    assert load_zone("europe/zurich") is ZURICH
    assert load_zone("UTC-3:30").utcoffset(None).total_seconds() == -12600


@pytest.mark.parametrize(
    ("expression", "period", "reach"),
    [
        ("* * * * * *", 1, 1),
        ("*/5 * * * * *", 5, 1),
        ("*/10 * * * * *", 10, 10),
        ("0,50 * * * * *", 30, 10),
        ("*/5 9-17 * * 1-5", 300, 60),
        ("0 * * * *", 3600, 60),
        ("0 */2 * * *", 7200, 1),
        ("0 0 * * 0", 604800, 1),
    ],
)
def test_the_spread_is_even_and_never_reaches_the_next_tick(expression, period, reach):
    schedule = parse(expression)
    offsets = Counter(spread_seconds(f"Service.job{number}", schedule) for number in range(3000))
    assert schedule.period == period
    assert set(offsets) == set(range(reach))
    assert max(offsets.values()) < 2 * 3000 / reach


def test_the_spread_is_the_same_in_every_process_and_release():
    assert spread_seconds("check_pay_ins", parse("* * * * *")) == 40
