"""Against times that were recorded from the engines themselves.

A line of recorded.jsonl is an expression, a zone, a start, and the engines by their answer: "error", or the seconds
from each time to the next. Engines that take keywords were given the expression's fields as keywords.
Versions: cron 2.3.1 and 4.4.2, cron-parser 5.10.7, cronsim 2.9, Celery 5.7.0, APScheduler 3.11.4, Huey 3.6.1,
procrastinate 3.10.0 and, for Kubernetes, robfig/cron 3.0.1.
Also node-cron 3.0.3 and 4.6.2, croner 10 and 11.2.2,
schedule 1.2.2, systemd 252, yacron's crontab 1.0.5, and the cron-parser of node-schedule 2.1.2, pg-boss 10.4.2 and
Agenda 5.0.0, called as each calls it, and node-schedule's RecurrenceRule.
rq-scheduler 0.14.0 is that crontab, given the host's time.
For crontab, Debian's `crontab -n` judges, and cronsim gives the times.
Rows where an engine goes back in time or misses a date are left out. Vercel's engine cannot be run.
"""

import json
from datetime import datetime
from itertools import islice, pairwise
from pathlib import Path

import pytest

from cronctl.schedule import DIALECTS, InvalidSchedule, NotModelled, from_keywords, load_zone, parse

ROWS = [json.loads(line) for line in Path(__file__).with_name("recorded.jsonl").read_text().splitlines()]
KEYWORDS = {
    "celery": ("minute", "hour", "day_of_month", "month_of_year", "day_of_week"),
    "huey": ("minute", "hour", "day", "month", "day_of_week"),
    "apscheduler": ("second", "minute", "hour", "day", "month", "day_of_week"),
}
SAME_ENGINE = {"bullmq-5": "node-schedule", "rq-scheduler-0.11": "procrastinate"}
NOT_MODELLED = {
    "npm-cron-2": 1,
    "apscheduler": 7,
    "kubernetes": 2,
    "crontab": 27,
    "yacron": 20,
    "rq-scheduler": 36,
    "node-cron": 2,
    "node-cron-3": 19,
    "croner": 5,
    "croner-10": 55,
    "node-schedule": 20,
    "agenda": 32,
    "pg-boss": 44,
    "schedule": 17,
    "node-schedule-rule": 17,
}


def answer(expression, dialect, zone, after):
    if dialect in KEYWORDS and isinstance(expression, str):
        expression = dict(zip(KEYWORDS[dialect][::-1], expression.split()[::-1], strict=False))
    start = datetime.fromisoformat(after)
    try:
        schedule = parse(expression if isinstance(expression, str) else from_keywords(dialect, expression), dialect)
        times = [start, *islice(schedule.times(start, load_zone(zone)), 6)]
    except InvalidSchedule:
        return "error"
    except NotModelled:
        return None
    return " ".join(f"{later.timestamp() - earlier.timestamp():.0f}" for earlier, later in pairwise(times))


@pytest.mark.parametrize("dialect", [name for name in DIALECTS if name != "vercel"])
def test_no_recorded_row_gets_a_wrong_answer(dialect):
    engine = SAME_ENGINE.get(dialect, dialect)
    results = [
        (expression, after, recorded, answer(expression, dialect, zone, after))
        for expression, zone, after, answers in ROWS
        for recorded, dialects in answers.items()
        if engine in dialects.split()
    ]
    assert len(results) > (25 if dialect in ("schedule", "node-schedule-rule") else 100)  # which have few forms
    assert [row for row in results if row[3] not in (None, row[2])] == []
    assert sum(row[3] is None for row in results) == NOT_MODELLED.get(engine, 0)


def test_a_time_that_croner_9_takes_an_hour_later_is_not_given():
    schedule = parse("30 2 * * *", "croner-10")
    with pytest.raises(NotModelled):
        next(schedule.times(datetime.fromisoformat("2027-10-30T22:50Z"), load_zone("Europe/Zurich")))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("0 3 * * MON", "error"), ("0 3 1 JAN *", "error"), ("0 3 1 * 1", "error"), ("0 3 * * 7", None), ("@daily", None)],
)
def test_vercel_has_the_limits_that_it_documents(expression, expected):
    assert answer(expression, "vercel", "UTC", "2027-01-15T10:17:23Z") == expected
