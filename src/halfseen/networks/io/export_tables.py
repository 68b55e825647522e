"""A network and its results as a table of nodes and a table of edges, ready to be written."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.networks.drawing import palette
from halfseen.networks.drawing.layout import HEIGHT, WIDTH, lay_out, node_areas
from halfseen.networks.drawing.overlay import Overlay, Pairs, display_names
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph

# Gephi or Cytoscape would take a column with one of these titles for a name, a place or a colour.
_RESERVED = {"id", "name", "shared name", "selected", "label", "size", "color", "viz"}
_RESERVED |= {"x", "y", "z", "xpos", "ypos", "r", "g", "b"}
# The radius of a middling node, in the units of an exported layout. It is Gephi's default size.
_USUAL_SIZE = 10.0
_GROUP_TITLES = ("community", "block", "group")


class Tables(NamedTuple):
    """The nodes are in the network's order, and the edges refer to them by position."""

    graph: Graph
    nodes: pl.DataFrame  # what is known of each node
    looks: pl.DataFrame  # x, y, size, r, g, b; no columns if no layout was asked for
    i: Ints
    j: Ints
    edges: pl.DataFrame  # what is known of each edge

    @property
    def ids(self) -> pl.Series:
        """The nodes' names, with the side in front if the two sides have a name in common."""
        names, side = self.graph.nodes, self.graph.names.second_side
        if side is None or not names.is_duplicated().any():
            return names
        return pl.Series(np.where(side, "target:", "source:")) + names.cast(pl.String)


def tabulate(graph: Graph, results: Iterable[Any], layout: bool) -> Tables:
    """Each result is a fitted model, a result, an overlay, or a frame of nodes or pairs."""
    overlays = [_overlay_of(graph, result) for result in results]
    grouped = next((one for one in overlays if one.groups is not None), Overlay(graph))
    looks = _looks(replace(grouped, graph=graph)) if layout else pl.DataFrame()
    return Tables(graph, _node_table(graph, overlays), looks, *_edge_table(graph, overlays))


def _overlay_of(graph: Graph, result: Any) -> Overlay:
    result = getattr(result, "details", result)
    if isinstance(result, pl.DataFrame):
        return _overlay_of_frame(graph, result)
    overlay = result._overlay() if hasattr(result, "_overlay") else result
    if not isinstance(overlay, Overlay):
        raise InputError(
            f"A {type(result).__name__} can't be added to a network. Give a fitted network model, "
            "its result, or a polars frame of nodes or of pairs."
        )
    if not overlay.graph.nodes.equals(graph.nodes):
        raise InputError(f"This {type(result).__name__} comes from a network with other nodes.")
    return overlay


def _overlay_of_frame(graph: Graph, frame: pl.DataFrame) -> Overlay:
    if {"source", "target"} <= set(frame.columns):
        i, j = graph.names.locate(frame["source"], frame["target"], lambda row: f"Row {row + 1}")
        chance = frame.get_column("probability", default=pl.Series(np.full(len(i), np.nan)))
        return Overlay(graph, predicted=Pairs(i, j, chance.cast(pl.Float64).to_numpy()))
    if "node" not in frame.columns:
        raise InputError(
            "A frame needs a column `node`, or the columns `source` and `target`. This one has "
            f"{listing(frame.columns)}."
        )
    at = graph.names.find(frame["node"])
    if "side" in frame.columns:
        is_target = (frame["side"].cast(pl.String) == "target").fill_null(False).to_numpy()
        at = np.where(is_target, graph.names.find(frame["node"], as_target=True), at)
    if (at < 0).any():
        raise InputError(f"The network has no node {listing(frame['node'].filter(at < 0), 3)}.")
    if len(np.unique(at)) < len(at):
        raise InputError("The frame has several rows for one node. Keep one row for each.")
    rows = pl.Series(np.full(graph.n_nodes, -1)).scatter(at, np.arange(len(at))).replace(-1, None)
    values = {column.name: column.gather(rows) for column in frame.drop("node")}
    for title in _GROUP_TITLES:
        column = values.get(title)
        if column is not None and column.dtype.is_integer() and not column.has_nulls():
            groups = np.unique(column.to_numpy(), return_inverse=True)[1]
            return Overlay(graph, groups, title, node_values=values)
    return Overlay(graph, node_values=values)


