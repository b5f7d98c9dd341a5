"""A project's own ways to declare jobs: helpers, runners, definition objects, and what cronctl.yaml adds."""

import pytest

from cronctl.errors import CronctlError
from tests.support.typescript import read

TICKER = "export class Ticker { every(work, ms: number, id: string) { setInterval(() => work(), ms); } }\n"
RUNNER = """
export abstract class Runner {
  protected abstract get pauseMs(): number;
  protected abstract work(): Promise<void>;
  start() { this.next(0); }
  private next(delay: number) { setTimeout(() => this.tick(), delay); }
  private async tick() { await this.work(); this.next(this.pauseMs); }
}
"""
CRON = "import { CronJob } from 'cron';\n"


def listed(files, **config):
    inventory = read({"a.ts": files} if isinstance(files, str) else files, **config)
    assert inventory.passed_over == ()
    return {job.name: job.cron or job.every_seconds for job in inventory.jobs}


@pytest.mark.parametrize(
    "code",
    [
        TICKER + "const t = new Ticker(); t.every(a, 30_000, 'a'); t.every(b, 60_000, 'b');",
        TICKER + "export function boot({ ticker }) { ticker.every(a, 30_000, 'a'); ticker.every(b, 60_000, 'b'); }",
        """function every(name, minutes, run) { setInterval(run, minutes * 60 * 1000); }
           every('a', 0.5, a); every('b', 1, b);""",
        """function every(name, ms, run) { const tick = () => run().finally(() => setTimeout(tick, ms)); tick(); }
           every('a', 30_000, a); every('b', 60_000, b);""",
        """async function every(name, ms, run) { while (true) { await run(); await sleep(ms); } }
           every('a', 30_000, a); every('b', 60_000, b);""",
        """const JOBS = [{ name: 'a', ms: 30_000, run: a }, { name: 'b', ms: 60_000, run: b },
             { name: 'c', ms: 1, run: c, off: true }];
           for (const job of JOBS) { if (job.off) continue; setInterval(() => job.run(), job.ms); }""",
        """class Jobs {
             private jobs = [];
             add(name, ms, run) { this.jobs.push({ name, ms, run }); }
             start() { for (const job of this.jobs) setInterval(job.run, job.ms); }
           }
           const jobs = new Jobs(); jobs.add('a', 30_000, a); jobs.add('b', 60_000, b);""",
        """const jobs = new Map();
           function add(name, job) { jobs.set(name, job); }
           function start() { for (const [name, { run, ms }] of jobs) setInterval(run, ms); }
           add('a', { run: a, ms: 30_000 }); add('b', { run: b, ms: 60_000 });""",
        """class Task {
             constructor(private name: string, private ms: number, private run: () => void) {}
             start() { setInterval(() => this.run(), this.ms); }
           }
           new Task('a', 30_000, a).start(); new Task('b', 60_000, b).start();""",
        """class Base {
             constructor(seconds) { this.ms = seconds * 1000; }
             start() { setInterval(() => this.run(), this.ms); }
           }
           class a extends Base { constructor() { super(30); } run() {} }
           class b extends Base { constructor(seconds) { super(seconds); } run() {} }
           new b(60).start();""",
        """abstract class Base { protected ms = 30_000; start() { setInterval(() => this.run(), this.ms); } }
           class a extends Base { run() {} }
           class b extends Base { protected ms = 60_000; run() {} }""",
        """class Clock { constructor(private ms) {} add(name, run) { setInterval(run, this.ms); } }
           const fast = new Clock(30_000), slow = new Clock(60_000);
           fast.add('a', a); slow.add('b', b);""",
    ],
)
def test_a_timer_gives_a_job_for_each_declaration(code):
    assert listed(code) == {"a": 30, "b": 60}


