"""Accuracy and speed of `halfseen outliers`, the robust model and low-rank completion."""

import os
import subprocess
import tempfile
import time
import warnings

import networkx as nx
import numpy as np
from networks_common import (
    heavy_tails,
    planted,
    real,
    run_parts,
    split,
)
from scipy.sparse import block_array, csr_array

import halfseen as hs

SEEDS = range(20)
INLIERS = 1000
DIRECTED = {"celegans", "email_eu_core", "polblogs", "ukfaculty"}
BIPARTITE = {"fungus_tree", "kato1990", "ctd_drug_disease"}
TEN = (
    "frenchblog2007",
    "school_day1",
    "celegans",
    "usair",
    "email_eu_core",
    "polblogs_lcc",
    "netscience",
    "yeast",
    "cora",
    "facebook",
)


def thesis_network(seed, kind="hub", pi=0.0, count=20, weights=None):
    """Section IV.5.1: the graph, and the inliers' true probabilities. Outliers come last."""
    rng = np.random.default_rng(seed)
    group, n = rng.integers(0, 3, INLIERS), INLIERS + count
    chance = np.zeros((n, n))
    chance[:INLIERS, :INLIERS] = np.where(group[:, None] == group, 0.05, 0.01)
    if weights:
        weight = weights(rng)
        chance[:INLIERS, :INLIERS] *= np.outer(weight, weight) / weight.mean() ** 2
    for outlier in range(INLIERS, n):
        row = np.full(n, pi if kind == "hub" else 0.01)
        if kind == "mixed":
            row[:INLIERS][group != rng.integers(3)] = pi
        chance[outlier] = chance[:, outlier] = row
    matrix = np.triu(rng.random((n, n)) < chance, 1).astype(float)
    matrix[np.triu(rng.random((n, n)) < 0.2, 1)] = np.nan
    return hs.PartialGraph.from_matrix(matrix + matrix.T), chance[:INLIERS, :INLIERS]


def timed(function, *arguments):
    """The result, and the CPU and wall seconds, with those of child processes."""

    def clocks():
        return np.array([time.process_time() + sum(os.times()[2:4]), time.perf_counter()])

    start, result = clocks(), function(*arguments)
    return result, "{:.3g} s CPU, {:.3g} s wall".format(*(clocks() - start))


def read_school(data):
    folder = data / "networks" / "school"
    return hs.read_graph(folder / "edges.csv", unobserved=folder / "unobserved.csv")


def detection(_):
    i, j = np.triu_indices(INLIERS, 1)
    for kind, pi, count in (
        ("hub", 0.05, 20),
        ("hub", 0.04, 20),
        ("mixed", 0.06, 20),
        ("hub", 0.2, 100),
        ("mixed", 0.3, 100),
    ):
        rows = []
        for seed in SEEDS:
            graph, chance = thesis_network(seed, kind, pi, count)
            found = hs.find_outliers(graph)
            right = np.array(found.model.outliers_) >= INLIERS
            named = (found.table["kind"].head(len(right)).to_numpy()[right] == kind).sum()
            error = ((found.model.probabilities(i, j) - chance[i, j]) ** 2).mean()
            rows.append(
                (right.sum() / count, (~right).sum() / max(1, len(right)), named / count, error)
            )
        power, fdr, named, error = np.mean(rows, axis=0)
        print(
            f"{count} {kind} at {pi}: power {power:.3f}, FDR {fdr:.3f}, "
            f"kind right {named / power:.3f}, error {error:.2e}",
            flush=True,
        )


def other_shapes(_):
    """Planted networks of other shapes. The last block holds the outliers."""
    one_way, groups = np.zeros((4, 4)), np.full((51, 51), 0.03)
    one_way[:3, :3], one_way[3, :3] = 0.01 + 0.04 * np.eye(3), 0.025
    groups[:50, :50] = 0.0015 + 0.5 * np.eye(50)
    core = [[0.4, 0.05, 0.08], [0.05, 0.01, 0.08], [0.08] * 3]
    for name, rates, sizes, directed in (
        ("hubs beside a core", core, [80, 920, 20], False),
        ("bots that only send", one_way, [333] * 3 + [21], True),
        ("hubs among 50 groups", groups, [20] * 51, False),
    ):
        rows = []
        for seed in SEEDS:
            graph, labels, _ = hs.simulate_blocks(
                1020, rates, sizes, directed=directed, random_state=seed
            )
            odd = labels == len(sizes) - 1
            right = odd[hs.RobustLowRank().fit(graph).outliers_]
            rows.append((right.sum() / odd.sum(), (~right).sum() / max(1, len(right))))
        print("{}: power {:.3f}, FDR {:.3f}".format(name, *np.mean(rows, axis=0)), flush=True)


