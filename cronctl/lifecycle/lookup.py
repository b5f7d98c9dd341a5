"""Finding a daily pass to replay, by importing the application as `cronctl run` does."""

from cronctl.config import Config
from cronctl.db.database import Database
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
