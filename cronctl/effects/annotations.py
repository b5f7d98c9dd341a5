"""The value that a type annotation stands for."""

from collections.abc import Callable

from tree_sitter import Node

from cronctl.effects.classes import Class
from cronctl.effects.imports import MAX_ALIAS_DEPTH, TYPE_DECLARATIONS
from cronctl.effects.libraries import PLAIN_TYPES
from cronctl.effects.objects import Evaluate, Objects
from cronctl.effects.values import (
    CALLBACK,
    NOTHING,
    PLAIN,
    UNKNOWN,
    ClassInstance,
    Foreign,
    Function,
    Many,
    Names,
    Shape,
    Value,
    bare,
    item_of,
    one_of,
)
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    children,
    field,
    first_child,
    name_of,
    text,
)

SAME_AS_ARGUMENT = {"Promise", "PromiseLike", "Awaited", "Partial", "Required", "Readonly", "NonNullable"}
SAME_AS_ARGUMENT |= {"Pick", "Omit", "Exclude", "Extract", "InstanceType"}
LISTS = {"Array", "ReadonlyArray", "Set", "ReadonlySet", "Iterable", "AsyncIterable", "AsyncGenerator", "Record"}
MAPS = {"Map", "ReadonlyMap", "WeakMap"}
WRAPPED_TYPES = {"type_annotation", "parenthesized_type", "readonly_type", "optional_type", "rest_type"}
PLAIN_TYPE_NODES = {"template_literal_type", "index_type_query", "type_predicate_annotation", "asserts_annotation"}


class Annotations:
    def __init__(
        self,
        objects: Objects,
        evaluate: Evaluate,
        member: Callable[[Value, str], Value],
        result_of: Callable[[Function], Value],
    ) -> None:
        """The functions serve `typeof db`, `Services['mail']` and `ReturnType<typeof connect>`."""
        self.objects = objects
        self.imports = objects.imports
        self._evaluate = evaluate
        self._member = member
        self._result_of = result_of
        self._types: dict[tuple[File, bytes], Value] = {}
        self._generics: dict[tuple[ClassInstance, Class], Names] = {}
        self._alias_depth = 0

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
                return bare(self._member(self.type(file, whole, generics), text(key)[1:-1]))
            return item_of(self.type(file, whole, generics))
        return PLAIN if kind in PLAIN_TYPE_NODES else UNKNOWN

    def type_arguments(self, file: File, node: Node | None, generics: Names) -> tuple[Value, ...]:
        return tuple([self.type(file, argument, generics) for argument in children(field(node, "type_arguments"))])

    def _named_type(self, file: File, name: str, arguments: tuple[Value, ...]) -> Value:
        found = None if name == "Promise" else self.imports.find_type(file, name)
        if found is None:
            return self._global_type(name, arguments)
        if isinstance(found, Foreign):
            return Foreign(found.package, found.names, arguments, is_object=True)
        home, node = found
        if node.type in CLASSES:
            return self.objects.any_instance(self.objects.class_at(home, node), arguments)
        if node.type not in TYPE_DECLARATIONS:
            return PLAIN  # an enum
        if self._alias_depth > MAX_ALIAS_DEPTH:
            return UNKNOWN
        self._alias_depth += 1
        value = self._aliased(home, node, self._bind(home, node, arguments))
        self._alias_depth -= 1
        return value

    def _aliased(self, file: File, node: Node, generics: Names) -> Value:
        implementers = [cls for cls in self.objects.subtypes(file, node) if not cls.is_abstract and not cls.is_data]
        if implementers:
            return one_of([self.objects.new(cls, ()) for cls in implementers])
        if node.type == "type_alias_declaration":
            return self.type(file, field(node, "value"), generics)
        extended = [base for part in children(node) if part.type == "extends_type_clause" for base in children(part)]
        return Shape(file, field(node, "body") or node, generics, [self.type(file, one, generics) for one in extended])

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

    def generics(self, this: Value, cls: Class | None) -> Names:
        """What the type parameters of `cls` stand for in an object of it or of a subclass."""
        if type(this) is not ClassInstance or cls is None or not cls.is_generic:
            return {}
        if (this, cls) not in self._generics:
            generics = self._generics[this, cls] = {}
            arguments = this.arguments
            for one in self.objects.lineage(this.cls):
                generics = self._bind(one.file, one.node, arguments)
                if one is cls:
                    break
                arguments = self.type_arguments(one.file, one.extends, generics)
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


def _stored_item(value: Value) -> Value:
    """A list of functions was filled elsewhere, so to call one is not to call back."""
    return UNKNOWN if value is CALLBACK else value
