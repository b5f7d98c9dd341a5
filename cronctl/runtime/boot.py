"""Giving an engine the chores that run its jobs on their schedules."""

from contextlib import suppress

from cronctl.db.failures import DatabaseError
from cronctl.db.registry import prune
from cronctl.runtime.both_jobs import BothJobs, Switches
from cronctl.runtime.chores import Chore
from cronctl.runtime.dispatch import Dispatcher
from cronctl.runtime.engine import Engine
from cronctl.runtime.health import Heartbeat
from cronctl.runtime.leases import Registration
from cronctl.runtime.log import first_line, log
from cronctl.runtime.process import Process

FIRST_PRUNE_SECONDS, PRUNE_SECONDS, BACKLOG_PRUNE_SECONDS = 90, 600, 0.5


class Pruning(Chore):
    def __init__(self, process: Process) -> None:
        self._process = process
        self._next = process.clock.monotonic() + FIRST_PRUNE_SECONDS

    def due(self) -> float:
        return self._next

    def do(self) -> None:
        more = prune_history(self._process)
        self._next = self._process.clock.monotonic() + (BACKLOG_PRUNE_SECONDS if more else PRUNE_SECONDS)


def prune_history(process: Process) -> bool:
    try:
        return prune(process.database, process.config.scheduler.history.days)
    except DatabaseError as error:
        log.warning("Old history was not pruned: %s", first_line(error))
        return False


def boot(engine: Engine) -> None:
    """Tries the database once, and gives the engine its chores. It blocks, and does not fail for the database."""
    process = engine.process
    enabled = [job for job in process.jobs if job.name not in process.disabled]
    local, switches = [job for job in enabled if not job.is_leased], Switches(process)
    with suppress(DatabaseError):  # the heartbeat reports it
        engine.leases.register()
        if local:
            switches.do()
    dispatcher = Dispatcher(engine, [job for job in enabled if job.is_leased])
    engine.keeper.chores += [Registration(engine.leases), dispatcher, Pruning(process)]
    if local:
        engine.keeper.chores.append(switches)
        engine.watch.chores.append(BothJobs(engine, local, switches))
    heartbeat = Heartbeat(process, engine.health)
    heartbeat.do()
    engine.watch.chores.append(heartbeat)
