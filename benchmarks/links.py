"""Accuracy, calibration and speed of the default link predictor."""

import time
from dataclasses import replace

import networkx as nx
import numpy as np
from blocks_accuracy import AFFILIATION, coauthors, table3_error
from links_data import citeseer_graph
from networks_common import (
    command,
    heavy_tails,
    planted,
    real,
    run_parts,
    split,
    timed,
)
from shapes import SHAPES_FOLDER, written
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

import halfseen as hs
from halfseen.networks import designs
from halfseen.networks.graph import sparse
from halfseen.networks.proximity.sides import without_directions

SEED = 1  # of the made-up networks

# Average precision and log loss of a stack of 33 features in gradient boosting, after Ghasemian
# et al. (PNAS 2020), on the same splits.
FEATURE_STACK = {
    "frenchblog2007": (0.721, 0.1429),
    "school_day1": (0.801, 0.2770),
    "celegans": (0.448, 0.1229),
    "usair": (0.814, 0.0473),
    "email_eu_core": (0.644, 0.0651),
    "polblogs_lcc": (0.522, 0.0537),
    "netscience": (0.814, 0.0040),
    "yeast": (0.767, 0.0067),
    "cora": (0.196, 0.0065),
    "facebook": (0.830, 0.0132),
}


def fit_and_score(graph, i, j):
    model = hs.LinkPredictor().fit(graph)
    return model.probabilities(i, j), model


def calibration(p, truth):
    top = np.argsort(-p)[:1000]
    overall, best = p.sum() / truth.sum(), p[top].sum() / truth[top].sum()
    return f"{truth.sum()} links, summed / found {overall:.2f}, top 1,000 {best:.2f}"


def ten_splits(data):
    fit_and_score(*split(real(data, "ukfaculty"))[:3])  # load the compiled code
    ratios, wall, cpu = [], 0, 0
    for name, (precision, loss) in FEATURE_STACK.items():
        graph, i, j, truth = split(real(data, name))
        cpu -= time.process_time()
        (p, model), seconds = timed(fit_and_score, graph, i, j)
        cpu, wall = cpu + time.process_time(), wall + seconds
        ours = average_precision_score(truth, p)
        ratios.append(ours / precision)
        print(
            f"{name}: AP {ours:.3f} ({ratios[-1]:.3f}×),",
            f"log loss {log_loss(truth, p):.4f} ({loss}),",
            f"{seconds:.1f} s, {calibration(p, truth)}, {model.sampling_.name}",
        )
    print(f"mean ratio {np.mean(ratios):.3f}; {wall:.1f} s, {cpu:.1f} s of CPU")


def table3(data):
    print(table3_error(coauthors(data), hs.LinkPredictor()))


def regimes(data):
    """Against resource allocation, from nearly all pairs observed to nearly none."""
    whole = real(data, "polblogs_lcc")
    cases = {f"{share:.0%} hidden": split(whole, share)[0] for share in (0.01, 0.5, 0.95)}
    cases["half the nodes"] = designs.Node(0.5).simulate(whole)
    cases["nodes by degree"] = designs.Degree(-1, 0.05).simulate(whole)
    cases["double standard"] = designs.DoubleStandard(0.3, 0.8).simulate(whole)
    i, j, _ = sparse.entries(whole.links, False)
    lost = np.random.default_rng(0).random(len(i)) < 0.1
    cases["plain edge list"] = whole.without_links(i[lost], j[lost])
    for name, graph in cases.items():
        i, j = graph.candidates.members()
        truth, (p, model) = whole.has_link(i, j), fit_and_score(graph, i, j)
        shares = 1 / np.maximum(graph.degrees, 1)
        allocation = ((graph.links * shares) @ graph.links).toarray()[i, j]
        ours, simple = (average_precision_score(truth, scores) for scores in (p, allocation))
        print(
            f"{name}: AP {ours:.3f} against {simple:.3f},",
            calibration(p, truth),
            model.sampling_.name,
        )


