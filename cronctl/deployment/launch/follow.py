"""Follows a container's command through shells, scripts, package.json and process managers to its programs."""

import configparser
import json
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from posixpath import basename

from cronctl.deployment.launch import python
from cronctl.deployment.launch.command import ASSIGNMENT, UNKNOWN, CommandLine, StartedProgram, instances, read_text
from cronctl.deployment.launch.dockerfile import Image, read_image
from cronctl.deployment.launch.shell import script_commands
from cronctl.deployment.processes import Container, Replicas
from cronctl.formats.variables import EnvValue

NODE = "node"
MAX_STEPS = 500  # scripts may call each other in a circle
MAX_DEPTH = 12
SHELLS = ("sh", "bash", "ash", "dash", "zsh")
SCRIPT_OPTION = re.compile(r"-[a-z]*c[a-z]*")  # -c, -ec
ENV_PROGRAMS = ("env", "cross-env")
PYTHON_PROGRAM = re.compile(r"python[\d.]*")
SHELL_SCRIPT = re.compile(r"#!.*\b(?:ba|a|da|z)?sh\b")
NODE_PROGRAMS = ("node", "nodejs", "ts-node", "ts-node-dev", "tsx", "nodemon")
NODE_OPTIONS_WITH_VALUE = ("-r", "--require", "--import", "--loader", "--env-file", "--watch-path", "-P", "--project")
NODEMON_OPTIONS_WITH_VALUE = ("-e", "--ext", "-w", "--watch", "-i", "--ignore", "-x", "--exec", "--config", "--delay")
ONE_OFF = re.compile(r"(?:^|/)(?:typeorm/|prisma/|(?:run-)?migrat[\w-]*(?:\.\w+)?$|seed[\w-]*(?:\.\w+)?$)")
SUPERVISED_VARIABLE = re.compile(r"""(\w+)=("[^"]*"|'[^']*'|[^,\s]*)""")  # ROLE="worker",PORT=80
S6_SERVICES = "/etc/s6-overlay/s6-rc.d"
PACKAGE_MANAGERS = ("npm", "yarn", "pnpm", "bun")
PM2 = ("pm2", "pm2-runtime", "pm2-docker")
# These never load the application's jobs.
OTHER_PROGRAMS = (
    *("alembic", "prisma", "typeorm", "knex", "sequelize", "drizzle-kit", "flower", "pytest", "jest", "mkdocs"),
    *("vite", "ng", "webpack", "react-scripts", "tsc", "serve", "nginx", "sleep", "tail", "redis-server", "postgres"),
    *("echo", "true", "s6-svc"),
)
KNOWN = {*python.PROGRAMS, *NODE_PROGRAMS, *PACKAGE_MANAGERS, *PM2, *SHELLS, *ENV_PROGRAMS, *OTHER_PROGRAMS}
KNOWN |= {"nest", "next", "supervisord", "cronctl", "procrastinate"}
Programs = Iterator[StartedProgram]


def programs_of(container: Container, root: Path | None) -> list[StartedProgram]:
    command = _start_command(container, root)
    if not command.words:
        return [StartedProgram(command, "its image's own command")]
    return list(_Follower(command).follow(command, 0))


def as_started(container: Container, names: Sequence[str], root: Path | None) -> Container:
    """With these variables as its programs receive them, after its image's ENV and its start command."""
    if container.why_inactive:
        return container
    follower = _Follower(_start_command(container, root))
    commands = [found.command for found in follower.follow(follower.last, 0)] or [follower.last]
    variables = dict(container.variables)
    for name in names:
        changed = [command.assigned[name] for command in commands if name in command.assigned]
        if len({command.variable(name) for command in commands if changed}) > 1:
            variables[name] = EnvValue("", changed[0].place, "its programs receive different values", unknown=True)
        elif changed:
            variables[name] = changed[0]
    return replace(container, variables=variables)


def _start_command(container: Container, root: Path | None) -> CommandLine:
    build = container.build or container.assumed_build
    image = read_image(build) if build else Image(())
    startup = container.startup
    image.folders += tuple(folder for folder in (startup.folder, root) if folder)
    entrypoint, arguments = startup.entrypoint, startup.command
    if entrypoint is None:
        entrypoint = image.entrypoint
        arguments = arguments or image.command

    def variables(name: str) -> EnvValue | None:
        found = startup.variables(name)
        if found and found.is_blank:
            return found._replace(unknown=True)
        return found

    from_image = {
        name: EnvValue(value, container.place, "from its Dockerfile", unknown="$" in value)
        for name, value in image.environment.items()
        if not startup.variables(name)
    }
    words = (*entrypoint, *(arguments or ()))
    return CommandLine(words, variables, image.find, from_image, startup.place or container.place, startup.is_private)


