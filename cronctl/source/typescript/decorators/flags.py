"""The enum of a project's kill switches, and every place where one is checked outside a job's declaration."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from tree_sitter import Node

from cronctl.jobs import Flag, FlagCheck
from cronctl.source.search import paths_matching
from cronctl.source.typescript.decorators.job_decorator import JobDecorator
from cronctl.source.typescript.lang import operators
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.program import Program, WordIndex
from cronctl.source.typescript.lang.references import references
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    FUNCTIONS,
    children,
    field,
    function_name,
    key_of,
    line,
    name_of,
    text,
    unwrap,
)
from cronctl.source.typescript.lang.values import EnumMember, Record


def flags(evaluator: Evaluator, decorators: list[JobDecorator], *, with_checks: bool) -> Iterator[Flag]:
    given = [decorator.given(use, "flag") for decorator in decorators for use in decorator.uses]
    enums = dict.fromkeys(flag.owner for flag in given if isinstance(flag, EnumMember))
    job_decorators = {use.node.id for decorator in decorators for use in decorator.uses}
    files_using = cache(lambda name: _files_using_members(evaluator.program, name))
    for enum in enums:
        members = evaluator.value_of(enum)
        if not isinstance(members, Record):
            continue
        checks: dict[str, list[FlagCheck]] = {}
        if with_checks:
            checks = _checks(evaluator, enum, files_using(enum.name), job_decorators)
        lines = _lines(enum)
        for key in members.fields:
            value = operators.as_text(evaluator.resolve(members, key))
            if value is not None:
                yield Flag(
                    key=key,
                    value=value,
                    enum=enum.name,
                    file=enum.file.path,
                    line=lines.get(key, line(enum.node)),
                    checks=tuple(dict.fromkeys(checks.get(key, ()))),
                )


def _lines(enum: Binding) -> dict[str, int]:
    """Of the members of an enum, or of a constant object that stands for one."""
    members = children(field(enum.node, "body") or unwrap(field(enum.node, "value")))
    return {key_of(member): line(member) for member in members}


def _files_using_members(program: Program, name: str) -> WordIndex:
    """`Process.PAY`, `Process['PAY']`, `Process as P` or `= Process;`. One that only names the type is not parsed."""
    use = re.compile(re.escape(name.encode()) + rb"""(?:\s*\.\s*[\w$]|\[['"]| as |;)""")
    files = program.words.files
    return WordIndex({path: files[path] for path in paths_matching(files, name.encode(), use)})


def _checks(
    evaluator: Evaluator, enum: Binding, words: WordIndex, job_decorators: set[int]
) -> dict[str, list[FlagCheck]]:
    checks = defaultdict(list)
    for at, is_sure in references(evaluator, enum, words):
        ancestors = at.file.ancestors(at.node)
        if is_sure and not any(outer.id in job_decorators for outer in ancestors):
            for key in _keys_taken(ancestors[0]):
                checks[key].append(FlagCheck(at.place.file, at.place.line, _method_around(ancestors)))
    return checks


def _method_around(ancestors: list[Node]) -> str | None:
    """`Class::method`, or the outermost function's name."""
    functions = [outer for outer in ancestors if outer.type in FUNCTIONS]
    names = [name_of(outer) for outer in ancestors if outer.type in CLASSES][:1]
    names += [name for name in map(function_name, functions) if name][-1:]
    return "::".join(filter(None, names)) or None


def _keys_taken(use: Node) -> list[str]:
    if use.type == "variable_declarator":  # const { PAY } = Process
        return [key_of(item) for item in children(field(use, "name"))]
    return [text(field(use, "property") or field(use, "index")).strip("'\"")]
