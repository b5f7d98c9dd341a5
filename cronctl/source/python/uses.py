"""Finds the uses of a name across the project, under its aliases too."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cronctl.source.python.modules import Project
from cronctl.source.python.names import imported
from cronctl.source.python.syntax import (
    above,
    assigned_to,
    call_given,
    call_of,
    last_name,
    part,
    reference,
    scope,
    text,
)
from cronctl.source.python.values import Expr, Value

MAX_ALIASES = 3
USED = r"[ \t]*(?:[(,)#\r\n]|as\s|\Z)"


@dataclass(frozen=True)
class Search:
    """For the uses of something, under its own name and any other."""

    project: Project
    then: str = USED  # what must follow the name for a file to be parsed
    within: tuple[str, ...] | None = None  # the files to look in, for a name too common to look for everywhere

    def references(self, name: str, original: Value = None, hops: int = 0) -> Iterator[Expr]:
        """Each `name` and `x.name`. An alias counts where it stands for the original."""
        for mention in self.project.mentions(name, self.then, self.within):
            if mention.node.type != "identifier":
                continue
            use, clause = mention.at(reference(mention.node)), above(above(mention.node))
            if clause.type == "aliased_import" and above(mention.node).type == "dotted_name":
                alias = use.at(part(clause, "alias"))
                if text(alias.node) != name and hops < MAX_ALIASES:
                    yield from self.references(text(alias.node), imported(alias), hops + 1)
            elif not hops or use.value == original:
                yield use
                wrapped = call_given(use.node)
                yield from self.aliases(use.at(wrapped) if wrapped and last_name(wrapped) == "partial" else use, hops)

    def aliases(self, value: Expr, hops: int = 0) -> Iterator[Expr]:
        """The uses of the variable that a value is assigned to."""
        target = assigned_to(value.node)
        is_renamed = target and target.type == "identifier" and text(target) != text(part(value.node, "attribute"))
        if is_renamed and hops < MAX_ALIASES:
            # Only a module's own variable can be imported by another.
            search = self if scope(value.node).type == "module" else replace(self, within=(value.module.path,))
            yield from search.references(text(target), value.value, hops + 1)


def calls(project: Project, name: str, within: tuple[str, ...] | None = None) -> list[Expr]:
    return project.once(_calls, Search(project, within=within), name)


def _calls(search: Search, name: str) -> list[Expr]:
    return list(dict.fromkeys(use.at(call) for use in search.references(name) if (call := call_of(use.node))))
