"""Env files in Compose's grammar.

A value is worked out only when it is asked for, so the secrets that a file leaves to the deploy are never needed.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cronctl.deployment.files import Files, shown
from cronctl.deployment.interpolation import interpolate, shell
from cronctl.deployment.processes import Setting, Variables
from cronctl.errors import CronctlError
from cronctl.jobs import Place

BLANK = re.compile(r"(?:\s+|#.*)*+")
ENTRY = re.compile(
    r"""(?:export[ \t]+)?(?P<name>[\w.\[\]-]*+)[^\S\n]*+
        (?: \n | \Z | [=:][^\S\n]*+
            (?: "(?P<double>(?:[^"\\]|\\[\s\S])*+)" | '(?P<single>(?:[^'\\]|\\[\s\S])*+)'
              | (?!["'])(?P<plain>.*) ) )""",
    re.VERBOSE,
)
RAW_ENTRY = re.compile(r"(?P<name>[^\s=]+)(?:=(?P<raw>[^\r\n]*)|\r?\n|\Z)")
ESCAPE = re.compile(r"""\\([abfnrtv$"\\])""")
ESCAPED = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True)) | {"$": "$$"}


class Entry(NamedTuple):
    offset: int
    line: int
    template: str | None  # None: a bare name, which passes on the value from outside


class EnvFile:
    """With `raw`, as for `docker run --env-file`, quotes and dollars are part of a value.

    A line that is no entry is refused, as by Compose. With `warnings` it is skipped, as by the dotenv libraries.
    """

    def __init__(self, text: str, file: str, *, raw: bool = False, warnings: list[str] | None = None) -> None:
        self.file = file
        self.entries: dict[str, list[Entry]] = {}
        position, line, counted = 0, 1, 0
        while (blank := BLANK.match(text, position)) and (start := blank.end()) < len(text):
            line, counted = line + text.count("\n", counted, start), start
            if match := (RAW_ENTRY if raw else ENTRY).match(text, start):
                self.entries.setdefault(match["name"], []).append(Entry(start, line, _template(match)))
                position = match.end()
            elif warnings is None:
                raise CronctlError(f"{file}:{line}: expected NAME=value, with any quote closed.")
            else:
                warnings.append(f"{file}:{line}: skipped what is not NAME=value. Compose would refuse this file.")
                position = text.find("\n", start) + 1 or len(text)

    @classmethod
    def read(cls, path: Path, files: Files, *, raw: bool = False) -> "EnvFile":
        return cls(files.text(path), shown(path), raw=raw)


def _template(match: re.Match[str]) -> str | None:
    if match.re is RAW_ENTRY:
        return match["raw"] and match["raw"].replace("$", "$$")
    if match["double"] is not None:
        return ESCAPE.sub(lambda escape: ESCAPED[escape[1]], match["double"])
    if match["single"] is not None:
        return match["single"].replace("\\'", "'").replace("$", "$$")
    return None if match["plain"] is None else match["plain"].partition(" #")[0].rstrip()


class EnvFiles:
    """Files in order. A later entry wins; its references see `outside` first, and then the entries above it.

    A Setting stands for a file that is not here, which may set anything.
    """

    def __init__(self, files: Sequence[EnvFile | Setting], outside: Variables) -> None:
        self._files, self._outside = files, outside
        self._known: dict[tuple[int, int], Setting | None] = {}

    def own(self, name: str) -> Setting | None:
        return self._above(name, len(self._files), 0)

    def under_outside(self, name: str) -> Setting | None:
        return self._outside(name) or self.own(name)

    def _above(self, name: str, last: int, offset: int) -> Setting | None:
        for index in reversed(range(min(last + 1, len(self._files)))):
            if isinstance(file := self._files[index], Setting):
                return file
            entries = file.entries.get(name, [])
            count = bisect_left(entries, (offset,)) if index == last else len(entries)
            if count:
                return self._value(name, index, Place(file.file, entries[count - 1].line), entries[count - 1])
        return None

    def _value(self, name: str, index: int, place: Place, entry: Entry) -> Setting | None:
        def variables(other: str) -> Setting | None:
            return self._outside(other) or self._above(other, index, entry.offset)

        key = index, entry.offset
        if key not in self._known:
            if entry.template is not None:
                self._known[key] = interpolate(entry.template, place, variables)
            else:
                found = variables(name)
                self._known[key] = found and found._replace(place=found.place or place)
        return self._known[key]


def application_variables(paths: Sequence[Path], files: Files) -> EnvFiles:
    """Env files that the application or its launcher reads, and not Compose."""
    return EnvFiles([EnvFile(files.text(path), shown(path), warnings=files.warnings) for path in paths], shell)
