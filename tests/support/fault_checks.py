"""What the jobs of a fault run wrote, held against cronctl's history and what `status` said meanwhile."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

CATCH_UP = 2  # seconds
INVOICE_PERIOD = 10
# For so long a lost tick may go unreported: a claim gets 5 s, and a dead holder's lease has to go stale.
PATIENCE = 5.5


class Line(NamedTuple):
    event: str  # began, worked or failed. Only invoices write the last two
    job: str
    tick: float
    attempt: int
    fence: int
    at: float

    @classmethod
    def parse(cls, text):
        event, job, tick, attempt, fence, at = text.split()
        return cls(event, job, float(tick), int(attempt), int(fence), float(at))

    @property
    def is_every_second(self):
        return self.job.startswith(("note", "pay"))


class StatusSample(NamedTuple):
    at: float
    errors: set  # the rule and subject of each

    def reports(self, job):
        return any(subject == job or rule == "scope-uncovered" for rule, subject in self.errors)


def period(job):
    return {"invoice": INVOICE_PERIOD, "moved": 2}.get(job.partition("_")[0], 1)


@dataclass
class Evidence:
    lines: list
    history: list
    samples: list
    deploys: int

    @property
    def starts(self):
        return [line for line in self.lines if line.event == "began"]

    def violations(self):
        starts = self.starts
        attempts = Counter((line.job, line.tick, line.attempt) for line in starts)
        runs = {(run.job, run.fence): run for run in self.history if run.fence}
        written = {(line.job, line.fence) for line in starts}
        succeeded = [run for run in runs.values() if run.outcome == "succeeded"]
        final_attempts = {(run.job, run.tick.timestamp()): run.attempt for run in succeeded if run.tick}
        accounts = self.accounts()
        return {
            "Attempts started twice": sum(count > 1 for count in attempts.values()),
            "Attempts after a success": sum(
                attempt > final_attempts.get((job, tick), attempt) for job, tick, attempt in attempts
            ),
            "Ticks started early": sum(line.at < line.tick for line in starts),
            "Fences used twice": len(starts) - len(written),
            "Runs without their record": sum(
                not is_record_of(runs.get((line.job, line.fence)), line) for line in starts
            ),
            "Successes that no job wrote": sum((run.job, run.fence) not in written for run in succeeded),
            "Due ticks without a record": sum(tick not in accounts for tick in self.due_ticks()),
            "Ticks with two records": sum(count > 1 for count in accounts.values()),
            "Changes of schedule that no deploy made": self.changes_of_schedule() - self.deploys,
            "Lost ticks that `status` did not report": sum(not reported for reported in self.lost_ticks().values()),
        }

    def coverage(self):
        ticks = Counter()
        for run in self.history:
            ticks[run.outcome] += run.ticks
        return {
            "Due ticks": len(self.due_ticks()),
            "Runs": len(self.starts),
            "Missed ticks": ticks["missed"],
            "Skipped ticks": ticks["skipped"],
            "Lost or interrupted runs": ticks["lost"] + ticks["interrupted"],
            "Cancelled runs": ticks["cancelled"],
            "Retries": sum(run.attempt > 1 and not run.requested_by for run in self.history if run.fence),
            "Triggered runs": sum(bool(run.requested_by) for run in self.history),
            "Latest ticks that stood lost while `status` looked": len(self.lost_ticks()),
        }

    def accounts(self):
        """How many records each tick has: first attempts, and stretches."""
        accounts = Counter()
        for run in self.history:
            if run.last_tick:
                ticks = range(int(run.tick.timestamp()), int(run.last_tick.timestamp()) + 1, period(run.job))
                assert len(ticks) == run.ticks
                accounts.update((run.job, tick) for tick in ticks)
            elif run.tick and run.attempt == 1:
                accounts[run.job, run.tick.timestamp()] += 1
        return accounts

    def due_ticks(self):
        """From each job's first start to its last, by plain arithmetic."""
        ticks = defaultdict(list)
        for line in self.starts:
            if line.job != "moved" and line.tick.is_integer():  # an extra run has the time of its trigger
                ticks[line.job].append(int(line.tick))
        return [(job, tick) for job, own in ticks.items() for tick in range(min(own), max(own) + 1, period(job))]

    def changes_of_schedule(self):
        """Beyond the deploys' own. While two releases both claim, nearly every tick is one."""
        ticks = sorted(line.tick for line in self.starts if line.job == "moved")
        return max(sum(earlier % 2 != later % 2 for earlier, later in pairwise(ticks)), self.deploys)

    def lost_ticks(self):
        """Each invoice tick that stood lost, as its job's latest, for longer than PATIENCE: whether it was reported."""
        lines = defaultdict(list)
        for line in self.lines:
            if line.job.startswith("invoice"):
                lines[line.job].append(line)
        skipped = {(run.job, run.tick.timestamp()) for run in self.history if run.outcome == "skipped"}
        lost = {}
        for job, own in lines.items():
            first = min(line.tick for line in own)
            for sample in self.samples:
                tick = round(sample.at - (sample.at - first) % INVOICE_PERIOD)
                since = lost_since([line for line in own if line.tick >= tick and line.at <= sample.at], tick)
                if tick >= first and since and sample.at > since + PATIENCE and (job, tick) not in skipped:
                    lost[job, tick] = lost.get((job, tick), True) and sample.reports(job)
        return lost


def lost_since(lines, tick):
    if not lines:
        return tick + CATCH_UP
    if any(line.event == "worked" for line in lines):
        return None
    return lines[0].at


def is_record_of(run, line):
    if run is None or run.attempt != line.attempt:
        return False
    return run.tick is None or run.tick.timestamp() == line.tick