def false_alarms(_):
    for name, weights in {
        "even": None,
        "log-normal 0.5": lambda rng: rng.lognormal(0, 0.5, INLIERS),
        "log-normal 1": lambda rng: rng.lognormal(0, 1, INLIERS),
        "Pareto 1.5": lambda rng: 1 + rng.pareto(1.5, INLIERS),
    }.items():
        graphs = (thesis_network(seed, count=0, weights=weights)[0] for seed in SEEDS)
        flags = [len(hs.RobustLowRank().fit(graph).outliers_) for graph in graphs]
        print(f"{name}: mean {np.mean(flags):.2f}, most {max(flags)}", flush=True)


def other_designs(_):
    """Ten hubs among pairs that were not observed at random."""
    designs, rates = hs.networks.designs, np.full((4, 4), 0.07)
    by_blocks = np.full((4, 4), 0.6)
    rates[:3, :3] = 0.01 + 0.04 * np.eye(3)
    by_blocks[:3, :3] = [[0.9, 0.3, 0.6], [0.3, 0.5, 0.8], [0.6, 0.8, 0.4]]
    for design in (
        designs.DoubleStandard(0.3, 0.8),
        designs.BlockDyad(by_blocks),
        designs.Snowball(0.03),
        designs.BlockNode([0.8, 0.5, 0.2, 0.5]),
        designs.Degree(-4.6, 0.2),
    ):
        rows = []
        for seed in range(4):
            graph, labels, _ = hs.simulate_blocks(
                1010, rates, [333] * 3 + [10], sampling=design, random_state=seed
            )
            right = labels[hs.RobustLowRank().fit(graph).outliers_] == 3
            rows.append((right.sum(), (labels == 3).sum(), (~right).sum()))
        print("{}: {} of {} hubs, {} false".format(design.name, *np.sum(rows, axis=0)), flush=True)


def real_networks(data):
    novel = hs.PartialGraph.from_networkx(nx.les_miserables_graph())
    lists = [hs.RobustLowRank(random_state=seed).fit(novel).outliers_ for seed in SEEDS]
    first = sum(names[:1] == ["Valjean"] for names in lists)
    print(f"Les Misérables: Valjean first in {first} of 20; at most {max(map(len, lists))} flagged")
    for path in sorted((data / "networks").glob("*/edges.csv")):
        name = path.parent.name
        options = {"directed": name in DIRECTED, "bipartite": name in BIPARTITE}
        graph = read_school(data) if name == "school" else hs.read_graph(path, **options)
        found, seconds = timed(hs.find_outliers, graph)
        lists = [found.model.outliers_]
        for seed in range(1, 5 if graph.n_nodes < 10_000 else 1):
            lists.append(hs.RobustLowRank(random_state=seed).fit(graph).outliers_)
        counts, always = [len(one) for one in lists], set(lists[0]).intersection(*lists)
        print(f"{name}: {counts} of {graph.n_nodes}, {len(always)} always, {seconds}", flush=True)


def bots_in_real_networks(data):
    """Ten more nodes, each sending links to nodes drawn at random: four times the mean number."""
    for name in TEN:
        graph = hs.read_graph(data / "networks" / name / "edges.csv", directed=name in DIRECTED)
        n, rng = graph.n_nodes, np.random.default_rng(0)
        bots = rng.random((10, n)) < min(0.25, 4 * graph.links.nnz / n**2)
        links = block_array([[graph.links, None], [csr_array(bots), csr_array((10, 10))]])
        links = links if graph.directed else (links + links.T > 0).astype(float)
        model = hs.RobustLowRank().fit(hs.PartialGraph.from_matrix(links, directed=graph.directed))
        print(f"{name}: {sum(node >= n for node in model.outliers_)} of 10", flush=True)


def solvers(data):
    warnings.simplefilter("ignore")
    school, simulated = read_school(data), thesis_network(0, pi=0.05)[0]
    hs.RobustLowRank(lambda1=8.5, lambda2=8).fit(school)  # loads the compiled loops
    twitter = planted(10_000, 5, degree=350, weights=heavy_tails(10_000)).graph
    for name, graph, settings in (
        ("school", school, {"lambda1": 8.5, "lambda2": 8}),
        ("school", school, {"lambda1": 8.5, "lambda2": 8, "solver": "mcgd"}),
        ("1,020 nodes", simulated, {"lambda1": 10, "lambda2": 11}),
        ("1,020 nodes", simulated, {"lambda1": 8.6, "lambda2": 10}),
        ("1,020 nodes", simulated, {"lambda1": 9, "lambda2": 9}),
        ("1,020 nodes", simulated, {"lambda1": 7, "lambda2": 10}),
        ("10,000 nodes", twitter, {"lambda1": 60, "lambda2": 50}),
    ):
        model, seconds = timed(hs.RobustLowRank(**settings).fit, graph)
        print(
            f"{name} {settings}: objective {model.objective_:.4f}, gap {model.gap_:.2g}, rank "
            f"{model.rank_}, {len(model.outliers_)} outliers {model.outliers_[:3]}, {seconds}",
            flush=True,
        )