class _Follower:
    def __init__(self, command: CommandLine) -> None:
        self.last = command  # of those that it has followed, even where that starts no program of the application
        self.steps = 0

    def follow(self, command: CommandLine, depth: int) -> Programs:
        self.last = command
        self.steps += 1
        if depth > MAX_DEPTH or self.steps > MAX_STEPS:
            return _unknown(command)
        try:
            return iter(list(self._programs(command, depth + 1)))
        except (ValueError, configparser.Error):  # an open quote, or a broken package.json
            return _unknown(command)

    def _programs(self, command: CommandLine, depth: int) -> Programs:
        if not command.words or command.name in OTHER_PROGRAMS:
            return
        name, rest = command.name, command.words[1:]
        if ASSIGNMENT.match(command.words[0]):  # WEB_CONCURRENCY=4 gunicorn
            variable, value = command.words[0].split("=", 1)
            yield from self.follow(command.setting({variable: value}).running(rest), depth - 1)
        elif name in ENV_PROGRAMS and rest[:1] in (("-u",), ("--unset",)):
            yield from self.follow(command.setting(dict.fromkeys(rest[1:2])).running([name, *rest[2:]]), depth)
        elif name in ("exec", *ENV_PROGRAMS):
            yield from self.follow(command.running(rest), depth)
        elif name in python.PROGRAMS:
            yield from python.PROGRAMS[name](command)
        elif name in SHELLS:
            yield from self._shell(command, depth)
        elif PYTHON_PROGRAM.fullmatch(name):
            yield from self._python(command, depth)
        elif name in PACKAGE_MANAGERS:
            yield from self._package_script(command, depth)
        elif name in PM2:
            from cronctl.deployment.launch.pm2 import pm2_applications  # it loads a parser

            for started, count in pm2_applications(command):
                yield from _multiplied(self.follow(started, depth), count, "PM2")
        elif name == "supervisord":
            yield from self._supervised(command, depth)
        elif command.words[0] == "/init":
            yield from self._s6_services(command, depth)
        elif name in KNOWN or name.endswith(".py"):
            if command.is_final:
                yield from _application(command)
        else:
            yield from self._script_or_wrapper(command, depth)

    def _script(self, script: str, shell: CommandLine, arguments: tuple[str, ...], depth: int) -> Programs:
        commands = script_commands(script, shell, arguments)
        if not commands:
            yield from _unknown(shell)
        for command in commands:
            yield from self.follow(command, depth)

    def _shell(self, command: CommandLine, depth: int) -> Programs:
        for index, word in enumerate(command.words[1:], 1):
            rest = command.words[index + 1 :]
            if SCRIPT_OPTION.fullmatch(word) and rest:
                return self._script(rest[0], command, rest[2:], depth)
            if not word.startswith("-") and word != "pipefail":
                return self._script_or_wrapper(command.running(command.words[index:]), depth, is_shell=True)
        return iter(())

    def _script_or_wrapper(self, command: CommandLine, depth: int, *, is_shell: bool = False) -> Programs:
        script = command.read(command.words[0])
        if script and (is_shell or command.name.endswith(".sh") or SHELL_SCRIPT.match(script)):
            found = list(self._script(script, command, command.words[1:], depth))
            if any(one.language for one in found) or not self._wrapped(command):
                return iter(found)
        wrapped = self._wrapped(command)
        if not wrapped:
            return _unknown(command)
        found = list(self.follow(wrapped, depth))
        if command.name == "single-beat":  # it holds a lock, as a scheduler class of one's own may
            found = [replace(one, scheduler_class=command.name) for one in found]
        return iter(found)

    def _wrapped(self, command: CommandLine) -> CommandLine | None:
        """`tini -- celery ...`, `poetry run gunicorn ...`, `wait-for db:5432 -- ./start.sh`."""
        for index, word in enumerate(command.words[1:], 1):
            name = basename(word.partition(" ")[0])
            following = command.words[index + 1 :]
            if following and basename(following[0]) in KNOWN and command.name in ("gosu", "su-exec"):
                continue  # gosu node node main.js
            if command.words[index - 1] == "--filter":
                continue  # watchfiles --filter python "python manage.py worker"
            if name in KNOWN or PYTHON_PROGRAM.fullmatch(name) or name.endswith(".sh"):
                return command.doubting(command.words[:index]).running([*shlex.split(word), *following])
        return None

    def _python(self, command: CommandLine, depth: int) -> Programs:
        words = command.words[1:]
        while words and words[0].startswith("-") and words[0] not in ("-m", "-c"):
            words = words[1:]
        if words[:1] == ("-m",) and words[1:]:
            words = words[1:]
            package = words[0].partition(".")[0]  # gunicorn.app.wsgiapp
            known = {"huey": "huey_consumer", "django": "django-admin"}.get(package, package)
            if known in KNOWN:
                return self.follow(command.running([known, *words[1:]]), depth)
        if not words or words[0] == "-c":
            return _unknown(command)
        if basename(words[0]) in KNOWN:
            return self.follow(command.running(words), depth)
        if not command.is_final:
            return iter(())
        return iter([StartedProgram(command, "python", python.PYTHON, words[0], is_script=True)])

    def _package_script(self, command: CommandLine, depth: int) -> Programs:
        folder = command.option("--prefix", "--cwd", "--dir", "-C")
        if folder:
            command = command.inside(folder)
        words = [word for word in command.words[1:] if not word.startswith("-") and word not in (folder, "run")]
        file = command.find("package.json")
        manifest = json.loads(read_text(file)) if file else {}
        scripts = manifest.get("scripts") if isinstance(manifest, dict) else None
        is_workspace = command.option("--filter", "--workspace", "-w", "-F") or command.has("-r", "--recursive")
        if words and isinstance(scripts, dict) and words[0] in scripts and not is_workspace:
            return self._script(f"{scripts[words[0]]} {shlex.join(words[1:])}", command, (), depth)
        if words and words[0].endswith((".js", ".ts")):  # bun dist/main.js
            return self.follow(command.running(["node", *words]), depth)
        wrapped = self._wrapped(command)  # pnpm exec prisma
        return self.follow(wrapped, depth) if wrapped else _unknown(command)

    def _s6_services(self, command: CommandLine, depth: int) -> Programs:
        """s6-overlay starts each service of its `user` bundle, and then the container's command."""
        bundle = command.find(f"{S6_SERVICES}/user/contents.d")
        if not bundle or not bundle.is_dir():
            yield from _unknown(command)
            return
        for service in sorted(bundle.iterdir()):
            script = command.read(f"{S6_SERVICES}/{service.name}/run")
            if script and "longrun" in (command.read(f"{S6_SERVICES}/{service.name}/type") or ""):
                yield from self._script(script, command, (), depth)
        yield from self.follow(command.running(command.words[1:]), depth)

    def _supervised(self, command: CommandLine, depth: int) -> Programs:
        settings = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=(";",))
        settings.read_string(command.read(command.option("-c", "--configuration") or "supervisord.conf") or "")
        sections = [settings[name] for name in settings if name.startswith("program:")]
        if not sections or "include" in settings:
            yield from _unknown(command)
        for section in sections:
            line = re.sub(r"%\(ENV_(\w+)\)s", r"${\1}", section.get("command", ""))
            started = command.running([command.expand(word) for word in shlex.split(line)])
            for name, value in SUPERVISED_VARIABLE.findall(section.get("environment", "")):
                started = started.setting({name: UNKNOWN if "%(" in value else value.strip("\"'")})
            is_certain = command.is_certain and section.get("autostart", "true") == "true"
            found = self.follow(replace(started, is_certain=is_certain, is_final=True, is_private=True), depth)
            yield from _multiplied(found, instances(section.get("numprocs")), "supervisord")


