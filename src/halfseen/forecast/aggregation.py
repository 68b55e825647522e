"""Online aggregation of anyone's experts, from a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.errors import InputError, listing
from halfseen.core.progress import note
from halfseen.forecast.forests.explain import pinball
from halfseen.forecast.online.rules import Floats, expert_weights, mixed
from halfseen.forecast.series.layout import Names, split_names, without_remarks
from halfseen.tables import Table, as_table, cells
from halfseen.tables.table import fold
from halfseen.tables.times import read_times

MAX_EXPERTS = 10_000
MAX_VALUE = 1e60
_TIMES = ("time", "datetime", "timestamp", "date")
_LABELS = (*_TIMES, "t", "step", "row", "index", "id", "zone", "column1", "unnamed:0")


@dataclass(frozen=True)
class Aggregation:
    """Arrays have a row for each row of the table, in its order."""

    names: list[str]
    experts: Floats
    actual: Floats
    weights: Floats
    order: NDArray[np.intp]  # the rows, oldest first
    rule: str
    quantile: float | None  # None under the square loss

    @property
    def forecast(self) -> Floats:
        return mixed(self.experts, self.weights)

    @property
    def table(self) -> pl.DataFrame:
        """`row` from 1, `forecast`, and each expert's weight before that row's target was seen."""
        first = {"row": np.arange(1, len(self.actual) + 1), "forecast": self.forecast}
        names = (f"weight of {name}" if name in first else name for name in self.names)
        return pl.DataFrame(first | dict(zip(names, self.weights.T, strict=True))).fill_nan(None)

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
    data = as_table(table)
    target = data.require(target)
    if delay < 0:
        raise InputError(f"--delay must be zero or more, not {delay}.")
    if quantile is not None and loss == "square":
        raise InputError("--quantile goes with the pinball loss, not the square one.")
    loss = loss or ("square" if quantile is None else "pinball")
    quantile = 0.5 if quantile is None else quantile
    names = split_names(experts, data)
    taken = [target, *split_names(ignore, data)]
    if times := split_names(time, data) or _time_columns(data, [*taken, *names]):
        data = without_remarks(data, times[0], [target, *_numeric_columns(data, times)[0]])
    names, left_out = (
        (list(dict.fromkeys(names)), []) if names else _numeric_columns(data, [*taken, *times])
    )
    if left_out:
        note(f"Not taken as experts: {listing(left_out)}.")
    if target in names:
        raise InputError(f"{target!r} is the target, so it can't be an expert too.")
    if not 0 < len(names) <= MAX_EXPERTS or not len(data):
        raise InputError(
            f"{data.name} has {len(data):,} rows and {len(names):,} experts. It needs a row, and "
            f"from 1 to {MAX_EXPERTS:,} columns of forecasts beside the target."
        )
    values = np.column_stack([data.numbers(name) for name in (target, *names)])
    if (huge := np.argwhere(np.abs(values) > MAX_VALUE)).size:
        raise InputError(f"{data.where(huge[0, 0])} has a value over {MAX_VALUE:g}. Correct it.")
    steps = _steps(data, times, date_order)
    order = np.argsort(steps, kind="stable")
    weights = np.empty((len(data), len(names)))
    weights[order] = expert_weights(
        values[order, 1:],
        values[order, 0],
        rule=rule,
        loss=loss,
        quantile=quantile,
        gradient=gradient,
        learning_rate=learning_rate,
        seen=np.searchsorted(steps[order], steps[order] - min(delay, len(data))),
    )
    level = quantile if loss == "pinball" else None
    return Aggregation(names, values[:, 1:], values[:, 0], weights, order, rule, level)


def _numeric_columns(data: Table, taken: list[str]) -> tuple[list[str], list[str]]:
    """Columns that are mostly numbers, so that a typo drops no expert; and the others."""
    names: list[str] = []
    left_out: list[str] = []
    for name in data.columns:
        if name in taken:
            continue
        numeric = fold(name) not in _LABELS
        if numeric and not data.frame[name].dtype.is_numeric():
            text = data.text(name).drop_nulls().head(1000)
            text = text.filter(~cells.is_missing(text))
            numeric = 2 * cells.parse_numbers(text, comma_is_decimal=True)[0].count() >= len(text)
        (names if numeric else left_out).append(name)
    return names, left_out


def _time_columns(data: Table, taken: list[str]) -> list[str]:
    """The column with a usual name for times; or dates and times of day, if it has no date."""
    found = [name for name in map(data.find, _TIMES) if name and name not in taken]
    if len(found) > 1 and fold(found[-1]) == "date":
        has_dates = data.text(found[0]).str.contains(r"\d[-/.]\w+[-/.]\d").any()
        return found[:1] if has_dates else [found[-1], found[0]]
    return found[:1]


def _steps(data: Table, names: list[str], order: str | None) -> NDArray[np.intp]:
    """Each row's rank in time."""
    if not names:
        return np.arange(len(data))
    columns = [data.numbers_or_none(name) for name in names]
    if columns[0] is None:
        clock = names[1] if names[1:] and columns[1] is None else None
        times = read_times(data, names[0], clock, order)
        columns[: 2 if clock else 1] = [times.clock.astype(float) - np.nan_to_num(times.offset)]
    keys = np.column_stack(
        [data.numbers(n) if c is None else c for n, c in zip(names, columns, strict=False)]
    )
    if np.isnan(keys).any():
        raise InputError(f"{data.where(int(np.argwhere(np.isnan(keys))[0, 0]))} has no time.")
    return np.asarray(
        pl.DataFrame(keys, orient="row").to_struct().rank("dense").to_numpy(), np.intp
    )
