"""The blocks fitted again without the outliers, and each outlier's own rates to those blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.blocks.request import DEFAULT_MOST
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.degrees import degree_weights
from halfseen.networks.model import capped
from halfseen.networks.outliers import groups
from halfseen.networks.outliers.partitions import fewest_blocks, most_blocks
from halfseen.networks.outliers.scores import Scores
from halfseen.networks.outliers.subgraphs import among
from halfseen.networks.ranking import Factors

# How far an outlier's rates may be from its block's, on the way to even ones.
_BLENDS = np.linspace(0, 1, 11)
# An outlier's rates lean on its block's by this many links, times the root of the number of
# blocks: with more blocks, each rate is learned from fewer links.
_PRIOR_LINKS = 3.0


@dataclass(frozen=True, eq=False)
class Separated:
    graph: Graph
    scores: Scores
    flagged: Ints  # the oddest first
    kept: Mask  # the nodes that `blocks` was fitted to
    blocks: BlockModel

    @property
    def rank(self) -> int:
        return self.blocks.k_

    @cached_property
    def views(self) -> list[groups.View]:
        """Each node's links to the blocks."""
        labels = np.zeros(len(self.kept), int)
        labels[self.kept] = self.blocks.labels_
        ways = groups.directions(self.graph, degree_weights(self.graph))
        found = groups.views(ways, labels, self.kept, self.rank)
        return groups.with_nearest(found, groups.sides(self.graph))

    @property
    def labels(self) -> Ints:
        """Each kept node's block, and each other node's nearest."""
        return self.views[0].labels

    def rates(self, i: Ints, j: Ints) -> Floats:
        ordinary, place = self.kept[i] & self.kept[j], np.cumsum(self.kept) - 1
        found = np.empty(len(i))
        found[ordinary] = self.blocks.probabilities(place[i[ordinary]], place[j[ordinary]])
        if not ordinary.all():
            found[~ordinary] = capped(self.factors.scores(i[~ordinary], j[~ordinary]))
        return found

    @cached_property
    def factors(self) -> Factors:
        """L + S + Sᵀ. In L, an outlier is a member of its nearest block, with its own weight.

        Let E be the weighted memberships (`ends`), I the same without the outliers' rows
        (`inliers`), R the blocks' rates, and D each outlier's rates less its block's (`own`). Then
        L = E R Eᵀ, the outliers' rows are D Iᵀ, and their columns I Dᵀ. As one product, the sum
        is [E R + D, I] [E, D]ᵀ. A directed network has one E, I and D for each direction.
        """
        graph, model, out = self.graph, self.blocks, np.flatnonzero(~self.kept)
        rates = model.observed_rates_.astype(np.float32)
        directions = [(graph.adjacency, graph.observed, rates)]
        if graph.directed:
            directions.append((graph.adjacency.T, graph.observed.reversed, rates.T))
        ends = np.zeros((len(directions), graph.n_nodes, model.k_), np.float32)
        ends[:, self.kept] = model.memberships_ * model.weights_[:, :, None]
        inliers, own = ends.copy(), np.zeros_like(ends)
        for view, (links, seen, table) in enumerate(directions):
            hits = sparse.tidy(links)[out] @ inliers[-1 - view]
            exposure, usual = (seen @ inliers[-1 - view])[out].clip(0), table[self.labels[out]]
            weight = (hits.sum(axis=1) + 1) / ((exposure * usual).sum(axis=1) + 1)
            usual = usual * weight[:, None]
            own[view, out] = _own_rates(hits, exposure, usual) - usual
            ends[view, out, self.labels[out]] = weight
        return Factors(
            np.hstack([ends[0] @ rates + own[0], inliers[0]]), np.hstack([ends[-1], own[-1]])
        )


def _own_rates(hits: Floats, exposure: Floats, usual: Floats) -> Floats:
    """By outlier and block, leaning on its likeliest blend of `usual` rates with even ones."""
    expected = (exposure * usual).sum(axis=1, keepdims=True)
    even = np.where(exposure > 0, expected / (exposure.sum(axis=1, keepdims=True) + 1e-9), 0)
    fits = [
        (hits * np.log(usual + share * (even - usual) + 1e-30)).sum(axis=1) for share in _BLENDS
    ]
    usual = usual + _BLENDS[np.argmax(fits, axis=0), None] * (even - usual)
    # Counted in links, so that a block where few are expected is soon overruled.
    prior = _PRIOR_LINKS * hits.shape[1] ** 0.5 / (expected + 1)
    leaning = prior * exposure.mean(axis=1, keepdims=True) + 1e-9
    return np.asarray((hits + leaning * usual) / (exposure + leaning))


def separate(
    graph: Graph, scores: Scores, flagged: Ints, seed: int, most: int | None = None
) -> Separated:
    """With at most `most` blocks, if given."""
    everyone = np.ones(graph.n_nodes, bool)
    graph, kept = among(graph, everyone), everyone.copy()
    kept[flagged] = False
    rest = among(graph, kept)
    if not rest.n_links:  # a star, say: the outliers are all that there is to fit
        rest, kept = graph, everyone
    # A range of k would be surveyed in full if short, so it is given only where it binds.
    most = max(fewest_blocks(graph), most or most_blocks(rest))
    k = (1, most) if most < min(DEFAULT_MOST, rest.n_nodes // 2) else None
    blocks = BlockModel(k=k, degree_corrected=scores.uneven, restarts=0, random_state=seed)
    # Fewer blocks than the tests had are reached by merging, which a search should then mend.
    is_final = scores.final and scores.labels[kept].max() < most
    blocks.resume(rest, scores.labels[kept], search=not is_final)
    return Separated(graph, scores, flagged, kept, blocks)
