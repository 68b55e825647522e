"""Screening a table of experts for wild cells, and the errors of a column of forecasts."""

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask

NEAR_ZERO = 0.05  # of the mean size: with a value this small, errors in percent mean nothing
_WINDOW = 500  # rows, of which a tenth may be wild before that is taken for a column's habit
_FEWEST_ROWS = 5
_WILD = 8  # times the distance from the others that a column keeps within nine rows of ten
_LEAST_SHARE = 0.3  # of the row's middle value: a smaller distance is never wild


def wild_cells(experts: Floats, target: Floats, seen: Ints) -> tuple[Mask, Mask]:
    """The experts' values and the targets that are far from the rest of their row.

    Rows are in order of time, and each is judged by the `seen` rows that it may learn from.
    """
    last_target = np.append(np.nan, pl.Series(target, nan_to_null=True).forward_fill())[seen]
    # Two experts can't outvote each other, so the last outcome casts the third vote.
    is_few = (~np.isnan(experts)).sum(axis=1) < 3
    votes = np.column_stack([experts, np.where(is_few, last_target, np.nan)])
    middle = np.nanmedian(np.where(np.isnan(votes).all(axis=1, keepdims=True), 0, votes), axis=1)
    distances = np.abs(np.column_stack([target, experts]) - middle[:, None])
    recent = pl.all().rolling_quantile(0.9, window_size=_WINDOW, min_samples=_FEWEST_ROWS)
    usual = pl.DataFrame(distances, orient="row", nan_to_null=True).select(recent).to_numpy()
    usual = np.vstack([np.full(usual.shape[1], np.nan), usual])[seen]
    limits = np.maximum(
        _WILD * np.maximum(usual, usual[:, :1]), _LEAST_SHARE * np.abs(middle)[:, None]
    )
    wild = distances > limits
    # A target that some expert came near is a real change, which that expert should gain from.
    nearest = np.fmin.reduce(np.abs(experts - target[:, None]), axis=1)
    # An expert that was right when it last stood alone knows something, as of holidays.
    is_nearer = np.abs(experts - target[:, None]) < distances[:, :1]
    verdicts = np.where(wild[:, 1:] & ~np.isnan(target[:, None]), is_nearer, np.nan)
    last = pl.DataFrame(verdicts, orient="row", nan_to_null=True).select(pl.all().forward_fill())
    is_trusted = np.vstack([np.zeros(last.width), last.to_numpy()])[seen] == 1
    return wild[:, 1:] & ~is_trusted, wild[:, 0] & (nearest > limits[:, 0])


def errors_of(forecasts: Floats, actual: Floats, losses: Floats) -> dict[str, float | None]:
    """On the rows that have both a forecast and an outcome."""
    known = ~np.isnan(forecasts + actual)
    if not known.any():
        return {"rows": 0, "loss": None, "rmse": None, "mape": None, "scaled_error": None}
    errors, sizes = np.abs(actual - forecasts)[known], np.abs(actual[known])
    has_mape = sizes.min() > NEAR_ZERO * sizes.mean()
    return {
        "rows": int(known.sum()),
        "loss": float(losses[known].mean()),
        "rmse": float(np.sqrt((errors**2).mean())),
        "mape": float(100 * (errors / sizes).mean()) if has_mape else None,
        "scaled_error": float(100 * errors.mean() / sizes.mean()) if sizes.any() else None,
    }
