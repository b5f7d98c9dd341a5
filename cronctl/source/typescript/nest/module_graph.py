"""Which Nest applications load a module, and on what condition. It goes up from the module, to what names it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import tee
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.search import paths_holding
from cronctl.source.typescript.lang.classes import member_holding
from cronctl.source.typescript.lang.conditions import Condition, both, condition_of, either, source_of
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.program import WordIndex
from cronctl.source.typescript.lang.references import references
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import (
    CHOICES,
    CLASSES,
    FUNCTIONS,
    TRANSPARENT,
    argument_nodes,
    call_of,
    call_taking,
    called_name,
    children,
    decorator_name,
    decorators_of,
    field,
    has_keyword,
    is_a,
    key_of,
    name_of,
    receiver,
    text,
    unwrap,
)
from cronctl.source.typescript.lang.values import Expression
from cronctl.source.typescript.nest.applications import NestApplication, boot_calls, boots
from cronctl.source.typescript.nest.blind_spots import BlindSpots

# `export const JOBS = [Tasks]`, or `export const provider = { provide: ... }`, in a file that declares no module
EXPORTED_LIST = re.compile(
    rb"xport (?:const [^=\n]++=\s*+|default )(?:\[\s*+(?:[A-Z]\w*+(?:\.\w+\(|\s*[,\]])|\.\.\.)|\[?\s*+\{\s*+provide:)"
)
CARRIERS = {*TRANSPARENT, *CHOICES, "array", "spread_element", "object", "pair", "member_expression", "call_expression"}
WIRING_KEYS = {"imports", "providers", "controllers", "useClass", "useExisting"}
MAX_CONDITIONS = 8  # on which one module is followed
MAX_CALL_DEPTH = 4


class ModuleHolder(NamedTuple):
    """A module, function or constant that lists modules; or one static method of a module, such as `forRoot`."""

    binding: Binding
    method: str | None = None


class ImportStep(NamedTuple):
    """Where one mention of a module leads. With neither an application nor a holder, it cannot be followed."""

    at: Expression
    application: NestApplication | None = None
    holder: ModuleHolder | None = None
    condition: Condition = ()


class Load(NamedTuple):
    """One evaluation of an expression whose value an application loads."""

    application: NestApplication
    condition: Condition
    calls: tuple[Expression, ...] = ()  # the mentions that call the functions around it, innermost first


def is_module(cls: Node) -> bool:
    return any(decorator_name(decorator) == "Module" for decorator in decorators_of(cls))


def wiring_condition(at: Expression) -> Condition:
    """The condition on which a module or provider is listed."""
    condition = condition_of(at)
    for outer in at.file.ancestors(at.node):
        if outer.type == "call_expression" and called_name(outer) == "registerWhen":  # ConditionalModule
            for test in argument_nodes(outer)[1:2]:
                condition = both(condition, (_register_when(at.file, test),))
    return condition


def _register_when(file: File, test: Node) -> str:
    if test.type == "string":
        return f"process.env.{text(test)[1:-1]} !== 'false'"
    return re.sub(r"(?<![\w.])env\b", "process.env", source_of(file, field(test, "body") or test))  # (env) => env.JOBS


def pushed_to(file: File, arguments: Node | None) -> Binding | None:
    """`JOBS`, for the arguments of `JOBS.push(Tasks)`."""
    if arguments is None or arguments.type != "arguments":
        return None
    call = arguments.parent
    if call is None or called_name(call) not in ("push", "unshift"):
        return None
    variable = file.lookup(receiver(call) or call)
    if variable and variable.kind == "declared":
        return variable
    return None


def method_called(mention: Node) -> Node | None:
    """The call in `JobsModule.forRoot()`, for the mention of `JobsModule`."""
    method = field(mention.parent, "property")
    if method and field(mention.parent, "object") == mention:
        return call_of(method)
    return None


def _declared_by(file: File, statement: Node, *inside: Node) -> Binding | None:
    """What a top-level statement declares. `inside` leads down to one variable of `const a = ..., b = ...`."""
    if statement.type == "export_statement":
        if field(statement, "value"):
            return file.exports.get("default")
        statement = field(statement, "declaration") or statement  # an exported class's decorators are outside it
    for node in (statement, *inside):
        binding = file.binding_of(node)
        if binding:
            return binding
    return None


def _is_passed_to_call(module: Node) -> bool:
    """`builder.useIf(test, JobsModule)` may or may not load it."""
    call = call_taking(module)
    return bool(call and called_name(call) not in ("push", "unshift", "concat", "forwardRef", "registerWhen"))


def _is_function(holder: ModuleHolder) -> bool:
    node = holder.binding.node
    return bool(holder.method) or node.type in FUNCTIONS or is_a(unwrap(field(node, "value")), *FUNCTIONS)


def _is_inert(step: ImportStep) -> bool:
    """Whether its holder does nothing with the module unless something names that holder.

    `const root = ScheduleModule.forRoot()` and `() => [JobsModule]` do not, but a platform's entry point may boot it.
    """
    if step.holder is None:
        return bool(step.application)
    binding = step.holder.binding
    if binding.node.type in CLASSES or is_a(unwrap(field(binding.node, "value")), "array"):
        return True
    outer = next(outer for outer in step.at.file.ancestors(step.at.node) if outer.type not in CARRIERS)
    if outer.type == "return_statement":
        outer = step.at.file.enclosing(outer, FUNCTIONS) or outer
    return binding.node in (outer, outer.parent)


def _key_above(at: Expression) -> str:
    """The option that a module is given as. Outside any object, it is taken to be on its way to `imports`."""
    for outer in at.file.ancestors(at.node):
        if outer.type in ("statement_block", "variable_declarator"):
            break
        if outer.type == "pair":
            keys = [key_of(member) for member in children(outer.parent)]
            is_dynamic_module = key_of(outer) == "module" and "path" not in keys  # RouterModule's routes have a `path`
            if is_dynamic_module:
                break
            return key_of(outer)
    return "imports"


class ModuleGraph:
    def __init__(self, evaluator: Evaluator, wiring: list[str]) -> None:
        """`wiring` are the files that declare a module or boot an application."""
        self.evaluator = evaluator
        self.program = evaluator.program
        sources = self.program.sources
        exporting = paths_holding(sources, b"export const ", b"export default ") if wiring else []
        lists = [path for path in exporting if EXPORTED_LIST.search(sources[path])]
        self.wiring = WordIndex({path: sources[path] for path in (*wiring, *lists)})
        booting = self.program.files(path for path in wiring if boots(sources[path]))
        self._boots = {call: application for file in booting for call, application in boot_calls(file)}
        self.applications = {self.program.packages.unit(file.path) for file in booting}
        self.blind_spots = BlindSpots(evaluator, wiring, self.applications)
        self._steps_so_far: dict[tuple[ModuleHolder, WordIndex | None], Iterator[ImportStep]] = {}
        self._step_at = cache(self._find_step)
        self._owner = cache(_declared_by)
        self._loaders = cache(self._find_loaders)
        self._is_followed = cache(self._follow_everywhere)

    def owner(self, at: Expression) -> Binding | None:
        """The top-level declaration that a node is part of."""
        _root, *downwards = reversed(at.file.ancestors(at.node))
        if not downwards:
            return None
        return self._owner(at.file, *downwards[:3])  # at most `export`, `const`, and the variable

    def loaders(self, holder: ModuleHolder) -> dict[NestApplication, Condition]:
        """Most modules are named in wiring files, which spares a search of all the others."""
        if not self._boots:
            return {NestApplication(None): ()}
        return self._loaders(holder, self.wiring) or self._loaders(holder, None)

    def loads(self, at: Expression, depth: int = 0) -> list[Load]:
        """A function's code is evaluated for each call of it, and any other code once."""
        step = self._step(at)
        if step.application:
            return [Load(step.application, step.condition)]
        if step.holder is None:
            return []
        if not self._boots or not _is_function(step.holder) or depth >= MAX_CALL_DEPTH:
            loaders = self.loaders(step.holder).items()
            return [Load(application, both(condition, step.condition)) for application, condition in loaders]
        return [
            Load(load.application, both(load.condition, step.condition), (call, *load.calls))
            for call in self.mentions(step.holder)
            for load in self.loads(call, depth + 1)
        ]

    def mentions(self, holder: ModuleHolder) -> list[Expression]:
        """Those that lead somewhere."""
        for words in (self.wiring, None):
            found = [step.at for step in self._steps(holder, words) if step.application or step.holder]
            if found:
                return found
        return []

    def is_followed(self, at: Expression) -> bool:
        """Whether `loads` has surely found every application."""
        step = self._step(at)
        return _is_inert(step) and (step.holder is None or self._is_followed(step.holder))

    def _find_loaders(self, start: ModuleHolder, words: WordIndex | None) -> dict[NestApplication, Condition]:
        found: defaultdict[NestApplication, list[Condition]] = defaultdict(list)
        for step, condition in self._walk(start, words):
            if step.application:
                found[step.application].append(condition)
                if all(() in found.get(application, ()) for application in self._boots.values()):
                    break
        return {application: either(conditions) for application, conditions in found.items()}

    def _follow_everywhere(self, start: ModuleHolder) -> bool:
        if self.program.packages.unit(start.binding.file.path) not in self.applications:
            return False
        bindings = {start.binding}
        for step, _ in self._walk(start, None):
            if not _is_inert(step):
                return False
            if step.holder:
                bindings.add(step.holder.binding)
        has_same_loaders = self._loaders(start, None).keys() == self.loaders(start).keys()
        return has_same_loaders and not any(map(self.blind_spots.hiding, bindings))

    def _walk(self, start: ModuleHolder, words: WordIndex | None) -> Iterator[tuple[ImportStep, Condition]]:
        """Every step above a holder, depth first, with the condition on the way to its end."""
        path: list[tuple[Iterator[ImportStep], Condition]] = [(self._steps(start, words), ())]
        seen: defaultdict[ModuleHolder, list[Condition]] = defaultdict(list, {start: [()]})
        while path:
            steps, below = path[-1]
            step = next(steps, None)
            if step is None:
                path.pop()
                continue
            condition = both(step.condition, below)
            yield step, condition
            if step.holder is None:
                continue
            earlier = seen[step.holder]
            is_new = not any(set(other) <= set(condition) for other in earlier)
            if is_new and (not condition or len(earlier) < MAX_CONDITIONS):
                earlier.append(condition)
                path.append((self._steps(step.holder, words), condition))

    def _steps(self, holder: ModuleHolder, words: WordIndex | None) -> Iterator[ImportStep]:
        """Each is found once, and only when it is asked for: a shared module has hundreds, and one often settles it."""
        key = holder, words
        self._steps_so_far[key], steps = tee(self._steps_so_far.get(key) or self._find_steps(holder, words))
        return steps

    def _find_steps(self, holder: ModuleHolder, words: WordIndex | None) -> Iterator[ImportStep]:
        binding, method = holder
        for at, is_sure in references(self.evaluator, binding, words):
            call = method_called(at.node)
            is_handed_on = _is_passed_to_call(at.node) and not self._boot_taking(at)
            if not is_sure or is_handed_on:
                yield ImportStep(at)
            elif _key_above(at) == "exports" or (method and not (call and called_name(call) == method)):
                continue
            elif method or self.owner(at) != binding:
                yield self._step(at)
        if method:  # this.forRoot(), or super.forRoot()
            for name in binding.file.occurrences(method, binding.node):
                caller = field(name.parent, "object")
                if caller and caller.type == "this":
                    yield self._step(Expression(binding.file, caller))

    def _boot_taking(self, at: Expression) -> Node | None:
        return next((outer for outer in at.file.ancestors(at.node) if outer in self._boots), None)

    def _step(self, at: Expression) -> ImportStep:
        return self._step_at(at.file, at.node)

    def _find_step(self, file: File, node: Node) -> ImportStep:
        at = Expression(file, node)
        if _key_above(at) not in WIRING_KEYS:  # `include: [UsersModule]`, or `{ worker: [JobsModule] }[role]`
            return ImportStep(at)
        condition = wiring_condition(at)
        boot = self._boot_taking(at)
        if boot:  # a condition around the call itself is the application's
            outside = condition_of(at._replace(node=boot))
            return ImportStep(at, self._boots[boot], None, tuple(test for test in condition if test not in outside))
        arguments = at.file.enclosing(at.node, {"arguments"})
        variable = pushed_to(at.file, arguments)
        if not variable or not variable.is_top_level:
            variable = self._booted_variable(at)
        owner = variable or self.owner(at)
        if owner is None or (owner.node.type in CLASSES and not is_module(owner.node)):
            return ImportStep(at)
        method = None
        in_class = member_holding(at.file, at.node)
        if in_class and in_class[1].type == "method_definition" and has_keyword(in_class[1], "static"):
            method = name_of(in_class[1])
        return ImportStep(at, None, ModuleHolder(owner, method), condition)

    def _booted_variable(self, at: Expression) -> Binding | None:
        """`root`, in `const root = isWorker ? WorkerModule : AppModule; NestFactory.create(root)`."""
        declarator = at.file.enclosing(at.node, {"variable_declarator"})
        if declarator and any(name_of(declarator) in map(text, argument_nodes(call)[:1]) for call in self._boots):
            return at.file.binding_of(declarator)
        return None
