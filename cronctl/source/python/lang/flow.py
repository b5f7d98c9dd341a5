"""Which statements run, and how often: conditions that the source decides, and loops over what it lists.

A verdict is True, False, or None where only a run can tell.
"""

from tree_sitter import Node

from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.syntax import (
    COMPREHENSIONS,
    FUNCTIONS,
    LOOPS,
    PATTERNS,
    ancestors,
    children,
    contains,
    descendants_in_scope,
    enclosing,
    enclosing_function,
    field,
    first_child,
    parent,
    precedes,
    returns_before,
    text,
)
from cronctl.source.python.lang.values import MAX_ITEMS, Expr, Frame, as_bool, as_list

MAY_NOT_RUN = {"boolean_operator", "case_clause", "conditional_expression", "except_clause"}
MAY_NOT_RUN |= {*LOOPS, *COMPREHENSIONS, *FUNCTIONS}


def has_run(statement: Expr, seen_from: Node) -> bool | None:
    """Whether a statement has run when the code at `seen_from` does."""
    verdict: bool | None = True
    inner = statement.node
    for outer in ancestors(inner):
        encloses_both = outer == seen_from or (contains(outer, seen_from) and seen_from.type != "module")
        is_branch = outer.type == "if_statement" and inner != field(outer, "condition")
        if is_branch and encloses_both:
            # They are in different branches. Only a loop can run both, and the caller looks at loops.
            if not contains(inner, seen_from) and not contains(field(outer, "condition"), seen_from):
                return False
        elif is_branch:
            is_taken = _is_taken(statement.at(outer), inner)
            if is_taken is False:
                return False
            verdict = verdict and is_taken
        else:
            may_be_skipped = outer.type in MAY_NOT_RUN and not encloses_both
            may_be_cut_short = _catches(outer) and not contains(inner, seen_from) and inner.type != "finally_clause"
            if may_be_skipped or may_be_cut_short:
                verdict = None
        if encloses_both:
            break
        inner = outer
    return verdict


def is_unreachable(expr: Expr) -> bool:
    """Whether this call of the enclosing function is known not to reach it."""
    function = enclosing_function(expr.node)
    if not function:
        return False
    if has_run(expr, function) is False:
        return True
    return any(has_run(expr.at(statement), function) for statement in returns_before(expr.node, function))


def _catches(node: Node) -> bool:
    """`try:` or `with suppress(KeyError):`."""
    if node.type == "with_statement":
        return "suppress(" in text(first_child(node))
    return node.type == "try_statement"


def _is_taken(if_statement: Expr, branch: Node) -> bool | None:
    verdict: bool | None = True
    for test, must_be in branch_tests(if_statement.node, branch):
        holds = as_bool(if_statement.at(test).value)
        if holds is None:
            verdict = None
        elif holds != must_be:
            return False
    return verdict


def branch_tests(if_statement: Node, branch: Node) -> list[tuple[Node, bool]]:
    """The tests on the way to a branch, each with the value that it must have."""
    tests = []
    for clause in (if_statement, *if_statement.children_by_field_name("alternative")):
        is_own = branch in (clause, field(clause, "consequence"))
        if clause.type != "else_clause":
            tests.append((field(clause, "condition"), is_own))
        if is_own:
            break
    return tests


def iterations(expr: Expr, seen_from: Node | None = None) -> list[Expr]:
    """The expression once for each iteration of the loops around it. A loop over something unknown counts as one."""
    loops = _enclosing_loops(expr.node, seen_from)
    frames = [expr.frame]
    for loop in reversed(loops):
        limit = MAX_ITEMS // max(len(frames), 1)
        frames = [inner for frame in frames for inner in _loop_frames(frame.at(loop), frame, limit)]
    repeated = [frame.at(expr.node) for frame in frames]
    # Only a loop's variables may rule an iteration out. A constant that rules them all out is often overridden.
    if loops and not _is_skipped(expr, loops):
        return [iteration for iteration in repeated if not _is_skipped(iteration, loops)]
    return repeated


def is_any_iteration(iteration: Expr) -> bool:
    """Whether it stands for the iterations that are not known, of some loop around it."""
    unbound = {loop_binder(loop) for loop in _enclosing_loops(iteration.node, None)}
    frame: Frame | None = iteration.frame
    while frame:
        unbound -= {frame.binder}
        frame = frame.outer
    return bool(unbound)


