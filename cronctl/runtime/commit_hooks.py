"""What is to be called once a transaction has committed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlalchemy import Connection

Effect = Callable[[], object]
ORM_HOOKS = "cronctl.commit_hooks"  # in `Connection.info`, where the transaction is an ORM's


class CommitHooks:
    def __init__(self) -> None:
        self._effects: list[Effect] = []

    def add(self, effect: Effect) -> None:
        self._effects.append(effect)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Goes inside a savepoint that an exception rolls back, and then drops the hooks that were added in it."""
        before = len(self._effects)
        try:
            yield
        except BaseException:
            del self._effects[before:]
            raise

    def take(self) -> list[Effect]:
        """The caller now has to call them."""
        effects, self._effects = self._effects, []
        return effects


def commit_hooks(connection: "Connection") -> CommitHooks:
    return connection.info.get(ORM_HOOKS) or CommitHooks()
