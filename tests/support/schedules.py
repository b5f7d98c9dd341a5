from datetime import UTC, datetime

from hypothesis import strategies as st

from cronctl.jobs import Job
from cronctl.schedule import InvalidSchedule, load_zone, parse

# Changes of an hour, at midnight, and of half an hour.
CHANGES = [
    ("Europe/Zurich", "2027-03-28T01:00Z"),
    ("Europe/Zurich", "2027-10-31T01:00Z"),
    ("America/Santiago", "2027-04-04T03:00Z"),
    ("America/Santiago", "2027-09-05T04:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("Asia/Kolkata", "2028-02-29T00:00Z"),
]


def field(low, high):
    value = st.integers(low, high) | st.integers(low, low + 3)
    span = st.tuples(value, value).map(lambda ends: "{}-{}".format(*sorted(ends)))
    stepped = st.tuples(span | st.just("*"), st.integers(2, high)).map(lambda parts: "{}/{}".format(*parts))
    return st.just("*") | st.lists(value.map(str) | span | stepped, min_size=1, max_size=3).map(",".join)


def parsed(expression):
    try:
        return parse(expression)
    except InvalidSchedule:
        return None


def schedules(seconds=None):
    dates = st.just("* * *") | st.tuples(
        field(1, 31) | st.sampled_from(["L", "LW", "1,L"]), field(1, 12), field(0, 7) | st.sampled_from(["5L", "0#1"])
    ).map(" ".join)
    parts = st.tuples(field(0, 59) if seconds is None else seconds, field(0, 59), field(0, 23), dates)
    return parts.map(" ".join).map(parsed).filter(lambda schedule: schedule and not schedule.never_fires)


@st.composite
def moments(draw):
    """A zone, and a moment within hours of one of its clock changes."""
    name, change = draw(st.sampled_from(CHANGES))
    return load_zone(name), int(datetime.fromisoformat(change).timestamp()) + draw(st.integers(-9000, 5000))


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def job(cron=None, **fields):
    return Job(
        **{"name": "job", "file": "a.ts", "line": 1, "via": "@Cron", "cron": cron, "dialect": "cronctl"} | fields
    )
