"""Copies every row from one database to another of the same revision, whatever their kinds."""

import warnings

from sqlalchemy import JSON, BigInteger, Connection, Integer, MetaData, Table, func, insert, select
from sqlalchemy.exc import SAWarning

_ROWS_AT_A_TIME = 200
# A restored session would sign in a browser that has signed out since.
_NOT_COPIED = ("alembic_version", "sessions")


def find_tables(connection: Connection) -> list[Table]:
    """As the database has them, since it may be older than the code. Parents come first."""
    found = MetaData()
    # It warns of indexes that it cannot read, and migrations make those anyway.
    with warnings.catch_warnings(action="ignore", category=SAWarning):
        found.reflect(connection)
    tables = [table for table in found.sorted_tables if table.name not in _NOT_COPIED]
    for column in (column for table in tables for column in table.columns):
        column.type = column.type.as_generic()
        if isinstance(column.type, JSON):
            column.type = JSON(none_as_null=True)
        elif isinstance(column.type, Integer):
            column.type = BigInteger()
    return tables


def copy_rows(tables: list[Table], source: Connection, target: Connection) -> None:
    for table in tables:
        rows = source.execute(select(table), execution_options={"yield_per": _ROWS_AT_A_TIME})
        for some in rows.mappings().partitions(_ROWS_AT_A_TIME):
            target.execute(insert(table), [dict(row) for row in some])
        if target.dialect.name == "postgresql" and "key" in table.columns:
            counter = func.pg_get_serial_sequence(table.name, "key")
            target.execute(select(func.setval(counter, func.coalesce(func.max(table.c.key), 1))))
