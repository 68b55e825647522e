"""How often intervals miss: an arm's own and its lift under rare, large rewards, and off-policy.

python benchmarks/campaign_intervals.py [rare] [off-policy] [segments] [--runs 200]
"""

import argparse
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from halfseen.bandits import Campaign, evaluate_log


@contextmanager
def campaign(seed, **setup):
    with tempfile.TemporaryDirectory() as folder:
        Campaign.create(path := Path(folder) / "c.db", **setup, random_state=seed).close()
        with Campaign(path, flush=False) as live:
            yield live


def rare(runs):
    """Two arms, of which the second buys 20% more often. A run misses if any daily look does."""
    for rate, spread, users in [(0.01, 0.5, 200), (0.02, 1.0, 300), (0.002, 1.5, 500)]:
        rates, misses = rate * np.array([1, 1.2]), np.zeros(3)
        means = rates * 100 * np.exp(spread**2 / 2)
        for seed in range(runs):
            rng, missed = np.random.default_rng(seed), np.zeros(3, bool)
            with campaign(seed, arms=[0, 1], rewards="gaussian") as live:
                for _ in range(10):
                    tickets = live.ask_batch(users)
                    buys = rng.random(users) < rates[tickets["arm"].cast(int)]
                    rewards = buys * 100 * rng.lognormal(0, spread, users)
                    live.tell_from({"ticket": tickets["ticket"], "reward": rewards})
                    table = live.status().table
                    low = np.r_[table["low"], table["lift_low"].to_numpy()[1]]
                    high = np.r_[table["high"], table["lift_high"].to_numpy()[1]]
                    truth = np.r_[means, means[1] - means[0]]
                    missed |= (low > truth) | (high < truth)
            misses += missed
        print(f"{rate:.1%} buy, log spread {spread}: arms and lift missed in {misses} of {runs}")


def clicks(x, scale):
    return scale * np.column_stack([0.2 + 0.4 * x, 0.5 - 0.4 * x, 0.3 + 0 * x])


def logged(rng, size, scale, sharpness, revenue):
    x = rng.random(size)
    chances = np.exp(sharpness * clicks(x, 1))
    chances /= chances.sum(axis=1, keepdims=True)
    arms = (chances.cumsum(axis=1) < rng.random((size, 1))).sum(axis=1)
    given = np.arange(size), arms
    rewards = 1.0 * (rng.random(size) < clicks(x, scale)[given])
    if revenue:
        rewards *= rng.lognormal(-0.5, 1, size)  # of mean 1
    return pl.DataFrame({"arm": arms, "probability": chances[given], "reward": rewards, "x": x})


def adaptive(seed):
    """The log of a campaign that was learning, in which the rates are those of `clicks`."""
    rng = np.random.default_rng(seed)
    with campaign(seed, arms=range(3)) as live:
        for _ in range(10):
            tickets = live.ask_batch(400)
            rates = np.array([0.4, 0.3, 0.3])[tickets["arm"].cast(int)]
            live.tell_from({"ticket": tickets["ticket"], "reward": rng.random(400) < rates})
        return live.evaluate(["1", "random", "0"])


def off_policy(runs):
    def threshold(user):
        return 0 if user["x"] > 0.375 else 1

    rules, values = ["1", "random", threshold], np.array([0.3, 1 / 3, 0.45625])
    logs = {
        "even log, 1,000 users": (1000, 1, 0, False),
        "uneven log, 2,000 users": (2000, 1, 6, False),
        "clicks near 2%, 5,000 users": (5000, 0.05, 4, False),
        "revenue, 3,000 users": (3000, 0.3, 4, True),
        "a campaign's own log, 4,000 users": None,
    }
    for name, setup in logs.items():
        tables = []
        for seed in range(runs):
            if setup:
                log = logged(np.random.default_rng(seed), *setup)
                result, truth = evaluate_log(log, rules, context="x"), values * setup[1]
            else:
                result, truth = adaptive(seed), [0.3, 1 / 3, 0.4]
            tables.append(result.table.with_columns(truth=np.array(truth)))
        rows = pl.concat(tables)
        covered = rows.group_by("policy", maintain_order=True).agg(
            robust=pl.col("truth").is_between("low", "high").mean(),
            weighted=pl.col("truth").is_between("weighted_low", "weighted_high").mean(),
            declined=pl.col("cannot_tell").count(),
        )
        print(
            name,
            *(f"{p}: {a:.1%}, {b:.1%}, declined {n}" for p, a, b, n in covered.rows()),
            sep="\n  ",
        )


def segments(runs):
    """Identical arms, and users who differ a great deal, at a rate that doubles over time."""
    overall = anywhere = 0
    for seed in range(runs):
        rng, won = np.random.default_rng(seed), np.zeros(2, bool)
        with campaign(seed, arms="a,b", context="x,kind") as live:
            for level in np.linspace(0.2, 0.4, 8):
                users = pl.DataFrame({"x": rng.random(400), "kind": rng.choice(["p", "q"], 400)})
                rates = level * users["x"].to_numpy() * np.where(users["kind"] == "p", 2, 0.5)
                tickets = live.ask_batch(context=users)["ticket"]
                live.tell_from({"ticket": tickets, "reward": rng.random(400) < rates})
                status = live.status()
                won |= [status.winner is not None, status.segments["winner"].count() > 0]
        overall, anywhere = overall + won[0], anywhere + won[1]
    print(f"With a context: a winner overall in {overall}, in any segment in {anywhere} of {runs}")


if __name__ == "__main__":
    parts = {"rare": rare, "off-policy": off_policy, "segments": segments}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.runs)
