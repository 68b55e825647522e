"""The E step: one pass over the nodes, which also adds up what the M step needs.

A node's score for a block is linear in three sums over its partners' memberships: over its links,
over its observed pairs, and over all its possible pairs. The last two come from running totals by
cell of nodes, plus the listed exceptions, so that no pass touches all pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.vectors import add_scaled
from halfseen.networks.graph.sparse import Rows

TALLY, SOFT, HARD, GIBBS, EXACT = range(5)  # EXACT is SOFT with no membership dropped
_NEGLIGIBLE = -8.0  # log odds below which a membership is dropped, so that most nodes have one
_UNDERFLOW = -80.0  # log odds that single precision can still hold


class Layout(NamedTuple):
    """An undirected network has one view; a directed one two: outgoing pairs, then incoming."""

    links: Rows  # the views stacked, n rows each
    exceptions: Rows
    cell: Ints
    base: Floats  # (view, observed or possible, cell, cell)
    weight: Floats  # (view, node): the degree correction


class Terms(NamedTuple):
    """Log-likelihood per unit of each sum, indexed [..., partner's block, own block]."""

    per_link: Floats  # (view, k, k)
    per_pair: Floats  # (view, observed and, if the design needs it, possible, k, k)
    bias: Floats  # (row, k): the prior, and what a node design adds
    bias_row: Ints


class _Sums(NamedTuple):
    """What a pass adds up; see `sweep`."""

    links: Floats
    exposure: Floats
    totals: Floats
    sizes: Floats
    entropy: Floats


class _Room(NamedTuple):
    """Working space for one node at a time."""

    linked: Floats  # (view, earlier or later, block): memberships summed over the node's links
    seen: Floats  # the same over its exceptions, weighted
    score: Floats
    held: Ints  # the blocks in which the node has a share
    listed: Ints  # any other list of blocks


def sweep(
    layout: Layout, terms: Terms, pull: Floats, tau: Floats, sole: Ints, mode: int,
    uniforms: Floats, marginals: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats, float]:  # fmt: skip
    """Update `tau` and `sole` in place, node by node; in TALLY mode, only add up.

    `pull` is each cell's weighted memberships times `terms.per_pair`. Returns, by view, the links
    and the exceptions' exposure from each node to the nodes before it (which are final by then);
    the weighted and the plain memberships by cell; each node's entropy; and the total change.
    In GIBBS mode, the shares that each label was drawn from are added to any `marginals`.
    """
    n, k = tau.shape
    views, _, cells, _ = pull.shape
    links, exposure = np.zeros((2, views, k, k))
    sums = _Sums(links, exposure, np.zeros((views, cells, k)), np.zeros((cells, k)), np.zeros(n))
    linked, seen = np.empty((2, views, 2, k), np.float32)
    held, listed = np.empty((2, k + 1), np.uint32)
    room = _Room(linked, seen, np.empty(k), held, listed)
    moved = _visit_nodes(layout, terms, pull, tau, sole, mode, uniforms, marginals, sums, room)
    return *sums, moved


@kernel(fastmath=True, **NO_HEAP)
def _visit_nodes(
    layout: Layout, terms: Terms, pull: Floats, tau: Floats, sole: Ints, mode: int,
    uniforms: Floats, marginals: Floats, sums: _Sums, room: _Room,
) -> float:  # fmt: skip
    n, views, moved = len(tau), len(pull), 0.0
    score, held, chosen = room.score, room.held, room.listed
    for i in range(n):
        count, has_exceptions = _list_blocks(tau, sole, i, held), False
        for view in range(views):
            row = view * n + i
            has_exceptions |= layout.exceptions.start[row + 1] > layout.exceptions.start[row]
        for view in range(views):
            row, weight = view * n + i, layout.weight[views - 1 - view]
            _gather(layout.links, row, i, weight, False, tau, sole, room.linked[view])
            if has_exceptions:
                _gather(layout.exceptions, row, i, weight, True, tau, sole, room.seen[view])
        if mode != TALLY:
            for at in range(count):
                _shift(layout, terms, pull, i, held[at], -np.float64(tau[i, held[at]]))
            _score(layout, terms, pull, i, has_exceptions, room)
            before, count = count, _choose(score, mode, chosen)
            if mode == GIBBS:
                for at in range(count if len(marginals) else 0):
                    marginals[i, chosen[at]] += score[chosen[at]]
                _draw(score, chosen, count, uniforms[i])
                count = 1
            for at in range(count):
                moved += max(score[chosen[at]] - tau[i, chosen[at]], 0.0)
            for at in range(before):
                tau[i, held[at]] = 0
            for at in range(count):
                a = held[at] = chosen[at]
                tau[i, a] = score[a]
                _shift(layout, terms, pull, i, a, np.float64(tau[i, a]))
            sole[i] = np.int64(held[0]) if count == 1 else -1
        _add_node(layout, tau, i, count, has_exceptions, room, sums)
    return moved


@routine
def _gather(
    rows: Rows, row: int, node: int, weight: Floats, weighted: bool, tau: Floats, sole: Ints,
    totals: Floats,
) -> None:  # fmt: skip
    """Memberships of one row's partners: first of those before `node`, then of those after."""
    k = tau.shape[1]
    for half in range(2):
        for a in range(k):
            totals[half, a] = 0
    for at in range(np.uint32(rows.start[row]), np.uint32(rows.start[row + 1])):
        j = np.uint32(rows.other[at])
        value = rows.value[at] * weight[j] if weighted else rows.value[at]
        half = 0 if j < node else 1
        if sole[j] >= 0:
            totals[half, np.uint32(sole[j])] += value
        else:
            add_scaled(totals[half], tau[j], value)


@routine
def _list_blocks(tau: Floats, sole: Ints, i: int, held: Ints) -> int:
    """Put the blocks in which node i has a share at the start of `held`, and count them."""
    if sole[i] >= 0:
        held[0] = sole[i]
        return 1
    count = 0
    for a in range(tau.shape[1]):
        held[np.uint32(count)] = a  # overwritten unless it counts: a branch would be mispredicted
        count += 1 if tau[i, a] > 0 else 0
    return count


@routine
def _shift(layout: Layout, terms: Terms, pull: Floats, i: int, b: int, share: float) -> None:
    """Add a share of node i in block b to the running totals."""
    views, channels = pull.shape[:2]
    for view in range(views):
        amount = share * layout.weight[views - 1 - view, i]
        for channel in range(channels):
            total = pull[view, channel, np.uint32(layout.cell[i])]
            add_scaled(total, terms.per_pair[view, channel, b], amount)


@routine
def _score(
    layout: Layout, terms: Terms, pull: Floats, i: int, has_exceptions: bool, room: _Room
) -> None:
    """Node i's log odds of each block, up to a constant."""
    views, channels, cells, k = pull.shape
    score, bias = room.score, terms.bias[terms.bias_row[i]]
    for a in range(k):
        score[a] = bias[a]
    for view in range(views):
        own = layout.weight[view, i]
        _add_rows(score, terms.per_link[view], room.linked[view], 1.0, room.listed)
        if has_exceptions:
            _add_rows(score, terms.per_pair[view, 0], room.seen[view], own, room.listed)
        for channel in range(channels):
            for other in range(cells):
                share = own * layout.base[view, channel, layout.cell[i], other]
                add_scaled(score, pull[view, channel, other], share)


@routine
def _add_rows(score: Floats, table: Floats, amounts: Floats, scale: float, listed: Ints) -> None:
    """Add each row of the table, times its two amounts. Most amounts are 0."""
    count = 0
    for b in range(len(score)):
        listed[np.uint32(count)] = b
        count += 1 if amounts[0, b] + amounts[1, b] != 0 else 0
    for at in range(count):
        b = listed[at]
        add_scaled(score, table[b], scale * (amounts[0, b] + amounts[1, b]))


@routine
def _choose(score: Floats, mode: int, held: Ints) -> int:
    """List the blocks that get a share, as `_list_blocks` does; their scores become the shares."""
    top, total, count = score[0], 0.0, 0
    for a in range(len(score)):
        top = score[a] if score[a] > top else top  # unlike max, this is done many at once
    floor = top if mode == HARD else top + (_UNDERFLOW if mode == EXACT else _NEGLIGIBLE)
    for a in range(len(score)):
        held[np.uint32(count)] = a
        count += 1 if score[a] >= floor else 0
    if count == 0:  # no score is a number
        held[0] = 0
    if count <= 1 or mode == HARD:
        score[held[0]] = 1.0
        return 1
    for at in range(count):
        score[held[at]] = math.exp(score[held[at]] - top)
        total += score[held[at]]
    for at in range(count):
        score[held[at]] /= total
    return count


@routine
def _draw(shares: Floats, held: Ints, count: int, uniform: float) -> None:
    """Give all of the node to one of the listed blocks, by their shares."""
    at, left = 0, uniform
    while at < count - 1 and left >= shares[held[at]]:
        at, left = at + 1, left - shares[held[at]]
    held[0], shares[held[at]] = held[at], 1.0


@routine
def _add_node(
    layout: Layout, tau: Floats, i: int, count: int, has_exceptions: bool, room: _Room, sums: _Sums
) -> None:
    """Add node i, which has a share in the first `count` of `room.held`, to the sums."""
    views, cell, held = len(sums.links), np.uint32(layout.cell[i]), room.held
    for at in range(count):
        a = held[at]
        share = np.float64(tau[i, a])
        sums.sizes[cell, a] += share
        if count > 1:
            sums.entropy[i] -= share * math.log(share)
        for view in range(views):
            own = share * layout.weight[view, i]
            sums.totals[view, cell, a] += own
            add_scaled(sums.links[view, a], room.linked[view, 0], share)
            if has_exceptions:
                add_scaled(sums.exposure[view, a], room.seen[view, 0], own)
            # Products of the totals count (i, i); each view takes back half of it.
            half = 0.5 * layout.base[view, 0, cell, cell] * layout.weight[views - 1 - view, i]
            if count == 1:
                sums.exposure[view, a, a] -= own * half * share
            else:
                add_scaled(sums.exposure[view, a], tau[i], -own * half)
