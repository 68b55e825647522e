import pickle
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from groups_support import accuracy_near_90, with_weights
from networks_support import AFFILIATION, MASKS, planted
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.validation import check_is_fitted

import halfseen as hs
from halfseen.networks import designs
from halfseen.networks.graph.covariates import Covariates


def found(graph, **parameters):
    return hs.Communities(**{"restarts": 1, **parameters}).fit(graph)


def cliques(members):
    return [(a, b) for group in members for a in group for b in group if a < b]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("mask", MASKS)
def test_planted_communities_are_recovered_whatever_is_unobserved(directed, mask):
    graph, labels, _ = hs.simulate_blocks(240, AFFILIATION, directed=directed, sampling=MASKS[mask])
    model = found(graph)
    assert model.k_ == 3 and adjusted_rand_score(labels, model.labels_) > 0.95
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


def test_a_community_of_a_bipartite_network_has_both_sides():
    graph, labels, _ = planted("bipartite")
    model = found(graph)
    assert adjusted_rand_score(labels % 2, model.labels_) == 1
    assert set(model.communities()["side"]) == {"source", "target"}


def test_groups_that_were_only_tested_more_are_not_communities():
    _, labels, whole = hs.simulate_blocks(200, np.full((2, 2), 0.2))
    graph = designs.BlockDyad([[0.9, 0.1], [0.1, 0.9]]).simulate(whole, labels)
    assert found(graph).k_ == 1
    as_non_links = replace(graph, observed=graph.possible)
    assert adjusted_rand_score(labels, found(as_non_links).labels_) > 0.9


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["even", "uneven", "weighted", "two-sided"])
def test_nothing_is_found_in_a_random_network(kind, seed):
    rng = np.random.default_rng(seed)
    rates = 0.15 * (1 - np.eye(2)) if kind == "two-sided" else [[0.05]]
    degrees = rng.gamma(2, 0.5, 120) if kind == "uneven" else None
    graph = hs.simulate_blocks(120, rates, weights=degrees, random_state=seed).graph
    if kind == "weighted":
        graph = with_weights(graph, lambda i, j: rng.pareto(1, len(i)))
    model = found(graph)
    assert model.k_ == 1 and "No communities" in model.describe()
    assert model.communities().columns == ["node", "community", "confidence"]


