import pytest

from tests.support.typescript import NEST, application, jobs, one_job, read, service

OWN = "import { AppCron, Switch, Where } from './app-cron';\n"
SCOPED = application() | {
    "src/app-cron.ts": """
        export enum Where { WORKER = 'worker', API = 'api' }
        export enum Switch {
          PAY = 'Pay',
          TFA = '2fa',
          IDLE = 'Idle',
        }
        export const KEY = 'jobs';
        export function AppCron(when: string, options) {
          return SetMetadata(KEY, { when, ...options });
        }
    """,
    "src/scanner.ts": """
        import { CronJob } from 'cron';
        import { KEY } from './app-cron';
        export class Scanner {
          onModuleInit() {
            for (const { instance } of this.discovery.getProviders())
              for (const method of methods(instance))
                this.add(instance, method, Reflect.getMetadata(KEY, instance[method]));
            setInterval(this.report, 1000);
          }
          add(instance, method, job) {
            const name = `${instance.constructor.name}.${method}`;
            new CronJob(job.when, () => sleep(Math.random() * 1000), null, true, 'Europe/Zurich');
          }
        }
    """,
}
PAY = "@AppCron('0 3 * * *', { runsOn: Where.WORKER, process: Switch.PAY, timeout: 60 * 30 })\npay() {}\n"
LANES = application() | {
    "src/scheduled.ts": """
        export const SHARED = 'shared', BILLING = 'billing';
        export const Scheduled = (a: string, b: string, c = SHARED) => SetMetadata('scheduled', { a, b, c });
    """,
    "src/registrar.ts": """
        export function register(queue, discovery) {
          for (const job of collect(discovery.getProviders(), 'scheduled'))
            queue.upsertJobScheduler(job.a, { pattern: job.b, tz: 'UTC' });
        }
    """,
}


def scoped(members):
    return SCOPED | {"src/tasks.ts": service(members, head=NEST + OWN)}


def wrapped(definition, use):
    return application() | {
        "src/wrapper.ts": NEST + definition,
        "src/tasks.ts": service(f"{use} run() {{}}", head="import { Tick } from './wrapper';\n"),
    }


def test_nests_own_three():
    cron, interval, named, once = jobs(
        application()
        | {
            "src/tasks.ts": service("""
                @Cron(CronExpression.EVERY_DAY_AT_1AM, { name: 'night', timeZone: 'Asia/Tokyo' }) a() {}
                @Interval(1_500) b() {}
                @Interval('poll', 2 * 1000) c() {}
                @Timeout(5e3) d() {}
            """)
        }
    )
    assert (cron.cron, cron.timezone, cron.runs_as, cron.symbol) == ("0 01 * * *", "Asia/Tokyo", ("night",), "Tasks::a")
    assert (interval.every_seconds, interval.dialect, interval.line) == (1.5, None, 5)
    assert (named.name, named.every_seconds, once.after_seconds, once.via) == ("poll", 2, 5, "@Timeout")


@pytest.mark.parametrize(
    ("head", "name"),
    [
        ("import { Cron as At } from '@nestjs/schedule';", "At"),
        ("import * as nest from '@nestjs/schedule';", "nest.Cron"),
        ("import { At } from './barrel';", "At"),
        ("import { Cron } from './barrel';", "Cron"),
    ],
)
def test_cron_under_any_name(head, name):
    barrel = "export * from '@nestjs/schedule'; export { Cron as At } from '@nestjs/schedule';"
    job = one_job(
        {
            "src/barrel.ts": barrel,
            "src/tasks.ts": service(f"@{name}(AT) run() {{}}", head=head + "const AT = '0 3 * * *';"),
        }
    )
    assert (job.cron, job.dialect) == ("0 3 * * *", "npm-cron")


def test_look_alikes_are_not_jobs():
    head = "import { Timeout, ApiDoc } from './own'; import { SentryCron } from '@sentry/nestjs';\n"
    members = """
        @Timeout(5000) a() {}
        @SentryCron('slug', { schedule: { type: 'crontab', value: '0 3 * * *' } }) b() {}
        @ApiDoc({ example: '0 3 * * *' }) c() {}
        // @Cron('0 3 * * *')
        d() { return "@Cron('0 3 * * *')"; }
    """
    own = "export const Timeout = (ms) => SetMetadata('t', ms); export const ApiDoc = (o) => ApiOperation(o);"
    inventory = read({"src/own.ts": own, "src/tasks.ts": service(members, head=head)})
    assert (inventory.jobs, inventory.decorators, inventory.problems) == ((), (), ())


