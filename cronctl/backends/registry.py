"""The backends. A new store is a file beside this one, and a name in one of two lists, which load only when needed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

from cronctl import rules
from cronctl.backends import redis as redis_client
from cronctl.backends.protocol import Backend, NoStore, SchedulerStore, UnreadableStore
from cronctl.backends.stores import Stores
from cronctl.backends.target import KubectlOutput, RedisTarget, Target
from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.findings import Finding

if TYPE_CHECKING:
    from cronctl.db.database import Database


class BackendClass(Protocol):
    @property
    def tables(self) -> Sequence[str]:
        """The SQL tables that it asks the session about. Those of all backends are looked up in one round trip."""

    def find(self, target: Target) -> Backend | None:
        """None where the target has no such store. It raises where there is one that cannot be read."""


def sql_backends() -> tuple[BackendClass, ...]:
    """Flags are switched in the first that has them, so an application's own list comes before cronctl's table."""
    from cronctl.backends.apscheduler import APSchedulerTable
    from cronctl.backends.cronctl_tables import CronctlTables
    from cronctl.backends.django_celery_beat import DjangoCeleryBeat
    from cronctl.backends.lease_holds import LeaseHolds
    from cronctl.backends.lease_table import LeaseTable
    from cronctl.backends.procrastinate import Procrastinate
    from cronctl.backends.setting_list import SettingList

    return (SettingList, CronctlTables, LeaseTable, LeaseHolds, DjangoCeleryBeat, APSchedulerTable, Procrastinate)


def other_backends() -> tuple[BackendClass, ...]:
    from cronctl.backends.bullmq import BullMQ
    from cronctl.backends.kubernetes import Kubernetes
    from cronctl.backends.redbeat import RedBeat

    return (RedBeat, BullMQ, Kubernetes)


def find_backends(target: Target) -> list[Backend]:
    """Those outside SQL."""
    if target.redis is None and target.kubernetes is None:
        return []
    found = (backend_class.find(target) for backend_class in other_backends())
    return [backend for backend in found if backend is not None]


@contextmanager
def open_stores(
    database: "Database | None",
    config: Config,
    redis: RedisTarget | None = None,
    kubernetes: KubectlOutput | None = None,
) -> Iterator[Stores]:
    """The stores in these places; the database's as of one instant. Ask the operator nothing while it is open."""
    found = find_backends(Target(config, kubernetes=kubernetes))
    if database is None:
        found += _find_in_redis(config, redis)
        schedulers = [backend for backend in found if isinstance(backend, SchedulerStore)]
        name = schedulers[0].location
        no_database = CronctlError(f"{name} keeps no such thing. Name the database too, with --db.")
        yield Stores(name, no_database, schedulers)
        return

    from cronctl.backends.cronctl_tables import CronctlTables
    from cronctl.backends.lease_table import LeaseTable
    from cronctl.db.session import SqlSession

    # A store that fails must not keep an operator from the others.
    unread: list[Finding] = []
    try:
        found += _find_in_redis(config, redis)
    except UnreadableStore as error:
        unread.append(rules.STORE_UNREAD.finding(str(error)))
    except CronctlError as error:
        unread.append(rules.STORE_UNREACHABLE.finding(str(error)))

    tables = [table for backend_class in sql_backends() for table in backend_class.tables]
    with database.reading() as connection:
        session = SqlSession(database, connection, tables)
        in_database = []
        for backend_class in sql_backends():
            try:
                in_database.append(backend_class.find(Target(config, session)))
            except UnreadableStore as error:
                unread.append(rules.STORE_UNREAD.finding(str(error)))
        found = [*filter(None, in_database), *found]
        yield Stores(
            name=database.name,
            backends=[backend for backend in found if not isinstance(backend, SchedulerStore)],
            tables=next(backend for backend in found if isinstance(backend, CronctlTables)),
            lease_table=next((backend for backend in found if isinstance(backend, LeaseTable)), None),
            not_found=_not_found(database, unread),
            schedulers=[backend for backend in found if isinstance(backend, SchedulerStore)],
            unread=unread,
        )


def _find_in_redis(config: Config, redis: RedisTarget | None) -> list[Backend]:
    if redis is None:
        return []
    found = find_backends(Target(config, redis=redis))
    if not found:
        raise UnreadableStore(
            f"{redis_client.without_credentials(redis.url)} has no RedBeat schedule, and no BullMQ queue is named.\n"
            "Check the database number and `queues.redbeat_prefix`, or name the queues in `queues.names`."
        )
    return found


def _not_found(database: "Database", unread: Sequence[Finding]) -> CronctlError:
    if unread:
        return CronctlError(unread[0].message)
    return NoStore(
        f"{database.name} has no table that this command reads.",
        "For cron_lease, check the database and its search_path. RedBeat and BullMQ are in Redis, which --redis names. "
        "`cronctl db upgrade` makes tables only for jobs on cronctl's own scheduler.",
    )
