import gzip
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from networks_support import as_sets
from scipy import sparse
from scipy.io import mmwrite

import halfseen as hs
from halfseen.networks.io.pair_lists import locate_pairs
from halfseen.tables import write_table

pytestmark = pytest.mark.filterwarnings("ignore::halfseen.InputWarning")

EDGES = "source,target\n007,NA\nNA,1e5\n1e5,Zoë\n007,Zoë\n"
LINKS = {frozenset(line.split(",")) for line in EDGES.split()[1:]}
BARE = EDGES.split("\n", 1)[1]


@pytest.fixture
def read(tmp_path):
    def reading(content, **options):
        for key in ("unobserved", "nodes"):
            if key in options:
                (tmp_path / key).write_text(options[key])
                options[key] = tmp_path / key
        (tmp_path / "net").write_bytes(content if isinstance(content, bytes) else content.encode())
        return hs.read_graph(tmp_path / "net", **options)

    return reading


@pytest.mark.parametrize(
    "content",
    [
        EDGES,
        BARE,
        BARE.replace(",", " "),
        BARE.replace(",", "   "),
        BARE.replace("\n", ",0.5\n"),
        EDGES.replace(",", "\t").replace("source\ttarget", "From\tTo"),
        EDGES.replace("source,target", "Protein A,Protein B").replace(",", ";"),
        "left,right,score\n" + BARE.replace("\n", ",0.5\n"),
        "# made by hand, in March\n% a, b\n" + BARE.replace("NA,1e5", "#x,y\nNA,1e5"),
        "# FromNodeId\tToNodeId\n" + BARE.replace(",", "\t"),
        "source,target,weight\n-,-,kg\n" + BARE.replace("\n", ",0.5\n"),
        "Contacts, March\n\n" + EDGES,
        "weight,target,source\n" + "".join(f"1,{line}\n" for line in BARE.split()),
        ",source,target\n" + "".join(f"{n},{line}\n" for n, line in enumerate(BARE.split())),
        EDGES + "source,target\nNA,007\n",
        gzip.compress(EDGES.encode("utf-16"), mtime=0),
    ],
)
def test_every_spelling_of_an_edge_list_is_one_network(read, content):
    graph = read(content)
    assert as_sets(graph) == [LINKS, set()]
    assert graph.open_world
    assert graph.nodes.to_list() == read(EDGES).nodes.to_list()


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "gml", "graphml", "gexf", "net", "mtx"])
def test_every_format_is_one_network(tmp_path, suffix):
    network = nx.relabel_nodes(nx.karate_club_graph(), lambda node: str(node + 1))
    path = tmp_path / f"karate.{suffix}"
    if suffix == "mtx":
        mmwrite(path, nx.to_scipy_sparse_array(network))
    elif suffix in ("xlsx", "parquet"):
        write_table(pl.DataFrame(list(network.edges), ["from", "to"], orient="row"), path)
    else:
        getattr(nx, "write_pajek" if suffix == "net" else f"write_{suffix}")(network, path)
    graph = hs.read_graph(path)
    assert as_sets(graph)[0] == {frozenset(edge) for edge in network.edges}
    assert not graph.directed


def test_a_format_that_declares_directions_keeps_them(tmp_path):
    nx.write_gml(nx.DiGraph([("a", "b"), ("b", "a"), ("b", "c")]), tmp_path / "d.gml")
    assert hs.read_graph(tmp_path / "d.gml").n_links == 3
    assert hs.read_graph(tmp_path / "d.gml", directed=False).n_links == 2


def test_hashtags_are_names_not_comments(read):
    assert read("#a,#b\n#b,#c\nd,#a\n").n_links == 3
    graph = read("a,b\n#1,b\nb,c\n#a,c\nc,d\n")
    assert as_sets(graph)[0] == {frozenset(pair) for pair in ("ab", "bc", "cd")}
    assert read("a,b\n#1,b\nb,c\n#a,c\nc,d\n", as_typed=True).n_links == 5


