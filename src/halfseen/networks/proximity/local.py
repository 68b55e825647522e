"""Features of a pair's neighbourhood, which know an unobserved pair from a non-link.

Pairs are taken by source: two steps are spread from it once, and each target then reads them off
its own neighbours, which gives paths of length three. Nodes with more than `cap` links are not
spread through and are read by a sample, so that a hub never makes the work quadratic.
"""

import math
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.lanes import aligned, place, prefetch
from halfseen.networks.graph.sparse import Rows, entry, fetch_row
from halfseen.networks.proximity.folds import Fold, in_fold
from halfseen.networks.ranking import replace_least

LIKE_NODES = 16  # how many of the nodes most like a source vote on its pairs
WEDGES = 48  # pairs of a node's neighbours that are sampled for its clustering
_GOLDEN = 0.6180339887  # multiples of it spread evenly over [0, 1)

# The columns of a node's traits.
INVERSE, INVERSE_ROOT, CLUSTERING = range(3)  # 1/degree, 1/√degree, clustering coefficient

# The columns of a node's marks, which say how it stands with the source at hand. They include one
# of its traits, so that a visit to the node reads a single cache line.
REACHED, ALLOCATED, OWN_INVERSE_ROOT, STANDING = range(4)  # the first two are by shared neighbours
_LINKED = 2  # a standing; otherwise it is the sign of the pair's exception, or 0
_PAIRS_AHEAD = 4
_ROWS_AHEAD = 8
_FEW_NODES = 20_000  # their marks stay in the cache; those of more are fetched ahead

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
    sees_all: bool  # no pair is unobserved
    bipartite: bool


class Scratch(NamedTuple):
    """What one thread knows of the source at hand."""

    marks: Singles
    touched: Ints  # the nodes that share a neighbour with it
    likeness: Floats  # a heap of the highest cosines between its neighbours and another node's
    like: Ints  # those nodes, or -1
    votes: Singles  # their broad and their sharp weights, each adding up to 1
    seen: Singles  # by a target's class, whether their pairs with it are observed as a rule
    found: Ints  # their places among a target's exceptions

    @classmethod
    def of(cls, traits: Floats) -> "Scratch":
        marks = aligned(len(traits), 4)
        marks[:] = 0
        marks[:, OWN_INVERSE_ROOT] = traits[:, INVERSE_ROOT]
        touched, like = np.empty(len(traits) + 1, np.int32), np.empty((2, LIKE_NODES), np.int32)
        votes, seen = aligned(2, LIKE_NODES), aligned(4, LIKE_NODES)
        return cls(marks, touched, np.empty(LIKE_NODES), like[0], votes, seen, like[1])


