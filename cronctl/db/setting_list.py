"""An application's own list of disabled flags: a JSON array in one row of its settings table."""

import json
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher

from sqlalchemy import Connection, String, Text, cast, column, literal_column, select, table

from cronctl.config.store import Setting
from cronctl.db.database import Database
from cronctl.db.time import now
from cronctl.errors import Refused

SIMILAR = 0.85


class MalformedList(Refused):
    """Whatever cronctl wrote in its place could switch on what someone meant to be off."""


class MisnamedList(Refused):
    """A wrong key would get a row of its own, which nothing reads."""


class SettingList:
    def __init__(self, database: Database, connection: Connection, setting: Setting) -> None:
        self.database, self.connection, self.setting = database, connection, setting
        schema, _, name = setting.table.rpartition(".")
        self.table = table(name, *map(column, ("key", "value", "created", "updated")), schema=schema or None)
        self.entries: list[str] = []
        self.exists = False
        self._stamps: set[str] = set()  # which of `created` and `updated` the table has

    def read(self, *, lock: bool = False) -> list[str]:
        query = select(cast(self.table.c.value, Text).label("list"), literal_column("*", String))
        query = query.where(self.table.c.key == self.setting.key)
        result = self.connection.execute(query.with_for_update(key_share=True) if lock else query)
        self._stamps = {"created", "updated"}.intersection(result.keys())
        values = result.scalars().all()
        self.exists, self.entries = bool(values), self._parse(values)
        return self.entries

    def lock(self) -> list[str]:
        """A row that is absent cannot be locked, so it is made first. Its unique key settles who makes it."""
        self.read(lock=True)
        if not self.exists:
            row = {"key": self.setting.key, "value": "[]"} | dict.fromkeys(self._stamps, now())
            insert = self.database.insert(self.table).values(row)
            self.connection.execute(insert.on_conflict_do_nothing(index_elements=["key"]))
            self.read(lock=True)
        return self.entries

    def save(self, added: Sequence[str], removed: Collection[str]) -> None:
        kept = [entry for entry in self.entries if entry not in removed]
        value = json.dumps(kept + [name for name in added if name not in kept], separators=(",", ":"))
        row = {"value": value} | dict.fromkeys(self._stamps - {"created"}, now())
        if not self.connection.execute(
            self.table.update().where(self.table.c.key == self.setting.key).values(row)
        ).rowcount:
            raise Refused(f"The database ignored the update of {self.place}. A trigger or a row policy is in the way.")

    def check_key(self, flags: Collection[str]) -> None:
        """After `read`. An absent row is an empty list, unless another has nearly its key or holds only flags."""
        if self.exists:
            return
        text = cast(self.table.c.value, Text)
        for key, value in self.connection.execute(select(self.table.c.key, text).where(text.contains("["))):
            entries = _strings(value)
            similar = SequenceMatcher(None, self.setting.key.casefold(), str(key).casefold()).ratio() >= SIMILAR
            if entries is not None and (similar or (entries and all(entry in flags for entry in entries))):
                raise MisnamedList(
                    f"{self.setting.table} has no row {self.setting.key}, and its row {key} looks like the list.\n"
                    f"If the application reads {key}, give that key in cronctl.yaml. "
                    f"If it does read {self.setting.key}, that row stops nothing: use `switch disable --create-row`."
                )

    @property
    def place(self) -> str:
        return f"the row {self.setting.key} of {self.setting.table}"

    def _parse(self, values: Sequence[str | None]) -> list[str]:
        if len(values) > 1:
            raise MalformedList(f"{self.setting.table} has {len(values)} rows {self.setting.key}. Merge them by hand.")
        if (entries := _strings(values[0]) if values and values[0] else []) is None:
            raise MalformedList(
                f'The value in {self.place} is malformed: it is not a JSON array of strings, such as ["PayIn"].\n'
                "That can stop every flagged job. cronctl leaves it untouched, so repair it by hand."
            )
        return entries


def _strings(value: str) -> list[str] | None:
    try:
        entries = json.loads(value)
    except (ValueError, RecursionError):
        return None
    return entries if isinstance(entries, list) and all(isinstance(entry, str) for entry in entries) else None
