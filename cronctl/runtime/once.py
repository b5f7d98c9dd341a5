"""One run of one job, under its lease, outside any schedule."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future

from cronctl.config import Config
from cronctl.db.claims.contract import ClaimRequest
from cronctl.db.database import Database
from cronctl.db.failures import Busy
from cronctl.db.outcomes import ClaimVerdict, ProcessKind
from cronctl.errors import Refused
from cronctl.runtime.boot import prune_history
from cronctl.runtime.both_jobs import SwitchPoller
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.execution import Execution
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.observer import Observers, RunResult
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.task_loop import backoff
from cronctl.runtime.telemetry.setup import observers_for

CLAIM_TRIES = 9  # about five seconds
PRUNE_EVERY = 50  # runs, since a database may have no scheduler to do it
REASONS = {
    ClaimVerdict.DISABLED: "it is switched off. `cronctl switch list` shows by whom, and why",
    ClaimVerdict.HELD: "its lease is held, so another run may still be going. `cronctl lease list` shows by whom",
    ClaimVerdict.TAKEN: "this tick has been started or skipped already",
}


class Skipped(Refused):
    def __init__(self, name: str, verdict: ClaimVerdict, reason: str | None = None) -> None:
        self.verdict = verdict
        super().__init__(f"{name} did not run: {reason or REASONS[verdict]}.")


async def run_once(
    job: LoadedJob,
    config: Config,
    database: Database,
    *,
    kind: ProcessKind = ProcessKind.ONCE,
    choose_tick: Callable[[float], float] | None = None,
    on_start: Callable[[RunEngine], None] | None = None,
) -> RunResult:
    """Raises Skipped or DatabaseError if the job did not begin. Cancelling this is a shutdown, with its grace period.

    `choose_tick` is given the database's time, and returns the tick to use up; an early one is waited for.
    """
    observers = Observers(observers_for(kind.value, [job]))
    process = SchedulerProcess(
        kind=kind,
        role=kind.value,
        config=config,
        database=database,
        jobs=[job],
        capacities={job.lane: 1},
    )
    if process.disabled:
        raise Skipped(job.name, ClaimVerdict.DISABLED, f"{config.roles.disabled} switches it off in this environment")
    engine = RunEngine(process, observers, asyncio.get_running_loop())
    ended: Future[RunResult] = Future()
    engine.on_finish = ended.set_result
    await asyncio.to_thread(engine.leases.register)
    async with observers.serving(), engine.running():
        if on_start:
            on_start(engine)
        tick = None
        if choose_tick:
            tick = choose_tick(process.clock.now())
        fence = await _start(engine, job, tick)
        result = await asyncio.shield(asyncio.wrap_future(ended))
    if fence % PRUNE_EVERY == PRUNE_EVERY - 1:
        await asyncio.to_thread(prune_history, process)
    return result


async def _start(engine: RunEngine, job: LoadedJob, tick: float | None) -> int:
    clock = engine.process.clock
    for tries in range(CLAIM_TRIES):
        while tick is not None and clock.now() < tick:
            await asyncio.sleep(tick - clock.now())
        execution = await asyncio.to_thread(_try_to_start, engine, job, tick)
        if execution:
            return execution.state.fence
        await asyncio.sleep(backoff(tries, longest=2))
    raise Busy(f"{job.name} did not run: another open transaction has its row or its lease locked.")


def _try_to_start(engine: RunEngine, job: LoadedJob, tick: float | None) -> Execution | None:
    """All on one thread, so that a cancellation cannot come between the claim and the start."""
    if not engine.lanes.reserve(job):
        raise Refused(f"{job.name} did not run: the process was told to stop.")
    execution = None
    try:
        if job.is_leased:
            execution = _claim(engine, job, tick)
        else:
            execution = _without_lease(engine, job, tick)
    finally:
        if execution:
            engine.start([execution])
        else:
            engine.lanes.unreserve(job)
            engine.notify_room_freed()
    return execution


def _claim(engine: RunEngine, job: LoadedJob, tick: float | None) -> Execution | None:
    """It is due when it is asked for, so even a job's first call gets its tick."""
    owner = engine.process.new_owner()
    now = engine.process.clock.now()
    moment = tick or now
    request = ClaimRequest(job.name, owner, job.declaration.flag, tick, due=max(now, moment))
    result, trusted_until = engine.leases.claim([request])
    verdict, fence = result.verdicts[job.name]
    if fence is not None:
        return engine.new_execution(job, moment, moment, owner, fence, trusted_until)
    if verdict in (ClaimVerdict.DISABLED, ClaimVerdict.HELD):
        engine.observers.notify(lambda observer: observer.skipped(job, verdict))
    if verdict in (ClaimVerdict.DISABLED, ClaimVerdict.HELD, ClaimVerdict.TAKEN):
        raise Skipped(job.name, verdict)
    return None


def _without_lease(engine: RunEngine, job: LoadedJob, tick: float | None) -> Execution:
    switches = SwitchPoller(engine.process)
    switches.run()
    if switches.is_off(job):
        raise Skipped(job.name, ClaimVerdict.DISABLED)
    moment = tick or engine.process.clock.now()
    return engine.new_execution(job, moment, moment)
