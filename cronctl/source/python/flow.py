"""Which statements run, and how often: conditions that the source decides, and loops over what it lists."""

from functools import partial

from tree_sitter import Node

from cronctl.source.python.bindings import PATTERNS
from cronctl.source.python.syntax import (
    COMPREHENSIONS,
    FUNCTIONS,
    above,
    ancestors,
    function_around,
    holds,
    loop_around,
    part,
    parts,
    text,
    within_scope,
)
from cronctl.source.python.values import (
    MAX_ITEMS,
    Definition,
    Expr,
    Frame,
    Items,
    Scalar,
    Table,
    Value,
    as_unknown,
    plain,
)

UNSURE = {"boolean_operator", "case_clause", "conditional_expression", "except_clause", "for_statement"}
UNSURE |= {"while_statement", *COMPREHENSIONS, *FUNCTIONS}


def truth(value: Value) -> bool | None:
    value = plain(value)
    if isinstance(value, Items):
        return None if value.gap or not value.is_exact else bool(value.known)
    if isinstance(value, Table):
        return None if value.gap or not all(entry.certain for entry in value.entries) else bool(value.entries)
    return bool(value) if isinstance(value, Scalar) else True if isinstance(value, Definition) else None


def runs(statement: Expr, seen_from: Node) -> bool | None:
    """Whether a statement has run when the code at `seen_from` does. None where only a run can tell."""
    verdict: bool | None = True
    inner = statement.node
    for outer in ancestors(inner):
        shared = outer == seen_from or (holds(outer, seen_from) and seen_from.type != "module")
        if outer.type == "if_statement" and inner != part(outer, "condition"):
            if shared:
                # Only a loop can bring both branches to pass, and the caller looks at loops.
                if not holds(inner, seen_from) and not holds(part(outer, "condition"), seen_from):
                    return False
            elif (taken := _is_taken(statement.at(outer), inner)) is False:
                return False
            else:
                verdict = verdict and taken
        elif (outer.type in UNSURE and not shared) or (
            _catches(outer) and not holds(inner, seen_from) and inner.type != "finally_clause"
        ):
            verdict = None
        if shared:
            break
        inner = outer
    return verdict


def _catches(node: Node) -> bool:
    return node.type == "try_statement" or (node.type == "with_statement" and "suppress(" in text(parts(node)[0]))


def is_skipped(expr: Expr) -> bool:
    """Whether this call of the function around it is known not to reach it."""
    function = function_around(expr.node)
    if not function:
        return False
    exits = [exit for exit in within_scope(function, "return_statement") if exit.end_byte <= expr.node.start_byte]
    return runs(expr, function) is False or any(runs(expr.at(exit), function) for exit in exits)


def _is_taken(statement: Expr, branch: Node) -> bool | None:
    verdict: bool | None = True
    for clause in (statement.node, *statement.node.children_by_field_name("alternative")):
        if clause.type == "else_clause":
            break
        holds_true = truth(statement.at(part(clause, "condition")).value)
        if branch in (clause, part(clause, "consequence")):
            return False if holds_true is False else verdict and holds_true
        if holds_true:
            return False
        verdict = None if holds_true is None else verdict
    return verdict


