"""Env files in Compose's grammar.

A value is worked out only when it is asked for, so the secrets that a file leaves to the deploy are never needed.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from cronctl.errors import CronctlError
from cronctl.formats.variables import EnvValue, Variables, interpolate
from cronctl.jobs import Place

CODE_START = re.compile(r"(?:\s+|#.*)*+(?=\S)")  # ends past any blanks and comments
# export NAME=plain, NAME="double", NAME: 'single', or a bare NAME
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


class EnvEntry(NamedTuple):
    offset: int
    line: int
    template: str | None  # None: a bare name, which passes on the value from outside


class EnvFile:
    """With `raw`, as for `docker run --env-file`, quotes and dollars are part of a value.

    A line that is no entry is refused, as by Compose. With `warnings` it is skipped, as by the dotenv libraries.
    """

    def __init__(self, text: str, file: str, *, raw: bool = False, warnings: list[str] | None = None) -> None:
        self.file = file
        self.entries: dict[str, list[EnvEntry]] = {}
        pattern = RAW_ENTRY if raw else ENTRY
        line = 1
        start = 0
        code = CODE_START.match(text)
        while code:
            line += text.count("\n", start, code.end())
            start = code.end()
            match = pattern.match(text, start)
            if match:
                self.entries.setdefault(match["name"], []).append(EnvEntry(start, line, _template(match)))
                end = match.end()
            elif warnings is None:
                raise CronctlError(f"{file}:{line}: expected NAME=value, with any quote closed.")
            else:
                warnings.append(f"{file}:{line}: skipped what is not NAME=value. Compose would refuse this file.")
                end = text.find("\n", start) + 1 or len(text)
            code = CODE_START.match(text, end)


def _template(match: re.Match[str]) -> str | None:
    """The value as `interpolate` takes it, so with each literal dollar doubled."""
    if match.re is RAW_ENTRY:
        return match["raw"] and match["raw"].replace("$", "$$")
    if match["double"] is not None:
        return ESCAPE.sub(lambda escape: ESCAPED[escape[1]], match["double"])
    if match["single"] is not None:
        return match["single"].replace("\\'", "'").replace("$", "$$")
    if match["plain"] is not None:
        return match["plain"].partition(" #")[0].rstrip()
    return None


class EnvFiles:
    """Files in order. A later entry wins; its references see `outside` first, and then the entries above it.

    An EnvValue stands for a file that is not here, which may set anything.
    """

    def __init__(self, files: Sequence[EnvFile | EnvValue], outside: Variables) -> None:
        self._files = files
        self._outside = outside
        self._cache: dict[tuple[int, int], EnvValue | None] = {}

    def get(self, name: str) -> EnvValue | None:
        return self._last_before(name, len(self._files), 0)

    def get_outside_first(self, name: str) -> EnvValue | None:
        return self._outside(name) or self.get(name)

    def _last_before(self, name: str, file_index: int, offset: int) -> EnvValue | None:
        """From the entries above this offset in this file, and from the files before it."""
        for index, file in reversed(list(enumerate(self._files[: file_index + 1]))):
            if isinstance(file, EnvValue):
                return file
            entries = file.entries.get(name, [])
            visible = len(entries)
            if index == file_index:
                visible = bisect_left(entries, offset, key=lambda entry: entry.offset)
            if visible:
                entry = entries[visible - 1]
                return self._evaluate(name, index, Place(file.file, entry.line), entry)
        return None

    def _evaluate(self, name: str, file_index: int, place: Place, entry: EnvEntry) -> EnvValue | None:
        def variables(other: str) -> EnvValue | None:
            return self._outside(other) or self._last_before(other, file_index, entry.offset)

        key = file_index, entry.offset
        if key not in self._cache:
            if entry.template is not None:
                self._cache[key] = interpolate(entry.template, place, variables)
            else:
                passed_on = variables(name)
                self._cache[key] = passed_on and passed_on._replace(place=passed_on.place or place)
        return self._cache[key]
