"""Where the schedules in a store differ from those that the source declares."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC
from typing import NamedTuple

from cronctl import rules
from cronctl.bullmq.stored import ScheduleState, Snapshot, StoredSchedule
from cronctl.errors import CronctlError
from cronctl.findings import Finding
from cronctl.jobs import Job
from cronctl.schedule import Schedule, interval_words, parse
from cronctl.schedulers import scheduler_named


class Declaration(NamedTuple):
    """A job under one of its run-time names."""

    name: str
    job: Job


def drift(snapshot: Snapshot, jobs: Sequence[Job], owns: Callable[[Job], bool], *, all_read: bool) -> list[Finding]:
    """`jobs` are all of the source's. Unless `all_read`, a schedule may be declared in a file that was not read."""
    comparison = Comparison(snapshot, jobs, owns)
    return [*comparison.check_declarations(), *comparison.check_unmatched(all_read=all_read)]


class Comparison:
    def __init__(self, snapshot: Snapshot, jobs: Sequence[Job], owns: Callable[[Job], bool]) -> None:
        self.snapshot = snapshot
        self.queues = {queue.name for queue in snapshot.queues}
        self.jobs_by_name = {name: job for job in jobs for name in _names(job)}
        self.owned = [job for job in jobs if job.registered is not False and owns(job)]
        self.of_unknown_scheduler = [
            job for job in jobs if job.registered is not False and not scheduler_named(job.scheduler).is_known
        ]
        self.declarations = [
            Declaration(name, job) for job in self.owned if "name" not in job.unread for name in _names(job)
        ]
        self.nameless = [job for job in self.owned if "name" in job.unread and job.lane in (None, *self.queues)]
        self.matches = _match(self.declarations, snapshot.schedules)

    def check_declarations(self) -> Iterator[Finding]:
        # A job with no lane is on its decorator's default queue, which was read if another such job was found.
        default_queue_read = {job.via for _, job in self.matches if job.lane is None}
        for declaration in self.declarations:
            job = declaration.job
            on_default_queue = job.lane is None and "lane" not in job.unread
            if declaration in self.matches:
                yield from self._differences(declaration)
            elif not self.queues or job.lane in self.queues or (on_default_queue and job.via in default_queue_read):
                yield self._missing(declaration)
            elif job.lane is None:
                yield _unchecked(job, "its queue is not known, and it is on none of those that were checked")
        for job in self.nameless:
            yield _unchecked(job, "its id is only known at run time, so a schedule that may be its own is not reported")

    def check_unmatched(self, *, all_read: bool) -> Iterator[Finding]:
        matched = {stored for found in self.matches.values() for stored in found}
        for stored in self.snapshot.schedules:
            if stored in matched or stored.state is ScheduleState.ENDED:
                continue
            namesake = self.jobs_by_name.get(stored.name)
            if namesake and namesake in self.of_unknown_scheduler:
                reason = f"{self.snapshot.store} has its name, but its engine is not known: cronctl.yaml can declare it"
                yield _unchecked(namesake, reason)
            elif all_read and not any(_is_exact(job, stored) for job in self.nameless):
                yield rules.UNDECLARED_SCHEDULE.finding(
                    f"{stored.name} is scheduled {self._where(stored)}, and the source does not declare it there",
                    detail=f"{_as_written(stored)}; its next run is at {stored.next_run.isoformat()}",
                    help=self._advice(stored),
                    subject=stored.name,
                )

    def _advice(self, stored: StoredSchedule) -> str:
        """Removing a live schedule stops its job, so the call is given only where no job in the source can be it."""
        if not self.owned:
            return "the source has no job of this scheduler at all: check --source before you remove anything"
        for declaration in self.declarations:
            name, job = declaration
            is_deployed = any(_is_exact(job, match) for match in self.matches.get(declaration, ()))
            if not is_deployed and _is_on_queue(job, stored):
                return f"leave it for now: it may be what runs {name}. Deploy this source, and check again"
        lookalikes = [job for job in self.of_unknown_scheduler if _has_same_schedule(job, stored)]
        for job in (*self.nameless, *lookalikes):
            if _is_on_queue(job, stored):
                return f"leave it unless you know better: it may be the job at {job.file}:{job.line}"
        for name in (stored.task, *_known_as(stored)):
            namesake = self.jobs_by_name.get(name)
            if namesake and Declaration(name, namesake) not in self.matches:
                return f"leave it unless you know better: {namesake.file}:{namesake.line} has a job of this name"
        return f"if a rename or a change left it behind, remove it: {stored.removal}"

    def _differences(self, declaration: Declaration) -> Iterator[Finding]:
        name, job = declaration
        stored = self.matches[declaration][0]
        queues = sorted({match.queue for match in self.matches[declaration] if match.queue})
        if len(queues) > 1 and "lane" not in job.unread:
            message = f"{name} is declared once, and scheduled on {' and on '.join(queues)}"
            help = "find out which is its default queue, and remove it from the other"
            yield rules.CHANGED_LANE.finding(message, job.file, job.line, help=help, subject=name)
        if not _is_on_queue(job, stored):
            message = f"{name} is declared on {job.lane}, and scheduled on {stored.queue}"
            help = f"deploy this source, and check again: once it is on {job.lane}, the old one can be removed"
            yield rules.CHANGED_LANE.finding(message, job.file, job.line, help=help, subject=name)
        if not _has_same_schedule(job, stored):
            labels = [
                f"{label}:".ljust(max(7, len(self.snapshot.store) + 1)) for label in ("source", self.snapshot.store)
            ]
            yield rules.CHANGED_SCHEDULE.finding(
                f"{name} has another schedule {self._where(stored)} than in the source",
                job.file,
                job.line,
                detail=f"{labels[0]} {_as_written(job)}\n{labels[1]} {_as_written(stored)}",
                help="deploy this source, or check out the commit that is deployed",
                subject=name,
            )
        elif job.cron is None and job.every_seconds is None:
            yield _unchecked(job, f"its schedule could not be read; {self.snapshot.store} has {_as_written(stored)}")

    def _missing(self, declaration: Declaration) -> Finding:
        name, job = declaration
        where = f"on {job.lane or 'any queue that was checked'}" if self.queues else f"in {self.snapshot.store}"
        return rules.MISSING_SCHEDULE.finding(
            f"{name} has no schedule {where}, so it does not run",
            job.file,
            job.line,
            detail=f"the source has {_as_written(job)}",
            help="check that this source is deployed, and that the process which registers it has booted with crons on",
            subject=name,
        )

    def _where(self, stored: StoredSchedule) -> str:
        return f"on {stored.queue}" if stored.queue else f"in {self.snapshot.store}"


