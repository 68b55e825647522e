"""The E step: one pass over the nodes, which also adds up what the M step needs.

A node's score for a block is linear in three sums over its partners' memberships: over its links,
over its observed pairs, and over all its possible pairs. The last two come from running totals by
cell of nodes, plus the listed exceptions, so that no pass touches all pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from halfseen.core.compiled import kernel
from halfseen.networks.sparse import Floats, Ints, Rows

TALLY, SOFT, HARD, GIBBS = range(4)
_NEGLIGIBLE = -8.0  # log odds below which a membership is dropped, so that most nodes have one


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
def _shift(layout: Layout, terms: Terms, pull: Floats, tau: Floats, i: int, sign: float) -> None:
    """Put node i into the running totals, or take it out."""
    views, channels, _, k = pull.shape
    cell = layout.cell[i]
    for b in range(k):
        if tau[i, b] > 0:
            for view in range(views):
                amount = sign * tau[i, b] * layout.weight[views - 1 - view, i]
                for channel in range(channels):
                    for a in range(k):
                        pull[view, channel, cell, a] += amount * terms.per_pair[view, channel, b, a]


@kernel(fastmath=True, inline="always")
def _choose(score: Floats, mode: int, uniform: float, tau: Floats, i: int) -> tuple[int, float]:
    """Set node i's memberships from its scores. Returns its sole block or -1, and the change."""
    k, best, total, alive = len(score), 0, 0.0, 0
    for a in range(k):
        if score[a] > score[best]:
            best = a
    top = score[best]
    for a in range(k):
        gap = score[a] - top
        score[a] = 0.0
        if a == best or (mode != HARD and gap > _NEGLIGIBLE):
            score[a] = math.exp(gap)
            total += score[a]
            alive += 1
    if mode == GIBBS:
        left = uniform * total
        for a in range(k):
            if score[a] > 0 and left >= 0:
                best = a
            left -= score[a]
            score[a] = 0.0
        score[best], total, alive = 1.0, 1.0, 1
    change = 0.0
    for a in range(k):
        share = score[a] / total
        change += abs(share - tau[i, a])
        tau[i, a] = share
    return (best if alive == 1 else -1), change / 2


@kernel(fastmath=True)
def sweep(
    layout: Layout, terms: Terms, pull: Floats, tau: Floats, sole: Ints, mode: int, uniforms: Floats
) -> tuple[Floats, Floats, Floats, Floats, Floats, float]:
    """Update `tau` and `sole` in place, node by node; in TALLY mode, only add up.

    `pull` is each cell's weighted memberships times `terms.per_pair`. Returns, by view, the links
    and the exceptions' exposure from each node to the nodes before it (which are final by then);
    the weighted and the plain memberships by cell; each node's entropy; and the total change.
    """
    n, k = tau.shape
    views, channels, cells, _ = pull.shape
    links, exposure = np.zeros((views, k, k)), np.zeros((views, k, k))
    totals, sizes, entropy = np.zeros((views, cells, k)), np.zeros((cells, k)), np.zeros(n)
    linked, seen = np.empty((views, 2, k), np.float32), np.empty((views, 2, k), np.float32)
    score, moved = np.empty(k), 0.0
    for i in range(n):
        cell = layout.cell[i]
        for view in range(views):
            row, weight = view * n + i, layout.weight[views - 1 - view]
            _gather(
                layout.links, row, i, weight, False, tau, sole, linked[view, 0], linked[view, 1]
            )
            _gather(
                layout.exceptions, row, i, weight, True, tau, sole, seen[view, 0], seen[view, 1]
            )
        if mode != TALLY:
            _shift(layout, terms, pull, tau, i, -1.0)
            for a in range(k):
                score[a] = terms.bias[terms.bias_row[i], a]
            for view in range(views):
                own = layout.weight[view, i]
                for b in range(k):
                    amount = linked[view, 0, b] + linked[view, 1, b]
                    if amount != 0:
                        for a in range(k):
                            score[a] += amount * terms.per_link[view, b, a]
                    amount = own * (seen[view, 0, b] + seen[view, 1, b])
                    if amount != 0:
                        for a in range(k):
                            score[a] += amount * terms.per_pair[view, 0, b, a]
                for channel in range(channels):
                    for other in range(cells):
                        share = own * layout.base[view, channel, cell, other]
                        for a in range(k):
                            score[a] += share * pull[view, channel, other, a]
            sole[i], change = _choose(score, mode, uniforms[i % len(uniforms)], tau, i)
            moved += change
            _shift(layout, terms, pull, tau, i, 1.0)
        for a in range(k):
            share = float(tau[i, a])
            if share > 0:
                sizes[cell, a] += share
                entropy[i] -= share * math.log(share)
                for view in range(views):
                    own = share * layout.weight[view, i]
                    totals[view, cell, a] += own
                    # Products of the totals count (i, i); each view takes back half of it.
                    half = (
                        0.5 * layout.base[view, 0, cell, cell] * layout.weight[views - 1 - view, i]
                    )
                    for b in range(k):
                        links[view, a, b] += share * linked[view, 0, b]
                        exposure[view, a, b] += own * (seen[view, 0, b] - half * tau[i, b])
    return links, exposure, totals, sizes, entropy, moved
