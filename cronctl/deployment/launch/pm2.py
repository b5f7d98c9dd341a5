"""PM2's applications, from its command line or its ecosystem file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tree_sitter import Node

from cronctl.deployment.conditions import text_of
from cronctl.deployment.launch.command import ONE_PER_CORE, UNKNOWN, CommandLine, instances
from cronctl.deployment.processes import Replicas
from cronctl.errors import CronctlError
from cronctl.formats.yaml import parse_yaml
from cronctl.source.typescript.lang.syntax import children, field, parse, text

ECOSYSTEM = re.compile(r".*(?:\.config\.[cm]?js|\.json|\.ya?ml)")
WITH_VALUE = ("-i", "--instances", "-n", "--name", "--env", "--only", "--interpreter", "--max-memory-restart")


def pm2_applications(command: CommandLine) -> Iterator[tuple[CommandLine, Replicas | None]]:
    """Each with its instances. An ecosystem file that cannot be read is one unknown command."""
    given = command.arguments(WITH_VALUE)
    starts = [word for word in given if word not in ("start", "startOrRestart", "startOrReload")]
    if not starts or (command.name == "pm2" and starts == given):  # pm2 logs
        return
    command = replace(command, is_final=True, is_private=True)  # `pm2 start` leaves them running
    if not ECOSYSTEM.fullmatch(starts[0]):
        yield _started(command, starts), _instances(command.option("-i", "--instances"))
        return
    applications = _read_ecosystem(starts[0], command)
    if not applications:
        yield command.running([UNKNOWN]), Replicas()
    only = command.option("--only")
    for application in applications:
        if only and application.get("name") not in only.split(","):
            continue
        started = _started(command, f"{application['script']} {application.get('args', '')}".split())
        for key in ("env", f"env_{command.option('--env')}"):
            if isinstance(application.get(key), dict):
                started = started.setting({name: _as_text(value) for name, value in application[key].items()})
        if "cwd" in application:
            started = started.inside(str(application["cwd"]))
        yield started, _instances(_as_text(application.get("instances", "")))


def _started(command: CommandLine, words: list[str]) -> CommandLine:
    if words and re.fullmatch(r".*\.[cm]?[jt]s|.*/[\w-]+", words[0]):  # dist/main.js, and not npm
        return command.running(["node", *words])
    return command.running(words or [UNKNOWN])


def _instances(written: str | None) -> Replicas | None:
    if written in ("max", "0", "-1"):
        return ONE_PER_CORE
    return instances(written)


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def _read_ecosystem(path: str, command: CommandLine) -> list[dict[str, Any]]:
    content = (command.read(path) or "").encode()
    if path.endswith("js"):
        found = [_value(node, command) for node in _objects(parse(path, content, []))]
    else:
        try:
            found = parse_yaml(content, path)
        except CronctlError:
            return []
        if found and isinstance(found[0], dict):
            found = [found[0].get("apps", found[0])]
        if found and isinstance(found[0], list):
            found = found[0]
    return [application for application in found if isinstance(application, dict) and "script" in application]


def _objects(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type == "object":
            yield node
        waiting += reversed(children(node))


def _value(node: Node | None, command: CommandLine) -> Any:
    written = text(node)
    if node and node.type == "object":
        pairs = [child for child in children(node) if child.type == "pair"]
        values = {text(field(pair, "key")).strip("\"'"): _value(field(pair, "value"), command) for pair in pairs}
        if len(pairs) < len(children(node)):  # { ...common, script }
            values.setdefault("instances", UNKNOWN)
        return values
    if node and node.type == "array":
        return " ".join(str(_value(child, command)) for child in children(node))
    if node and node.type in ("string", "number", "true", "false", "unary_expression"):
        return written.strip("\"'")
    value = text_of(written, command.variables)  # process.env.INSTANCES || 1
    return UNKNOWN if value is None else value
