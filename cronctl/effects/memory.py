"""Which state ties a job to the process that serves requests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node

from cronctl.effects.graph import Access, Reach, Routine, StateCell, reached_by
from cronctl.source.typescript.lang.syntax import is_a, parent_of


@dataclass
class _Users:
    """Sets of jobs and of request entries, as bits."""

    jobs: dict[Access, int] = field(default_factory=lambda: dict.fromkeys(Access, 0))
    entries: dict[Access, int] = field(default_factory=lambda: dict.fromkeys(Access, 0))
    updaters: int = 0  # the entries that fill it in code which no job reaches


class Tie(NamedTuple):
    state: StateCell
    other: Routine  # the request entry, or the job through which it reaches requests
    fills_itself: bool = False  # every request that reads it can also load it


def positions(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def _warms(job: Routine, cache: StateCell) -> bool:
    """A cache that fills itself counts for a job of its own class, or one that calls it and drops the result."""
    if job.owner is cache.root:
        return True
    reach = Reach(job)
    for routine in reach:
        if any(state is cache and access is not Access.READ for state, access in routine.touches):
            entering = [call for call in reach.chain(routine) if call.callee.owner is cache.root]
            return bool(entering) and _is_statement(entering[0].spot.node)
    return False


def _is_statement(call: Node) -> bool:
    parent = call.parent
    if is_a(parent, "await_expression"):
        parent = parent_of(parent)
    return is_a(parent, "expression_statement")


class SharedMemory:
    """Jobs are known by their position in `jobs`."""

    def __init__(self, jobs: Sequence[Routine], entries: Sequence[Routine]) -> None:
        self.jobs = jobs
        self.entries = entries
        self.jobs_reaching = reached_by(jobs)
        self._users: defaultdict[StateCell, _Users] = defaultdict(_Users)
        for routine, bits in self.jobs_reaching.items():
            for state, access in routine.touches:
                if not state.is_connection:
                    self._users[state].jobs[access] |= bits
        for routine, bits in reached_by(entries).items():
            for state, access in routine.touches:
                users = self._users.get(state)
                if users:
                    users.entries[access] |= bits
                    if access is Access.FILL and routine not in self.jobs_reaching:
                        users.updaters |= bits

    def _first_entry(self, bits: int) -> Routine:
        return self.entries[next(positions(bits))]

    def feeds(self, writers: int) -> defaultdict[int, list[Tie]]:
        """For each job, what it keeps up for requests. `writers` are the jobs with shared writes."""
        found: defaultdict[int, list[Tie]] = defaultdict(list)
        for state, users in self._users.items():
            changers = users.jobs[Access.FILL] | users.jobs[Access.EVICT]
            readers = users.entries[Access.READ]
            # An admin route that can run the refresh does not make the cache fill itself for every other route.
            dependent = readers & ~users.entries[Access.FILL]
            for job in positions(changers & ~writers if readers else 0):
                if dependent or _warms(self.jobs[job], state):
                    found[job].append(Tie(state, self._first_entry(dependent or readers), not dependent))
            if dependent and not users.jobs[Access.FILL] & ~writers:  # else a request-side job maintains it
                relied_on = changers & writers
                # A cache of loads in flight: requests fill it as the job does, or read it only to drop entries.
                if users.entries[Access.FILL] and not dependent & ~users.entries[Access.EVICT]:
                    relied_on &= ~users.jobs[Access.FILL]
                for job in positions(relied_on):
                    found[job].append(Tie(state, self._first_entry(dependent)))
        self._add_indirect(found, writers)
        return found

    def _add_indirect(self, found: defaultdict[int, list[Tie]], writers: int) -> None:
        """A worker job sets a brake, which a request-side job copies into what the routes read."""
        feeders = sum(1 << job for job in found) & ~writers
        for state, users in self._users.items():
            relays = users.jobs[Access.READ] & feeders
            if relays and not users.jobs[Access.FILL] & ~writers:
                for job in positions(users.jobs[Access.FILL]):
                    if all(tie.state is not state for tie in found[job]):
                        found[job].append(Tie(state, self.jobs[next(positions(relays))]))

    def needs(self) -> defaultdict[int, list[Tie]]:
        """For each job, what it reads and only requests update."""
        found: defaultdict[int, list[Tie]] = defaultdict(list)
        for state, users in self._users.items():
            if users.updaters:
                for job in positions(users.jobs[Access.READ]):
                    found[job].append(Tie(state, self._first_entry(users.updaters)))
        return found
