"""Where a variable is assigned, and where an object is changed: in any file, and under any of its names."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.search import paths_holding
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import BLOCKS, Binding, File
from cronctl.source.typescript.lang.specifiers import import_stem
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    FUNCTIONS,
    RENAMINGS,
    TRANSPARENT,
    called_name,
    callee,
    children,
    field,
    first_child,
    is_a,
    key_of,
    name_of,
    offsets,
    text,
)
from cronctl.source.typescript.lang.values import Declaration, Expression, External, Lazy, Module, Value

OPERATOR = rb"\s*(?:(?:[-+*/%]|\?\?|\|\||&&)?=(?![=>])|\+\+|--)"
ACCESS = rb"(?:!?\.[\w$]+|!?\[[^\]\n]*\])"
ARRAY_CHANGE = rb"\.(?:push|unshift|splice|pop|shift)\("
# What follows a name: ` = 1`, ` += 1`, `++`
ASSIGNED = re.compile(OPERATOR)
# `.a.b = 1`, `[key] = 1`, `.a.push(`, also after ` as any)`
CHANGED = re.compile(rb"(?: as [^()\n]+\))?(?:%b+%b|%b*%b)" % (ACCESS, OPERATOR, ACCESS, ARRAY_CHANGE))
FIRST_KEY = re.compile(rb"!?\.([\w$]+)(?![\w$(])")
# What comes before a name: `delete `, `Object.assign(`, `merge(`
CHANGING = re.compile(
    rb"\b(?:delete "
    rb"|(?:(?:assign|assignIn|merge)(?:With)?|extend|defaults(?:Deep)?|defineProperty|(?:_|Reflect)\.set)\()"
    rb"\s*(?:[\w$]+\.)?\Z"
)
# `const alias = `, `const { a } = `, `for (const item of `, or an argument's `(` or `, `
PASSED_ON = re.compile(rb"(?:[^=!<>]=|\bof|[(,])\s*(?:[\w$]+\.)?\Z")
KEPT_IN_OBJECT = re.compile(rb": [\w$]+\s*[,}]")  # { times: TIMES }
IN_DECORATOR = re.compile(rb"@[\w$.]+\([^()]*\Z")  # what a decorator is given is read as it is written
# `TIMES as LOCAL` in an import or export, and `TIMES: LOCAL` before a `require`
RENAMED = re.compile(rb"(?: as|:) ([\w$]+)\s*[,}]")
WHOLE_IMPORT = re.compile(
    rb"""import (?:\* as )?([\w$]+)[^'";]*from\s*['"]([^'"]+)|(?:const|let|var) ([\w$]+) = require\(['"]([^'"]+)"""
)
ASSIGNMENTS = {"assignment_expression", "augmented_assignment_expression", "update_expression"}
MEMBERS = {*TRANSPARENT, "member_expression", "subscript_expression"}
LOOK_BEHIND_BYTES = 80
MAX_ALIAS_DEPTH = 4


class Mutation(NamedTuple):
    at: Expression  # the object's name, where it is changed
    key: str | None  # `a` for `object.a.b = 1`; None where any key may change
    is_in_items: bool = False  # the key is each item's, as in `for (const job of JOBS) job.a = 1`


def assignments(file: File, name: str, scope: Node) -> list[tuple[Node, Node]]:
    """Each assignment to a variable or a property of this name: the name's node, and the assignment."""
    if (name, scope.id) not in file.assigned:
        file.assigned[name, scope.id] = list(_find_assignments(file, name, scope))
    return file.assigned[name, scope.id]


def _find_assignments(file: File, name: str, scope: Node) -> Iterator[tuple[Node, Node]]:
    for node in file.occurrences(name, scope):
        if ASSIGNED.match(file.data, node.end_byte) or file.data.endswith((b"++", b"--"), 0, node.start_byte):
            nearest = [outer for outer in file.ancestors(node)[:2] if outer.type in ASSIGNMENTS]
            if nearest:
                yield node, nearest[0]


class Mutations:
    """Finds them by the bytes around a name, so that a file which only reads an object is not parsed."""

    def __init__(self, program: Program, evaluate: Callable[[Lazy], Value]) -> None:
        self.program = program
        self._evaluate = evaluate
        self._found: dict[tuple[Binding, int], list[Mutation]] = {}

    def to_object(self, binding: Binding, depth: int = 0) -> list[Mutation]:
        """Every change to the object that a name holds, or to what is inside it."""
        if (binding, depth) not in self._found:
            changes = {(each.at.node.id, each.key, each.is_in_items): each for each in self._find(binding, depth)}
            self._found[binding, depth] = list(changes.values())
        return self._found[binding, depth]

    def _find(self, binding: Binding, depth: int) -> Iterator[Mutation]:
        for path, name, offset in self._mentions(binding):
            data = self.program.data(path)
            end = offset + len(name.encode())
            is_change = _is_change(data, offset, end)
            is_passed_on = data.startswith(b".forEach(", end) or PASSED_ON.search(_before(data, offset))
            is_passed_on = is_passed_on or KEPT_IN_OBJECT.match(data, offset - len(b": "))
            if not is_change and (not is_passed_on or IN_DECORATOR.search(_before(data, offset))):
                continue
            file = self.program.file(path)
            at = Expression(file, file.at(offset))
            if not file.is_code(at.node) or not self._may_mean(at, binding):
                continue
            if is_change:
                yield Mutation(at, _first_key(data, end))
            elif depth < MAX_ALIAS_DEPTH:
                yield from self._through_aliases(at, depth)

    def _through_aliases(self, at: Expression, depth: int) -> Iterator[Mutation]:
        data, end = at.file.data, at.node.end_byte
        key = _first_key(data, end)
        for change in self._through_property(at):
            yield Mutation(change.at, key or change.key)
        for alias in self._aliases(at):
            for change in self.to_object(alias, depth + 1):
                if key or data.startswith(b"[", end) or not _is_whole(alias):  # const part = TIMES.part
                    yield Mutation(change.at, key)
                elif alias.node.type == "for_in_statement" or data.startswith(b".forEach(", end):
                    yield change._replace(is_in_items=True)
                else:
                    yield change

    def _through_property(self, at: Expression) -> Iterator[Mutation]:
        """`x.times.a = 1` after `this.times = TIMES` or `{ times: TIMES }`, there or where the class is named."""
        outer = _taker(at)
        key = text(field(field(outer, "left"), "property"))
        if outer.type in ("public_field_definition", "pair"):
            key = key_of(outer)
        if key:
            yield from self._to_property(at.file, at.file.enclosing(outer, CLASSES), key, is_assignable=False)

    def is_property_set(self, cls: Declaration, key: str, *, is_assignable: bool, besides: list[Node]) -> bool:
        changes = self._to_property(cls.file, cls.node, key, is_assignable=is_assignable)
        return any(at.file.enclosing(at.node, ASSIGNMENTS) not in besides for at, *_ in changes)

    def _to_property(self, home: File, cls: Node | None, key: str, *, is_assignable: bool) -> Iterator[Mutation]:
        """`x.key = 1`, or a change inside, as in `x.key.a = 1`, in this file or in code that names the class."""
        name = name_of(cls)
        for path in self.program.words.paths(key):
            data = self.program.data(path)
            if path != home.path and not (name and name.encode() in data):
                continue
            for offset in offsets(data, key.encode()):
                end = offset + len(key.encode())
                is_assigned = is_assignable and ASSIGNED.match(data, end)
                if not data.endswith(b".", 0, offset) or not (is_assigned or _is_change(data, offset, end)):
                    continue
                file = self.program.file(path)
                at = Expression(file, file.at(offset))
                is_other_class = data.endswith(b"this.", 0, offset) and file.enclosing(at.node, CLASSES) != cls
                if is_other_class and not (name and file in self.program.may_extend(home.path, name)):
                    continue
                if file.is_code(at.node):
                    yield Mutation(at, _first_key(data, end))

    def _mentions(self, binding: Binding) -> Iterator[tuple[str, str, int]]:
        """The path, name and offset of each word that may stand for the binding."""
        home = binding.file
        exported_as = []
        if binding.scope == home.root:
            exported_as = [name for name, export in home.exports.items() if export == binding]
        if not exported_as:
            for offset in offsets(home.data, binding.name.encode(), *binding.scope.byte_range):
                yield home.path, binding.name, offset
            return
        names = [(home.path, binding.name)]
        for name in exported_as:
            if name in ("default", "="):
                names += self._whole_importers(home)
            else:
                names += [(path, name) for path in self.program.words.paths(name)]
        names = list(dict.fromkeys(names))
        for path, name in names:  # it grows as renamings are found
            data = self.program.data(path)
            for offset in offsets(data, name.encode()):
                yield path, name, offset
                renamed = RENAMED.match(data, offset + len(name.encode()))
                if renamed and is_a(self.program.file(path).at(offset).parent, *RENAMINGS):
                    alias = renamed[1].decode()
                    holders = [(holder, alias) for holder in self.program.words.paths(alias)]
                    names += [holder for holder in holders if holder not in names]

    def _whole_importers(self, home: File) -> Iterator[tuple[str, str]]:
        """`import times from './times'` and `const times = require('./times')`: each file, and its name for it."""
        stem = import_stem(home.path)
        for path in paths_holding(self.program.sources, stem):
            for found in WHOLE_IMPORT.finditer(self.program.sources[path]):
                specifier = (found[2] or found[4]).decode(errors="replace")
                if self.program.module(path, specifier) == Module(home.path):
                    yield path, (found[1] or found[3]).decode()

    def _may_mean(self, at: Expression, binding: Binding) -> bool:
        """False for a namesake."""
        name = at.node
        keys = []
        if name.type == "property_identifier":  # module.TIMES
            keys = [text(name)]
            name = field(name.parent, "object") or name
            if text(name) in ("exports", "module.exports"):
                return at.file is binding.file
        local = at.file.lookup(name)
        if local is None:
            return False
        if local == binding:
            return not keys
        if not binding.is_top_level and binding not in binding.file.exports.values():
            return False
        if local.kind == "imported":
            is_external = isinstance(self.program.module(at.file.path, local.specifier), External)
            origin = self.program.origin(local, keys)
            return not is_external and (origin in (binding, None) or origin == binding.file.exports.get("="))
        return text(field(local.node, "value")).startswith(("require(", "await import("))

    def _aliases(self, at: Expression) -> list[Binding]:
        """The variables or parameters that are given this object, or a part of it."""
        outer = _taker(at)
        target = field(outer, "left")
        if outer.type == "assignment_expression" and target and target.type == "identifier":  # alias = TIMES
            return list(filter(None, [at.file.lookup(target)]))
        if outer.type == "variable_declarator":  # const alias = TIMES
            scope = at.file.enclosing(outer, BLOCKS) or at.file.root
            return [alias for alias in at.file.scope(scope).values() if alias.node == outer]
        if outer.type == "for_in_statement":  # for (const job of JOBS)
            return list(at.file.scope(outer).values())
        if outer.type == "call_expression" and called_name(outer) == "forEach":  # JOBS.forEach((job) => ...)
            return self._parameters(at.at(first_child(field(outer, "arguments"))), 0)
        if outer.type == "arguments" and outer.parent:  # applyOverrides(TIMES)
            position = sum(argument.end_byte <= at.node.start_byte for argument in children(outer))
            return self._parameters(at.at(callee(outer.parent)), position)
        return []

    def _parameters(self, function: Expression | None, position: int) -> list[Binding]:
        found = self._evaluate(function)
        if not isinstance(found, Declaration) or found.node.type not in FUNCTIONS:
            return []
        return [parameter for parameter in found.file.scope(found.node).values() if parameter.keys[0] == str(position)]


def _taker(at: Expression) -> Node:
    """What is around `TIMES.part`, for `TIMES`."""
    return next(outer for outer in at.file.ancestors(at.node) if outer.type not in MEMBERS)


def _before(data: bytes, offset: int) -> bytes:
    return data[max(offset - LOOK_BEHIND_BYTES, 0) : offset]


def _is_change(data: bytes, start: int, end: int) -> bool:
    return bool(CHANGED.match(data, end) or CHANGING.search(_before(data, start)))


def _first_key(data: bytes, end: int) -> str | None:
    found = FIRST_KEY.match(data, end)
    if found:
        return found[1].decode()
    return None


def _is_whole(alias: Binding) -> bool:
    """False for a name that destructures what it is given."""
    if alias.kind == "parameter":
        return len(alias.steps) == 1
    return not alias.steps
