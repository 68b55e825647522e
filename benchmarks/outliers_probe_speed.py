"""CPU seconds of `find_outliers` and `probe` on planted networks of several shapes.

It makes only public calls, so that it also runs with an earlier release on the path.
"""

import time

import numpy as np
import polars as pl
from networks_common import heavy_tails, run_parts

import halfseen as hs

# Nodes, groups, the rate inside a group over that between groups, mean degree, and the shape.
NETWORKS = (
    (1000, 4, 8, 20, "even"),
    (3000, 10, 20, 16, "heavy tails"),
    (3000, 6, 12, 10, "directed"),
    (10_000, 5, 15, 12, "bipartite"),
    (10_000, 30, 60, 16, "heavy tails"),
    (30_000, 8, 12, 14, "even"),
    (100_000, 50, 100, 12, "heavy tails"),
    (300_000, 12, 20, 10, "heavy tails"),
)
WARM_UP = (300, 2, 8, 20, "heavy tails")


def links_of(n, k, ratio, degree, shape):
    """Both ends of each link, the nodes that may be targets, and the options to read them with."""
    rates = (1 + (ratio - 1) * np.eye(k)) * degree * k / (n * (ratio + k - 1))
    options = {"directed": shape == "directed", "bipartite": shape == "bipartite"}
    graph = hs.simulate_blocks(
        n,
        2 * np.kron(1 - np.eye(2), rates) if options["bipartite"] else rates,
        weights=None if shape == "even" else heavy_tails(n, 1),
        directed=options["directed"],
        second_side=[0] * k + [1] * k if options["bipartite"] else None,
        random_state=1,
    ).graph
    i, j = graph.links.nonzero()
    side = graph.names.second_side
    once = (i < j) | graph.directed if side is None else side[j]
    return i[once], j[once], np.arange(n) if side is None else np.flatnonzero(side), options


def cpu_seconds(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - start


def outliers(_):
    """Bots are added, one for each 1,000 nodes, with three times the mean degree at random."""
    for network in (WARM_UP, (6000, 2, 8, 20, "even"), *NETWORKS):
        (i, j, targets, options), (n, k, _, degree, shape) = links_of(*network), network
        bots = np.repeat(n + np.arange(max(10, n // 1000)), 3 * degree)
        partners = np.random.default_rng(0).choice(targets, len(bots))
        edges = pl.DataFrame({"source": np.append(i, bots), "target": np.append(j, partners)})
        graph = hs.PartialGraph.from_edges(edges, **options)
        table, seconds = cpu_seconds(lambda graph: hs.find_outliers(graph).table, graph)
        is_bot = table.filter("outlier")["node"].cast(int) >= n
        if network in NETWORKS:
            found = f"{is_bot.sum()} + {(~is_bot).sum()}"
            print(f"| {n:,} | {k}, {shape} | {seconds:.2f} | {found} |", flush=True)


def probes(_):
    """A quarter of the links are known, and so are 15 non-links for each node."""
    for network in (WARM_UP, *NETWORKS[:3], NETWORKS[4], *NETWORKS[6:]):
        (i, j, _, options), (n, k, _, _, shape) = links_of(*network), network
        a, b = np.random.default_rng(0).integers(n, size=(2, 15 * n))
        tests = pl.DataFrame({"source": np.append(i[::4], a), "target": np.append(j[::4], b)})
        tests = tests.with_columns(link=pl.int_range(pl.len()) < len(i[::4]))
        pair = pl.min_horizontal("source", "target") * n + pl.max_horizontal("source", "target")
        tests = tests.filter(pair.is_first_distinct() & (pl.col("source") != pl.col("target")))
        graph = hs.PartialGraph.from_edges(tests, **options)
        times = [cpu_seconds(hs.probe, graph, 200, goal=goal)[1] for goal in ("links", "blocks")]
        if network in NETWORKS:
            print(f"| {n:,} | {k}, {shape} | {times[0]:.2f} | {times[1]:.2f} |", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, [outliers, probes])
