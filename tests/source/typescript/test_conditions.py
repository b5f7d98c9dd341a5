"""`registered` is true only where nothing stands between boot and the job."""

import pytest

from tests.support.typescript import NEST, application, jobs, one_job, service

IMPORT = "import { Tasks } from './tasks';\n"
TASKS = {"src/tasks.ts": service("@Cron('0 3 * * *') run() {}")}
QUEUE = "constructor(@InjectQueue('mail') private queue: Queue) {}\n"


def root(imports, feature="@Module({ providers: [Tasks] }) export class Feature {}"):
    module = f"import {{ Feature }} from './feature';\n@Module({{ imports: [{imports}] }}) export class AppModule {{}}"
    return application() | TASKS | {"src/app.module.ts": module, "src/feature.ts": IMPORT + feature}


def dynamic(body):
    return f"@Module({{}}) export class Feature {{ static forWorker(on) {{ {body} }} }}"


def with_members(members, head=NEST):
    return application() | {"src/tasks.ts": service(members, head=head)}


FOR_ROOT, PROVIDES = "ScheduleModule.forRoot()", "return { providers: [Tasks] };"
UNKNOWN = {
    "module in a branch": root(f"{FOR_ROOT}, ...(process.env.JOBS ? [Feature] : [])"),
    "ConditionalModule": root(f"{FOR_ROOT}, ConditionalModule.registerWhen(Feature.forRoot(), 'JOBS')"),
    "module handed on": root(f"{FOR_ROOT}, builder.useIf(isWorker, Feature)"),
    "providers in a branch": root(f"{FOR_ROOT}, Feature.forWorker(x)", dynamic(f"if (on) {PROVIDES}")),
    "providers after a guard": root(f"{FOR_ROOT}, Feature.forWorker(x)", dynamic(f"if (!on) return {{}}; {PROVIDES}")),
    "forRoot in a branch": root(f"...(process.env.JOBS ? [{FOR_ROOT}] : []), Feature"),
    "forRoot with options": root("ScheduleModule.forRoot(settings.schedule), Feature"),
    "disabled by the environment": with_members("@Cron('0 3 * * *', { disabled: !process.env.JOBS }) run() {}"),
    "exported as a namespace": application("providers: Object.values(all)", "import { all } from './b';")
    | {"src/b.ts": "export * as all from './tasks';", **TASKS},
    "never started": with_members(
        "onModuleInit() { this.registry.addCronJob('a', new CronJob('0 3 * * *', run)); }",
        "import { CronJob } from 'cron';\n",
    ),
}


@pytest.mark.parametrize("case", UNKNOWN)
def test_unknown(case):
    job = one_job(UNKNOWN[case])
    assert job.registered is None
    assert job.why_unregistered


@pytest.mark.parametrize(
    "files",
    [root(f"{FOR_ROOT}, Feature", dynamic(PROVIDES)), root(f"/* {FOR_ROOT}, */ Feature")],
    ids=["method", "forRoot"],
)
def test_what_is_never_called_registers_nothing(files):
    assert one_job(files).registered is False


def booting(code):
    return application() | TASKS | {"src/main.ts": f"import {{ AppModule }} from './app.module';\n{code}"}


def wrapped(body):
    return with_members("@At('0 3 * * *') run() {}", f"{NEST}function At(at) {{ {body} }}\n")


BOOT = "NestFactory.create(AppModule);"
CONDITIONS = [
    (UNKNOWN["module in a branch"], "process.env.JOBS"),
    (UNKNOWN["ConditionalModule"], "process.env.JOBS !== 'false'"),
    (UNKNOWN["providers after a guard"], "on"),
    (UNKNOWN["forRoot in a branch"], "process.env.JOBS"),
    (UNKNOWN["disabled by the environment"], "process.env.JOBS"),
    (root(f"{FOR_ROOT}, ...(process.env.WEB ? [] : [Feature])"), "!(process.env.WEB)"),
    (root("ScheduleModule.forRoot({ cronJobs: process.env.A === '1' }), Feature"), "process.env.A === '1'"),
    (booting(f"const isOn = process.env.A === '1'; if (isOn) {BOOT}"), "process.env.A === '1'"),
    (booting(f"function start() {{ if (a) {{ if (b) return; }} {BOOT} }} c && start();"), "c && !(a && b)"),
    (booting(f"switch (role) {{ case 'a': case 'b': {BOOT} }}"), "role === 'a' || role === 'b'"),
    (booting("async function main() { const root = a ? Web : AppModule; NestFactory.create(root); }"), "!(a)"),
    (wrapped("if (!process.env.JOBS) return () => {}; return Cron(at);"), "process.env.JOBS"),
    (wrapped("return isFirst ? Cron(at) : noop;"), "isFirst"),
    (wrapped("return typeof at === 'string' ? Cron(at) : Interval(at);"), None),
    (booting(f"if (tls) {BOOT} else {BOOT}"), None),
    (booting(f"if (require.main === module) {BOOT}"), None),
    (root(f"{FOR_ROOT}, Feature, ...(a ? [Feature] : [])"), None),
]


@pytest.mark.parametrize(("files", "condition"), CONDITIONS, ids=[str(condition) for _, condition in CONDITIONS])
def test_the_condition_is_given_as_source(files, condition):
    job = one_job(files)
    assert (job.state, job.condition) == (condition and "conditional", condition)
    assert (job.registered, job.copies, job.faults) == (None if condition else True, 1, ())
    assert {place.file for place in job.started_at} == {"src/main.ts"}


def test_a_disabled_job_is_marked():
    job = one_job(with_members("@Cron('0 3 * * *', { disabled: true }) run() {}"))
    assert (job.state, job.condition, job.registered) == ("disabled", "disabled: true", None)


def test_a_dynamic_module_that_is_called_provides():
    assert one_job(root(f"{FOR_ROOT}, Feature.forWorker()", dynamic(PROVIDES))).registered is True


def test_a_class_that_is_given_the_request_never_runs():
    job = one_job(with_members("constructor(@Inject(REQUEST) request) {}\n@Cron('0 3 * * *') run() {}"))
    assert job.registered is False
    assert "request-scoped" in job.why_unregistered


def test_calls_after_a_guard_are_unknown_and_can_still_clash():
    members = """
        onModuleInit() {
          this.queue.upsertJobScheduler('a', { every: 1000 });
          if (process.env.MIGRATE) return;
          this.queue.upsertJobScheduler('a', { every: 2000 });
        }
    """
    before, after = jobs(with_members(QUEUE + members))
    assert (before.registered, after.registered) == (True, None)
    assert "process.env.MIGRATE" in after.why_unregistered
    assert after.key_space == before.key_space is not None