@kernel(**NO_HEAP)
def clustering(net: Around, lo: int, hi: int, closed: Floats, seen: Floats) -> None:
    """For each node, how many of a sample of its neighbours' pairs are links, and are observed."""
    for node in range(lo, hi):
        start, degree = net.links.start[node], net.links.start[node + 1] - net.links.start[node]
        _fetch_rows(net.links, start, start + min(degree, WEDGES))
        wedges, links, observed = degree * (degree - 1) // 2, 0.0, 0.0
        for at in range(min(wedges, WEDGES)):
            turn = at * _GOLDEN
            wedge = at if wedges <= WEDGES else int((turn - math.floor(turn)) * wedges)
            gap = int(place(wedge) // place(degree))
            first = wedge - gap * degree
            second = first + 1 + gap
            i = net.links.other[place(start + first)]
            j = net.links.other[place(start + (second if second < degree else second - degree))]
            if _degree(net.links, i) > _degree(net.links, j):
                i, j = j, i
            if entry(net.links, i, j) > 0:
                links += 1
            elif not in_fold(net.fold, i, j):
                observed += net.base[net.classes[i], net.classes[j]] + entry(net.exceptions, i, j)
        closed[node], seen[node] = links, links + observed


@routine
def _degree(links: Rows, node: int) -> int:
    return int(links.start[place(node + 1)] - links.start[place(node)])


@routine
def _fetch_rows(links: Rows, first: int, last: int) -> None:
    """Ask for the rows of all these neighbours at once, so that the waits for memory overlap."""
    for step in range(first, last):
        fetch_row(links.start, links.other, links.other[place(step)])


@routine
def _fetch_marks(net: Around, node: int, marks: Singles) -> None:
    start, stop = net.links.start[node], net.links.start[node + 1]
    if stop - start <= net.cap:
        for at in range(start, stop):
            prefetch(marks, net.links.other[place(at)] * marks.shape[1])


@kernel(fastmath=True, **NO_HEAP)
def spread(net: Around, source: int, scratch: Scratch) -> int:
    """Mark the nodes two steps away, and find the most alike. Returns how many were touched."""
    count, links, marks, touched = 0, net.links, scratch.marks, scratch.touched
    first, last = links.start[source], links.start[source + 1]
    _fetch_rows(links, first, min(last, first + _ROWS_AHEAD))
    for step in range(first, last):
        _fetch_rows(links, step + _ROWS_AHEAD, min(last, step + _ROWS_AHEAD + 1))
        if len(marks) > _FEW_NODES and step + 1 < last:
            _fetch_marks(net, links.other[step + 1], marks)
        start, stop = links.start[links.other[step]], links.start[links.other[step] + 1]
        if stop - start <= net.cap:
            share = np.float32(1 / (stop - start))
            for at in range(start, stop):
                node = place(links.other[place(at)])
                touched[place(count)] = node
                count += marks[node, REACHED] == 0  # a branch would be mispredicted half the time
                marks[node, REACHED] += np.float32(1)
                marks[node, ALLOCATED] += share
    for rank in range(LIKE_NODES):
        scratch.likeness[rank], scratch.like[rank] = 0, -1
    own, least = marks[source, OWN_INVERSE_ROOT], 0.0
    for at in range(count):
        other = touched[at]
        cosine = marks[place(other), REACHED] * marks[place(other), OWN_INVERSE_ROOT] * own
        if cosine > least and other != source:
            replace_least(scratch.likeness, scratch.like, cosine, other)
            least = scratch.likeness[0]
    return count


@routine
def clear(scratch: Scratch, count: int) -> None:
    for at in range(count):
        node = place(scratch.touched[at])
        scratch.marks[node, REACHED] = scratch.marks[node, ALLOCATED] = 0


@kernel(fastmath=True, **NO_HEAP)
def read_pairs(
    net: Around, traits: Floats, source: Ints, target: Ints, row: Ints, scratch: Scratch,
    out: Singles,
) -> None:  # fmt: skip
    """Fill row `row[p]` of `out` for each pair p; the pairs come grouped by source."""
    links, listed, marks, at = net.links, net.exceptions, scratch.marks, 0
    while at < len(source):
        s = source[at]
        count = spread(net, s, scratch)
        _weigh_votes(net, scratch)
        for sign in range(1, -1, -1):  # mark its standings, read its pairs, then clear the marks
            for x in range(listed.start[s], listed.start[s + 1]):
                marks[place(listed.other[place(x)]), STANDING] = sign * listed.value[place(x)]
            for x in range(links.start[s], links.start[s + 1]):
                marks[place(links.other[place(x)]), STANDING] = sign * _LINKED
            while sign and at < len(source) and source[at] == s:
                coming = min(at + _PAIRS_AHEAD, len(source) - 1)
                prefetch(links.start, target[min(coming + _PAIRS_AHEAD, len(source) - 1)])
                fetch_row(links.start, links.other, target[coming])
                if len(marks) > _FEW_NODES and at + 1 < len(source):
                    _fetch_marks(net, target[at + 1], marks)
                prefetch(out, row[coming] * WIDTH)
                prefetch(out, row[coming] * WIDTH + WIDTH - 1)
                _read_target(net, traits, scratch, s, target[at], out[row[at]])
                _read_voters(net, scratch, target[at], out[row[at]])
                at += 1
        clear(scratch, count)


@routine
def _weigh_votes(net: Around, scratch: Scratch) -> None:
    broad = sharp = 1e-30
    for rank in range(LIKE_NODES):
        broad += scratch.likeness[rank] ** 2
        sharp += scratch.likeness[rank] ** 6
    for rank in range(LIKE_NODES):
        scratch.votes[0, rank] = scratch.likeness[rank] ** 2 / broad
        scratch.votes[1, rank] = scratch.likeness[rank] ** 6 / sharp
        for kind in range(len(net.base)):
            scratch.seen[kind, rank] = net.base[net.classes[scratch.like[rank]], kind]


@kernel(fastmath=True, **NO_HEAP)
def _read_target(
    net: Around, traits: Floats, scratch: Scratch, s: int, t: int, row: Singles
) -> None:
    """The sums over the target's neighbours."""
    marks, (start, stop) = scratch.marks, (net.links.start[t], net.links.start[t + 1])
    longest = max(net.cap, net.links.start[s + 1] - net.links.start[s] + 1)
    stride = 1 if stop - start < longest else 1 + (stop - start) // longest
    zero, one, own = np.float32(0), np.float32(1), marks[s, OWN_INVERSE_ROOT]
    hub, voter = np.float32(0.99999 / net.cap), np.float32(max(0.999 * scratch.likeness[0], 1e-20))
    shared = allocation = clustered = unknown = unknown_allocation = unknown_like = zero
    read = read_allocation = three_steps = scaled = squares = most = broad = sharp = zero
    own_class = place(net.classes[s])
    for at in range(start, stop, stride):
        other = net.links.other[place(at)]
        if other == s:
            continue
        node = place(other)
        reached, allocated = marks[node, REACHED], marks[node, ALLOCATED]
        root, standing = marks[node, OWN_INVERSE_ROOT], marks[node, STANDING]
        inverse, cosine = root * root, reached * root * own
        read, read_allocation = read + one, read_allocation + inverse
        if standing == _LINKED:
            shared, allocation = shared + one, allocation + inverse
            clustered += traits[node, CLUSTERING]
        elif net.bipartite:  # it is on the source's own side, where no pair is observed
            unknown_like += cosine
        elif not net.sees_all:
            unseen = net.base[own_class, place(net.classes[node])] + standing < 0.5
            counts = np.float32(unseen | in_fold(net.fold, s, other))
            unknown, unknown_allocation = unknown + counts, unknown_allocation + counts * inverse
            unknown_like += counts * cosine
        three_steps += allocated * (inverse if inverse > hub else zero)
        scaled += np.sqrt(reached * allocated) * root
        squares, most = squares + cosine * cosine, max(most, cosine)
        if cosine >= voter:
            rank = 0
            for each in range(LIKE_NODES):  # one comparison of vectors
                rank += (each + 1) * (scratch.like[each] == other)
            if rank:
                broad, sharp = (
                    broad + scratch.votes[0, rank - 1],
                    sharp + scratch.votes[1, rank - 1],
                )
    if net.bipartite:
        unknown, unknown_allocation = read, read_allocation
    times, non_links = np.float32(stride), read - shared - unknown
    row[SHARED], row[ALLOCATION] = times * shared, times * allocation
    row[SHARED_CLUSTERING], row[TWO_STEPS] = times * clustered, marks[t, ALLOCATED]
    row[THREE_STEPS], row[THREE_STEPS_SCALED] = times * three_steps, times * scaled
    row[UNKNOWN], row[UNKNOWN_ALLOCATION] = times * unknown, times * unknown_allocation
    row[UNKNOWN_LIKE], row[NON_LINKS] = times * unknown_like, times * non_links
    rest = max(read_allocation - allocation - unknown_allocation, zero)
    row[NON_LINK_ALLOCATION] = times * rest if non_links > 0 else zero
    row[LIKE_SQUARES], row[LIKE_MOST] = times * squares, most
    row[NEAR_LINKED], row[NEAREST_LINKED] = times * broad, times * sharp


@kernel(fastmath=True, **NO_HEAP)
def _read_voters(net: Around, scratch: Scratch, t: int, row: Singles) -> None:
    """The weight of the like nodes whose pair with the target is observed."""
    listed, like, found = net.exceptions, scratch.like, scratch.found
    start, length = listed.start[t], listed.start[t + 1] - listed.start[t]
    has_exceptions, kind = length > 0, net.classes[t]
    for rank in range(LIKE_NODES):
        found[rank] = start
    while length > 1:  # sixteen bisections in step, so that none waits for its own last reading
        half = length >> 1
        for rank in range(LIKE_NODES):
            found[rank] += half * (listed.other[place(found[rank] + half)] <= like[rank])
        length -= half
    broad = sharp = np.float32(0)
    for rank in range(LIKE_NODES):
        node, at = like[rank], place(found[rank])
        seen = scratch.seen[kind, rank]
        if has_exceptions:
            seen += listed.value[at] * np.float32(listed.other[at] == node)
        seen *= np.float32((node != t) & ~in_fold(net.fold, node, t))
        broad, sharp = broad + seen * scratch.votes[0, rank], sharp + seen * scratch.votes[1, rank]
    row[NEAR_SEEN], row[NEAREST_SEEN] = broad, sharp
