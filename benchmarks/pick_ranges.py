"""How many untried rows fall in their 90% range, and how true the chance of a better row is.

    python benchmarks/pick_ranges.py DATA [--seeds 10] [--chances-only]

The tried rows are a budget's worth at random, or those of a search for the best row, half way and
at its end.
"""

import argparse
from pathlib import Path

import numpy as np
from pick_lab import METHODS
from pick_landscapes import laboratory, synthetic

import halfseen as hs

MOST_ROWS = 10_000  # of a larger table, a sample serves as the untried rows


def states(task, seed):
    searched = METHODS["best"](task, seed)
    at_random = np.random.default_rng(seed).choice(len(task.table), task.budget, replace=False)
    half = task.batch * (task.budget // task.batch // 2)
    return {"random": at_random, "half way": searched[:half], "end": searched}


def sheet(task, rows):
    y = task.table["y"].to_numpy()
    known = np.full(len(y), np.nan)
    known[rows] = y[rows]
    return task.table.with_columns(y=known)


def coverage(task, rows):
    y = task.table["y"].to_numpy()
    kept = np.union1d(rows, np.random.default_rng(0).permutation(len(y))[:MOST_ROWS])
    every = hs.pick(sheet(task, rows)[kept], "y", len(kept))
    truth = y[kept][every["row"] - 1]
    return np.mean((every["low"].to_numpy() <= truth) & (truth <= every["high"].to_numpy()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--chances-only", action="store_true")
    arguments = parser.parse_args()
    chances = []
    for name, task in (laboratory(arguments.data) | synthetic()).items():
        y, covered, in_batch = task.table["y"].to_numpy(), {}, []
        for seed in range(arguments.seeds):
            for state, rows in states(task, seed).items():
                if not arguments.chances_only:
                    covered.setdefault(state, []).append(coverage(task, rows))
                batch = hs.pick(sheet(task, rows), "y", task.batch, goal="best")
                truth, facts = y[batch["row"] - 1], batch.summary
                in_batch += list(
                    (batch["low"].to_numpy() <= truth) & (truth <= batch["high"].to_numpy())
                )
                gap = (y.max() - y[rows].max()) / (y.max() - np.median(y))
                chances.append((facts["chance_better"], gap > 0, facts["go_on"], gap))
        shares = [f"{state} {np.mean(values):.0%}" for state, values in covered.items()]
        print(f"{name:15}", *shares, f"next batch {np.mean(in_batch):.0%}", sep=" | ", flush=True)
    said, remained, go_on, gaps = np.array(chances).T
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1.01)):
        if (some := (said >= low) & (said < high)).any():
            print(
                f"chance {said[some].mean():.0%} in {some.sum()} states: "
                f"a better row remained in {remained[some].mean():.0%}"
            )
    for advice, some in {"stop": go_on == 0, "go on": go_on == 1}.items():
        print(f"{advice} in {some.sum()} states: mean gap {gaps[some].mean():.3f}")
