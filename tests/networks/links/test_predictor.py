import re
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from networks_support import KINDS, MASKS, planted
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

import halfseen as hs
from halfseen.networks import designs, model
from halfseen.networks.evaluation.baselines import ResourceAllocation


def hidden(graph, whole):
    i, j = graph.unobserved.members()
    return i, j, whole.has_link(i, j)


@pytest.mark.parametrize(
    ("kind", "design"),
    [
        *((kind, designs.Dyad(0.8)) for kind in KINDS),
        ("undirected", MASKS["few seen"]),
        ("undirected", MASKS["by node"]),
        ("directed", MASKS["by node"]),
        ("undirected", designs.DoubleStandard(0.8, 0.4)),
    ],
)
def test_it_nears_the_best_possible_ranking_with_honest_probabilities(kind, design):
    graph, labels, whole = planted(kind, design, n=240)
    i, j, truth = hidden(graph, whole)
    member = np.eye(labels.max() + 1)[labels]
    oracle = (member.T @ whole.adjacency @ member / np.outer(*[member.sum(axis=0)] * 2))[
        labels[i], labels[j]
    ]
    p = hs.LinkPredictor().fit(graph).probabilities(i, j)
    assert roc_auc_score(truth, p) > roc_auc_score(truth, oracle) - 0.03
    assert p.sum() == pytest.approx(truth.sum(), rel=0.15)


def test_it_claims_no_skill_on_a_random_network():
    graph, _, whole = hs.simulate_blocks(400, [[0.04]], sampling=designs.Dyad(0.8))
    i, j, truth = hidden(graph, whole)
    p = hs.LinkPredictor().fit(graph).probabilities(i, j)
    assert p.max() < 1.7 * graph.density
    assert log_loss(truth, p) < 1.003 * log_loss(truth, np.full(len(p), graph.density))


@pytest.mark.parametrize(
    "network",
    [
        nx.powerlaw_cluster_graph(400, 4, 0.7, seed=0),
        nx.grid_2d_graph(20, 20),
        nx.random_geometric_graph(400, 0.08, seed=0),
    ],
    ids=["clustered", "grid", "geometric"],
)
def test_it_beats_resource_allocation(network):
    whole = hs.PartialGraph.from_networkx(network)
    graph = designs.Dyad(0.8).simulate(whole)
    i, j, truth = hidden(graph, whole)
    ours, simple = (
        average_precision_score(truth, kind().fit(graph).probabilities(i, j))
        for kind in (hs.LinkPredictor, ResourceAllocation)
    )
    assert ours > simple


def test_a_plain_edge_list_takes_its_level_from_the_missing_rate_and_not_its_order():
    graph = replace(planted().graph, open_world=True)
    low, high = (hs.LinkPredictor(missing_rate=rate).fit(graph).top(None) for rate in (0.1, 0.25))
    assert low.select("source", "target").equals(high.select("source", "target"))
    assert low["probability"].sum() == pytest.approx(graph.n_links / 9, rel=0.05)
    assert high["probability"].sum() == pytest.approx(graph.n_links / 3, rel=0.05)


@pytest.mark.parametrize("plain", [False, True])
def test_a_node_with_no_links_is_placed_by_its_covariates(plain):
    graph, labels, _ = planted()
    edges = graph.names.pairs_frame(*graph.links.nonzero())
    nodes = {"id": range(121), "team": [f"team {label}" for label in [*labels, 0]]}
    pairs = [(120, node) for node in range(120)]
    graph = hs.PartialGraph.from_edges(edges, nodes=nodes, unobserved=None if plain else pairs)
    p = hs.LinkPredictor().fit(graph).predict_proba(pairs)
    assert p[labels == 0].min() > 2 * p[labels != 0].max()
    assert plain or p[labels == 0].mean() == pytest.approx(0.4, abs=0.08)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_candidate_generation_finds_the_exhaustive_best(kind, monkeypatch):
    _, _, graph = planted(kind, n=350)
    graph = replace(designs.Dyad(0.3).simulate(graph), observed=graph.possible, open_world=True)
    fitted = hs.LinkPredictor().fit(graph)
    best, each = fitted.top(100)["probability"], fitted.top(None, 2)
    monkeypatch.setattr(model, "SCORE_ALL_BELOW", 0)
    assert fitted.top(100)["probability"].sum() > 0.999 * best.sum()  # the last few are near ties
    found = fitted.top(None, 2)
    assert len(set(found["source"]) | set(found["target"])) == 350
    assert found["probability"].mean() > 0.85 * each["probability"].mean()


@pytest.mark.parametrize(
    "edges",
    [[(0, 1), (2, 2)], [(0, 1), (1, 2)], [(0, n) for n in range(1, 9)], [(0, 1), (2, 3), (4, 5)]],
)
@pytest.mark.parametrize("options", [{}, {"directed": True}])
def test_tiny_networks_get_modest_probabilities(edges, options):
    top = hs.LinkPredictor().fit(hs.PartialGraph.from_edges(edges, **options)).top()
    assert top.height and top["probability"].is_between(0, 0.5).all()


