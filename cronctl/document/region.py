"""The marked region of a Markdown file, which cronctl rewrites while leaving every other byte alone."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cronctl.errors import CronctlError

BEGIN, END = "<!-- cronctl:begin -->", "<!-- cronctl:end -->"
MARKER = re.compile(r" {0,3}<!--\s*cronctl:(begin|end)\s*-->\s*")
FENCE = re.compile(r" {0,3}(?P<fence>`{3,}(?=[^`]*$)|~{3,})(?P<language>.*)", re.DOTALL)  # ```md, ~~~
TABLE_RULE = re.compile(r"[|:\s-]*-[|:\s-]*")  # | --- | ---: |
LINE = re.compile(r"[^\n]*\n|[^\n]+")
TITLE = "# Cron jobs\n"
DIFF_LINES = 20


class _Marker(NamedTuple):
    kind: str  # begin or end
    start: int  # of its line
    end: int


@dataclass(frozen=True)
class Document:
    file: Path
    text: str

    @classmethod
    def read(cls, file: Path) -> "Document":
        try:
            text = file.read_bytes().decode(errors="surrogateescape")
        except FileNotFoundError:
            return cls(file, "")
        if "\0" in text:
            raise CronctlError(f"{file} is not UTF-8 text. Save it as UTF-8.")
        return cls(file, text)

    @property
    def region(self) -> str | None:
        span = self._span()
        if span is None:
            return None
        return self.text[span]

    @property
    def line(self) -> int:
        """Of the first marker."""
        first = next(self._markers(), None)
        if first is None:
            return 1
        return self.text.count("\n", 0, first.start) + 1

    def holds(self, content: str) -> bool:
        """Line ends, padding, wrapping and escapes are a formatter's business."""
        region = self.region
        return region is not None and " ".join(_plain_lines(region)) == " ".join(_plain_lines(content))

    def difference(self, content: str) -> list[str]:
        """The first lines that `content` would remove and add."""
        from difflib import unified_diff

        changes = list(unified_diff(_plain_lines(self.region or ""), _plain_lines(content), n=0))
        del changes[:2]  # the --- and +++ headers
        lines = [f"{line[0]} {line[1:]}" for line in changes if not line.startswith("@@")]
        if len(lines) <= DIFF_LINES:
            return lines
        return [*lines[:DIFF_LINES], f"... and {len(lines) - DIFF_LINES:,} more lines"]

    def holding(self, content: str) -> "Document":
        """With `content` in its region, which is appended where there is none."""
        first_line = self.text.partition("\n")[0]
        newline = "\r\n" if first_line.endswith("\r") else "\n"
        body = f"\n{content}\n\n".replace("\n", newline)
        span = self._span()
        if span:
            return Document(self.file, self.text[: span.start] + body + self.text[span.stop :])
        before = self.text or TITLE
        if not before.endswith("\n"):
            before += newline
        appended = Document(self.file, f"{before}{newline}{BEGIN}{newline}{body}{END}{newline}")
        if appended.region is None:
            raise CronctlError(f"{self.file} ends inside a code block. Close it, so that the jobs can follow it.")
        return appended

    def save(self) -> None:
        """Atomically, through any symbolic link, and keeping the file's mode."""
        target = self.file.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
        try:
            with temporary.open("xb") as stream:
                stream.write(self.text.encode(errors="surrogateescape"))
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        except OSError as error:
            raise CronctlError(f"{self.file} could not be written, and is unchanged: {error.strerror}.") from None
        finally:
            temporary.unlink(missing_ok=True)

    def _span(self) -> slice | None:
        """Of the text between the markers."""
        markers = list(self._markers())
        if not markers:
            return None
        if [marker.kind for marker in markers] != ["begin", "end"]:
            raise CronctlError(f"{self.file} must have one {BEGIN} line and, after it, one {END} line.")
        return slice(markers[0].end, markers[1].start)

    def _markers(self) -> Iterator[_Marker]:
        """Those outside code blocks."""
        open_fence = ""
        for found in LINE.finditer(self.text):
            line = found[0].removeprefix("\ufeff")
            fence, marker = FENCE.match(line), MARKER.fullmatch(line)
            if open_fence:
                if fence and fence["fence"].startswith(open_fence) and not fence["language"].strip():
                    open_fence = ""
            elif fence:
                open_fence = fence["fence"]
            elif marker:
                yield _Marker(marker[1], found.start(), found.end())


def _plain_lines(markdown: str) -> list[str]:
    """Less what a formatter may change: blank lines, table rules, backslashes and padding."""
    lines = (line for line in markdown.split("\n") if line.strip() and not TABLE_RULE.fullmatch(line))
    return [" ".join(line.replace("\\", "").replace("|", " | ").split()) for line in lines]
