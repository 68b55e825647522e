"""The tables of `pick_lab.py`: five laboratory searches, and synthetic ones of many kinds.

Each task is a table whose column `y` is to be maximised, a batch and a budget.
"""

import itertools
from typing import NamedTuple

import numpy as np
import polars as pl


class Task(NamedTuple):
    table: pl.DataFrame
    batch: int = 5
    budget: int = 50


def laboratory(data):
    def read(name):
        return pl.read_csv(data / "tables/experiments" / f"{name}.csv.gz", infer_schema_length=None)

    return {
        "crossed_barrel": Task(read("crossed_barrel")),
        "agnp": Task(read("agnp").with_columns(-pl.col("y")), 3, 30),
        "suzuki": Task(read("suzuki")),
        "arylation": Task(read("arylation")),
        "gb1": Task(read("gb1"), 48, 240),
    }


def branin(x):
    a, b = 15 * x[:, 0] - 5, 15 * x[:, 1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return -(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)


def rosenbrock(x):
    z = 4 * x - 2
    return -(100 * (z[:, 1:] - z[:, :-1] ** 2) ** 2 + (1 - z[:, :-1]) ** 2).sum(axis=1)


def ackley(x):
    z = 16 * x - 6
    return 20 * np.exp(-0.2 * np.sqrt((z**2).mean(axis=1))) + np.exp(np.cos(2 * np.pi * z).mean(1))


def peaks(x, rng):
    """Four peaks of unequal widths, as in Hartmann's functions."""
    centres, sharpness = rng.random((4, 1, x.shape[1])), rng.uniform(1, 14, (4, 1, x.shape[1]))
    return [1, 1.2, 2.6, 3.2] @ np.exp(-(sharpness * (x - centres) ** 2).sum(axis=2))


def friedman(x):
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]


def effects(levels, rng, pairs):
    """Main effects of unequal sizes, and pairwise ones that are `pairs` times as large."""
    sizes, count = levels.max(axis=0) + 1, levels.shape[1]
    scales = rng.lognormal(0, 0.5, count)
    total = sum(scales[k] * rng.normal(size=sizes[k])[levels[:, k]] for k in range(count))
    for j, k in itertools.combinations(range(count), 2):
        joint = rng.normal(size=(sizes[j], sizes[k]))[levels[:, j], levels[:, k]]
        total = total + pairs * np.sqrt(scales[j] * scales[k] * 2 / count) * joint
    return total / total.std()


def synthetic(seed=7):
    rng = np.random.default_rng(seed)

    def grid(*sizes):
        return rng.permutation(np.array(list(itertools.product(*map(range, sizes)))))

    def numbers(function, rows, columns, noise=0.0):
        y = function(x := rng.random((rows, columns)))
        return pl.DataFrame(x).with_columns(y=y + noise * y.std() * rng.normal(size=rows))

    def categories(levels, y):
        named = {f"c{k}": [f"kind {chr(97 + v)}" for v in c] for k, c in enumerate(levels.T)}
        return pl.DataFrame(named).with_columns(y=y)

    def percent(score):
        return (100 / (1 + np.exp(-score)) + 3 * rng.normal(size=len(score))).clip(0)

    screen, tangle, mixed, variants = (
        grid(15, 8, 4, 4),
        grid(6, 6, 6, 6),
        grid(8, 4, 7, 7),
        grid(*[4] * 7),
    )
    best_heat = rng.random(8)[mixed[:, 0]]
    process = effects(mixed[:, :2], rng, 0.4) - 5 * (mixed[:, 2] / 6 - best_heat) ** 2
    process += np.sin(mixed[:, 3] / 2)
    fitness = np.exp(0.8 * effects(variants, rng, 0.6)) + 0.1 * rng.normal(size=len(variants))
    return {
        "branin": Task(numbers(branin, 1500, 2), 3, 24),
        "rosenbrock": Task(numbers(rosenbrock, 2000, 4), 4, 40),
        "ackley": Task(numbers(ackley, 2000, 5)),
        "peaks": Task(numbers(lambda x: peaks(x, rng), 2000, 6)),
        "noisy peaks": Task(numbers(lambda x: peaks(x, rng), 1000, 3, 0.4)),
        "5 of 15 matter": Task(numbers(friedman, 2000, 15, 0.1)),
        "screen": Task(categories(screen, percent(1.5 * effects(screen, rng, 0.5) - 2.5))),
        "tangle": Task(categories(tangle, effects(tangle, rng, 1.2))),
        "mixed": Task(
            categories(mixed[:, :2], percent(process - 1.5)).with_columns(
                heat=20.0 + 10 * mixed[:, 2], dose=0.01 * 2.0 ** mixed[:, 3]
            )
        ),
        "dna": Task(
            pl.DataFrame(
                {"sequence": ["".join(row) for row in np.array(list("ACGT"))[variants]]}
            ).with_columns(y=fitness),
            16,
            80,
        ),
    }
