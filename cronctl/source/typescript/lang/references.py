"""Where a declaration is used. A class is its file and export, never its name, so each use is resolved."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.program import WordIndex
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import field, name_of, text, unwrap
from cronctl.source.typescript.lang.values import Expression, External, Unknown, Value
from cronctl.source.typescript.lang.variables import value_of

NAMES = {"identifier", "shorthand_property_identifier", "property_identifier"}
NOT_USES = {"import_clause", "namespace_import", "namespace_export", "export_statement", "type_query"}


class Reference(NamedTuple):
    at: Expression
    is_sure: bool  # false where the name is the same, and what it stands for could not be found


def references(evaluator: Evaluator, binding: Binding, words: WordIndex | None = None) -> Iterator[Reference]:
    """Uses as a value, under any alias, in the files of `words` (by default, everywhere)."""
    target, home = value_of(evaluator, binding, {}), binding.file
    is_home_wanted = words is None or home.path in words.files or home.exports.get(binding.name) != binding
    words = words or evaluator.program.words
    pending, seen = [(home, binding.name)] if is_home_wanted else [], set()
    if binding.is_top_level or binding.name in ("default", "="):
        pending += _importers(evaluator, binding, home, binding.name, words)
        if binding in (home.exports.get("default"), home.exports.get("=")):
            pending += _default_importers(evaluator, home, words)
    for file, name in pending:
        if (file.path, name) in seen:
            continue
        seen.add((file.path, name))
        for node in file.occurrences(name):
            parent = node.parent or node
            if parent.type not in ("import_specifier", "export_specifier", "pair_pattern"):
                yield from _use(evaluator, Expression(file, node), parent, target)
                continue
            alias = text(field(parent, "alias") or field(parent, "value")) or name
            if parent.type != "export_specifier":
                pending.append((file, alias))
            elif alias == "default":
                pending += _default_importers(evaluator, file, words)
            elif alias != binding.name:
                pending += _importers(evaluator, binding, file, alias, words)


def uses(evaluator: Evaluator, binding: Binding) -> list[Expression]:
    return [reference.at for reference in references(evaluator, binding) if reference.is_sure]


def _importers(
    evaluator: Evaluator, target: Binding, home: File, name: str, words: WordIndex
) -> list[tuple[File, str]]:
    if b"export" not in home.data or name in ("default", "="):
        return []
    return [(file, name) for file in evaluator.program.naming(target, name, words)]


def _default_importers(evaluator: Evaluator, home: File, words: WordIndex) -> Iterator[tuple[File, str]]:
    """A default export goes by any name, so it is looked for by its file's."""
    folder, name = posixpath.split(posixpath.splitext(home.path)[0])
    stem = (posixpath.basename(folder) if name == "index" else name).encode()
    for file in evaluator.program.files(path for path, data in words.files.items() if stem in data):
        for binding in (*file.scope(file.root).values(), *file.exports.values()):
            is_default = binding.kind == "imported" and [key for key, _ in binding.steps] == ["default"]
            if is_default or text(field(unwrap(field(binding.node, "value")), "function")) == "require":
                yield file, binding.name


def _use(evaluator: Evaluator, at: Expression, parent: Node, target: Value) -> Iterator[Reference]:
    node = at.node
    if at.file.is_broken_at(node):
        yield Reference(at, False)
    elif node.type in NAMES and parent.type not in NOT_USES and not (name_of(parent) and field(parent, "name") == node):
        if node.type == "property_identifier":
            if parent.type != "member_expression":
                return
            at = at._replace(node=parent)
        value = evaluator.value(at)
        if value == target or isinstance(value, Unknown | External):
            yield Reference(at, value == target)
