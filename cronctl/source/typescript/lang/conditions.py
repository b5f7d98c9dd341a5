"""Whether code is only reached on a condition."""

from tree_sitter import Node

from cronctl.source.typescript.lang.syntax import BRANCHES, called_name, children, descendants, field
from cronctl.source.typescript.lang.values import Expression

LEAVES = {"return_statement", "continue_statement", "break_statement"}


def condition_of(at: Expression) -> Node | None:
    return branch_around(at) or guard_before(at)


def branch_around(at: Expression) -> Node | None:
    """The test of the branch that it is in."""
    for outer in at.file.ancestors(at.node):
        if outer.type in BRANCHES:
            return field(outer, "condition") or field(outer, "value") or field(outer, "left") or outer
        if outer.type == "call_expression" and called_name(outer) == "registerWhen":  # Nest's ConditionalModule
            return outer
    return None


def guard_before(at: Expression) -> Node | None:
    """The test of an earlier `if` that leaves a block around it."""
    blocks = [outer for outer in at.file.ancestors(at.node) if outer.type == "statement_block"]
    tests = (statement for block in blocks for statement in children(block) if statement.type == "if_statement")
    guards = (test for test in tests if test.end_byte <= at.node.start_byte and _leaves(test))
    return field(next(guards, None), "condition")


def _leaves(statement: Node) -> bool:
    return any(descendants(statement, LEAVES, into_functions=False))
