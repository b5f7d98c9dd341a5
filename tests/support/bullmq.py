"""A real Redis, filled by the real npm packages."""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

PACKAGES = {"bullmq5": "npm:bullmq@5.81.6", "bullmq6": "npm:bullmq@6.9.0", "bull": "4.16.5", "ioredis": "5.11.1"}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cronctl-tests" / "bullmq"


def require(program, package):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed. On Debian or Ubuntu: apt-get install {package}")


def node_modules():
    require("node", "nodejs")
    require("npm", "npm")
    CACHE.mkdir(parents=True, exist_ok=True)
    manifest, installed = json.dumps({"dependencies": PACKAGES}), CACHE / "installed.json"
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.read_text() != manifest:
            (CACHE / "package.json").write_text(manifest)
            command = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--omit=optional"]
            done = subprocess.run(command, cwd=CACHE, capture_output=True, text=True, timeout=600)
            if done.returncode:
                pytest.skip(f"npm could not install BullMQ: {done.stderr[-300:]}")
            installed.write_text(manifest)
    return CACHE / "node_modules"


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


def fill(socket, package):
    """Runs bullmq.js, which writes under a prefix that is the package's name."""
    environment = os.environ | {"NODE_PATH": str(node_modules())}
    script = Path(__file__).with_name("bullmq.js")
    subprocess.run(["node", script, package, socket], env=environment, check=True, timeout=300)
