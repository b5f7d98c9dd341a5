"""cronctl.yaml as typed, frozen values."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from cronctl.config.deployment import Deployment, Roles
from cronctl.config.lifecycle import Lifecycle
from cronctl.config.lint import Lint
from cronctl.config.queue import Queues
from cronctl.config.runtime import Scheduling
from cronctl.config.source import DeclaredDecorator
from cronctl.config.store import LeaseTimes, Switches
from cronctl.errors import CronctlError

FILE_NAME = "cronctl.yaml"
FORMAT_VERSION = 1
T = TypeVar("T")


class Key(Generic[T]):
    """A top-level key. Its variables are expanded on first use, so an unset one stops only what needs it."""

    def __init__(self, shape: Any, default: T) -> None:
        self.shape, self.default = shape, default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, config: "Config", owner: type) -> T:
        if config.written.get(self.name) is None:
            return self.default
        from cronctl.config.checking import convert

        value = vars(config)[self.name] = convert(config.written[self.name], self.shape, f"{config.file}: {self.name}")
        return cast(T, value)


@dataclass(frozen=True)
class Config:
    root: Path  # what its paths are relative to: the file's folder, or where the search for one began
    file: Path | None = None
    written: dict[str, Any] = field(default_factory=dict, repr=False)

    version = Key[int](int, FORMAT_VERSION)
    sources = Key[tuple[str, ...]](tuple[str, ...], ())
    exclude = Key[tuple[str, ...]](tuple[str, ...], ())
    decorators = Key[dict[str, DeclaredDecorator]](dict[str, DeclaredDecorator], {})
    document = Key[str](str, "docs/cron-jobs.md")
    lint = Key(Lint, Lint())
    roles = Key(Roles, Roles())
    deployments = Key[dict[str, Deployment]](dict[str, Deployment], {})
    database = Key[str | None](str, None)
    lease = Key(LeaseTimes, LeaseTimes())
    switches = Key(Switches, Switches())
    scheduler = Key(Scheduling, Scheduling())
    lifecycle = Key(Lifecycle, Lifecycle())
    queues = Key(Queues, Queues())


def load_config(start: Path | None = None) -> Config:
    """The nearest cronctl.yaml at or above `start` (the working folder by default), else the defaults."""
    start = (start or Path.cwd()).resolve()
    start = start.parent if start.is_file() else start
    file = next((file for folder in (start, *start.parents) if (file := folder / FILE_NAME).exists()), None)
    if file is None:
        return Config(start)

    from cronctl.config.checking import check_keys
    from cronctl.config.yaml_file import load_yaml

    written = load_yaml(file) or {}
    if not isinstance(written, dict):
        raise CronctlError(f"{file}: expected keys such as `sources:` at the top, got a {type(written).__name__}.")
    config = Config(file.parent, file, written)
    if config.version != FORMAT_VERSION:
        raise CronctlError(f"{file} has version {config.version}, and this cronctl reads version {FORMAT_VERSION}.")
    check_keys(written, {name: key.shape for name, key in vars(Config).items() if isinstance(key, Key)}, file)
    for name, value in written.items():
        if "${" not in str(value):
            getattr(config, name)  # a mistake is reported now, whichever command meets it
    return config
