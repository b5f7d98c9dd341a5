"""Names and members to values, by what is declared. Nothing here reads a function's body."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from tree_sitter import Node

from cronctl.effects.annotations import Annotations
from cronctl.effects.classes import Class
from cronctl.effects.graph import Spot, StateCell
from cronctl.effects.imports import Imports
from cronctl.effects.libraries import GLOBAL, GLOBALS, library_of
from cronctl.effects.objects import Evaluate, Objects
from cronctl.effects.values import (
    CALLBACK,
    NOTHING,
    PLAIN,
    UNKNOWN,
    Claim,
    ClassInstance,
    Foreign,
    Function,
    Held,
    LockRows,
    Many,
    Names,
    Namespace,
    ObjectLiteral,
    OneOf,
    Shape,
    Text,
    Value,
    bare,
    held,
    one_of,
    options_of,
    unless_empty,
)
from cronctl.source.search import paths_holding
from cronctl.source.typescript.lang.classes import parameter_named
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    FUNCTIONS,
    callee,
    children,
    field,
    has_keyword,
    key_of,
    text,
)
from cronctl.source.typescript.lang.values import External

PARAMETERS = {"required_parameter", "optional_parameter"}
USE_CLASS = re.compile(rb"provide:\s*(\w+),\s*use(?:Class|Existing):\s*(\w+)\s*[,}]")
PROVIDE = re.compile(rb"provide:\s*([^\s,}]+)(?![^\s,}]|,\s*use(?:Class|Existing):)")
INJECT = re.compile(r"@Inject\(\s*([^\s()]+)\s*\)")
ROW_LISTS = ("rows", "raw", "identifiers", "generatedMaps")  # of a write's result
MAX_NAMES = 8


class Declarations:
    def __init__(self, program: Program, evaluate: Evaluate, result_of: Callable[[Function], Value]) -> None:
        self.program = program
        self.imports = Imports(program)
        self.objects = Objects(self.imports, evaluate)
        self.annotations = Annotations(self.objects, evaluate, self.member, result_of)
        self._evaluate = evaluate
        self._names: defaultdict[File, Names] = defaultdict(dict)
        self._values: dict[tuple[Node, str], Value] = {}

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
            value = self.imports.module(binding.file, binding.specifier)
            for step in binding.keys:
                value = self.member(value, step)
            return value
        key = (binding.node, binding.name)
        if key not in self._values:
            self._values[key] = UNKNOWN
            self._values[key] = self._declared(binding)
        return self._values[key]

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
            return self.objects.static(self.objects.class_at(file, node))
        if node.type in FUNCTIONS:
            return Function(file, node, binding.name)
        if node.type == "enum_declaration":
            members = children(field(node, "body"))
            return ObjectLiteral(
                node, {key_of(one): Text(text(field(one, "value"))[1:-1] or key_of(one)) for one in members}
            )
        if node.type != "variable_declarator":  # export default { ... }
            return self._evaluate(file, node, UNKNOWN, None)
        state = StateCell(binding.name, Spot(file.path, node))
        value = self._stored(file, node, UNKNOWN, None, {})
        for key in binding.keys:
            value = self.member(value, key)
        is_constant = node.parent is not None and file.data.startswith(b"const", node.parent.start_byte)
        if type(value) is Function:
            function = replace(value, name=binding.name, home=None)
            return function if is_constant else one_of([function, UNKNOWN])
        if is_constant and (value is PLAIN or type(value) is Text):
            return value
        return self.objects.hold(value, state)

    def _stored(self, file: File, node: Node, this: Value, cls: Class | None, generics: Names) -> Value:
        """A variable's or a field's value: by its type, unless its initialiser says more."""
        declared = self.annotations.type(file, field(node, "type"), generics)
        initialiser = field(node, "value")
        if initialiser and type(declared) not in (ClassInstance, Foreign):
            value = self._evaluate(file, initialiser, this, cls)
            if type(value) is Function or (type(value) is ObjectLiteral and value.members):
                return value
            if declared is UNKNOWN or (declared is PLAIN and type(value) is Text):
                return unless_empty(value)
        if declared is CALLBACK:  # whoever set it is not among this code's callers
            return UNKNOWN
        return declared

    def member(self, value: Value, name: str) -> Value:
        if type(value) is ClassInstance:
            if name not in value.members:
                value.members[name] = UNKNOWN  # for an initialiser that leads back to itself
                value.members[name] = self._instance_member(value, name)
            return value.members[name]
        if type(value) is Held:
            found = self.member(value.value, name)
            if type(found) is Function or (type(value.value) is ClassInstance and value.value.owner):
                return found
            return held(found, value.state)
        if type(value) is Foreign:
            names = (*value.names[: MAX_NAMES - 1], name)
            return Foreign(value.package, names, value.arguments, value.is_result, value.is_object)
        if type(value) is ObjectLiteral:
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
        if type(value) is Claim:
            return Claim(value.guard, value.means_lost, is_object=name in ROW_LISTS)
        if value is PLAIN or value is CALLBACK or value is NOTHING:
            return value
        return UNKNOWN

    def _instance_member(self, this: ClassInstance, name: str) -> Value:
        found = [self.inherited(this, this.cls, name)]
        if this.may_be_subclass:
            overriding = [
                subtype for subtype in self.objects.subtypes(this.cls.file, this.cls.node) if name in subtype.members
            ]
            overrides = [self.member(self.objects.instance(subtype, this.owner, True), name) for subtype in overriding]
            if found == [UNKNOWN] and overrides:  # it is abstract
                return one_of(overrides)
            found += [override for override in overrides if type(override) is not Held]
        return one_of(found)

    def inherited(self, this: ClassInstance, start: Class, name: str) -> Value:
        """The member as `start` declares or inherits it."""
        lineage = self.objects.lineage(start)
        for cls in lineage:
            node = (cls.statics if this.is_static else cls.members).get(name)
            if node is None:
                continue
            if node.type == "method_definition":
                return Function(cls.file, node, f"{this.cls.name}.{name}", this, cls)
            return self._field(self.objects.static(cls) if this.is_static else this, cls, node, name)
        last = lineage[-1]
        base = self.objects.base(last)
        if type(base) is Foreign:
            arguments = self.annotations.type_arguments(last.file, last.extends, self.annotations.generics(this, last))
            return Foreign(base.package, (*base.names, name), arguments, is_object=True)
        return UNKNOWN

    def _field(self, this: ClassInstance, cls: Class, node: Node, name: str) -> Value:
        value = self._stored(cls.file, node, this, cls, self.annotations.generics(this, cls))
        if type(value) is Function:
            function = replace(value, name=f"{this.cls.name}.{name}", home=None)
            is_replaced = cls.file.data.find(f"this.{name} = ".encode(), *cls.node.byte_range) >= 0
            return one_of([function, UNKNOWN]) if is_replaced else function
        if type(value) in (ClassInstance, OneOf):
            injection = _injection(cls, node, name)
            substitutes = injection and self._substitutes(injection, value)
            if substitutes:
                return one_of([value, *substitutes])
        if value is UNKNOWN or type(value) is Shape:
            value = self._injected(cls.file, node) or self._assigned(this, cls, name) or value
        if this.owner is None:
            return value
        if node.type in PARAMETERS and type(value) is ClassInstance and this.cls.is_provider and not value.cls.is_data:
            return one_of(
                map(self.objects.singleton, [value.cls, *self.objects.subtypes(value.cls.file, value.cls.node)])
            )
        if all(type(option) is ClassInstance and option.cls.is_provider for option in options_of(value)):
            return value
        is_connection = this.owner.is_connection or cls.opens_connection
        state = StateCell(f"{this.owner.name}.{name}", Spot(cls.file.path, node), this.owner, is_connection)
        whole = self.objects.hold(value, state)
        if has_keyword(node, "readonly") and _is_inert(bare(whole)):
            return bare(whole)
        return whole

    def _substitutes(self, parameter: Node, declared: Value) -> list[Value]:
        """What `{ provide: Mailer, useClass: SmtpMailer }` injects for a type that it need not extend."""
        injected = INJECT.search(text(parameter))
        token = text(field(parameter, "type")).lstrip(": ")
        if injected:
            token = injected[1].replace('"', "'")
        elif type(declared) is ClassInstance and token not in self._made_by_factories:
            token = declared.cls.name
        found: list[Value] = []
        if token in self._made_by_factories:
            found.append(UNKNOWN)
        for path, name in self._provided_as.get(token, ()):
            substitute = self.name(self.program.file(path), name)
            found.append(self.objects.singleton(substitute.cls) if type(substitute) is ClassInstance else UNKNOWN)
        return found

    @cached_property
    def _provided_as(self) -> dict[str, list[tuple[str, str]]]:
        found = defaultdict(list)
        for path in paths_holding(self.program.sources, b"useClass", b"useExisting"):
            for token, name in USE_CLASS.findall(self.program.sources[path]):
                found[token.decode()].append((path, name.decode()))
        return found

    @cached_property
    def _made_by_factories(self) -> set[str]:
        """The tokens of `useFactory` and `useValue`, which may give anything, less those that make `new Token()`."""
        sources = self.program.sources
        return {
            token.decode(errors="replace").replace('"', "'")
            for path in paths_holding(sources, b"useFactory", b"useValue")
            for token in PROVIDE.findall(sources[path])
            if b"new " + token + b"(" not in sources[path]
        }

    def _injected(self, file: File, node: Node) -> Value | None:
        """`@InjectModel(User) users: any` is that library's."""
        for decorator in node.children_by_field_name("decorator"):
            function = self.name(file, text(callee(decorator.named_children[0])))
            if type(function) is Foreign and function.names and function.names[-1] != "Inject":
                library = library_of(function)
                if library and (library.writes or library.pushes):
                    return Foreign(function.package, function.names, is_object=True)
        return None

    def _assigned(self, this: ClassInstance, cls: Class, name: str) -> Value | None:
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
            value = self.annotations.type(cls.file, field(parameter, "type"), self.annotations.generics(this, cls))
        else:
            value = bare(self._evaluate(cls.file, right, this, cls))
        return value if type(value) in (Foreign, ClassInstance, OneOf) else None

    def _shape_member(self, shape: Shape, name: str) -> Value:
        if name not in shape.members:
            shape.members[name] = UNKNOWN
            for member in shape.body.named_children:
                if member.type == "property_signature" and key_of(member) == name:
                    declared = self.annotations.type(shape.file, field(member, "type"), shape.generics)
                    shape.members[name] = UNKNOWN if declared is CALLBACK else declared
                    break
            else:
                inherited = (self.member(base, name) for base in shape.bases)
                shape.members[name] = next((value for value in inherited if value is not UNKNOWN), UNKNOWN)
        return shape.members[name]


def _injection(cls: Class, member: Node, name: str) -> Node | None:
    """Where Nest supplies a field: at the field itself, or at the constructor's parameter of its name."""
    if member.type in PARAMETERS or INJECT.search(text(member)):
        return member
    return parameter_named(cls.members.get("constructor", cls.node), name)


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
    return value is PLAIN or type(value) is Text or (type(value) is ClassInstance and not value.cls.is_data)
