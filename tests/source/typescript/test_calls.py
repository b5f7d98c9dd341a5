import pytest

from tests.support.typescript import NEST, application, jobs, one_job, service

CRON = "import { CronJob } from 'cron';\n"
QUEUE = "import { Queue } from 'bullmq';\nconst queue = new Queue('mail');\n"


def script(code):
    return {"src/jobs.ts": code}


@pytest.mark.parametrize(
    "code",
    [
        CRON + "new CronJob('0 3 * * *', run, null, true, 'UTC');",
        CRON + "new CronJob({ cronTime: '0 3 * * *', onTick, timeZone: 'UTC' });",
        CRON + "CronJob.from({ cronTime: '0 3 * * *', onTick, utcOffset: 0 });",
        "import * as cron from 'cron'; new cron.CronJob('0 3 * * *', run, null, true, 'UTC');",
        "import { CronJob as Job } from 'cron'; new Job('0 3 * * *', run, null, true, 'UTC');",
        "const Job = require('cron').CronJob; new Job('0 3 * * *', run, null, true, 'UTC');",
    ],
)
def test_cron_job(code):
    job = one_job(script(code))
    assert (job.cron, job.timezone, job.dialect, job.registered) == ("0 3 * * *", "UTC", "npm-cron", None)


@pytest.mark.parametrize(
    "code",
    [
        "import cron from 'node-cron'; cron.schedule('0 3 * * *', run, { timezone: 'UTC' });",
        "import { Cron } from 'croner'; new Cron('0 3 * * *', { timezone: 'UTC' }, run);",
        "const s = require('node-schedule'); s.scheduleJob('a', { rule: '0 3 * * *', tz: 'UTC' }, run);",
    ],
)
def test_other_packages_borrow_no_dialect(code):
    job = one_job(script(code))
    assert (job.cron, job.timezone) == ("0 3 * * *", "UTC")
    assert all(name.startswith(job.scheduler) for name in job.candidate_dialects or [job.dialect])


def test_scheduler_registry_gives_the_name_and_nest_the_boot():
    members = """
        onModuleInit() {
          const job = new CronJob('0 3 * * *', run);
          this.registry.addCronJob('night', job);
          job.start();
          if (this.on) this.registry.addCronJob('day', new CronJob('0 9 * * *', run));
          this.poll();
        }
        poll() { const timer = setInterval(run, 5000); this.registry.addInterval('poll', timer); }
    """
    found = jobs(application() | {"src/tasks.ts": service(members, head=NEST + CRON)})
    assert [(job.name, job.cron or job.every_seconds, job.registered, bool(job.key_space)) for job in found] == [
        ("night", "0 3 * * *", True, True),
        ("day", "0 9 * * *", None, False),
        ("poll", 5, True, True),
    ]


@pytest.mark.parametrize(
    "code",
    [
        "queue.upsertJobScheduler('digest', { pattern: '0 3 * * *', tz: 'UTC' });",
        "await queue.add<Data>('digest', {}, { repeat: { pattern: '0 3 * * *', utc: true } });",
        "queue.add('digest', {}, { repeat: { cron: '0 3 * * *', tz: 'UTC' } });",
        "queue.add('digest', {}, { 'repeat': { cron: '0 3 * * *', tz: 'UTC' } });",
        "queue.add('digest', {}, { repeat: { key: 'ignored by Bull', cron: '0 3 * * *', tz: 'UTC' } });",
        "queue.add('other', {}, { repeat: { key: 'digest', pattern: '0 3 * * *', tz: 'UTC' } });",
        "const repeat = { pattern: '0 3 * * *', tz: 'UTC' }; queue.add('digest', {}, { repeat });",
        "const o = { repeat: { pattern: '0 3 * * *', tz: 'UTC' } }; queue.add('digest', {}, { ...o }); "
        "queue.removeRepeatable('digest', o);",
        "const o = {}; o.repeat = { pattern: '0 3 * * *', tz: 'UTC' }; queue.add('digest', {}, o);",
        "const at = (pattern) => ({ repeat: { pattern, tz: 'UTC' } }); queue.add('digest', {}, at('0 3 * * *'));",
        "queue.addBulk([{ name: 'digest', opts: { repeat: { pattern: '0 3 * * *', tz: 'UTC' } } }]);",
        "let q; const get = () => { if (!q) q = { queue }; return q; }; "
        "get().queue.upsertJobScheduler('digest', { pattern: '0 3 * * *', tz: 'UTC' });",
        "function add(name, o) { queue.add(name, {}, { repeat: o.repeat }); "
        "} add('digest', { repeat: { pattern: '0 3 * * *', tz: 'UTC' } });",
    ],
)
def test_bullmq(code):
    job = one_job(script(QUEUE + code))
    assert (job.runs_as, job.cron, job.timezone, job.lane, job.dialect) == (
        ("digest",),
        "0 3 * * *",
        "UTC",
        "mail",
        "bullmq",
    )


