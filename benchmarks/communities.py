"""Communities beside igraph's Leiden and Infomap, on real and on planted networks."""

import random
import resource
import tempfile
from dataclasses import replace
from pathlib import Path

import igraph
import networkx as nx
import numpy as np
import polars as pl
from groups_common import cpu_timed, right_when_given_90
from networks_common import command, planted, run_parts, write_edges
from scipy.sparse import coo_array, triu
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score

import halfseen as hs
from halfseen.networks import designs
from halfseen.networks.graph import sparse

# The column of the recorded groups, and that of the weights.
EIGHT = {
    "school_day1": ("class", "weight"),
    "frenchblog2007": ("party", None),
    "polblogs_lcc": ("opinion", None),
    "email_eu_core": ("department", None),
    "ukfaculty": ("Group", "weight"),
    "krogan_yeast": ("complex", "score"),
    "lastfm_asia": ("country", None),
    "LFR": (None, None),
}
SAMPLED = 1 - 0.5**0.5  # the share of nodes that shows half of the pairs


def undirected(i, j, n, values=None):
    """The graph of these pairs, and its matrix of values."""
    values = np.ones(len(i)) if values is None else values
    matrix = coo_array((values[i != j], (i[i != j], j[i != j])), shape=(n, n)).tocsr()
    matrix = sparse.tidy(matrix.maximum(matrix.T))
    return hs.PartialGraph.from_matrix(sparse.pattern(matrix)), matrix


def labelled(data, name, weighted=False):
    """A network, made undirected, and its recorded groups; -1 where a node has none."""
    if name == "LFR":
        sizes = {"min_community": 20, "max_community": 150}
        lfr = nx.LFR_benchmark_graph(
            3000, 2.5, 1.5, 0.4, average_degree=14, max_degree=100, seed=1, **sizes
        )
        truth = np.array([min(lfr.nodes[node]["community"]) for node in range(3000)])
        return undirected(*np.array(lfr.edges).T, 3000)[0], truth
    folder, (groups, weight) = data / "networks" / name, EIGHT[name]
    edges = pl.read_csv(folder / "edges.csv")
    nodes = pl.read_csv(folder / "nodes.csv", infer_schema=False)
    truth = nodes[groups].rank("dense").fill_null(0).to_numpy().astype(int) - 1
    values = edges[weight].to_numpy().astype(float) if weighted else None
    graph, matrix = undirected(edges[:, 0].to_numpy(), edges[:, 1].to_numpy(), len(truth), values)
    return replace(graph, weights=matrix if weighted else None), truth


def ours(graph, seed=0):
    with hs.workers(1):
        return hs.Communities(random_state=seed).fit(graph)


def for_igraph(graph):
    random.seed(0)
    links = triu(graph.links if graph.weights is None else graph.weights).tocoo()
    return igraph.Graph(graph.n_nodes, np.c_[links.row, links.col]), links.data.tolist()


def compare(graph, truth, seeds=1):
    """Adjusted mutual information for us, Leiden and Infomap; then the CPU seconds of each."""
    peer, weights = for_igraph(graph)
    known = (truth >= 0) & (graph.degrees > 0)
    tools = (
        lambda seed: ours(graph, seed).labels_,
        lambda _: peer.community_leiden("modularity", weights).membership,
        lambda _: peer.community_infomap(weights).membership,
    )
    runs = [[cpu_timed(lambda t=tool, s=seed: t(s)) for seed in range(seeds)] for tool in tools]
    scores = [
        np.mean([adjusted_mutual_info_score(truth[known], np.array(z)[known]) for z, _ in run])
        for run in runs
    ]
    return [*scores, *(np.mean([seconds for _, seconds in run]) for run in runs)]


def table(cases, seeds=1):
    ours(planted(200, 2).graph)  # loads the compiled loops
    print("ours, Leiden, Infomap; then their CPU seconds")
    rows = []
    for name, graph, truth in cases:
        rows.append(compare(graph, truth, seeds))
        print(f"{name:15}", np.round(rows[-1], 3), flush=True)
    print(f"{'mean':15}", np.mean(rows, axis=0).round(3))


def accuracy(data):
    table(((name, *labelled(data, name)) for name in EIGHT), seeds=2)


def weights(data):
    table((name, *labelled(data, name, True)) for name, (_, column) in EIGHT.items() if column)


def half_unobserved(data):
    """The peers take the unobserved pairs as non-links."""
    whole = ((name, *labelled(data, name)) for name in EIGHT)
    design = designs.Node(SAMPLED)
    table((name, design.simulate(graph, None, 1), truth) for name, graph, truth in whole)


