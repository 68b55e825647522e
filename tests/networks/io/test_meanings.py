"""What columns, names and formats mean, and the option that settles each doubt."""

import bz2
import io
import json
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from networks_support import as_sets

import halfseen as hs

KARATE = [(f"k{a}", f"k{b}") for a, b in nx.karate_club_graph().edges]
LINKS = set(map(frozenset, KARATE))


@pytest.fixture
def read(tmp_path):
    def saved(content, name):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    def reading(content, name="net", **options):
        for key in {"nodes", "features", "similarity"} & {*options}:
            files = [options[key]] if isinstance(options[key], str) else options[key]
            paths = [saved(text, f"{key}{at}.csv") for at, text in enumerate(files)]
            options[key] = paths[0] if key == "features" else paths
        return hs.read_graph(saved(content, name), **options)

    return reading


def rows(header, template):
    lines = (template(a, b, at) for at, (a, b) in enumerate(KARATE))
    return "\n".join([header, *lines])


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("year,exporter,importer,value", lambda a, b, at: f"{2000 + at % 9},{a},{b},{1 + at % 5}"),
        ("id,drug,protein", lambda a, b, at: f"{at},{a},{b}"),
        ("head,relation,tail", lambda a, b, at: f"{a},{'binds' if at % 2 else 'blocks'},{b}"),
        ("who,whom,own club,other club", lambda a, b, at: f"{a},{b},c{len(a)},c{len(b)}"),
        ("target,source", lambda a, b, at: f"{a},{b}"),
    ],
)
def test_the_ends_are_the_columns_that_share_their_names(read, header, template):
    assert as_sets(read(rows(header, template)))[0] == LINKS


def test_two_possible_pairs_of_columns_are_asked_about(read):
    jobs = rows(
        "person,firm,from,to", lambda a, b, at: f"p{a},f{b},{1990 + at % 9},{1995 + at % 9}"
    )
    with pytest.raises(hs.InputError, match=r"(?s)row 2 .*source='person' target='firm'"):
        read(jobs)
    for ends in ({"source": "Person", "target": "firm"}, {"source": 1, "target": 2}):
        assert read(jobs, bipartite=True, **ends).n_links == 78
    friends = "name,friend1,friend2\nann,bob,cy\nbob,cy,ann\ncy,dee,ann\n"
    with pytest.raises(hs.InputError, match="format='adjacency'"):
        read(friends)
    assert read(friends, format="adjacency").n_links == 4


@pytest.mark.parametrize(
    ("title", "value", "keyword", "links"),
    [
        ("connected", lambda at: at % 2, "status", 39),
        ("seen", lambda at: "yes" if at % 2 else "no", "status", 39),
        ("assay", lambda at: "+" if at % 2 else "-", "status", 39),
        ("result", lambda at: "Positive" if at % 2 else "Negative", "status", 39),
        ("visits", lambda at: at % 3, "counts", 52),
        ("trust", lambda at: -2 if at % 6 == 0 else 3, "weights", 65),
    ],
)
def test_rows_that_may_not_be_links_are_asked_about(read, title, value, keyword, links):
    content = rows(f"a,b,{title}", lambda a, b, at: f"{a},{b},{value(at)}")
    with pytest.raises(hs.InputError, match=f"{keyword}='{title}'.*ignore="):
        read(content)
    assert read(content, **{keyword: title}).n_links == links
    assert read(content, ignore=title).n_links == 78


def test_many_columns_of_evidence_do_not_refuse_a_file(read):
    content = rows("p1 p2 fusion text test", lambda a, b, at: f"{a} {b} {at % 3} {at % 4} {at % 5}")
    with pytest.warns(hs.InputWarning, match="may not be links"):
        assert read(content).n_links == 78


def test_mitab_negatives_are_non_links(read):
    def row(a, b, negative):
        cells = [a, b, *["-"] * 4, 'psi-mi:"MI:0018"(two hybrid)', *["-"] * 28, negative, "-"]
        return "\t".join(cells) + "\n"

    content = row("u:A", "u:B", "false") + row("u:B", "u:C", "true") + row("u:A", "u:D", "-")
    graph = read(content)
    assert (graph.n_nodes, graph.n_links, graph.n_non_links) == (4, 2, 1)


def test_placeholders_and_totals_are_not_nodes(read):
    with pytest.warns(hs.InputWarning, match="'-' is read as a gap"):
        graph = read("source,target\na,b\nb,c\nd,-\nc,-\n")
    assert (graph.nodes.to_list(), graph.n_links) == (["a", "b", "c", "d"], 2)
    assert read("source,target\na,b\nb,c\nd,-\n", as_typed=True).n_links == 3
    frame = pd.DataFrame(KARATE, columns=["left", "right"])
    crossed = pd.crosstab("L" + frame["left"], "R" + frame["right"], margins=True)
    melted = crossed.stack().loc[lambda counts: counts > 0].to_csv()
    renamed = crossed.rename(index={"All": "Summe"}, columns={"All": "Summe"}).to_csv()
    for content in (crossed.to_csv(), renamed, melted):
        with pytest.warns(hs.InputWarning, match="total"):
            assert read(content, bipartite=True).n_links == 78
    with pytest.warns(hs.InputWarning, match="total"):
        assert hs.PartialGraph.from_matrix(crossed, bipartite=True).n_links == 78


