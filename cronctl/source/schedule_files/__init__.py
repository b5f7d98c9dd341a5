"""Reads jobs from the files that a machine or a platform schedules by. A kind's module loads only for such a file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.jobs import EXEC, PassedOver
from cronctl.source.files import FileTree
from cronctl.source.spec import Found, Framework, JobSpec

TEMPLATE = r"(?:\.(?:j2|jinja2?|tmpl|tpl|template|erb|in))?"
YAML = rf"(?<!-lock)\.ya?ml{TEMPLATE}$"
CRONTAB = (
    r"(?:^|/)(?:"
    r"(?:cron\.d|cron|crontabs?)/[\w-]+"  # cron.d/shop
    r"|[\w.-]*cron(?:tab|file|job)?s?(?:[-_][\w-]+)?(?:\.(?:txt|conf|tab))?"  # crontab, shop.cron, dumps-crontab.txt
    r"|cron(?:tab)?\.(?:prod|dev|root|web|(?!example|sample|disabled|backup$)[\w-]{5,})(?:\.txt)?"  # crontab.staging
    rf"){TEMPLATE}$"
)
ENDINGS_OF_CODE = (".ts", ".tsx", ".js", ".py")  # most of a tree, so no pattern is tried on them


class FileKind(NamedTuple):
    title: str
    module: str  # its `find(tree, path, text)` yields the jobs
    path: str  # a pattern
    words: tuple[str, ...] = ("",)  # every such file holds one


KINDS = (
    FileKind("crontab", "crontab", CRONTAB),
    FileKind(
        "Kubernetes CronJob",
        "cronjob",
        rf"{YAML}|cron-?job[\w.-]*\.json$",
        ("CronJob", "jobTemplate", "/spec/schedule"),
    ),
    FileKind("systemd timers", "systemd", rf"\.timer{TEMPLATE}$", ("[Timer]", "OnCalendar")),
    FileKind("vercel.json", "vercel", r"(?:^|/)vercel\.json$", ('"crons"',)),
    FileKind("yacron", "yacron", rf"cron.*{YAML}", ("jobs:",)),
)


class ScheduleFileReader:
    title = "schedule files"

    def wants(self, path: str) -> bool:
        return not path.endswith(ENDINGS_OF_CODE) and any(re.search(kind.path, path) for kind in KINDS)

    def frameworks(self) -> Sequence[Framework[Any, Any]]:
        return [Framework(title=kind.title, trigger_words=(), find=_module(kind).find) for kind in KINDS]

    def read(self, tree: FileTree, config: Config, *, jobs_only: bool) -> Iterable[Found]:
        paths = [path for path in tree.sources() if not path.endswith(ENDINGS_OF_CODE)]
        wrapped = set()
        for kind in KINDS:
            for path in filter(re.compile(kind.path).search, paths):
                for found in _read_file(kind, tree, path):
                    if isinstance(found, JobSpec) and found.via == EXEC:  # each host's crontab has it, and it runs once
                        key = found.name, found.schedule, found.timezone
                        if key in wrapped:
                            continue
                        wrapped.add(key)
                    yield found


def _module(kind: FileKind) -> Any:
    return import_module(f"{__name__}.{kind.module}")


def _read_file(kind: FileKind, tree: FileTree, path: str) -> Iterator[Found]:
    try:
        text = tree.text(path)
        if any(word in text for word in kind.words):
            yield from _module(kind).find(tree, path, text)
    except (CronctlError, OSError) as error:
        reason = getattr(error, "strerror", None) or re.sub(rf"^{re.escape(path)}:\d+: ", "", str(error)).rstrip(".")
        what = f"a file that may hold jobs ({kind.title}) was not read: {reason}"
        yield PassedOver(file=path, line=getattr(error, "line", 1), what=what, help="correct the file")
