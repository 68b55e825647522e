"""Why a pair was predicted, in words."""

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.graph.sparse import Matrix
from halfseen.networks.io.pair_lists import locate_pairs
from halfseen.networks.links.overlap import overlaps

_NAMED = 3


def explain(links: pl.DataFrame, blocks: BlockModel) -> pl.DataFrame:
    """The table of pairs with `shared_neighbours, source_block, target_block, reason` added."""
    graph = blocks.graph_
    i, j = locate_pairs(graph, links.select("source", "target"))
    shared = overlaps(graph.neighbours, graph.neighbours, np.ones(graph.n_nodes), i, j).astype(int)
    names = graph.nodes.cast(pl.String)
    weight, labels = blocks.weights_.astype(float), blocks.labels_
    sent, received = (
        np.bincount(labels, w, blocks.k_) / np.bincount(labels, None, blocks.k_).clip(1)
        for w in weight[[0, -1]]
    )
    rates = (blocks.observed_rates_ * np.outer(sent, received))[labels[i], labels[j]]
    reasons = []
    for a, b, rate in zip(i.tolist(), j.tolist(), rates, strict=True):
        parts = []
        if graph.directed and a in _row(graph.links, b):
            parts.append("the reverse link exists")
        common = np.intersect1d(
            _row(graph.neighbours, a), _row(graph.neighbours, b), assume_unique=True
        )
        if len(common):  # the least connected ones say the most
            telling = common[np.argsort(graph.degrees[common], kind="stable")[:_NAMED]]
            some = ", ".join(names[int(node)] for node in telling) + ", ..." * (
                len(common) > _NAMED
            )
            parts.append(f"{len(common)} shared neighbour{'s' * (len(common) > 1)} ({some})")
        else:
            parts.append(f"they have {graph.degrees[a]} and {graph.degrees[b]} neighbours")
        where = (
            f"both in block {labels[a]}"
            if labels[a] == labels[b]
            else f"blocks {labels[a]} and {labels[b]}"
        )
        how = f"{100 * min(rate, 1):.3g}% of pairs are linked"
        reasons.append("; ".join([*parts, f"{where}, where {how}"]))
    return links.with_columns(
        shared_neighbours=shared,
        source_block=labels[i],
        target_block=labels[j],
        reason=pl.Series(reasons, dtype=pl.String),
    )


def _row(matrix: Matrix, node: int) -> Ints:
    return np.asarray(matrix.indices[matrix.indptr[node] : matrix.indptr[node + 1]])
