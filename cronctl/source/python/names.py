"""What a name stands for where it is used, through assignments, loops, arguments and imports."""

import builtins
import posixpath

from tree_sitter import Node

from cronctl.source.python.aliases import changes_via
from cronctl.source.python.arguments import unbound_parameter
from cronctl.source.python.bindings import Binding, bindings, change_through, owner
from cronctl.source.python.changes import changed, uses_that_may_change
from cronctl.source.python.flow import iterated, loop_binder, runs, unpack
from cronctl.source.python.modules import LIBRARIES, Module
from cronctl.source.python.operators import operate
from cronctl.source.python.syntax import (
    COMPREHENSIONS,
    FUNCTIONS,
    above,
    ancestors,
    assigned_value,
    function_around,
    holds,
    is_part,
    part,
    parts,
    reference,
    scopes,
    text,
)
from cronctl.source.python.values import (
    Definition,
    Expr,
    External,
    Items,
    Package,
    Scalar,
    Table,
    Unknown,
    Value,
    either,
    options,
)

KEEPING = ("assignment", "keyword_argument", "list", "pair", "tuple")  # what holds on to a value that it is given
REBINDS = rb"(?<![\w.])(?:exec\(.|(?:glob|loc)als\(\)(?:\.update\(|\[[^\n]*\] *=[^=]))"


def look_up(use: Expr) -> Value:
    name = text(use.node)
    owners = bindings(use.module, name)
    home = owner(use.node, owners)
    values = _reaching(use, name, home, owners[home]) if home else []
    if not values and home and home.type == "class_definition" and use.module.root in owners:
        values = _reaching(use, name, use.module.root, owners[use.module.root])
    if values:
        return either(values, use)
    if hasattr(builtins, name):
        return External(f"builtins.{name}")
    return use.module.name if name == "__name__" else _from_library_star(use, name)


def defined_in(scope: Expr, name: str) -> list[Value]:
    """What a module or class may hold under a name once it has run; nothing if it does not define it."""
    found = bindings(scope.module, name).get(scope.node, [])
    return _reaching(scope, name, scope.node, found)


def member(package: Package, name: str, asker: Expr) -> Value:
    project = asker.module.project
    body = project.body(package)
    submodule = posixpath.join(package.path, name)
    if project.exists(submodule) and body is asker.module:
        return Package(submodule)
    if body and (values := project.once_acyclic(_exported, body, name)):
        return either(values, asker)
    if project.exists(submodule):
        return Package(submodule)
    return _from_library_star(body.frame.at(body.root), name) if body else asker.unknown("is not defined")


def _exported(module: Module, name: str) -> list[Value]:
    return defined_in(module.frame.at(module.root), name)


def _reaching(use: Expr, name: str, home: Node, found: list[Binding]) -> list[Value]:
    """The values of the bindings that may be the latest when `use` runs, with the changes made to them since."""
    earlier = [binding for binding in found if use.node == home or _is_before(binding, use.node)]
    maybe_earlier = [binding for binding in found[len(earlier) :] if _may_come_first(binding, use.node, home)]
    sources = [binding for binding in found if binding in maybe_earlier or _is_elsewhere(binding, home)]
    values = [value for binding in sources if not binding.is_change for value in _values(binding, name, use)]
    since = 0
    for binding in reversed(earlier):
        if binding.is_change or _is_elsewhere(binding, home):
            continue
        bound_here = binding.binder.type in (*FUNCTIONS, "for_in_clause") and holds(home, binding.binder)
        certain = runs(use.at(binding.binder), use.node) if binding.binder != home else bound_here
        if certain is not False and (bound := _values(binding, name, use)):
            values += bound
            if certain and (binding.binder.type != "for_statement" or holds(binding.binder, use.node)):
                since = binding.position
                break
    changes = [
        use.at(binding.name)
        for binding in found
        if binding.is_change and not holds(binding.binder, use.node)
        if since < binding.position <= _end(use.node, home) or binding in sources
    ]
    choices = [option for value in values for option in options(value)]
    if any(isinstance(choice, Table | Items) for choice in choices):
        unsure = _unsure_changes(use, name, home, found)
        return [changed(changed(c, changes, use.node), unsure) if isinstance(c, Table | Items) else c for c in choices]
    rebinder = _rebinder(use, home, since) if any(isinstance(choice, Scalar) for choice in choices) else None
    return [*choices, rebinder.unknown("may replace it")] if rebinder else choices


def _unsure_changes(use: Expr, name: str, home: Node, found: list[Binding]) -> list[Expr]:
    """The mentions that may change a container at any time: those that hand it on, and those in other modules."""
    project = use.module.project
    mentions = [use.at(node) for node in project.once_acyclic(_handed_on, use.module, name, home) if node != use.node]
    if above(use.node).type in KEEPING and not is_part(use.node, above(use.node).type, "left"):
        mentions += [use.at(b.name) for b in found if b.is_change and b.position > use.node.start_byte]
    if home.type == "module" and any("assignment" in binding.binder.type for binding in found):
        mentions += project.once_acyclic(_uses_from_afar, use.module, name)
    return mentions


def _handed_on(module: Module, name: str, home: Node) -> list[Node]:
    """The mentions of a name that lead to a change under another."""
    owners = bindings(module, name)
    own = [node for node in module.mentions(name) if node.type == "identifier" and holds(home, node)]
    return [
        node
        for node in own
        if reference(node) == node and not change_through(node) and owner(node, owners) == home
        if any(changes_via(module.frame.at(node)))
    ]


