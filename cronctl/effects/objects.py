"""Classes, what extends them, and the objects that stand for their instances."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from tree_sitter import Node

from cronctl.effects.classes import Class
from cronctl.effects.graph import Spot, StateCell
from cronctl.effects.imports import Imports
from cronctl.effects.values import (
    NOTHING,
    UNKNOWN,
    ClassInstance,
    Held,
    Value,
    bare,
    one_of,
)
from cronctl.source.search import paths_holding
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    children,
    field,
    name_of,
    text,
)

IMPLEMENTS = re.compile(rb"implements\s+([^{]+)")
WORD = re.compile(rb"[\w$]+")
MAX_OWNER_DEPTH = 3
MAX_HELPER_MEMBERS = 25  # a larger class is a client or a service, and its objects count as one

# An initialiser's value, given its file, `this` and the class that it is written in.
Evaluate = Callable[[File, Node, Value, Class | None], Value]


class Objects:
    def __init__(self, imports: Imports, evaluate: Evaluate) -> None:
        self.program = imports.program
        self.imports = imports
        self._evaluate = evaluate
        self._classes: dict[Node, Class] = {}
        self._bases: dict[Class, Value] = {}
        self._subtypes: dict[Node, list[Class]] = {}
        self._instances: dict[tuple[Class, StateCell | None, bool, bool], ClassInstance] = {}
        self._owners: dict[Class, StateCell] = {}

    def class_at(self, file: File, node: Node) -> Class:
        if node not in self._classes:
            self._classes[node] = Class(file, node)
        return self._classes[node]

    def classes_in(self, file: File) -> Iterator[Class]:
        for statement in file.root.named_children:
            node = statement.child_by_field_name("declaration") or statement
            if node.type in CLASSES:
                yield self.class_at(file, node)

    def base(self, cls: Class) -> Value:
        """What it extends: a class of the project, something foreign, or NOTHING."""
        if cls not in self._bases:
            self._bases[cls] = NOTHING
            extended = field(cls.extends, "value")
            if extended:
                base = bare(self._evaluate(cls.file, extended, UNKNOWN, None))
                if type(base) is not ClassInstance or cls not in self.lineage(base.cls):
                    self._bases[cls] = base
        return self._bases[cls]

    def lineage(self, cls: Class) -> list[Class]:
        """The class, and then those that it extends."""
        base = self.base(cls)
        if type(base) is ClassInstance:
            return [cls, *self.lineage(base.cls)]
        return [cls]

    @cached_property
    def _implementers(self) -> dict[bytes, list[str]]:
        found = defaultdict(list)
        for path in paths_holding(self.program.sources, b"implements"):
            for word in set(WORD.findall(b" ".join(IMPLEMENTS.findall(self.program.sources[path])))):
                found[word].append(path)
        return found

    def subtypes(self, file: File, declaration: Node) -> list[Class]:
        """Every class that extends or implements a class or an interface, at any distance, less mocks."""
        if declaration not in self._subtypes:
            self._subtypes[declaration] = []
            name = name_of(declaration)
            files = self.program.may_extend(file.path, name)
            files += self.program.files(self._implementers.get(name.encode(), ()))
            found = []
            for candidate in dict.fromkeys(files):
                for cls in self.classes_in(candidate):
                    if not cls.is_stand_in and declaration in self._parents(cls):
                        found += [cls, *self.subtypes(cls.file, cls.node)]
            self._subtypes[declaration] = list(dict.fromkeys(found))
        return self._subtypes[declaration]

    def _parents(self, cls: Class) -> Iterator[Node]:
        base = self.base(cls)
        if type(base) is ClassInstance:
            yield base.cls.node
        for implemented in children(cls.implements):
            found = self.imports.find_type(cls.file, name_of(implemented) or text(implemented))
            if isinstance(found, tuple):
                yield found[1]

    def instance(
        self, cls: Class, owner: StateCell | None, may_be_subclass: bool, is_static: bool = False
    ) -> ClassInstance:
        key = (cls, owner, may_be_subclass, is_static)
        if key not in self._instances:
            self._instances[key] = ClassInstance(cls, owner, may_be_subclass, is_static=is_static)
        return self._instances[key]

    def singleton(self, cls: Class) -> ClassInstance:
        return self.instance(cls, self._owner(cls), False)

    def static(self, cls: Class) -> ClassInstance:
        return self.instance(cls, self._owner(cls), False, is_static=True)

    def new(self, cls: Class, arguments: tuple[Value, ...]) -> ClassInstance:
        if cls.is_provider:
            return self.singleton(cls)
        if arguments:
            return ClassInstance(cls, None, False, arguments)
        return self.instance(cls, None, False)

    def any_instance(self, cls: Class, arguments: tuple[Value, ...]) -> Value:
        """A declared type stands for its subclasses too, which covers registries of strategies."""
        subtypes = self.subtypes(cls.file, cls.node)
        if cls.is_provider or (cls.is_abstract and any(subtype.is_provider for subtype in subtypes)):
            return one_of([self.singleton(one) for one in (cls, *subtypes) if not one.is_abstract] or [UNKNOWN])
        if arguments:
            return ClassInstance(cls, None, bool(subtypes), arguments)
        return self.instance(cls, None, bool(subtypes))

    def _owner(self, cls: Class) -> StateCell | None:
        if cls.is_stand_in:
            return None
        if cls not in self._owners:
            self._owners[cls] = StateCell(cls.name, Spot(cls.file.path, cls.node))
        return self._owners[cls]

    def hold(self, value: Value, state: StateCell) -> Value:
        if type(value) is Held:  # another name for the same state
            return value
        return Held(self._owned(value, state), state, is_whole=True)

    def _owned(self, value: Value, state: StateCell) -> Value:
        """A helper such as a cache takes its owner's name, so that fifty uses of one class are fifty caches."""
        if type(value) is not ClassInstance or value.owner or value.cls.is_data or value.cls.is_stand_in:
            return value
        if state.name.count(".") >= MAX_OWNER_DEPTH or not value.cls.has_state:
            return value
        if sum(len(cls.members) for cls in self.lineage(value.cls)) > MAX_HELPER_MEMBERS:
            return self.instance(value.cls, self._owner(self.lineage(value.cls)[-1]), value.may_be_subclass)
        return ClassInstance(value.cls, state, value.may_be_subclass, value.arguments)
