"""A name for a job that is given none, so that its row can be told from its neighbours."""

import re

from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.syntax import (
    FUNCTIONS,
    argument_nodes,
    callee,
    field,
    key_of,
    name_of,
    text,
    unwrap,
)
from cronctl.source.typescript.lang.values import Declaration, Expression, Record, Value
from cronctl.source.typescript.registries.work import without_bind

NAME_PARAMETER = re.compile(r"(?i)(?:job|task)?(?:id|name|label|key)")
NAMING_KEYS = ("id", "name", "key", "label")
JOB_NAME = re.compile(r"[A-Za-z][\w.:-]*")  # and not `5m`, `@daily` or `Europe/Berlin`
SETTING = re.compile(r"(?i:env|config|setting|option|interval|cron|schedule)|^[A-Z_]+$")  # config.syncAt
LOGGERS = ("console.", "log", "this.log", "debug")


def name_in_scope(call: Expression) -> Expression | None:
    """The parameter or loop variable, such as `id`, that a registry's callers name their job with."""
    file = call.file
    for outer in file.ancestors(call.node):
        if outer.type in (*FUNCTIONS, "for_in_statement"):
            for name in filter(NAME_PARAMETER.fullmatch, file.scope(outer)):
                return call.at(next(file.occurrences(name, outer)))
    return None


def defined_name(evaluator: Evaluator, place: Expression) -> str | None:
    """`tidy`, for the entry `{ id: 'tidy' }` and for the call `addJob({ id: 'tidy' })`."""
    definition = place if place.node.type == "object" else place.argument(0)
    if definition is None or definition.node.type != "object":
        return None
    names = (evaluator.resolve(definition, key) for key in NAMING_KEYS)
    return next((name for name in names if isinstance(name, str)), None)


def telling_name(evaluator: Evaluator, place: Expression, handler: Value) -> str | None:
    holder = place.node.parent or place.node
    if holder.type == "pair" and holder.parent:  # { id: 'tidy', job: scheduleJob(...) }
        return defined_name(evaluator, place._replace(node=holder.parent)) or key_of(holder)
    if holder.type in ("variable_declarator", "assignment_expression"):  # const tidy = scheduleJob(...)
        name = text(field(holder, "name") or field(holder, "left")).rpartition(".")[2]
        if name not in ("job", "task", "cron"):
            return name
    if isinstance(handler, Declaration) and handler.node.type in FUNCTIONS and not _only_forwards(handler):
        return name_of(handler.node) or name_of(handler.node.parent) or _first_call(handler)
    return _named_by_argument(evaluator, place)


def _only_forwards(handler: Declaration) -> bool:
    """A helper's own `() => callback()`, which is the same for all its jobs."""
    call = unwrap(field(handler.node, "body"))
    function = callee(call) if call else None
    if not function or function.type != "identifier":
        return False
    variable = handler.file.lookup(function)
    return variable is not None and variable.kind == "parameter"


def _named_by_argument(evaluator: Evaluator, call: Expression) -> str | None:
    """`tidy` for `add('tidy', 5, run)` or `add(5, locked('tidy', run))`, and `mail.send` for `add(5, mail.send)`."""
    arguments = [call._replace(node=without_bind(node)) for node in argument_nodes(call.node)]
    for argument in arguments:
        if argument.node.type == "string" and JOB_NAME.fullmatch(text(argument.node)[1:-1]):
            return text(argument.node)[1:-1]
    for argument in reversed(arguments):
        if argument.node.type == "call_expression":
            name = _named_by_argument(evaluator, argument)
            if name:
                return name
        is_name = argument.node.type in ("identifier", "member_expression") and not SETTING.search(text(argument.node))
        if is_name and not isinstance(evaluator.resolve(argument), str | float | Record):
            return text(argument.node).removeprefix("this.")
    return None


def _first_call(handler: Declaration) -> str | None:
    """`orders.tidy`, for `() => { log('tidying'); orders.tidy(); }`."""
    for call in handler.file.descendants(handler.node, {"call_expression"}):
        name = text(callee(call))
        if name.replace(".", "_").isidentifier() and not name.lower().startswith(LOGGERS):
            return name.removeprefix("this.")
    return None
