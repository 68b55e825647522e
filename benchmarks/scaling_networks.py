"""The network jobs of scaling.py."""

from types import SimpleNamespace

import numpy as np
import polars as pl
from links_data import made_up_events
from networks_common import heavy_tails, planted
from scaling_job import Job

import halfseen as hs
from halfseen.networks.graph import sparse

NODES = 100
GROUPS = 4


def named(numbers):
    return pl.Series(numbers).cast(str) + "_a_rather_long_name_for_a_node" * 2


def network(scale):
    """110 nodes"""
    # Heavy tails, a hub linked to a tenth of the nodes, and a tenth more in separate pairs.
    rng, n = np.random.default_rng(0), NODES * scale
    graph, groups, _ = planted(n, GROUPS, degree=10, weights=heavy_tails(n))
    i, j, _ = sparse.entries(graph.links, False)
    apart = np.arange(n, n + n // 10, 2)
    i = np.concatenate([i, np.zeros(n // 10, int), apart])
    j = np.concatenate([j, np.arange(1, n // 10 + 1), apart + 1])
    groups = np.append(groups, np.zeros(n // 10, int))
    edges = pl.DataFrame({"source": named(i), "target": named(j)})
    edges.write_csv("net.csv")
    edges[::10].write_csv("test.csv")
    edges.with_columns(weight=(groups[i] == groups[j]) + rng.random(len(i))).write_csv("heavy.csv")
    write_side_data(groups, rng)
    return SimpleNamespace(scale=scale, edges=edges, graph=hs.read_graph("net.csv"))


def write_side_data(groups, rng):
    """Each tells of the groups, or the predictor would leave it out."""
    n, nodes = len(groups), named(np.arange(len(groups)))
    own = rng.integers(n // 10, size=(n, 20)) * GROUPS + groups[:, None]
    words = np.where(rng.random((n, 20)) < 0.5, own, rng.zipf(1.5, (n, 20)) % n)
    long = pl.DataFrame({"node": nodes.gather(np.arange(20 * n) // 20), "feature": words.ravel()})
    long = long.with_columns(feature="w" + pl.col("feature").cast(str))
    long.unique(maintain_order=True).write_csv("features.csv")
    texts = long.group_by("node", maintain_order=True).agg(text=pl.col("feature").str.join(" "))
    texts.write_csv("texts.csv")
    places = rng.normal(size=(GROUPS, 16))[groups] + rng.normal(size=(n, 16))
    pl.DataFrame(places).insert_column(0, nodes.alias("node")).write_csv("embedding.csv")
    clubs = np.where(rng.random(n) < 0.7, groups, rng.integers(GROUPS, size=n))
    pl.DataFrame({"node": nodes, "club": "c" + pl.Series(clubs).cast(str)}).write_csv("clubs.csv")
    order = np.argsort(groups, kind="stable")
    a, b = np.tile(order, 10), np.concatenate([np.roll(order, step) for step in range(1, 11)])
    similar = {"a": nodes.gather(a), "b": nodes.gather(b), "value": rng.random(len(a))}
    pl.DataFrame(similar).write_csv("similar.csv")


def events(scale):
    """2,000 events"""
    made_up_events(2000 * scale).write_csv("events.csv")


def fitted(scale):
    """110 nodes, fitted"""
    found = network(scale)
    found.links = hs.LinkPredictor().fit(found.graph)
    found.links.save("links.npz")
    found.pairs = found.links.top(NODES * scale)
    found.node = found.graph.nodes[1]
    return found


def grouped(scale):
    """110 nodes, in blocks"""
    found = network(scale)
    found.blocks = hs.BlockModel(k=GROUPS).fit(found.graph)
    found.networkx = found.graph.to_networkx(layout=False)
    return found


def graph(path="net.csv", **options):
    return hs.read_graph(path, **options)


def links(path="net.csv", **options):
    return hs.LinkPredictor().fit(graph(path, **options))


def saved():
    return hs.LinkPredictor.load("links.npz")


def timed_graph():
    return graph("events.csv", time="time")


JOBS = [
    Job("links", network, "links net.csv", lambda _: links().top()),
    Job(
        "links --time",
        events,
        "links events.csv --time time",
        lambda _: hs.LinkPredictor().fit(timed_graph()).top(),
    ),
    Job(
        "links --weights",
        network,
        "links heavy.csv --weights weight",
        lambda _: links("heavy.csv", weights="weight").top(),
    ),
    Job(
        "links --text",
        network,
        "links net.csv --nodes texts.csv --text text",
        lambda _: links(nodes="texts.csv", text="text").top(),
    ),
    Job(
        "links --nodes",
        network,
        "links net.csv --nodes embedding.csv",
        lambda _: links(nodes="embedding.csv").top(),
    ),
    Job(
        "links --similarity",
        network,
        "links net.csv --similarity similar.csv",
        lambda _: links(similarity="similar.csv").top(),
    ),
    Job(
        "links --model lowrank",
        network,
        "links net.csv --model lowrank",
        lambda _: hs.LowRank().fit(graph()).top(),
    ),
    Job(
        "links --load --for",
        fitted,
        "links --load links.npz --for {0.node}",
        lambda inputs: saved().top(for_nodes=inputs.node),
    ),
    Job(
        "links --load --per-node",
        fitted,
        "links --load links.npz --per-node 10",
        lambda _: saved().top(None, per_node=10),
    ),
    Job(
        "links --load --doubtful",
        fitted,
        "links --load links.npz --doubtful 50",
        lambda _: saved().doubtful(50),
    ),
    Job("evaluate", network, "evaluate net.csv", lambda _: hs.evaluate(graph())),
    Job(
        "evaluate --test --repeats",
        network,
        "evaluate net.csv --model auto --test test.csv --repeats 2",
        lambda _: hs.evaluate(graph(), ["auto"], test="test.csv", repeats=2),
    ),
    Job("communities", network, "communities net.csv", lambda _: hs.Communities().fit(graph())),
    Job(
        "communities --weights --overlaps",
        network,
        "communities heavy.csv --weights weight --overlaps",
        lambda _: hs.Communities().fit(graph("heavy.csv", weights="weight")).overlaps(),
    ),
    Job("blocks", network, "blocks net.csv", lambda _: hs.BlockModel().fit(graph())),
    Job(
        "blocks --weights --restarts",
        network,
        "blocks heavy.csv --weights weight --restarts 2",
        lambda _: hs.BlockModel(restarts=2).fit(graph("heavy.csv", weights="weight")),
    ),
    Job(
        "blocks --covariates",
        network,
        "blocks net.csv --k 4 --nodes clubs.csv --covariates club",
        lambda _: hs.BlockModel(k=4, covariates=["club"]).fit(graph(nodes="clubs.csv")),
    ),
    Job("outliers", network, "outliers net.csv", lambda _: hs.find_outliers(graph())),
    Job("probe", network, "probe net.csv --batch 50", lambda _: hs.probe(graph(), 50)),
    Job("from_edges", network, None, lambda x: hs.PartialGraph.from_edges(x.edges)),
    Job("from_matrix", network, None, lambda x: hs.PartialGraph.from_matrix(x.graph.links)),
    Job("from_networkx", grouped, None, lambda x: hs.PartialGraph.from_networkx(x.networkx)),
    Job("read_graph(features=)", network, None, lambda _: graph(features="features.csv")),
    Job("to_networkx", grouped, None, lambda x: x.graph.to_networkx(x.blocks)),
    Job("export", grouped, None, lambda x: x.graph.export("net.gexf", x.blocks)),
    Job("simulate_blocks", network, None, lambda x: planted(NODES * x.scale, GROUPS)),
    Job("predict_proba", fitted, None, lambda x: x.links.predict_proba(x.edges)),
    Job("explain", fitted, None, lambda x: hs.explain(x.pairs, x.links)),
    Job("LinkPredictor.save", fitted, None, lambda x: x.links.save("again.npz")),
    Job("BlockModel.top(per_node=3)", grouped, None, lambda x: x.blocks.top(None, per_node=3)),
    Job(
        "BlockModel.save, load",
        grouped,
        None,
        lambda x: (x.blocks.save("blocks.npz"), hs.BlockModel.load("blocks.npz")),
    ),
    Job("estimate_graphon", network, None, lambda x: hs.estimate_graphon(x.graph)),
    Job("RobustLowRank", network, None, lambda x: hs.RobustLowRank().fit(x.graph).top()),
    Job(
        "find_outliers(clusters=)",
        network,
        None,
        lambda x: hs.find_outliers(x.graph, lambda1=10, lambda2=10, clusters=GROUPS),
    ),
    Job(
        "replay_probe",
        network,
        None,
        lambda x: hs.replay_probe(x.graph, 50, rounds=2, start=0.2 / x.scale),
    ),
]