def loop_binder(loop: Node) -> Node:
    """The node within which a loop's variables hold: for a `for` clause, its whole comprehension."""
    if loop.type == "for_in_clause" and loop.parent:
        return loop.parent
    return loop


def comprehension_filters(comprehension: Node) -> list[Node]:
    return [first_child(clause) for clause in children(comprehension) if clause.type == "if_clause"]


def unpack(target: Node, source: Expr) -> dict[str, Expr]:
    """What each name gets in `a, (b, c) = source`."""
    if target.type not in PATTERNS:
        return {text(target): source}
    targets, values = children(target), as_list(source)
    has_star = any("splat" in node.type for node in (target, *targets))
    items = values.items
    if has_star or not values.is_fully_known or len(items) != len(targets):
        items = (source.with_value(values.unknown_items or source.unknown()),) * len(targets)
    names: dict[str, Expr] = {}
    for inner, item in zip(targets, items, strict=True):
        names |= unpack(inner, item)
    return names


def _enclosing_loops(node: Node, seen_from: Node | None) -> list[Node]:
    """Innermost first, within the node's function, leaving out those that also enclose `seen_from`."""
    loops = []
    for outer in ancestors(node):
        if outer.type in FUNCTIONS or (seen_from and contains(outer, seen_from)):
            break
        if outer.type == "for_statement" and contains(field(outer, "body"), node):
            loops.append(outer)
        elif outer.type in COMPREHENSIONS and contains(field(outer, "body"), node):
            loops += [clause for clause in reversed(children(outer)) if clause.type == "for_in_clause"]
    return loops


def _is_skipped(iteration: Expr, loops: list[Node]) -> bool:
    """Whether a filter, a branch or a jump keeps this iteration from the expression."""
    for loop in loops:
        if loop.type == "for_in_clause":  # [... for job in jobs if job.enabled]
            filters = comprehension_filters(loop_binder(loop))
            if any(as_bool(iteration.at(condition).value) is False for condition in filters):
                return True
        else:  # if not job.enabled: continue
            earlier = [jump for jump in _jumps(iteration.root.at(loop)) if precedes(jump, iteration.node)]
            if any(has_run(iteration.at(jump), loop) for jump in earlier):
                return True
    outermost = loops[-1]
    return outermost.type == "for_statement" and has_run(iteration, outermost) is False


@memoized
def _jumps(loop: Expr) -> list[Node]:
    """The statements that end an iteration of this loop."""
    body = field(loop.node, "body")
    jumps = descendants_in_scope(body, "break_statement", "continue_statement", "return_statement")
    return [jump for jump in jumps if jump.type == "return_statement" or enclosing(jump, *LOOPS) == loop.node]


def _ends_loop(iteration: Expr) -> bool | None:
    """Whether this iteration is the last. A possible `return`, or a `break` on failure, is just a condition."""
    verdict: bool | None = True
    for jump in _jumps(iteration.root.at(iteration.node)):
        is_taken = has_run(iteration.at(jump), iteration.node)
        if jump.type == "continue_statement":
            if is_taken:
                break
            if is_taken is None:
                verdict = None
        elif is_taken or (is_taken is None and _is_plain_break(jump)):
            return verdict and is_taken
    return False


def _is_plain_break(jump: Node) -> bool:
    block = parent(jump)
    return jump.type == "break_statement" and parent(block).type != "except_clause"


@memoized
def _loop_frames(loop: Expr, outer: Frame, limit: int) -> list[Frame]:
    """A frame for each known iteration. The outer frame, in which the variables are unknown, stands for the rest."""
    values = as_list(loop.field("right"))
    if len(values.items) > limit:
        return [outer]
    target, binder = field(loop.node, "left"), loop_binder(loop.node)
    of_earlier_clauses = dict(outer.names) if outer.binder == binder else {}
    frames = [outer.enter(binder, of_earlier_clauses | unpack(target, item), outer.call_depth) for item in values.items]
    for count, frame in enumerate(frames, 1):
        ends = _ends_loop(frame.at(loop.node))
        if ends is False:
            continue
        if not values.is_exact:
            return [outer]
        if ends or (count == len(frames) and not values.unknown_items):
            return frames[:count]
        return [*frames[:count], outer]
    # What looks empty is filled in some way that was not seen, or nobody would loop over it.
    if values.unknown_items or (not frames and loop.node.type == "for_statement"):
        return [*frames, outer]
    return frames