def test_repeats_and_loops_are_counted(read):
    facts = read(EDGES + "NA,007\n007,NA\nNA,NA\n").facts()
    assert (facts["links"], facts["repeated"], facts["self_loops"]) == (4, 2, 1)


@pytest.mark.parametrize(
    ("rows", "options", "counts"),
    [
        ("a,b,1\nb,c,\nc,d,1\n", {}, (2, 3, 1)),
        ("a,b,1\nb,c,0\nc,d,1\n", {}, (2, 1, 3)),
        ("a,b,yes\nb,c,No\nc,d,NA\n", {"unlisted": "absent"}, (1, 4, 1)),
        ("a,b,1\nb,c,\nc,d,1\n", {"unlisted": "unobserved"}, (2, 0, 4)),
        ("a,b,1\nb,c,\nc,d,0\nc,b,1\n", {}, (2, 1, 3)),
        ("a,b,1\nc,d,0\nb,c,1\n", {"unobserved": "b,c\na,d\n"}, (2, 3, 1)),
        ("a,b,1\nc,d,0\nsource,target,probability,link\nb,c,0.3,1\na,d,0.2,0\n", {}, (2, 2, 2)),
    ],
)
def test_what_marks_and_unlisted_pairs_mean(read, rows, options, counts):
    graph = read("source,target,link\n" + rows, **options)
    assert (graph.n_links, graph.n_non_links, graph.n_unobserved) == counts


@pytest.mark.parametrize(
    "content",
    [
        ",a,b,c,d\na,0,1,,0\nb,1,0,1,0\nc,,1,0,1\nd,0,0,1,0\n",
        "a,b,c,d\nNA,1,NA,0\n1,NA,1,0\nNA,1,NA,1\n0,0,1,NA\n",
        "id;d;c;b;a\na;0;NA;1;0\nb;0;2,5;0;1\nc;1;0;2,5;NA\nd;0;1;0;0\n",
        '"a" "b" "c" "d"\n"a" 0 1 NA 0\n"b" 1 0 1 0\n"c" NA 1 0 1\n"d" 0 0 1 0\n',
        "Contacts\n,a,b,c,d\na,0,1,,0\nb,,0,1,0\nc,,,0,1\nd,,,,0\n",
        "0,1,,0\n1,0,1,0\n,1,0,1\n0,0,1,0\n",
        ",0,1,2,3\n0,0,1,,0\n1,1,0,1,0\n2,,1,0,1\n3,0,0,1,0\n",
    ],
)
def test_every_spelling_of_a_matrix_is_one_network(read, content):
    graph = read(content)
    np.testing.assert_array_equal(graph.links.toarray(), np.eye(4, k=1) + np.eye(4, k=-1))
    assert np.column_stack(graph.unobserved.members()).tolist() == [[0, 2]]


def test_python_objects_are_one_network():
    matrix = np.eye(5, k=1) + np.eye(5, k=-1)
    gap = np.zeros((5, 5), bool)
    gap[0, 3] = gap[3, 0] = True
    pairs = [(0, 1), (1, 2), (2, 3), (3, 4)]
    build = hs.PartialGraph
    for graph in (
        build.from_matrix(np.where(gap, np.nan, matrix)),
        build.from_matrix(pd.DataFrame(np.where(gap, np.nan, matrix))),
        build.from_matrix(sparse.csr_matrix(matrix), unobserved=sparse.csr_array(gap)),
        build.from_matrix(sparse.coo_array(np.triu(matrix)), unobserved=np.array([[3, 0]])),
        build.from_networkx(nx.path_graph(5), unobserved=[(0, 3)]),
        build.from_edges(pairs, unobserved=[(0, 3)]),
        build.from_edges(pd.DataFrame(pairs), unobserved=pl.DataFrame({"u": [0], "v": [3]})),
    ):
        assert graph.nodes.to_list() == [0, 1, 2, 3, 4]
        np.testing.assert_array_equal(graph.links.toarray(), matrix)
        assert np.column_stack(graph.unobserved.members()).tolist() == [[0, 3]]


