"""How long tables take to read and type, beside pandas and polars; and networks and workbooks."""

import subprocess
import sys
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


def time_tables(folder):
    for name, frame, sep in tables():
        frame.write_csv(path := folder / "table.csv", separator=sep)
        for reader, read in READERS.items():
            wall, cpu = np.min([seconds(read, path, sep) for _ in range(RUNS)], axis=0)
            print(f"{name:36} {reader:9} {wall:5.2f} s, CPU {cpu:5.2f} s", flush=True)


def time_workbooks(folder):
    for rows in (200, 20_000):
        pl.DataFrame(np.random.default_rng(0).normal(size=(rows, 10))).write_excel(
            path := folder / "book.xlsx"
        )
        wall, cpu = np.min([seconds(read_table, path) for _ in range(RUNS)], axis=0)
        print(f"A workbook of {rows:,} × 10 numbers: {wall:.3f} s, CPU {cpu:.3f} s", flush=True)


READ_NETWORK = """
import re, sys, time, pathlib, halfseen as hs
hs.PartialGraph.from_edges([(0, 1), (1, 2)])
wall, cpu = time.perf_counter(), time.process_time()
hs.read_graph(sys.argv[1])
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(f"{wall:.1f} s, CPU {cpu:.1f} s, peak {int(peak) / 1e6:.2f} GB")
"""


def time_networks(folder):
    """Each in a process of its own, for its peak memory. Linux only."""
    ends = np.random.default_rng(0).integers(0, 10**6, (10**7, 2))
    for prefix in ("", "protein_"):
        pairs = pl.DataFrame(ends, schema=["source", "target"])
        names = pairs.select((prefix + pl.all().cast(pl.String)).name.keep())
        names.write_csv(path := folder / "network.csv")
        print(f"10 million links among nodes like {prefix}123: ", end="", flush=True)
        subprocess.run([sys.executable, "-c", READ_NETWORK, path], check=True)


PARTS = {"tables": time_tables, "workbooks": time_workbooks, "networks": time_networks}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(scratch))
