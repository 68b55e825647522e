"""GraphML, GEXF, GML, GDF, node-link JSON and networkx's edge lists, to records.

networkx's own parsers refuse mixed directions, repeated edges and any attribute that they can't
convert, and they skip nested graphs. Here attributes stay text until one is asked for.
"""

import ast
import html
import json
import re
from typing import Any
from unicodedata import normalize
from xml.etree import ElementTree

from halfseen.core.notes import warn
from halfseen.networks.io.records import Records
from halfseen.tables import Source

_GML_TOKEN = re.compile(r'"[^"]*"|(?m:^[ \t]*#.*)|[\[\]]|[^\s\[\]"]+')
# Gephi writes both kinds of quote in one row.
_GDF_CELL = re.compile(r""" *+(?:"((?:[^"]|"")*+)" *|'([^']*+)' *|([^,]*+)),""")
_MAX_NESTING = 200


def _xml(source: Source) -> ElementTree.Element:
    declared = re.match(rb"\s*<\?xml[^>]*encoding=[\"']((?!(?i:utf))[\w-]+)", source.data)
    text = source.data.decode(declared[1].decode()) if declared else source.text
    if "<!ENTITY" in text:
        raise ValueError("it declares XML entities, which are not read")
    return ElementTree.fromstring(re.sub(r"^\s*<\?xml[^>]*\?>", "", text))


def _first(graphs: list[Any], name: str) -> Any:
    if not graphs:
        raise ValueError("it holds no graph")
    if len(graphs) > 1:
        warn(f"{name} holds {len(graphs)} graphs, and only the first is read.")
    return graphs[0]


def read_graphml(source: Source) -> Records:
    root, records = _xml(source), Records()
    keys = root.findall("{*}key")
    titles = {key.get("id"): key.get("attr.name") or key.get("id") for key in keys}
    defaults = {
        kind: {
            titles[key.get("id")]: key.findtext("{*}default")
            for key in keys
            if key.get("for", "all") in (kind, "all")
        }
        for kind in ("node", "edge")
    }

    def attributes(element: ElementTree.Element, kind: str) -> dict[Any, Any]:
        own = {titles.get(d.get("key"), d.get("key")): d.text for d in element.findall("{*}data")}
        drawn = element.findtext("{*}data//{*}NodeLabel")  # yEd keeps a label with its shape
        return defaults[kind] | own | ({"label": drawn} if drawn else {})

    top = _first(root.findall("{*}graph"), source.name)
    if top.find(".//{*}hyperedge") is not None:
        raise ValueError("it has hyperedges, which are not pairs")
    for graph in [top, *top.iterfind(".//{*}graph")]:
        usual = "true" if graph.get("edgedefault") == "directed" else "false"
        for edge in graph.findall("{*}edge"):
            one_way = edge.get("directed", usual) in ("true", "1")
            ends = edge.get("source"), edge.get("target")
            records.add_edge(*ends, attributes(edge, "edge"), one_way)
    linked = {end for pair in records.ends for end in pair}
    for node in top.iterfind(".//{*}node"):
        if node.find("{*}graph") is None or node.get("id") in linked:  # else it is only a group
            records.add_node(node.get("id"), attributes(node, "node"))
    return records


def read_gexf(source: Source) -> Records:
    graph, records = _first(_xml(source).findall("{*}graph"), source.name), Records()
    declared = {
        kind: graph.findall(f"{{*}}attributes[@class='{kind}']/{{*}}attribute")
        for kind in ("node", "edge")
    }

    def attributes(element: ElementTree.Element, kind: str, own: list[str]) -> dict[Any, Any]:
        given = {
            value.get("for", value.get("id")): value.get("value")
            for value in element.findall("{*}attvalues/{*}attvalue")
        }
        values = {
            each.get("title", each.get("id")): given.get(
                each.get("id"), each.findtext("{*}default")
            )
            for each in declared[kind]
        }
        return values | {key: element.get(key) for key in own if key in element.attrib}

    for node in graph.iterfind(".//{*}node"):
        records.add_node(node.get("id"), attributes(node, "node", ["label"]))
    for edge in graph.iterfind(".//{*}edge"):
        one_way = edge.get("type", graph.get("defaultedgetype")) == "directed"
        values = attributes(edge, "edge", ["label", "weight", "kind", "start", "end", "timestamp"])
        records.add_edge(edge.get("source"), edge.get("target"), values, one_way)
    return records


