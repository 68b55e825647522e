"""What scikit-learn expects of a regressor, for the models that take tables or arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.core.estimator import Estimator
from halfseen.report.reportable import Reportable
from halfseen.tables import Table, as_table


@dataclass(kw_only=True, eq=False)
class Regressor(Estimator, Reportable):
    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.required = True
        return tags


def as_columns(source: Any, name: str = "the table") -> Table:
    """A table. The columns of an array are x0, x1 and so on, as in scikit-learn."""
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = {f"x{index}": column for index, column in enumerate(source.T)}
    return as_table(source, name)


def with_target(source: Any, target: Any, response: str | None) -> tuple[Table, str]:
    """The table and its target's name. A target given as values becomes one more column."""
    data = as_columns(source)
    if target is None or isinstance(target, str):
        if not (name := target or response):
            raise InputError("Name the target, in `fit` or before a ~ in the terms.")
        return data, name
    values = np.asarray(target, float)
    if values.shape != (len(data),):
        raise InputError(f"The target needs one value for each of the {len(data):,} rows.")
    name = (response and data.find(response)) or response or "target"
    return as_table(data.frame.with_columns(pl.Series(name, values)), data.name), name


def r_squared(actual: Floats, predicted: Floats) -> float:
    """Over the rows that have both values."""
    from sklearn.metrics import r2_score

    known = ~np.isnan(actual + predicted)
    return float(r2_score(actual[known], predicted[known]))
