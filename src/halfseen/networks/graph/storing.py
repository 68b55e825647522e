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
from halfseen.networks.graph.side_data import Events, Features
from halfseen.networks.graph.sparse import Matrix

_FEWEST_UNSAMPLED = 5  # below this, a complete gap may be chance
_MATRIX_PARTS = ("data", "indices", "indptr")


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
    """A header and arrays for a saved file. Their keys are part of the files' formats."""
    covariates, events, features = graph.covariates, graph.events, graph.features
    meta = {
        "nodes": graph.nodes.to_list(),
        "numbers": list(covariates.numbers),
        "categories": list(covariates.categories),
        "levels": covariates.levels,
        "directed": graph.directed,
        "bipartite": graph.bipartite,
        "open_world": graph.open_world,
        "counts": graph.counts,
        "remarks": graph.remarks,
        "origin": graph.origin,
        "similarities": len(graph.similarities),
        "text": None if graph.text is None else graph.text.to_list(),
        "labels": None if graph.labels is None else graph.labels.to_list(),
    }
    arrays = {
        "classes": graph.observed.classes,
        "base": graph.observed.base,
        "numbers": np.array(list(covariates.numbers.values())),
        "categories": np.array(list(covariates.categories.values())),
    }
    matrices = {"links": graph.links, "exceptions": graph.observed.exceptions}
    matrices |= {f"similarity_{at}": values for at, values in enumerate(graph.similarities)}
    if graph.weights is not None:
        matrices["weights"] = graph.weights
    if features is not None:
        meta["features"], matrices["features"] = features.names.to_list(), features.values
    if events is not None:
        meta["dated"] = bool(events.dated)
        arrays |= {"event_ends": np.array([events.i, events.j]), "event_times": events.time}
        if events.weight is not None:
            arrays["event_weights"] = events.weight
    for name, matrix in matrices.items():
        arrays |= {f"{name}_{part}": getattr(matrix, part) for part in _MATRIX_PARTS}
    return meta, arrays


def graph_from_arrays(meta: dict[str, Any], arrays: dict[str, Any]) -> Graph:
    """Raises KeyError or ValueError if they don't describe a graph. Side data is optional."""
    n, classes = len(meta["nodes"]), arrays["classes"].astype(np.int32)
    if classes.shape != (n,) or (classes & ~3).any() or arrays["base"].shape != (4, 4):
        raise ValueError("its node classes are wrong")

    def matrix(name: str, columns: int = n) -> Matrix:
        found = csr_array(tuple(arrays[f"{name}_{part}"] for part in _MATRIX_PARTS), (n, columns))
        found.check_format()  # the kernels trust every index
        return sparse.tidy(found)

    def texts(name: str) -> pl.Series | None:
        if meta.get(name) is not None and len(meta[name]) != n:
            raise ValueError(f"its {name} don't fit its nodes")
        return None if meta.get(name) is None else pl.Series(name, meta[name], pl.String)

    features = None
    if "features" in meta:
        names = pl.Series("feature", meta["features"])
        features = Features(matrix("features", len(names)), names)
    second_side = (classes & SECOND_SIDE) > 0 if meta["bipartite"] else None
    return Graph(
        names=Nodes(pl.Series("node", meta["nodes"]), second_side),
        links=matrix("links"),
        observed=PairSet(classes, arrays["base"], matrix("exceptions"), meta["directed"]),
        open_world=meta["open_world"],
        counts=meta["counts"],
        covariates=Covariates(
            dict(zip(meta["numbers"], arrays["numbers"], strict=True)),
            dict(zip(meta["categories"], arrays["categories"], strict=True)),
            meta.get("levels", {}),
        ),
        remarks=meta["remarks"],
        weights=matrix("weights") if "weights_data" in arrays else None,
        events=_events(meta, arrays, n) if "event_ends" in arrays else None,
        features=features,
        similarities=tuple(matrix(f"similarity_{at}") for at in range(meta.get("similarities", 0))),
        text=texts("text"),
        labels=texts("labels"),
        origin=meta.get("origin", Graph.origin),
    )


def _events(meta: dict[str, Any], arrays: dict[str, Any], n: int) -> Events:
    ends, times = arrays["event_ends"], arrays["event_times"]
    if ends.shape != (2, len(times)) or ends.min() < 0 or ends.max() >= n:
        raise ValueError("its events don't fit its nodes")
    return Events(ends[0], ends[1], times, meta["dated"], arrays.get("event_weights"))
