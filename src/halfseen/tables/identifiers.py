"""Which columns only name their rows."""

import re

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats

Values = Floats | pl.Series  # numbers with NaN for gaps, or text

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|guid|cid|sku|code|key))$|[a-z](Id|ID)$")
_COUNTER_NAME = re.compile(
    r"(?i)(^|[\W_])(row|idx|nr|serial)\.?$|[\W_]no\.$|#$|^(index|no|num|number|unnamed.*)\.?$"
)
# "Order number" names a row, but "carbon number" measures it: only a long table tells them apart.
_DOUBTFUL_NAME = re.compile(r"(?i)[\W_](index|no|num|number)\.?$|^column_1$")
_DISTINCT_SHARE = 0.9
_LONG_TABLE = 200
_CHANCE_REPEATS = 10
_FIRST_CELLS = 10_000


def is_identifier(name: str, values: Values) -> bool:
    """Text that almost never repeats, or such whole numbers under a name like id, code or row."""
    if isinstance(values, pl.Series):
        filled = values.count()
        return filled > 1 and values.drop_nulls().n_unique() > _DISTINCT_SHARE * filled
    doubtful = len(values) >= _LONG_TABLE and _DOUBTFUL_NAME.search(name)
    if not (ID_NAME.search(name) or _COUNTER_NAME.search(name) or doubtful):
        return False
    known = values[~np.isnan(values)]
    return (
        len(known) > 1 and are_whole(known) and len(np.unique(known)) > _DISTINCT_SHARE * len(known)
    )


def counts_rows(values: Values) -> bool:
    """Row numbers under any name, in any order, even with some rows filtered out."""
    if isinstance(values, pl.Series) or not are_whole(values) or np.isnan(values).any():
        return False
    steps = np.diff(np.sort(values))
    if not steps.all():
        return False
    if np.all(steps == 1):
        return len(values) >= _LONG_TABLE or values.min() in (0, 1)
    # Measurements this close together would have repeated by chance, unless they are on a grid.
    crowded = len(values) > 2 * _CHANCE_REPEATS * np.median(steps)
    return bool(len(values) >= _LONG_TABLE and crowded and steps.min() == 1)


def are_whole(numbers: Floats) -> bool:
    """Gaps aside. The first few numbers settle it for most columns."""
    return not any(np.any(part % 1 > 0) for part in (numbers[:_LONG_TABLE], numbers))


def has_leading_zeros(text: pl.Series) -> bool:
    """Cells such as 007 are names, and so are the other cells of their column."""
    return bool(text.head(_FIRST_CELLS).str.contains(r"^0\d\d+$").any())
