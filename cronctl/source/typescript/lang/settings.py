"""The default that a schema gives a variable: zod's, Joi's, envalid's and the like."""

import re

from tree_sitter import Node

from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import (
    argument_nodes,
    called_name,
    children,
    field,
    first_child,
    is_a,
    key_of,
    receiver,
    text,
)
from cronctl.source.typescript.lang.values import Expression

CHANGES_THE_VALUE = {"transform", "pipe", "custom", "preprocess"}


def declared_default(program: Program, user: File, variable: str) -> Expression | None:
    """Only where the schemas agree. Those of the user's own package come first."""
    if not variable.isupper():
        return None
    entry = re.compile(rb"%b\s*:\s*[\w$]+\s*[.(]" % re.escape(variable.encode()))
    paths = [path for path in program.words.paths(variable) if entry.search(program.data(path))]
    unit = program.packages.unit
    paths = [path for path in paths if unit(path) == unit(user.path)] or paths
    defaults = {}
    for file in program.files(paths):
        for key in file.occurrences(variable):
            default = _default_in(field(key.parent, "value"))
            if default and field(key.parent, "key") == key:
                defaults[text(default)] = Expression(file, default)
    if len(defaults) != 1:
        return None
    return defaults.popitem()[1]


def _default_in(schema: Node | None) -> Node | None:
    default = None
    while schema and schema.type == "call_expression":
        if called_name(schema) in CHANGES_THE_VALUE:
            return None
        if called_name(schema) == "default":  # z.coerce.number().default(5)
            default = default or first_child(field(schema, "arguments"))
        for options in argument_nodes(schema):  # num({ default: 5 })
            pairs = [pair for pair in children(options) if is_a(pair, "pair") and key_of(pair) == "default"]
            if pairs:
                default = default or field(pairs[0], "value")
        schema = receiver(schema)
    return default