def _application(command: CommandLine) -> Programs:
    """One process that runs the project's own code."""
    with_value = NODE_OPTIONS_WITH_VALUE + (NODEMON_OPTIONS_WITH_VALUE if command.name == "nodemon" else ())
    given = [word for word in command.arguments(with_value) if word not in ("watch", "start")]
    if command.name.endswith(".py"):
        yield StartedProgram(command, "python", python.PYTHON, command.words[0], is_script=True)
    elif command.name in ("cronctl", "procrastinate"):
        if command.has("run", "worker"):
            entry = command.option("-a", "--app") or command.variable("PROCRASTINATE_APP")
            yield StartedProgram(command, command.name, python.PYTHON, entry, schedules=command.name)
        else:
            yield from _unknown(command)
    elif command.name == "nest":
        if command.has("start"):
            entry = command.option("--entryFile") or "/".join([*given[:1], "main"])
            yield StartedProgram(command, "nest start", NODE, entry)
    elif command.name == "next":
        yield StartedProgram(command, "next", NODE)
    elif not given or not ONE_OFF.search(given[0]):
        yield StartedProgram(command, "node", NODE, next(iter(given), None))


def _multiplied(programs: Programs, count: Replicas | None, manager: str) -> Programs:
    for found in programs:
        if count == Replicas():
            yield found
        elif count and found.instances:
            yield replace(found, title=manager, instances=found.instances.times(count), preloads=False)
        else:
            yield replace(found, title=manager, instances=None)


def _unknown(command: CommandLine) -> Programs:
    if command.is_final:
        words = [*command.earlier_words, *command.words]  # in `ROLE=worker ./a && ./b`, either may be the application
        yield StartedProgram(command.doubting(words), "a command that was not followed")