def each_turn(expr: Expr, seen_from: Node | None = None) -> list[Expr]:
    """The expression once for each turn of the loops around it. A loop over something unknown counts as one turn."""
    loops: list[Node] = []
    for outer in ancestors(expr.node):
        if outer.type in FUNCTIONS or (seen_from and holds(outer, seen_from)):
            break
        if outer.type == "for_statement" and holds(part(outer, "body"), expr.node):
            loops.append(outer)
        elif outer.type in COMPREHENSIONS and holds(part(outer, "body"), expr.node):
            loops += [clause for clause in reversed(parts(outer)) if clause.type == "for_in_clause"]
    frames = [expr.frame]
    for loop in reversed(loops):
        turns_of = partial(expr.module.project.once, _turns)
        frames = [turn for frame in frames for turn in turns_of(frame.at(loop), frame, MAX_ITEMS // len(frames))]
    turns = [frame.at(expr.node) for frame in frames]
    if loops and not _is_passed_over(expr, loops):
        return [turn for turn in turns if not _is_passed_over(turn, loops)]
    return turns


def _is_passed_over(turn: Expr, loops: list[Node]) -> bool:
    """Whether a filter, a branch or a jump keeps this turn from the expression."""
    for loop in loops:
        if loop.type == "for_in_clause":
            filters = [parts(clause)[0] for clause in parts(loop_binder(loop)) if clause.type == "if_clause"]
            if any(truth(turn.at(condition).value) is False for condition in filters):
                return True
        elif any(runs(turn.at(jump), loop) for jump in _jumps(turn.at(loop)) if jump.end_byte <= turn.node.start_byte):
            return True
    return loops[-1].type == "for_statement" and runs(turn, loops[-1]) is False


def _jumps(loop: Expr) -> list[Node]:
    """The statements that end a turn of this loop."""
    return loop.module.project.once(_find_jumps, loop.module.frame.at(loop.node))


def _find_jumps(loop: Expr) -> list[Node]:
    jumps = within_scope(part(loop.node, "body"), "break_statement", "continue_statement", "return_statement")
    return [jump for jump in jumps if jump.type == "return_statement" or loop_around(jump) == loop.node]


def _is_last(turn: Expr) -> bool | None:
    """Whether the loop ends with this turn. A possible `return`, or a `break` on failure, is just a condition."""
    verdict: bool | None = True
    for jump in _jumps(turn):
        taken = runs(turn.at(jump), turn.node)
        if jump.type == "continue_statement":
            if taken:
                break
            verdict = None if taken is None else verdict
        elif taken or (taken is None and _is_plain_break(jump)):
            return verdict and taken
    return False


def _is_plain_break(jump: Node) -> bool:
    return jump.type == "break_statement" and above(above(jump)).type != "except_clause"


def loop_binder(loop: Node) -> Node:
    return loop.parent if loop.type == "for_in_clause" and loop.parent else loop


def _turns(loop: Expr, frame: Frame, limit: int) -> list[Frame]:
    over = iterated(loop.part("right"))
    if len(over.known) > limit:
        return [frame]
    target, binder = part(loop.node, "left"), loop_binder(loop.node)
    earlier = dict(frame.names) if frame.binder == binder else {}
    turns = [Frame(frame.module, frame, binder, earlier | unpack(target, item), frame.calls) for item in over.known]
    for count, turn in enumerate(turns, 1):
        if (is_last := _is_last(turn.at(loop.node))) is not False:
            if not over.is_exact:
                return [frame]
            return turns[:count] if is_last or (count == len(turns) and not over.gap) else [*turns[:count], frame]
    # What looks empty is filled in some way that was not seen, or nobody would loop over it.
    return [*turns, frame] if over.gap or (not turns and loop.node.type == "for_statement") else turns


def iterated(expr: Expr) -> Items:
    value = expr.value
    if isinstance(value, Table):
        return Items(tuple(key for key, _ in value.pairs), value.doubt, all(entry.certain for entry in value.entries))
    return value if isinstance(value, Items) else Items(gap=as_unknown(value, expr))


def as_set(items: Items) -> Items:
    """Without repeats. Its order only counts as known for numbers, which is how a cron field is given."""
    unique = {item.value if isinstance(item.value, Scalar) else item: item for item in items.known}
    return Items(tuple(unique.values()), items.gap, items.is_exact and all(type(key) is int for key in unique))


def unpack(target: Node, source: Expr) -> dict[str, Expr]:
    """What each name gets in `a, (b, c) = source`."""
    if target.type not in PATTERNS:
        return {text(target): source}
    targets, items = parts(target), iterated(source)
    fits = not items.gap and items.is_exact and len(items.known) == len(targets)
    if not fits or any("splat" in node.type for node in (target, *targets)):
        items = Items((source.holding(items.gap or source.unknown()),) * len(targets))
    pairs = zip(targets, items.known, strict=True)
    return {name: value for inner, item in pairs for name, value in unpack(inner, item).items()}
