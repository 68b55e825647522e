import json
from pathlib import Path

import polars as pl
import pytest
from networks_support import KINDS, planted, write_network
from polars.testing import assert_frame_equal

import halfseen as hs
from halfseen.networks import designs
from halfseen.networks.io.pair_lists import locate_pairs

NASTY = ["=SUM(A1)", "<script>alert(1)</script>", "$x^2$", "007", "NA"]


@pytest.fixture
def network(cli):
    graph, labels, _ = planted(sampling=designs.Dyad(0.7), n=60)
    write_network(graph, "net.csv")
    return graph, labels


def test_links_equals_the_python_call_and_reports(cli, network):
    outcome = cli("links", "net.csv", "--top", 7, "--summary", "s.json", "--report", "r.html")
    expected = hs.LinkPredictor().fit(hs.read_graph("net.csv")).top(7)
    assert outcome.table.cast({"source": str, "target": str}).equals(expected)
    summary, graph = json.loads(Path("s.json").read_text()), network[0]
    counts = (graph.n_links, graph.n_non_links, graph.n_unobserved)
    assert (summary["links"], summary["non_links"], summary["unobserved"]) == counts
    assert f"{graph.n_unobserved} unobserved pairs" in outcome.err
    page = Path("r.html").read_text()
    assert page.count("<svg") >= 3 and "their groups are linked" in page


def test_given_pairs_keep_their_order_and_spelling(cli, network):
    Path("pairs.csv").write_text("9,2\n1,5\n2,9\n")
    table = cli("links", "net.csv", "--pairs", "pairs.csv", "--model", "sbm", "--reasons").table
    assert table.select("source", "target").rows() == [(9, 2), (1, 5), (2, 9)]
    links = network[0].links.toarray()
    assert table["shared_neighbours"].to_list() == [
        links[9] @ links[2],
        links[1] @ links[5],
        links[9] @ links[2],
    ]


def test_per_node_gives_each_node_its_best(cli, network):
    everything, some = (
        cli("links", "net.csv", "--model", "dcsbm", *ask).table
        for ask in (("--top", 9999), ("--per-node", 2))
    )
    for node in range(60):
        own = (pl.col("source") == node) | (pl.col("target") == node)
        assert some.filter(own).head(2).equals(everything.filter(own).head(2))


@pytest.mark.parametrize("kind", KINDS[1:3])
@pytest.mark.parametrize("command", ["links", "evaluate"])
def test_every_command_reports_on_every_kind(cli, command, kind):
    write_network(planted(kind, designs.Dyad(0.7), n=40).graph, "net.csv")
    assert cli(command, "net.csv", f"--{kind}", "--report", "r.html").table.height
    assert f"nodes ({kind})" in Path("r.html").read_text()


