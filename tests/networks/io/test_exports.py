"""Files as particular programs and databases write them."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from networks_support import as_sets
from scipy.sparse import csr_array

import halfseen as hs

pytestmark = pytest.mark.filterwarnings("ignore::halfseen.InputWarning")

PAIRS = [(a + 1, b + 1) for a, b in nx.karate_club_graph().edges]
LINKS = {frozenset(map(str, pair)) for pair in PAIRS}
FRAME = pd.DataFrame(PAIRS, columns=["ego", "alter"]).assign(n=[1, 2, 3] * 26)


@pytest.fixture
def read(tmp_path):
    def reading(content, name="net", **options):
        for key in {"nodes", "unobserved"} & {*options}:
            (tmp_path / key).write_text(options[key])
            options[key] = tmp_path / key
        (tmp_path / name).write_text(content)
        return hs.read_graph(tmp_path / name, **options)

    return reading


def rows(header, template):
    """In the template, a and b are a pair, n counts the rows, and k runs through 1, 2, 3."""
    lines = (template.format(a=a, b=b, n=n, k=1 + n % 3) for n, (a, b) in enumerate(PAIRS, 1))
    return header + "\n" + "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("", "3{n}20\t{a}\t{b}\t{k}A\t{k}A"),  # SocioPatterns
        (":START_ID,since:int,:END_ID,:TYPE", "{a},199{k},{b},KNOWS"),  # Neo4j
        ("", "{a}\t_relation{k}\t{b}"),
        ("", "{k} {a} {b} 1"),  # a layer first
        ("", "{a} -- {b}"),
        ("", '"{n}" "{a}" "{b}"'),
        ("", "{a}::{b}::{k}::97830{n}"),
        ("edge,ego,alter", "e{n},{a},{b}"),
        ("ego,sex,alter,sex", "{a},s{k},{b},s{k}"),
        ("% sym positive", "{a}\t{b} {k}"),
        ("34 78", "{a} {b}"),
        ("a,b,link", "{a},{b},https://example.org/{n}"),
        (",,Visual Properties\nVertex 1,Vertex 2,Color", "{a},{b},"),  # NodeXL
    ],
)
def test_numbered_nodes_among_other_columns(read, header, template):
    assert as_sets(read(rows(header, template).lstrip()))[0] == LINKS


@pytest.mark.parametrize(
    ("header", "template", "ends"),
    [
        ("drug,target,source", "d{a},t{b},base{k}", ("drug", "target")),
        ("drug,name,protein", "d{a},Drug {a},p{b}", ("drug", "protein")),
        ("user,rating,item", "10{a},{k},9000{b}", ("user", "item")),
        ("plot,plant,bee", "{k},10{a},9000{b}", ("plant", "bee")),
        ("order,buyer,item", "7{n}3,u{a},i{b}", ("buyer", "item")),
    ],
)
def test_a_side_further_right_is_asked_about(read, header, template, ends):
    with pytest.raises(hs.InputError, match="source='{}' target='{}'".format(*ends)):
        read(rows(header, template), bipartite=True)
    assert read(rows(header, template), source=ends[0], target=ends[1]).n_links == 78


@pytest.mark.parametrize("index", [["ego"], ["ego", "alter"]])
def test_the_ends_may_be_an_index(tmp_path, index):
    frame = FRAME.assign(lasted=pd.Timedelta("1h")).set_index(index)
    frame.to_parquet(tmp_path / "net.parquet")
    frame.rename_axis([None] * len(index)).to_csv(tmp_path / "net.csv")
    for name in ("net.parquet", "net.csv"):
        assert as_sets(hs.read_graph(tmp_path / name))[0] == LINKS
    assert hs.PartialGraph.from_edges(frame).n_links == 78


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rows("", "({a}, {b})"), "in brackets"),
        (rows("", "{a}\t{b} {k}"), "sep='space'"),
        (rows("34\n78", "{a} {b}"), "skip=2"),
        (rows("", "# {a}\n{b} 2").lstrip(), "LGL"),
        (rows("c karate\np edge 34 78", "e {a} {b}"), "DIMACS"),
        ("\n".join(nx.generate_multiline_adjlist(nx.Graph(PAIRS))), "multiline"),
        ("/* by igraph */\ngraph {\n 0 -- 1;\n}", "DOT"),
        (",a,b,c\nx,1,1,0\ny,0,1,1\nz,0,0,1\n", "bipartite=True"),
        (",a,b,c,d\na,,x,,x\nb,x,,x,\nc,,x,,x\nd,x,,x,\n", "'x' in column"),
        ("a,b,y,club,sex\np,q,1,0,1\nq,r,0,0,0\nr,s,1,1,0\np,s,0,1,1\n", "status='y'"),
    ],
    ids=lambda value: value[:12],
)
def test_what_would_be_misread_is_refused(read, content, message):
    with pytest.raises(hs.InputError, match=message):
        read(content)


def test_two_numberings_with_no_titles_are_asked_about(read):
    pairs = np.random.default_rng(0).integers(1, [20, 50], (600, 2))
    with pytest.raises(hs.InputError, match="bipartite=True"):
        read("".join(f"{user}\t{film}\n" for user, film in pairs))


def test_marks_beside_weights_are_asked_about(read):
    with pytest.raises(hs.InputError, match="status='y'"):
        read("source,target,y,w\na,b,1,2\nb,c,0,3\n", weights="w")


@pytest.mark.parametrize(
    "graph",
    [
        {"nodes": [{"id": "a"}, {"id": "b"}], "edges": [{"from": "a", "to": "b"}]},
        {"nodes": [{"key": "a"}, {"key": "b"}], "edges": [{"source": "a", "target": "b"}]},
        {"elements": [{"data": d} for d in ({"id": "a"}, {"source": "a", "target": "b"})]},
    ],
)
def test_dialects_of_json(read, graph):
    assert read(json.dumps(graph)).nodes.to_list() == ["a", "b"]


def test_quotes_are_each_formats_own(read):
    nodes = "nodedef>name,label,color,age\n1,\"O'Neil\",'9,9,9',3\n2,\"Lee, B\",'9,9,9',4\n"
    graph = read(nodes + "edgedef>node1,node2\n1,2\n")
    assert graph.nodes.to_list() == ["Lee, B", "O'Neil"]
    assert graph.covariates.numbers["age"].tolist() == [4, 3]
    assert read("'x'\tpp\ty\n", "net.sif").nodes.to_list() == ["'x'", "y"]


def test_options_hold_in_every_format(read):
    assert read("a b {'w': 2}\nb c {'w': 3}\n", format="edges", counts="w").links.sum() == 10
    assert read("a\tb\tc\nb\tc\n", format="adjacency", sep="\\t").n_links == 3
    assert read("a->b\nb->c\nc->a\n", format="edges", sep="->").n_links == 3


def test_a_sheet_of_numbered_nodes_is_not_the_network(tmp_path):
    with pd.ExcelWriter(tmp_path / "net.xlsx") as book:
        nodes = pd.DataFrame({"id": range(1, 35), "club": [1, 2] * 17})
        nodes.to_excel(book, sheet_name="V", index=False)
        FRAME.to_excel(book, sheet_name="E", index=False)
    assert as_sets(hs.read_graph(tmp_path / "net.xlsx"))[0] == LINKS


def test_files_beside_the_network(read):
    cytoscape = "SUID,club,name,shared name\n71,x,a,a\n74,y,b,b\n75,x,c,c\n79,y,d,d\n"
    graph = read("source,target\na,b\nb,c\n", nodes=cytoscape)
    assert (graph.nodes.to_list(), graph.covariates.names) == ([*"abcd"], ["club"])
    graph = read(rows("a,b", "{a},{b}"), unobserved="0,1\n1,10\n2,34\n")
    assert (graph.n_nodes, graph.n_unobserved) == (34, 2)


@pytest.mark.parametrize(
    "edges",
    [
        nx.Graph(PAIRS).edges,
        set(map(frozenset, PAIRS)),
        FRAME.to_dict("records"),
        FRAME.groupby(["ego", "alter"]).size(),
    ],
)
def test_pairs_as_python_holds_them(edges):
    graph = hs.PartialGraph.from_edges(edges, nodes={1, 35})
    assert (graph.nodes.to_list(), graph.n_links) == (list(range(1, 36)), 78)


def test_lists_of_neighbours_are_not_columns():
    with pytest.raises(hs.InputError, match="from_networkx"):
        hs.PartialGraph.from_edges({"a": ["b", "c"], "b": ["c", "d"], "c": ["d", "e"]})


def test_a_column_that_pandas_calls_0():
    frame = pd.DataFrame([[2, "a", "b"], [0, "b", "c"]])
    assert hs.PartialGraph.from_edges(frame, counts=0).n_non_links == 1


def test_a_tiny_cell_is_a_link(read):
    cells = np.array([[0, 1e-60, 1], [1e-60, 0, 0], [1, 0, 0]])
    assert read(pd.DataFrame(cells, [*"abc"], [*"abc"]).to_csv()).n_links == 2
    for matrix in (cells, csr_array(cells)):
        assert hs.PartialGraph.from_matrix(matrix).n_links == 2


def test_pandas_index_beside_numbered_nodes(read):
    ages = pd.DataFrame({"age": [20.5, 30.5, 40.0]}, index=[3, 1, 2])
    graph = hs.PartialGraph.from_edges([(1, 2), (2, 3)], nodes=ages)
    assert graph.covariates.numbers["age"].tolist() == [30.5, 40, 20.5]
    graph = read("a,b\n0,1\n1,2\n", nodes=",node,age\n0,2,5\n1,7,6\n2,8,9\n")
    assert graph.nodes.to_list() == [*"01278"]


def test_facts_above_a_table_are_its_title(read):
    content = rows("Exported:,2024-01-01\nUser:,me\n\nego,alter,n", "{a},{b},{k}")
    assert as_sets(read(content, counts="n"))[0] == LINKS


def test_a_second_neighbour_is_never_lost(read):
    lists = "ann,bob,cy\nbob,cy\ncy,dee\ndee,ann\n"
    assert read(lists).n_links == 5
    for content in ("name,friend1,friend2\n" + lists, lists + "ann,ed\n"):
        with pytest.raises(hs.InputError, match="format='adjacency'"):
            read(content)


@pytest.mark.parametrize("hub", [nx.star_graph(9), nx.star_graph(9).to_directed()])
def test_a_hub_and_its_neighbours(read, hub):
    assert read("\n".join(nx.generate_adjlist(hub, ","))).n_links == 9
    weighted = "".join(f"0 {leaf} {1 + leaf % 5}\n" for leaf in range(1, 10))
    with pytest.raises(hs.InputError, match="source=1 target=2"):
        read(weighted)


def test_equally_long_lists_of_numbered_neighbours_are_asked_about(read):
    ring = "".join(f"{at},{(at + 1) % 30},{(at + 7) % 30}\n" for at in range(29, -1, -1))
    with pytest.raises(hs.InputError, match="format='adjacency'"):
        read(ring)
    assert read(ring, format="adjacency").n_links == 60
