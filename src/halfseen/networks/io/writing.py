"""A network with its results, for other tools: GEXF, GraphML and networkx.

The XML is put together column by column in polars, which is far quicker than networkx's writers
and never holds the whole document.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from halfseen.core.errors import InputError
from halfseen.core.files import replacing
from halfseen.core.notes import warn
from halfseen.networks.drawing import palette
from halfseen.networks.graph.base import Graph
from halfseen.networks.io.export_tables import Tables, bytes_of, tabulate

_ROWS_AT_ONCE = 500_000
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
# Inside an attribute, a parser would turn a tab or a line break into a space.
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_ESCAPES |= {"\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
# XML 1.0 has no way to write these.
_UNWRITABLE = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
# What a GraphML id may not hold, as it must be an XML name token. The letters allowed here are
# those on which all editions of XML agree.
_NOT_IN_TOKEN = "[^-.:_0-9A-Za-zÀ-ÖØ-öø-ÿΑ-ΡΣ-Ωα-ωА-я一-龥]"


def to_networkx(graph: Graph, *results: Any, layout: bool = True) -> Any:
    """The network as a networkx graph; see `PartialGraph.to_networkx`."""
    import networkx as nx

    tables = tabulate(graph, results, layout)
    ids, nodes = tables.ids, tables.nodes
    if layout:
        nodes = nodes.hstack(tables.looks.select("x", "y"))
    converted = nx.DiGraph() if graph.directed else nx.Graph()
    converted.add_nodes_from(zip(ids.to_list(), _known(nodes, len(ids)), strict=True))
    ends = ids.gather(tables.i).to_list(), ids.gather(tables.j).to_list()
    converted.add_edges_from(zip(*ends, _known(tables.edges, len(tables.i)), strict=True))
    return converted


def export(graph: Graph, path: str | Path, *results: Any) -> Path:
    """Write a .gexf or .graphml file, whole or not at all; see `PartialGraph.export`."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"Can't tell what format {path} is. End it in {' or '.join(SUFFIXES)}.")
    with replacing(path) as scratch, scratch.open("wb") as file:
        write_network(file, Path(path).suffix, graph, *results)
    return Path(path)


def write_network(file: BinaryIO, suffix: str, graph: Graph, *results: Any) -> None:
    tables = tabulate(graph, results, layout=True)
    texts = [column for column in tables.nodes if column.dtype == pl.String]
    if any(text.str.contains(_UNWRITABLE).any() for text in [*texts, graph.nodes.cast(pl.String)]):
        warn("XML can't hold control characters, so they were written as codes such as _x0001_.")
    for part in _WRITERS[suffix.lower()](tables):
        if isinstance(part, str):
            file.write(part.encode())
        else:
            part.write_csv(file, include_header=False, quote_style="never")


def _known(table: pl.DataFrame, height: int) -> Iterator[dict[str, Any]]:
    """Each row without its gaps, which networkx's own writers would refuse."""
    if not table.width:
        return ({} for _ in range(height))
    rows = table.iter_rows(named=True)
    return ({title: value for title, value in row.items() if value is not None} for row in rows)


def _gexf(tables: Tables) -> Iterator[str | pl.DataFrame]:
    types = {pl.Int64: "long", pl.Float64: "double", pl.Boolean: "boolean", pl.String: "string"}
    ids = _escaped(_distinct(_coded(tables.ids.cast(pl.String), _UNWRITABLE)))
    nodes, edges = _with_names(tables).drop("label"), tables.edges.drop("weight", strict=False)
    yield (
        f'{_DECLARATION}<gexf xmlns="http://www.gexf.net/1.2draft" '
        'xmlns:viz="http://www.gexf.net/1.2draft/viz" version="1.2">\n'
        "<meta><creator>halfseen</creator></meta>\n"
        f'<graph mode="static" defaultedgetype="{_direction(tables)}">\n'
    )
    for kind, table in (("node", nodes), ("edge", edges)):
        if table.width:
            yield f'<attributes class="{kind}" mode="static">\n'
            for key, title, dtype in _keys(kind, table):
                yield f'<attribute id="{key}" title="{title}" type="{types[dtype]}"/>\n'
            yield "</attributes>\n"

    def values(kind: str, table: pl.DataFrame) -> list[str | pl.Series]:
        cells = [
            f'<attvalue for="{key}" value="' + _text(column) + '"/>'
            for (key, _, _), column in zip(_keys(kind, table), table, strict=True)
        ]
        return ["<attvalues>", *cells, "</attvalues>"] if cells else []

    yield "<nodes>\n"
    for rows in _slices(len(ids)):
        x, y, size, red, green, blue = map(_text, tables.looks[rows])
        yield _lines(
            *('<node id="', ids[rows], '" label="', _text(tables.nodes["label"][rows]), '">'),
            *values("node", nodes[rows]),
            *('<viz:color r="', red, '" g="', green, '" b="', blue, '"/>'),
            *('<viz:position x="', x, '" y="', y, '" z="0"/><viz:size value="', size, '"/></node>'),
        )
    yield "</nodes>\n<edges>\n"
    red, green, blue = bytes_of(palette.channels(palette.PREDICTED))
    for rows in _slices(len(tables.i)):
        some, parts = tables.edges[rows], list[str | pl.Series]()
        if "weight" in some.columns:
            parts.append(' weight="' + _text(some["weight"]) + '"')
        parts += [">", *values("edge", edges[rows])]
        if "predicted" in some.columns:
            colour = {True: f'<viz:color r="{red}" g="{green}" b="{blue}"/>', False: ""}
            parts.append(some["predicted"].replace_strict(colour, return_dtype=pl.String))
        yield _lines(
            *('<edge id="', _text(pl.Series(np.arange(rows.start, rows.stop)))),
            *('" source="', ids.gather(tables.i[rows]), '" target="', ids.gather(tables.j[rows])),
            *('"', *parts, "</edge>"),
        )
    yield "</edges>\n</graph>\n</gexf>\n"


