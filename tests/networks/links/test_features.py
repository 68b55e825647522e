"""The compiled features and the sampler, against dense formulas."""

import numpy as np
import pytest
from networks_support import MASKS, dense, planted
from scipy.linalg import expm

from halfseen.networks.graph import spectral
from halfseen.networks.links.features import diffusion
from halfseen.networks.links.features.columns import Memo
from halfseen.networks.links.features.side import SideData
from halfseen.networks.links.features.table import Features
from halfseen.networks.links.training import fold_features
from halfseen.networks.proximity import local, sampling
from halfseen.networks.proximity.folds import hides_nodes, partition


@pytest.mark.parametrize("mask", MASKS)
def test_local_sums_know_unobserved_pairs_from_non_links(mask):
    graph = planted(sampling=MASKS[mask], n=60).graph
    fold = partition(graph, 5, np.random.default_rng(0))[0]
    view = fold_features(graph, SideData.of(graph, Memo()), fold, 0, hides_nodes(graph)).view
    links, (a, b) = view.graph.links.toarray(), np.indices((60, 60)).reshape(2, -1)
    seen = dense(view.graph.observed) * ~view.net.fold.holds(a, b).reshape(60, 60)
    assert (links <= seen).all() and view.graph.n_links < graph.n_links
    scaled = links / np.maximum(links.sum(axis=1), 1)
    i, j = np.nonzero(1 - links - np.eye(60))
    found = view.read(i, j)
    for row, matrix in {
        local.SHARED: links @ links,
        local.ALLOCATION: scaled @ links,
        local.THREE_STEPS: scaled @ scaled @ links,
        local.UNKNOWN: (1 - seen - np.eye(60)) @ links,
        local.NON_LINKS: (seen - links) @ links,
    }.items():
        np.testing.assert_allclose(found[row], matrix[i, j], rtol=1e-4, atol=1e-6)


def test_diffusion_matches_the_matrix_exponential():
    graph = planted(n=100).graph
    walk = spectral.scaled(graph.links, (graph.degrees + 1.0) ** -0.5)
    i, j = np.random.default_rng(0).integers(100, size=(2, 500))
    found = diffusion.filtered(walk, [lambda x: np.exp(2 * x)], i, j)[0]
    np.testing.assert_allclose(found, expm(2 * walk.toarray())[i, j], atol=1e-5)


def test_folds_share_out_every_pair_once():
    i, j = np.triu_indices(300, 1)
    folds = partition(planted().graph, 10, np.random.default_rng(0))
    held = np.array([fold.holds(i, j) for fold in folds])
    assert (held.sum(axis=0) == 1).all()
    np.testing.assert_allclose(held.mean(axis=1), 0.1, atol=0.006)


@pytest.mark.parametrize("cap", [100, 12])
def test_pairs_are_sampled_with_the_chances_that_correct_for_it(cap):
    graph = planted(n=80, weights=np.linspace(0.1, 1.2, 80)).graph
    features = Features(graph, SideData.of(graph, Memo()), 0)
    rng, times = np.random.default_rng(0), np.zeros((80, 80))
    features.view.net = features.view.net._replace(cap=cap)
    for _ in range(300):
        i, j, rates = sampling.draw(
            graph.links, cap, graph.non_links, 400, rng, lambda i, j: i != j
        )
        times[i, j] += 1
    i, j = graph.non_links.members()
    chance = features.table(i, j).chance(rates)
    z = (times[i, j] - 300 * chance) / np.sqrt(300 * chance * (1 - chance))
    assert abs(z.mean()) < 0.1 and z.std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("mask", MASKS)
def test_the_votes_of_like_nodes_count_only_observed_pairs(mask):
    graph = planted(sampling=MASKS[mask], n=60).graph
    fold = partition(graph, 5, np.random.default_rng(0))[0]
    view = fold_features(graph, SideData.of(graph, Memo()), fold, 0, hides_nodes(graph)).view
    links, (a, b) = view.graph.links.toarray(), np.indices((60, 60)).reshape(2, -1)
    seen = dense(view.graph.observed) * ~view.net.fold.holds(a, b).reshape(60, 60)
    roots = np.sqrt(np.maximum(links.sum(axis=1), 1))
    cosines = links @ links / np.outer(roots, roots) * (1 - np.eye(60))
    last, beyond = np.sort(cosines)[:, [-local.LIKE_NODES, -local.LIKE_NODES - 1]].T
    votes = np.where(cosines >= last[:, None], cosines**2, 0)
    votes /= votes.sum(axis=1, keepdims=True) + 1e-30
    untied = (last > beyond + 1e-6) | (last == 0)
    i, j = np.nonzero((1 - links - np.eye(60)) * untied[:, None])
    found = view.read(i, j)
    np.testing.assert_allclose(found[local.NEAR_LINKED], (votes @ links)[i, j], atol=1e-5)
    np.testing.assert_allclose(found[local.NEAR_SEEN], (votes @ seen)[i, j], atol=1e-5)
