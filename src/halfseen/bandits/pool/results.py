"""Earlier batches that come back with their outcomes filled in."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from halfseen.bandits.pool.columns import Columns
from halfseen.bandits.pool.outcomes import Outcomes, read_outcomes
from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError, listing
from halfseen.tables import Table, as_table, cells

_DISPLAYED_PRECISION = 1e-3  # a spreadsheet saves numbers as it shows them
_PASTED_ROWS = 3
_MANY_UNTRIED = 50


def with_results(sheet: Table, outcomes: Outcomes, results: Any) -> Outcomes:
    """The sheet's outcomes and those of one batch or a list of them. A blank there is pending."""
    values, pending = outcomes.values.copy(), outcomes.pending.copy()
    for source in results if isinstance(results, list | tuple) else [results]:
        batch = as_table(source, "the results")
        told = read_outcomes(batch, batch.require(outcomes.name), outcomes.minimize).values
        rows = _rows_in(sheet, batch, outcomes.name)
        pending[rows] = True
        for place in np.flatnonzero(~np.isnan(told)).tolist():
            before = values[rows[place]]
            if abs(before - told[place]) > 1e-9 * abs(before):
                raise InputError(
                    f"{batch.where(place)}: the outcome is {told[place]:g}, but "
                    f"{sheet.where(rows[place])} already has {before:g}. Correct one of them."
                )
            values[rows[place]] = told[place]
    return replace(outcomes, values=values, pending=pending & np.isnan(values))


def _rows_in(sheet: Table, batch: Table, outcome: str) -> Ints:
    """The rows of the sheet that a batch names, provided that they still hold what it shows."""
    numbers = batch.numbers("row")
    if (bad := ~((numbers >= 1) & (numbers <= len(sheet)) & (numbers % 1 == 0))).any():
        raise InputError(
            f"{batch.where(int(bad.argmax()))}: 'row' must be the number that pick gave, from 1 "
            f"to the {len(sheet):,} rows of {sheet.name}."
        )
    rows = numbers.astype(np.intp) - 1
    shared = sorted(set(batch.columns) & set(sheet.columns) - {"row", "estimate", outcome})
    named = sheet.take(rows)
    changed = np.array([_changed(named, batch, name) for name in shared]).reshape(-1, len(rows))
    # One cell may have been corrected, or be a name that a spreadsheet took for a date.
    if (moved := changed.sum(axis=0) >= np.clip(len(shared), 1, 2)).any():
        place = int(moved.argmax())
        raise InputError(
            f"{batch.where(place)} is not {sheet.where(rows[place])}: they differ in "
            f"{listing(np.array(shared)[changed[:, place]], 4)}. If the table was sorted, put its "
            "rows back in order. If only those cells changed, delete their columns in the results."
        )
    return rows


def _changed(one: Table, other: Table, name: str) -> Any:
    texts = [table.text(name).str.to_lowercase() for table in (one, other)]
    first, second = (
        cells.parse_numbers(text, table.decimal_comma)[0].to_numpy()
        for text, table in zip(texts, (one, other), strict=True)
    )
    blank = cells.is_missing(texts[0]) & cells.is_missing(texts[1])
    same = (texts[0].eq_missing(texts[1]) | blank).to_numpy()
    return ~(same | np.isclose(first, second, _DISPLAYED_PRECISION, 0))


def refuse_pasted_batch(sheet: Table, outcomes: Outcomes, columns: Columns) -> None:
    """A batch pasted under the table leaves its rows blank above, to be picked a second time."""
    untried = outcomes.untried
    if not columns.used or len(untried) < _MANY_UNTRIED or untried[-1] >= len(sheet) - _PASTED_ROWS:
        return
    typed = [pl.Series(str(place), values) for place, values in enumerate(columns.used.values())]
    keys = pl.DataFrame(typed).hash_rows()
    open_keys = keys.gather(untried)
    copied = keys.tail(_PASTED_ROWS).is_in(open_keys.implode()).all()
    if copied and open_keys.n_unique() > 0.99 * len(untried):  # else rows are alike by chance
        original = untried[(open_keys == keys[-1]).arg_max()]
        raise InputError(
            f"{sheet.where(len(sheet) - 1)} and the rows just above it are copies of untried rows "
            f"(row {sheet.rows[original]}, for one), which would be picked again. Write each "
            "outcome in its own row, or keep the batch in its file and give that to --results."
        )
