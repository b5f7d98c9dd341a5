"""Which statements write, and which calls are locks or claims. A guard counts by what it does, never by its name."""

import re

from tree_sitter import Node

from cronctl.effects.graph import JobGuard, Routine, Spot
from cronctl.effects.values import Many, ObjectLiteral, Text, Value, bare
from cronctl.source.typescript.lang.syntax import (
    FUNCTIONS,
    argument_nodes,
    called_name,
    children,
    decorators_of,
    field,
    key_of,
    text,
)

LOCK_LIMIT = "A lock stops overlap. A quick job may release it in time for another process to repeat the tick."
WAIT_LIMIT = "This lock makes the other processes wait. Each then runs the job in its turn."
ROW_LOCK_LIMIT = "The rows are locked only until the transaction ends."
CLAIM_LIMIT = "A claim gives each row to one process. The job itself still starts in all of them."
JOB_ID = "a fixed job id"
JOB_ID_LIMIT = "The queue refuses the id only while it keeps the first job, so a quick one may be added again."
# Which of several such locks a release means is not worked out.
REDLOCK_KEY = "a Redis lock"
ADVISORY_KEY = "an advisory lock"

SQL_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
SQL_WRITE = re.compile(
    r"(?:^|[;()])\s*(?:insert|update|delete|merge|replace\s+into|truncate|create|alter|drop|refresh|vacuum|reindex"
    r"|analyze|notify)\s|^\s*select\s[^()']*\sinto\s",
    re.IGNORECASE,
)
SQL_READ = re.compile(r"[\s(]*(?:select|with|show|explain|values|begin|commit|rollback|set)\b", re.IGNORECASE)
SQL_OPEN_ENDED = re.compile(r"\s*with\b.*\)\s*\$\{[^}]*\}\s*$", re.I | re.S)  # WITH old AS (...) ${action}
# `SELECT purge_old()`: a function may do anything
SQL_FUNCTION = re.compile(r"\s*select\s+(?:\*\s+from\s+)?(?!distinct\b)([\w.]+)\s*\(", re.IGNORECASE)
HARMLESS_FUNCTION = re.compile(
    r"pg_(?!terminate|cancel|notify)|current_|date_|to_|jsonb?_|array_|string_agg|(?:get|release)_lock"
    r"|(?:now|version|count|sum|min|max|avg|coalesce|exists|cast|extract|round|lower|upper|date|unnest)$",
    re.IGNORECASE,
)
GRAPHQL = re.compile(r"\s*(?:(?:query|mutation)\b[^{]*)?\{\s*\w")
GRAPHQL_MUTATION = re.compile(r"^\s*mutation\b", re.MULTILINE)
TRY_LOCK = re.compile(r"pg_try_advisory_(?:xact_)?lock\s*\(|\bget_lock\s*\(", re.IGNORECASE)
WAITING_LOCK = re.compile(r"pg_advisory_(?:xact_)?lock\s*\(", re.IGNORECASE)
UNLOCK = re.compile(r"pg_advisory_unlock|\brelease_lock\s*\(", re.IGNORECASE)
SKIP_LOCKED = re.compile(r"skip[ _]?locked|pessimistic_partial_write", re.IGNORECASE)
# Outside a transaction, row locks end with their statement. TypeORM's `setLock` throws there.
# `db.transaction(`, `@Transactional(`, `{ transaction }`, `'BEGIN'`, `trx(`, `tx.query(` or `manager: EntityManager`
IN_TRANSACTION = re.compile(
    r"(?i:transaction\w*[(<]|[{,]\s*transaction\s*[:,}]|[.'\"`](?:begin|start transaction)\b)"
    r"|\b(?:tx|trx|transaction)(?:[(`]|\.\$?(?:query|execute|select|raw))|\b(?:transacting|setLock|pessimistic_\w+)\b"
    r"|\bmanager:"
)
ON_CONFLICT = re.compile(
    r"on conflict.*(?:do nothing|where)|insert ignore|orIgnore|doNothing|skipDuplicates", re.I | re.S
)
SET_NX = re.compile(r"""['"]NX['"]|\bNX: true""", re.IGNORECASE)
# `${Date.now()}` or randomUUID(), and not node.uuid
CHANGING_ID = re.compile(
    r"(?:now|new Date|random\w*|uuid\w*|nanoid|ulid|cuid|v[47]|hostname)\(|(?:dayjs|moment)\(\)|process\.pid", re.I
)
OWN_KEY = re.compile(r"process\.pid|hostname|random|uuid\w*\(", re.IGNORECASE)  # no other process asks for it
ID_OPTIONS = {"jobId", "deduplication"}
CHANGING = Text("${random()}")  # stands for an argument that differs from run to run
WORD = re.compile(r"[\w$]+")
RETURNED = re.compile(r"(?:\breturn\b|=>(?!\s*\{))([^;]*)")
DEFINITION = re.compile(r"(?:const|let) ([\w$]+)[^=;]*= ([^;]*)")

ASSIGNED = re.compile(r"(\w+)[\"`]?\s*[:=](?!>)")
SET_PART = re.compile(r"\b(?:set|data|update)\s*[(:]\s*\{(.*?)\}|\bset\s(.*?)\bwhere\b", re.IGNORECASE | re.DOTALL)
WHERE_PART = re.compile(r"where(.*?)(?:\breturning\b|\bdata:|\.set\(|\.update\(|$)", re.IGNORECASE | re.DOTALL)