def clustering(data):
    """Section IV.5.3: the school's classes, from 10-means on the singular vectors of L."""
    from sklearn.metrics import adjusted_rand_score

    warnings.simplefilter("ignore")
    graph, table = read_school(data), hs.tables.read_table(data / "networks/school/nodes.csv")
    class_of = dict(zip(table.text("id"), table.text("class"), strict=True))
    classes = np.array([class_of[str(node)] for node in graph.nodes])
    is_teacher = np.char.startswith(np.char.lower(classes), "teach")
    found = {"blocks of the default": hs.find_outliers(graph).model.fit_.labels}
    for solver in ("proximal", "mcgd"):
        model = hs.RobustLowRank(lambda1=8.5, lambda2=8, solver=solver).fit(graph)
        found[solver] = model.cluster(10)
    pupils = ~is_teacher & ~graph.nodes.is_in(model.outliers_).to_numpy()
    for name, labels in found.items():
        print(
            f"{name}: Rand index {adjusted_rand_score(classes[pupils], labels[pupils]):.3f} on "
            f"{pupils.sum()} pupils; {is_teacher.sum()} teachers in {len(set(labels[is_teacher]))} "
            f"of {labels.max() + 1} groups"
        )


def convex(_):
    """The small case of the tests, in CVXPY."""
    import cvxpy as cp

    rng, group = np.random.RandomState(0), np.arange(40) % 2
    chance = np.where(group[:, None] == group, 0.5, 0.05)
    chance[:2] = chance[:, :2] = 0.85
    matrix = (rng.random_sample((40, 40)) < chance).astype(float)
    matrix[rng.random_sample((40, 40)) < 0.2] = np.nan
    matrix = np.triu(matrix, 1) + np.triu(matrix, 1).T + np.diag(np.full(40, np.nan))
    low, columns = cp.Variable((40, 40)), cp.Variable((40, 40), nonneg=True)
    residual = cp.multiply(~np.isnan(matrix), np.nan_to_num(matrix) - low - columns - columns.T)
    objective = cp.sum_squares(residual) / 2 + 4 * cp.normNuc(low)
    objective += 5 * cp.sum(cp.norm(columns, axis=0))
    objective += 0.05 * (cp.sum_squares(low) + cp.sum_squares(columns))
    value = cp.Problem(cp.Minimize(objective)).solve(solver="SCS", eps=1e-9)
    model = hs.RobustLowRank(lambda1=4, lambda2=5).fit(hs.PartialGraph.from_matrix(matrix))
    print(f"CVXPY {value:.5f}, halfseen {model.objective_:.5f}")


def completion(data):
    from sklearn.metrics import average_precision_score

    hs.LowRank().fit(read_school(data))
    for name in TEN:
        graph, i, j, linked = split(real(data, name))
        cells = []
        for model in (hs.LowRank(), hs.LowRank(method="usvt"), hs.RobustLowRank()):
            seconds = timed(model.fit, graph)[1]
            precision = average_precision_score(linked, model.probabilities(i, j))
            cells.append(f"{precision:.3f} / {seconds}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def r_softimpute(data):
    """R's softImpute at the penalty and rank that LowRank chose. Needs Rscript on the path."""
    script = """
        suppressMessages(library(softImpute)); a <- commandArgs(TRUE); n <- as.integer(a[2])
        x <- matrix(readBin(a[1], "double", n * n), n); set.seed(0)
        seconds <- system.time(fit <- softImpute(x, as.integer(a[3]), as.numeric(a[4])))[[3]]
        writeBin(as.vector(fit$u %*% (fit$d * t(fit$v))), a[1]); cat(seconds)"""
    hs.LowRank().fit(read_school(data))
    for name in ("celegans", "email_eu_core", "polblogs_lcc"):
        graph, i, j, _ = split(real(data, name))
        chosen, n = hs.LowRank().fit(graph), graph.n_nodes
        model, seconds = timed(hs.LowRank(penalty=chosen.penalty_, max_rank=128).fit, graph)
        matrix = graph.links.toarray() + np.diag(np.full(n, np.nan))
        matrix[i, j] = matrix[j, i] = np.nan
        with tempfile.NamedTemporaryFile() as file:
            matrix.tofile(file.name)
            arguments = map(str, (file.name, n, 128, chosen.penalty_))
            peer = subprocess.check_output(["Rscript", "-e", script, *arguments], text=True)
            theirs = np.fromfile(file.name).reshape(n, n)[i, j].clip(0, 1)
        apart = np.linalg.norm(theirs - model.probabilities(i, j)) / np.linalg.norm(theirs)
        print(f"{name}: {seconds}, R {peer} s, {apart:.1%} apart", flush=True)


def large_completion(_):
    graph = planted(100_000, 5, weights=heavy_tails(100_000)).graph
    for model in (hs.LowRank(), hs.LowRank(method="usvt"), hs.RobustLowRank()):
        seconds = timed(lambda model: model.fit(graph).top(100), model)[1]
        print(f"{model}: {seconds}", flush=True)


if __name__ == "__main__":
    simulated = detection, other_shapes, false_alarms, other_designs
    tests = *simulated, real_networks, bots_in_real_networks
    others = solvers, clustering, convex, completion, r_softimpute, large_completion
    run_parts(__doc__, (*tests, *others))
