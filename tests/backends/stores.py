"""Each store under the contract: how to fill it as its own scheduler would, open it, look inside it and break it."""

import json
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import UTC, datetime

import redis
from sqlalchemy import event, inspect

from cronctl.backends.apscheduler import APSchedulerTable
from cronctl.backends.bullmq import BullMQ
from cronctl.backends.cronctl_tables import CronctlTables
from cronctl.backends.django_celery_beat import DjangoCeleryBeat
from cronctl.backends.kubernetes import Kubernetes
from cronctl.backends.lease_holds import FOREVER, LeaseHolds
from cronctl.backends.lease_table import LeaseTable
from cronctl.backends.procrastinate import Procrastinate
from cronctl.backends.redbeat import RedBeat
from cronctl.backends.registry import find_backends, open_stores
from cronctl.backends.setting_list import SettingList
from cronctl.backends.snapshot import Part
from cronctl.backends.target import KubectlOutput, RedisTarget, Target
from cronctl.config import load_config
from cronctl.db.schema import upgrade
from cronctl.jobs import Job
from tests.support import bullmq, other_schedulers
from tests.support.databases import ENGINES, sql
from tests.support.operating import SETTING, create_application_tables, hold, store_list
from tests.support.records import add_job, add_process


def job(**fields):
    return Job(name="job", file="jobs.py", line=1, via="job", **fields)


class Store:
    pauses = None  # the kind of switch that it can pause, in another scheduler's store
    has_server = True
    subject = "{}"  # of a switch, in audit records

    def expected(self, part, names):
        """The names in that part, after `fill`."""
        return names


class SqlStore(Store):
    """A store of another kind has the same attributes and methods. `variant` is one of `variants`."""

    variants = ENGINES
    backend = None  # its class in the registry
    keeps = Part.NONE
    owned_job = other_job = None
    config = ""

    def __init__(self, request, variant):
        self.database = self.connect(request, variant)
        self.folder = request.getfixturevalue("write")({"cronctl.yaml": self.config})
        self.location = self.database.name
        self.create()

    def connect(self, request, variant):
        return request.getfixturevalue(f"empty_{variant}")

    def create(self):
        create_application_tables(self.database)

    def fill(self, names):
        """Adds each name to every part that it keeps. A switch is off, and a lease has expired."""
        raise NotImplementedError

    def damage(self):
        """Makes it unreadable."""
        raise NotImplementedError

    @contextmanager
    def open(self):
        with open_stores(self.database, load_config(self.folder)) as stores:
            yield next(
                backend for backend in (*stores.backends, *stores.schedulers) if isinstance(backend, self.backend)
            )

    def contents(self):
        with self.database.reading() as connection:
            tables = inspect(connection).get_table_names()
        return {table: sql(self.database, f"SELECT * FROM {table}") for table in tables}

    @contextmanager
    def round_trips(self):
        trips = []

        def count(connection, cursor, statement, parameters, context, many):
            trips.extend([statement] * (len(parameters) if many else 1))

        event.listen(self.database.engine, "before_cursor_execute", count)
        yield trips
        event.remove(self.database.engine, "before_cursor_execute", count)


class CronctlTablesStore(SqlStore):
    backend = CronctlTables
    keeps = Part.SCHEDULES | Part.SWITCHES | Part.RUNS | Part.PROCESSES
    owned_job = job(scheduler="cronctl")
    other_job = job(scheduler="celery")

    def create(self):
        upgrade(self.database)

    def fill(self, names):
        insert = "INSERT INTO cronctl_switch (kind, name, disabled_at, disabled_by) VALUES ('flag', :name, :at, 'ops')"
        for name in names:
            add_job(self.database, name)
            add_process(self.database, 1, id=name)
            sql(self.database, insert, name=name, at="2020-01-01 00:00:00.000000")

    def damage(self):
        sql(self.database, "ALTER TABLE cronctl_job DROP COLUMN timeout")


class LeaseTableStore(SqlStore):
    backend = LeaseTable
    keeps = Part.LEASES
    owned_job = job(scope="worker")
    other_job = job(scope="both")

    def fill(self, names):
        for name in names:
            hold(self.database, name, left=-5)

    def renew(self, name):
        """For a store whose leases can be released."""
        hold(self.database, name)

    def take_over(self, name):
        hold(self.database, name, owner="worker:another:run")

    def damage(self):
        sql(self.database, "ALTER TABLE cron_lease DROP COLUMN owner")


class LeaseHoldsStore(SqlStore):
    backend = LeaseHolds
    keeps = Part.SWITCHES
    owned_job = job(scheduler="@nestjs/schedule")
    other_job = job(scheduler="cronctl")
    subject = "job {}"

    def fill(self, names):
        for name in names:
            hold(
                self.database,
                name,
                left=(FOREVER - datetime.now(UTC)).total_seconds() + 60,
                owner='cronctl-switch:["ops", "why", null]',
            )

    def damage(self):
        sql(self.database, "ALTER TABLE cron_lease DROP COLUMN owner")


class SettingListStore(SqlStore):
    backend = SettingList
    keeps = Part.SWITCHES
    owned_job = job(scheduler="@nestjs/schedule")
    other_job = job(scheduler="cronctl")
    config = SETTING
    entries = ()

    def fill(self, names):
        self.entries = [*self.entries, *names]
        store_list(self.database, json.dumps(self.entries))

    def damage(self):
        store_list(self.database, '["cut')


