"""The role rules, applied to the processes that cronctl's scheduler has recorded in the database."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

from cronctl.backends.snapshot import Part, Snapshot, StoredProcess
from cronctl.backends.stores import Stores
from cronctl.deployment.processes import Process
from cronctl.deployment.rules.coverage import check_overlaps, replicated_api_jobs, scope_uncovered
from cronctl.errors import CronctlError
from cronctl.findings import Finding
from cronctl.history import longest_silence
from cronctl.jobs import Inventory, Job, Problem, Role, Scope
from cronctl.rules import JOB_UNSERVED, PROCESS_SILENT
from cronctl.schedulers import CRONCTL
from cronctl.text.words import format_duration, join_truncated, plural

# Nothing tells a crash from a scale-down by force, so one that leaves no job behind is reported for this long.
REPORTED_FOR = timedelta(minutes=5)


class SilentProcess(NamedTuple):
    process: StoredProcess
    left_jobs: list[str]  # that run nowhere now


class Fleet:
    """Which processes are alive, which are missing, and which jobs they should be running between them."""

    def __init__(self, snapshot: Snapshot, source: Inventory | None) -> None:
        self.at = snapshot.at
        self.processes = snapshot.processes or ()
        self.jobs = {job.name: job for job in snapshot.schedules or () if job.scheduler == CRONCTL.name}
        self.source = source
        self.in_source: dict[str, Job] = {}
        if source:
            self.in_source = {name: job for name, job in source.registrations() if job.scheduler == CRONCTL.name}
        self.alive = [process for process in self.processes if self._is_alive(process)]
        self.served = {name for process in self.alive for name in process.jobs}

    def silence(self, process: StoredProcess) -> timedelta:
        return self.at - process.seen

    def _is_alive(self, process: StoredProcess) -> bool:
        return not process.stopped and self.silence(process) <= timedelta(seconds=longest_silence(process.renew))

    @cached_property
    def missing(self) -> list[SilentProcess]:
        """The silent processes that nothing has replaced, and that still matter."""
        missing = []
        for process in self._unreplaced():
            left_jobs = self._left_by(process)
            if left_jobs or self.silence(process) <= REPORTED_FOR:
                missing.append(SilentProcess(process, left_jobs))
        return missing

    def _unreplaced(self) -> list[StoredProcess]:
        """A process replaces one with the same role and lanes that was last seen before it started."""
        silent_by_kind: dict[tuple[str, ...], list[StoredProcess]] = defaultdict(list)
        for process in self.processes:
            silent = silent_by_kind[process.role, *sorted(process.lanes)]
            replaced = next((earlier for earlier in silent if earlier.seen < process.started), None)
            if replaced:
                silent.remove(replaced)
            if not process.stopped and not self._is_alive(process):
                silent.append(process)
        return [process for silent in silent_by_kind.values() for process in silent]

    def _left_by(self, process: StoredProcess) -> list[str]:
        """Its jobs that run nowhere now, less those that the code has dropped since."""
        leased = {name for name in process.jobs if self._scope(name) != Scope.BOTH}
        newer = [other for other in self.alive if other.started > process.started and not leased.isdisjoint(other.jobs)]
        if newer:
            leased &= {name for other in newer for name in other.other_jobs}
        return sorted(name for name in leased - self.served if self._may_be_in_source(name))

    @property
    def _left_jobs(self) -> set[str]:
        return {name for silent in self.missing for name in silent.left_jobs}

    def _may_be_in_source(self, name: str) -> bool:
        knows_every_job = self.in_source and self.source and self.source.complete
        return name in self.in_source or not knows_every_job

    def _scope(self, name: str) -> str | None:
        job = self.jobs.get(name) or self.in_source.get(name)
        if not job:
            return None
        return job.scope

    @cached_property
    def declared(self) -> set[str]:
        """The jobs of the code that is deployed. With no process alive, that is the code that ran last."""
        names = {name for process in self.alive for name in (*process.jobs, *process.other_jobs)}
        if not self.alive and self.processes:
            last = max(self.processes, key=lambda process: process.seen)
            names = set(filter(self._may_be_in_source, (*last.jobs, *last.other_jobs)))
        return names | self._left_jobs

    @property
    def in_use(self) -> bool:
        return bool(self.processes or self.in_source)

    def findings(self) -> Iterator[Finding]:
        yield from self._process_silent()
        processes = [Process(process.name, Role(process.role)) for process in self.alive]
        inventory = self._inventory()
        uncovered = list(scope_uncovered(processes, inventory))
        yield from uncovered
        # Every job here shares its ticks, whether or not its scope is known.
        known = Inventory(jobs=inventory.jobs)
        yield from check_overlaps(processes, known)
        yield from replicated_api_jobs(processes, known)
        yield from self._job_unserved({finding.subject for finding in uncovered})

    def _inventory(self) -> Inventory:
        """The deployed jobs, as the role rules take them."""
        jobs = []
        problems = []
        for name in sorted(self.declared | self.in_source.keys()):
            scope = self._scope(name)
            if scope:
                jobs.append(Job(name=name, file="", line=0, via="job", scheduler=CRONCTL.name, scope=scope))
            else:  # no process has ever registered it, so it has no row
                problems.append(Problem(file="", reason=f"the scope of {name} is not known", may_hold_job=True))
        return Inventory(jobs=tuple(jobs), problems=tuple(problems))

    def _process_silent(self) -> Iterator[Finding]:
        for process, left_jobs in self.missing:
            detail = None
            if left_jobs:
                detail = f"it leaves {plural(len(left_jobs), 'job')} behind: {join_truncated(left_jobs)}"
            yield PROCESS_SILENT.finding(
                f"{process.role} process {process.name} has been silent for "
                f"{format_duration(self.silence(process))} and did not shut down",
                detail=detail,
                help="it was killed, is frozen or cannot reach the database: restart it",
                subject=process.name,
            )

    def _job_unserved(self, uncovered_scopes: set[str | None]) -> Iterator[Finding]:
        """What the rules for roles cannot see: a lane that no process serves."""
        if not self.alive:
            return
        for name in sorted(self.declared - self.served - self._left_jobs):
            if uncovered_scopes and self._scope(name) in (*uncovered_scopes, None):
                continue  # scope-uncovered explains it, or may
            job = self.jobs.get(name) or self.in_source.get(name)
            lane = f"the lane {job.lane}" if job and job.lane else "its lane"
            help = f"start a process that serves {lane}"
            yield JOB_UNSERVED.finding(f"{name} is registered by no live process", help=help, subject=name)

    def rows(self) -> list[dict[str, object]]:
        """For JSON, in the shape of `role check`'s processes."""
        alive = [self._row(process, "alive") for process in self.alive]
        return alive + [self._row(silent.process, "silent") for silent in self.missing]

    def _row(self, process: StoredProcess, state: str) -> dict[str, object]:
        return {
            "name": process.name,
            "role": process.role,
            "replicas": 1,
            "source": None,
            "state": state,
            "jobs": len(process.jobs),
            "id": process.id,
            "host": process.host,
            "pid": process.pid,
            "version": process.version,
            "lanes": process.lanes,
            "started": process.started,
            "seen": process.seen,
            "heartbeat_age_seconds": max(self.silence(process).total_seconds(), 0),
        }


def read_fleet(stores: Stores, inventory: Inventory | None) -> Fleet:
    """For the role part alone. An application with its own scheduler records no processes, which proves nothing."""
    snapshot = stores.snapshot(Part.SCHEDULES | Part.PROCESSES)
    fleet = Fleet(snapshot, inventory)
    if snapshot.processes is None or not fleet.in_use:
        raise CronctlError(
            f"{stores.name} has no record of processes: only cronctl's scheduler keeps one.\n"
            "For an application with a scheduler of its own, use `cronctl role check --logs`."
        )
    return fleet
