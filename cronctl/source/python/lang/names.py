"""What a name stands for where it is used, through assignments, loops, arguments and imports."""

import builtins
import posixpath

from tree_sitter import Node

from cronctl.source.python.lang.aliases import mutations_from
from cronctl.source.python.lang.arguments import unbound_parameter
from cronctl.source.python.lang.flow import has_run, loop_binder, unpack
from cronctl.source.python.lang.memo import memoized, memoized_recursive
from cronctl.source.python.lang.modules import ParsedModule
from cronctl.source.python.lang.mutations import after_mutations, possible_writers
from cronctl.source.python.lang.operators import operate
from cronctl.source.python.lang.scopes import (
    ASSIGNMENTS,
    IMPORTS,
    NameBinding,
    bindings,
    direct_mutation,
    owning_scope,
    star_imports,
)
from cronctl.source.python.lang.syntax import (
    COMPREHENSIONS,
    FUNCTIONS,
    LOOPS,
    ancestors,
    assigned_value,
    children,
    contains,
    enclosing,
    enclosing_function,
    enclosing_scopes,
    field,
    first_child,
    is_field,
    parent,
    precedes,
    text,
    whole_reference,
)
from cronctl.source.python.lang.values import (
    Container,
    Definition,
    Expr,
    ExternalName,
    ListValue,
    ModuleValue,
    Scalar,
    Value,
    alternatives,
    as_list,
    module_root,
    one_of,
)
from cronctl.source.spec import Unknown, UnknownKind

KEEPS_REFERENCE = ("assignment", "keyword_argument", "list", "pair", "tuple")
# `exec(code)`, `globals().update(other)` or `locals()[name] = value`
DYNAMIC_BINDING = rb"(?<![\w.])(?:exec\(.|(?:globals|locals)\(\)(?:\.update\(|\[[^\n]*\] *=[^=]))"


def look_up(use: Expr) -> Value:
    name, root = use.text, use.module.root
    imported = _only_import(use.root, name)
    if imported:
        return imported
    scope = owning_scope(use.node, bindings(use.module, name))
    values: list[Value] = []
    if scope:
        values = _reaching_values(use, name, scope)
        if not values and scope.type == "class_definition":  # class A: n = n
            values = _reaching_values(use, name, root)
    if values:
        return one_of(values, use)
    if hasattr(builtins, name):
        return ExternalName(f"builtins.{name}")
    if name == "__name__":
        return use.module.name
    return _from_library_star(use, name)


@memoized
def _only_import(root: Expr, name: str) -> ExternalName | None:
    """A library's name that nothing else in the module binds is the same wherever it is used."""
    match list(bindings(root.module, name).values()):
        case [[binding]] if binding.statement.type in IMPORTS and binding.statement.parent == root.node:
            value = imported_value(root.at(binding.name)) if binding.name.type == "identifier" else None
            if isinstance(value, ExternalName):
                return value
    return None


def defined_in(scope: Expr, name: str) -> list[Value]:
    """What a module or class may hold under a name once it has run; nothing if it does not define it."""
    return _reaching_values(scope, name, scope.node)


def import_module(name: str, importer: Expr) -> ModuleValue | ExternalName:
    """Where `import name` leads. The name may start with dots."""
    if importer.program.is_known_package(name):
        return ExternalName(name)
    stem = importer.program.files.find_import(name, importer.module.path)
    if stem is None:
        return ExternalName(name)
    return ModuleValue(stem)


def module_code(module: Value, at: Expr) -> Expr | None:
    """The root of a module of the project. A namespace package has none."""
    if isinstance(module, ModuleValue):
        code = at.program.files.module_at(module.stem)
        if code:
            return module_root(at.program, code)
    return None


def module_attribute(module: ModuleValue, name: str, at: Expr) -> Value:
    code = module_code(module, at)
    submodule = posixpath.join(module.stem, name)
    has_submodule = at.program.files.exists(submodule)
    if code and not (has_submodule and code.module is at.module):  # `from . import tasks`, in __init__.py
        values = _exported(code, name)
        if values:
            return one_of(values, at)
    if has_submodule:
        return ModuleValue(submodule)
    if code:
        return _from_library_star(code, name)
    return at.unknown("is not defined", UnknownKind.UNDEFINED)


def imported_value(name: Expr) -> Value:
    """What an import statement binds to one of its names or aliases."""
    clause = name.parent
    statement = clause.parent
    original = clause.field("name").text if clause.node.type == "aliased_import" else name.text
    if statement.node.type == "import_statement":
        return import_module(original, name)
    source = _import_source(statement)
    if isinstance(source, ExternalName):
        return ExternalName(f"{source.name}.{original}")
    return module_attribute(source, original, name)


