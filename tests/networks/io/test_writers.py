"""Random networks, written as other programs write them: read right, or refused with a way out."""

import ast
import json
import re
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from networks_support import as_sets

import halfseen as hs

TITLES = [("source", "target"), ("from", "to"), ("Gene A", "Gene B"), ("mentor", "pupil")]
NAMES = [str, lambda v: str(v + 1), "P{:03}".format, lambda v: chr(97 + v % 26) * (2 + v // 26)]


def random_network(rng):
    n = int(rng.integers(15, 60))
    graph = nx.gnm_random_graph(n, int(n * rng.uniform(2, 4)), seed=int(rng.integers(2**31)))
    graph.remove_nodes_from(list(nx.isolates(graph)))
    for _, _, attributes in graph.edges(data=True):
        attributes["weight"] = int(rng.integers(1, 9))
    return nx.relabel_nodes(graph, NAMES[rng.integers(len(NAMES))])


def frame_of(graph, rng):
    rows = [pair[:: rng.choice([1, -1])] for pair in graph.edges]
    frame = pd.DataFrame(rows, columns=TITLES[rng.integers(len(TITLES))])
    frame = frame.sample(frac=1, random_state=rng).reset_index(drop=True)
    extras = {
        "score": rng.random(len(frame)).round(3) + 0.001,
        "year": rng.integers(1990, 2020, len(frame)),
        "kind": rng.choice(["met", "wrote"], len(frame)),
        "id": np.arange(len(frame)),
    }
    for title in rng.choice(list(extras), rng.integers(3), replace=False):
        frame.insert(0 if title == "id" else rng.choice([0, frame.shape[1]]), title, extras[title])
    return frame


def r_write_table(frame, path):
    quoted = frame.map(lambda cell: f'"{cell}"' if isinstance(cell, str) else str(cell))
    rows = [" ".join([f'"{at + 1}"', *row]) for at, row in enumerate(quoted.to_numpy())]
    path.write_text("\n".join([" ".join(f'"{title}"' for title in frame), *rows]))


def gephi_gdf(graph, path):
    place = {node: at for at, node in enumerate(graph)}
    nodes = [f"{at},'{node}'" for node, at in place.items()]
    edges = [f"{place[a]},{place[b]},false" for a, b in graph.edges]
    definitions = "nodedef>name VARCHAR,label VARCHAR", "edgedef>node1,node2,directed BOOLEAN"
    path.write_text("\n".join([definitions[0], *nodes, definitions[1], *edges]))


def cytoscape_sif(graph, path):
    rows = (line.split() for line in nx.generate_adjlist(graph))
    path.write_text("".join(f"{a}\tbinds\t" + "\t".join(rest) + "\n" for a, *rest in rows if rest))


def text(make):
    return lambda data, path: path.write_text(make(data))


TABLE_WRITERS = {
    "pandas.csv": lambda frame, path: frame.to_csv(path),
    "pandas_plain.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "pandas.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "pandas.parquet": lambda frame, path: frame.iloc[::-1].sample(frac=1).to_parquet(path),
    "pandas.feather": lambda frame, path: frame.to_feather(path),
    "excel.xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
    "excel.csv": lambda f, path: f.to_csv(
        path, sep=";", decimal=",", encoding="utf-8-sig", index=False
    ),
    "r.csv": lambda frame, path: frame.set_axis(frame.index + 1).to_csv(path, quoting=2),
    "r.txt": r_write_table,
}
GRAPH_WRITERS = {
    "networkx.edgelist": nx.write_edgelist,
    "networkx.txt": nx.write_weighted_edgelist,
    "networkx_adjacency.txt": nx.write_adjlist,
    "networkx.gml": nx.write_gml,
    "networkx.graphml": nx.write_graphml,
    "networkx.gexf": nx.write_gexf,
    "networkx.net": nx.write_pajek,
    "networkx.json": text(lambda graph: json.dumps(nx.node_link_data(graph, edges="links"))),
    "cytoscape.cyjs": text(lambda graph: json.dumps(nx.cytoscape_data(graph))),
    "cytoscape.sif": cytoscape_sif,
    "cytoscape.txt": cytoscape_sif,
    "gephi.gdf": gephi_gdf,
    "pandas_matrix.csv": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path),
    "pandas_matrix.xlsx": lambda graph, path: nx.to_pandas_adjacency(graph).to_excel(path),
    "r_matrix.csv": lambda g, path: nx.to_pandas_adjacency(g, dtype=int).to_csv(
        path, index_label=False
    ),
}


def offered_options(message):
    """Each set of keywords that a refusal offers."""
    keyword = r"(\w+)=('[^']*'|\[[^\]]*\]|\w+)"
    for way in re.findall(rf"((?:{keyword} ?)+)", message):
        yield {key: ast.literal_eval(value) for key, value in re.findall(keyword, way[0])}


def links_of(path, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hs.InputWarning)
        return as_sets(hs.read_graph(path, **options))[0]


def is_read_or_settled(path, truth, given, depth=2):
    try:
        return links_of(path, **given) == truth
    except hs.InputError as error:
        ways = offered_options(str(error)) if depth else []
        return any(is_read_or_settled(path, truth, given | way, depth - 1) for way in ways)


@pytest.mark.parametrize("name", [*TABLE_WRITERS, *GRAPH_WRITERS])
def test_a_network_reads_as_the_clean_one_or_is_refused_with_an_option_that_works(tmp_path, name):
    path, refused, seeds = tmp_path / name, 0, range(12)
    for seed in seeds:
        rng = np.random.default_rng([seed, len(name)])
        graph = random_network(rng)
        if name in TABLE_WRITERS:
            TABLE_WRITERS[name](frame_of(graph, rng), path)
        else:
            GRAPH_WRITERS[name](graph, path)
        truth = set(map(frozenset, graph.edges))
        try:
            assert links_of(path) == truth, seed
        except hs.InputError as error:
            refused += 1
            assert is_read_or_settled(path, truth, {}), (seed, str(error))
    assert refused <= (len(seeds) // 3 if name in TABLE_WRITERS else 0)
