"""Python's servers, workers and schedulers, from their command lines."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from cronctl.deployment.conditions import text_of
from cronctl.deployment.launch.command import ONE_PER_CORE, UNKNOWN, CommandLine, StartedProgram, instances
from cronctl.deployment.processes import Replicas
from cronctl.schedulers import CELERY, HUEY

PYTHON = "python"
APPLICATION = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*(?:\(.*\))?")  # shop.main:app, shop:create_app()
MODULE = re.compile(r"(?:[A-Za-z_]\w*\.)*(?:[aw]sgi|app|application|main)")  # shop.wsgi
DJANGO_TASKS = ("migrate", "makemigrations", "collectstatic", "createsuperuser", "loaddata", "check", "shell", "test")


def celery(command: CommandLine) -> list[StartedProgram]:
    found = StartedProgram(
        command, "celery worker", PYTHON, command.option("-A", "--app") or command.variable("CELERY_APP")
    )
    beat = replace(found, schedules=CELERY.name, scheduler_class=command.option("-S", "--scheduler"))
    if command.has("worker"):
        if any(word == "--beat" or re.fullmatch("-E?BE?", word) for word in command.words):
            found = replace(beat, title="celery worker -B", scheduler_class=command.option("--scheduler"))
        queues, excluded = command.option("-Q", "--queues"), command.option("-X", "--exclude-queues")
        found = replace(found, works_for=CELERY.name, queues=queues, excluded_queues=excluded or "")
    elif command.has("beat"):
        return [replace(beat, title="celery beat")]
    elif not command.has("multi") and UNKNOWN not in command.words:
        return []  # flower, inspect
    # $OPTIONS may hold -B or -Q, unlike the value in `-c $CONCURRENCY`.
    pairs = pairwise(command.words)
    if not found.works_for or any(word == UNKNOWN and not before.startswith("-") for before, word in pairs):
        return [found, StartedProgram(command, "celery")]
    return [found]


def huey(command: CommandLine) -> list[StartedProgram]:
    instance = command.option("--queue") or next((word for word in command.words[1:] if "." in word), None)
    found = StartedProgram(command, "huey", PYTHON, instance, works_for=HUEY.name)
    if command.has("-n", "--no-periodic"):
        return [found]
    return [replace(found, schedules=HUEY.name)]


def gunicorn(command: CommandLine) -> list[StartedProgram]:
    """The command line wins over GUNICORN_CMD_ARGS, that over the file, and that over WEB_CONCURRENCY."""
    extra = (command.variable("GUNICORN_CMD_ARGS") or "").split()
    both = command.running([command.name, *extra, *command.words[1:]])
    named = both.option("-c", "--config")
    settings = command.read(named or "gunicorn.conf.py")
    workers = both.option("-w", "--workers")
    configured = _assigned(settings or "", "workers")
    if workers:
        count = instances(workers)
    elif UNKNOWN in extra or (named and not settings) or len(configured) > 1:
        count = None
    elif configured:
        count = _configured_workers(configured[0], command)
    else:
        count = instances(command.variable("WEB_CONCURRENCY"))
    preload = _assigned(settings or "", "preload_app")
    preloads = both.has("--preload") or preload == ["True"]
    if not preloads and (preload not in ([], ["False"]) or (named and not settings)) and count != Replicas():
        count = None
    entry = _application(command) or next(iter(_assigned(settings or "", "wsgi_app")), "").strip("\"'")
    return [StartedProgram(command, "gunicorn", PYTHON, entry or None, instances=count, preloads=preloads)]


def _assigned(settings: str, name: str) -> list[str]:
    return [value.strip() for value in re.findall(rf"(?m)^\s*{name}\s*=([^#\n]+)", settings)]


def _configured_workers(written: str, command: CommandLine) -> Replicas | None:
    if "cpu_count()" in written and "env" not in written:  # multiprocessing.cpu_count() * 2 + 1
        return ONE_PER_CORE
    return instances(text_of(written, command.variables) or UNKNOWN)


def uvicorn(command: CommandLine) -> list[StartedProgram]:
    workers = command.option("--workers") or command.variable("UVICORN_WORKERS") or command.variable("WEB_CONCURRENCY")
    if command.has("--reload", "dev"):
        workers = None
    entry = _application(command) or next((word for word in command.words if word.endswith(".py")), None)
    return [StartedProgram(command, command.name, PYTHON, entry, instances=instances(workers))]


def hypercorn_or_granian(command: CommandLine) -> list[StartedProgram]:
    default = command.variable("GRANIAN_WORKERS") if command.name == "granian" else None
    count = instances(command.option("-w", "--workers") or default)
    return [StartedProgram(command, command.name, PYTHON, _application(command), instances=count)]


def uwsgi(command: CommandLine) -> list[StartedProgram]:
    """It loads the application once and then forks, unless `lazy-apps` is on."""
    ini = next((word.rpartition("=")[2] for word in command.words if word.endswith(".ini")), None)
    settings = command.read(ini) if ini else ""

    def setting(*names: str) -> str | None:
        values = [command.option(f"--{name}") or command.variable(f"UWSGI_{name.upper()}") for name in names]
        values += [value for name in names for value in _assigned(settings or "", name)]
        return next(filter(None, values), None)

    count = instances(command.option("-p") or setting("processes", "workers"))
    lazy = setting("lazy-apps", "lazy") or "false"
    is_lazy = command.has("--lazy-apps", "--lazy") or lazy.lower() not in ("false", "0", "no", "off")
    found = StartedProgram(
        command, "uwsgi", PYTHON, command.option("-w") or setting("module", "wsgi-file", "wsgi", "file")
    )
    return [replace(found, instances=None if settings is None else count, preloads=not is_lazy)]


def django(command: CommandLine) -> list[StartedProgram]:
    name = next((word for word in command.words[1:] if not word.startswith("-")), "")
    if name in ("run_huey", "djangohuey"):
        return huey(command)
    if name == "procrastinate" and command.has("worker"):
        return [StartedProgram(command, name, PYTHON, schedules=name)]
    if name == "celery":
        return celery(command)
    if name in DJANGO_TASKS or not command.is_final:
        return []
    if name.startswith("runserver"):
        if command.has("--noreload"):
            return [StartedProgram(command, "runserver", PYTHON, "wsgi")]
        # The reloader sets Django up too, and then starts the server with RUN_MAIN.
        return [StartedProgram(command.setting({"RUN_MAIN": "true"}), "runserver", PYTHON, "wsgi", instances=None)]
    return [StartedProgram(command, "manage.py", PYTHON, f"management.commands.{name}")]


def _single_process(command: CommandLine) -> list[StartedProgram]:
    entry = command.option("--app") or _application(command) or command.variable("FLASK_APP")
    return [StartedProgram(command, command.name, PYTHON, entry)] if command.is_final else []


def _application(command: CommandLine) -> str | None:
    words = command.arguments(("-b", "--bind", "-c", "--config", "-n", "--name"))
    return next(filter(APPLICATION.fullmatch, words), None) or next(filter(MODULE.fullmatch, words), None)


PROGRAMS: dict[str, Callable[[CommandLine], list[StartedProgram]]] = {
    "celery": celery,
    "huey_consumer": huey,
    "huey_consumer.py": huey,
    "gunicorn": gunicorn,
    "uvicorn": uvicorn,
    "fastapi": uvicorn,
    "hypercorn": hypercorn_or_granian,
    "granian": hypercorn_or_granian,
    "uwsgi": uwsgi,
    "manage.py": django,
    "django-admin": django,
    "daphne": _single_process,
    "flask": _single_process,
    "waitress-serve": _single_process,
}
