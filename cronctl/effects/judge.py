"""From what a job reaches in the call graph to where it must run, with the shortest chain to each piece of evidence."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from cronctl.effects.coverage import guard_coverage
from cronctl.effects.graph import Access, Kind, Reach, Routine, Spot, StateCell
from cronctl.effects.memory import SharedMemory, Tie
from cronctl.effects.placement import Evidence, GuardFound, JobGroup, Memory, Placement, Step
from cronctl.jobs import Job, Place
from cronctl.source.typescript.lang.syntax import callee, text

VERBS = {Access.READ: "reads", Access.FILL: "sets", Access.EVICT: "removes from"}
MAX_CODE_LENGTH = 60


class Judge:
    """Jobs are known by their position in `memory.jobs`. `base` is the folder that paths are shown from."""

    def __init__(self, memory: SharedMemory, base: str) -> None:
        self._memory = memory
        self._base = base
        self._having = dict.fromkeys(Kind, 0)  # the jobs that reach each kind of effect, as bits
        self._locking = 0
        for routine, bits in memory.jobs_reaching.items():
            for effect in routine.effects:
                self._having[effect.kind] |= bits
                if effect.takes:
                    self._locking |= bits
        self._feeds = memory.feeds(self._having[Kind.WRITE])
        self._needs = memory.needs()
        self._by_request: dict[tuple[Tie, bool], Evidence] = {}

    def place(self, job: Job, position: int, *, in_full: bool) -> Placement:
        start = self._memory.jobs[position]

        def has(kind: Kind) -> bool:
            return bool(self._having[kind] >> position & 1)

        def chains_to(kind: Kind) -> tuple[Evidence, ...]:
            return self._effects(start, kind, in_full) if has(kind) else ()

        feeds = [self._tie(start, tie, job_changes_it=True) for tie in self._feeds[position]]
        feeds.sort(key=lambda memory: len(memory.by_job.chain))
        if has(Kind.PUSH):
            feeds += self._sockets(start)
        found = Placement(
            job,
            JobGroup.UNKNOWN,
            "",
            writes_shared=_unless_unfollowed(has(Kind.WRITE), has(Kind.UNFOLLOWED)),
            feeds_requests=_unless_unfollowed(bool(feeds), has(Kind.UNFOLLOWED)),
            writes=chains_to(Kind.WRITE),
            feeds=tuple(feeds),
            needs=tuple(self._tie(start, tie, job_changes_it=False) for tie in self._needs[position]),
            unfollowed=chains_to(Kind.UNFOLLOWED),
            measures=chains_to(Kind.MEASURE),
            unseen_locks=chains_to(Kind.UNSEEN_LOCK),
        )
        if self._locking >> position & 1:
            return self._with_guards(found, start)
        return _judged(found)

    def _with_guards(self, placement: Placement, start: Routine) -> Placement:
        coverage = guard_coverage(start)
        guards = tuple(
            GuardFound(self._evidence(guard.what, coverage.reach, routine, guard.spot), guard.limit)
            for guard, routine in coverage.guards.items()
        )
        if not guards or not coverage.is_whole:
            return _judged(replace(placement, partial_guards=guards))
        call, late = coverage.unfollowed, coverage.unawaited
        if call:
            gap = f"does not cover {_code(call.spot)}, which was not followed: {call.what}"
        elif late:
            gap = f"may end before {_code(late)} at {_short(late.place)}, which is not awaited"
        else:
            return _judged(replace(placement, guard=guards[0]))
        placement = _judged(replace(placement, partial_guards=guards))
        if placement.group is JobGroup.SPLIT:
            return placement
        return replace(placement, reason=f"{guards[0].evidence.what} {gap}")

    def _place(self, spot: Spot) -> Place:
        if not self._base:
            return spot.place
        return replace(spot.place, file=posixpath.relpath("/" + spot.path, "/" + self._base))

    def _evidence(self, what: str, reach: Reach, routine: Routine, spot: Spot) -> Evidence:
        calls = [Step(call.callee.name, self._place(call.spot)) for call in reach.chain(routine)]
        return Evidence(what, (*calls, Step(_code(spot), self._place(spot))))

    def _effects(self, start: Routine, kind: Kind, in_full: bool) -> tuple[Evidence, ...]:
        found: dict[Spot, Evidence] = {}
        reach = Reach(start)
        for routine in reach:
            for effect in routine.effects:
                if effect.kind is kind and effect.spot not in found:
                    found[effect.spot] = self._evidence(effect.what, reach, routine, effect.spot)
            if found and not in_full:
                break
        return tuple(found.values())

    def _sockets(self, start: Routine) -> list[Memory]:
        reach = Reach(start)
        for routine in reach:
            for effect in routine.effects:
                if effect.kind is Kind.PUSH:
                    state = effect.state or StateCell(f"the sockets of {routine.name.partition('.')[0]}", effect.spot)
                    pushing = self._evidence(effect.what, reach, routine, effect.spot)
                    return [Memory(state.name, self._place(state.spot), pushing, None)]
        return []

    def _tie(self, start: Routine, tie: Tie, *, job_changes_it: bool) -> Memory:
        state, other = tie.state, tie.other
        if (tie, job_changes_it) not in self._by_request:
            if job_changes_it:
                found = self._touch(other, state, [Access.READ])
            else:
                found = self._touch(other, state, [Access.FILL], outside_jobs=True)
            entry = Step(other.name, self._place(other.spot))
            self._by_request[tie, job_changes_it] = Evidence(found.what, (entry, *found.chain))
        by_job = self._touch(start, state, [Access.FILL, Access.EVICT] if job_changes_it else [Access.READ])
        by_request = self._by_request[tie, job_changes_it]
        return Memory(state.name, self._place(state.spot), by_job, by_request, tie.fills_itself)

    def _touch(
        self, start: Routine, state: StateCell, ways: Sequence[Access], *, outside_jobs: bool = False
    ) -> Evidence:
        reach = Reach(start)
        routine, access = next(
            (routine, access)
            for routine in reach
            for access in ways
            if (state, access) in routine.touches and not (outside_jobs and routine in self._memory.jobs_reaching)
        )
        return self._evidence(f"{VERBS[access]} {state.name}", reach, routine, routine.touches[state, access])


def _unless_unfollowed(found: bool, has_unfollowed: bool) -> bool | None:
    """What was found is evidence. To find nothing is evidence only where every call was followed."""
    if has_unfollowed and not found:
        return None
    return found


def _judged(found: Placement) -> Placement:
    group, reason = _verdict(found)
    return replace(found, group=group, reason=reason)


def _verdict(found: Placement) -> tuple[JobGroup, str]:
    if found.writes and found.feeds:
        return JobGroup.SPLIT, f"{found.writes[0].what}, and {_feeding(found.feeds[0])}"
    if found.guard:
        return JobGroup.GUARDED, f"{found.guard.evidence.what} at {_short(found.guard.evidence.end.place)}"
    if found.writes:
        return JobGroup.ONCE, _unguarded_write(found)
    if found.unfollowed:
        call = found.unfollowed[0]
        reason = f"{call.end.name} was not followed: {call.what}"
        if found.feeds:
            reason = f"{_feeding(found.feeds[0])}, but {reason}"
        return JobGroup.UNKNOWN, reason
    if found.feeds:
        return JobGroup.REQUESTS, _feeding(found.feeds[0])
    if found.needs:
        return JobGroup.REQUESTS, f"reads {found.needs[0].name}, which requests update"
    if found.measures:
        return JobGroup.REQUESTS, found.measures[0].what
    return JobGroup.ANYWHERE, "no shared write, and no memory that requests rely on"


def _unguarded_write(found: Placement) -> str:
    write = found.writes[0]
    if found.partial_guards:
        return f"{write.what}; {found.partial_guards[0].evidence.what} stands before some of its writes only"
    if found.unseen_locks:
        return f"{write.what}; {found.unseen_locks[0].end.name} may lock in one process only"
    return f"{write.what}: {write.end.name}"


def _feeding(memory: Memory) -> str:
    if memory.by_request is None:
        return memory.by_job.what
    return f"{memory.by_job.what}, which {memory.by_request.chain[0].name} reads"


def _short(place: Place) -> str:
    return f"{posixpath.basename(place.file)}:{place.line}"


def _code(spot: Spot) -> str:
    """`this.orders.save()` for a call, and the two ends of a long chain."""
    function = callee(spot.node) if spot.node.type == "call_expression" else None
    code = "".join(text(function or spot.node).split())
    if len(code) > MAX_CODE_LENGTH:
        code = f"{code[: MAX_CODE_LENGTH // 2]}...{code[-MAX_CODE_LENGTH // 2 :]}"
    return f"{code}()" if function else code
