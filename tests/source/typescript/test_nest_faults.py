"""What the generated applications leave out: versions, conditions, monorepos, and what must not be called proved."""

import json

import pytest

from tests.support.typescript import NEST, jobs, one_job, service

JOB = "@Cron('0 3 * * *') run() {}"
NAMED = "@Cron('0 3 * * *', { name: 'a' }) run() {}"
ROOT = "ScheduleModule.forRoot()"
HEAD = NEST + "import { ScheduleModule } from '@nestjs/schedule';\nimport { CronJob } from 'cron';\n"


def project(imports=ROOT, providers="Tasks", *, job=JOB, before="", boot=None, core="11.1.0", schedule="6.0.0", **more):
    wanted = {"@nestjs/core": core, "@nestjs/schedule": schedule} | more
    code = f"""
        @Injectable() {service(job, head="")}
        {before}
        @Module({{ imports: [{imports}], providers: [{providers}] }}) export class App {{}}
        {boot or "NestFactory.create(App);"}
    """
    return {"package.json": json.dumps({"dependencies": wanted}), "src/main.ts": HEAD + code}


def outcome(job):
    return job.registrations, [("error " if fault.proved else "warning ") + fault.rule for fault in job.faults]


def locked(files, name, lock):
    return files | {name: lock}


ONCE, UNKNOWN = (1, []), (None, [])
TWICE, MAYBE_TWICE = (2, ["error registered-twice"]), (None, ["warning registered-twice"])
NEVER, MAYBE_NEVER = (0, ["error never-registered"]), (None, ["warning never-registered"])
OTHER = "@Module({ providers: [Tasks] }) class Other {}"
ALIAS = "Tasks, { provide: 'T', useExisting: Tasks }"
OPEN = project(f"{ROOT}, {ROOT}", core="*")
DYNAMIC = "@Module({{ providers: [Tasks] }}) class Jobs {{ static with(a) {{ return {{ module: {} }}; }} }}"
PINO = "import { LoggerModule } from 'nestjs-pino';"
PNPM = "packages:\n  '@nestjs/schedule@6.0.0':\n"
SESSION = "@Injectable({ scope: Scope.REQUEST }) class Session {}"
GIVEN_SESSION = f"constructor(private session: Session) {{}}\n{JOB}"
YEARLY = "@Cron(CronExpression.EVERY_YEAR) run() {}"
BOTH_ZONES = "@Cron('0 3 * * *', { timeZone: 'Asia/Tokyo', utcOffset: 60 }) run() {}"
REPLACES = "function Timed() {{ return (target, key, descriptor) => {{ descriptor.value = {}; }}; }}"
CRON_JOB = "onModuleInit() {{ new CronJob('0 3 * * *', () => this.send()).start(); }}\n{} async send() {{ {} }}"
CASES = {
    "forRoot twice, on an unknown Nest": (OPEN, MAYBE_TWICE),
    "and by npm's lock": (
        locked(OPEN, "package-lock.json", '"node_modules/@nestjs/core": {"version": "11.0.1"'),
        TWICE,
    ),
    "and by yarn's": (locked(OPEN, "yarn.lock", '"@nestjs/core@*":\n  version "10.4.1"'), ONCE),
    "and by pnpm's": (locked(OPEN, "pnpm-lock.yaml", "  '@nestjs/core@11.0.1(rxjs@7.8.1)':"), TWICE),
    "and by bun's": (locked(OPEN, "bun.lock", '"@nestjs/core": ["@nestjs/core@10.4.1", ""'), ONCE),
    "and by a schedule that takes only Nest 10": (project(f"{ROOT}, {ROOT}", core="*", schedule="^4"), ONCE),
    "and with deep hashing": (
        project(f"{ROOT}, {ROOT}", boot="NestFactory.create(App, { moduleIdGeneratorAlgorithm: 'deep-hash' });"),
        ONCE,
    ),
    "a second forRoot on a condition": (project(f"{ROOT}, ...(on ? [{ROOT}] : [])"), MAYBE_TWICE),
    "one forRoot or another": (project(f"on ? {ROOT} : {ROOT}"), ONCE),
    "a forRoot that is cached": (project("get(), get()", before=f"const get = () => (root ??= {ROOT});"), MAYBE_TWICE),
    "an alias before 12.0.4": (project(providers=ALIAS, schedule="12.0.2"), TWICE),
    "an alias on either side of it": (project(providers=ALIAS, schedule="^12.0.0"), MAYBE_TWICE),
    "a name twice on 12": (
        project(f"{ROOT}, Other", job=NAMED, before=OTHER, schedule="^12"),
        (None, ["error duplicate-name"]),
    ),
    "a disabled job twice": (
        project(f"{ROOT}, Other", job="@Cron('0 3 * * *', { disabled: true }) run() {}", before=OTHER),
        UNKNOWN,
    ),
    "a module that is only routed": (
        project(
            f"{ROOT}, Jobs.with(), RouterModule.register([{{ path: 'a', module: Jobs }}])",
            "",
            before=DYNAMIC.format("Jobs"),
        ),
        ONCE,
    ),
    "a module that is chosen by a key": (project(f"{ROOT}, ...{{ a: [Other] }}[role]", "", before=OTHER), UNKNOWN),
    "a method that gives another module": (
        project(f"{ROOT}, Jobs, Jobs.with()", "", before=DYNAMIC.format("Core")),
        ONCE,
    ),
    "a dynamic module twice on Nest 10": (
        project(f"{ROOT}, Jobs.with(1), Jobs.with(2)", "", before=DYNAMIC.format("Jobs"), core="10.0.0"),
        MAYBE_TWICE,
    ),
    "a second object from a factory": (
        project(providers="Tasks, { provide: 'T', useFactory: () => new Tasks() }"),
        UNKNOWN,
    ),
    "two applications in one process": (
        project(boot="NestFactory.create(App);\nNestFactory.createMicroservice(App);"),
        MAYBE_TWICE,
    ),
    "of which one only reads a setting": (
        project(boot="const early = await NestFactory.create(App); early.get(Config);\nNestFactory.create(App);"),
        ONCE,
    ),
    "no forRoot": (project(""), NEVER),
    "no forRoot, beside a package's module": (
        project("LoggerModule", before=PINO, **{"nestjs-pino": "4"}),
        MAYBE_NEVER,
    ),
    "which the lock file clears": (
        locked(project("LoggerModule", before=PINO, **{"nestjs-pino": "4"}), "pnpm-lock.yaml", PNPM),
        NEVER,
    ),
    "or does not": (
        locked(
            project("LoggerModule", before=PINO, **{"nestjs-pino": "4"}),
            "pnpm-lock.yaml",
            PNPM + "    peerDependencies:\n      '@nestjs/schedule': ^6\n",
        ),
        MAYBE_NEVER,
    ),
    "no forRoot, beside an import that is lost": (
        project("...all", before="import { all } from '@app/all';"),
        MAYBE_NEVER,
    ),
    "forRoot through an alias": (project("Nest.forRoot()", before="const Nest = ScheduleModule;"), UNKNOWN),
    "cronJobs: false": (project("ScheduleModule.forRoot({ cronJobs: false })"), (0, ["warning never-registered"])),
    "a request-scoped class behind a token": (
        project(
            providers="Tasks, { provide: USER, useClass: Session }",
            job=f"constructor(@Inject(USER) user) {{}}\n{JOB}",
            before=f"{SESSION}\nconst USER = Symbol('user');",
        ),
        NEVER,
    ),
    "one that a value stands in for": (
        project(providers="Tasks, { provide: Session, useValue: {} }", job=GIVEN_SESSION, before=SESSION),
        ONCE,
    ),
    "one that only some module stands in for": (
        project(providers="Tasks, Session, { provide: Session, useValue: {} }", job=GIVEN_SESSION, before=SESSION),
        MAYBE_NEVER,
    ),
    "one that is optional": (project(job=GIVEN_SESSION.replace("private", "@Optional()"), before=SESSION), MAYBE_NEVER),
    "a method that a helper wraps": (
        project(job=f"@Timed() {JOB}", before=REPLACES.format("wrap(descriptor)")),
        MAYBE_NEVER,
    ),
    "a method that is replaced": (project(job=f"@Timed() {JOB}", before=REPLACES.format("() => {}")), NEVER),
    "EVERY_YEAR on 4.0.2": (project(job=YEARLY, schedule="4.0.2"), (0, ["error invalid-schedule"])),
    "EVERY_YEAR on some 4": (project(job=YEARLY, schedule="^4.0.0"), (1, ["warning invalid-schedule"])),
    "EVERY_YEAR on 4.1": (project(job=YEARLY, schedule="^4.1.0"), ONCE),
    "a zone and an offset": (project(job=BOTH_ZONES), (0, ["error invalid-schedule"])),
    "a zone and an offset on cron 2": (project(job=BOTH_ZONES, schedule="3.0.4"), ONCE),
    "a rejection": (
        project(job=CRON_JOB.format("", "await mail();"), cron="4.3.3"),
        (1, ["warning unhandled-rejection"]),
    ),
    "that cron catches": (project(job=CRON_JOB.format("", "await mail();"), cron="4.3.4"), ONCE),
    "that the job catches": (project(job=CRON_JOB.format("", "try { await mail(); } catch {}"), cron="3.2.1"), ONCE),
    "that a decorator may catch": (project(job=CRON_JOB.format("@Lock()", "await mail();"), cron="3.2.1"), ONCE),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_registrations_and_faults(files, expected):
    assert outcome(one_job(files)) == expected


def test_copies_under_one_test_of_the_environment_are_counted():
    job = one_job(project(f"...(process.env.JOBS ? [{ROOT}, {ROOT}] : [])"))
    assert (job.condition, job.copies, outcome(job)[1]) == ("process.env.JOBS", 2, TWICE[1])


def test_each_application_of_a_monorepo_is_counted_alone():
    def application(imports):
        module = f"@Module({{ imports: [{imports}], providers: [Tasks] }}) class App {{}}"
        return f"import {{ Tasks }} from '../libs/tasks';\n{module}\nNestFactory.create(App);"

    files = {"libs/tasks.ts": service(JOB), "apps/api.ts": application("")}
    job = one_job(files | {"apps/eu.ts": application(ROOT), "apps/us.ts": application(ROOT)})
    assert outcome(job) == ONCE
    assert [str(place) for place in job.started_at] == ["apps/eu.ts:3", "apps/us.ts:3"]


def test_one_cause_is_one_fault_on_all_of_its_jobs():
    first, second = jobs(project(f"{ROOT}, {ROOT}", job=f"{JOB}\n@Interval(1000) poll() {{}}"))
    assert first.faults == second.faults != ()


def test_an_offset_is_a_zone_and_a_delay_is_noted():
    job = one_job(
        project(job="@Cron('0 3 * * *', { utcOffset: -210, initialDelay: 600000 }) run() {}", schedule="6.1.3")
    )
    assert (job.timezone, job.unread) == ("UTC-03:30", ())
    assert "initialDelay" in job.unresolved
