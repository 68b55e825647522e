"""Each node's best partners by three rules at once, from one spread of two steps."""

import math

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph import sparse
from halfseen.networks.proximity.local import INVERSE_ROOT, LIKE_NODES, Around, most_alike, spread
from halfseen.networks.proximity.neighbourhoods import Neighbourhoods
from halfseen.networks.ranking import replace_least

# Resource allocation, the cosine, and the votes of like nodes, which need no shared neighbour.
_ALLOCATION, _COSINE, _VOTES, _LISTS = range(4)


def nearby(view: Neighbourhoods, each: Ints) -> tuple[Ints, Ints, Floats]:
    """Each node's best partners in each list (-1 where there are too few), and their scores."""
    ends, pairs = np.append(0, np.cumsum(each, dtype=np.int64)), view.graph.candidates
    found, worth = np.full((_LISTS, ends[-1]), -1, np.int32), np.zeros((_LISTS, ends[-1]))
    barred = sparse.rows_of(pairs.exceptions)
    over_ranges(
        lambda lo, hi: _propose(
            view.net, view.traits, pairs.base, barred, ends, lo, hi, found, worth
        ),
        len(each),
        max(1024, len(each) // 64),
    )
    return np.repeat(np.arange(len(each), dtype=np.int32), each), found, worth


@kernel(fastmath=True)
def _propose(
    net: Around, traits: Floats, allowed: Floats, barred: sparse.Rows, ends: Ints, lo: int, hi: int,
    found: Ints, worth: Floats,
) -> None:  # fmt: skip
    n, links = len(traits), net.links
    reached, touched = np.zeros((n, 2), np.float32), np.empty(n + 1, np.int32)
    likeness, like, closed = (
        np.zeros(LIKE_NODES),
        np.empty(LIKE_NODES, np.int32),
        np.full(n, -1, np.int32),
    )
    for s in range(lo, hi):
        first, last = ends[s], ends[s + 1]
        if first == last:
            continue
        closed[s] = s
        for at in range(barred.start[s], barred.start[s + 1]):
            closed[barred.other[at]] = s
        count = spread(net, s, reached, touched)
        most_alike(s, reached, touched[:count], traits, likeness, like)
        for by_votes in (False, True):
            lists = range(_VOTES, _LISTS) if by_votes else range(_VOTES)
            for node in touched[:count]:
                if closed[node] != s and allowed[net.classes[s], net.classes[node]]:
                    for which in lists:
                        value = reached[node, 1]
                        if which == _COSINE:
                            value = reached[node, 0] * math.sqrt(reached[node, 0])
                            value *= traits[node, INVERSE_ROOT] * traits[s, INVERSE_ROOT]
                        if value > worth[which, first]:
                            replace_least(
                                worth[which, first:last], found[which, first:last], value, node
                            )
                reached[node, 0] = reached[node, 1] = 0
            count = 0
            for rank in range(0 if by_votes else LIKE_NODES):
                if like[rank] >= 0:
                    start, stop = links.start[like[rank]], links.start[like[rank] + 1]
                    for at in range(start, min(stop, start + net.cap)):
                        touched[count] = links.other[at]
                        if reached[links.other[at], 1] == 0:
                            count += 1
                        reached[links.other[at], 1] += likeness[rank]