@pytest.mark.parametrize(
    ("definition", "use", "zone"),
    [
        (
            "export function Tick(at) { return applyDecorators(Lock(), Cron(at, { timeZone: 'UTC' })); }",
            "@Tick('0 3 * * *')",
            "UTC",
        ),
        (
            "export const Tick = ({ hour, zone = 'UTC' }) => Cron(`0 ${hour} * * *`, { timeZone: zone });",
            "@Tick({ hour: 3 })",
            "UTC",
        ),
        ("export const Tick = () => (t, k, d) => { Cron('0 3 * * *', { utcOffset: 0 })(t, k, d); };", "@Tick()", "UTC"),
        ("export const Tick = Cron('0 3 * * *');", "@Tick", None),
        ("const Inner = (at) => Cron(at); export const Tick = (hour) => Inner(`0 ${hour} * * *`);", "@Tick(3)", None),
        (
            "const zoned = (timeZone) => (at) => Cron(at, { timeZone }); export const Tick = zoned('UTC');",
            "@Tick('0 3 * * *')",
            "UTC",
        ),
        ("export const Tick = (at) => typeof at === 'number' ? Interval(at) : Cron(at);", "@Tick('0 3 * * *')", None),
    ],
)
def test_a_wrapper_that_forwards_to_cron(definition, use, zone):
    job = one_job(wrapped(definition, use))
    assert (job.via, job.cron, job.timezone, job.dialect, job.registered) == (
        "@Tick",
        "0 3 * * *",
        zone,
        "npm-cron",
        True,
    )


def test_a_decorator_with_its_own_scanner():
    inventory = read(scoped(PAY))
    (job,), (decorator,) = inventory.jobs, inventory.decorators
    assert (job.scope, job.flag, job.timeout_seconds, job.runs_as) == ("worker", "Pay", 1800, ("Tasks.pay",))
    assert (job.dialect, job.timezone, job.unresolved) == ("npm-cron", "Europe/Zurich", None)
    assert job.takes_scope and job.takes_flag and job.own_delay and job.key_space and job.registered
    assert decorator.arguments == {"schedule": "0", "scope": "1.runsOn", "flag": "1.process", "timeout": "1.timeout"}
    assert inventory.observations == ()


def test_a_scanner_that_asks_for_providers_misses_controllers():
    job = one_job(scoped(PAY) | application("controllers: [Tasks]"))
    assert job.registered is False
    assert (
        job.why_unregistered
        == "Tasks is under `controllers` in AppModule, and @AppCron is only looked for on providers"
    )


def test_without_a_scanner_the_engine_and_the_registration_are_unknown():
    job = one_job(scoped(PAY) | {"src/scanner.ts": ""} | application("", ""))
    assert (job.dialect, job.candidate_dialects, job.registered) == (None, ("npm-cron-2", "npm-cron", "bullmq"), None)


def test_every_use_that_passes_the_schedule_is_a_job():
    _, invalid, unknown = jobs(
        scoped(PAY + "@AppCron('/5 * * *') a() {}\n@AppCron(at(), options()) b() {}\n@AppCron() c() {}")
    )
    assert (invalid.cron, invalid.scope, invalid.unread) == ("/5 * * *", None, ())
    assert set(unknown.unread) == {"schedule", "scope", "flag", "timeout"}


def test_a_shorthand_for_the_projects_decorator():
    files = scoped(PAY) | {
        "src/hourly.ts": OWN + "export const Hourly = () => AppCron('0 * * * *', { runsOn: Where.API });",
        "src/z.ts": service("@Hourly() run() {}", "Z", "import { Hourly } from './hourly';\n"),
    }
    assert [(job.cron, job.scope) for job in jobs(files)] == [("0 3 * * *", "worker"), ("0 * * * *", "api")]


def test_name_pattern_and_lane_by_position():
    members = "@Scheduled('Tasks.a', '5 * * * *') a() {}\n@Scheduled('Tasks.b', '* * * * *', BILLING) b() {}"
    found = jobs(LANES | {"src/tasks.ts": service(members, head="import { Scheduled, BILLING } from './scheduled';\n")})
    assert [(job.runs_as, job.lane, job.dialect, job.timezone, job.registered) for job in found] == [
        (("Tasks.a",), "shared", "bullmq", "UTC", True),
        (("Tasks.b",), "billing", "bullmq", "UTC", True),
    ]