def test_a_node_table_adds_nodes_covariates_and_who_was_sampled(read):
    graph = read("a,b\nb,c\n", nodes="id,Observed,age\na,0,3\nb,1,4\nc,0,\nd,0,9\n")
    assert as_sets(graph)[1] == {frozenset(pair) for pair in ("ac", "ad", "cd")}
    np.testing.assert_array_equal(graph.covariates.numbers["age"], [3, 4, np.nan, 9])


def test_each_side_may_number_its_own_nodes(read):
    graph = read("1 1\n1 2\n2 2\n3 1\n", bipartite=True)
    assert (graph.n_nodes, graph.n_links, graph.possible.size) == (5, 4, 6)
    assert graph.has_link(*locate_pairs(graph, [(3, 1), (2, 1)])).tolist() == [True, False]


def test_repeated_counts_add_up(read):
    graph = read("source,target,n\na,b,2\nb,a,3\nb,c,1\n", counts="n")
    assert graph.links.toarray()[1].tolist() == [5, 0, 1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("node\na\nb\n", {}, "only one column"),
        ("source,target\n", {}, "no links"),
        ("a,a\nb,b\n", {}, "no links"),
        ("source,target\na,b\nc,\n", {}, "row 3: a node's name is missing"),
        ("source,target,link\na,b,1\nb,c,1\nb,a,0\n", {}, "row 2.*row 4"),
        ("source,target,link\na,b,1\nb,c,maybe\n", {}, "row 3: 'maybe'"),
        ("a,b\nb,c\n", {"unobserved": "a,c\nc,b\n"}, "net, row 2.*unobserved, row 2"),
        ("0,1,0,1\n1,0,1,0\n0,1,0,0\n", {}, "not square: 3 × 4"),
        ("0,1,0\n0,0,1\n1,0,0\n", {}, "not symmetric"),
        ("source,target,n\na,b,1.5\n", {"counts": "n"}, "row 2: 1.5.*not a count"),
        ("graph [ " + "a [ " * 5000, {}, "not valid GML"),
        ("*Vertices 2\n*Edges\n1 3\n", {}, "row 3"),
        ("*Vertices 99999999999\n", {}, "from 1 to"),
        (
            "%%MatrixMarket matrix coordinate real general\n999999999 999999999 1\n1 2 1\n",
            {},
            "limit",
        ),
        ('<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><graphml/>', {}, "entities"),
    ],
)
def test_bad_networks_get_a_message_with_the_cause(read, content, options, message):
    with pytest.raises(hs.InputError, match=message):
        read(content, **options)


WORDS = [
    "0",
    "1",
    "2",
    "a",
    "NA",
    "-1",
    "source",
    "target",
    "link",
    ",",
    " ",
    "\n",
    "\n",
    "#",
    '"',
    "*Edges\n",
]
STARTS = [
    "",
    "*Vertices 3\n",
    "%%MatrixMarket matrix coordinate pattern general\n",
    "source,target,link\n",
]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(WORDS), max_size=40), st.booleans())
@example("", ["---"], False)
@example("", ['"\na: b\nb: c'], False)
def test_any_text_is_a_network_or_is_refused(tmp_path_factory, start, words, bipartite):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_text(start + "".join(words))
    try:
        graph = hs.read_graph(path, bipartite=bipartite)
    except hs.InputError as error:
        assert str(error)
    else:
        assert 0 <= graph.n_links <= graph.observed.size <= graph.possible.size


@pytest.mark.parametrize(
    ("name", "nodes", "links"),
    [
        ("PrimarySchool_R_write.csv", 236, 2490),
        ("USAir97.mtx", 332, 2126),
        ("USAir97.net", 332, 2126),
        ("ca-netscience.mtx", 379, 914),
        ("cora.cites", 2708, 5278),
        ("netscience.gml", 1589, 2742),
        ("out.ego-facebook", 2888, 2981),
        ("sp_data_school_day_1_g.gexf", 236, 5899),
    ],
)
def test_published_files_have_their_published_sizes(shared_data, name, nodes, links):
    graph = hs.read_graph(shared_data / "networks" / "as-published" / name)
    assert (graph.n_nodes, graph.n_links) == (nodes, links)


