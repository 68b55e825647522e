"""Features of a pair's neighbourhood, which know an unobserved pair from a non-link.

Pairs are taken by source: two steps are spread from it once, and each target then reads them off
its own neighbours, which gives paths of length three. Nodes with more than `cap` links are not
spread through and are read by a sample, so that a hub never makes the work quadratic.
"""

import math
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.networks.graph.sparse import Rows, entry
from halfseen.networks.proximity.folds import Fold, in_fold
from halfseen.networks.ranking import replace_least

LIKE_NODES = 16  # how many of the nodes most like a source vote on its pairs
WEDGES = 48  # pairs of a node's neighbours that are sampled for its clustering
_GOLDEN = 0.6180339887  # multiples of it spread evenly over [0, 1)

# The columns of a node's traits.
INVERSE, INVERSE_ROOT, CLUSTERING = range(3)  # 1/degree, 1/√degree, clustering coefficient

# The sums that are read for a pair. These are the same from either end:
SHARED = 0  # shared neighbours
ALLOCATION = 1  # their 1/degree: resource allocation
SHARED_CLUSTERING = 2  # their clustering
TWO_STEPS = 3  # resource allocation, without the hubs
THREE_STEPS = 4  # the same for paths of length three
THREE_STEPS_SCALED = 5  # those paths, discounted by the roots of the degrees
# These are over the target's neighbours, by how each stands with the source:
UNKNOWN = 6  # those whose pair with it is unobserved
UNKNOWN_ALLOCATION = 7
UNKNOWN_LIKE = 8  # their likeness to it: the cosine of the two sets of neighbours
NON_LINKS = 9  # those that are known not to link to it
NON_LINK_ALLOCATION = 10
LIKE_SQUARES = 11  # all their squared likenesses
LIKE_MOST = 12  # the highest likeness
# These are the votes of the nodes most like the source, weighted broadly and then sharply:
NEAR_LINKED = 13  # those that link to the target
NEAR_SEEN = 14  # those whose pair with the target is observed
NEAREST_LINKED = 15
NEAREST_SEEN = 16
WIDTH = 17


class Around(NamedTuple):
    """An undirected network as the kernels read it. Pairs in `fold` count as unobserved."""

    links: Rows
    exceptions: Rows
    classes: Ints
    base: Floats
    fold: Fold
    cap: int


