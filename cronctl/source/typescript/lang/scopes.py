"""What each name in one file stands for: its declarations, parameters, imports and exports."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from tree_sitter import Node

from cronctl.source.typescript.lang.outline import Outline
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    FUNCTIONS,
    children,
    field,
    first_child,
    has_keyword,
    key_of,
    name_of,
    offsets,
    text,
    unwrap,
)

BLOCKS = {"program", "statement_block", "switch_case", "switch_default", "for_statement"}
BINDERS = {*FUNCTIONS, "for_in_statement", "catch_clause"}
SCOPES = BLOCKS | BINDERS
NAMED = {*CLASSES, "function_declaration", "generator_function_declaration", "enum_declaration", "internal_module"}
VARIABLES = {"lexical_declaration", "variable_declaration"}
Steps = tuple[tuple[str, Node | None], ...]  # each key to take, and the default where it is absent


class Binding(NamedTuple):
    """A name. For a parameter, `node` is its function or loop. A step `...2` takes the rest, from position 2."""

    file: "File"
    name: str
    kind: Literal["declared", "parameter", "imported"]
    node: Node
    steps: Steps = ()
    specifier: str = ""

    @property
    def is_top_level(self) -> bool:
        return self.file.top_level(self.name) == self

    @property
    def keys(self) -> list[str]:
        return [key for key, _ in self.steps]

    @property
    def scope(self) -> Node:
        """The code in which the name can be used."""
        if self.kind == "parameter":
            return self.node
        return self.file.enclosing(self.node, BLOCKS) or self.file.root


class File(Outline):
    def __init__(self, path: str, data: bytes, *, whole: bool = False) -> None:
        super().__init__(path, data, whole=whole)
        self._scopes: dict[int, dict[str, Binding]] = {}
        self._statements: dict[int, dict[str, Binding]] = {}
        self._members: dict[int, dict[str, Node]] = {}
        self._ifs: dict[int, list[Node]] = {}
        self.assigned: dict[tuple[str, int], list[tuple[Node, Node]]] = {}  # what `writes.assignments` has found
        self._top: dict[str, Binding | None] = {}

    def occurrences(self, word: str, within: Node | None = None) -> Iterator[Node]:
        """Each use of a word in code."""
        span = within or self.root
        for offset in offsets(self.data, word.encode(), *span.byte_range):
            line_so_far = self.data[max(offset - 200, 0) : offset].rpartition(b"\n")[2]
            if line_so_far.lstrip().startswith(b"// "):  # this spares parsing a body for a comment
                continue
            node = self.at(offset)
            if self.is_code(node):
                yield node

    def ifs_before(self, node: Node) -> Iterator[Node]:
        """The `if` statements that come before a node, in each block around it."""
        for block in self.ancestors(node):
            if block.type == "statement_block":
                if block.id not in self._ifs:
                    self._ifs[block.id] = [child for child in block.named_children if child.type == "if_statement"]
                yield from (each for each in self._ifs[block.id] if each.end_byte <= node.start_byte)

    def members(self, cls: Node) -> dict[str, Node]:
        if cls.id not in self._members:
            self._members[cls.id] = {name_of(member): member for member in children(field(cls, "body"))}
        return self._members[cls.id]

    def lookup(self, name: Node) -> Binding | None:
        word = text(name)
        for outer in self.ancestors(name)[:-1]:
            if outer.type in SCOPES and word in self.scope(outer):
                return self.scope(outer)[word]
        return self.top_level(word)

    def top_level(self, word: str) -> Binding | None:
        if word not in self._top:
            self._top[word] = self._find_top_level(word)
        return self._top[word]

    def _find_top_level(self, word: str) -> Binding | None:
        """Only the statements that hold the word are read, as a file may have hundreds of imports."""
        for offset in offsets(self.data, word.encode()):
            statement = self.root.first_named_child_for_byte(offset)
            if statement and word in self._statement(statement):
                return self._statement(statement)[word]
        return None

    def classes(self) -> list[Binding]:
        """Those at the top level."""
        return [binding for binding in self.scope(self.root).values() if binding.node.type in CLASSES]

    def _statement(self, statement: Node) -> dict[str, Binding]:
        if statement.id not in self._statements:
            self._statements[statement.id] = {binding.name: binding for binding in self._declared(statement)}
        return self._statements[statement.id]

    def scope(self, node: Node) -> dict[str, Binding]:
        """The names that a block declares, or that a function, loop or `catch` binds."""
        if node.id not in self._scopes:
            if node.type in BINDERS:
                found = list(self._parameters(node))
            else:
                found = [binding for statement in children(node) for binding in self._declared(statement)]
            self._scopes[node.id] = {binding.name: binding for binding in found}
        return self._scopes[node.id]

    def _parameters(self, binder: Node) -> Iterator[Binding]:
        parameters = children(field(binder, "parameters"))
        single = field(binder, "parameter") or field(binder, "left")  # `x => ...`, `catch (x)`, `for (x of ...)`
        if single:
            parameters = [single]
        for index, parameter in enumerate(parameters):
            pattern = field(parameter, "pattern") or parameter
            step = (_position(pattern, index), field(parameter, "value"))
            for name, steps in _destructured(pattern, (step,)):
                yield Binding(self, name, "parameter", binder, steps)

    def _declared(self, statement: Node) -> Iterator[Binding]:
        kind = statement.type
        if kind == "import_statement":
            yield from self._imported(statement)
        elif kind in NAMED:
            yield Binding(self, name_of(statement), "declared", statement)
        elif kind in VARIABLES:
            for variable in children(statement):
                for name, steps in _destructured(field(variable, "name"), ()):
                    yield Binding(self, name, "declared", variable, steps)
        elif kind in ("export_statement", "expression_statement", "ERROR"):
            for inner in children(statement):
                yield from self._declared(inner)

    def _imported(self, statement: Node) -> Iterator[Binding]:
        specifier = _specifier(statement)
        for clause in children(statement):
            if clause.type == "import_require_clause":  # import a = require('a')
                yield Binding(self, text(first_child(clause)), "imported", clause, (), _specifier(clause))
            if clause.type != "import_clause":
                continue
            for item in children(clause):
                if item.type == "identifier":  # import a from 'a'
                    yield Binding(self, text(item), "imported", item, (("default", None),), specifier)
                elif item.type == "namespace_import":  # import * as a from 'a'
                    yield Binding(self, text(item.children[-1]), "imported", item, (), specifier)
                else:  # import { a, b as c } from 'a'
                    yield from (self._named_import(named, specifier) for named in children(item))

    def _named_import(self, named: Node, specifier: str) -> Binding:
        original = name_of(named)
        return Binding(self, text(field(named, "alias")) or original, "imported", named, ((original, None),), specifier)

    @cached_property
    def exports(self) -> dict[str, Binding]:
        """CommonJS's `module.exports = ...` stands under `=`."""
        found: dict[str, Binding] = {}
        for statement in self.root.named_children:
            if statement.type == "export_statement":
                found.update(self._module_exports(statement))
            elif statement.type == "expression_statement" and b"exports" in self.data:
                found.update(self._commonjs_exports(statement.named_children[0]))
        return found

    @cached_property
    def star_exports(self) -> list[str]:
        """The modules of `export * from`."""
        statements = [child for child in children(self.root) if child.type == "export_statement"]
        return [_specifier(statement) for statement in statements if has_keyword(statement, "*")]

    def _commonjs_exports(self, assignment: Node) -> Iterator[tuple[str, Binding]]:
        """`module.exports = ...` and `exports.a = ...`."""
        target = text(field(assignment, "left")).removeprefix("module.")
        value = field(assignment, "right")
        if value and (target == "exports" or target.startswith("exports.")):
            name = target.partition(".")[2] or "="
            yield name, self._exported_value(name, value)

    def _module_exports(self, statement: Node) -> Iterator[tuple[str, Binding]]:
        specifier = _specifier(statement)
        value = field(statement, "value")
        if value:  # export default { ... }
            yield "default", self._exported_value("default", value)
        for binding in self._statement(statement).values():  # export [default] class A {}
            yield "default" if has_keyword(statement, "default") else binding.name, binding
        for clause in children(statement):
            if clause.type == "namespace_export":  # export * as a from 'a'
                name = text(clause.children[-1])
                yield name, Binding(self, name, "imported", clause, (), specifier)
            elif clause.type == "export_clause":  # export { a as b } [from 'a']
                for named in children(clause):
                    imported = self._named_import(named, specifier)
                    local = self.top_level(name_of(named))
                    if specifier:
                        yield imported.name, imported
                    elif local:
                        yield imported.name, local

    def _exported_value(self, name: str, value: Node) -> Binding:
        return self.top_level(text(unwrap(value))) or Binding(self, name, "declared", value)

    def binding_of(self, declaration: Node) -> Binding | None:
        """The name that a class, function or variable declares."""
        parent = declaration.parent
        if declaration.type not in NAMED and parent and parent.type == "variable_declarator":  # const f = () => {}
            declaration = parent
        name = field(declaration, "name")
        if name is None:
            return None
        found = self.lookup(name)
        if found and found.node == declaration:
            return found
        return None


