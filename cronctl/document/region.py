"""The marked region of a Markdown file, which cronctl rewrites while leaving every other byte alone."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cronctl.errors import CronctlError

BEGIN, END = "<!-- cronctl:begin -->", "<!-- cronctl:end -->"
MARKER = re.compile(r" {0,3}<!--\s*cronctl:(begin|end)\s*-->\s*")
FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)", re.DOTALL)
TABLE_RULE = re.compile(r"[|:\s-]*-[|:\s-]*")
TITLE = "# Cron jobs\n"
DIFF_LINES = 20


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
        return span and self.text[slice(*span)]

    @property
    def line(self) -> int:
        """Of the first marker."""
        return self.text.count("\n", 0, next((start for _, start, _ in self._markers()), 0)) + 1

    def holds(self, content: str) -> bool:
        """Line ends, padding, wrapping and escapes are a formatter's business."""
        region = self.region
        return region is not None and " ".join(_plain_lines(region)) == " ".join(_plain_lines(content))

    def difference(self, content: str) -> list[str]:
        """The first lines that `content` would remove and add."""
        from difflib import unified_diff

        changes = unified_diff(_plain_lines(self.region or ""), _plain_lines(content), n=0)
        lines = [f"{line[0]} {line[1:]}" for line in list(changes)[2:] if not line.startswith("@@")]
        more = [f"... and {len(lines) - DIFF_LINES:,} more lines"] if len(lines) > DIFF_LINES else []
        return lines[:DIFF_LINES] + more

    def holding(self, content: str) -> "Document":
        """With `content` in its region, which is appended where there is none."""
        newline = "\r\n" if self.text.partition("\n")[0].endswith("\r") else "\n"
        body = f"\n{content}\n\n".replace("\n", newline)
        if span := self._span():
            return Document(self.file, self.text[: span[0]] + body + self.text[span[1] :])
        before = self.text or TITLE
        gap = newline * (1 if before.endswith("\n") else 2)
        appended = Document(self.file, f"{before}{gap}{BEGIN}{newline}{body}{END}{newline}")
        if appended.region is None:
            raise CronctlError(f"{self.file} ends inside a code block. Close it, so that the jobs can follow it.")
        return appended

    def save(self) -> None:
        """Atomically, through any symbolic link, and keeping the file's mode."""
        target = self.file.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
        try:
            with draft.open("xb") as stream:
                stream.write(self.text.encode(errors="surrogateescape"))
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        except OSError as error:
            raise CronctlError(f"{self.file} could not be written, and is unchanged: {error.strerror}.") from None
        finally:
            draft.unlink(missing_ok=True)

    def _span(self) -> tuple[int, int] | None:
        match list(self._markers()):
            case []:
                return None
            case [("begin", _, start), ("end", end, _)]:
                return start, end
        raise CronctlError(f"{self.file} must have one {BEGIN} line and, after it, one {END} line.")

    def _markers(self) -> Iterator[tuple[str, int, int]]:
        """Each marker outside a code block, with the start and end of its line."""
        fence = ""
        for found in re.finditer(r"[^\n]*\n|[^\n]+", self.text):
            line = found[0].removeprefix("\ufeff")
            if edge := FENCE.match(line):
                closes = edge[1].startswith(fence) and not edge[2].strip()
                fence = edge[1] if not fence else "" if closes else fence
            elif not fence and (marker := MARKER.fullmatch(line)):
                yield marker[1], *found.span()


def _plain_lines(markdown: str) -> list[str]:
    lines = (line for line in markdown.split("\n") if line.strip() and not TABLE_RULE.fullmatch(line))
    return [" ".join(line.replace("\\", "").replace("|", " | ").split()) for line in lines]
