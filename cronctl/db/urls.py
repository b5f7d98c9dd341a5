"""Database URLs as applications have them, in the form that libpq or SQLite takes. Encryption is never weakened."""

import re
from urllib.parse import quote, unquote

from cronctl.errors import CronctlError

POSTGRESQL_SCHEME = re.compile(r"(jdbc:)?(postgres(ql)?|postgis|pgsql|psql)(\+\w+)?://")
SQLITE_SCHEME = re.compile(r"sqlite(\+\w+)?:///|jdbc:sqlite:")
BEFORE_QUERY = re.compile(r"([^@/]*@)?[^?]*")  # as in libpq, a password may hold a question mark

# These tune the application's own driver or pool. None decides which database is reached, or how safely.
DRIVER_OPTIONS = {
    *("connection_limit", "pool_timeout", "socket_timeout", "pgbouncer", "statement_cache_size"),  # Prisma
    *("max_connection_lifetime", "max_idle_connection_lifetime"),
    *("prepared_statement_cache_size", "command_timeout", "async_fallback", "prepare_threshold"),  # SQLAlchemy
    *("statement_timeout", "query_timeout", "lock_timeout", "idle_in_transaction_session_timeout"),  # node-pg
    *("uselibpqcompat", "max", "min", "poolSize"),
    *("prepareThreshold", "reWriteBatchedInserts", "socketTimeout", "loginTimeout", "tcpKeepAlive"),  # JDBC
    *("stringtype", "ApplicationName", "connectTimeout"),
    *("conn_max_age", "conn_health_checks"),  # Django
}
# node-pg and JDBC check the server's certificate under `ssl=true`.
SSL_MODES = {"true": "verify-full", "1": "verify-full", "no-verify": "require", "false": "disable", "0": "disable"}


def standard_url(url: str) -> str:
    """An option that is not known here is left for libpq to take or refuse."""
    sqlite = SQLITE_SCHEME.match(url)
    if sqlite:
        return "sqlite:///" + url[sqlite.end() :]
    scheme = POSTGRESQL_SCHEME.match(url)
    if not scheme:
        raise CronctlError("A database URL starts with postgresql://, postgres:// or sqlite:/// (three slashes).")
    rest = url[scheme.end() :]
    before_query = BEFORE_QUERY.match(rest)
    assert before_query
    query = rest[before_query.end() + 1 :]
    if url.startswith("jdbc:"):
        query = query.replace("+", "%20")
    pairs = [pair.partition("=") for pair in query.split("&") if pair]
    if not all(equals for _, equals, _ in pairs):  # the rest of a password, which libpq's parser is left to find
        return f"postgresql://{rest}"

    options = {key: value for key, _, value in pairs}  # still percent-encoded
    _translate_ssl(options)
    _translate_schema(options)
    query = "&".join(f"{key}={value}" for key, value in options.items() if key not in DRIVER_OPTIONS)
    return f"postgresql://{before_query[0]}?{query}".removesuffix("?")


def _translate_ssl(options: dict[str, str]) -> None:
    """asyncpg's `ssl=require`, node-pg's `ssl=true` and `sslmode=no-verify`, and Prisma's `sslaccept=strict`."""
    ssl = options.pop("ssl", "").lower()
    mode = options.get("sslmode", ssl)
    if "sslaccept" in options:
        if options.pop("sslaccept") == "strict" and mode != "disable":
            mode = "verify-full"
        if "sslcert" in options and "sslkey" not in options:  # Prisma's is the server's certificate
            options["sslrootcert"] = options.pop("sslcert")
    if mode:
        options["sslmode"] = SSL_MODES.get(mode, mode)


def _translate_schema(options: dict[str, str]) -> None:
    """Prisma's `schema=Shop` is one exact name. JDBC's `currentSchema=shop,public` is a search path."""
    path = unquote(options.pop("currentSchema", ""))
    schema = unquote(options.pop("schema", ""))
    if schema == "public" and options.get("pgbouncer") == "true":  # it is the default, and a pooler rejects `options`
        return
    if schema:
        path = '"' + schema.replace('"', '""') + '"'
    if path:
        setting = "-csearch_path=" + re.sub(r"([\\\s])", r"\\\1", path)
        options["options"] = "%20".join(filter(None, (options.get("options"), quote(setting, safe=""))))
