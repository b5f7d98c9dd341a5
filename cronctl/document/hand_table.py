"""A job table that someone keeps by hand in the document, held against the source."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf, isclose

from cronctl.document.region import TABLE_RULE, Document
from cronctl.errors import CronctlError
from cronctl.job_names import find_jobs
from cronctl.jobs import Job
from cronctl.schedule import Timing
from cronctl.text.units import SECONDS_BY_LETTER
from cronctl.text.words import join_truncated

WHEN = re.compile(r"(?i)interval|schedule|frequency|when|cron\b(?! ?job)|every|expression")
WHAT = re.compile(r"(?i)job|task|name|method|function")
PERIOD = re.compile(r"(?:every )?(?P<count>\d+)? ?(?P<unit>s|sec|second|m|min|minute|h|hour|d|day|w|week)s?")
ADVERBS = {"hourly": "hour", "daily": "day", "nightly": "day", "weekly": "week"}
CRON = re.compile(r"[\d*][\d*/,-]*(?: \S+){4,5}")


def hand_table_differences(document: Document, jobs: Sequence[Job]) -> list[str] | None:
    """None where the document has no such table outside its markers."""
    rows = list(_rows(document.text.replace(document.region or "\0", "").removeprefix("\ufeff")))
    if not rows:
        return None
    differences, gone, uncompared = [], [], []
    listed: set[Job] = set()
    for name, when in rows:
        try:
            found = find_jobs(jobs, name)
        except CronctlError:
            gone.append(name)
            continue
        listed.update(found)
        timings = [Timing(job) for job in found]
        verdicts = {_agrees(when, timing) for timing in timings}
        if verdicts == {False}:
            differences.append(f"{name}: the table says {when}, and the source {timings[0].words}")
        elif True not in verdicts:
            uncompared.append(name)
    groups = {
        "not found in the source": gone,
        "missing from the table": [job.name for job in jobs if job not in listed],
        "schedule not compared": uncompared,
    }
    return differences + [f"{what}: {join_truncated(names)}" for what, names in groups.items() if names]


def _rows(markdown: str) -> Iterator[tuple[str, str]]:
    """The name and the schedule in each row of the tables that have a column for each."""
    for table in re.findall(r"(?m)(?:^.*\|.*\n?){3,}", markdown):
        header, rule, *lines = table.splitlines()
        titles = _cells(header)
        when = next((index for index, title in enumerate(titles) if WHEN.search(title)), None)
        what = next((index for index, title in enumerate(titles) if WHAT.search(title) and index != when), None)
        if when is None or what is None or not TABLE_RULE.fullmatch(rule) or titles[what].lower() == "jobs":
            continue  # a column "Jobs" holds counts
        for cells in map(_cells, lines):
            if len(cells) == len(titles):
                yield cells[what].removesuffix("()"), cells[when]


def _cells(line: str) -> list[str]:
    unlinked = re.sub(r"\[([^]]*)\]\([^)]*\)|\*\*(\w[^*]*)\*\*", r"\1\2", line)
    return [cell.replace("`", "").replace("\\", "").strip() for cell in unlinked.strip().strip("|").split("|")]


def _agrees(when: str, timing: Timing) -> bool | None:
    """None where either side cannot be read."""
    when = when.lower().replace("_", " ")
    if when in (timing.words.lower(), timing.job.cron):
        return True
    if CRON.fullmatch(when) and timing.schedule:
        written = Timing(replace(timing.job, cron=when)).schedule
        return written.fields == timing.schedule.fields if written else None
    period = PERIOD.fullmatch(ADVERBS.get(when, when))
    if not period or timing.period == inf:
        return None
    return isclose(int(period["count"] or 1) * SECONDS_BY_LETTER[period["unit"][0]], timing.period, rel_tol=0.01)
