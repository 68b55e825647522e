"""Which columns of a sheet to learn from."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from halfseen.bandits.pool.sheet.aims import Search
from halfseen.bandits.pool.sheet.structures import NEEDS_CHEM, Structure, read_structure
from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.tables import Column, Names, Table, cells, type_columns
from halfseen.tables.columns import Values


@dataclass(frozen=True)
class Columns:
    """Numbers are arrays with NaN for gaps, and categories are text series."""

    used: dict[str, Values]
    left_out: dict[str, str]  # the reason for each
    structures: dict[str, Structure]  # of those used columns that hold molecules or sequences

    def keys(self, rows: Ints) -> pl.Series:
        """A number for each of these rows. Rows share it if they agree in every used column."""
        typed = [
            pl.Series(str(place), values[rows]) for place, values in enumerate(self.used.values())
        ]
        return pl.DataFrame(typed).hash_rows()


def read_columns(
    table: Table, search: Search, ignore: Names, use: Names, with_structures: bool = True
) -> Columns:
    """Type every column but the outcomes. `use` overrules the test for identifiers."""
    ignored, forced = table.named(ignore), table.named(use)
    measured = {outcomes.name for outcomes in search.measured}
    left_out = {name: "ignored" for name in ignored if name not in measured}
    names = [name for name in table.columns if name not in measured and name not in left_out]
    untried, structures = search.untried, {}

    def fault(column: Column) -> str | None:
        values, gaps = column.values, column.gaps
        if gaps.all() or (not gaps.any() and (values == values[0]).all()):
            return "the same in every row"
        if len(untried) and gaps[untried].all():
            return "blank in every untried row"  # notes that come with the outcome
        if with_structures and column.kind in ("text", "category"):
            found = read_structure(table, column, search.skipped)
            if isinstance(found, str):
                return found
            if found is not None:
                structures[column.name] = found
                return None
        # A lone column of 1, 2, 3, ... is a dose or a position.
        names_rows = column.is_label or (column.is_counter and len(names) > 1)
        return "an identifier" if names_rows and column.name not in forced else None

    used = {}
    for column in type_columns(table, names):
        if reason := fault(column):
            left_out[column.name] = reason
        else:
            used[column.name] = column.values
    table.refuse_total()
    _refuse_captions(table, used)
    for reason in sorted(set(left_out.values()) - {"ignored"}):
        named = listing(name for name in left_out if left_out[name] == reason)
        note(f"Not learned from, being {reason}: {named}.")
    if not used and NEEDS_CHEM in left_out.values():
        raise InputError(f"{table.name} has nothing to learn from but {NEEDS_CHEM}.")
    if not used:
        note("No column is left to learn from, so every row is as good as any other.")
    return Columns(used, left_out, structures)


def _refuse_captions(table: Table, used: dict[str, Values]) -> None:
    """A row of units or a footnote is not something to try, and would shift the row numbers."""
    numeric = [name for name, values in used.items() if isinstance(values, np.ndarray)]
    for row in (0, len(table) - 1) if len(numeric) > 1 else ():
        if not all(np.isnan(used[name][row]) for name in numeric):
            continue
        typed = dict(zip(table.columns, table.frame.row(row), strict=True))
        words = pl.Series(
            [typed[name] for name in numeric if isinstance(typed[name], str)], dtype=pl.String
        )
        filled = {cell for cell in typed.values() if isinstance(cell, str)}
        if not cells.is_missing(words).all() or (filled == {"-"} and row == 0):
            raise InputError(
                f"{table.where(row)} has words and no number in the columns of numbers. If it is "
                "a row of units or a note, delete it; otherwise leave those cells blank."
            )
