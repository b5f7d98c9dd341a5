"""What a call into a package does, by the table of libraries or else by its name."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cronctl.effects import guards, libraries
from cronctl.effects.graph import JobGuard, Kind, Spot
from cronctl.effects.libraries import CACHE, DATABASE, KnownLibrary, library_of
from cronctl.effects.values import (
    PLAIN,
    SETTING,
    UNKNOWN,
    Claim,
    ClassInstance,
    Foreign,
    Function,
    LockRows,
    Many,
    ObjectLiteral,
    Text,
    Value,
    bare,
)
from cronctl.source.typescript.lang.syntax import text

ONE_ENTITY = re.compile(r"findOne|getOne|create$")
ENTITIES = re.compile(r"find(?:By)?$|getMany")
WRITING_STAGE = re.compile(r"\$(?:out|merge)\b")  # of MongoDB's aggregation
NO_RESULT_OBJECT = re.compile(r"find\w+And|\$executeRaw|oneOrNone")  # they give a count, or null for no row
STATEMENT_BUILDERS = ("sql", "raw", "Sql")
LOCKING_READS = libraries.words("forUpdate for skipLocked setLock setOnLocked findAll findOne find")


class CallOutcome(NamedTuple):
    result: Value
    kind: Kind | None = None
    what: str = ""
    takes: JobGuard | None = None
    holds: bool = False  # `takes` is in force from here on, with no test of the result
    releases: str = ""  # the key of a lock


class Sharing(NamedTuple):
    """What stays in one process by default, and the project has given an adapter or a store."""

    sockets: bool
    cache: bool


def judge(function: Foreign, arguments: Sequence[Value], spot: Spot, sharing: Sharing) -> CallOutcome:
    library = library_of(function)
    method = function.names[-1] if function.names else "()"
    if library is None:
        return _by_name(function, method, arguments)
    if library.otherwise == "instrument":
        return CallOutcome(function, Kind.MEASURE if method in library.measures else None, "measures this process")
    if function.package == "@nestjs/common" and method[0].isupper():  # Inject(Redis)(target, 'redis')
        return CallOutcome(function)
    if method == "gql" and arguments:
        return CallOutcome(arguments[0])
    if function.package == SETTING.package:
        return _setting(function, method)
    if library.otherwise != "unfollowed":
        return CallOutcome(PLAIN)
    if len(function.names) == 1 and (function.is_object or method in ("fetch", "default")):
        method = "()"  # knex('users'), axios({ ... })
    if library.what == "Redis":
        method = method.lower()  # node-redis has hSet for hset
    if method in library.pushes:
        if sharing.sockets and function.package != "ws":
            return CallOutcome(PLAIN, Kind.WRITE, "pushes to the sockets of every process, through an adapter")
        return CallOutcome(PLAIN, Kind.PUSH, "pushes to this process's sockets")
    if library.what == CACHE and method in library.writes and not sharing.cache:
        return CallOutcome(
            PLAIN, Kind.UNFOLLOWED, "no store was found for this cache, so each process may have its own"
        )
    return _by_table(library, function, method, arguments, spot)


def _setting(function: Foreign, method: str) -> CallOutcome:
    """`config.get('a')` is mostly text, but a configuration may hold a client too."""
    if not function.is_result:
        return CallOutcome(SETTING if method in ("get", "getOrThrow") else PLAIN)
    if method in libraries.BUILT_IN:
        return CallOutcome(SETTING)
    return CallOutcome(UNKNOWN, Kind.UNFOLLOWED, "it comes from the configuration, and its type is not known")


def _by_table(
    library: KnownLibrary, function: Foreign, method: str, arguments: Sequence[Value], spot: Spot
) -> CallOutcome:
    result = Foreign(function.package, function.names, function.arguments, is_result=True, is_object=True)
    writes = f"writes to {library.what}"
    if method in library.locks:
        lock = JobGuard("a Redis lock", spot, guards.LOCK_LIMIT, guards.REDLOCK_KEY, is_scoped=method == "using")
        if ".catch(" in guards.whole_chain(spot)[len(text(spot.node)) :]:  # it goes on without the lock
            return CallOutcome(Claim(lock), Kind.WRITE, "takes a lock", lock)
        return CallOutcome(PLAIN, Kind.WRITE, "takes a lock", lock, holds=True)
    if library.locks and method in libraries.RELEASES:
        return CallOutcome(PLAIN, releases=guards.REDLOCK_KEY)
    if library.what == "Redis" and method in ("del", "unlink"):
        return CallOutcome(result, Kind.WRITE, writes, releases=guards.key_in(spot.node))
    if method in library.enqueues and arguments:
        if any(map(guards.fixed_job_id, _job_options(method, arguments))):
            return CallOutcome(result, Kind.WRITE, writes, JobGuard(guards.JOB_ID, spot, guards.JOB_ID_LIMIT))
        return CallOutcome(result, Kind.WRITE, writes)
    if method in library.writes:
        claim = guards.redis_claim(method, spot)
        if library.what == DATABASE:
            claim = guards.database_claim(spot)
        if claim is None:
            return CallOutcome(result, Kind.WRITE, writes)
        return CallOutcome(Claim(claim, is_object=_gives_object(library, method, spot)), Kind.WRITE, writes, claim)
    if method == "aggregate" and WRITING_STAGE.search(text(spot.node)):
        return CallOutcome(result, Kind.WRITE, writes)
    if method in library.sql and arguments:
        return run_statement(arguments[0], method, result, spot)
    if method in library.unsure:
        return _request(library, method, arguments, spot)
    if library.what == DATABASE and method in LOCKING_READS:
        guard = guards.waiting_guard(method + text(spot.node.child_by_field_name("arguments")), spot)
        if guard:
            return CallOutcome(result, Kind.WRITE, "locks rows", guard, holds=True)
    is_step = function.is_result and library.what == DATABASE and libraries.QUERY_STEP.match(method)
    if method in library.reads or is_step or _is_read(method) or method in libraries.BUILT_IN:
        return CallOutcome(_rows(function, method) or result)
    return CallOutcome(UNKNOWN, Kind.UNFOLLOWED, f"cronctl does not know this method of {function.package}")


def _gives_object(library: KnownLibrary, method: str, spot: Spot) -> bool:
    """Whether a write's result is true even where it changed no row, as `{ affected: 0 }` and `[]` are."""
    chain = guards.whole_chain(spot)
    if "knex" in library.packages.split():
        return ".returning(" in chain
    if ".returning" in chain and ".executeTakeFirst(" in chain:  # Kysely
        return False
    return library.what == DATABASE and not NO_RESULT_OBJECT.match(method)


