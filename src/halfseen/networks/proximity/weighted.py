"""Paths of two and three steps in which each link counts by its value, four values at once."""

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph.sparse import Rows, grouping
from halfseen.networks.proximity.neighbourhoods import Neighbourhoods

LANES = 4  # a link's values, which are multiplied as one vector


def weighted_paths(near: Neighbourhoods, values: Floats, i: Ints, j: Ints) -> Floats:
    """(steps - 2, lane, pair): Σ over paths of the product of their links' values.

    `values` has a row for each stored link of the graph. A path is divided by the degree of each
    node that it passes through, and passes through no hub.
    """
    swap = near.degrees[i] < near.degrees[j]  # reading from the end with fewer links is cheaper
    source, target = np.where(swap, j, i), np.where(swap, i, j)
    order = grouping(source)
    source, target = source[order].astype(np.int32), target[order].astype(np.int32)
    found, net = np.empty((len(i), 2, LANES), np.float32), near.net
    over_ranges(
        lambda a, b: _paths(
            net.links, values, net.cap, source[a:b], target[a:b], order[a:b], found
        ),
        len(i),
        2**15,
    )
    return np.ascontiguousarray(found.transpose(1, 2, 0))


@kernel(fastmath=True)
def _paths(
    links: Rows, values: Floats, cap: int, source: Ints, target: Ints, place: Ints, found: Floats
) -> None:
    reached = np.zeros((len(links.start) - 1, LANES), np.float32)
    first, at = np.empty(LANES, np.float32), 0
    while at < len(source):
        s = source[at]
        for step in range(links.start[s], links.start[s + 1]):
            start, stop = links.start[links.other[step]], links.start[links.other[step] + 1]
            for lane in range(LANES):
                first[lane] = values[step, lane] / (stop - start)
            for second in range(start, stop if stop - start <= cap else start):
                for lane in range(LANES):
                    reached[links.other[second], lane] += first[lane] * values[second, lane]
        while at < len(source) and source[at] == s:
            t, row = target[at], found[place[at]]
            for lane in range(LANES):
                row[0, lane], row[1, lane] = reached[t, lane], 0
            for last in range(links.start[t], links.start[t + 1]):
                node = links.other[last]
                degree = links.start[node + 1] - links.start[node]
                if node != s and degree <= cap:
                    for lane in range(LANES):
                        row[1, lane] += (
                            reached[node, lane] * values[last, lane] / np.float32(degree)
                        )
            at += 1
        for step in range(links.start[s], links.start[s + 1]):
            start, stop = links.start[links.other[step]], links.start[links.other[step] + 1]
            for second in range(start, stop if stop - start <= cap else start):
                for lane in range(LANES):
                    reached[links.other[second], lane] = 0
