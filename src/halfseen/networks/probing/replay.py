"""A probing campaign played on a network whose pairs are known, beside random testing."""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import comb

from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError
from halfseen.core.notes import track
from halfseen.core.options import option
from halfseen.core.parallel import run_tasks
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.drawing.overlay import NO_PAIRS, Pairs
from halfseen.networks.graph.base import SECOND_SIDE, Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import tidy
from halfseen.networks.probing.choosing import Goal, next_batch, note_unused
from halfseen.networks.probing.informative import at_random
from halfseen.networks.probing.results import Rehearsal
from halfseen.report.reportable import ResultTable

MAX_ROUNDS = 1000
_MOST_TESTS = 20_000_000  # each is stored, and read again in every round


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
) -> ResultTable:
    """Rehearse a campaign of tests on a network that is known, beside random testing.

    Parameters
    ----------
    graph : PartialGraph
        The known network. Pairs that it leaves unobserved are never tested.
    batch : int
        How many pairs to test in each round.
    rounds : int
        In a replay, how many batches to test.
    start : float
        In a replay, the share of the known pairs that is tested at random beforehand.
    goal, per_node, k
        As for `probe`.
    random_state : int
        The same seed gives the same campaign.

    Returns
    -------
    polars.DataFrame
        `round, tests, found, random`. The last two count the links found so far or, for the goal
        "blocks", give the adjusted Rand index with the blocks of the whole network. The frame also
        has `summary`, `plot()` and `report(path)`.

    Examples
    --------
    >>> _, whole = hs.networks.examples.les_miserables()
    >>> last = hs.replay_probe(whole, batch=30, rounds=5).row(-1, named=True)
    >>> last["tests"], last["found"] > last["random"]
    (150, True)
    """
    if not 0 <= start < 1 or not 1 <= rounds <= MAX_ROUNDS:
        raise InputError(
            f"The start must be a share below 1, and the rounds from 1 to {MAX_ROUNDS}."
        )
    if start * graph.observed.size + rounds * batch > _MOST_TESTS:
        raise InputError(
            f"That replays over {_MOST_TESTS:,} tests. "
            f"Lower {option('start')} or {option('batch')}."
        )
    graph.require_links()
    rng = np.random.default_rng(random_state)
    quick_model = partial(BlockModel, restarts=0, random_state=random_state)
    truth = quick_model(k=k).fit(graph) if goal == "blocks" else None
    # How the known network was sampled has no bearing on the campaign.
    possible = replace(graph.possible, classes=graph.possible.classes & SECOND_SIDE)
    whole = replace(graph, observed=possible, marked=None)

    def testing(seen: Graph | None, i: Ints, j: Ints) -> Graph:
        listed = whole.pair_matrix(i, j) + (seen.observed.exceptions if seen else 0)
        return whole.seeing(replace(possible, base=0 * possible.base, exceptions=tidy(listed)))

    def testable(seen: Graph) -> PairSet:
        return graph.observed.without(seen.observed.exceptions)

    def progress(*campaigns: Graph) -> list[float]:
        if truth is None:
            return [seen.n_links - first.n_links for seen in campaigns]
        learn = partial(_agreement, quick_model(k=truth.k_, sampling="dyad"), truth.labels_)
        return run_tasks(learn, campaigns, "Fitting blocks")

    first = ours = random = testing(None, *graph.observed.sample(start, rng))
    note_unused(first, goal)
    rows = [(0, 0, *progress(first) * 2)]
    batches = [NO_PAIRS]
    for number in track(range(1, rounds + 1), "Replaying rounds"):
        if not (left := testable(ours)).size:
            break
        batches.append(next_batch(ours, batch, goal, per_node, k, random_state, left).pairs)
        i, j, _ = batches[-1]
        ours = testing(ours, i, j)
        random = testing(random, *at_random(testable(random), len(i), rng))
        rows.append((number, rows[-1][1] + len(i), *progress(ours, random)))
    kind = pl.Float64 if truth else pl.Int64
    table = pl.DataFrame(
        rows, {"round": pl.Int64, "tests": pl.Int64, "found": kind, "random": kind}, orient="row"
    )
    i, j, probability = map(np.concatenate, zip(*batches, strict=True))
    hit = graph.has_link(i, j)
    found, blocks = Pairs(i[hit], j[hit], probability[hit]), truth.labels_ if truth else None
    return ResultTable(table, Rehearsal(graph, goal, table, found, blocks))


def _agreement(model: BlockModel, labels: Ints, seen: Graph) -> float:
    """The Rand index between the labels and the blocks that these results show."""
    return rand_index(labels, copy(model).fit(seen).labels_) if seen.n_links else 0.0


def rand_index(one: Ints, other: Ints) -> float:
    """Adjusted. scikit-learn's takes longer to import than a small replay takes to run."""
    together = comb(np.bincount(one * (other.max() + 1) + other), 2).sum()
    in_one, in_other = (comb(np.bincount(labels), 2).sum() for labels in (one, other))
    by_chance = in_one * in_other / comb(len(one), 2)
    best = (in_one + in_other) / 2
    return float((together - by_chance) / (best - by_chance)) if best > by_chance else 1.0
