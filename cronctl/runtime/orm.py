"""Where the application's ORM meets a run. Without Django, each of these does the plain thing, and imports nothing."""

import sys
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cronctl.db.database import Database, Transactions


def uses_django() -> bool:
    """Whether Django is set up in this process, and has a database."""
    registry = getattr(sys.modules.get("django.apps"), "apps", None)
    if not (registry and registry.ready):
        return False
    default = sys.modules["django.conf"].settings.DATABASES.get("default", {})
    return bool(default.get("ENGINE", "django.db.backends.dummy") != "django.db.backends.dummy")


def application_transactions(database: "Database") -> "Transactions":
    """Transactions for the application's code. With Django they are the ORM's too, or else are refused."""
    if not uses_django():
        return database
    from cronctl.runtime.django_transaction import DjangoTransactions

    return DjangoTransactions(database)


def in_orm_transaction() -> bool:
    """Whether this thread is inside an `atomic` block."""
    return uses_django() and sys.modules["django.db"].connection.in_atomic_block


def recycled_connections(*, is_async: bool) -> AbstractContextManager[object]:
    """Goes round a run."""
    if not uses_django():
        return nullcontext()
    from cronctl.runtime import django_connections

    if is_async:
        return django_connections.on_own_thread()
    return django_connections.recycled()


def async_orm_on(thread: Executor) -> AbstractContextManager[object]:
    """Within it, this task's `await Model.objects.aget()` runs on that thread, and so in its transaction."""
    if not uses_django():
        return nullcontext()
    from cronctl.runtime import django_connections

    return django_connections.calls_sent_to(thread)


def close_orm_connections() -> None:
    """For a thread that is about to end."""
    if uses_django():
        sys.modules["django.db"].connections.close_all()
