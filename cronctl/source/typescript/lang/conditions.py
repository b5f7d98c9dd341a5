"""Whether code is only reached on a condition."""

from tree_sitter import Node

from cronctl.source.typescript.lang.syntax import BRANCHES, children, field
from cronctl.source.typescript.lang.values import Expression

LEAVES = {"return_statement", "continue_statement", "break_statement"}


def condition_of(at: Expression) -> Node | None:
    return branch_around(at) or guard_before(at)


def branch_around(at: Expression) -> Node | None:
    """The test of the branch that it is in."""
    branch = at.file.enclosing(at.node, BRANCHES)
    return field(branch, "condition") or field(branch, "value") or field(branch, "left") or branch


def guard_before(at: Expression) -> Node | None:
    """The test of an earlier `if` that leaves a block around it, as in `if (!enabled) return;`."""
    for block in at.file.ancestors(at.node):
        if block.type != "statement_block":
            continue
        for statement in children(block):
            is_earlier_if = statement.type == "if_statement" and statement.end_byte <= at.node.start_byte
            if is_earlier_if and any(at.file.descendants(statement, LEAVES, into_functions=False)):
                return field(statement, "condition")
    return None
