"""Formats made for networks: GML, GraphML, GEXF, Pajek and Matrix Market."""

import io
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.errors import InputError
from halfseen.networks.graph.nodes import MAX_NODES, names_from
from halfseen.networks.io.edge_lists import PairList, edge_listing
from halfseen.networks.io.listing import Listing, Options
from halfseen.networks.io.matrices import cell_listing, dense_listing, matrix_nodes
from halfseen.networks.io.old.content import decode
from halfseen.tables import Table, as_table

Reader = Callable[[bytes, str, Options], Listing]


def reader_for(data: bytes) -> Reader | None:
    """The reader that the content calls for; file names are too often wrong or absent."""
    head = data[:8192].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    if re.match(rb"%+\s*matrixmarket", head):
        return _matrix_market
    if head.startswith(b"<") and re.search(rb"<(\w+:)?(graphml|gexf)\b|^<\?xml", head):
        return _xml
    if re.search(rb"(?m)^\s*\*vertices\s+\d", head):
        return _pajek
    if re.match(rb"(#.*\n|\S+ \S+ \{\}\s*\n)*\S+ \S+ \{'", head):
        return _with_attributes
    return _gml if re.search(rb"(?m)^\s*graph\s*\[", head) else None


def networkx_listing(graph: Any, name: str, options: Options, nodes: pl.Series) -> Listing:
    """The edges of a networkx graph, whose nodes are called `nodes`."""
    place = {node: at for at, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    text = nodes.cast(pl.String)
    ends = {
        title: text.gather(pl.Series([place[edge[end]] for edge in edges], dtype=pl.Int64))
        for end, title in enumerate(("source", "target"))
    }
    attributes = {
        str(key): [None if (value := edge[2].get(key)) is None else str(value) for edge in edges]
        for key in sorted({key for edge in edges for key in edge[2]} - set(ends), key=str)
    }
    table = as_table(ends | attributes, name)
    found = edge_listing(
        PairList(table, table.text("source"), table.text("target")), options, nodes
    )
    return replace(found, directed=graph.is_directed(), where=lambda at: f"{name}, edge {at + 1}")


def _parsed(parse: Callable[[], Any], kind: str, name: str, options: Options) -> Listing:
    try:
        graph = parse()
    except Exception as error:  # networkx lets every kind of error out of its parsers
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
        raise InputError(f"{name} is not valid {kind}: {cause}.") from error
    nodes = names_from(graph).cast(pl.String)
    for key in ("label", "name"):
        labels = [data.get(key) for _, data in graph.nodes(data=True)]
        if None not in labels and len(set(map(str, labels))) == len(labels):
            nodes = names_from(labels).cast(pl.String)
    if nodes.is_duplicated().any():
        raise InputError(f"{name} has two nodes with the same id. Give each its own.")
    return networkx_listing(graph, name, options, nodes)


def _gml(data: bytes, name: str, options: Options) -> Listing:
    import networkx as nx

    # Declared a multigraph, so that networkx accepts repeated edges.
    text = re.sub(r"(?m)^\s*multigraph\s+[01]\s*$", "", decode(data, name))
    text = re.sub(r"(?m)^\s*graph\s*\[", "graph [ multigraph 1 ", text, count=1)
    return _parsed(lambda: nx.parse_gml(text, label=None), "GML", name, options)


def _with_attributes(data: bytes, name: str, options: Options) -> Listing:
    """What networkx's write_edgelist writes: a b {'weight': 4}."""
    import networkx as nx

    lines = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", decode(data, name)).splitlines()
    parse = partial(nx.parse_edgelist, lines, create_using=nx.MultiDiGraph)
    return replace(_parsed(parse, "as an edge list", name, options), directed=False)


def _xml(data: bytes, name: str, options: Options) -> Listing:
    import networkx as nx

    text = re.sub(r"^\s*<\?xml[^>]*\?>", "", decode(data, name))
    if "<!ENTITY" in text:
        raise InputError(f"{name} declares XML entities, which are not read. Export it again.")
    if re.search(r"<(\w+:)?gexf\b", text[:8192]):
        text = re.sub(r"(?<=gexf\.net/)1\.[23](?!draft)", "1.2draft", text)
        text = text.replace("http://gexf.net/", "http://www.gexf.net/")
        return _parsed(lambda: nx.read_gexf(io.BytesIO(text.encode())), "GEXF", name, options)
    return _parsed(lambda: nx.parse_graphml(text, force_multigraph=True), "GraphML", name, options)


def _pajek(data: bytes, name: str, options: Options) -> Listing:
    # networkx takes an empty *Arcs section to mean directed, and merges nodes with equal labels.
    section, n, first_side, matrix_row = "", 0, 0, 0
    labels: dict[int, str] = {}
    edges: list[tuple[int, int, str, int, bool]] = []
    for row, line in enumerate(decode(data, name).splitlines(), start=1):
        words = re.findall(r'"[^"]*"|\S+', line)
        if not words or words[0].startswith(("%", "#")):
            continue
        try:
            if words[0].startswith("*"):
                section, matrix_row = words[0].lower(), 0
                if section == "*vertices":
                    n, first_side = int(words[1]), int(words[2]) if words[2:] else 0
                continue
            if section == "*vertices":
                labels[int(words[0])] = words[min(1, len(words) - 1)].strip('"')
            elif section == "*matrix":
                matrix_row += 1
                linked = [(at, w) for at, w in enumerate(words, first_side + 1) if float(w)]
                edges += [(matrix_row, at, weight, row, True) for at, weight in linked]
            elif section in ("*arcs", "*edges", "*arcslist", "*edgeslist"):
                many = section.endswith("list")
                weight = "1" if many or len(words) < 3 else words[2]
                for other in words[1:] if many else [words[1]]:
                    edges.append((int(words[0]), int(other), weight, row, "arcs" in section))
        except (ValueError, IndexError) as error:
            raise InputError(f"{name}, row {row}: {line[:60]!r} is not valid Pajek.") from error
    if not 0 < n <= MAX_NODES:
        raise InputError(f"{name} declares {n:,} nodes; it needs from 1 to {MAX_NODES:,}.")
    if stray := next(
        (edge for edge in edges if not 1 <= min(edge[:2]) <= max(edge[:2]) <= n), None
    ):
        raise InputError(f"{name}, row {stray[3]}: the vertices are numbered from 1 to {n}.")
    directed = any(edge[4] for edge in edges) and not first_side
    if directed:
        edges += [(b, a, weight, row, True) for a, b, weight, row, arc in edges if not arc]
    nodes = pl.Series(np.arange(1, n + 1)).cast(pl.String)
    if len(set(labels.values())) == n and set(labels) == set(range(1, n + 1)):
        nodes = pl.Series([labels[number] for number in range(1, n + 1)])
    ends = [nodes.gather(np.array([edge[end] for edge in edges], int) - 1) for end in (0, 1)]
    frame = pl.DataFrame({"source": ends[0], "target": ends[1], "weight": [e[2] for e in edges]})
    table = Table(frame, name, np.array([edge[3] for edge in edges], np.int64))
    found = edge_listing(PairList(table, frame["source"], frame["target"]), options, nodes)
    second_side = np.arange(n) >= first_side if 0 < first_side < n else None
    return replace(found, directed=directed, second_side=second_side)


def _matrix_market(data: bytes, name: str, options: Options) -> Listing:
    from scipy.io import mminfo, mmread

    banner, _, body = decode(data, name).lstrip().replace("\r", "\n").partition("\n")
    # Network Repository writes one % in the banner, and comments the size out.
    first_entry = re.search(r"(?m)^[ \t]*\d.*$", body)
    if "pattern" in banner and first_entry and len(first_entry.group().split()) == 2:
        body = re.sub(r"(?m)^%\s*(\d+\s+\d+\s+\d+)\s*$", r"\1", body, count=1)
    banner = re.sub(r"(?i)^%+\s*matrixmarket", "%%MatrixMarket", banner.strip())
    content = f"{banner}\n{body.strip()}\n".encode()
    try:
        height, width, size, layout, kind, symmetry = mminfo(io.BytesIO(content))
        if size > 2 * len(content) or kind == "complex":
            raise ValueError(f"it declares {size:,} {kind} entries")
        options = replace(options, bipartite=options.bipartite or height != width)
        nodes, second_side = matrix_nodes((height, width), name, None, None, options.bipartite)
        matrix = mmread(io.BytesIO(content))
    except InputError:
        raise
    except (ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"{name} is not a valid Matrix Market file: {error}") from error
    nodes = (nodes + 1).cast(pl.String)
    if layout == "array":
        return dense_listing(matrix.astype(float), name, nodes[:height], nodes[-width:], options)
    symmetric = symmetry != "general" or (height == width and not (matrix != matrix.T).nnz)
    once = not symmetric or options.bipartite or options.directed or matrix.row >= matrix.col
    keep = (matrix.data != 0) & once
    i, j, values = matrix.row[keep], matrix.col[keep], matrix.data[keep].astype(float)
    found = cell_listing(i, j, values, name, nodes, second_side, options)
    return replace(found, directed=not symmetric and bool((i < j).any() and (i > j).any()))
