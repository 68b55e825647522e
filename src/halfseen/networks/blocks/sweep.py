"""The E step: one pass over the nodes, which also adds up what the M step needs.

A node's score for a block is linear in three sums over its partners' memberships: over its links,
over its observed pairs, and over all its possible pairs. The last two come from running totals by
cell of nodes, plus the listed exceptions, so that no pass touches all pairs. All the coefficients
stand in one table, and a node's scores are a weighted sum of a few of its rows.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.vectors import (
    add_rows,
    add_scaled,
    aligned_zeros,
    copy_row,
    largest_in_row,
    list_outside,
    padded,
)
from halfseen.networks.graph.sparse import Rows

TALLY, SOFT, HARD, GIBBS, EXACT = range(5)  # EXACT is SOFT with no membership dropped
IMPOSSIBLE = -1e30  # not -inf, which fast arithmetic may not meet
NO_DISCOUNT = np.zeros((0, 0, 0), np.float32)
_NEGLIGIBLE = -8.0  # log odds below which a membership is dropped, so that most nodes have one
_UNDERFLOW = -80.0  # log odds that single precision can still hold
_FLOORS = {SOFT: _NEGLIGIBLE, GIBBS: _NEGLIGIBLE, EXACT: _UNDERFLOW}
_TRACE = 1e-37  # any less is 0
_SHORT_ROW = 32  # blocks: adding a row this short is as quick as adding one number,
_IN_CACHE = 500_000  # if all the rows together hold no more numbers than this
_SPARSE = 6  # numbers that are added together in the time of one that is picked out
# The rows of `_Room.rows`. Each source of partners then has two: earlier partners, and all.
_ZEROS, _SCORES, _SHARES, _PARTNERS = range(4)


class Layout(NamedTuple):
    """An undirected network has one view; a directed one two: outgoing pairs, then incoming."""

    links: Rows  # the views stacked, n rows each
    exceptions: Rows  # for a sweep, multiplied by the partners' weights
    cell: Ints
    base: Floats  # (view, observed or possible, cell, cell)
    weight: Floats  # (view, node): the degree correction


class Terms(NamedTuple):
    """Log-likelihood per unit of each sum, indexed [..., partner's block, own block]."""

    per_link: list[Floats]  # (view, k, k)
    per_pair: list[list[Floats]]  # (observed and, if the design needs it, possible, view, k, k)
    bias: Floats  # (row, k): the prior, and what a node design adds
    bias_row: Ints
    totals: Floats  # (view, cell, k): the weighted memberships that the sweep starts from
    own_link: Floats  # (view, own block, partner's block), or empty; see `_discount_own_links`


class Members(NamedTuple):
    """The nodes' memberships, which a sweep changes in place."""

    tau: Floats  # it has no rows if every node is in one block, and is to stay so
    sole: Ints  # a node's block if it has only one; if not, the bitwise inverse of its likeliest


class Sums(NamedTuple):
    """What a sweep adds up. A pair is counted from its later node, as the earlier one is final."""

    pairs: Floats  # (source, k, k): the links by view, then the exceptions' exposure by view
    totals: Floats  # (view, cell, k): the weighted memberships
    sizes: Floats  # (cell, k): the plain ones
    entropy: Floats  # of each node


class _Table(NamedTuple):
    """The terms as `padded` rows: per link, per pair, and then the pull of each cell's totals."""

    rows: Floats
    channels: int
    pull: int  # the first row of (start or change since, channel, view, cell)
    bias: Floats
    bias_row: Ints
    own_link: Floats


class _Room(NamedTuple):
    """Working space for one node at a time."""

    rows: Floats
    held: Ints  # the blocks in which the node has a share
    met: Ints  # the blocks of its partners, source after source
    ends: Ints  # of each source in `met`
    picked: NDArray[np.int32]  # rows to add up, of the memberships or of the table
    amounts: Floats


def sweep(
    layout: Layout, terms: Terms | None, members: Members, k: int, mode: int, uniforms: Floats,
    marginals: Floats,
) -> tuple[Sums, float]:  # fmt: skip
    """Update the memberships node by node; in TALLY mode, only add them up and set `sole`.

    Returns the sums and the total change. In GIBBS mode, the shares that each label was drawn from
    are added to any `marginals`.
    """
    views, _, cells, _ = layout.base.shape
    n, table = len(layout.cell), _table(layout, terms, k)
    sums = Sums(
        np.zeros((2 * views, k, k)), np.zeros((views, cells, k)), np.zeros((cells, k)), np.zeros(n)
    )
    longest = max(n, len(table.rows))  # only the part that is used is ever mapped
    room = _Room(
        aligned_zeros(_PARTNERS + 4 * views, k),
        np.zeros(k, np.int32),
        np.empty(2 * views * k, np.int32),
        np.zeros(2 * views + 1, np.int64),
        np.empty(longest, np.int32),
        np.empty(longest, np.float32),
    )
    moved = _visit_nodes(
        layout, table, members, mode, _FLOORS.get(mode, 0.0), uniforms, marginals, sums, room
    )
    return sums, moved


def _table(layout: Layout, terms: Terms | None, k: int) -> _Table:
    if terms is None:
        none = np.zeros((0, padded(k)), np.float32)
        return _Table(none, 0, 0, none, layout.cell, NO_DISCOUNT)
    tables = [*terms.per_link, *(table for by_view in terms.per_pair for table in by_view)]
    pulls = [
        totals @ table
        for by_view in terms.per_pair
        for totals, table in zip(terms.totals[::-1], by_view, strict=True)
    ]
    pull, pulled = len(tables) * k, len(pulls) * len(pulls[0])
    # The change has rows of its own: single precision would lose it in the totals.
    rows = aligned_zeros(pull + 2 * pulled, k)
    np.concatenate(tables + pulls, out=rows[: pull + pulled, :k])
    bias = np.full((len(terms.bias), padded(k)), IMPOSSIBLE, np.float32)
    bias[:, :k] = terms.bias
    return _Table(rows, len(terms.per_pair), pull, bias, terms.bias_row, terms.own_link)


@kernel(fastmath=True, **NO_HEAP)
def _visit_nodes(
    layout: Layout, table: _Table, members: Members, mode: int, floor: float, uniforms: Floats,
    marginals: Floats, sums: Sums, room: _Room,
) -> float:  # fmt: skip
    (tau, sole), rows, held = members, room.rows, room.held
    n, views, moved = len(sole), len(layout.weight), 0.0
    sources = 2 * views if len(layout.exceptions.other) else views
    for i in range(n):
        if sole[i] >= 0:
            count, held[0], rows[_SHARES, sole[i]] = 1, sole[i], 1.0
        else:
            copy_row(rows, _SHARES, tau, i)
            count = list_outside(rows, _SHARES, -1.0, _TRACE, held, 0)
        for source in range(sources):
            partners = layout.links if source < views else layout.exceptions
            row = (source if source < views else source - views) * n + i
            _gather(partners, row, i, members, source, mode != TALLY, room)
        # The node is taken out of the running totals, given new shares, and put back.
        for sign in range(-1, 2 if mode != TALLY else -1, 2):
            if sign > 0:
                _score(layout, table, i, sources, room)
                _discount_own_links(table.own_link, held[0], room)
                for at in range(count if len(tau) else 0):
                    tau[i, held[at]] = 0
                count = _choose(rows, floor, mode == HARD, held)
                if mode == GIBBS:
                    for at in range(count if len(marginals) else 0):
                        marginals[i, held[at]] += rows[_SCORES, held[at]]
                    count = _draw(rows, held, count, uniforms[i])
                for at in range(count):
                    moved += max(rows[_SCORES, held[at]] - rows[_SHARES, held[at]], 0.0)
                copy_row(rows, _SHARES, rows, _ZEROS)
                for at in range(count):
                    rows[_SHARES, held[at]] = rows[_SCORES, held[at]]
                    if len(tau):
                        tau[i, held[at]] = rows[_SCORES, held[at]]
            _shift(layout, table, i, count, sign, room)
        sole[i] = _add_node(layout, i, count, sources, room, sums)
        copy_row(rows, _SHARES, rows, _ZEROS)
    return moved


@routine
def _gather(
    partners: Rows, row: int, node: int, members: Members, source: int, all_of_them: bool,
    room: _Room,
) -> None:  # fmt: skip
    """Add up the memberships of one row's partners before `node`, and then those of the rest."""
    (tau, sole), rows, target = members, room.rows, _PARTNERS + 2 * source
    start, stop = np.uint64(partners.start[row]), np.uint64(partners.start[row + 1])
    middle = start
    for at in range(start, stop):
        middle += np.uint64(partners.other[at] < node)
    as_rows = 0 < tau.size <= _IN_CACHE and tau.shape[1] <= _SHORT_ROW
    for later in range(2 if all_of_them else 1):
        copy_row(rows, target + later, rows, target if later else _ZEROS)
        lo, hi = (middle, stop) if later else (start, middle)
        picked, amounts = partners.other, partners.value
        if not as_rows:
            picked, amounts, in_doubt = room.picked, room.amounts, np.uint64(0)
            for at in range(lo, hi):  # without a branch, which would be mispredicted
                j, value = partners.other[at], partners.value[at]
                block = sole[np.uint32(j)]
                rows[target + later, np.uint32(max(block, 0))] += value * np.float32(block >= 0)
                picked[in_doubt], amounts[in_doubt] = j, value
                in_doubt += np.uint64(block < 0)
            lo, hi = np.uint64(0), in_doubt
        if hi > lo:
            add_rows(
                rows, target + later, tau, picked, amounts, int(np.int64(lo)), int(np.int64(hi))
            )
    summed = target + 1 if all_of_them else target
    room.ends[source + 1] = list_outside(rows, summed, -_TRACE, _TRACE, room.met, room.ends[source])


@routine
def _shift(layout: Layout, table: _Table, i: int, count: int, sign: int, room: _Room) -> None:
    """Add node i's shares to the running totals, or take them out."""
    views, cells, k = len(layout.weight), layout.base.shape[2], len(room.held)
    for channel in range(table.channels):
        for view in range(views):
            which, weight = channel * views + view, sign * layout.weight[views - 1 - view, i]
            for at in range(np.uint64(count)):
                block = np.uint32(room.held[at])
                room.picked[at] = (views + which) * k + block
                room.amounts[at] = weight * room.rows[_SHARES, block]
            change = table.pull + (table.channels * views + which) * cells + layout.cell[i]
            add_rows(table.rows, change, table.rows, room.picked, room.amounts, 0, count)


@routine
def _score(layout: Layout, table: _Table, i: int, sources: int, room: _Room) -> None:
    """Node i's log odds of each block, up to a constant."""
    views, cells, k = len(layout.weight), layout.base.shape[2], len(room.held)
    for source in range(sources):
        weight = np.float32(1) if source < views else layout.weight[source - views, i]
        for at in range(np.uint64(room.ends[source]), np.uint64(room.ends[source + 1])):
            block = np.uint32(room.met[at])
            room.picked[at] = source * k + block
            room.amounts[at] = weight * room.rows[_PARTNERS + 2 * source + 1, block]
    count, row = room.ends[sources], table.pull
    for _ in range(2):
        for channel in range(table.channels):
            for view in range(views):
                for other in range(cells):
                    share = layout.base[view, channel, layout.cell[i], other]
                    room.picked[count], room.amounts[count] = row, layout.weight[view, i] * share
                    count, row = count + 1, row + 1
    copy_row(room.rows, _SCORES, table.bias, int(np.int64(table.bias_row[i])))
    add_rows(room.rows, _SCORES, table.rows, room.picked, room.amounts, 0, count)


@routine
def _discount_own_links(own_link: Floats, block: int, room: _Room) -> None:
    """Score a node's present block at the rates that it would have without the node's link.

    Between small blocks, a link is otherwise its own evidence, and holds the node where it is.
    """
    change = np.float32(0)
    for view in range(len(own_link)):
        for at in range(np.uint64(room.ends[view]), np.uint64(room.ends[view + 1])):
            other = np.uint32(room.met[at])
            is_single = room.rows[_PARTNERS + 2 * view + 1, other] == 1
            change += own_link[view, block, other] * np.float32(is_single)
    room.rows[_SCORES, block] += change


@routine
def _choose(rows: Floats, floor: float, only_one: bool, held: Ints) -> int:
    """List the blocks that get a share, and count them. Their scores become the shares."""
    top = largest_in_row(rows, _SCORES)
    held[0] = 0  # in case no score is a number
    least = max(top + floor, 0.5 * IMPOSSIBLE)
    count = list_outside(rows, _SCORES, 2 * IMPOSSIBLE, least, held, 0)
    if count <= 1 or only_one:
        rows[_SCORES, held[0]] = 1.0
        return 1
    scores, total = rows[_SCORES], np.float32(0)
    for at in range(count):
        block = np.uint32(held[at])
        scores[block] = math.exp(scores[block] - top)
        total += scores[block]
    for at in range(count):
        scores[np.uint32(held[at])] /= total
    return count


@routine
def _draw(rows: Floats, held: Ints, count: int, uniform: float) -> int:
    """Give all of the node to one of the listed blocks, by their shares."""
    at, left = 0, uniform
    while at < count - 1 and left >= rows[_SCORES, held[at]]:
        at, left = at + 1, left - rows[_SCORES, held[at]]
    held[0], rows[_SCORES, held[at]] = held[at], 1.0
    return 1


@routine
def _add_node(layout: Layout, i: int, count: int, sources: int, room: _Room, sums: Sums) -> int:
    """Add node i, which has a share in the first `count` of `room.held`. Returns its `sole`."""
    views, cell, rows = len(layout.weight), np.uint32(layout.cell[i]), room.rows
    k, likeliest = len(room.held), room.held[0]
    for at in range(count):
        a = np.uint32(room.held[at])
        share = rows[_SHARES, a]
        sums.sizes[cell, a] += share
        if count > 1:
            sums.entropy[i] -= share * math.log(share)
            likeliest = room.held[at] if share > rows[_SHARES, likeliest] else likeliest
        for view in range(views):
            sums.totals[view, cell, a] += np.float64(share) * layout.weight[view, i]
    for source in range(sources + views):
        if source < sources:
            table, row, listed = source, _PARTNERS + 2 * source, room.met
            lo, hi = room.ends[source], room.ends[source + 1]
            factor = 1.0 if source < views else layout.weight[source - views, i]
            # Exceptions of both signs may cancel, which keeps their block off the list.
            is_sparse = source < views and (hi - lo) * _SPARSE < k
        else:  # products of the totals count the pair (i, i); each view takes back half of it
            table, row, listed, lo, hi = source - sources + views, _SHARES, room.held, 0, count
            factor = -0.5 * layout.base[0, 0, cell, cell] * layout.weight[0, i]
            factor *= layout.weight[views - 1, i]
            is_sparse = count * _SPARSE < k
        for at in range(count if factor else 0):
            a = np.uint32(room.held[at])
            target, amount = sums.pairs[table, a], factor * rows[_SHARES, a]
            if is_sparse:
                for entry in range(np.uint64(lo), np.uint64(hi)):
                    target[np.uint32(listed[entry])] += amount * rows[row, np.uint32(listed[entry])]
            else:
                add_scaled(target, rows[row], amount)
    is_sure = count == 1 and rows[_SHARES, likeliest] == 1
    return int(likeliest if is_sure else ~likeliest)
