"""The API that applications import. Each name loads on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

from cronctl.version import __version__ as __version__

if TYPE_CHECKING:
    from cronctl.db.database import Database
    from cronctl.jobs import Scope
    from cronctl.lifecycle.declaration import daily_pass
    from cronctl.lifecycle.tenant import AsyncTenant, Tenant
    from cronctl.runtime.declaration import job
    from cronctl.runtime.once import Skipped
    from cronctl.runtime.run import Run
    from cronctl.runtime.run_state import LeaseLost
    from cronctl.runtime.scheduler import Scheduler

__all__ = [
    "AsyncTenant",
    "Database",
    "LeaseLost",
    "Run",
    "Scheduler",
    "Scope",
    "Skipped",
    "Tenant",
    "daily_pass",
    "job",
]

_MODULES = {
    "AsyncTenant": "lifecycle.tenant",
    "Database": "db.database",
    "LeaseLost": "runtime.run_state",
    "Run": "runtime.run",
    "Scheduler": "runtime.scheduler",
    "Scope": "jobs",
    "Skipped": "runtime.once",
    "Tenant": "lifecycle.tenant",
    "daily_pass": "lifecycle.declaration",
    "job": "runtime.declaration",
}

if not TYPE_CHECKING:  # a type checker would accept any name

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'cronctl' has no attribute {name!r}")
        return getattr(import_module(f"cronctl.{_MODULES[name]}"), name)