def _node_table(graph: Graph, overlays: Sequence[Overlay]) -> pl.DataFrame:
    columns = {"label": display_names(graph), "degree": pl.Series(graph.degrees, dtype=pl.Int64)}

    def add(title: str, values: Any) -> None:
        """Nothing is overwritten: a title that is taken gets a number."""
        column = _plain(pl.Series(values))
        if title in columns and column.equals(columns[title]):
            return
        taken, free, number = _RESERVED | {known.lower() for known in columns}, title, 1
        while free.lower() in taken:
            number += 1
            free = f"{title}_{number}"
        columns[free] = column

    if (side := graph.names.second_side) is not None:
        add("side", np.where(side, "target", "source"))
        add("bipartite", side.astype(int))  # networkx's own convention
    for overlay in overlays:
        if overlay.groups is not None and overlay.group_title not in overlay.node_values:
            add(overlay.group_title, overlay.groups)
        if len(overlay.outliers):
            add("outlier", np.isin(np.arange(graph.n_nodes), overlay.outliers))
        for title, values in overlay.node_values.items():
            add(title, values)
    if graph.sampled is not None:
        add("observed", graph.sampled)
    covariates = graph.covariates
    for title in covariates.names:
        if title in covariates.numbers:
            add(title, covariates.numbers[title])
        else:
            codes = pl.Series(covariates.categories[title]).replace(-1, None)
            add(title, pl.Series(covariates.levels[title]).gather(codes))
    return pl.DataFrame(columns)


def _plain(column: pl.Series) -> pl.Series:
    """One of the four types that every format has, with no value where there is no number."""
    if column.dtype.is_integer():
        return column.cast(pl.Int64)
    if column.dtype == pl.Float32:
        column = column.cast(pl.String).cast(pl.Float64)  # 0.1, and not 0.10000000149
    if column.dtype.is_numeric():
        column = column.cast(pl.Float64)
        return column.scatter(column.is_finite().not_().arg_true(), None)
    if column.dtype.is_nested():
        return pl.Series([None if cell is None else str(cell) for cell in column.to_list()])
    return column if column.dtype == pl.Boolean else column.cast(pl.String)


def _edge_table(graph: Graph, overlays: Sequence[Overlay]) -> tuple[Ints, Ints, pl.DataFrame]:
    """Links and negative ties, then the predicted pairs that are neither."""
    n, directed = graph.n_nodes, graph.directed
    weights = graph.links if graph.weights is None else graph.weights
    recorded = graph.links if graph.weights is None else sparse.tidy(graph.links + abs(weights))
    i, j, values = sparse.entries(recorded, directed)
    keys = sparse.pair_keys(i, j, n, directed)
    columns: dict[str, Any] = {}
    if graph.weights is not None:
        columns["weight"] = sparse.lookup(weights, i, j)
    if graph.counts:
        counts = values if graph.weights is None else sparse.lookup(graph.links, i, j)
        columns["count" if columns else "weight"] = counts
    edges = pl.DataFrame({"key": keys, **columns})
    marks = [
        pl.DataFrame(
            {
                "key": sparse.pair_keys(pairs.i, pairs.j, n, directed),
                mark: True,
                "probability": np.asarray(pairs.probability, float),
            }
        )
        for overlay in overlays
        for mark, pairs in (("predicted", overlay.predicted), ("doubtful", overlay.doubtful))
        if len(pairs.i)
    ]
    if marks:
        marked = pl.concat(marks, how="diagonal").unique("key", keep="first", maintain_order=True)
        edges = edges.join(marked, "key", how="full", coalesce=True, maintain_order="left_right")
        edges = edges.with_columns(pl.col(pl.Boolean).fill_null(False))
    i, j = np.divmod(edges["key"].to_numpy(), n)
    if (side := graph.names.second_side) is not None:
        i, j = np.where(side[i], j, i), np.where(side[i], i, j)
    return i, j, pl.DataFrame([_plain(column) for column in edges.drop("key")])


def _looks(overlay: Overlay) -> pl.DataFrame:
    graph = overlay.graph
    centres, radii = lay_out(
        graph.neighbours, overlay.membership, node_areas(graph.degrees), cover=0.08, largest=13
    )
    scale = _USUAL_SIZE / np.median(radii)
    centres = (centres - complex(WIDTH, HEIGHT) / 2) * scale
    red, green, blue = bytes_of(palette.group_colours(overlay))[overlay.membership].T
    place = {"x": centres.real, "y": centres.imag, "size": radii * scale}
    rounded = {title: values.round(1) for title, values in place.items()}
    return pl.DataFrame({**rounded, "r": red, "g": green, "b": blue})


def bytes_of(colours: Floats) -> Ints:
    """Channels from 0 to 255."""
    return np.asarray(np.round(255 * colours), np.int64)
