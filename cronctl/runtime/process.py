"""What every part of one scheduler shares."""

import os
import socket
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from threading import Semaphore
from uuid import uuid4

from cronctl.config import Config
from cronctl.db.connecting import SQLITE, choose_url
from cronctl.db.database import Database, Timeouts
from cronctl.db.declarations import JobRecord
from cronctl.db.outcomes import ProcessKind
from cronctl.db.processes import ProcessRecord
from cronctl.db.registry import register
from cronctl.runtime.clock import Clock
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import log
from cronctl.runtime.write_lock import WriteLock
from cronctl.version import __version__


def open_scheduler_database(option: str | None, config: Config) -> Database:
    """With timeouts that leave room for another try at a renewal. On SQLite, waiting for the lock is routine."""
    url = choose_url(option, config)
    timeout = min(max(config.lease.renew / 2, 5), 15)
    lock_timeout = timeout if url.startswith(SQLITE) else 0.5
    timeouts = Timeouts(lock=lock_timeout, statement=timeout, idle=timeout)
    return Database(url, timeouts=timeouts, pool_size=config.scheduler.connections + 1)


def disabled_flags(config: Config) -> set[str]:
    return {entry.strip() for entry in os.environ.get(config.roles.disabled, "").split(",")} - {""}


@dataclass(kw_only=True)
class SchedulerProcess:
    kind: ProcessKind
    role: str
    config: Config
    database: Database
    jobs: Sequence[LoadedJob]
    capacities: Mapping[str, int]  # of the lanes that it serves
    other_jobs: Collection[str] = ()
    clock: Clock = field(default_factory=Clock)
    id: str = field(default_factory=lambda: str(uuid4()))
    stopping: bool = False
    exits_after_run: bool = False  # which ends any thread that a cancelled run has left
    write_lock: WriteLock = field(default_factory=WriteLock)  # on SQLite

    def __post_init__(self) -> None:
        flags_off = disabled_flags(self.config)
        flagged = [job for job in self.jobs if job.declaration.flag]
        self.disabled = {job.name for job in flagged if "*" in flags_off or job.declaration.flag in flags_off}
        self.owner_prefix = f"{self.role}:{self.id}:{str(uuid4())[:-12]}"
        self._owner_numbers = count()
        self.connections = {lane: Semaphore(self.config.scheduler.connections) for lane in self.capacities}
        # A healthy lease never has less than `slack` left. A run is told to stop with a quarter of that to go, and a
        # transaction of a frozen run ends within half of it.
        slack = self.config.lease.ttl - self.config.lease.renew
        self.trust_seconds = self.config.lease.ttl - slack / 4
        self.job_timeouts = Timeouts(lock=0, statement=0, idle=slack / 2)

    def new_owner(self) -> str:
        """Its last part has the form of a UUID, and is counted, since asking the system for random bytes is slow."""
        return f"{self.owner_prefix}{next(self._owner_numbers):012x}"

    def register(self) -> None:
        record = ProcessRecord(
            id=self.id,
            kind=self.kind,
            role=self.role,
            host=socket.gethostname(),
            pid=os.getpid(),
            version=__version__,
            lanes=sorted(self.capacities),
            jobs=[job.name for job in self.jobs],
            other_jobs=sorted(self.other_jobs),
            disabled_jobs=sorted(self.disabled),
            modules=sorted({job.module for job in self.jobs}),
            renew=self.config.lease.renew,
            application=self.config.scheduler.application,
        )
        for warning in register(self.database, record, list(self.records.values())):
            log.warning(warning)

    @cached_property
    def records(self) -> dict[str, JobRecord]:
        return {job.name: self._record_of(job) for job in self.jobs}

    def _record_of(self, job: LoadedJob) -> JobRecord:
        return JobRecord(
            name=job.name,
            kind=ProcessKind.EXEC if self.kind is ProcessKind.EXEC else ProcessKind.SCHEDULER,
            scope=job.declaration.scope.value,
            flag=job.declaration.flag,
            lane=job.lane,
            schedule=job.declaration.schedule,
            timezone=job.declaration.timezone,
            spread=job.spread,
            timeout=job.declaration.timeout,
            disabled_by_environment=job.name in self.disabled,
            module=job.module,
        )