def _graphml(tables: Tables) -> Iterator[str | pl.DataFrame]:
    types = {pl.Int64: "long", pl.Float64: "double", pl.Boolean: "boolean", pl.String: "string"}
    ids = _distinct(_coded(tables.ids.cast(pl.String), _NOT_IN_TOKEN))
    nodes = _with_names(tables).hstack(tables.looks)
    yield f'{_DECLARATION}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for kind, table in (("node", nodes), ("edge", tables.edges)):
        for key, title, dtype in _keys(kind, table):
            yield f'<key id="{key}" for="{kind}" attr.name="{title}" attr.type="{types[dtype]}"/>\n'
    yield f'<graph id="network" edgedefault="{_direction(tables)}">\n'

    def values(kind: str, table: pl.DataFrame) -> list[pl.Series]:
        return [
            f'<data key="{key}">' + _text(column) + "</data>"
            for (key, _, _), column in zip(_keys(kind, table), table, strict=True)
        ]

    for rows in _slices(len(ids)):
        yield _lines('<node id="', ids[rows], '">', *values("node", nodes[rows]), "</node>")
    for rows in _slices(len(tables.i)):
        source, target = ids.gather(tables.i[rows]), ids.gather(tables.j[rows])
        data = values("edge", tables.edges[rows])
        yield _lines('<edge source="', source, '" target="', target, '">', *data, "</edge>")
    yield "</graph>\n</graphml>\n"


_WRITERS: dict[str, Callable[[Tables], Iterator[str | pl.DataFrame]]] = {
    ".gexf": _gexf,
    ".graphml": _graphml,
}
SUFFIXES = tuple(_WRITERS)


def _with_names(tables: Tables) -> pl.DataFrame:
    """An id may have been changed to suit the format, so `name` holds the node's own."""
    return tables.nodes.select(tables.graph.nodes.cast(pl.String).alias("name"), pl.all())


def _direction(tables: Tables) -> str:
    return "directed" if tables.graph.directed else "undirected"


def _keys(kind: str, table: pl.DataFrame) -> list[tuple[str, str, Any]]:
    """Each column's key in the file, its title as XML, and its type."""
    titles = _text(pl.Series(table.columns, dtype=pl.String))
    return [(f"{kind[0]}{at}", titles[at], type(dtype)) for at, dtype in enumerate(table.dtypes)]


def _slices(height: int) -> Iterator[slice]:
    return (slice(at, min(at + _ROWS_AT_ONCE, height)) for at in range(0, height, _ROWS_AT_ONCE))


def _lines(*parts: str | pl.Series) -> pl.DataFrame:
    """The parts side by side. A part with no value in some row is left out of that row."""
    return pl.select(pl.concat_str([pl.lit(part) for part in parts], ignore_nulls=True))


def _text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return _escaped(_coded(column, _UNWRITABLE))
    return column.cast(pl.String)


def _escaped(text: pl.Series) -> pl.Series:
    return text.str.replace_many(_ESCAPES)


def _coded(text: pl.Series, barred: str) -> pl.Series:
    """Barred characters as their codes, in SQL/XML's way: a space becomes _x0020_."""
    found = text.str.extract_all(barred).explode().drop_nulls().unique()
    codes = {letter: f"_x{ord(letter):04X}_" for letter in found}
    return text.str.replace_many(codes) if codes else text


def _distinct(ids: pl.Series) -> pl.Series:
    """The ids or, if a name was blank or looked like another's code, numbers in their place."""
    if ids.is_duplicated().any() or (ids == "").any():
        return "n" + pl.Series(np.arange(len(ids))).cast(pl.String)
    return ids
