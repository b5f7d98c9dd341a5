"""Names, types and members to values, by what is declared. Nothing here reads a function's body."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from tree_sitter import Node

from cronctl.effects.classes import Class
from cronctl.effects.graph import Spot, State
from cronctl.effects.libraries import GLOBAL, GLOBALS, PLAIN_TYPES, library_of
from cronctl.effects.values import (
    CALLBACK,
    NOTHING,
    PLAIN,
    UNKNOWN,
    Claim,
    Foreign,
    Function,
    Held,
    Instance,
    LockRows,
    Many,
    Names,
    Namespace,
    OneOf,
    Record,
    Shape,
    Text,
    Value,
    bare,
    held,
    item_of,
    one_of,
    options_of,
)
from cronctl.source.typescript.lang.classes import parameter_named
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    FUNCTIONS,
    callee,
    children,
    field,
    first_child,
    has_keyword,
    key_of,
    name_of,
    text,
)
from cronctl.source.typescript.lang.values import External, Module

IMPLEMENTS = re.compile(rb"implements\s+([^{]+)")
WORD = re.compile(rb"[\w$]+")
TYPE_DECLARATIONS = {"interface_declaration", "type_alias_declaration"}
SAME_AS_ARGUMENT = {"Promise", "PromiseLike", "Awaited", "Partial", "Required", "Readonly", "NonNullable"}
SAME_AS_ARGUMENT |= {"Pick", "Omit", "Exclude", "Extract", "InstanceType"}
LISTS = {"Array", "ReadonlyArray", "Set", "ReadonlySet", "Iterable", "AsyncIterable", "AsyncGenerator", "Record"}
MAPS = {"Map", "ReadonlyMap", "WeakMap"}
WRAPPED_TYPES = {"type_annotation", "parenthesized_type", "readonly_type", "optional_type", "rest_type"}
PLAIN_TYPE_NODES = {"template_literal_type", "index_type_query", "type_predicate_annotation", "asserts_annotation"}
PARAMETERS = {"required_parameter", "optional_parameter"}
MAX_OWNER_DEPTH = 3
MAX_HELPER_MEMBERS = 25  # a larger class is a client or a service, and its objects count as one
MAX_ALIAS_DEPTH = 12
MAX_NAMES = 8

# An initialiser's value, given its file, `this` and the class that it is written in.
Evaluate = Callable[[File, Node, Value, Class | None], Value]


class Declarations:
    def __init__(self, program: Program, evaluate: Evaluate, result_of: Callable[[Function], Value]) -> None:
        self.program = program
        self._evaluate = evaluate
        self._result_of = result_of
        self._names: defaultdict[File, Names] = defaultdict(dict)
        self._values: dict[tuple[Node, str], Value] = {}
        self._classes: dict[Node, Class] = {}
        self._bases: dict[Class, Value] = {}
        self._heirs: dict[Node, list[Class]] = {}
        self._instances: dict[tuple[Class, State | None, bool, bool], Instance] = {}
        self._owners: dict[Class, State] = {}
        self._types: dict[tuple[File, bytes], Value] = {}
        self._type_declarations: dict[File, dict[str, Node]] = {}
        self._generics: dict[tuple[Instance, Class], Names] = {}
        self._alias_depth = 0

    # Names

    def name(self, file: File, word: str) -> Value:
        """What a name at the top of a file, or a global one, stands for."""
        names = self._names[file]
        if word not in names:
            binding = file.top_level(word)
            names[word] = UNKNOWN  # for a cycle
            if binding:
                names[word] = self._bound(binding)
            elif word in GLOBALS:
                names[word] = Foreign(GLOBAL, (word,))
        return names[word]

    def _bound(self, binding: Binding) -> Value:
        if binding.kind == "imported":
            value = self.module(binding.file, binding.specifier)
            for step in binding.keys:
                value = self.member(value, step)
            return value
        key = (binding.node, binding.name)
        if key not in self._values:
            self._values[key] = UNKNOWN
            self._values[key] = self._declared(binding)
        return self._values[key]

    def module(self, file: File, specifier: str) -> Value:
        module = self.program.module(file.path, specifier)
        if isinstance(module, Module):
            return Namespace(module.path)
        return Foreign(module.package.removeprefix("node:"), ())

    def _exported(self, path: str, name: str) -> Value:
        if path.endswith(".json"):
            return PLAIN
        found = self.program.exported(path, name)
        if isinstance(found, External):
            return Foreign(found.package, (name,))
        if found is None:
            return UNKNOWN
        key = (found.node, "export " + name)
        if key not in self._values:
            self._values[key] = UNKNOWN  # for two modules that export it from each other
            self._values[key] = self._bound(found)
        return self._values[key]

    def _declared(self, binding: Binding) -> Value:
        file, node = binding.file, binding.node
        if node.type in CLASSES:
            return self.static(self.class_at(file, node))
        if node.type in FUNCTIONS:
            return Function(file, node, binding.name)
        if node.type == "enum_declaration":
            members = children(field(node, "body"))
            return Record(node, {key_of(one): Text(text(field(one, "value"))[1:-1] or key_of(one)) for one in members})
        if node.type != "variable_declarator":  # export default { ... }
            return self._evaluate(file, node, UNKNOWN, None)
        state = State(binding.name, Spot(file.path, node))
        value = self._stored(file, node, UNKNOWN, None, {})
        for key in binding.keys:
            value = self.member(value, key)
        if type(value) is Function:
            return Function(value.file, value.node, binding.name, value.this, value.cls, value.names)
        is_constant = text(node.parent).startswith("const")
        if is_constant and (value is PLAIN or type(value) is Text):
            return value
        return self._whole(value, state)

    def _stored(self, file: File, node: Node, this: Value, cls: Class | None, generics: Names) -> Value:
        """A variable's or a field's value: by its type, unless its initialiser says more."""
        declared = self.type(file, field(node, "type"), generics)
        initialiser = field(node, "value")
        if initialiser and type(declared) not in (Instance, Foreign):
            value = self._evaluate(file, initialiser, this, cls)
            if type(value) is Function or (type(value) is Record and value.members):
                return value
            if declared is UNKNOWN or (declared is PLAIN and type(value) is Text):
                return unless_empty(value)
        if declared is CALLBACK:  # whoever set it is not among this code's callers
            return UNKNOWN
        return declared

    def _whole(self, value: Value, state: State) -> Value:
        if type(value) is Held:  # another name for the same state
            return value
        return Held(self._owned(value, state), state, is_whole=True)

    def _owned(self, value: Value, state: State) -> Value:
        """A helper such as a cache takes its owner's name, so that fifty uses of one class are fifty caches."""
        if type(value) is not Instance or value.owner or value.cls.is_data or value.cls.is_stand_in:
            return value
        if state.name.count(".") >= MAX_OWNER_DEPTH or not value.cls.has_state:
            return value
        if sum(len(cls.members) for cls in self.lineage(value.cls)) > MAX_HELPER_MEMBERS:
            return self.instance(value.cls, self._owner(self.lineage(value.cls)[-1]), value.may_be_subclass)
        return Instance(value.cls, state, value.may_be_subclass, value.arguments)

    # Classes

    def class_at(self, file: File, node: Node) -> Class:
        if node not in self._classes:
            self._classes[node] = Class(file, node)
        return self._classes[node]

    def classes_in(self, file: File) -> Iterator[Class]:
        for statement in file.root.named_children:
            node = statement.child_by_field_name("declaration") or statement
            if node.type in CLASSES:
                yield self.class_at(file, node)

    def instance(self, cls: Class, owner: State | None, may_be_subclass: bool, is_static: bool = False) -> Instance:
        key = (cls, owner, may_be_subclass, is_static)
        if key not in self._instances:
            self._instances[key] = Instance(cls, owner, may_be_subclass, is_static=is_static)
        return self._instances[key]

    def singleton(self, cls: Class) -> Instance:
        return self.instance(cls, self._owner(cls), False)

    def static(self, cls: Class) -> Instance:
        return self.instance(cls, self._owner(cls), False, is_static=True)

    def _owner(self, cls: Class) -> State | None:
        if cls.is_stand_in:
            return None
        if cls not in self._owners:
            self._owners[cls] = State(cls.name, Spot(cls.file.path, cls.node))
        return self._owners[cls]

    def base(self, cls: Class) -> Value:
        """What it extends: a class of the project, something foreign, or NOTHING."""
        if cls not in self._bases:
            self._bases[cls] = NOTHING
            extended = field(cls.clause("extends_clause"), "value")
            if extended:
                base = bare(self._evaluate(cls.file, extended, UNKNOWN, None))
                if type(base) is not Instance or cls not in self.lineage(base.cls):
                    self._bases[cls] = base
        return self._bases[cls]

    def lineage(self, cls: Class) -> list[Class]:
        """The class, and then those that it extends."""
        base = self.base(cls)
        if type(base) is Instance:
            return [cls, *self.lineage(base.cls)]
        return [cls]

    @cached_property
    def _implementers(self) -> dict[bytes, list[str]]:
        found = defaultdict(list)
        for path, data in self.program.sources.items():
            for word in set(WORD.findall(b" ".join(IMPLEMENTS.findall(data)))):
                found[word].append(path)
        return found

    def heirs(self, file: File, declaration: Node) -> list[Class]:
        """Every class that extends or implements a class or an interface, at any distance, less mocks."""
        if declaration not in self._heirs:
            self._heirs[declaration] = []
            name = name_of(declaration)
            files = self.program.may_extend(file.path, name)
            files += self.program.files(self._implementers.get(name.encode(), ()))
            found = []
            for candidate in dict.fromkeys(files):
                for cls in self.classes_in(candidate):
                    if not cls.is_stand_in and declaration in self._parents(cls):
                        found += [cls, *self.heirs(cls.file, cls.node)]
            self._heirs[declaration] = list(dict.fromkeys(found))
        return self._heirs[declaration]

    def _parents(self, cls: Class) -> Iterator[Node]:
        base = self.base(cls)
        if type(base) is Instance:
            yield base.cls.node
        for implemented in children(cls.clause("implements_clause")):
            found = self._find_type(cls.file, name_of(implemented) or text(implemented))
            if isinstance(found, tuple):
                yield found[1]

    def _any_instance(self, cls: Class, arguments: tuple[Value, ...]) -> Value:
        """A declared type stands for its subclasses too, which covers registries of strategies."""
        heirs = self.heirs(cls.file, cls.node)
        if cls.is_provider or (cls.is_abstract and any(heir.is_provider for heir in heirs)):
            return one_of([self.singleton(one) for one in (cls, *heirs) if not one.is_abstract] or [UNKNOWN])
        if arguments:
            return Instance(cls, None, bool(heirs), arguments)
        return self.instance(cls, None, bool(heirs))

    def generics(self, this: Value, cls: Class | None) -> Names:
        """What the type parameters of `cls` stand for in an object of it or of a subclass."""
        if type(this) is not Instance or cls is None or not cls.is_generic:
            return {}
        if (this, cls) not in self._generics:
            generics = self._generics[this, cls] = {}
            arguments = this.arguments
            for one in self.lineage(this.cls):
                generics = self._bind(one.file, one.node, arguments)
                if one is cls:
                    break
                arguments = self.type_arguments(one.file, one.clause("extends_clause"), generics)
            self._generics[this, cls] = generics
        return self._generics[this, cls]

    def _bind(self, file: File, declaration: Node, arguments: tuple[Value, ...]) -> Names:
        generics: Names = {}
        for position, parameter in enumerate(children(field(declaration, "type_parameters"))):
            if position < len(arguments):
                generics[name_of(parameter)] = arguments[position]
            else:
                generics[name_of(parameter)] = self.type(file, first_child(field(parameter, "constraint")), generics)
        return generics

    # Members

    def member(self, value: Value, name: str) -> Value:
        if type(value) is Instance:
            if name not in value.members:
                value.members[name] = UNKNOWN  # for an initialiser that leads back to itself
                value.members[name] = self._instance_member(value, name)
            return value.members[name]
        if type(value) is Held:
            found = self.member(value.value, name)
            if type(found) is Function or (type(value.value) is Instance and value.value.owner):
                return found
            return held(found, value.state)
        if type(value) is Foreign:
            names = (*value.names[: MAX_NAMES - 1], name)
            return Foreign(value.package, names, value.arguments, value.is_result, value.is_object)
        if type(value) is Record:
            if name in value.members:
                return value.members[name]
            return UNKNOWN if value.rest is NOTHING else self.member(value.rest, name)
        if type(value) is Shape:
            return self._shape_member(value, name)
        if type(value) is OneOf:
            found_in_each = [self.member(option, name) for option in value.options]
            return one_of(found_in_each)
        if type(value) is Namespace:
            return self._exported(value.path, name)
        if type(value) is Many:
            return PLAIN if name in ("length", "size") else value.item
        if type(value) is Text:
            return PLAIN
        if type(value) is LockRows:
            return _column(value, name)
        if value is PLAIN or value is CALLBACK or value is NOTHING or type(value) is Claim:
            return value
        return UNKNOWN

    def _instance_member(self, this: Instance, name: str) -> Value:
        found = [self.inherited(this, this.cls, name)]
        if this.may_be_subclass:
            overriding = [heir for heir in self.heirs(this.cls.file, this.cls.node) if name in heir.members]
            overrides = [self.member(self.instance(heir, this.owner, True), name) for heir in overriding]
            if found == [UNKNOWN] and overrides:  # it is abstract
                return one_of(overrides)
            found += [override for override in overrides if type(override) is not Held]
        return one_of(found)

    def inherited(self, this: Instance, start: Class, name: str) -> Value:
        """The member as `start` declares or inherits it."""
        lineage = self.lineage(start)
        for cls in lineage:
            node = (cls.statics if this.is_static else cls.members).get(name)
            if node is None:
                continue
            if node.type == "method_definition":
                return Function(cls.file, node, f"{this.cls.name}.{name}", this, cls)
            return self._field(self.static(cls) if this.is_static else this, cls, node, name)
        last = lineage[-1]
        base = self.base(last)
        if type(base) is Foreign:
            arguments = self.type_arguments(last.file, last.clause("extends_clause"), self.generics(this, last))
            return Foreign(base.package, (*base.names, name), arguments, is_object=True)
        return UNKNOWN

    def _field(self, this: Instance, cls: Class, node: Node, name: str) -> Value:
        value = self._stored(cls.file, node, this, cls, self.generics(this, cls))
        if type(value) is Function:
            return Function(value.file, value.node, f"{this.cls.name}.{name}", value.this, value.cls, value.names)
        if value is UNKNOWN or type(value) is Shape:
            value = self._injected(cls.file, node) or self._assigned(this, cls, name) or value
        if this.owner is None:
            return value
        if node.type in PARAMETERS and type(value) is Instance and this.cls.is_provider and not value.cls.is_data:
            return one_of(map(self.singleton, [value.cls, *self.heirs(value.cls.file, value.cls.node)]))
        if all(type(option) is Instance and option.cls.is_provider for option in options_of(value)):
            return value
        is_connection = this.owner.is_connection or cls.opens_connection
        state = State(f"{this.owner.name}.{name}", Spot(cls.file.path, node), this.owner, is_connection)
        whole = self._whole(value, state)
        if has_keyword(node, "readonly") and _is_inert(bare(whole)):
            return bare(whole)
        return whole

    def _injected(self, file: File, node: Node) -> Value | None:
        """`@InjectModel(User) users: any` is that library's."""
        for decorator in node.children_by_field_name("decorator"):
            function = self.name(file, text(callee(decorator.named_children[0])))
            if type(function) is Foreign and function.names and function.names[-1] != "Inject":
                library = library_of(function)
                if library and (library.writes or library.pushes):
                    return Foreign(function.package, function.names, is_object=True)
        return None

    def _assigned(self, this: Instance, cls: Class, name: str) -> Value | None:
        """What a field with no useful type is given, as by `this.client = new Redis()`."""
        offset = cls.file.data.find(f"this.{name} = ".encode(), *cls.node.byte_range)
        if offset < 0:
            return None
        assignment = cls.file.enclosing(cls.file.at(offset), {"assignment_expression"})
        right = field(assignment, "right")
        if right is None:
            return None
        parameter = parameter_named(cls.members.get("constructor", cls.node), text(right))
        if parameter:
            value = self.type(cls.file, field(parameter, "type"), self.generics(this, cls))
        else:
            value = bare(self._evaluate(cls.file, right, this, cls))
        return value if type(value) in (Foreign, Instance, OneOf) else None

    def _shape_member(self, shape: Shape, name: str) -> Value:
        if name not in shape.members:
            shape.members[name] = UNKNOWN
            for member in shape.body.named_children:
                if member.type == "property_signature" and key_of(member) == name:
                    declared = self.type(shape.file, field(member, "type"), shape.generics)
                    shape.members[name] = UNKNOWN if declared is CALLBACK else declared
                    break
            else:
                inherited = (self.member(base, name) for base in shape.bases)
                shape.members[name] = next((value for value in inherited if value is not UNKNOWN), UNKNOWN)
        return shape.members[name]

    # Types

    def type(self, file: File, node: Node | None, generics: Names) -> Value:
        if node is None:
            return UNKNOWN
        if generics:
            return self._type(file, node, generics)
        key = (file, file.data[node.start_byte : node.end_byte])
        value = self._types.get(key)
        if value is None:
            self._types[key] = UNKNOWN  # for a type that holds itself
            value = self._types[key] = self._type(file, node, generics)
        return value

    def _type(self, file: File, node: Node, generics: Names) -> Value:
        kind = node.type
        if kind in WRAPPED_TYPES:
            return self.type(file, node.named_child(0), generics)
        if kind == "predefined_type":
            return UNKNOWN if node.text in (b"any", b"unknown", b"object") else PLAIN
        if kind == "type_identifier":
            name = text(node)
            if name in generics:
                return generics[name]
            return self.type(file, node, {}) if generics else self._named_type(file, name, ())
        if kind in ("generic_type", "nested_type_identifier"):
            name = name_of(node) if kind == "generic_type" else text(node)
            return self._named_type(file, name, self.type_arguments(file, node, generics))
        if kind == "array_type":
            return Many(_stored_item(self.type(file, node.named_child(0), generics)), is_array=True)
        if kind in ("union_type", "tuple_type"):
            parts = [self.type(file, part, generics) for part in children(node)]
            return Many(one_of(parts), items=tuple(parts)) if kind == "tuple_type" else one_of(parts)
        if kind == "intersection_type":
            parts = [self.type(file, part, generics) for part in children(node)]
            return Shape(file, node, generics, sorted(parts, key=lambda part: type(part) is Foreign))
        if kind == "object_type":
            index = first_child(node)
            if index and index.type == "index_signature":  # { [key: string]: Trade }
                return Many(_stored_item(self.type(file, field(index, "type"), generics)))
            return Shape(file, node, generics, [])
        if kind == "literal_type":
            return NOTHING if node.text in (b"null", b"undefined") else PLAIN
        if kind == "function_type":
            return CALLBACK
        if kind == "type_query":  # typeof db
            return bare(self._evaluate(file, node.named_children[0], UNKNOWN, None))
        if kind == "lookup_type":  # Services['mail']
            whole, key = children(node)
            if key.type == "literal_type" and text(key)[0] in "'\"":
                return bare(self.member(self.type(file, whole, generics), text(key)[1:-1]))
            return item_of(self.type(file, whole, generics))
        return PLAIN if kind in PLAIN_TYPE_NODES else UNKNOWN

    def type_arguments(self, file: File, node: Node | None, generics: Names) -> tuple[Value, ...]:
        return tuple([self.type(file, argument, generics) for argument in children(field(node, "type_arguments"))])

    def _named_type(self, file: File, name: str, arguments: tuple[Value, ...]) -> Value:
        found = None if name == "Promise" else self._find_type(file, name)
        if found is None:
            return self._global_type(name, arguments)
        if isinstance(found, Foreign):
            return Foreign(found.package, found.names, arguments, is_object=True)
        home, node = found
        if node.type in CLASSES:
            return self._any_instance(self.class_at(home, node), arguments)
        if node.type not in TYPE_DECLARATIONS:
            return PLAIN  # an enum
        if self._alias_depth > MAX_ALIAS_DEPTH:
            return UNKNOWN
        self._alias_depth += 1
        value = self._aliased(home, node, self._bind(home, node, arguments))
        self._alias_depth -= 1
        return value

    def _aliased(self, file: File, node: Node, generics: Names) -> Value:
        implementers = [cls for cls in self.heirs(file, node) if not cls.is_abstract and not cls.is_data]
        if implementers:
            return one_of([self.new(cls, ()) for cls in implementers])
        if node.type == "type_alias_declaration":
            return self.type(file, field(node, "value"), generics)
        extended = [base for part in children(node) if part.type == "extends_type_clause" for base in children(part)]
        return Shape(file, field(node, "body") or node, generics, [self.type(file, one, generics) for one in extended])

    def new(self, cls: Class, arguments: tuple[Value, ...]) -> Instance:
        if cls.is_provider:
            return self.singleton(cls)
        if arguments:
            return Instance(cls, None, False, arguments)
        return self.instance(cls, None, False)

    def _global_type(self, name: str, arguments: tuple[Value, ...]) -> Value:
        if name in PLAIN_TYPES:
            return PLAIN
        if name == "Function" or name.endswith("PropertyDescriptor"):
            return CALLBACK
        if not arguments:
            return UNKNOWN
        if name in SAME_AS_ARGUMENT:
            return arguments[0]
        if name in LISTS or name in MAPS:
            return Many(_stored_item(arguments[-1]), arguments[0] if name in MAPS else None)
        if name == "ReturnType" and type(arguments[0]) is Function:
            return self._result_of(arguments[0])
        if name in ("ReturnType", "Parameters") and type(arguments[0]) is Foreign:  # ReturnType<typeof drizzle>
            return Foreign(arguments[0].package, arguments[0].names, is_object=True)
        return UNKNOWN

    def _find_type(self, file: File, name: str, hops: int = 0) -> tuple[File, Node] | Foreign | None:
        """The declaration that a type's name leads to, through imports."""
        first, *keys = name.split(".")
        binding = file.top_level(first)
        if binding is None or binding.node.type == "variable_declarator":
            node = self._types_in(file).get(first)
            return node and (file, node)
        return self._follow_type(binding, keys, hops)

    def _follow_type(self, binding: Binding, keys: list[str], hops: int) -> tuple[File, Node] | Foreign | None:
        if binding.kind != "imported":
            if binding.node.type == "variable_declarator":  # `const Kind = {...}` beside `type Kind = ...`
                return self._find_type(binding.file, binding.name)
            return None if keys else (binding.file, binding.node)
        return self._imported_type(binding.file, binding.specifier, [*binding.keys, *keys], hops + 1)

    def _imported_type(
        self, importer: File, specifier: str, keys: list[str], hops: int
    ) -> tuple[File, Node] | Foreign | None:
        module = self.module(importer, specifier)
        if type(module) is Foreign:
            return Foreign(module.package, tuple(keys))
        if type(module) is not Namespace or not keys or hops > MAX_ALIAS_DEPTH:
            return None
        file = self.program.file(module.path)
        if keys[0] in file.exports:
            return self._follow_type(file.exports[keys[0]], keys[1:], hops)
        if keys[0] in self._types_in(file):
            return file, self._types_in(file)[keys[0]]
        for specifier in file.star_exports:
            star = self.module(file, specifier)
            data = self.program.data(star.path) if type(star) is Namespace else b""
            if keys[0].encode() in data or b"export *" in data:
                found = self._imported_type(file, specifier, keys, hops + 3)
                if found:
                    return found
        return None

    def _types_in(self, file: File) -> dict[str, Node]:
        if file not in self._type_declarations:
            nodes = [field(statement, "declaration") or statement for statement in file.root.named_children]
            self._type_declarations[file] = {name_of(node): node for node in nodes if node.type in TYPE_DECLARATIONS}
        return self._type_declarations[file]


def unless_empty(value: Value) -> Value:
    """`null` and `[]` say nothing of what a variable will hold later."""
    if value is NOTHING:
        return UNKNOWN
    if type(value) is Many and value.item is NOTHING:
        return Many(UNKNOWN, value.key, value.is_array)
    return value


def _column(rows: LockRows, name: str) -> Value:
    if name in ("length", "rowCount"):
        return PLAIN
    if name == "rows":
        return rows
    return Claim(rows.guard)


def _is_inert(value: Value) -> bool:
    """Whether a field that always holds this value is no state in itself."""
    if type(value) is Foreign:
        library = library_of(value)
        return value.package != "rxjs" and not (library and (library.pushes or library.otherwise == "memory"))
    return value is PLAIN or type(value) is Text or (type(value) is Instance and not value.cls.is_data)


def _stored_item(value: Value) -> Value:
    """A list of functions was filled elsewhere, so to call one is not to call back."""
    return UNKNOWN if value is CALLBACK else value