class DjangoCeleryBeatStore(SqlStore):
    backend = DjangoCeleryBeat
    keeps = Part.SCHEDULES | Part.SWITCHES
    pauses = "job"
    owned_job = job(scheduler="celery")
    other_job = job(scheduler="apscheduler")

    def connect(self, request, variant):
        stack = ExitStack()
        request.addfinalizer(stack.close)
        return stack.enter_context(other_schedulers.beat_database(request, variant))

    def create(self):
        sql(self.database, "INSERT INTO django_celery_beat_intervalschedule (id, every, period) VALUES (1, 5, 'days')")

    def fill(self, names, *, off=True):
        for name in names:
            other_schedulers.add_beat_row(self.database, name, enabled=not off, interval_id=1)

    def damage(self):
        sql(self.database, "ALTER TABLE django_celery_beat_periodictask DROP COLUMN last_run_at")


class APSchedulerStore(SqlStore):
    backend = APSchedulerTable
    keeps = Part.SCHEDULES | Part.SWITCHES
    owned_job = job(scheduler="apscheduler")
    other_job = job(scheduler="celery")

    def create(self):
        self.fill([])

    def fill(self, names):
        with other_schedulers.apscheduler_on(self.database) as scheduler:
            for name in names:
                scheduler.add_job("time:time", "cron", hour=2, id=name, next_run_time=None)

    def damage(self):
        sql(self.database, "ALTER TABLE apscheduler_jobs DROP COLUMN job_state")


class ProcrastinateStore(SqlStore):
    variants = ("postgres",)
    backend = Procrastinate
    keeps = Part.SCHEDULES | Part.RUNS
    owned_job = job(scheduler="procrastinate")
    other_job = job(scheduler="celery")

    def create(self):
        other_schedulers.create_procrastinate_tables(self.database)

    def fill(self, names):
        for name in names:
            other_schedulers.defer_tick(self.database, name, 1_800_000_000)

    def damage(self):
        sql(self.database, "ALTER TABLE procrastinate_events DROP COLUMN at")


class KubernetesStore(Store):
    variants = ("json",)
    backend = Kubernetes
    keeps = Part.SCHEDULES | Part.SWITCHES | Part.RUNS
    has_server = False
    owned_job = job(scheduler="kubernetes")
    other_job = job(scheduler="celery")

    def __init__(self, request, variant):
        self.config = load_config(request.getfixturevalue("write")({"cronctl.yaml": ""}))
        self.items = []

    def fill(self, names):
        for name in names:
            cronjob = other_schedulers.kubernetes_objects()["nightly"]
            cronjob["metadata"] |= {"name": name, "uid": name}
            self.items.append(cronjob)

    def damage(self):
        del self.items[0]["spec"]

    def contents(self):
        return json.dumps({"kind": "List", "items": self.items}).encode()

    @contextmanager
    def open(self):
        output = KubectlOutput("stdin", self.contents(), datetime.now(UTC))
        [backend] = find_backends(Target(self.config, kubernetes=output))
        yield backend

    def round_trips(self):
        return nullcontext([])


class RedisStore(Store):
    queues = ()

    def __init__(self, request, variant):
        stack = ExitStack()
        request.addfinalizer(stack.close)
        self.package = variant
        self.socket = stack.enter_context(bullmq.redis_server())
        self.location = f"unix://{self.socket}"
        self.client = stack.enter_context(redis.Redis.from_url(self.location))
        self.config = load_config(request.getfixturevalue("write")({"cronctl.yaml": ""}))

    @contextmanager
    def open(self):
        [backend] = find_backends(Target(self.config, redis=RedisTarget(self.location, self.package, self.queues)))
        yield backend

    def contents(self):
        return {key: self.client.dump(key) for key in self.client.scan_iter()}

    def round_trips(self):
        return bullmq.packets_sent()


class BullMQStore(RedisStore):
    variants = ("bullmq5", "bullmq6")
    backend = BullMQ
    keeps = Part.SCHEDULES | Part.SWITCHES | Part.RUNS
    pauses = "queue"
    queues = ("main",)
    owned_job = job(scheduler="bullmq")
    other_job = job(scheduler="@nestjs/schedule")

    def expected(self, part, names):
        return [] if part is Part.SWITCHES else names

    def fill(self, names, *, off=False):
        upserts = f"{json.dumps(names)}.map((id) => queue.upsertJobScheduler(id, {{ pattern: '0 0 1 1 *' }}))"
        bullmq.fill(self.socket, self.package, "evaluate", "main", f"Promise.all({upserts})")

    def damage(self):
        self.client.set(f"{self.package}:main:repeat", "no sorted set")


class RedBeatStore(RedisStore):
    variants = ("redis",)
    backend = RedBeat
    keeps = Part.SCHEDULES | Part.SWITCHES
    pauses = "job"
    owned_job = job(scheduler="celery")
    other_job = job(scheduler="bullmq")

    def __init__(self, request, variant):
        super().__init__(request, variant)
        self.client.set("redbeat::lock", "token", ex=1500)

    def fill(self, names, *, off=True):
        for name in names:
            other_schedulers.save_redbeat_entry(self.location, name, enabled=not off)

    def damage(self):
        self.client.hset(self.client.zrange("redbeat::schedule", 0, 0)[0], "definition", "{cut")


STORES = [
    CronctlTablesStore,
    LeaseTableStore,
    LeaseHoldsStore,
    SettingListStore,
    DjangoCeleryBeatStore,
    APSchedulerStore,
    ProcrastinateStore,
    RedBeatStore,
    BullMQStore,
    KubernetesStore,
]
