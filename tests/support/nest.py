"""Seeded NestJS applications that mix wiring faults with their look-alikes, and what real Nest does with them."""

import json
import os
import random
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from tests.support.npm import node_modules

VERSIONS = [("10.4.15", "4.1.2"), ("11.1.6", "6.1.3"), ("12.8.0", "12.0.4")]  # of Nest, and of @nestjs/schedule
LIBRARY_NAMES = {
    "@nestjs/common": ("Controller", "Global", "Inject", "Injectable", "Module", "Scope", "forwardRef"),
    "@nestjs/core": ("NestFactory", "REQUEST"),
    "@nestjs/schedule": ("Cron", "Interval", "ScheduleModule"),
}
WRAPPER = """export function {name}() {{
  return (target: any, key: string, descriptor: any) => {{
    const inner = descriptor.value;
    descriptor.value = function (...given: any[]) {{ return inner.apply(this, given); }};
    {afterwards}
  }};
}}"""
COPY_METADATA = (
    "for (const each of Reflect.getMetadataKeys(inner)) "
    "Reflect.defineMetadata(each, Reflect.getMetadata(each, inner), descriptor.value);"
)
# What a job's class may be given, and whether that makes it request-scoped is for Nest to say.
DEPENDENCIES = {
    "Clock": "@Injectable() export class Clock {}",
    "Logger": "@Injectable({ scope: Scope.TRANSIENT }) export class Logger {}",
    "Mailer": "@Injectable() export class Mailer { constructor(readonly clock: Clock, readonly log: Logger) {} }",
    "Session": "@Injectable({ scope: Scope.REQUEST }) export class Session {}",
    "Caller": "@Injectable() export class Caller { constructor(@Inject(REQUEST) readonly request: any) {} }",
    "Orders": "@Injectable() export class Orders { constructor(readonly clock: Clock, readonly caller: Caller) {} }",
    "Audit": "@Injectable() export class Audit { @Inject() session: Session; }",
    "Ledger": "@Injectable() export class Ledger { constructor(@Inject('TENANT') readonly tenant: string) {} }",
}
TENANT = "{ provide: 'TENANT', useFactory: (request: any) => 'a', inject: [REQUEST] }"


