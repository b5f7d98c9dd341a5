import asyncio
import os
import sys
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from cronctl import Scheduler
from inventory import balance, billing, cards, heartbeat, monitoring, payments, sample, subscriptions, tables, waitlist
from tests.support.cli import REPOSITORY

NOON = datetime(2024, 3, 10, 12, tzinfo=UTC)
MODULES = [balance, billing, cards, heartbeat, monitoring, payments, subscriptions, waitlist]


class Gym:
    """The reference application on one database."""

    def __init__(self, database):
        self.database = database
        self.scheduler = Scheduler(MODULES, database=database.url, config=REPOSITORY)
        with database.transaction() as db:
            sample.create_tables(db)

    def add(self, table, **values):
        with self.database.transaction() as db:
            return sample.add(db, tables.metadata.tables[table], **values)

    def read(self, table, *columns):
        table = tables.metadata.tables[table]
        with self.database.reading() as db:
            found = db.execute(select(*table.c[columns] if columns else table.c).order_by(*table.primary_key))
            return found.scalars().all() if len(columns) == 1 else [tuple(row) for row in found]

    def run(self, job, tick=NOON):
        return asyncio.run(self.scheduler.run_once(job, tick))


@pytest.fixture
def new_gym(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for monitor in [name for name in os.environ if name.startswith("HEARTBEAT_URL_")]:
        monkeypatch.delenv(monitor)
    return Gym


@pytest.fixture
def gym(new_gym, database):
    return new_gym(database)
