"""croniter as the engine of the `procrastinate` dialect, and as an independent check of our own."""

import subprocess
import sys
from datetime import UTC, datetime
from itertools import islice

import pytest
from croniter import croniter
from hypothesis import assume, given
from hypothesis import strategies as st

from cronctl.jobs import Inventory
from cronctl.schedule import InvalidSchedule, load_zone, parse
from cronctl.schedule.load import load
from cronctl.schedule.window import Window
from tests.support.schedules import job, utc

STARTS = st.integers(int(utc("2024-01-01").timestamp()), int(utc("2040-01-01").timestamp()))


def field(low, high):
    """What croniter reads as Debian does, so without `5-5`, which it takes for `*`."""
    value = st.integers(low, high)
    span = st.lists(value, min_size=2, max_size=2, unique=True).map(lambda ends: "{}-{}".format(*sorted(ends)))
    stepped = st.builds("{}/{}".format, span | st.just("*"), st.integers(2, high))
    return st.just("*") | st.lists(value.map(str) | span | stepped, min_size=1, max_size=3).map(",".join)


DATES = st.one_of(
    st.tuples(field(1, 31), field(1, 12), field(0, 6)),
    st.tuples(st.just("L"), field(1, 12), st.just("*")),
    st.tuples(st.just("*"), field(1, 12), st.builds("{}#{}".format, st.integers(0, 6), st.integers(1, 4))),
).map(" ".join)
TIMES = st.tuples(field(0, 59), field(0, 23)).map(" ".join)


def read(expression, dialect):
    try:
        return parse(expression, dialect)
    except InvalidSchedule:  # 30 February
        assume(False)


@given(field(0, 59), TIMES, DATES, STARTS)
def test_our_own_dialect_ticks_as_croniter_does(seconds, time, dates, start):
    expression = f"{seconds} {time} {dates}"
    schedule = read(expression, "cronctl")
    assume(not schedule.never_fires)
    # `implement_cron_bug` is Debian's rule, that both day fields must match if one starts with `*`.
    theirs = croniter(expression, start, second_at_beginning=True, implement_cron_bug=True)
    ours = islice(schedule.times(datetime.fromtimestamp(start, UTC), UTC), 5)
    ticks = [theirs.get_next(float) for _ in range(5)]
    assert [time.timestamp() for time in ours] == ticks
    assert schedule.previous_tick(ticks[-1] - 1, UTC) == ticks[-2]


@given(TIMES, st.tuples(field(1, 31), field(1, 12), field(0, 7) | st.sampled_from(["5#2", "L5", "1-3#1"])), STARTS)
def test_the_fields_that_give_the_words_match_croniters_ticks(time, dates, start):
    schedule = read(" ".join((time, *dates)), "procrastinate")
    assert schedule.fields.first_from(start + 1) == schedule.next_tick(start, UTC)


@pytest.mark.parametrize(
    ("expression", "words", "first", "starts"),
    [
        ("0 9 15W * *", "monthly on the weekday nearest the 15th at 09:00", "2027-05-14T09:00", 12),
        ("0 9 31W 2 *", "yearly on the weekday nearest the 31st of Feb at 09:00", "2028-02-29T09:00", 1),
        ("0 9 * * * 0 2028", "daily at 09:00, in 2028", "2028-01-01T09:00", 121),
        ("0 9 * * 1-2#1", "on the 1st Monday and the 1st Tuesday at 09:00", "2027-05-03T09:00", 24),
        ("0 9 * * L5", "on the last Friday at 09:00", "2027-05-28T09:00", 12),
        ("0 22-1 * * *", "daily at 00:00, 01:00, 22:00 and 23:00", "2027-05-01T01:00", 4 * 366),
    ],
)
def test_its_own_forms_have_words_times_and_load(expression, words, first, starts):
    schedule = parse(expression, "procrastinate")
    assert schedule.words == words
    assert next(schedule.times(utc("2027-05-01"), UTC)) == utc(first)
    inventory = Inventory(jobs=(job(expression, dialect="procrastinate"),))
    assert load(inventory, None, Window(utc("2027-05-01"), utc("2028-05-01")), None).roles[0].starts == starts


def test_a_year_that_has_passed_has_no_next_tick():
    schedule = parse("0 0 1 1 * 0 2020", "procrastinate")
    now = utc("2027-05-01").timestamp()
    assert (schedule.next_tick(now, UTC), schedule.previous_tick(now, UTC)) == (None, utc("2020-01-01").timestamp())


def test_it_steps_through_a_clock_change_of_half_an_hour():
    times = parse("15 2 * * *", "procrastinate").times(utc("2027-10-02"), load_zone("Australia/Lord_Howe"))
    assert next(times).isoformat() == "2027-10-03T02:30:00+11:00"


@pytest.mark.parametrize("expression", ["0 0 30 2 *", "0 0 ?,1 * *", "H * * * *", "* * * *"])
def test_what_croniter_raises_on_is_invalid(expression):
    with pytest.raises(InvalidSchedule, match="procrastinate rejects"):
        parse(expression, "procrastinate")


def test_no_other_dialect_imports_it():
    code = "import sys, cronctl.schedule as s; s.parse('0 9 * * *', 'celery').words; print('croniter' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
