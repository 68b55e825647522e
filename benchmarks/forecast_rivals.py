"""Forecasts of Chronos-2 and LightGBM, issued at 08:00, kept for `forecast_issued.py`.

python benchmarks/forecast_rivals.py DATA CACHE chronos|lightgbm [CASE ...]

Chronos-2 needs `pip install chronos-forecasting polars holidays`, best in a venv of its own.
"""

import argparse
import sys
import time
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from forecast_cases import CASES, ISSUE_HOUR, QUANTILES

LEVELS = [0.05, *QUANTILES, 0.95]
COLUMNS = [f"q{round(100 * level):02}" for level in LEVELS]
CONTEXT = 2048  # readings
ERROR_DAYS = 56  # of LightGBM's own errors, from which its quantiles come


def cut_off(day):
    return datetime(day.year, day.month, day.day, ISSUE_HOUR) - timedelta(1)


def with_calendar(rows):
    weekday = pl.col("local").dt.weekday()
    holiday = pl.col("holiday").fill_null(0) if "holiday" in rows else pl.lit(0)
    return rows.with_columns(weekday=weekday, holiday=holiday, rest=(weekday > 5) | (holiday > 0))


@cache
def pipeline():
    sys.path.pop(0)  # transformers would take this folder's kernels.py for a package of that name
    import torch
    from chronos import Chronos2Pipeline

    torch.set_num_threads(1)
    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def chronos(case):
    """Untrained, with the weather as it was forecast and the days of rest."""
    rows = with_calendar(case.series())
    covariates = [forecast for _, forecast in case.inputs()] + ["rest"]
    out = []
    for day in case.sampled_days():
        past = rows.filter(pl.col("local") < cut_off(day)).tail(CONTEXT)
        ahead = rows.filter(pl.col("time") > past["time"][-1], pl.col("day") <= day)

        def columns(part):
            return {name: part[name].cast(pl.Float32).to_numpy().copy() for name in covariates}

        task = {
            "target": past["load"].cast(pl.Float32).to_numpy().copy(),
            "past_covariates": columns(past),
            "future_covariates": columns(ahead),
        }
        found = pipeline().predict_quantiles([task], ahead.height, quantile_levels=LEVELS)[0][0][0]
        found = pl.DataFrame(found.double().numpy(), schema=COLUMNS, orient="row")
        out.append(ahead.select("time", "day").hstack(found).filter(day=day))
    return pl.concat(out).with_columns(forecast="q50")


def lightgbm(case):
    """Refitted weekly on the change from the latest days. Its quantiles are its past errors'."""
    import lightgbm

    rows = with_calendar(case.series())
    per_day = timedelta(1) // (rows["time"][1] - rows["time"][0])
    local, load = rows["local"].to_numpy(), rows["load"].forward_fill().to_numpy()
    cut_offs = local.astype("M8[D]") - np.timedelta64(24 - ISSUE_HOUR, "h")
    latest = (np.searchsorted(np.maximum.accumulate(local), cut_offs) - 1).clip(0)
    at = np.arange(rows.height)
    newest = np.where(at - per_day <= latest, at - per_day, at - 2 * per_day).clip(0)
    lags = [newest, *((at - days * per_day).clip(0) for days in (2, 3, 7, 14))]
    level = pl.Series(load).rolling_mean(per_day, min_samples=1).to_numpy()
    base = (load[lags[0]] + load[lags[3]]) / 2
    inputs = [load[lag] - base for lag in lags] + [base]
    for values in load, level:
        inputs += [values[latest] - values[(latest - n * per_day).clip(0)] for n in (1, 7)]
    inputs += [rows["local"].dt.hour() * 60.0 + rows["local"].dt.minute(), rows["weekday"]]
    inputs.append(rows["local"].dt.ordinal_day())
    for name in "holiday", "rest":
        inputs += [rows[name].cast(float).to_numpy()[lag] for lag in (at, lags[0], lags[3])]
    for observed, forecast in case.inputs():
        for days in 0, 0.2, 1:
            ahead, seen = (rows[name].cast(float).interpolate() for name in (forecast, observed))
            if days:
                ahead, seen = (v.ewm_mean(half_life=days * per_day) for v in (ahead, seen))
            ahead, seen = ahead.to_numpy(), seen.to_numpy()
            inputs += [ahead, ahead - (ahead[lags[0]] + ahead[lags[3]]) / 2]
            if observed != forecast:
                inputs.append(seen[newest] - ahead[newest])
    inputs, change = np.column_stack(inputs), rows["load"].to_numpy() - base
    days = rows["day"].to_numpy()
    first = np.datetime64(case.first) - min(ERROR_DAYS, (case.first - rows["day"][0]).days // 2)
    forecasts = np.full(rows.height, np.nan)
    settings = {"objective": "l1", "verbose": -1, "num_threads": 1, "max_bin": 63}
    for week in np.arange(first, np.datetime64(case.last) + 1, 7):
        wanted = (days >= week) & (days < week + 7)
        known = np.flatnonzero((at <= latest[wanted][0]) & ~np.isnan(change))[-3 * 365 * per_day :]
        trees = lightgbm.train(settings, lightgbm.Dataset(inputs[known], change[known]))
        forecasts[wanted] = base[wanted] + trees.predict(inputs[wanted])
    errors, hours = rows["load"].to_numpy() - forecasts, rows["local"].dt.hour().to_numpy()
    quantiles = np.full((rows.height, len(LEVELS)), np.nan)
    for day in case.days:
        today = np.flatnonzero(days == np.datetime64(day))
        past = at[max(latest[today[0]] - ERROR_DAYS * per_day, 0) : latest[today[0]] + 1]
        for part in np.unique(hours[today] // 3):
            alike, same = past[hours[past] // 3 == part], today[hours[today] // 3 == part]
            quantiles[same] = forecasts[same, None] + np.nanquantile(errors[alike], LEVELS)
    found = rows.select("time", "day", forecast=forecasts)
    found = found.hstack(pl.DataFrame(quantiles, schema=COLUMNS, orient="row"))
    return found.filter(pl.col("day").is_between(case.first, case.last))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("rival", choices=["chronos", "lightgbm"])
    parser.add_argument("cases", nargs="*")
    arguments = parser.parse_args()
    arguments.cache.mkdir(exist_ok=True)
    if arguments.rival == "chronos":
        pipeline()  # loading the weights is not timed
    for name in arguments.cases or CASES:
        if not (path := arguments.cache / f"{arguments.rival}_{name}.parquet").exists():
            case, start = CASES[name](arguments.data), time.process_time()
            found = globals()[arguments.rival](case)
            seconds = time.process_time() - start
            found.with_columns(seconds=seconds).write_parquet(path)
            print(f"{name}: {seconds:.0f} s of CPU", flush=True)
