"""A model as one SELECT, for DuckDB, SQLite or PostgreSQL."""

from hornbeam.exports.sql.scoring import to_sql

__all__ = ["to_sql"]
