"""Questions about the shape of a Python syntax tree."""

from collections.abc import Iterator

from tree_sitter import Node

FUNCTIONS = ("function_definition", "lambda")
DEFINITIONS = (*FUNCTIONS, "class_definition")
LOOPS = ("for_statement", "while_statement")
COMPREHENSIONS = ("list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression")
BRANCHES = ("if_statement", "match_statement", "conditional_expression")
PATTERNS = ("pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern", "dictionary_splat_pattern")
MAX_QUOTE_LENGTH = 60


def text(node: Node | None) -> str:
    if node is None:
        return ""
    return (node.text or b"").decode(errors="replace")


def one_line(node: Node) -> str:
    return " ".join(text(node).split())


def quoted(node: Node) -> str:
    """The code, shortened for a message."""
    code = one_line(node)
    if len(code) > MAX_QUOTE_LENGTH:
        code = code[: MAX_QUOTE_LENGTH - 3] + "..."
    return f"`{code}`"


def line(node: Node) -> int:
    return node.start_point[0] + 1


def field(node: Node, name: str) -> Node:
    """A named child, or the node itself where it has none."""
    return node.child_by_field_name(name) or node


def children(node: Node) -> list[Node]:
    """The named children, without comments."""
    return [child for child in node.named_children if not child.is_extra]


def first_child(node: Node) -> Node:
    """The first named child, or the node itself where it has none."""
    for child in node.named_children:
        if not child.is_extra:
            return child
    return node


def parent(node: Node) -> Node:
    """The parent, past parentheses. The root is its own parent."""
    outer = node.parent or node
    while outer.type == "parenthesized_expression" and outer.parent:
        outer = outer.parent
    return outer


def is_field(node: Node, parent_type: str, name: str) -> bool:
    """`is_field(x, "assignment", "left")` holds for the `x` of `x = 1`."""
    outer = parent(node)
    if outer.type != parent_type:
        return False
    child = outer.child_by_field_name(name)
    return child is not None and contains(child, node)


def contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def precedes(first: Node, second: Node) -> bool:
    return first.end_byte <= second.start_byte


def ancestors(node: Node) -> Iterator[Node]:
    outer = node.parent
    while outer:
        yield outer
        outer = outer.parent


def enclosing(node: Node, *types: str) -> Node | None:
    """The nearest ancestor of one of these types."""
    outer = node.parent
    while outer and outer.type not in types:
        outer = outer.parent
    return outer


def enclosing_scopes(node: Node) -> Iterator[Node]:
    """Innermost first. Defaults and base classes belong to the scope outside their definition."""
    outer = node.parent
    while outer:
        kind, above = outer.type, outer.parent
        if kind in COMPREHENSIONS or not above or (kind in DEFINITIONS and contains(field(outer, "body"), node)):
            yield outer
        outer = above


def enclosing_scope(node: Node) -> Node:
    return next(enclosing_scopes(node), node)


def enclosing_function(node: Node) -> Node | None:
    for scope in enclosing_scopes(node):
        if scope.type in FUNCTIONS:
            return scope
    return None


def enclosing_block(node: Node) -> Node:
    """The block whose statements run together with this one."""
    return enclosing(node, "block", "module") or node


def descendants_in_scope(node: Node, *types: str) -> Iterator[Node]:
    """The descendants of these types, leaving out those of nested functions and classes."""
    pending = children(node)[::-1]
    while pending:
        child = pending.pop()
        if child.type in types:
            yield child
        if child.type not in DEFINITIONS:
            pending += children(child)[::-1]


def name_of(definition: Node) -> str:
    return text(definition.child_by_field_name("name")) or "<lambda>"


def qualified_name(definition: Node) -> str:
    """What `__qualname__` will be."""
    name = name_of(definition)
    for scope in enclosing_scopes(definition):
        if scope.type in FUNCTIONS:
            name = f"{name_of(scope)}.<locals>.{name}"
        elif scope.type == "class_definition":
            name = f"{name_of(scope)}.{name}"
    return name


def last_name(node: Node) -> str:
    """`c`, for `c`, `a.b.c` and `a.b.c()`."""
    if node.type == "call":
        return last_name(field(node, "function"))
    if node.type in ("identifier", "attribute"):
        return text(field(node, "attribute"))
    return ""


def decorators(definition: Node) -> list[Node]:
    """The expression of each decorator, from the top."""
    return [first_child(child) for child in children(parent(definition)) if child.type == "decorator"]


def decorator_names(definition: Node) -> set[str]:
    return {last_name(decorator) for decorator in decorators(definition)}


def decorated_definition(expression: Node) -> Node | None:
    """The function or class, where the expression is one of its decorators."""
    decorator = parent(expression)
    if decorator.type != "decorator":
        return None
    return parent(decorator).child_by_field_name("definition")


def whole_reference(name: Node) -> Node:
    """The whole of `a.b.c`, for its `c`."""
    if is_field(name, "attribute", "attribute"):
        return parent(name)
    return name


def call_of(callee: Node) -> Node | None:
    """`f(x)`, for its `f`."""
    if is_field(callee, "call", "function"):
        return parent(callee)
    return None


def call_taking(argument: Node) -> Node | None:
    """`f(x)` or `f(key=x)`, for its `x`."""
    argument_list = parent(argument)
    if is_field(argument, "keyword_argument", "value"):
        argument_list = parent(argument_list)
    if is_field(argument_list, "call", "arguments"):
        return parent(argument_list)
    return None


def keyword_or_position(argument: Node) -> str | int:
    """How an argument is passed: 1 for the `b` of `f(a, b, key=c)`, and "key" for its `c`."""
    outer = parent(argument)
    if outer.type == "keyword_argument":
        return text(field(outer, "name"))
    return sum(precedes(other, argument) for other in children(outer))


def assignment_target(value: Node) -> Node | None:
    """`x`, for the `1` of `x = 1`."""
    if is_field(value, "assignment", "right"):
        return field(parent(value), "left")
    return None


def assigned_value(statement: Node) -> Node | None:
    """The right end of `a = b = c`. A bare annotation has none, nor has any other kind of statement."""
    if statement.type != "assignment":
        return None
    value = statement.child_by_field_name("right")
    if value and value.type == "assignment":
        return assigned_value(value)
    return value


def is_conditional(node: Node) -> bool:
    return enclosing(node, *BRANCHES, "except_clause", "while_statement") is not None


def returns_before(node: Node, function: Node) -> list[Node]:
    return [found for found in descendants_in_scope(function, "return_statement") if precedes(found, node)]


def always_exits(block: Node) -> bool:
    """Whether the block ends in a return or a raise, whichever of its branches is taken."""
    statements = children(block)
    if not statements:
        return False
    last = statements[-1]
    if last.type not in ("if_statement", "try_statement", "with_statement"):
        return last.type in ("return_statement", "raise_statement")
    clauses = [last, *(clause for clause in children(last) if clause.type.endswith("_clause"))]
    if last.type == "if_statement" and clauses[-1].type != "else_clause":
        return False
    return all(always_exits(inner) for clause in clauses for inner in children(clause) if inner.type == "block")


def first_error(node: Node) -> Node:
    while not node.is_error:
        broken = [child for child in node.children if child.has_error]
        if not broken:
            break
        node = broken[0]
    return node
