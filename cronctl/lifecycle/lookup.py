"""Finding a daily pass to replay, by importing the application as `cronctl run` does."""

from cronctl.config import Config
from cronctl.db.database import Database
from cronctl.db.switches import Key, Switchboard
from cronctl.errors import Refused
from cronctl.lifecycle.day import DailyPass
from cronctl.lifecycle.stamps import no_such_pass, stamp_columns, table_of


def find_pass(config: Config, database: Database, name: str) -> tuple[DailyPass, str | None]:
    """The pass, and its flag."""
    from cronctl.lifecycle.declaration import daily_passes_in
    from cronctl.runtime.scheduler import application

    passes = daily_passes_in(application(config).jobs())
    if name not in passes:
        raise no_such_pass(name, list(passes))
    table = table_of(config.lifecycle, stamp_columns(config.lifecycle, list(passes))[name], database)
    return DailyPass(name, passes[name].function, table), passes[name].declaration.flag


def refuse_if_switched_off(database: Database, name: str, flag: str | None) -> None:
    with database.reading() as connection:
        off = Switchboard(database, connection, None).read()
    if switch := off.get(Key("job", name)) or (off.get(Key("flag", flag)) if flag else None):
        raise Refused(
            f"{switch.disabled_by} switched {switch.key.subject} off, which stops {name}: {switch.reason}\n"
            "Try it with --dry-run. To run it for real while its ticks stay off, repeat with --force."
        )
