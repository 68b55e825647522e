"""Features from a likeness: that of the two ends, smoothed over the network, and as votes."""

import numpy as np
from scipy.sparse import diags_array

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph import sparse, spectral
from halfseen.networks.graph.base import SECOND_SIDE, Graph
from halfseen.networks.graph.sparse import entry
from halfseen.networks.links.features.columns import Columns, labelled, log, squash
from halfseen.networks.links.features.likeness import Likeness, unit_rows
from halfseen.networks.links.features.view import View
from halfseen.networks.proximity.folds import in_fold
from halfseen.networks.proximity.local import Around
from halfseen.networks.proximity.sides import as_receivers

_NEAR_STEPS = 2
_FAR_STEPS = 10
_SHARP_DECAY = 0.5  # of a voter's weight, from each to the next most alike
_BROAD_DECAY = 0.85
_JOINT_VOTERS = 6  # of each end, when both are new
# What the votes on a pair give.
_SHARP, _BROAD, _BY_LIKENESS, _NEAREST_LINKED, _NEAREST_SEEN, _VOTE_WIDTH = range(6)


def has_say(graph: Graph) -> Mask:
    """The nodes whose links, or lack of them, are evidence: tested, or in a plain edge list."""
    if graph.open_world:
        return np.asarray(graph.degrees > 0)
    return np.asarray(graph.observed.degrees + graph.observed.reversed.degrees > 0)


class Resemblance:
    def __init__(self, likeness: Likeness, graph: Graph, view: View) -> None:
        self.likeness, self._graph, self._net = likeness, graph, view.net
        self._has_say = has_say(graph)
        self._degrees = graph.degrees.astype(np.float32)
        self._own, links = likeness.points, graph.neighbours
        self._company = sparse.multiply(links, self._own)
        self._company /= np.maximum(self._degrees, 1)[:, None]
        self._summed = sparse.multiply(links, likeness.ridge[0])
        side = graph.observed.classes & SECOND_SIDE
        able = np.bincount(side[self._has_say], minlength=2).clip(1)
        self._share_linked = self._degrees / able[1 - side if graph.bipartite else side]
        looped = sparse.tidy(links + diags_array(np.ones(graph.n_nodes)))
        step, points = spectral.scaled(looped, (self._degrees + 1) ** -0.5), self._own
        for done in range(1, _FAR_STEPS + 1):
            points = sparse.multiply(step, points)
            if done == _NEAR_STEPS:
                self.near = unit_rows(points)
        self.far = unit_rows(points)

    def columns(self, i: Ints, j: Ints) -> Columns:
        def cosine(left: Floats, right: Floats) -> Floats:
            return sparse.row_products(left, right, i, j)

        columns = self._of_pair(i, j) | {
            "smoothed near": cosine(self.near, self.near),
            "smoothed far": cosine(self.far, self.far),
            "source to smoothed target": cosine(self._own, self.far),
            "target to smoothed source": cosine(self.far, self._own),
            "neighbours to neighbours": cosine(self._company, self._company),
        }
        columns |= labelled(self._one_way(i, j, True), "source")
        columns |= labelled(self._one_way(j, i, False), "target")
        return self._named(columns)

    def one_new_columns(self, new: Ints, other: Ints, new_is_source: bool) -> Columns:
        # Smoothed points are left out: in training they would hold the new node's other links.
        columns = self._of_pair(new, other) | self._one_way(new, other, new_is_source)
        return self._named(columns)

    def both_new_columns(self, i: Ints, j: Ints) -> Columns:
        """The share of links between the voters of one end and those of the other."""
        graph, voters = self._graph, self.likeness.voters.node
        linked, seen = np.zeros((2, len(i)))
        for first in range(_JOINT_VOTERS):
            for second in range(_JOINT_VOTERS - first):
                a, b = voters[i, first], voters[j, second]
                counts = (a >= 0) & (b >= 0) & (a != j) & (b != i)
                a, b = a.clip(0), b.clip(0)
                weight = np.where(
                    counts & graph.observed.contains(a, b), 0.7 ** (first + second), 0
                )
                linked += np.where(graph.has_link(a, b), weight, 0)
                seen += weight
        return self._named(self._of_pair(i, j) | {"vote": log(linked / (seen + 0.1), 0.02)})

    def _named(self, columns: Columns) -> Columns:
        return {f"{self.likeness.name}/{detail}": values for detail, values in columns.items()}

    def _of_pair(self, i: Ints, j: Ints) -> Columns:
        likeness = self.likeness.between(i, j).astype(np.float32)
        return {
            "likeness": squash(likeness, 1.0),
            "cosine": sparse.row_products(self._own, self._own, i, j),
        }

    def _one_way(self, node: Ints, other: Ints, node_is_source: bool) -> Columns:
        """What the nodes like `node` say of `other`, and how like its neighbours `node` is."""
        graph, voters = self._graph, self.likeness.voters
        # In a directed network the voters take the same part as the node: senders, or receivers.
        shift = graph.n_nodes if graph.directed and not node_is_source else 0
        ends = node.astype(np.int32), other.astype(np.int32)
        far_end = (as_receivers(graph, other) if node_is_source else other).astype(np.int32)
        votes = np.zeros((len(node), _VOTE_WIDTH), np.float32)
        over_ranges(
            lambda a, b: _vote(
                self._net, *voters, self._has_say, shift,
                ends[0][a:b], ends[1][a:b], far_end[a:b], votes[a:b],
            ),
            len(node),
            2**13,
        )  # fmt: skip
        usual = voters.likeness[node, :8].mean(axis=1)
        ridge = sparse.row_products(self.likeness.ridge[1], self._summed, node, other)
        ridge = np.maximum(ridge + self._share_linked[other], 0)
        return {
            "vote by ridge": log(ridge, min(0.03, self._graph.density)),
            "plain ridge": ridge,
            "vote": log(votes[:, _BROAD], 0.02),
            "sharp vote": np.sqrt(votes[:, _SHARP]),
            "vote by likeness": np.sqrt(votes[:, _BY_LIKENESS]),
            "nearest that links": squash(votes[:, _NEAREST_LINKED], 1.0),
            "nearest with a say": squash(votes[:, _NEAREST_SEEN], 1.0),
            "usual likeness": squash(usual, 1.0),
            "cosine to neighbours": sparse.row_products(self._own, self._company, node, other),
        }