@pytest.mark.parametrize(
    "network", [nx.grid_2d_graph(20, 20), nx.balanced_tree(3, 5)], ids=["grid", "tree"]
)
def test_probabilities_add_up_to_the_missing_rate_where_no_link_looks_missing(network):
    graph = hs.PartialGraph.from_networkx(network)
    total = hs.LinkPredictor().fit(graph).top(None)["probability"].sum()
    assert total == pytest.approx(graph.n_links / 9, rel=0.06)


def test_one_network_gives_one_result_as_a_matrix_or_as_a_list():
    links = planted(n=50).graph.links
    graphs = (
        hs.PartialGraph.from_matrix(links.toarray()),
        hs.PartialGraph.from_matrix(links.toarray(), unlisted="absent"),
        hs.PartialGraph.from_edges(np.column_stack(links.nonzero())),
    )
    first, *others = (hs.LinkPredictor(missing_rate=0.2).fit(graph).top() for graph in graphs)
    assert all(first.equals(other) for other in others)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_few_nodes_get_their_part_of_the_whole_ranking(kind, monkeypatch):
    fitted = hs.LinkPredictor().fit(planted(kind, n=80).graph)
    i, j, p = fitted.best_pairs(None)
    own = (i == 7) | ((j == 7) & (kind != "directed"))
    for limit in (model.SCORE_ALL_BELOW, 0):
        monkeypatch.setattr(model, "SCORE_ALL_BELOW", limit)
        found = fitted.top(3, for_nodes=[7])["probability"]
        np.testing.assert_allclose(found, p[own][:3], rtol=1e-4)
    assert fitted.top(None, 2, for_nodes=[7, 8]).height in (3, 4)
    with pytest.raises(hs.InputError, match="no node 'zz'"):
        fitted.top(for_nodes="zz")


def test_reasons_name_what_raised_the_score():
    lattice = hs.PartialGraph.from_networkx(nx.watts_strogatz_graph(150, 8, 0.1, seed=0))
    fitted = hs.LinkPredictor().fit(lattice)
    assert hs.explain(fitted.top(10), fitted)["reason"].str.contains("shared neighbours").all()
    fitted = hs.LinkPredictor().fit(planted("bipartite", n=60).graph)
    source, target, *_, reason = hs.explain(fitted.top(1), fitted).row(0)
    node, named, other = re.search(
        r"(\d+) has links like those of (.*?), which \w+ linked with (\d+)", reason
    ).groups()
    assert {int(node), int(other)} == {source, target}
    assert all(fitted.graph_.links[int(name), int(other)] for name in named.split(", "))


def test_the_range_of_links_to_expect_is_wider_than_chance_alone():
    top = hs.LinkPredictor().fit(planted(sampling=designs.Dyad(0.7)).graph).top(300)
    p, (low, high) = top["probability"].to_numpy(), top.summary["expected_links_range"]
    by_chance = 2 * 1.645 * np.sqrt(p @ (1 - p))
    assert low < p.sum() < high and by_chance < high - low < 6 * by_chance


@pytest.mark.parametrize("plain", [True, False])
def test_one_small_fold_teaches_a_large_network_honest_probabilities(plain, monkeypatch):
    monkeypatch.setattr("halfseen.networks.links.training.LINKS_WANTED", 700)
    graph, labels, whole = planted(sampling=designs.Dyad(0.9), n=700)
    i, j, truth = hidden(graph, whole)
    if plain:
        graph = whole.with_unrecorded(i[truth], j[truth])
        i, j = graph.non_links.sample(0.2, np.random.default_rng(0))
        truth = whole.has_link(i, j)
    assert graph.n_links > 25 * 700
    p = hs.LinkPredictor().fit(graph).probabilities(i, j)
    for some in (labels[i] == labels[j], labels[i] != labels[j]):
        assert p[some].sum() == pytest.approx(truth[some].sum(), rel=0.2)


@pytest.mark.parametrize("plain", [True, False])
def test_the_reports_test_agrees_with_a_second_fit(plain, tmp_path):
    graph = hs.PartialGraph.from_networkx(nx.watts_strogatz_graph(600, 12, 0.3, seed=0))
    graph = graph if plain else designs.Dyad(0.9).simulate(graph)
    fitted = hs.LinkPredictor().fit(graph)
    fitted.save(tmp_path / "model.npz")
    ours, loaded = (
        each.top(5).details._check.table for each in (fitted, fitted.load(tmp_path / "model.npz"))
    )
    refitted = hs.evaluate(graph, ["auto"], repeats=3).table
    for score in ("average_precision", "auc", "log_loss"):
        np.testing.assert_allclose(ours[score], refitted[score], rtol=0.15)
        np.testing.assert_allclose(loaded[score], ours[score], rtol=1e-4)


def test_nodes_without_links_are_not_offered_to_each_other():
    arcs = nx.gnm_random_graph(300, 4000, seed=0, directed=True)
    arcs.add_nodes_from(range(300, 360))
    i, j, _ = hs.LinkPredictor().fit(graph := hs.PartialGraph.from_networkx(arcs)).best_pairs(100)
    assert (graph.degrees[i] + graph.degrees[j] > 0).all()
