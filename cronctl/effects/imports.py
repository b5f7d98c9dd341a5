"""Where an import or a type's name leads."""

from tree_sitter import Node

from cronctl.effects.values import (
    Foreign,
    Namespace,
    Value,
)
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import (
    field,
    name_of,
)
from cronctl.source.typescript.lang.values import Module

TYPE_DECLARATIONS = {"interface_declaration", "type_alias_declaration"}
MAX_ALIAS_DEPTH = 12


class Imports:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._type_declarations: dict[File, dict[str, Node]] = {}

    def module(self, file: File, specifier: str) -> Value:
        module = self.program.module(file.path, specifier)
        if isinstance(module, Module):
            return Namespace(module.path)
        return Foreign(module.package.removeprefix("node:"), ())

    def find_type(self, file: File, name: str, hops: int = 0) -> tuple[File, Node] | Foreign | None:
        """The declaration that a type's name leads to, through imports."""
        first, *keys = name.split(".")
        binding = file.top_level(first)
        if binding is None or binding.node.type == "variable_declarator":
            node = self._types_in(file).get(first)
            return node and (file, node)
        return self._follow_type(binding, keys, hops)

    def _follow_type(self, binding: Binding, keys: list[str], hops: int) -> tuple[File, Node] | Foreign | None:
        if binding.kind != "imported":
            if binding.node.type == "variable_declarator":  # `const Kind = {...}` beside `type Kind = ...`
                return self.find_type(binding.file, binding.name)
            return None if keys else (binding.file, binding.node)
        return self._imported_type(binding.file, binding.specifier, [*binding.keys, *keys], hops + 1)

    def _imported_type(
        self, importer: File, specifier: str, keys: list[str], hops: int
    ) -> tuple[File, Node] | Foreign | None:
        module = self.module(importer, specifier)
        if type(module) is Foreign:
            return Foreign(module.package, tuple(keys))
        if type(module) is not Namespace or not keys or hops > MAX_ALIAS_DEPTH:
            return None
        name, *rest = keys
        for file in self.program.exporters(module.path, name):
            if isinstance(file, File) and name in file.exports:
                return self._follow_type(file.exports[name], rest, hops)
            if isinstance(file, File) and name in self._types_in(file):
                return file, self._types_in(file)[name]
        return None

    def _types_in(self, file: File) -> dict[str, Node]:
        if file not in self._type_declarations:
            nodes = [field(statement, "declaration") or statement for statement in file.root.named_children]
            self._type_declarations[file] = {name_of(node): node for node in nodes if node.type in TYPE_DECLARATIONS}
        return self._type_declarations[file]