def test_a_number_is_one_node_however_it_is_written(read):
    graph = read("source,target\n3,1e+05\n100000,4.0\n4,3.0\n", nodes="id,age\n3.0,1\n4.0,2\n")
    assert (graph.nodes.to_list(), graph.n_links) == (["3", "4", "100000"], 3)
    assert graph.covariates.numbers["age"][:2].tolist() == [1, 2]


def test_two_numberings_are_asked_about_and_one_is_not(read):
    pairs = np.random.default_rng(0).integers(1, [30, 50], (300, 2))
    content = pd.DataFrame(pairs, columns=["userId", "movieId"]).to_csv(index=False)
    with pytest.raises(hs.InputError, match=r"bipartite=True.*bipartite=False"):
        read(content)
    assert read(content, bipartite=True).n_nodes == 29 + len({*pairs[:, 1]})
    assert read(content, bipartite=False).n_nodes == len({*pairs.ravel()})
    one = pd.DataFrame(pairs[pairs[:, 0] != pairs[:, 1]], columns=["buyer", "seller"])
    assert not read(one.to_csv(index=False)).bipartite


def test_a_matrix_with_several_columns_of_names_is_asked_about(read):
    cells = np.random.default_rng(0).integers(0, 2, (6, 9)) * 3
    frame = pd.DataFrame(cells, columns=[f"plant {at}" for at in range(9)])
    frame.insert(0, "bat", list("abcdef"))
    frame.insert(0, "site", list("xxxyyy"))
    with pytest.raises(hs.InputError, match="format='matrix' source='bat'"):
        read(frame.to_csv(index=False))
    graph = read(frame.to_csv(index=False), format="matrix", source="bat")
    assert (graph.n_nodes, graph.n_links, graph.bipartite) == (15, (cells > 0).sum(), True)


def test_a_matrix_may_have_its_names_last_or_a_column_of_notes(read):
    frame = nx.to_pandas_adjacency(nx.Graph(KARATE)).rename_axis("name").reset_index()
    for saved in (frame.iloc[:, ::-1], frame.assign(notes="checked")):
        assert as_sets(read(saved.to_csv(index=False)))[0] == LINKS


def test_a_spoiled_first_pair_is_not_dropped_silently(read):
    with pytest.warns(hs.InputWarning, match="as a header"):
        read("#N/A!\t1\n0\t2\n1\t2\n2\t3\n", as_typed=True)


def test_a_full_matrix_is_the_same_as_its_edge_list(read):
    matrix = read(nx.to_pandas_adjacency(nx.Graph(KARATE)).to_csv())
    listed = read(rows("source,target", lambda a, b, _: f"{a},{b}"))
    assert matrix.open_world and matrix.nodes.equals(listed.nodes)
    assert (matrix.links != listed.links).nnz == 0


GRAPHML = """<?xml version="1.0" encoding="{}"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="w" for="edge" attr.name="n" attr.type="int"><default>2</default></key>
<key id="age" for="node" attr.name="age" attr.type="int"/>
<graph edgedefault="undirected">
<node id="team"><graph edgedefault="undirected">
<node id="Łódź"><data key="age">3</data></node><node id="b"><data key="age">4</data></node>
<edge source="Łódź" target="b"><data key="w">5</data></edge></graph></node>
<node id="c"/><edge source="b" target="c" directed="true"/></graph></graphml>"""


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-2"])
def test_graphml_defaults_nesting_directions_and_encodings(read, encoding):
    graph = read(GRAPHML.format(encoding).encode(encoding), counts="n")
    assert graph.nodes.to_list() == ["b", "c", "Łódź"]
    assert graph.links.toarray().tolist() == [[0, 2, 5], [0, 0, 0], [5, 0, 0]]
    np.testing.assert_array_equal(graph.covariates.numbers["age"], [4, np.nan, 3])


