"""An application's own list of disabled flags: a JSON array in one row of its settings table."""

import json
from collections.abc import Collection, Sequence
from functools import cached_property, partial
from typing import NamedTuple, Self

from sqlalchemy import Connection, String, Text, cast, column, literal_column, select, table

from cronctl import rules
from cronctl.audit import Audit
from cronctl.backends.cronctl_tables import shared_records
from cronctl.backends.protocol import AnyJob, Plan, SwitchTraits, UnusableSwitches
from cronctl.backends.snapshot import Part, Snapshot, Switch, SwitchKey
from cronctl.backends.switching import SwitchRequest, recorded_switches
from cronctl.backends.target import Target
from cronctl.config.store import Setting
from cronctl.db.session import SqlSession
from cronctl.db.tables import audit as audit_table
from cronctl.db.time import now
from cronctl.errors import Refused
from cronctl.schedulers import CRONCTL

SIMILAR_KEY_RATIO = 0.85  # disabledProcess and disabledProcesses


class SettingRow(NamedTuple):
    exists: bool
    entries: list[str]
    timestamp_columns: set[str]  # which of `created` and `updated` the table has


class SettingList:
    name = "setting"
    tables = (audit_table.name,)
    is_set_up = True  # cronctl.yaml says that it is

    def __init__(self, session: SqlSession, setting: Setting) -> None:
        table_name, key = setting.table, setting.key
        self.session = session
        self.refresh = setting.refresh
        self.table_name = table_name
        self.key = key
        schema, _, name = table_name.rpartition(".")
        self.table = table(name, *map(column, ("key", "value", "created", "updated")), schema=schema or None)
        self.traits = SwitchTraits(
            title=f"the row {key} of {table_name}",
            kinds=("flag",),
            read_inline=True,
            why_unread="runs on cronctl's scheduler, which does not read the list that `switches.setting` names",
            if_unread="Use a cronctl.yaml without `switches.setting` for those jobs, or name each with --job.",
            takes_hold=setting.refresh * 1.1,  # a read takes time too
        )

    @classmethod
    def find(cls, target: Target) -> Self | None:
        setting = target.config.switches.setting
        if target.sql is None or setting is None:
            return None
        return cls(target.sql, setting)

    def owns(self, job: AnyJob) -> bool:
        return job.scheduler != CRONCTL.name

    def snapshot(self, parts: Part = Part.ALL) -> Snapshot:
        if Part.SWITCHES not in parts:
            return Snapshot(self.session.now)
        return Snapshot(self.session.now, switches=self._switches)

    def lists(self, flag: str) -> bool:
        self.check_switches([flag])
        return flag in self._row.entries

    @cached_property
    def _row(self) -> SettingRow:
        return self._read_row(self.session.connection)

    @cached_property
    def _switches(self) -> list[Switch]:
        return self._with_audit_details(self.session.connection, self._row.entries)

    def _read_row(self, connection: Connection, *, lock: bool = False) -> SettingRow:
        query = select(cast(self.table.c.value, Text).label("list"), literal_column("*", String))
        query = query.where(self.table.c.key == self.key)
        if lock:
            query = query.with_for_update(key_share=True)
        result = connection.execute(query)
        timestamp_columns = {"created", "updated"}.intersection(result.keys())
        values = result.scalars().all()
        return SettingRow(bool(values), self._parse(values), timestamp_columns)

    def _parse(self, values: Sequence[str | None]) -> list[str]:
        """A malformed list is never replaced: that could switch on what someone meant to be off."""
        if len(values) > 1:
            problem = f"{self.table_name} has {len(values)} rows {self.key}. Merge them by hand."
            raise UnusableSwitches(rules.SWITCH_LIST_MALFORMED, problem)
        if not values or not values[0]:
            return []
        entries = _json_strings(values[0])
        if entries is None:
            raise UnusableSwitches(
                rules.SWITCH_LIST_MALFORMED,
                f'The value in {self.traits.title} is malformed: it is not a JSON array of strings, such as ["PayIn"].',
                "That can stop every flagged job. cronctl leaves it untouched, so repair it by hand.",
            )
        return entries

    def _with_audit_details(self, connection: Connection, entries: Sequence[str]) -> list[Switch]:
        """The list holds only names. Who, when and why are in the audit, if cronctl made the change."""
        if not entries:
            return []
        keys = [SwitchKey("flag", entry, self.name) for entry in dict.fromkeys(entries)]
        return recorded_switches(keys, self.session.database.name, shared_records(self.session, connection))

    def check_switches(self, flags: Collection[str], *, may_create: bool = False) -> None:
        """An absent row is an empty list, unless another row has nearly its key, or holds only flags."""
        if self._row.exists or may_create:
            return
        from difflib import SequenceMatcher

        text = cast(self.table.c.value, Text)
        for key, value in self.session.connection.execute(select(self.table.c.key, text).where(text.contains("["))):
            entries = _json_strings(value)
            if entries is None:
                continue
            similarity = SequenceMatcher(None, self.key.casefold(), str(key).casefold()).ratio()
            holds_only_flags = bool(entries) and all(entry in flags for entry in entries)
            if similarity >= SIMILAR_KEY_RATIO or holds_only_flags:
                raise UnusableSwitches(
                    rules.SWITCH_LIST_MISNAMED,
                    f"{self.table_name} has no row {self.key}, and its row {key} looks like the list.",
                    f"If the application reads {key}, give that key in cronctl.yaml. "
                    f"If it does read {self.key}, that row stops nothing: use `switch disable --create-row`.",
                )

    def plan_switch(self, request: SwitchRequest) -> Plan:
        changes = list(request.changes(self._switches).values())
        notes = []
        if changes:
            notes.append(f"The list is {self.traits.title}.")
        if changes and not self._row.exists:
            if not request.may_create:
                raise Refused(
                    f"{self.table_name} has no row {self.key}, so nothing shows that the application reads that key.\n"
                    "If it does, repeat with --create-row. If not, correct `switches.setting.key` in cronctl.yaml."
                )
            notes.append("That row will be created.")
        return Plan(changes, partial(self._switch, request, self._switches), notes)

    def _switch(self, request: SwitchRequest, previewed: list[Switch], audit: Audit) -> list[str]:
        with self.session.writing(audit) as transaction:
            connection = transaction.connection
            row = self._lock_row(connection)
            changes = request.changes_since(previewed, self._with_audit_details(connection, row.entries))
            if not changes:
                return []
            names = [key.name for key in changes]
            if request.off:
                entries = row.entries + [name for name in names if name not in row.entries]
            else:
                entries = [entry for entry in row.entries if entry not in names]
            self._save(connection, row, entries)
            transaction.record(changes.values())
        return [f"It takes effect as each process next reads the list, typically within {self.refresh:g} s."]

    def _lock_row(self, connection: Connection) -> SettingRow:
        """A row that is absent cannot be locked, so it is made first. Its unique key settles who makes it."""
        row = self._read_row(connection, lock=True)
        if row.exists:
            return row
        values = {"key": self.key, "value": "[]"} | dict.fromkeys(row.timestamp_columns, now())
        insert = self.session.database.insert(self.table).values(values)
        connection.execute(insert.on_conflict_do_nothing(index_elements=["key"]))
        return self._read_row(connection, lock=True)

    def _save(self, connection: Connection, row: SettingRow, entries: Sequence[str]) -> None:
        update = self.table.update().where(self.table.c.key == self.key)
        update = update.values(value=json.dumps(entries, separators=(",", ":")))
        if "updated" in row.timestamp_columns:
            update = update.values(updated=now())
        if not connection.execute(update).rowcount:
            raise Refused(
                f"The database ignored the update of {self.traits.title}. A trigger or a row policy is in the way."
            )


def _json_strings(value: str) -> list[str] | None:
    """None for anything but a JSON array of strings."""
    try:
        entries = json.loads(value)
    except (ValueError, RecursionError):
        return None
    if isinstance(entries, list) and all(isinstance(entry, str) for entry in entries):
        return entries
    return None