def _job_options(method: str, arguments: Sequence[Value]) -> Sequence[Value]:
    if method == "addBulk":
        return arguments
    if type(arguments[0]) is ObjectLiteral:  # Bull needs no name
        return arguments[1:]
    return arguments[2:]


def _rows(function: Foreign, method: str) -> Value | None:
    """The entities that `Repository<Order>` finds, whose own methods can then be followed."""
    if function.package != "typeorm" or not function.arguments or type(function.arguments[0]) is not ClassInstance:
        return None
    if ONE_ENTITY.match(method):
        return function.arguments[0]
    if ENTITIES.match(method):
        return Many(function.arguments[0])
    return None


def run_statement(argument: Value, method: str, result: Value, spot: Spot) -> CallOutcome:
    statement = bare(argument)
    if type(statement) is ObjectLiteral:  # query({ text: 'SELECT 1' })
        statement = next(
            (statement.members[key] for key in ("text", "sql", "query") if key in statement.members), PLAIN
        )
    if type(statement) in (Claim, LockRows) or (type(statement) is Foreign and statement.is_result):
        return CallOutcome(statement)  # execute(sql`...`), which was judged where it was built
    if type(statement) is not Text:
        return CallOutcome(result, Kind.UNFOLLOWED, "its SQL is built elsewhere")
    writes = guards.sql_writes(statement.text)
    if writes is None:
        if method in STATEMENT_BUILDERS and not guards.is_sql(statement):  # sql`count(*)`
            return CallOutcome(statement)
        return CallOutcome(result, Kind.UNFOLLOWED, "its SQL may write")
    waiting = guards.waiting_guard(statement.text, spot)
    if waiting:
        return CallOutcome(result, Kind.WRITE, "takes a lock", waiting, holds=True)
    claim = guards.sql_claim(statement.text, spot)
    if claim:
        if writes:
            result = Claim(claim, is_object=not NO_RESULT_OBJECT.match(method))
            return CallOutcome(result, Kind.WRITE, f"writes to {DATABASE}", claim)
        return CallOutcome(LockRows(claim), Kind.WRITE, "takes a lock", claim)
    if writes:
        return CallOutcome(result, Kind.WRITE, f"writes to {DATABASE}")
    if guards.UNLOCK.search(statement.text):
        return CallOutcome(result, releases=guards.ADVISORY_KEY)
    return CallOutcome(result)


