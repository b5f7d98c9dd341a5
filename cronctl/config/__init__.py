"""cronctl.yaml as typed, frozen values. Each top-level key is a property of Config."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from cronctl.errors import CronctlError

if TYPE_CHECKING:
    from cronctl.config.deployment import Deployment, Roles
    from cronctl.config.lifecycle import Lifecycle
    from cronctl.config.lint import Lint
    from cronctl.config.runtime import Scheduling
    from cronctl.config.source import DeclaredDecorator, ScopeHints
    from cronctl.config.store import LeaseTimes, Queues, SwitchStorage

FILE_NAME = "cronctl.yaml"
FORMAT_VERSION = 1
T = TypeVar("T")


@dataclass(frozen=True)
class Config:
    """A key is read on first use, so an unset `${VARIABLE}` stops only the commands that need it."""

    root: Path  # what its paths are relative to: the file's folder, or where the search for one began
    file: Path | None = None
    written: dict[str, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def version(self) -> int:
        return self._read("version", int, FORMAT_VERSION)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        return self._read("sources", tuple[str, ...], ())

    @cached_property
    def exclude(self) -> tuple[str, ...]:
        return self._read("exclude", tuple[str, ...], ())

    @cached_property
    def decorators(self) -> "dict[str, DeclaredDecorator]":
        from cronctl.config.source import DeclaredDecorator

        return self.registries | self._read("decorators", dict[str, DeclaredDecorator], {})

    @cached_property
    def registries(self) -> "dict[str, DeclaredDecorator]":
        """Each is a function, method or class whose calls or subclasses are jobs. It may also be a decorator."""
        from cronctl.config.source import DeclaredDecorator

        return self._read("registries", dict[str, DeclaredDecorator], {})

    @cached_property
    def document(self) -> str:
        return self._read("document", str, "docs/cron-jobs.md")

    @cached_property
    def lint(self) -> "Lint":
        from cronctl.config.lint import Lint

        return self._read("lint", Lint, Lint())

    @cached_property
    def scope(self) -> "ScopeHints":
        from cronctl.config.source import ScopeHints

        return self._read("scope", ScopeHints, ScopeHints())

    @cached_property
    def roles(self) -> "Roles":
        from cronctl.config.deployment import Roles

        return self._read("roles", Roles, Roles())

    @cached_property
    def deployments(self) -> "dict[str, Deployment]":
        from cronctl.config.deployment import Deployment

        return self._read("deployments", dict[str, Deployment], {})

    @cached_property
    def database(self) -> str | None:
        return self._read("database", str, None)

    @cached_property
    def lease(self) -> "LeaseTimes":
        from cronctl.config.store import LeaseTimes

        return self._read("lease", LeaseTimes, LeaseTimes())

    @cached_property
    def switches(self) -> "SwitchStorage":
        from cronctl.config.store import SwitchStorage

        return self._read("switches", SwitchStorage, SwitchStorage())

    @cached_property
    def scheduler(self) -> "Scheduling":
        from cronctl.config.runtime import Scheduling

        return self._read("scheduler", Scheduling, Scheduling())

    @cached_property
    def lifecycle(self) -> "Lifecycle":
        from cronctl.config.lifecycle import Lifecycle

        return self._read("lifecycle", Lifecycle, Lifecycle())

    @cached_property
    def queues(self) -> "Queues":
        from cronctl.config.store import Queues

        return self._read("queues", Queues, Queues())

    def _read(self, key: str, shape: Any, default: T) -> T:
        written = self.written.get(key)
        if written is None:
            return default
        from cronctl.config.checking import convert

        value: T = convert(written, shape, self.file, key)
        return value


KEYS = [name for name, member in vars(Config).items() if isinstance(member, cached_property)]


def load_config(start: Path | None = None) -> Config:
    """The nearest cronctl.yaml at or above `start` (the working folder by default), else the defaults."""
    start = (start or Path.cwd()).resolve()
    if start.is_file():
        start = start.parent
    for folder in (start, *start.parents):
        if (folder / FILE_NAME).exists():
            return _load_file(folder / FILE_NAME)
    return Config(start)


def _load_file(file: Path) -> Config:
    """A mistake is reported now, whichever command meets it."""
    from cronctl.config.checking import BadValue, check_keys
    from cronctl.formats.yaml import load_yaml

    written = load_yaml(file) or {}
    if not isinstance(written, dict):
        raise CronctlError(f"{file}: expected keys such as `sources:` at the top, got a {type(written).__name__}.")
    config = Config(file.parent, file, written)
    if config.version != FORMAT_VERSION:
        raise CronctlError(f"{file} has version {config.version}, and this cronctl reads version {FORMAT_VERSION}.")
    check_keys(written, KEYS, file)
    for key, value in written.items():
        if "${" in str(value):
            # Only its keys are checked, and on a copy: the application may yet set the variable, as from a .env file.
            with suppress(BadValue):
                getattr(replace(config), key)
        else:
            getattr(config, key)
    return config
