"""Files to typed tables and back: the only code that decodes users' tables or writes results."""

from halfseen.tables.content import read_text
from halfseen.tables.sources import as_table, read_table
from halfseen.tables.table import Table
from halfseen.tables.write import csv_text, write_table

__all__ = ["Table", "as_table", "csv_text", "read_table", "read_text", "write_table"]