def _import_source(statement: Expr) -> ModuleValue | ExternalName:
    return import_module(statement.field("module_name").text, statement)


@memoized_recursive
def _exported(root: Expr, name: str) -> list[Value]:
    return defined_in(root, name)


def _reaching_values(use: Expr, name: str, scope: Node) -> list[Value]:
    """The values of the bindings that may be the latest when `use` runs. A use that is the scope means its end."""
    found = bindings(use.module, name).get(scope, [])
    offset = _offset(use.node, scope)
    earlier = [binding for binding in found if binding.position <= offset]
    later_but_first = [binding for binding in found[len(earlier) :] if _may_run_first(binding, use.node, scope)]
    unordered = [binding for binding in found if binding in later_but_first or _is_in_inner_function(binding, scope)]

    values = [value for binding in unordered if not binding.is_mutation for value in _bound(binding, name, use)]
    latest, since = _latest_values(use, name, scope, earlier)
    choices = [choice for value in values + latest for choice in alternatives(value)]

    if any(isinstance(choice, Container) for choice in choices):
        writes = [binding for binding in found if binding.is_mutation and not contains(binding.statement, use.node)]
        direct = [use.at(write.name) for write in writes if since < write.position <= offset or write in unordered]
        indirect = _indirect_writers(use, name, scope, found)
        for index, choice in enumerate(choices):
            if isinstance(choice, Container):
                choices[index] = after_mutations(after_mutations(choice, direct, use.node), indirect)
    elif scope.type == "module" and any(isinstance(choice, Scalar) for choice in choices):
        dynamic = _dynamic_binding(use, since)
        if dynamic:
            choices.append(dynamic.unknown("may replace it", UnknownKind.CHANGED))
    return choices


def _latest_values(use: Expr, name: str, scope: Node, earlier: list[NameBinding]) -> tuple[list[Value], int]:
    """Walks back to a binding that is sure to have run. Gives the values on the way, and that binding's position."""
    values: list[Value] = []
    for binding in reversed(earlier):
        if binding.is_mutation or _is_in_inner_function(binding, scope):
            continue
        statement = binding.statement
        if statement == scope:  # a parameter
            is_run: bool | None = statement.type in FUNCTIONS
        else:
            is_run = has_run(use.at(statement), use.node)
        if is_run is False:
            continue
        bound = _bound(binding, name, use)
        values += bound
        is_after_loop = statement.type == "for_statement" and not contains(statement, use.node)  # it may be empty
        if bound and is_run and not is_after_loop:
            return values, binding.position
    return values, 0


def _indirect_writers(use: Expr, name: str, scope: Node, found: list[NameBinding]) -> list[Expr]:
    """The mentions that may change a container at any time: through an alias, or from another module."""
    writers = [use.at(node) for node in _aliasing_mentions(use.root, name, scope) if node != use.node]
    loop = _loop_binding(use.node, name)
    if loop:  # another loop may use the same name for other things
        writers = [writer for writer in writers if _loop_binding(writer.node, name) in (loop, None)]
    holder = parent(use.node).type
    if holder in KEEPS_REFERENCE and not is_field(use.node, holder, "left"):  # alias = x; x["a"] = 1
        later = [binding for binding in found if binding.is_mutation and binding.position > use.node.start_byte]
        writers += [use.at(binding.name) for binding in later]
    if scope.type == "module" and any(binding.statement.type in ASSIGNMENTS for binding in found):
        writers += _uses_by_importers(use.root, name)
    return writers


def _loop_binding(node: Node, name: str) -> Node | None:
    loops = (outer for outer in ancestors(node) if outer.type == "for_statement")
    return next((loop for loop in loops if text(field(loop, "left")) == name), None)


@memoized_recursive
def _aliasing_mentions(root: Expr, name: str, scope: Node) -> list[Node]:
    """The mentions of a variable that lead to a write under another name."""
    by_scope = bindings(root.module, name)
    found = []
    for node in root.module.identifiers(name):
        is_variable = contains(scope, node) and whole_reference(node) == node and owning_scope(node, by_scope) == scope
        if is_variable and not direct_mutation(node) and mutations_from(root.at(node)):
            found.append(node)
    return found


@memoized_recursive
def _uses_by_importers(root: Expr, name: str) -> list[Expr]:
    """Where other modules may change a dict or list of this one."""
    uses = possible_writers(root.program, name, owner=root.module.name.rpartition(".")[2])
    return [use for use in uses if any(module_code(source, use) == root for source in _sources_of(use, name))]