class Application:
    """A declaration a file. Module 0 is the root, and a module imports only later ones."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.versions = VERSIONS[seed % len(VERSIONS)]
        self.declared = {}
        self.modules = [defaultdict(list) for _ in range(self.random.randint(3, 6))]
        self.dynamic = {
            index: [] for index in range(1, len(self.modules)) if self.chance(0.2)
        }  # register()'s providers
        self._link_modules()
        self._add_schedule_modules()
        for index in range(self.random.randint(3, 6)):
            self._add_job_class(f"Jobs{index}")
        self._declare_modules()

    def chance(self, probability):
        return self.random.random() < probability

    def any_module(self):
        return self.random.choice(self.modules)

    def _link_modules(self):
        for index in range(1, len(self.modules)):
            importers = min(index, self.random.choice([0, 1, 1, 1, 1, 1, 1, 2, 2]))
            for importer in self.random.sample(self.modules[:index], importers):
                forms = [f"Module{index}", f"Module{index}", f"forwardRef(() => Module{index})"]
                if index in self.dynamic:
                    forms = [f"Module{index}", *[f"Module{index}.register()"] * 3]
                importer["imports"].append(self.random.choice(forms))

    def _add_schedule_modules(self):
        self.declared["SCHEDULING"] = "export const SCHEDULING = ScheduleModule.forRoot();"
        self.declared["scheduling"] = "export function scheduling() { return ScheduleModule.forRoot(); }"
        calls = ["ScheduleModule.forRoot()"] * 5 + ["SCHEDULING"] * 2 + ["scheduling()"]
        calls += ["ScheduleModule.forRoot({ cronJobs: false })", "ScheduleModule.forRoot({ intervals: false })"]
        if self.chance(0.8):
            self.modules[0]["imports"].append(self.random.choice(calls))
            if self.chance(0.2):
                self.any_module()["imports"].append("ScheduleModule")
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            self.any_module()["imports"].append(self.random.choice(calls))

    def _add_job_class(self, name):
        constructor = ""
        if self.chance(0.4):
            constructor = f"constructor(readonly given: {self.random.choice(list(DEPENDENCIES))}) {{}}"
        methods = "\n".join(self._job(name, f"run{index}") for index in range(self.random.randint(1, 2)))
        is_controller = self.chance(0.15)
        decorator = self.random.choice(["@Injectable()"] * 11 + ["@Injectable({ scope: Scope.REQUEST })"])
        if is_controller:
            decorator = "@Controller()"
            self.any_module()["controllers"].append(name)
        self.declared[name] = f"{decorator}\nexport class {name} {{\n{constructor}\n{methods}\n}}"
        if not is_controller and self.chance(0.1):
            self.declared[f"Sub{name}"] = f"@Injectable() export class Sub{name} extends {name} {{}}"
            name = f"Sub{name}"
        if self.chance(0.08):
            self.declared[f"Maker{name}"] = f"@Injectable() export class Maker{name} {{ make() {{ new {name}(); }} }}"
            self.any_module()["providers"].append(f"Maker{name}")
        for _ in range(
            self.random.choice([0, 1, 1, 1, 1, 1, 2, 2]) if not is_controller else self.random.randint(0, 1)
        ):
            self._provide(name)

    def _job(self, cls, method):
        forms = ["@Cron('0 3 * * *')"] * 4 + ["@Interval(3600000)"] * 2
        forms += [f"@Cron('0 3 * * *', {{ name: '{cls}::{method}' }})", "@Cron('0 3 * * *', { disabled: false })"]
        decorators = [self.random.choice(forms)]
        if self.chance(0.2):
            decorators.insert(self.random.randint(0, 1), self.random.choice(["@Timed()", "@Traced()"]))
        return f"  {' '.join(decorators)}\n  {method}() {{ ran('{cls}::{method}'); }}"

    def _provide(self, name):
        index = self.random.randrange(len(self.modules))
        providers = self.modules[index]["providers"]
        if index in self.dynamic and self.chance(0.5):
            providers = self.dynamic[index]
        token = f"{name}_{len(self.declared)}_{len(providers)}".upper()
        entries = self.random.choice(
            [[name]] * 8
            + [
                [name, name],
                [f"{{ provide: {name}, useClass: {name} }}"],
                [f"{{ provide: '{token}', useClass: {name} }}"],
                [name, f"{{ provide: '{token}', useClass: {name} }}"],
                [name, f"{{ provide: '{token}', useExisting: {name} }}"],
                [f"{{ provide: '{token}', useClass: {name}, scope: Scope.REQUEST }}"],
            ]
        )
        if self.chance(0.2):
            self.declared[f"LIST_{token}"] = f"export const LIST_{token} = [{', '.join(entries)}];"
            entries = [f"...LIST_{token}"]
        providers += entries
        if entries == [name] and providers is self.modules[index]["providers"] and self.chance(0.3):
            self.modules[index]["exports"].append(name)

    def _declare_modules(self):
        self.declared |= DEPENDENCIES
        self.declared["Timed"] = WRAPPER.format(name="Timed", afterwards="")
        self.declared["Traced"] = WRAPPER.format(name="Traced", afterwards=COPY_METADATA)
        shared = ", ".join(DEPENDENCIES)
        self.declared["CoreModule"] = (
            f"@Global() @Module({{ providers: [{shared}, {TENANT}], exports: [{shared}] }})\n"
            "export class CoreModule {}"
        )
        self.modules[0]["imports"].append("CoreModule")
        for index, module in enumerate(self.modules):
            metadata = ", ".join(f"{key}: [{', '.join(entries)}]" for key, entries in module.items())
            body = ""
            if index in self.dynamic:
                providers = ", ".join(self.dynamic[index])
                body = f"static register() {{ return {{ module: Module{index}, providers: [{providers}] }}; }}"
            self.declared[f"Module{index}"] = f"@Module({{ {metadata} }})\nexport class Module{index} {{ {body} }}"
        boot = "NestFactory.createApplicationContext(Module0, { logger: false, abortOnError: false })"
        self.declared["main"] = f"export const started = {boot};"

    @property
    def packages(self):
        nest, schedule = self.versions
        others = {"reflect-metadata": "0.2.2", "rxjs": "7.8.2"}
        return {"@nestjs/core": nest, "@nestjs/common": nest, "@nestjs/schedule": schedule} | others

    def write(self, folder):
        paths = {
            name: "main" if name == "main" else f"{index}-{name.lower()}" for index, name in enumerate(self.declared)
        }
        homes = {name: package for package, names in LIBRARY_NAMES.items() for name in names}
        homes |= {name: f"./{path}" for name, path in paths.items()}
        (folder / "src").mkdir(parents=True)
        for name, code in self.declared.items():
            used = set(re.findall(r"(?<!\w\.)\b\w+", re.sub(r"'[^']*'", "", code))) & homes.keys() - {name}
            imports = "".join(f"import {{ {word} }} from '{homes[word]}';\n" for word in sorted(used))
            (folder / "src" / f"{paths[name]}.ts").write_text(f"{imports}\n{code}\n")
        (folder / "package.json").write_text(json.dumps({"dependencies": self.packages}))
        (folder / "node_modules").symlink_to(node_modules(f"nest{self.versions[0][:2]}", self.packages))
        return folder


def boot(folders):
    """For each: `runs`, by job, in one tick of every schedule; or the `error` that failed its boot."""
    environment = os.environ | {"NODE_PATH": str(node_modules("typescript", {"typescript": "5.9.3"}))}
    command = ["node", Path(__file__).with_suffix(".js")]
    listed = json.dumps([str(folder) for folder in folders])
    done = subprocess.run(command, input=listed, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
