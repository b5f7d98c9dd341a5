"""Which stores a command is about: a database, a Redis, and what kubectl printed."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cronctl import rules
from cronctl.backends.redis import without_credentials
from cronctl.backends.target import KubectlOutput, RedisTarget
from cronctl.commands.options import (
    DatabaseOption,
    Format,
    InventoryOption,
    KubernetesOption,
    PrefixOption,
    QueueOption,
    RedisOption,
    SourceOption,
)
from cronctl.commands.parsing import OptionGroup
from cronctl.commands.project import Project
from cronctl.db.connecting import is_configured
from cronctl.errors import CronctlError
from cronctl.output.terminal import complain
from cronctl.schedulers import BULLMQ

if TYPE_CHECKING:
    from cronctl.backends.stores import Stores
    from cronctl.db.database import Database

REDIS_VARIABLE = "CRONCTL_REDIS_URL"
STDIN = Path("-")


@dataclass
class NamedStores:
    """Those on the command line. Where it names none, those of the environment and cronctl.yaml."""

    project: Project
    db: str | None = None
    redis: str | None = None
    kubernetes: Path | None = None
    queues: Sequence[str] = ()  # BullMQ's. By default those of the source and cronctl.yaml
    prefix: str | None = None
    redis_problem: CronctlError | None = field(default=None, init=False)  # an unset variable in the `queues` section

    @property
    def are_explicit(self) -> bool:
        return self.db is not None or self.redis is not None or self.kubernetes is not None

    @property
    def exist(self) -> bool:
        return self.are_explicit or is_configured(None, self.project.config) or self.redis_url is not None

    @cached_property
    def database(self) -> "Database | None":
        config = self.project.config
        if self.db is None and self.are_explicit:
            return None
        if self.db is None and self.redis_url and not is_configured(None, config):
            return None

        from cronctl.db.database import open_database

        try:
            return open_database(self.db, config)
        except CronctlError as error:
            if self.exist:
                raise
            from cronctl.operate.advice import with_other_stores

            raise with_other_stores(error, self.project.inventory_at_hand) from None

    @cached_property
    def redis_url(self) -> str | None:
        if self.redis is None:
            return None if self.are_explicit else self._configured_redis()
        if not self.redis.strip():  # usually an unset shell variable, and the next choice is another Redis
            raise CronctlError("--redis is empty. Give it a Redis URL, or leave it out.")
        configured = self._configured_redis()
        with suppress(CronctlError):
            if configured and without_credentials(configured) == self.redis:  # an undo line has no password
                return configured
        return self.redis

    def _configured_redis(self) -> str | None:
        try:
            return os.environ.get(REDIS_VARIABLE) or self.project.config.queues.redis
        except CronctlError as error:
            self.redis_problem = error
            return None

    @cached_property
    def redis_target(self) -> RedisTarget | None:
        if self.redis_url is None:
            return None
        settings = self.project.config.queues
        names = list(self.queues)
        if not names:
            inventory = self.project.inventory_at_hand
            jobs = [job for job in inventory.jobs if job.scheduler == BULLMQ.name] if inventory else []
            names = [*settings.names, *(job.lane for job in jobs if job.lane and job.registered is not False)]
        return RedisTarget(self.redis_url, self.prefix or settings.prefix, sorted(set(names)))

    def connect(self) -> None:
        """The slow part of `open`, for `Project.reading_ahead`. It leaves no transaction waiting for the source."""
        if self.database:
            with self.open_database():
                pass  # the drivers stay loaded, and the pool keeps the connection

    def keeps_switches(self) -> bool:
        """Besides other schedulers' pauses, which mean the same whatever the source says."""
        if not self.database:
            return False
        with self.open_database() as stores:
            return any(store.is_set_up for store in stores.switchable)

    def open_database(self) -> AbstractContextManager["Stores"]:
        from cronctl.backends.registry import open_stores

        return open_stores(self.database, self.project.config)

    @contextmanager
    def open(self, *, warn: bool = True) -> Iterator["Stores"]:
        """With `warn`, it names the stores that could not be read."""
        from cronctl.backends.protocol import NoStore
        from cronctl.backends.registry import open_stores

        with open_stores(self.database, self.project.config, self.redis_target, self._kubectl_output()) as stores:
            if self.redis_problem:
                stores = stores._replace(unread=[*stores.unread, rules.STORE_UNREAD.finding(str(self.redis_problem))])
            for finding in stores.unread if warn else ():
                complain("warning", finding.message)
            try:
                yield stores
            except NoStore as error:
                from cronctl.operate.advice import fitted

                raise fitted(error, self.project.inventory_at_hand) from None

    def watch(self, show: Callable[[], object], format: Format) -> None:
        from cronctl.output.watch import watch

        if self.kubernetes == STDIN:
            raise CronctlError("--watch cannot read stdin again. Give --kubernetes a file, and keep rewriting that.")
        watch(show, as_json=format is Format.JSON)

    def _kubectl_output(self) -> KubectlOutput | None:
        """A file is judged as of when it was written, since later runs are not in it."""
        if self.kubernetes is None:
            return None
        if self.kubernetes == STDIN:
            return KubectlOutput("stdin", sys.stdin.buffer.read(), datetime.now(UTC))
        try:
            content = self.kubernetes.read_bytes()
            written = datetime.fromtimestamp(self.kubernetes.stat().st_mtime, UTC)
        except OSError as error:
            raise CronctlError(f"{self.kubernetes} cannot be read: {error.strerror}.") from None
        return KubectlOutput(str(self.kubernetes), content, written)

    def undo_options(self, location: str) -> list[str]:
        """What makes a command act on the store at `location` from any shell."""
        if self.database and self.database.name == location:
            options = ["--db", self.database.address]
        else:
            options = ["--redis", location]
            if self.queues and self.redis_target:
                options += ["--prefix", self.redis_target.prefix]
        if self.project.source:
            options += ["--source", str(self.project.source.absolute())]
        if self.project.saved:
            options += ["--inventory", str(self.project.saved.absolute())]
        return options


def _named_stores(
    db: DatabaseOption = None,
    redis: RedisOption = None,
    queues: QueueOption = None,
    prefix: PrefixOption = None,
    kubernetes: KubernetesOption = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
) -> NamedStores:
    return NamedStores(Project(source, inventory, jobs_only=True), db, redis, kubernetes, queues or (), prefix)


StoreOptions = Annotated[NamedStores, OptionGroup(_named_stores)]
