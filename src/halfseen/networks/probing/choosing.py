"""The next batch of pairs to test."""

from typing import Any, Literal

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.parallel import serial_blas
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.links.predictor import LinkPredictor
from halfseen.networks.model import NetworkModel
from halfseen.networks.probing.informative import at_random, informative_pairs, working_model
from halfseen.networks.probing.latent import LatentSpace

Goal = Literal["links", "blocks"]
MAX_BATCH = 1_000_000
_FEW_TESTED = 0.25  # the share of pairs below which the latent-space model finds more links
_MOST_TESTS_TO_SAMPLE = 5_000_000


def probe(
    graph: Graph,
    batch: int,
    *,
    goal: Goal = "links",
    per_node: int | None = None,
    k: int | None = None,
    random_state: int = 0,
) -> pl.DataFrame:
    """The untested pairs to test next: `source, target, probability`.

    goal: "links" to find the most links, or "blocks" to learn the groups fastest.
    per_node: the most pairs of the batch that one node may be in.
    k: for "blocks", their number if it is known.
    """
    i, j, probability = next_pairs(graph, batch, goal, per_node, k, random_state)
    return graph.oriented_frame(i, j).with_columns(probability=probability)


def next_pairs(
    graph: Graph, batch: int, goal: Goal, per_node: int | None, k: int | None, seed: int
) -> tuple[Ints, Ints, Floats]:
    """`probe`, as node positions and probabilities."""
    if goal not in ("links", "blocks"):
        raise InputError(f"The goal is 'links' or 'blocks', not {goal!r}.")
    if not 1 <= batch <= MAX_BATCH or (per_node is not None and per_node < 1):
        raise InputError(f"The batch must be from 1 to {MAX_BATCH:,}, and a cap at least 1.")
    if not (graph.n_unobserved or graph.open_world) or not graph.candidates.size:
        raise InputError("Every pair has been tested. To rehearse on this network, say --replay.")
    rng, pairs = np.random.default_rng([seed, graph.observed.size]), graph.candidates
    if not graph.n_links:  # nothing to go by yet
        i, j = at_random(graph, batch * (10 if per_node else 1), rng)
        kept = _within_cap(i, j, batch, per_node)
        return i[kept], j[kept], np.full(len(kept), 1 / (graph.observed.size + 2))
    graph = graph.for_learning()
    blocks = working_model(graph, k, seed) if goal == "blocks" else None
    model = blocks or _link_model(graph, seed)
    ranked: Any
    for reach in (8, 64) if per_node else (1,):
        with serial_blas():
            count = min(reach * batch, pairs.size, 4 * MAX_BATCH)
            ranked = (
                informative_pairs(blocks, count, rng) if blocks else model.best_pairs(count)[:2]
            )
        i, j = ranked
        if len(kept := _within_cap(i, j, batch, per_node)) == batch:
            break
    else:  # the best pairs crowd on a few nodes; the rest of the batch comes from a wide sample
        more = at_random(graph, 20 * batch, rng)
        order = np.argsort(-model.probabilities(*more), kind="stable")
        i, j = np.append(i, more[0][order]), np.append(j, more[1][order])
        first = np.sort(np.unique(sparse.pair_keys(i, j, pairs.n, True), return_index=True)[1])
        kept = first[_within_cap(i[first], j[first], batch, per_node)]
    return i[kept], j[kept], model.probabilities(i[kept], j[kept])


def _link_model(graph: Graph, seed: int) -> NetworkModel:
    if graph.observed.size <= min(_FEW_TESTED * graph.possible.size, _MOST_TESTS_TO_SAMPLE):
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
