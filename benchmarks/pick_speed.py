"""Seconds for one batch, in Python and by the command, beside one refit of boosted trees.

python benchmarks/pick_speed.py [FIRST_CASE END_CASE]
"""

import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

import halfseen as hs


def sheet(rows, tried):
    """25 numeric columns, five of them with gaps, and five of categories."""
    rng = np.random.default_rng(0)
    x, kinds = rng.normal(size=(25, rows)), rng.integers(12, size=(5, rows))
    odds = x[0] + np.sin(2 * x[1]) + x[2] * x[3] + (kinds[0] == 3) - 2.5
    y = np.where(np.arange(rows) < tried, rng.logistic(size=rows) < odds, np.nan)
    x[20:][rng.random((5, rows)) < 0.1] = np.nan
    names = pl.Series([f"kind {letter}" for letter in "abcdefghijkl"])
    columns = {f"x{k}": x[k].round(4) for k in range(25)}
    columns |= {f"c{k}": names.gather(kinds[k]) for k in range(5)}
    return pl.DataFrame({**columns, "y": y}).fill_nan(None)


def boosting(table, batch):
    x = table.drop("y").with_columns(pl.col(pl.String).cast(pl.Categorical).to_physical())
    x, y = x.to_numpy(), table["y"].to_numpy()
    tried = ~np.isnan(y)
    model = HistGradientBoostingClassifier().fit(x[tried], y[tried])
    return np.argsort(-model.predict_proba(x[~tried])[:, 1])[:batch]


def clocks():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return np.array([time.perf_counter(), time.process_time() + sum(children[:2])])


def seconds(repeats, function, *arguments, **options):
    times = []
    for _ in range(repeats):
        start = clocks()
        function(*arguments, **options)
        times.append(clocks() - start)
    return "{:.3f} ({:.3f} CPU)".format(*np.min(times, axis=0))


def laboratory(rows, tried, kind):
    """Numeric outcomes of sequences of four residues, or of five mixed columns."""
    rng = np.random.default_rng(0)
    levels = rng.integers(20, size=(5, rows))
    y = sum(rng.normal(size=20)[column] for column in levels[:4]) + rng.normal(size=rows)
    letters = np.array(list("ACDEFGHIKLMNPQRSTVWY"))[levels]
    columns = {"sequence": np.ascontiguousarray(letters[:4].T).view("U4").ravel()}
    if kind == "columns":
        columns = {f"c{k}": letters[k] for k in range(3)} | {"a": levels[3], "b": rng.random(rows)}
    return pl.DataFrame({**columns, "y": np.where(np.arange(rows) < tried, y, np.nan)})


if __name__ == "__main__":
    print("rows tried batch kind goal | python, one thread")
    for rows, tried, batch in ((4000, 50, 5), (150_000, 240, 48)):
        for kind, goal in itertools.product(("columns", "sequence"), ("best", "total")):
            table = laboratory(rows, tried, kind)
            times = [seconds(3, hs.pick, table, "y", batch, goal=goal)]
            with hs.workers(1):
                times.append(seconds(2, hs.pick, table, "y", batch, goal=goal))
            print(rows, tried, batch, kind, goal, "|", *times, flush=True)
    hs.pick(sheet(300, 100), "y", 10)
    hs.pick(sheet(300, 0), "y", 10)
    least, most = (int(bound) for bound in sys.argv[1:] or (0, 4))
    print("rows tried batch | python, one thread, boosting on one thread, command, with report")
    cases = [(10**4, 500, 100), (10**4, 2000, 100), (10**6, 10**4, 1000), (10**6, 2 * 10**5, 10**4)]
    for rows, tried, batch in cases[least:most]:
        table, repeats = sheet(rows, tried), 3 if rows < 10**5 else 1
        times = [seconds(repeats, hs.pick, table, "y", batch)]
        with hs.workers(1), threadpool_limits(1):
            times.append(seconds(repeats, hs.pick, table, "y", batch))
            times.append(seconds(repeats, boosting, table, batch))
        with tempfile.TemporaryDirectory() as folder:
            table.write_csv(Path(folder) / "sheet.csv")
            command = [sys.executable, "-m", "halfseen", "pick", "sheet.csv", "--outcome", "y"]
            options = {"cwd": folder, "check": True, "capture_output": True}
            for extra in ([], ["--report", "r.html"]):
                arguments = [*command, "--batch", str(batch), *extra]
                times.append(seconds(repeats, subprocess.run, arguments, **options))
        print(rows, tried, batch, "|", *times, flush=True)
