"""The default method in daily use: glitches, daily runs of a saved model, and weather stations.

python benchmarks/forecast_operations.py DATA [glitches] [daily] [stations] [--zones 1,2,...]
"""

import argparse
from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from forecast_cases import CASES, GEFCOM_YEAR, ISSUE_HOUR, STATIONS, gefcom_table

import halfseen as hs

TIME, LOAD, TEMPERATURE = pl.col("time"), pl.col("load"), pl.col("temperature")
GLITCH_EVERY_DAYS = 13
# Each glitch's length in hours, and what it does.
GLITCHES = {
    "stuck meter": (12, lambda at: {"load": pl.when(~at).then(LOAD).forward_fill()}),
    "outage": (6, lambda _: {"load": LOAD / 5}),
    "halved reading": (1, lambda _: {"load": LOAD / 2}),
    "99.9 degrees": (1, lambda _: {"temperature": pl.lit(99.9)}),
    "a day in Fahrenheit": (24, lambda _: {"temperature": 1.8 * TEMPERATURE + 32}),
}


def glitches(data, _):
    """One glitch every 13 days, at another hour each time. Scored on the three days after it."""
    for name in "ercot_zones_hourly", "ieee":
        case = CASES[name](data)
        table = case.series().select("time", "load", "holiday", pl.col("^temperature.*$"), "local")
        table = table.filter(pl.col("local").dt.date() >= case.first - timedelta(600))
        days = case.days[1:-4:GLITCH_EVERY_DAYS]
        starts = [datetime.combine(day, time(7 * n % 24)) for n, day in enumerate(days)]
        for issue_at in "08:00", None:
            model = hs.Forecaster(
                issue_at=issue_at, timezone=case.options.get("timezone"), time="time"
            )
            clean = errors(model, table, table, case)
            ratios = []
            for hours, change in GLITCHES.values():
                ends = [start + timedelta(hours=hours) for start in starts]
                at = pl.any_horizontal(
                    pl.col("local").is_between(*span, closed="left")
                    for span in zip(starts, ends, strict=True)
                )
                spoilt = table.with_columns(
                    pl.when(at).then(values).otherwise(column).alias(column)
                    for column, values in change(at).items()
                )
                after = pl.any_horizontal(
                    pl.col("local").is_between(end, end + timedelta(3), closed="left")
                    for end in ends
                )
                found = errors(model, spoilt, table, case)
                ratios.append(
                    found.filter(after)["error"].mean() / clean.filter(after)["error"].mean()
                )
            shown = ", ".join(f"{kind} {r:.3f}" for kind, r in zip(GLITCHES, ratios, strict=True))
            print(f"{name}, {len(starts)} of each, issued at {issue_at}: {shown}", flush=True)


def errors(model, given, truth, case):
    rows = model.backtest(given, case.first).select(TIME.dt.epoch(), "forecast")
    rows = truth.with_columns(TIME.dt.epoch()).join(rows, on="time")
    return rows.select("local", error=(pl.col("forecast") - LOAD).abs())


def daily(data, _):
    """A history of observed weather; then each morning's table has forecasts in its blank rows."""
    case = CASES["ieee"](data)
    model, found = hs.Forecaster(issue_at="08:00"), []
    for day in case.days:
        midnight = datetime.combine(day, time())
        cut_off = midnight - timedelta(hours=24 - ISSUE_HOUR)
        rows = case.table.filter(midnight + timedelta(1) > TIME).select(
            "time",
            "holiday",
            pl.when(cut_off > TIME).then(LOAD),
            pl.when(cut_off > TIME).then(TEMPERATURE).otherwise("temperature_forecast"),
        )
        result = model.forecast(rows[-72:] if found else rows, resume=bool(found))
        found.append(result.table[-24:].drop("actual"))
    rows = pl.concat(found).join(case.table, on="time")
    for label, part in ("the first 30 days", rows[: 30 * 24]), ("all 120 days", rows):
        mae = (part["forecast"] - part["load"]).abs().mean()
        inside = part["load"].is_between(part["q05"], part["q95"]).mean()
        print(f"daily runs, {label}: MAE {mae:.2f}, coverage {inside:.1%}", flush=True)


def stations(data, zones):
    """The learnt mix, beside the single station that does best in hindsight."""
    first = GEFCOM_YEAR[0]
    table = gefcom_table(data).filter(TIME.dt.date() >= first - timedelta(400))
    ratios = []
    for zone in (f"zone_{number}" for number in zones):

        def mae(zone=zone, **options):
            model = hs.Forecaster(target=zone, country="US", issue_at="08:00", **options)
            return model.forecast(table, backtest_from=first).summary["mae"]

        # The plain additive model picks the two stations that get a full backtest.
        quick = {"method": "additive", "terms": "s(temp_s85) + temp_s99 + rest_day + lag_day"}
        best = sorted(STATIONS, key=lambda station: mae(temperature=station, **quick))[:2]
        single, station = min((mae(temperature=station), station) for station in best)
        ratios.append(mae(stations=STATIONS) / single)
        print(f"{zone}: {ratios[-1]:.3f} of the MAE with {station}", flush=True)
    print(f"mean {np.mean(ratios):.3f}, worst {np.max(ratios):.3f}")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (glitches, daily, stations)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--zones", default=",".join(map(str, range(1, 21))))
    arguments = parser.parse_args()
    with hs.workers(1):
        for job in arguments.jobs:
            jobs[job](arguments.data, arguments.zones.split(","))