def test_one_options_object():
    members = (
        "@Tick({ id: 'a', at: '0 3 * * *', timeoutMs: 1500 }) a() {}\n@Tick({ intervalMs: 2000 }) b() {}\n@Tick({})"
    )
    a, b = jobs(wrapped("export const Tick = Reflector.createDecorator();", members))
    assert (a.name, a.cron, a.timeout_seconds, b.every_seconds) == ("a", "0 3 * * *", 1.5, 2)


def test_a_neutral_name_is_read_in_every_file():
    files = wrapped("export const Tick = (at) => SetMetadata('t', at);", "@Tick('0 3 * * *')")
    files["src/z.ts"] = service("@Tick(late) run() {}" + " " * 500, "Z", "import { Tick } from './wrapper';\n")
    assert [job.cron for job in jobs(files)] == ["0 3 * * *", None]


def test_a_monitor_beside_cron_is_not_a_second_job():
    files = wrapped("export const Tick = (at) => SetMetadata('t', at);", "@Tick('0 3 * * *') @Cron('0 3 * * *')")
    assert one_job(files | {"src/tasks.ts": NEST + files["src/tasks.ts"]}).via == "@Cron"


def test_the_configuration_declares_and_corrects():
    files = {"src/tasks.ts": service("@Tick('x', settings.at) run() {}", head="import { Tick } from '@acme/jobs';\n")}
    assert jobs(files) == []
    job = one_job(
        files, decorators={"Tick": {"schedule": 1, "name": 0, "dialect": "bullmq", "default_timezone": "UTC"}}
    )
    assert (job.name, job.dialect, job.timezone, job.unread) == ("x", "bullmq", "UTC", ("schedule",))

    job = one_job(scoped(PAY), decorators={"AppCron": {"flag": "none", "timeout_ms": "1.timeout"}})
    assert (job.flag, job.takes_flag, job.timeout_seconds, job.scope) == (None, False, 1.8, "worker")
    assert "@AppCron" not in [job.via for job in jobs(scoped(PAY), decorators={"AppCron": {"schedule": "none"}})]


def test_flags_and_their_inline_checks():
    other = """
        import { Switch as S } from './app-cron';
        // S.IDLE
        const off = isOff(S.TFA), text = 'S.IDLE';
        function shadowed(S) { return S.IDLE; }
    """
    flags = read(scoped(PAY) | {"src/other.ts": other}).flags
    assert [(flag.key, flag.value, flag.line, [(c.file, c.line) for c in flag.checks]) for flag in flags] == [
        ("PAY", "Pay", 3, []),
        ("TFA", "2fa", 4, [("src/other.ts", 3)]),
        ("IDLE", "Idle", 5, []),
    ]


def test_unmanaged_timers():
    bare = "setInterval(tick, 1000);"
    files = scoped(PAY + "@Interval(5) native() {}") | {
        "src/bare.ts": bare,
        "src/prose.ts": f"// {bare}\nconst a = '{bare}'; clock.setInterval(5);",
        "src/poll.ts": "function wait() { const t = setInterval(() => done && clearInterval(t), 5); }",
        "src/bare.spec.ts": bare,
        "src/public/page.js": bare,
        "src/browser.ts": f"document.title = 'x'; {bare}",
        "scripts/watch.ts": bare,
        "web/package.json": "{}",
        "web/src/a.ts": bare,
    }
    assert [(seen.file, seen.subject) for seen in read(files).observations] == [
        ("src/bare.ts", "setInterval"),
        ("src/tasks.ts", "Tasks::native"),
    ]
    assert (
        read(application() | {"src/tasks.ts": service("@Interval(5) a() {}"), "src/bare.ts": bare}).observations == ()
    )


def test_a_guard_is_redundant_only_where_the_scanner_decides():
    guard = "{ if (!cronsEnabled()) return; work(); }"
    assert [seen.sign for seen in read(scoped(PAY.replace("{}", guard))).observations] == ["redundant-guard"]
    assert read(application() | {"src/tasks.ts": service(f"@Cron('0 3 * * *') a() {guard}")}).observations == ()
