"""Calling a day's after-commit effects once each, with a record that outlives the process."""

import inspect
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from time import monotonic
from uuid import UUID, uuid4

from sqlalchemy import Connection, Executable

from cronctl.db.database import Database
from cronctl.db.effects import DELETE, INSERT, UPDATE
from cronctl.db.failures import DatabaseError
from cronctl.lifecycle.tenant import PassFailure
from cronctl.runtime.awaiting import WaitingThread
from cronctl.runtime.commit_hooks import Effect

PROGRESS_SECONDS = 0.02  # effects that are quicker than this share a write


class DayEffects:
    """`record` goes in the day's transaction, and `fire` after its commit."""

    def __init__(self, effects: Sequence[Effect]) -> None:
        self._effects = effects
        self._names = [describe_effect(effect) for effect in effects]
        self._id = uuid4().hex
        self._database: Database | None = None  # once it has the record
        self._ttl = 0.0
        self.done = 0  # they have returned, or failed
        self.failures: list[PassFailure] = []

    def __len__(self) -> int:
        return len(self._effects)

    def record(
        self,
        database: Database,
        connection: Connection,
        job: str,
        tenant: object,
        day: date,
        *,
        ttl: float,
        owner: str | None = None,
    ) -> None:
        if not self._effects:
            return
        row = {"id": self._id, "job": job, "tenant": str(tenant), "day": day, "names": self._names}
        connection.execute(INSERT, row | {"owner": owner, "ttl": ttl})
        self._database, self._ttl = database, ttl

    def fire(self) -> list[PassFailure]:
        """One that fails is not retried, and does not keep the others from running."""
        saved_at = monotonic()
        try:
            for name, effect in zip(self._names, self._effects, strict=True):
                if monotonic() - saved_at > PROGRESS_SECONDS:
                    self._save_progress(ended=False)
                    saved_at = monotonic()
                self._call(name, effect)
                self.done += 1
        finally:
            if self.failures or self.done < len(self):
                self._save_progress(ended=True)
            else:
                self._write(DELETE)
        return self.failures

    def _call(self, name: str, effect: Effect) -> None:
        try:
            result = effect()
            if inspect.isawaitable(result):
                WaitingThread().wait_for(result)
        except Exception as error:
            self.failures.append(PassFailure(f"the after-commit effect {name}", error))

    def _save_progress(self, *, ended: bool) -> None:
        failures = [f"{failure.part} failed: {failure.message}" for failure in self.failures]
        self._write(UPDATE, done=self.done, failures=failures, ended=ended, ttl=self._ttl)

    def _write(self, statement: Executable, **values: object) -> None:
        """An outage must not stop the effects. The record then claims too few, and a person is asked to look."""
        if self._database:
            with suppress(DatabaseError), self._database.statement() as connection:
                connection.execute(statement, {"row": self._id} | values)


def describe_effect(effect: Effect) -> str:
    """`mail(17, ...)` for `partial(mail, 17, address)`. Only ids are shown, since other values may be private."""
    arguments: list[object] = []
    if isinstance(effect, partial):
        arguments = [*effect.args, *effect.keywords.values()]
        effect = effect.func
    elif inspect.isfunction(effect):  # lambda id=id: mail(id)
        arguments = list(effect.__defaults__ or ())
    name = getattr(effect, "__name__", type(effect).__name__)
    if name == "<lambda>":
        name = f"lambda at {os.path.basename(effect.__code__.co_filename)}:{effect.__code__.co_firstlineno} "
    shown = [str(argument) if isinstance(argument, int | UUID) else "..." for argument in arguments]
    return f"{name}({', '.join(shown)})"
