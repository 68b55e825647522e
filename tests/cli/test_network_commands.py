import json
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest
from networks_support import KINDS, planted, write_network
from sklearn.metrics import adjusted_rand_score

import halfseen as hs
from halfseen.networks import designs


@pytest.fixture
def network(cli):
    graph, labels, _ = planted(sampling=designs.Dyad(0.7), n=60)
    write_network(graph, "net.csv")
    return graph, labels


def test_blocks_gives_labels_a_summary_and_a_model(cli, network):
    table = cli("blocks", "net.csv", "--k", "1:5", "--summary", "s.json", "--save", "m.npz").table
    assert table.columns == ["node", "block", "confidence"]
    assert adjusted_rand_score(network[1], table["block"]) > 0.8
    summary = json.loads(Path("s.json").read_text())
    assert (summary["k"], summary["sampling"], list(summary["icl_by_k"]["sbm"])) == (
        3,
        "dyad",
        list("12345"),
    )
    assert hs.BlockModel.load("m.npz").labels_.tolist() == table["block"].to_list()


def test_communities_equals_the_python_call(cli, network):
    table = cli("communities", "net.csv", "--summary", "s.json").table
    model = hs.Communities().fit(hs.read_graph("net.csv"))
    assert table.columns == ["node", "community", "confidence"]
    assert table["community"].to_list() == model.labels_.tolist()
    assert adjusted_rand_score(network[1], table["community"]) > 0.8
    assert json.loads(Path("s.json").read_text())["sizes"] == model.summary["sizes"]


@pytest.mark.parametrize(("command", "word"), [("blocks", "block"), ("communities", "community")])
def test_groups_go_to_gephi_and_reports_show_labels_and_categories(cli, network, command, word):
    rows = [f"{node},Name {node},team{block}" for node, block in enumerate(network[1])]
    Path("nodes.csv").write_text("\n".join(["id,Label,team", *rows]))
    given = (command, "net.csv", "--nodes", "nodes.csv", "--restarts", 0)
    assert cli(*given, "-o", "net.gexf", "--report", "r.html").code == 0
    exported = nx.get_node_attributes(nx.read_gexf("net.gexf"), word)
    assert list(exported.values()) == cli(*given).table[word].to_list()
    page = Path("r.html").read_text()
    assert "Name " in page and "commonest team" in page and "The network" in page


def test_a_bipartite_network_takes_a_k_for_each_side(cli):
    write_network(planted("bipartite", n=40).graph, "net.csv")
    table = cli("blocks", "net.csv", "--bipartite", "--k", "2,1").table
    assert sorted(table.select("side", "block").unique()["side"]) == ["source", "source", "target"]


@pytest.mark.parametrize("kind", KINDS[1:3])
@pytest.mark.parametrize("command", ["blocks", "communities", "probe"])
def test_every_command_reports_on_every_kind(cli, command, kind):
    write_network(planted(kind, designs.Dyad(0.7), n=40).graph, "net.csv")
    assert cli(command, "net.csv", f"--{kind}", "--report", "r.html").table.height
    assert f"nodes ({kind})" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("blocks net.csv --k 61", "more than the 60 nodes"),
        ("blocks net.csv --k many", "--k takes"),
        ("blocks net.csv --k 2,3", "say --bipartite"),
        ("blocks net.csv --restarts -1", "--restarts must be"),
        ("communities net.csv --restarts -1", "--restarts must be"),
        ("probe net.csv --batch 0", "--batch must be"),
    ],
)
def test_bad_usage_exits_2_with_the_cause_and_writes_nothing(cli, network, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = cli(*arguments.split(), "-o", "out.csv")
    assert outcome.code == 2 and message in outcome.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_loads_no_numerical_library():
    code = "import sys, halfseen.cli.main as m; m.run(['--help']); exit('numpy' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0 and "links" in result.stdout
