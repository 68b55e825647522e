"""The sparse search and its evidence, against dense formulas and exhaustive search."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from networks_support import KINDS, MASKS, dense, planted
from scipy.special import gammaln
from scipy.stats import nbinom
from sklearn.metrics import adjusted_mutual_info_score

import halfseen as hs
from halfseen.networks.graph import sparse
from halfseen.networks.graph.degrees import degree_weights
from halfseen.networks.graph.ties import ties_of
from halfseen.networks.partitions.agreement import adjusted_mutual_information
from halfseen.networks.partitions.evidence import Partition, label_evidence
from halfseen.networks.partitions.leiden import moved
from halfseen.networks.partitions.moves import Prices, worth
from halfseen.networks.partitions.network import aggregated, network_of, renumbered
from halfseen.networks.partitions.search import quick


def dense_sums(graph, linked, labels):
    """The links, exposure and nodes inside each group, from full matrices."""
    weight = degree_weights(ties_of(graph).graph)
    exposure = dense(graph.observed) * np.outer(weight[0], weight[-1])
    links = graph.adjacency.toarray()
    member = np.zeros((graph.n_nodes, labels.max() + 1))
    member[linked, labels] = 1
    tables = (links, exposure * links.sum() / exposure.sum())
    inside = [np.diag(member.T @ table @ member) / (1 if graph.directed else 2) for table in tables]
    return np.column_stack([*inside, member.sum(axis=0)])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mask", MASKS)
def test_sums_inside_groups_equal_dense_ones_at_every_level(kind, mask):
    graph = planted(kind, MASKS[mask], n=40).graph
    network, linked = network_of(ties_of(graph))
    parts = renumbered(np.random.default_rng(0).integers(9, size=network.n))
    expected = dense_sums(graph, linked, parts % 3)
    np.testing.assert_allclose(Partition(network, parts % 3).inside, expected, rtol=1e-4)
    above = aggregated(network, parts)
    of_parts = np.arange(above.n, dtype=np.int32) % 3
    np.testing.assert_allclose(Partition(above, of_parts).inside, expected, rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("exact", [False, True])
def test_after_moving_no_node_gains_by_joining_a_neighbour(kind, exact):
    graph = planted(kind, MASKS["few gaps"], n=30).graph
    network, linked = network_of(ties_of(graph))
    rng = np.random.default_rng(0)
    labels = renumbered(rng.integers(4, size=network.n))
    prices = Prices(0.5, 5.0, 0.5, graph.n_links * 1.0, -1.0) if exact else Prices(1.0)

    def value(labels):
        sums = dense_sums(graph, linked, labels)
        return (
            sum(worth(*row, prices) for row in sums)
            if exact
            else sums[:, 0].sum() - sums[:, 1].sum()
        )

    for _ in range(5):
        labels = moved(network, labels, prices, rng)
    neighbours, best = graph.neighbours[linked][:, linked].toarray(), value(labels)
    for node in range(network.n):
        for group in set(labels[neighbours[node] > 0]):
            assert value(np.where(np.arange(network.n) == node, group, labels)) < best + 1e-3


def test_the_evidence_integrates_each_rate_out():
    graph, labels, _ = planted()
    partition = Partition(network_of(ties_of(graph))[0], labels.astype(np.int32))
    (links, exposure, sizes), prices, total = partition.inside.T, partition.prices, graph.n_links
    mean = prices.cohesion * np.sqrt(exposure * total)
    inside = nbinom.logpmf(links, prices.shape, prices.shape / (prices.shape + mean))
    inside += gammaln(links + 1) - links * np.log(exposure) + exposure
    between, pairs = total - links.sum(), total - exposure.sum()
    outside = between * np.log(between / pairs) - between + pairs
    naming = label_evidence(120, 3, gammaln(sizes + 1).sum())
    assert partition.evidence == pytest.approx(inside.sum() + outside + naming - 1.5, abs=0.05)


def test_the_partitions_of_one_size_have_probabilities_that_add_up_to_1():
    halves = [np.bincount([0, *map(int, f"{code:05b}")]) for code in range(1, 32)]
    logs = [label_evidence(6, 2, gammaln(sizes + 1).sum()) for sizes in halves]
    assert np.exp(logs).sum() == pytest.approx(1)


def test_strengths_ignore_how_heavy_the_tail_is():
    graph = planted(n=60).graph
    i, j, _ = sparse.entries(graph.links, False)
    keys, draws = sparse.pair_keys(i, j, 60, False), np.random.default_rng(0).random(len(i))
    light, heavy = (
        ties_of(replace(graph, weights=sparse.from_keys(keys, 60, False, values))).strengths.data
        for values in (1 + draws, (1 - draws) ** -3)
    )
    np.testing.assert_allclose(light, heavy, atol=1e-4)
    assert (light.mean(), light.std()) == pytest.approx((0, 1), abs=1e-4)
    assert ties_of(replace(graph, weights=7 * graph.links)).strengths is None


@pytest.mark.parametrize("groups", [3, 40])
def test_agreement_is_scikit_learns_adjusted_mutual_information(groups):
    rng = np.random.default_rng(0)
    one = rng.integers(groups, size=300)
    other = np.where(rng.random(300) < 0.6, one, rng.integers(groups, size=300))
    expected = adjusted_mutual_info_score(one, other)
    assert adjusted_mutual_information(one, other) == pytest.approx(expected, abs=0.005)


def test_quick_groups_come_largest_first_with_unlinked_nodes_last():
    edges = [(a, b) for group in ("abc", "defg") for a in group for b in group if a < b]
    graph = hs.PartialGraph.from_edges(edges, nodes={"id": list("abcdefgh")})
    assert quick(graph).tolist() == [1, 1, 1, 0, 0, 0, 0, 2]


def test_chance_knots_are_not_communities_but_a_small_clique_is():
    rates = (1 + 29 * np.eye(25)) * 9 / 5000 / (1 + 29 / 25)
    graph = hs.simulate_blocks(5000, rates, random_state=1).graph
    assert hs.Communities().fit(graph).k_ == 25
    network = graph.to_networkx()
    clique = [f"new {at}" for at in range(8)]
    network.add_edges_from([*combinations(clique, 2), (clique[0], next(iter(network)))])
    labels = hs.Communities().fit(hs.PartialGraph.from_networkx(network)).labels_
    assert labels.max() == 25 and np.bincount(labels)[25] == 8
