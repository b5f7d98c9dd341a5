"""The role rules, applied to the processes that cronctl's scheduler has recorded in the database."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property

from cronctl.backends.protocol import Stores
from cronctl.backends.snapshot import Part, Snapshot, StoredProcess
from cronctl.deployment.processes import Process
from cronctl.deployment.rules.coverage import check_overlaps, replicated_api_jobs, scope_uncovered
from cronctl.errors import CronctlError
from cronctl.findings import Finding
from cronctl.jobs import Inventory, Job, Problem, Role, Scope
from cronctl.rules import JOB_UNSERVED, PROCESS_SILENT
from cronctl.schedulers import CRONCTL
from cronctl.text.words import format_duration, join_truncated, plural

# Nothing tells a crash from a scale-down by force, so one that leaves no job behind is reported for this long.
REPORTED_FOR = timedelta(minutes=5)


class Fleet:
    """Which processes are alive, which are missing, and which jobs they should be running between them."""

    def __init__(self, snapshot: Snapshot, source: Inventory | None) -> None:
        self.at = snapshot.at
        self.processes = snapshot.processes or ()
        self.jobs = {job.name: job for job in snapshot.schedules or () if job.scheduler == CRONCTL.name}
        self.source = source
        self.in_source = {
            name: job for name, job in (source.registrations() if source else ()) if job.scheduler == CRONCTL.name
        }
        unstopped = [row for row in self.processes if not row.stopped]
        self.alive = [row for row in unstopped if self.silence(row) <= timedelta(seconds=2 * row.renew + 5)]
        self.served = {name for row in self.alive for name in row.jobs}

    def silence(self, row: StoredProcess) -> timedelta:
        return self.at - row.seen

    @cached_property
    def missing(self) -> list[tuple[StoredProcess, list[str]]]:
        """The silent processes that nothing has replaced, each with the jobs that it leaves behind."""
        alive, waiting = {row.id for row in self.alive}, defaultdict[object, list[StoredProcess]](list)
        for row in self.processes:
            alike = waiting[row.role, *sorted(row.lanes)]
            if replaced := next((earlier for earlier in alike if earlier.seen < row.started), None):
                alike.remove(replaced)
            if not row.stopped and row.id not in alive:
                alike.append(row)
        silent = [(row, self._left_by(row)) for rows in waiting.values() for row in rows]
        return [(row, left) for row, left in silent if left or self.silence(row) <= REPORTED_FOR]

    def _left_by(self, row: StoredProcess) -> list[str]:
        """Its jobs that run nowhere now, less those that the code has dropped since."""
        leased = {name for name in row.jobs if self._scope(name) != Scope.BOTH}
        newer = [other for other in self.alive if other.started > row.started and not leased.isdisjoint(other.jobs)]
        if newer:
            leased &= {name for other in newer for name in other.other_jobs}
        return sorted(name for name in leased - self.served if self._may_be_in_source(name))

    def _may_be_in_source(self, name: str) -> bool:
        return name in self.in_source or not (self.in_source and self.source and self.source.complete)

    def _scope(self, name: str) -> str | None:
        job = self.jobs.get(name) or self.in_source.get(name)
        return job.scope if job else None

    @cached_property
    def declared(self) -> set[str]:
        """The jobs of the code that is deployed. With no process alive, that is the code that ran last."""
        names = {name for row in self.alive for name in (*row.jobs, *row.other_jobs)}
        if not self.alive and self.processes:
            last = max(self.processes, key=lambda row: row.seen)
            names = set(filter(self._may_be_in_source, (*last.jobs, *last.other_jobs)))
        return names.union(*(left for _, left in self.missing))

    @property
    def in_use(self) -> bool:
        return bool(self.processes or self.in_source)

    def findings(self) -> Iterator[Finding]:
        for row, left in self.missing:
            yield PROCESS_SILENT.finding(
                f"{row.role} process {row.name} has been silent for "
                f"{format_duration(self.silence(row))} and did not shut down",
                detail=f"it leaves {plural(len(left), 'job')} behind: {join_truncated(left)}" if left else None,
                help="it was killed, is frozen or cannot reach the database: restart it",
                subject=row.name,
            )
        processes = [Process(row.name, Role(row.role)) for row in self.alive]
        names = sorted(self.declared | self.in_source.keys())
        jobs = tuple(
            Job(name=name, file="", line=0, via="job", scheduler=CRONCTL.name, dialect=CRONCTL.dialect, scope=scope)
            for name in names
            if (scope := self._scope(name))
        )
        # A job that no process has ever registered has no row, so its scope is not known.
        gaps = (Problem(file="", reason="", may_hold_job=True),) if len(jobs) < len(names) else ()
        uncovered = list(scope_uncovered(processes, Inventory(jobs=jobs, problems=gaps), ()))
        yield from uncovered
        yield from check_overlaps(processes, Inventory(jobs=jobs))
        yield from replicated_api_jobs(processes, Inventory(jobs=jobs))
        yield from self._unserved({finding.subject for finding in uncovered})

    def _unserved(self, uncovered: set[str | None]) -> Iterator[Finding]:
        """What the rules for roles cannot see: a lane that no process serves."""
        explained = self.served.union(*(left for _, left in self.missing))
        for name in sorted(self.declared - explained) if self.alive else ():
            if not uncovered or self._scope(name) not in (*uncovered, None):
                job = self.jobs.get(name) or self.in_source.get(name)
                lane = f"the lane {job.lane}" if job and job.lane else "its lane"
                yield JOB_UNSERVED.finding(
                    f"{name} is registered by no live process",
                    help=f"start a process that serves {lane}",
                    subject=name,
                )

    def rows(self) -> list[dict[str, object]]:
        """For JSON, in the shape of `role check`'s processes."""
        states = [*((row, "alive") for row in self.alive), *((row, "silent") for row, _ in self.missing)]
        return [
            {"name": row.name, "role": row.role, "replicas": 1, "source": None, "state": state, "jobs": len(row.jobs)}
            | {name: getattr(row, name) for name in ("id", "host", "pid", "version", "lanes", "started", "seen")}
            | {"heartbeat_age_seconds": max(self.silence(row).total_seconds(), 0)}
            for row, state in states
        ]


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
