"""What is and is not concluded from a name."""

import pytest

from tests.support.typescript import NEST, application, jobs, one_job, service

STORES = "(pattern, options) => SetMetadata(KEY, { pattern, ...options })"
ENUMS = "enum Loud { W = 'WORKER' } enum Counted { Api, Worker } enum Gate { PAY = 'Pay' }\n"


def project(use, decorator=STORES, name="AppCron"):
    return application() | {
        "src/own.ts": f"{NEST}export const KEY = 'jobs';\nexport const {name} = {decorator};",
        "src/tasks.ts": service(f"@{name}({use}) run() {{}}", head=f"import {{ {name} }} from './own';\n{ENUMS}"),
    }


@pytest.mark.parametrize("scope", ["runsOn: Loud.W", "scope: Counted.Worker"])
def test_an_enum_may_spell_the_scope_its_own_way(scope):
    job = one_job(project(f"'0 3 * * *', {{ {scope}, gate: Gate.PAY }}"))
    assert (job.scope, job.flag) == ("worker", "Pay")


def test_a_label_that_only_holds_a_flags_word_is_no_flag():
    assert one_job(project("'0 3 * * *', { processName: 'mail', featureOwner: 'growth' }")).flag is None


def test_a_description_is_no_lane():
    assert one_job(project("'0 3 * * *', 'Sends the mail'", "(pattern, about) => SetMetadata(KEY, about)")).lane is None


def test_defaults_in_the_metadata_count():
    stores = (
        "(pattern, { scope, lane, tz } = {}) => SetMetadata(KEY, { scope: scope ?? 'both', tz: tz || 'UTC', lane })"
    )
    job = one_job(project("'0 3 * * *'", stores))
    assert (job.scope, job.timezone, job.lane) == ("both", "UTC", None)


@pytest.mark.parametrize(
    ("name", "use", "decorator"),
    [
        ("ScheduleAccess", "{ schedule: 'own' }", "(rule) => SetMetadata(KEY, rule)"),
        ("SchedulePermission", "'read'", "(pattern) => SetMetadata(KEY, pattern)"),
        ("Throttle", "{ interval: 1000 }", "(options) => () => { setInterval(reset, options.interval); }"),
    ],
)
def test_a_name_alone_makes_no_job(name, use, decorator):
    assert jobs(project(use, decorator, name)) == []


def test_a_wrapper_may_leave_the_call_to_a_helper():
    decorator = "(at) => make(at);\nfunction make(at) { return Cron(at, { timeZone: 'Asia/Tokyo' }); }"
    job = one_job(project("'0 3 * * *'", decorator))
    assert (job.dialect, job.timezone, job.registered) == ("npm-cron", "Asia/Tokyo", True)


def test_the_engine_call_may_be_in_a_helper_of_the_scanners_caller():
    files = project("'0 3 * * *'") | {
        "src/reader.ts": """
            import { KEY } from './own';
            export const discover = (nest) => nest.getProviders().map((each) => Reflect.getMetadata(KEY, each));
        """,
        "src/sync.ts": """
            export function sync(queue, all) {
              for (const job of all) queue.upsertJobScheduler(job.name, { pattern: job.pattern, tz: 'UTC' });
            }
        """,
        "src/boot.ts": "import { discover } from './reader'; import { sync } from './sync'; sync(q, discover(nest));",
    }
    job = one_job(files)
    assert (job.via, job.dialect, job.timezone) == ("@AppCron", "bullmq", "UTC")


def test_another_packages_decorators_are_not_missed():
    members = "@LockedCron(process.env.AT) a() {}\n@Interval(2000) b() {}"
    head = "import { LockedCron } from '@acme/common'; import { Interval } from 'nest-schedule';\n"
    cron, interval = jobs({"src/tasks.ts": service(members, head=head)})
    assert (cron.unread, interval.every_seconds) == (("schedule",), 2)
