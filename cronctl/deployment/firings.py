"""The programs of a deployment that fire a job's ticks, and the runs that they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cronctl.deployment.code import Code
from cronctl.deployment.launch.command import StartedProgram
from cronctl.deployment.launch.python import PYTHON
from cronctl.deployment.processes import Container, Process, Replicas, total
from cronctl.jobs import Job, Role, Scope
from cronctl.runs import Runs, runs_per_tick
from cronctl.schedulers import CELERY, HUEY
from cronctl.text.words import join_truncated

# The command of each scheduler that has a process of its own.
CLOCKS = {CELERY.name: "celery beat", HUEY.name: "a Huey consumer with periodic tasks"}
FORKED = Replicas(1, None)  # a program that may start more of itself
MAX_CANDIDATES = 8


@dataclass(frozen=True)
class Unit:
    """One program of one application process."""

    container: Container
    process: Process
    program: StartedProgram
    has_roles: bool  # a variable gives each process of the application its role

    def is_meant_for(self, job: Job) -> bool:
        """Its role says so. `api` does not, of a job without a scope: the source may keep that out by other means."""
        return self.has_roles and (job.scope is not None or self.process.role is not Role.API)

    def entries(self, code: Code) -> list[str]:
        """The files that it may be given. Of several with one name, those in the image's own folder."""
        if not self.program.entry:
            return []
        find = code.python_entry if self.program.language == PYTHON else code.node_entry
        entries = find(self.program.entry)
        build = self.container.build
        if build:
            top = code.top
            for folder in (build.dockerfile.parent, build.context):
                inside = [entry for entry in entries if (top / entry).is_relative_to(folder)]
                if inside:
                    return inside
        return entries


@dataclass(frozen=True)
class Firing:
    """A unit that fires a job's ticks, or may."""

    unit: Unit
    instances: Replicas | None  # in each replica; None where that is not known
    doubt: str | None = None  # why it may not fire at all
    is_guarded: bool = False  # the source has a test that may keep it to one process
    declares_job: bool = False  # it was seen to reach the line that adds the job
    is_unseen: bool = False  # nothing in the source leads it to the job

    @property
    def name(self) -> str:
        return self.unit.process.name

    @property
    def count(self) -> Replicas:
        """As far as it is known."""
        return self.unit.process.replicas.times(self.instances or Replicas())

    def __str__(self) -> str:
        """`web: 2 replicas, 4 gunicorn processes in each`."""
        process, title = self.unit.process, self.unit.program.title
        text = process.description
        if self.instances is None:
            text += f", and an unknown number of {title} processes"
        elif self.instances.most != 1:
            text += f", {self.instances} {title} processes"
            text += "" if process.replicas.most == 1 else " in each"
        elif self.unit.program.schedules:
            text += f" of {title}"
        if self.doubt:
            text += f", but {self.doubt}"
        return text


@dataclass
class JobRuns:
    job: Job
    firings: list[Firing] = field(default_factory=list)
    shares_ticks: bool | None = False  # None: its scheduler may hold a lock
    is_consumed: bool | None = True
    is_switched_off: bool = False  # its scheduler runs, and its condition holds nowhere
    unjudged: str | None = None  # why the deployment does not tell
    is_users_word: bool = False

    @property
    def sure(self) -> list[Firing]:
        return [firing for firing in self.firings if not firing.doubt]

    @property
    def may_be_dead(self) -> bool:
        """Nothing shows that the call that adds the job is made, or that a scheduler is started for it."""
        job = self.job
        return not (job.registered or job.state or job.started_at or any(one.declares_job for one in self.firings))

    @property
    def runs(self) -> Runs:
        job = self.job
        if job.registered is None and self.firings and all(firing.declares_job for firing in self.firings):
            job = replace(job, registered=True)
        runs = runs_per_tick(job, self._schedulers())
        return (
            replace(runs, why=f"{runs.why}, by runs_jobs in cronctl.yaml")
            if self.is_users_word and runs.count
            else runs
        )

    def on_users_word(self, names: Sequence[str]) -> "JobRuns":
        """Where the count is unknown: these processes run the job, and of the others only those that are seen to.

        That settles no count of processes, and no test in the source.
        """
        if not names or self.runs.count is not None:
            return self
        firings = self.sure
        for name in set(names) - {firing.name for firing in firings}:
            own = [firing for firing in self.firings if firing.name == name]
            if len(own) == 1 and not own[0].is_guarded and own[0].instances != FORKED:
                own = [replace(own[0], doubt=None)]
            firings += own
        if not any(firing.name in names for firing in firings):
            return self
        firings = [replace(firing, declares_job=True) for firing in sorted(firings, key=lambda firing: firing.name)]
        is_consumed = self.is_consumed is not False
        return replace(self, firings=firings, is_consumed=is_consumed, unjudged=None, is_users_word=True)

    @property
    def candidates(self) -> list[str]:
        """The processes on whose naming an unknown count would be known."""
        if self.runs.count is not None:
            return []
        names = dict.fromkeys(firing.name for firing in (self.sure or self.firings)[:MAX_CANDIDATES])
        return [name for name in names if self.on_users_word([name]).runs.count is not None]

    def _schedulers(self) -> Runs:
        if self.unjudged:
            return Runs(None, self.unjudged)
        if self.is_switched_off:
            return Runs(0, f"it starts {self.job.state_words}, which holds in no process")
        if not self.firings:
            return Runs(0, f"no process runs {CLOCKS.get(self.job.scheduler, 'its scheduler')}")
        if self.is_consumed is False:
            return Runs(0, f"no worker takes {self.queue_words}")
        count = count_of(self.sure)
        evidence = join_truncated([str(firing).replace(": ", " (", 1) + ")" for firing in self.firings], 4)
        if self.job.scope == Scope.BOTH and count.least == count.most and self.sure == self.firings:
            evidence = "the scope both is meant for each process"
        if self.shares_ticks and count.least:
            runs = Runs(1, f"{self.job.scheduler} gives each tick to one process")
        elif count.least != count.most or any(one.doubt or not one.instances for one in self.firings):
            return Runs(None, evidence)
        elif self.shares_ticks is None and count.least > 1:
            return Runs(None, f"{evidence}, unless its scheduler holds a lock")
        else:
            runs = Runs(count.least, evidence)
        if self.is_consumed is None:
            return Runs(None, f"{runs.count} if a worker takes {self.queue_words} and can run it, which was not shown")
        return runs

    @property
    def queue_words(self) -> str:
        if self.job.queue:
            return f"the queue {self.job.queue}"
        return "its queue"


def count_of(firings: Sequence[Firing]) -> Replicas:
    return total([firing.count for firing in firings])
