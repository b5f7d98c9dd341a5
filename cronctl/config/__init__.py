"""cronctl.yaml as typed, frozen values."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import GenericAlias
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from cronctl.errors import CronctlError

if TYPE_CHECKING:
    from cronctl.config.deployment import Deployment, Roles
    from cronctl.config.lifecycle import Lifecycle
    from cronctl.config.lint import Lint
    from cronctl.config.queue import Queues
    from cronctl.config.runtime import Scheduling
    from cronctl.config.source import DeclaredDecorator
    from cronctl.config.store import LeaseTimes, Switches

FILE_NAME = "cronctl.yaml"
FORMAT_VERSION = 1
T = TypeVar("T")


class Key(Generic[T]):
    """A top-level key. Its variables are expanded on first use, so an unset one stops only what needs it."""

    def __init__(self, shape: Any, default: T) -> None:
        self.given = shape, default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def shape_and_default(self) -> tuple[Any, T]:
        return self.given

    def __get__(self, config: "Config | None", owner: type) -> T:
        if config is None:  # @dataclass looks for a default, and must not import the section
            raise AttributeError(self.name)
        shape, value = self.shape_and_default()
        if (written := config.written.get(self.name)) is not None:
            from cronctl.config.checking import convert

            value = convert(written, shape, f"{config.file}: {self.name}")
        vars(config)[self.name] = value
        return value


class Section(Key[T]):
    """A key that holds a dataclass of this package, or several by name. A command imports only those that it uses."""

    def __init__(self, module: str, kind: str, *, by_name: bool = False) -> None:
        self.module, self.kind, self.by_name = module, kind, by_name

    def shape_and_default(self) -> tuple[Any, T]:
        kind = getattr(import_module(f"{__name__}.{self.module}"), self.kind)
        return (GenericAlias(dict, (str, kind)), cast(T, {})) if self.by_name else (kind, kind())


@dataclass(frozen=True)
class Config:
    root: Path  # what its paths are relative to: the file's folder, or where the search for one began
    file: Path | None = None
    written: dict[str, Any] = field(default_factory=dict, repr=False)

    version = Key[int](int, FORMAT_VERSION)
    sources = Key[tuple[str, ...]](tuple[str, ...], ())
    exclude = Key[tuple[str, ...]](tuple[str, ...], ())
    decorators: ClassVar["Key[dict[str, DeclaredDecorator]]"] = Section("source", "DeclaredDecorator", by_name=True)
    document = Key[str](str, "docs/cron-jobs.md")
    lint: ClassVar["Key[Lint]"] = Section("lint", "Lint")
    roles: ClassVar["Key[Roles]"] = Section("deployment", "Roles")
    deployments: ClassVar["Key[dict[str, Deployment]]"] = Section("deployment", "Deployment", by_name=True)
    database = Key[str | None](str, None)
    lease: ClassVar["Key[LeaseTimes]"] = Section("store", "LeaseTimes")
    switches: ClassVar["Key[Switches]"] = Section("store", "Switches")
    scheduler: ClassVar["Key[Scheduling]"] = Section("runtime", "Scheduling")
    lifecycle: ClassVar["Key[Lifecycle]"] = Section("lifecycle", "Lifecycle")
    queues: ClassVar["Key[Queues]"] = Section("queue", "Queues")


def load_config(start: Path | None = None) -> Config:
    """The nearest cronctl.yaml at or above `start` (the working folder by default), else the defaults."""
    start = (start or Path.cwd()).resolve()
    start = start.parent if start.is_file() else start
    file = next((file for folder in (start, *start.parents) if (file := folder / FILE_NAME).exists()), None)
    if file is None:
        return Config(start)

    from cronctl.config.checking import check_keys
    from cronctl.formats.yaml import load_yaml

    written = load_yaml(file) or {}
    if not isinstance(written, dict):
        raise CronctlError(f"{file}: expected keys such as `sources:` at the top, got a {type(written).__name__}.")
    config = Config(file.parent, file, written)
    if config.version != FORMAT_VERSION:
        raise CronctlError(f"{file} has version {config.version}, and this cronctl reads version {FORMAT_VERSION}.")
    keys = {name: key for name, key in vars(Config).items() if isinstance(key, Key)}
    check_keys(written, {name: name in written and key.shape_and_default()[0] for name, key in keys.items()}, file)
    for name, value in written.items():
        if "${" not in str(value):
            getattr(config, name)  # a mistake is reported now, whichever command meets it
    return config
