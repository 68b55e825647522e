"""Files to typed tables and back: the only code that decodes users' tables or writes results.

Reading is one pass: unpack and decode (`source`), split into cells (`delimited`, `workbook`,
`frames`), find the header and the row labels (`headers`), and type the columns (`columns`).
"""

from halfseen.tables.columns import Column, level_names, type_column, type_columns
from halfseen.tables.grid import Grid
from halfseen.tables.headers import Header, find_header, to_table
from halfseen.tables.options import TableOptions
from halfseen.tables.reading import as_table, read_grid, read_table
from halfseen.tables.source import Source, unpack
from halfseen.tables.table import Names, Table
from halfseen.tables.write import csv_text, write_table

__all__ = [
    "Column",
    "Grid",
    "Header",
    "Names",
    "Source",
    "Table",
    "TableOptions",
    "as_table",
    "csv_text",
    "find_header",
    "level_names",
    "read_grid",
    "read_table",
    "to_table",
    "type_column",
    "type_columns",
    "unpack",
    "write_table",
]
