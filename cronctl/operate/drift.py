"""Where the schedules in a store differ from those that the source declares. The rules are the same for every store."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC
from functools import cached_property
from typing import NamedTuple

from cronctl import rules
from cronctl.backends.snapshot import ScheduleState, Snapshot, StoredSchedule
from cronctl.errors import CronctlError
from cronctl.findings import Finding
from cronctl.jobs import Job
from cronctl.schedule import Schedule, interval_words, parse
from cronctl.schedulers import scheduler_named


class DeclaredJob(NamedTuple):
    """A job under one of its run-time names."""

    name: str
    job: Job


Matches = dict[DeclaredJob, list[StoredSchedule]]


def find_drift(
    snapshot: Snapshot, jobs: Sequence[Job], owns: Callable[[Job], bool], *, store: str, all_read: bool
) -> list[Finding]:
    """`jobs` are all of the source's, `owns` is the backend's, and `store` is what messages call it.

    Unless `all_read`, a schedule may be declared in a file that was not read, so none is called undeclared.
    """
    if snapshot.schedules is None:
        return []
    comparison = Comparison(snapshot, jobs, owns, store)
    return [*comparison.check_declared(), *comparison.check_stored(all_read=all_read)]


class Comparison:
    def __init__(self, snapshot: Snapshot, jobs: Sequence[Job], owns: Callable[[Job], bool], store: str) -> None:
        self.store = store
        self.schedules = snapshot.schedules or ()
        # A store with queues is read only on those that were named. Any other is read whole.
        self.has_queues = snapshot.queues is not None
        self.queues = {queue.name for queue in snapshot.queues or ()}

        self.by_name: dict[str, list[DeclaredJob]] = defaultdict(list)
        for declared in _under_each_name(jobs):
            self.by_name[declared.name].append(declared)

        live = [job for job in jobs if job.registered is not False]
        self.owned = [job for job in live if owns(job)]
        self.of_unknown_scheduler = [job for job in live if not scheduler_named(job.scheduler).is_known]
        self.named = _under_each_name([job for job in self.owned if job.has_known_names])
        unnamed = [job for job in self.owned if not job.has_known_names]
        self.unnamed = [job for job in unnamed if job.lane is None or self._was_read(job.lane)]
        self.matches = self._match()

    def _match(self) -> Matches:
        """One name may stand on several queues and with several patterns, so the best matches are taken first."""
        namesakes: dict[str, list[StoredSchedule]] = defaultdict(list)
        for stored in self.schedules:
            for name in stored.names:
                namesakes[name].append(stored)

        # `add_periodic_task(60, bill.s())` runs as `bill.s()` in the source, and is stored under its task's name.
        for name, job in self.named:
            if not self.has_queues and not namesakes[name] and len(job.run_time_names) == 1:
                namesakes[name] = namesakes[job.name]

        matches: Matches = {}
        for declared in self.named:
            exact = [stored for stored in namesakes[declared.name] if self._is_exact(declared.job, stored)]
            if exact:
                matches[declared] = exact

        taken = {stored for found in matches.values() for stored in found}
        for on_any_queue in (False, True):
            for declared in self.named:
                for stored in namesakes[declared.name]:
                    is_free = declared not in matches and stored not in taken
                    if is_free and (on_any_queue or self._is_on_its_queue(declared.job, stored)):
                        matches[declared] = [stored]
                        taken.add(stored)
        return matches

    def check_declared(self) -> Iterator[Finding]:
        # A job with no lane is on its decorator's default queue, which was read if another such job was found.
        found_on_default_queue = {job.via for _, job in self.matches if job.lane is None}
        deployed_names = {name for name, _ in self.matches}
        for declared in self.named:
            job = declared.job
            is_on_default_queue = job.lane is None and "lane" not in job.unread
            if declared in self.matches:
                yield from self._check_lane(declared)
                yield from self._check_schedule(declared)
            elif not self.has_queues and job.registered is None and declared.name in deployed_names:
                continue  # overlays/staging/payout.yaml, beside the base/payout.yaml that is deployed here
            elif self._was_read(job.lane) or (is_on_default_queue and job.via in found_on_default_queue):
                yield self._missing(declared)
            elif job.lane is None:
                yield _unchecked(job, "its queue is not known, and it is on none of those that were checked")
        for job in self.unnamed:
            yield _unchecked(job, "its id is only known at run time, so a schedule that may be its own is not reported")

    def check_stored(self, *, all_read: bool) -> Iterator[Finding]:
        matched = {stored for found in self.matches.values() for stored in found}
        for stored in self.schedules:
            still_fires = stored.state not in (ScheduleState.ENDED, ScheduleState.PAUSED)
            if stored in matched or not still_fires or not stored.from_source:
                continue
            namesakes = [job for _, job in self.by_name[stored.name] if job in self.of_unknown_scheduler]
            if namesakes:
                reason = f"{self.store} has its name, but its engine is not known: cronctl.yaml can declare it"
                yield _unchecked(namesakes[0], reason)
            elif all_read and not any(self._is_exact(job, stored) for job in self.unnamed):
                yield self._undeclared(stored)

    def _check_lane(self, declared: DeclaredJob) -> Iterator[Finding]:
        name, job = declared
        matches = self.matches[declared]
        queues = sorted({stored.lane for stored in matches if stored.lane})
        if len(queues) > 1 and "lane" not in job.unread:
            message = f"{name} is declared once, and scheduled on {' and on '.join(queues)}"
            help = "find out which is its default queue, and remove it from the other"
            yield rules.CHANGED_LANE.finding(message, job.file, job.line, help=help, subject=name)
        if not self._is_on_its_queue(job, matches[0]):
            message = f"{name} is declared on {job.lane}, and scheduled on {matches[0].lane}"
            help = f"deploy this source, and check again: once it is on {job.lane}, the old one can be removed"
            yield rules.CHANGED_LANE.finding(message, job.file, job.line, help=help, subject=name)

    def _check_schedule(self, declared: DeclaredJob) -> Iterator[Finding]:
        name, job = declared
        stored = self.matches[declared][0]
        if "schedule" in stored.unread:
            yield _unchecked(job, f"its schedule in {self.store} could not be read")
        elif job.cron is None and job.every_seconds is None:
            yield _unchecked(job, f"its schedule could not be read; {self.store} has {_as_written(stored)}")
        elif not _has_same_schedule(job, stored):
            width = max(len("source"), len(self.store)) + 1
            yield rules.CHANGED_SCHEDULE.finding(
                f"{name} has another schedule {self._where(stored.lane)} than in the source",
                job.file,
                job.line,
                detail=f"{'source:':{width}} {_as_written(job)}\n{self.store + ':':{width}} {_as_written(stored)}",
                help="deploy this source, or check out the commit that is deployed",
                subject=name,
            )

    def _missing(self, declared: DeclaredJob) -> Finding:
        name, job = declared
        if not self.has_queues and job.registered is None and job.why_unregistered:
            return rules.JOB_UNDEPLOYED.finding(
                f"{name} is in the source, and not in {self.store}",
                job.file,
                job.line,
                detail=job.why_unregistered,
                help="if it is meant to run here, check that this source is deployed",
                subject=name,
            )
        return rules.MISSING_SCHEDULE.finding(
            f"{name} has no schedule {self._where(job.lane)}, so it does not run",
            job.file,
            job.line,
            detail=f"the source has {_as_written(job)}",
            help="check that this source is deployed, and that the process which registers it has booted with crons on",
            subject=name,
        )

    def _undeclared(self, stored: StoredSchedule) -> Finding:
        detail = _as_written(stored)
        if stored.next_run:
            detail += f"; its next run is at {stored.next_run.isoformat()}"
        removal = "if a rename or a change left it behind, remove it"
        if stored.removal:
            removal += f": {stored.removal}"
        return rules.UNDECLARED_SCHEDULE.finding(
            f"{stored.name} is scheduled {self._where(stored.lane)}, and the source does not declare it there",
            detail=detail,
            help=self._reason_to_keep(stored) or removal,
            subject=stored.name,
        )

    def _reason_to_keep(self, stored: StoredSchedule) -> str | None:
        """Removing a live schedule stops its job, so that is advised only where no job in the source can be it."""
        if not self.owned:
            return "the source has no job of this scheduler at all: check --source before you remove anything"

        # The source has renamed `collect` to `charge`, perhaps on another queue, and is not deployed yet.
        if self._first_undeployed:
            name = self._first_undeployed.name
            return f"leave it for now: it may be what runs {name}. Deploy this source, and check again"

        # upsertJobScheduler(`sync-${tenant}`, ...), or a decorator of the project's own that may call it.
        lookalikes = [job for job in self.of_unknown_scheduler if _has_same_schedule(job, stored)]
        for job in (*self.unnamed, *lookalikes):
            if self._is_on_its_queue(job, stored):
                return f"leave it unless you know better: it may be the job at {job.file}:{job.line}"

        # A job of this name that seems never to register, or to run on another scheduler or queue.
        for name in (stored.task or stored.name, *sorted(stored.names)):
            for declared in self.by_name[name]:
                if declared not in self.matches:
                    job = declared.job
                    return f"leave it unless you know better: {job.file}:{job.line} has a job of this name"
        return None

    @cached_property
    def _first_undeployed(self) -> DeclaredJob | None:
        for declared in self.named:
            job = declared.job
            is_deployed = any(self._is_exact(job, match) for match in self.matches.get(declared, ()))
            if not is_deployed and (job.lane is None or self._was_read(job.lane)):
                return declared
        return None

    def _was_read(self, lane: str | None) -> bool:
        return not self.has_queues or lane in self.queues

    def _is_exact(self, job: Job, stored: StoredSchedule) -> bool:
        return self._is_on_its_queue(job, stored) and _has_same_schedule(job, stored)

    def _is_on_its_queue(self, job: Job, stored: StoredSchedule) -> bool:
        """Where a store has no queues, a lane only routes the run, and is no part of a schedule's identity."""
        return not self.has_queues or job.lane in (None, stored.lane)

    def _where(self, lane: str | None) -> str:
        if self.has_queues:
            return f"on {lane or 'any queue that was checked'}"
        return f"in {self.store}"


