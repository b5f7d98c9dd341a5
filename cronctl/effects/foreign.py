"""What a call into a package does, by the table of libraries or else by its name."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cronctl.effects import guards, libraries
from cronctl.effects.graph import Guard, Kind, Spot
from cronctl.effects.libraries import CACHE, DATABASE, Library, library_of
from cronctl.effects.values import (
    PLAIN,
    SETTING,
    UNKNOWN,
    Claim,
    Foreign,
    Function,
    Instance,
    LockRows,
    Many,
    Record,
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


class Outcome(NamedTuple):
    result: Value
    kind: Kind | None = None
    what: str = ""
    takes: Guard | None = None
    holds: bool = False  # `takes` is in force from here on, with no test of the result
    releases: str = ""  # the key of a lock


class Sharing(NamedTuple):
    """What stays in one process by default, and the project has given an adapter or a store."""

    sockets: bool
    cache: bool


def judge(function: Foreign, arguments: Sequence[Value], spot: Spot, sharing: Sharing) -> Outcome:
    library = library_of(function)
    method = function.names[-1] if function.names else "()"
    if library is None:
        return _by_name(function, method, arguments)
    if library.otherwise == "instrument":
        return Outcome(function, Kind.MEASURE if method in library.measures else None, "measures this process")
    if function.package == "@nestjs/common" and method[0].isupper():  # Inject(Redis)(target, 'redis')
        return Outcome(function)
    if method == "gql" and arguments:
        return Outcome(arguments[0])
    if function.package == SETTING.package:
        return _setting(function, method)
    if library.otherwise != "unfollowed":
        return Outcome(PLAIN)
    if len(function.names) == 1 and (function.is_object or method in ("fetch", "default")):
        method = "()"  # knex('users'), axios({ ... })
    if library.what == "Redis":
        method = method.lower()  # node-redis has hSet for hset
    if method in library.pushes:
        if sharing.sockets and function.package != "ws":
            return Outcome(PLAIN, Kind.WRITE, "pushes to the sockets of every process, through an adapter")
        return Outcome(PLAIN, Kind.PUSH, "pushes to this process's sockets")
    if library.what == CACHE and method in library.writes and not sharing.cache:
        return Outcome(PLAIN, Kind.UNFOLLOWED, "no store was found for this cache, so each process may have its own")
    return _by_table(library, function, method, arguments, spot)


def _setting(function: Foreign, method: str) -> Outcome:
    """`config.get('a')` is mostly text, but a configuration may hold a client too."""
    if not function.is_result:
        return Outcome(SETTING if method in ("get", "getOrThrow") else PLAIN)
    if method in libraries.BUILT_IN:
        return Outcome(SETTING)
    return Outcome(UNKNOWN, Kind.UNFOLLOWED, "it comes from the configuration, and its type is not known")


def _by_table(library: Library, function: Foreign, method: str, arguments: Sequence[Value], spot: Spot) -> Outcome:
    result = Foreign(function.package, function.names, function.arguments, is_result=True, is_object=True)
    writes = f"writes to {library.what}"
    if method in library.locks:
        lock = Guard("a Redis lock", spot, guards.LOCK_LIMIT, guards.REDLOCK_KEY, is_scoped=method == "using")
        if ".catch(" in guards.whole_chain(spot)[len(text(spot.node)) :]:  # it goes on without the lock
            return Outcome(Claim(lock), Kind.WRITE, "takes a lock", lock)
        return Outcome(PLAIN, Kind.WRITE, "takes a lock", lock, holds=True)
    if library.locks and method in libraries.RELEASES:
        return Outcome(PLAIN, releases=guards.REDLOCK_KEY)
    if library.what == "Redis" and method in ("del", "unlink"):
        return Outcome(result, Kind.WRITE, writes, releases=guards.key_in(spot.node))
    if method in library.enqueues and arguments:
        if any(map(guards.fixed_job_id, _job_options(method, arguments))):
            return Outcome(result, Kind.WRITE, writes, Guard(guards.JOB_ID, spot, guards.JOB_ID_LIMIT))
        return Outcome(result, Kind.WRITE, writes)
    if method in library.writes:
        claim = guards.redis_claim(method, spot)
        if library.what == DATABASE:
            claim = guards.database_claim(spot)
        if claim is None:
            return Outcome(result, Kind.WRITE, writes)
        return Outcome(Claim(claim, is_object=_gives_object(library, method, spot)), Kind.WRITE, writes, claim)
    if method == "aggregate" and WRITING_STAGE.search(text(spot.node)):
        return Outcome(result, Kind.WRITE, writes)
    if method in library.sql and arguments:
        return run_statement(arguments[0], method, result, spot)
    if method in library.unsure:
        return _request(library, method, arguments, spot)
    if library.what == DATABASE and method in LOCKING_READS:
        guard = guards.waiting_guard(method + text(spot.node.child_by_field_name("arguments")), spot)
        if guard:
            return Outcome(result, Kind.WRITE, "locks rows", guard, holds=True)
    is_step = function.is_result and library.what == DATABASE and libraries.QUERY_STEP.match(method)
    if method in library.reads or is_step or _is_read(method) or method in libraries.BUILT_IN:
        return Outcome(_rows(function, method) or result)
    return Outcome(UNKNOWN, Kind.UNFOLLOWED, f"cronctl does not know this method of {function.package}")


def _gives_object(library: Library, method: str, spot: Spot) -> bool:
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
    if type(arguments[0]) is Record:  # Bull needs no name
        return arguments[1:]
    return arguments[2:]


def _rows(function: Foreign, method: str) -> Value | None:
    """The entities that `Repository<Order>` finds, whose own methods can then be followed."""
    if function.package != "typeorm" or not function.arguments or type(function.arguments[0]) is not Instance:
        return None
    if ONE_ENTITY.match(method):
        return function.arguments[0]
    if ENTITIES.match(method):
        return Many(function.arguments[0])
    return None


def run_statement(argument: Value, method: str, result: Value, spot: Spot) -> Outcome:
    statement = bare(argument)
    if type(statement) is Record:  # query({ text: 'SELECT 1' })
        statement = next(
            (statement.members[key] for key in ("text", "sql", "query") if key in statement.members), PLAIN
        )
    if type(statement) in (Claim, LockRows) or (type(statement) is Foreign and statement.is_result):
        return Outcome(statement)  # execute(sql`...`), which was judged where it was built
    if type(statement) is not Text:
        return Outcome(result, Kind.UNFOLLOWED, "its SQL is built elsewhere")
    writes = guards.sql_writes(statement.text)
    if writes is None:
        if method in STATEMENT_BUILDERS and not guards.is_sql(statement):  # sql`count(*)`
            return Outcome(statement)
        return Outcome(result, Kind.UNFOLLOWED, "its SQL may write")
    waiting = guards.waiting_guard(statement.text, spot)
    if waiting:
        return Outcome(result, Kind.WRITE, "takes a lock", waiting, holds=True)
    claim = guards.sql_claim(statement.text, spot)
    if claim:
        if writes:
            result = Claim(claim, is_object=not NO_RESULT_OBJECT.match(method))
            return Outcome(result, Kind.WRITE, f"writes to {DATABASE}", claim)
        return Outcome(LockRows(claim), Kind.WRITE, "takes a lock", claim)
    if writes:
        return Outcome(result, Kind.WRITE, f"writes to {DATABASE}")
    if guards.UNLOCK.search(statement.text):
        return Outcome(result, releases=guards.ADVISORY_KEY)
    return Outcome(result)


def _request(library: Library, method: str, arguments: Sequence[Value], spot: Spot) -> Outcome:
    """JSON-RPC and GraphQL read by POST, so only the other methods tell."""
    if library.what == "Redis":
        return Outcome(PLAIN, Kind.UNFOLLOWED, "a Redis script or raw command may write")
    if arguments and guards.is_graphql(bare(arguments[0])):
        if guards.is_mutation(bare(arguments[0])):
            return Outcome(PLAIN, Kind.WRITE, f"writes to {library.what}")
        return Outcome(PLAIN)
    verb: str | None = "POST"
    if method != "post":
        verb = _http_verb(method, [bare(argument) for argument in arguments])
    if verb in ("GET", "HEAD"):
        return Outcome(PLAIN)
    if verb in ("PUT", "PATCH", "DELETE"):
        return Outcome(PLAIN, Kind.WRITE, f"writes to {library.what}")
    return Outcome(PLAIN, Kind.UNFOLLOWED, f"{'a POST' if verb == 'POST' else 'the request'} may read or write")


def _http_verb(method: str, arguments: list[Value]) -> str | None:
    """Of `fetch(url)`, `fetch(url, { method })` and `request({ method })`."""
    if not arguments:
        return None
    options = arguments[-1]
    if type(options) is Record:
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


def _by_name(function: Foreign, method: str, arguments: Sequence[Value]) -> Outcome:
    owner = " ".join(function.names[:-1])
    result = Foreign(function.package, function.names, is_object=True)
    if libraries.LOGGER_TYPE.search(owner) and not libraries.WRITE_NAME.match(method):
        return Outcome(PLAIN)
    if libraries.METRICS_TYPE.search(owner):
        return Outcome(PLAIN, Kind.MEASURE, "sets a metric of this process")
    wraps_work = any(type(argument) is Function for argument in arguments)  # else it may be accounts.lock(id)
    if libraries.LOCK_NAME.match(method) and wraps_work:
        return Outcome(UNKNOWN, Kind.UNSEEN_LOCK, unseen_lock(function))
    if method == "send" and arguments and _is_read_command(arguments[0]):
        return Outcome(PLAIN)
    is_store = libraries.STORE_TYPE.search(owner + function.package.title())
    if is_store and libraries.READ_THROUGH.match(method):
        return Outcome(UNKNOWN)
    if _is_read(method) or (method in libraries.BUILT_IN and method not in libraries.MUTATING):
        return Outcome(Foreign(function.package, function.names, is_result=True, is_object=True))
    if owner and libraries.COMPUTING.search(f"{function.names[0]}.{method}"):
        return Outcome(result)
    if owner and (libraries.WRITE_NAME.match(method) or (is_store and libraries.STORE_WRITE.match(method))):
        return Outcome(result, Kind.WRITE, f"writes through {function.package}, going by its name")
    return Outcome(result, Kind.UNFOLLOWED, f"cronctl does not know {function.package}")


def unseen_lock(function: Foreign) -> str:
    return f"a lock from {function.package}, whose source is absent; it may hold in one process only"
