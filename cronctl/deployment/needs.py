"""What `scope` tells of plain NestJS jobs: which belong in every server, and which are the mark of a worker."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from cronctl.deployment.code import Code
from cronctl.deployment.firings import JobRuns, Unit, count_of
from cronctl.jobs import Job
from cronctl.runs import Runs

if TYPE_CHECKING:
    from cronctl.effects.placement import Memory, Placement

WORKER_NAME = re.compile(r"(?i)worker|queue|consumer|processor|cron|job|schedul|migrat|seed")


class Needs:
    """The calls are followed only when a rule asks, since that takes seconds in a large project."""

    def __init__(self, jobs: Sequence[JobRuns], units: Sequence[Unit], code: Code | None) -> None:
        self.jobs = jobs
        self.units = [unit for unit in units if unit.process.replicas.most != 0]
        self.code = code

    def belongs_in_each_server(self, job: Job) -> bool:
        """It has no shared write, and keeps up memory for requests or measures its process.

        A broadcast to sockets does not count: with an adapter, each server's reaches every client.
        """
        placement = self._placement(job)
        return bool(placement and placement.side == "requests" and all(one.by_request for one in placement.feeds))

    def explained(self, runs: JobRuns) -> Runs:
        """Says why several runs a tick are no finding."""
        counted = runs.runs
        if count_of(runs.sure).may_be_several and self.belongs_in_each_server(runs.job):
            return replace(counted, why=f"each server needs its own run: {counted.why}")
        return counted

    def left_stale(self, runs: JobRuns) -> "tuple[Memory, list[Unit]] | None":
        """Memory that requests cannot load themselves, and the servers in which the job does not refresh it."""
        job = runs.job
        firing = {one.name for one in runs.firings}
        servers = [unit for unit in self.units if unit.process.name not in firing and self._serves(unit, job)]
        placement = self._placement(job) if servers else None
        if not placement or placement.side != "requests":
            return None
        memories = [memory for memory in placement.feeds if memory.by_request and not memory.fills_itself]
        servers = [unit for unit in servers if not self._is_worker(unit)]
        return (memories[0], servers) if memories and servers else None

    def _serves(self, unit: Unit, job: Job) -> bool:
        """It starts a Nest server that loads the job's file."""
        code = self.code
        if not code or not is_plain_nest(job):
            return False
        entries = unit.entries(code)
        if not unit.program.command.words and unit.container.is_main_image:
            entries = code.nest_entries
        return bool(entries) and all(
            ".listen(" in code.texts[entry] and code.path_of(job.file) in code.loaded_by(entry) for entry in entries
        )

    def _is_worker(self, unit: Unit) -> bool:
        """A worker often starts the same main.ts as the servers, and gets no requests."""
        if WORKER_NAME.search(unit.process.name):
            return True
        own = [runs.job for runs in self.jobs if any(one.name == unit.process.name for one in runs.firings)]
        placements = filter(None, map(self._placement, own))
        return not unit.process.replicas.may_be_several and any(one.writes_shared for one in placements)

    def _placement(self, job: Job) -> "Placement | None":
        return self._placements.get(id(job)) if is_plain_nest(job) else None

    @cached_property
    def _placements(self) -> "dict[int, Placement]":
        from cronctl.effects.analysis import place_jobs

        if not self.code:
            return {}
        placements = place_jobs([runs.job for runs in self.jobs], self.code.project, self.code.config.scope, ())
        return {id(placement.job): placement for placement in placements}


def is_plain_nest(job: Job) -> bool:
    return job.via in ("@Cron", "@Interval", "@Timeout") and not job.scope