@kernel
def clustering(net: Around, lo: int, hi: int, closed: Floats, seen: Floats) -> None:
    """For each node, how many of a sample of its neighbours' pairs are links, and are observed."""
    for node in range(lo, hi):
        start, degree = net.links.start[node], net.links.start[node + 1] - net.links.start[node]
        wedges = degree * (degree - 1) // 2
        for at in range(min(wedges, WEDGES)):
            place = at if wedges <= WEDGES else int((at * _GOLDEN % 1) * wedges)
            first = place % degree
            i = net.links.other[start + first]
            j = net.links.other[start + (first + 1 + place // degree) % degree]
            if entry(net.links, i, j) > 0:
                closed[node] += 1
                seen[node] += 1
            elif not in_fold(net.fold, i, j):
                seen[node] += net.base[net.classes[i], net.classes[j]] + entry(net.exceptions, i, j)


@kernel(fastmath=True)
def spread(net: Around, source: int, reached: Floats, touched: Ints) -> int:
    """Count shared neighbours in reached[:, 0] and their 1/degree in [:, 1]; list who has any."""
    count, links = 0, net.links
    for step in range(links.start[source], links.start[source + 1]):
        start, stop = links.start[links.other[step]], links.start[links.other[step] + 1]
        if stop - start <= net.cap:
            share = np.float32(1 / (stop - start))
            for at in range(start, stop):
                node = links.other[at]
                touched[count] = node
                count += reached[node, 0] == 0  # a branch here would be mispredicted half the time
                reached[node, 0] += 1
                reached[node, 1] += share
    return count


@kernel(fastmath=True)
def most_alike(
    source: int, reached: Floats, touched: Ints, traits: Floats, likeness: Floats, like: Ints
) -> None:
    """Fill the heap with the nodes whose neighbours have the highest cosine to the source's."""
    likeness[:], like[:] = 0, -1
    for node in touched:
        if node != source:
            cosine = reached[node, 0] * traits[node, INVERSE_ROOT] * traits[source, INVERSE_ROOT]
            if cosine > likeness[0]:
                replace_least(likeness, like, cosine, node)


@kernel
def _shares(values: Floats, power: int, out: Floats) -> None:
    total = 1e-30
    for at in range(len(values)):
        out[at] = values[at] ** power
        total += out[at]
    for at in range(len(values)):
        out[at] /= total


@kernel(fastmath=True)
def read_pairs(
    net: Around, traits: Floats, source: Ints, target: Ints, place: Ints, out: Floats
) -> None:
    """Fill row `place[p]` of `out` for each pair p; the pairs come grouped by source."""
    n, links, listed = len(traits), net.links, net.exceptions
    reached, touched = np.zeros((n, 2), np.float32), np.empty(n + 1, np.int32)
    state = np.zeros(n, np.int8)  # with the source: its exception's sign, or 2 and more for a link
    likeness, like = np.zeros(LIKE_NODES), np.empty(LIKE_NODES, np.int32)
    near = np.zeros((n, 2), np.float32)  # weight of the like nodes whose pair with it is listed
    weight, sharp = np.empty(LIKE_NODES), np.empty(LIKE_NODES)
    at = 0
    while at < len(source):
        s = source[at]
        count = spread(net, s, reached, touched)
        most_alike(s, reached, touched[:count], traits, likeness, like)
        _shares(likeness, 2, weight)
        _shares(likeness, 6, sharp)
        for sign in (1, 0):  # mark what concerns this source, read its pairs, then clear the marks
            for x in range(listed.start[s], listed.start[s + 1]):
                state[listed.other[x]] = sign * int(listed.value[x])
            for x in range(links.start[s], links.start[s + 1]):
                state[links.other[x]] = 2 * sign
            for rank in range(LIKE_NODES):
                if like[rank] >= 0:
                    for x in range(listed.start[like[rank]], listed.start[like[rank] + 1]):
                        t = listed.other[x]
                        near[t, 0] = sign * (near[t, 0] + listed.value[x] * weight[rank])
                        near[t, 1] = sign * (near[t, 1] + listed.value[x] * sharp[rank])
            while sign and at < len(source) and source[at] == s:
                row, t = out[place[at]], target[at]
                _read_target(net, traits, reached, state, s, t, likeness, like, weight, sharp, row)
                row[NEAR_SEEN] += near[t, 0]
                row[NEAREST_SEEN] += near[t, 1]
                at += 1
        for node in touched[:count]:
            reached[node, 0] = reached[node, 1] = 0


@kernel(fastmath=True, inline="always")
def _read_target(
    net: Around, traits: Floats, reached: Floats, state: Ints, s: int, t: int, likeness: Floats,
    like: Ints, weight: Floats, sharp: Floats, row: Floats,
) -> None:  # fmt: skip
    start, stop = net.links.start[t], net.links.start[t + 1]
    stride = 1 + (stop - start) // max(net.cap, net.links.start[s + 1] - net.links.start[s] + 1)
    for column in range(WIDTH):
        row[column] = 0
    most = 0.0
    for at in range(start, stop, stride):
        node = net.links.other[at]
        if node == s:
            continue
        inverse = traits[node, INVERSE]
        cosine = reached[node, 0] * traits[node, INVERSE_ROOT] * traits[s, INVERSE_ROOT]
        if state[node] == 2:
            row[SHARED] += 1
            row[ALLOCATION] += inverse
            row[SHARED_CLUSTERING] += traits[node, CLUSTERING]
        elif net.base[net.classes[s], net.classes[node]] + state[node] < 0.5 or in_fold(
            net.fold, s, node
        ):
            row[UNKNOWN] += 1
            row[UNKNOWN_ALLOCATION] += inverse
            row[UNKNOWN_LIKE] += cosine
        else:
            row[NON_LINKS] += 1
            row[NON_LINK_ALLOCATION] += inverse
        if cosine > 0:
            if inverse * net.cap > 0.99999:  # not a hub
                row[THREE_STEPS] += reached[node, 1] * inverse
            row[THREE_STEPS_SCALED] += (
                math.sqrt(reached[node, 0] * reached[node, 1]) * traits[node, INVERSE_ROOT]
            )
            row[LIKE_SQUARES] += cosine**2
            most = max(most, cosine)
            if cosine >= 0.999 * likeness[0]:
                for rank in range(LIKE_NODES):
                    row[NEAR_LINKED] += weight[rank] if like[rank] == node else 0.0
                    row[NEAREST_LINKED] += sharp[rank] if like[rank] == node else 0.0
    for column in range(WIDTH):
        row[column] *= stride
    row[LIKE_MOST], row[TWO_STEPS] = most, reached[t, 1]  # ALLOCATION, less the hubs' part
    for rank in range(LIKE_NODES):
        node = like[rank]
        if node >= 0 and node != t and not in_fold(net.fold, node, t):
            row[NEAR_SEEN] += weight[rank] * net.base[net.classes[node], net.classes[t]]
            row[NEAREST_SEEN] += sharp[rank] * net.base[net.classes[node], net.classes[t]]
