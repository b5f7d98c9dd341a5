"""A command line with its environment, and the program that it turns out to be."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from posixpath import basename, join

from cronctl.deployment.processes import Replicas
from cronctl.formats.text import decode
from cronctl.formats.variables import EnvValue, Variables
from cronctl.jobs import Place

UNKNOWN = "\0"  # stands in a word for what the files do not show
MAX_WORD = 10_000
ONE = Replicas()
ONE_PER_CORE = Replicas(2, None, why="by the number of cores")
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
ASSIGNED_NAME = re.compile(r"(?<![\w${-])([A-Za-z_]\w*)=")
REFERENCE = re.compile(r"\$(?:(?P<bare>[A-Za-z_]\w*|\d)|\{(?P<name>\w+)(?:(?P<colon>:?)[-=](?P<default>[^{}]*))?\})")


@dataclass(frozen=True)
class CommandLine:
    words: tuple[str, ...]
    given: Variables  # the container's
    locate: Callable[[str], Path | None]  # the project's file for a path in the container
    assigned: Mapping[str, EnvValue] = field(default_factory=dict)  # by its image, and on the way to this command
    place: Place | None = None  # of the container's start command
    is_private: bool = False  # a variable may have been copied into it, so it may hold a secret
    earlier_words: tuple[str, ...] = ()  # of the commands before it in its script
    folder: str = "."
    is_certain: bool = True  # false on a branch that may not be taken
    is_final: bool = True  # false for a step before the application, such as a migration

    @property
    def name(self) -> str:
        return basename(self.words[0])

    def running(self, words: Sequence[str]) -> "CommandLine":
        return replace(self, words=tuple(words))

    def setting(self, values: Mapping[str, str | None]) -> "CommandLine":
        """None unsets a variable."""
        assigned = dict(self.assigned)
        for name, value in values.items():
            if value is None:
                assigned[name] = EnvValue(None, self.place, "its start command unsets it")
            elif UNKNOWN in value or "$" in value:
                note = "its start command sets it in a way that depends on the run"
                assigned[name] = EnvValue("", self.place, note, unknown=True)
            elif value != self.variable(name):  # ROLE=${ROLE:-all} leaves one that is set as it is
                assigned[name] = EnvValue(value, self.place, "in its start command", private=self.is_private)
        return replace(self, assigned=assigned)

    def doubting(self, words: Sequence[str]) -> "CommandLine":
        """For words that were not followed, such as those of `sudo ROLE=worker`: what they assign is unknown."""
        return self.setting(dict.fromkeys(ASSIGNED_NAME.findall(" ".join(words)), UNKNOWN))

    def inside(self, folder: str) -> "CommandLine":
        return replace(self, folder=join(self.folder, folder))

    def find(self, path: str) -> Path | None:
        return self.locate(join(self.folder, path)) or self.locate(path)

    def variables(self, name: str) -> EnvValue | None:
        return self.assigned.get(name) or self.given(name)

    def variable(self, name: str) -> str | None:
        found = self.variables(name)
        if found and found.unknown:
            return UNKNOWN
        return found and found.value

    def expand(self, word: str) -> str:
        """$NAME, ${NAME} and ${NAME:-default}. Any other use of $ is unknown."""

        def value(match: re.Match[str]) -> str:
            found = self.variable(match["bare"] or match["name"])
            if found is None or (match["colon"] and not found):
                return match["default"] or ""
            return found

        expanded = REFERENCE.sub(value, word).replace("$", UNKNOWN)
        return expanded if len(expanded) < MAX_WORD else UNKNOWN

    def has(self, *flags: str) -> bool:
        return any(word in flags for word in self.words)

    def option(self, *names: str) -> str | None:
        """The last of `--workers 4`, `--workers=4`, `-w 4` and `-w4`."""
        found = None
        for word, following in zip(self.words, (*self.words[1:], ""), strict=True):
            for name in names:
                if word == name:
                    found = following
                elif word.startswith(f"{name}=") or (len(name) == 2 and word.startswith(name)):
                    found = word.removeprefix(name).removeprefix("=")
        return found

    def arguments(self, with_value: Collection[str]) -> list[str]:
        """The words that are neither options nor the values of those `with_value`."""
        return [word for before, word in pairwise(self.words) if not word.startswith("-") and before not in with_value]

    def read(self, path: str) -> str | None:
        file = self.find(path)
        return read_text(file) if file else None


@dataclass(frozen=True)
class StartedProgram:
    command: CommandLine
    title: str  # "gunicorn", "celery beat"
    language: str | None = None  # None: what it runs is not known
    entry: str | None = None  # the module or script that it loads, as written
    is_script: bool = False  # the entry runs as __main__
    instances: Replicas | None = ONE  # in each container; None where that is not known
    preloads: bool = False  # it imports the entry once, and then forks
    schedules: str | None = None  # the scheduler that it is the clock of, as `celery beat` is Celery's
    scheduler_class: str | None = None
    works_for: str | None = None  # the scheduler whose queue it takes work from
    queues: str | None = None  # as -Q has them
    excluded_queues: str = ""


def instances(written: str | None) -> Replicas | None:
    """One where nothing is written."""
    if not written:
        return Replicas()
    if written.isdecimal() and len(written) < 10:
        return Replicas(int(written), int(written))
    return None


def read_text(file: Path) -> str:
    """Empty for a file that cannot be read or is no text, which leaves its program unknown."""
    try:
        with file.open("rb") as stream:
            text = decode(stream.read(1 << 20))
    except OSError:
        return ""
    if "\0" in text:
        return ""
    return text
