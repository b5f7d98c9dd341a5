"""Where a declaration is used. A class is its file and export, never its name, so each use is resolved."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.search import paths_holding
from cronctl.source.spec import Unknown
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.program import Program, WordIndex
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.specifiers import import_stem
from cronctl.source.typescript.lang.syntax import RENAMINGS, field, text, unwrap
from cronctl.source.typescript.lang.values import Expression, External, Value

NAMES = {"identifier", "shorthand_property_identifier", "property_identifier"}
NOT_USES = {"import_clause", "namespace_import", "namespace_export", "export_statement", "type_query"}


class Reference(NamedTuple):
    at: Expression
    is_sure: bool  # false where the name is the same, and what it stands for could not be found


def references(evaluator: Evaluator, binding: Binding, words: WordIndex | None = None) -> Iterator[Reference]:
    """Uses as a value, under any alias, in the files of `words` (by default, everywhere)."""
    program = evaluator.program
    target = evaluator.value_of(binding)
    home = binding.file
    words = words or program.words
    pending = []
    if home.path in words.files or words is program.words or home.exports.get(binding.name) != binding:
        pending.append((home, binding.name))
    if binding.is_top_level or binding.name in ("default", "="):
        pending += _importers(program, binding, home, binding.name, words)
        if binding in (home.exports.get("default"), home.exports.get("=")):
            pending += _default_importers(program, home, words)
    seen = set()
    for file, name in pending:  # it grows as aliases are found
        if (file.path, name) in seen:
            continue
        seen.add((file.path, name))
        for node in file.occurrences(name):
            parent = node.parent or node
            if parent.type not in RENAMINGS:
                yield from _use(evaluator, Expression(file, node), parent, target)
                continue
            alias = text(field(parent, "alias") or field(parent, "value")) or name
            if parent.type != "export_specifier":  # import { Name as Alias }
                pending.append((file, alias))
            elif alias == "default":  # export { Name as default }
                pending += _default_importers(program, file, words)
            elif alias != binding.name:  # export { Name as Alias }
                pending += _importers(program, binding, file, alias, words)


def uses(evaluator: Evaluator, binding: Binding) -> list[Expression]:
    return [reference.at for reference in references(evaluator, binding) if reference.is_sure]


def _importers(program: Program, target: Binding, home: File, name: str, words: WordIndex) -> list[tuple[File, str]]:
    if b"export" not in home.data or name in ("default", "="):
        return []
    return [(file, name) for file in program.may_name(target, name, words)]


def _default_importers(program: Program, home: File, words: WordIndex) -> Iterator[tuple[File, str]]:
    """A default export goes by any name, so it is looked for by its file's."""
    stem = import_stem(home.path)
    for file in program.files(paths_holding(words.files, stem)):
        for binding in (*file.scope(file.root).values(), *file.exports.values()):
            is_default = binding.kind == "imported" and binding.keys == ["default"]
            is_required = text(field(unwrap(field(binding.node, "value")), "function")) == "require"
            if is_default or is_required:
                yield file, binding.name


def _use(evaluator: Evaluator, at: Expression, parent: Node, target: Value) -> Iterator[Reference]:
    node = at.node
    if at.file.is_broken_at(node):
        yield Reference(at, False)
        return
    is_declaration = field(parent, "name") == node
    if node.type not in NAMES or parent.type in NOT_USES or is_declaration:
        return
    if node.type == "property_identifier":  # all.Name
        if parent.type != "member_expression":
            return
        at = at._replace(node=parent)
    value = evaluator.value(at)
    if value == target or isinstance(value, Unknown | External):
        yield Reference(at, value == target)
