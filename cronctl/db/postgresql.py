"""Connecting to PostgreSQL, directly or through a pooler, and reading its errors."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil, inf
from time import monotonic
from typing import Any, cast
from urllib.parse import quote, urlencode

import psycopg
from psycopg import errors
from psycopg.abc import RV, PQGen
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, event
from sqlalchemy.dialects.postgresql import insert

from cronctl.db.connecting import Timeouts
from cronctl.db.failures import Busy, DatabaseError, MissingGrant, MissingTable, Unreachable
from cronctl.db.stalls import OpenTransactions
from cronctl.errors import CronctlError

LOCATING_VARIABLES = {
    "user": "PGUSER",
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "service": "PGSERVICE",
    "options": "PGOPTIONS",
}
# A statement without a timeout would otherwise wait hours on a dead line. These find it in about a minute.
KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3, "tcp_user_timeout": 60_000}
# SQLSTATE prefixes: a connection exception, a shutdown, and a transaction that stood idle for too long.
CONNECTION_LOST = ("08", "57P", "25P03")


class TimedConnection(psycopg.Connection[Any]):
    """Gives up on a server that has gone silent, which no timeout on the server's side can do."""

    answer_timeout = inf  # in seconds
    pooled = True
    answers = 0  # how often the line has moved

    def wait(self, gen: PQGen[RV], *args: Any, **options: Any) -> RV:
        return super().wait(self._with_deadline(gen), *args, **options)

    def _with_deadline(self, exchange: PQGen[RV]) -> PQGen[RV]:
        deadline = monotonic() + self.answer_timeout
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                if ready:
                    self.answers += 1
                elif monotonic() > deadline:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer within {self.answer_timeout:g} s")
                wanted = exchange.send(ready)
        except StopIteration as done:
            return cast(RV, done.value)


class PostgreSQL:
    insert = staticmethod(insert)

    def __init__(self, url: str, timeouts: Timeouts, pool_size: int, open_transactions: OpenTransactions) -> None:
        self.timeouts = timeouts
        self._open_transactions = open_transactions
        self._parameters = _parameters(url)
        location = _location(self._parameters)
        self.name = _url(location)
        self.address = _url(_pinned(location))
        self.engine = create_engine(
            "postgresql+psycopg://",
            isolation_level="READ COMMITTED",
            use_native_hstore=False,
            hide_parameters=True,
            pool_size=pool_size,
            max_overflow=-1,
        )
        event.listen(self.engine, "do_connect", self._connect)

    def _connect(self, dialect: object, record: object, arguments: object, options: dict[str, Any]) -> TimedConnection:
        defaults = {"connect_timeout": ceil(self.timeouts.connect), "fallback_application_name": "cronctl"}
        parameters: dict[str, Any] = options | KEEPALIVES | defaults | self._parameters | {"client_encoding": "utf8"}
        # Prepared statements break behind a pooler, and their generic plans slow large claims.
        session = TimedConnection.connect(**parameters, autocommit=True, prepare_threshold=None)
        session.answer_timeout = self.timeouts.connect or inf
        # A pooler reports a process id of its own. Its server sessions are shared, and must be left as they are.
        own_session = f"{_settings(self.timeouts, local=False)} WHERE pg_backend_pid() = {session.info.backend_pid}"
        session.pooled = session.execute(own_session).fetchone() is None
        session.autocommit = False
        return session

    @contextmanager
    def begin(self, connection: Connection, mode: str, timeouts: Timeouts) -> Iterator[None]:
        session = cast(TimedConnection, connection.connection.dbapi_connection)
        session.answer_timeout = inf
        if timeouts.statement:
            session.answer_timeout = timeouts.statement + timeouts.connect
        if mode == "read":
            connection.execution_options(postgresql_readonly=True, isolation_level="REPEATABLE READ")
        elif mode == "glance" or (mode == "statement" and not session.pooled):
            connection.execution_options(isolation_level="AUTOCOMMIT")
        elif not timeouts.statement and timeouts != self.timeouts:
            with self._open_transactions.watching(session) as watched, connection.begin():
                watched.identify(connection, _settings(timeouts, local=True))
                yield
            return
        with connection.begin():
            if mode != "glance" and (session.pooled or timeouts != self.timeouts):
                connection.exec_driver_sql(_settings(timeouts, local=True))
            if mode == "read":
                connection.exec_driver_sql("SET LOCAL jit = off")  # compiling a query takes longer than running it
            yield

    @property
    def has_password(self) -> bool:
        return "password" in self._parameters

    def client_command(self, sql: str) -> list[str]:
        return ["psql", "-X", self.address, "-c", sql]

    def failure(self, error: BaseException, *, connected: bool) -> DatabaseError:
        diagnosis = cast(psycopg.Error, error).diag
        code = diagnosis.sqlstate or ""
        message = diagnosis.message_primary or str(error).partition("\n")[0]
        if not connected:
            return self._connection_failure(message)
        quoted_name = re.search(r'"(.+)"', message)  # relation "cron_lease" does not exist
        if isinstance(error, errors.UndefinedTable) and quoted_name:
            return MissingTable(self.name, quoted_name[1])
        if isinstance(error, errors.InsufficientPrivilege):
            return MissingGrant(
                f"{self.name} lacks a grant: {message}.\nAsk the database's owner for it; `cronctl doctor` lists them."
            )
        if isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected):
            return Busy.locked(self.name, "Try again. If it lasts, find that transaction in pg_stat_activity.")
        if isinstance(error, errors.QueryCanceled):
            return Busy(f"{self.name} did not finish in time: {message}.\nTry again, and check the server's load.")
        if isinstance(error, errors.ReadOnlySqlTransaction):
            return DatabaseError(f"{self.name} is read-only: {message}.\nConnect to the primary.")
        if code.startswith(CONNECTION_LOST) or (not code and isinstance(error, psycopg.OperationalError)):
            return Unreachable(
                f"The connection to {self.name} was lost: {message}.\n"
                "A write under way may or may not have been committed, so look before you repeat it."
            )
        return DatabaseError(f"{self.name}: {message}.")

    def _connection_failure(self, message: str) -> Unreachable:
        """libpq gives no SQLSTATE for a failed connection, only `connection failed: ... FATAL:  the cause`."""
        cause = re.split(r"failed: +(?=\S)|FATAL: +", message)[-1].rstrip(".")
        if "authentication failed" in message:
            return Unreachable(f"{self.name} rejected the user or password.\nCheck them in the URL or ~/.pgpass.")
        if "no password supplied" in message:
            return Unreachable(f"{self.name} needs a password.\nPut it in the URL, PGPASSWORD or ~/.pgpass.")
        if "FATAL:" in message:
            return Unreachable(f"{self.name} turned the connection away: {cause}.")
        return Unreachable(f"Cannot reach {self.name}: {cause}.\nCheck the host and port, and that the server is up.")


