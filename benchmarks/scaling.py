"""Every command, and the Python call behind it, at a small size and at 10 and 100 times that.

Commands are timed whole: start-up, reading, the report and writing. The inputs have awkward
shapes: hubs, many components, long names, many zones, many arms.
"""

import argparse
import os
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
from networks_common import command, heavy_tails, planted, timed

import halfseen as hs
from halfseen.networks import sparse


def network(scale):
    """Heavy tails, a hub linked to a tenth of the nodes, and a tenth more in separate pairs."""
    n = 200 * scale
    graph = planted(n, 4, degree=10, weights=heavy_tails(n)).graph
    i, j, _ = sparse.entries(graph.links, False)
    apart = np.arange(n, n + n // 10, 2)
    i = np.concatenate([i, np.zeros(n // 10, int), apart])
    j = np.concatenate([j, np.arange(1, n // 10 + 1), apart + 1])
    long_names = pl.all().cast(str) + "_a_rather_long_name_for_a_node" * 2
    pl.DataFrame({"source": i, "target": j}).select(long_names).write_csv("net.csv")


def candidates(scale):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000 * scale, 12))
    hit = np.where(np.arange(len(x)) % 20 == 0, x[:, 0] * x[:, 1] > 1, np.nan)
    table = pl.DataFrame(x).with_columns(
        kind=pl.Series(rng.integers(50, size=len(x))).cast(str) + "k"
    )
    table.with_columns(hit=pl.Series(hit).fill_nan(None)).write_csv("items.csv")
    table.drop("kind").write_csv("actions.csv")
    experts = pl.DataFrame(x[:, :1] + rng.normal(size=x.shape))
    experts.with_columns(y=x[:, 0]).write_csv("experts.csv")


def loads(scale):
    table = hs.forecast.example_load(days=90, zones=scale)
    last_day = pl.col("time").dt.date() == pl.col("time").dt.date().max()
    table.with_columns(load=pl.when(~last_day).then("load")).write_csv("load.csv")


def jobs(scale):
    """Each command line, and the same work as a Python call."""

    def graph():
        return hs.read_graph("net.csv")

    means = np.linspace(0.01, 0.1, 5 * scale).round(5)
    arms, files = [f"arm{arm}" for arm in range(len(means))], count()

    def campaign():
        with hs.bandits.Campaign.create(f"{next(files)}.db", arms) as live:
            live.ask_batch(100)
            return live.status()

    command("campaign", "new", "live.db", "--arms", ",".join(arms))
    return {
        "links net.csv": lambda: hs.LinkPredictor().fit(graph()).top(),
        "links net.csv --model lowrank": lambda: hs.LowRank().fit(graph()).top(),
        "blocks net.csv": lambda: hs.BlockModel().fit(graph()),
        "evaluate net.csv": lambda: hs.evaluate(graph()),
        "outliers net.csv": lambda: hs.find_outliers(graph()),
        "probe net.csv --batch 50": lambda: hs.probe(graph(), 50),
        "pick items.csv --outcome hit --batch 50": lambda: hs.pick(
            "items.csv", outcome="hit", batch=50
        ),
        "design actions.csv": lambda: hs.bandits.design_table("actions.csv"),
        f"simulate --policy klucb,thompson --runs 20 --means {','.join(map(str, means))}": lambda: (
            hs.bandits.simulate(hs.bandits.Bernoulli(means), ["klucb", "thompson"], 10_000, runs=20)
        ),
        "campaign ask live.db --batch 100": campaign,
        "forecast load.csv": lambda: hs.Forecaster().forecast("load.csv"),
        "aggregate experts.csv --target y": lambda: hs.forecast.aggregate("experts.csv", "y"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these commands")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10, 100])
    arguments, start = parser.parse_args(), Path.cwd()
    print("command, scale: its seconds and MB; the Python call's seconds")
    for scale in arguments.scales:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for write in (network, candidates, loads):
                write(scale)
            for line, call in jobs(scale).items():
                if not arguments.names or line.split()[0] in arguments.names:
                    if scale == arguments.scales[0]:
                        call()  # compile, or load what is compiled
                    cost = command(*line.split(), "-o", "out.csv", "--report", "out.html")
                    print(f"{line[:40]:40} {scale:3}: {cost}; {timed(call)[1]:.2f}", flush=True)
            os.chdir(start)


if __name__ == "__main__":
    main()
