"""Which SQL may be sent in a dry run, by its words. PostgreSQL itself then refuses a write that hides in a query."""

import re

from cronctl.runtime.dry_run.watch import refusal

OTHER_WRITE = "a write through another database connection"
QUOTED_OR_COMMENT = re.compile(
    r"""--[^\n]*|/\*.*?\*/|\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$(\w*)\$.*?\$\1\$""", re.DOTALL
)
ENDS_TRANSACTION = re.compile(r"(COMMIT|END|ABORT|PREPARE TRANSACTION|ROLLBACK(?!( \w+)? TO\b))\b")
CONTROL = re.compile(r"(BEGIN|START|COMMIT|END|ABORT|ROLLBACK|SAVEPOINT|RELEASE)\b(?! PREPARED)")
SESSION = re.compile(r"(SET|RESET|SHOW|DISCARD|DEALLOCATE|LISTEN|UNLISTEN|CLOSE)\b")
QUERY = re.compile(r"(SELECT|WITH|VALUES|TABLE|EXPLAIN|DECLARE|FETCH|MOVE)\b(?!.*\bPG_NOTIFY\b)")


def split(sql: str) -> list[str]:
    """In upper case, without strings and comments: `(select ';'); commit` gives `SELECT` and `COMMIT`."""
    bare = QUOTED_OR_COMMENT.sub(" ", sql).upper()
    statements = (" ".join(re.findall(r"\w+", statement)) for statement in bare.split(";"))
    return [statement for statement in statements if statement]


def check_own(sql: str) -> None:
    for statement in split(sql):
        if ENDS_TRANSACTION.match(statement):
            raise refusal(f"a {statement.split()[0]} of the dry run's transaction")


def check_other(sql: str) -> bool:
    """Raises for what is not a read. Returns whether it holds a query, which must run in a read-only transaction."""
    statements = split(sql)
    if all(CONTROL.match(statement) or SESSION.match(statement) for statement in statements):
        return False
    if all(QUERY.match(statement) or SESSION.match(statement) for statement in statements):
        return True
    raise refusal(OTHER_WRITE)