def test_subclasses_at_any_depth_are_listed_where_they_are_declared():
    inventory = read(
        {
            "runner.ts": RUNNER,
            "locked.ts": "import { Runner } from './runner';\nexport abstract class Locked extends Runner {}",
            "sweep.ts": """
                import { Locked } from './locked';
                export class Sweep extends Locked { get pauseMs() { return 600_000; } async work() {} }
            """,
        }
    )
    assert [(job.name, job.every_seconds, job.file, job.line) for job in inventory.jobs] == [
        ("Sweep", 600, "sweep.ts", 2)
    ]


def test_definitions_that_a_loop_hands_to_an_interface():
    inventory = read(
        {
            "chores.ts": """
                export const PRUNE = { id: 'prune', when: { cron: '*/20 * * * *' } };
                export const WELCOME = { id: 'welcome', when: {} };
            """,
            "runner.ts": """
                import { Queue } from 'bullmq';
                import { PRUNE, WELCOME } from './chores';
                class Redis implements Backend {
                  install(chore) { new Queue('q').upsertJobScheduler(chore.id, { pattern: chore.when.cron }); }
                }
                class Runner {
                  private backend: Backend = pick();
                  constructor(chores) { chores.forEach((chore) => this.backend.install(chore)); }
                }
                new Runner([PRUNE, WELCOME]);
            """,
        }
    )
    assert [(job.name, job.cron, job.file, job.line) for job in inventory.jobs] == [
        ("prune", "*/20 * * * *", "chores.ts", 1)
    ]


def test_a_method_of_another_type_is_no_caller():
    other = "function boot(ticker: Metronome) { ticker.every(b, 1000, 'b'); }"
    assert listed(TICKER + "new Ticker().every(a, 30_000, 'a');" + other) == {"a": 30}


@pytest.mark.parametrize(
    "code",
    [
        "setInterval(() => flush(), 1000);",
        "function poll(check, ms) { const t = setInterval(() => check() && clearInterval(t), ms); } poll(a, 1000);",
        "function retry(run, ms) { run().catch(() => setTimeout(() => retry(run, ms), ms)); } retry(a, 1000);",
        "function debounce(run, ms) { return () => setTimeout(run, ms); } debounce(a, 1000);",
        "export function unused(run, ms) { setInterval(run, ms); }",
        "import 'x'; import { h } from 'vue'; function every(run, ms) { setInterval(run, ms); } every(a, 1000);",
        """function beat(run) { const t = setInterval(run, 5000); return () => clearInterval(t); }
           async function parse() { const stop = beat(log); start(); try { await work(); } finally { stop(); } }""",
        CRON + "function check(text) { const probe = new CronJob(text, () => {}); probe.stop(); }",
    ],
)
def test_what_is_no_job_and_no_notice(code):
    assert listed(code) == {}


def test_a_timer_whose_callers_are_not_found_is_a_notice_until_they_are_declared():
    files = {"ticker.ts": TICKER, "boot.ts": "app.get('clock').every(a, 5, 'a');"}
    inventory = read(files)
    assert (inventory.jobs, [(each.file, each.line) for each in inventory.passed_over]) == ((), [("ticker.ts", 1)])
    assert listed(files, registries={"every": {"every": 1, "name": 2, "unit": "minutes"}}) == {"a": 300}


@pytest.mark.parametrize(
    ("code", "registries"),
    [
        (
            "this.jobs.add('a', { hours: 2 }); x.add('b', { hours: 1 });",
            {"jobs.add": {"name": 0, "every": "1.hours"}},
        ),
        ("new Task({ id: 'a', ms: 7_200_000 });", {"Task": {"name": "id", "every": "ms"}}),
        ("class a extends Task { period = 120; }", {"Task": {"every": "period", "unit": "minutes"}}),
        ("class a extends Task { constructor() { super(7200); } }", {"Task": {"every": 0, "unit": "seconds"}}),
        ("for (const name of ['a']) every(name, 2);", {"every": {"name": 0, "every": 1, "unit": "hours"}}),
        ("class T { @Each('a', 2) run() {} }", {"Each": {"name": 0, "every": 1, "unit": "hours"}}),
    ],
)
def test_a_declared_registry(code, registries):
    assert listed(code, registries=registries) == {"a": 7200}


