"""Seeded Celery applications, with faults and their look-alikes spread over several files."""

import random
from collections import defaultdict

import celery

APP = "shop/celery.py"
PACKAGES = ("billing", "mail", "stock")
HOW_IMPORTED = ("include", "include", "imported", "relative", "package", "never", "only by a test", "only in a comment")
DECORATORS = ("@shared_task", "@shared_task()", "@shared_task(bind=True)", "@app.task", "@app.task(bind=True)")
# A function's parameters, with arguments that may or may not fit them.
CALLS = (
    *[("", [], {})] * 6,
    ("region", ["eu"], {}),
    ("region", [], {"region": "eu"}),
    ("region='eu'", [], {}),
    ("*regions, **options", ["eu", "us"], {"dry": True}),
    ("region", [], {}),
    ("", ["eu"], {}),
    ("region='eu'", [], {"regoin": "us"}),
    ("region", "eu", {}),
    ("*, region", ["eu"], {}),
)


def generate(seed):
    """The files, and the names of the jobs that they try to schedule."""
    application = Application(random.Random(seed))
    return application.files(), application.jobs


class Application:
    def __init__(self, chance):
        self.chance = chance
        self.code = defaultdict(list)
        self.jobs = []
        self.count = 0
        self.is_django = chance.random() < 0.5
        self.discovers = self.is_django or chance.random() < 0.5
        self.installed = [package for package in PACKAGES if chance.random() < 0.85]
        self.include = []
        self.namespace = chance.choice(["CELERY", "CELERY", "CELERY", None]) if self.is_django else None
        self.settings = "shop/settings/base.py" if self.is_django else "shop/config.py"
        self.assignments = []
        ways = [self.add_setting, self.add_assignment, self.add_update, self.add_by_signal, self.add_by_call]
        for way in sorted(chance.sample(ways, chance.randint(1, 3)), key=ways.index):
            way()

    def files(self):
        files = {f"{package}/__init__.py": "" for package in ("shop", *PACKAGES)}
        files["requirements.txt"] = f"celery[redis]=={celery.__version__}\n"
        files["Procfile"] = "worker: celery -A shop.celery worker --beat\n"  # as the oracle starts it
        head = "from celery import shared_task\nfrom celery.schedules import crontab\n"
        for path, lines in self.code.items():
            uses_app = path != APP and any("app." in line for line in lines)
            files[path] = head + "from shop.celery import app\n" * uses_app + "\n".join(lines) + "\n"
        files[APP] = self.app_module() + files.get(APP, "")
        if self.is_django:
            installed = f"SECRET_KEY = 'x'\nINSTALLED_APPS = {self.installed!r}\n"
            files[self.settings] = installed + files.get(self.settings, "")
            files["shop/settings/__init__.py"] = "from .base import *\n"
        files.setdefault(self.settings, "")
        return files

    def app_module(self):
        lines = ["import os", "from celery import Celery"]
        if self.is_django:
            lines.append("os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')")
        in_constructor = self.chance.random() < 0.6
        lines.append(f"app = Celery('shop', broker='memory://', include={self.include * in_constructor!r})")
        source = "django.conf:settings" if self.is_django else "shop.config"
        lines.append(f"app.config_from_object({source!r}, namespace={self.namespace!r})")
        if not in_constructor:
            lines.append(f"app.conf.update(imports={self.include!r})")
        if self.discovers:
            lines.append(f"app.autodiscover_tasks({'' if self.is_django else self.installed})")
        return "\n".join(lines) + "\n"

    def unique(self, word):
        self.count += 1
        return f"{word}_{self.count}"

    def module(self):
        """A module of a package, which the worker may or may not import."""
        package = self.chance.choice(PACKAGES)
        tasks = f"{package}/tasks.py"
        if not self.discovers and self.chance.random() < 0.8:
            self.include.append(f"{package}.tasks")
        self.code[tasks].append("")
        if self.chance.random() < 0.55:
            return tasks
        name = self.unique("work")
        self.code[f"{package}/{name}.py"].append("")
        match self.chance.choice(HOW_IMPORTED):
            case "include":
                self.include.append(f"{package}.{name}")
            case "imported":
                self.code[tasks].append(f"import {package}.{name} as {name}")
            case "relative":
                self.code[tasks].append(f"from . import (  # its tasks\n    {name},\n)")
            case "package":
                self.code[f"{package}/__init__.py"].append(f"from {package}.{name} import *")
            case "only by a test":
                self.code[f"tests/test_{name}.py"].append(f"import {package}.{name}")
            case "only in a comment":
                self.code[tasks].append(f"# import {package}.{name}")
        return f"{package}/{name}.py"

    def function(self, path, decorator):
        name = self.unique("run")
        parameters, args, kwargs = self.chance.choice(CALLS)
        if "bind" in decorator:
            parameters = f"self, {parameters}"
        self.code[path].append(f"{decorator}\ndef {name}({parameters}): ...")
        return name, args, kwargs

    def entry(self):
        path = self.module()
        module = path.removesuffix(".py").replace("/", ".")
        own_name = self.unique("jobs.custom")
        kind = self.chance.choice(["path"] * 8 + ["own name", "own name", "renamed", "plain", "short", "long", "typo"])
        decorator = self.chance.choice(DECORATORS)
        if kind in ("own name", "renamed"):
            decorator = f"@shared_task(name={own_name!r})"
        name, args, kwargs = self.function(path, "" if kind == "plain" else decorator)
        task = {
            "own name": own_name,
            "short": f"{module.partition('.')[2]}.{name}",
            "long": f"shop.{module}.{name}",
            "typo": f"{module}.{name}s",
        }.get(kind, f"{module}.{name}")
        self.jobs.append(self.unique("job"))
        schedule = self.chance.choice(["60", "crontab(minute=0, hour=7)"])
        return f"{self.jobs[-1]!r}: {{'task': {task!r}, 'schedule': {schedule}, 'args': {args!r}, 'kwargs': {kwargs}}}"

    def schedule(self):
        return "{\n" + "".join(f"    {self.entry()},\n" for _ in range(self.chance.randint(1, 3))) + "}"

    def add_setting(self):
        right = "beat_schedule"
        if self.is_django:
            right = "CELERY_BEAT_SCHEDULE" if self.namespace else "CELERYBEAT_SCHEDULE"
        wrong = ["CELERY_BEAT_SCHEDULE", "BEAT_SCHEDULE", "CELERYBEAT_SCHEDULE" if self.is_django else right]
        name = self.chance.choice([right] * 5 + wrong)
        if self.chance.random() < 0.3:
            self.code["shop/entries.py"].append(f"ENTRIES = {self.schedule()}")
            self.code[self.settings].append(f"from shop.entries import ENTRIES\n{name} = {{**ENTRIES}}")
        else:
            self.code[self.settings].append(f"{name} = {self.schedule()}")

    def add_assignment(self):
        forms = ["app.conf.beat_schedule = {}", "app.conf.update(beat_schedule={})", "app.conf['beat_schedule'] = {}"]
        for path in self.chance.choice([[APP], [APP], [APP, APP], [self.module()], [APP, self.module()]]):
            statement = self.chance.choice(forms).format(self.schedule())
            self.code[path].append(statement)

    def add_update(self):
        path = self.chance.choice([APP, APP, self.module()])
        statement = f"app.conf.beat_schedule.update({self.schedule()})"
        self.code[path].append(statement)

    def periodic_call(self, path, receiver):
        name, args, kwargs = self.function(path, self.chance.choice(DECORATORS))
        self.jobs.append(self.unique("job"))
        keyword = self.chance.choice(["", "", "", "", "sig=", "sig=", "signature=" * (receiver == "sender")])
        given = ", ".join([*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())])
        return f"{receiver}.add_periodic_task(60, {keyword}{name}.s({given}), name={self.jobs[-1]!r})"

    def add_by_signal(self):
        path = self.chance.choice([APP, self.module(), self.module()])
        signal = self.chance.choice(["on_after_configure", "on_after_finalize"])
        call = self.periodic_call(path, "sender")
        self.code[path].append(f"@app.{signal}.connect\ndef {self.unique('setup')}(sender, **kwargs):\n    {call}")

    def add_by_call(self):
        path = self.chance.choice([APP, self.module()])
        call = self.periodic_call(path, "app")
        self.code[path].append(call)
