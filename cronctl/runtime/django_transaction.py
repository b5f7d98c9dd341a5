"""One transaction for Django's ORM and for cronctl: an `atomic` block, with a SQLAlchemy connection lent inside it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, time
from functools import partial
from math import ceil
from typing import Any
from weakref import WeakSet

from django import VERSION, get_version
from django.db import DEFAULT_DB_ALIAS, Error, connections, transaction
from sqlalchemy import Connection, Engine, event
from sqlalchemy.exc import DBAPIError

from cronctl.db.database import Database, Timeouts
from cronctl.db.failures import Unreachable
from cronctl.db.lending import LentDriver
from cronctl.errors import CronctlError
from cronctl.runtime.commit_hooks import ORM_HOOKS, CommitHooks, Effect
from cronctl.runtime.dry_run import watch

# The same through any address, pooler or user. A replica has a start time of its own.
IDENTITY = """
    SELECT current_database(), extract(epoch FROM pg_postmaster_start_time())::text, to_regclass('cron_lease')::oid
"""
READ = re.compile(r"[\s(]*(SELECT|SHOW|SET|PRAGMA|BEGIN|SAVEPOINT|RELEASE|ROLLBACK)\b", re.IGNORECASE)
UNDOCUMENTED = ("run_on_commit", "needs_rollback", "closed_in_transaction")  # what is used of Django's connection
BROKEN = (
    "Django has marked this transaction for rollback, so it cannot commit.\n"
    "To go on after a database error, catch it outside a `transaction.atomic()` block of its own."
)

_shared_with_django: WeakSet[Database] = WeakSet()


class DjangoTransactions:
    """On this thread's `default` connection. Raises CronctlError unless that leads to cronctl's database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        if database not in _shared_with_django:
            _require_same_database(database)
            _shared_with_django.add(database)

    @contextmanager
    def transaction(self, timeouts: Timeouts | None = None, *, translate: bool = True) -> Iterator[Connection]:
        """Django's own isolation level and timeouts hold, except for the limit on standing idle."""
        django = connections[DEFAULT_DB_ALIAS]
        is_outermost = not django.in_atomic_block
        connected = in_body = False
        try:
            django.ensure_connection()
            connected = True
            with (
                self._database.open_transactions.watching(django.connection) as watched,
                atomic(self._database.engine) as connection,
            ):
                if not self._database.is_sqlite:
                    idle = ceil((timeouts or self._database.timeouts).idle * 1000)
                    limit = f"SELECT set_config('idle_in_transaction_session_timeout', '{idle}', true)"
                    watched.identify(connection, limit)
                elif is_outermost:  # Django has begun as a reader, which would fail where a writer waits
                    connection.exec_driver_sql("COMMIT")
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                in_body = True
                yield connection
                in_body = False
                if is_outermost:  # the callbacks' statements are no part of this transaction
                    django.run_on_commit.insert(
                        0, (set(), partial(self._database.open_transactions.forget, watched), False)
                    )
        except (Error, DBAPIError) as error:
            cause = error.__cause__
            if cause is None or (in_body and not translate):
                raise
            failure = self._database.failure(cause, connected=connected)
            if isinstance(error, Error) and not isinstance(failure, Unreachable):
                raise  # such as a foreign key's IntegrityError, which comes at the commit, and which a job may catch
            raise failure from error


@contextmanager
def atomic(engine: Engine) -> Iterator[Connection]:
    """Django commits at the end of the block, and only if the lent connection's transaction did."""
    django = connections[DEFAULT_DB_ALIAS]
    if VERSION < (4, 2) or not all(hasattr(django, name) for name in UNDOCUMENTED):
        raise CronctlError(
            f"cronctl cannot share a transaction with Django {get_version()}, so it opens none.\n"
            "It takes Django 4.2 or later. For a newer Django than this cronctl knows, upgrade cronctl."
        )
    if not django.settings_dict["AUTOCOMMIT"]:
        raise CronctlError("Django's AUTOCOMMIT setting is off, so `atomic` would commit nothing. Turn it on.")
    with transaction.atomic(), ExitStack() as refusals:  # these end first: an on_commit callback may write anywhere
        for alias in connections:
            if alias != DEFAULT_DB_ALIAS:
                refusals.enter_context(connections[alias].execute_wrapper(_refuse_write))
        lent = LENT[django.vendor](django.connection)
        with lent.connect(engine) as connection, connection.begin():
            connection.info[ORM_HOOKS] = DjangoHooks(django)
            # The ORM's later writes then fail, and are not dropped in silence.
            event.listen(connection, "rollback", lambda _: transaction.set_rollback(True))
            event.listen(connection, "commit", _refuse_early_commit)
            yield connection
            event.remove(connection, "commit", _refuse_early_commit)
        if lent.committed:
            _require_unbroken(django)
        else:
            transaction.set_rollback(True)


