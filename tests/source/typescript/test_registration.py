import pytest

from tests.support.typescript import NEST, application, jobs, one_job, read, service

JOB = "@Cron('0 3 * * *') run() {}"
TASKS = {"src/tasks.ts": service(JOB)}
IMPORT = "import { Tasks } from './tasks';\n"


def feature(wiring="providers: [Tasks]", body=""):
    return {"src/feature.ts": f"{IMPORT}@Module({{ {wiring} }}) export class Feature {{ {body} }}"}


def importing(code):
    return application(f"imports: [{code}]", "import { Feature } from './feature';")


LIVE = {
    "provider": application(),
    "controller": application("controllers: [Tasks]"),
    "useClass": application("providers: [{ provide: 'T', useClass: Tasks }]"),
    "alias": application("providers: [Other]", "import { Tasks as Other } from './tasks';"),
    "namespace": application("providers: [all.Tasks]", "import * as all from './tasks';"),
    "shorthand": application("providers", IMPORT + "const providers = [A].concat([Tasks]);"),
    "renaming barrel": application("providers: [Job]", "import { Job } from './b';")
    | {"src/b.ts": "export { Tasks as Job } from './tasks';"},
    "spread from elsewhere": application("providers: [...ALL]", "import { ALL } from './b';")
    | {"src/b.ts": IMPORT + "const SOME = [Tasks]; export const ALL = [...SOME];"},
    "default export": application("providers: [Any]", "import Any from './tasks';")
    | {"src/tasks.ts": service(JOB).replace("export", "export default")},
    "imported module": feature() | importing("forwardRef(() => Feature)"),
    "dynamic module": feature("", "static forRoot() { return { module: Feature, providers: [Tasks] }; }")
    | importing("Feature.forRoot()"),
    "no entry point in sight": feature("imports: [ScheduleModule.forRoot()], providers: [Tasks]"),
}
UNKNOWN = {
    "factory": application("providers: [{ provide: Tasks, useFactory: () => make() }]"),
    "made by hand": application("providers: [{ provide: 'T', useFactory: () => new Tasks() }]"),
    "option": application("imports: [Jobs.forFeature({ jobs: [Tasks] })]"),
    "condition": application("providers: [...(on ? [Tasks] : [])]"),
    "pushed": application("providers", IMPORT + "const providers = []; if (on) providers.push(Tasks);"),
    "mapped": application("providers: ALL.map(wrap)", IMPORT + "const ALL = [Tasks];"),
    "mixin": application("", IMPORT + "export class Sub extends Mixin(Tasks) {}"),
    "whole namespace": application("providers: Object.values(all)", "import * as all from './tasks';"),
    "spread namespace": application("providers: Object.values({ ...all })", "import * as all from './tasks';"),
    "required whole": application("providers: Object.values(require('./tasks'))", ""),
    "loaded by path": application("providers: files.map((file) => require(file).default)", ""),
    "loaded by a helper": application("providers: load('*.ts')", "import { load } from './load';")
    | {"src/load.ts": "export const load = (pattern) => globSync(pattern).map((file) => require(file));"},
    "unresolved import": application("providers: [Tasks]", "import { Tasks } from '#nowhere';"),
    "own class decorator": application("", "") | {"src/tasks.ts": service(JOB, head=NEST + "@AutoProvided()\n")},
    "lazy module": feature()
    | application("", "")
    | {"src/l.ts": "const { Feature } = await import('./feature'); load(Feature);"},
    "lazy module by then": feature()
    | application("", "")
    | {"src/l.ts": "load(import('./feature').then((m) => m.Feature));"},
    "library's export": feature("") | {"src/index.ts": "export * from './tasks';"},
    "library's module": feature() | {"app/package.json": "{}", "app/main.ts": "NestFactory.create(App);"},
    "broken module": application("providers: [Tasks ((", IMPORT),
    "generated list": application("providers: ALL", "import { ALL } from './generated';"),
    "autoloader": application("imports: [Finder.forRoot('dist/**/*.service.js')]", ""),
    "platform's entry point": feature()
    | application("", "")
    | {"src/lambda.ts": "import { Feature } from './feature'; export const handler = () => serve(Feature);"},
    "no module at all": {},
    "disabled": application() | {"src/tasks.ts": service("@Cron('0 3 * * *', { disabled: true }) run() {}")},
    "a library, which has no ScheduleModule": feature(),
}
DEAD = {
    "imports ScheduleModule.forRoot()": feature()
    | {"src/main.ts": "import { Feature } from './feature'; NestFactory.create(Feature);"},
    "Tasks is in no module's `providers`": application("providers: [/* Tasks */]"),
    "in no module": application("exports: [Tasks], providers: [{ provide: 'X', useFactory, inject: [Tasks] }]"),
    "no module's": application("", "")
    | {"src/a.spec.ts": IMPORT + "Test.createTestingModule({ providers: [Tasks] });"},
    "is in no": application("providers: [Tasks]", "import { Tasks } from './other';") | {"src/other.ts": service("")},
    "module's `providers`": application(
        "", IMPORT + "class A { constructor(@Inject(Tasks) t: Tasks) { log(Tasks.name) } }"
    ),
    "Tasks is in Feature, which no application imports": feature() | application("", ""),
    "is a property": application() | {"src/tasks.ts": service("@Cron('0 3 * * *') run = () => {};")},
    "is static": application() | {"src/tasks.ts": service("@Cron('0 3 * * *') static run() {}")},
    "request-scoped": application()
    | {"src/tasks.ts": service(JOB, head=NEST + "@Injectable({ scope: Scope.REQUEST })\n")},
}


