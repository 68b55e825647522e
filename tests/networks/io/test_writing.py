"""Exported files, read back by networkx and by our own reader."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import polars as pl
import pytest
from networks_support import KINDS, as_sets, planted

import halfseen as hs
from halfseen.networks.drawing.overlay import Overlay, Pairs
from halfseen.networks.graph import sparse

READERS = {"gexf": nx.read_gexf, "graphml": nx.read_graphml}
ODD_NAMES = ['<b a="1">&amp;', "]]>", "two words", "line\nbreak\tand tab", "=1+1", "é 中 🙂", "{}"]


def written(graph, path, *results):
    """The file as networkx reads it, with the nodes under their own names."""
    read = READERS[path.suffix[1:]](graph.export(path, *results))
    return nx.relabel_nodes(read, dict(read.nodes(data="name")))


def chain(names):
    return hs.PartialGraph.from_networkx(nx.path_graph(names))


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_holds_the_links_the_groups_and_the_predictions(tmp_path, kind, suffix):
    graph, labels, _ = planted(kind, n=60)
    i, j = (ends[:5] for ends in graph.non_links.members())
    overlay = Overlay(graph, labels, "block", Pairs(i, j, np.linspace(0.9, 0.5, 5)))
    read = written(graph, tmp_path / f"a.{suffix}", overlay)
    names = graph.nodes.cast(str).to_list()
    assert read.is_directed() == graph.directed
    assert [read.nodes[name]["block"] for name in names] == labels.tolist()
    chances = [read.edges[names[a], names[b]]["probability"] for a, b in zip(i, j, strict=True)]
    assert chances == pytest.approx(np.linspace(0.9, 0.5, 5))
    read.remove_edges_from([(a, b) for a, b, mark in read.edges(data="predicted") if mark])
    assert np.array_equal(nx.to_numpy_array(read, names), graph.links.toarray())


@pytest.mark.parametrize("suffix", READERS)
def test_names_stay_text_and_come_back_through_our_reader(tmp_path, suffix):
    graph, path = chain(ODD_NAMES), tmp_path / f"a.{suffix}"
    assert list(written(graph, path)) == ODD_NAMES
    plain = chain(["two words", "<b>", "a&b"])
    assert as_sets(hs.read_graph(plain.export(path)))[0] == as_sets(plain)[0]


def test_graphml_ids_are_distinct_name_tokens(tmp_path):
    for names in (ODD_NAMES, ["a b", "a_x0020_b", "c"]):
        root = ElementTree.parse(chain(names).export(tmp_path / "a.graphml")).getroot()
        ids = [node.get("id") for node in root.iterfind(".//{*}node")]
        assert len(set(ids)) == len(names)
        assert all(re.fullmatch(r"[\w.:-]+", one) for one in ids)


@pytest.mark.parametrize("suffix", READERS)
def test_a_control_character_is_coded_with_a_warning(tmp_path, suffix):
    with pytest.warns(hs.InputWarning, match="control characters"):
        read = written(chain(["a\x01", "a\x02"]), tmp_path / f"a.{suffix}")
    assert list(read) == ["a_x0001_", "a_x0002_"]


def test_both_formats_carry_one_layout_with_no_overlap(tmp_path):
    graph = hs.networks.examples.les_miserables()[1]
    gexf, graphml = (written(graph, tmp_path / f"a.{suffix}") for suffix in READERS)
    places = np.array([complex(node["x"], node["y"]) for node in graphml.nodes.values()])
    viz = [node["viz"] for node in gexf.nodes.values()]
    assert places.tolist() == [complex(one["position"]["x"], one["position"]["y"]) for one in viz]
    sizes = np.array([one["size"] for one in viz])
    assert (np.abs(places[:, None] - places) > sizes[:, None] + sizes).sum() == 77 * 76


def test_two_sides_may_share_their_names():
    edges = {"source": [1, 1, 2], "target": [1, 2, 2]}
    converted = hs.PartialGraph.from_edges(edges, bipartite=True).to_networkx()
    assert (len(converted), converted.size()) == (4, 3)
    assert converted.nodes["target:1"]["bipartite"] == 1
    assert converted.has_edge("source:1", "target:2")


def test_weights_negative_ties_labels_and_covariates_are_kept(tmp_path):
    table = pl.DataFrame({"node": list("abcd"), "size": [1.5, 2.5, None, 4], "kind": list("uuvv")})
    graph = hs.PartialGraph.from_edges([("a", "b"), ("b", "c")], nodes=table)
    weights = sparse.from_keys(np.array([1, 6, 11]), 4, False, [0.1, 2, -3])
    graph = replace(graph, weights=weights, labels=pl.Series(["Ann", None, "Cy", "Di"]))
    for read in (graph.to_networkx(), *(written(graph, tmp_path / f"a.{s}") for s in READERS)):
        assert list(read.edges(data="weight")) == [("a", "b", 0.1), ("b", "c", 2), ("c", "d", -3)]
        assert list(dict(read.nodes(data="label")).values()) == ["Ann", "b", "Cy", "Di"]
        assert list(dict(read.nodes(data="size_2")).values()) == [1.5, 2.5, None, 4]
        assert read.nodes["d"]["kind"] == "v"


def test_plain_frames_are_added_and_networkx_can_write_the_result(tmp_path):
    graph = chain(["a", "b", "c"])
    pairs = pl.DataFrame({"source": ["c"], "target": ["a"], "probability": [0.25]})
    scores = pl.DataFrame({"node": ["c", "a"], "score": [3.0, 1.0]})
    converted = graph.to_networkx(pairs, scores)
    assert converted.edges["a", "c"] == {"predicted": True, "probability": 0.25}
    assert dict(converted.nodes(data="score")) == {"a": 1, "b": None, "c": 3}
    assert "x" not in graph.to_networkx(layout=False).nodes["a"]
    nx.write_graphml(converted, tmp_path / "a.graphml")
    nx.write_gexf(converted, tmp_path / "a.gexf")


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (3, "can't be added"),
        (pl.DataFrame({"x": [1]}), "needs a column"),
        (pl.DataFrame({"node": ["z"]}), "no node 'z'"),
        (pl.DataFrame({"node": ["a", "a"]}), "several rows"),
        (Overlay(chain(["p", "q"])), "other nodes"),
    ],
)
def test_a_result_that_does_not_fit_is_refused_and_nothing_is_written(tmp_path, result, message):
    with pytest.raises(hs.InputError, match=message):
        chain(["a", "b"]).export(tmp_path / "a.gexf", result)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", READERS)
def test_a_network_with_no_link_is_written(tmp_path, suffix):
    graph = hs.PartialGraph.from_edges({"source": [0], "target": [1], "link": [0]}, nodes=range(5))
    assert len(written(graph, tmp_path / f"a.{suffix}")) == 5