class LentPostgreSQL(LentDriver):
    def open_cursor(self) -> Any:
        """With psycopg's own binding and loaders, which SQLAlchemy expects and Django replaces."""
        from psycopg import Cursor
        from psycopg.types.datetime import TimestamptzLoader
        from psycopg.types.json import JsonbLoader

        cursor = Cursor(self.driver)
        cursor.adapters.register_loader("jsonb", JsonbLoader)
        cursor.adapters.register_loader("timestamptz", TimestamptzLoader)
        return cursor


class LentSQLite(LentDriver):
    def fetch(self, cursor: Any) -> Sequence[Any]:
        """Django's connection parses dates and times, and SQLAlchemy expects their text."""
        return [tuple(str(value) if isinstance(value, date | time) else value for value in row) for row in cursor]


LENT = {"postgresql": LentPostgreSQL, "sqlite": LentSQLite}


class DjangoHooks(CommitHooks):
    """Kept in Django's own list, so that `on_commit` and `after_commit` share one order and every savepoint."""

    def __init__(self, django: Any) -> None:
        self._django = django
        self._first = len(django.run_on_commit)  # earlier ones are an outer block's

    def add(self, effect: Effect) -> None:
        self._django.on_commit(effect)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        django = self._django
        _require_unbroken(django)
        before = len(django.run_on_commit)
        try:
            yield
            _require_unbroken(django)
        except BaseException:
            del django.run_on_commit[before:]
            django.needs_rollback = django.closed_in_transaction
            raise

    def take(self) -> list[Effect]:
        hooks = self._django.run_on_commit
        effects = [effect for _savepoints, effect, _robust in hooks[self._first :]]
        del hooks[self._first :]
        return effects


def _require_unbroken(django: Any) -> None:
    """`atomic` would roll back in silence, and the work would count as done."""
    if django.needs_rollback:
        raise CronctlError(BROKEN)


def _refuse_early_commit(connection: Connection) -> None:
    """It would return with nothing committed, and the job would go on to act as if it were."""
    transaction.set_rollback(True)
    raise watch.commit_refusal("With Django, only the end of the block or of the day can commit. Remove this commit().")


def _refuse_write(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
    if not READ.match(str(sql)):
        if watch.current():
            raise watch.refusal(f"a write to Django's `{context['connection'].alias}` database")
        raise CronctlError(
            f"A write to Django's `{context['connection'].alias}` database is refused here: only `default` is in this"
            " transaction, so the write could be neither fenced nor rolled back.\nMake it in `transaction.on_commit`."
        )
    return execute(sql, params, many, context)


def _require_same_database(database: Database) -> None:
    django = connections[DEFAULT_DB_ALIAS]
    if django.vendor == database.engine.dialect.name and _is_same(django, database):
        return
    settings = django.settings_dict
    where = f"{django.display_name} {settings['NAME']}"
    if settings["HOST"]:
        where += f" on {settings['HOST']}"
    raise CronctlError(
        f"Django's default database ({where}) is not cronctl's ({database.name}), so the ORM's writes could be neither"
        " fenced nor rolled back.\nGive cronctl the same database and search_path, and run `cronctl db upgrade` there."
    )


def _is_same(django: Any, database: Database) -> bool:
    with django.cursor() as cursor:
        if database.file:
            cursor.execute("SELECT file FROM pragma_database_list WHERE name = 'main'")
            (file,) = cursor.fetchone()  # empty for one in memory
            return bool(file) and database.file.exists() and database.file.samefile(file)
        cursor.execute(IDENTITY)
        identity = tuple(cursor.fetchone())
    with database.statement() as connection:
        return tuple(connection.exec_driver_sql(IDENTITY).one()) == identity
