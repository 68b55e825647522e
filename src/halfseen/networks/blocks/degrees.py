"""Degree correction: each node's rates are multiplied by a weight of its own."""

import numpy as np
from scipy.special import gammaln, xlogy

from halfseen.core.arrays import Floats, Ints, renumbered
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.degrees import observed_views, strengths
from halfseen.networks.model import capped

_SHAPES = 2.0 ** np.arange(-4, 12.1, 0.5)  # from weights that span decades to nearly equal ones
_SAMPLE = 20_000  # nodes enough to choose among those shapes
_SMALL_RATE = 0.005  # below it, a series in the rate is right to 0.3% at its first term
_COST_OF_THE_SHAPE = 5.0  # nats: BIC's price for one parameter and that many nodes


def unevenness(links: Floats, expected: Floats) -> tuple[float, float]:
    """The Gamma shape of weights that best explains the links, and its gain over equal weights."""
    links, expected = links[expected > 0], expected[expected > 0]

    def gain(shape: Floats, step: int) -> Floats:
        d, e = links[::step], expected[::step]
        degree, nodes = np.unique(d, return_counts=True)
        rising = nodes @ (gammaln(degree[:, None] + shape) - gammaln(shape))
        logs = np.log1p(e / shape[:, None])
        return np.asarray(
            rising - d.sum() * np.log(shape) - logs @ d - shape * logs.sum(axis=1) + e.sum()
        )

    shape = _SHAPES[[gain(_SHAPES, 1 + len(links) // _SAMPLE).argmax()]]
    return float(shape[0]), float(gain(shape, 1)[0])


def are_even(graph: Graph) -> bool:
    """Whether the degrees vary no more than chance makes them, even with no blocks."""
    views = zip(strengths(graph), observed_views(graph), strict=True)
    gains = (
        unevenness(links, seen.degrees * links.sum() / seen.degrees.sum())[1]
        for links, seen in views
    )
    return all(gain < _COST_OF_THE_SHAPE for gain in gains)


def degree_evidence(graph: Graph, weight: Floats) -> float:
    """The weights' share of the log-likelihood, less what it costs to have fitted them."""
    total, sent = 0.0, None
    for links, seen, own in zip(strengths(graph), observed_views(graph), weight, strict=True):
        expected = seen.degrees * links.sum() / max(seen.degrees.sum(), 1)
        fitted_gain = (xlogy(links, links) - xlogy(links, expected) - links + expected).sum()
        shape, integrated_gain = unevenness(links, expected)
        if sent is not None:
            integrated_gain = max(integrated_gain, _gain_given(sent, links, expected))
        sent = (links + shape) / (expected + shape)
        integrated_gain -= _COST_OF_THE_SHAPE
        total += xlogy(links, own.astype(float)).sum() - fitted_gain + integrated_gain
    return float(total)


def _gain_given(sent: Floats, links: Floats, expected: Floats) -> float:
    """The gain of incoming weights that scatter around the outgoing ones.

    Where the two go together, paying for each in full would favour blocks of like degree.
    """
    tilted = expected * sent * expected.sum() / max(expected @ sent, 1e-300)
    plain_gain = (xlogy(links, tilted) - xlogy(links, expected)).sum()
    return float(plain_gain + unevenness(links, tilted)[1])


def expected_links(graph: Graph, weight: Floats, tau: Floats, rates: Floats) -> Floats:
    """What each node's links would be with a weight of 1, given everyone else's."""
    return np.stack(
        [
            np.einsum("ib,ib->i", seen @ (tau * weight[-1 - view, :, None]), tau @ table)
            for view, (seen, table) in enumerate(
                zip(observed_views(graph), (rates, rates.T), strict=False)
            )
        ]
    ).clip(0)


def shrunk_weights(
    graph: Graph, weight: Floats, tau: Floats, rates: Floats
) -> tuple[Floats, float]:
    """Posterior mean weights, near 1 in every block; and how uneven degrees are inside blocks.

    Raw weights would give a node with no link yet no chance of one.
    """
    expected = expected_links(graph, weight, tau, rates.astype(np.float32))
    shrunk, gain = np.empty_like(expected), 0.0
    for view, links in enumerate(strengths(graph)):
        usual = tau @ ((links @ tau + 0.5) / (expected[view] @ tau + 1e-9)).astype(np.float32)
        shape, more = unevenness(links, usual * expected[view])
        shrunk[view] = (links + shape) / (usual * expected[view] + shape)
        gain += more - _COST_OF_THE_SHAPE
    return shrunk, gain


def bernoulli_correction(graph: Graph, weight: Floats, labels: Ints, rates: Floats) -> float:
    """What turns the Poisson log-likelihood of 0/1 data into Bernoulli's, for a fair comparison."""
    i, j, _ = sparse.entries(graph.links, graph.directed)
    rate = weight[0, i] * weight[-1, j] * rates[labels[i], labels[j]]
    large = rate[rate > _SMALL_RATE]  # capping leaves the others as they are
    total = np.log(capped(large) / large).sum() + rate.sum()
    # Non-links are summed by groups of nodes with one block and like weights.
    group, per_doubling = labels, 4 / (1 + len(rates) * len(weight) ** 2 / 32)
    for own in weight:
        level = np.round(per_doubling * np.log2(own + 1e-2)).astype(int)
        level -= level.min()
        group = group * (level.max() + 1) + level
        group = renumbered(group)
    sizes = np.bincount(group)
    block = np.empty(len(sizes), int)
    block[group] = labels
    mean = [np.bincount(group, own) / sizes for own in weight]
    rate = np.outer(mean[0], mean[-1]) * rates[block][:, block]
    # For the many pairs of groups whose rate is small, the first term of the series will do.
    gap, is_large = -0.5 * rate * rate, rate > _SMALL_RATE
    gap[is_large] = np.log1p(-np.minimum(capped(rate[is_large]), 0.99)) + rate[is_large]
    seen = np.vdot(graph.observed.between(group, len(sizes)), gap) / (1 if graph.directed else 2)
    return float(total + seen - gap[group[i], group[j]].sum())