@pytest.mark.parametrize(
    "content",
    [
        '<gexf xmlns="http://gexf.net/1.3"><graph><nodes><node id="1"/><node id="2"/><node id="3"/>'
        '</nodes><edges><edge source="1" target="2"/><edge source="2" target="3" weight="1e+05"/>'
        "</edges></graph></gexf>",
        "graph [ node [ id 1 score NaN ] node [ id 2 ] node [ id 3 ] edge [ source 1 target 2 ]\n"
        "# a comment\nedge [ source 2 target 3 weight 1e+05 ] ]",
        "*Network n\n*Vertices 3\n*Edges\n1 2 c Red\n2 3 1e+05\n"
        "*Partition p\n*Vertices 3\n1\n1\n2\n",
        "nodedef>name VARCHAR\n1\n2\n3\nedgedef>node1 VARCHAR,node2 VARCHAR,weight DOUBLE default 1"
        "\n1,2\n2,3,1e+05\n",
        json.dumps(
            {
                "nodes": [{"name": "1"}, {"name": "2"}, {"name": "3"}],
                "links": [{"source": 0, "target": 1}, {"source": 1, "target": 2, "weight": 1e5}],
            }
        ),
        "%%MatrixMarket matrix coordinate integer symmetric\n3 3 2\n2 1 1\n3 2 1e+05\n",
    ],
)
def test_a_weight_that_is_left_out_is_1(read, content):
    graph = read(content, counts="weight")
    assert graph.nodes.to_list() == ["1", "2", "3"]
    assert graph.links.toarray()[1].tolist() == [1, 0, 100_000]


def test_an_attribute_never_refuses_a_graph():
    network = nx.Graph(KARATE)
    for at, (_, _, attributes) in enumerate(network.edges(data=True)):
        attributes |= {"strong": at % 2, "link": "see page 3", "path": [at]}
    for at, (_, attributes) in enumerate(network.nodes(data=True)):
        attributes |= {"club": "ab"[at % 2], "x": at, "pos": np.zeros(2), "observed": "in May"}
    with pytest.warns(hs.InputWarning, match="'strong'"):
        graph = hs.PartialGraph.from_networkx(network)
    assert (graph.n_links, graph.covariates.names) == (78, ["club"])


def test_arcs_that_all_have_their_reverse_are_undirected():
    both_ways = nx.Graph(KARATE).to_directed()
    assert hs.PartialGraph.from_networkx(both_ways).n_links == 78
    assert hs.PartialGraph.from_networkx(both_ways, directed=True).n_links == 156


def test_the_command_line_that_networkx_writes_is_not_a_node(read):
    assert read("#make.py\n# GMT Mon Jan 1 2024\n# \na b c\nb c\nc\n").n_nodes == 3


def test_packed_input_on_stdin(monkeypatch):
    packed = bz2.compress(b"a pp b c\nb pp c\nd\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    graph = hs.read_graph("-", format="sif")
    assert (graph.n_nodes, graph.n_links) == (4, 3)


def test_weights_average_and_times_are_sorted(read):
    content = "from,to,r,when\na,b,4,2024-01-03\nb,a,2,2024-01-01\nb,c,-1,2024-01-02\n"
    graph = read(content, weights="r", time="when")
    assert graph.weights.toarray()[1].tolist() == [3, 0, -1] and graph.n_links == 1
    assert np.diff(graph.events.time).tolist() == [86_400, 86_400] and graph.events.dated
    assert graph.events.weight.tolist() == [2, -1, 4]
    with pytest.raises(hs.InputError, match="row 3"):
        read(content.replace("2024-01-01", "soon"), weights="r", time="when")


def test_words_features_and_similarities(read, caplog):
    with caplog.at_level("INFO", "halfseen"):
        graph = read(
            "source,target\na,b\nb,c\n",
            nodes=["node,about\na,red fox\nb,red hen\n", "node,Label\nc,Cy\nd,Dee\n"],
            text="about",
            features="node,feature,value\na,w,2\nc,v,1\nzz,v,1\n",
            similarity=[",a,b\nb,0.4,1\na,1,0.2\n", "one,other,value\nc,d,0.9\n"],
        )
    assert "left out: 1, such as 'zz'" in caplog.text
    assert graph.text.to_list() == ["red fox", "red hen", None, None]
    assert graph.labels.to_list() == [None, None, "Cy", "Dee"]
    assert graph.features.values.toarray().tolist() == [[0, 2], [0, 0], [1, 0], [0, 0]]
    np.testing.assert_allclose(
        [graph.similarities[0][1, 0], graph.similarities[1][3, 2]], [0.3, 0.9]
    )
    with pytest.raises(hs.InputError, match="names no node"):
        read("a,b\nb,c\n", features="node,feature\nx,w\ny,w\n")


def test_side_files_with_columns_in_another_order_or_other_spellings(read):
    edges = "source,target\nZoé,Léa\nLéa,René\n"
    graph = read(
        edges, nodes="age,node\n1.5,Zoé\n2.5,Léa\n", features="value,feature,node\n2,w,Zoé\n"
    )
    assert graph.covariates.names == ["age"] and graph.features.values.sum() == 2
    assert read(edges, unobserved=[("Zoe\u0301", "Rene\u0301")]).n_unobserved == 1
    with pytest.raises(hs.InputError, match="No similarity"):
        read(edges, similarity=",ZOÉ,LÉA\nZoé,1,0.5\nLéa,0.5,1\n")


def test_a_few_lines_can_not_declare_millions_of_nodes(read):
    with pytest.raises(hs.InputError, match="declares 50,000,000 nodes"):
        read("*Vertices 50000000\n*Edges\n1 2\n2 3\n")
