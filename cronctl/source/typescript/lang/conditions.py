"""The conditions on which code is reached, as source text."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import TypeAlias

from tree_sitter import Node

from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import CHOICES, children, field, text, unwrap
from cronctl.source.typescript.lang.values import Expression

Condition: TypeAlias = tuple[str, ...]  # tests that must all hold; with none, the code is always reached
BRANCHING = {*CHOICES, "if_statement", "switch_body", "catch_clause", "augmented_assignment_expression"}
COMPARISON = re.compile(r"""([\w.]+(?:\('\w+'\))?) ([!=]==) ([\w.]+|'\w*'|"\w*")""")  # process.env.JOBS !== 'true'
OPPOSITES = {"===": "!==", "!==": "==="}
LEAVES = {"return_statement", "continue_statement", "break_statement"}


def condition_of(at: Expression) -> Condition:
    return both(guards_before(at), branches_around(at))


def branches_around(at: Expression, within: Node | None = None) -> Condition:
    """Outermost first."""
    tests = []
    for inner, outer in pairwise([at.node, *at.file.ancestors(at.node)]):
        test = outer.type in BRANCHING and _test_for(at.file, outer, inner)
        if test:
            tests.append(test)
        if outer == within:
            break
    return tuple(reversed(tests))


def guards_before(at: Expression) -> Condition:
    """What the earlier `if`s that leave a block around it ask for, as in `if (!enabled) return;`."""
    tests = []
    for statement in at.file.ifs_before(at.node):
        for leave in at.file.descendants(statement, LEAVES, into_functions=False):
            leaves_if = branches_around(Expression(at.file, leave), within=statement)
            tests.append(negated(spelt(leaves_if)))
    return both(tuple(tests))


def _test_for(file: File, outer: Node, inner: Node) -> str | None:
    """What must hold for `outer` to evaluate its part `inner`."""
    if outer.type in ("if_statement", "ternary_expression") and inner != field(outer, "condition"):
        test = source_of(file, field(outer, "condition"))
        if inner == field(outer, "consequence"):
            return test
        return negated(test)
    if outer.type == "binary_expression" and inner == field(outer, "right"):
        left = source_of(file, field(outer, "left"))
        return {"&&": left, "||": negated(left), "??": f"{left} == null"}.get(text(field(outer, "operator")))
    if outer.type == "augmented_assignment_expression" and text(field(outer, "operator")) in ("??=", "||="):
        return negated(source_of(file, field(outer, "left")))
    if outer.type == "switch_body":
        subject = source_of(file, field(outer.parent, "value"))
        cases = [case for case in children(outer) if case.type == "switch_case"]
        if inner.type == "switch_default":
            return negated(_matches_any(subject, cases))
        sharing = [inner]  # case 'a': case 'b': ...
        for case in reversed([case for case in cases if case.end_byte <= inner.start_byte]):
            if field(case, "body"):
                break
            sharing.insert(0, case)
        return _matches_any(subject, sharing)
    if outer.type == "catch_clause":
        return "an error is caught"
    return None


def _matches_any(subject: str, cases: list[Node]) -> str:
    return " || ".join(f"{subject} === {text(field(case, 'value'))}" for case in cases)


def source_of(file: File, test: Node | None, program: Program | None = None) -> str:
    """On one line. After `const isWorker = process.env.ROLE === 'worker'`, `isWorker` is spelt as that comparison.

    With `program`, so is a constant that is imported.
    """
    test = unwrap(test)
    if test and test.type == "unary_expression" and text(field(test, "operator")) == "!":
        return negated(source_of(file, field(test, "argument"), program))
    if test and test.type == "identifier":
        variable = file.lookup(test)
        if program:
            variable = program.origin(variable, [])
        if variable and not variable.steps and text(field(variable.node.parent, "kind")) == "const":
            value = field(variable.node, "value")
            if "process.env" in text(value):
                test = unwrap(value)
    return " ".join(text(test).split())


def negated(test: str) -> str:
    if test.startswith("!(") and _closes_at_end(test[1:]):
        return test[2:-1]
    comparison = COMPARISON.fullmatch(test)
    if comparison:
        left, operator, right = comparison.groups()
        return f"{left} {OPPOSITES[operator]} {right}"
    return f"!({test})"


def _closes_at_end(code: str) -> bool:
    """True for `(a && b)`, and false for `(a) && (b)`."""
    depth = 0
    for position, character in enumerate(code, 1):
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return position == len(code)
    return False


def both(*conditions: Condition) -> Condition:
    return tuple(dict.fromkeys(test for condition in conditions for test in condition))


def either(conditions: Iterable[Condition]) -> Condition:
    """What holds if one of them does."""
    choices = list(dict.fromkeys(conditions))
    if not choices:
        return ()
    if len(choices) == 1:
        return choices[0]
    common = tuple(test for test in choices[0] if all(test in choice for choice in choices))
    rests = [spelt(tuple(test for test in choice if test not in common)) for choice in choices]
    if "" in rests or any(negated(rest) in rests for rest in rests):
        return common
    return (*common, " || ".join(rests))


def exclude_each_other(first: Condition, second: Condition) -> bool:
    """As the two sides of an `if` do."""
    return any(negated(test) in second for test in first)


def spelt(condition: Condition) -> str:
    if len(condition) == 1:
        return condition[0]
    return " && ".join(f"({test})" if "||" in test or " ? " in test else test for test in condition)
