"""Which columns of a sheet to learn from."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from halfseen.bandits.pool.outcomes import Outcomes
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.parallel import run_threads
from halfseen.tables import Table, cells
from halfseen.tables.identifiers import ID_NAME, Values, are_whole, counts_rows, is_identifier
from halfseen.tables.values import read_values

Names = str | Iterable[str]


@dataclass(frozen=True)
class Columns:
    """Numbers are arrays with NaN for gaps, and categories are text series."""

    used: dict[str, Values]
    left_out: dict[str, str]  # the reason for each


def named_columns(table: Table, names: Names | None) -> list[str]:
    """The columns that an option names. One text may list several between commas."""
    if not isinstance(names, Iterable) or isinstance(names, str):
        names = [] if names is None else [names]
    parts = [[text] if table.find(text) else text.split(",") for text in map(str, names)]
    return [table.require(name.strip()) for part in parts for name in part if name.strip()]


def read_columns(table: Table, outcomes: Outcomes, ignore: Names, use: Names) -> Columns:
    """Type every column but the outcome. `use` overrules the test for identifiers."""
    ignored, forced = named_columns(table, ignore), named_columns(table, use)
    left_out = {name: "ignored" for name in ignored if name != outcomes.name}
    names = [name for name in table.columns if name != outcomes.name and name not in left_out]
    untried = outcomes.untried

    def read(name: str) -> tuple[Values, str | None]:
        values, are_times = read_values(table, name)
        gaps = np.isnan(values) if isinstance(values, np.ndarray) else values.is_null().to_numpy()
        if gaps.all() or (not gaps.any() and (values == values[0]).all()):
            return values, "the same in every row"
        if len(untried) and gaps[untried].all():
            return values, "blank in every untried row"  # notes that come with the outcome
        if name in forced or are_times:
            return values, None
        # A lone column of 1, 2, 3, ... is a dose or a position.
        if is_identifier(name, values) or (len(names) > 1 and counts_rows(values)):
            return values, "an identifier"
        if ID_NAME.search(name) and isinstance(values, np.ndarray) and are_whole(values):
            # Numbers that stand for suppliers or plates have no order.
            return pl.Series(name, values).fill_nan(None).cast(pl.String), None
        return values, None

    used = {}
    for name, (values, reason) in zip(names, run_threads(read, names, "Reading"), strict=True):
        if reason:
            left_out[name] = reason
        else:
            used[name] = values
    table.refuse_total()
    _refuse_captions(table, used)
    for reason in sorted(set(left_out.values()) - {"ignored"}):
        named = listing(name for name in left_out if left_out[name] == reason)
        note(f"Not learned from, being {reason}: {named}.")
    if not used:
        note("No column is left to learn from, so every row is as good as any other.")
    return Columns(used, left_out)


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
