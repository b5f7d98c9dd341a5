import pytest

from cronctl.schedule import Timing
from tests.support.schedules import job, utc

NOW = utc("2027-01-15T10:17:23")
EITHER_NPM = {"dialect": None, "candidate_dialects": ("npm-cron-2", "npm-cron")}


def upcoming(timing, after=NOW, count=1):
    return [time.isoformat() for time in timing.upcoming(after, count)]


@pytest.mark.parametrize(
    ("declared", "words", "reason"),
    [
        (job(every_seconds=90), "every 90 seconds", "An interval"),
        (job(after_seconds=5), "once, 5 seconds after boot", "once"),
        (job(), "unresolved", "could not be read"),
        (job("0 0 1 6 *", **EITHER_NPM), "0 0 1 6 *", "read `0 0 1 6 *` differently"),
        (job("0 0 1 0 *", **EITHER_NPM), "0 0 1 0 *", "differently"),
        (job("H 0 * * *", dialect="bullmq"), "H 0 * * *", "does not model"),
        (job("R 0 * * *", dialect="procrastinate"), "R 0 * * *", "a random value"),
        (job("0 9 * * 0,7", dialect="bullmq"), "0 9 * * 0,7", "only older releases"),
        (job("* * * * *", dialect="of-a-later-release"), "* * * * *", "not a dialect"),
    ],
)
def test_no_time_is_given_and_nothing_is_called_invalid_where_it_is_not_known(declared, words, reason):
    timing = Timing(declared)
    assert (timing.words, timing.invalid, upcoming(timing), timing.surprises()) == (words, None, [], [])
    assert reason in timing.why_no_times


def test_a_misspelt_zone_is_invalid_and_one_that_only_javascript_knows_is_not():
    misspelt = Timing(job("0 9 * * *", timezone="Europe/Zurick"))
    assert "Did you mean Europe/Zurich" in misspelt.invalid
    assert upcoming(misspelt) == []
    assert [Timing(job("0 9 * * *", timezone=name)).invalid for name in ("PST", "SystemV/EST5")] == [None, None]


def test_invalid_on_every_candidate_or_never_firing():
    assert "rejects `/5 * * *`" in Timing(job("/5 * * *", dialect=None)).invalid
    assert "never fires" in Timing(job("0 0 30 2 *", dialect="huey")).invalid


def test_candidates_give_times_only_while_they_agree():
    timing = Timing(job("30 * * * *", timezone="Europe/Zurich", **EITHER_NPM))
    assert upcoming(timing, utc("2027-10-30T23:00"), 5) == ["2027-10-31T01:30:00+02:00", "2027-10-31T02:30:00+02:00"]


@pytest.mark.parametrize(
    ("fields", "words", "known"),
    [
        ({"dialect": "celery"}, "UTC", True),
        ({"dialect": "npm-cron", "timezone": "Asia/Tokyo"}, "Asia/Tokyo", True),
        ({"dialect": "npm-cron"}, "the host's zone", False),
        ({"dialect": "celery", "unread": ("timezone",)}, "an unknown zone", False),
        ({"timezone": "PST"}, "an unknown zone", False),
    ],
)
def test_the_zone_is_never_pretended(fields, words, known):
    timing = Timing(job("0 9 * * *", **fields))
    assert (timing.zone_words, bool(timing.ticks)) == (words, known)
    assert timing.caveat == (None if known else f"It runs in {words}; these times hold if that is UTC.")


def test_a_schedule_that_is_the_same_in_every_zone_needs_none():
    assert Timing(job("*/5 * * * *", dialect="npm-cron")).ticks
    assert not Timing(job("0 * * * *", dialect="npm-cron")).ticks


def test_a_spread_start_is_still_to_come_after_its_tick():
    timing = Timing(job("* * * * *", runs_as=("check_pay_ins",), spread=True))
    assert upcoming(timing, utc("2027-01-15T10:17:01")) == [f"2027-01-15T10:17:{timing.offset:02}+00:00"]
    assert f"spread of {timing.offset} s" in timing.caveat


def test_an_unread_spread_is_admitted():
    assert "may delay them" in Timing(job("* * * * *", unread=("spread",))).caveat


@pytest.mark.parametrize(
    ("cron", "fields", "message"),
    [
        ("* 21 * * *", {}, "fires 60 times in each hour that it names"),
        ("* */5 * * * *", {}, "fires 60 times in each minute that it names"),
        ("0 3 * * * *", {"dialect": "procrastinate"}, "fires 60 times in each minute that it names"),
        ("* */2 * * *", {}, "fires 60 times"),
        ("*/45 * * * *", {}, "starts over at 60, so its last gap is 15 minutes"),
        ("*/90 * * * *", {}, "every gap is 1 hour"),
        ("0 0-23/5 * * *", {}, "its last gap is 4 hours"),
        ("0 0 */7 * *", {}, "does not run every 7 days"),
        ("30 2 * * *", {"timezone": "Europe/Zurich"}, "02:30 does not exist on 2027-03-28, and it runs at 03:00"),
        ("30 2 * * *", {"timezone": "Europe/Zurich", "dialect": "celery"}, "it runs at 03:30"),
        ("30 2 * * *", {"timezone": "Europe/Zurich", "dialect": "huey"}, "lost; 02:30 comes twice on 2027-10-31"),
        ("30 1 * * *", {"timezone": "America/New_York", "dialect": "apscheduler"}, "and it runs twice"),
    ],
)
def test_surprises(cron, fields, message):
    [surprise] = Timing(job(cron, **fields)).surprises(NOW)
    assert message in f"{surprise.message}: {surprise.detail}"


@pytest.mark.parametrize(
    "cron",
    [
        "* 9-17 * * *",
        "* * * * * *",
        "* 0-4 * * * *",
        "*/15 * * * *",
        "*/60 * * * *",
        "10-40/7 * * * *",
        "30 2 * * 1-5",
        "0 4 */1 */3 *",
    ],
)
def test_no_surprise(cron):
    assert Timing(job(cron, timezone="Europe/Zurich")).surprises(NOW) == []
