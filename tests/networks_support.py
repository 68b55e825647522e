"""Small networks, and dense references to check the sparse code against."""

import numpy as np

import halfseen as hs
from halfseen.networks import designs

AFFILIATION = 0.05 + 0.35 * np.eye(3)
KINDS = ["undirected", "directed", "bipartite", "counts"]
MASKS = {
    "few gaps": designs.Dyad(0.8),
    "few seen": designs.Dyad(0.35),
    "by node": designs.Node(0.5),
}


def planted(kind="undirected", sampling=None, n=120, seed=0, **options):
    rates = AFFILIATION
    if kind == "directed":
        rates, options = np.roll(AFFILIATION, 1, axis=1), {"directed": True}
    elif kind == "bipartite":
        rates, options = (
            np.kron(1 - np.eye(2), 0.05 + 0.6 * np.eye(2)),
            {"second_side": [0, 0, 1, 1]},
        )
    elif kind == "counts":
        rates, options = 5 * AFFILIATION, {"counts": True}
    return hs.simulate_blocks(n, rates, sampling=sampling, random_state=seed, **options)


def dense(pairs):
    matrix = pairs.base[np.ix_(pairs.classes, pairs.classes)] + pairs.exceptions.toarray()
    np.fill_diagonal(matrix, 0)
    return matrix


def as_sets(graph):
    """Links and unobserved pairs by name."""
    names = graph.nodes.cast(str).to_list()
    pair = tuple if graph.directed else frozenset
    return [
        {pair((names[i], names[j])) for i, j in np.argwhere(matrix)}
        for matrix in (graph.links.toarray(), dense(graph.unobserved))
    ]


def write_network(graph, path):
    """Every observed pair, with a link column."""
    i, j = graph.observed.members()
    graph.oriented_frame(i, j).with_columns(link=1 * graph.has_link(i, j)).write_csv(path)
    return path
