"""The value behind a name or a member, through enums, imports, classes and functions. Nothing is run or guessed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from tree_sitter import Node

from cronctl.source.spec import MAX_WRITTEN_BYTES, Unknown, UnknownKind, computed_kind, from_environment
from cronctl.source.typescript.lang.classes import (
    constructor_of,
    declares,
    is_in_constructor,
    is_meant_to_be_set,
    is_parameter_property,
    members_of,
    parameter_named,
    super_call,
    superclass,
    visibility,
)
from cronctl.source.typescript.lang.packages import Packages
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    FUNCTIONS,
    argument_nodes,
    called_name,
    children,
    decorators_of,
    excerpt,
    field,
    first_child,
    has_keyword,
    key_of,
    name_of,
    receiver,
    text,
    unwrap,
)
from cronctl.source.typescript.lang.values import (
    NO_FRAMES,
    NOT_CONSTRUCTED,
    UNSET,
    Declaration,
    EnumMember,
    Expression,
    External,
    Frames,
    Instance,
    Lazy,
    Module,
    Record,
    Value,
    array,
    computed,
    derived_from,
    object_if_set,
    or_null,
    plain,
    with_default,
)
from cronctl.source.typescript.lang.writes import Mutation, Mutations, assignments

COMPUTATIONS = {"binary_expression", "call_expression", "subscript_expression", "ternary_expression"}
ENVIRONMENTS = (("process", "env"), ("Bun", "env"))
KEYWORDS: dict[str, Value] = {"true": True, "false": False, "null": None, "undefined": None}
DECLARATIONS = {*CLASSES, *FUNCTIONS, "internal_module"}
MAX_DEPTH = 100
MAX_STEPS = 20_000
MAX_ITEMS = 10_000
MAX_SUPERCLASSES = 20

# Gives the member of a library's object, from the packages, the path of the file that asks, and the key.
LibraryConstant = Callable[[Packages, str, str], Value]
Forms = Mapping[str, Callable[["Evaluator", Expression], Value]]  # by node type, as `forms.py` has them


class Evaluator:
    """All that it knows of libraries is given to it.

    `constants` has their objects whose members are known. `injectors` has, by the name of a decorator, the class that
    is injected for it.
    """

    def __init__(
        self,
        program: Program,
        forms: Forms,
        constants: Mapping[External, LibraryConstant],
        injectors: Mapping[str, External],
    ) -> None:
        self.program = program
        self._forms = forms
        self._library_constants = constants
        self._injectors = injectors
        self._changes = Mutations(program, self.value)
        self._top_level_values: dict[Binding, Value] = {}
        self._results: dict[int, Value] = {}  # of each function that is called with nothing, by node id
        self._subclasses: dict[int, list[Declaration]] = {}  # by node id
        self.callers: dict[int, list[Expression]] = {}  # what `callers.py` has found, by the function's node id
        self._depth = 0
        self._steps = 0

    def value(self, lazy: Lazy) -> Value:
        """A platform's or package's value stays External, and an enum's stays an EnumMember."""
        if not isinstance(lazy, Expression):
            return lazy
        node = unwrap(lazy.node) or lazy.node
        if node.type in KEYWORDS:
            return KEYWORDS[node.type]
        if node.type in DECLARATIONS:
            return Declaration(lazy.file, node, lazy.frames)
        if self._depth == 0:
            self._steps = 0
        self._steps += 1
        if self._depth >= MAX_DEPTH or self._steps > MAX_STEPS:
            return Unknown(UnknownKind.TOO_DEEP, f"{excerpt(node)} is circular, or nested more than {MAX_DEPTH} deep")
        if node.type not in self._forms or node.has_error:
            return computed(node)
        self._depth += 1
        try:
            return _with_code(self._forms[node.type](self, Expression(lazy.file, node, lazy.frames)), node)
        except RecursionError:  # a long chain of imports uses the stack without nesting any expression
            return Unknown(UnknownKind.TOO_DEEP, "its imports are nested too deep")
        finally:
            self._depth -= 1

    def resolve(self, lazy: Lazy, *keys: str) -> Value:
        """The plain value of `lazy.key.key`. What comes from outside the project is unknown."""
        value = plain(self.get(lazy, *keys))
        if not isinstance(value, External):
            return value
        name = ".".join(value.names)
        if value.names[:2] in ENVIRONMENTS:
            variable = next(iter(value.names[2:]), None)
            return replace(from_environment(f"`{variable or name}`", variable), default=UNSET)
        origin = value.package or "the platform"
        return Unknown(UnknownKind.EXTERNAL, f"`{name}` comes from {origin}, which was not read")

    def get(self, owner: Lazy, *keys: str) -> Value:
        value = self.value(owner)
        for key in keys:
            value = self.member(value, key)
        return value

    def arguments(self, call: Expression) -> Record:
        return self.items(call, argument_nodes(call.node))

    def value_of(self, binding: Binding, frames: Frames = NO_FRAMES) -> Value:
        """The value behind a name."""
        if binding in self._top_level_values:
            return self._top_level_values[binding]
        is_local = binding.kind == "parameter" or (binding.kind == "declared" and binding.scope != binding.file.root)
        if is_local:
            return self._binding(binding, frames)
        circular = Unknown(UnknownKind.TOO_DEEP, f"`{binding.name}` is circular, or nested too deep")
        self._top_level_values[binding] = circular
        self._top_level_values[binding] = self._binding(binding, NO_FRAMES)
        return self._top_level_values[binding]

    def lineage(self, cls: Declaration) -> Iterator[Declaration]:
        """A class, and then those of its ancestors that are in the project."""
        current: Value = cls
        for _ in range(MAX_SUPERCLASSES):
            if not isinstance(current, Declaration) or current.node.type not in CLASSES:
                return
            yield current
            current = self.value(Expression(current.file, current.node).at(superclass(current.node)))

    def subclasses(self, cls: Declaration) -> list[Declaration]:
        """At any depth."""
        if cls.node.id not in self._subclasses:
            self._subclasses[cls.node.id] = []  # in case it extends itself
            direct = self.direct_subclasses(cls)
            self._subclasses[cls.node.id] = [each for child in direct for each in (child, *self.subclasses(child))]
        return self._subclasses[cls.node.id]

    def direct_subclasses(self, cls: Declaration) -> Iterator[Declaration]:
        for file in self.program.may_extend(cls.file.path, name_of(cls.node)):
            for other in file.classes():
                base = self.value(Expression(file, other.node).at(superclass(other.node)))
                if isinstance(base, Declaration) and base.node == cls.node:
                    yield Declaration(file, other.node)

    def frames_of(self, instance: Instance) -> Frames:
        """What `this` is in each class of an instance, and what each constructor is given, through `super(...)`."""
        frames = dict(instance.frames or {})
        if not instance.is_exact or not isinstance(instance.of, Declaration) or instance.of.node.id in frames:
            return frames
        given = instance.arguments
        for cls in self.lineage(instance.of):
            frames[cls.node.id] = array([instance._replace(frames=None)])
            constructor = constructor_of(cls.node)
            if constructor is None:
                continue
            if given is not NOT_CONSTRUCTED:
                frames[constructor.id] = given
            call = super_call(cls.file, constructor)
            given = self.arguments(Expression(cls.file, call, frames)) if call else NOT_CONSTRUCTED
        return frames

    # Arrays and objects

    def items(self, at: Expression, nodes: list[Node]) -> Record:
        """After a spread that cannot be read, an item's position is unknown, so it is only a possible item."""
        certain: list[Lazy] = []
        possible: list[Lazy] = []
        rest = None
        for node in nodes:
            if node.type != "spread_element":
                if rest:
                    possible.append(at.at(node))
                else:
                    certain.append(at.at(node))
                continue
            if len(certain) + len(possible) > MAX_ITEMS:
                return array([], computed(at.node))
            choices, unknown = self.spread(at, node)
            if unknown and not choices:
                possible.append(unknown)
            for choice in choices:
                if rest or unknown:
                    possible += choice.items
                else:
                    certain += choice.fields.values()
                    possible += choice.uncertain_items
                    rest = choice.rest
            rest = rest or unknown
        return array(certain, rest, possible)

    def spread(self, at: Expression, element: Node) -> tuple[list[Record], Unknown | None]:
        """What is spread; or each thing that it may be, and why that is unknown."""
        node = unwrap(first_child(element))
        value = self.resolve(at.at(node))
        if isinstance(value, Record):
            return [value], None
        if not value:  # ...null, ...false
            return [], None
        if not isinstance(value, Unknown):
            return [], computed(element)
        branches = [field(node, "consequence"), field(node, "alternative")]  # ...(test ? { a } : { b })
        if text(field(node, "operator")) == "&&":  # ...(test && { a })
            branches = [field(node, "right")]
        sides = [self.resolve(at.at(branch)) for branch in branches if branch]
        choices = [side for side in sides if isinstance(side, Record)]
        if len(choices) < len(sides):
            return [], value
        return choices, value

    # Calls

    def return_value(self, function: Declaration, arguments: Record) -> Value:
        """Each job may call `config()`, so that is read once."""
        if arguments.items or function.frames:
            return self._read_returns(function, arguments)
        if function.node.id not in self._results:
            self._results[function.node.id] = self._read_returns(function, arguments)
        return self._results[function.node.id]

    def _read_returns(self, function: Declaration, arguments: Record) -> Value:
        """What a function returns, where every way through it returns the same."""
        file = function.file
        frames = {**function.frames, function.node.id: arguments}
        body = Expression(file, file.body(function.node) or function.node, frames)
        if body.node.type != "statement_block":  # (hour) => `0 ${hour} * * *`
            return self.value(body)
        returns = list(file.descendants(body.node, {"return_statement"}, into_functions=False))
        values = [self.value(body.at(first_child(statement))) for statement in returns]
        always_returns = returns and returns[-1].parent == body.node
        if always_returns and all(value == values[0] for value in values[1:]):
            return values[0]
        name = excerpt(field(function.node, "name") or function.node)
        return Unknown(UnknownKind.CONDITIONAL, f"{name} decides it at run time")

    # Names

    def _binding(self, binding: Binding, frames: Frames) -> Value:
        node = binding.node
        at = Expression(binding.file, node, frames)
        if binding.kind == "imported":
            return self._destructure(self.program.module(binding.file.path, binding.specifier), binding, at)
        if node.type == "enum_declaration":
            return self._enum(binding)
        if binding.kind == "parameter":
            value = self._parameter(binding, at)
        elif node.type == "variable_declarator":
            value = self._destructure(self.value(at.field("value")), binding, at)
            if isinstance(value, Record) and not value.is_array and not value.owner and binding.is_top_level:
                value = value._replace(owner=binding)
        else:  # a class, a function, or what follows `export default`
            return self._after_changes(binding, at, self.value(at))

        value = self._after_changes(binding, at, value)
        if binding.kind == "declared" and text(field(node.parent, "kind")) == "const":
            return value
        assigned = [
            at._replace(node=assignment)
            for target, assignment in assignments(binding.file, binding.name, binding.scope)
            if target.type == "identifier" and binding.file.lookup(target) == binding
        ]
        return self._after_assignments(binding.name, value, assigned)

    def _parameter(self, binding: Binding, function: Expression) -> Value:
        if function.node.id in function.frames:
            return self._destructure(function.frames[function.node.id], binding, function)
        injected = None
        if name_of(function.node) == "constructor":
            injected = self._injected(function.at(parameter_named(function.node, binding.name)))
        return injected or Unknown(UnknownKind.PARAMETER, f"`{binding.name}` is given at run time", needs=function)

    def _destructure(self, value: Value, binding: Binding, at: Expression) -> Value:
        for key, default in binding.steps:
            if key.startswith("...") and isinstance(value, Record):
                start = int(key.removeprefix("..."))
                value = array(list(value.fields.values())[start:], value.rest)
            else:
                value = self.member(value, key)
            if value is None:
                value = self.value(at.at(default))
        return value

    def _enum(self, binding: Binding) -> Record:
        fields: dict[str, Lazy] = {}
        value: Value = -1.0
        for item in children(field(binding.node, "body")):
            written = field(item, "value")
            sibling = text(written).removeprefix(binding.name + ".")
            if sibling in fields:  # B = A, or B = Enum.A
                value = self.value(fields[sibling])
            elif written:
                value = plain(self.value(Expression(binding.file, written)))
            elif isinstance(value, float):
                value += 1
            else:
                value = Unknown(UnknownKind.COMPUTED, f"`{text(item)}` follows an unknown value")
            fields[key_of(item)] = value
        return Record(fields, owner=binding)

    def _after_changes(self, binding: Binding, at: Expression, value: Value) -> Value:
        """What is still known of an object, given that any code may have changed it before it is read."""
        is_own_instance = isinstance(value, Instance) and isinstance(value.of, Declaration)
        if not (isinstance(value, Record) or is_own_instance):
            return value
        changes = self._changes.to_object(binding)
        if not changes:
            return value
        name = binding.name
        if name in ("default", "="):
            name = binding.file.path
        unknown = Unknown(UnknownKind.CHANGED, f"`{name}` is changed at run time")
        if not isinstance(value, Record):
            return unknown
        changed = {change.key: unknown for change in changes if change.key}
        has_keys = all(change.key for change in changes)
        if has_keys and all(change.is_in_items for change in changes):
            items: dict[str, Lazy] = {key: self._with_fields(item, changed) for key, item in value.fields.items()}
            possible = tuple(self._with_fields(item, changed) for item in value.possible)
            return value._replace(fields=items, possible=possible)
        if value.is_array:
            return self._after_pushes(at, value, changes, unknown)
        if has_keys and not any(change.is_in_items for change in changes):
            return self._with_fields(value, changed)
        return unknown

    def _with_fields(self, lazy: Lazy, fields: Mapping[str, Value]) -> Value:
        value = self.value(lazy)
        if not isinstance(value, Record):
            return value
        return value._replace(fields={**value.fields, **fields})

    def _after_pushes(self, at: Expression, items: Record, changes: list[Mutation], unknown: Unknown) -> Value:
        """An array that is only pushed to holds no more than it began with and was given."""
        possible = items.uncertain_items
        for change in changes:
            file, name, _ = change.at
            call = file.enclosing(name, {"call_expression"})
            if not call or called_name(call) != "push" or receiver(call) != name or change.is_in_items:
                return unknown
            possible += self.arguments(Expression(file, call, at.frames)).items
        return array(list(items.fields.values()), unknown, possible)

    def _after_assignments(self, name: str, initial: Value, assigned: list[Expression]) -> Value:
        """A variable is known if it is never assigned. An object that is made late, in one way, is known if set."""
        if not assigned:
            return initial
        unknown = Unknown(computed_kind(name, UnknownKind.CHANGED), f"`{name}` is assigned at run time")
        sources = {text(field(assignment.node, "right")): assignment.field("right") for assignment in assigned}
        objects = [source for code, source in sources.items() if code not in ("", "null", "undefined")]
        if initial is None and len(objects) == 1:
            return or_null(unknown, self.value(objects[0]))
        if initial is None and is_in_constructor(assigned[0].file, assigned[0].node):
            initial = self.value(assigned[0].field("right"))
        if isinstance(initial, Record) and initial.fields and not initial.is_array:
            return with_default(unknown, initial)  # this.data = { at: '0 3 * * *' }, until a saved file is loaded
        return unknown

    # Members of objects, modules and classes

    def member(self, owner: Value, key: str, at: Expression | None = None) -> Value:
        owner = plain(owner)
        if owner is None:
            return None
        if isinstance(owner, Unknown):
            return self._member_of_unknown(owner, key)
        if isinstance(owner, Record):
            if key in owner.fields:
                return self._field(owner, key)
            if key.isdigit() or not owner.is_array:
                return owner.rest
        elif isinstance(owner, External):
            return self._external_member(owner, key, at)
        elif isinstance(owner, Module):
            return self._export(owner, key)
        elif isinstance(owner, Declaration):
            return self._static_member(owner, key)
        elif isinstance(owner, Instance) and isinstance(owner.of, Declaration):
            return self._instance_member(owner, owner.of, key)
        if at:
            return computed(at.node)
        return Unknown(UnknownKind.COMPUTED, f"`{key}` is computed at run time")

    def _member_of_unknown(self, owner: Unknown, key: str) -> Unknown:
        if_set = self.member(object_if_set(owner), key)
        member = or_null(derived_from(owner), if_set)
        if isinstance(if_set, Unknown) and if_set.default is not None:  # settings ??= new Settings()
            return if_set
        if isinstance(owner.default, Record):
            return with_default(member, plain(self.member(owner.default, key)))
        return member

    def _field(self, record: Record, key: str) -> Value:
        value = self.value(record.fields[key])
        if record.owner and isinstance(value, str | float):
            return EnumMember(value, key, record.owner)
        return value

    def _external_member(self, owner: External, key: str, at: Expression | None) -> Value:
        if owner in self._library_constants:
            path = at.file.path if at else ""
            return self._library_constants[owner](self.program.packages, path, key)
        if key == "default":
            return owner
        return External(owner.package, (*owner.names, key))

    def _export(self, module: Module, key: str) -> Value:
        found = self.program.exported(module.path, key)
        if isinstance(found, Binding):
            return self.value_of(found)
        if found:
            return found
        exports = self.program.file(module.path).exports
        whole = exports.get("default" if module.path.endswith(".json") else "=")
        if whole and key == "default":
            return self.value_of(whole)
        if whole:
            return self.member(self.value_of(whole), key)
        if key == "default":
            return module
        return Unknown(UnknownKind.UNDEFINED, f"{module.path} does not export `{key}`")

    def _static_member(self, owner: Declaration, key: str) -> Value:
        body = field(owner.node, "body")
        if owner.node.type == "internal_module":  # a namespace
            if body and key in owner.file.scope(body):
                return self.value_of(owner.file.scope(body)[key])
        elif key == "name" and name_of(owner.node):
            return name_of(owner.node)
        for cls in self.lineage(owner):
            for member in members_of(cls.node):
                if name_of(member) == key and has_keyword(member, "static"):
                    return self._declared_member(cls, member, key)
        return self._property(owner, None, key)

    def _instance_member(self, instance: Instance, cls: Declaration, key: str) -> Value:
        # What a method reads from `this` is decided by whoever extends or constructs its class.
        needs = None
        if instance.frames is not None and not instance.is_exact:
            needs = Expression(cls.file, cls.node)
        if not instance.is_exact and any(declares(other.node, key) for other in self.subclasses(cls)):
            return Unknown(
                UnknownKind.CONDITIONAL, f"a subclass of {name_of(cls.node)} has its own `{key}`", needs=needs
            )
        frames = self.frames_of(instance)
        lineage = [owner._replace(frames=frames) for owner in self.lineage(cls)]
        for owner in lineage:
            for member in members_of(owner.node):
                if name_of(member) == "constructor":
                    parameter = parameter_named(member, key)
                    if parameter and is_parameter_property(parameter):
                        return self._parameter_property(owner, member, key, is_this=instance.frames is not None)
                elif name_of(member) == key and not has_keyword(member, "static"):
                    if member.type in ("abstract_method_signature", "method_signature"):
                        continue
                    if member.type == "public_field_definition":
                        return self._property(owner, member, key, lineage if instance.is_exact else [])
                    return self._declared_member(owner, member, key)
        return self._property(lineage[0], None, key, lineage if instance.is_exact else [])

    def _declared_member(self, cls: Declaration, member: Node, key: str) -> Value:
        if member.type != "method_definition":
            return self._property(cls, member, key)
        method = Declaration(cls.file, member, cls.frames)
        if has_keyword(member, "get"):
            return self.return_value(method, array([]))
        return method

    def _parameter_property(self, cls: Declaration, constructor: Node, key: str, *, is_this: bool) -> Value:
        """`constructor(private readonly every: number)`."""
        value = self.value_of(cls.file.scope(constructor)[key], cls.frames)
        if isinstance(value, Unknown) and constructor.id not in cls.frames:
            return Unknown(
                UnknownKind.COMPUTED, f"`this.{key}` is given at run time", needs=value.needs if is_this else None
            )
        if not isinstance(value, Instance) and _property_assignments(cls, key):
            return Unknown(UnknownKind.CHANGED, f"`{name_of(cls.node)}.{key}` is assigned at run time")
        return value

    def _property(
        self, cls: Declaration, member: Node | None, key: str, exact_lineage: Sequence[Declaration] = ()
    ) -> Value:
        """`member` is None for one that is only assigned, as in plain JavaScript."""
        at = Expression(cls.file, member or cls.node, cls.frames)
        name = f"{name_of(cls.node)}.{key}"
        set_elsewhere = Unknown(UnknownKind.CHANGED, f"`{name}` may be set elsewhere")
        value = self.value(at.at(field(member, "value")))
        if member and value is None and has_keyword(member, "decorator"):
            value = self._injected(at)
        assigned = [found for owner in exact_lineage or [cls] for found in _property_assignments(owner, key)]
        if len(assigned) == 1 and is_in_constructor(assigned[0].file, assigned[0].node):  # this.every = every
            value = self.value(assigned[0].field("right"))
        elif assigned:
            return self._after_assignments(name, value, assigned)
        elif value is None or member is None:
            return set_elsewhere
        if isinstance(value, Instance | Unknown | Declaration):
            return value
        is_settled = bool(exact_lineage or assigned) and not (member and has_keyword(member, "decorator"))
        if member and is_meant_to_be_set(cls.node, member) and not is_settled:
            return replace(set_elsewhere, needs=Expression(cls.file, cls.node))
        is_assignable = not member or (visibility(member) != "private" and not has_keyword(member, "readonly"))
        may_change = is_assignable or isinstance(value, Record)
        known = [assignment.node for assignment in assigned]
        if may_change and self._changes.is_property_set(cls, key, is_assignable=is_assignable, besides=known):
            if isinstance(value, Record) and value.fields and not value.is_array:
                return with_default(set_elsewhere, value)
            return set_elsewhere
        return value

    def _injected(self, at: Expression | None) -> Instance | None:
        """What a constructor's parameter or a property is given, going by its decorators and its declared type."""
        if at is None:
            return None
        for decorator in decorators_of(at.node):
            call = at._replace(node=children(decorator)[0])
            if called_name(call.node) in self._injectors:
                return Instance(self._injectors[called_name(call.node)], self.arguments(call))
        annotation = first_child(field(at.node, "type"))
        cls = self.value(at.at(field(annotation, "name") or annotation))
        if isinstance(cls, Declaration) and cls.node.type in CLASSES:
            return Instance(cls, array([]))
        return None


def _property_assignments(cls: Declaration, key: str) -> list[Expression]:
    found = assignments(cls.file, key, cls.node)
    return [Expression(cls.file, assignment, cls.frames) for target, assignment in found if target.type != "identifier"]


def _with_code(value: Value, node: Node) -> Value:
    """`diff` compares this where it has no value to compare. A name keeps the code of what it stands for."""
    if not isinstance(value, Unknown) or (value.written and node.type not in COMPUTATIONS):
        return value
    if node.end_byte - node.start_byte > MAX_WRITTEN_BYTES:
        return value
    return replace(value, written=" ".join(text(node).split()))
