"""yacron's `jobs`, over its `defaults`."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from cronctl.formats.nodes import Node, parse_nodes
from cronctl.jobs import State
from cronctl.schedulers import YACRON
from cronctl.source.files import FileTree
from cronctl.source.schedule_files.entries import running, unless_filled_in
from cronctl.source.spec import AfterBoot, JobSpec, Unknown

KEYS = ("minute", "hour", "dayOfMonth", "month", "dayOfWeek")


def find(tree: FileTree, path: str, text: str) -> Iterator[JobSpec]:
    documents, _ = parse_nodes(text.encode(), path)
    for document in documents:
        if "jobs" in document and document["jobs"].is_list:  # a CI workflow's are a mapping
            for entry in document["jobs"].items():
                if all(key in entry for key in ("name", "command", "schedule")):
                    yield _job(entry, document["defaults"])


def _job(entry: Node, defaults: Node) -> JobSpec:
    def option(key: str) -> Node:
        return entry[key] or defaults[key]

    zone = option("timezone").text
    if not zone and option("utc").is_on(default=True):
        zone = "UTC"
    spec = JobSpec(
        file=entry.file,
        line=entry["schedule"].line,
        via="yacron",
        scheduler=YACRON,
        schedule=_schedule(entry["schedule"]),
        timezone=unless_filled_in(zone) or None,
        name=entry["name"].text,
    )
    timeout = option("executionTimeout").text
    if timeout.replace(".", "", 1).isdecimal():
        spec = replace(spec, timeout_seconds=float(timeout))
    if not option("enabled").is_on(default=True):
        spec = replace(spec, state=State.DISABLED, condition="enabled: false")
    command = entry["command"]
    if command.is_list:
        return running(shlex.join(word.text for word in command.items()), spec)
    return running(command.text, spec)


def _schedule(schedule: Node) -> str | AfterBoot | Unknown:
    if schedule.is_mapping:
        return unless_filled_in(" ".join(schedule[key].text or "*" for key in KEYS))
    if schedule.text == "@reboot":
        return AfterBoot(0)
    return unless_filled_in(schedule.text)
