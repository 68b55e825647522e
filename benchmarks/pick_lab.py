"""Small budgets: the gap to a table's best row, and the mean outcome, beside a Gaussian process.

    python benchmarks/pick_lab.py DATA [--methods best,total,process] [--tasks agnp,gb1]
                                       [--seeds 40] [--cache FOLDER]

The gap is a share of the table's best less its median. The process is scikit-learn's Matérn 5/2
with a fitted scale for each input (on sequences, a fixed kernel on Hamming distance). After a
random first batch it picks by mean + 1 s.d. The method `baybe` needs that package.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from pick_landscapes import laboratory, synthetic


def letters(table):
    return pl.DataFrame(np.array([list(text) for text in table["sequence"]]))


def process(task, seed):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

    inputs, y = task.table.drop("y"), task.table["y"].to_numpy()
    is_sequence = inputs.columns == ["sequence"]
    if id(task) not in ENCODED:
        x = (letters(inputs) if is_sequence else inputs).to_dummies(pl.selectors.string())
        x = x.to_numpy().astype(float)
        ENCODED[id(task)] = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    x = ENCODED[id(task)]
    kernel = ConstantKernel(1, (0.1, 10)) * Matern(
        np.ones(x.shape[1]), (0.1, 10), nu=2.5
    ) + WhiteKernel(0.01, (1e-3, 1))
    model = GaussianProcessRegressor(kernel, normalize_y=True)
    if is_sequence:  # exp(-2 * the share of the letters that differ)
        kernel = RBF(np.sqrt(len(inputs["sequence"][0]) / 2))
        model = GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None, normalize_y=True)
    rows = np.random.default_rng(seed).choice(len(y), task.batch, replace=False)
    while len(rows) < task.budget:
        bounds = np.add(*model.fit(x[rows], y[rows]).predict(x, return_std=True))
        bounds[rows] = -np.inf
        rows = np.r_[rows, np.argsort(-bounds)[: task.batch]]
    return rows


def baybe(task, seed):
    """Its default recommender, with categories one-hot."""
    from baybe import Campaign
    from baybe.objectives import SingleTargetObjective
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget
    from baybe.utils.random import set_random_seed

    set_random_seed(seed)
    inputs = task.table.drop("y")
    inputs = (letters(inputs) if inputs.columns == ["sequence"] else inputs).to_pandas()
    from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter

    parameters = [
        (NumericalDiscreteParameter if values.dtype.kind in "if" else CategoricalParameter)(
            name, values.unique().tolist()
        )
        for name, values in inputs.items()
    ]
    space = SearchSpace.from_dataframe(inputs, parameters)
    campaign, rows = Campaign(space, SingleTargetObjective(NumericalTarget("y"))), []
    while len(rows) < task.budget:
        batch = campaign.recommend(task.batch)
        found = batch.merge(inputs.reset_index(), how="left")["index"].tolist()
        campaign.add_measurements(batch.assign(y=task.table["y"].to_numpy()[found]))
        rows += found
    return np.array(rows)


def ours(goal):
    def search(task, seed):
        import halfseen as hs  # BayBE may need an environment of its own

        played = hs.replay_pick(
            task.table, "y", task.batch, task.budget, goal=goal, random_state=seed, with_rows=True
        )
        return np.concatenate(played["rows"].to_list()) - 1

    return search


ENCODED = {}
METHODS = {"best": ours("best"), "total": ours("total"), "process": process, "baybe": baybe}


def searches(method, name, task, seeds, cache):
    """The rows and CPU seconds of each seed's search. A peer's are kept in the cache."""
    path = cache / f"{method} {name}.json" if cache and method in ("process", "baybe") else None
    runs = json.loads(path.read_text()) if path and path.exists() else []
    for seed in range(len(runs), seeds):
        start = time.process_time()
        runs.append((METHODS[method](task, seed).tolist(), time.process_time() - start))
        if path:
            path.write_text(json.dumps(runs))
    return runs[:seeds]


def show(method, name, task, runs):
    y = task.table["y"].to_numpy()
    outcomes = y[[rows for rows, _ in runs]]
    found = outcomes.max(axis=1)
    gaps = (y.max() - found) / (y.max() - np.median(y))
    cells = [
        f"{label} {values.mean():.4g} ± {values.std(ddof=1) / np.sqrt(len(runs)):.2g}"
        for label, values in {"gap": gaps, "best": found, "mean": outcomes.mean(axis=1)}.items()
    ]
    seconds = np.mean([seconds for _, seconds in runs])
    print(
        f"{name:15}{method:8}",
        *cells,
        f"top {np.mean(gaps == 0):.0%}",
        f"{seconds:.2f} s",
        sep=" | ",
        flush=True,
    )
    return gaps.mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", default="best,total,process")
    parser.add_argument("--tasks", help="names between commas, or laboratory or synthetic")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    wanted = set((arguments.tasks or "laboratory,synthetic").split(","))
    for group, tasks in {
        "laboratory": laboratory(arguments.data),
        "synthetic": synthetic(),
    }.items():
        chosen = {name: task for name, task in tasks.items() if wanted & {name, group}}
        for method in arguments.methods.split(",") if chosen else []:
            gaps = [
                show(
                    method,
                    name,
                    task,
                    searches(method, name, task, arguments.seeds, arguments.cache),
                )
                for name, task in chosen.items()
            ]
            print(f"{group}, {method}: mean gap {np.mean(gaps):.4f}", flush=True)
