"""A call as one run makes it: in each iteration of its loops, and for each call of the functions around it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cronctl.source.python.lang.arguments import any_instance, any_receiver, arguments_of, bind, is_method, parameters
from cronctl.source.python.lang.calls import callee_and_arguments
from cronctl.source.python.lang.classes import own_bases, subclasses
from cronctl.source.python.lang.flow import is_any_iteration, is_unreachable, iterations
from cronctl.source.python.lang.references import Search, calls_of
from cronctl.source.python.lang.syntax import (
    FUNCTIONS,
    call_of,
    contains,
    decorated_definition,
    enclosing_scope,
    enclosing_scopes,
    field,
    last_name,
    name_of,
)
from cronctl.source.python.lang.values import (
    Arguments,
    CallResult,
    Definition,
    DictValue,
    Expr,
    ExternalName,
    ListValue,
    Text,
    Value,
    alternatives,
    as_text,
)
from cronctl.source.spec import Unknown

ABSTRACT = re.compile(r"abstractmethod|NotImplementedError|\bABC")


class CallSite(NamedTuple):
    at: Expr
    callee: Value
    arguments: Arguments
    site: Expr  # the outermost call that leads to it
    is_repeated: bool = False  # it stands for the turns of a loop over something unknown

    @staticmethod
    def of(at: Expr, site: Expr | None = None, *, is_repeated: bool = False) -> "CallSite":
        callee, arguments = callee_and_arguments(at)
        return CallSite(at, callee, arguments, site or at, is_repeated)

    @property
    def name(self) -> str:
        """`b`, for `a.b()`."""
        return last_name(self.at.node)

    @property
    def external_name(self) -> str:
        """The dotted name of what is called, where that is outside the project."""
        return next((callee.name for callee in alternatives(self.callee) if isinstance(callee, ExternalName)), "")

    @property
    def is_project_function(self) -> bool:
        return isinstance(self.callee, Definition)

    @property
    def receiver(self) -> Expr | None:
        """`a`, for `a.b()`."""
        function = self.at.field("function")
        if function.node.type == "attribute":
            return function.field("object")
        return None

    @property
    def decorated(self) -> Expr | None:
        """The function that its result decorates."""
        return decorated_by(self.site) or decorated_by(self.at)

    def text(self, keyword: str, position: int | None = None) -> Text:
        return as_text(self.arguments.get(keyword, position), self.at)

    def passed(self, path: str) -> Expr | None:
        """The code of an argument, for a path without keys."""
        return self.arguments.find(*self._keyword_and_position(path))

    def _keyword_and_position(self, first: str) -> tuple[str, int | None]:
        positional = []
        for name in self._parameter_defaults():
            if name.startswith("*"):
                break
            positional.append(name)
        keyword, position = first, None
        if first.isdecimal():
            position = int(first)
            if position < len(positional):
                keyword = positional[position]
        elif first in positional:
            position = positional.index(first)
        return keyword, position

    def argument(self, path: str) -> Value:
        """By a path such as "0", "cron" or "options.flag", whichever way this call passes it, or else its default."""
        first, *keys = path.split(".")
        keyword, position = self._keyword_and_position(first)
        value = self.arguments.get(keyword, position)
        default = self._parameter_defaults().get(keyword)
        if value is None and default and not self.arguments.find(keyword, position):
            value = default.value
        for key in keys:
            if isinstance(value, DictValue):
                value = value.get(key)
        return value

    def _parameter_defaults(self) -> dict[str, Expr | None]:
        if not isinstance(self.callee, Definition):
            return {}
        function = self.callee.at
        listed = list(parameters(function.node).items())
        if self.callee.bound_to:
            listed = listed[1:]
        return {name: function.at(default) if default else None for name, default in listed}


def as_passed(name: Expr) -> Expr:
    """The argument that a parameter stands for, through every wrapper: `service.refresh`, for `work`."""
    for scope in enclosing_scopes(name.node):
        argument = name.frame.bound(scope, name.text) if name.node.type == "identifier" else None
        if argument and not argument.computed:
            return as_passed(argument)
    return name


def decorated_by(decorator: Expr) -> Expr | None:
    """`f`, for the `d` of `@d def f` and of `d(f)`."""
    definition = decorated_definition(decorator.node)
    if definition:
        function = decorator.at(definition)
        return function.with_value(Definition(function))
    call = call_of(decorator.node)
    if call:
        return next(iter(decorator.at(field(call, "arguments")).children()), None)
    return None


def calls_through(chain: list[Expr]) -> Iterator[CallSite]:
    """Each time that `chain[0]` is called. Every later item calls the function or class that holds the one before."""
    links = [link for link in chain[:-1] if link.node.type != "class_definition"]  # a subclass, once it is constructed
    for site in iterations(chain[-1]):
        reached = [(site, is_any_iteration(site))]
        for inner in reversed(links):
            entered = [(_enter(outer, inner), is_repeated) for outer, is_repeated in reached]
            reached = [
                (iteration, is_repeated or is_any_iteration(iteration))
                for call, is_repeated in entered
                if call
                for iteration in iterations(call)
                # Only the arguments may rule a call out. A constant that switches them all off is often overridden.
                if not is_unreachable(iteration) or is_unreachable(inner)
            ]
        for call, is_repeated in reached:
            yield CallSite.of(call, site, is_repeated=is_repeated)


def instances_of(cls: Expr, *, with_subclasses: bool) -> list[Expr]:
    """Each call that constructs it, and each class of its family that is not merely a base of others."""
    definition = Definition(cls)
    found = _constructions(definition)
    if not with_subclasses or not subclasses(definition):
        return found
    family = subclasses(definition) if found else [definition, *subclasses(definition)]
    return found + [member.at for member in family if not _is_only_extended(member)]


def _constructions(cls: Definition) -> list[Expr]:
    return [call for call in calls_of(cls.at.program, name_of(cls.at.node)) if call.field("function").value == cls]


def _is_only_extended(cls: Definition) -> bool:
    """Where no subclass is seen to be constructed, a base that is not abstract may be."""
    if not subclasses(cls) or _constructions(cls):
        return False
    return any(ABSTRACT.search(base.at.text) for base in own_bases(cls)) or any(map(_constructions, subclasses(cls)))


def callers_of(function: Expr) -> list[Expr]:
    """Its calls, and its uses as a decorator, outside itself."""
    name = name_of(function.node)
    if name == "__init__":
        name = name_of(enclosing_scope(function.node))
    sites = []
    for use in Search(function.program).references(name):
        is_recursive = use.module is function.module and contains(function.node, use.node)
        if not is_recursive and (call_of(use.node) or decorated_definition(use.node)):
            sites.append(use.at(call_of(use.node) or use.node))
    fitting = [site for site in dict.fromkeys(sites) if _arguments_fit(site, function)]
    return [site for site in fitting if _enter(site, function.field("body"))]


def _arguments_fit(site: Expr, function: Expr) -> bool:
    """Most calls of a method such as `update` are ruled out here, without the cost of working out their object."""
    if site.node.type != "call" or site.field("function").field("attribute").text != name_of(function.node):
        return True
    readings = Definition(function), Definition(function, Definition(function))  # without and with `self`
    return any(bind(reading, arguments_of(site), site) for reading in readings) or bool(decorated_by(site))


def _enter(call: Expr, inner: Expr) -> Expr | None:
    """The code inside a function, as this call runs it. None if it is no call of a function around that code."""
    callee, arguments = callee_and_arguments(call)
    target = decorated_by(call)
    if target and call.node.type != "call":  # a bare @decorator is called with the function
        arguments = arguments.followed_by(Arguments(ListValue((target,))))
    enclosing = [inner.at(node) for node in enclosing_scopes(inner.node) if node.type in FUNCTIONS]
    for depth, function in enumerate(enclosing):
        definition = _as_callee(function, call, callee)
        if not definition:
            continue
        frame = bind(definition, arguments, call)
        if not frame:
            return None
        if target and call.node.type == "call" and depth > 0:  # @factory(...) then calls the function inside it
            decorator = Definition(frame.at(enclosing[depth - 1].node))
            frame = bind(decorator, Arguments(ListValue((target,))), call) or frame
        return frame.at(inner.node)
    return _enter_instance(call, enclosing, inner)


def _enter_instance(made: Expr, enclosing: list[Expr], inner: Expr) -> Expr | None:
    """The code of a method, where `self` is what this call constructs, or is of this subclass."""
    instance = made.value
    if made.node.type == "class_definition":
        instance = any_instance(Definition(made), made.field("name"))
    method = next((function for function in enclosing if is_method(function.node)), None)
    if not method or not isinstance(instance, CallResult) or not isinstance(instance.callee, Definition):
        return None
    if enclosing_scope(method.node) not in [base.at.node for base in own_bases(instance.callee)]:
        return None
    receiver = next(iter(parameters(method.node)), "self")
    return method.frame.enter(method.node, {receiver: made.with_value(instance)}, 1).at(inner.node)


def _as_callee(function: Expr, call: Expr, callee: Value) -> Definition | None:
    """The function, if this may be a call of it."""
    name, scope = name_of(function.node), enclosing_scope(function.node)
    for choice in alternatives(callee):
        if isinstance(choice, Definition) and choice.at.node == function.node:
            return choice
        if isinstance(choice, Definition) and choice.at.node == scope and name == "__init__":
            return Definition(function, CallResult(choice, callee_and_arguments(call)[1], call))
    # `service.register(...)`, where `service` is unknown, is matched by the method's name.
    written = field(call.node, "function")
    if isinstance(callee, Unknown) and written.type == "attribute" and last_name(written) == name:
        if is_method(function.node):
            return Definition(function, any_receiver(function))
        if scope.type == "class_definition":
            return Definition(function)
    return None
