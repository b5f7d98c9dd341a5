"""What a daily pass is given."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from typing import TYPE_CHECKING, Any, NamedTuple

from cronctl.errors import CronctlError
from cronctl.lifecycle.position import midnight
from cronctl.runtime.log import describe_error

if TYPE_CHECKING:
    from sqlalchemy import Connection

Effect = Callable[[], object]


class PassFailure(NamedTuple):
    part: str  # "row 17", "the pass" or "an after-commit effect"
    error: Exception

    @property
    def message(self) -> str:
        """One line, without the statement and its values that a database error carries."""
        cause = getattr(self.error, "orig", None) or self.error
        text = describe_error(str(cause)).partition("\n")[0]
        if isinstance(self.error, CronctlError):
            return text
        return f"{type(self.error).__name__}: {text}"


@dataclass
class DayWork:
    """What one tenant's day has done so far."""

    transitions: list[tuple[str, int]] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    failures: list[PassFailure] = field(default_factory=list)

    def counts(self) -> Counter[str]:
        counts = Counter[str]()
        for transition, rows in self.transitions:
            counts[transition] += rows
        return +counts  # without those that came to zero


@dataclass(frozen=True)
class Tenant:
    """One tenant, locked, inside the transaction of one of its days."""

    id: Any  # an int, a UUID or a str, as the database driver reads it
    zone: tzinfo
    db: "Connection"  # cronctl commits it, or rolls a dry run back
    _work: DayWork = field(repr=False)

    @contextmanager
    def row(self, id: object) -> Iterator[None]:
        """Isolates one row's work. If it raises, it alone is undone, the pass goes on, and the day is not stamped."""
        work = self._work
        transitions_before = len(work.transitions)
        effects_before = len(work.effects)
        with self.db.begin_nested() as savepoint:
            try:
                yield
            except Exception as error:
                if self.db.invalidated or not savepoint.is_active:
                    raise  # the whole transaction is lost
                savepoint.rollback()
                del work.transitions[transitions_before:]
                del work.effects[effects_before:]
                work.failures.append(PassFailure(f"row {id}", error))

    def count(self, transition: str, rows: int = 1) -> None:
        """Adds to the transitions that the log and a replay show."""
        self._work.transitions.append((transition, rows))

    def after_commit(self, effect: Effect) -> None:
        """Calls `effect` once the day has committed: never for a failed row or a dry run, and at most once."""
        self._work.effects.append(effect)

    def midnight(self, day: date) -> datetime:
        """When a local day begins, in UTC. The next midnight is not always 24 hours later."""
        return midnight(day, self.zone)
