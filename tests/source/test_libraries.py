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
