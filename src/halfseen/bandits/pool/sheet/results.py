"""Earlier batches that come back with their outcomes filled in."""

from dataclasses import replace
from typing import Any

import numpy as np

from halfseen.bandits.pool.outcomes import Mark, Outcomes, read_marked_outcomes
from halfseen.bandits.pool.sheet.aims import Search
from halfseen.bandits.pool.sheet.columns import Columns
from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.tables import Table, as_table, cells

_DISPLAYED_PRECISION = 1e-3  # a spreadsheet saves numbers as it shows them
_PASTED_ROWS = 3
_MANY_UNTRIED = 50


def read_batches(results: Any) -> list[Table]:
    """The tables of one batch, or of a list of them."""
    sources = results if isinstance(results, list | tuple) else [results]
    return [as_table(source, "the results") for source in sources]


def with_results(sheet: Table, search: Search, batches: list[Table]) -> Search:
    """The search with the outcomes of these batches too. A blank there is pending."""
    measured = search.measured
    for batch in batches:
        rows = _rows_in(sheet, batch, {outcomes.name for outcomes in measured})
        measured = [_merged(sheet, outcomes, batch, rows) for outcomes in measured]
    return replace(search, measured=measured)


def _merged(sheet: Table, outcomes: Outcomes, batch: Table, rows: Ints) -> Outcomes:
    told = read_marked_outcomes(batch, own_title(batch, outcomes.name), outcomes.minimize)
    values, marks = outcomes.values.copy(), outcomes.marks.copy()
    _refuse_other_unit(batch, outcomes, told)
    spelling = told.spelling if outcomes.spelling == "digits" else outcomes.spelling
    merged = replace(outcomes, values=values, marks=marks, spelling=spelling)
    for place, (row, value, mark) in enumerate(zip(rows, told.values, told.marks, strict=True)):
        was_open = np.isnan(values[row]) and marks[row] <= Mark.PENDING
        if np.isnan(value) and mark <= Mark.PENDING:
            if was_open:
                marks[row] = Mark.PENDING
        elif was_open:
            values[row], marks[row] = value, mark
        elif mark != marks[row] or not np.isclose(value, values[row], 1e-9, 0, equal_nan=True):
            raise InputError(
                f"{batch.where(place)}: the outcome is {told.spelled(place)}, but "
                f"{sheet.where(row)} already has {merged.spelled(row)}. Correct one "
                "of them. A repeated measurement needs a row of its own in the table."
            )
    return merged


def _refuse_other_unit(batch: Table, earlier: Outcomes, told: Outcomes) -> None:
    """97% is 0.97, so a plain 95 beside it would count a hundred times as much."""
    for signed, plain in ((earlier, told), (told, earlier)):
        is_mixed = (signed.spelling, plain.spelling) == ("per cent", "digits")
        if is_mixed and np.any(plain.values > 1):
            raise InputError(
                f"{batch.name} and the outcomes before it differ in {told.name!r}: only one of "
                "them has per cent signs. Write it alike in both."
            )


def refuse_mixed_units(batches: list[Table], name: str) -> None:
    """The same check for the runs of factors, which are merged as text."""
    told = [read_marked_outcomes(batch, own_title(batch, name), False) for batch in batches]
    if signed := next((each for each in told if each.spelling == "per cent"), None):
        for batch, each in zip(batches, told, strict=True):
            _refuse_other_unit(batch, signed, each)


def own_title(batch: Table, name: str) -> str:
    """The table's column of this name in a batch, which renames those that clash with its own."""
    return (
        batch.find(f"{name}_in_table") or batch.find(name, by_number=False) or batch.require(name)
    )


def _ours(names: set[str]) -> set[str]:
    """The outcomes, and the columns that `pick` puts before the table's own."""
    parts = ("estimate", "low", "high")
    return {"row", *names, *parts, *(f"{part}_{name}" for part in parts for name in names)}


def _rows_in(sheet: Table, batch: Table, outcomes: set[str]) -> Ints:
    """The rows of the sheet that a batch names, provided that they still hold what it shows."""
    numbers = batch.numbers("row")
    if (bad := ~((numbers >= 1) & (numbers <= len(sheet)) & (numbers % 1 == 0))).any():
        raise InputError(
            f"{batch.where(int(bad.argmax()))}: 'row' must be the number that pick gave, from 1 "
            f"to the {len(sheet):,} rows of {sheet.name}."
        )
    rows = numbers.astype(np.intp) - 1
    shared = sorted(set(batch.columns) & set(sheet.columns) - _ours(outcomes))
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


def refuse_pasted_batch(sheet: Table, search: Search, columns: Columns) -> None:
    """A batch pasted under the table leaves its rows blank above, to be picked a second time."""
    untried = search.untried
    if not columns.used or len(untried) < _MANY_UNTRIED or untried[-1] >= len(sheet) - _PASTED_ROWS:
        return
    keys = columns.keys(np.arange(len(sheet)))
    open_keys = keys.gather(untried)
    copied = keys.tail(_PASTED_ROWS).is_in(open_keys.implode()).all()
    if copied and open_keys.n_unique() > 0.99 * len(untried):  # else rows are alike by chance
        original = untried[(open_keys == keys[-1]).arg_max()]
        raise InputError(
            f"{sheet.where(len(sheet) - 1)} and the rows just above it are copies of untried rows "
            f"(row {sheet.rows[original]}, for one), which would be picked again. Write each "
            "outcome in its own row, or keep the batch in its file and give that to "
            f"{option('results')}."
        )