def test_an_unknown_unit_is_refused():
    with pytest.raises(CronctlError, match="unit is fortnights; expected one of"):
        read({"a.ts": ""}, registries={"every": {"every": 0, "unit": "fortnights"}})


def test_a_row_for_a_list_that_cannot_be_read_stands_for_many():
    [job] = read({"a.ts": CRON + "for (const row of await load()) new CronJob(row.at, run);"}).jobs
    assert job.stands_for_many


def test_each_call_of_a_helper_is_a_job_though_none_can_be_read():
    code = "function at(time) { new CronJob(`${Math.random()} ${time}`, run); }\nat(process.env.AT);\nat('0 3 * * *');"
    assert [(job.line, job.stands_for_many) for job in read({"a.ts": CRON + code}).jobs] == [(3, False), (4, False)]


def test_nameless_jobs_of_one_function_are_told_apart():
    code = """function boot() {
      all.push({ id: 'rescan', job: new CronJob('0 1 * * *', () => {}) });
      const tidy = new CronJob('0 2 * * *', () => {});
      new CronJob('0 3 * * *', () => { logger.info('billing'); bills.send(); });
    }"""
    assert list(listed(CRON + code)) == ["rescan", "tidy", "bills.send"]


def test_a_commonjs_helper_that_takes_definitions():
    files = {
        "own.js": "const { CronJob } = require('cron');\nexports.add = ({ at, run }) => new CronJob(at, run);",
        "mail.js": "const own = require('./own');\nown.add({ name: 'digest', at: '0 7 * * *', run });",
    }
    assert listed(files) == {"digest": "0 7 * * *"}


def test_a_scheduler_that_keeps_each_jobs_time_is_a_notice_until_it_is_declared():
    code = """class Own {
      jobs = [];
      add(name, ms, run) { this.jobs.push({ name, ms, run }); }
      start() { setInterval(() => this.jobs.forEach((job) => isDue(job) && job.run()), 1000); }
    }
    new Own().add('a', 30_000, a);"""
    assert len(read({"a.ts": code}).passed_over) == 1
    assert listed(code, registries={"add": {"name": 0, "every": 1}}) == {"a": 30}


@pytest.mark.parametrize(
    ("loop", "seconds"),
    [
        ("for (;;) { await work(); await sleep(ms); }", 30),
        ("while (!signal.aborted) { try { await work(); await sleep(ms); } catch { await sleep(5000); } }", 30),
        ("while (true) { await sleep(100); await work(); await sleep(ms); }", None),
    ],
)
def test_a_loops_period_is_its_only_pause(loop, seconds):
    assert listed(f"async function every(name, ms, work) {{ {loop} }}\nevery('a', 30_000, a);") == {"a": seconds}


def test_a_tick_that_notes_each_jobs_last_run_gets_a_notice():
    code = """
        const jobs = [];
        export function addJob(seconds, fn) { jobs.push({ seconds, fn, last: 0 }); }
        setInterval(() => { for (const job of jobs) if (isDue(job)) { job.last = Date.now(); job.fn(); } }, 1000);
        addJob(300, a);
    """
    inventory = read({"a.ts": code})
    assert (inventory.jobs, len(inventory.passed_over)) == ((), 1)


def test_a_wrappers_jobs_are_named_by_their_arguments():
    code = """
        function safely(at, work) { new CronJob(at, () => work().catch(log)).start(); }
        export function startJobs() {
          safely('0 1 * * *', mail.flush.bind(mail));
          safely('0 2 * * *', reports.send);
          safely('0 3 * * *', withLock('rates', refresh));
        }
    """
    assert listed(CRON + code) == {"mail.flush": "0 1 * * *", "reports.send": "0 2 * * *", "rates": "0 3 * * *"}


@pytest.mark.parametrize(("licence", "expected"), [({"libs/nodeCron/LICENSE": "ISC"}, {"a.js": "0 3 * * *"}), ({}, {})])
def test_a_vendored_library_is_known_by_its_folder_and_licence(licence, expected):
    files = {
        "libs/nodeCron/index.js": "module.exports = { schedule() {} };",
        "a.js": "const cron = require('./libs/nodeCron');\ncron.schedule('0 3 * * *', run);",
    }
    assert listed(files | licence) == expected


