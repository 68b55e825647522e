"""The parts of the test, against SciPy, plain summation and planted truths."""

import numpy as np
import pytest
from scipy import stats

import halfseen as hs
from halfseen.networks.blocks.em import tally
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.graph.degrees import degree_weights
from halfseen.networks.graph.pairs import group_totals
from halfseen.networks.outliers import balance, groups
from halfseen.networks.outliers.degree import Unevenness, fit_unevenness, log_tail
from halfseen.networks.outliers.loose import loose_blocks
from halfseen.networks.outliers.profile import beta_binomial_tail
from halfseen.networks.outliers.scattered import set_apart
from halfseen.networks.outliers.scores import discoveries
from halfseen.networks.outliers.tiers import in_tiers, traits_of


@pytest.mark.parametrize(
    ("x", "n", "share", "size"),
    [(15, 35, 0.14, 1e5), (4, 9, 0.001, 20), (300, 900, 0.1, 8), (6, 6, 0.3, 2)],
)
def test_beta_binomial_tail(x, n, share, size):
    masses = stats.betabinom.pmf(np.arange(x, n + 1), n, size * share, size * (1 - share))
    assert np.exp(beta_binomial_tail(x, n, share, size)) == pytest.approx(
        masses.sum() - masses[0] / 2, rel=1e-5
    )


@pytest.mark.parametrize(("spread", "tail"), [(0.02, 0.001), (0.5, 0.001), (0.1, 0.5), (1, 0.3)])
@pytest.mark.parametrize("typical", [3.0, 20, 400])
def test_degree_tail(spread, tail, typical):
    logs = np.linspace(-8, 12, 20_001)
    masses = stats.exponnorm.pdf(logs, tail / spread, scale=spread)
    means = typical * np.exp(logs)
    for factor in (1.3, 2, 4):
        degree = round(factor * typical)
        beyond = stats.poisson.sf(degree, means) + stats.poisson.pmf(degree, means) / 2
        expected = np.log(masses @ beyond / (masses @ -np.expm1(-means)) + 1e-300)
        law = Unevenness(*np.array([[0], [spread], [tail]]))
        found = log_tail(np.array([float(degree)]), np.array([typical]), law)[0]
        assert expected < -100 or found == pytest.approx(expected, abs=0.1, rel=0.02)


@pytest.mark.parametrize(("spread", "tail"), [(0, 0), (0.55, 0), (0, 0.5)])
def test_unevenness_is_recovered_despite_hubs(spread, tail):
    rng = np.random.default_rng(0)
    factor = np.exp(spread * rng.normal(size=4000) + tail * (rng.exponential(size=4000) - 1))
    factor[:40] = 12
    degree = rng.poisson(20 * factor).astype(float)
    law = fit_unevenness(degree, np.full(4000, 20.0), np.zeros(4000, int), 1)[0]
    assert (law.spread[0], law.tail[0]) == pytest.approx((spread, tail), abs=0.16)


@pytest.mark.parametrize("spread", [0, 0.4])
def test_one_way_p_values_are_uniform_however_loosely_directions_balance(spread):
    rng = np.random.default_rng(0)
    sent, received = rng.lognormal(0, spread, (2, 1500))
    links = rng.random((1500, 1500)) < 0.02 * np.outer(sent, received)
    graph = hs.PartialGraph.from_matrix(links.astype(float), directed=True)
    ways = groups.directions(graph, degree_weights(graph))
    views = groups.views(ways, np.zeros(1500, int), np.ones(1500, bool), 1)
    for log_p in balance.log_p_values(*views):
        assert np.quantile(np.exp(log_p), [0.05, 0.5]) == pytest.approx([0.05, 0.5], abs=0.03)


@pytest.mark.parametrize("directed", [False, True])
def test_links_and_exposure_by_group_match_dense_sums(directed):
    rng, sampling = np.random.default_rng(0), hs.networks.designs.Dyad(0.6)
    graph = hs.simulate_blocks(60, [[0.3]], sampling=sampling, directed=directed).graph
    labels, member, weight = rng.integers(4, size=60), rng.random(60) < 0.8, degree_weights(graph)
    within, seen = np.eye(4)[labels] * member[:, None], graph.observed @ np.eye(60)
    view = groups.views(groups.directions(graph, weight), labels, member, 4)[-1]
    links, exposure = graph.links.T @ within, seen.T @ (within * weight[0, :, None])
    assert view.links == pytest.approx(links)
    assert view.exposure == pytest.approx(exposure, abs=1e-3)
    assert view.between[0] == pytest.approx(within.T @ links)
    assert view.between[1] == pytest.approx((within.T * weight[-1]) @ exposure, rel=1e-4)


@pytest.mark.parametrize("directed", [False, True])
def test_nodes_that_link_anywhere_are_set_apart(directed):
    rates = np.full((6, 6), 0.04)
    rates[:5, :5] = 0.005 + 0.15 * np.eye(5)
    graph, labels, _ = hs.simulate_blocks(1020, rates, [200] * 5 + [20], directed=directed)
    fit = tally(Problem.of(graph, True), labels % 5)  # they start in block 0
    found = set_apart(fit, groups.directions(graph, degree_weights(graph)))
    assert list(found) == list(labels)


def test_a_fringe_stays_a_group_unless_it_is_a_mere_scrap():
    rates = np.zeros((4, 4))
    rates[:2, :2], rates[2:, :2] = 2e-4 + 2e-3 * np.eye(2), 3e-4
    graph, labels, _ = hs.simulate_blocks(20_000, np.maximum(rates, rates.T), [50, 50, 8, 0.04])
    links = group_totals(graph.adjacency, labels, 4)
    assert list(loose_blocks(graph, labels, links)) == [False, False, False, True]


def test_only_a_clear_gap_cuts_a_block_into_tiers():
    graph, labels, _ = hs.simulate_blocks(600, [[0.5, 0.1], [0.1, 0.02]], [1, 5])
    tiers = in_tiers(np.zeros(600, int), traits_of(graph, degree_weights(graph)))
    assert list(tiers) == list(1 - labels)
    weights = np.random.default_rng(0).lognormal(-0.5, 1, 600)
    graph = hs.simulate_blocks(600, [[0.04]], weights=weights).graph
    assert not in_tiers(np.zeros(600, int), traits_of(graph, degree_weights(graph))).any()


def test_discoveries_match_scipy():
    p = np.random.default_rng(0).random(500) ** np.repeat([1, 12], [450, 50])
    expected = np.flatnonzero(stats.false_discovery_control(p) <= 0.1)
    assert sorted(discoveries(np.log(p), 0.1)) == list(expected)
