"""The values in a table's columns of loads, temperatures, holidays and covariates."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.forecast.io.layout import Layout
from halfseen.tables import Table, cells, type_column

MAX_CATEGORIES = 30
MAX_VALUE = 1e20
_CODES = (999, 999.9, 9999, 9999.9, 99_999, 999_999, 32_767, 32_768, 65_535)
_NO_TEMPERATURE = (-99, -99.9, -273.15, -459.67, *_CODES, *(-code for code in _CODES))
_ORDINARY_DAY = (
    r"(?i)^((no|non|not|kein)[ _-].*"
    r"|(work(ing)?|week|business|normal|regular|ordinary)[ _-]?(day)?)$"
)


def read_numbers(table: Table, column: str) -> Floats:
    values = table.numbers(column)
    if (huge := np.abs(values) > MAX_VALUE).any():
        raise InputError(
            f"{table.where(int(huge.argmax()))}: {values[huge][0]:g} in column {column!r} is over "
            f"the limit of {MAX_VALUE:g}. Correct it or leave it blank."
        )
    return values


def read_temperatures(table: Table, column: str) -> Floats:
    return without_codes(read_numbers(table, column))


def without_codes(values: Floats) -> Floats:
    """Temperatures without the codes that weather stations write for a missing reading."""
    return np.where(np.isin(values, _NO_TEMPERATURE), np.nan, values)


def read_holidays(table: Table, column: str) -> Floats:
    """Yes or no; a holiday's name means yes."""
    text = table.text(column)
    values = text.drop_nulls().unique()
    ordinary = values.str.contains(_ORDINARY_DAY)
    meaning = cells.parse_flags(values).fill_null(1.0).set(ordinary | cells.is_missing(values), 0.0)
    return text.replace_strict(values, meaning, default=0.0, return_dtype=pl.Float64).to_numpy()


def check_holiday_names(table: Table, column: str) -> None:
    """A word on most rows of a history is no holiday's name, and we can't tell what it means."""
    word, count = table.text(column).alias("word").value_counts(sort=True).row(0)
    usual = pl.Series([word], dtype=pl.String)
    known = cells.is_missing(usual) | cells.parse_flags(usual).is_not_null()
    if 2 * count > len(table) and not (known | usual.str.contains(_ORDINARY_DAY)).all():
        raise InputError(
            f"{table.name}: column {column!r} makes most days a holiday, with {listing([word])}. "
            "Write 1 on holidays, and 0 or a blank on other days."
        )


def find_categories(table: Table, layout: Layout) -> dict[str, list[str]]:
    """The values of each covariate that is text."""
    categories = {}
    for name in layout.covariates or ():
        column = type_column(table, name)
        if column.kind == "number" or table.frame[name].dtype == pl.Boolean:
            continue
        # Each level is known by its first spelling.
        is_first = pl.Series(column.values).is_first_distinct().to_numpy() & ~column.gaps
        categories[name] = table.text(name).filter(is_first).sort().to_list()
        if len(categories[name]) > MAX_CATEGORIES:
            raise InputError(
                f"{table.name}: covariate {name!r} has over {MAX_CATEGORIES} different words "
                f"({listing(categories[name], 4)}). Group them, leave it out, or give "
                f"{option('types', {name: 'number'})}."
            )
    return categories


def read_covariates(table: Table, layout: Layout) -> Iterator[tuple[str, Floats]]:
    """Numbers as they are; text as one yes-or-no column for each value."""
    for name in layout.covariates or ():
        if (values := (layout.categories or {}).get(name)) is None:
            yield name, read_numbers(table, name)
            continue
        # A word that is only spelt differently from a known one must not count as none of them.
        text = table.text(name)
        text = text.set(cells.is_missing(text) & ~text.is_in(values).fill_null(False), None)
        spellings = {value.casefold(): value for value in values}
        new = [word for word in text.drop_nulls().unique().sort() if word not in values]
        text = text.replace(new, [spellings.get(word.casefold(), word) for word in new])
        if unknown := [word for word in new if word.casefold() not in spellings]:
            note(f"Words that the model never saw in {name!r}, and can't use: {listing(unknown)}.")
        for value in values:
            yield f"{name}={value}", (text == value).cast(pl.Float64).to_numpy()
