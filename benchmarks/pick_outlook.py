"""How the report's forecast compares with what the rest of a replayed search then finds.

python benchmarks/pick_outlook.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from pick_tables import tasks

from halfseen.bandits.pool.picking import plan_pick
from halfseen.bandits.pool.replay import replay_pick


def planted():
    rng = np.random.default_rng(0)
    x, luck = rng.normal(size=(8000, 8)), rng.logistic(size=8000)
    odds = {"two trends": x[:, 0] + x[:, 1] - 3, "noise": -2.2}
    return {name: (pl.DataFrame(x), pl.Series(luck < value)) for name, value in odds.items()}


if __name__ == "__main__":
    for task, (table, hits) in (tasks(Path(sys.argv[1])) | planted()).items():
        batch, truth, runs = len(table) // 100, hits.to_numpy().astype(float), []
        if "smiles" in task:
            continue
        for seed in range(20 if task == "noise" else 5):
            whole = table.with_columns(outcome=truth)
            curve = replay_pick(
                whole, "outcome", batch, 10 * batch, random_state=seed, with_rows=True
            )
            known = np.full(len(truth), np.nan)
            rows = np.concatenate(curve["rows"][:4].to_list()) - 1
            known[rows] = truth[rows]
            facts = plan_pick(
                table.with_columns(outcome=known), "outcome", batch, 10 * batch
            ).summary()
            found, (low, high) = curve["found"][-1] - curve["found"][3], facts["expected_range"]
            by_random = facts["found_by_random"], curve["random"][3]
            runs.append((facts["expected"], found, low <= found <= high, *by_random))
        expected, found, inside, guessed, random = np.mean(runs, axis=0)
        print(
            f"{task}: forecast {expected:.0f}, found {found:.0f}, in range {inside:.0%}; "
            f"random so far: estimated {guessed:.0f}, true {random:.0f}",
            flush=True,
        )
