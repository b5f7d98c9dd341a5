"""The enum of a project's kill switches, and every place where one is checked outside a job's declaration."""

import re
from collections import defaultdict
from collections.abc import Iterator

from cronctl.jobs import Flag, Place
from cronctl.source.typescript.decorators.job_decorator import JobDecorator
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.operators import as_text
from cronctl.source.typescript.lang.program import WordIndex
from cronctl.source.typescript.lang.references import references
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import children, field, line, name_of, text, unwrap
from cronctl.source.typescript.lang.values import Expression, Record
from cronctl.source.typescript.lang.variables import value_of


def flags(evaluator: Evaluator, decorators: list[JobDecorator]) -> Iterator[Flag]:
    uses = [(decorator, use) for decorator in decorators for use in decorator.uses]
    enums = dict.fromkeys(flag.owner for decorator, use in uses if (flag := decorator.flag(use)))
    declarations = {use.node.id for _, use in uses}
    takers = {name: _takers(evaluator, name) for name in {enum.name for enum in enums}}
    for enum in enums:
        members = value_of(evaluator, enum, {})
        checks = _checks(evaluator, enum, takers[enum.name], declarations)
        lines = _lines(enum)
        for key in members.fields if isinstance(members, Record) else ():
            if (value := as_text(evaluator.resolve(evaluator.get(members, key)))) is not None:
                places = tuple(dict.fromkeys(checks[key]))
                yield Flag(
                    key=key,
                    value=value,
                    enum=enum.name,
                    file=enum.file.path,
                    line=lines.get(key, line(enum.node)),
                    checks=places,
                )


def _lines(enum: Binding) -> dict[str, int]:
    items = children(field(enum.node, "body") or unwrap(field(enum.node, "value")))
    return {(name_of(item) or text(field(item, "key") or item)).strip("'\""): line(item) for item in items}


def _takers(evaluator: Evaluator, name: str) -> WordIndex:
    """The files that may take a member from an enum. One that only names the type is not worth parsing."""
    takes = re.compile(re.escape(name.encode()) + rb"""(?:\s*\.\s*[\w$]|\[['"]| as |;)""")
    return WordIndex({path: data for path, data in evaluator.program.words.files.items() if takes.search(data)})


def _checks(
    evaluator: Evaluator, enum: Binding, words: WordIndex, declarations: set[int]
) -> defaultdict[str, list[Place]]:
    checks = defaultdict(list)
    for at, is_sure in references(evaluator, enum, words):
        outers = at.file.ancestors(at.node)
        if is_sure and not any(outer.id in declarations for outer in outers):
            for key in _keys_taken(at._replace(node=outers[0])):
                checks[key].append(Place(at.file.path, line(at.node)))
    return checks


def _keys_taken(at: Expression) -> list[str]:
    if pattern := field(at.node, "name") if at.node.type == "variable_declarator" else None:
        return [text(field(item, "key") or item) for item in children(pattern)]
    return [text(field(at.node, "property") or field(at.node, "index")).strip("'\"")]