def test_names_stay_text_and_our_output_reads_back(cli):
    pairs = [(a, b) for a in NASTY for b in "pqr"][1:]
    pl.DataFrame(pairs, ["source", "target"], orient="row").write_csv("net.csv")
    assert cli("links", "net.csv", "-o", "top.csv", "--report", "r.html").code == 0
    assert "<script>" not in Path("r.html").read_text()
    assert "'=SUM(A1)" in Path("top.csv").read_text()
    again = cli("links", "net.csv", "--pairs", "top.csv").table
    assert_frame_equal(again, pl.read_csv("top.csv"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("links absent.csv", "No such file"),
        ("links net.csv --pairs strangers.csv", "row 2: the network has no node 'zz'"),
        ("links net.csv --top 0", "at least 1"),
        ("links net.csv --missing-rate 1", "between 0 and 1"),
        ("links net.csv --k 3", "does not apply"),
        ("links net.csv --report net.csv", "is an input"),
        ("links net.csv --report nowhere/r.html", "folder doesn't exist"),
        ("links net.csv --fast", "--fast"),
        ("links", "Give a network file"),
        ("links net.csv --for 1,zz", "no node 'zz'"),
        ("links net.csv --horizon 30d", "needs the time"),
        ("links net.csv --repeats", "needs the time"),
        ("links net.csv --doubtful 5 --top 3", "--doubtful takes no --top"),
        ("links net.csv --model sbm --save m.npz", "need the model auto"),
        ("links net.csv --load net.csv", "holds its network"),
        ("links --load net.csv", "not a saved model"),
        ("evaluate net.csv --repeats 0", "--repeats must be"),
        ("evaluate net.csv --hide 2", "between 0 and 1"),
        ("evaluate net.csv --model magic", "No model 'magic'"),
    ],
)
def test_bad_usage_exits_2_with_the_cause_and_writes_nothing(cli, network, arguments, message):
    Path("strangers.csv").write_text("1,2\n3,zz\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = cli(*arguments.split(), "-o", "out.csv")
    assert outcome.code == 2 and message in outcome.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_finds_real_links_and_overwrites_nothing(cli):
    Path("halfseen-demo.html").write_text("mine")
    outcome = cli("demo")
    whole = hs.networks.examples.les_miserables()[1]
    assert whole.has_link(*locate_pairs(whole, outcome.table.head(10))).sum() >= 8
    assert Path("halfseen-demo.html").read_text() == "mine"
    assert "Valjean" in Path("halfseen-demo-2.html").read_text()


@pytest.mark.parametrize("name", ["blocks", "outliers", "pick", "simulate", "forecast"])
def test_other_commands_have_demos(cli, name):
    assert cli("demo", name).table.height and "<svg" in Path("halfseen-demo.html").read_text()


def test_a_saved_model_is_asked_again_for_a_few_nodes_and_for_doubts(cli, network):
    first = cli("links", "net.csv", "--for", "3,4", "--per-node", 2, "--save", "m.npz").table
    Path("net.csv").unlink()
    assert cli("links", "--load", "m.npz", "--for", 3, "--for", 4, "--per-node", 2).table.equals(
        first
    )
    assert set(first["source"]) == {3, 4}
    doubts = cli("links", "--load", "m.npz", "--doubtful", 5, "--report", "r.html").table
    assert network[0].has_link(*locate_pairs(network[0], doubts)).sum() == 5
    assert "Doubtful links in net.csv" in Path("r.html").read_text()
    assert cli("links", "--load", "m.npz", "-o", "net.gexf").code == 0
    assert "predicted" in Path("net.gexf").read_text()


def test_dated_links_are_predicted_and_tested_by_date(cli):
    i, j = planted(n=60).graph.links.nonzero()
    days = pl.Series(19_000 + i + j, dtype=pl.Int32).cast(pl.Date)
    pl.DataFrame({"source": i, "target": j, "when": days}).write_csv("net.csv")
    outcome = cli("links", "net.csv", "--time", "when", "--horizon", "2w", "--report", "r.html")
    assert "within 14 days" in outcome.err and outcome.table.height == 100
    assert "fitted to the events up to 2022-" in Path("r.html").read_text()
    table = cli("evaluate", "net.csv", "--time", "when", "--repeats", 2, "--model", "sbm").table
    assert {"hits_at_100", "ndcg_at_20", "auc_se"} <= set(table.columns)
    refused = cli("links", "net.csv", "--time", "when", "--horizon", "1y")
    assert refused.code == 2 and "longer than the history" in refused.err


def test_a_test_file_is_taken_out_of_the_network_and_strangers_are_counted(cli, network):
    i, j = network[0].links.nonzero()
    rows = [f"{a},{b}" for a, b in zip(i[:9], j[:9], strict=True)]
    Path("test.csv").write_text("\n".join(["source,target", *rows, "1,zz"]))
    outcome = cli(
        "evaluate", "net.csv", "--test", "test.csv", "--model", "sbm", "--summary", "s.json"
    )
    assert "9 test pairs are links of the network too" in outcome.err and "'zz'" in outcome.err
    assert json.loads(Path("s.json").read_text())["hidden_links"] == 9


@pytest.mark.parametrize("model", ["dcsbm", "lowrank"])
def test_a_matrix_and_a_list_agree_for_other_models_too(cli, model):
    links = planted(n=40).graph.links
    rows = [",".join(map(str, row)) for row in links.toarray().astype(int)]
    Path("matrix.csv").write_text("\n".join(rows))
    pl.DataFrame(dict(zip(("source", "target"), links.nonzero(), strict=True))).write_csv(
        "list.csv"
    )
    first, second = (
        cli("links", name, "--model", model, "--missing-rate", 0.3).table["probability"]
        for name in ("matrix.csv", "list.csv")
    )
    assert first.to_list() == pytest.approx(second.to_list())