def planted_truths(_):
    for name, (_, _, whole), design in (
        ("random", planted(2000, 1), designs.Dyad(0.9)),
        ("blocks", planted(2000, 5), designs.Dyad(0.9)),
        *(
            (f"blocks, {rho}", hs.simulate_blocks(600, AFFILIATION), designs.DoubleStandard(*rho))
            for rho in ((0.3, 0.8), (0.8, 0.3))
        ),
    ):
        graph = design.simulate(whole, None, 1)
        i, j = graph.unobserved.members()
        truth, (p, _) = whole.has_link(i, j), fit_and_score(graph, i, j)
        print(
            f"{name}: AUC {roc_auc_score(truth, p):.3f}, highest / mean {p.max() / p.mean():.2f},",
            calibration(p, truth),
        )


def small_trials(data, seeds):
    """Small networks that lack 15% of their pairs, and then of their links."""
    wholes = [
        hs.PartialGraph.from_networkx(make(), unlisted="absent")
        for make in (nx.les_miserables_graph, nx.karate_club_graph, nx.davis_southern_women_graph)
    ]
    for whole in [*wholes, real(data, "ukfaculty"), real(data, "thrones")]:
        whole = replace(whole, weights=None)
        i, j, _ = sparse.entries(whole.links, False)
        for seed in seeds:
            lost = np.random.default_rng(seed).random(len(i)) < 0.15
            for graph in (split(whole, 0.15, seed)[0], whole.with_unrecorded(i[lost], j[lost])):
                yield whole, hs.LinkPredictor(missing_rate=0.15).fit(graph)


def small_networks(data, seeds=range(4)):
    """The report's expectation for the top 20, against the links among them."""
    rows = []
    for whole, model in small_trials(data, seeds):
        top = model.top(20)
        found = whole.has_link(top.details.i, top.details.j).sum()
        low, high = top.summary["expected_links_range"]
        rows.append(
            [model.graph_.open_world, top["probability"].sum(), found, low <= found <= high]
        )
    rows = np.array(rows, float)
    for plain, name in enumerate(("unobserved pairs", "plain edge lists")):
        _, expected, found, covered = rows[rows[:, 0] == plain].mean(axis=0)
        print(f"{name}: expected {expected:.1f}, found {found:.1f}, in the range {covered:.0%}")


def kinds(data):
    """Average precision against the same predictor without directions or sides; three splits."""
    directed = dict.fromkeys(("ukfaculty", "celegans", "email_eu_core", "polblogs"), "directed")
    for name, kind in (
        directed | dict.fromkeys(("fungus_tree", "kato1990", "ctd_drug_disease"), "bipartite")
    ).items():
        scores = []
        for seed in range(3):
            graph, i, j, truth = split(
                real(data, name, **{kind: True}), 0.01 if name.startswith("ctd") else 0.1, seed
            )
            flat = without_directions(replace(graph, names=replace(graph.names, second_side=None)))
            unknown = ~flat.has_link(i, j)
            flat = flat.hiding(i[unknown], j[unknown])
            # A pair linked the other way round is a known link to the undirected model.
            guesses = (
                fit_and_score(graph, i, j)[0],
                np.where(unknown, fit_and_score(flat, i, j)[0], 1),
            )
            scores.append([average_precision_score(truth, p) for p in guesses])
        print(name, kind, np.mean(scores, axis=0).round(3))


def recall(data):
    """The share of the exhaustive top 1,000 that candidate generation finds."""
    graphs = {name: real(data, name) for name in ("yeast", "cora", "facebook")}
    graphs["polblogs, directed"] = real(data, "polblogs", directed=True)
    graphs["heavy tails"] = planted(3000, 10, weights=heavy_tails(3000)).graph
    for name, graph in graphs.items():
        model = hs.LinkPredictor().fit(graph)
        found, seconds = timed(model.best_pairs, 1000)
        threshold = np.sort(model.probabilities(*graph.candidates.members()))[-1000]
        print(f"{name}: {(found[2] >= threshold).mean():.3f} in {seconds:.1f} s")