def _uses_from_afar(module: Module, name: str) -> list[Expr]:
    """Where other modules may change a dict or list of this one."""
    found = []
    for use in uses_that_may_change(module.project, name, module.name.rpartition(".")[2]):
        if use.node.type == "attribute":
            sources = [use.part("object").value]
        elif clause := next((outer for outer in ancestors(use.node) if outer.type == "import_from_statement"), None):
            sources = [_source_of(use.at(clause))]
        else:
            imports = [b.binder for b in bindings(use.module, name).get(use.module.root, [])]
            sources = [_source_of(use.at(node)) for node in imports if node.type == "import_from_statement"]
        if any(isinstance(source, Package) and module.project.body(source) is module for source in sources):
            found.append(use)
    return found


def _source_of(statement: Expr) -> Package | External:
    return statement.module.project.imported(text(part(statement.node, "module_name")), statement.module)


def _rebinder(use: Expr, home: Node, since: int) -> Expr | None:
    """The code that may have given a module's variable another value without naming it."""
    end = home.end_byte if function_around(use.node) else _end(use.node, home)
    nodes = use.module.project.once(_rebinders, use.module) if home.type == "module" else []
    return next((use.at(node) for node in nodes if since <= node.start_byte < end), None)


def _rebinders(module: Module) -> list[Node]:
    nodes = module.matches(REBINDS) if b"exec(" in module.source or b"als()" in module.source else ()
    return [node for node in nodes if node.type not in ("comment", "string_content") and not function_around(node)]


def _end(use: Node, home: Node) -> int:
    return home.end_byte if use == home else use.start_byte


def _is_before(binding: Binding, use: Node) -> bool:
    return binding.position <= use.start_byte


def _is_elsewhere(binding: Binding, home: Node) -> bool:
    """Whether it is in a function of its own, which may be called at any time."""
    around = function_around(binding.name)
    return around is not None and around != home and holds(home, around)


def _may_come_first(binding: Binding, use: Node, home: Node) -> bool:
    """Whether code further down can run before the use: that is in a function, a comprehension or the same loop."""
    if home.type in COMPREHENSIONS or next((s for s in scopes(use) if s == home or s.type in FUNCTIONS), home) != home:
        return True
    loops = [outer for outer in ancestors(use) if outer.type in ("for_statement", "while_statement")]
    around = [loop for loop in loops if holds(loop, binding.name) and holds(home, loop)]
    return bool(around) and not _is_set_afresh(binding, use, around[0])


def _is_set_afresh(binding: Binding, use: Node, loop: Node) -> bool:
    """Whether each turn of the loop assigns the name before the use."""
    statements = [parts(statement)[0] for statement in parts(part(loop, "body")) if parts(statement)]
    targets = [
        part(node, "left") for node in statements if node.type == "assignment" and node.end_byte < use.start_byte
    ]
    return text(binding.name) in map(text, (*targets, part(loop, "left")))


def _values(binding: Binding, name: str, use: Expr) -> list[Value]:
    binder = use.at(binding.binder)
    if binding.name.type == "wildcard_import":
        source = _source_of(binder)
        body = binder.module.project.body(source) if isinstance(source, Package) and name[0] != "_" else None
        values = binder.module.project.once_acyclic(_exported, body, name) if body else []
        return values if body and values and _is_public(body, name) else []
    return [_value(binding, name, binder, use)]


def _is_public(module: Module, name: str) -> bool:
    listed = module.project.once_acyclic(_exported, module, "__all__")
    if len(listed) != 1 or not isinstance(names := listed[0], Items) or names.gap:
        return True
    return any(item.value == name or isinstance(item.value, Unknown) for item in names.known)


def _value(binding: Binding, name: str, binder: Expr, use: Expr) -> Value:
    node = binder.node
    match node.type:
        case "assignment" if source := assigned_value(node):
            return unpack(part(node, "left"), binder.at(source))[name].value
        case "augmented_assignment":
            return operate(text(part(node, "operator"))[:-1], binder.part("left"), binder.part("right"), binder)
        case "named_expression":
            return binder.part("value").value
        case "function_definition" | "class_definition" if part(node, "name") == binding.name:
            return Definition(binder)
        case "function_definition" | "lambda":
            given = use.frame.given(node, name)
            return given.value if given else unbound_parameter(binder, use.at(binding.name))
        case "for_statement" | "for_in_clause":
            given = use.frame.given(loop_binder(node), name)
            return given.value if given else iterated(binder.part("right")).gap or use.unknown("changes in a loop")
        case "import_statement" | "import_from_statement":
            return imported(use.at(binding.name))
    return use.unknown()


def imported(name: Expr) -> Value:
    """What an import statement binds to one of its names or aliases."""
    project, clause, statement = name.module.project, above(name.node), above(above(name.node))
    alias = clause.type == "aliased_import"
    original = text(part(clause, "name")) if alias else text(name.node)
    if statement.type == "import_statement":
        return project.imported(original, name.module)
    source = _source_of(name.at(statement))
    return External(f"{source.name}.{original}") if isinstance(source, External) else member(source, original, name)


def _from_library_star(use: Expr, name: str) -> Value:
    """A name that nothing defines can only have come from a star import that was not followed."""
    stars = [b.binder for b in bindings(use.module, name).get(use.module.root, []) if b.name.type == "wildcard_import"]
    sources = [source for star in stars if (source := text(part(star, "module_name"))).split(".")[0] in LIBRARIES]
    if len(sources) == 1:
        return External(f"{sources[0]}.{name}")
    return Unknown(f"`{name}` is not defined in the source")
