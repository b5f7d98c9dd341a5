"""The enums that jobs take their flags from, and where else each member is used."""

from collections import defaultdict
from collections.abc import Iterator

from cronctl.jobs import Flag, Place
from cronctl.source.python.attributes import members
from cronctl.source.python.drafts import Found
from cronctl.source.python.modules import Project
from cronctl.source.python.native import flag_name
from cronctl.source.python.syntax import above, ancestors, is_part, line, name_of, part, text
from cronctl.source.python.uses import Search
from cronctl.source.python.values import Definition, Expr, Member, Scalar, options, plain


def find(project: Project, jobs: list[Found]) -> Iterator[Flag]:
    flags = [flag for found in jobs for flag in options(found.draft.flag_value)]
    declarations = {(found.at.module, found.at.node) for found in jobs}
    for enum in dict.fromkeys(flag.enum for flag in flags if isinstance(flag, Member)):
        checks = defaultdict(list)
        for key, use in _uses(project, enum):
            if not any((use.module, outer) in declarations for outer in ancestors(use.node)):
                checks[key].append(Place(use.module.path, line(use.node)))
        for assignment, member in members(enum):
            value = flag_name(member, assignment)
            if isinstance(value, str) and text(part(assignment.node, "left")) == member.key:
                yield Flag(
                    key=member.key,
                    value=value,
                    enum=name_of(enum.at.node),
                    file=enum.at.module.path,
                    line=line(assignment.node),
                    checks=tuple(dict.fromkeys(checks[member.key])),
                )


def _uses(project: Project, enum: Definition) -> Iterator[tuple[str, Expr]]:
    """Each `Enum.KEY`, `Enum["KEY"]` and `Enum("value")`, with the member's key."""
    key_of = {member.value: member.key for _, member in members(enum) if isinstance(member.value, Scalar)}
    for use in Search(project, then=r"\b").references(name_of(enum.at.node)):
        outer = use.at(above(use.node))
        if is_part(use.node, "attribute", "object") and use.value == enum:
            if isinstance(member := outer.value, Member):
                yield member.key, outer
        elif is_part(use.node, "subscript", "value") and use.value == enum:
            yield str(plain(outer.part("subscript").value)), outer
        elif is_part(use.node, "call", "function") and use.value == enum:
            given = [outer.at(node).value for node in part(outer.node, "arguments").named_children]
            yield from ((key_of[value], outer) for value in given if isinstance(value, Scalar) and value in key_of)
