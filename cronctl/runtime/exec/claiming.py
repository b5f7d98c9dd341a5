"""How a call of `exec` gets its run. Its caller takes a skip for a success, so one needs work that is done or going."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import NoReturn

from cronctl.db.claims.contract import ClaimRequest
from cronctl.db.gaps import JobRow, record_first_skip
from cronctl.db.outcomes import ClaimVerdict, GapReason, Outcome
from cronctl.db.requests import ExtraRun
from cronctl.db.runs import (
    any_succeeded,
    has_succeeded,
    outcome_without_lease,
    read_attempts,
    read_holder,
    was_skipped_in_vain,
)
from cronctl.errors import Refused
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.execution import Execution
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.once import Skipped, claim_out_of_turn, raise_if_skipped, start_run
from cronctl.runtime.task_loop import backoff
from cronctl.text.words import format_time


class TickFailed(Refused):
    """An earlier call has used the tick, and did not do its work."""


async def start_command(engine: RunEngine, job: LoadedJob, tick: float | None, retries: int) -> int:
    """Returns the run's fence."""
    if tick is None:
        return await _start_without_tick(engine, job)
    await _wait_for_lease(engine, job)  # a claim that finds it held would use the tick up
    try:
        return await start_run(engine, job, partial(_claim, engine, job, tick), not_before=tick)
    except Skipped as skipped:
        if skipped.verdict is not ClaimVerdict.TAKEN:
            raise
    fence = await _make_up_skipped_tick(engine, job, tick)
    return fence or await _follow_earlier_call(engine, job, tick, retries)


async def skip_command(engine: RunEngine, job: LoadedJob, tick: float | None, reason: str) -> NoReturn:
    """For a flag that is off in the application's list. Every host sees that, so the tick is used up as skipped."""
    with suppress(Skipped):
        await start_run(engine, job, partial(_claim, engine, job, tick, is_off=True), not_before=tick)
    raise Skipped(job.name, ClaimVerdict.DISABLED, reason)


async def _start_without_tick(engine: RunEngine, job: LoadedJob) -> int:
    while True:
        try:
            return await start_run(engine, job, partial(_claim, engine, job, None))
        except Skipped as skipped:
            if skipped.verdict is not ClaimVerdict.HELD or await _wait_for_lease(engine, job):
                raise


async def _make_up_skipped_tick(engine: RunEngine, job: LoadedJob, tick: float) -> int | None:
    """It has never begun, so it needs no `--retries`. None where it is not this call's to run."""
    process, moment = engine.process, datetime.fromtimestamp(tick, UTC)
    is_owed = partial(was_skipped_in_vain, process.database, job.name, moment)
    while await asyncio.to_thread(is_owed):
        if await _wait_for_lease(engine, job):
            return None
        extra = ExtraRun(job=job.name, tick=moment, due=moment)  # so that any other attempt refuses this one
        try:
            if await asyncio.to_thread(is_owed):
                return await start_run(engine, job, partial(claim_out_of_turn, engine, job, extra))
        except Skipped as skipped:
            if skipped.verdict is ClaimVerdict.TAKEN:
                return None
            if skipped.verdict is not ClaimVerdict.HELD:
                raise
    return None


async def _follow_earlier_call(engine: RunEngine, job: LoadedJob, tick: float, retries: int) -> int:
    """A late host cannot be told from a retry, so a failed tick runs again only where that was asked for."""
    process, moment = engine.process, datetime.fromtimestamp(tick, UTC)
    taken = Skipped(job.name, ClaimVerdict.TAKEN)
    while True:
        read_at = datetime.fromtimestamp(process.clock.now(), UTC)
        attempts = await asyncio.to_thread(read_attempts, process.database, job.name, moment)
        if not attempts or any_succeeded(attempts):
            raise taken
        last = attempts[-1]
        if last.outcome == Outcome.RUNNING:
            is_at_work = await _wait_for_lease(engine, job)
            if attempts != await asyncio.to_thread(read_attempts, process.database, job.name, moment):
                continue
            if is_at_work:
                raise taken
        if last.outcome == Outcome.CANCELLED or last.attempt > retries:
            raise TickFailed(_describe_failure(job, last))
        try:
            again = ExtraRun(job=job.name, tick=moment, due=read_at)
            return await start_run(engine, job, partial(claim_out_of_turn, engine, job, again))
        except Skipped as skipped:
            if skipped.verdict is ClaimVerdict.HELD and await _wait_for_lease(engine, job):
                raise TickFailed(_describe_failure(job, last)) from None
            if skipped.verdict not in (ClaimVerdict.HELD, ClaimVerdict.TAKEN):
                raise
        await asyncio.sleep(backoff(1))


async def _wait_for_lease(engine: RunEngine, job: LoadedJob) -> bool:
    """Whether its holder is still at work, or has finished well. Only a renewal proves that a holder lives."""
    database, lease = engine.process.database, engine.process.config.lease
    first = holder = await asyncio.to_thread(read_holder, database, job.name, lease.ttl)
    if first is None:
        return False
    tries = 0
    while holder:
        if holder.is_pinned or (holder.expires > first.expires and not holder.is_stopping):
            return True
        await asyncio.sleep(backoff(tries))
        tries += 1
        holder = await asyncio.to_thread(read_holder, database, job.name, lease.ttl)
    return first.fence is not None and await asyncio.to_thread(has_succeeded, database, job.name, first.fence)


def _claim(engine: RunEngine, job: LoadedJob, tick: float | None, *, is_off: bool = False) -> Execution | None:
    """It is due when it is asked for, so even a job's first call gets its tick."""
    owner = engine.process.new_owner()
    now = engine.process.clock.now()
    moment = tick or now
    request = ClaimRequest(job.name, owner, job.declaration.flag, tick, due=max(now, moment), is_off=is_off)
    if tick and job.schedule:
        request.previous = job.schedule.previous_tick(tick - 1, job.zone)
    result, trusted_until = engine.leases.claim([request])
    verdict, fence = result.verdicts[job.name]
    if fence is not None:
        return engine.new_execution(job, moment, moment, owner, fence, trusted_until)
    if tick and verdict.is_skip:
        record_first_skip(engine.process.database, job.name, datetime.fromtimestamp(tick, UTC), GapReason(verdict))
    raise_if_skipped(engine, job, verdict)
    return None


def _describe_failure(job: LoadedJob, last: JobRow) -> str:
    outcome = outcome_without_lease(last)
    return (
        f"{job.name} did not run: attempt {last.attempt} at the tick of {format_time(last.tick)} is `{outcome}`, "
        "and may have done part of the work.\nIf it is safe to repeat, allow that with --retries, "
        "or leave --schedule out to run it now."
    )
