"""Every command and public call, at a small size and at 10 and 100 times that.

Commands are timed whole: start-up, reading, the report and writing. The inputs have awkward
shapes: hubs, many components, long names, many zones, many arms.
"""

import argparse
import tempfile
from contextlib import chdir
from datetime import timedelta
from itertools import count
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
from networks_common import command, heavy_tails, planted, timed

import halfseen as hs
from halfseen.networks.graph import sparse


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


def network_calls(scale):
    graph = hs.read_graph("net.csv")
    blocks, whole = hs.BlockModel(k=4).fit(graph), nx.from_scipy_sparse_array(graph.links)
    edges, pairs = pl.read_csv("net.csv"), blocks.top(100 * scale)
    return {
        "from_edges": lambda: hs.PartialGraph.from_edges(edges),
        "from_matrix": lambda: hs.PartialGraph.from_matrix(graph.links),
        "from_networkx": lambda: hs.PartialGraph.from_networkx(whole),
        "simulate_blocks": lambda: planted(200 * scale, 4),
        "estimate_graphon": lambda: hs.estimate_graphon(graph),
        "RobustLowRank": lambda: hs.RobustLowRank().fit(graph).top(),
        "predict_proba": lambda: blocks.predict_proba(edges),
        "top(per_node=3)": lambda: blocks.top(None, per_node=3),
        "explain": lambda: hs.explain(pairs, blocks),
        "BlockModel.save, load": lambda: (blocks.save("m.npz"), hs.BlockModel.load("m.npz")),
        "replay_probe": lambda: hs.replay_probe(graph, 50, rounds=2, start=0.2 / scale),
    }


def bandit_calls(scale):
    bandits, known = hs.bandits, pl.read_csv("items.csv").with_columns(hit=pl.nth(0) > 1)
    linear, biased = bandits.random_linear(50 * scale), bandits.random_biased(50 * scale)
    actions, groups, gaps = biased.actions, biased.groups, linear.means.max() - linear.means
    files = count()

    def ask_and_tell():
        policy = bandits.KLUCB(n_arms=5 * scale)
        for step in range(2000):
            policy.tell(policy.ask(), step % 3 == 0)

    def campaign():
        with bandits.Campaign.create(f"told{next(files)}.db", ["a", "b", "c"]) as live:
            live.tell_from(live.ask_batch(100 * scale).with_columns(reward=1))
            return live.status(), live.export()

    return {
        "read_table": lambda: hs.tables.read_table("items.csv"),
        "write_table": lambda: hs.tables.write_table(known, "out.csv"),
        "replay_pick": lambda: hs.replay_pick(known, outcome="hit", batch=50, budget=200),
        "ask, tell": ask_and_tell,
        "simulate, linear": lambda: bandits.simulate(linear, "oful,auto", 2000, runs=4),
        "simulate, biased": lambda: bandits.simulate(biased, "auto", 2000, runs=4),
        "c_optimal": lambda: bandits.c_optimal(linear.actions),
        "delta_optimal": lambda: bandits.delta_optimal(linear.actions, gaps + 0.1),
        "linear_lower_bound": lambda: bandits.linear_lower_bound(linear.actions, linear.theta),
        "kappa_star": lambda: bandits.kappa_star(actions, groups),
        "estimate_bias": lambda: bandits.estimate_bias(actions, groups, gaps + 1, biased.means),
        "Campaign.tell_from, export": campaign,
    }


def forecast_calls(scale):
    table = hs.forecast.example_load(days=90, zones=scale)
    last_day = pl.col("time").dt.date() == pl.col("time").dt.date().max()
    start = str(table["time"].max().date() - timedelta(days=14))
    hs.Forecaster().fit(table.filter(~last_day)).save("forecaster.npz")
    rows = pl.read_csv("experts.csv")
    x, y, terms = rows.drop("y").to_numpy(), rows["y"].to_numpy(), "y ~ s(column_0) + s(column_1)"
    parts = hs.forecast
    return {
        "Forecaster.backtest": lambda: hs.Forecaster().forecast(table, backtest_from=start),
        "Forecaster.load, update": lambda: hs.Forecaster.load("forecaster.npz").update(
            table.filter(last_day)
        ),
        "AdditiveModel": lambda: parts.AdditiveModel(terms=terms).fit(rows).predict(rows),
        "QuantileForest": lambda: parts.QuantileForest().fit(x, y).predict(x[:24], [0.1, 0.9]),
        "StackedForest": lambda: parts.StackedForest(terms=terms).fit(rows).predict(rows[:24]),
        "kalman_forecasts": lambda: parts.kalman_forecasts(x, y),
        "expert_weights": lambda: parts.expert_weights(x, y),
    }


def real_files(data):
    """Each network command on each real network of under 20,000 links; then with its report."""
    for path in sorted(data.glob("networks/*/edges.csv")):
        if (graph := hs.read_graph(path)).n_links < 20_000:
            cells = [
                " / ".join(
                    str(command(*line.split(), path, "-o", "out.csv", *report)[0])
                    for report in ((), ("--report", "out.html"))
                )
                for line in ("links", "blocks", "evaluate", "outliers", "probe --batch 50")
            ]
            print(path.parent.name, graph.n_nodes, graph.n_links, *cells, sep=" | ", flush=True)


def every_call(scale, names, warm_up):
    for write in (network, candidates, loads):
        write(scale)
    lines = jobs(scale)
    calls = lines | network_calls(scale) | bandit_calls(scale) | forecast_calls(scale)
    for line, call in calls.items():
        if not names or line.split()[0].strip(",") in names:
            if warm_up:
                call()  # compile, or load what is compiled
            outputs = "-o", "out.csv", "--report", "out.html"
            cost = command(*line.split(), *outputs) if line in lines else ""
            print(f"{line[:40]:40} {scale:3}: {cost}; {timed(call)[1]:.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these commands and calls")
    parser.add_argument("--scales", type=int, nargs="*", default=[1, 10, 100])
    parser.add_argument("--data", type=Path, help="also time the real networks in this folder")
    arguments = parser.parse_args()
    data = arguments.data and arguments.data.resolve()
    print("command or call, scale: the command's seconds and MB; the Python call's seconds")
    for scale in arguments.scales:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            every_call(scale, arguments.names, scale == arguments.scales[0])
    if data:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            real_files(data)


if __name__ == "__main__":
    main()
