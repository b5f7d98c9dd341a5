"""The call graph: what each function does by itself, and which functions it calls."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from tree_sitter import Node

from cronctl.jobs import Place
from cronctl.source.typescript.lang.syntax import line


class Spot(NamedTuple):
    """A piece of source. Its line is worked out only for the few that are shown."""

    path: str
    node: Node

    @property
    def place(self) -> Place:
        return Place(self.path, line(self.node))


@dataclass(eq=False, slots=True)
class StateCell:
    """A piece of one process's memory, named by its owner: `Shop.prices`, `Assets.listCache.entries`, `banned`."""

    name: str
    spot: Spot
    holder: "StateCell | None" = None  # the object that it is a field of
    is_connection: bool = False  # part of a client that opens its own socket, so each process needs its own

    @property
    def root(self) -> "StateCell":
        return self.holder.root if self.holder else self


@dataclass(eq=False, slots=True)
class JobGuard:
    """A lock or claim that works across processes."""

    what: str
    spot: Spot
    limit: str  # what it does not prevent
    key: str = ""  # what a release names, as it is written
    is_scoped: bool = False  # it ends with its callback or its transaction, and needs no release


class Kind(Enum):
    WRITE = auto()  # to something that processes share
    UNFOLLOWED = auto()  # a call that could write
    PUSH = auto()  # to this process's sockets
    MEASURE = auto()  # of this process, or into its metrics
    UNSEEN_LOCK = auto()  # from a package, so it may hold in one process only


@dataclass(eq=False, slots=True)
class Effect:
    kind: Kind
    what: str
    spot: Spot
    guard: JobGuard | None = None  # the one in force here
    takes: JobGuard | None = None  # the lock or claim that this call is
    state: StateCell | None = None  # what holds the sockets
    is_awaited: bool = True


class Access(IntEnum):
    READ = auto()
    FILL = auto()
    EVICT = auto()


@dataclass(slots=True)
class Call:
    callee: "Routine"
    path: str
    node: Node
    guard: JobGuard | None
    is_awaited: bool = True

    @property
    def spot(self) -> Spot:
        return Spot(self.path, self.node)


@dataclass(eq=False, slots=True)
class Routine:
    """A function with the callbacks written inside it. An inherited method is one routine for each concrete class."""

    name: str
    spot: Spot
    owner: StateCell | None = None  # the object that it runs on
    calls: list[Call] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    touches: dict[tuple[StateCell, Access], Spot] = field(default_factory=dict)  # the first of each
    releases: bool = False  # it ends a guard that is in force in it


class Reach:
    """What a routine reaches, nearest first, so that each chain is a shortest one."""

    def __init__(self, start: Routine, *, unguarded: bool = False) -> None:
        self._start = start
        self._unguarded = unguarded
        self._came_by: dict[Routine, tuple[Routine, Call] | None] = {start: None}

    def __iter__(self) -> Iterator[Routine]:
        came_by = self._came_by = {self._start: None}
        pending = deque([self._start])
        while pending:
            routine = pending.popleft()
            yield routine
            for call in routine.calls:
                if call.callee not in came_by and not (self._unguarded and call.guard):
                    came_by[call.callee] = (routine, call)
                    pending.append(call.callee)

    def chain(self, routine: Routine) -> list[Call]:
        """The calls that lead to a routine which the iteration has passed."""
        calls = []
        step = self._came_by[routine]
        while step:
            caller, call = step
            calls.append(call)
            step = self._came_by[caller]
        return calls[::-1]


def reached_by(roots: Sequence[Routine]) -> dict[Routine, int]:
    """For each routine, the roots that reach it, as a bit for each root's position."""
    order = _callers_first(roots)
    masks = dict.fromkeys(order, 0)
    for position, root in enumerate(roots):
        masks[root] |= 1 << position
    changed = set(roots)
    while changed:  # one pass, and another for each level of recursion
        for routine in order:
            if routine not in changed:
                continue
            changed.remove(routine)
            mask = masks[routine]
            for call in routine.calls:
                callee = call.callee
                merged = masks[callee] | mask
                if merged != masks[callee]:
                    masks[callee] = merged
                    changed.add(callee)
    return masks


def _callers_first(roots: Sequence[Routine]) -> list[Routine]:
    """Reverse postorder."""
    finished = []
    seen = set()
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        stack = [(root, iter(root.calls))]
        while stack:
            routine, calls = stack[-1]
            for call in calls:
                callee = call.callee
                if callee not in seen:
                    seen.add(callee)
                    stack.append((callee, iter(callee.calls)))
                    break
            else:
                finished.append(routine)
                stack.pop()
    return finished[::-1]
