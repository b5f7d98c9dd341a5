"""The stamp columns that a project keeps, and when the pass behind each one ticks."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from cronctl.config.lifecycle import Lifecycle, Tenants
from cronctl.db.database import Database
from cronctl.db.tenants import TenantTable
from cronctl.errors import CronctlError, did_you_mean
from cronctl.jobs import Inventory, Job
from cronctl.schedule import Timing

ASSUMED_PERIOD = timedelta(hours=1)
ASSUMPTION = (
    "The pass's schedule is not known, so hourly ticks are assumed. `lifecycle.schedule` in cronctl.yaml sets it."
)


@dataclass(frozen=True)
class StampColumn:
    column: str
    pass_name: str | None  # None: an application's own pass
    timing: Timing | None

    def tick_after(self, moment: datetime, count: int = 1) -> datetime:
        """The `count`th tick from that moment. Without a schedule, the latest that an hourly one could be."""
        if not self.timing:
            return moment + count * ASSUMED_PERIOD
        return self.timing.upcoming(moment, count)[-1]

    def next_tick(self, moment: datetime) -> datetime | None:
        if not self.timing:
            return None
        return self.tick_after(moment)

    @property
    def caveat(self) -> str | None:
        return None if self.timing else ASSUMPTION


def require_tenants(lifecycle: Lifecycle) -> Tenants:
    if lifecycle.tenants is None:
        raise CronctlError(
            "cronctl.yaml does not say where the organisations are. Add, with your own names:\n"
            "lifecycle: {tenants: {table: organizations, id: id, timezone: timezone, day: billing_lifecycle_day}}"
        )
    return lifecycle.tenants


def column_of(lifecycle: Lifecycle, pass_name: str) -> str:
    return lifecycle.passes.get(pass_name, require_tenants(lifecycle).day)


def columns_by_pass(lifecycle: Lifecycle, pass_names: list[str]) -> dict[str, str]:
    """Each pass's column. Of two passes that shared one, the first would stamp the day and the second never run."""
    owners: dict[str, str] = {}
    for name in pass_names:
        column = column_of(lifecycle, name)
        if owners.setdefault(column, name) != name:
            raise CronctlError(
                f"The daily passes {owners[column]} and {name} would both stamp {column}.\n"
                f"Give one a column of its own in cronctl.yaml: lifecycle: {{passes: {{{name}: its_column}}}}"
            )
    return {name: column for column, name in owners.items()}


def table_of(lifecycle: Lifecycle, column: str, database: Database) -> TenantTable:
    return TenantTable(require_tenants(lifecycle), column, is_sqlite=database.is_sqlite)


def daily_passes(inventory: Inventory | None) -> list[Job]:
    if not inventory:
        return []
    return [job for job in inventory.jobs if job.is_daily_pass]


def stamp_columns(lifecycle: Lifecycle, inventory: Inventory | None) -> list[StampColumn]:
    """That of `tenants.day`, then those of `passes`."""
    default = require_tenants(lifecycle).day
    found = {default: StampColumn(default, None, _configured_timing(lifecycle))}
    for name, column in lifecycle.passes.items():
        if column != default:
            found[column] = StampColumn(column, name, None)
    timings = {job.name: Timing(job) for job in daily_passes(inventory)}
    for name, column in columns_by_pass(lifecycle, list(timings)).items():
        timing = timings[name]
        if timing.ticks and not timing.invalid:
            found[column] = StampColumn(column, name, timing)
        else:
            found[column] = StampColumn(column, name, found[column].timing)
    return list(found.values())


def stamp_named(known: list[StampColumn], name: str) -> StampColumn:
    by_name = {stamp.pass_name: stamp for stamp in known if stamp.pass_name}
    if name not in by_name:
        raise no_such_pass(name, list(by_name))
    return by_name[name]


def no_such_pass(name: str, known: list[str]) -> CronctlError:
    hint = " For an application's own pass, leave the name out."
    if known:
        hint = f" The passes are {', '.join(known)}."
    return CronctlError(f"No daily pass is named {name}.{did_you_mean(name, known) or hint}")


def _configured_timing(lifecycle: Lifecycle) -> Timing | None:
    if lifecycle.schedule is None:
        return None
    timing = Timing(Job(name="", file="", line=0, via="", cron=lifecycle.schedule, dialect="cronctl", timezone="UTC"))
    if timing.invalid:
        raise CronctlError(f"`lifecycle.schedule` in cronctl.yaml cannot be used: {timing.invalid}")
    return timing