FRIENDS = "ann,bob\nbob,cy\ncy,dee\nann,cy\n"
PAIRS = {frozenset(line.split(",")) for line in FRIENDS.split()}


def each(template, marks="1111"):
    rows = zip((line.split(",") for line in FRIENDS.split()), marks, strict=True)
    return "".join(template.format(*pair, m=m, n=n + 1) + "\n" for n, (pair, m) in enumerate(rows))


@pytest.mark.parametrize(
    "content",
    [
        *(
            f"{titles}\n{FRIENDS}"
            for titles in ("u,v", "A,B", "V1,V2", "0,1", "team1,team2", "drug,disease")
        ),
        "Source Airport,Target Airport\n" + FRIENDS,
        "time,i,j\n" + each("{n},{},{}"),
        "weight,plant,insect\n" + each("0.{n},{},{}"),
        "person1,person2,from,to\n" + each("{},{},199{n},200{n}"),
        "person,friend,start,end\n" + each("{},{},199{n},200{n}"),
        '"from" "to"\n' + each('"{n}" "{}" "{}"'),
        each("{} -> {}"),
        each("{}\tpp\t{}"),
        each("{} {} {{'weight': np.int64({n}), 'kind': 'met'}}"),
        "bob,cy\ncy,dee,2\nann,cy,3\nann,bob,4\n".replace(",", " "),
    ],
)
def test_headers_and_other_columns_never_become_nodes(read, content):
    graph = read(content)
    assert as_sets(graph)[0] == PAIRS
    assert (graph.n_nodes, graph.directed) == (4, False)


def test_a_first_row_whose_names_never_recur_is_a_header_with_a_warning(read):
    ring = "".join(f"x{a},x{b}\n" for a, b in pairwise("abcdefghijklmnopqrstuvwxyza"))
    with pytest.warns(hs.InputWarning, match="header=False"):
        assert read("mentor,pupil\n" + ring).n_links == 26
    assert read("mentor,pupil\n" + ring, header=False).n_links == 27
    assert read("n8,n9\nn1,n2\nn2,n3\n").n_links == 3  # numbered like the others
    assert read("g,h\nh,i\ni,j\nk,l\nl,g\n").n_links == 5


@pytest.mark.parametrize("header", ["", "source,target,label\n", "source,target,weight\n"])
def test_rows_marked_0_in_another_column_do_not_pass_for_links(read, header):
    content, column = header + each("{},{},{m}", "1011"), header.strip().split(",")[-1] or "3"
    with pytest.raises(hs.InputError, match=f"status='?{column}"):
        read(content)
    assert read(content, status=column).n_links == 3


@pytest.mark.parametrize("titles", ["", "source,target,probability,link\n"])
@pytest.mark.parametrize(
    ("start", "status"),
    [
        (FRIENDS, None),
        ("from,to\n" + FRIENDS, None),
        ("source,target,link\n" + each("{},{},1"), None),
        ("Link,from,to\n" + each("1,{},{}"), None),
        ("source,target,found\n" + each("{},{},1"), "found"),
    ],
)
def test_probed_pairs_append_with_or_without_their_header(read, start, status, titles):
    graph = read(start + titles + "ann,dee,0.3,0\nbob,ed,0.2,1\n", status=status)
    assert as_sets(graph)[0] == PAIRS | {frozenset(("bob", "ed"))}
    assert (graph.n_nodes, graph.n_non_links) == (5, 1)


def test_a_gephi_table_declares_its_directions(read):
    assert read("Source,Target,Type\n" + each("{},{},Directed")).directed
    assert not read("Source,Target,Type\n" + each("{},{},Undirected")).directed


