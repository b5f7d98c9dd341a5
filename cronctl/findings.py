"""What everything that judges yields, and how a project changes a level or suppresses a finding."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from posixpath import normpath

from cronctl.text.words import plural

# cronctl: ignore[missing-flag, two-instances] - the reason
DIRECTIVE = re.compile(r"cronctl:\s*ignore\b\s*(?:\[(?P<rules>[^\]]*)\])?[\s:\u2013\u2014-]*(?P<reason>.*)")
OFF = "off"
JOBS = "{jobs}"  # in a message, for the name or number of the jobs that are not suppressed


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True)
class AffectedJob:
    name: str
    file: str
    line: int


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
    jobs: tuple[AffectedJob, ...] = ()  # those that one cause hits; each can be suppressed by itself

    def at(self, job: AffectedJob) -> "Finding":
        """As a suppression of that one job sees it."""
        return replace(self, file=job.file, line=job.line, subject=job.name, jobs=(job,))

    def for_jobs(self, jobs: Sequence[AffectedJob]) -> "Finding":
        """As it is reported. One with no place of its own stands at its first job."""
        finding = replace(self, jobs=tuple(jobs))
        if jobs and not self.file:
            finding = replace(finding, file=jobs[0].file, line=jobs[0].line)
        if len(jobs) == 1:
            name = jobs[0].name
            return replace(finding, message=self.message.replace(JOBS, name), subject=self.subject or name)
        return replace(finding, message=self.message.replace(JOBS, plural(len(jobs), "job")))

    @property
    def identity(self) -> tuple[str | None, ...]:
        """What a baseline knows it by, for at most one job. Lines are left out, since any edit moves them."""
        if self.jobs:
            return self.rule, self.severity, self.jobs[0].name
        return self.rule, self.severity, self.file, self.subject or self.message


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

    def suppressions(self) -> list["Suppression"]:
        """One for each rule that it names; one with an empty rule where it names none."""
        match = DIRECTIVE.match(self.text)
        if not match:
            return []
        rules = dict.fromkeys(rule.strip() for rule in (match["rules"] or "").split(","))
        return [Suppression(rule, match["reason"].strip(), comment=self) for rule in rules]


@dataclass(frozen=True)
class Suppression:
    """A comment, or an entry of `lint.ignore`, that accepts a finding. Without a reason it accepts nothing."""

    rule: str
    reason: str
    comment: Comment | None = None
    name: str | None = None
    file: str | None = None
    base: str = "."  # the way from cronctl.yaml's folder to the one that findings are relative to

    def covers(self, finding: Finding) -> bool:
        if finding.rule != self.rule or not self.reason:
            return False
        if self.comment:
            first, last = self.comment.covers
            return finding.file == self.comment.file and first <= (finding.line or 0) <= last
        if self.name and not _matches(finding.subject, self.name):
            return False
        if not self.file:
            return True
        path = finding.file and normpath(f"{self.base}/{finding.file}")
        pattern = normpath(self.file)
        return pattern == "." or _matches(path, pattern) or _matches(path, f"{pattern}/*")


def _matches(text: str | None, pattern: str) -> bool:
    """Only `*` and `?` are special: brackets are common in the names of folders and jobs."""
    return text is not None and fnmatchcase(text, pattern.replace("[", "[[]"))


class Suppressions:
    def __init__(self, suppressions: Iterable[Suppression]) -> None:
        self.all = list(suppressions)
        self._from_config = [suppression for suppression in self.all if not suppression.comment]
        self._by_line: dict[tuple[str | None, int | None], list[Suppression]] = defaultdict(list)
        for suppression in self.all:
            if suppression.comment:
                first, last = suppression.comment.covers
                for line in range(first, last + 1):
                    self._by_line[suppression.comment.file, line].append(suppression)

    def covering(self, finding: Finding) -> list[Suppression]:
        """The comments first, then the entries of cronctl.yaml."""
        candidates = (*self._by_line.get((finding.file, finding.line), ()), *self._from_config)
        return [suppression for suppression in candidates if suppression.covers(finding)]


@dataclass(frozen=True)
class JudgedFindings:
    findings: list[Finding]  # errors first
    suppressed: list[tuple[Finding, Suppression]]

    def count(self, severity: Severity) -> int:
        return sum(finding.severity is severity for finding in self.findings)

    def fails(self, *, strict: bool) -> bool:
        if strict:
            return bool(self.findings)
        return self.count(Severity.ERROR) > 0


def judge(
    findings: Iterable[Finding], suppressions: Suppressions, levels: Mapping[str, str], baseline: Iterable[Finding] = ()
) -> JudgedFindings:
    """Gives each finding the project's level, and sets aside those that it suppresses or that its baseline has."""
    verdict = JudgedFindings([], [])
    known = Counter(part.identity for finding in baseline for part in _parts(finding))

    def accepted_by(finding: Finding, part: Finding) -> Suppression | None:
        covering = suppressions.covering(finding) or suppressions.covering(part)
        if covering:
            return covering[0]
        if known[part.identity]:
            known[part.identity] -= 1  # a second one like it is new
            return Suppression(finding.rule, "it is in the baseline")
        return None

    for found in dict.fromkeys(findings):
        level = levels.get(found.rule, found.severity)
        if level == OFF:
            continue
        finding = replace(found, severity=Severity(level))
        jobs_by_suppression: dict[Suppression | None, list[AffectedJob]] = defaultdict(list)
        for part in _parts(finding):
            jobs_by_suppression[accepted_by(finding, part)] += part.jobs
        for suppression, jobs in jobs_by_suppression.items():
            if suppression:
                verdict.suppressed.append((finding.for_jobs(jobs), suppression))
            else:
                verdict.findings.append(finding.for_jobs(jobs))
    verdict.findings.sort(key=lambda finding: finding.severity is not Severity.ERROR)
    return verdict


def _parts(finding: Finding) -> list[Finding]:
    return [finding.at(job) for job in finding.jobs] or [finding]