@pytest.mark.parametrize("shape", LIVE)
def test_registered(shape):
    job = one_job(TASKS | LIVE[shape])
    assert (job.registered, job.runs_as, job.why_unregistered) == (True, ("Tasks::run",), None)


@pytest.mark.parametrize("shape", UNKNOWN)
def test_a_class_that_may_be_provided_is_not_called_dead(shape):
    job = one_job(TASKS | UNKNOWN[shape])
    assert (job.registered, job.runs_as) == (None, ("Tasks::run",))
    assert job.why_unregistered


@pytest.mark.parametrize("evidence", DEAD)
def test_never_registered(evidence):
    job = one_job(TASKS | DEAD[evidence])
    assert (job.registered, job.runs_as) == (False, ())
    assert evidence in job.why_unregistered


@pytest.mark.parametrize("provided", ["", "Tasks, "])
def test_a_base_class_registers_once_for_each_subclass_that_keeps_the_method(provided):
    subclasses = """
        import { Tasks as Base } from './tasks';
        export class Gold extends Base {}
        abstract class Middle extends Base {}
        export class Silver extends Middle {}
        export class Overriding extends Base { run() {} }
        export class Unprovided extends Base {}
    """
    wiring = application(
        f"providers: [{provided}Gold, Silver, Overriding]", IMPORT + "import { Gold, Silver, Overriding } from './s';"
    )
    job = one_job(TASKS | wiring | {"src/s.ts": subclasses})
    assert job.runs_as == ("Tasks::run",) * bool(provided) + ("Gold::run", "Silver::run")


def test_only_the_topmost_of_two_schedules_on_a_method_counts():
    found = jobs(application() | {"src/tasks.ts": service("@Cron('0 3 * * *')\n@Cron('0 4 * * *') run() {}")})
    assert [job.registered for job in found] == [True, False]


def test_controller_and_provider_are_two_instances():
    named = {"src/tasks.ts": service("@Cron('0 3 * * *', { name: 'a' }) run() {}")}  # so it runs on only one of them
    (seen,) = read(named | application("controllers: [Tasks], providers: [Tasks]")).observations
    assert (seen.sign, seen.subject) == ("two-instances", "a")


def test_names_are_keys_only_within_one_application_and_kind():
    named = service("@Cron('0 3 * * *', { name: 'a' }) a() {}\n@Interval('a', 5) b() {}\n@Cron('0 3 * * *') c() {}")
    one = application() | {"src/tasks.ts": named}
    spaces = [job.key_space for job in jobs(one | {f"two/{path}": code for path, code in one.items()})]
    assert spaces[2::3] == [None, None]
    assert len(set(spaces)) == 5


def test_many_unprovided_classes():
    files = {f"src/t{n}.ts": service(JOB, f"Tasks{n}") for n in range(60)}
    wiring = application("providers: ALL", "import { ALL } from './all';")
    wiring["src/all.ts"] = "import { Tasks9 } from './t9'; export const ALL = [Tasks9];"
    assert [job.name for job in jobs(files | wiring) if job.registered is not False] == ["Tasks9::run"]
