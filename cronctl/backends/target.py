"""What a command was pointed at. Each backend looks here for its store."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cronctl.config import Config

if TYPE_CHECKING:  # a command that only reads Redis does not wait for SQLAlchemy to load
    from cronctl.db.session import SqlSession


@dataclass(frozen=True)
class Target:
    config: Config
    sql: "SqlSession | None" = None
