"""Each rule's real output, from real source."""

import re

import pytest

from cronctl.lint import CHECKS
from cronctl.rules import LINT
from tests.lint import python_faults
from tests.support.applications import SCHEDULING, invoke, nest
from tests.support.cli import REPOSITORY
from tests.support.schedule_files import cronjob
from tests.support.typescript import NEST, PACKAGE, application, service

STARTS_CRON_JOB = "onModuleInit() { new CronJob('0 3 * * *', async () => { await send(); }).start(); }"
QUEUES_JOB = "constructor(@InjectQueue('mail') queue: Queue) { queue.upsertJobScheduler('a', { every: 1000 }); }"
PROCESSOR = "import { Processor } from '@nestjs/bullmq';\n@Processor('mail') export class Mail {}"
OPTIONS = "{ scope: CronScope.WORKER, flag: Flag.PAY_IN }"


def scheduled(schedule, options=OPTIONS, body=""):
    return nest(f"@AppCron({schedule}, {options})\nrun() {{ {body} }}")


def native(decorator):
    return {
        "shop.ts": f"""
            import {{ Module }} from '@nestjs/common';
            import {{ Cron, Interval, ScheduleModule }} from '@nestjs/schedule';
            export class Shop {{
              {decorator} run() {{}}
            }}
            @Module({{ imports: [ScheduleModule.forRoot()], providers: [Shop] }}) export class AppModule {{}}
        """
    }


def booted(wiring, members="@Cron('0 3 * * *') run() {}"):
    shop = service(members, "Shop", NEST + "import { CronJob } from 'cron';\n")
    return application(wiring, "import { Shop } from './shop';") | {"package.json": PACKAGE, "src/shop.ts": shop}


def named(*methods):
    return {
        "package.json": '{"dependencies": {"bullmq": "^5.0.0"}}',
        "src/decorator.ts": """
            import { SetMetadata } from '@nestjs/common';
            export const Scheduled = (name: string, pattern: string) => SetMetadata('job', { name, pattern });
        """,
        "src/runner.ts": """
            import { DiscoveryService } from '@nestjs/core';
            import { Queue } from 'bullmq';
            export async function start(queue: Queue, discovery: DiscoveryService) {
              for (const { instance } of discovery.getProviders())
                for (const method of Object.getOwnPropertyNames(Object.getPrototypeOf(instance))) {
                  const job = Reflect.getMetadata('job', instance[method]);
                  if (job) await queue.upsertJobScheduler(job.name, { pattern: job.pattern });
                }
            }
        """,
        "src/mail.ts": "import { Scheduled } from './decorator';\nexport class Mail {\n" + "\n".join(methods) + "\n}\n"
        "import { Module } from '@nestjs/common';\n@Module({ providers: [Mail] }) export class AppModule {}\n",
    }


def beat(*entries):
    head = "from celery import Celery\nfrom celery.schedules import crontab\napp = Celery('shop')\n"
    return {
        "shop.py": f"{head}@app.task\ndef sweep(): ...\napp.conf.beat_schedule = {{\n" + "\n".join(entries) + "\n}\n"
    }


def huey(arguments):
    head = "from huey import crontab\nfrom huey.contrib.djhuey import periodic_task\n"
    return {"tasks.py": f"{head}@periodic_task(crontab({arguments}))\ndef sweep(): ...\n"}


