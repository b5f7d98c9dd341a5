"""The enums that jobs take their flags from, and where else each member is used."""

from collections import defaultdict
from collections.abc import Iterator

from cronctl.jobs import Flag, FlagCheck
from cronctl.source.python.declarations import PythonJob
from cronctl.source.python.lang.classes import enum_members
from cronctl.source.python.lang.references import Search
from cronctl.source.python.lang.syntax import ancestors, enclosing_function, is_field, line, name_of, qualified_name
from cronctl.source.python.lang.values import (
    Definition,
    EnumValue,
    Expr,
    Scalar,
    Text,
    Value,
    alternatives,
    as_text,
    unwrap_enum,
)


def flag_name(value: Value, at: Expr) -> Text:
    if isinstance(value, EnumValue) and isinstance(value.value, int):
        return str(value.value)
    return as_text(value, at)


def find_flags(jobs: list[PythonJob], *, with_checks: bool) -> Iterator[Flag]:
    used = [flag for job in jobs for flag in alternatives(job.flag_value)]
    for enum in dict.fromkeys(flag.enum for flag in used if isinstance(flag, EnumValue)):
        checks = _checks(enum, jobs) if with_checks else {}
        for assignment, member in enum_members(enum):
            value = flag_name(member, assignment)
            is_alias = assignment.field("left").text != member.key
            if isinstance(value, str) and not is_alias:
                yield Flag(
                    key=member.key,
                    value=value,
                    enum=name_of(enum.at.node),
                    file=enum.at.module.path,
                    line=line(assignment.node),
                    checks=tuple(dict.fromkeys(checks.get(member.key, ()))),
                )


def _checks(enum: Definition, jobs: list[PythonJob]) -> dict[str, list[FlagCheck]]:
    """Each member's uses outside the jobs' declarations."""
    declarations = {job.at.location for job in jobs}
    checks = defaultdict(list)
    for key, use in _member_uses(enum):
        if not any((use.module, outer) in declarations for outer in ancestors(use.node)):
            function = enclosing_function(use.node)
            checks[key].append(
                FlagCheck(use.module.path, line(use.node), qualified_name(function) if function else None)
            )
    return checks


def _member_uses(enum: Definition) -> Iterator[tuple[str, Expr]]:
    keys_by_value = {member.value: member.key for _, member in enum_members(enum) if isinstance(member.value, Scalar)}
    for use in Search(enum.at.program, then=r"\b").references(name_of(enum.at.node)):
        outer = use.parent
        if is_field(use.node, "attribute", "object") and use.value == enum:  # Flag.PAY_IN
            if isinstance(outer.value, EnumValue):
                yield outer.value.key, outer
        elif is_field(use.node, "subscript", "value") and use.value == enum:  # Flag["PAY_IN"]
            yield str(unwrap_enum(outer.field("subscript").value)), outer
        elif is_field(use.node, "call", "function") and use.value == enum:  # Flag("PayIn")
            for argument in outer.field("arguments").children():
                if isinstance(argument.value, Scalar) and argument.value in keys_by_value:
                    yield keys_by_value[argument.value], outer