@kernel(fastmath=True, **NO_HEAP)
def _vote(
    net: Around, voters: Ints, likeness: Floats, has_say: Mask, shift: int, node: Ints,
    other: Ints, far_end: Ints, votes: Floats,
) -> None:  # fmt: skip
    """Weighted shares of each node's voters that link to the other end, over observed pairs."""
    for at in range(len(node)):
        row, own, target = votes[at], node[at], far_end[at]
        sharp = broad = 1.0
        sharp_total = broad_total = likeness_total = 1e-6
        for place in range(voters.shape[1]):
            voter = voters[own, place]
            if voter < 0:
                break
            if voter == other[at] or not has_say[voter]:
                continue
            linked = entry(net.links, target, voter + shift) > 0  # the one row stays in cache
            if not linked and not _is_observed(net, target, voter + shift):
                continue
            weight = max(likeness[own, place], 0.0) ** 4
            if sharp == 1:
                row[_NEAREST_SEEN] = likeness[own, place]
            if linked:
                if row[_BROAD] == 0:
                    row[_NEAREST_LINKED] = likeness[own, place]
                row[_SHARP] += sharp
                row[_BROAD] += broad
                row[_BY_LIKENESS] += weight
            sharp_total, broad_total = sharp_total + sharp, broad_total + broad
            likeness_total += weight
            sharp, broad = sharp * _SHARP_DECAY, broad * _BROAD_DECAY
        row[_SHARP] /= sharp_total
        row[_BROAD] /= broad_total
        row[_BY_LIKENESS] /= likeness_total


@routine
def _is_observed(net: Around, i: int, j: int) -> bool:
    if net.sees_all and not net.bipartite:
        return True
    in_base = net.base[net.classes[i], net.classes[j]]
    return bool(in_base + entry(net.exceptions, i, j) > 0.5 and not in_fold(net.fold, i, j))