def _settings(timeouts: Timeouts, *, local: bool) -> str:
    settings = {
        "lock_timeout": ceil(timeouts.lock * 1000),
        "statement_timeout": ceil(timeouts.statement * 1000),
        "idle_in_transaction_session_timeout": ceil(timeouts.idle * 1000),
        "default_transaction_isolation": "read committed",
        "DateStyle": "ISO",  # the only style in which psycopg reads a timestamptz
    }
    return "SELECT " + ", ".join(f"set_config('{name}', '{value}', {local})" for name, value in settings.items())


def _parameters(url: str) -> dict[str, Any]:
    """libpq's own complaints quote the URL, and it takes the rest of an unescaped password for a host or a name."""
    try:
        parameters = conninfo_to_dict(url)
    except (psycopg.Error, ValueError) as error:
        unknown = re.search(r'invalid URI query parameter: "(\w+)"', str(error))
        if unknown:
            raise CronctlError(f"The database URL has `{unknown[1]}=`, which PostgreSQL does not know.") from None
        parameters = None
    if (
        parameters is None
        or "@" in f"{parameters.get('host')}{parameters.get('dbname')}"
        or not re.fullmatch(r"[\d,]*", str(parameters.get("port", "")))
    ):
        raise CronctlError(
            "The database URL is not of the form postgresql://user:password@host:port/name.\n"
            "In a password, write @ as %40, / as %2F, % as %25 and a space as %20."
        )
    return parameters


def _location(parameters: dict[str, Any]) -> dict[str, str]:
    """What decides which database this is, with what libpq takes from the environment, and without any secret."""
    location = {key: os.environ.get(variable, "") for key, variable in LOCATING_VARIABLES.items()}
    location = {key: value for key, value in location.items() if value} | parameters
    return {key: value for key, value in location.items() if value and not re.search("password|secret|scram", key)}


def _pinned(location: dict[str, str]) -> dict[str, str]:
    """An empty parameter means libpq's default, where an absent one would be filled in from another shell's PGHOST."""
    if "service" in location:  # its file gives the rest, and outranks the environment
        return location
    pinned = ["host", "port", "dbname"]
    if "dbname" not in location:  # it is then named after the user
        pinned.append("user")
    return location | {key: "" for key in pinned if key not in location}


def _url(location: dict[str, str]) -> str:
    query = dict(location)
    user = server = name = ""
    if query.get("user"):
        user = quote(query.pop("user"), safe="") + "@"
    if re.fullmatch(r"[\w.-]+", query.get("host", "")):  # sockets, IPv6 and lists of hosts stay in the query
        server = query.pop("host")
        if query.get("port"):
            server += ":" + query.pop("port")
    if query.get("dbname"):
        name = quote(query.pop("dbname"), safe="")
    url = f"postgresql://{user}{server}/{name}"
    if query:
        url += "?" + urlencode(query, quote_via=quote, safe="/,:")
    return url
