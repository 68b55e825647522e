"""Classification tables played as bandits, against Vowpal Wabbit and MABWiser at their defaults.

    python benchmarks/campaign_contexts.py TABLE.csv ... [--users 5000] [--players halfseen ...]

The last column is the label, and each label is an arm that pays 1 when it is right. Regret is the
number of wrong arms. halfseen runs as a campaign file and gets the cells as they are; the peers get
standardised numbers and one column for each category. Every player learns after each user.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from halfseen.bandits import Campaign


def shuffled(path, users, seed):
    table = pl.read_csv(path, infer_schema_length=None)
    table = table[np.random.default_rng(seed).permutation(table.height)[:users]]
    labels = np.unique(table[:, -1].cast(pl.String).to_numpy(), return_inverse=True)[1]
    return table[:, :-1], labels


def standardised(table):
    words = [column.name for column in table if not column.dtype.is_numeric()]
    numbers = np.array([c.to_numpy() for c in table if c.name not in words], float)
    numbers = numbers.reshape(-1, table.height).T
    numbers = (numbers - numbers.mean(axis=0)) / np.maximum(numbers.std(axis=0), 1e-12)
    return np.hstack([numbers, *(table[name].to_dummies().to_numpy() for name in words)])


def play_halfseen(table, labels, seed):
    regret, arms = 0, range(labels.max() + 1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "c.db"
        Campaign.create(path, arms, context=table.columns, random_state=seed).close()
        with Campaign(path, flush=False) as live:
            for context, label in zip(table.iter_rows(named=True), labels, strict=True):
                ticket, arm = live.ask(context=context)
                live.tell(ticket, int(arm) == label)
                regret += int(arm) != label
    return regret


def play_vowpal(options, table, labels, seed):
    from vowpalwabbit import Workspace

    regret, rng = 0, np.random.default_rng(seed)
    learner = Workspace(f"--cb_explore {labels.max() + 1} {options} --quiet")
    for row, label in zip(standardised(table), labels, strict=True):
        features = " ".join(f"f{j}:{value:.5g}" for j, value in enumerate(row) if value)
        chances = np.array(learner.predict(f"| {features}"))
        arm = rng.choice(len(chances), p=chances / chances.sum())
        learner.learn(f"{arm + 1}:{-int(arm == label)}:{chances[arm]} | {features}")
        regret += arm != label
    return regret


def play_mabwiser(policy, table, labels, seed):
    from mabwiser.mab import MAB, LearningPolicy

    rows = np.column_stack([standardised(table), np.ones(table.height)])
    arms = list(range(labels.max() + 1))
    learner = MAB(arms, getattr(LearningPolicy, policy)(), seed=seed)
    rewards = [int(arm == labels[arm]) for arm in arms]  # it must be fitted before it chooses
    learner.fit(arms, rewards, rows[: len(arms)])
    regret = len(arms) - sum(rewards)
    for row, label in zip(rows[len(arms) :], labels[len(arms) :], strict=True):
        arm = learner.predict(row[None])
        learner.partial_fit([arm], [int(arm == label)], row[None])
        regret += arm != label
    return regret


PLAYERS = {
    "halfseen": play_halfseen,
    "vw": partial(play_vowpal, ""),
    "linucb": partial(play_mabwiser, "LinUCB"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--users", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--players", nargs="+", default=list(PLAYERS), choices=PLAYERS)
    arguments = parser.parse_args()
    for path in arguments.tables:
        table, labels = shuffled(path, arguments.users, arguments.seed)
        results = []
        for name in arguments.players:
            start = time.process_time()
            regret = PLAYERS[name](table, labels, arguments.seed)
            results.append(f"{name} {regret} ({time.process_time() - start:.1f} s)")
        print(f"{path.stem}, {table.shape}, {labels.max() + 1} arms:", *results, flush=True)
