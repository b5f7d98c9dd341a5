"""Each switch with what it stops, as `switch list`, `status` and `show` report it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection

from cronctl.config import Config
from cronctl.config.store import Setting
from cronctl.db.catalogue import Catalogue
from cronctl.db.database import Database, existing_tables, open_database
from cronctl.db.switches import Key, Switch, Switchboard
from cronctl.db.tables import switch as table
from cronctl.db.time import read_now
from cronctl.db.url import is_configured
from cronctl.errors import CronctlError, Refused
from cronctl.jobs import Inventory
from cronctl.text.words import join_truncated


@dataclass(frozen=True)
class Listed:
    kind: str
    name: str
    key: str | None
    state: Literal["on", "off", "unknown"]  # unknown: its jobs read a place that cronctl was not told of
    stored_in: Literal["table", "setting"]
    jobs: list[str]  # those that it stops
    known: bool | None  # whether a flag or job has this name; null where that cannot be told
    problem: str | None  # why it does not do what it seems to
    disabled_at: datetime | None
    disabled_by: str | None
    reason: str | None
    review_at: datetime | None
    review_due: bool


def list_switches(database: Database, setting: Setting | None, inventory: Inventory | None) -> list[Listed]:
    with database.reading() as connection:
        return read_switches(database, connection, setting, Catalogue.read(connection, inventory))


def read_switches(
    database: Database, connection: Connection, setting: Setting | None, catalogue: Catalogue
) -> list[Listed]:
    """Those that are off, and then every other flag."""
    board = Switchboard(database, connection, setting)
    if not setting or (any(job.on_cronctl for job in catalogue.jobs) and existing_tables(connection, table.name)):
        board.require_table()
    off, present = board.read(), read_now(connection)
    if board.list:
        board.list.check_key(catalogue.declarations)
    named = {key.name for key in off if key.kind == "flag"}
    rest = [Key("flag", value, setting is not None) for value in sorted(catalogue.declarations) if value not in named]
    return [_describe(catalogue, key, off.get(key), present) for key in [*off, *rest]]


def explain_flag(
    given: str, db: str | None, config: Config, inventory: Inventory | None
) -> tuple[str, Catalogue, Listed | None, str | None]:
    """The flag's value, what is known of it, its switch where a database is named, and why that could not be read."""
    catalogue, switches, failure = Catalogue(inventory), [], None
    if is_configured(db, config):
        try:
            database = open_database(db, config)
            with database.reading() as connection:
                catalogue = Catalogue.read(connection, inventory)
                switches = read_switches(database, connection, config.switches.setting, catalogue)
        except CronctlError as error:
            if inventory is None:
                raise
            failure = str(error)
    if (value := catalogue.find_flag(given)) is None:
        raise catalogue.unknown_flag(given)
    return value, catalogue, next((one for one in switches if (one.kind, one.name) == ("flag", value)), None), failure


def _describe(catalogue: Catalogue, key: Key, switch: Switch | None, present: datetime) -> Listed:
    is_flag = key.kind == "flag"
    jobs = catalogue.stopped_by(key.name) if is_flag else catalogue.by_name.get(key.name, [])
    unread = problem = catalogue.why_unread(key.name, listed=key.listed) if is_flag else None
    if is_flag and not unread and (missed := catalogue.deployed_without(key.name)):
        problem = f"it does not stop {join_truncated(missed)}, deployed without this flag"
    known: bool | None = key.name in (catalogue.declarations if is_flag else catalogue.by_name)
    if not known and not catalogue.has_every("flag" if is_flag else "name"):
        known = None
    details = switch or Switch(key)
    return Listed(
        kind=key.kind,
        name=key.name,
        key=catalogue.key(key.name) if is_flag else None,
        state="off" if switch else "unknown" if unread else "on",
        stored_in="setting" if key.listed else "table",
        jobs=list(dict.fromkeys(job.name for job in jobs if job.on_cronctl != key.listed)),
        known=known,
        problem=problem if known else _matches_nothing(catalogue, key, certain=known is False),
        disabled_at=details.disabled_at,
        disabled_by=details.disabled_by,
        reason=details.reason,
        review_at=details.review_at,
        review_due=details.review_due(present),
    )


def _matches_nothing(catalogue: Catalogue, key: Key, *, certain: bool) -> str | None:
    try:
        meant = catalogue.find_flag(key.name) if key.kind == "flag" else None
    except Refused:
        meant = None
    if meant:
        return f"matches no flag, so it stops nothing: the value to store is {meant}"
    if certain:
        return f"matches no {key.kind}, so it stops nothing"
    return f"matches no {key.kind} that could be read" if catalogue.inventory else None
