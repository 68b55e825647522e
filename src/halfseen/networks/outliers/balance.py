"""Whether a node's links run one way, in a directed network where its group's run both ways.

Degree correction gives each node one weight for sending and one for receiving, which hides this
from the other tests.
"""

import numpy as np
from scipy.special import log_ndtr, xlogy

from halfseen.core.arrays import Floats
from halfseen.networks.outliers.groups import View
from halfseen.networks.outliers.nulls import thinned

_CORRELATIONS = np.append(0, np.geomspace(1e-3, 1, 22))  # between the directions of a node's links
_ODD_SHARE = 0.02  # of the nodes, allowed for so that outliers don't widen the null
_ODD_VARIANCE = 3  # for each link of such a node: wider than a correlation of 1 gives
_MOST_FITTED = 10_000  # nodes


def log_p_values(outgoing: View, incoming: View) -> tuple[Floats, Floats]:
    """For too large a share of outgoing links, and of incoming ones."""
    links = np.array([outgoing.degree, incoming.degree])
    usual = np.array([outgoing.typical.degree, incoming.typical.degree])
    total = links.sum(axis=0)
    expected = total * usual / usual.sum(axis=0) + 1e-9
    deviance = 2 * xlogy(links, links / expected).sum(axis=0).clip(0)
    fitted = thinned(np.flatnonzero(outgoing.member & (total > 1)), _MOST_FITTED)
    variance = 1 + _correlation(deviance[fitted], total[fitted]) * (total - 1).clip(0)
    score = np.sign(links[0] - expected[0]) * np.sqrt(deviance / variance)
    return log_ndtr(-score), log_ndtr(score)


def _correlation(deviance: Floats, total: Floats) -> float:
    """The likeliest one, with room for a few nodes whose links run as they please."""

    def density(variance: Floats) -> Floats:
        return np.asarray(np.exp(-deviance / (2 * variance)) / np.sqrt(variance))

    ordinary = density(1 + np.outer(_CORRELATIONS, total - 1))
    mixed = (1 - _ODD_SHARE) * ordinary + _ODD_SHARE * density(_ODD_VARIANCE * total)
    return float(_CORRELATIONS[np.log(mixed + 1e-300).sum(axis=1).argmax()])
