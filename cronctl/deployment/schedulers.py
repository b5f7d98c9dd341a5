"""For each job, the programs of a deployment that fire its ticks, and the workers that take what they send."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from cronctl.deployment.application import may_hold
from cronctl.deployment.code import Code
from cronctl.deployment.firings import CLOCKS, FORKED, Firing, JobRuns, Unit, count_of
from cronctl.deployment.gates import Gates
from cronctl.deployment.launch.command import UNKNOWN, StartedProgram
from cronctl.deployment.launch.follow import NODE
from cronctl.deployment.launch.python import PYTHON
from cronctl.deployment.processes import Entry, NoRole, Replicas, Start
from cronctl.jobs import Inventory, Job, Place
from cronctl.runs import sharing
from cronctl.schedulers import APSCHEDULER, BULLMQ, CELERY, HUEY, PG_BOSS, RQ_SCHEDULER, Processes
from cronctl.source.files import CODE_FILE

QUEUES = (BULLMQ.name, PG_BOSS.name, RQ_SCHEDULER.name)  # these only send each tick, for a worker to take
BEATS_WITHOUT_LOCK = ("PersistentScheduler", "DatabaseScheduler", "beat:Scheduler", "beat.Scheduler", "django")
REDBEAT_UNLOCKED = re.compile(r"""(?i)redbeat_lock_key["']?\]?\s*[=:]\s*(?:None|False|["']{2})""")


class Schedulers:
    """`deciding` are the variables that give each process its role; none where the application has no roles."""

    def __init__(self, units: Sequence[Unit], code: Code | None, deciding: Sequence[str], inventory: Inventory) -> None:
        self.units = [unit for unit in units if unit.process.replicas.most != 0]
        self.code = code
        self.deciding = deciding
        self.inventory = inventory
        self.gates = Gates(self.units, code, deciding, inventory.jobs)

    @cached_property
    def has_one_start(self) -> bool:
        """Otherwise an image's own command may be that of another of the project's applications."""
        starts = {place.file for job in self.inventory.jobs for place in job.started_at}
        return len(starts) < 2 and not (self.code and len(self.code.nest_entries) > 1)

    def is_ungated(self, job: Job) -> bool:
        """It runs even in a process that is switched off."""
        return bool(self.deciding) and all(self.gates.passes_by(name, job) for name in self.deciding)

    @cached_property
    def _without_roles(self) -> "Schedulers":
        return Schedulers([replace(unit, has_roles=False) for unit in self.units], self.code, (), self.inventory)

    def of(self, job: Job) -> JobRuns:
        if not CODE_FILE.fullmatch(job.file):
            return JobRuns(job, unjudged=f"{job.scheduler} starts it, outside these processes")
        if job.scheduler in CLOCKS:
            return self._by_clock(job)
        if self.is_ungated(job):
            return self._without_roles.of(job)
        kind = sharing(job)
        firings = [firing for firing in (self._in_process(unit, job) for unit in self.units) if firing]
        if any(not firing.doubt for firing in firings):  # then the scheduler has a process of its own
            firings = [firing for firing in firings if not firing.is_unseen]
        started = [firing for firing in (self.gates.conditioned(one, job) for one in firings) if firing]
        if kind is Processes.EACH_FIRES and count_of(started).may_be_several:
            working = [firing for firing in (self.gates.guarded(one, job) for one in started) if firing]
            started = working or [replace(one, doubt="it returns at once", is_guarded=True) for one in started]
        is_consumed = self._has_worker(job) if job.scheduler in QUEUES else True
        runs = JobRuns(job, started, kind is Processes.SHARE_TICKS, is_consumed, bool(firings) and not started)
        if kind is Processes.ONLY_ONE or (kind is Processes.UNKNOWN and not self.deciding):
            return replace(runs, shares_ticks=None, unjudged="which processes run its scheduler is not known")
        return runs

    def of_unlisted(self) -> list[JobRuns]:
        """A stand-in for each clock that runs though no job of its is listed, as when they are in a database."""
        running = {unit.program.schedules for unit in self.units} - {job.scheduler for job in self.inventory.jobs}
        names = [name for name in CLOCKS if name in running]
        return [self._by_clock(Job(name=f"{name}'s jobs", file="", line=0, via="", scheduler=name)) for name in names]

    def _by_clock(self, job: Job) -> JobRuns:
        clocks = [unit for unit in self.units if unit.program.schedules == job.scheduler]
        firings = _of_own_application([self._firing(unit, job) for unit in clocks], job)
        # Beside a clock, only its own image is likely to hold a second one.
        images = {(unit.container.image, unit.container.build) for unit in clocks}
        for unit in self.units:
            is_alike = not images or (unit.container.image, unit.container.build) in images
            if is_alike and self._may_be_anything(unit, job):
                firings.append(Firing(unit, Replicas(), "what it starts is not known"))
        started = [firing for firing in (self.gates.conditioned(one, job) for one in firings) if firing]
        locks = {self._holds_lock(firing.unit.program, job) for firing in started if firing.unit.program.schedules}
        shares_ticks = None if None in locks else locks == {True}
        return JobRuns(job, started, shares_ticks, self._is_consumed(job), bool(firings) and not started)

    def _firing(self, unit: Unit, job: Job) -> Firing:
        program = unit.program
        doubt = None if program.command.is_certain else f"its script may not start {program.title}"
        return Firing(unit, program.instances, doubt, declares_job=self._declares(unit, job))

    def _declares(self, unit: Unit, job: Job) -> bool:
        code = self.code
        if not code or not unit.program.entry or job.registered is not None:
            return False
        if job.scheduler == APSCHEDULER.name:
            reached = self._python_starts(unit, code, job, [Place(job.file, job.line)])
            return max(reached, default=Start.UNKNOWN) < Start.UNKNOWN
        entries = unit.entries(code) if job.registers_on_import else []
        return bool(entries) and all(code.path_of(job.file) in code.loaded_by(one, surely=True) for one in entries)

    def _has_worker(self, job: Job) -> bool | None:
        """For a queue whose workers are part of an application, as BullMQ's are."""
        if not job.workers_at:
            return None
        worker = replace(job, started_at=job.workers_at)
        start = min((self._start(unit, worker) for unit in self.units), default=Start.NEVER)
        if start is Start.NEVER:
            return False
        return start < Start.UNKNOWN or None

    def _may_be_anything(self, unit: Unit, job: Job) -> bool:
        """A command that was not followed may start a beat or a worker, and so may a script that names one."""
        program = unit.program
        if not may_hold(unit.container, job, self.code):
            return False
        if not program.language:
            return True
        if not self.code or not program.entry or not (program.is_script or program.title == "manage.py"):
            return False
        texts = [self.code.texts[path] for path in self.code.python_entry(program.entry)]
        if not texts and not program.is_script:  # a library's command, such as createcachetable
            texts = [program.entry]
        return not texts or any(job.scheduler in text.lower() for text in texts)

    def _holds_lock(self, program: StartedProgram, job: Job) -> bool | None:
        chosen = program.scheduler_class or job.scheduler_class
        if not chosen or chosen.endswith(BEATS_WITHOUT_LOCK):
            return False
        if "redbeat" not in chosen.lower() or not self.code:
            return None
        return not any(map(REDBEAT_UNLOCKED.search, self.code.texts.values()))

    def _is_consumed(self, job: Job) -> bool | None:
        answers = set()
        for unit in self.units:
            if unit.program.works_for == job.scheduler:
                takes = job.scheduler != CELERY.name or _takes_queue(unit.program, job)
                answers.add(takes if unit.program.command.is_certain or not takes else None)
            elif self._may_be_anything(unit, job):
                answers.add(None)
        if True in answers and (job.consumed or job.scheduler != CELERY.name):  # Celery's must also import the task
            return True
        return None if answers - {False} else False

    def _in_process(self, unit: Unit, job: Job) -> Firing | None:
        program, process = unit.program, unit.process
        has_role_for_it = process.role and process.role.runs(job.scope)
        if self.deciding and not has_role_for_it and process.no_role is not NoRole.UNRESOLVED:
            return None
        start = self._start(unit, job)
        if start is Start.NEVER:
            return None
        firing = self._firing(unit, job)
        if program.preloads and start is not Start.IN_EACH_WORKER:
            is_once = start is Start.AT_IMPORT or program.instances == Replicas()
            firing = replace(firing, instances=Replicas() if is_once else None)
        if self.deciding and (not process.role or "scope" in job.unread):
            return replace(firing, doubt="its role or the job's scope is not known", is_guarded=True)
        if start >= Start.UNKNOWN and not unit.is_meant_for(job):
            return replace(firing, doubt=self._why_unsure(unit), is_unseen=start is Start.UNSEEN)
        if job.scheduler == APSCHEDULER.name and not job.started_at and not unit.is_meant_for(job):
            return replace(firing, doubt="no call that starts its scheduler was found", is_guarded=bool(job.faults))
        if self._forks(unit, job):
            is_before_fork = start is Start.AT_IMPORT
            return replace(firing, instances=FORKED, doubt="its code decides", is_guarded=is_before_fork)
        return firing

    def _why_unsure(self, unit: Unit) -> str:
        entry = unit.program.entry
        if not entry or not self.code or UNKNOWN in entry:
            return "what it starts is not known"
        if not unit.entries(self.code):
            return f"the source of {entry} was not found"
        return f"{entry} was not seen to start the job"

    def _forks(self, unit: Unit, job: Job) -> bool:
        program, code = unit.program, self.code
        is_served = program.language == PYTHON and not program.is_script
        if not code or is_served or sharing(job) is Processes.SHARE_TICKS:
            return False
        entries = unit.entries(code) or [code.path_of(place.file) for place in job.started_at]
        return any(map(code.forks, entries))

    def _start(self, unit: Unit, job: Job) -> Start:
        program, code = unit.program, self.code
        language = PYTHON if job.file.endswith(".py") else NODE
        if program.language not in (None, language) or not may_hold(unit.container, job, self.code):
            return Start.NEVER
        if program.title == "next" and code and code.nest_entries:  # the front end of a Nest application
            return Start.NEVER
        is_whole_application = not program.command.words and unit.container.is_main_image and self.has_one_start
        if is_whole_application or program.schedules == job.scheduler:
            return Start.IN_EACH_WORKER
        if not code or not program.entry:
            return Start.UNKNOWN
        if language == PYTHON and sharing(job) is Processes.SHARE_TICKS and not job.started_at:
            return Start.UNKNOWN  # importing such a job does not start its scheduler
        places = job.started_at or (Place(job.file, job.line),)
        if language == NODE:
            starts = {_node_start(code, entry, job, places) for entry in unit.entries(code)}
        else:
            starts = self._python_starts(unit, code, job, places)
        if len(starts) == 1:
            return starts.pop()
        return Start.UNKNOWN

    def _python_starts(self, unit: Unit, code: Code, job: Job, places: Sequence[Place]) -> set[Start]:
        """One for each file that its entry may be."""
        entries = [Entry(path, unit.program.is_script, bool(job.condition)) for path in unit.entries(code)]
        return {min(code.python.start(code.path_of(at.file), at.line, entry) for at in places) for entry in entries}


def _node_start(code: Code, entry: str, job: Job, places: Sequence[Place]) -> Start:
    files = {code.path_of(place.file) for place in places}
    if entry in files:
        return Start.IN_EACH_WORKER
    if job.started_at and entry in code.nest_entries and files.isdisjoint(code.loaded_by(entry)):
        return Start.NEVER if job.registered or job.state else Start.UNKNOWN  # it boots another application
    if job.started_at and len(code.nest_entries) > 1 and len(code.loaded_by(entry) & set(code.nest_entries)) > 1:
        return Start.UNKNOWN  # it chooses between several
    if files & code.loaded_by(entry) or (code.nest_entries == [entry] and not job.started_at):
        return Start.IN_EACH_WORKER
    return Start.UNKNOWN


def _of_own_application(firings: list[Firing], job: Job) -> list[Firing]:
    """Of `celery -A shop beat` and `celery -A mail beat`, or of the consumers of `shop.fast` and `shop.slow`."""
    if len({_application_of(firing) for firing in firings} - {""}) < 2:
        return firings
    folders = job.file.removesuffix(".py").split("/")
    own = [firing for firing in firings if firing.declares_job or _application_of(firing) in folders]
    if len(set(map(_application_of, own))) == 1:
        return own
    return [replace(firing, doubt="it may be another application's") for firing in firings]


def _application_of(clock: Firing) -> str:
    """Huey's instance, or `shop` for `-A shop.celery:app`."""
    program = clock.unit.program
    if program.schedules == HUEY.name:
        return program.entry or ""
    return re.split("[.:]", program.entry or "")[0]


def _takes_queue(worker: StartedProgram, job: Job) -> bool | None:
    if job.queue is None or UNKNOWN in worker.excluded_queues:
        return None
    if job.queue in worker.excluded_queues.split(","):
        return False
    if not worker.queues:
        return job.queue_is_default
    if job.queue in [queue.strip() for queue in worker.queues.split(",")]:
        return True
    return None if UNKNOWN in worker.queues else False