@pytest.mark.parametrize("nodes", ["ed\nann\nflo\n", "ed,3\nann,4\nflo,5\n", "name\ned\nflo\n"])
def test_a_node_list_keeps_a_first_node_that_has_no_links(read, nodes):
    assert read(FRIENDS, nodes=nodes).nodes.to_list()[4:] == ["ed", "flo"]


def test_categories_match_in_any_letter_case(read):
    graph = read(FRIENDS, nodes="node,club\nann,a\nbob,A\ncy,b\ndee,B\n")
    assert graph.covariates.categories["club"].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("content", "bipartite", "sizes"),
    [
        (",p,q\na,1,0\nb,0,1\nc,1,1\n", True, (5, 4)),
        (",p,q,r\na,3,1,2\nb,1,5,0\nc,1,2,7\nd,4,4,1\n", True, (7, 11)),
        (",a,b,c\na,no,yes,\nb,yes,no,no\nc,,no,no\n", False, (3, 1)),
        (",source,target,c\nsource,0,1,0\ntarget,1,0,1\nc,0,1,0\n", False, (3, 2)),
        ("gene1,gene2,gene3,gene4\n0,1,,0\n1,0,1,0\n,1,0,1\n0,0,1,0\n", False, (4, 3)),
        ("0 1 1 5\n0 2 1 6\n0 3 1 7\n0 4 1 8\n0 5 1 9\n", False, (6, 5)),
        ("York\tBath, UK\nBath, UK\tLA, CA\nLA, CA\tYork\n", False, (3, 3)),
    ],
)
def test_matrices_and_edge_lists_that_look_like_each_other(read, content, bipartite, sizes):
    graph = read(content, bipartite=bipartite)
    assert (graph.n_nodes, graph.n_links) == sizes


def test_matrices_as_pandas_holds_and_saves_them(tmp_path):
    values, names = [[0, 1, np.nan], [1, 0, 0], [np.nan, 0, 0]], ["a", "b", "c"]
    frame = pd.DataFrame(values, columns=names)
    pd.DataFrame(values, names, names).to_parquet(tmp_path / "m.parquet")
    for graph in (
        hs.PartialGraph.from_matrix(frame),
        hs.PartialGraph.from_matrix(frame.astype("Int64")),
        hs.PartialGraph.from_matrix(frame.fillna(0), unobserved=frame.isna() * 1),
        hs.read_graph(tmp_path / "m.parquet"),
    ):
        assert as_sets(graph) == [{frozenset("ab")}, {frozenset("ac")}]


@pytest.mark.parametrize("gap", [None, np.nan, ""])
def test_a_gap_among_pairs_is_not_a_name(gap):
    assert hs.PartialGraph.from_edges([(0.0, 1), (1.0, 2)]).nodes.to_list() == [0, 1, 2]
    with pytest.raises(hs.InputError, match="row 2: a node's name is missing"):
        hs.PartialGraph.from_edges([(0, 1), (1, gap)])


@pytest.mark.parametrize("titles", ["", "source,target,probability,link\n"])
def test_probed_pairs_append_far_down_a_file(read, titles):
    path = "".join(f"{node},{node + 1}\n" for node in range(300))
    graph = read(f"source,target\n{path}{titles}0,2,0.3,0\n0,3,0.2,1\n")
    assert (graph.n_links, graph.n_non_links) == (301, 1)


def test_names_that_look_alike_are_pointed_out(read):
    with pytest.warns(hs.InputWarning, match="'Ann', 'ann' were read as different nodes"):
        assert read(FRIENDS + "Ann,dee\n").n_nodes == 5


