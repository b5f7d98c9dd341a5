"""Whether Nest makes a class for each request, by its own scope or by that of something that it is given."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from tree_sitter import Node

from cronctl.jobs import Place
from cronctl.source.search import paths_holding, paths_matching
from cronctl.source.typescript.lang.classes import members_of
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    argument_nodes,
    called_name,
    children,
    decorators_of,
    field,
    first_child,
    is_a,
    key_of,
    name_of,
    text,
)
from cronctl.source.typescript.lang.values import Declaration, Expression, External, Record
from cronctl.source.typescript.nest.providers import class_uses

PER_REQUEST = re.compile(r"scope:\s*Scope\.REQUEST")
# `Scope.REQUEST`, `@Inject(REQUEST)`, or `import { REQUEST } from '@nestjs/core'` for a factory's `inject`
SIGN = re.compile(rb"""QUEST(?:(?<=Scope\.REQUEST)|(?<=Inject\(REQUEST)\)|[\w\s,]*+\}\s*from\s*['"]@nestjs/core)""")
REQUEST_TOKENS = ("REQUEST", "CONTEXT")  # of @nestjs/core, and of @nestjs/graphql and @nestjs/microservices

Token = Binding | External | str


class RequestScope(NamedTuple):
    chain: tuple[str, ...]  # from the class that was asked about, to what is request-scoped by itself
    cause: Place
    is_proved: bool = True


class Need(NamedTuple):
    token: Token
    at: Expression
    is_optional: bool = False


def entry_field(entry: Expression, key: str) -> Expression | None:
    """The value of `useClass` in `{ provide, useClass: Tasks }`."""
    for pair in children(entry.node):
        if key_of(pair) == key:
            return entry.at(field(pair, "value") or pair)
    return None


def has_request_scope(entry: Expression) -> bool:
    scope = entry_field(entry, "scope")
    return bool(scope and text(scope.node).endswith("Scope.REQUEST"))


class Injection:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.program = evaluator.program
        self._singletons: set[Token] = set()
        self._needs = cache(self._find_needs)

    def request_scope(self, cls: Binding) -> RequestScope | None:
        if not self._is_used:
            return None
        seen: set[Token] = {cls}
        scope = self._of_class(cls, seen)
        if scope is None:
            self._singletons |= seen - {cls}
        return scope

    @cached_property
    def _is_used(self) -> bool:
        sources = self.program.sources
        return bool(paths_matching(sources, b"REQUEST", SIGN) or paths_holding(sources, b"@Inject(CONTEXT)"))

    def _of_class(self, cls: Binding, seen: set[Token]) -> RequestScope | None:
        lineage = self.evaluator.lineage(Declaration(cls.file, cls.node))
        decorated = next((each for each in lineage if decorators_of(each.node)), None)  # its own options hide a base's
        if decorated:
            for decorator in decorators_of(decorated.node):
                if PER_REQUEST.search(text(decorator)):
                    return RequestScope((cls.name,), Expression(decorated.file, decorator).place)
        return self._through(cls.name, self._needs(cls), seen)

    def _through(self, name: str, needs: list[Need], seen: set[Token]) -> RequestScope | None:
        likely = None
        for need in needs:
            scope = self._of_token(need, seen)
            if scope:
                scope = RequestScope((name, *scope.chain), scope.cause, scope.is_proved and not need.is_optional)
                if scope.is_proved:
                    return scope
                likely = scope
        return likely

    def _of_token(self, need: Need, seen: set[Token]) -> RequestScope | None:
        """A token that several entries provide is surely request-scoped only if they all are."""
        token = need.token
        if isinstance(token, External):
            is_nests = token.package.startswith("@nestjs/") or not token.package
            if is_nests and token.names[-1:] and token.names[-1] in REQUEST_TOKENS:
                return RequestScope((), need.at.place)
        if token in seen or token in self._singletons:
            return None
        seen.add(token)
        entries = self._entries[token]
        scopes = [self._of_entry(entry, token, seen) for entry in entries]
        if isinstance(token, Binding) and self._provides_itself(token):
            scopes.append(self._of_class(token, seen))
        found = next((scope for scope in scopes if scope), None)
        if found and not all(scopes):
            return found._replace(is_proved=False)
        return found

    def _provides_itself(self, cls: Binding) -> bool:
        """A class is its own token's value, unless only `{ provide: Class }` entries stand for it."""
        if cls.node.type not in CLASSES:
            return False
        if not self._entries[cls]:
            return True
        places = class_uses(self.evaluator, cls, None)
        return any(place.kind == "providers" and place.entry is None for place in places)

    def _of_entry(self, entry: Expression, token: Token, seen: set[Token]) -> RequestScope | None:
        provided = entry_field(entry, "provide") or entry
        if has_request_scope(entry):
            return RequestScope((text(provided.node),), entry.place)
        cls = self._token(entry_field(entry, "useClass"))
        if isinstance(cls, Binding) and cls.node.type in CLASSES and (cls == token or cls not in seen):
            return self._of_class(cls, seen)
        given = [entry_field(entry, "useExisting")]
        injected = self.evaluator.value(entry_field(entry, "inject"))
        if isinstance(injected, Record):
            given += [item for item in injected.fields.values() if isinstance(item, Expression)]
        tokens = [(self._token(at), at) for at in given]
        return self._through(text(provided.node), [Need(each, at) for each, at in tokens if each and at], seen)

    @cached_property
    def _entries(self) -> defaultdict[Token, list[Expression]]:
        """Each `{ provide: ... }`, by its token."""
        found = defaultdict(list)
        for file in self.program.holding(b"provide:"):
            for key in file.occurrences("provide"):
                pair = key.parent
                if pair and pair.parent and pair.type == "pair":
                    token = self._token(Expression(file, pair).field("value"))
                    if token:
                        found[token].append(Expression(file, pair.parent))
        return found

    def _find_needs(self, cls: Binding) -> list[Need]:
        needs = []
        for at in self._injection_points(cls):
            decorators = {called_name(call): call for call in map(first_child, decorators_of(at.node)) if call}
            is_optional = bool(decorators.pop("Optional", None))
            if decorators.keys() - {"Inject"}:  # @InjectRepository(User) names its own token
                continue
            annotation = first_child(field(at.node, "type"))
            written = [*argument_nodes(decorators.get("Inject")), field(annotation, "name") or annotation]
            token = self._token(at.at(written[0]))
            if token:
                needs.append(Need(token, at, is_optional))
        return needs

    def _injection_points(self, cls: Binding) -> Iterator[Expression]:
        """The parameters of the nearest constructor, and the properties that have `@Inject()`."""
        has_constructor = False
        for owner in self.evaluator.lineage(Declaration(cls.file, cls.node)):
            for member in members_of(owner.node):
                points: list[Node] = []
                if name_of(member) == "constructor" and not has_constructor:
                    has_constructor = True
                    if decorators_of(owner.node) or "@Inject(" in text(member):  # or TypeScript records no types
                        points = children(field(member, "parameters"))
                elif member.type == "public_field_definition" and "@Inject(" in text(member):
                    points = [member]
                yield from (Expression(owner.file, point) for point in points)

    def _token(self, at: Expression | None) -> Token | None:
        if at and at.node.type == "call_expression" and called_name(at.node) == "forwardRef":
            at = at.at(field(first_child(field(at.node, "arguments")), "body"))
        if at is None:
            return None
        value = self.evaluator.value(at)
        if isinstance(value, Declaration):
            return value.file.binding_of(value.node)
        if isinstance(value, External):
            return value
        name = self.evaluator.resolve(value)
        if isinstance(name, str):
            return name
        if is_a(at.node, "identifier"):  # const TENANT = Symbol('tenant')
            return self.program.origin(at.file.lookup(at.node), [])
        return None
