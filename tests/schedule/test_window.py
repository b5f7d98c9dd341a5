"""Counting from the fields, against stepping through the ticks."""

from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cronctl.errors import CronctlError
from cronctl.jobs import Inventory, Role
from cronctl.schedule import Timing
from cronctl.schedule.agenda import agenda
from cronctl.schedule.dialects import NotModelled
from cronctl.schedule.load import load
from cronctl.schedule.window import Window
from tests.support.schedules import job, moments, schedules, utc

DIALECTS = ["cronctl", "npm-cron", "npm-cron-2", "bullmq", "apscheduler", "procrastinate"]
DECLARATIONS = st.tuples(
    schedules(seconds=st.sampled_from(["0", "0", "59", "20,50"])), st.sampled_from(DIALECTS), st.integers(1, 3)
)


def written(schedule, dialect):
    seconds, rest = schedule.expression.split(maxsplit=1)
    return f"{rest} {seconds}" if dialect == "procrastinate" else schedule.expression


def stepped(declared, window):
    timing = Timing(declared)
    tick = window.first - timing.offset - 1
    with suppress(NotModelled):  # the last step goes past the window, perhaps into a half-hour clock change
        while (tick := timing.schedule.next_tick(tick, timing.zone)) and tick + timing.offset < window.end.timestamp():
            yield tick + timing.offset


@settings(max_examples=150)
@given(st.lists(DECLARATIONS, min_size=1, max_size=4), moments(), st.integers(1, 100_000), st.sampled_from([None, UTC]))
def test_counts_and_the_peak_equal_stepping(declarations, moment, length, shown_in):
    zone, start = moment
    shown_in = shown_in or zone
    window = Window(datetime.fromtimestamp(start, shown_in), datetime.fromtimestamp(start + length, shown_in))
    jobs = [
        job(written(schedule, dialect), name=f"{index}.{copy}", dialect=dialect, timezone=str(zone), spread=index == 1)
        for index, (schedule, dialect, copies) in enumerate(declarations)
        for copy in range(copies)
    ]
    inventory = Inventory(jobs=tuple(jobs))
    result = load(inventory, None, window, None)
    unplaced = {one.name for one in result.limits.unplaced}
    starts = {one.name: list(stepped(one, window)) for one in jobs if one.name not in unplaced}
    together = Counter(tick for ticks in starts.values() for tick in ticks)
    times = [datetime.fromtimestamp(tick, shown_in) for tick in together.elements()]

    [role] = result.roles
    for unit, bins in (("second", role.by_second), ("minute", role.by_minute), ("hour", role.by_hour)):
        assert +Counter(dict(enumerate(bins))) == Counter(getattr(time, unit) for time in times)
    busiest = sorted(tick for tick, count in together.items() if count == max(together.values(), default=0))
    if busiest:
        assert (role.peak.at.timestamp(), role.peak.occurrences) == (busiest[0], len(busiest))
        assert {one.name for one in role.peak.jobs} == {name for name, ticks in starts.items() if busiest[0] in ticks}
    else:
        assert role.peak is None
    listed = agenda(inventory, Role.ALL, window, None).jobs
    assert {one.name: (one.starts, [time.timestamp() for time in one.times]) for one in listed} == {
        name: (len(ticks), ticks[:3]) for name, ticks in starts.items() if ticks
    }


def test_a_year_of_seconds_through_both_clock_changes():
    jobs = (job("* * * * * *", timezone="Europe/Zurich"), job("0 0 L * *", name="close", timezone="Europe/Zurich"))
    [role] = load(Inventory(jobs=jobs), None, Window(utc("2027-01-01"), utc("2028-01-01")), None).roles
    assert (role.starts, role.peak.occurrences) == (365 * 86400 + 12, 12)


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("soon", "+1h", "--from takes a time .* not 'soon'"),
        ("now", "25:00", "--to takes a time"),
        ("now", "+99999999999y", "--to takes a time"),
        ("1900-01-01", "+1h", "outside the years"),
        ("now", "-1h", "must come after"),
        ("now", "+11y", "at most 10 years"),
    ],
)
def test_a_bad_window_is_refused(start, end, message):
    with pytest.raises(CronctlError, match=message):
        Window.read(start, end, UTC)