@pytest.mark.parametrize("separator", [" ", ",", "\t", ";"])
@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("above", ["", "Who knows whom\n\n", "node{0}neighbours\n"])
def test_an_adjacency_list_is_the_network_that_networkx_wrote(read, separator, named, above):
    truth = nx.barabasi_albert_graph(90, 2, seed=1)
    truth.add_edges_from((89, node) for node in range(60))  # longer than any of the first rows
    truth.add_node(90)
    truth = nx.relabel_nodes(truth, lambda node: f"n{node}" if named else str(node))
    rows = list(nx.generate_adjlist(truth.to_directed(), separator))
    for lines in (nx.generate_adjlist(truth, separator), rows):
        graph = read(above.format(separator) + "\n".join(lines))
        assert as_sets(graph) == [set(map(frozenset, truth.edges)), set()]
        assert set(graph.nodes) == set(truth)


@pytest.mark.parametrize(
    "content", ["a: b, c\nb: c\nd:\n", "a: b c\nb: c\nd:\n", "a b c\nb c\nc\nd"]
)
def test_a_typed_adjacency_list(read, content):
    graph = read(content)
    assert as_sets(graph)[0] == set(map(frozenset, ["ab", "ac", "bc"]))
    assert graph.n_nodes == 4


@pytest.mark.parametrize(
    "content",
    [
        "2 1 5\n3 1\n4 2 1\n5 2\n",  # a tree with some weights
        "2 1 0,5\n3 1 1,25\n4 2 1\n5 2 0,1\n",
        "```csv\n2,1\n3,1\n4,2\n5,2\n```\n",
        "0,1,2\n2,1,0.5\n3,1,0.25\n4,2,1.5\n5,2,0.5\n",
    ],
)
def test_further_cells_that_are_not_neighbours(read, content):
    assert as_sets(read(content))[0] == set(map(frozenset, ["21", "31", "42", "52"]))


def test_a_first_row_that_may_be_column_numbers_is_pointed_out(read, recwarn):
    assert read("0,1\n0,2\n1,2\n").n_links == 3
    assert not recwarn
    with pytest.warns(hs.InputWarning, match="header=True"):
        assert read("0,1\n3,2\n1,2\n").n_links == 3
    assert read("0,1\n3,2\n1,2\n", header=True).n_links == 2


def test_marks_as_numpy_writes_them(read):
    graph = read("source,target,link\na,b,1.000e+00\nb,c,0.000e+00\nc,d,1E+00\n")
    assert (graph.n_links, graph.n_non_links) == (2, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,weight\na,1.5\nb,2\n", "only one column of nodes"),
        (",a,b,c,d\na,0,1,0,1\nb,1,0,1,0\nc,0,1,0,one\nd,1,0,1,0\n", "row 4: 'one' in column 'd'"),
    ],
)
def test_a_lost_column_or_a_bad_cell_is_named(read, content, message):
    with pytest.raises(hs.InputError, match=message):
        read(content)


def test_an_accent_is_the_same_however_it_is_stored(read):
    apart = "Zoe\u0308"
    graph = read(EDGES + f"{apart},NA\n", nodes=f"node,age\n{apart},3\n007,4\n")
    assert graph.nodes.to_list() == read(EDGES).nodes.to_list() and graph.n_links == 5
    assert graph.covariates.numbers["age"][-1] == 3
    graph = read(EDGES.replace("Zoë", apart), unobserved="Zoë,NA\n")
    assert (graph.n_nodes, graph.n_unobserved, graph.nodes[-1]) == (4, 1, apart)


def test_titles_for_groups_of_columns_are_no_header(read):
    graph = read(EDGES, nodes="Who,Facts,\nnode,age,size\nNA,3,1\n007,4,2\n")
    assert (graph.n_nodes, graph.covariates.names) == (4, ["age", "size"])


def test_a_stray_word_costs_a_covariate_only_its_cell(read):
    edges = "".join(f"{n},{n + 1}\n" for n in range(9))
    nodes = "node,age\n0,#DIV/0!\n" + "".join(f"{n},{n + 0.5}\n" for n in range(1, 10))
    ages = read(edges, nodes=nodes).covariates.numbers["age"]
    np.testing.assert_array_equal(ages, [np.nan, *np.arange(1.5, 10)])
    with pytest.raises(hs.InputError, match="row 12 says 'Total'"):
        read(edges, nodes=nodes + "Total,49.5\n")