def _request(library: KnownLibrary, method: str, arguments: Sequence[Value], spot: Spot) -> CallOutcome:
    """JSON-RPC and GraphQL read by POST, so only the other methods tell."""
    if library.what == "Redis":
        return CallOutcome(PLAIN, Kind.UNFOLLOWED, "a Redis script or raw command may write")
    if arguments and guards.is_graphql(bare(arguments[0])):
        if guards.is_mutation(bare(arguments[0])):
            return CallOutcome(PLAIN, Kind.WRITE, f"writes to {library.what}")
        return CallOutcome(PLAIN)
    verb: str | None = "POST"
    if method != "post":
        verb = _http_verb(method, [bare(argument) for argument in arguments])
    if verb in ("GET", "HEAD"):
        return CallOutcome(PLAIN)
    if verb in ("PUT", "PATCH", "DELETE"):
        return CallOutcome(PLAIN, Kind.WRITE, f"writes to {library.what}")
    return CallOutcome(PLAIN, Kind.UNFOLLOWED, f"{'a POST' if verb == 'POST' else 'the request'} may read or write")


def _http_verb(method: str, arguments: list[Value]) -> str | None:
    """Of `fetch(url)`, `fetch(url, { method })` and `request({ method })`."""
    if not arguments:
        return None
    options = arguments[-1]
    if type(options) is ObjectLiteral:
        verb = options.members.get("method")
        if type(verb) is Text:
            return verb.text.upper()
        return "GET" if verb is None and b"..." not in (options.node.text or b"") else None
    is_setting = type(options) is Foreign and options.package == SETTING.package
    is_only_url = len(arguments) == 1 and (type(options) is Text or options is PLAIN or is_setting)
    return "GET" if is_only_url and method != "request" else None


def _is_read(method: str) -> bool:
    return bool(libraries.READ_NAME.match(method)) and not libraries.ALSO_WRITES.search(method)


def _is_read_command(command: Value) -> bool:
    return type(command) is Foreign and any(map(libraries.READ_COMMAND.match, command.names))


def _by_name(function: Foreign, method: str, arguments: Sequence[Value]) -> CallOutcome:
    owner = " ".join(function.names[:-1])
    result = Foreign(function.package, function.names, is_object=True)
    if libraries.LOGGER_TYPE.search(owner) and not libraries.WRITE_NAME.match(method):
        return CallOutcome(PLAIN)
    if libraries.METRICS_TYPE.search(owner):
        return CallOutcome(PLAIN, Kind.MEASURE, "sets a metric of this process")
    wraps_work = any(type(argument) is Function for argument in arguments)  # else it may be accounts.lock(id)
    if libraries.LOCK_NAME.match(method) and wraps_work:
        return CallOutcome(UNKNOWN, Kind.UNSEEN_LOCK, unseen_lock(function))
    if method == "send" and arguments and _is_read_command(arguments[0]):
        return CallOutcome(PLAIN)
    is_store = libraries.STORE_TYPE.search(owner + function.package.title())
    if is_store and libraries.READ_THROUGH.match(method):
        return CallOutcome(UNKNOWN)
    if _is_read(method) or (method in libraries.BUILT_IN and method not in libraries.MUTATING):
        return CallOutcome(Foreign(function.package, function.names, is_result=True, is_object=True))
    if owner and libraries.COMPUTING.search(f"{function.names[0]}.{method}"):
        return CallOutcome(result)
    if owner and (libraries.WRITE_NAME.match(method) or (is_store and libraries.STORE_WRITE.match(method))):
        return CallOutcome(result, Kind.WRITE, f"writes through {function.package}, going by its name")
    return CallOutcome(result, Kind.UNFOLLOWED, f"cronctl does not know {function.package}")


def unseen_lock(function: Foreign) -> str:
    return f"a lock from {function.package}, whose source is absent; it may hold in one process only"
