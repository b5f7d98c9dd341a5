"""What a command was pointed at. Each backend looks here for its store."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from cronctl.backends.protocol import UnreadableStore
from cronctl.config import Config

if TYPE_CHECKING:  # a command that only reads Redis does not wait for SQLAlchemy to load
    from cronctl.db.session import SqlSession


@dataclass(frozen=True)
class RedisTarget:
    url: str = field(repr=False)  # it may hold a password
    prefix: str
    queues: Sequence[str]  # they are named, since looking for them would scan every key


class KubectlOutput(NamedTuple):
    name: str  # the file's, or `stdin`
    content: bytes
    at: datetime  # when it was written


class Target(NamedTuple):
    config: Config
    sql: "SqlSession | None" = None
    redis: RedisTarget | None = None
    kubernetes: KubectlOutput | None = None


def require_grants(session: "SqlSession", *tables: str) -> None:
    unreadable = [name for name in tables if not session.can_read(name)]
    if unreadable:
        raise UnreadableStore(f"{session.database.name} lacks a grant: SELECT on {', '.join(unreadable)}.")