def own_top_recall(model, count=20, checked=50):
    """The share of a node's exhaustive best that is found in a search for many nodes."""
    graph, rng = model.graph_, np.random.default_rng(0)
    nodes = rng.permutation(np.flatnonzero(graph.candidates.degrees >= count))[:2000]
    i, _, found = model.best_partners(nodes, count)
    checked = nodes[:checked]
    ends = np.repeat(checked, graph.n_nodes), np.tile(np.arange(graph.n_nodes), len(checked))
    exhaustive = np.where(graph.candidates.contains(*ends), model.probabilities(*ends), 0)
    thresholds = np.sort(exhaustive.reshape(len(checked), -1))[:, -count] * (1 - 1e-5)
    return np.mean(
        [(found[i == node] >= x).sum() / count for node, x in zip(checked, thresholds, strict=True)]
    )


def per_node_recall(data):
    graphs = {name: real(data, name) for name in ("yeast", "cora", "facebook", "lastfm_asia")}
    graphs["polblogs, directed"] = real(data, "polblogs", directed=True)
    graphs["ctd_drug_disease"] = real(data, "ctd_drug_disease", bipartite=True)
    graphs["citeseer, with words"] = citeseer_graph(data)
    graphs["planted blocks"] = planted(3000, 10, degree=16).graph
    for name, graph in graphs.items():
        print(f"{name}: {own_top_recall(hs.LinkPredictor().fit(graph)):.3f}", flush=True)


def real_commands(data):
    for name in ("string_human_ppi", "github_devs"):
        print(
            name, "(s, MB)", command("links", data / "networks" / name / "edges.csv", "--top", 1000)
        )


def large_recall(_):
    """Five billion pairs are too many, so the reference is the best of three far wider searches."""
    rng = np.random.default_rng(0)
    for name in ("tails-100k", "geometric-100k"):
        graph = hs.read_graph(written(name, SHAPES_FOLDER, SEED) / "edges.csv")
        model, n = hs.LinkPredictor().fit(graph), graph.n_nodes
        (i, j, found), hubs = model.best_pairs(1000), np.argsort(-graph.degrees)[:1000]
        rows = rng.choice(np.unique(np.append(i, j)), 10, replace=False)
        wider = [
            model.best_pairs(25_000)[:2],
            (np.repeat(hubs, len(hubs)), np.tile(hubs, len(hubs))),
            (np.repeat(rows, n), np.tile(np.arange(n), len(rows))),
        ]
        keys = [sparse.pair_keys(a, b, n, False) for a, b in [(i, j), *wider]]
        a, b = np.divmod(sparse.distinct(np.concatenate(keys)), n)
        kept = graph.candidates.contains(a, b)
        best = np.sort(model.probabilities(a[kept], b[kept]))[-1000:]
        recall = (found >= best[0] * (1 - 1e-6)).mean()
        print(f"{name}: {recall:.3f} of the pairs, {found.sum() / best.sum():.4f} of their sum")


def gowalla_command(data):
    path = data / "networks" / "gowalla" / "train.csv.gz"
    print("(s, MB)", command("links", path, "--bipartite", "--per-node", 20))


def _largest(name):
    path = written(name, SHAPES_FOLDER, SEED) / "edges.csv"
    print(name, "(s, MB)", command("links", path, "--top", 1000))


def million(_):
    _largest("tails-1M")


def five_million(_):
    _largest("tails-5M")


if __name__ == "__main__":
    run_parts(
        __doc__,
        [
            ten_splits,
            table3,
            regimes,
            planted_truths,
            small_networks,
            kinds,
            recall,
            per_node_recall,
            real_commands,
            large_recall,
            gowalla_command,
            million,
            five_million,
        ],
    )
