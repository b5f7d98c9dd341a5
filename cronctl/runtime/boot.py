"""Giving an engine the tasks that run its jobs on their schedules."""

from cronctl.db.failures import DatabaseError, NameTaken
from cronctl.db.registry import prune
from cronctl.runtime.both_jobs import BothJobDispatcher, FailureReporter, SwitchPoller
from cronctl.runtime.dispatch import LeasedJobDispatcher
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.extra_runs import ExtraRunDispatcher
from cronctl.runtime.handover import HandoverTask
from cronctl.runtime.health import HeartbeatTask
from cronctl.runtime.leases import RegistrationTask
from cronctl.runtime.log import error_line, log
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.task_loop import LoopTask

FIRST_PRUNE_SECONDS = 90
PRUNE_SECONDS = 600
NEXT_BATCH_SECONDS = 0.5


class PruningTask(LoopTask):
    def __init__(self, process: SchedulerProcess) -> None:
        self._process = process
        self._next = process.clock.monotonic() + FIRST_PRUNE_SECONDS

    def next_due(self) -> float:
        return self._next

    def run(self) -> None:
        has_more = prune_history(self._process)
        pause = NEXT_BATCH_SECONDS if has_more else PRUNE_SECONDS
        self._next = self._process.clock.monotonic() + pause


def prune_history(process: SchedulerProcess) -> bool:
    """Deletes one batch, and says whether there may be more."""
    try:
        return prune(process.database, process.config.scheduler.history.days, process.config.scheduler.history.runs)
    except DatabaseError as error:
        log.warning("Old history was not pruned: %s", error_line(error))
        return False


def boot(engine: RunEngine) -> None:
    """Tries the database once, and gives the engine its tasks. It blocks, and an unusable database is no failure."""
    process = engine.process
    enabled = [job for job in process.jobs if job.name not in process.disabled]
    both_jobs = [job for job in enabled if not job.is_leased]
    switches = SwitchPoller(engine)
    try:
        engine.leases.register()
        if both_jobs:
            switches.run()
    except NameTaken:
        raise
    except DatabaseError:
        pass  # the heartbeat reports it
    leased_jobs = [job for job in enabled if job.is_leased]
    handover = HandoverTask(process, engine.health)
    engine.database_loop.tasks += [
        RegistrationTask(engine.leases),
        engine.unanswered,
        LeasedJobDispatcher(engine, leased_jobs, handover),
        ExtraRunDispatcher(engine, leased_jobs),
        handover,
        PruningTask(process),
    ]
    if both_jobs:
        failures = FailureReporter(process)
        engine.on_finish = failures.note
        engine.database_loop.tasks += [switches, failures]
        engine.watchdog.tasks.append(BothJobDispatcher(engine, both_jobs, switches))
    heartbeat = HeartbeatTask(process, engine.health)
    heartbeat.run()
    engine.watchdog.tasks.append(heartbeat)
