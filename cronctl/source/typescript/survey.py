"""The one pass over every file's bytes, which decides what is worth parsing."""

import re
from collections import defaultdict

from cronctl.source.typescript.module_graph import BOOTS
from cronctl.source.typescript.program import Program
from cronctl.source.typescript.syntax import offsets
from cronctl.source.typescript.values import Module

DECORATOR = re.compile(rb"@([\w$.]++)(?=[(<\s])")
JOB_LIKE = re.compile(rb"(?i)cron|schedul|interval|periodic|recurr|repeat|every|^(?:\w+\.)?timeout$")
SCHEDULE_LIKE = re.compile(rb"(?i)cron|schedul|every|\* \*|\d \*")
NAMED_IMPORT = re.compile(rb"""import\s+([^'";]*?)\s+from\s*['"]([^'"]+)""")
TIMER_WORDS = (b"'cron", b'"cron', b"node-cron", b"node-schedule", b"addInterval")
REPEAT_KEY = re.compile(rb"""repeat['"]?(?:\s*[:,}]|\s*=[^=])""")
NEVER_BOOT = {b"Injectable", b"Controller", b"Entity"}
ARGUMENT_BYTES = 300


class Survey:
    def __init__(self, declared: list[str]) -> None:
        self.declared = {name.encode() for name in declared}
        self.decorated: defaultdict[bytes, list[str]] = defaultdict(list)
        self.job_like: set[bytes] = set()
        self.wiring: list[str] = []
        self.cron_calls: list[str] = []
        self.queue_calls: list[str] = []
        self.commented: list[str] = []

    def note(self, path: str, data: bytes) -> bool:
        """Whether the file will surely be needed."""
        names = set(DECORATOR.findall(data))
        for name in names:
            if name not in self.decorated and (name in self.declared or JOB_LIKE.search(name)):
                self.job_like.add(name)
            self.decorated[name].append(path)
        # Each search costs a pass over the whole project, so the rarer ones hide behind two that they share.
        says_cron, says_schedule = b"cron" in data, b"chedule" in data
        lists = [
            paths
            for paths, holds in (
                (
                    self.wiring,
                    b"Module" in names or (not names & NEVER_BOOT and b"Factory." in data and BOOTS.search(data)),
                ),
                (
                    self.cron_calls,
                    b"CronJob" in data or ((says_cron or says_schedule) and any(map(data.__contains__, TIMER_WORDS))),
                ),
                (
                    self.queue_calls,
                    (says_schedule and b"upsertJobScheduler" in data)
                    or (b"repeat" in data and REPEAT_KEY.search(data)),
                ),
                (self.commented, says_cron and b"cronctl:" in data),
            )
            if holds
        ]
        for paths in lists:
            paths.append(path)
        return bool(lists) or not names.isdisjoint(self.job_like)

    def suspects(self, program: Program) -> dict[str, list[str]]:
        """For each file, the decorators in it that may declare a job. Nothing is parsed to rule the others out."""
        found = defaultdict(list)
        for name, paths in sorted(self.decorated.items()):
            for path in paths if name in self.job_like else _worth_a_look(program, name, paths):
                found[path].append(name.decode())
        return found


def _worth_a_look(program: Program, name: bytes, paths: list[str]) -> list[str]:
    """A decorator with a neutral name. One use is enough to find it, and then all of its uses are read."""
    smallest = min(paths, key=lambda path: len(program.sources[path]))
    data, word = program.sources[smallest], name.partition(b".")[0]
    home = smallest
    for names, specifier in NAMED_IMPORT.findall(data):
        if word in names and next(offsets(names, word), None) is not None:
            module = program.module(smallest, specifier.decode(errors="replace"))
            if not isinstance(module, Module):
                return paths if module.package == "@nestjs/schedule" else []
            home = module.path
    if home == smallest and b"@" + name + b"(" not in data:
        return []  # a JSDoc tag
    return [smallest, *(path for path in paths if path != smallest and _is_given_schedule(program.sources[path], name))]


def _is_given_schedule(data: bytes, name: bytes) -> bool:
    starts = offsets(data, b"@" + name)
    return any(SCHEDULE_LIKE.search(data[start : start + ARGUMENT_BYTES].partition(b")")[0]) for start in starts)
