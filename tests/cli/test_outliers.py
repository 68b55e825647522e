import json
import re
from pathlib import Path

import networkx as nx
import pytest

import halfseen as hs

NAME = "<b>Valjean</b>"


@pytest.fixture
def novel(cli):
    graph = nx.relabel_nodes(nx.les_miserables_graph(), {"Valjean": NAME})
    Path("novel.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in graph.edges))
    return "novel.csv"


def test_table_summary_and_report_agree_with_python(cli, novel):
    table = cli("outliers", novel, "--summary", "s.json", "--report", "r.html").table
    assert table.columns[:5] == ["node", "outlier", "p_value", "kind", "degree"]
    assert table.height == 77
    assert table["p_value"].is_sorted()
    flagged = table.filter("outlier")["node"].to_list()
    assert flagged[0] == NAME
    assert flagged == hs.RobustLowRank().fit(hs.read_graph(novel)).outliers_
    summary = json.loads(Path("s.json").read_text())
    assert summary["outliers"] == flagged
    assert len(summary["connectivity"]) == summary["k"]
    page = Path("r.html").read_text()
    assert "typical node" in page
    assert "&lt;b&gt;Valjean" in page
    assert NAME not in page


def test_the_report_shows_that_a_bot_receives_no_links(cli):
    graph = nx.gnp_random_graph(300, 0.1, seed=0, directed=True)
    graph.add_edges_from(("bot", node) for node in range(0, 300, 10))
    Path("mail.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in graph.edges))
    table = cli("outliers", "mail.csv", "--directed", "--report", "r.html").table
    assert table.filter("outlier").select("node", "kind").rows() == [("bot", "other")]
    told = re.search(r"Has 0 incoming links \((.*?)\)", Path("r.html").read_text())
    assert float(told[1]) == pytest.approx(30, abs=0.5)


def test_a_stricter_rate_flags_fewer(cli, novel):
    assert cli("outliers", novel, "--fdr", "1e-9", "--report", "r.html").table["outlier"].sum() == 0
    assert cli("outliers", novel, "--fdr", "0.9").table["outlier"].sum() > 1


def test_penalties_flag_by_the_published_rule(cli, novel):
    table = cli("outliers", novel, "--lambda1", 4, "--lambda2", 6, "--report", "r.html").table
    assert table["node"][0] == NAME
    assert table["outlier"].to_list() == (table["norm"] > 3).to_list()
    assert "above the minimum" in Path("r.html").read_text()


@pytest.mark.parametrize("options", [("--epsilon", 1), ("--lambda1", 4, "--fdr", 0.2)])
def test_an_option_of_the_other_estimator_is_not_passed_over_in_silence(cli, novel, options):
    assert "played no part" in cli("outliers", novel, *options).err
    assert "played no part" not in cli("outliers", novel, *options[:-2]).err


def test_a_fit_that_stopped_early_says_so(cli, novel):
    options = "--lambda1", 4, "--lambda2", 6, "--solver", "mcgd", "--max-iterations", 3
    assert "has not converged" in cli("outliers", novel, *options, "--summary", "s.json").err
    assert json.loads(Path("s.json").read_text())["converged"] is False


@pytest.mark.parametrize(
    ("options", "message"),
    [(("--lambda1", 84, "--lambda2", 19), "useful range"), (("--fdr", 5), "between 0 and 1")],
)
def test_useless_settings_exit_with_a_way_out(cli, novel, options, message):
    outcome = cli("outliers", novel, *options)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(
    ("name", "read"), [("a.gexf", nx.read_gexf), ("a.GraphML", nx.read_graphml)]
)
def test_the_network_is_written_with_the_table_on_its_nodes(cli, novel, name, read):
    table = cli("outliers", novel).table
    assert cli("outliers", novel, "-o", name).code == 0
    nodes = {node["name"]: node for node in read(name).nodes.values()}
    for title in ("outlier", "p_value", "kind", "degree", "block"):
        assert [nodes[node].get(title) for node in table["node"]] == table[title].to_list()


def test_python_gives_the_command_s_summary_and_draws_the_network(cli, novel):
    cli("outliers", novel, "--summary", "s.json")
    found, summary = hs.find_outliers(hs.read_graph(novel)), json.loads(Path("s.json").read_text())
    assert found.summary | {"notes": summary["notes"]} == summary
    for result in (found, found.model):
        assert NAME in [text.get_text() for text in result.plot("network").axes[0].texts]


def test_clusters_need_the_published_estimator(cli, novel):
    assert "--lambda1" in cli("outliers", novel, "--clusters", 3).err
    table = cli("outliers", novel, "--clusters", 3, "--lambda1", 4, "--lambda2", 6).table
    assert set(table["cluster"]) == {0, 1, 2}
