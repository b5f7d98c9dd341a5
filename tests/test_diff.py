import pytest

from cronctl.diff import AspectChange, compare
from tests.support.applications import job


@pytest.mark.parametrize(
    ("after", "change"),
    [
        ({"cron": "0 * * * *"}, AspectChange("schedule", "every 5 minutes", "every hour")),
        ({"timezone": "UTC"}, AspectChange("time zone", "the host's zone", "UTC")),
        ({"timezone": "PST"}, AspectChange("time zone", "the host's zone", "PST")),
        ({"scope": "api"}, AspectChange("scope", None, "api")),
        ({"flag": "PayIn"}, AspectChange("flag", None, "PayIn")),
        ({"unread": ("flag",)}, AspectChange("flag", None, "unresolved")),
        ({"lane": "billing"}, AspectChange("lane", None, "billing")),
        ({"timeout_seconds": 120}, AspectChange("timeout", None, "2 minutes")),
        ({"registered": False, "runs_as": ()}, AspectChange("registered", "yes", "never")),
        ({"runs_as": ("Card::pay",)}, AspectChange("runs as", "Shop::pay", "Card::pay")),
    ],
)
def test_a_change(after, change):
    [pair] = compare([job()], [job(**after)]).changed
    assert pair.changes == (change,)
    assert bool(pair.consequence) == (change.aspect == "runs as")


def test_a_job_that_leaves_bullmq_leaves_its_schedule_behind():
    [pair] = compare([job(scheduler="bullmq")], [job(scheduler="@nestjs/schedule")]).changed
    assert pair.changes == (AspectChange("scheduler", "bullmq", "@nestjs/schedule"),)
    assert "stays in Redis" in pair.consequence


@pytest.mark.parametrize("after", [{"line": 90}, {"file": "src/moved.ts"}, {"cron": "0 0-59/5 * * * *"}])
def test_what_is_no_change(after):
    assert compare([job()], [job(**after)]).unchanged == 1


def test_an_upgrade_that_reads_the_same_text_differently_is_a_change():
    [pair] = compare([job(cron="0 0 1 1 *", dialect="npm-cron-2")], [job(cron="0 0 1 1 *")]).changed
    assert pair.changes == (AspectChange("schedule", "yearly on 1 Feb at 00:00", "yearly on 1 Jan at 00:00"),)


@pytest.mark.parametrize(
    "after",
    [
        job("Shop::settle"),
        job("Till::pay", file="src/till.ts"),
        job("nightly", symbol="Shop::pay", cron="0 3 * * *"),
    ],
)
def test_a_rename_says_that_the_key_changes(after):
    difference = compare([job(key_space="leases")], [after])
    assert (difference.added, difference.removed) == ([], [])
    assert "changes its lease or scheduler key" in difference.renamed[0].consequence


def test_a_rename_on_cronctl_says_how_to_keep_the_job():
    before, after = (job(name, scheduler="cronctl", key_space="leases") for name in ("pay", "settle"))
    assert "`name=`" in compare([before], [after]).renamed[0].consequence


def test_a_bullmq_rename_warns_of_the_schedule_left_behind():
    [pair] = compare([job("a", scheduler="bullmq")], [job("b", scheduler="bullmq")]).renamed
    assert "stays in Redis" in pair.consequence


@pytest.mark.parametrize(
    "after", [[job("Shop::a"), job("Shop::b")], [job("Mail::send", file="src/mail.ts")], [job("Shop::a", scope="api")]]
)
def test_a_doubtful_rename_is_not_claimed(after):
    difference = compare([job()], after)
    assert (difference.removed, difference.added, difference.renamed) == ([job()], after, [])


def test_jobs_that_share_a_name_are_told_apart():
    first, second = job(file="a.ts"), job(file="b.ts", cron="0 * * * *")
    difference = compare([first, second], [second])
    assert (difference.removed, difference.changed, difference.unchanged) == ([first], [], 1)


def test_unresolved_schedules_are_not_called_equal():
    unread = job(cron=None, unread=("schedule",))
    assert compare([unread], [unread]).uncompared == ["Shop::pay"]


def test_a_cron_schedule_that_becomes_an_interval_is_a_change_of_schedule():
    [pair] = compare([job()], [job(cron=None, every_seconds=300)]).changed
    assert pair.changes[0] == AspectChange("schedule", "every 5 minutes", "every 5 minutes (an interval)")