@pytest.mark.parametrize(
    "content",
    [
        "Who knows whom\n\nann: bob, cy\nbob: cy\ncy: dee\ndee:\n",
        "node: neighbours\nann: bob, cy\nbob: cy\ncy: dee\ndee:\n",
        "ann:bob,cy\nbob:cy\ncy:dee\n",
        "ann : bob cy\nbob : cy\ncy : dee\n",
        "ann -> bob, cy\nbob -> cy\ncy -> dee\n",
        "ann: ['bob', 'cy']\nbob: ['cy']\ncy: ['dee']\ndee: []\n",
        "ann\tbob,cy\nbob\tcy\ncy\tdee\n",
        'node,neighbors\nann,"bob,cy"\nbob,cy\ncy,dee\n',
        "ann,bob,cy\nbob,cy,\ncy,dee,\ndee,,\n",
        # and edge lists that look a little like them
        "source, target\nann, bob\nbob, cy\ncy, dee\ncy, ann\n",
        "dee,cy\nann,cy\nann,bob,9,4\nbob,cy,3,4\ncy,bob,1,2\n",
    ],
)
def test_lists_of_neighbours_as_people_type_them(read, content):
    assert as_sets(read(content))[0] == PAIRS


@pytest.mark.parametrize(
    ("content", "sizes"),
    [
        ("Ann Lee: Bob Roy, Cy Fox\nBob Roy: Cy Fox\n", (3, 3)),
        ("\n".join(nx.generate_adjlist(nx.star_graph(9))), (10, 9)),
        ("u1 i1 i2 i3 i4\nu2 i5\nu3 i2 i6\nu4 i7 i8 i9\n", (13, 10)),
        ("Alien: Covenant,Lee\nDune: Part Two,Lee\n", (3, 2)),
        ("user: 1\titem: 7\nuser: 2\titem: 7\n", (3, 2)),
        ("id,1,2,3,4\n1,0,1,,\n2,1,0,1,\n3,,1,0,0\n4,,,0,0\n", (4, 2)),
        ("source,target\ngi|1,gi|2\ngi|2,gi|3\n", (3, 2)),
        ("sp|P1|A_HUMAN sp|P2|B_HUMAN 0.5\nsp|P2|B_HUMAN sp|P3|C_HUMAN 0.5\n", (3, 2)),
        ("0,1,2\n0,2,0.5\n1,2,1.5\n2,3,2.5\n", (4, 4)),
        ("[[Ann]],[[Bob]]\n[[Bob]],[[Cy]]\n", (3, 2)),
        (",Léa,Zoé,René\nZoe\u0301,1,0,0\nRene\u0301,1,0,0\nLe\u0301a,0,1,1\n", (3, 2)),
    ],
)
def test_punctuation_in_names_and_rows_of_any_length(read, content, sizes):
    graph = read(content)
    assert (graph.n_nodes, graph.n_links) == sizes


def test_other_files_may_list_neighbours_or_spell_accents_apart(read):
    assert read("a,b\nc,d\ne,a\n", unobserved="a: c, d\nc: b, e\n").n_unobserved == 4
    graph = read("Zoé,Léa\nLéa,René\n", nodes="node,age\nZoe\u0301,1\nLe\u0301a,2\n")
    np.testing.assert_array_equal(graph.covariates.numbers["age"], [2, np.nan, 1])


@pytest.mark.parametrize("levels", [["NA", "EU", "AS"], ["F", "T", "N"], [*"123456789", "X", "Y"]])
def test_letters_that_are_categories(read, levels):
    n = 2 * len(levels)
    nodes = "node,kind\n" + "".join(f"{at},{level}\n" for at, level in enumerate(2 * levels))
    graph = read("".join(f"{at},{at // 2}\n" for at in range(1, n)), nodes=nodes)
    assert set(graph.covariates.categories["kind"]) == set(range(len(levels)))