def _under_each_name(jobs: Sequence[Job]) -> list[DeclaredJob]:
    return [DeclaredJob(name, job) for job in jobs for name in job.run_time_names]


def _has_same_schedule(job: Job, stored: StoredSchedule) -> bool:
    """As far as the source could be read."""
    if job.cron is None:
        return job.every_seconds in (None, stored.every_seconds)
    if stored.cron is None:
        return False
    has_same_cron = job.cron == stored.cron or schedule_words(job) == schedule_words(stored)
    return has_same_cron and _has_same_zone(job, stored)


def _has_same_zone(job: Job, stored: StoredSchedule) -> bool:
    default = scheduler_named(stored.scheduler).default_zone or ""
    declared_zone = (job.timezone or default).upper()
    stored_zone = (stored.timezone or default).upper()
    if "timezone" in job.unread or "timezone" in stored.unread or declared_zone == stored_zone:
        return True
    if "default zone" in stored.unread and not (job.timezone and stored.timezone):
        return True
    # A store may keep no zone for UTC, as with BullMQ's `utc: true`. Its next run then shows whether it is UTC.
    schedule = parse_schedule(stored)
    if declared_zone == "UTC" and not stored_zone and schedule and stored.next_run:
        next_run = stored.next_run.timestamp()
        return schedule.next_tick(next_run - 1, UTC) == next_run
    return False


def parse_schedule(source: Job | StoredSchedule) -> Schedule | None:
    dialect = source.dialect or scheduler_named(source.scheduler).dialect
    if source.cron is None or dialect is None:
        return None
    try:
        return parse(source.cron, dialect)
    except CronctlError:
        return None


def schedule_words(source: Job | StoredSchedule) -> str:
    """The same for two spellings of one schedule."""
    schedule = parse_schedule(source)
    if schedule:
        return schedule.words
    if source.every_seconds:
        return interval_words(source.every_seconds)
    return source.cron or "an unknown schedule"


def _as_written(source: Job | StoredSchedule) -> str:
    if source.cron is None:
        return schedule_words(source)
    text = f"`{source.cron}` ({schedule_words(source)})"
    if source.timezone:
        text += f" in {source.timezone}"
    return text


def _unchecked(job: Job, reason: str) -> Finding:
    message = f"{job.name} could not be checked"
    return rules.UNCHECKED_SCHEDULE.finding(message, job.file, job.line, detail=reason, subject=job.name)