SUBCLASSES = "@Injectable() export class Card extends Shop {}\n@Injectable() export class Bank extends Shop {}"
FAULTS = [
    (
        {"crontab": "0 3 * * * backup", "Sweep.java": "class Sweep {\n  @Scheduled(fixedRate = 5)\n  void run() {}\n}"},
        "warning[unread-schedules]: jobs are scheduled with Spring's @Scheduled, which cronctl does not read",
        "Sweep.java:2",
    ),
    (
        {"sync.yaml": cronjob("*/5 * * * *")},
        "warning[overlapping-runs]: slow runs of sync pile up",
        "sync.yaml:6",
    ),
    *python_faults.FAULTS,
    (
        booted("providers: [Shop, { provide: 'SHOP', useClass: Shop }]"),
        "error[registered-twice]: Shop::run will run twice a tick",
        "src/app.module.ts:2",
    ),
    (
        booted("providers: [Shop]", STARTS_CRON_JOB),
        "warning[unhandled-rejection]: a failed run of Shop::onModuleInit may end the process",
        "src/shop.ts:4",
    ),
    (
        booted("providers: [Shop]", QUEUES_JOB) | {"src/mail.ts": PROCESSOR},
        "warning[no-worker]: a will be queued on mail, where nothing in the source works",
        "src/mail.ts:2",
    ),
    (
        native("@Interval(30 * 24 * 3600 * 1000)"),
        "error[invalid-schedule]: Shop::run has a schedule that cannot run",
        "shop.ts:4",
    ),
    (
        native("@Cron('0 9 * * *', { timeZone: 'Europe/Geneva' })"),
        "error[invalid-schedule]: Shop::run has a schedule that cannot run",
        "shop.ts:4",
    ),
    (scheduled("'/5 * * *'"), "error[invalid-schedule]: Shop::run has a schedule that cannot run", "src/shop.ts:8"),
    (scheduled("'0 0 30 2 *'"), "error[invalid-schedule]: Shop::run has a schedule that cannot run", "src/shop.ts:8"),
    (
        scheduled("WHEN"),
        "warning[unresolved-schedule]: the schedule of Shop::run could not be read",
        "src/shop.ts:8",
    ),
    (
        native("@Interval(86_400_000)"),
        "warning[long-interval]: frequent deploys can keep Shop::run from ever running",
        "shop.ts:4",
    ),
    (
        scheduled("'* 3 * * *'"),
        "warning[surprising-schedule]: Shop::run fires 60 times in each hour that it names",
        "src/shop.ts:8",
    ),
    (
        scheduled("'*/45 * * * *'"),
        "warning[surprising-schedule]: Shop::run does not run every 45 minutes",
        "src/shop.ts:8",
    ),
    (
        scheduled("'30 2 * * *'") | {"cronctl.yaml": "decorators: {AppCron: {default_timezone: Europe/Zurich}}"},
        "warning[surprising-schedule]: Shop::run meets a clock change in Europe/Zurich",
        "src/shop.ts:8",
    ),
    (
        beat("'a': {'task': 'shop.sweep',", "'schedule': crontab(hour=21)},"),
        "warning[surprising-schedule]: a fires 60 times an hour",
        "shop.py:8",
    ),
    (huey("day_of_week=1"), "warning[surprising-schedule]: sweep fires 60 times an hour", "tasks.py:3"),
    (huey("minute='0, 15'"), "warning[surprising-schedule]: sweep loses part of its schedule", "tasks.py:3"),
    (
        named("@Scheduled('mail', '0 * * * *') send() {}", "@Scheduled('mail', '5 * * * *') retry() {}"),
        "error[duplicate-name]: two jobs are named mail",
        "src/mail.ts:4",
    ),
    (
        beat("'a': {'task': 'shop.sweep', 'schedule': 60},", "'a': {'task': 'shop.sweep', 'schedule': 5},"),
        "error[duplicate-name]: a is dropped by a later entry with the same key",
        "shop.py:7",
    ),
    (
        beat("'a': {'task': 'shop.swept', 'schedule': 60},"),
        "error[unknown-task]: a schedules a task that does not exist",
        "shop.py:7",
    ),
    (
        named("@Scheduled('Mail.sent', '0 * * * *') send() {}"),
        "warning[name-mismatch]: Mail.sent is the name of Mail::send",
        "src/mail.ts:3",
    ),
    (
        nest(module="providers: [Runner], controllers: [Shop]"),
        "error[never-registered]: Shop::pay never runs",
        "src/shop.ts:6",
    ),
    (
        nest(module="providers: [Runner, Shop], controllers: [Shop]"),
        "warning[two-instances]: Shop::pay runs on another object than its class's routes",
        "src/shop.ts:6",
    ),
    (
        nest(after=SUBCLASSES, module="providers: [Runner, Card, Bank]"),
        "warning[multiple-registrations]: Shop::pay is registered 2 times",
        "src/shop.ts:6",
    ),
    (
        scheduled("'0 * * * *'", "{ flag: Flag.PAY_IN }"),
        "error[missing-scope]: Shop::run has no scope",
        "src/shop.ts:8",
    ),
    (
        scheduled("'0 * * * *'", "{ scope: 'wroker', flag: Flag.PAY_IN }"),
        "error[missing-scope]: Shop::run has the unknown scope 'wroker'",
        "src/shop.ts:8",
    ),
    (
        nest("@Cron('0 * * * *')\nrun() {}"),
        "error[unmanaged-timer]: Shop::run runs in every process that loads it",
        "src/shop.ts:8",
    ),
    (
        nest("start() { setInterval(() => this.pay(), 1000); }"),
        "error[unmanaged-timer]: setInterval runs in every process that loads it",
        "src/shop.ts:8",
    ),
    (
        scheduled("'0 * * * *'", body="if (!cronsEnabled()) return;"),
        "warning[redundant-guard]: Shop::run tests whether crons are enabled",
        "src/shop.ts:8",
    ),
    (
        scheduled("'0 * * * *'", "{ scope: CronScope.API }"),
        "warning[missing-flag]: no kill switch stops Shop::run",
        "src/shop.ts:8",
    ),
    (
        nest(scheduling=SCHEDULING.replace("'PayIn',", "'PayIn', OLD = 'Old',")),
        "warning[unused-flag]: Old switches nothing off",
        "src/scheduling.ts:4",
    ),
    (
        nest() | {"docs/cron-jobs.md": "# Jobs\n<!-- cronctl:begin -->\n<!-- cronctl:end -->\n"},
        "error[stale-doc]: docs/cron-jobs.md is out of date",
        "docs/cron-jobs.md:2",
    ),
    (
        nest() | {"docs/cron-jobs.md": "<!-- cronctl:begin -->\n"},
        "error[stale-doc]: docs/cron-jobs.md has broken markers",
        "docs/cron-jobs.md:1",
    ),
    (
        nest("// cronctl: ignore[missing-flag] it was the watchdog\nidle() {}"),
        "error[stale-ignore]: ignore[missing-flag] matches nothing",
        "src/shop.ts:8",
    ),
]
SOUND = {
    **python_faults.SOUND,
    "an interval of less than a day": native("@Interval(86_399_000)"),
    "a schedule from the environment": native("@Cron(process.env.WHEN)"),
    "jitter": native("@Cron(`${Math.floor(Math.random() * 60)} * * * *`)"),
    "the application as it is": nest(),
    "a hand-written document": nest() | {"docs/cron-jobs.md": "# Jobs\n"},
    "a timer in a comment, a string and a test": nest("// setInterval(f, 1)\ntext = 'setInterval(f, 1)';")
    | {"src/shop.spec.ts": "setInterval(() => 1, 1000);"},
    "a class in two modules": nest(after="@Module({ providers: [Shop] }) export class Other {}"),
    "a class that may be provided": nest(module="providers: [Runner, ...pick(Shop)]"),
    "a flag that is only checked inline": nest(
        "check() { return off(Flag.OLD); }", scheduling=SCHEDULING.replace("'PayIn',", "'PayIn', OLD = 'Old',")
    ),
    "a name that is its method's": named("@Scheduled('Mail.send', '0 * * * *') send() {}"),
    "Celery, which has no scopes or flags": beat("'a': {'task': 'shop.sweep', 'schedule': 60},"),
    "an omitted minute that a comment above the entry accepts": beat(
        "# cronctl: ignore[surprising-schedule] it polls for an hour",
        "'a': {'task': 'shop.sweep',",
        "'schedule': crontab(hour=21)},",
    ),
    "every minute, said aloud": huey("minute='*', hour=21"),
    "cronctl's own job in a project without flags": {
        "jobs.py": "from cronctl import Scope, job\n@job('0 * * * *', scope=Scope.WORKER)\ndef sweep(run): ...\n"
    },
}


