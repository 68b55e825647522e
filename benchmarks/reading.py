"""How long tables take to read and type, beside pandas and polars."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from halfseen.tables import read_table, type_columns

RUNS = 3


def tables():
    rng = np.random.default_rng(0)
    words = (rng.random((3300, 3700)) < 0.01).astype(np.int8)
    yield "3,300 × 3,700 of 0 and 1", pl.DataFrame(words).with_row_index("node"), ","
    pairs = pl.DataFrame(rng.integers(0, 10**6, (10**7, 2)), schema=["source", "target"])
    yield "10 million pairs", pairs, ","
    yield "10 million pairs, with spaces", pairs, " "
    n = 10**6
    mixed = {f"x{at}": rng.normal(size=n).round(3) for at in range(6)}
    mixed |= {f"c{at}": rng.choice(["steel", "oak", "pine wood"], n) for at in range(4)}
    yield "1 million × 10, numbers and words", pl.DataFrame(mixed), ","


def typed(path, sep):
    table = read_table(path)
    return type_columns(table, table.columns)


READERS = {
    "halfseen": typed,
    "pandas": lambda path, sep: pd.read_csv(path, sep=sep),
    "polars": lambda path, sep: pl.read_csv(path, separator=sep),
}


def seconds(read, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    read(*arguments)
    return time.perf_counter() - wall, time.process_time() - cpu


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, frame, sep in tables():
            frame.write_csv(path := Path(folder) / "table.csv", separator=sep)
            for reader, read in READERS.items():
                wall, cpu = np.min([seconds(read, path, sep) for _ in range(RUNS)], axis=0)
                print(f"{name:36} {reader:9} {wall:5.2f} s, CPU {cpu:5.2f} s", flush=True)
