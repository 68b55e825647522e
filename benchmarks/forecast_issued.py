"""Forecasts issued at 08:00, beside those that `forecast_rivals.py` left in CACHE.

python benchmarks/forecast_issued.py DATA CACHE [CASE ...] [--seed N]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl
from forecast_cases import CASES, QUANTILES
from forecast_rivals import COLUMNS, LEVELS

import halfseen as hs

RIVALS = ("chronos", "lightgbm")


def ours(case, **options):
    model = hs.Forecaster(issue_at="08:00", quantiles=LEVELS, **case.options | options)
    start = time.process_time()
    result = model.forecast(case.table, backtest_from=case.first)
    rows = result.table.filter(zone=result.total).select("time", "forecast", *COLUMNS)
    return rows.with_columns(seconds=time.process_time() - start)


def scores(rows, case, days):
    """MAE, the mean pinball loss over nine quantiles, and the coverage of the 90% interval."""
    truth = case.series().drop_nulls("load").filter(pl.col("day").is_in(days))
    rows = rows.with_columns(pl.col("time").dt.epoch())
    rows = truth.select(pl.col("time").dt.epoch(), "load").join(rows, on="time")
    assert rows.height == truth.height
    misses = rows["load"].to_numpy()[:, None] - rows[COLUMNS[1:-1]].to_numpy()
    pinball = np.maximum(misses * QUANTILES, misses * np.subtract(QUANTILES, 1)).mean()
    inside = rows["load"].is_between(rows["q05"], rows["q95"]).mean()
    return np.array([(rows["load"] - rows["forecast"]).abs().mean(), pinball, inside])


def compare(case, cache, **options):
    """Our MAE and pinball loss over the better rival's, each rival on all the days that it has."""
    found, ratios = ours(case, **options), []
    mae, pinball, inside = scores(found, case, case.days)
    line = f"{case.name:19} {mae:.4g} {pinball:.4g} {inside:.1%} {found['seconds'][0]:.1f} s"
    for rival in RIVALS:
        if (path := cache / f"{rival}_{case.name}.parquet").exists():
            rows = pl.read_parquet(path)
            days = rows["day"].unique().to_list()
            theirs, own = scores(rows, case, days), scores(found, case, days)
            ratios.append(own[:2] / theirs[:2])
            line += f" | {rival} {theirs[0]:.4g} {theirs[2]:.0%} {rows['seconds'][0]:.0f} s:"
            line += " {:.3f} {:.3f}".format(*ratios[-1])
    print(line, flush=True)
    return np.max(ratios, axis=0) if ratios else np.full(2, np.nan)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("MAE, pinball, coverage, CPU | each rival's MAE, coverage, CPU: our ratios of the losses")
    with hs.workers(1):
        hs.Forecaster().fit(hs.forecast.example_load(20, 1))  # loads the compiled loops
        ratios = {
            name: compare(CASES[name](arguments.data), arguments.cache, random_state=arguments.seed)
            for name in arguments.cases or CASES
        }
    if others := [ratio for name, ratio in ratios.items() if name != "ieee"]:
        print(
            f"without ieee: mean {np.mean(others, 0).round(3)}, worst {np.max(others, 0).round(3)}"
        )
