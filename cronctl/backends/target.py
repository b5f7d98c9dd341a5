"""What a command was pointed at. Each backend looks here for its store."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from cronctl.config import Config

if TYPE_CHECKING:  # a command that only reads Redis does not wait for SQLAlchemy to load
    from cronctl.db.session import SqlSession


@dataclass(frozen=True)
class RedisTarget:
    url: str = field(repr=False)  # it may hold a password
    prefix: str
    queues: Sequence[str]  # they are named, since looking for them would scan every key


class Target(NamedTuple):
    config: Config
    sql: "SqlSession | None" = None
    redis: RedisTarget | None = None
