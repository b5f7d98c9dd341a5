"""The routines of a program. Each function is read once for each kind of object that it runs on."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tree_sitter import Node

from cronctl.config.source import ScopeHints
from cronctl.effects import guards
from cronctl.effects.classes import Class
from cronctl.effects.declarations import Declarations
from cronctl.effects.foreign import Sharing
from cronctl.effects.graph import Call, Effect, JobGuard, Kind, Routine, Spot, StateCell
from cronctl.effects.libraries import CACHE_STORES
from cronctl.effects.listeners import Listeners
from cronctl.effects.values import (
    CALLBACK,
    UNKNOWN,
    ClassInstance,
    Foreign,
    Function,
    Held,
    Many,
    ObjectLiteral,
    Text,
    Value,
)
from cronctl.source.search import paths_holding, paths_matching
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import File

MAX_NESTING = 40  # deeper calls are read afterwards, and so give only their declared type
SOCKET_ADAPTER = re.compile(rb"socket\.io(?:/redis-|-redis|/postgres-adapter|/mongo-adapter)")


@dataclass(eq=False, slots=True)
class Summary:
    """What a caller needs to know of a routine."""

    routine: Routine
    result: Value = UNKNOWN
    holds: JobGuard | None = None  # it returns only once it has this
    guards_callback: JobGuard | None = None  # it calls back only once it has this
    releases: str = ""  # the key of a lock that its caller holds
    released_at: tuple[int, int] = (0, 0)  # how many effects and calls came before that
    gives_job_id: bool = False  # so it matters which of its arguments change from run to run
    keys: dict[JobGuard, str] = field(default_factory=dict)  # what it calls the locks that helpers take for it
    calls_back_unguarded: bool = False
    awaits_callback: bool = True
    callback_count: int = 0
    release_count: int = 0
    function_parameters: Sequence[int] = ()  # the positions that are typed as functions
    callback_arguments: Sequence[Value] = ()


class Routines:
    def __init__(
        self,
        program: Program,
        hints: ScopeHints,
        read: Callable[["Routines", Summary, Function, dict[int, Value]], None],
        evaluate: Callable[["Routines", File, Node, Value, Class | None], Value],
    ) -> None:
        self.program = program
        self.hints = hints
        self.has_hints = hints != ScopeHints()
        self.declarations = Declarations(
            program, lambda *where: evaluate(self, *where), lambda function: self.summary(function).result
        )
        self.listeners = Listeners(program.sources)
        self.subscribers: defaultdict[StateCell, list[Routine]] = defaultdict(list)  # by subject
        self.publications: list[tuple[Routine, StateCell, Spot, JobGuard | None]] = []
        self._read = read
        self._summaries: dict[Hashable, Summary] = {}
        self._postponed: deque[tuple[Summary, Function, dict[int, Value]]] = deque()
        self._nesting = 0

    @cached_property
    def sharing(self) -> Sharing:
        sources = self.program.sources
        with_cache = paths_holding(sources, b"cache-manager-", b"@keyv/")
        return Sharing(
            sockets=bool(paths_matching(sources, b"socket.io", SOCKET_ADAPTER)),
            cache=any(CACHE_STORES.search(sources[path]) for path in with_cache),
        )

    def summary(self, function: Function, arguments: Sequence[Value] = ()) -> Summary:
        key: Hashable = (function.node, function.this)
        bound = {}
        for position, argument in enumerate(arguments):
            identity = _identity(argument)
            if identity:
                bound[position] = CALLBACK if type(argument) is Function else argument
                key = (key, position, identity)
        summary = self._summaries.get(key)
        if summary is None:
            routine = Routine(function.name, Spot(function.file.path, function.node))
            if type(function.this) is ClassInstance:
                routine.owner = function.this.owner
            summary = self._summaries[key] = Summary(routine)
            if self._nesting < MAX_NESTING:
                self._nesting += 1
                self._read(self, summary, function, bound)
                self._nesting -= 1
            else:
                self._postponed.append((summary, function, bound))
        return summary

    def finish(self) -> None:
        """Reads what was postponed, and joins each subject's `next` to its subscribers."""
        while self._postponed:
            self._read(self, *self._postponed.popleft())
        for routine, subject, spot, guard in self.publications:
            routine.calls += [Call(subscriber, *spot, guard) for subscriber in self.subscribers[subject]]
            if not self.subscribers[subject]:
                routine.effects.append(Effect(Kind.UNFOLLOWED, "its subscribers were not found", spot, guard))
        self.publications.clear()


def _identity(argument: Value) -> Hashable:
    """Nothing for most arguments. For one that changes what the callee does, what tells it from others."""
    if type(argument) is Function or argument is CALLBACK:  # for a parameter with no type
        return CALLBACK
    if argument is guards.CHANGING:
        return argument
    if type(argument) is Text:
        return argument.text if guards.is_sql(argument) or guards.is_graphql(argument) else None
    if type(argument) is Held:  # prune(this.sessions)
        return argument.state if type(argument.value) is Many and argument.is_whole else None
    if type(argument) is Foreign:  # a transaction, for a parameter with no type
        return argument.package if argument.is_client else None
    if type(argument) in (ObjectLiteral, Many):
        options = guards.fixed_job_id(argument)
        return options and options.node
    return None
