"""What each name in one file stands for: its declarations, parameters, imports and exports."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from tree_sitter import Node

from cronctl.source.typescript.lang import syntax
from cronctl.source.typescript.lang.outline import Outline
from cronctl.source.typescript.lang.syntax import CLASSES, FUNCTIONS, children, field, name_of, text, unwrap

BLOCKS = {"program", "statement_block", "switch_case", "switch_default", "for_statement"}
BINDERS = {*FUNCTIONS, "for_in_statement", "catch_clause"}
SCOPES = BLOCKS | BINDERS
NAMED = {*CLASSES, "function_declaration", "generator_function_declaration", "enum_declaration", "internal_module"}
VARIABLES = {"lexical_declaration", "variable_declaration"}
Steps = tuple[tuple[str, Node | None], ...]  # each key to take, and the default where it is absent


class Binding(NamedTuple):
    """`bound` is given by a caller or a loop, which `node` is. A step `...2` takes the rest, from position 2."""

    file: "File"
    name: str
    kind: Literal["declared", "bound", "imported"]
    node: Node
    steps: Steps = ()
    specifier: str = ""

    @property
    def is_top_level(self) -> bool:
        return self.file.top_level(self.name) == self


class File(Outline):
    def __init__(self, path: str, data: bytes) -> None:
        super().__init__(path, data)
        self._scopes: dict[int, dict[str, Binding]] = {}
        self._statements: dict[int, dict[str, Binding]] = {}
        self._top: dict[str, Binding | None] = {}

    def occurrences(self, word: str, within: Node | None = None) -> Iterator[Node]:
        """Each use of a word in code."""
        span = within or self.root
        for offset in syntax.offsets(self.data, word.encode(), *span.byte_range):
            is_comment = self.data[max(offset - 200, 0) : offset].rpartition(b"\n")[2].lstrip().startswith(b"// ")
            if not is_comment and self.is_code(node := self.at(offset)):  # the first test spares parsing a body
                yield node

    def lookup(self, name: Node) -> Binding | None:
        word = text(name)
        for outer in self.ancestors(name)[:-1]:
            if outer.type in SCOPES and (binding := self.scope(outer).get(word)):
                return binding
        return self.top_level(word)

    def top_level(self, word: str) -> Binding | None:
        """Only the statements that hold the word are read, as a file may have hundreds of imports."""
        if word not in self._top:
            statements = map(self.root.first_named_child_for_byte, syntax.offsets(self.data, word.encode()))
            declared = (self._statement(statement).get(word) for statement in statements if statement)
            self._top[word] = next(filter(None, declared), None)
        return self._top[word]

    def _statement(self, statement: Node) -> dict[str, Binding]:
        if statement.id not in self._statements:
            self._statements[statement.id] = {binding.name: binding for binding in self._declared(statement)}
        return self._statements[statement.id]

    def scope(self, node: Node) -> dict[str, Binding]:
        if node.id not in self._scopes:
            found = (
                self._bound(node) if node.type in BINDERS else (b for s in children(node) for b in self._declared(s))
            )
            self._scopes[node.id] = {binding.name: binding for binding in found}
        return self._scopes[node.id]

    def _bound(self, binder: Node) -> Iterator[Binding]:
        single = field(binder, "parameter") or field(binder, "left")
        for index, parameter in enumerate([single] if single else children(field(binder, "parameters"))):
            pattern = field(parameter, "pattern") or parameter
            key = f"...{index}" if pattern.type == "rest_pattern" else str(index)
            for name, steps in _destructured(pattern, ((key, field(parameter, "value")),)):
                yield Binding(self, name, "bound", binder, steps)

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
        specifier = text(field(statement, "source"))[1:-1]
        for clause in children(statement):
            if clause.type == "import_require_clause":
                yield Binding(
                    self, text(children(clause)[0]), "imported", clause, (), text(field(clause, "source"))[1:-1]
                )
            for item in children(clause) if clause.type == "import_clause" else ():
                if item.type == "identifier":
                    yield Binding(self, text(item), "imported", item, (("default", None),), specifier)
                elif item.type == "namespace_import":
                    yield Binding(self, text(item.children[-1]), "imported", item, (), specifier)
                else:
                    yield from (self._renamed(named, specifier) for named in children(item))

    def _renamed(self, named: Node, specifier: str) -> Binding:
        original = name_of(named)
        return Binding(self, text(field(named, "alias")) or original, "imported", named, ((original, None),), specifier)

    @cached_property
    def exports(self) -> dict[str, Binding]:
        """CommonJS's `module.exports = ...` stands under `=`."""
        statements = [statement for statement in self.root.named_children if statement.type != "import_statement"]
        return {name: binding for statement in statements for name, binding in self._exported(statement)}

    @cached_property
    def stars(self) -> list[str]:
        """The modules of `export * from`."""
        statements = [part for part in children(self.root) if part.type == "export_statement"]
        return [text(field(part, "source"))[1:-1] for part in statements if syntax.has_keyword(part, "*")]

    def _exported(self, statement: Node) -> Iterator[tuple[str, Binding]]:
        if statement.type == "expression_statement" and b"exports" in self.data:
            assignment = statement.named_children[0]
            target, value = text(field(assignment, "left")).removeprefix("module."), field(assignment, "right")
            if value and (target == "exports" or target.startswith("exports.")):
                yield (name := target.partition(".")[2] or "="), self._expression(name, value)
        if statement.type != "export_statement":
            return
        is_default, specifier = syntax.has_keyword(statement, "default"), text(field(statement, "source"))[1:-1]
        if value := field(statement, "value"):
            yield "default", self._expression("default", value)
        for binding in self._statement(statement).values():
            yield "default" if is_default else binding.name, binding
        for clause in children(statement):
            if clause.type == "namespace_export":
                yield (name := text(clause.children[-1])), Binding(self, name, "imported", clause, (), specifier)
            for named in children(clause) if clause.type == "export_clause" else ():
                renamed = self._renamed(named, specifier)
                if found := renamed if specifier else self.top_level(name_of(named)):
                    yield renamed.name, found

    def _expression(self, name: str, value: Node) -> Binding:
        return self.top_level(text(unwrap(value))) or Binding(self, name, "declared", value)

    def binding_of(self, declaration: Node) -> Binding | None:
        """The name that a class, function or variable declares."""
        if declaration.type not in NAMED and declaration.parent and declaration.parent.type == "variable_declarator":
            declaration = declaration.parent
        name = field(declaration, "name")
        found = self.lookup(name) if name else None
        return found if found and found.node == declaration else None


def _destructured(pattern: Node | None, steps: Steps) -> Iterator[tuple[str, Steps]]:
    if pattern is None:
        return
    if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
        yield text(pattern), steps
    elif pattern.type in ("assignment_pattern", "object_assignment_pattern"):
        yield from _destructured(field(pattern, "left"), (*steps[:-1], (steps[-1][0], field(pattern, "right"))))
    elif pattern.type == "rest_pattern":
        yield from _destructured(pattern.children[-1], steps)
    elif pattern.type == "array_pattern":
        index = 0
        for item in pattern.children:
            index += item.type == ","
            key = f"...{index}" if item.type == "rest_pattern" else str(index)
            yield from _destructured(item, (*steps, (key, None)))
    elif pattern.type == "object_pattern":
        for item in children(pattern):
            key = text(field(item, "key") or field(item, "left") or item).strip("'\"")
            inner = steps if item.type == "rest_pattern" else (*steps, (key, None))
            yield from _destructured(field(item, "value") or item, inner)
