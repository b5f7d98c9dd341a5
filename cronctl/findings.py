"""What everything that judges yields."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    file: str | None
    line: int | None
    message: str
    detail: str | None = None  # the evidence
    help: str | None = None  # the next step
    subject: str | None = None  # the job, flag or process, by which cronctl.yaml can suppress it


@dataclass(frozen=True)
class Rule:
    id: str
    severity: Severity
    summary: str

    def finding(
        self,
        message: str,
        file: str | None = None,
        line: int | None = None,
        *,
        detail: str | None = None,
        help: str | None = None,
        subject: str | None = None,
    ) -> Finding:
        return Finding(self.id, self.severity, file, line, message, detail, help, subject)


@dataclass(frozen=True)
class Comment:
    """A real comment that holds `cronctl:`, as in `// cronctl: ignore[missing-flag] it is the watchdog`."""

    file: str
    line: int
    text: str  # from `cronctl:` to the end of its line, less a closing `*/`
    covers: tuple[int, int]  # first and last line: the code beside it, else the decorators or statement below it
