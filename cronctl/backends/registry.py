"""The list of backends. A new store is a file beside this one, and a line in BACKENDS."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from cronctl.backends.bullmq import BullMQ
from cronctl.backends.cronctl_tables import CronctlTables
from cronctl.backends.lease_table import LeaseTable
from cronctl.backends.protocol import Backend, Stores
from cronctl.backends.setting_list import SettingList
from cronctl.backends.target import Target
from cronctl.config import Config
from cronctl.db.database import Database
from cronctl.db.failures import MissingTable
from cronctl.db.session import SqlSession
from cronctl.db.tables import lease


class BackendClass(Protocol):
    @property
    def tables(self) -> Sequence[str]:
        """The SQL tables that it asks the session about. Those of all backends are looked up in one round trip."""

    def find(self, target: Target) -> Backend | None:
        """None where the target has no such store."""


# Flags are switched in the first that has them, so an application's own list comes before cronctl's table.
BACKENDS: tuple[BackendClass, ...] = (
    SettingList,
    CronctlTables,
    LeaseTable,
    BullMQ,
)


def find_backends(target: Target) -> list[Backend]:
    found = (backend_class.find(target) for backend_class in BACKENDS)
    return [backend for backend in found if backend is not None]


@contextmanager
def open_stores(database: Database, config: Config) -> Iterator[Stores]:
    """The stores in this database, as of one instant. Ask no question of the operator while it is open."""
    tables = [table for backend_class in BACKENDS for table in backend_class.tables]
    with database.reading() as connection:
        session = SqlSession(database, connection, tables)
        yield Stores(
            name=database.name,
            backends=find_backends(Target(config, session)),
            atomically=session.writing,
            not_found=MissingTable(database.name, lease.name),
        )
