"""One p-value a node, from its degree and from where its links go."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.graph import PartialGraph
from halfseen.networks.outliers import degree, groups, profile
from halfseen.networks.outliers.loose import loose_blocks
from halfseen.networks.sparse import Floats, Ints, Mask

_LARGE, _MOST_BLOCKS = 50_000, 64  # links, and the most blocks fitted past them
_SUSPECT_FDR = 0.25
_ASTRAY = np.log(0.02)
_SHOULDER = np.log(10), np.log(3000)  # the range of −log p that shows how ordinary nodes tail off
_STANDARD_ERRORS = 2.0


@dataclass(frozen=True, eq=False)
class Scores:
    """Logarithms of p-values, which would underflow for the clearest outliers."""

    log_p: Floats
    log_p_degree: Floats
    uneven: bool  # whether degrees vary inside the groups by more than chance
    inflation: float  # how much slower than in theory the ordinary nodes' scores tail off

    def flagged(self, fdr: float) -> Ints:
        return discoveries(self.log_p, fdr)


def discoveries(log_p: Floats, fdr: float) -> Ints:
    """Benjamini and Hochberg's rule. The smallest p-value comes first."""
    order = np.argsort(log_p, kind="stable")
    passing = log_p[order] <= np.log(fdr * np.arange(1, len(order) + 1) / len(order))
    return order[: np.flatnonzero(passing).max(initial=-1) + 1]


def score_nodes(graph: PartialGraph, seed: int) -> Scores:
    graph = groups.unweighted(graph)
    design = "dyad" if graph.sampled is None else "node"
    return score_against(graph, fit_blocks(graph, True, design, seed).labels_)


def fit_blocks(graph: PartialGraph, degree_corrected: bool, sampling: str, seed: int) -> BlockModel:
    """On a large network, finer blocks would cost several times more."""
    k = (1, _MOST_BLOCKS) if graph.n_links > _LARGE else None
    model = BlockModel(k=k, degree_corrected=degree_corrected, sampling=sampling, random_state=seed)
    return model.fit(graph)


def score_against(graph: PartialGraph, labels: Ints) -> Scores:
    """Test every node twice, the second time without the suspects, who would mask each other."""
    labels = np.unique(labels, return_inverse=True)[1]
    grouped = ~loose_blocks(graph, labels)[labels]
    labels = groups.nearest(graph, labels, grouped, labels.max() + 1)
    log_p, by_degree, uneven = _tests(graph, labels, grouped)
    member = np.ones(len(labels), bool)
    member[discoveries(_empirical(log_p, grouped)[0], _SUSPECT_FDR)] = False
    if not member.all() or not grouped.all():
        log_p, by_degree, uneven = _tests(graph, labels, member)
    log_p, inflation = _empirical(log_p, grouped)
    return Scores(log_p, by_degree, uneven, inflation)


def _tests(graph: PartialGraph, labels: Ints, member: Mask) -> tuple[Floats, Floats, bool]:
    side = groups.sides(graph)
    parts = [side == own for own in np.unique(side)]
    combined, by_degree, uneven = [], [], False
    for view in groups.views(graph, labels, member, labels.max() + 1):
        astray = profile.log_p_values(view, parts)
        # The two tests are independent at ordinary nodes, so one may screen for the other's fit.
        many, wide = degree.log_p_values(view, parts, astray > _ASTRAY)
        combined.append(many + astray + np.log1p(-many - astray))  # Fisher's combination
        by_degree.append(many)
        uneven |= wide
    return _least(combined), _least(by_degree), uneven


def _least(logs: Sequence[Floats]) -> Floats:
    return np.asarray(np.minimum(np.min(logs, axis=0) + np.log(len(logs)), 0))


def _empirical(log_p: Floats, ordinary: Mask) -> tuple[Floats, float]:
    """Stretch the null to the network, where mildly odd nodes are clearly too common for it.

    In theory −log p is exponential with mean 1. No block model fits a real network that well.
    """
    (low, high), scores = _SHOULDER, -log_p[ordinary]
    shoulder = scores[(scores > low) & (scores < high)] - low
    means = np.geomspace(1, 5, 81)
    fit = -shoulder.sum() / means - len(shoulder) * np.log(-means * np.expm1((low - high) / means))
    inflation = float(means[np.argmax(fit > fit.max() - _STANDARD_ERRORS**2 / 2)])
    beyond = len(shoulder) / -np.expm1((low - high) / inflation)
    share = (beyond - _STANDARD_ERRORS * beyond**0.5) / max(1, len(scores))
    level = np.log(np.clip(share, np.exp(-low), 0.9))
    stretched = np.where(log_p < -low, level + (log_p + low) / inflation, log_p * level / -low)
    return stretched, inflation
