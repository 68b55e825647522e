"""The values in a table's columns of loads, temperatures, holidays and covariates."""

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.forecast.series.layout import Layout
from halfseen.forecast.series.panel import Floats
from halfseen.tables import Table, cells

MAX_CATEGORIES = 30
MAX_VALUE = 1e20
_NO_TEMPERATURE = (-9999, -999.9, -999, -99.9, -99, 999, 999.9, 9999, 9999.9)


def read_numbers(table: Table, column: str) -> Floats:
    values = table.numbers(column)
    if (huge := np.abs(values) > MAX_VALUE).any():
        raise InputError(
            f"{table.where(int(huge.argmax()))}: {values[huge][0]:g} in column {column!r} is over "
            f"the limit of {MAX_VALUE:g}. Correct it or leave it blank."
        )
    return values


def read_temperatures(table: Table, column: str) -> Floats:
    """Without the codes that weather stations write for a missing reading."""
    values = read_numbers(table, column)
    return np.where(np.isin(values, _NO_TEMPERATURE), np.nan, values)


def read_holidays(table: Table, column: str) -> Floats:
    """Yes or no; a holiday's name means yes."""
    text = table.text(column)
    values = text.drop_nulls().unique()
    meaning = cells.parse_flags(values).fill_null(1.0).set(cells.is_missing(values), 0.0)
    return text.replace_strict(values, meaning, default=0.0, return_dtype=pl.Float64).to_numpy()


def read_covariates(table: Table, layout: Layout) -> tuple[dict[str, Floats], dict[str, list[str]]]:
    """Numbers as they are; text as one yes-or-no column for each value."""
    columns, categories = {}, dict(layout.categories or {})
    for name in layout.covariates or ():
        if layout.categories is None and table.numbers_or_none(name) is None:
            values = table.text(name).drop_nulls().unique().sort()
            if len(values) <= MAX_CATEGORIES:
                categories[name] = values.to_list()
            elif not cells.parse_numbers(values, comma_is_decimal=True)[0].count():
                raise InputError(
                    f"{table.name}: covariate {name!r} has over {MAX_CATEGORIES} different "
                    f"words ({listing(values)}). Group them, or leave it out."
                )
        if name not in categories:
            columns[name] = read_numbers(table, name)
        for value in categories.get(name, ()):
            columns[f"{name}={value}"] = (table.text(name) == value).cast(pl.Float64).to_numpy()
    return columns, categories
