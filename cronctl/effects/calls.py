"""What a call adds to the routine that makes it: an edge, an effect, or a touch of some state."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tree_sitter import Node

from cronctl.effects import built_ins, foreign, guards, libraries
from cronctl.effects.coverage import acts_after
from cronctl.effects.graph import Access, Call, Effect, JobGuard, Kind, Spot, StateCell
from cronctl.effects.libraries import BUILT_IN, EVICTS, FILLS, GLOBAL, library_of
from cronctl.effects.listeners import Receivers
from cronctl.effects.routines import Routines, Summary
from cronctl.effects.values import (
    CALLBACK,
    NOTHING,
    PLAIN,
    UNKNOWN,
    Claim,
    ClassInstance,
    Foreign,
    Function,
    Held,
    LockRows,
    Many,
    ObjectLiteral,
    OneOf,
    Shape,
    Text,
    Value,
    bare,
    element_of,
    fails_open,
    held,
    item_of,
    one_of,
    options_of,
)
from cronctl.source.typescript.lang.syntax import argument_nodes, callee, text

Arguments = Sequence[Value]
EMITTERS = ("@nestjs/event-emitter", "eventemitter2")
BUS_METHODS = ("execute", "publish", "publishAll")
WRAPPERS = libraries.words("promisify debounce throttle memoize once")
RELEASE_NAME = re.compile(r"(?i)\b(?:release|unlock)(?:\w*(?:lock|lease))?$")  # Locks.release, releaseLease
NOT_AN_EFFECT = libraries.words("log warn error debug verbose info")  # on an untyped `logger`


class Progress(NamedTuple):
    """How many of each a routine has made so far."""

    effects: int
    calls: int
    callbacks: int
    releases: int


class Caller:
    """One function's calls, in order. `guard` is the lock or claim that is in force at the current one."""

    __slots__ = (
        "annotations",
        "cls",
        "declarations",
        "file",
        "guard",
        "objects",
        "promised_claim",
        "routine",
        "routines",
        "summary",
    )

    def __init__(self, routines: Routines, summary: Summary, function: Function, guard: JobGuard | None) -> None:
        self.routines = routines
        self.declarations = routines.declarations
        self.objects = self.declarations.objects
        self.annotations = self.declarations.annotations
        self.summary = summary
        self.routine = summary.routine
        self.file = function.file
        self.cls = function.cls
        self.guard = guard
        self.promised_claim: Node | None = None  # the last call that gave a claim, which it does as a promise

    def inline(self, function: Function, arguments: Arguments) -> Value:
        """Reads a closure as a part of this routine."""
        raise NotImplementedError

    def effect(
        self, kind: Kind, what: str, node: Node, takes: JobGuard | None = None, state: StateCell | None = None
    ) -> None:
        self.routine.effects.append(Effect(kind, what, Spot(self.file.path, node), self.guard, takes, state))

    def touch(self, state: StateCell, access: Access, node: Node) -> None:
        if (state, access) not in self.routine.touches:
            self.routine.touches[state, access] = Spot(self.file.path, node)

    def progress(self) -> Progress:
        routine, summary = self.routine, self.summary
        return Progress(len(routine.effects), len(routine.calls), summary.callback_count, summary.release_count)

    def leave_running(self, start: Progress, end: Progress, awaited: Node | None = None) -> None:
        """Notes that nothing waits for what was begun in between. `work().finally(release)` keeps its lock itself."""
        if end.releases > start.releases:
            return
        steps: list[Effect | Call] = [*self.routine.effects[start.effects : end.effects]]
        steps += self.routine.calls[start.calls : end.calls]
        for step in steps:
            call = step.spot.node
            if not awaited or call.start_byte < awaited.start_byte < call.end_byte:  # pay(await next())
                step.is_awaited = False
        if end.callbacks > start.callbacks and not awaited:
            self.summary.awaits_callback = False

    def call(self, function: Value, arguments: Arguments, node: Node) -> Value:
        function = bare(function)
        if type(function) is Function:
            return self._call_own(function, arguments, node)
        if type(function) is Foreign:
            return self._call_foreign(function, arguments, node)
        if type(function) is OneOf:
            return one_of([self.call(option, arguments, node) for option in function.options])
        if function is CALLBACK:
            self._called_back(arguments)
        else:
            self.effect(Kind.UNFOLLOWED, "what it calls is not known from the types", node)
        self.call_back(arguments, (), node)
        return UNKNOWN

    def call_method(self, receiver: Value, name: str, arguments: Arguments, node: Node) -> Value:
        target = receiver
        if type(receiver) is Held:
            target = receiver.value
            if type(target) is Foreign and target.package == "rxjs":
                return self._call_subject(receiver, name, arguments, node)
            is_in_memory = type(target) is Many or target is UNKNOWN or _is_memory_cache(target)
            if is_in_memory and (name in FILLS or name in EVICTS):
                self.touch(receiver.state, Access.FILL if name in FILLS else Access.EVICT, node)
            elif type(target) is not Foreign or is_in_memory:
                self.touch(receiver.state, Access.READ, node)
            if _is_memory_cache(target):
                return self._call_built_in(Held(Many(UNKNOWN), receiver.state), name, arguments, node)
        if type(target) is OneOf:
            options = target.options
            if type(receiver) is Held:
                options = tuple([held(option, receiver.state) for option in options])
            return one_of([self.call_method(option, name, arguments, node) for option in options])
        if type(target) is Many or target is NOTHING:
            if name not in libraries.COLLECTION_METHODS and not (type(target) is Many and target.is_array):
                return self._call_untyped(UNKNOWN, name, arguments, node)
            return self._call_built_in(receiver, name, arguments, node)
        if target is PLAIN or type(target) in (Text, Claim, LockRows):
            if name in libraries.RELEASES:  # on what Redlock's `acquire` gave
                self._release(guards.REDLOCK_KEY)
            return self._call_built_in(receiver, name, arguments, node)
        if name in ("call", "apply", "bind") and (type(target) is Function or target is CALLBACK):
            return target if name == "bind" else self.call(target, arguments[1:], node)
        if target is CALLBACK:
            return self.call(target, arguments, node)
        method = bare(self.declarations.member(target, name))
        if type(method) is Foreign:
            return self._call_foreign(method, arguments, node, receiver)
        if method is UNKNOWN:
            return self._call_untyped(receiver, name, arguments, node)
        return self.call(method, arguments, node)

    def call_back(self, arguments: Arguments, given: Arguments, node: Node) -> Value | None:
        """A function that is handed over is taken to be called. Gives what the last one returns."""
        result = None
        for argument in arguments:
            if type(argument) is Held and type(argument.value) in (Function, OneOf):
                argument = argument.value
            if type(argument) is Function:
                result = self._call_own(argument, given, node)
            elif argument is CALLBACK:
                self._called_back(given)
            elif type(argument) is OneOf:
                result = self.call_back(argument.options, given, node) or result
            elif type(argument) is ObjectLiteral and argument.has_closures:
                # A client's `fetch` option only carries its requests, which are judged where they are made.
                self.call_back([value for key, value in argument.members.items() if key != "fetch"], (), node)
            elif type(argument) is Many and type(argument.item) in (Function, OneOf):
                self.call_back(options_of(argument.item), (), node)
        return result

    def _call_given(self, function: Value, node: Node) -> None:
        """An argument that will be called, where `call_back` would pass it over: `rows.forEach(notify)`."""
        for option in options_of(bare(function)):
            if type(option) in (Foreign, Shape) or option is UNKNOWN:
                self.call(option, (), node)

    def _called_back(self, arguments: Arguments) -> None:
        summary = self.summary
        summary.callback_count += 1
        summary.callback_arguments = summary.callback_arguments or arguments
        summary.guards_callback = summary.guards_callback or self.guard
        if not self.guard:
            summary.calls_back_unguarded = True

    def _call_own(self, function: Function, arguments: Arguments, node: Node) -> Value:
        if function.home is self.routine:
            return self._call_closure(function, arguments, node)
        hinted = self.routines.has_hints and self.call_hinted([function.name], arguments, node)
        if hinted:
            return hinted
        summary = self.routines.summary(function, arguments)
        if summary.gives_job_id:
            self.summary.gives_job_id = True
            summary = self.routines.summary(function, self._with_changing_ids(arguments, node))
        call = Call(summary.routine, self.file.path, node, self.guard)
        self.routine.calls.append(call)
        result = summary.result
        if arguments:
            for position in summary.function_parameters:
                if position < len(arguments):
                    self._call_given(arguments[position], node)
            outer = self.guard
            if not summary.calls_back_unguarded:
                self.guard = outer or summary.guards_callback
            given = summary.callback_arguments
            if given and given[0] is UNKNOWN and type(bare(arguments[0])) is Many:  # inBatches(orders, (order) => ...)
                given = [element_of(arguments[0]), *given[1:]]
            start = not summary.awaits_callback and self.progress()
            returned = self.call_back(arguments, given, node)
            if start:
                self.leave_running(start, self.progress())
            self.guard = outer
            if returned and returned is not PLAIN and type(returned) is not Text:
                result = _with_generic(result, returned)
        if self.guard and RELEASE_NAME.search(function.name):  # it may do so by a script, or by deleting a row
            self._note_release()
        if summary.releases:
            self._release(guards.key_for_caller(summary.releases, function.node, node))
            if self.guard is None and acts_after(summary.routine, *summary.released_at):
                call.guard = None
        self.guard = self.guard or summary.holds
        taken = summary.holds
        if type(result) is Claim:
            self.promised_claim = node
            taken = result.guard
        if taken:
            self.summary.keys[taken] = guards.key_for_caller(summary.keys.get(taken, taken.key), function.node, node)
        return result

    def _with_changing_ids(self, arguments: Arguments, node: Node) -> Arguments:
        """Marks the first argument of `this.enqueue(randomUUID(), row)`."""
        marked = list(arguments)
        for position, (value, written) in enumerate(zip(arguments, argument_nodes(node), strict=False)):
            is_text = value is PLAIN or (type(value) is Text and not guards.is_sql(value))
            if is_text and guards.changes(text(written), self.routine, set()):
                marked[position] = guards.CHANGING
        return marked

    def _release(self, key: str) -> None:
        if self.guard is None:
            self.summary.releases = key
            self.summary.released_at = (len(self.routine.effects), len(self.routine.calls))
            self.summary.release_count += 1
        elif key == self.summary.keys.get(self.guard, self.guard.key):
            self._note_release()
            self.guard = None

    def _note_release(self) -> None:
        self.routine.releases = True
        self.summary.release_count += 1

    def _call_closure(self, function: Function, arguments: Arguments, node: Node) -> Value:
        """It is read again for other objects, and where no guard is in force."""
        way = (self.guard is None, *map(_class_of, arguments))
        if way not in function.results:
            function.results[way] = UNKNOWN  # for one that calls itself
            function.results[way] = self.inline(function, arguments)
        unread = [one for one in arguments if not (type(one) is Function and one.results)]
        self.call_back(unread, (), node)
        return function.results[way]

    def call_hinted(self, names: list[str], arguments: Arguments, node: Node) -> Value | None:
        """What cronctl.yaml says of a call overrides all else."""
        hints = self.routines.hints
        names = [*names, "".join(text(callee(node)).split()).replace("?.", ".").removeprefix("this.")]
        if hints.match(hints.guards, names):
            guard = JobGuard(
                "a guard that cronctl.yaml names", Spot(self.file.path, node), guards.LOCK_LIMIT, is_scoped=True
            )
            self.effect(Kind.WRITE, "takes a lock", node, guard)
            outer, self.guard = self.guard, self.guard or guard
            self.call_back(arguments, (), node)
            self.guard = outer
            return Claim(guard)
        if hints.match(hints.writes, names):
            self.effect(Kind.WRITE, "writes, as cronctl.yaml says", node)
        elif not hints.match(hints.reads, names):
            return None
        return self.call_back(arguments, (), node) or PLAIN

    def _call_foreign(self, function: Foreign, arguments: Arguments, node: Node, receiver: Value = UNKNOWN) -> Value:
        method = function.names[-1] if function.names else ""
        if function.package == GLOBAL and method != "fetch":
            return self._call_global(function.names, arguments, node)
        hinted = self.routines.has_hints and self.call_hinted([".".join(function.names)], arguments, node)
        if hinted:
            return hinted
        if function.package in EMITTERS and method in ("emit", "emitAsync") and arguments:
            for event in options_of(bare(arguments[0])):
                self._deliver(self.routines.listeners.of_event(bare(event)), node)
            return PLAIN
        if function.package == "@nestjs/cqrs" and method in BUS_METHODS and arguments:
            receivers = self.routines.listeners.of_message(bare(arguments[0]), is_event=method != "execute")
            return self._deliver(receivers, node)
        if function.package == GLOBAL:
            function = Foreign("node-fetch", ())
        library = library_of(function)
        if library and library.otherwise == "helper":
            return self._call_helper(method, arguments, node)
        if method == "get" and function.names[0] == "ModuleRef" and arguments:  # moduleRef.get(Mailer)
            wanted = arguments[0]
            return self.objects.singleton(wanted.cls) if type(wanted) is ClassInstance else UNKNOWN
        spot = Spot(self.file.path, node)
        outcome = foreign.judge(function, arguments, spot, self.routines.sharing)
        if outcome.kind is Kind.PUSH and self.cls and self.cls.opens_connection:  # to a service, and not to clients
            outcome = foreign.CallOutcome(PLAIN, Kind.UNFOLLOWED, "what it sends over its connection may write")
        outer = self.guard
        result = self._take(outcome, node, receiver.state if type(receiver) is Held else None)
        if type(receiver) is Held and library and library.pushes and type(result) is Foreign:  # server.to(room)
            return Held(result, receiver.state)
        if not arguments:
            return result
        if method == "extend" and type(arguments[0]) is ObjectLiteral:  # TypeORM's custom repository
            repository = Foreign(function.package, function.names[:-1], function.arguments, is_object=True)
            arguments[0].rest = repository
            return arguments[0]
        if method in BUILT_IN and method != "get" and any(type(argument) is Function for argument in arguments):
            rows = Foreign(function.package, function.names[:-1], (), function.is_result, function.is_object)
            return self._call_built_in(rows, method, arguments, node)
        # transaction(async (manager) => ...) hands over another of the library's objects
        given = Foreign(function.package, function.names, is_object=True, is_client=True)
        returned = self.call_back(arguments, [given], node)
        if returned:  # redlock.using(keys, ttl, work) holds only for the callback
            self.guard = outer
        if returned and (result is UNKNOWN or "ransaction" in method):
            return returned
        return result

    def _take(self, outcome: foreign.CallOutcome, node: Node, state: StateCell | None = None) -> Value:
        if outcome.kind:
            self.effect(outcome.kind, outcome.what, node, outcome.takes, state)
        if outcome.takes and outcome.takes.key == self.summary.releases:  # it first cleared an expired one
            self.summary.releases = ""
        if outcome.releases:
            self._release(outcome.releases)
        if outcome.holds:
            self.guard = self.guard or outcome.takes
        if type(outcome.result) is Claim:
            self.promised_claim = node
        return outcome.result

    def _call_helper(self, name: str, arguments: Arguments, node: Node) -> Value:
        """lodash and the like give back parts of what they get."""
        first = arguments[0] if arguments else PLAIN
        if name in WRAPPERS:
            return first
        if name in ("add", "result") and len(arguments) == 1:  # queue.add(task) and limit(task)
            self._call_given(first, node)
        for argument in arguments[1:]:
            if type(argument) is Foreign and not argument.is_object and len(argument.names) == 1:  # pMap(ids, notify)
                self._call_given(argument, node)
        returned = self.call_back(arguments, [element_of(first)], node)
        if returned and type(first) is Function:  # retry(() => connect())
            return returned
        if name in ("firstValueFrom", "lastValueFrom", "cloneDeep"):
            return bare(first)
        if not returned and (name in ("default", "") or first is PLAIN):  # const limit = pLimit(5); limit(() => ...)
            return Foreign("lodash", ("result",))
        return UNKNOWN

    def _call_untyped(self, receiver: Value, name: str, arguments: Arguments, node: Node) -> Value:
        """A method of something whose type is not known. Only its arguments can still tell."""
        hinted = self.routines.has_hints and self.call_hinted([], arguments, node)
        if hinted:
            return hinted
        spot = Spot(self.file.path, node)
        if name == "set" and len(arguments) > 2 and guards.redis_claim(name, spot):
            return self._call_foreign(Foreign("ioredis", ("Redis", name)), arguments, node)
        if arguments and name in ("query", "execute", "raw") and guards.is_sql(bare(arguments[0])):
            return self._take(foreign.run_statement(arguments[0], name, PLAIN, spot), node)
        is_injected = type(receiver) is Held and receiver.state.spot.node.type == "required_parameter"
        if name in BUILT_IN and not (is_injected and name in libraries.MUTATING):
            return self._call_built_in(receiver, name, arguments, node)
        if name in NOT_AN_EFFECT and "logger" in text(callee(node)).lower():
            return PLAIN
        return self.call(UNKNOWN, arguments, node)

    def _call_built_in(self, receiver: Value, name: str, arguments: Arguments, node: Node) -> Value:
        target = bare(receiver)
        if type(target) is Text and name == "execute":  # sql`...`.execute(db)
            return self._take(foreign.run_statement(target, name, PLAIN, Spot(self.file.path, node)), node)
        if name in libraries.TAKES_FUNCTION and arguments and (type(target) is Many or name == "then"):
            self._call_given(arguments[0], node)
        if type(target) is Claim:
            outer = self.guard
            if name in ("map", "forEach"):  # over the rows that it won
                self.guard = outer or target.guard
            returned = self.call_back(arguments, [target if name == "then" else item_of(target)], node)
            self.guard = outer
            if name == "catch" and returned and fails_open(target, returned):  # .catch(() => true)
                return PLAIN
            if name == "then" and returned:
                return returned
            return item_of(target) if name in libraries.GIVES_ITEM or name == "some" else target
        if name in ("then", "catch", "finally"):
            returned = self.call_back(arguments, [receiver if name == "then" else PLAIN], node)
            return (name == "then" and returned) or receiver
        item = item_of(receiver)
        if name in FILLS and arguments:
            built_ins.fill(target, bare(arguments[-1]))
        returned = None
        if arguments:
            given = [arguments[-1], item] if name == "reduce" else [item, item if name.endswith("ort") else PLAIN]
            returned = self.call_back(arguments, given, node)
        return built_ins.method_result(target, item, name, arguments, returned)

    def _call_global(self, names: tuple[str, ...], arguments: Arguments, node: Node) -> Value:
        name = ".".join(names)
        first = arguments[0] if arguments else PLAIN
        if names[-1] in libraries.PROCESS_MEASURES:
            self.effect(Kind.MEASURE, "measures this process", node)
        if name in ("process.send", "process.kill"):
            self.effect(Kind.UNFOLLOWED, "it reaches another process", node)
        if name in libraries.TIMERS:
            self._call_given(first, node)
        returned = self.call_back(arguments, [element_of(first)], node)
        if name == "Object.assign" and type(first) is Held:
            self.touch(first.state, Access.FILL, node)
        return built_ins.global_result(name, first, returned)

    def _call_subject(self, subject: Held, name: str, arguments: Arguments, node: Node) -> Value:
        spot = Spot(self.file.path, node)
        if name == "next":
            self.touch(subject.state, Access.FILL, node)
            self.routines.publications.append((self.routine, subject.state, spot, self.guard))
        elif name in ("subscribe", "pipe"):
            for function in _functions_in(arguments):
                self.routines.subscribers[subject.state].append(self.routines.summary(function).routine)
        else:
            self.touch(subject.state, Access.READ, node)
        return subject if name in ("pipe", "asObservable") else PLAIN

    def _deliver(self, receivers: Receivers, node: Node) -> Value:
        results = [self._call_own(handler, (), node) for handler in receivers.handlers]
        if receivers.why_incomplete:
            self.effect(Kind.UNFOLLOWED, receivers.why_incomplete, node)
        return one_of(results or [UNKNOWN])


def _with_generic(result: Value, returned: Value) -> Value:
    """A result whose type a callback decides, as in `retry<T>(task: () => T): T`."""
    if result is UNKNOWN:
        return returned
    if type(result) is Many and result.key is UNKNOWN:  # groupBy(items, (item) => key)
        return Many(result.item, returned)
    if type(result) is Many and result.item is UNKNOWN and not result.key:
        return Many(returned)
    return result


def _class_of(argument: Value) -> object:
    value = bare(argument)
    if type(value) is ClassInstance:
        return value.cls
    if type(value) is Foreign:
        return value.package
    return value is UNKNOWN


def _is_memory_cache(value: Value) -> bool:
    library = library_of(value) if type(value) is Foreign else None
    return library is not None and library.otherwise == "memory"


def _functions_in(arguments: Arguments) -> list[Function]:
    """Of `subscribe(f)`, `subscribe({ next: f })` and `pipe(mergeMap(f))`."""
    found = []
    for argument in arguments:
        if type(argument) is Function:
            found.append(argument)
        elif type(argument) is ObjectLiteral:
            found += _functions_in(list(argument.members.values()))
    return found
