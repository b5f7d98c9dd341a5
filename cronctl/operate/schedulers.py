"""The state of the jobs in another scheduler's store, and what needs a person. The rules are the same for all."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property

from cronctl import rules
from cronctl.backends.protocol import SchedulerStore
from cronctl.backends.snapshot import LatestRun, Lock, LockState, Part, ScheduleState, StoredSchedule
from cronctl.findings import Finding, Severity
from cronctl.history import SENT
from cronctl.jobs import Inventory, Job, State
from cronctl.operate.drift import find_drift
from cronctl.operate.job_findings import (
    failing_finding,
    overdue_finding,
    unknown_of_long_runs,
)
from cronctl.operate.queues import IF_STALLED, check_contents, why_overdue
from cronctl.operate.stored_jobs import names_of
from cronctl.text.words import format_duration, join_truncated, plural

BLOCKED_TOO_LONG = timedelta(hours=1)  # for a tick behind a run that is still going
LONGEST_WAIT = timedelta(minutes=5)  # for a run in its queue
MADE_UP_AT_BOOT = timedelta(minutes=10)  # procrastinate defers a tick that is no older, so such a job has a row


class JobCondition(StrEnum):
    OVERDUE = "overdue"
    FAILING = "failing"
    PAUSED = "paused"
    UNKNOWN = "unknown"  # when it is due
    RUNNING = "running"
    SCHEDULED = "scheduled"
    ENDED = "ended"


@dataclass(frozen=True, slots=True)
class ScheduledJob:
    """The fields are JSON, in `status` and `show`."""

    name: str
    state: JobCondition
    cron: str | None
    every_seconds: float | None
    timezone: str | None
    last_run: datetime | None
    last_outcome: str | None
    runs: int | None  # where the store counts them
    next_run: datetime | None  # it is past while the store does not show that run


@dataclass(frozen=True)
class SchedulerStatus:
    """The fields are JSON, in `status`."""

    name: str
    title: str
    location: str
    at: datetime
    processes: str  # what the store shows of them
    jobs: list[ScheduledJob]
    locks: list[Lock]


class SchedulerReview:
    """One store, held against the clock and the source."""

    def __init__(self, store: SchedulerStore, inventory: Inventory | None) -> None:
        self.store = store
        self.profile = store.profile
        self.inventory = inventory
        self.snapshot = store.snapshot(Part.ALL)
        self.at = self.snapshot.at
        self.schedules = self.snapshot.schedules or ()
        self.runs = {run.job: run for run in self.snapshot.runs or ()}
        self.queues = {queue.name: queue for queue in self.snapshot.queues or ()}

        self.jobs = [job.as_kept_by(store.profile.scheduler) for job in inventory.jobs] if inventory else []
        self.stored_names = {name for stored in self.schedules for name in stored.names}
        present = [job for job in self.jobs if store.owns(job) and names_of(job) & self.stored_names]
        self.source_names_store = any(job.outlives_source for job in present)
        self.declared = [job for job in self.jobs if self.owns(job)]
        self.by_name: dict[str, list[Job]] = defaultdict(list)
        for job in self.declared:
            for name in names_of(job):
                self.by_name[name].append(job)
        # Celery and APScheduler have several stores, so one with none of the source's jobs may not be the one in use.
        chosen_by = self.profile.chosen_by
        is_chosen = any(chosen_by and (job.scheduler_class or "").endswith(chosen_by) for job in self.declared)
        self.holds_source = is_chosen or bool(self.queues) or not self.stored_names.isdisjoint(self.by_name)

        self.grace = timedelta(seconds=self.profile.grace)
        self.judged = [(stored, self._judge(stored)) for stored in self.schedules]
        if self._silent():  # then no tick is only late
            self.grace = timedelta()
            self.judged = [(stored, self._judge(stored)) for stored in self.schedules]
        self.status = SchedulerStatus(
            name=store.name,
            title=self.profile.title,
            location=store.location,
            at=self.at,
            processes=self._signs_of_life(),
            jobs=[job for _, job in self.judged],
            locks=list(self.snapshot.locks or ()),
        )

    def _signs_of_life(self) -> str:
        if self.snapshot.pulse:
            return self.snapshot.pulse.words
        last_run = max((job.last_run for _, job in self.judged if job.last_run), default=None)
        if last_run is None:
            return "no sign of life is on record"
        return f"the last sign of life was {format_duration(self.at - last_run)} ago"

    def owns(self, job: Job) -> bool:
        """Not `add_job(..., jobstore="memory")`, where the source puts other jobs in this store."""
        is_kept_apart = self.source_names_store and job.outlives_source is False
        return self.store.owns(job) and not (is_kept_apart and names_of(job).isdisjoint(self.stored_names))

    @property
    def has_judged(self) -> bool:
        if self.snapshot.pulse and self.snapshot.pulse.is_alive is not None and self.schedules:
            return True
        idle = (JobCondition.UNKNOWN, JobCondition.ENDED)
        return any(job.state not in idle for job in self.status.jobs)

    def _in_source(self, stored: StoredSchedule) -> list[Job]:
        return [job for name in stored.names for job in self.by_name.get(name, ())]

    def _judge(self, stored: StoredSchedule) -> ScheduledJob:
        run = self.runs.get(stored.name) or LatestRun(stored.name)
        due = None
        if self._has_ended(stored):
            state = JobCondition.ENDED
        elif stored.state is ScheduleState.PAUSED or (stored.lane in self.queues and self.queues[stored.lane].paused):
            state = JobCondition.PAUSED
        else:
            due = self._due(stored)
            state = self._state(stored, run, due)

        outcome = run.outcome
        if stored.last_tick and self.snapshot.runs is None:
            outcome = SENT
        return ScheduledJob(
            name=stored.name,
            state=state,
            cron=stored.cron,
            every_seconds=stored.every_seconds,
            timezone=stored.timezone,
            last_run=run.finished or stored.last_tick,
            last_outcome=outcome,
            runs=stored.run_count,
            next_run=due,
        )

    def _has_ended(self, stored: StoredSchedule) -> bool:
        if stored.state is ScheduleState.ENDED:
            return True
        # procrastinate keeps the last tick of a task that has left the source.
        if self.profile.lists_every_job or not self.holds_source or self._in_source(stored):
            return False
        return self._all_read and all(job.has_known_names for job in self.declared)

    @cached_property
    def _all_read(self) -> bool:
        return self.inventory is not None and self.inventory.complete and not self._unread_templates()

    def _due(self, stored: StoredSchedule) -> datetime | None:
        versions = [stored]
        if "schedule" in stored.unread and stored.next_run is None:
            versions = [stored._replace(cron=job.cron) for job in self._in_source(stored)]
        if stored.last_tick and stored.timezone is None and any(version.cron for version in versions):
            # No zone is given, so UTC is taken. A last tick that does not fit shows another zone, or another schedule.
            just_before = stored.last_tick - timedelta(seconds=1)
            if not any(version.tick_after(just_before) == stored.last_tick for version in versions):
                return None
        return min(filter(None, (version.due() for version in versions)), default=None)

    def _state(self, stored: StoredSchedule, run: LatestRun, due: datetime | None) -> JobCondition:
        if self._owed_since(stored, due):
            return JobCondition.OVERDUE
        if run.failures:
            return JobCondition.FAILING
        if stored.running_since:
            return JobCondition.RUNNING
        if due is None:
            return JobCondition.UNKNOWN
        return JobCondition.SCHEDULED

    def _owed_since(self, stored: StoredSchedule, due: datetime | None) -> datetime | None:
        """When its oldest run that has not started was due, if that is too long ago."""
        longest_wait, grace = LONGEST_WAIT, self.grace
        if stored.blocked_since:
            longest_wait = grace = BLOCKED_TOO_LONG
        if stored.waiting_since:  # it may hold back later ticks
            return stored.waiting_since if self.at - stored.waiting_since > longest_wait else None
        if due and self.at - due > grace:
            return due
        return None

    def findings(self) -> Iterator[Finding]:
        silent = self._silent()
        if silent:
            yield silent
        yield from map(self._lock_finding, self._left_locks)
        for stored, job in self.judged:
            if job.state is JobCondition.OVERDUE:
                yield self._overdue(stored, job, is_silent=silent is not None)
            run = self.runs.get(job.name)
            if run and run.failures and job.state in (JobCondition.OVERDUE, JobCondition.FAILING):
                yield failing_finding(run)
        yield from self._unexplained_pauses()
        for queue in self.queues.values():
            yield from check_contents(queue, store=self.profile.title)
        yield from self._drift()

    @property
    def _is_seen_alive(self) -> bool:
        return self.snapshot.pulse is not None and self.snapshot.pulse.is_alive is True

    @property
    def _last_tick(self) -> datetime | None:
        return max((stored.last_tick for stored in self.schedules if stored.last_tick), default=None)

    def _silent(self) -> Finding | None:
        title, pulse = self.profile.title, self.snapshot.pulse
        help = f"see whether {self.profile.process} is running, and can reach its store"
        if self.profile.before_restart:
            help = f"before you start {self.profile.process} again, {self.profile.before_restart}"
        if pulse and pulse.is_alive is False and (self.schedules or self.declared):
            return rules.SCHEDULER_SILENT.finding(f"{title} is silent: {pulse.words}", help=help, subject=title)
        if self._is_seen_alive or self.queues:  # each queue has workers of its own
            return None
        overdue = [(stored, job) for stored, job in self.judged if job.state is JobCondition.OVERDUE]
        missed = [job.next_run for stored, job in overdue if job.next_run and not stored.blocked_since]
        last_tick = self._last_tick
        if not missed or (last_tick and last_tick > max(missed)):
            return None
        silence = format_duration(self.at - (last_tick or min(missed)))
        message = f"{title} is silent: it has recorded no run for {silence}, with {plural(len(missed), 'job')} due"
        return rules.SCHEDULER_SILENT.finding(message, help=help, subject=title)

    @property
    def _left_locks(self) -> list[Lock]:
        return [lock for lock in self.status.locks if lock.state in (LockState.DEAD, LockState.STALE)]

    def _lock_finding(self, lock: Lock) -> Finding:
        holder = "a dead process"
        help = f"cronctl lease release {shlex.quote(lock.name)}"
        if lock.state is LockState.STALE:
            holder = "a silent process"
            help = f"once you know that it is gone: {help} --force --owner {shlex.quote(lock.holder)}"
        return rules.LOCK_DEAD.finding(
            f"the lock {lock.name} is held by {holder}, for {lock.job or self.profile.process}",
            detail=lock.evidence,
            help=help,
            subject=lock.job or lock.name,
        )

    def _overdue(self, stored: StoredSchedule, job: ScheduledJob, *, is_silent: bool) -> Finding:
        due = self._owed_since(stored, job.next_run) or self.at
        process = self.profile.process
        if stored.blocked_since:
            cause = f"an earlier run has been going for {format_duration(self.at - stored.blocked_since)}"
            help = "see whether that run is hung"
        elif is_silent:
            cause, help = f"{self.profile.title} is silent", f"start {process}"
        elif any(lock.job == job.name for lock in self._left_locks):
            cause, help = "a silent run holds its lock", "see whether that run is dead, and release its lock"
        elif stored.waiting_since:
            cause, help = f"it waits in the queue {stored.lane}", "see whether that queue has a worker with room"
        elif stored.state is ScheduleState.STALLED:
            cause, help = "no job waits to schedule it", IF_STALLED
        elif stored.lane in self.queues:
            cause, help = why_overdue(self.queues[stored.lane])
            cause = f"it waits on {stored.lane}, and {cause}"
        else:
            cause, help = f"{self.profile.title} shows signs of life", f"look for it in the log of {process}"
            if self.profile.records_late:
                help += f", which records a run up to {self.profile.records_late} late"
        return overdue_finding(job.name, due, self.at, cause, help)

    def _unexplained_pauses(self) -> Iterator[Finding]:
        by_name = {stored.name: stored for stored in self.schedules}
        for switch in self.snapshot.switches or ():
            key = switch.key
            if switch.disabled_by is not None:
                continue
            finding = rules.JOB_PAUSED.finding(
                f"{key.subject} is paused in {self.profile.title}, and no record here says who did that or why",
                help=f"`cronctl switch enable {shlex.join(key.arguments)}`, or list it under lint.ignore",
                subject=key.name,
            )
            if key.kind == "queue":
                yield finding
            elif not self.holds_source:  # it may have been retired
                yield replace(finding, severity=Severity.WARNING)
            elif any(job.state not in (State.PAUSED, State.DISABLED) for job in self._in_source(by_name[key.name])):
                yield finding

    def _drift(self) -> Iterator[Finding]:
        if self.inventory is None or not self.holds_source:
            return
        if self.profile.lists_every_job:
            yield from find_drift(
                self.snapshot, self.jobs, self.owns, store=self.profile.title, all_read=self._all_read
            )
            return
        for job in self._without_a_tick():
            if self._would_have_ticked(job):
                yield rules.MISSING_SCHEDULE.finding(
                    f"{job.name} has had no tick in {self.profile.title}, so no live worker has it",
                    job.file,
                    job.line,
                    help="check that this source is deployed, and that the worker imports its module",
                    subject=job.name,
                )

    def _unread_templates(self) -> list[str]:
        signs = self.inventory.passed_over if self.inventory else ()
        return [sign.file for sign in signs if not sign.subject and sign.file.endswith(self.profile.template_suffixes)]

    def _without_a_tick(self) -> list[Job]:
        return [job for job in self.declared if job.registered is not False and not names_of(job) & self.stored_names]

    def _would_have_ticked(self, job: Job) -> bool:
        grace = timedelta(seconds=self.profile.grace)
        tick = StoredSchedule(job.name, job.scheduler, job.cron).tick_after(self.at - MADE_UP_AT_BOOT + grace)
        return self._is_seen_alive and job.has_known_names and tick is not None and tick < self.at - grace

    def unknown(self) -> Iterator[str]:
        yield from self._unknown_of_life()
        if self.schedules:
            yield from self.profile.unknown
        yield from self._unknown_of_jobs()
        yield from self._unknown_of_source()

    def _unknown_of_life(self) -> Iterator[str]:
        if self._is_seen_alive or self._silent():
            return
        words = f"whether {self.profile.process} is alive: {self.profile.title} shows no heartbeat"
        grace = timedelta(seconds=self.profile.grace)
        signs = [job.next_run + grace for job in self.status.jobs if job.next_run]
        if self.snapshot.pulse and self.snapshot.pulse.silent_at:
            signs.append(self.snapshot.pulse.silent_at)
        coming = [sign for sign in signs if sign > self.at]
        if coming:
            yield f"{words}. If it is dead, that shows in {format_duration(min(coming) - self.at)}."
        elif not signs:
            yield f"{words}, and nothing is due that would show it."

    def _unknown_of_jobs(self) -> Iterator[str]:
        title = self.profile.title
        idle = (JobCondition.PAUSED, JobCondition.ENDED)
        active = [(stored, job) for stored, job in self.judged if job.state not in idle]
        undated = [job.name for _, job in active if job.next_run is None]
        if undated:
            why = "no schedule is known that fits the last tick"
            if self.inventory is None and not self.profile.lists_every_job:
                why = f"{title} keeps schedules only in the source, which --source or --inventory gives"
            yield f"whether {join_truncated(undated, 3)} may be overdue: {why}."
        if self.snapshot.runs is not None:
            unrecorded = [job.name for stored, job in active if job.last_outcome is None and not stored.blocked_since]
            if unrecorded:
                yield f"how the last run of {join_truncated(unrecorded, 3)} went, if any: {title} does not have it."
        starts = {stored.name: stored.running_since for stored, _ in active if stored.running_since}
        yield from unknown_of_long_runs({name: (self.at - start).total_seconds() for name, start in starts.items()})

    def _unknown_of_source(self) -> Iterator[str]:
        title = self.profile.title
        if self.inventory is None:
            yield f"whether {title} has drifted from the source: --source or --inventory gives it."
        elif not self.holds_source:
            yield f"whether {title} has drifted from the source: it has none of the source's jobs."
        elif self._unread_templates():
            files = join_truncated(self._unread_templates(), 3)
            yield f"whether {title} has schedules that left the source: {files} could not be read."
        elif not self.profile.lists_every_job:
            names = [job.name for job in self._without_a_tick() if not self._would_have_ticked(job)]
            if names:
                yield f"whether {join_truncated(names, 3)} is deployed: {title} has a job only from its first tick."


def jobs_elsewhere(reviews: Sequence[SchedulerReview], jobs: Sequence[Job]) -> list[Job]:
    """Those of the source's that none of these stores answers for."""
    answering = [review for review in reviews if review.holds_source]
    return [job for job in jobs if not any(review.owns(job) for review in answering)]
