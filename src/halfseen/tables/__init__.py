"""Files to typed tables and back: the only code that decodes users' tables or writes results."""

from halfseen.tables.grid import read_grid, read_text
from halfseen.tables.table import Table, as_table, read_table
from halfseen.tables.write import csv_text, write_table

__all__ = ["Table", "as_table", "csv_text", "read_grid", "read_table", "read_text", "write_table"]
