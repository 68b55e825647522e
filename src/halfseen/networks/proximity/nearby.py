"""Each node's best partners by three rules at once, from one spread of two steps."""

import numpy as np

from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.lanes import place, prefetch
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph import sparse
from halfseen.networks.proximity.local import (
    ALLOCATED,
    LIKE_NODES,
    OWN_INVERSE_ROOT,
    REACHED,
    Around,
    Scratch,
    clear,
    spread,
)
from halfseen.networks.proximity.neighbourhoods import Neighbourhoods
from halfseen.networks.ranking import replace_least

# Resource allocation, the cosine, and the votes of like nodes, which need no shared neighbour.
_ALLOCATION, _COSINE, _VOTES, _LISTS = range(4)


def nearby(view: Neighbourhoods, each: Ints) -> tuple[Ints, Ints, Floats]:
    """Each node's best partners in each list (-1 where there are too few), and their scores."""
    ends, pairs = np.append(0, np.cumsum(each, dtype=np.int64)), view.graph.candidates
    found = np.full((_LISTS, ends[-1]), -1, np.int32)
    worth = np.zeros(found.shape, np.float32)
    barred = sparse.rows_of(pairs.exceptions)

    def propose(lo: int, hi: int) -> None:
        with view.scratch() as scratch:
            _propose(view.net, pairs.base, barred, ends, lo, hi, scratch, found, worth)

    over_ranges(propose, len(each), max(256, len(each) // 64))
    return np.repeat(np.arange(len(each), dtype=np.int32), each), found, worth


@kernel(fastmath=True, **NO_HEAP)
def _propose(
    net: Around, allowed: Floats, barred: sparse.Rows, ends: Ints, lo: int, hi: int,
    scratch: Scratch, found: Ints, worth: Singles,
) -> None:  # fmt: skip
    marks = scratch.marks
    for s in range(lo, hi):
        first, last = ends[s], ends[s + 1]
        if first == last:
            continue
        count, own = spread(net, s, scratch), marks[s, OWN_INVERSE_ROOT]
        for first_list, stop in ((_ALLOCATION, _VOTES), (_VOTES, _LISTS)):
            if first_list == _VOTES:
                count = _vote(net, scratch)
            marks[s, REACHED] = marks[s, ALLOCATED] = 0
            for at in range(barred.start[s], barred.start[s + 1]):
                marks[barred.other[at], REACHED] = marks[barred.other[at], ALLOCATED] = 0
            for which in range(first_list, stop):
                scores, partners = worth[which, first:last], found[which, first:last]
                for at in range(count):
                    node = scratch.touched[at]
                    value = marks[place(node), ALLOCATED]
                    if which == _COSINE:
                        shared = marks[place(node), REACHED]
                        value = (
                            shared * np.sqrt(shared) * marks[place(node), OWN_INVERSE_ROOT] * own
                        )
                    if value > scores[0] and allowed[net.classes[s], net.classes[node]]:
                        replace_least(scores, partners, value, node)
            clear(scratch, count)


@routine
def _vote(net: Around, scratch: Scratch) -> int:
    """Mark the neighbours of the like nodes with their likeness. Returns how many were touched."""
    links, marks, count = net.links, scratch.marks, 0
    for rank in range(LIKE_NODES):
        prefetch(links.other, links.start[max(scratch.like[rank], 0)])
    for rank in range(LIKE_NODES):
        voter = scratch.like[rank]
        if voter >= 0:
            start = links.start[voter]
            for at in range(start, min(links.start[voter + 1], start + net.cap)):
                node = place(links.other[place(at)])
                scratch.touched[place(count)] = node
                count += marks[node, ALLOCATED] == 0
                marks[node, ALLOCATED] += np.float32(scratch.likeness[rank])
    return count
