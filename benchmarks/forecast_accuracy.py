"""MAPE of day-ahead forecasts of the total on four grids, beside LightGBM.

python benchmarks/forecast_accuracy.py DATA [default] [lightgbm] [thesis] [other_years] [--seed N]
python benchmarks/forecast_accuracy.py DATA [selection] [transfer]
"""

import argparse
import time
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import halfseen as hs
from halfseen.forecast.models.thesis.schemes import SCHEMES

AUTHORS_COLUMNS = "load_1d,load_7d,temp_s95,temp_s99,temp_s99_min,temp_s99_max,toy,dls"
LOCKDOWN = ["2019-09-01", "2020-03-16", "2020-05-12", "2020-09-18"]
MEDIAN = {
    "method": "thesis",
    "scheme": "median",
    "change_from": LOCKDOWN[1],
    "covariates": AUTHORS_COLUMNS,
}


class Grid(NamedTuple):
    folder: str
    total: str
    periods: list[str]
    options: dict
    best: tuple = ()  # the lowest MAPE of any peer in each period


REGIONS = Grid("fr_regions_20h", "France", LOCKDOWN, {}, (0.98, 1.79, 0.83))
PARIS, LONDON = {"timezone": "Europe/Paris"}, {"timezone": "Europe/London"}
GRIDS = [
    REGIONS,
    Grid("fr_national_30min", "France", LOCKDOWN, PARIS, (1.24, 2.25, 1.11)),
    Grid(
        "ercot_zones_hourly",
        "ERCOT",
        [*LOCKDOWN[:2], "2020-05-01"],
        {"timezone": "America/Chicago"},
        (3.08, 3.05),
    ),
    Grid("gb_national_30min", "England_Wales", ["2016-01-01", "2017-01-01"], LONDON, (2.79,)),
]
OTHER_YEARS = [
    Grid("fr_regions_20h", "France", ["2017-01-01", "2018-01-01"], {}),
    Grid("fr_national_30min", "France", ["2018-09-01", "2019-09-01"], PARIS),
    Grid("gb_national_30min", "England_Wales", ["2012-01-01", "2013-01-01"], LONDON),
]


def read(data, grid):
    table = pl.read_csv(data / "load" / grid.folder / "load.csv.gz", null_values="NA")
    return table.filter(pl.col("time") <= f"{grid.periods[-1]}T12")


def local_dates(rows, grid):
    times = rows["time"]
    if zone := grid.options.get("timezone"):
        times = times.dt.convert_time_zone(zone)
    return times.dt.date()


def show(name, grid, rows, seconds):
    days = local_dates(rows, grid)
    errors = 100 * (rows["forecast"] / rows["actual"] - 1).abs()
    spans = pairwise(map(date.fromisoformat, grid.periods))
    mapes = [errors.filter(days.is_between(*span, closed="left")).mean() for span in spans]
    line = f"{name:32} {grid.folder:19} {' / '.join(f'{mape:.2f}' for mape in mapes):19}"
    if "q05" in rows:
        line += f" coverage {rows['actual'].is_between(rows['q05'], rows['q95']).mean():.1%}"
    print(f"{line} {seconds:.0f} s of CPU", flush=True)
    return mapes


def ours(name, data, grid, alone=False, **options):
    table, start = read(data, grid), time.process_time()
    table = table.filter(zone=grid.total) if alone else table
    model = hs.Forecaster(total=grid.total, **grid.options, **options)
    rows = model.backtest(table, grid.periods[0]).filter(zone=grid.total)
    return show(name, grid, rows, time.process_time() - start)


def boosted(data, grid):
    """LightGBM on the day-to-day change, with halfseen's derived columns, refitted weekly."""
    import lightgbm

    table = read(data, grid).filter(zone=grid.total)
    model = hs.Forecaster(method="additive", terms="lag_day", **grid.options)
    rows = model.forecast(table, backtest_from=grid.periods[0]).inputs()
    days, start = local_dates(rows, grid).cast(pl.Int32).to_numpy(), time.process_time()
    per_day = int(np.median(np.bincount(days - days[0])))
    weather = pl.col("temperature", "temp_s95", "holiday")
    inputs = rows.drop("time", "load", "trend").with_columns(
        (weather - weather.shift(per_day)).name.suffix("_change"),
        week_ratio=pl.col("lag_week") / pl.col("lag_day"),
        change_last_week=(pl.col("lag_week") / pl.col("lag_week").shift(per_day)),
    )
    change = (rows["load"] / rows["lag_day"]).log().to_numpy()
    inputs, forecasts = inputs.to_numpy(), np.full(rows.height, np.nan)
    for week in range(np.datetime64(grid.periods[0]).astype(int), days[-1] + 1, 7):
        known, wanted = (days < week - 1) & ~np.isnan(change), (days >= week) & (days < week + 7)
        settings = {"verbose": -1, "num_threads": 1}
        trees = lightgbm.train(settings, lightgbm.Dataset(inputs[known], change[known]))
        forecasts[wanted] = np.exp(trees.predict(inputs[wanted]))
    rows = rows.with_columns(forecast=pl.col("lag_day") * forecasts, actual="load").fill_nan(None)
    show("LightGBM", grid, rows, time.process_time() - start)


def default(data, seed):
    ratios = np.concatenate(
        [np.divide(ours("default", data, grid, random_state=seed), grid.best) for grid in GRIDS]
    )
    print(f"ratio to the best peer: mean {ratios.mean():.3f}, worst {ratios.max():.3f}")
    ours(
        "default, the authors' columns",
        data,
        REGIONS,
        covariates=AUTHORS_COLUMNS,
        random_state=seed,
    )


def lightgbm(data, _):
    for grid in GRIDS:
        boosted(data, grid)


def thesis(data, seed):
    common = {"covariates": AUTHORS_COLUMNS, "random_state": seed}
    ours("additive", data, REGIONS, method="additive", **common)
    for scheme in SCHEMES:
        recipe = {"method": "thesis", "scheme": scheme, "change_from": LOCKDOWN[1]}
        ours(f"thesis, {scheme}", data, REGIONS, **recipe, **common)


def selection(data, seed):
    """Table 5 of the thesis: the national forest's median, on all inputs or on selected ones."""
    for name, chosen in ("all", {}), ("lasso", {"lasso": True}), ("Boruta", {"boruta": True}):
        ours(f"inputs: {name}", data, REGIONS, alone=True, random_state=seed, **MEDIAN, **chosen)


def transfer(data, seed):
    """A.3: the same forest, without and with the effects that the regions' models find."""
    for given in False, True:
        ours(f"transfer: {given}", data, REGIONS, transfer=given, random_state=seed, **MEDIAN)


def other_years(data, seed):
    for grid in OTHER_YEARS:
        ours(f"default, from {grid.periods[0]}", data, grid, random_state=seed)
        ours(f"additive, from {grid.periods[0]}", data, grid, method="additive")


if __name__ == "__main__":
    jobs = {
        job.__name__: job for job in (default, lightgbm, thesis, selection, transfer, other_years)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with hs.workers(1):
        for job in arguments.jobs:
            jobs[job](arguments.data, arguments.seed)
