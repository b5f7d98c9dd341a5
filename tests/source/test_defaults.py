"""A schedule that a variable or setting may override is shown as a default, in the same way in both languages."""

import pytest

from cronctl.diff import compare
from cronctl.jobs import Default
from cronctl.schedule import Timing
from tests.support.python_source import only_job
from tests.support.typescript import NEST, one_job, service

ZOD = "import { z } from 'zod';\nconst env = z.object({ N: z.coerce.number()%s }).parse(process.env);"
STORE = """
class Store {
  constructor() { this.data = { jobs: { scan: { at: '0 3 * * *' } } }; }
  load(saved) { this.data = JSON.parse(saved); }
  get jobs() { return this.data.jobs; }
}
let store;
const getStore = () => { if (!store) { store = new Store(); } return store; };
"""


def nest(decorator, head=""):
    return one_job({"src/tasks.ts": service(f"{decorator} run() {{}}", head=f"{NEST}{head}\n")})


def celery(schedule):
    head = "import os\nfrom celery.schedules import crontab\n"
    return only_job(f"{head}beat_schedule = {{'sync': {{'task': 'sync', 'schedule': {schedule}}}}}")


@pytest.mark.parametrize(
    ("head", "period"),
    [
        ("", "Number(process.env.N ?? 5) * 60_000"),
        ("", "parseInt(process.env.N || '5', 10) * 60_000"),
        ("", "(Number(process.env.N) || 5) * 60_000"),
        ("", "(process.env.N ?? 300_000) || 1"),
        ("", "process.env.N ? Number(process.env.N) : 300_000"),
        ("", "process.env.N !== 'fast' ? 300_000 : 1000"),
        ("", "config.get('N', 5) * 60_000"),
        ("import { minutesToMilliseconds } from 'date-fns';", "minutesToMilliseconds(Number(process.env.N ?? 5))"),
        ("import ms from 'ms';", "ms(process.env.N ?? '5m')"),
        (ZOD % ".default(300_000)", "env.N"),
        ("const env = cleanEnv(process.env, { N: num({ default: 5 }) });", "env.N * 60_000"),
        ("const schema = Joi.object({ N: Joi.number().default(300_000) });", "config.get('N')"),
    ],
)
def test_typescript(head, period):
    job = nest(f"@Interval({period})", head)
    assert (job.every_seconds, job.default) == (None, Default(every_seconds=300, variable="N"))
    assert Timing(job).words == "every 5 minutes by default (N)"


@pytest.mark.parametrize("period", ["int(os.getenv('N', '5')) * 60", "1 if os.getenv('N') else 300"])
def test_python(period):
    job = celery(period)
    assert (job.every_seconds, job.default) == (None, Default(every_seconds=300, variable="N"))
    assert Timing(job).words == "every 5 minutes by default (N)"


@pytest.mark.parametrize(
    ("head", "period"),
    [
        ("", "Number(process.env.N) * 60_000"),
        ("", "(process.env.N ?? 5) * jitter()"),
        ("", "isFast() ? 1000 : 300_000"),
        (ZOD % ".default(5).transform((minutes) => minutes * 60_000)", "env.N"),
    ],
)
def test_no_default_is_made_up(head, period):
    assert nest(f"@Interval({period})", head).default is None


def test_the_values_that_a_settings_store_starts_with():
    job = nest("@Cron(getStore().jobs['scan'].at)", STORE)
    assert (job.cron, job.default) == (None, Default(cron="0 3 * * *"))
    assert Timing(job).words == "daily at 03:00 by default"


def test_a_reason_names_the_variable_and_shows_the_known_fields():
    assert "`AT`" in nest("@Cron(`${Math.random()} ${process.env.AT}`)").unresolved
    assert "} 0 3 * * *" in nest("@Cron(`${Math.random()} 0 3 * * *`)").unresolved


@pytest.mark.parametrize(
    ("read", "code"),
    [
        (nest, "@Cron(process.env.AT ?? '0 HOUR * * *')"),
        (nest, "@Cron(`${Math.random()} 0 HOUR * * *`)"),
        (nest, "@Cron(pick(HOUR))"),
        (nest, "@Cron('0 1 * * *', { timeZone: process.env.TZ ?? 'Etc/GMT+HOUR' })"),
        (celery, "crontab(0, os.getenv('AT', 'HOUR'))"),
        (celery, "crontab(pick(), HOUR)"),
        (celery, "pick() * HOUR"),
    ],
)
def test_diff_sees_a_change_that_it_cannot_resolve(read, code):
    three, four = read(code.replace("HOUR", "3")), read(code.replace("HOUR", "4"))
    [pair] = compare([three], [four]).changed
    [change] = pair.changes
    assert "3" in change.before and "4" in change.after
    assert compare([three], [three]).unchanged == 1
