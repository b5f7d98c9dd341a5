"""systemd timers: a job for each calendar and interval of a `.timer`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from cronctl.jobs import PassedOver
from cronctl.schedulers import SYSTEMD
from cronctl.source.files import FileTree, line_at
from cronctl.source.schedule_files.entries import running, unless_filled_in, within_template
from cronctl.source.schedule_files.systemd_times import calendar_as_cron, span_seconds
from cronctl.source.spec import AfterBoot, Every, JobSpec, Unknown, UnknownKind

REPEATING = ("OnCalendar", "OnUnitActiveSec", "OnUnitInactiveSec")
ONCE = ("OnBootSec", "OnStartupSec", "OnActiveSec")
COMMENT = re.compile(r"(?m)^[ \t]*[#;].*")
CONTINUATION = re.compile(r"\\\n\s*")
ENTRY = re.compile(rf"(?m)^[ \t]*(?:\[(?P<section>.*)\]|(?P<key>\w+)[ \t]*=(?P<value>(?:{CONTINUATION.pattern}|.)*+))")


class Setting(NamedTuple):
    key: str
    value: str
    file: str
    line: int


def find(tree: FileTree, path: str, text: str) -> Iterator[JobSpec | PassedOver]:
    settings = _sections(path, text)["Timer"]
    for drop_in in tree.under(f"{path}.d/"):
        if drop_in.endswith(".conf"):  # backup.timer.d/override.conf
            settings += _sections(drop_in, tree.text(drop_in))["Timer"]
    triggers = _in_force(settings, *REPEATING, *ONCE)
    if not triggers:
        yield PassedOver(file=path, line=1, what="a timer with no time in its [Timer] section", help="correct the file")
    last = {setting.key: setting.value for setting in settings}
    name = posixpath.basename(path).rpartition(".timer")[0]
    command = _command(tree, posixpath.join(posixpath.dirname(path), last.get("Unit") or f"{name}.service"))
    # Beside an interval, OnBootSec only gives the first run.
    for trigger in [each for each in triggers if each.key in REPEATING] or triggers:
        schedule, zone = _schedule(trigger)
        spec = JobSpec(
            file=trigger.file,
            line=trigger.line,
            via=trigger.key,
            scheduler=SYSTEMD,
            schedule=schedule,
            timezone=zone,
            name=name,
            own_delay=span_seconds(last.get("RandomizedDelaySec", "0")) != 0,
        )
        yield running(command, within_template(text, spec))


def _sections(path: str, text: str) -> defaultdict[str, list[Setting]]:
    text = COMMENT.sub("", text)
    sections = defaultdict(list)
    section = ""
    for entry in ENTRY.finditer(text):
        if entry["key"]:
            value = CONTINUATION.sub(" ", entry["value"]).strip()
            sections[section].append(Setting(entry["key"], value, path, line_at(text, entry.start())))
        else:
            section = entry["section"]
    return sections


def _in_force(settings: list[Setting], *keys: str) -> list[Setting]:
    """The settings with these keys add up, and an empty one resets them all."""
    found: list[Setting] = []
    for setting in settings:
        if setting.key in keys and setting.value:
            found.append(setting)
        elif setting.key in keys:
            found.clear()
    return found


def _command(tree: FileTree, service: str) -> str:
    for path in (service, f"{service}.j2"):
        if tree.has(path):
            settings = _sections(path, tree.text(path))["Service"]
            return "\n".join(setting.value for setting in _in_force(settings, "ExecStart"))
    return ""


def _schedule(trigger: Setting) -> tuple[str | Every | AfterBoot | Unknown, str | None]:
    """With its zone."""
    value = unless_filled_in(trigger.value)
    if isinstance(value, Unknown):
        return value, None
    unread = Unknown(UnknownKind.UNSUPPORTED, f"cronctl does not read `{trigger.key}={value}`", written=value)
    if trigger.key == "OnCalendar":
        return calendar_as_cron(value) or (unread, None)
    seconds = span_seconds(value)
    if seconds and trigger.key in REPEATING:
        return Every(seconds), None
    if seconds is not None and trigger.key in ONCE:
        return AfterBoot(seconds), None
    return unread, None