def test_an_injected_queue_and_bulls_nameless_interval():
    members = """
        constructor(@InjectQueue(Queues.Mail) private readonly queue: Queue) {}
        onModuleInit() { this.queue.add({}, { repeat: { every: 30_000 } }); }
    """
    job = one_job(application() | {"src/tasks.ts": service(members, head="enum Queues { Mail = 'mail' }\n")})
    assert (job.name, job.runs_as, job.every_seconds) == ("Tasks::onModuleInit", ("__default__",), 30)
    assert (job.lane, job.dialect, job.registered) == ("mail", "bullmq", True)


@pytest.mark.parametrize(
    "code",
    [
        "timeline.add(tween, { repeat: -1 }); animate({ repeat: Infinity }); set.add({ repeat: times });",
        QUEUE + "queue.add('once', {}, { delay: 5 }); log.info({ repeat: job.opts.repeat });",
        CRON + "new CronJob(new Date(), run);",
        "class CronJob {} new CronJob('0 3 * * *');",
    ],
)
def test_look_alikes_are_not_jobs(code):
    assert jobs(script(code)) == []


TABLE = "const JOBS = [\n{ id: 'a', at: '1 * * * *' },\n{ id: 'b', at: '2 * * * *' },\n];\n"


@pytest.mark.parametrize(
    "code",
    [
        TABLE + "for (const { id, at } of JOBS) queue.upsertJobScheduler(id, { pattern: at });",
        TABLE + "JOBS.forEach((job) => queue.add(job.id, {}, { repeat: { pattern: job.at } }));",
        TABLE
        + "function all(jobs) { for (const j of jobs) queue.upsertJobScheduler(j.id, { pattern: j.at }); } all(JOBS);",
        "function add(id, pattern) { queue.upsertJobScheduler(id, { pattern }); "
        "}\nadd('a', '1 * * * *');\nadd('b', '2 * * * *');",
        "class S { add(id, pattern) { queue.upsertJobScheduler(id, { pattern }); "
        "} } class T { constructor(private s: S) {\ns.add('a', '1 * * * *');\nthis.s.add('b', '2 * * * *'); } }",
        "const AT = {\na: '1 * * * *',\nb: '2 * * * *' }; "
        "for (const [id, pattern] of Object.entries(AT)) queue.upsertJobScheduler(id, { pattern });",
    ],
)
def test_a_loop_or_a_helper_gives_a_job_for_each_entry_or_call(code):
    found = jobs(script(QUEUE + code))
    assert [(job.name, job.cron, job.lane) for job in found] == [("a", "1 * * * *", "mail"), ("b", "2 * * * *", "mail")]


