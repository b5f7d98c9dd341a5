"""The one pass over every file's bytes, which decides what is worth parsing."""

import re
from collections import defaultdict

from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.syntax import offsets
from cronctl.source.typescript.lang.values import Module
from cronctl.source.typescript.nest.module_graph import boots

DECORATOR = re.compile(rb"@([\w$.]++)(?=[(<\s])")
JOB_LIKE = re.compile(rb"(?i)cron|schedul|interval|periodic|recurr|repeat|every|^(?:\w+\.)?timeout$")
SCHEDULE_LIKE = re.compile(rb"(?i)cron|schedul|every|\* \*|\d \*")
# Each of these costs a pass over the whole project, and is quickest where it starts with a rare letter.
JOB = re.compile(rb"Job(?:(?<=CronJob)|(?<=scheduleJob)|Scheduler)")
CRON = re.compile(rb"""cron(?:ctl:|(?<=['"]cron)|(?<=node-cron))""")  # a comment for cronctl, or a package's name
INTERVAL = re.compile(rb"Interval(?<=[td]Interval)")
REPEAT_KEY = re.compile(rb"""peat(?<=repeat)['"]?(?:\s*[:,}]|\s*=[^=])""")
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
        self.intervals: list[str] = []

    def note(self, path: str, data: bytes) -> bool:
        """Whether the file will surely be needed."""
        names = set(DECORATOR.findall(data))
        for name in names:
            if name not in self.decorated and (name in self.declared or JOB_LIKE.search(name)):
                self.job_like.add(name)
            self.decorated[name].append(path)
        says_job, says_cron, says_interval = JOB.search(data), CRON.search(data), INTERVAL.search(data)
        if says_interval:
            self.intervals.append(path)
        lists = []
        if b"Module" in names or (names.isdisjoint(NEVER_BOOT) and boots(data)):
            lists.append(self.wiring)
        if says_job or says_cron or (says_interval and b"addInterval" in data):
            lists.append(self.cron_calls)
        if (says_job and b"upsertJobScheduler" in data) or REPEAT_KEY.search(data):
            lists.append(self.queue_calls)
        if says_cron and b"cronctl:" in data:
            lists.append(self.commented)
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
    if module := next(program.imports_of(smallest, word), None):
        if not isinstance(module, Module):
            return paths if module.package == "@nestjs/schedule" else []
    elif b"@" + name + b"(" not in data:
        return []  # a JSDoc tag
    return [smallest, *(path for path in paths if path != smallest and _is_given_schedule(program.sources[path], name))]


def _is_given_schedule(data: bytes, name: bytes) -> bool:
    starts = offsets(data, b"@" + name)
    return any(SCHEDULE_LIKE.search(data[start : start + ARGUMENT_BYTES].partition(b")")[0]) for start in starts)
