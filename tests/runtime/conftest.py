import asyncio
import logging
import threading
from contextlib import closing

import pytest

from cronctl.config import Config
from cronctl.runtime.process import open_scheduler_database
from tests.support.proxy import Proxy
from tests.support.rig import Operator, Rig


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, caplog):
    for name in ("CRON_ROLE", "DISABLED_PROCESSES", "CRONCTL_DATABASE_URL"):
        monkeypatch.delenv(name, raising=False)
    caplog.set_level(logging.INFO, "cronctl")
    yield
    assert not [record for record in caplog.get_records("call") if "This is a bug" in record.getMessage()]


@pytest.fixture
def loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def rig(database, loop, tmp_path):
    with closing(Rig(database, loop, tmp_path)) as rig:
        yield rig


@pytest.fixture
def postgres_rig(postgres, loop, tmp_path):
    with closing(Rig(postgres, loop, tmp_path)) as rig:
        yield rig


@pytest.fixture
def line(postgres_rig, postgres_server, tmp_path):
    """A connection to the rig's database that the test can cut. `line.database` goes through it."""
    with closing(Proxy(postgres_server.port)) as proxy:
        proxy.database = open_scheduler_database(proxy.url(postgres_rig.database.url), Config(tmp_path))
        yield proxy


@pytest.fixture
def ops(rig, operate):
    """An operator's commands on the rig's database, from a folder with no source."""
    return Operator(rig, operate)
