"""Packages from npm that the tests hold cronctl against. They are installed once, outside the checkout."""

import fcntl
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cronctl-tests"


def require(program, package):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed. On Debian or Ubuntu: apt-get install {package}")


def node_modules(name, packages):
    require("node", "nodejs")
    require("npm", "npm")
    folder = CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    manifest, installed = json.dumps({"dependencies": packages}), folder / "installed.json"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.read_text() != manifest:
            (folder / "package.json").write_text(manifest)
            command = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--omit=optional"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
            if done.returncode:
                pytest.skip(f"npm could not install {name}: {done.stderr[-300:]}")
            installed.write_text(manifest)
    return folder / "node_modules"
