"""A name for a job that is given none, so that its row can be told from its neighbours."""

from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.syntax import FUNCTIONS, callee, field, name_of, text
from cronctl.source.typescript.lang.values import Declaration, Expression, Record, Value

NAMING_KEYS = ("id", "name", "key", "label")
LOGGERS = ("console.", "log", "this.log", "debug")


def telling_name(evaluator: Evaluator, place: Expression, handler: Value) -> str | None:
    holder = place.node.parent or place.node
    record = evaluator.resolve(place) if place.node.type == "object" else None  # { id: 'tidy', at: '0 3 * * *' }
    if holder.type == "pair":  # { id: 'tidy', job: scheduleJob(...) }
        record = evaluator.resolve(place.at(holder.parent))
    for key in NAMING_KEYS:
        name = evaluator.resolve(record, key) if isinstance(record, Record) else None
        if isinstance(name, str):
            return name
    if holder.type in ("variable_declarator", "assignment_expression"):  # const tidy = scheduleJob(...)
        name = text(field(holder, "name") or field(holder, "left")).rpartition(".")[2]
        if name not in ("job", "task", "cron"):
            return name
    if isinstance(handler, Declaration) and handler.node.type in FUNCTIONS:
        return name_of(handler.node) or name_of(handler.node.parent) or _first_call(handler)
    return None


def _first_call(handler: Declaration) -> str | None:
    """`orders.tidy`, for `() => { log('tidying'); orders.tidy(); }`."""
    for call in handler.file.descendants(handler.node, {"call_expression"}):
        name = text(callee(call))
        if name.replace(".", "_").isidentifier() and not name.lower().startswith(LOGGERS):
            return name.removeprefix("this.")
    return None