def test_there_is_no_resolution_limit():
    # Modularity merges neighbouring cliques of such a ring (Fortunato and Barthélemy, 2007).
    graph = hs.PartialGraph.from_networkx(nx.ring_of_cliques(1500, 5))
    assert adjusted_rand_score(np.arange(7500) // 5, found(graph, restarts=0).labels_) == 1


def test_small_communities_survive_beside_a_giant():
    rates = 0.002 + np.diag([0.02, 0.7, 0.7, 0.7])
    graph, labels, _ = hs.simulate_blocks(800, rates, [50, 1, 1, 1])
    assert adjusted_rand_score(labels, found(graph, restarts=0).labels_) > 0.95


def test_faint_communities_are_confirmed_by_held_out_links():
    graph, labels, _ = hs.simulate_blocks(1500, (1 + 10 * np.eye(4)) * 3.6 * 4 / 14 / 1500)
    model = found(graph, restarts=0)
    assert "faint" in model.describe() and adjusted_rand_score(labels, model.labels_) > 0.3


def test_zacharys_club_splits_in_two():
    club = nx.karate_club_graph()
    model = hs.Communities().fit(hs.PartialGraph.from_edges(list(club.edges)))
    assert adjusted_rand_score([club.nodes[v]["club"] for v in club], model.labels_) > 0.75


@pytest.mark.parametrize("signed", [False, True])
def test_weights_alone_can_show_the_communities(signed):
    graph, labels, _ = hs.simulate_blocks(150, np.full((3, 3), 0.3))
    rng = np.random.default_rng(0)

    def weight(i, j):
        level = rng.normal(np.where(labels[i] == labels[j], 1, -1), 1)
        return level if signed else np.exp(3 * level)

    assert found(graph).k_ == 1
    assert adjusted_rand_score(labels, found(with_weights(graph, weight)).labels_) > 0.95


def test_strengths_that_cancel_between_directions_are_handled():
    graph = hs.simulate_blocks(30, [[1.0]], directed=True).graph
    signs = np.random.default_rng(0).permutation(graph.n_links) % 2 * 2.0 - 1
    assert found(with_weights(graph, lambda i, j: signs)).k_ == 1


def test_weights_that_are_noise_change_nothing():
    graph = hs.simulate_blocks(200, AFFILIATION / 3).graph
    noisy = with_weights(graph, lambda i, j: np.random.default_rng(0).pareto(0.5, len(i)))
    model = found(noisy)
    assert adjusted_rand_score(found(graph).labels_, model.labels_) == 1
    assert "add nothing" in model.describe()


@pytest.mark.parametrize("between_siblings", [0.06, 0.3])
def test_both_levels_of_a_hierarchy_are_given_and_nest(between_siblings):
    rates = 0.004 + between_siblings * np.kron(np.eye(3), np.ones((3, 3))) + 0.4 * np.eye(9)
    graph, labels, _ = hs.simulate_blocks(360, rates)
    model = found(graph)
    levels = list(model.levels_.values())
    scores = [
        adjusted_rand_score(truth, z)
        for truth, z in zip((labels // 3, labels), levels, strict=True)
    ]
    assert min(scores) > 0.95
    assert len(set(zip(*levels, strict=True))) == levels[1].max() + 1
    assert set(model.communities().columns) == {"node", "confidence", *model.levels_}


def test_a_node_in_two_cliques_is_listed_in_both():
    groups = [range(8), range(7, 15), range(15, 23), range(23, 31)]
    model = found(hs.PartialGraph.from_edges([*cliques(groups), (14, 15), (22, 23)]))
    ((node, own, other, links),) = model.overlaps().rows()
    assert (node, links, {own, other}) == (7, 7, set(model.labels_[[0, 14]]))
    assert model.memberships_.sum(axis=1).tolist() == [1] * 7 + [2] + [1] * 23
    assert model.communities(overlaps=True)["also_in"].drop_nulls().to_list() == [str(other)]
    assert 0.3 < model.confidence_[7] < 0.8 and model.confidence_[0] > 0.99


def test_nodes_with_no_link_are_listed_with_little_confidence():
    edges = cliques([range(7), range(7, 13), range(13, 19)])
    model = found(hs.PartialGraph.from_edges(edges, nodes={"id": range(21)}))
    assert model.labels_[19:].tolist() == [0, 0]
    assert model.confidence_[19:] == pytest.approx(7 / 19)
    assert model.summary["unlinked_nodes"] == 2


def test_nodes_given_90_percent_are_right_that_often():
    cases = [hs.simulate_blocks(900, (1 + 7 * np.eye(3)) / 450, random_state=s) for s in range(3)]
    models = [(found(graph), labels) for graph, labels, _ in cases]
    assert 0.87 < accuracy_near_90(models) < 0.95


def test_every_seed_and_any_number_of_threads_give_the_same_communities():
    graph = hs.networks.examples.les_miserables()[1]
    with hs.workers(1):
        first = hs.Communities().fit(graph)
    with hs.workers(3):
        assert hs.Communities().fit(graph).communities().equals(first.communities())
    for seed in (1, 2):
        assert (
            hs.Communities(random_state=seed).fit_predict(graph).tolist() == first.labels_.tolist()
        )


@pytest.mark.parametrize(
    "edges", [[(0, 1)], [(0, 1), (2, 3)], [(0, n) for n in range(1, 30)], cliques([range(9)])]
)
def test_degenerate_networks_have_one_community(edges, tmp_path):
    model = found(hs.PartialGraph.from_edges(edges))
    assert model.summary["k"] == 1 and model.overlaps().is_empty()


def test_it_is_an_estimator_that_reports_itself(tmp_path):
    graph, labels, _ = planted(n=60)
    teams = Covariates(categories={"team": labels}, levels={"team": ["<b>", "red", "blue"]})
    model = clone(hs.Communities(restarts=0))
    with pytest.raises(hs.InputError, match="not fitted"):
        model.communities()
    check_is_fitted(model.fit(replace(graph, covariates=teams)))
    assert model.summary["agreement"]["team"] > 0.8
    assert pickle.loads(pickle.dumps(model)).summary == model.summary
    page = model.report(tmp_path / "report.html").read_text()
    assert "<svg" in page and "&lt;b&gt; " in page


def test_bad_input_is_refused():
    with pytest.raises(hs.InputError, match="takes a PartialGraph"):
        hs.Communities().fit(np.eye(3))
    with pytest.raises(hs.InputError, match="`restarts` must be a whole number"):
        hs.Communities(restarts=-1).fit(planted().graph)