@pytest.mark.parametrize(("files", "headline", "place"), FAULTS, ids=[headline for _, headline, _ in FAULTS])
def test_a_fault_is_reported_once(write, files, headline, place):
    result = invoke("lint", write(files))
    *findings, _summary = result.out.split("\n\n")
    assert [finding.splitlines()[:2] for finding in findings] == [[headline, f"  {place}"]], result.err
    assert result.code == headline.startswith("error")


@pytest.mark.parametrize("files", SOUND.values(), ids=SOUND)
def test_no_false_alarm(write, files):
    result = invoke("lint", write(files), "--strict")
    assert (result.code, result.out[:20]) == (0, "No findings in 1 job"), result.out + result.err


def test_the_longest_interval_that_node_holds_is_valid(write):
    assert invoke("lint", write(native("@Interval(2147483647)"))).code == 0


def test_every_rule_has_a_function_a_case_and_a_section_of_the_manual():
    ids = {rule.id for rule in LINT}
    assert {check.__name__.replace("_", "-") for check in CHECKS} < ids  # readers report the rest, as faults
    assert {re.split(r"[][]", headline)[1] for _, headline, _ in FAULTS} == ids
    manual = (REPOSITORY / "docs/lint.md").read_text()
    assert set(re.findall(r"(?m)^### `(.+)`$", manual)) == ids
    errors = manual.partition("\n## Warnings\n")[0]
    assert set(re.findall(r"(?m)^### `(.+)`$", errors)) == {rule.id for rule in LINT if rule.severity == "error"}
