"""Online aggregation of anyone's experts, from a table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.forecast.aggregation.rules import expert_weights, mixed, pinball
from halfseen.forecast.io.advice import read_advice
from halfseen.forecast.io.layout import Names, table_with_index


@dataclass(frozen=True)
class Aggregation:
    """Arrays have a row for each row of the table, in its order."""

    names: list[str]
    experts: Floats
    actual: Floats
    weights: Floats
    order: Ints  # the rows, oldest first
    rule: str
    quantile: float | None  # None under the square loss

    @cached_property
    def forecast(self) -> Floats:
        return mixed(self.experts, self.weights)

    @property
    def table(self) -> pl.DataFrame:
        """`row` from 1, `forecast`, and each expert's weight before that row's target was seen."""
        columns = {"row": np.arange(1, len(self.actual) + 1), "forecast": self.forecast}
        for name, weights in zip(self.names, self.weights.T, strict=True):
            while name in columns:
                name = f"weight of {name}"
            columns[name] = weights
        return pl.DataFrame(columns, nan_to_null=True)

    def losses(self, forecasts: Floats) -> Floats:
        errors = self.actual - forecasts
        return errors**2 if self.quantile is None else pinball(errors, self.quantile)

    def scores(self) -> pl.DataFrame:
        """The aggregate, the plain mean and each expert, on the rows where it is present."""
        present = ~np.isnan(self.experts)
        mean = mixed(self.experts, present / np.maximum(present.sum(axis=1, keepdims=True), 1))
        names = ["aggregate", "plain mean", *self.names]
        return pl.DataFrame(
            [
                {"forecaster": name} | self._score(values)
                for name, values in zip(names, [self.forecast, mean, *self.experts.T], strict=True)
            ],
            infer_schema_length=None,
        )

    def summary(self) -> dict[str, Any]:
        own, *others = self.scores().to_dicts()
        return {
            "rule": self.rule,
            "quantile": self.quantile,
            **{key: value for key, value in own.items() if key != "forecaster"},
            "weights": dict(zip(self.names, self.weights[self.order[-1]].tolist(), strict=True)),
            "scores": others,
        }

    def _score(self, forecasts: Floats) -> dict[str, Any]:
        errors = np.abs(self.actual - forecasts)
        known = ~np.isnan(errors)
        sized = known & (self.actual != 0)
        return {
            "rows": int(known.sum()),
            "loss": self.losses(forecasts)[known].mean() if known.any() else None,
            "rmse": np.sqrt((errors[known] ** 2).mean()) if known.any() else None,
            "mape": 100 * np.abs(errors[sized] / self.actual[sized]).mean()
            if sized.any()
            else None,
        }


def aggregate(
    table: Any,
    target: str,
    *,
    experts: Names = None,
    ignore: Names = None,
    time: Names = None,
    rule: str = "mlpoly",
    loss: str | None = None,
    quantile: float | None = None,
    gradient: bool = True,
    learning_rate: float | None = None,
    delay: int = 0,
    date_order: str | None = None,
) -> Aggregation:
    """Mix the experts' columns row by row, learning the weights from earlier targets only.

    Rows are taken in order of `time`, and rows with the same time share their weights. The last
    `delay` times before a row are not yet known to it. A `quantile` implies the pinball loss.
    """
    if not isinstance(delay, int | np.integer) or delay < 0:
        raise InputError(f"--delay must be a whole number from 0, not {delay}.")
    if quantile is not None and loss == "square":
        raise InputError("--quantile goes with the pinball loss, not the square one.")
    loss = loss or ("square" if quantile is None else "pinball")
    quantile = 0.5 if quantile is None else quantile
    names, forecasts, actual, steps = read_advice(
        table_with_index(table), str(target), experts, ignore, time, date_order
    )
    order = np.argsort(steps, kind="stable")
    weights = np.empty(forecasts.shape)
    weights[order] = expert_weights(
        forecasts[order],
        actual[order],
        rule=rule,
        loss=loss,
        quantile=quantile,
        gradient=gradient,
        learning_rate=learning_rate,
        seen=np.searchsorted(steps[order], steps[order] - min(delay, len(steps))),
    )
    level = quantile if loss == "pinball" else None
    return Aggregation(names, forecasts, actual, weights, order, rule, level)
