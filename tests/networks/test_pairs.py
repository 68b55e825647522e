import numpy as np
import pytest
from networks_support import KINDS, MASKS, dense, planted

import halfseen as hs
from halfseen.networks import ranking
from halfseen.networks.graph import spectral


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("mask", MASKS)
def test_pair_sets_agree_with_their_dense_matrices(kind, mask):
    graph = planted(kind, MASKS[mask], n=40).graph
    rng = np.random.default_rng(0)
    x, groups = rng.random((40, 3)), rng.integers(4, size=40)
    for pairs in (graph.observed, graph.unobserved, graph.non_links):
        matrix = dense(pairs)
        assert set(np.unique(matrix)) <= {0, 1}
        expected = np.argwhere(matrix if graph.directed else np.triu(matrix))
        np.testing.assert_array_equal(np.column_stack(pairs.members()), expected)
        assert pairs.size == len(expected)
        np.testing.assert_allclose(pairs @ x, matrix @ x, atol=1e-4)
        member = np.eye(4)[groups]
        np.testing.assert_allclose(pairs.between(groups, 4), member.T @ matrix @ member)
        samples = [pairs.sample(0.2, rng) for _ in range(30)]
        assert all(matrix[i, j].all() for i, j in samples)
        assert np.mean([len(i) for i, _ in samples]) == pytest.approx(0.2 * pairs.size, rel=0.1)


def test_the_smaller_of_observed_and_unobserved_is_stored():
    for share in (0.05, 0.95):
        matrix = np.triu(np.random.default_rng(0).random((80, 80)), 1)
        matrix = np.where(matrix + matrix.T < share, np.nan, 1.0)
        graph = hs.PartialGraph.from_matrix(matrix)
        assert graph.observed.exceptions.nnz == 2 * min(graph.n_unobserved, graph.observed.size)


def test_simulated_links_follow_their_probabilities():
    weights = np.tile([0.3, 1.0, 1.7], 300)
    graph, labels, _ = planted(n=900, weights=weights)
    links, group = graph.links.toarray(), 3 * labels + np.arange(900) % 3
    truth = np.minimum(1, np.outer(weights, weights) * (0.05 + 0.35 * (labels[:, None] == labels)))
    np.fill_diagonal(truth, 0)
    member = np.eye(9)[group]
    found, expected = member.T @ links @ member, member.T @ truth @ member
    assert (np.abs(found - expected) < 5 * np.sqrt(expected)).all()


def test_leading_eigenvalues_match_a_dense_solver():
    links = planted("bipartite").graph.links
    start = np.random.default_rng(0).standard_normal((120, 8))
    values, _ = spectral.leading_eigenpairs(lambda x: links @ x, start, 4, 100, 1e-3)
    exact = np.linalg.eigvalsh(links.toarray().astype(float))
    np.testing.assert_allclose(np.sort(values[:4]), exact[[0, 1, -2, -1]], rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("signed", [False, True])
def test_branch_and_bound_finds_what_scoring_everything_finds(kind, signed):
    pairs, rng = planted(kind, n=150).graph.candidates, np.random.default_rng(1)
    right = rng.normal(size=(150, 5)) if signed else rng.dirichlet([0.2] * 5, 150)
    right *= rng.lognormal(size=(150, 1))
    factors = ranking.Factors(right * [3, 2, 1, 1, 0.5], right)
    scores = (factors.left @ right.T) * dense(pairs)
    i, j = ranking.best_members(factors, pairs, 200, None)
    best = np.sort((scores if pairs.directed else np.triu(scores)).ravel())[-200:]
    np.testing.assert_allclose(np.sort(scores[i, j])[-200:], best, rtol=1e-4)
    i, j = ranking.FactorSearch(factors, pairs).partners(np.full(150, 3))
    np.testing.assert_allclose(
        np.bincount(i, scores[i, j]), np.sort(scores)[:, -3:].sum(axis=1), rtol=1e-4
    )
