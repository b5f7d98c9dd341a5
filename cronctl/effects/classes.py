"""A class's declaration: its members, its decorators and what it extends."""

import re
from functools import cached_property

from tree_sitter import Node

from cronctl.source.typescript.lang.classes import heritage, is_parameter_property
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import (
    children,
    decorator_name,
    decorators_of,
    field,
    name_of,
    text,
)

PROVIDERS = {"Injectable", "Controller", "Resolver", "WebSocketGateway", "Processor", "Catch", "Module"}
PROVIDERS |= {"CommandHandler", "QueryHandler", "EventsHandler"}
ENTITIES = {"Entity", "ChildEntity", "ViewEntity", "Schema", "Table", "ObjectType", "InputType"}
STAND_IN = re.compile(r"(?:Mock|Fake|Stub)(?![a-z])")  # MockBank, BankFakeGateway
OPENS_CONNECTION = re.compile(rb"new \w*(?:WebSocket\w*|Socket|EventSource)\(")
ASSIGNS_FIELD = re.compile(rb"this\.[\w#$]+ ?(?:[-+|?]{0,2}=[^=]|\+\+|--)")
PLAIN_FIELD = re.compile(rb"[\w #]+\??(?:: (?:string|number|boolean)|(?:: | = new )\w*Logger.*| = (?:[\w.]+|'.*'))")
MEMBERS = {"method_definition", "public_field_definition"}


class Class:
    def __init__(self, file: File, node: Node) -> None:
        self.file = file
        self.node = node
        self.name = name_of(node) or "default"
        self.is_abstract = node.type == "abstract_class_declaration"
        self.is_generic = field(node, "type_parameters") is not None
        self.extends = heritage(node, "extends_clause")
        self.implements = heritage(node, "implements_clause")
        self.decorators = {decorator_name(decorator): decorator for decorator in decorators_of(node)}
        self.is_provider = not PROVIDERS.isdisjoint(self.decorators)
        self.is_stand_in = bool(STAND_IN.search(self.name))
        self.members: dict[str, Node] = {}  # with the constructor's `private readonly` parameters
        self.statics: dict[str, Node] = {}
        self.setters: dict[str, Node] = {}
        self.getters: set[Node] = set()
        self.decorated: dict[Node, list[Node]] = {}  # each method's decorators
        self._read_members()

    def _read_members(self) -> None:
        decorators: list[Node] = []
        data = self.file.data
        for member in children(field(self.node, "body")):
            kind = member.type
            if kind == "decorator":
                decorators.append(member)
                continue
            if decorators:
                self.decorated[member] = decorators
                decorators = []
            name = member.child_by_field_name("name")
            if name is None or kind not in MEMBERS:
                continue
            word = data[name.start_byte : name.end_byte].decode(errors="replace")
            modifiers = data[member.start_byte : name.start_byte].rpartition(b")")[2].split()  # less its decorators
            if b"get" in modifiers:
                self.getters.add(member)
            if b"set" in modifiers:
                self.setters[word] = member
            elif b"static" in modifiers:
                self.statics[word] = member
            elif b"abstract" not in modifiers:
                self.members[word] = member
        for parameter in children(field(self.members.get("constructor"), "parameters")):
            if is_parameter_property(parameter):
                self.members[text(field(parameter, "pattern"))] = parameter

    @cached_property
    def calling_fields(self) -> dict[str, Node]:
        """Those whose initialiser may call something as an object is made."""
        fields = {name: member for name, member in self.members.items() if member.type == "public_field_definition"}
        return {name: member for name, member in fields.items() if "(" in text(field(member, "value"))}

    @cached_property
    def is_data(self) -> bool:
        """An entity or a DTO. It is a value, where a helper such as a cache has state of its own."""
        if not ENTITIES.isdisjoint(self.decorators):
            return True
        methods = [name for name, member in self.members.items() if member.type == "method_definition"]
        return methods in ([], ["constructor"]) and not self.extends

    @cached_property
    def has_state(self) -> bool:
        """Whether anything in it can change after it is made. A logger has only its name."""
        for name, member in self.members.items():
            if member.type == "method_definition":
                if name != "constructor" and ASSIGNS_FIELD.search(self.file.data, *member.byte_range):
                    return True
            elif not PLAIN_FIELD.fullmatch(self.file.data, *member.byte_range):
                return True
        return bool(self.extends)

    @cached_property
    def opens_connection(self) -> bool:
        return bool(OPENS_CONNECTION.search(self.file.data, *self.node.byte_range))
