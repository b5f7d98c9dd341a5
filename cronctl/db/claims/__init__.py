"""Claiming runs: one contract, and a file for each database."""

from cronctl.db.claims.contract import Claims
from cronctl.db.database import Database


def open_claims(database: Database, process: str, ttl: float, runs_kept: int) -> Claims:
    if database.is_sqlite:
        from cronctl.db.claims.sqlite import SQLiteClaims

        return SQLiteClaims(database, process, ttl, runs_kept)

    from cronctl.db.claims.postgresql import PostgreSQLClaims

    return PostgreSQLClaims(database, process, ttl, runs_kept)
