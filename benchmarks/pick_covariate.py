"""Regret on one covariate with a budget of a fifth of the rows, beside UCBF.

    python benchmarks/pick_covariate.py [--batches 40]

UCBF sees each outcome at once; `pick` sees them a batch at a time. A search has locked on the
wrong peak if it tried under half of the best tenth of the rows that it could afford.
"""

import argparse

import numpy as np

import halfseen as hs
from halfseen.bandits.pool.replay import replay_pick


def bump(a, centre, width):
    return np.exp(-(((a - centre) / width) ** 2))


CURVES = {
    "slope": lambda a: a,
    "waves": lambda a: 0.5 + 0.4 * np.sin(5 * np.pi * a) * (0.5 + 0.5 * a),
    "bump": lambda a: 0.02 + 0.15 * bump(a, 0.7, 0.1),
}
RUNS = {1000: 40, 10_000: 20, 100_000: 6, 1_000_000: 2}


def decoy(width):
    return lambda a: 0.05 + 0.35 * bump(a, 0.25, 0.15) + 0.8 * bump(a, 0.8, width)


def random_peaks(seed):
    """One to three peaks of any place, width and height."""
    rng = np.random.default_rng([seed, 1])
    count, top = rng.integers(1, 4), rng.uniform(0.12, 0.9)
    centres, heights = rng.random(count), rng.uniform(0.3, 1, count)
    widths, floor = np.exp(rng.uniform(np.log(0.03), np.log(0.25), count)), rng.uniform(0.03, 0.4)

    def curve(a):
        peaks = heights / heights.max() * bump(a[:, None], centres, widths)
        return top * (floor + (1 - floor) * peaks.max(axis=1))

    return curve


def search(curve, size, budget, batches, seed):
    """The regret, and whether the search locked on."""
    rng = np.random.default_rng(seed)
    means = curve(a := rng.random(size))
    table = {"a": a, "y": rng.random(size) < means}
    played = replay_pick(table, "y", budget // batches, budget, random_state=seed, with_rows=True)
    rows, best = np.concatenate(played["rows"].to_list()) - 1, np.argsort(-means)[:budget]
    return means[best].sum() - means[rows].sum(), np.isin(best[: budget // 10], rows).mean() < 0.5


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=40)
    batches, ratios = parser.parse_args().batches, []
    for name, curve in CURVES.items():
        for size, runs in RUNS.items():
            budget = size // 5
            results = [search(curve, size, budget, batches, seed) for seed in range(runs)]
            regrets, locks = np.array(results).T
            ucbf = hs.bandits.simulate(hs.bandits.Pool(curve, size), "ucbf", budget, 20)["regret"][
                -1
            ]
            ratios.append(regrets.mean() / ucbf)
            print(
                f"{name} {size}: pick {regrets.mean():.0f} (worst {regrets.max():.0f}), "
                f"UCBF {ucbf:.0f}, locked {locks.sum():.0f} of {runs}",
                flush=True,
            )
    print(f"mean ratio {np.mean(ratios):.2f}")
    runs = [search(random_peaks(seed), 1000, 200, batches, seed) for seed in range(100)]
    print("random peaks 1000: pick {:.1f}, locked {:.0%}".format(*np.mean(runs, axis=0)))
    for width in (0.05, 0.02, 0.01):
        locks = sum(search(decoy(width), 10_000, 2000, batches, seed)[1] for seed in range(30))
        print(f"a peak of width {width} beside a broad decoy: locked {locks} of 30", flush=True)
