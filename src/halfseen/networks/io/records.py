"""A graph file's nodes and edges, each with its attributes, to a listing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.networks.graph.nodes import names_from
from halfseen.networks.io.edge_values import with_values
from halfseen.networks.io.listing import Listing
from halfseen.networks.io.options import Options
from halfseen.tables import Table
from halfseen.tables.cells import column_names, parse_flags

Attributes = Mapping[Any, Any]

# How a node was drawn. A layout has seen every link, so it would also give hidden ones away.
_DRAWING = {"x", "y", "z", "r", "g", "b", "size", "color", "colour", "width", "height", "visible"}
_WEIGHTS = ("weight", "value")  # Gephi leaves out a weight of 1, and calls it `value` in GML


@dataclass
class Records:
    nodes: dict[Any, Attributes] = field(default_factory=dict)  # by id
    ends: list[tuple[Any, Any]] = field(default_factory=list)
    edges: list[Attributes] = field(default_factory=list)
    one_way: list[bool] = field(default_factory=list)

    def add_node(self, key: Any, attributes: Attributes) -> None:
        if key is None or key in self.nodes:
            raise ValueError("a node has no id" if key is None else f"two nodes have the id {key}")
        self.nodes[key] = attributes

    def add_edge(self, source: Any, target: Any, attributes: Attributes, one_way: bool) -> None:
        if source is None or target is None:
            raise ValueError(f"edge {len(self.ends) + 1} lacks an end")
        self.ends.append((source, target))
        self.edges.append(attributes)
        self.one_way.append(one_way)


def networkx_records(graph: Any) -> Records:
    records = Records(dict(graph.nodes(data=True)))
    for source, target, attributes in graph.edges(data=True):
        records.add_edge(source, target, attributes, graph.is_directed())
    return records


def records_listing(records: Records, name: str, options: Options, by_label: bool) -> Listing:
    """`by_label` names the nodes by their labels, if each has its own, and not by their ids."""
    known = dict(records.nodes)
    known |= {end: {} for pair in records.ends for end in pair if end not in known}
    if records.nodes and (strays := [end for end in known if end not in records.nodes]):
        warn(f"{name}: its edges name nodes that it doesn't list, such as {listing(strays, 3)}.")
    place = {key: at for at, key in enumerate(known)}
    columns, nodes = _columns(list(known.values())), names_from(known)
    for title in [t for key in ("name", "label") for t in columns if t.lower() == key]:
        if by_label and not columns[title].has_nulls() and columns[title].is_unique().all():
            nodes = columns.pop(title)
            break
    if nodes.is_duplicated().any():
        raise InputError(f"Two nodes of {name} read the same as text. Rename one.")
    i, j = (np.array([place[pair[end]] for pair in records.ends], np.int32) for end in (0, 1))
    found = Listing(name=name, nodes=nodes, i=i, j=j, where=lambda at: f"{name}, edge {at + 1}")
    values = _columns(records.edges)
    if not any(title.lower() in _WEIGHTS for title in values) and by_label:
        is_asked = "weight" in (str(options.counts).lower(), str(options.weights).lower())
        values |= {"weight": pl.Series(["1"] * len(i), dtype=pl.String)} if is_asked else {}
    values = {t: v.fill_null("1") if t.lower() in _WEIGHTS else v for t, v in values.items()}
    edges = _table(values, f"{name}, its edges", len(i), options)
    found = with_values(found, edges, ["predicted"], options, are_edges=True)
    if any(records.one_way):
        found.one_way = np.array(records.one_way)
    if "predicted" in values and (is_guess := parse_flags(values["predicted"]) == 1).any():
        note(f"{name}: edges marked as predicted ({is_guess.sum():,}) are not read as links.")
        found = found.take(np.flatnonzero(~is_guess.fill_null(False).to_numpy()))
    facts = {title: cells for title, cells in columns.items() if _is_fact(title, cells)}
    table = _table({"node ": nodes, **facts}, f"{name}, its nodes", len(nodes), options)
    return replace(found, attributes=table if facts else None)


def _is_fact(title: str, cells: pl.Series) -> bool:
    """Whether an attribute belongs in the node table. Two titles have a meaning there."""
    if title.lower() in ("observed", "bipartite"):
        return parse_flags(cells).count() == cells.count()
    return title.lower() not in _DRAWING


def _columns(rows: Sequence[Attributes]) -> dict[str, pl.Series]:
    """The attributes that hold single values, as text."""

    def text(value: Any) -> str | None:
        is_single = isinstance(value, str) or not hasattr(value, "__len__")
        return (str(value).strip() or None) if is_single and value is not None else None

    keys = dict.fromkeys(key for row in rows for key in row)
    columns = (pl.Series(str(k), [text(row.get(k)) for row in rows], pl.String) for k in keys)
    return {column.name: column for column in columns if column.count()}


def _table(columns: dict[str, pl.Series], name: str, height: int, options: Options) -> Table:
    reading = options.reading | {"decimal": ".", "types": None}  # as every graph format specifies
    frame = pl.DataFrame(dict(zip(column_names(list(columns)), columns.values(), strict=True)))
    return Table(frame, name, np.arange(1, height + 1), options=reading)
