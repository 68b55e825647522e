"""A probing campaign played on a network whose pairs are known, beside random testing."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import comb

from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError
from halfseen.core.notes import track
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.sparse import tidy
from halfseen.networks.probing.choosing import Goal, next_pairs
from halfseen.networks.probing.informative import at_random

MAX_ROUNDS = 1000
_MOST_TESTS = 20_000_000


def replay_probe(
    graph: Graph,
    batch: int,
    *,
    rounds: int = 10,
    start: float = 0.05,
    goal: Goal = "links",
    per_node: int | None = None,
    k: int | None = None,
    random_state: int = 0,
) -> pl.DataFrame:
    """From a random `start` share of the pairs, test `rounds` batches.

    Returns `round, tests, found, random`.
    `found` and `random` count links or, for the goal "blocks", give the adjusted Rand index with
    the blocks of the whole network. A pair that the network leaves unobserved counts as no link.
    """
    if not 0 <= start < 1 or not 1 <= rounds <= MAX_ROUNDS:
        raise InputError(
            f"The start must be a share below 1, and the rounds from 1 to {MAX_ROUNDS}."
        )
    if start * graph.possible.size + rounds * batch > _MOST_TESTS:
        raise InputError(f"That replays over {_MOST_TESTS:,} tests. Lower --start or --batch.")
    graph.require_links()
    rng, whole = np.random.default_rng(random_state), replace(graph, observed=graph.possible)
    truth = BlockModel(k=k, random_state=random_state).fit(graph) if goal == "blocks" else None

    def testing(seen: Graph | None, i: Ints, j: Ints) -> Graph:
        listed = whole.pair_matrix(i, j) + (seen.observed.exceptions if seen else 0)
        return whole.seeing(
            replace(whole.possible, base=0 * whole.possible.base, exceptions=tidy(listed))
        )

    def progress(seen: Graph) -> float:
        if truth is None or not seen.n_links:
            return seen.n_links - first.n_links
        model = BlockModel(k=truth.k_, sampling="dyad", random_state=random_state).fit(seen)
        return rand_index(truth.labels_, model.labels_)

    first = ours = random = testing(None, *whole.possible.sample(start, rng))
    rows = [(0, 0, *[progress(first)] * 2)]
    for number in track(range(1, rounds + 1), "Replaying rounds"):
        if not ours.n_unobserved:
            break
        i, j, _ = next_pairs(ours, batch, goal, per_node, k, random_state)
        ours, random = testing(ours, i, j), testing(random, *at_random(random, len(i), rng))
        rows.append((number, rows[-1][1] + len(i), progress(ours), progress(random)))
    kind = pl.Float64 if truth else pl.Int64
    return pl.DataFrame(
        rows, {"round": pl.Int64, "tests": pl.Int64, "found": kind, "random": kind}, orient="row"
    )


def rand_index(one: Ints, other: Ints) -> float:
    """Adjusted. scikit-learn's takes longer to import than a small replay takes to run."""
    together = comb(np.bincount(one * (other.max() + 1) + other), 2).sum()
    in_one, in_other = (comb(np.bincount(labels), 2).sum() for labels in (one, other))
    by_chance = in_one * in_other / comb(len(one), 2)
    best = (in_one + in_other) / 2
    return float((together - by_chance) / (best - by_chance)) if best > by_chance else 1.0
