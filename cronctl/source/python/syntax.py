"""Questions about the shape of a Python syntax tree."""

from collections.abc import Iterator

from tree_sitter import Node

FUNCTIONS = ("function_definition", "lambda")
COMPREHENSIONS = ("list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression")
BRANCHING = ("if_statement", "match_statement", "conditional_expression")
QUOTED_CHARACTERS = 60


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def quoted(node: Node) -> str:
    """The code on one line, for a message."""
    code = " ".join(text(node).split())
    return f"`{code if len(code) <= QUOTED_CHARACTERS else code[: QUOTED_CHARACTERS - 3] + '...'}`"


def line(node: Node) -> int:
    return node.start_point[0] + 1


def part(node: Node, field: str) -> Node:
    """A field that the grammar requires. Only a syntax error lacks it, and the node then stands in for it."""
    return node.child_by_field_name(field) or node


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra]


def above(node: Node) -> Node:
    """The parent, past parentheses. The root is its own."""
    parent = node.parent or node
    while parent.type == "parenthesized_expression" and parent.parent:
        parent = parent.parent
    return parent


def is_part(node: Node, parent_type: str, field: str) -> bool:
    parent = above(node)
    return (
        parent.type == parent_type and (child := parent.child_by_field_name(field)) is not None and holds(child, node)
    )


def holds(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def ancestors(node: Node) -> Iterator[Node]:
    parent = node.parent
    while parent:
        yield parent
        parent = parent.parent


def scopes(node: Node) -> Iterator[Node]:
    """The scopes around a node, innermost first. Defaults and base classes belong to the scope outside."""
    for outer in ancestors(node):
        if outer.type in (*FUNCTIONS, "class_definition"):
            if holds(part(outer, "body"), node):
                yield outer
        elif outer.type in COMPREHENSIONS or outer.parent is None:
            yield outer


def scope(node: Node) -> Node:
    return next(scopes(node), node)


def function_around(node: Node) -> Node | None:
    return next((outer for outer in scopes(node) if outer.type in FUNCTIONS), None)


def loop_around(node: Node) -> Node | None:
    return next((outer for outer in ancestors(node) if outer.type in ("while_statement", "for_statement")), None)


def within_scope(node: Node, *types: str) -> Iterator[Node]:
    """The descendants of these types, leaving out those of nested functions and classes."""
    pending = parts(node)[::-1]
    while pending:
        child = pending.pop()
        if child.type in types:
            yield child
        if child.type not in (*FUNCTIONS, "class_definition"):
            pending += parts(child)[::-1]


def name_of(definition: Node) -> str:
    return text(definition.child_by_field_name("name")) or "<lambda>"


def qualified_name(definition: Node) -> str:
    """What `__qualname__` will be."""
    names = [name_of(definition)]
    for outer in scopes(definition):
        if outer.type in (*FUNCTIONS, "class_definition"):
            names.append(name_of(outer) + ".<locals>" * (outer.type in FUNCTIONS))
    return ".".join(reversed(names))


def last_name(node: Node) -> str:
    """`c`, for `c`, `a.b.c` and `a.b.c()`."""
    if node.type == "call":
        return last_name(part(node, "function"))
    return text(part(node, "attribute")) if node.type in ("identifier", "attribute") else ""


def decorators(definition: Node) -> list[Node]:
    """The expression of each decorator, from the top."""
    return [parts(child)[0] for child in parts(above(definition)) if child.type == "decorator" and parts(child)]


def decorated(expression: Node) -> Node | None:
    """The definition, where the expression is one of its decorators."""
    parent = above(expression)
    return above(parent).child_by_field_name("definition") if parent.type == "decorator" else None


def reference(name: Node) -> Node:
    """The whole of `a.b.c`, for its `c`."""
    return above(name) if is_part(name, "attribute", "attribute") else name


def call_of(callee: Node) -> Node | None:
    return above(callee) if is_part(callee, "call", "function") else None


def call_given(argument: Node) -> Node | None:
    """The call that this is an argument of."""
    parent = above(argument)
    if is_part(argument, "keyword_argument", "value"):
        parent = above(parent)
    return above(parent) if is_part(parent, "call", "arguments") else None


def assigned_to(value: Node) -> Node | None:
    return part(above(value), "left") if is_part(value, "assignment", "right") else None


def assigned_value(assignment: Node) -> Node | None:
    """The right end of `a = b = c`. A bare annotation has none."""
    value = assignment.child_by_field_name("right")
    return assigned_value(value) if value and value.type == "assignment" else value


def is_conditional(node: Node) -> bool:
    return any(outer.type in (*BRANCHING, "except_clause", "while_statement") for outer in ancestors(node))


def statement_list(node: Node) -> Node:
    """The block whose statements run together with this one."""
    return next((outer for outer in ancestors(node) if outer.type in ("block", "module")), node)


def always_leaves(block: Node) -> bool:
    """Whether the block ends in a return or a raise, whichever of its branches is taken."""
    last = (parts(block) or [block])[-1]
    if last.type in ("if_statement", "try_statement", "with_statement"):
        clauses = [last, *(clause for clause in parts(last) if clause.type.endswith("_clause"))]
        is_whole = last.type != "if_statement" or clauses[-1].type == "else_clause"
        blocks = [inner for clause in clauses for inner in parts(clause) if inner.type == "block"]
        return is_whole and all(map(always_leaves, blocks))
    return last.type in ("return_statement", "raise_statement")
