"""Networks drawn from a block model, with the truth that they were drawn from."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import SECOND_SIDE, possible_pairs
from halfseen.networks.graph.nodes import Nodes
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.io.partial_graph import PartialGraph


class Planted(NamedTuple):
    graph: PartialGraph  # what the sampling design lets one see
    labels: Ints
    complete: PartialGraph


def simulate_blocks(
    n: int,
    connectivity: Any,
    proportions: Any = None,
    *,
    weights: Any = None,
    directed: bool = False,
    second_side: Any = None,
    counts: bool = False,
    sampling: Any = None,
    random_state: int = 0,
) -> Planted:
    """Draw n nodes into blocks, then link i and j with probability connectivity[block i, block j].

    The time taken is linear in the number of links.

    Parameters
    ----------
    n : int
        The number of nodes.
    connectivity : array of shape (k, k)
        The probability of a link between two blocks. It is symmetric unless `directed`.
    proportions : array of shape (k,), optional
        Each block's share of the nodes. By default the shares are equal.
    weights : array of shape (n,), optional
        For degree correction: a pair's rate is multiplied by the weights of both its ends.
    directed : bool
        Whether to draw each direction of a pair on its own.
    second_side : array of shape (k,), optional
        For a bipartite network, which blocks are on the second side.
    counts : bool
        Whether to draw Poisson counts, with `connectivity` as their means.
    sampling : Design, optional
        A design from `halfseen.networks.designs`, which decides what is observed.
    random_state : int
        The same seed gives the same network.

    Returns
    -------
    graph : PartialGraph
        What the sampling design lets one see.
    labels : array of shape (n,)
        Each node's true block.
    complete : PartialGraph
        The network with every pair observed.

    Examples
    --------
    >>> half = hs.networks.designs.Dyad(0.5)
    >>> graph, labels, complete = hs.simulate_blocks(100, [[0.5, 0.1], [0.1, 0.5]], sampling=half)
    >>> graph.n_nodes, complete.n_unobserved
    (100, 0)
    """
    rates = np.atleast_2d(np.asarray(connectivity, float))
    k = len(rates)
    shares = np.ones(k) if proportions is None else np.asarray(proportions, float)
    if (
        rates.shape != (k, k)
        or shares.shape != (k,)
        or not (directed or np.allclose(rates, rates.T))
    ):
        raise InputError(
            "connectivity must be k × k, symmetric unless directed, with k proportions."
        )
    if n < 2 or not (rates >= 0).all() or (shares < 0).any() or (not counts and rates.max() > 1):
        raise InputError("n must be at least 2, and probabilities between 0 and 1.")
    rng = np.random.default_rng(random_state)
    labels = rng.choice(k, n, p=shares / shares.sum())
    side = None
    if second_side is not None:
        block_side = np.asarray(second_side, bool)
        rates, side = np.where(block_side[:, None] != block_side, rates, 0), block_side[labels]
    weights = np.ones(n) if weights is None else np.asarray(weights, float)
    keys, values = _draw(labels, rates, weights, directed, counts, rng)
    classes = (
        np.zeros(n, np.int32) if side is None else np.where(side, SECOND_SIDE, 0).astype(np.int32)
    )
    none = sparse.from_keys(keys[:0], n, directed)
    complete = PartialGraph(
        Nodes(pl.Series("node", np.arange(n)), side),
        sparse.from_keys(keys, n, directed, values),
        PairSet(classes, possible_pairs(side is not None), none, directed),
        counts=counts,
    )
    seen = complete if sampling is None else sampling.simulate(complete, labels, rng)
    return Planted(seen, labels, complete)


def _draw(
    labels: Ints, rates: Floats, weights: Floats, directed: bool, counts: bool, rng: Any
) -> tuple[Ints, Any]:
    """Links between groups of nodes alike in block and weight, thinned to each pair's own rate."""
    n = len(labels)
    level = np.ceil(np.log2(np.maximum(weights, 1e-9))).astype(int)
    group = np.unique(labels * 200 + level + 100, return_inverse=True)[1]
    members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    heaviest = [weights[nodes].max() for nodes in members]
    keys, values = [np.empty(0, np.int64)], [np.empty(0)]
    for a, left in enumerate(members):
        for b, right in enumerate(members):
            if b < a and not directed:
                continue
            rate = rates[labels[left[0]], labels[right[0]]]
            ceiling = min(1.0, rate * heaviest[a] * heaviest[b])
            cells = len(left) * len(right)
            at = rng.choice(cells, rng.binomial(cells, ceiling), replace=False, shuffle=False)
            i, j = left[at // len(right)], right[at % len(right)]
            once = (i != j) if directed or a != b else (i < j)
            i, j = i[once], j[once]
            mean = rate * weights[i] * weights[j]
            keep = rng.random(len(i)) * ceiling < (-np.expm1(-mean) if counts else mean)
            keys.append(sparse.pair_keys(i[keep], j[keep], n, directed))
            if counts:  # a Poisson count, given one event: the first, and those after it
                first = -np.log1p(rng.random(keep.sum()) * np.expm1(-mean[keep]))
                values.append(1.0 + rng.poisson(mean[keep] - first))
    joined = np.concatenate(keys)
    if not counts:
        return np.sort(joined), 1.0
    order = np.argsort(joined)
    return joined[order], np.concatenate(values)[order]
