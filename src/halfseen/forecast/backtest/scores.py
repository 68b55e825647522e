"""The errors of forecasts, and of each day's peak. The frames have a row for each forecast."""

from collections.abc import Sequence

import polars as pl

from halfseen.forecast.aggregation.scoring import NEAR_ZERO

_PEAK_DAYS = 60  # over which the peak's usual excess over the highest forecast is measured
_FEWEST_PEAK_DAYS = 5
_MOST_OF_A_DAY = 0.5  # of the usual rows: the stub of a day at a table's end has no peak


def quantile_name(level: float) -> str:
    """q05 for 0.05, and q97.5 for 0.975."""
    whole, _, fraction = f"{100 * level:09.6f}".partition(".")
    return f"q{whole}.{fraction}".rstrip("0").rstrip(".")


def score_columns(levels: Sequence[float]) -> list[pl.Expr]:
    actual, size = pl.col("actual"), pl.col("actual").abs()
    error = pl.col("forecast") - actual
    misses = {level: actual - pl.col(quantile_name(level)) for level in levels}
    pinball = [
        pl.max_horizontal(level * miss, (level - 1) * miss) for level, miss in misses.items()
    ]
    return [
        pl.len().alias("rows"),
        pl.when(size.min() > NEAR_ZERO * size.mean())
        .then((100 * error.abs() / size).mean())
        .alias("mape"),
        error.abs().mean().alias("mae"),
        (error**2).mean().sqrt().alias("rmse"),
        actual.is_between("q05", "q95").mean().alias("coverage"),
        pl.when(size.mean() > 0).then(100 * error.abs().mean() / size.mean()).alias("scaled_error"),
        error.mean().alias("bias"),
        pl.mean_horizontal(pinball).mean().alias("pinball"),
        (pl.col("naive") - actual).abs().mean().alias("naive_mae"),
    ]


def daily_peaks(rows: pl.DataFrame, lag_days: int) -> pl.DataFrame:
    """For each date and zone, the peak and its time: as forecast, and as they came.

    A day's peak tends to exceed the highest forecast, since noise adds to it. The forecast peak
    adds the median excess of the days that were known, `lag_days` or more before.
    """
    forecast, actual = pl.col("forecast"), pl.col("actual")
    highest = actual.arg_max()
    # A day that lacks many of its loads may lack its peak.
    is_read = actual.count() >= 0.9 * pl.len()
    days = rows.group_by("date", "zone", maintain_order=True).agg(
        pl.col("wanted").any(),
        rows=pl.len(),
        peak=forecast.max(),
        time=pl.col("time").get(forecast.arg_max()),
        # Of a day that is under way, the loads already in are the least that its peak can be.
        so_far=pl.when(~pl.col("wanted")).then(actual).max(),
        so_far_time=pl.col("time").get(pl.when(~pl.col("wanted")).then(actual).arg_max()),
        actual_peak=pl.when(is_read).then(actual.max()),
        actual_time=pl.when(is_read).then(pl.col("time").get(highest)),
    )
    days = days.filter(pl.col("rows") >= _MOST_OF_A_DAY * pl.col("rows").median().over("zone"))
    excess = (pl.col("actual_peak") - pl.col("peak")).shift(lag_days)
    usual = excess.rolling_median(_PEAK_DAYS, min_samples=_FEWEST_PEAK_DAYS).over("zone")
    days = days.with_columns(pl.col("peak") + usual.fill_null(0)).filter("wanted")
    is_past = pl.col("so_far") > pl.col("peak")
    return days.select(
        "date",
        "zone",
        peak=pl.max_horizontal("peak", "so_far"),
        time=pl.when(is_past).then("so_far_time").otherwise("time"),
        actual_peak="actual_peak",
        actual_time="actual_time",
    ).with_columns(
        error=pl.col("peak") - pl.col("actual_peak"),
        error_hours=(pl.col("time") - pl.col("actual_time")).dt.total_seconds() / 3600,
    )


def peak_scores(peaks: pl.DataFrame) -> dict[str, float | None]:
    error, hours = pl.col("error"), pl.col("error_hours").abs()
    return peaks.select(
        days=error.count(),
        mae=error.abs().mean(),
        bias=error.mean(),
        hours_off=hours.mean(),
        within_an_hour=(hours <= 1).mean(),
    ).row(0, named=True)
