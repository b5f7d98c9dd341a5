"""Which of a job's locks and claims stand before its writes, and whether any write is left out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cronctl.effects.graph import Call, Effect, JobGuard, Kind, Reach, Routine, Spot
from cronctl.effects.guards import JOB_ID
from cronctl.source.typescript.lang.syntax import callee, text

ACTIONS = (Kind.WRITE, Kind.UNFOLLOWED)
# A write that gives no promise: `writeFileSync()`, or a step of `pipeline.set()` or `em.persist()`
NO_PROMISE = re.compile(r"Sync$|(?i:pipeline|multi|batch|builder|\b(?:qb|em))\.\w+$|\.persist$")


class Coverage(NamedTuple):
    guards: dict[JobGuard, Routine]  # nearest first, each with the routine that takes it
    is_whole: bool
    reach: Reach
    unfollowed: Effect | None  # the nearest call outside them that could write
    unawaited: Spot | None  # a write, or a call that leads to one, which may go on after its guard has ended


def guard_coverage(job: Routine) -> Coverage:
    reach = Reach(job)
    taken: dict[JobGuard, Routine] = {}
    in_force: set[JobGuard | None] = set()
    for routine in reach:
        # A test that decides only on a log line guards nothing.
        in_force.update(call.guard for call in routine.calls if call.guard and _acts(call.callee))
        in_force.update(effect.guard for effect in routine.effects if effect.kind in ACTIONS)
        taken.update((effect.takes, routine) for effect in routine.effects if effect.takes)
    guards = {guard: routine for guard, routine in taken.items() if guard in in_force or guard.what == JOB_ID}

    # A helper that only takes a lock may first clear an expired one.
    helpers = {routine for guard, routine in guards.items() if guard.what != JOB_ID and not does_guarded_work(routine)}
    is_whole = all(
        effect.guard or effect.takes in guards or routine in helpers
        for routine in Reach(job, unguarded=True)
        for effect in routine.effects
        if effect.kind is Kind.WRITE
    )
    unfollowed = (
        effect
        for routine in Reach(job, unguarded=True)
        for effect in routine.effects
        if effect.kind is Kind.UNFOLLOWED and not effect.guard
    )
    return Coverage(guards, is_whole, reach, next(unfollowed, None), next(_outliving_guards(job), None))


def _outliving_guards(job: Routine) -> Iterator[Spot]:
    """A claim, or a lock that only expires, covers work that nothing waits for too."""
    releases = any(routine.releases for routine in Reach(job))
    for routine in Reach(job, unguarded=True):
        for step in _steps(routine):
            if not step.guard or not (releases or step.guard.is_scoped):
                continue
            steps = [step]
            if isinstance(step, Call):
                steps += [inner for reached in Reach(step.callee) for inner in _steps(reached)]
            yield from (each.spot for each in steps if not each.is_awaited and _writes_later(each))


def _steps(routine: Routine) -> list[Effect | Call]:
    return [*routine.effects, *routine.calls]


def _writes_later(step: Effect | Call) -> bool:
    if isinstance(step, Call):
        return any(_writes_later(effect) for routine in Reach(step.callee) for effect in routine.effects)
    return step.kind is Kind.WRITE and not NO_PROMISE.search(text(callee(step.spot.node)))


def _acts(start: Routine) -> bool:
    return any(effect.kind in ACTIONS for routine in Reach(start) for effect in routine.effects)


def acts_after(routine: Routine, effects: int, calls: int) -> bool:
    """Whether it may write after so many of its effects and calls."""
    if any(effect.kind in ACTIONS for effect in routine.effects[effects:]):
        return True
    return any(_acts(call.callee) for call in routine.calls[calls:])


def does_guarded_work(routine: Routine) -> bool:
    if any(effect.guard and effect.kind in ACTIONS for effect in routine.effects):
        return True
    return any(call.guard and _acts(call.callee) for call in routine.calls)