def is_sql(value: Value) -> bool:
    return type(value) is Text and bool(SQL_READ.match(value.text) or SQL_WRITE.match(value.text)) and " " in value.text


def is_graphql(value: Value) -> bool:
    return type(value) is Text and bool(GRAPHQL.match(value.text))


def is_mutation(value: Value) -> bool:
    return type(value) is Text and bool(GRAPHQL_MUTATION.search(value.text))


def sql_writes(statement: str) -> bool | None:
    """None where the text does not tell."""
    statement = SQL_COMMENT.sub(" ", statement)
    if SQL_WRITE.search(statement):
        return True
    if SQL_OPEN_ENDED.match(statement):
        return None
    function = SQL_FUNCTION.match(statement)
    if function and not HARMLESS_FUNCTION.match(function[1]):
        return None
    return False if SQL_READ.match(statement) else None


def waiting_guard(code: str, spot: Spot) -> JobGuard | None:
    """One that holds with no test of its result."""
    if WAITING_LOCK.search(code):
        return JobGuard("an advisory lock", spot, WAIT_LIMIT, ADVISORY_KEY, is_scoped="_xact_" in code)
    if not SKIP_LOCKED.search(code):
        return None
    if sql_writes(code):  # UPDATE jobs SET taken = true WHERE id IN (SELECT ... SKIP LOCKED)
        return JobGuard("SKIP LOCKED", spot, CLAIM_LIMIT)
    if IN_TRANSACTION.search(_method_around(spot.node)):
        return JobGuard("SKIP LOCKED", spot, ROW_LOCK_LIMIT, is_scoped=True)
    return None


def _method_around(node: Node) -> str:
    """The text of the outermost function, with its decorators."""
    function = node
    while node.parent:
        node = node.parent
        if node.type in FUNCTIONS:
            function = node
    return " ".join(map(text, [*decorators_of(function), function]))


def sql_claim(statement: str, spot: Spot) -> JobGuard | None:
    """One that holds where its result is tested. `statement` may be a query builder's chain of calls."""
    if TRY_LOCK.search(statement):
        return JobGuard("an advisory lock", spot, LOCK_LIMIT, ADVISORY_KEY, is_scoped="_xact_" in statement)
    if ON_CONFLICT.search(statement):
        return JobGuard("an INSERT that only one process wins", spot, CLAIM_LIMIT)
    # UPDATE jobs SET status = 'taken' WHERE status = 'new': it changes what it tests
    assigned = {name for parts in SET_PART.findall(statement) for name in ASSIGNED.findall("".join(parts))}
    tested = set(re.findall(r"\w+", " ".join(WHERE_PART.findall(statement))))
    if assigned & tested:
        return JobGuard("a conditional UPDATE", spot, CLAIM_LIMIT)
    return None


def database_claim(spot: Spot) -> JobGuard | None:
    arguments = argument_nodes(spot.node)
    if "update" in called_name(spot.node).lower() and [node.type for node in arguments[:2]] == ["object", "object"]:
        # update({ id, status: 'new' }, { status: 'taken' })
        tested = {key_of(member) for member in children(arguments[0])}
        if tested & set(ASSIGNED.findall(text(arguments[1]))):
            return JobGuard("a conditional UPDATE", spot, CLAIM_LIMIT)
    return sql_claim(whole_chain(spot), spot)


def whole_chain(spot: Spot) -> str:
    """The text of `a.update().set().where()`, from any call in it."""
    node = spot.node
    parent = node.parent
    while parent and parent.type in ("member_expression", "call_expression"):
        node, parent = parent, parent.parent
    return text(node)


def redis_claim(method: str, spot: Spot) -> JobGuard | None:
    if method not in ("set", "setnx"):
        return None
    key, *options = [text(argument) for argument in argument_nodes(spot.node)] or [""]
    if OWN_KEY.search(key):
        return None
    if method == "setnx" or any(map(SET_NX.search, options)):
        return JobGuard("SET NX", spot, LOCK_LIMIT, key_in(spot.node))
    return None


def key_in(call: Node) -> str:
    return text(next(iter(argument_nodes(call)), None))


def key_for_caller(key: str, helper: Node, call: Node) -> str:
    """`lock:${name}` within `take(name)` is `lock:${'a'}` for the caller of `take('a')`."""
    parameters = [text(field(parameter, "pattern")) for parameter in children(field(helper, "parameters"))]
    given = dict(zip(parameters, map(text, argument_nodes(call)), strict=False))
    return WORD.sub(lambda word: given.get(word[0], word[0]), key)


def fixed_job_id(options: Value) -> ObjectLiteral | None:
    """The `{ jobId }` in a job's options, or in the `opts` of each of a list of jobs."""
    options = bare(options)
    if type(options) is Many:
        return fixed_job_id(options.item)
    if type(options) is not ObjectLiteral:
        return None
    if "opts" in options.members:
        return fixed_job_id(options.members["opts"])
    return options if options.has_fixed_id else None


def changes(code: str, routine: Routine, seen: set[Routine]) -> bool:
    """Goes from `jobId: id` to `const id = this.newId()`, and on to what `newId` returns."""
    used = set(WORD.findall(code))
    for name, value in reversed(DEFINITION.findall(text(routine.spot.node))):
        if name in used:
            code += " " + value
            used.update(WORD.findall(value))
    if CHANGING_ID.search(code):
        return True
    for call in routine.calls:
        if call.callee not in seen and text(call.node) in code:
            seen.add(call.callee)
            if changes(" ".join(RETURNED.findall(text(call.callee.spot.node))), call.callee, seen):
                return True
    return False
