"""The columns of a table of actions, as features and labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.designs.groups import group_signs
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.tables import Column, Table, type_column, type_columns
from halfseen.tables.cells import fold

# Conventional titles for the candidates' own names, which may well be numbers from 1.
_LABEL_TITLE = re.compile(r"(?i)^(name|label|arm|action|candidate|run|(.*[ _])?id)$")


@dataclass(frozen=True)
class Candidates:
    actions: Floats  # with a group, its sign is the last feature
    names: list[str]
    labels: list[pl.Series]
    has_group: bool

    def place(self, name: str) -> int | None:
        names = self.names if name in self.names else [fold(other) for other in self.names]
        wanted = name if name in self.names else fold(name)
        return names.index(wanted) if wanted in names else None


def read_candidates(
    table: Table,
    group: str | None = None,
    ignore: Sequence[str] = (),
    intercept: bool = False,
    rows: str = "candidates",
) -> Candidates:
    """Numbers are features, and so are categories, as indicators of their levels.

    Columns that only name the rows are labels. `group` defaults to a column of that name with two
    values. `rows` is what the notes call the rows.
    """
    if not len(table):
        raise InputError(f"{table.name} has a header but no {rows}.")
    table.refuse_total()
    skipped = {table.require(name) for name in ignore}
    group = table.require(group) if group else _usual_group(table, skipped)
    constant = "intercept"
    while constant in table.columns:
        constant += "_"
    features: dict[str, Floats] = {constant: np.ones(len(table))} if intercept else {}
    columns = type_columns(table, [name for name in table.columns if name not in {*skipped, group}])
    amounts = {
        column.name: _amounts(table, column) for column in columns if not _is_label(table, column)
    }
    # Without a constant, the first category keeps every level, or one would have no effect at all.
    has_constant = intercept or any(
        values is not None and values.min() == values.max() != 0 for values in amounts.values()
    )
    labels = [table.text(column.name) for column in columns if column.name not in amounts]
    for name, values in amounts.items():
        if values is not None:
            features[name] = values
        else:
            features |= _indicators(table, name, first=1 if has_constant else 0)
            has_constant = True
        if len(features) > checks.MAX_FEATURES:
            raise InputError(
                f"{table.name} gives over {checks.MAX_FEATURES} features, which is the limit. "
                f"Leave some columns out, as with {option('ignore', name)}."
            )
    if not features:
        raise table.lacks("no column of numbers or categories to use as features.")
    if group:
        features[group] = _signs(table, group)
    note(f"Read {len(table):,} {rows}. Features: {listing(features)}.")
    if labels:
        note(f"Labels, not features: {listing(label.name for label in labels)}.")
    return Candidates(np.column_stack(list(features.values())), list(features), labels, bool(group))


def _is_label(table: Table, column: Column) -> bool:
    if column.name in table.types:
        return column.is_label
    never_repeats = column.kind == "time" and len(np.unique(column.values)) == len(table)
    return column.is_label or never_repeats or bool(_LABEL_TITLE.match(column.name))


def _amounts(table: Table, column: Column) -> Floats | None:
    """A column's numbers, or None if it holds levels, as yes and no or dates are in a design."""
    is_amount = column.kind == "number" or table.frame[column.name].dtype == pl.Boolean
    values = table.numbers(column.name) if is_amount else None  # refuses a typo by its row
    complete(table, column.name, np.where(column.gaps, np.nan, 0))
    return values


def complete(table: Table, column: str, values: Floats) -> Floats:
    if (blank := np.isnan(values)).any():
        raise InputError(
            f"{table.where(int(blank.argmax()))}: column {column!r} is blank. Fill it in, or "
            "remove the row."
        )
    return values


def levels(table: Table, column: str, any_case: bool = False) -> tuple[list[str], Floats]:
    """A column's distinct values, and each row's place among them."""
    text = pl.Series(type_column(table.with_types({column: "category"}), column).values)
    text = text.str.to_lowercase() if any_case else text
    codes = complete(table, column, text.rank("dense").cast(pl.Float64).to_numpy() - 1)
    return text.unique().sort().to_list(), codes


def _indicators(table: Table, column: str, first: int) -> dict[str, Floats]:
    names, codes = levels(table, column)
    kept = enumerate(names[: checks.MAX_FEATURES + 2])
    return {
        f"{column}={level}": (codes == code).astype(np.float64)
        for code, level in kept
        if code >= first
    }


def _usual_group(table: Table, skipped: set[str]) -> str | None:
    column = table.find("group")
    if column is None or column in skipped or len(levels(table, column, any_case=True)[0]) != 2:
        return None
    return column


def _signs(table: Table, column: str) -> Floats:
    numbers = table.numbers_or_none(column)
    if numbers is None:
        names, codes = levels(table, column, any_case=True)
        values = np.array(names)[codes.astype(np.int64)]
    else:
        values = complete(table, column, numbers)
    try:
        signs = group_signs(values, len(values))
    except InputError as error:
        raise InputError(f"{table.name}, column {column!r}: {error}") from error
    note(f"Group {values[signs.argmax()]} counts as +1, and {values[signs.argmin()]} as -1.")
    return signs
