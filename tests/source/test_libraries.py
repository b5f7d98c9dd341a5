"""node-cron, croner, pg-boss, Agenda and Python's schedule."""

import json

import pytest

from tests.support.applications import invoke


def rows(folder):
    jobs = invoke("inventory", folder, "--format", "json").json["jobs"]
    return [(job["name"], job["cron"] or job["every_seconds"], job["timezone"]) for job in jobs]


def node(write, dependencies, source):
    return write({"package.json": json.dumps({"dependencies": dependencies}), "jobs.ts": source})


@pytest.mark.parametrize(("version", "first"), [("^3.0.0", "2027-01-02"), ("^4.0.0", "2027-01-03"), ("*", None)])
def test_node_cron_is_read_as_its_version_reads_it(write, version, first):
    source = "import cron from 'node-cron';\ncron.schedule('0 0 */2 * *', () => {}, { name: 'a', timezone: 'UTC' });"
    folder = node(write, {"node-cron": version}, source)
    listed = invoke("schedule", "list", folder, "--from", "2027-01-01T01:00Z", "--to", "+3d", "--format", "json").json
    assert [job["times"][0][:10] for job in listed["jobs"]] == ([first] if first else [])


def test_a_croner_option_that_changes_the_pattern_leaves_it_unresolved(write):
    source = """
        import { Cron } from 'croner';
        new Cron('0 9 1 * 1', { name: 'a', legacyMode: false }, () => {});
        new Cron('0 9 1 * 1', { name: 'b', utcOffset: 120 }, () => {});
    """
    assert rows(node(write, {"croner": "9.0.0"}, source)) == [("a", None, None), ("b", "0 9 1 * 1", "UTC+02:00")]


def test_pg_boss(write):
    source = """
        import PgBoss from 'pg-boss';
        export class Jobs {
          constructor(private readonly queue: PgBoss, private readonly planner: Planner) {}
          async start() {
            await this.queue.schedule('payouts', '0 3 * * *', {}, { tz: 'Europe/Oslo' });
            this.planner.schedule('meeting', 'tomorrow');
          }
        }
        export async function register(boss) { await boss.schedule('sweep', '*/5 * * * *'); }
    """
    found = rows(node(write, {"pg-boss": "10.0.0"}, source))
    assert found == [("payouts", "0 3 * * *", "Europe/Oslo"), ("sweep", "*/5 * * * *", None)]


def test_agenda(write):
    source = """
        import { Agenda } from 'agenda';
        const agenda = new Agenda();
        agenda.every('1 hour and 30 minutes', ['a', 'b']);
        agenda.every('0 4 * * *', 'c', {}, { timezone: 'Asia/Tokyo' });
        agenda.create('d').repeatEvery('one day').save();
        agenda.every('now and then', 'e');
        agenda.schedule('in 5 minutes', 'once');
        [1].every((n) => n > 0, null);
    """
    assert rows(node(write, {"agenda": "5.0.0"}, source)) == [
        ("a", 5400, None),
        ("b", 5400, None),
        ("c", "0 4 * * *", "Asia/Tokyo"),
        ("d", 86400, None),
        ("e", None, None),
    ]


def test_schedule(write):
    source = """
        import schedule
        from schedule import every, repeat
        def a(): ...
        schedule.every(10).minutes.do(a)
        schedule.every().day.at("10:30", "Europe/Oslo").do(a).tag("x")
        schedule.every().monday.at("07:00:15").do(a)
        own = schedule.Scheduler()
        own.every().hour.at(":05").do(a)
        schedule.every(5).to(10).minutes.do(a)
        @repeat(every(2).days)
        def b(): ...
    """
    assert rows(write({"jobs.py": source})) == [
        ("a", 600, None),
        ("a", "30 10 * * *", "Europe/Oslo"),
        ("a", "15 0 7 * * 1", None),
        ("a", "5 * * * *", None),
        ("a", None, None),
        ("b", 172800, None),
    ]


def test_a_schedule_that_ends_is_marked(cronctl, write):
    folder = write({"jobs.py": "import schedule\nschedule.every().hour.until('2030-01-01').do(print)\n"})
    [job] = cronctl("inventory", folder, "--format", "json").json["jobs"]
    assert (job["every_seconds"], job["state"], job["condition"]) == (3600, "conditional", "now < '2030-01-01'")


def test_node_schedules_object_is_the_equal_cron(write):
    source = """
        import { scheduleJob, RecurrenceRule } from 'node-schedule';
        scheduleJob('a', { hour: 3, minute: [0, 30], month: 0, date: 1, dayOfWeek: 5, tz: 'UTC' }, () => {});
        scheduleJob('b', { rule: '0 3 * * *', tz: 'Asia/Tokyo' }, () => {});
        scheduleJob('c', { hour: Number(process.env.HOUR) }, () => {});
        const changed = { hour: 3 };
        changed.minute = 5;
        scheduleJob('d', changed, () => {});
        const rule = new RecurrenceRule();
        rule.hour = 3;
        scheduleJob('e', rule, () => {});
    """
    folder = node(write, {"node-schedule": "2"}, source)
    unresolved = [(name, None, None) for name in "cde"]
    assert sorted(rows(folder)) == [("a", "0,30 3 1 1 5", "UTC"), ("b", "0 3 * * *", "Asia/Tokyo"), *unresolved]
    assert invoke("inventory", folder, "--format", "json").json["jobs"][0]["dialect"] == "node-schedule-rule"


def test_a_pattern_that_does_not_simply_repeat_is_not_shown_as_one(write):
    source = """
        import { Cron } from 'croner';
        import cron from 'node-cron';
        new Cron('0 3 * * *', { name: 'paused', paused: true }, () => {});
        new Cron('0 3 * * *', { name: 'once', maxRuns: 1 }, () => {});
        cron.schedule('0 3 * * *', () => {}, { name: 'twice', maxExecutions: 2 });
        cron.createTask('0 3 * * *', () => {}, { name: 'created' }).start();
        agenda.create('sweep').repeatAt('3:30pm');
    """
    found = invoke(
        "inventory", node(write, {"croner": "9", "node-cron": "4", "agenda": "5"}, source), "--format", "json"
    )
    assert {job["name"]: (job["cron"], job["state"]) for job in found.json["jobs"]} == {
        "paused": ("0 3 * * *", "paused"),
        "once": (None, None),
        "twice": (None, None),
        "created": ("0 3 * * *", None),
    }
    assert len(found.json["passed_over"]) == 1


def test_a_cron_that_is_only_asked_for_a_time_is_no_job(write):
    source = """
        import { Cron } from 'croner';
        new Cron('0 3 * * *', { timezone: 'UTC' }).nextRun();
        new Cron('0 4 * * *', { name: 'a' }, () => {});
    """
    assert rows(node(write, {"croner": "9"}, source)) == [("a", "0 4 * * *", None)]
