"""The sparse sweep and its criteria, against dense formulas."""

from dataclasses import replace

import numpy as np
import pytest
from networks_support import KINDS, MASKS, dense, planted
from scipy.optimize import rosen, rosen_der
from scipy.special import betaln, gammaln, softmax

from halfseen.learning import priors
from halfseen.networks import designs
from halfseen.networks.blocks.em import memberships, refine, tally
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.sweep import HARD
from halfseen.networks.designs.newton import minimise
from halfseen.networks.model import capped


def blurred(labels, side):
    tau = memberships(labels) + np.random.default_rng(0).random((len(labels), labels.max() + 1))
    tau *= side[:, None] == (np.bincount(labels, side) > 0)
    return (tau / tau.sum(axis=1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("corrected", [False, True])
def test_one_sweep_is_the_published_fixed_point_update(kind, mask, corrected):
    graph, labels, _ = planted(kind, MASKS[mask], n=40)
    problem = Problem.of(graph, corrected)
    tau = blurred(labels, problem.side)
    links, weight = graph.links.toarray(), problem.layout.weight
    seen = dense(graph.observed) * np.outer(weight[0], weight[-1])
    before = tally(problem, tau.copy())
    np.testing.assert_allclose(before.links, tau.T @ links @ tau, rtol=1e-4)
    np.testing.assert_allclose(before.exposure, tau.T @ seen @ tau, rtol=1e-3, atol=1e-3)

    rates, expected = before.rates, tau.astype(float)
    per_pair = np.log1p(-rates) if problem.binary else -rates
    per_link = np.log(rates) - problem.binary * per_pair
    for i in range(40):
        score = per_link @ (links[i] @ expected) + per_pair @ (seen[i] @ expected)
        if graph.directed:
            score += (links[:, i] @ expected) @ per_link + (seen[:, i] @ expected) @ per_pair
        score += np.log(before.sizes + 0.1) - 1e9 * (before.block_side != problem.side[i])
        expected[i] = softmax(score)
    after = refine(problem, tau, sweeps=1)
    np.testing.assert_allclose(after.tau, expected, atol=5e-3)
    np.testing.assert_allclose(after.links, tau.T @ links @ tau, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(after.exposure, tau.T @ seen @ tau, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("hits", "trials"), [(0, 5), (3, 10), (0, 1e6), (400.5, 1e4), (7, 7)])
@pytest.mark.parametrize(("shape", "mean"), [(0.05, 1e-3), (2.0, 0.4)])
def test_evidence_is_the_conjugate_marginal_likelihood(hits, trials, shape, mean):
    rate = shape / mean
    beta = betaln(shape + hits, rate - shape + trials - hits) - betaln(shape, rate - shape)
    gamma = (
        gammaln(shape + hits)
        - gammaln(shape)
        + shape * np.log(rate)
        - (shape + hits) * np.log(rate + trials)
    )
    for binary, exact in ((True, beta), (False, gamma)):
        found = priors.total_evidence(np.array([hits]), np.array([trials]), shape, mean, binary)
        assert found == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_merging_undoes_needless_splits(kind):
    graph, labels, _ = planted(kind)
    halves = 2 * labels + np.arange(120) % 2
    merges = Merges(tally(Problem.of(graph, False), memberships(halves)), 2)
    k = labels.max() + 1
    assert merges.best_k(100) == k
    np.testing.assert_array_equal(merges.memberships(k).argmax(axis=1), labels)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("corrected", [False, True])
def test_a_merge_gains_what_the_icl_does(kind, corrected):
    graph, labels, _ = planted(kind, n=240, weights=np.full(240, 0.2))  # most entries are empty
    fit = tally(Problem.of(graph, corrected), memberships(10 * labels + np.arange(240) % 10))
    merges = Merges(fit, 2)
    merged = replace(tally(fit.problem, merges.memberships(fit.k - 5)), priors=fit.priors)
    gained = merges._path[:5, 2].sum()
    assert gained == pytest.approx(merged.link_icl - fit.link_icl, abs=0.3 + 4 * graph.bipartite)


@pytest.mark.parametrize("binary", [False, True])
def test_a_prior_is_recovered_from_many_sparse_entries(binary):
    rng = np.random.default_rng(0)
    trials = rng.integers(1, 2000, 40_000) * 1.0
    hits = rng.poisson(trials * rng.gamma(0.3, 0.002 / 0.3, len(trials))) * 1.0
    assert priors.fit_prior(hits, trials, binary, 0.0, 0.0) == pytest.approx((0.3, 0.002), rel=0.1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mask", MASKS)
def test_many_blocks_add_up_the_same_from_labels_and_from_memberships(kind, mask):
    graph, labels, _ = planted(kind, MASKS[mask], n=240)
    problem = Problem.of(graph, True)
    many = np.unique(25 * labels + np.arange(240) % 25, return_inverse=True)[1]
    seen = dense(graph.observed) * np.outer(problem.layout.weight[0], problem.layout.weight[-1])
    for fit in (tally(problem, many), refine(problem, many, 1, HARD), refine(problem, many, 2)):
        tau = fit.tau.astype(float)
        np.testing.assert_allclose(fit.links, tau.T @ graph.links.toarray() @ tau, atol=1e-3)
        np.testing.assert_allclose(fit.exposure, tau.T @ seen @ tau, rtol=1e-3, atol=1e-3)
        np.testing.assert_array_equal(fit.labels, tau.argmax(axis=1))


@pytest.mark.parametrize("kind", ["undirected", "directed", "bipartite"])
def test_the_bernoulli_offset_is_the_gap_between_the_two_likelihoods(kind):
    graph, labels, _ = planted(kind, designs.Dyad(0.8))
    fit = tally(Problem.of(graph, True), labels)
    weight, is_link = fit.problem.layout.weight, graph.links.toarray() > 0
    rate = np.outer(weight[0], weight[-1]) * fit.rates[np.ix_(labels, labels)]
    gaps = np.where(is_link, np.log(capped(rate) / rate), np.log1p(-capped(rate))) + rate
    exact = (gaps * dense(graph.observed)).sum() / (1 if graph.directed else 2)
    assert fit.bernoulli_offset == pytest.approx(exact, rel=0.03)


def test_newton_follows_a_curved_valley_and_stops_at_a_bound():
    def loss(point):
        return rosen(point), rosen_der(point)

    assert minimise(loss, np.array([-1.2, 1]), -5, 5, 1e-12)[0] == pytest.approx([1, 1], abs=1e-3)
    bounded = minimise(loss, np.zeros(2), -5, 0.5, 1e-12)[0]
    assert bounded == pytest.approx([0.5, 0.25], abs=1e-3)
