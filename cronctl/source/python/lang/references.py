"""Finds the uses of a name across the project, under its aliases too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.names import imported_value
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import (
    assignment_target,
    call_of,
    call_taking,
    enclosing_scope,
    last_name,
    text,
    whole_reference,
)
from cronctl.source.python.lang.values import Expr, Value, mentions

MAX_ALIAS_DEPTH = 3
CALLED_OR_PASSED = r"[ \t]*(?:[(,)#\r\n]|as\s|\Z)"


@dataclass(frozen=True)
class Search:
    program: PythonProgram
    then: str = CALLED_OR_PASSED  # what must follow the name for a file to be parsed
    within: tuple[str, ...] | None = None  # the files to look in, for a name too common to look for everywhere

    def references(self, name: str, original: Value = None, depth: int = 0) -> Iterator[Expr]:
        """Each `name` and `x.name`. An alias counts where it stands for the original."""
        for mention in mentions(self.program, name, self.then, self.within):
            if mention.node.type != "identifier":
                continue
            use, clause = mention.at(whole_reference(mention.node)), mention.parent.parent
            if clause.node.type == "aliased_import" and mention.parent.node.type == "dotted_name":  # import name as x
                alias = clause.field("alias")
                if alias.text != name and depth < MAX_ALIAS_DEPTH:
                    yield from self.references(alias.text, imported_value(alias), depth + 1)
            elif depth == 0 or use.value == original:
                yield use
                taker = call_taking(use.node)
                if taker and last_name(taker) == "partial":  # x = partial(name, hour=4)
                    use = use.at(taker)
                yield from self.variable_uses(use, depth)

    def variable_uses(self, value: Expr, depth: int = 0) -> Iterator[Expr]:
        """The uses of `x`, after `x = value`."""
        target = assignment_target(value.node)
        if not target or target.type != "identifier" or depth >= MAX_ALIAS_DEPTH:
            return
        if text(target) == value.field("attribute").text:  # `name = a.name` is found by its own name
            return
        search = self
        if enclosing_scope(value.node).type != "module":  # no other module can import it
            search = replace(self, within=(value.module.path,))
        yield from search.references(text(target), value.value, depth + 1)


def calls_of(program: PythonProgram, name: str, within: Sequence[str] | None = None) -> list[Expr]:
    """Each `name(...)` and `x.name(...)`, under any alias."""
    return _calls_of(program, name, None if within is None else tuple(within))


@memoized
def _calls_of(program: PythonProgram, name: str, within: tuple[str, ...] | None) -> list[Expr]:
    uses = Search(program, within=within).references(name)
    return list(dict.fromkeys(use.parent for use in uses if call_of(use.node)))