TEMPORAL = "import { condition, sleep } from '@temporalio/workflow';\n"
IN_SECONDS = "const pause = (seconds) => new Promise((done) => setTimeout(done, seconds * 1000));\n"


@pytest.mark.parametrize(
    "code",
    [
        TEMPORAL + "async function tidy() { while (!stopped) { await purge(); await sleep(3_600_000); } }",
        TEMPORAL + "async function tidy() { for (;;) { for (const a of all) if (a) break; await sleep('1h'); } }",
        IN_SECONDS
        + """const sleep = (minutes) => pause(minutes * 60);
            async function every(name, n, run) { while (true) { await run(); await sleep(n); } }
            every('tidy', 60, purge);""",
    ],
)
def test_an_endless_loop_has_the_period_of_its_sleep(code):
    assert listed(code) == {"tidy": 3600}


@pytest.mark.parametrize(
    "code",
    [
        "async function main() { while (true) { console.log('alive'); await sleep(60_000); } }",
        "async function main() { while (true) { try { await consume(); } catch {} await sleep(60_000); } }",
        "async function main() { let running = true; while (running) { running = await ask(); await sleep(60_000); } }",
        TEMPORAL + "async function retry() { while (true) { if (await tryIt()) break; await sleep('1h'); } }",
        TEMPORAL + "async function drain() { while (true) { if (await next()) continue; await sleep('1h'); } }",
        TEMPORAL + "async function idle() { while (true) { await sleep('1h'); } }",
        TEMPORAL + "async function rest() { while (true) { if (await go()) await sleep('1d'); await sleep('1h'); } }",
        TEMPORAL + "async function mail() { while (true) { await condition(any); await sleep('1h'); await send(); } }",
    ],
)
def test_a_loop_that_the_clock_does_not_pace_is_no_job(code):
    assert listed(code) == {}


def test_a_temporal_workflow_that_loops_is_listed_and_one_for_each_entity_is_a_notice():
    loop = "{\n  while (true) {\n    await sleep('1 hour');\n    await work();\n  }\n}\n"
    files = {"package.json": '{"dependencies": {"@temporalio/workflow": "1"}}'}
    files["flows.ts"] = f"{TEMPORAL}export async function tidy() {loop}"
    assert listed(files) == {"tidy": 3600}
    files["flows.ts"] += f"export async function follow(id) {loop}"
    inventory = read(files)
    assert [(job.name, job.scheduler, job.registered) for job in inventory.jobs] == [("tidy", "temporal", None)]
    assert [(notice.subject, notice.line) for notice in inventory.passed_over] == [("Temporal", 9)]


def test_a_timer_that_nests_registry_holds_is_listed_once():
    code = """
        import { SchedulerRegistry } from '@nestjs/schedule';
        class Topics {
          constructor(private registry: SchedulerRegistry) {}
          on(name, run, msOrStop) {
            if (typeof msOrStop !== 'number') return;
            const timer = setInterval(() => run(), msOrStop);
            this.registry.addInterval(name, timer);
          }
        }
        const topics = new Topics();
        topics.on('a', () => a(), 30_000); topics.on('b', () => b(), 60_000); topics.on('c', () => c(), () => stop());
    """
    jobs = read({"a.ts": code}).jobs
    assert [(job.name, job.every_seconds, job.via) for job in jobs] == [
        ("a", 30, "addInterval"),
        ("b", 60, "addInterval"),
    ]


def test_a_job_is_not_named_after_its_helpers_parameter():
    code = """
        function start({ ms, run }) { setInterval(run, ms); }
        function on(topic, callback, ms) { start({ ms, run: async () => callback() }); }
        function boot() { on('a', () => a(), 30_000); on('b', () => b(), 60_000); }
    """
    assert listed(code) == {"a": 30, "b": 60}
