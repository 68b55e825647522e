"""Online aggregation of anyone's experts, from a table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.forecast.aggregation.report import aggregation_page
from halfseen.forecast.aggregation.rules import expert_weights, mixed, pinball
from halfseen.forecast.aggregation.scoring import errors_of, wild_cells
from halfseen.forecast.io.advice import Advice, read_advice
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable
from halfseen.tables import Names, TableOptions, as_table


@dataclass(frozen=True)
class Aggregation(Reportable):
    """The result of `aggregate`. Arrays have a row for each row of the table, in its order.

    Attributes
    ----------
    table : polars.DataFrame
        `row` from 1, `forecast`, and each expert's weight before that row's target was seen.
    names : list of str
        The experts.
    experts, weights : numpy.ndarray
        Each expert's forecast, or NaN where it is absent, and its weight.
    actual : numpy.ndarray
        The target.
    order : numpy.ndarray
        The rows, oldest first.
    rule : str
        The rule that gave the weights.
    quantile : float or None
        The level of the pinball loss; None under the square loss.

    Examples
    --------
    >>> result = hs.forecast.aggregate({"y": [1, 2], "low": [0, 1], "high": [4, 5]}, "y")
    >>> result.table["forecast"].to_list()
    [2.0, 1.0]
    """

    names: list[str]
    experts: Floats
    actual: Floats
    weights: Floats
    order: Ints
    rule: str
    quantile: float | None

    @cached_property
    def forecast(self) -> Floats:
        return mixed(self.experts, self.weights)

    @property
    def table(self) -> pl.DataFrame:
        columns = {"row": np.arange(1, len(self.actual) + 1), "forecast": self.forecast}
        for name, weights in zip(self.names, self.weights.T, strict=True):
            while name in columns:
                name = f"weight of {name}"
            columns[name] = weights
        return pl.DataFrame(columns, nan_to_null=True)

    def scores(self) -> pl.DataFrame:
        """Score the aggregate, the plain mean and each expert, on the rows where it is present.

        Returns
        -------
        polars.DataFrame
            The mean `loss`, `rmse`, `mape`, which is null where the target comes near zero, and
            `scaled_error`, the mean error in % of the target's mean size.
        """
        present = ~np.isnan(self.experts)
        mean = mixed(self.experts, present / np.maximum(present.sum(axis=1, keepdims=True), 1))
        names = ["aggregate", "plain mean", *self.names]
        rows = []
        for name, values in zip(names, [self.forecast, mean, *self.experts.T], strict=True):
            errors = self.actual - values
            losses = errors**2 if self.quantile is None else pinball(errors, self.quantile)
            rows.append({"forecaster": name} | errors_of(values, self.actual, losses))
        return pl.DataFrame(rows, infer_schema_length=None)

    @property
    def summary(self) -> dict[str, Any]:
        """The rule, the aggregate's errors, the last weights and every expert's scores."""
        own, *others = self.scores().to_dicts()
        return {
            "rule": self.rule,
            "quantile": self.quantile,
            **{key: value for key, value in own.items() if key != "forecaster"},
            "weights": dict(zip(self.names, self.weights[self.order[-1]].tolist(), strict=True)),
            "scores": others,
        }

    def _page(self) -> Page:
        in_order = (values[self.order] for values in (self.actual, self.forecast, self.weights))
        return aggregation_page(self.summary, self.scores(), *in_order)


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
    delay: int | None = None,
    screen: bool = True,
    **reading: Unpack[TableOptions],
) -> Aggregation:
    """Combine experts' forecasts, with weights that learn from earlier outcomes only.

    Parameters
    ----------
    table : path or frame
        A row for each time and a column for each expert. A blank expert is absent from that row.
    target : str
        The column of outcomes. A row where it is blank is forecast and teaches nothing.
    experts : str or list of str, optional
        The experts' columns, as A,B,C. Default: every other column of numbers.
    ignore : str or list of str, optional
        Columns of numbers that are not experts.
    time : str or list of str, optional
        The column that orders the rows. Default: the column of dates, else the table's order.
    rule : {"mlpoly", "boa", "ewa"}
        ML-Poly, Bernstein online aggregation or exponential weights.
    loss : {"square", "pinball"}, optional
        Default: square, or pinball if a quantile is given.
    quantile : float, optional
        The level of the pinball loss, such as 0.9.
    gradient : bool
        Compete with the best mix of experts, not only with the best one.
    learning_rate : float, optional
        For exponential weights. Default: it adapts to the data.
    delay : int, optional
        How many of the latest times have no outcome yet when a row is forecast. Default: those
        of the row's own date.
    screen : bool
        Leave out a value that is wildly far from the rest of its row, as one in the wrong unit is.
    **reading
        How to read the table: the keywords of `halfseen.tables.read_table`.

    Returns
    -------
    Aggregation

    Examples
    --------
    >>> table = {"y": [1, 2, 3], "low": [0, 1, 2], "high": [4, 5, 6]}
    >>> hs.forecast.aggregate(table, "y").table["low"].round(2).to_list()
    [0.5, 1.0, 0.64]
    """
    if delay is not None and (not isinstance(delay, int | np.integer) or delay < 0):
        raise InputError(f"{option('delay')} must be a whole number from 0, not {delay}.")
    if quantile is not None and loss == "square":
        raise InputError(f"{option('quantile')} goes with the pinball loss, not the square one.")
    loss = loss or ("square" if quantile is None else "pinball")
    quantile = 0.5 if quantile is None else quantile
    data = as_table(table, needs=[target], **reading)
    advice = read_advice(data, str(target), experts, ignore, time, reading.get("date_order"))
    order = np.argsort(advice.steps, kind="stable")
    seen = _rows_seen(advice, order, delay)
    forecasts, outcomes = advice.forecasts.copy(), advice.actual[order]
    if screen:
        wild_experts, wild_targets = wild_cells(forecasts[order], outcomes, seen)
        _note_wild(
            np.column_stack([wild_targets, wild_experts]),
            [target, *advice.names],
            advice.rows[order],
        )
        forecasts[order] = np.where(wild_experts, np.nan, forecasts[order])
        outcomes = np.where(wild_targets, np.nan, outcomes)
    weights = np.empty(forecasts.shape)
    weights[order] = expert_weights(
        forecasts[order],
        outcomes,
        rule=rule,
        loss=loss,
        quantile=quantile,
        gradient=gradient,
        learning_rate=learning_rate,
        seen=seen,
    )
    level = quantile if loss == "pinball" else None
    return Aggregation(advice.names, advice.forecasts, advice.actual, weights, order, rule, level)


def _rows_seen(advice: Advice, order: Ints, delay: int | None) -> Ints:
    """For each row in order of time, how many rows have their outcome when it is forecast."""
    steps = advice.steps[order]
    if delay is not None or advice.days is None:
        return np.searchsorted(steps, steps - min(delay or 0, len(steps)))
    days = np.maximum.accumulate(advice.days[order])
    if len(np.unique(days)) < len(np.unique(steps)):
        note(
            "Each row learns only from earlier days, as a forecast made a day ahead does. If each "
            f"outcome is in before the next row is forecast, give {option('delay', 0)}."
        )
    return np.searchsorted(days, days)


def _note_wild(wild: Mask, names: list[str], rows: Ints) -> None:
    if wild.any():
        row, column = np.argwhere(wild)[0]
        note(
            f"Values far from the rest of their row, left out: {wild.sum():,}, from "
            f"{names[column]!r} in row {rows[row]}. To keep them, give {option('screen', False)}."
        )
