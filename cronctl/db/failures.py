"""What a database can fail with, in words that give the next step."""

from cronctl.errors import CronctlError


class DatabaseError(CronctlError):
    """The database did not do what was asked."""


class Unreachable(DatabaseError):
    """No connection could be made, or it was lost."""


class MissingTable(DatabaseError):
    def __init__(self, database: str, table: str) -> None:
        if table.startswith("cronctl_"):
            step = ", or create it with `cronctl db upgrade`"
        elif table == "cron_lease":  # which may be the application's own
            step = ""
        else:
            step = ", and the name in cronctl.yaml"
        super().__init__(f"{database} has no table {table}.\nCheck the database and its search_path{step}.")


class MissingGrant(DatabaseError):
    """The user may not do this."""


class NameTaken(DatabaseError):
    """A job of this name is somebody else's."""


class Busy(DatabaseError):
    """A lock or statement timeout, or a deadlock. The transaction was rolled back."""

    @classmethod
    def locked(cls, database: str, hint: str) -> "Busy":
        return cls(f"{database}: another open transaction holds a lock that this needs, so it was given up.\n{hint}")
