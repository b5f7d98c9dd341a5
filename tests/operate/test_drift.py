"""The drift rules on a store that has no queues. tests/bullmq holds them to one that has."""

from dataclasses import replace

import pytest

from cronctl.backends.snapshot import Snapshot, StoredSchedule
from cronctl.operate.drift import find_drift
from tests.support.schedules import job, utc

PAYOUT = job("0 2 * * mon", name="payout", scheduler="celery", dialect="celery", lane="money")
STORED = StoredSchedule(name="payout", scheduler="celery", cron="0 2 * * 1", timezone="UTC", lane="celery")
LEFT_BEHIND = STORED._replace(name="old", cron="0 3 * * *", removal="DELETE ...")


def drift(schedules, jobs):
    snapshot = Snapshot(utc("2030-01-01"), schedules=schedules)
    return find_drift(snapshot, jobs, lambda job: job.scheduler == "celery", store="beat's table", all_read=True)


@pytest.mark.parametrize(
    ("schedules", "messages"),
    [
        ([STORED], []),
        (None, []),
        ([], ["payout has no schedule in beat's table, so it does not run"]),
        ([STORED._replace(cron="0 3 * * 1")], ["payout has another schedule in beat's table than in the source"]),
        ([STORED._replace(timezone="Asia/Tokyo")], ["payout has another schedule in beat's table than in the source"]),
        ([STORED, LEFT_BEHIND], ["old is scheduled in beat's table, and the source does not declare it there"]),
    ],
)
def test_the_store_against_the_source(schedules, messages):
    assert [finding.message for finding in drift(schedules, [PAYOUT])] == messages


@pytest.mark.parametrize(
    ("others", "is_advised"),
    [
        ([], True),
        ([replace(PAYOUT, name="renamed")], False),
        ([replace(PAYOUT, name="register", unread=("name",))], False),
        ([replace(PAYOUT, name="old", registered=False)], False),
    ],
)
def test_removal_is_advised_only_where_no_job_can_be_that_schedule(others, is_advised):
    findings = drift([STORED, LEFT_BEHIND], [PAYOUT, *others])
    [undeclared] = [finding for finding in findings if finding.rule == "undeclared-schedule"]
    assert ("DELETE" in undeclared.help) == is_advised