def _match(declarations: list[Declaration], schedules: list[StoredSchedule]) -> dict[Declaration, list[StoredSchedule]]:
    """Each declaration's schedules. Exact matches come first, since a name may repeat on other queues and patterns."""
    by_name: dict[str, list[StoredSchedule]] = defaultdict(list)
    for stored in schedules:
        for name in _known_as(stored):
            by_name[name].append(stored)

    matches = {}
    for declaration in declarations:
        exact = [stored for stored in by_name[declaration.name] if _is_exact(declaration.job, stored)]
        if exact:
            matches[declaration] = exact

    taken = {stored for found in matches.values() for stored in found}
    for any_queue in (False, True):
        for declaration in declarations:
            for stored in by_name[declaration.name]:
                is_free = declaration not in matches and stored not in taken
                if is_free and (any_queue or _is_on_queue(declaration.job, stored)):
                    matches[declaration] = [stored]
                    taken.add(stored)
    return matches


def _names(job: Job) -> tuple[str, ...]:
    return job.runs_as or (job.name,)


def _known_as(stored: StoredSchedule) -> list[str]:
    return sorted({stored.key, stored.name, *stored.aliases})


def _is_exact(job: Job, stored: StoredSchedule) -> bool:
    return _is_on_queue(job, stored) and _has_same_schedule(job, stored)


def _is_on_queue(job: Job, stored: StoredSchedule) -> bool:
    return job.lane is None or stored.queue is None or job.lane == stored.queue


def _has_same_schedule(job: Job, stored: StoredSchedule) -> bool:
    """As far as the source could be read."""
    if job.cron is None:
        return job.every_seconds is None or job.every_seconds == stored.every_seconds
    return stored.cron is not None and _has_same_cron(job, stored) and _has_same_zone(job, stored)


def _has_same_cron(job: Job, stored: StoredSchedule) -> bool:
    return job.cron == stored.cron or schedule_words(job) == schedule_words(stored)


def _has_same_zone(job: Job, stored: StoredSchedule) -> bool:
    declared = (job.timezone or "").upper()
    if "timezone" in job.unread or declared == (stored.timezone or "").upper():
        return True
    # A store may keep no zone for UTC, as with BullMQ's `utc: true`. Its next run then shows whether it is UTC.
    schedule = _parsed(stored)
    if declared == "UTC" and stored.timezone is None and schedule:
        next_run = stored.next_run.timestamp()
        return schedule.next_tick(next_run - 1, UTC) == next_run
    return False


def _parsed(source: Job | StoredSchedule) -> Schedule | None:
    if source.cron is None or source.dialect is None:
        return None
    try:
        return parse(source.cron, source.dialect)
    except CronctlError:
        return None


def schedule_words(source: Job | StoredSchedule) -> str:
    """The same for two spellings of one schedule."""
    if source.cron is not None:
        schedule = _parsed(source)
        return schedule.words if schedule else source.cron
    return interval_words(source.every_seconds) if source.every_seconds else "an unknown schedule"


def _as_written(source: Job | StoredSchedule) -> str:
    if source.cron is None:
        return schedule_words(source)
    zone = f" in {source.timezone}" if source.timezone else ""
    return f"`{source.cron}` ({schedule_words(source)}){zone}"


def _unchecked(job: Job, reason: str) -> Finding:
    message = f"{job.name} could not be checked"
    return rules.UNCHECKED_SCHEDULE.finding(message, job.file, job.line, detail=reason, subject=job.name)