def noise(_):
    """Random networks, half of them with uneven degrees, in which anything was found."""
    for n, degree, draws in ((30, 4, 40), (200, 2, 10), (200, 10, 10), (3000, 6, 2)):
        found = 0
        for seed in range(draws):
            uneven = np.random.default_rng(seed).gamma(2, 0.5, n) if seed % 2 else None
            graph = hs.simulate_blocks(n, [[degree / n]], weights=uneven, random_state=seed).graph
            found += ours(graph, seed).k_ > 1
        print(f"{n} nodes of mean degree {degree}: {found} of {draws}", flush=True)


def calibration(_):
    for n, k, degree, ratio, draws in (
        (300, 3, 10, 6, 8),
        (2000, 4, 7, 9, 2),
        (5000, 25, 9, 30, 1),
    ):
        cases = [planted(n, k, seed=seed, ratio=ratio, degree=degree) for seed in range(draws)]
        models = [(ours(case.graph), case.labels) for case in cases]
        fits = [(model.labels_, model.confidence_, truth) for model, truth in models]
        print(n, k, [model.k_ for model, _ in models], right_when_given_90(fits), flush=True)


def power_law_groups(n, mixing, degree, smallest, largest):
    """Like LFR, and quick: heavy-tailed degrees and sizes, with a share of links between groups."""
    rng = np.random.default_rng(0)
    ends = smallest**-0.5, largest**-0.5
    sizes = ((ends[0] - rng.random(n // smallest) * (ends[0] - ends[1])) ** -2).astype(int)
    group = np.repeat(np.arange(len(sizes)), sizes)[:n]
    reach = np.append(0, np.minimum(1 + rng.pareto(1.5, n), 12).cumsum())
    bounds, m = reach[np.append(0, sizes.cumsum()).clip(0, n)], n * degree // 2
    i = np.searchsorted(reach, np.sort(rng.random(m)) * reach[-1]) - 1
    inside = rng.random(m) > mixing
    low = np.where(inside, bounds[group[i]], 0)
    high = np.where(inside, bounds[group[i] + 1], reach[-1])
    j = np.searchsorted(reach, low + rng.random(m) * (high - low)) - 1
    place = rng.permutation(n)
    return undirected(place[i], place[j], n)[0], group[np.argsort(place)]


def speed(_):
    """CPU seconds on one thread, and normalised mutual information, at 100,000 nodes."""
    ours(planted(200, 2).graph).communities()
    for name, (graph, truth) in (
        ("groups of 20 to 200", power_law_groups(100_000, 0.3, 20, 20, 200)),
        ("50 to 2,000, half mixed", power_law_groups(100_000, 0.5, 20, 50, 2000)),
        ("100 to 10,000, degree 8", power_law_groups(100_000, 0.3, 8, 100, 10_000)),
        ("20 equal groups", planted(100_000, 20, ratio=30)[:2]),
    ):
        model, seconds = cpu_timed(lambda graph=graph: ours(graph))
        more = cpu_timed(lambda model=model: model.levels_)[1]
        peer = for_igraph(graph)[0]
        theirs, leiden = cpu_timed(lambda peer=peer: peer.community_leiden("modularity").membership)
        scores = [normalized_mutual_info_score(truth, z) for z in (model.labels_, theirs)]
        print(
            f"{name} ({truth.max() + 1}): ours {seconds:.2f} s + {more:.2f} s for other levels, "
            f"k {model.k_}, {scores[0]:.3f}; Leiden {leiden:.2f} s, {scores[1]:.3f}",
            flush=True,
        )


def million(_):
    """The whole command, from a CSV file."""
    graph, truth = power_law_groups(1_000_000, 0.3, 21, 20, 2000)
    with tempfile.TemporaryDirectory() as folder:
        path, out = write_edges(graph, Path(folder) / "edges.csv"), Path(folder) / "out.parquet"
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        cost = command("communities", path, "-o", out)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        found = pl.read_parquet(out)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    score = normalized_mutual_info_score(truth[found["node"].cast(int)], found["community"])
    print(
        f"{graph.n_links:,} links, {truth.max() + 1} groups: (wall s, MB) {cost}, {cpu:.1f} CPU s"
    )
    print(f"{found['community'].n_unique()} communities, {score:.3f}")


if __name__ == "__main__":
    run_parts(__doc__, [accuracy, weights, half_unobserved, noise, calibration, speed, million])
