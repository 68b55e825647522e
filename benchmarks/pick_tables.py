"""Hits after 10 and 20 batches of 1% of the rows, beside refitted greedy models.

    python benchmarks/pick_tables.py DATA [--seeds 5] [--no-rivals] [--tasks bank,shoppers]

enamine-smiles needs rdkit.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from halfseen.bandits.pool.replay import replay_pick

RIVALS = {
    "logistic": LogisticRegression(max_iter=300),
    "boosting": HistGradientBoostingClassifier(early_stopping=False, max_depth=4),
    "forest": RandomForestClassifier(100, min_samples_leaf=3),
}


def tasks(data):
    def read(name, separator=","):
        return pl.read_csv(data / "tables" / name, separator=separator, infer_schema_length=None)

    bank, enamine = read("bank/bank-full.csv", ";"), read("enamine10k/enamine10k.csv")
    shoppers = read("shoppers/online_shoppers_intention.csv")
    digits = load_digits()
    return {
        "bank": (bank.drop("y", "duration"), bank["y"] == "yes"),
        "shoppers": (shoppers.drop("Revenue"), shoppers["Revenue"]),
        "enamine10k": (enamine.drop("smiles", "score", "hit"), enamine["hit"]),
        "enamine-smiles": (enamine.select("smiles"), enamine["hit"]),
        "bank-default": (bank[::3].drop("default"), bank["default"][::3] == "yes"),
        "new-visitors": (shoppers.drop("VisitorType"), shoppers["VisitorType"] == "New_Visitor"),
        "digit-8": (pl.DataFrame(digits.data), pl.Series(digits.target == 8)),
    }


def greedy(model, table, hits, batch, seed):
    x = table.to_dummies(pl.selectors.string()).to_numpy().astype(float)
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)
    rng, tried = np.random.default_rng(seed), np.zeros(0, int)
    for _ in range(20):
        scores = rng.random(len(x))
        if len(set(hits[tried])) == 2:
            fitted = clone(model).set_params(random_state=seed).fit(x[tried], hits[tried])
            scores = fitted.predict_proba(x)[:, 1] + 1e-9 * scores
        scores[tried] = -1
        tried = np.r_[tried, np.argsort(-scores)[:batch]]
    return hits[tried[: 10 * batch]].sum(), hits[tried].sum()


def show(task, method, runs):
    means, errors = np.mean(runs, axis=0), np.std(runs, axis=0, ddof=1) / np.sqrt(len(runs))
    cells = " / ".join(
        f"{mean:.0f} ± {error:.0f}" for mean, error in zip(means, errors, strict=True)
    )
    print(f"{task:15} {method:9} {cells}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--no-rivals", action="store_true")
    parser.add_argument("--tasks")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for task, (table, hits) in tasks(arguments.data).items():
        if arguments.tasks and task not in arguments.tasks.split(","):
            continue
        batch, seeds = len(table) // 100, range(arguments.seeds)
        sheet = table.with_columns(outcome=hits)
        curves = [replay_pick(sheet, "outcome", batch, random_state=seed) for seed in seeds]
        show(task, "random", [curve["random"].to_numpy()[[9, 19]] for curve in curves])
        show(task, "pick", [curve["found"].to_numpy()[[9, 19]] for curve in curves])
        for name, model in {} if arguments.no_rivals or "smiles" in task else RIVALS.items():
            show(task, name, [greedy(model, table, hits.to_numpy(), batch, seed) for seed in seeds])
