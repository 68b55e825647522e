"""The smallest way to hold a graph's observed pairs, and a graph as plain arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from halfseen.core.arrays import Mask
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import SECOND_SIDE, UNSAMPLED, Graph
from halfseen.networks.graph.covariates import Covariates
from halfseen.networks.graph.nodes import Nodes
from halfseen.networks.graph.pairs import PairSet

_FEWEST_UNSAMPLED = 5  # below this, a complete gap may be chance


def sampled_by_node(graph: Graph, sampled: Mask) -> PairSet:
    """The pairs seen when the `sampled` nodes are surveyed."""
    classes = (graph.observed.classes & SECOND_SIDE) + UNSAMPLED * ~sampled
    asked = (np.arange(4) & UNSAMPLED) == 0
    base = graph.possible.base * (asked[:, None] | asked)
    return replace(graph.possible, classes=classes.astype(np.int32), base=base)


def in_smallest_form(graph: Graph) -> Graph:
    """The same graph, listing the observed pairs, the unobserved ones or only sampled nodes."""
    if graph.sampled is not None or not graph.n_unobserved:
        return graph
    gaps = graph.unobserved
    sampled = gaps.degrees + gaps.reversed.degrees == 0
    by_node = sampled_by_node(graph, sampled)
    if (~sampled).sum() >= _FEWEST_UNSAMPLED and by_node.size == graph.observed.size:
        return replace(graph, observed=by_node)
    lists_gaps = bool(graph.observed.base.any())
    if lists_gaps == (graph.n_unobserved <= graph.observed.size):
        return graph
    if lists_gaps:
        listed = graph.pair_matrix(*graph.observed.members())
        observed = replace(graph.observed, base=0 * gaps.base, exceptions=listed)
    else:
        observed = graph.possible.without(graph.pair_matrix(*gaps.members()))
    return replace(graph, observed=observed)


def graph_to_arrays(graph: Graph) -> tuple[dict[str, Any], dict[str, Any]]:
    covariates = graph.covariates
    meta = {
        "nodes": graph.nodes.to_list(),
        "numbers": list(covariates.numbers),
        "categories": list(covariates.categories),
        **{key: getattr(graph, key) for key in ("directed", "bipartite", "open_world", "counts")},
        "remarks": graph.remarks,
    }
    arrays = {
        "classes": graph.observed.classes,
        "base": graph.observed.base,
        "numbers": np.array(list(covariates.numbers.values())),
        "categories": np.array(list(covariates.categories.values())),
    }
    for name, matrix in (("links", graph.links), ("exceptions", graph.observed.exceptions)):
        arrays |= {
            f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")
        }
    return meta, arrays


def graph_from_arrays(meta: dict[str, Any], arrays: dict[str, Any]) -> Graph:
    """Raises KeyError or ValueError if they don't describe a graph."""
    n, classes = len(meta["nodes"]), arrays["classes"].astype(np.int32)
    links, exceptions = (
        csr_array(tuple(arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr")), (n, n))
        for name in ("links", "exceptions")
    )
    for matrix in (links, exceptions):
        matrix.check_format()  # the kernels trust every index
    if classes.shape != (n,) or (classes & ~3).any() or arrays["base"].shape != (4, 4):
        raise ValueError("its node classes are wrong")
    second_side = (classes & SECOND_SIDE) > 0 if meta["bipartite"] else None
    return Graph(
        Nodes(pl.Series("node", meta["nodes"]), second_side),
        sparse.tidy(links),
        PairSet(classes, arrays["base"], sparse.tidy(exceptions), meta["directed"]),
        meta["open_world"],
        meta["counts"],
        Covariates(
            *(dict(zip(meta[key], arrays[key], strict=True)) for key in ("numbers", "categories"))
        ),
        meta["remarks"],
    )
