"""The columns of a table of actions, as features and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.designs.groups import group_signs
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.tables import Table
from halfseen.tables.cells import parse_numbers
from halfseen.tables.identifiers import has_leading_zeros, is_identifier
from halfseen.tables.table import fold
from halfseen.tables.values import categories

_LABELS = {"id", "name", "label", "row", "index", "arm", "action", "candidate", "run", "unnamed:0"}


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
    table: Table, group: str | None = None, ignore: Sequence[str] = (), intercept: bool = False
) -> Candidates:
    """Numbers are features, and so are categories, as indicators of their levels.

    Columns named like identifiers, and text that never repeats, are labels. `group` defaults to a
    column of that name with two values.
    """
    if not len(table):
        raise InputError(f"{table.name} has a header but no candidates.")
    if all(_is_number(column) for column in table.columns):
        raise InputError(f"{table.name} has no header. Add a first row that names the columns.")
    skipped = {table.require(name) for name in ignore}
    group = table.require(group) if group else _usual_group(table, skipped)
    constant = "intercept"
    while constant in table.columns:
        constant += "_"
    features: dict[str, Floats] = {constant: np.ones(len(table))} if intercept else {}
    labels = []
    columns = {c: amounts(table, c) for c in table.columns if c not in {*skipped, group}}
    # Without a constant, the first category keeps every level, or one would have no effect at all.
    has_constant = intercept or any(
        values is not None and values.min() == values.max() != 0 for values in columns.values()
    )
    for column, numbers in columns.items():
        if _is_label(table, column, numbers):
            labels.append(table.text(column))
        elif numbers is not None:
            features[column] = complete(table, column, numbers)
        else:
            features |= _indicators(table, column, first=int(has_constant))
            has_constant = True
        if len(features) > checks.MAX_FEATURES:
            raise InputError(
                f"{table.name} gives over {checks.MAX_FEATURES} features, which is the limit. "
                f"Leave some columns out with --ignore, such as {column!r}."
            )
    if not features:
        raise InputError(f"{table.name} has no column of numbers or categories to use as features.")
    if group:
        features[group] = _signs(table, group)
    note(f"Read {len(table):,} candidates. Features: {listing(features)}.")
    if labels:
        note(f"Labels, not features: {listing(label.name for label in labels)}.")
    return Candidates(np.column_stack(list(features.values())), list(features), labels, bool(group))


def read_actions(
    table: Table, group: str | None, skipped: list[str], intercept: bool = False
) -> Candidates:
    """The candidates, where whatever `pick` takes for an identifier is a label too."""
    table.refuse_total()
    others = {*skipped, table.find(group or "group")}
    names = [name for name in table.columns if name not in others and _names_rows(table, name)]
    found = read_candidates(table, group, [*skipped, *names], intercept)
    if names:
        note(f"Identifiers, not features: {listing(names)}.")
    labels = [*found.labels, *map(table.text, names)]
    return replace(found, labels=sorted(labels, key=lambda label: table.columns.index(label.name)))


def _names_rows(table: Table, name: str) -> bool:
    if (numbers := amounts(table, name)) is not None:
        return is_identifier(name, numbers)
    return _are_words(table, name) and is_identifier(name, _tidy(table.text(name)))


def amounts(table: Table, column: str) -> Floats | None:
    """The column as numbers, or None if it holds words or codes such as 007."""
    is_text = table.frame[column].dtype == pl.String
    return (
        None if is_text and has_leading_zeros(table.text(column)) else table.numbers_or_none(column)
    )


def _are_words(table: Table, column: str) -> bool:
    text = table.text(column)
    numbers = parse_numbers(text, table.decimal_comma)[0]
    return has_leading_zeros(text) or 2 * numbers.count() < text.count()


def complete(table: Table, column: str, values: Floats) -> Floats:
    if (blank := np.isnan(values)).any():
        raise InputError(
            f"{table.where(int(blank.argmax()))}: column {column!r} is blank. Fill it in, or "
            "remove the row."
        )
    return values


def _is_number(text: str) -> bool:
    return bool(parse_numbers(pl.Series([text.partition("_")[0]]), True)[0].is_not_null().all())


def _is_label(table: Table, column: str, numbers: Floats | None) -> bool:
    if fold(column) in _LABELS or column.casefold().endswith(("_id", " id")):
        return True
    if numbers is not None:  # the unnamed row numbers that R and pandas write
        return column == "column_1" and bool((np.diff(numbers) == 1).all())
    text = table.text(column).drop_nulls()
    # A typo among numbers is an error to report, not a reason to see labels or categories.
    if not _are_words(table, column):
        table.numbers(column)
    return _tidy(text).n_unique() == len(text)


def _tidy(text: pl.Series) -> pl.Series:
    """The same value however it was typed."""
    text = text.str.normalize("NFKC").str.replace_all(r"\s+", " ")
    return categories(text.str.strip_chars_end(". ").str.strip_chars())


def _levels(table: Table, column: str, any_case: bool = False) -> tuple[list[str], Floats]:
    """A column's distinct values, and each row's place among them."""
    text = _tidy(table.text(column).str.to_lowercase() if any_case else table.text(column))
    codes = complete(table, column, text.rank("dense").cast(pl.Float64).to_numpy() - 1)
    return text.unique().sort().to_list(), codes


def _indicators(table: Table, column: str, first: int) -> dict[str, Floats]:
    levels, codes = _levels(table, column)
    kept = enumerate(levels[: checks.MAX_FEATURES + 2])
    return {f"{column}={level}": 1.0 * (codes == code) for code, level in kept if code >= first}


def _usual_group(table: Table, skipped: set[str]) -> str | None:
    column = table.find("group")
    if column is None or column in skipped or len(_levels(table, column, any_case=True)[0]) != 2:
        return None
    return column


def _signs(table: Table, column: str) -> Floats:
    numbers = table.numbers_or_none(column)
    if numbers is None:
        levels, codes = _levels(table, column, any_case=True)
        values = np.array(levels)[codes.astype(np.int64)]
    else:
        values = complete(table, column, numbers)
    try:
        signs = group_signs(values, len(values))
    except InputError as error:
        raise InputError(f"{table.name}, column {column!r}: {error}") from error
    note(f"Group {values[signs.argmax()]} counts as +1, and {values[signs.argmin()]} as -1.")
    return signs
