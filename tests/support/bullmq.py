"""A real Redis, filled by the real npm packages."""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from redis.connection import AbstractConnection

from tests.support.npm import node_modules, require

SCRIPT = Path(__file__).with_name("bullmq.js")
PACKAGES = {
    "bull": "4.16.5",
    "bullmq5-1": "npm:bullmq@5.1.12",  # a repeatable job's key holds its options
    "bullmq5-21": "npm:bullmq@5.21.2",  # keys are hashed, and job schedulers do not count their runs
    "bullmq5": "npm:bullmq@5.81.6",
    "bullmq6": "npm:bullmq@6.9.0",
    "ioredis": "5.11.1",
}


@contextmanager
def redis_server():
    """Yields the path of its socket."""
    require("redis-server", "redis-server")
    with tempfile.TemporaryDirectory(prefix="redis") as folder:
        socket = Path(folder, "socket")
        command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--dir", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                while not socket.exists():
                    assert server.poll() is None, "redis-server did not start"
                    time.sleep(0.02)
                yield socket
            finally:
                server.terminate()


@contextmanager
def packets_sent():
    """Yields a list of what this process sends to Redis, with an item for each round trip."""
    packets = []
    send = AbstractConnection.send_packed_command

    def record(self, command, *arguments, **options):
        packets.append(b"".join(command))
        send(self, command, *arguments, **options)

    with patch.object(AbstractConnection, "send_packed_command", record):
        yield packets


def fill(socket, package, *step):
    """Runs a step of bullmq.js, which writes under a prefix that is the package's name."""
    subprocess.run(["node", SCRIPT, package, socket, *step], env=os.environ | node_variables(), check=True, timeout=300)


def node_variables():
    return {"TZ": "UTC", "NODE_PATH": str(node_modules("bullmq", PACKAGES))}