def read_gml(source: Source) -> Records:
    lists: list[list[tuple[str, Any]]] = [[]]  # the open ones, outermost first
    tokens = (token for token in _GML_TOKEN.findall(source.text) if token.lstrip()[0] != "#")
    for key in tokens:
        if key == "]" and len(lists) > 1:
            lists.pop()
        elif (value := next(tokens, "]")) == "[" and len(lists) < _MAX_NESTING:
            lists.append([])
            lists[-2].append((key, lists[-1]))
        elif value in "[]":
            raise ValueError("it is nested too deeply" if value == "[" else f"{key} has no value")
        else:
            lists[-1].append((key, html.unescape(value.strip('"'))))
    if len(lists) > 1:
        raise ValueError("a bracket is not closed")
    graph, records = _first([v for key, v in lists[0] if key == "graph"], source.name), Records()
    usual = dict(graph).get("directed")
    for kind, item in ((kind, dict(item)) for kind, item in graph if kind in ("node", "edge")):
        if kind == "node":
            records.add_node(item.pop("id", None), item)
        else:
            ends = item.pop("source", None), item.pop("target", None)
            records.add_edge(*ends, item, item.pop("directed", usual) == "1")
    return records


def read_gdf(source: Source) -> Records:
    records, kind, titles, defaults = Records(), "", list[str](), dict[str, str]()
    for line in filter(str.strip, source.text.splitlines()):
        if opening := re.match(r"(?i)\s*(node|edge)def>", line):
            kind = opening[1].lower()
            columns = [part.split() for part in line[opening.end() :].split(",") if part.strip()]
            titles = [words[0] for words in columns]
            defaults = {
                w[0]: w[-1].strip("'\"") for w in columns if "default" in map(str.lower, w[1:])
            }
            continue
        cells = ["".join(parts).strip() for parts in _GDF_CELL.findall(f"{line},")]
        item = defaults | {title: cell for title, cell in zip(titles, cells, strict=False) if cell}
        if kind == "node":
            records.add_node(item.pop(titles[0], None), item)
        elif kind:
            ends = item.pop(titles[0], None), item.pop(titles[1], None)
            records.add_edge(*ends, item, item.pop("directed", "").lower() == "true")
    return records


def _json_item(item: Any) -> dict[str, Any]:
    """A node or an edge with its attributes, which Cytoscape and graphology keep a level down."""
    if not isinstance(item, dict):
        return {"id": item}
    if isinstance(item.get("data"), dict):
        return dict(item["data"])
    return item | item["attributes"] if isinstance(item.get("attributes"), dict) else item


def read_json(source: Source) -> Records:
    """As networkx, D3, Cytoscape, graphology and vis.js write it."""
    graph, records = json.loads(source.text), Records()
    graph = graph.get("elements", graph) if isinstance(graph, dict) else graph
    if isinstance(graph, list):  # edges alone, or Cytoscape's one list of both kinds
        is_mixed = all("data" in item for item in graph)
        listed, graph = graph, {"nodes": [], "edges": []}
        for item in listed:
            graph["nodes" if is_mixed and "source" not in item["data"] else "edges"].append(item)
    if "edges" not in graph and "links" not in graph:
        raise ValueError('it needs a list of "edges" or "links", each with a source and a target')

    def key(value: Any) -> str | None:
        return None if value is None else normalize("NFC", str(value)).strip() or None

    nodes = [_json_item(node) for node in graph.get("nodes", [])]
    edges = [_json_item(edge) for edge in graph.get("edges") or graph.get("links", [])]
    ids = [key(n.pop("id", n.get("key", n.get("name", at)))) for at, n in enumerate(nodes)]
    for node_id, node in zip(ids, nodes, strict=True):
        records.add_node(node_id, node)
    titles = ("from", "to") if edges and "source" not in edges[0] else ("source", "target")
    ends = [edge.pop(title, None) for edge in edges for title in titles]
    is_directed = (
        graph.get("directed") is True or graph.get("options", {}).get("type") == "directed"
    )
    by_place = all(isinstance(end, int) and 0 <= end < len(ids) for end in ends)
    by_place = by_place and not {*map(key, ends)} <= {*ids}  # D3 counts nodes from 0
    names = [ids[end] if by_place else key(end) for end in ends]
    for edge, one, other in zip(edges, names[::2], names[1::2], strict=True):
        records.add_edge(one, other, edge, is_directed)
    return records


def read_attribute_lists(source: Source) -> Records:
    """What networkx's write_edgelist writes: a b {'weight': 4}."""
    records = Records()
    for line in re.sub(r"np\.\w+\(([^()]*)\)", r"\1", source.text).splitlines():
        if line.strip() and not line.startswith("#"):
            pair, brace, rest = line.partition("{")
            ends = pair.split() if pair[-1:].isspace() else pair[:-1].split(pair[-1:])
            if len(ends) != 2:
                raise ValueError(f"{pair.strip()!r} is not two names; save it with a separator")
            try:
                attributes = ast.literal_eval(brace + rest)
            except (ValueError, SyntaxError):  # nan, or an object: its text serves
                attributes = dict(re.findall(r"'(\w+)': '?([^,'}]*)", rest))
            records.add_edge(ends[0], ends[1], attributes, False)
    return records
