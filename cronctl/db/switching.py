"""Turning switches off and on: the plan that is previewed, and the write itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cronctl.config.store import Setting
from cronctl.db.audit import Audit, Change
from cronctl.db.catalogue import Catalogue
from cronctl.db.database import Database
from cronctl.db.switch_names import Names
from cronctl.db.switches import ON, Key, Switch, Switchboard
from cronctl.db.time import read_now
from cronctl.errors import Refused
from cronctl.jobs import Inventory


@dataclass(frozen=True)
class Request:
    off: bool
    names: Sequence[str] = ()  # flags, or jobs where no flag has the name
    jobs: Sequence[str] = ()
    all_flags: bool = False
    review_in: timedelta | None = None
    create_row: bool = False  # even though another row looks like the application's list


@dataclass(frozen=True)
class Plan:
    off: bool
    keys: list[Key]
    before: dict[Key, Switch]
    review_at: datetime | None
    setting: Setting | None
    catalogue: Catalogue
    all_flags: bool
    new_row: bool  # the list's row is yet to be made

    def changes(self, before: dict[Key, Switch]) -> dict[Key, Change]:
        """A switch that is off already keeps who, when and why, unless it is given a new review time."""
        states = {key: before[key].state if key in before else ON for key in self.keys}
        if not self.off:
            return {key: Change(key.subject, state, ON) for key, state in states.items() if state != ON}
        return {
            key: Change(key.subject, state, after)
            for key, state in states.items()
            if state != (after := Switch(key, review_at=self.review_at).state) and (state == ON or self.review_at)
        }

    def undo(self, flipped: Sequence[Key]) -> list[str]:
        """The command's arguments. An entry that matches nothing is not put back: `disable` would refuse it."""
        catalogue, certain = self.catalogue, self.catalogue.inventory is not None
        flags = [
            key.name for key in flipped if key.kind == "flag" and (key.name in catalogue.declarations or not certain)
        ]
        jobs = [key.name for key in flipped if key.kind == "job" and (key.name in catalogue.by_name or not certain)]
        names = [*flags, *(part for name in jobs for part in ("--job", name))]
        return ["switch", "enable" if self.off else "disable", *names] if names else []

    def still_stopped(self) -> list[str]:
        """After enabling: the jobs concerned that have both a switch of their own and a flag, one still off."""
        enabled = {key[:2] for key in self.keys}
        off = {key[:2] for key in self.before if not key.listed} - enabled
        switches = {job.name: {("job", job.name), ("flag", job.flag)} for job in self.catalogue.jobs if job.on_cronctl}
        return [name for name, its in switches.items() if its & enabled and its & off]


def plan(database: Database, setting: Setting | None, inventory: Inventory | None, request: Request) -> Plan:
    with database.reading() as connection:
        catalogue, board = Catalogue.read(connection, inventory), Switchboard(database, connection, setting)
        before = board.read()
        names = Names(catalogue, setting, request.off, {} if request.off else before)
        keys = [key for name in request.names for key in names.flag_or_job(name)]
        keys += [key for name in request.jobs for key in names.job(name)]
        keys += names.flags_on_jobs() if request.all_flags else []
        if not all(key.listed for key in keys):
            board.require_table()
        if board.list and any(key.listed for key in keys) and not request.create_row:
            board.list.check_key(catalogue.declarations)
        review_at = request.review_in and (read_now(connection) + request.review_in).replace(microsecond=0)
    keys, new_row = list(dict.fromkeys(keys)), bool(board.list and not board.list.exists)
    return Plan(request.off, keys, before, review_at or None, setting, catalogue, request.all_flags, new_row)


def apply(audit: Audit, plan: Plan) -> list[Key]:
    """Returns the switches that went from on to off, or from off to on."""
    with audit.transaction() as transaction:
        board = Switchboard(audit.database, transaction.connection, plan.setting)
        current = board.lock(plan.keys)
        changes = plan.changes(current)
        if plan.off:
            present = read_now(transaction.connection)
            board.save(off=[Switch(key, present, audit.actor, audit.reason, plan.review_at) for key in changes])
        elif anew := [key.subject for key in changes if current[key] != plan.before.get(key)]:
            raise Refused(
                f"Someone disabled {', '.join(anew)} meanwhile, so nothing was changed. `cronctl switch list` says why."
            )
        else:
            board.save(on=list(changes))
        transaction.record(changes.values())
    return [key for key in changes if not (plan.off and key in current)]