def _sources_of(use: Expr, name: str) -> list[Value]:
    """The modules that this mention may take the name from."""
    if use.node.type == "attribute":  # config.JOBS
        return [use.field("object").value]
    statement = enclosing(use.node, "import_from_statement")
    if statement:  # from config import JOBS as jobs
        return [_import_source(use.at(statement))]
    statements = [binding.statement for binding in bindings(use.module, name).get(use.module.root, [])]
    return [_import_source(use.at(node)) for node in statements if node.type == "import_from_statement"]


def _dynamic_binding(use: Expr, since: int) -> Expr | None:
    """The code that may have given a module's variable another value without naming it."""
    root = use.module.root
    for node in _dynamic_bindings(use.module):
        runs_before = enclosing_function(use.node) or node.start_byte < _offset(use.node, root)
        if since <= node.start_byte and runs_before:
            return use.at(node)
    return None


@memoized
def _dynamic_bindings(module: ParsedModule) -> list[Node]:
    if not any(word in module.source for word in (b"exec(", b"globals()", b"locals()")):
        return []
    code = [node for node in module.matches(DYNAMIC_BINDING) if node.type not in ("comment", "string_content")]
    return [node for node in code if not enclosing_function(node)]


def _offset(use: Node, scope: Node) -> int:
    if use == scope:
        return scope.end_byte
    return use.start_byte


def _is_in_inner_function(binding: NameBinding, scope: Node) -> bool:
    """Such a function may be called at any time."""
    function = enclosing_function(binding.name)
    return function is not None and function != scope and contains(scope, function)


def _may_run_first(binding: NameBinding, use: Node, scope: Node) -> bool:
    """Whether a binding further down can run before the use."""
    if scope.type in COMPREHENSIONS:  # [x for x in xs]
        return True
    for outer in enclosing_scopes(use):
        if outer == scope:
            break
        if outer.type in FUNCTIONS:  # def f(): return x, and then x = 1
            return True
    for loop in ancestors(use):
        if loop.type in LOOPS and contains(loop, binding.name) and contains(scope, loop):  # an earlier iteration
            return not _is_reset_before(text(binding.name), use, loop)
    return False


def _is_reset_before(name: str, use: Node, loop: Node) -> bool:
    """Whether each iteration of the loop assigns the name before the use."""
    targets = [field(loop, "left")]
    for statement in map(first_child, children(field(loop, "body"))):
        if statement.type == "assignment" and precedes(statement, use):
            targets.append(field(statement, "left"))
    return name in map(text, targets)


def _bound(binding: NameBinding, name: str, use: Expr) -> list[Value]:
    """What a binding gives to the name. A star import may give nothing."""
    if binding.name.type != "wildcard_import":
        return [_bound_value(binding, name, use)]
    if name.startswith("_"):
        return []
    code = module_code(_import_source(use.at(binding.statement)), use)
    if code and _exported(code, name) and _is_public(code, name):
        return _exported(code, name)
    return []


def _is_public(root: Expr, name: str) -> bool:
    listed = _exported(root, "__all__")
    if len(listed) != 1 or not isinstance(listed[0], ListValue) or listed[0].unknown_items:
        return True
    return any(item.value == name or isinstance(item.value, Unknown) for item in listed[0].items)


def _bound_value(binding: NameBinding, name: str, use: Expr) -> Value:
    node = binding.statement
    statement = use.at(node)
    match node.type:
        case "assignment":
            return unpack(field(node, "left"), statement.at(assigned_value(node) or node))[name].value
        case "augmented_assignment":
            sign = statement.field("operator").text.removesuffix("=")
            return operate(sign, statement.field("left"), statement.field("right"), statement)
        case "named_expression":
            return statement.field("value").value
        case "function_definition" | "class_definition" if field(node, "name") == binding.name:
            return Definition(statement)
        case "function_definition" | "lambda":
            argument = use.frame.bound(node, name)
            if argument:
                return argument.value
            return unbound_parameter(statement, use.at(binding.name))
        case "for_statement" | "for_in_clause":
            item = use.frame.bound(loop_binder(node), name)
            if item:
                return item.value
            unknown_items = as_list(statement.field("right")).unknown_items
            return unknown_items or use.unknown("changes in a loop", UnknownKind.PARAMETER)
        case "import_statement" | "import_from_statement":
            return imported_value(use.at(binding.name))
    return use.unknown()


def _from_library_star(use: Expr, name: str) -> Value:
    """A name that nothing defines can only have come from a star import that was not followed."""
    modules = [text(field(statement, "module_name")) for statement in star_imports(use.module)]
    libraries = [module for module in modules if use.program.is_known_package(module)]
    if len(libraries) == 1:
        return ExternalName(f"{libraries[0]}.{name}")
    return Unknown(UnknownKind.UNDEFINED, f"`{name}` is not defined in the source")