def test_entries_that_a_list_may_hold():
    members = """
        onModuleInit() {
          const all = [{ at: '1 * * * *' }, ...(on ? [{ at: '2 * * * *' }] : []), ...more()];
          if (on) all.push({ at: '3 * * * *' });
          for (const { at } of all) queue.upsertJobScheduler(at, { pattern: at });
        }
    """
    found = jobs(application() | {"src/tasks.ts": service(members, head=QUEUE)})
    expected = {"1 * * * *": True, "2 * * * *": None, "3 * * * *": None, None: None}
    assert {job.cron: job.registered for job in found} == expected


def test_schedules_from_data_are_one_unresolved_job():
    code = "function sync() { for (const row of db.rows()) other.upsertJobScheduler(row.id, { pattern: row.at }); }"
    job = one_job(script(code))
    assert (job.name, job.runs_as, set(job.unread)) == ("sync", (), {"schedule", "name", "lane"})


def calling(code, members=""):
    queue = "constructor(@InjectQueue('mail') private queue: Queue) {}"
    return {"src/tasks.ts": service(f"{queue}\n{members}\nrun() {{ {code} }}")}


@pytest.mark.parametrize(
    "code",
    [
        "this.queue.add('remind', { repeat: { every: 2 } });",
        "this.calendar.createEvent({ repeat: { every: 2, unit: 'week' } });",
    ],
)
def test_repeat_in_data_is_no_schedule(code):
    assert jobs(calling(code)) == []


def test_spread_arguments_are_unresolved():
    assert "schedule" in one_job(calling("this.queue.upsertJobScheduler(...given);")).unread


def test_a_member_that_a_subclass_overrides_gives_a_job_for_each_class():
    files = calling("this.queue.upsertJobScheduler('a', { pattern: this.at });", "at = '0 3 * * *';")
    assert one_job(files).cron == "0 3 * * *"
    files["src/late.ts"] = "import { Tasks } from './tasks'; export class Late extends Tasks { at = '0 23 * * *'; }"
    assert sorted(job.cron for job in jobs(files)) == ["0 23 * * *", "0 3 * * *"]


@pytest.mark.parametrize(
    ("dependency", "options", "zone", "unread"),
    [
        ('"bullmq": "^5.81.6"', "utc: true", "UTC", ()),
        ('"bullmq": "^5.81.6"', "utc: true, tz: 'Asia/Tokyo'", "UTC", ()),
        ('"bullmq": "^5.81.6"', "utc: process.env.UTC", None, ("timezone",)),
        ('"bull": "^4.16.5"', "utc: true", "UTC", ()),
        ('"bullmq": "^6.9.0"', "utc: true", None, ()),
        ('"bullmq": "^6.0.0"', "utc: true, tz: 'Asia/Tokyo'", "Asia/Tokyo", ()),
        ('"bullmq": "latest"', "utc: true", None, ("timezone",)),
    ],
)
def test_the_version_decides_what_utc_means(dependency, options, zone, unread):
    code = f"import {{ Queue }} from 'bullmq'; new Queue('q').add('a', 1, {{ repeat: {{ pattern: AT, {options} }} }});"
    job = one_job({"package.json": f'{{"dependencies": {{{dependency}}}}}', "a.ts": "const AT = '0 7 * * *';" + code})
    assert (job.timezone, job.unread) == (zone, unread)


@pytest.mark.parametrize(
    ("code", "scheduler"),
    [
        (CRON + "new CronJob('0 3 * * *', run);", "cron"),
        (CRON + "CronJob.from({ cronTime: '0 3 * * *', onTick: run });", "cron"),
        ("import cron from 'node-cron'; cron.schedule('0 3 * * *', run);", "node-cron"),
        ("import { Cron } from 'croner'; new Cron('0 3 * * *', run);", "croner"),
        ("import { scheduleJob } from 'node-schedule'; scheduleJob('a', '0 3 * * *', run);", "node-schedule"),
    ],
)
def test_a_job_has_its_scheduler_and_its_handler(code, scheduler):
    job = one_job({"a.ts": "import { run } from './run';" + code, "run.ts": "export function run() {}"})
    assert (job.scheduler, job.handler.file, job.handler.line) == (scheduler, "run.ts", 1)