def _specifier(statement: Node) -> str:
    return text(field(statement, "source"))[1:-1]


def _position(pattern: Node, index: int) -> str:
    if pattern.type == "rest_pattern":
        return f"...{index}"
    return str(index)


def _destructured(pattern: Node | None, steps: Steps) -> Iterator[tuple[str, Steps]]:
    """Each name in a pattern such as `{ a, b: [c = 1] }`, with the steps that lead to its value."""
    if pattern is None:
        return
    if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
        yield text(pattern), steps
    elif pattern.type in ("assignment_pattern", "object_assignment_pattern"):
        *earlier, (key, _) = steps
        yield from _destructured(field(pattern, "left"), (*earlier, (key, field(pattern, "right"))))
    elif pattern.type == "rest_pattern":
        yield from _destructured(pattern.children[-1], steps)
    elif pattern.type == "array_pattern":
        index = 0
        for item in pattern.children:
            if item.type == ",":
                index += 1
            yield from _destructured(item, (*steps, (_position(item, index), None)))
    elif pattern.type == "object_pattern":
        for item in children(pattern):
            if item.type == "rest_pattern":
                yield from _destructured(item, steps)
            else:
                key = key_of(field(item, "left") or item)
                yield from _destructured(field(item, "value") or item, (*steps, (key, None)))
