"""The E step: one pass over the nodes, which also adds up what the M step needs.

A node's score for a block is linear in three sums over its partners' memberships: over its links,
over its observed pairs, and over all its possible pairs. The last two come from running totals by
cell of nodes, plus the listed exceptions, so that no pass touches all pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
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


@kernel(fastmath=True, inline="always")
def _gather(
    rows: Rows, row: int, node: int, weight: Floats, weighted: bool, tau: Floats, sole: Ints,
    earlier: Floats, later: Floats,
) -> None:  # fmt: skip
    """Memberships of one row's partners, split into those before `node` and those after."""
    earlier[:] = 0
    later[:] = 0
    start, stop = rows.start[row], rows.start[row + 1]
    for at in range(start, stop):
        j = rows.other[at]
        value = rows.value[at] * weight[j] if weighted else rows.value[at]
        block = sole[j]
        if block >= 0:
            if j < node:
                earlier[block] += value
            else:
                later[block] += value
        elif j < node:
            for b in range(tau.shape[1]):
                earlier[b] += value * tau[j, b]
        else:
            for b in range(tau.shape[1]):
                later[b] += value * tau[j, b]


@kernel(fastmath=True, inline="always")
def _list_blocks(tau: Floats, sole: Ints, i: int, held: Ints) -> int:
    """Put the blocks in which node i has a share at the start of `held`, and count them."""
    if sole[i] >= 0:
        held[0] = sole[i]
        return 1
    count = 0
    for a in range(tau.shape[1]):
        if tau[i, a] > 0:
            held[count] = a
            count += 1
    return count


@kernel(fastmath=True, inline="always")
def _shift(layout: Layout, terms: Terms, pull: Floats, i: int, b: int, share: float) -> None:
    """Add a share of node i in block b to the running totals."""
    views, channels, _, k = pull.shape
    cell = layout.cell[i]
    for view in range(views):
        amount = share * layout.weight[views - 1 - view, i]
        for channel in range(channels):
            for a in range(k):
                pull[view, channel, cell, a] += amount * terms.per_pair[view, channel, b, a]


@kernel(fastmath=True, inline="always")
def _choose(score: Floats, mode: int, held: Ints) -> int:
    """List the blocks that get a share, as `_list_blocks` does; their scores become the shares."""
    top, total, count = score[0], 0.0, 0
    for a in range(len(score)):
        top = max(top, score[a])
    floor = top if mode == HARD else top + (_UNDERFLOW if mode == EXACT else _NEGLIGIBLE)
    held[0] = 0
    for a in range(len(score)):
        if score[a] >= floor:
            held[count] = a
            count += 1
    count = 1 if mode == HARD else max(count, 1)
    for at in range(count):
        score[held[at]] = math.exp(score[held[at]] - top)
        total += score[held[at]]
    for at in range(count):
        score[held[at]] = 1.0 if count == 1 else score[held[at]] / total
    return count


@kernel(fastmath=True, inline="always")
def _draw(shares: Floats, held: Ints, count: int, uniform: float) -> None:
    """Give all of the node to one of the listed blocks, by their shares."""
    at, left = 0, uniform
    while at < count - 1 and left >= shares[held[at]]:
        at, left = at + 1, left - shares[held[at]]
    held[0], shares[held[at]] = held[at], 1.0


@kernel(fastmath=True)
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
    views, channels, cells, _ = pull.shape
    links, exposure = np.zeros((views, k, k)), np.zeros((views, k, k))
    totals, sizes, entropy = np.zeros((views, cells, k)), np.zeros((cells, k)), np.zeros(n)
    linked, seen = np.empty((views, 2, k), np.float32), np.empty((views, 2, k), np.float32)
    score, moved = np.empty(k), 0.0
    held, chosen = np.empty(k + 1, np.int32), np.empty(k + 1, np.int32)
    for i in range(n):
        cell, count, listed = layout.cell[i], _list_blocks(tau, sole, i, held), False
        for view in range(views):
            row = view * n + i
            listed |= layout.exceptions.start[row + 1] > layout.exceptions.start[row]
        for view in range(views):
            row, weight = view * n + i, layout.weight[views - 1 - view]
            _gather(
                layout.links, row, i, weight, False, tau, sole, linked[view, 0], linked[view, 1]
            )
            if listed:
                _gather(
                    layout.exceptions, row, i, weight, True, tau, sole, seen[view, 0], seen[view, 1]
                )
        if mode != TALLY:
            for at in range(count):
                _shift(layout, terms, pull, i, held[at], -float(tau[i, held[at]]))
            for a in range(k):
                score[a] = terms.bias[terms.bias_row[i], a]
            for view in range(views):
                own = layout.weight[view, i]
                for b in range(k):
                    amount = linked[view, 0, b] + linked[view, 1, b]
                    if amount != 0:
                        for a in range(k):
                            score[a] += amount * terms.per_link[view, b, a]
                for b in range(k if listed else 0):
                    amount = own * (seen[view, 0, b] + seen[view, 1, b])
                    if amount != 0:
                        for a in range(k):
                            score[a] += amount * terms.per_pair[view, 0, b, a]
                for channel in range(channels):
                    for other in range(cells):
                        share = own * layout.base[view, channel, cell, other]
                        for a in range(k):
                            score[a] += share * pull[view, channel, other, a]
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
                _shift(layout, terms, pull, i, a, float(tau[i, a]))
            sole[i] = held[0] if count == 1 else -1
        for at in range(count):
            a = held[at]
            share = float(tau[i, a])
            sizes[cell, a] += share
            if count > 1:
                entropy[i] -= share * math.log(share)
            for view in range(views):
                own = share * layout.weight[view, i]
                totals[view, cell, a] += own
                for b in range(k):
                    links[view, a, b] += share * linked[view, 0, b]
                for b in range(k if listed else 0):
                    exposure[view, a, b] += own * seen[view, 0, b]
                # Products of the totals count (i, i); each view takes back half of it.
                half = 0.5 * layout.base[view, 0, cell, cell] * layout.weight[views - 1 - view, i]
                for other in range(count):
                    exposure[view, a, held[other]] -= own * half * tau[i, held[other]]
    return links, exposure, totals, sizes, entropy, moved
