"""The next batch of pairs to test."""

from dataclasses import replace
from typing import Literal

import numpy as np

from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.core.options import on_command_line, option
from halfseen.core.parallel import serial_blas
from halfseen.networks.drawing.overlay import Pairs
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.links.predictor import LinkPredictor
from halfseen.networks.lowrank.objective import check_settings
from halfseen.networks.model import NetworkModel
from halfseen.networks.partitions.search import largest_first
from halfseen.networks.probing.informative import at_random, informative_pairs
from halfseen.networks.probing.latent import LatentSpace
from halfseen.networks.probing.results import Batch
from halfseen.networks.probing.working import WorkingBlocks
from halfseen.report.reportable import ResultTable

Goal = Literal["links", "blocks"]
MAX_BATCH = 1_000_000
_MOST_RANKED = 4 * MAX_BATCH
# Below this share of tested pairs, the latent-space model finds more links than the predictor.
_FEW_TESTED = 0.25
# With more tests than this, the latent-space model takes too long.
_MOST_TESTS_TO_SAMPLE = 5_000_000
# Under a cap on each node, this many candidates are ranked for each pair of the batch; then more.
_CANDIDATES_UNDER_A_CAP = 8, 64


def probe(
    graph: Graph,
    batch: int,
    *,
    goal: Goal = "links",
    per_node: int | None = None,
    k: int | None = None,
    random_state: int = 0,
) -> ResultTable:
    """Choose the untested pairs to test next.

    Parameters
    ----------
    graph : PartialGraph
        The results so far.
    batch : int
        How many pairs to choose.
    goal : {"links", "blocks"}
        Find the most links, or learn the blocks fastest.
    per_node : int, optional
        The most pairs of the batch that one node may be in.
    k : int, optional
        For the goal blocks, their number if you know it.
    random_state : int
        The same seed gives the same batch.

    Returns
    -------
    polars.DataFrame
        `source, target, probability`, the best first. The frame also has `summary`, `plot()` and
        `report(path)`.

    Examples
    --------
    >>> graph, _ = hs.networks.examples.les_miserables(hide=0.8)
    >>> hs.probe(graph, batch=10, per_node=3).shape
    (10, 3)
    """
    chosen = next_batch(graph, batch, goal, per_node, k, random_state)
    note_unused(graph, goal)
    if chosen.table.height < batch:
        note(f"Only {chosen.table.height:,} pairs could be chosen.")
    return ResultTable(chosen.table, chosen)


def next_batch(
    graph: Graph,
    batch: int,
    goal: Goal,
    per_node: int | None,
    k: int | None,
    seed: int,
    testable: PairSet | None = None,
) -> Batch:
    """`testable` holds the candidates that may be chosen, if not all of them may."""
    if goal not in ("links", "blocks"):
        raise InputError(f"The goal is 'links' or 'blocks', not {goal!r}.")
    check_settings({}, {"batch": batch, "per_node": per_node})
    if batch > MAX_BATCH:
        raise InputError(f"{option('batch')} must be from 1 to {MAX_BATCH:,}, not {batch:,}.")
    if not (graph.n_unobserved or graph.open_world) or not graph.candidates.size:
        rehearse = option("replay") if on_command_line() else "replay_probe"
        raise InputError(
            f"Every pair has been tested. To rehearse on this network, use {rehearse}."
        )
    rng = np.random.default_rng([seed, graph.observed.size])
    allowed = testable or graph.candidates
    if not graph.n_links:  # nothing to go by yet
        i, j = at_random(allowed, batch * (10 if per_node else 1), rng)
        kept = _within_cap(i, j, batch, per_node)
        by_succession = np.full(len(kept), 1 / (graph.observed.size + 2))
        return Batch(graph, goal, Pairs(i[kept], j[kept], by_succession))
    learned = graph.for_learning()
    if goal == "blocks":
        # Whether a pair is a link is all that a test tells, so counts play no part.
        linked = replace(learned, links=learned.adjacency, counts=False)
        model: NetworkModel = WorkingBlocks(k=k, random_state=seed).fit(linked)
    else:
        model = _link_model(learned, seed)
    blocks = model.fit_ if isinstance(model, WorkingBlocks) else None

    def ranked(count: int) -> tuple[Ints, Ints]:
        count = min(count, allowed.size, _MOST_RANKED)
        with serial_blas():
            if blocks:
                return informative_pairs(allowed, blocks, count, rng)
            return _likeliest(model, allowed, count)

    for candidates in _CANDIDATES_UNDER_A_CAP if per_node else (1,):
        i, j = ranked(candidates * batch)
        if len(kept := _within_cap(i, j, batch, per_node)) == batch:
            break
    else:  # the best pairs crowd on a few nodes; the rest of the batch comes from a wide sample
        more = at_random(allowed, 20 * batch, rng)
        order = np.argsort(-model.probabilities(*more), kind="stable")
        i, j = np.append(i, more[0][order]), np.append(j, more[1][order])
        keys = sparse.pair_keys(i, j, graph.n_nodes, True)
        first = np.sort(np.unique(keys, return_index=True)[1])
        kept = first[_within_cap(i[first], j[first], batch, per_node)]
    pairs = Pairs(i[kept], j[kept], model.probabilities(i[kept], j[kept]))
    return Batch(graph, goal, pairs, largest_first(blocks.labels) if blocks else None)


def _likeliest(model: NetworkModel, allowed: PairSet, count: int) -> tuple[Ints, Ints]:
    """The model ranks all its candidates, so it is asked for more until enough are allowed."""
    asked, most = count, min(model.graph_.candidates.size, _MOST_RANKED)
    while True:
        i, j, _ = model.best_pairs(asked)
        kept = np.flatnonzero(allowed.contains(i, j))[:count]
        if len(kept) == count or len(i) < asked or asked >= most:
            return i[kept], j[kept]
        asked = min(4 * asked, most)


def _is_early(graph: Graph) -> bool:
    return graph.observed.size <= min(_FEW_TESTED * graph.possible.size, _MOST_TESTS_TO_SAMPLE)


def note_unused(graph: Graph, goal: Goal) -> None:
    """Only the link predictor reads side data, so say when another model chooses."""
    described = graph.covariates.names or graph.features is not None or graph.text is not None
    if not (described or graph.similarities):
        return
    if goal == "blocks":
        note(
            "What is known of the nodes played no part: blocks are learned from the results alone."
        )
    elif _is_early(graph.for_learning()):
        note("What is known of the nodes plays no part until a quarter of the pairs are tested.")


def _link_model(graph: Graph, seed: int) -> NetworkModel:
    if _is_early(graph):
        return LatentSpace(random_state=seed).fit(graph)
    # Pairs that were chosen from earlier results are missing at random, whatever they look like.
    return LinkPredictor(
        sampling="dyad" if graph.sampled is None else "node", random_state=seed
    ).fit(graph)


def _within_cap(i: Ints, j: Ints, batch: int, cap: int | None) -> Ints:
    """The first `batch` pairs, passing over those that would put a node above the cap."""
    if cap is None:
        return np.arange(min(batch, len(i)))
    used: dict[int, int] = {}
    kept: list[int] = []
    for at, (a, b) in enumerate(zip(i.tolist(), j.tolist(), strict=True)):
        if len(kept) < batch and max(used.get(a, 0), used.get(b, 0)) < cap:
            used[a], used[b] = used.get(a, 0) + 1, used.get(b, 0) + 1
            kept.append(at)
    return np.array(kept, int)
