"""Times of `halfseen forecast`, and of its parts beside R's mgcv and ranger.

python benchmarks/forecast_speed.py DATA [parts] [thesis] [commands] [updates] [--rscript PATH]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import halfseen as hs
from halfseen.forecast import AdditiveModel, QuantileForest, example_load

# bam stops with an error if two smooths share a variable, hence `same_day`.
TERMS = (
    "load ~ factor(dow):factor(dls) + load_1d:factor(dow) + load_7d + s(day, bs='cr', k=5)"
    " + s(toy, bs='cc', k=20) + te(same_day, temperature, k=c(3, 5)) + s(temp_s95, bs='cr', k=10)"
    " + s(temp_s99, bs='cr', k=10) + te(temp_s99_min, temp_s99_max)"
)
INPUTS = ["dow", "dls", "day", "toy", "load_1d", "load_7d", "temperature", "temp_s95", "temp_s99"]
AUTHORS_COLUMNS = "load_1d,load_7d,temp_s95,temp_s99,temp_s99_min,temp_s99_max,toy,dls"
R_PARTS = f"""
suppressMessages({{library(mgcv); library(ranger)}})
d <- read.csv(commandArgs(TRUE)[1])
best <- function(name, f) cat(name, min(replicate(5, system.time(f())[[3]])), "s\\n")
best("mgcv gam", function() gam({TERMS}, data = d, method = "REML"))
best("mgcv bam", function() bam({TERMS}, data = d))
best("mgcv bam, discrete", function() suppressWarnings(bam({TERMS}, data = d, discrete = TRUE)))
for (rows in c(1, nrow(d))) best(paste("ranger, rows asked:", rows), function() {{
  f <- ranger(load ~ {" + ".join(INPUTS)}, d, quantreg = TRUE, num.threads = 1)
  predict(f, d[1:rows, ], type = "quantiles", quantiles = c(.05, .5, .95), num.threads = 1)
}})
"""


def clocks():
    return np.array([time.perf_counter(), time.process_time() + sum(os.times()[2:4])])


def best_of(name, function, repeats):
    seconds = []
    for _ in range(repeats):
        start = clocks()
        function()
        seconds.append(clocks() - start)
    print("{}: {:.3g} s, {:.3g} s of CPU".format(name, *np.min(seconds, axis=0)), flush=True)


def command(*arguments):
    line = [sys.executable, "-m", "halfseen", *map(str, arguments)]
    return lambda: subprocess.run(line, check=True, capture_output=True)


def parts(data, folder, rscript):
    table = pl.read_csv(data / "load/fr_regions_20h/load.csv.gz", try_parse_dates=True)
    table = table.filter(pl.col("zone") == "France", pl.col("time") < date(2019, 9, 1))
    table = table.with_columns(dow=pl.col("time").dt.weekday(), day=pl.col("time").dt.epoch("d"))
    table = table.with_columns(same_day="day")
    inputs = table.select(INPUTS).to_numpy()
    print(f"{table.height} rows, one thread")
    with hs.workers(1):
        best_of("halfseen additive model", lambda: AdditiveModel(terms=TERMS).fit(table), 10)
        for rows in (1, table.height):

            def forest(rows=rows):
                QuantileForest().fit(inputs, table["load"]).predict(
                    inputs[:rows], [0.05, 0.5, 0.95]
                )

            best_of(f"halfseen forest, rows asked: {rows}", forest, 5)
    if rscript:
        table.write_csv(folder / "france.csv")
        (folder / "parts.R").write_text(R_PARTS)
        subprocess.run([rscript, folder / "parts.R", folder / "france.csv"], check=True)


def thesis(data, folder, _):
    table = pl.read_csv(data / "load/fr_regions_20h/load.csv.gz")
    table.filter(pl.col("time") < "2020-09-18").write_csv(folder / "regions.csv")
    flags = ["--method", "thesis", "--change-from", "2020-03-16", "--covariates", AUTHORS_COLUMNS]
    flags += ["--total", "France", "--backtest-from", "2019-09-01"]
    for jobs in (1, 2):
        run = command("forecast", folder / "regions.csv", *flags, "--jobs", jobs)
        best_of(f"the thesis's backtest, {jobs} threads", run, 2)


def commands(data, folder, _):
    britain = data / "load/gb_national_30min/load.csv.gz"
    flags = ["--timezone", "Europe/London", "--backtest-from", "2016-01-01"]
    best_of("a year's backtest, half-hourly", command("forecast", britain, *flags), 1)
    example_load(60).drop("temperature").write_csv(small := folder / "small.csv")
    report = ["--report", folder / "report.html"]
    best_of("3 zones, 60 days, with a report", command("forecast", small, *report), 3)
    experts = data / "load/fr_regions_20h/authors_experts.csv.gz"
    best_of("65 experts, with a report", command("aggregate", experts, "--target", "y", *report), 3)


def updates(_, folder, __):
    table = example_load(5 * 365 + 60, zones=12, per_day=48)
    day = pl.col("time").dt.date()
    start, model = table["time"].dt.date().max() - timedelta(59), folder / "model.npz"
    table.filter(day < start).write_csv(folder / "history.csv")
    fit = command("forecast", folder / "history.csv", "--save", model)
    best_of("first fit, 12 zones and their total, 5 years, half-hourly", fit, 1)
    # The network trains on day 7, and the additive models are refitted on day 56.
    done = 0
    for name, until in (
        ("a usual day", 1),
        ("", 6),
        ("a training day", 7),
        ("", 55),
        ("a refitting day", 56),
    ):
        new = table.filter(day.is_between(start + timedelta(done), start + timedelta(until)))
        new = new.with_columns(pl.when(day < start + timedelta(until)).then("load"))
        new.write_csv(folder / "new.csv")
        update, done = (
            command("forecast", folder / "new.csv", "--model", model, "--save", model),
            until,
        )
        best_of(f"update and forecast, {name}", update, 1) if name else update()


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (parts, thesis, commands, updates)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--rscript", help="Rscript with mgcv and ranger, to time them too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for job in options.jobs:
            jobs[job](options.data, Path(scratch), options.rscript)
